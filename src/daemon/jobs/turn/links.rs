//! Whether a command's `cd`, which by its name stays in the task's directory, leaves it through a symbolic link.

use std::path::Path;

use crate::pure::domain::{SHELL, ToolUse, shell};

/// Each `cd` doubles the places that the shell may be in.
const MOST_STEPS: usize = 8;

pub fn cd_leads_out(tool: &ToolUse, dir: &Path) -> bool {
    if tool.tool != SHELL {
        return false;
    }
    let Ok(top) = dir.canonicalize() else { return false };

    let commands = shell::commands(&tool.target).unwrap_or_default();
    let targets: Vec<_> = commands.iter().filter_map(|command| shell::cd_within(command, dir)).collect();
    if targets.len() > MOST_STEPS {
        return true;
    }

    let mut places = vec![top.clone()];
    for target in targets {
        let reached: Vec<_> = places.iter().filter_map(|place| place.join(target).canonicalize().ok()).collect();
        places.extend(reached);
    }
    places.iter().any(|place| !place.starts_with(&top))
}

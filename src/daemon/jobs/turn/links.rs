//! Where the paths in a request really lead, once symbolic links are followed.

use std::path::Path;

use crate::pure::domain::{SHELL, ToolUse, shell};
use crate::system::os;

/// Each `cd` doubles the places that the shell may be in.
const MOST_STEPS: usize = 8;

/// Afterwards a file's path is relative exactly if it is in the task's directory.
pub fn resolve(tool: &mut ToolUse, dir: &Path) {
    let top = os::resolve(dir);
    for file in &mut tool.files {
        let mut place = os::resolve(&dir.join(&file));
        if place.is_dir() {
            place.push("*");
        }
        *file = place.strip_prefix(&top).unwrap_or(&place).to_string_lossy().into();
    }
    tool.follows_link_out = tool.tool == SHELL && cd_leads_out(&tool.target, dir);
}

/// Whether a `cd`, which by its name stays in the task's directory, leaves it.
fn cd_leads_out(line: &str, dir: &Path) -> bool {
    let Ok(top) = dir.canonicalize() else { return false };

    let commands = shell::commands(line).unwrap_or_default();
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

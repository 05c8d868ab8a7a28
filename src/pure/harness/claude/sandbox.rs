//! Claude's sandbox: its settings, and which of the commands that claude still asks about would run inside it.

use std::path::Path;

use serde_json::{Value, json};

use crate::pure::domain::Standing;
use crate::pure::harness::json::{list_of, str_of};
use crate::pure::harness::{AgentConfinement, AgentSandbox};

const NOT_STARTED: &str =
    "it needs bubblewrap and socat. Install them with `sudo apt install bubblewrap socat`, or your system's like.";
const SWITCHED_OFF: &str = "your claude settings have `autoAllowBashIfSandboxed: false`.";

pub fn settings(AgentConfinement { hidden, readable, writable, git_dir, .. }: &AgentConfinement) -> Value {
    // Its own tools for files run outside the sandbox.
    let read = |path: &Path| [format!("Read(/{})", path.display()), format!("Read(/{}/**)", path.display())];
    json!({
        // Left to itself it would let a command move any branch of the user's.
        "sandbox": {"enabled": true, "filesystem": {"denyRead": hidden, "allowWrite": writable, "denyWrite": git_dir.as_slice()}},
        "permissions": {
            "allow": readable.iter().flat_map(|path| read(path)).collect::<Value>(),
            "deny": hidden.iter().flat_map(|path| read(path)).collect::<Value>(),
        },
    })
}

/// What claude has said of its sandbox.
#[derive(Default)]
pub struct Witness {
    pub wanted: AgentSandbox,
    /// As all of its settings together have it.
    pub settings: Value,
    pub has_started: bool,
    has_told_why_not: bool,
}

impl Witness {
    pub fn new(wanted: AgentSandbox) -> Witness {
        Witness { wanted, ..Witness::default() }
    }

    /// Of a request to run a command.
    pub fn standing(&mut self, request: &Value) -> Standing {
        let why_not = match &self.wanted {
            AgentSandbox::Off => return Standing::Unknown,
            AgentSandbox::Unavailable(why) => why.as_str(),
            AgentSandbox::On(_) if !self.has_started || self.settings["enabled"] != true => NOT_STARTED,
            AgentSandbox::On(_) if self.leaves(&request["input"]) => return Standing::Leaves,
            AgentSandbox::On(_) if self.settings["autoAllowBashIfSandboxed"] == false => SWITCHED_OFF,
            AgentSandbox::On(_) => return Standing::Inside,
        };
        if std::mem::replace(&mut self.has_told_why_not, true) {
            return Standing::Unknown;
        }
        Standing::Lacks(format!("Claude's sandbox would run this unasked, but {why_not}"))
    }

    /// Claude does not say whether it takes a command for an excluded one, so any mention of one counts.
    fn leaves(&self, input: &Value) -> bool {
        let command = str_of(&input["command"]);
        let unquoted = command.replace(['"', '\'', '\\'], "");
        let is_mentioned = |pattern: &Value| {
            let program = str_of(pattern).split([' ', ':', '*']).next().unwrap_or_default();
            unquoted.contains(program) || command.contains("$'")
        };
        let is_override = !matches!(input["dangerouslyDisableSandbox"], Value::Null | Value::Bool(false));
        is_override || list_of(&self.settings["excludedCommands"]).iter().any(is_mentioned)
    }
}

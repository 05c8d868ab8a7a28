//! What the user lets confined commands do, by the settings or by a yes to a `sandbox` ask.

mod rules;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// What the settings add to the sandbox.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sandbox {
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    /// Variables that are passed on though they look secret.
    pub env: Vec<String>,
    pub network: bool,
}

/// What a yes allows from then on. Each is a saved rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Grant {
    Home,
    Network,
    SetupNetwork,
    Unconfined,
}

/// Why a command cannot go on until the human has decided.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{summary}")]
pub struct SandboxNeed {
    pub grant: Grant,
    pub summary: String,
    pub evidence: String,
}

impl Sandbox {
    /// For a failure that no probe has put down to the sandbox.
    pub const CURE: &str =
        "If it passes in your own shell, `sandbox` in the settings can give it more files, variables or the network.";
}

/// It follows "allow".
impl std::fmt::Display for Grant {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(match self {
            Grant::Home => "checks and hooks to read your home folder, except its credential files",
            Grant::Network => "checks and hooks to use the network",
            Grant::SetupNetwork => "`setup` to use the network on what agents have changed",
            Grant::Unconfined => "checks to run unconfined where the sandbox cannot start",
        })
    }
}

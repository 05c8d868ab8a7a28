//! An agent's profile in the settings.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};

use crate::pure::domain::budget::usage::{Caps, Price};
use crate::pure::domain::name::AgentName;
use crate::pure::domain::permission::Permissions;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Agent {
    pub harness: Harness,
    pub command: Vec<String>,
    pub model: Option<String>,
    pub role: Option<String>,
    /// The text of the instructions file.
    pub instructions: Option<String>,
    pub permissions: Permissions,
    pub owns: Vec<String>,
    pub max_children: Option<usize>,
    pub vote_weight: u32,
    pub daily: Caps,
    pub price: Option<Price>,
    pub launcher: Vec<String>,
    pub dir: Option<PathBuf>,
    /// Who takes its tasks over while its usage window is shut.
    pub fallback: Option<AgentName>,
    /// How it logs in, if it offers several ways.
    pub auth_method: Option<String>,
    /// Its CLI says what a turn has cost, though its harness does not promise that.
    pub tells_cost: bool,
}

/// The way in which an agent is driven. `pure::harness` has each one's protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantNames, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Harness {
    Claude,
    Codex,
    Acp,
    Text,
    /// bgsup does not start it.
    Outside,
}

impl Harness {
    pub fn reports_cost(self) -> bool {
        self == Harness::Claude
    }

    /// Whether it takes standing instructions apart from the prompt, which outlast a compaction.
    pub fn takes_instructions(self) -> bool {
        !matches!(self, Harness::Acp | Harness::Text)
    }

    /// Whether it can tell a running agent why its request was refused.
    pub fn passes_reasons(self) -> bool {
        !matches!(self, Harness::Acp | Harness::Text)
    }
}

impl Default for Agent {
    fn default() -> Agent {
        Agent {
            harness: Harness::Outside,
            command: Vec::new(),
            model: None,
            role: None,
            instructions: None,
            permissions: Permissions::default(),
            owns: Vec::new(),
            max_children: None,
            vote_weight: 1,
            daily: Caps::new(),
            price: None,
            launcher: Vec::new(),
            dir: None,
            fallback: None,
            auth_method: None,
            tells_cost: false,
        }
    }
}

impl Agent {
    pub fn is_outside(&self) -> bool {
        self.harness == Harness::Outside
    }

    pub fn has_known_cost(&self) -> bool {
        self.harness.reports_cost() || self.tells_cost || self.price.is_some()
    }

    /// Whether the two start the same CLI in the same way, so that they draw on one account.
    pub fn shares_login_with(&self, other: &Agent) -> bool {
        self.harness == other.harness && self.command == other.command && self.launcher == other.launcher
    }

    /// Whether it works in a directory that cannot be seen from here.
    pub fn is_remote(&self) -> bool {
        self.dir.is_some()
    }

    pub fn has_launcher(&self) -> bool {
        !self.launcher.is_empty()
    }

    /// What has to be installed on this machine: its launcher, or else its command.
    pub fn local_command(&self) -> &[String] {
        if self.has_launcher() { &self.launcher } else { &self.command }
    }

    /// Whether the two can see each other's work.
    pub fn works_beside(&self, other: &Agent) -> bool {
        let is_same_machine = !self.is_remote() || self.launcher == other.launcher;
        self.dir == other.dir && is_same_machine
    }

    pub fn role(&self) -> &str {
        self.role.as_deref().unwrap_or("Coding agent")
    }
}

//! All that a turn is started with. Everything is set by flags for one launch, so the user's settings files stay untouched.

use std::path::PathBuf;

use super::agent_sandbox::{ADVICE, AgentConfinement, AgentSandbox};
use super::{Input, KnownCli, OpenCodeSetup, ProjectSettings, StandIn};
use crate::pure::domain::{Harness, Permissions, SlashCommand, Usd};

#[derive(Clone, Debug)]
pub struct Launch {
    pub protocol: Harness,
    pub command: Vec<String>,
    pub model: Option<String>,
    pub permissions: Permissions,
    pub dir: PathBuf,
    pub conversation: Option<String>,
    /// For claude: that conversation is the human's and stays as it is, so the turn goes on in a copy.
    pub forks: bool,
    pub prompt: Input,
    /// For the human, at the top of the turn's output.
    pub notices: Vec<String>,
    /// What the human's message began with.
    pub slash_command: Option<SlashCommand>,
    /// The commands that the CLI is known to have, for those that cannot be asked in time.
    pub known_commands: Vec<String>,
    /// For the CLIs that take standing instructions apart from the prompt.
    pub instructions: String,
    pub mcp: Option<McpServer>,
    pub max_cost: Option<Usd>,
    pub auth_method: Option<String>,
    /// Those that bgsup sets for the turn.
    pub variables: Vec<(String, String)>,
    pub project_settings: ProjectSettings,
    pub opencode: OpenCodeSetup,
    pub sandbox: AgentSandbox,
}

#[derive(Clone, Debug)]
pub struct McpServer {
    pub command: String,
    pub args: Vec<String>,
}

impl Launch {
    pub(super) fn known_slash_command(&self) -> Option<&SlashCommand> {
        self.slash_command.as_ref().filter(|command| self.known_commands.contains(&command.name))
    }

    pub(super) fn stand_in(&self) -> Option<&StandIn> {
        if let ProjectSettings::Replaced(stand_in) = &self.project_settings { Some(stand_in) } else { None }
    }

    pub(super) fn confinement(&self) -> Option<&AgentConfinement> {
        if let AgentSandbox::On(confinement) = &self.sandbox { Some(confinement) } else { None }
    }

    pub(super) fn standing_instructions(&self) -> String {
        let may_leave = self.confinement().is_some() && self.permissions == Permissions::Edits;
        self.instructions.clone()
            + if may_leave { ADVICE } else { "" }
            + self.stand_in().map_or("", |stand_in| &stand_in.instructions)
    }

    /// Whether the user's own command for the agent has this flag.
    pub(super) fn has_flag(&self, flag: &str) -> bool {
        self.command.iter().any(|word| word.split('=').next() == Some(flag))
    }

    /// What to tell the human when the CLI does not finish its handshake.
    pub fn likely_cause_of_hanging(&self) -> String {
        let program = self.command.join(" ");
        match KnownCli::of(&self.command).and_then(|cli| cli.hazard.as_ref()) {
            Some(hazard) => format!("`{program}` does not answer. Most likely {hazard}, then restart the turn."),
            None => format!(
                "`{program}` does not answer. It may wait for a login, a hook or an MCP server, or not be started in \
                 a way that speaks the {} protocol. Run it in the task's directory to see.",
                self.protocol
            ),
        }
    }
}

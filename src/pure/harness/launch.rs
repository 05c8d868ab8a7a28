//! The command line of a turn. Everything is set by flags for one launch, so the user's settings files stay untouched.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Input, KnownCli, Protocol};
use crate::pure::domain::{Permissions, SlashCommand, Usd};

#[derive(Clone, Debug)]
pub struct Launch {
    pub protocol: Protocol,
    pub command: Vec<String>,
    pub model: Option<String>,
    pub permissions: Permissions,
    pub dir: PathBuf,
    pub conversation: Option<String>,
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
}

#[derive(Clone, Debug)]
pub struct McpServer {
    pub command: String,
    pub args: Vec<String>,
}

/// An argument. Those that name files are completed on the machine where the CLI runs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Arg {
    Word(String),
    /// The path of a temporary file with this name and content.
    File(String, String),
    /// This path under the home directory.
    Home(String),
    /// The bgsup that is there.
    Itself,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Invocation {
    pub args: Vec<Arg>,
    /// Variables to set, or with `None` to remove.
    pub env: Vec<(String, Option<String>)>,
}

impl Invocation {
    pub fn of<T: ToString>(words: impl IntoIterator<Item = T>) -> Invocation {
        let mut invocation = Invocation::default();
        invocation.add(words);
        invocation
    }

    pub(super) fn add<T: ToString>(&mut self, words: impl IntoIterator<Item = T>) {
        self.args.extend(words.into_iter().map(|word| Arg::Word(word.to_string())));
    }

    pub(super) fn option(&mut self, flag: &str, value: Option<impl ToString>) {
        if let Some(value) = value {
            self.add([flag.to_owned(), value.to_string()]);
        }
    }

    pub fn set(&mut self, name: &str, value: impl ToString) {
        self.env.push((name.into(), Some(value.to_string())));
    }
}

impl Launch {
    pub(super) fn known_slash_command(&self) -> Option<&SlashCommand> {
        self.slash_command.as_ref().filter(|command| self.known_commands.contains(&command.name))
    }

    /// Whether a CLI that cannot be told of a new level serves for it as it was started: at `full`, bgsup allows
    /// whatever it asks for.
    pub(super) fn serves(&self, level: Permissions) -> bool {
        level == self.permissions || (level == Permissions::Full && self.permissions != Permissions::ReadOnly)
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

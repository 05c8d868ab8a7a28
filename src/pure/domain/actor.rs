//! Who gives a command.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::id::TaskId;
use super::name::AgentName;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Actor {
    Human,
    /// A process of this task's turn.
    Agent(TaskId),
    /// The outside agent with this name.
    Outside(AgentName),
    Supervisor,
}

/// How an outside agent holds its claim.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Holder {
    /// For as long as this connection lasts.
    Session(u64),
    Folder,
}

impl fmt::Display for Actor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Actor::Human => write!(f, "human"),
            Actor::Agent(task) => write!(f, "agent:{task}"),
            Actor::Outside(name) => write!(f, "outside:{name}"),
            Actor::Supervisor => write!(f, "bgsup"),
        }
    }
}

impl FromStr for Actor {
    type Err = String;

    fn from_str(text: &str) -> Result<Actor, String> {
        match text.split_once(':').unwrap_or((text, "")) {
            ("human", _) => Ok(Actor::Human),
            ("agent", task) => task.parse().map(Actor::Agent),
            ("outside", name) => Ok(Actor::Outside(name.into())),
            ("bgsup", _) => Ok(Actor::Supervisor),
            _ => Err(format!("unknown actor `{text}`")),
        }
    }
}

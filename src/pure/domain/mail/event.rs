//! What happens to mail.

use serde::{Deserialize, Serialize};

use super::{Mail, Recipient};
use crate::pure::domain::id::{MailId, TaskId};
use crate::pure::domain::name::AgentName;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, strum::VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum MailEvent {
    Mailed {
        to: Recipient,
        mail: Mail,
    },
    /// Mail went into the running turn or an MCP reply. Without a task, it came from the agent's own box.
    Passed {
        task: Option<TaskId>,
        agent: AgentName,
        mail: Vec<MailId>,
    },
}

impl MailEvent {
    pub fn task(&self) -> Option<TaskId> {
        match self {
            MailEvent::Mailed { to: Recipient::Task(task), .. } => Some(*task),
            MailEvent::Mailed { to: Recipient::Agent(_), .. } => None,
            MailEvent::Passed { task, .. } => *task,
        }
    }
}

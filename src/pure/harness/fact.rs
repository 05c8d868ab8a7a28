//! What a CLI's output amounts to.

use jiff::SignedDuration;

use crate::pure::domain::{MailId, Outcome, Request, Usage, Window};
use crate::pure::signal::Reading;

#[derive(Clone, Debug, PartialEq)]
pub enum Fact {
    Version(String),
    Conversation(String),
    /// The names of the slash commands that the CLI has.
    Commands(Vec<String>),
    /// A piece of the reply, for display.
    Text(String),
    /// A tool call in one line. `id` is the CLI's, and may be empty.
    Tool {
        id: String,
        line: String,
    },
    /// The command or the file of a tool call that may write. Only a live session tells these.
    MayWrite(String),
    /// Only a listening session decodes these.
    ToolResult(ToolResult),
    Notice(String),
    /// In a log, a turn of the human's.
    Prompt(String),
    /// The start of a line that was not understood.
    Skipped(String),
    /// What the agent wrote before the block or question that comes next.
    Preface(String),
    Read(Reading),
    Requested {
        id: String,
        request: Request,
    },
    Withdrawn(String),
    /// The turn's total so far.
    Usage(Usage),
    Windows(Vec<Window>),
    /// Whether the account is a subscription.
    Subscribed(bool),
    /// The limit that the turn has met is lifted after this time.
    ResetsAfter(SignedDuration),
    /// What a live session did unasked. The output alone does not show it, so it has to be recorded.
    Did(String),
    /// The agent took in a message that was sent during the turn.
    Steered(MailId),
    Ended(Outcome),
    /// Bytes for the CLI's standard input.
    Send(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct ToolResult {
    /// The call's.
    pub id: String,
    /// `None` where the CLI does not tell.
    pub has_failed: Option<bool>,
    /// A command's, where the CLI tells it.
    pub exit_status: Option<i64>,
    pub output: String,
}

impl ToolResult {
    /// How it went, in a few words.
    pub fn outcome(&self) -> String {
        match (self.exit_status, self.has_failed) {
            (Some(status), _) => format!("exit status {status}"),
            (None, Some(true)) => "failed".into(),
            (None, Some(false)) => "done".into(),
            (None, None) => "ended; the CLI does not say how".into(),
        }
    }

    pub fn mark(&self) -> char {
        match self.has_failed {
            Some(true) => '✗',
            Some(false) => '✓',
            None => '·',
        }
    }
}

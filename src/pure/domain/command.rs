//! What can be asked of the core, and by whom.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{
    AgentName, AskId, BranchName, Cause, CommentId, Configuration, Decision, Extras, Finished, Holder, Location,
    MailId, Milestone, Permissions, Request, Saved, Sighting, Spec, Start, TaskId, TreeId, Usage, Window,
};
use crate::pure::signal::Reading;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Actor {
    Human,
    /// A process of this task's turn.
    Agent(TaskId),
    /// The outside agent with this name.
    Outside(AgentName),
    Supervisor,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Command {
    Queue(Box<Spec>),
    QueuePlan(NewPlan),
    Decide(AskId, Decision),
    Send(TaskId, String),
    /// A decision or a message, with what the human's typing means beyond its words.
    With(Box<Command>, Extras),
    /// Replace the text of a proposal.
    Revise(AskId, String),
    Permit(TaskId, Permissions),
    Stop(TaskId),
    Resume {
        task: TaskId,
        agent: Option<String>,
        /// In a new conversation.
        fresh: bool,
    },
    Cancel(TaskId),
    StopAll,
    ResumeAll,
    /// Merge a kept branch, with `into` in place of a target that it lacks or has lost.
    Merge {
        task: TaskId,
        into: Option<BranchName>,
    },
    Recheck(TaskId),
    /// Set the message of the commit that its work is to land as.
    Reword(TaskId, String),
    Undo(TaskId),
    Rewind {
        task: TaskId,
        turn: u32,
    },
    Comment {
        task: TaskId,
        place: Location,
        text: String,
    },
    EditComment(TaskId, CommentId, String),
    DeleteComment(TaskId, CommentId),
    /// Marks this version of a file's change as read, or with none takes the mark off.
    MarkRead {
        task: TaskId,
        path: String,
        version: Option<String>,
    },
    /// Put away the worktrees of all finished tasks.
    Clean,
    /// Revoke the rule at this place in the list, counted from 1.
    Revoke(usize),
    Note {
        to: Recipient,
        text: String,
        wake: bool,
    },
    Progress {
        task: TaskId,
        percent: u8,
        note: String,
    },
    Claim(TaskId, Holder),
    /// An outside agent's blocks and closing words, which end its turn.
    HandIn {
        task: TaskId,
        holder: Holder,
        readings: Vec<Reading>,
        message: String,
    },
    /// The calling agent is being given what waits for it.
    Collect(Option<Holder>),
    #[serde(skip)]
    Observe(Observation),
}

/// Steps whose `after` holds their predecessors' places in `steps`, counted from 0.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NewPlan {
    pub name: String,
    pub start: Option<Start>,
    /// What the name of its branch begins with.
    pub branch_prefix: String,
    pub steps: Vec<Spec>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Recipient {
    Task(TaskId),
    Agent(AgentName),
}

/// What the daemon saw happen. No client can say these.
#[derive(Clone, Debug, strum::IntoStaticStr)]
pub enum Observation {
    Configured(Configuration),
    /// The repository's folder was renamed.
    Relocated {
        from: PathBuf,
        to: PathBuf,
    },
    /// No process of any turn is left, for this reason.
    Restarted(String),
    Tick,
    /// The machine has just woken from a sleep of this length.
    Slept(SignedDuration),
    /// A turn waits for its launcher to start it, or no longer does.
    Launching(TaskId, bool),
    Disconnected(Holder),
    TurnStarts {
        task: TaskId,
        prompt: String,
    },
    /// What an outside agent was given at the start of its turn.
    Briefed(TaskId, String),
    Conversation(TaskId, String),
    Heard(TaskId),
    Steered(TaskId, MailId),
    /// What the agent wrote before the block or question that comes next.
    Preface(TaskId, String),
    Read(TaskId, Reading),
    Requested {
        task: TaskId,
        id: String,
        request: Request,
    },
    RequestWithdrawn(TaskId, String),
    /// The turn's total so far.
    Used(TaskId, Usage),
    /// What the turn's CLI says of its account.
    Windows(TaskId, Vec<Window>),
    Subscribed(TaskId, bool),
    /// With `None`, it has been heard from again.
    Silent(TaskId, Option<Silence>),
    TurnEnded(TaskId, TurnEnd),
    Reached(TaskId, Milestone),
    Finished(TaskId, Finished),
    Sighted(TaskId, Sighting),
}

#[derive(Clone, Debug)]
pub enum Silence {
    /// The CLI has not finished its handshake in this time.
    Handshake {
        millis: i64,
        likely_cause: String,
    },
    Stall,
}

#[derive(Clone, Debug)]
pub struct TurnEnd {
    pub outcome: Outcome,
    /// When the limit that it met is lifted, if the CLI said.
    pub resets_at: Option<Timestamp>,
    pub message: String,
    pub files: Vec<String>,
    pub snapshot: Option<TreeId>,
    /// `None` if that is still to be done.
    pub saved: Option<Saved>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Completed,
    /// bgsup stopped it, or the cap that bgsup gave the CLI did.
    Stopped,
    /// The CLI no longer has the conversation.
    Forgotten,
    Failed {
        cause: Cause,
        summary: String,
        evidence: String,
    },
}

/// Why a command was refused, and what to do instead.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct Rejection(pub String);

impl From<String> for Rejection {
    fn from(reason: String) -> Rejection {
        Rejection(reason)
    }
}

impl Command {
    /// Whether it sets turns or checks going, which then need an environment.
    pub fn starts_work(&self) -> bool {
        use Command::*;
        matches!(
            self.plain(),
            Queue(_)
                | QueuePlan(_)
                | Decide(..)
                | Send(..)
                | Resume { .. }
                | ResumeAll
                | Merge { .. }
                | Recheck(_)
                | Undo(_)
                | Rewind { .. }
                | Note { wake: true, .. }
        )
    }

    /// Without its extras.
    pub fn plain(&self) -> &Command {
        if let Command::With(command, _) = self { command } else { self }
    }
}

impl From<Outcome> for TurnEnd {
    fn from(outcome: Outcome) -> TurnEnd {
        TurnEnd { outcome, resets_at: None, message: String::new(), files: Vec::new(), snapshot: None, saved: None }
    }
}

impl Outcome {
    pub fn failed(cause: Cause, summary: impl Into<String>, evidence: impl Into<String>) -> Outcome {
        Outcome::Failed { cause, summary: summary.into(), evidence: evidence.into() }
    }

    /// The published name.
    pub fn name(&self) -> &'static str {
        match self {
            Outcome::Completed => "completed",
            Outcome::Stopped | Outcome::Failed { cause: Cause::Interrupted, .. } => "interrupted",
            Outcome::Forgotten | Outcome::Failed { .. } => "failed",
        }
    }
}

impl From<&str> for Recipient {
    fn from(name: &str) -> Recipient {
        match name.parse() {
            Ok(task) => Recipient::Task(task),
            Err(_) => Recipient::Agent(name.into()),
        }
    }
}

impl fmt::Display for Recipient {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Recipient::Task(task) => task.fmt(f),
            Recipient::Agent(name) => name.fmt(f),
        }
    }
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

//! What can be asked of the core, and by whom.

use std::path::PathBuf;

use jiff::SignedDuration;
use serde::{Deserialize, Serialize};

use super::account::Window;
use super::actor::Holder;
use super::ask::Decision;
use super::budget::usage::Usage;
use super::id::{AskId, CommentId, MailId, TaskId};
use super::job::{Finished, Milestone};
use super::landing::pull_request::PullStatus;
use super::mail::Recipient;
use super::mail::extras::Extras;
use super::name::{BranchName, CommitId};
use super::permission::{Permissions, Request};
use super::project::Configuration;
use super::project::plan::NewPlan;
use super::review::Location;
use super::task::spec::Spec;
use super::turn::{Silence, TurnEnd};
use crate::pure::signal::Reading;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Command {
    /// All of these tasks, or none.
    Queue(Vec<Spec>),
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
    /// Release a stop of everything, and then as `ResumeInterrupted`.
    ResumeAll,
    /// Have each turn go on that the end of a daemon cut short.
    ResumeInterrupted,
    /// Merge a kept branch, with `into` in place of a target that it lacks or has lost.
    Merge {
        task: TaskId,
        into: Option<BranchName>,
    },
    Recheck(TaskId),
    /// Set the message of the commit that its work is to land as.
    Reword(TaskId, String),
    /// With no commit named, the daemon finds the latest that the target still has.
    Undo(TaskId, Option<CommitId>),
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
    /// Tell this correction to every later agent.
    Remember(String),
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
    /// The CLI that was to run the task's turn is of this major version, which bgsup is not tested with.
    Untested(TaskId, u64),
    /// With `None`, it has been heard from again.
    Silent(TaskId, Option<Silence>),
    TurnEnded(TaskId, TurnEnd),
    Reached(TaskId, Milestone),
    Finished(TaskId, Finished),
    Polled(TaskId, PullStatus),
    /// Where a red target is now, unless it is gone.
    TargetSeen(BranchName, Option<CommitId>),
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
                | ResumeInterrupted
                | Merge { .. }
                | Recheck(_)
                | Undo(..)
                | Rewind { .. }
                | Note { wake: true, .. }
        )
    }

    /// Without its extras.
    pub fn plain(&self) -> &Command {
        if let Command::With(command, _) = self { command } else { self }
    }
}

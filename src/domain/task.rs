//! One piece of work and its conversation, as it stands now.

use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::Display;

use super::{AskId, Caps, Evidence, Mail, Message, Origin, Spec, TaskId, Usage, Vote};
use crate::signal::{Independence, Malformed, Signal, Status};

#[derive(Clone, Debug, PartialEq)]
pub struct Task {
    pub id: TaskId,
    pub spec: Arc<Spec>,
    /// Who has the task now, which a hand-over or a claim may change.
    pub agent: String,
    pub created: Timestamp,
    /// When a turn last started or ended, or the task did.
    pub since: Timestamp,
    pub end: Option<End>,
    pub paused: bool,
    pub turn: Option<Box<Turn>>,
    pub turns: u32,
    pub conversation: Option<String>,
    /// The conversation is known to hold the task, so a prompt need not repeat it.
    pub briefed: bool,
    pub holder: Option<Holder>,
    /// What the agent has yet to be told.
    pub mail: Vec<Mail>,
    /// What it was told and what it said, for a conversation that has to start again.
    pub history: Vec<Arc<Message>>,
    /// The open asks.
    pub asks: Vec<AskId>,
    /// Delegations and reviewers, ended ones too.
    pub children: Vec<TaskId>,
    /// Tasks in `after` that failed, and that the human chose to go on without.
    pub waived: Vec<TaskId>,
    pub workspace: Option<Workspace>,
    /// What has to be done to the workspace before anything runs there.
    pub preparation: Option<Preparation>,
    /// The workspace's content when the last turn ended.
    pub snapshot: Option<String>,
    pub delivery: Option<Arc<Delivery>>,
    pub vote: Option<Vote>,
    pub votes_lost: u32,
    pub retries_used: u32,
    /// Delegations refused in a row for a limit.
    pub refusals: u32,
    /// It carries its plan's one review.
    pub closes_plan: bool,
    pub was_accepted: bool,
    pub usage: Usage,
    pub granted: Caps,
    pub progress: Option<(u8, String)>,
    /// Things that the human should know about it.
    pub remarks: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Turn {
    pub mail: Vec<Mail>,
    /// The agent has answered since the last thing that it was told.
    pub heard: bool,
    /// A note started it, so it may end silently.
    pub woken: bool,
    /// How many notes in a row led to it.
    pub hops: u32,
    /// It has been told to stop.
    pub halting: bool,
    /// It raised a question, a blocker or a delegation.
    pub signalled: bool,
    /// How many entries it has added to the history.
    pub checkpoints: usize,
    pub report: Option<Signal>,
    /// The questions and blockers that were open when the report came.
    pub overtaken: Vec<AskId>,
    pub malformed: Vec<Malformed>,
    pub usage: Usage,
    /// Time up to here is in the ledger. `None` while the turn waits on the human.
    pub metered: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum End {
    Done,
    Failed,
    Cancelled,
    Skipped,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum TaskState {
    Queued,
    Running,
    Waiting,
    Blocked,
    Paused,
    Delivered,
    InReview,
    Done,
    Failed,
    Cancelled,
    Skipped,
}

impl TaskState {
    pub fn is_finished(self) -> bool {
        matches!(self, TaskState::Done | TaskState::Failed | TaskState::Cancelled | TaskState::Skipped)
    }
}

/// How an outside agent holds its claim.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Holder {
    /// For as long as this connection lasts.
    Session(u64),
    Folder,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Workspace {
    pub dir: PathBuf,
    /// The command that reaches the machine where `dir` is. Empty for this one.
    pub launcher: Vec<String>,
    /// The commit or tree that changes are measured against.
    pub base: Option<String>,
    /// In a plan's review, where the steps' work ends. Only what comes after is held to this task's bounds.
    pub own_base: Option<String>,
    /// The worktree before and after it was set up, if that changed it.
    pub setup: Option<(String, String)>,
    /// Set when `dir` is a worktree that belongs to this task.
    pub branch: Option<Branch>,
    /// Files in which bgsup left conflict markers for the agent.
    pub conflicted: Vec<String>,
    pub removed: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Branch {
    pub name: String,
    /// Where accepted work is merged.
    pub target: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Preparation {
    /// Make it, or bring it back.
    Create,
    /// Merge the target branch in, leaving conflicts for the agent.
    CatchUp,
    /// Turn it into the whole plan's.
    WholePlan,
}

/// Work that the agent has handed in.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Delivery {
    /// `None` when the human sent the work to review without one.
    pub report: Option<Signal>,
    pub message: String,
    /// Questions and blockers that the report withdrew.
    pub overtaken: Vec<String>,
    #[serde(skip)]
    pub evidence: Option<Evidence>,
    #[serde(skip)]
    pub acceptance: Option<Acceptance>,
    #[serde(skip)]
    pub merged: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Acceptance {
    pub merge: bool,
    /// Where to merge if the task has no branch to go back to.
    pub fallback: Option<String>,
    pub by_human: bool,
}

impl Delivery {
    pub fn status(&self) -> Option<Status> {
        self.report.as_ref()?.status()
    }

    pub fn deliverables(&self) -> &[String] {
        self.report.as_ref().and_then(|report| report.deliverables.as_deref()).unwrap_or_default()
    }

    /// What to tell another agent about it.
    pub fn digest(&self) -> String {
        self.report.as_ref().map_or_else(|| crate::text::tail(&self.message, 4000).into(), Signal::digest)
    }
}

impl Task {
    pub fn new(id: TaskId, spec: Arc<Spec>, at: Timestamp) -> Task {
        Task {
            id,
            agent: spec.agent.clone(),
            spec,
            created: at,
            since: at,
            end: None,
            paused: false,
            turn: None,
            turns: 0,
            conversation: None,
            briefed: false,
            holder: None,
            mail: Vec::new(),
            history: Vec::new(),
            asks: Vec::new(),
            children: Vec::new(),
            waived: Vec::new(),
            workspace: None,
            preparation: Some(Preparation::Create),
            snapshot: None,
            delivery: None,
            vote: None,
            votes_lost: 0,
            retries_used: 0,
            refusals: 0,
            closes_plan: false,
            was_accepted: false,
            usage: Usage::default(),
            granted: Caps::new(),
            progress: None,
            remarks: Vec::new(),
        }
    }

    /// How a delegation stands to its parent.
    pub fn independence(&self) -> Option<Independence> {
        match self.spec.origin {
            Origin::Child { independence, .. } => Some(independence),
            _ => None,
        }
    }

    /// The parent that waits for this delegation, and whose review covers it.
    pub fn awaited_by(&self) -> Option<TaskId> {
        self.spec.parent().filter(|_| self.independence().is_some_and(|how| how != Independence::Optional))
    }

    pub fn blocks_parent(&self) -> bool {
        self.independence() == Some(Independence::BlocksCurrentWork)
    }

    pub fn is_reviewer(&self) -> bool {
        matches!(self.spec.origin, Origin::Reviewer { .. })
    }

    pub fn plan(&self) -> Option<TaskId> {
        match self.spec.origin {
            Origin::Step { plan, .. } => Some(plan),
            _ => None,
        }
    }

    /// Whether another review will cover this work, so that it merges only into a parent's or a plan's branch.
    pub fn is_covered(&self) -> bool {
        self.awaited_by().is_some() || (self.plan().is_some() && !self.closes_plan)
    }

    pub fn report(&self) -> Option<&Signal> {
        self.delivery.as_ref()?.report.as_ref()
    }

    /// What its report says that it did.
    pub fn summary(&self) -> Option<&str> {
        self.report()?.field("summary")
    }

    pub fn evidence(&self) -> Option<&Evidence> {
        self.delivery.as_ref()?.evidence.as_ref()
    }

    pub fn acceptance(&self) -> Option<&Acceptance> {
        self.delivery.as_ref()?.acceptance.as_ref()
    }

    pub fn branch(&self) -> Option<&Branch> {
        self.workspace.as_ref()?.branch.as_ref()
    }

    /// Time that the running turn has used and the ledger does not have yet.
    pub fn unmetered(&self, now: Timestamp) -> i64 {
        let since = self.turn.as_ref().and_then(|turn| turn.metered);
        since.map_or(0, |since| (now.as_millisecond() - since.as_millisecond()).max(0))
    }
}

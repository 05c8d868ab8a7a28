//! How far a task's work has come on its way from the agent to its target branch.
//!
//! ```text
//! Working -> Inspecting -> Reviewing -> Landing -> Ended
//!    ^                       |    ^        |
//!    |                       v    |        |  the checks fail on the target as it is now
//!    +------ sent back     Rechecking      +-> Reviewing
//! ```
//!
//! A turn is no stage: a note can wake an agent whose work is in review, and a cancelled turn takes a moment to end.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use strum::Display;

use super::{CommitId, Evidence, Finding, Land, Push, TaskId, Vote};
use crate::pure::signal::{Signal, Status};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Stage {
    /// The agent has the task, or will.
    #[default]
    Working,
    /// It has reported. The work is committed, catches up with its target, and is checked.
    Inspecting(Arc<Delivery>),
    /// The evidence is in, and reviewers or the human have their say.
    Reviewing(Work),
    /// The human wants the same work caught up and checked again.
    Rechecking(Work),
    Landing(Work, Landing),
    /// With the stage that it had reached.
    Ended(End, Box<Stage>),
}

/// What the agent handed in.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Delivery {
    /// `None` when the human sent the work to review without one.
    pub report: Option<Signal>,
    pub message: String,
    /// Questions and blockers that the report withdrew.
    pub overtaken: Vec<String>,
}

/// A delivery that has been inspected.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Work {
    pub delivery: Arc<Delivery>,
    pub evidence: Arc<Evidence>,
    pub vote: Option<Vote>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Landing {
    pub land: Land,
    /// The human accepted it, and has stopped nothing since. It then lands even under an earlier stop.
    pub overrides_stop: bool,
    /// The evidence as it was accepted. The work's own is replaced when the checks run again.
    pub accepted: Arc<Evidence>,
    pub step: Step,
    /// The tasks that it checks and lands together with itself, and ahead of itself.
    pub batch: Vec<TaskId>,
    /// It is halved each time a batch that it is in fails.
    pub largest_batch: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Step {
    /// It is in its target's queue.
    Queued,
    /// The tree that would land is not the one that passed.
    Checking,
    /// The target may or may not have moved. Only git can tell, so nothing else happens to the task until it has.
    Moving(Move),
    /// The same for a push, and for the pull request that follows it.
    Pushing(Push),
    /// With the commit on the target, if the work was merged. The worktree is still to be put away.
    Landed(Option<CommitId>),
}

/// A branch's way from one commit to another, recorded before it is taken.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Move {
    pub from: CommitId,
    pub to: CommitId,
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

impl Stage {
    /// For an ended task the stage that it had reached, and otherwise this one.
    pub fn reached(&self) -> &Stage {
        match self {
            Stage::Ended(_, reached) => reached,
            stage => stage,
        }
    }

    pub fn delivery(&self) -> Option<&Arc<Delivery>> {
        match self.reached() {
            Stage::Inspecting(delivery) => Some(delivery),
            stage => stage.work().map(|work| &work.delivery),
        }
    }

    pub fn work(&self) -> Option<&Work> {
        match self {
            Stage::Working | Stage::Inspecting(_) => None,
            Stage::Reviewing(work) | Stage::Rechecking(work) | Stage::Landing(work, _) => Some(work),
            Stage::Ended(_, reached) => reached.work(),
        }
    }

    pub(super) fn work_mut(&mut self) -> Option<&mut Work> {
        match self {
            Stage::Working | Stage::Inspecting(_) => None,
            Stage::Reviewing(work) | Stage::Rechecking(work) | Stage::Landing(work, _) => Some(work),
            Stage::Ended(_, reached) => reached.work_mut(),
        }
    }
}

impl Landing {
    /// The failures in newer evidence that the work was not accepted in spite of.
    pub fn new_failures<'a>(&'a self, findings: &'a [Finding]) -> impl Iterator<Item = &'a Finding> {
        let was_accepted =
            |new: &Finding| self.accepted.failures().any(|old| old.test == new.test && old.claim == new.claim);
        findings.iter().filter(move |finding| finding.fails() && !was_accepted(finding))
    }

    /// Whether newer evidence is against the work in a way that the human has not seen.
    pub fn is_contradicted_by(&self, evidence: &Evidence) -> bool {
        let is_new_message_refused = evidence.refuses_message() && evidence.hooked != self.accepted.hooked;
        is_new_message_refused || self.new_failures(&evidence.findings).next().is_some()
    }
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
        match &self.report {
            Some(report) => report.digest(),
            None => crate::pure::text::tail(&self.message, 4000).into(),
        }
    }
}

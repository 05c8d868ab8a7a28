//! Accepted work on its way to its target: the queue, the move or the push, and the commit that it becomes.

mod batch;
pub mod commit_message;
mod destination;
pub mod event;
mod fold;
pub mod pull_request;
pub mod queue;
mod rules;
mod summary;
mod take_back;
mod trouble;

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use strum::{EnumString, VariantNames};

use super::evidence::proof::Flake;
use super::evidence::{Evidence, Finding};
use super::id::TaskId;
use super::name::{BranchName, CommitId, TreeId};
use super::workspace::Move;
use pull_request::{PullRequest, Push};

/// What becomes of accepted work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, VariantNames, Serialize, Deserialize)]
#[serde(from = "StoredLand", into = "StoredLand")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Land {
    Merge,
    Keep,
    #[strum(to_string = "pull_request", serialize = "pull-request")]
    PullRequest,
}

/// A journal has `true` for a merge and `false` for a kept branch.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum StoredLand {
    PullRequest,
    #[serde(untagged)]
    Merges(bool),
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
    /// `None` unless its batch has passed.
    pub pass: Option<BatchPass>,
}

/// A batch's tree, which has passed these checks and the hooks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BatchPass {
    pub tree: TreeId,
    pub checks: Vec<String>,
    pub flaky: Vec<Flake>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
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

/// What became of accepted work.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Merge {
    /// The commit on the target. `None` if the branch is kept, or there is none.
    pub commit: Option<CommitId>,
    /// Files left with conflict markers in the parent's worktree.
    pub conflicted: Vec<String>,
    pub remark: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Merged {
    pub commit: CommitId,
    pub subject: String,
}

impl Landing {
    /// The failures in newer evidence that the work was not accepted in spite of.
    pub fn new_failures<'a>(&'a self, findings: &'a [Finding]) -> impl Iterator<Item = &'a Finding> {
        let was_accepted = |new: &Finding| self.accepted.findings.iter().any(|old| old.is_red() && new.is_within(old));
        findings.iter().filter(move |finding| finding.is_red() && !was_accepted(finding))
    }

    /// Whether newer evidence is against the work in a way that the human has not seen.
    pub fn is_contradicted_by(&self, evidence: &Evidence) -> bool {
        let is_new_message_refused = evidence.refuses_message() && evidence.hooked != self.accepted.hooked;
        is_new_message_refused || self.new_failures(&evidence.findings).next().is_some()
    }
}

/// Where a task's work has gone, over all its rounds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Merging {
    /// The commits that it has become on its target, oldest first. A follow-up adds one.
    pub merges: Vec<Merged>,
    /// The tasks that revert those.
    pub reverts: Vec<TaskId>,
    /// It was accepted for a pull request, so it catches up with the remote and not with the local target.
    pub is_for_remote: bool,
    /// It was queued under `land: pull_request`, and has not been accepted for anything else.
    pub is_meant_for_remote: bool,
    /// The pull request that it opens is a draft.
    pub is_draft: bool,
    pub pull_request: Option<PullRequest>,
    /// Its target already had all of it when it landed.
    pub added_nothing: bool,
    /// The human has undone or rewound it, so nobody else accepts it.
    pub is_taken_back: bool,
}

impl Merge {
    const NOTHING: &str = "There was nothing to merge";

    /// Work that its target has already counts as merged in the target's tip.
    pub fn empty(target: &BranchName, tip: &CommitId) -> Merge {
        Merge {
            commit: Some(tip.clone()),
            conflicted: Vec::new(),
            remark: format!("{} into {target}.", Merge::NOTHING),
        }
    }

    /// The remark is all that the journal keeps of this.
    pub fn is_empty(&self) -> bool {
        self.remark.starts_with(Merge::NOTHING)
    }
}

impl From<Land> for StoredLand {
    fn from(land: Land) -> StoredLand {
        match land {
            Land::Merge | Land::Keep => StoredLand::Merges(land == Land::Merge),
            Land::PullRequest => StoredLand::PullRequest,
        }
    }
}

impl From<StoredLand> for Land {
    fn from(stored: StoredLand) -> Land {
        match stored {
            StoredLand::Merges(true) => Land::Merge,
            StoredLand::Merges(false) => Land::Keep,
            StoredLand::PullRequest => Land::PullRequest,
        }
    }
}

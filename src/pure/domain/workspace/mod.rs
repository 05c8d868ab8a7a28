//! The directory that a task works in, as the journal knows it. What is on disk proves nothing by itself.

pub mod checkpoints;
pub mod event;
mod fold;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::name::{BranchName, CommitId, TreeId};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Workspace {
    pub dir: PathBuf,
    pub isolation: Isolation,
    /// Files in which bgsup left conflict markers for the agent.
    pub conflicted: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Isolation {
    /// A git worktree that belongs to this task.
    Worktree(Box<Worktree>),
    /// The user's directory, or another task's.
    Shared {
        /// What changes are measured against, if they can be.
        base: Option<TreeId>,
        /// In a plan's review, where the steps' work ends. Only what comes after is held to this task's bounds.
        own_base: Option<TreeId>,
    },
    /// With the command that reaches the machine where the directory is.
    Remote(Vec<String>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Worktree {
    pub branch: BranchName,
    /// Where accepted work is merged.
    pub target: Option<BranchName>,
    /// The commit that the work began from.
    pub start: CommitId,
    /// What changes are measured against: `start`, or the target as of the last catch-up.
    pub base: CommitId,
    /// In a plan's review, where the steps' work ends. Only what comes after is held to this task's bounds.
    pub own_base: Option<CommitId>,
    /// Where a catch-up has put the branch since the work was last inspected.
    pub caught_up: Option<CommitId>,
    /// The trees without and with what is no part of the work, such as what `setup` left, if there is any.
    pub setup: Option<(TreeId, TreeId)>,
    /// The last turn's, until the work is committed to the branch.
    pub checkpoint: Option<Checkpoint>,
    pub condition: Condition,
    /// Why it stays, or what was saved when it went.
    pub note: Option<String>,
    /// No check has ever run in it. Before format 3 they did, and what they left has to be undone.
    #[serde(default)]
    pub is_free_of_checks: bool,
}

/// Each is recorded before the disk is touched, so that a crash leaves no doubt about what the directory is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Condition {
    /// Whatever is at its path is debris.
    Building,
    /// It has all its files, and `setup` has yet to succeed.
    NeedsSetup,
    Ready,
    /// Its files are somewhere between two commits.
    Moving(Move),
    /// It is to go, once what only it holds is saved.
    Unwanted,
    /// Whatever is at its path is debris, and is being deleted.
    Discarded {
        keep_branch: bool,
    },
    Removed,
}

/// A branch's way from one commit to another, recorded before it is taken.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Move {
    pub from: CommitId,
    pub to: CommitId,
}

/// The work as a turn left it, in a commit that no branch has.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    pub commit: CommitId,
    /// Where the task's branch was. If it has moved since, it holds newer work than the checkpoint.
    pub tip: Option<CommitId>,
}

/// The target, merged into a task's branch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CatchUp {
    pub step: Move,
    pub tree: TreeId,
    /// The target's tip.
    pub base: CommitId,
    /// Files that the merge leaves with conflict markers.
    pub conflicted: Vec<String>,
}

/// What has to be done to a workspace before anything runs there.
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

impl Workspace {
    pub fn new(dir: PathBuf, isolation: Isolation) -> Workspace {
        Workspace { dir, isolation, conflicted: Vec::new() }
    }

    pub fn worktree(&self) -> Option<&Worktree> {
        match &self.isolation {
            Isolation::Worktree(worktree) => Some(worktree),
            Isolation::Shared { .. } | Isolation::Remote(_) => None,
        }
    }

    pub fn worktree_mut(&mut self) -> Option<&mut Worktree> {
        match &mut self.isolation {
            Isolation::Worktree(worktree) => Some(worktree),
            Isolation::Shared { .. } | Isolation::Remote(_) => None,
        }
    }

    pub fn is_local(&self) -> bool {
        !matches!(self.isolation, Isolation::Remote(_))
    }

    /// The commit or tree that changes are measured against, as git takes either.
    pub fn base(&self) -> Option<&str> {
        match &self.isolation {
            Isolation::Worktree(worktree) => Some(&worktree.base),
            Isolation::Shared { base, .. } => base.as_deref(),
            Isolation::Remote(_) => None,
        }
    }

    /// What became of a worktree that was to be put away, if there is more to say than that it went.
    pub fn fate(&self) -> Option<String> {
        let worktree = self.worktree()?;
        let note = worktree.note.as_ref()?;
        Some(if worktree.is_gone() {
            format!("The worktree is removed; {note}.")
        } else {
            format!("The worktree stays at {}: {note}.", self.dir.display())
        })
    }
}

impl Worktree {
    /// One that is about to be built.
    pub fn new(branch: BranchName, target: Option<BranchName>, start: CommitId) -> Worktree {
        Worktree {
            branch,
            target,
            base: start.clone(),
            start,
            own_base: None,
            caught_up: None,
            setup: None,
            checkpoint: None,
            condition: Condition::Building,
            note: None,
            is_free_of_checks: true,
        }
    }

    pub fn is_gone(&self) -> bool {
        matches!(self.condition, Condition::Discarded { .. } | Condition::Removed)
    }

    pub fn is_being_put_away(&self) -> bool {
        matches!(self.condition, Condition::Unwanted | Condition::Discarded { .. })
    }
}

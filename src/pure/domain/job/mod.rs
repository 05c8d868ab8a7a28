//! The work that the daemon does for a task, and what it reports of that.

mod deadline;
pub mod readiness;
mod rules;
pub mod schedule;
pub mod slots;

use serde::{Deserialize, Serialize};

use super::ask::Cause;
use super::evidence::Evidence;
use super::evidence::proof::{Comparison, ProofStep};
use super::id::TaskId;
use super::landing::pull_request::{PullRequest, Push};
use super::landing::{BatchPass, Merge};
use super::mail::Message;
use super::name::TreeId;
use super::review::Comment;
use super::sandbox::SandboxNeed;
use super::target::TargetRun;
use super::workspace::{CatchUp, Checkpoint, Move, Workspace};

/// A task has one job at a time. All but a turn can be repeated after a crash, from wherever they had got to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Job {
    Prepare,
    /// Run the agent, and write a checkpoint.
    Turn,
    /// Write the checkpoint of a turn that ended without one.
    Checkpoint,
    /// Commit the work, catch up with the target, and run the checks.
    Inspect,
    /// Find out more about work in review, while nobody else needs the checks.
    Prove,
    /// Run an attempt's code with the new tests of another.
    Compare,
    /// Run the checks on a red target that has moved.
    CheckTarget,
    /// Merge accepted work, or keep it.
    Land,
    /// Push accepted work, and open its pull request.
    Push,
    /// Put the files back as an earlier turn left them.
    Rewind,
    /// Put a worktree away.
    Tidy,
}

impl Job {
    /// Whether it needs the environment of the human's shell. The others run only git, and so can mend a crash at once.
    pub fn runs_users_commands(self) -> bool {
        matches!(self, Job::Prepare | Job::Turn | Job::Inspect | Job::Push) || self.is_spare()
    }

    /// Whether nothing waits for it, so that it gives way to all others.
    pub fn is_spare(self) -> bool {
        matches!(self, Job::Prove | Job::Compare | Job::CheckTarget)
    }
}

/// What a job records on its way. It does not go on unless the journal has taken it.
#[derive(Clone, Debug)]
pub enum Milestone {
    /// The worktree that it is preparing, with a condition that says how far it has got.
    Building(Workspace),
    /// It is about to move the task's worktree.
    CatchingUp(CatchUp),
    /// The worktree has caught up, or been set up again. With the trees without and with what is no part of the work.
    Ready(Option<(TreeId, TreeId)>),
    /// It is about to delete the worktree, having saved what `note` says.
    Discarding {
        keep_branch: bool,
        note: Option<String>,
    },
    /// It is about to move the target, over the commits of its batch to its own.
    Moving {
        step: Move,
        batch: Vec<(TaskId, Move)>,
    },
    /// It is about to push.
    Pushing(Push),
    /// The step came to nothing, so the work is back in the queue. The target and its checkout are as they were.
    NotMoved,
    /// The work is pushed, or its pull request has been opened or found to be over.
    PullRequest(PullRequest),
    /// A hook is changing the work's files, or has changed its message to this.
    Rewriting(Option<String>),
    /// The lines of these unsent comments are now at these places.
    CommentsMoved(Vec<Comment>),
    /// The project's checks have run on the task's target.
    TargetChecked(TargetRun),
    Proved(ProofStep),
    /// Something that the human should know.
    Remark(String),
}

/// The result of a job other than a turn.
#[derive(Clone, Debug)]
pub enum Finished {
    Prepared(Prepared),
    Checkpointed(Saved),
    Inspected(Evidence),
    /// The tree that would land has not passed the checks.
    Unchecked,
    BatchPassed(BatchPass),
    Proved,
    Compared(Comparison),
    /// `None` if the checks could not be run.
    TargetChecked(Option<TargetRun>),
    Confined(SandboxNeed),
    /// A task of its batch cannot land as it is.
    Split,
    Landed(Merge),
    /// The work changed after it was inspected.
    Stale,
    Conflicted(Vec<String>),
    /// The directory that the job needs is gone.
    Lost,
    /// With the ref that has what was undone.
    Rewound(String),
    Tidied,
    /// The worktree cannot be put away, for this reason.
    Left(String),
    Failed {
        cause: Cause,
        summary: String,
        evidence: String,
    },
}

#[derive(Clone, Debug)]
pub struct Prepared {
    pub workspace: Workspace,
    pub remarks: Vec<String>,
    pub mail: Vec<Message>,
}

/// What was saved at a turn's end.
#[derive(Clone, Debug, Default)]
pub struct Saved {
    /// `None` outside a worktree.
    pub checkpoint: Option<Checkpoint>,
    pub remarks: Vec<String>,
}

impl From<Workspace> for Prepared {
    fn from(workspace: Workspace) -> Prepared {
        Prepared { workspace, remarks: Vec::new(), mail: Vec::new() }
    }
}

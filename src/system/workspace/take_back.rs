//! The commits that take work back: the revert of a merge, and the way to an earlier turn.

use anyhow::{Context, Result};

use super::TaskContext;
use crate::pure::domain::{CatchUp, Checkpoint, CommitId, Move, Start, TaskId, Workspace};

pub struct Rewind {
    /// The ref that has the work as it was.
    pub saved_as: String,
    pub way_back: CatchUp,
}

impl TaskContext {
    /// A worktree whose work is the merge in reverse. Catching up then takes that to the target's tip.
    pub(super) fn worktree_for_revert(&self, undone: TaskId, merged: &CommitId) -> Result<Workspace> {
        let git = self.git();
        let before = git.tree_of(&format!("{merged}^").into())?;
        let revert = git.commit_tree(&before, &[merged], &self.message_with_task())?;
        self.hold("work", &revert, merged)?;

        let branch = self.state.task(undone).target().cloned();
        let mut workspace = self.new_worktree(Start { commit: merged.clone(), branch })?;
        if let Some(worktree) = workspace.worktree_mut() {
            worktree.checkpoint = Some(Checkpoint { commit: revert, tip: None });
        }
        Ok(workspace)
    }

    /// Saves the work as it is, and plans the move to the turn's checkpoint.
    pub fn plan_rewind(&self) -> Result<Rewind> {
        let turn = self.task.rewind.context("no rewind is wanted")?;
        let ends = &self.task.turn_ends[turn as usize - 1];
        let (to, base) = ends.to.clone().zip(ends.base.clone()).context("the turn left no checkpoint")?;
        let to = CommitId::from(to);
        let tree = self.git().tree_of(&to).context("the turn's checkpoint is no longer kept")?;

        let from = self.commit(&format!("{} before its rewind to turn {turn}", self.task.id))?;
        // After a crash the move may have been made already, and what it undid saved.
        let earlier = self.git().commit(&self.task_ref("rewound"))?;
        let undone = if from == to { earlier.unwrap_or_else(|| from.clone()) } else { from.clone() };
        let saved_as = self.save_commit(&undone, &undone)?;
        self.git().set_ref(&self.task_ref("rewound"), &undone)?;
        let way_back = CatchUp { step: Move { from, to }, tree, base, conflicted: Vec::new() };
        Ok(Rewind { saved_as, way_back })
    }
}

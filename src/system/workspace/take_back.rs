//! The commits that take work back: the revert of a merge, and the way to an earlier turn.

use anyhow::{Context, Result, bail};

use super::TaskContext;
use crate::pure::domain::{CatchUp, Checkpoint, CommitId, Merged, Move, Start, TaskId, Workspace};

pub struct Rewind {
    /// The ref that has the work as it was.
    pub saved_as: String,
    pub way_back: CatchUp,
    /// Which ignored files were copied, and where to.
    pub remark: Option<String>,
}

impl TaskContext {
    /// The latest of the task's merges that its target still has. `None` if it never had one, which the rules explain.
    pub fn merge_to_undo(&self) -> Result<Option<CommitId>> {
        let task = &self.task;
        let Some(target) = task.target().filter(|_| !task.merging.merges.is_empty()) else { return Ok(None) };
        let tip = self.git().tip(target)?.with_context(|| format!("{target} is gone, so there is nothing to undo"))?;
        for Merged { commit, .. } in task.merging.merges.iter().rev() {
            if self.has_work_of(&tip, commit)? {
                return Ok(Some(commit.clone()));
            }
        }
        bail!("the work of {} is no longer on {target}, so there is nothing to undo", task.id)
    }

    /// The user may have rebased, squashed, reverted or dropped a merge, so the files are asked before the history is.
    fn has_work_of(&self, tip: &CommitId, merged: &CommitId) -> Result<bool> {
        let git = self.git();
        let Some(before) = git.commit(&format!("{merged}^"))? else { return Ok(false) };
        let reverted = git.merge(merged, tip, &before)?;
        if reverted.conflicts.is_empty() {
            return Ok(reverted.tree != git.tree_of(tip)?);
        }
        let is_said_since = |words: &str| {
            let search = ["rev-list", "-1", "--fixed-strings", &format!("--grep={words}"), &format!("{before}..{tip}")];
            anyhow::Ok(!git.run(search)?.is_empty())
        };
        let is_in_history = is_said_since(&format!("Bgsup-Task: {} ", self.task.id))?;
        Ok(is_in_history && !is_said_since(&format!("This reverts commit {merged}"))?)
    }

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
        let turn = self.task.checkpoints.rewind.context("no rewind is wanted")?;
        let ends = &self.task.checkpoints.turns[turn as usize - 1];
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
        // If they are too large they stay where they are, and the move copies any that it overwrites.
        let ignored = self.files_to_keep()?;
        let remark = if self.keep_if_small(&ignored)?.is_ok() { self.remark_on_kept(&ignored) } else { None };
        Ok(Rewind { saved_as, way_back, remark })
    }
}

//! Merges a task's target into its branch, and moves its worktree there.

use anyhow::{Context, Result};

use super::TaskContext;
use crate::domain::{CatchUp, CommitId, Move};

/// How a task's work stands to its target.
pub enum Position {
    UpToDate,
    Behind(CatchUp),
}

impl TaskContext {
    /// Works the merge out, conflict markers and all, and changes nothing. `work` is the branch's tip.
    pub fn position(&self, work: &CommitId) -> Result<Position> {
        // A parent's branch lacks what that has not committed, and its review covers the child.
        let (Some(target), None) = (self.task.target(), self.task.awaited_by()) else { return Ok(Position::UpToDate) };
        let (git, base) = (self.git(), self.base_of(work)?);
        let tip = match git.tip(target)? {
            Some(tip) if tip != base => tip,
            _ => return Ok(Position::UpToDate),
        };

        let merged = git.merge(&base, &tip, work)?;
        let to = git.commit_tree(&merged.tree, &[work, &tip], &format!("Merge {target}"))?;
        self.hold("catch-up", &to, &tip)?;
        let step = Move { from: work.clone(), to };
        Ok(Position::Behind(CatchUp { step, tree: merged.tree, base: tip, conflicted: merged.conflicts }))
    }

    /// Commits the work, and plans a merge whose conflicts the agent is to resolve.
    pub fn position_for_agent(&self) -> Result<Position> {
        let target = self.task.target().context("the task has no branch to merge into")?;
        self.git().tip(target)?.with_context(|| format!("the branch {target} is gone"))?;
        self.position(&self.commit(&self.task.spec.title)?)
    }

    /// What the work is measured against. If the agent has brought in newer commits of its target, those are not its work.
    pub(super) fn base_of(&self, work: &CommitId) -> Result<CommitId> {
        let (git, worktree) = (self.git(), self.worktree()?);
        let base = &worktree.base;
        let Some(tip) = worktree.target.as_ref().map(|target| git.tip(target)).transpose()?.flatten() else {
            return Ok(base.clone());
        };
        if tip == *base {
            return Ok(tip);
        }
        let Some(shared) = git.query(["merge-base", &tip, work])?.map(CommitId::from) else { return Ok(base.clone()) };
        // History alone can mislead: a catch-up with a target that was reset drops commits, and still descends from them.
        let is_newer = shared != *base
            && git.is_ancestor(base, &shared)?
            && git.differences(&shared, work)?.len() <= git.differences(base, work)?.len();
        Ok(if is_newer { shared } else { base.clone() })
    }

    /// Takes the worktree's files and branch through a recorded move, from wherever an earlier try had got to.
    ///
    /// All of the work is in `from`. What `setup` left stays, unless it is in the way.
    pub fn move_worktree(&self, Move { from, to }: &Move) -> Result<()> {
        self.set_index(from)?;
        // In a sparse checkout, git would otherwise delete what the agent wrote outside the cone.
        self.git_in_workspace()?.run(["read-tree", "--reset", "-u", "--no-sparse-checkout", from, to])?;
        self.move_submodules(from, to)?;
        self.git().set_ref(&self.task_ref("work"), to)?;
        self.set_branch(to)
    }

    /// As [`TaskContext::move_worktree`], some time after it was cut short. A human may have been there since.
    pub fn resume_move(&self, step: &Move) -> Result<()> {
        self.save(&self.snapshot()?.tree)?;
        self.move_worktree(step)
    }
}

//! Merges a task's target into its branch, and moves its worktree there.

use anyhow::{Context, Result};

use super::TaskContext;
use crate::pure::domain::{CatchUp, CommitId, Move, PullRequest, Task};

/// The trailer of a merge from a pull request's branch: the last commit that bgsup pushed, and the tip that was merged.
const TAKEN_IN: &str = "Bgsup-Taken-In";

/// How a task's work stands to its target.
pub enum Position {
    UpToDate,
    Behind(CatchUp),
}

/// The branch of a pull request that is not over.
pub(super) struct PushedBranch {
    /// The last commit that bgsup pushed.
    pub ours: CommitId,
    pub tip: CommitId,
}

impl TaskContext {
    /// Works the merge out, conflict markers and all, and changes nothing. `work` is the branch's tip.
    pub fn position(&self, work: &CommitId) -> Result<Position> {
        // A parent's branch lacks what that has not committed, and its review covers the child.
        if self.task.awaited_by().is_some() {
            return Ok(Position::UpToDate);
        }
        // Catching up with the target would put a merge into a pull request each time that has moved.
        match self.pushed_branch()? {
            Some(pushed) => self.position_to_pushed(work, &pushed),
            None => self.position_to_upstream(work),
        }
    }

    fn position_to_upstream(&self, work: &CommitId) -> Result<Position> {
        let base = self.base_of(work)?;
        let message = format!("Merge {}", self.task.upstream_name());
        match self.upstream()? {
            Some(tip) if tip != base => self.behind(work, &base, &tip, tip.clone(), &message),
            _ => Ok(Position::UpToDate),
        }
    }

    /// Takes in what others have done to the pull request's branch, which they may also have rebased or cut back.
    fn position_to_pushed(&self, work: &CommitId, PushedBranch { ours, tip }: &PushedBranch) -> Result<Position> {
        let git = self.git();
        let taken_in = self.taken_in(work, ours)?;
        if taken_in == *tip {
            return Ok(Position::UpToDate);
        }
        // They may have brought it up to date with its target.
        let base = self.base_of(work)?;
        let upstream = self.upstream()?.context("the target was never fetched")?;
        let base = match git.merge_base(&upstream, tip)? {
            Some(theirs) if !git.is_ancestor(&theirs, &base)? => theirs,
            _ => base,
        };
        let message = format!("Merge {}\n\n{TAKEN_IN}: {ours} {tip}", self.task.followed_name());
        self.behind(work, &taken_in, tip, base, &message)
    }

    /// The pull request's branch as the work last saw it. After a forced push, ancestry cannot tell.
    fn taken_in(&self, work: &CommitId, ours: &CommitId) -> Result<CommitId> {
        let wanted = format!("--grep=^{TAKEN_IN}: {ours} ");
        let format = format!("--format=%(trailers:key={TAKEN_IN},valueonly)");
        let own = format!("{}..{work}", self.worktree()?.start);
        let newest = ["log", "--no-show-signature", "--topo-order", "--basic-regexp", "-1", &wanted, &format, &own];
        let trailer = self.git().run(newest)?;
        Ok(trailer.split_whitespace().nth(1).map_or_else(|| ours.clone(), Into::into))
    }

    /// The work with the changes from `since` to `tip`, which is then measured against `base`.
    fn behind(
        &self,
        work: &CommitId,
        since: &CommitId,
        tip: &CommitId,
        base: CommitId,
        message: &str,
    ) -> Result<Position> {
        let git = self.git();
        let merged = git.merge(since, tip, work)?;
        let to = git.commit_tree(&merged.tree, &[work, tip], message)?;
        self.hold("catch-up", &to, tip)?;
        let step = Move { from: work.clone(), to };
        Ok(Position::Behind(CatchUp { step, tree: merged.tree, base, conflicted: merged.conflicts }))
    }

    /// Commits the work, and plans the next merge, whose conflicts the agent is to resolve.
    pub fn position_for_agent(&self) -> Result<Position> {
        self.upstream()?.with_context(|| format!("{} is gone", self.task.upstream_name()))?;
        let work = self.commit(&self.task.spec.title)?;
        match self.position(&work)? {
            Position::UpToDate if self.pushed_branch()?.is_some() => Ok(match self.position_to_upstream(&work)? {
                Position::Behind(catch_up) if !catch_up.conflicted.is_empty() => Position::Behind(catch_up),
                _ => Position::UpToDate,
            }),
            position => Ok(position),
        }
    }

    /// The tip that the work catches up with: its base's, its target's, or for a pull request the remote's as last fetched.
    pub(super) fn upstream(&self) -> Result<Option<CommitId>> {
        if let Some(base) = self.local_base() {
            // While that is being worked on again, there is nothing newer to take up.
            return Ok(Some(base.sound_work().unwrap_or(&self.worktree()?.base).clone()));
        }
        match (self.fetched_target()?, self.task.target()) {
            (None, Some(target)) => self.git().tip(target),
            (fetched, _) => Ok(fetched),
        }
    }

    /// The task that it is stacked on, unless it meets that one's work on the remote.
    pub(super) fn local_base(&self) -> Option<&Task> {
        self.state.stacked_on(&self.task).filter(|_| self.pushed_base().is_none()).map(|base| &**base)
    }

    /// The pull request that its own is stacked on.
    pub(super) fn pushed_base(&self) -> Option<&PullRequest> {
        self.state.stacked_on(&self.task).filter(|_| self.task.follows_remote())?.live_pull_request()
    }

    /// What the work is measured against. If the agent has brought in newer commits of its target, those are not its work.
    pub(super) fn base_of(&self, work: &CommitId) -> Result<CommitId> {
        let git = self.git();
        let worktree = self.worktree()?;
        let base = &worktree.base;
        let Some(tip) = self.upstream()? else { return Ok(base.clone()) };
        if tip == *base {
            return Ok(tip);
        }
        let Some(shared) = git.merge_base(&tip, work)? else { return Ok(base.clone()) };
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
        self.git_in_workspace()?.set_refs(&[&self.task_ref("work"), &self.worktree()?.branch.reference()], to)?;
        self.put_head_on_branch()
    }

    /// As [`TaskContext::move_worktree`], some time after it was cut short. A human may have been there since.
    pub fn resume_move(&self, step: &Move) -> Result<()> {
        self.save(&self.snapshot()?.tree)?;
        self.move_worktree(step)
    }
}

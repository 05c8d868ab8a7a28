//! Adds accepted work to its target as one commit, which is worked out apart from any checkout.

use anyhow::{Context, Result};

use super::checkout::Obstacle;
use super::{TaskContext, side_by_side};
use crate::pure::domain::{
    BranchName, Cause, CommitId, Commits, Evidence, FindingKind, Finished, Land, Merge, Move, TaskId,
};

pub enum Course {
    /// The target is to be moved, which has to be recorded first.
    Move {
        step: Move,
        batch: Vec<(TaskId, Move)>,
    },
    Finished(Finished),
}

pub enum Attempt {
    Landed(Merge),
    /// The user was quicker, and nothing has changed.
    Overtaken,
    /// Nothing has changed, and the human has to clear the way.
    Blocked(Finished),
}

impl TaskContext {
    /// Decides what becomes of accepted work now. It changes no branch but a parent's.
    pub fn plan_landing(&self) -> Result<Course> {
        let git = self.git();
        let finished = |result| Ok(Course::Finished(result));
        let Some(worktree) = self.task.worktree() else { return finished(Finished::Landed(Merge::default())) };
        let (evidence, landing) = self.task.evidence().zip(self.task.landing()).context("the work is not accepted")?;
        let Commits { base, work } = evidence.commits().context("the work has no commit")?;
        let is_to_merge = landing.land == Land::Merge;
        let tip = match &worktree.target {
            Some(target) if is_to_merge && *target != worktree.branch => git.tip(target)?,
            _ => None,
        };

        // Under format 1 a merge was recorded only afterwards, so a killed daemon may have made this one.
        if let Some(tip) = &tip
            && !self.task.merging.is_taken_back
            && let Some(commit) = self.find_by_trailer(base, tip)?
        {
            return finished(Finished::Landed(self.merged_as(commit)?));
        }
        match (worktree.target.as_ref().zip(tip), self.receiving_parent()) {
            (Some((target, tip)), None) => self.plan_for_target(target, &tip, evidence),
            _ if self.has_changed_since(evidence)? => finished(Finished::Stale),
            (None, _) => finished(Finished::Landed(self.left_on_branch(is_to_merge)?)),
            (Some(_), Some(parent)) if parent.is_lost() => finished(Finished::Lost),
            (Some(_), Some(parent)) => self.plan_for_parent(&parent, base, work),
        }
    }

    pub(super) fn has_changed_since(&self, evidence: &Evidence) -> Result<bool> {
        let has_moved = self.git().tip(&self.worktree()?.branch)?.is_some_and(|tip| Some(&tip) != evidence.commit());
        Ok(has_moved || (!self.is_lost() && self.current_tree()? != evidence.workspace_tree))
    }

    /// Whether a check or a hook has not seen what would land.
    pub(super) fn is_unchecked(&self, evidence: &Evidence, is_tree_new: bool) -> Result<bool> {
        let has_run = |check: &&str| !is_tree_new && evidence.checks().any(|run| run.claim == *check);
        // The human has accepted that none can run.
        let lacks_setup = !is_tree_new && evidence.failures().any(|failure| failure.test == FindingKind::Setup);
        let is_checked = lacks_setup || self.state.checks(&self.task).iter().all(has_run);
        Ok(!is_checked || self.awaits_hooks(evidence, is_tree_new)?)
    }

    fn plan_for_target(&self, target: &BranchName, tip: &CommitId, evidence: &Evidence) -> Result<Course> {
        let (has_changed, course) =
            side_by_side(|| self.has_changed_since(evidence), || self.plan_if_unchanged(target, tip, evidence));
        if has_changed? { Ok(Course::Finished(Finished::Stale)) } else { course }
    }

    fn plan_if_unchanged(&self, target: &BranchName, tip: &CommitId, evidence: &Evidence) -> Result<Course> {
        let git = self.git();
        let Commits { base, work } = evidence.commits().context("the work has no commit")?;
        let Some(stack) = self.final_stack(tip)? else { return Ok(Course::Finished(Finished::Split)) };
        let merged = git.merge(base, &stack.tip, work)?;
        if !merged.conflicts.is_empty() {
            return Ok(Course::Finished(Finished::Conflicted(merged.conflicts)));
        }
        if merged.tree == git.tree_of(&stack.tip)? {
            let is_alone = stack.steps.is_empty();
            let finished = if is_alone { Finished::Landed(Merge::empty(target, tip)) } else { Finished::Split };
            return Ok(Course::Finished(finished));
        }

        let is_unchecked = if self.task.batched().is_empty() {
            self.is_unchecked(evidence, merged.tree != git.tree_of(work)?)?
        } else if self.awaits_hooks(evidence, false)? {
            return Ok(Course::Finished(Finished::Split));
        } else {
            let pass = self.task.landing().and_then(|landing| landing.pass.as_ref());
            pass.is_none_or(|pass| pass.tree != merged.tree || pass.checks != self.checks())
        };
        if is_unchecked {
            return Ok(Course::Finished(Finished::Unchecked));
        }
        // The wait comes before the move is recorded, so that the task can still be cancelled meanwhile.
        if let Some(obstacle) = self.wait_for_user(target)? {
            return Ok(Course::Finished(blocked(target, &obstacle)));
        }
        let step = Move { from: tip.clone(), to: self.final_commit(&merged.tree, &[&stack.tip])? };
        Ok(Course::Move { step, batch: stack.steps })
    }

    /// A parent takes a child's work even with conflicts.
    fn plan_for_parent(&self, parent: &TaskContext, base: &CommitId, work: &CommitId) -> Result<Course> {
        parent.recover()?;
        parent.undo_old_checks()?;
        let tip = parent.commit(&format!("Work before the merge of {}", self.task.id))?;
        let tree = self.git().merge(base, &tip, work)?.tree;
        if tree == self.git().tree_of(&tip)? {
            return Ok(Course::Finished(Finished::Landed(Merge::empty(&parent.worktree()?.branch, &tip))));
        }
        let step = Move { to: self.final_commit(&tree, &[&tip])?, from: tip };
        parent.keep_ignored_in_the_way(&step)?;
        Ok(Course::Move { step, batch: Vec::new() })
    }

    /// Takes a move that has just been recorded.
    pub fn move_target(&self, step: &Move) -> Result<Attempt> {
        let target = self.target()?;
        if let Some(parent) = self.receiving_parent() {
            parent.move_worktree(step)?;
            return self.merged_into_parent(step).map(Attempt::Landed);
        }
        match self.move_branch_and_checkouts(target, step)? {
            Ok(()) => self.merged_as(step.to.clone()).map(Attempt::Landed),
            Err(Obstacle::Overtaken) => Ok(Attempt::Overtaken),
            Err(obstacle) => Ok(Attempt::Blocked(blocked(target, &obstacle))),
        }
    }

    /// After a move was cut short: makes every checkout whole again, and says whether the work has landed.
    pub fn recover_landing(&self, step: &Move) -> Result<Option<Merge>> {
        let git = self.git();
        let target = self.target()?;
        if let Some(parent) = self.receiving_parent() {
            parent.recover()?;
            if parent.is_lost() {
                git.set_ref(&target.reference(), &step.to)?;
            } else {
                parent.resume_move(step)?;
            }
            return self.merged_into_parent(step).map(Some);
        }

        self.mend_checkouts(step)?;
        let landed = match git.tip(target)? {
            Some(tip) if git.is_ancestor(&step.to, &tip)? => Some(step.to.clone()),
            // The user may have rebased it since.
            Some(tip) => self.find_by_trailer(&step.from, &tip)?,
            None => None,
        };
        landed.map(|commit| self.merged_as(commit)).transpose()
    }

    /// The owner of the worktree that a parallel child merges into.
    fn receiving_parent(&self) -> Option<TaskContext> {
        self.task.awaited_by().map(|parent| self.of(parent).host())
    }

    fn target(&self) -> Result<&BranchName> {
        self.task.target().context("the task has no target")
    }

    fn find_by_trailer(&self, base: &CommitId, tip: &CommitId) -> Result<Option<CommitId>> {
        if base == tip {
            return Ok(None);
        }
        let trailer = format!("--grep=^{}$", self.trailer()?);
        let task = format!("--grep=^Bgsup-Task: {} ", self.task.id);
        let search =
            ["rev-list", "--max-count=1", "--basic-regexp", "--all-match", &trailer, &task, &format!("{base}..{tip}")];
        Ok(self.git().run(search)?.lines().next().map(Into::into))
    }

    fn left_on_branch(&self, was_to_merge: bool) -> Result<Merge> {
        let id = self.task.id;
        let branch = &self.worktree()?.branch;
        let remark = if was_to_merge {
            format!(
                "It has no branch to go back to, so it is kept on {branch}; `bgsup merge {id}` merges it into the branch that you are on."
            )
        } else if self.task.live_pull_request().is_some() {
            format!("This work is kept on {branch}, and is not in the pull request; a follow-up takes it along.")
        } else {
            format!("The work is kept on {branch}; `bgsup merge {id}` merges it.")
        };
        Ok(Merge { remark, ..Merge::default() })
    }

    fn merged_as(&self, commit: CommitId) -> Result<Merge> {
        let target = self.target()?;
        let short = commit.short();
        let can_be_undone = !self.task.is_covered() && self.task.undoes().is_none();
        let undo = if can_be_undone { format!("; `bgsup undo {}` takes it back", self.task.id) } else { String::new() };
        Ok(Merge {
            remark: format!("Merged into {target} as {short}{undo}."),
            commit: Some(commit),
            conflicted: Vec::new(),
        })
    }

    fn merged_into_parent(&self, step: &Move) -> Result<Merge> {
        let Commits { base, work } =
            self.task.evidence().and_then(Evidence::commits).context("the work has no commit")?;
        let conflicted = self.git().merge(base, &step.from, work)?.conflicts;
        Ok(Merge { conflicted, ..self.merged_as(step.to.clone())? })
    }
}

fn blocked(target: &BranchName, obstacle: &Obstacle) -> Finished {
    let what = match obstacle {
        Obstacle::Files(..) => "Uncommitted changes are",
        Obstacle::Astray(_) => "A worktree that has been moved is",
        Obstacle::Unlocated => "A checkout that bgsup cannot find is",
        _ => "An unfinished git command is",
    };
    let summary = format!("{what} in the way of merging into {target}");
    Finished::Failed { cause: Cause::Conflict, summary, evidence: obstacle.to_string() }
}

//! Whose turn it is in a target's queue.

use std::collections::HashSet;

use super::{Land, Step};
use crate::pure::domain::id::TaskId;
use crate::pure::domain::job::Job;
use crate::pure::domain::state::State;
use crate::pure::domain::task::Task;

impl State {
    /// The job of accepted work, if it can have one now.
    pub fn landing_job(&self, task: &Task) -> Option<Job> {
        if !self.can_go_on_landing(task) || self.ahead_of(task).is_some() {
            return None;
        }
        match task.step()? {
            Step::Moving(_) => Some(Job::Land),
            Step::Pushing(_) => Some(Job::Push),
            Step::Queued | Step::Checking if task.preparation.is_some() => Some(Job::Prepare),
            Step::Queued if task.landing()?.land == Land::PullRequest => Some(Job::Push),
            Step::Queued if self.parent_can_receive(task) => Some(Job::Land),
            Step::Checking => Some(Job::Inspect),
            Step::Queued | Step::Landed(_) => None,
        }
    }

    /// Whether nothing but its turn stands between accepted work and its end.
    pub fn can_go_on_landing(&self, task: &Task) -> bool {
        let Some(landing) = task.landing() else { return false };
        let is_pushed = landing.land == Land::PullRequest;
        let runs_commands = landing.step == Step::Checking || task.preparation.is_some() || is_pushed;
        let is_halted = self.is_stopped(task) && (runs_commands || !landing.overrides_stop);
        // A target that is half moved has to be mended at once. A push can wait.
        let is_half_moved = task.is_past_recall() && !is_pushed;
        task.asks.is_empty() && (!is_halted || is_half_moved) && self.lands_after(task).is_none()
    }

    /// The task at the head of this one's queue, unless that is itself.
    ///
    /// One that needs the human, or is stopped, lets the others pass, unless it has begun to move the target.
    pub fn ahead_of(&self, task: &Task) -> Option<&Task> {
        let queue = self.queues.get(task.queued_for()?)?.iter().map(|id| &**self.task(*id));
        let precedence = |other: &&Task| {
            let carries_batch = !other.batched().is_empty();
            match other.step() {
                // The rest of a batch only find out afterwards what its move has come to.
                Some(Step::Moving(_)) if carries_batch => 0,
                Some(Step::Moving(_)) => 1,
                Some(Step::Checking) => 2,
                _ if carries_batch => 2,
                _ => 3,
            }
        };

        let head = queue.filter(|other| other.is_past_recall() || self.can_go_on_landing(other)).min_by_key(precedence);
        head.filter(|head| head.id != task.id)
    }

    /// A parallel child merges into its parent's directory only while that is whole and nobody works there.
    fn parent_can_receive(&self, task: &Task) -> bool {
        let Some(parent) = task.awaited_by() else { return true };
        if task.worktree().is_none() {
            return true;
        }

        let parent = self.task(parent);
        let has_guest = self.awaited(parent).any(|child| child.blocks_parent() && child.workspace.is_some());
        parent.turn.is_none() && !has_guest && self.is_whole(self.host(parent))
    }

    /// Whether a child's work is about to be merged into this task's directory.
    pub fn is_receiving(&self, task: &Task) -> bool {
        self.awaited(task).any(|child| {
            let is_next = child.landing().is_some() && child.asks.is_empty() && !child.paused;
            child.is_past_recall() || (is_next && self.parent_can_receive(child))
        })
    }

    /// The other unfinished tasks whose work changes one of the same files.
    pub fn overlaps(&self, task: &Task) -> Vec<TaskId> {
        if task.worktree().is_none() {
            return Vec::new();
        }

        let own: HashSet<_> = task.changed_files().into_iter().collect();
        let is_apart = |other: &Task| {
            let is_below = |one: &Task, other: &Task| self.ancestry(one).any(|ancestor| ancestor.id == other.id);
            let is_stacked_on_it = other.spec.base.is_some() && is_below(other, task);
            let is_kin = is_below(task, other) || is_stacked_on_it || task.spec.attempts.contains(&other.id);
            other.worktree().is_some() && !other.is_reviewer() && !is_kin
        };
        let others = self.unfinished().filter(|other| is_apart(other) && other.merged().is_none());
        others
            .filter(|other| other.changed_files().iter().any(|file| own.contains(file)))
            .map(|other| other.id)
            .collect()
    }
}

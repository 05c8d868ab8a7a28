//! Which accepted tasks are checked as one tree, and land in one move of their target.
//!
//! The last of a batch does its work: it catches up with the others as if they had landed, runs the checks, and moves
//! the target. When anything goes wrong the batch is split, so only a task that is alone ever takes the blame.

use super::{Condition, State, Step, Task, TaskId};

impl Task {
    /// Those that were put in a batch ahead of it. Some may have left the queue since.
    pub fn batched(&self) -> &[TaskId] {
        self.landing().map_or(&[], |landing| &landing.batch)
    }
}

impl State {
    /// The head of a queue, and those behind it that can be checked with it.
    pub(super) fn next_batch(&self, head: &Task) -> Vec<TaskId> {
        let queue = head.queued_for().and_then(|target| self.queues.get(target)).into_iter().flatten();
        let waiting = queue.map(|id| self.task(*id)).filter(|task| task.id != head.id && self.can_go_on_landing(task));
        let most_with = |task: &Task| task.landing().map_or(1, |landing| landing.largest_batch);

        let mut batch = vec![head.id];
        if !self.can_join(head, head) {
            return batch;
        }

        let mut most = most_with(head);
        for task in waiting {
            most = most.min(most_with(task));
            if batch.len() >= most || !self.can_join(task, head) {
                break;
            }
            batch.push(task.id);
        }
        batch
    }

    /// The tasks that are still to land ahead of this one, in the same move.
    pub fn batch_of(&self, last: &Task) -> Vec<TaskId> {
        last.batched().iter().copied().filter(|id| self.can_join(self.task(*id), last)).collect()
    }

    fn can_join(&self, task: &Task, other: &Task) -> bool {
        let (Some(landing), Some(evidence), Some(worktree)) = (task.landing(), task.evidence(), task.worktree()) else {
            return false;
        };

        let is_waiting = landing.step == Step::Queued && landing.batch.is_empty() && self.can_go_on_landing(task);
        let is_at_rest = worktree.condition == Condition::Ready && task.preparation.is_none() && !self.is_stopped(task);
        // A hook judges one commit, and a failure that was accepted would hide one that was not.
        let has_only_passed_checks =
            evidence.hooked.is_none() && landing.accepted.failures().chain(evidence.failures()).next().is_none();
        let is_ordinary = task.makes_a_commit() && !task.is_taken_back && !task.is_for_remote;
        let is_checked_alike = task.queued_for() == other.queued_for()
            && task.project_file == other.project_file
            && self.checks(task) == self.checks(other)
            && self.agent_of(task).launcher == self.agent_of(other).launcher;
        is_waiting && is_at_rest && has_only_passed_checks && is_ordinary && is_checked_alike
    }
}

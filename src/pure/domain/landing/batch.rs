//! Which accepted tasks are checked as one tree, and land in one move of their target.
//!
//! The last of a batch does its work: it stacks all their accepted changes on the target, runs the checks, and moves
//! the target. When anything goes wrong the batch is split, so only a task that is alone ever takes the blame.

use super::Step;
use super::event::LandingEvent;
use crate::pure::domain::draft::{Draft, RuleResult, refuse};
use crate::pure::domain::event::Event;
use crate::pure::domain::evidence::Finding;
use crate::pure::domain::id::TaskId;
use crate::pure::domain::state::State;
use crate::pure::domain::task::Task;
use crate::pure::domain::workspace::{Condition, Move};

impl Task {
    /// Those that were put in a batch ahead of it. Some may have left the queue since.
    pub fn batched(&self) -> &[TaskId] {
        self.landing().map_or(&[], |landing| &landing.batch)
    }
}

impl State {
    /// The head of a queue, and those behind it that can be checked with it.
    pub fn next_batch(&self, head: &Task) -> Vec<TaskId> {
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
        // A failure that was accepted would hide one that was not.
        let has_only_passed_checks = !landing.accepted.findings.iter().chain(&evidence.findings).any(Finding::is_red);
        let has_unjudged_message = evidence.hooked.as_ref().is_some_and(|seen| *seen != self.commit_message(task));
        let is_ordinary = task.makes_a_commit()
            && !has_unjudged_message
            && !task.merging.is_taken_back
            && !task.merging.is_for_remote;
        let is_checked_alike = task.queued_for() == other.queued_for()
            && task.project_file == other.project_file
            && self.checks(task) == self.checks(other)
            && self.agent_of(task).launcher == self.agent_of(other).launcher;
        is_waiting && is_at_rest && has_only_passed_checks && is_ordinary && is_checked_alike
    }
}

impl Draft<'_> {
    /// For the head of a queue, whose tree has not passed the checks.
    pub fn check_with_batch(&mut self, head: &Task) {
        if !head.batched().is_empty() {
            // The target or the batch has changed since that passed, so the queue begins again at its head.
            return self.emit(Event::Landing(head.id, LandingEvent::Batched { ahead: Vec::new() }));
        }

        let mut ahead = self.state.next_batch(head);
        let last = ahead.pop().unwrap_or(head.id);
        if !ahead.is_empty() {
            self.emit(Event::Landing(last, LandingEvent::Batched { ahead }));
        }
        self.emit(Event::Landing(last, LandingEvent::Stepped { step: Step::Checking }));
    }

    /// From here on none of them can be taken back.
    pub fn begin_move(&mut self, last: TaskId, step: Move, batch: Vec<(TaskId, Move)>) -> RuleResult {
        let is_same_batch = batch.iter().map(|(task, _)| *task).eq(self.state.batch_of(&self.task(last)));
        if !is_same_batch {
            refuse!("the batch of {last} has changed");
        }
        for (task, step) in batch.into_iter().chain([(last, step)]) {
            self.emit(Event::Landing(task, LandingEvent::Stepped { step: Step::Moving(step) }));
        }
        Ok(())
    }

    pub fn not_moved(&mut self, last: TaskId) {
        for task in self.task(last).batched().iter().copied().chain([last]) {
            if task == last || matches!(self.task(task).step(), Some(Step::Moving(_))) {
                self.emit(Event::Landing(task, LandingEvent::Stepped { step: Step::Queued }));
            }
        }
    }

    pub fn split(&mut self, last: &Task) {
        let members: Vec<_> = self.state.batch_of(last).into_iter().chain([last.id]).collect();
        for task in members.iter().copied() {
            self.emit(Event::Landing(task, LandingEvent::Split { largest: members.len().div_ceil(2) }));
        }
        self.emit(Event::Landing(last.id, LandingEvent::Stepped { step: Step::Queued }));
    }
}

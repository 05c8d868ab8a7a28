//! Forms a batch of accepted work, moves it as one, and splits it.

use super::{Draft, RuleResult};
use crate::pure::domain::{Condition, Event, Evidence, Move, Step, Task, TaskId, Test};

impl Draft<'_> {
    /// For the head of a queue, whose tree has not passed the checks.
    pub(super) fn check_with_batch(&mut self, head: &Task) {
        if !head.batched().is_empty() {
            // The target or the batch has changed since that passed, so the queue begins again at its head.
            return self.emit(Event::Batched { task: head.id, ahead: Vec::new() });
        }

        let mut ahead = self.state.next_batch(head);
        let last = ahead.pop().unwrap_or(head.id);
        if !ahead.is_empty() {
            self.emit(Event::Batched { task: last, ahead });
        }
        self.emit(Event::Stepped { task: last, step: Step::Checking });
    }

    /// From here on none of them can be taken back.
    pub(super) fn begin_move(&mut self, last: TaskId, step: Move, batch: Vec<(TaskId, Move)>) -> RuleResult {
        let is_same_batch = batch.iter().map(|(task, _)| *task).eq(self.state.batch_of(&self.task(last)));
        if !is_same_batch {
            refuse!("the batch of {last} has changed");
        }
        for (task, step) in batch.into_iter().chain([(last, step)]) {
            self.emit(Event::Stepped { task, step: Step::Moving(step) });
        }
        Ok(())
    }

    pub(super) fn not_moved(&mut self, last: TaskId) {
        for task in self.task(last).batched().iter().copied().chain([last]) {
            if task == last || matches!(self.task(task).step(), Some(Step::Moving(_))) {
                self.emit(Event::Stepped { task, step: Step::Queued });
            }
        }
    }

    /// `evidence` is of the whole batch. Without its checks, it passes no tree and blames no task.
    pub(super) fn split(&mut self, last: &Task, evidence: Option<Evidence>) {
        let members: Vec<_> = self.state.batch_of(last).into_iter().chain([last.id]).collect();
        for task in members.iter().copied() {
            self.emit(Event::Split { task, largest: members.len().div_ceil(2) });
        }

        let has_caught_up = last
            .worktree()
            .is_some_and(|worktree| worktree.caught_up.is_some() || worktree.condition != Condition::Ready);
        if let Some(mut evidence) = evidence {
            evidence.findings.retain(|finding| !matches!(finding.test, Test::Check | Test::Target | Test::Hook));
            evidence.hooked = None;
            self.emit(Event::Inspected { task: last.id, evidence: evidence.into() });
        } else if !has_caught_up {
            // Otherwise its branch has moved on from its evidence, and it is inspected first, alone.
            self.emit(Event::Stepped { task: last.id, step: Step::Queued });
        }
    }
}

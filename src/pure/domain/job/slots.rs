//! Whose turn it is at the checks. Each slot has a checkout of its own, which stays from task to task.

use std::collections::BTreeMap;

use crate::pure::domain::id::TaskId;
use crate::pure::domain::state::State;

/// The tasks whose jobs want to run checks, or do.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CheckSlots(BTreeMap<TaskId, CheckSlot>);

#[derive(Clone, Debug, PartialEq)]
pub struct CheckSlot {
    /// Counted from 1. `None` while the task stands in line.
    pub number: Option<usize>,
    /// The command that is running, if one is.
    pub command: Option<String>,
    /// Nothing waits for this job.
    is_spare: bool,
}

impl CheckSlots {
    pub fn of(&self, task: TaskId) -> Option<&CheckSlot> {
        self.0.get(&task)
    }

    /// Gives the task a slot if it is next: landing work first, then by priority and age, and spare jobs last.
    /// Otherwise it stands in line.
    pub fn take(&mut self, state: &State, task: TaskId, is_spare: bool) -> Option<usize> {
        self.0.insert(task, CheckSlot { number: None, command: None, is_spare });
        let rank = |(id, slot): &(&TaskId, &CheckSlot)| {
            let task = state.task(**id);
            (slot.is_spare, task.landing().is_none(), task.spec.priority, task.since)
        };
        let (next, _) = self.0.iter().filter(|(_, slot)| slot.number.is_none()).min_by_key(rank)?;
        let number = self.free(state).next().filter(|_| *next == task)?;
        self.0.get_mut(&task)?.number = Some(number);
        Some(number)
    }

    pub fn show(&mut self, task: TaskId, command: String) {
        if let Some(slot) = self.0.get_mut(&task) {
            slot.command = Some(command);
        }
    }

    pub fn release(&mut self, task: TaskId) {
        self.0.remove(&task);
    }

    /// The spare jobs that hold a slot which another job needs.
    pub fn in_the_way(&self, state: &State) -> Vec<TaskId> {
        let waiting = self.0.values().filter(|slot| slot.number.is_none() && !slot.is_spare).count();
        let spare = self.0.iter().filter(|(_, slot)| slot.number.is_some() && slot.is_spare);
        spare.map(|(task, _)| *task).take(waiting.saturating_sub(self.free(state).take(waiting).count())).collect()
    }

    /// The lowest first, whose checkout is the warmest.
    fn free(&self, state: &State) -> impl Iterator<Item = usize> {
        let held: Vec<_> = self.0.values().filter_map(|slot| slot.number).collect();
        let room = state.settings.max_checks.saturating_sub(held.len());
        (1..).filter(move |number| !held.contains(number)).take(room)
    }
}

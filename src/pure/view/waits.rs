//! Which tasks wait for which.

use std::collections::{BTreeMap, HashMap, HashSet};

use jiff::ZonedDateTime;

use crate::pure::domain::{AskId, State, TaskId};

pub struct Waits {
    /// For each task, those that wait for it directly.
    waiters: HashMap<TaskId, Vec<TaskId>>,
    stuck: HashSet<TaskId>,
}

impl Waits {
    pub(super) fn new(state: &State, held: &BTreeMap<TaskId, AskId>, now: &ZonedDateTime) -> Waits {
        let mut waits = Waits { waiters: HashMap::new(), stuck: HashSet::new() };
        let gates: Vec<_> = state.open_asks().filter_map(|ask| Some((ask.subject.gate()?, ask.task))).collect();
        for task in state.unfinished() {
            let reviewers = state.children(task).filter(|child| child.is_reviewer() && !child.has_ended());
            let may_be_gated = !gates.is_empty() && state.due(task).is_some();
            let gate = if may_be_gated { state.gate(task, now) } else { None };
            let askers = gates
                .iter()
                .filter(|(open, asker)| Some(*open) == gate.as_ref() && *asker != task.id)
                .map(|(_, asker)| *asker);
            let others = state
                .unmet(task)
                .chain(state.lands_after(task))
                .chain(state.awaited(task))
                .chain(reviewers)
                .map(|other| other.id);
            let holder = held.get(&task.id).map(|ask| state.ask(*ask)).filter(|ask| ask.closure.is_none());
            for other in others.chain(askers).chain(holder.map(|ask| ask.task)) {
                waits.waiters.entry(other).or_default().push(task.id);
            }
        }

        let stuck = state.unfinished().filter(|task| !task.asks.is_empty() || state.is_stopped(task));
        waits.stuck = waits.with_waiters(stuck.map(|task| task.id).collect());
        waits
    }

    /// How many other tasks cannot finish before this one goes on.
    pub fn behind(&self, task: TaskId) -> usize {
        self.with_waiters(vec![task]).len() - 1
    }

    /// Whether the task, or one that it waits for, needs the human or is paused.
    pub fn is_stuck(&self, task: TaskId) -> bool {
        self.stuck.contains(&task)
    }

    fn with_waiters(&self, mut next: Vec<TaskId>) -> HashSet<TaskId> {
        let mut found = HashSet::new();
        while let Some(task) = next.pop() {
            if found.insert(task) {
                next.extend(self.waiters.get(&task).into_iter().flatten());
            }
        }
        found
    }
}

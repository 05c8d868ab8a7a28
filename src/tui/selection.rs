//! The one selection, and the guard that keeps a key from landing on what the human has not seen.

use std::collections::HashSet;

use jiff::{SignedDuration, Timestamp};

use super::model::Model;
use crate::domain::{AskId, TaskId};
use crate::view::{AskView, TaskView};

const GUARD: SignedDuration = SignedDuration::from_millis(300);
const REVIEW_GUARD: SignedDuration = SignedDuration::from_secs(1);

#[derive(Default)]
pub struct Selection {
    pub task: Option<TaskId>,
    /// It is always one of that task's.
    pub ask: Option<AskId>,
    /// Until then, keys that decide are ignored.
    pub guard: Timestamp,
    /// Asks that the human has moved away from, which come up again only after the others.
    skipped: HashSet<AskId>,
}

impl Model {
    pub fn shown_ask(&self) -> Option<&AskView> {
        self.open_ask(self.selection.ask?)
    }

    pub fn shown_task(&self) -> Option<&TaskView> {
        self.task(self.selection.task?)
    }

    pub fn is_guarding(&self) -> bool {
        self.now < self.selection.guard
    }

    /// What a key would act on has just appeared.
    pub fn hold_keys(&mut self) {
        self.selection.guard = self.now + GUARD;
    }

    pub fn hold_keys_for_review(&mut self) {
        self.selection.guard = self.now + REVIEW_GUARD;
    }

    /// The human's own choice of a task, and of one of its asks.
    pub fn select(&mut self, task: TaskId, ask: Option<AskId>) {
        let ask = ask.or_else(|| self.inbox().find(|ask| ask.task == task).map(|ask| ask.id));
        self.selection.task = Some(task);
        if ask != self.selection.ask {
            self.selection.skipped.extend(self.selection.ask);
            self.selection.ask = ask;
            self.selection.guard = self.now;
        }
    }

    /// Ends a search for tasks. One that only the search had listed cannot stay selected.
    pub fn forget_found(&mut self) {
        self.found.clear();
        if self.shown_task().is_none() {
            self.selection.task = None;
        }
    }

    /// Keeps a selection that still exists. Unless the inbox leads, only an ask of the selected task can come up.
    /// Says whether one has.
    pub fn mend_selection(&mut self, inbox_leads: bool) -> bool {
        if self.shown_ask().is_some() {
            return false;
        }
        let may_show = |ask: &&AskView| inbox_leads || Some(ask.task) == self.selection.task;
        let next = self.inbox().filter(may_show).min_by_key(|ask| self.selection.skipped.contains(&ask.id));
        let Some((ask, task, is_review)) = next.map(|ask| (ask.id, ask.task, ask.verdict.is_some())) else {
            self.selection.ask = None;
            if self.selection.task.is_none() {
                self.selection.task = self.board.tasks.first().map(|task| task.id);
            }
            return false;
        };

        self.selection.task = Some(task);
        self.selection.ask = Some(ask);
        if is_review {
            self.hold_keys_for_review();
        } else {
            self.hold_keys();
        }
        true
    }
}

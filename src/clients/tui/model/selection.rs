//! The one selection, and the guard that keeps a key from landing on what the human has not seen.

use std::collections::HashSet;

use jiff::{SignedDuration, Timestamp};

use super::Model;
use super::projects::{In, ProjectModel};
use crate::pure::domain::{AskId, TaskId};
use crate::pure::view::{AskView, Attention, TaskView};

const GUARD: SignedDuration = SignedDuration::from_millis(300);
const REVIEW_GUARD: SignedDuration = SignedDuration::from_secs(1);

#[derive(Default)]
pub struct Selection {
    pub task: Option<TaskId>,
    /// It is always one of that task's.
    pub ask: Option<AskId>,
    /// Until then, keys that decide are ignored.
    pub guard: Timestamp,
    /// It came up by itself, and no key has been pressed since.
    pub is_untouched: bool,
    /// Asks that the human has moved away from, which come up again only after the others.
    skipped: HashSet<In<AskId>>,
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
        let ask = ask.or_else(|| self.project.inbox().find(|ask| ask.own_task() == Some(task)).map(|ask| ask.id));
        self.selection.task = Some(task);
        if ask != self.selection.ask {
            self.skip_shown_ask();
            self.selection.ask = ask;
            self.selection.guard = self.now;
        }
    }

    pub fn select_task(&mut self, In(project, task): In<TaskId>) {
        self.enter(project);
        self.select(task, None);
    }

    pub fn select_ask(&mut self, In(project, ask): In<AskId>) {
        self.enter(project);
        if let Some(task) = self.open_ask(ask).map(|ask| ask.task) {
            self.select(task, Some(ask));
        }
    }

    pub fn deselect(&mut self) {
        self.skip_shown_ask();
        self.selection.ask = None;
        self.selection.task = None;
    }

    pub fn selected_ask(&self) -> Option<In<AskId>> {
        Some(In(self.project.id, self.selection.ask?))
    }

    pub fn selected_task(&self) -> Option<In<TaskId>> {
        Some(In(self.project.id, self.selection.task?))
    }

    /// Projects are heard of in any order, so until the human acts, the most urgent of all is chosen afresh.
    pub fn reconsider_selection(&mut self) {
        // The asks of a project that has only just been heard of are not new, and so go where they belong.
        self.release_order();
        let has_acted = self.has_moved_on || !self.selection.skipped.is_empty();
        if self.shows_all && !has_acted {
            self.selection.ask = None;
        }
    }

    fn skip_shown_ask(&mut self) {
        if let Some(ask) = self.selected_ask() {
            self.selection.skipped.insert(ask);
        }
    }

    /// Ends a search for tasks. One that only the search had listed cannot stay selected.
    pub fn forget_found(&mut self) {
        for project in self.others.values_mut().chain([&mut self.project]) {
            project.found.clear();
            project.is_being_searched = false;
        }
        if self.shown_task().is_none() {
            self.selection.task = None;
        }
    }

    /// Keeps a selection that still exists. Unless the inbox leads, only an ask of the selected task can come up.
    /// Says whether one has.
    pub fn mend_selection(&mut self, inbox_leads: bool) -> bool {
        // Until the human acts, a row of attempts shows the best that has come in.
        match self.shown_ask().map(|ask| (ask.id, ask.leader)) {
            Some((shown, leader)) if shown != leader && self.selection.is_untouched => self.selection.ask = None,
            Some(_) => return false,
            None => {}
        }

        let may_show = |(project, ask): &(&ProjectModel, &AskView)| {
            inbox_leads || ask.own_task().is_some_and(|task| Some(In(project.id, task)) == self.selected_task())
        };
        let comes_last = |(project, ask): &(&ProjectModel, &AskView)| {
            let is_skipped = self.selection.skipped.contains(&In(project.id, ask.id));
            (self.is_out_of_reach(project), is_skipped, ask.urgency.attention != Attention::HoldsUp)
        };
        let Some((project, ask)) = self.asks().into_iter().filter(may_show).min_by_key(comes_last) else {
            self.selection.ask = None;
            self.select_any_task();
            return false;
        };

        let next = In(project.id, ask.id);
        let is_review = ask.verdict.is_some();
        self.selection.ask = None;
        self.select_ask(next);
        self.selection.is_untouched = true;
        if is_review {
            self.hold_keys_for_review();
        } else {
            self.hold_keys();
        }
        true
    }

    fn select_any_task(&mut self) {
        if self.selection.task.is_some() {
            return;
        }
        let first = |project: &ProjectModel| Some(In(project.id, project.board.tasks.first()?.id));
        if let Some(In(project, task)) = first(&self.project).or_else(|| self.shown().into_iter().find_map(first)) {
            self.enter(project);
            self.selection.task = Some(task);
        }
    }
}

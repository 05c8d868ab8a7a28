//! The keys and clicks that move about the panes. They change nothing, and so work in a replay too.

use ratatui::layout::Position;

use super::{Home, Pane};
use crate::clients::tui::form;
use crate::clients::tui::keys::{Key, Keymap, MOTIONS, Motion, bind};
use crate::clients::tui::model::Model;
use crate::clients::tui::view::{Flow, Mouse};
use crate::clients::tui::widgets::list::target_at;

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    NextAsk,
    NextPane,
    PreviousPane,
    Open,
    Zoom,
    History,
    Search,
    Copy,
    Back,
    Quit,
}

pub const KEYS: Keymap<Action> = Keymap {
    title: "Panes",
    bindings: &[
        bind(&["Space"], Action::NextAsk, "Skip to the next ask"),
        bind(&["Tab", "Right"], Action::NextPane, "Next pane"),
        bind(&["Shift-Tab", "Left"], Action::PreviousPane, "Previous pane"),
        bind(&["Enter"], Action::Open, "Open a task's output, a tool call's result or a block"),
        bind(&["z"], Action::Zoom, "Zoom the ask or the pane, and back"),
        bind(&["h"], Action::History, "Fold finished tasks away, and back"),
        bind(&["/"], Action::Search, "Find any task, or search the output"),
        bind(&["Y"], Action::Copy, "Copy the ask or the output"),
        bind(&["Esc"], Action::Back, "Back: out of a zoom, a search or a question"),
        bind(&["q"], Action::Quit, "Leave; agents keep working"),
    ],
};

impl Home {
    pub fn navigate(&mut self, key: &Key, model: &mut Model) -> Flow {
        if let Some(motion) = MOTIONS.find(key) {
            self.go(if self.shows_proposal(model) { Pane::Ask } else { self.focus }, motion, model);
            return Flow::Stay;
        }
        let Some(action) = KEYS.find(key) else { return Flow::Pass };
        match action {
            Action::NextAsk => self.next_ask(model),
            Action::NextPane => self.cycle(1, model),
            Action::PreviousPane => self.cycle(-1, model),
            Action::Open => self.open(model),
            Action::Zoom if self.is_zoomed => self.unzoom(),
            Action::Zoom => self.zoom(model),
            Action::History => self.fold_history(model),
            Action::Search if self.searches_output(model) => return form::search("Search the output", model),
            Action::Search => return form::search("Find a task, or else search the output", model),
            Action::Copy if model.shown_ask().is_some() && self.focus != Pane::Output => {
                model.copy("the ask", &self.card.text());
            }
            Action::Copy => model.copy("the output", &self.output.text()),
            Action::Back => self.back(model),
            Action::Quit => return Flow::Close,
        }
        Flow::Stay
    }

    pub(super) fn point(&mut self, Mouse { at, wheel }: Mouse, model: &mut Model) {
        if let Some(pane) = target_at(&self.tabs, at) {
            self.focus = pane;
            return;
        }
        let Some(pane) = self.areas.pane_at(at) else { return };
        match (pane, wheel) {
            (Pane::Output, Some(notch)) => self.output.scroll(Motion::wheel(notch)),
            (Pane::Ask, Some(notch)) => self.card.scroll(Motion::wheel(notch)),
            (Pane::Inbox | Pane::Tasks, Some(notch)) => self.go(pane, Motion::Rows(notch), model),
            (_, None) => {
                self.focus = pane;
                self.click(pane, at, model);
            }
        }
    }

    pub(super) fn searches_output(&self, model: &Model) -> bool {
        self.focus == Pane::Output || model.replay.is_some()
    }

    pub(super) fn search_output(&mut self, words: &str, model: &mut Model) {
        if !self.output.search(words) {
            model.say(form::no_match(words));
        } else if self.areas.output.height <= 1 {
            self.focus = Pane::Output;
        }
    }

    pub(super) fn unzoom(&mut self) {
        self.is_zoomed = false;
        self.card.fold();
        if self.focus == Pane::Ask && !self.is_narrow {
            self.focus = Pane::Inbox;
        }
    }

    fn click(&mut self, pane: Pane, at: Position, model: &mut Model) {
        match pane {
            Pane::Inbox if let Some(ask) = target_at(&self.ask_rows, at) => model.select_ask(ask),
            Pane::Tasks if let Some(task) = target_at(&self.task_rows, at) => model.select_task(task),
            Pane::Output => self.output.toggle(Some(at)),
            _ => {}
        }
    }

    /// From the inbox, a page is one of the card or the output, since those are what is being read.
    fn go(&mut self, pane: Pane, motion: Motion, model: &mut Model) {
        let has_ask = model.shown_ask().is_some();
        let is_paging = matches!(motion, Motion::HalfPages(_)) && !self.is_single();
        match pane {
            Pane::Ask => self.card.scroll(motion),
            Pane::Output => self.output.move_cursor(motion),
            Pane::Inbox if is_paging && has_ask && self.card.has_more() => self.card.scroll(motion),
            Pane::Inbox if is_paging => self.output.scroll(motion),
            _ if model.replay.is_some() => self.output.scroll(motion),
            Pane::Inbox if has_ask => {
                let asks = model.ask_ids();
                let from = asks.iter().position(|ask| Some(*ask) == model.selected_ask()).unwrap_or(0);
                model.select_ask(asks[motion.in_list(from, asks.len())]);
            }
            Pane::Inbox | Pane::Tasks => {
                self.focus = Pane::Tasks;
                self.tasks.go(motion, model);
            }
        }
    }

    fn next_ask(&mut self, model: &mut Model) {
        let asks = model.ask_ids();
        let after = asks.iter().skip_while(|ask| Some(**ask) != model.selected_ask()).nth(1);
        let Some(ask) = after.or(asks.first()) else { return };
        model.select_ask(*ask);
        self.focus = if self.is_single() { Pane::Ask } else { Pane::Inbox };
    }

    fn cycle(&mut self, by: isize, model: &Model) {
        let panes = Pane::present(model);
        let from = panes.iter().position(|pane| *pane == self.focus).unwrap_or(0);
        self.focus = panes[(from + panes.len()).saturating_add_signed(by) % panes.len()];
        self.is_popup_dismissed = true;
    }

    fn open(&mut self, model: &Model) {
        match self.focus {
            Pane::Output => self.output.toggle(None),
            Pane::Inbox if model.shown_ask().is_some() => self.focus = Pane::Ask,
            Pane::Ask => self.card.unfold(),
            Pane::Inbox | Pane::Tasks => self.focus = Pane::Output,
        }
    }

    /// From a list, it is the ask that is zoomed, if there is one.
    fn zoom(&mut self, model: &Model) {
        self.is_zoomed = true;
        match (self.focus, model.shown_ask()) {
            (Pane::Output, _) | (Pane::Tasks, None) => {}
            (_, Some(_)) => {
                self.focus = Pane::Ask;
                self.card.unfold();
            }
            (_, None) => self.focus = Pane::Output,
        }
    }

    fn fold_history(&mut self, model: &mut Model) {
        self.tasks.is_history_folded = !self.tasks.is_history_folded;
        let first_live = model.project.board.tasks.iter().find(|task| !task.is_history);
        if let Some(task) = first_live
            && self.tasks.is_history_folded
            && model.shown_task().is_some_and(|task| task.is_history)
        {
            model.select(task.id, None);
        }
        if self.areas.tasks.height <= 1 {
            self.focus = Pane::Tasks;
        }
    }

    fn back(&mut self, model: &mut Model) {
        if self.shows_popup(model) {
            self.is_popup_dismissed = true;
        } else if self.is_zoomed {
            self.unzoom();
        } else if self.tasks.search.take().is_some() {
            model.forget_found();
        } else if let Some(ask) = model.selection.ask
            && let Some(answers) = model.project.answers.get_mut(&ask)
            && !answers.is_empty()
        {
            answers.pop();
        } else {
            self.focus = Pane::Inbox;
            self.card.fold();
            self.output.end_search();
        }
    }
}

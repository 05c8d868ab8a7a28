//! How messages change the model, and how the selection follows the board.

use std::collections::HashSet;

use crossterm::event::{Event, KeyEventKind};
use jiff::Timestamp;

use super::form::{Form, Purpose};
use super::input::REVIEW_GUARD;
use super::model::{Effect, Flash, Message, Model, Overlay, Pane};
use super::page::Page;
use super::panes::readers;
use crate::domain::AskId;
use crate::view::{AskView, Board, Entry};

impl Model {
    pub fn update(&mut self, message: Message, now: Timestamp) {
        self.now = now;
        match message {
            Message::Input(Event::Key(key)) if key.kind != KeyEventKind::Release => self.key(key),
            Message::Input(Event::Mouse(mouse)) => self.mouse(mouse),
            Message::Input(Event::Paste(text)) => match self.overlays.last_mut() {
                Some(Overlay::Form(form)) => form.paste(&text),
                _ => self.flash = Some(Flash::Info("Pasted text is ignored outside a text field.".into())),
            },
            Message::Input(_) | Message::Tick => {}
            Message::Quit => self.effects.push_back(Effect::Quit),
            Message::Update(update) => {
                (self.activities, self.offline) = (update.activities, None);
                if let Some(board) = update.board {
                    self.take_board(board);
                }
            }
            Message::Offline(why) => self.offline = Some(why),
            Message::Output { task, afresh, entries, partial } if Some(task) == self.output_of => {
                self.take_output(afresh, entries, &partial)
            }
            Message::Output { .. } => {}
            Message::Done(purpose, said) => self.done(purpose, said),
            Message::Queued(task, said) => {
                self.done(Some(Purpose::NewTask), said);
                if self.ask.is_none() {
                    self.task = Some(task);
                }
            }
            Message::Failed(purpose, why) => {
                if let Some(ask) = purpose.and_then(Purpose::ask) {
                    self.decided.remove(&ask);
                    self.accepted.retain(|_, accepted| *accepted != ask);
                }
                let kept = if purpose.is_some_and(|purpose| self.drafts.contains_key(&purpose)) {
                    " (Your text is kept.)"
                } else {
                    ""
                };
                self.flash = Some(Flash::Error(format!("{why}{kept}")));
            }
            Message::Choices(choices) => {
                self.forms().filter(|form| form.purpose == Purpose::NewTask).for_each(|form| form.offer(&choices))
            }
            Message::Edited(text) => self.forms().take(1).for_each(|form| form.replace(&text)),
            // It opens only under a form, where it cannot catch a key that was meant for the text.
            Message::Untrusted(source) => self.overlays.insert(0, Overlay::Reader(readers::trust(source).into())),
            Message::Diff(task, diff) => self.open_reader(readers::diff(task, &diff)),
            Message::Trail(task, entries, zone) => self.open_reader(readers::trail(task, &entries, &zone)),
            Message::Ledger(ledger) => self.open_reader(readers::usage(&ledger)),
        }
        self.play();
        self.reconcile();
    }

    fn forms(&mut self) -> impl Iterator<Item = &mut Form> {
        self.overlays
            .iter_mut()
            .rev()
            .filter_map(|overlay| if let Overlay::Form(form) = overlay { Some(form) } else { None })
    }

    fn open_reader(&mut self, reader: super::model::Reader) {
        if self.forms().next().is_none() {
            self.overlays = vec![Overlay::Reader(reader.into())];
        }
    }

    fn done(&mut self, purpose: Option<Purpose>, said: String) {
        if let Some(purpose) = purpose {
            self.drafts.remove(&purpose);
        }
        if !said.is_empty() {
            self.flash = Some(Flash::Info(said));
        }
    }

    pub(super) fn take_board(&mut self, board: Board) {
        let known: HashSet<_> = self.board.inbox.iter().map(|ask| ask.id).collect();
        let is_first = self.board.project.is_empty();
        if let Some(new) =
            board.inbox.iter().find(|ask| !known.contains(&ask.id)).filter(|_| !is_first && self.player.is_none())
        {
            self.effects.push_back(Effect::Announce(format!("{} from {}: {}", new.label(), new.task, new.summary)));
        }
        self.tell_outcomes(&board);
        if board.inbox.iter().find(|ask| Some(ask.id) == self.ask) != self.shown_ask() {
            self.card_key = None;
        }
        self.decided.retain(|id| board.inbox.iter().any(|ask| ask.id == *id));
        self.board = board;
    }

    pub(super) fn take_output(&mut self, afresh: bool, entries: Vec<Entry>, partial: &str) {
        if afresh {
            self.clear_output();
        }
        self.output.items.pop_if(|_| self.output_has_partial);
        self.output.items.extend(entries);
        self.output_has_partial = !partial.is_empty();
        let mut in_code = matches!(self.output.items.last(), Some(Entry::Text { code: true, .. }));
        self.output.items.extend(self.output_has_partial.then(|| Entry::text(partial, &mut in_code)));
    }

    fn clear_output(&mut self) {
        let old = std::mem::replace(&mut self.output, Page::following(Vec::new())).items;
        self.output_has_partial = false;
        // Freeing a long history takes longer than a frame may.
        if old.len() > 10_000 {
            std::thread::spawn(move || drop(old));
        }
    }

    /// Keeps a selection that still exists where it is, and guards one that the human did not make.
    fn reconcile(&mut self) {
        if self.shown_ask().is_none() && self.forms().next().is_none() {
            // The inbox leads the selection only while it has the focus.
            let may_show =
                |ask: &&AskView| matches!(self.focus, Pane::Inbox | Pane::Ask) || Some(ask.task) == self.task;
            let next = self.inbox().filter(may_show).min_by_key(|ask| self.skipped.contains(&ask.id));
            let next = next.map(|ask| (ask.id, ask.task));
            self.ask = next.map(|(ask, _)| ask);
            self.task = next.map(|(_, task)| task).or(self.task);
        }
        if self.ask != self.seen && self.overlays.is_empty() {
            self.show(self.ask);
            match self.shown_ask() {
                Some(ask) if ask.verdict.is_some() => self.guard = self.now + REVIEW_GUARD,
                Some(_) => self.hold_keys(),
                None => {}
            }
        }
        if self.ask.is_none() && self.focus == Pane::Ask {
            self.focus = Pane::Inbox;
        }
        if self.task.is_none() {
            self.task = self
                .board
                .tasks
                .iter()
                .find(|task| !task.state.is_finished())
                .or(self.board.tasks.last())
                .map(|task| task.id);
        }
        if let Some(task) = self.task.filter(|task| Some(*task) != self.output_of && self.player.is_none()) {
            self.clear_output();
            self.output_of = Some(task);
            self.effects.push_back(Effect::Follow(task));
        }
    }

    pub(super) fn show(&mut self, ask: Option<AskId>) {
        (self.ask, self.seen, self.popup_dismissed) = (ask, ask, false);
        self.card = Page::from_top(Vec::new());
        self.card_key = None;
    }
}

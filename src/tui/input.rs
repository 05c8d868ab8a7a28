//! Keys and the mouse: moving about, opening things, and acting on the selected task.

use crossterm::event::{KeyCode, KeyEvent, MouseButton, MouseEvent, MouseEventKind};
use jiff::SignedDuration;
use ratatui::layout::Position;

use super::form::{Form, Purpose};
use super::keymap::{self, Action, Motion};
use super::model::{Call, Effect, Flash, Model, Overlay, Pane};
use super::panes::readers;
use crate::domain::{AskId, Command, TaskId};

/// How long keys are ignored after the ask on screen changed by itself.
const GUARD: SignedDuration = SignedDuration::from_millis(300);
pub(super) const REVIEW_GUARD: SignedDuration = SignedDuration::from_secs(1);
/// Terminals drop a longer text for the clipboard.
const MOST_COPIED: usize = 70_000;

impl Model {
    /// The human's own choice of a task, and of one of its asks.
    fn select(&mut self, ask: Option<AskId>, task: TaskId) {
        self.task = Some(task);
        let ask = ask.or_else(|| self.inbox().find(|ask| ask.task == task).map(|ask| ask.id));
        if ask != self.ask {
            self.skipped.extend(self.ask);
            self.show(ask);
            self.guard = self.now;
        }
    }

    pub(super) fn key(&mut self, key: KeyEvent) {
        self.flash = None;
        let action = keymap::action(key, self.player.is_some());
        // Layouts differ in where they put a letter, and a wrong guess could approve what was to be rejected.
        let is_typing = matches!(self.overlays.last(), Some(Overlay::Form(_)));
        self.foreign_key =
            key.code.as_char().filter(|letter| !is_typing && !letter.is_ascii() && letter.is_alphabetic());
        match (self.overlays.last(), action) {
            (_, Some(Action::Suspend)) => self.effects.push_back(Effect::Suspend),
            (Some(Overlay::Form(_)), _) => self.form_key(key),
            (Some(Overlay::Reader(_)), Some(action)) => self.reader_key(action, key),
            (None, Some(action)) if action.is_guarded() && self.is_guarding() => {}
            (None, Some(action)) => self.act(action, key),
            (_, None) => {}
        }
    }

    fn reader_key(&mut self, action: Action, key: KeyEvent) {
        let Some(Overlay::Reader(reader)) = self.overlays.last_mut() else { return };
        match (action, reader.trail) {
            (Action::Move(motion), _) => reader.page.scroll(motion),
            (Action::Skip, _) => reader.page.scroll(Motion::Pages(1)),
            (Action::Approve, _) if self.now >= self.guard => {
                if let Some((_, call)) = reader.confirm.take() {
                    self.overlays.pop();
                    self.hold_keys();
                    self.call(call);
                }
            }
            (Action::Trail, Some(task)) => self.call(Call::Trail(self.task.filter(|_| task.is_none()))),
            (Action::Search | Action::StopAll | Action::Copy, _) => self.act(action, key),
            (Action::Quit, _) if key.code != KeyCode::Char('q') => self.act(action, key),
            (
                Action::Close
                | Action::Quit
                | Action::Help
                | Action::Diff
                | Action::Usage
                | Action::Reject
                | Action::Answer,
                _,
            ) => drop(self.overlays.pop()),
            _ => {}
        }
    }

    /// Starts the guard: what a key would act on has just appeared.
    pub(super) fn hold_keys(&mut self) {
        self.guard = self.now + GUARD;
    }

    fn act(&mut self, action: Action, key: KeyEvent) {
        match action {
            Action::Approve | Action::Reject | Action::Always | Action::Keep | Action::Edit => self.decide_by(action),
            Action::Pick => {
                if let Some(number) = key.code.as_char().and_then(|digit| digit.to_digit(10)) {
                    self.pick(number as usize);
                }
            }
            Action::Answer
                if self.shown_ask().is_some_and(|ask| ask.offer.answer.is_some()) && self.focus != Pane::Tasks =>
            {
                self.decide_by(action)
            }
            Action::Answer => {
                self.focus = if self.ask.is_some() && self.focus != Pane::Tasks { Pane::Ask } else { Pane::Output }
            }
            Action::Skip => {
                self.focus = Pane::Inbox;
                let after = self.inbox().skip_while(|ask| Some(ask.id) != self.ask).nth(1);
                let next = after.or(self.inbox().next()).map(|ask| (ask.id, ask.task));
                if let Some((ask, task)) = next {
                    self.select(Some(ask), task);
                }
            }
            Action::NewTask => {
                self.open_form(Form::new_task());
                self.call(Call::Choices);
            }
            Action::Message
            | Action::Resume
            | Action::Stop
            | Action::Cancel
            | Action::Open
            | Action::Shell
            | Action::Recheck
            | Action::Diff => self.act_on_task(action),
            Action::Copy => self.copy(),
            Action::Trail => self.call(Call::Trail(self.task)),
            Action::Usage => self.call(Call::Ledger),
            Action::Help => self.overlays.push(Overlay::Reader(readers::help(self).into())),
            Action::StopAll => self.command(Command::StopAll, "Everything is being stopped.".into()),
            Action::Release => self.command(Command::ResumeAll, "Released.".into()),
            Action::Move(motion) => self.go(self.focus, motion),
            Action::NextPane | Action::PreviousPane => {
                let panes: Vec<_> = [Pane::Inbox, Pane::Tasks, Pane::Ask, Pane::Output]
                    .into_iter()
                    .filter(|pane| *pane != Pane::Ask || self.ask.is_some())
                    .collect();
                let at = panes.iter().position(|pane| *pane == self.focus).unwrap_or(0);
                self.focus = panes[(at + if action == Action::NextPane { 1 } else { panes.len() - 1 }) % panes.len()];
                self.popup_dismissed = true;
            }
            Action::Close if self.shows_popup() => self.popup_dismissed = true,
            Action::Close => {
                if let Some(answers) = self.ask.and_then(|ask| self.answers.get_mut(&ask)) {
                    answers.pop();
                }
                (self.focus, self.output.query) = (Pane::Inbox, None);
            }
            Action::Search => self.open_form(Form::single(Purpose::Search, self.search_title(), "")),
            Action::Suspend => self.effects.push_back(Effect::Suspend),
            Action::Quit => self.effects.push_back(Effect::Quit),
            Action::Play | Action::Step | Action::NextSignal | Action::Faster | Action::Slower => self.control(action),
        }
    }

    fn search_title(&self) -> String {
        match self.last_search.as_str() {
            "" => "Search".into(),
            last => format!("Search · Enter alone finds `{last}` again"),
        }
    }

    fn command(&mut self, command: Command, said: String) {
        self.call(Call::Do { command, said, purpose: None });
    }

    fn act_on_task(&mut self, action: Action) {
        let Some(task) = self.shown_task().cloned() else { return };
        let id = task.id;
        match action {
            Action::Message => {
                self.open_form(Form::single(Purpose::Message(id), format!("Message to {id} ({})", task.agent), ""))
            }
            Action::Resume => self.command(Command::Resume { task: id, agent: None }, format!("{id} is resumed.")),
            Action::Stop => self.command(Command::Stop(id), format!("{id} is paused; r resumes it.")),
            Action::Cancel => self.overlays.push(Overlay::Reader(readers::cancel(&task).into())),
            Action::Open => self.effects.push_back(Effect::Open(id)),
            Action::Shell => self.effects.push_back(Effect::Shell(id)),
            Action::Recheck => self.command(Command::Recheck(id), format!("{id} is being checked again.")),
            _ => self.call(Call::Diff(id)),
        }
    }

    /// The page that is open, or else the ask, unless the output has the focus.
    fn copy(&mut self) {
        let (what, text) = match self.overlays.last() {
            Some(Overlay::Reader(reader)) => ("this page", reader.page.text(MOST_COPIED)),
            _ if self.shown_ask().is_some() && self.focus != Pane::Output => ("the ask", self.card.text(MOST_COPIED)),
            _ => ("the output", self.output.text(MOST_COPIED)),
        };
        let lines = crate::text::count(text.lines().count(), "line");
        self.flash = Some(Flash::Info(format!("Sent {lines} of {what} to the terminal's clipboard.")));
        self.effects.push_back(Effect::Copy(text));
    }

    fn go(&mut self, pane: Pane, motion: Motion) {
        let step = |at: Option<usize>, count: usize| {
            match motion {
                Motion::Rows(rows) => at.unwrap_or(0).saturating_add_signed(rows),
                Motion::Pages(pages) => at.unwrap_or(0).saturating_add_signed(pages * 10),
                Motion::Start => 0,
                Motion::End => count,
            }
            .min(count.saturating_sub(1))
        };
        match (pane, motion) {
            (Pane::Inbox, Motion::Pages(_)) if self.ask.is_some() && self.card.overflows() => self.card.scroll(motion),
            (Pane::Ask, _) => self.card.scroll(motion),
            (Pane::Output, _) | (Pane::Inbox, Motion::Pages(_)) => self.output.scroll(motion),
            (_, _) if self.player.is_some() => self.output.scroll(motion),
            (Pane::Inbox, _) if self.ask.is_some() => {
                let asks: Vec<_> = self.inbox().map(|ask| (ask.id, ask.task)).collect();
                let at = asks.iter().position(|(ask, _)| Some(*ask) == self.ask);
                if let Some((ask, task)) = asks.get(step(at, asks.len())) {
                    self.select(Some(*ask), *task);
                }
            }
            (Pane::Inbox | Pane::Tasks, _) => {
                let tasks = &self.board.tasks;
                let next = tasks
                    .get(step(tasks.iter().position(|task| Some(task.id) == self.task), tasks.len()))
                    .map(|task| task.id);
                self.focus = Pane::Tasks;
                if let Some(task) = next {
                    self.select(None, task);
                }
            }
        }
    }

    pub(super) fn mouse(&mut self, mouse: MouseEvent) {
        let at = Position::new(mouse.column, mouse.row);
        let pane = [Pane::Ask, Pane::Inbox, Pane::Tasks, Pane::Output]
            .into_iter()
            .find(|pane| self.areas.get(pane).is_some_and(|area| area.contains(at)));
        let wheel = match mouse.kind {
            MouseEventKind::ScrollUp => -1,
            MouseEventKind::ScrollDown => 1,
            MouseEventKind::Down(MouseButton::Left) => 0,
            _ => return,
        };
        match (self.overlays.last_mut(), pane) {
            (Some(Overlay::Reader(reader)), _) => reader.page.scroll(Motion::Rows(3 * wheel)),
            (_, Some(pane @ (Pane::Ask | Pane::Output))) if wheel != 0 => self.go(pane, Motion::Rows(3 * wheel)),
            (None, Some(pane)) if wheel != 0 => self.go(pane, Motion::Rows(wheel)),
            (None, Some(pane)) => {
                self.focus = pane;
                let row = self.rows.iter().find(|(area, ..)| area.contains(at) && pane != Pane::Ask).copied();
                if let Some((_, ask, task)) = row {
                    self.select(ask, task);
                }
            }
            _ => {}
        }
    }
}

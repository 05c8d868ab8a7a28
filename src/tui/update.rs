//! How messages change the model: news from the daemon, and keys that move about.

use std::collections::HashSet;

use crossterm::event::{Event, KeyCode, KeyEvent, KeyEventKind, MouseButton, MouseEvent, MouseEventKind};
use jiff::{SignedDuration, Timestamp};
use ratatui::layout::Position;

use super::form::{Form, Purpose};
use super::keymap::{self, Action, Motion};
use super::model::{Call, Effect, Flash, Message, Model, Overlay, Pane};
use super::page::Page;
use super::panes::readers;
use crate::domain::{AskId, Command, TaskId, TaskState};
use crate::view::{Board, Entry};

/// How long keys are ignored after the ask on screen changed by itself.
const GUARD: SignedDuration = SignedDuration::from_millis(300);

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
                update.board.into_iter().for_each(|board| self.take_board(board));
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
                purpose.and_then(Purpose::ask).map(|ask| self.decided.remove(&ask));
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
        purpose.map(|purpose| self.drafts.remove(&purpose));
        self.flash = Some(Flash::Info(said));
    }

    pub(super) fn take_board(&mut self, board: Board) {
        let known: HashSet<_> = self.board.inbox.iter().map(|ask| ask.id).collect();
        let is_first = self.board.project.is_empty();
        if let Some(new) =
            board.inbox.iter().find(|ask| !known.contains(&ask.id)).filter(|_| !is_first && self.player.is_none())
        {
            self.effects.push_back(Effect::Announce(format!("{} from {}: {}", new.label(), new.task, new.summary)));
        }
        // What became of accepted work is worth a line, since its row may be out of sight.
        let was_open = |id: TaskId| self.board.tasks.iter().any(|task| task.id == id && !task.state.is_finished());
        if let Some(task) = board.tasks.iter().find(|task| {
            task.state == TaskState::Done && task.parent.is_none() && !task.status.is_empty() && was_open(task.id)
        }) {
            self.flash = Some(Flash::Info(format!("{}: {}", task.id, task.status)));
        }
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
        (old.len() > 10_000).then(|| std::thread::spawn(move || drop(old)));
    }

    /// Keeps a selection that still exists where it is, and guards one that the human did not make.
    fn reconcile(&mut self) {
        if self.shown_ask().is_none() && self.forms().next().is_none() {
            let next = self.inbox().min_by_key(|ask| self.skipped.contains(&ask.id)).map(|ask| (ask.id, ask.task));
            self.ask = next.map(|(ask, _)| ask);
            self.task =
                next.filter(|_| matches!(self.focus, Pane::Inbox | Pane::Ask)).map(|(_, task)| task).or(self.task);
        }
        if self.ask != self.seen && self.overlays.is_empty() {
            self.show(self.ask);
            self.guard = if self.ask.is_some() { self.now + GUARD } else { self.guard };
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

    fn show(&mut self, ask: Option<AskId>) {
        (self.ask, self.seen, self.popup_dismissed) = (ask, ask, false);
        self.card = Page::from_top(Vec::new());
        self.card_key = None;
    }

    /// The human's own choice of a task, and of one of its asks.
    fn select(&mut self, ask: Option<AskId>, task: TaskId) {
        self.task = Some(task);
        let ask = ask.or_else(|| self.inbox().find(|ask| ask.task == task).map(|ask| ask.id));
        if ask.is_some() && ask != self.ask {
            self.skipped.extend(self.ask);
            self.show(ask);
            self.guard = self.now;
        }
    }

    fn key(&mut self, key: KeyEvent) {
        self.flash = None;
        let action = keymap::action(key, self.player.is_some());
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
                    self.guard = self.now + GUARD;
                    self.call(call);
                }
            }
            (Action::Trail, Some(task)) => self.call(Call::Trail(self.task.filter(|_| task.is_none()))),
            (Action::Search | Action::StopAll, _) => self.act(action, key),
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

    /// Starts the guard, as when a form closes over something that asks for a yes.
    pub(super) fn hold_keys(&mut self) {
        self.guard = self.now + GUARD;
    }

    fn act(&mut self, action: Action, key: KeyEvent) {
        match action {
            Action::Approve | Action::Reject | Action::Always | Action::Keep | Action::Edit => self.decide_by(action),
            Action::Pick => key
                .code
                .as_char()
                .and_then(|digit| digit.to_digit(10))
                .into_iter()
                .for_each(|number| self.pick(number as usize)),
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
                let asks: Vec<_> = self.inbox().map(|ask| (ask.id, ask.task)).collect();
                let next = asks
                    .iter()
                    .cycle()
                    .skip_while(|(ask, _)| Some(*ask) != self.ask)
                    .take(if self.shown_ask().is_some() { 2 } else { 0 })
                    .last();
                next.into_iter().for_each(|(ask, task)| self.select(Some(*ask), *task));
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
            | Action::Diff => self.act_on_task(action),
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
                self.ask.and_then(|ask| self.answers.get_mut(&ask)).map(Vec::pop);
                (self.focus, self.output.query) = (Pane::Inbox, None);
            }
            Action::Search => self.open_form(Form::single(Purpose::Search, "Search".into(), "")),
            Action::Suspend => self.effects.push_back(Effect::Suspend),
            Action::Quit => self.effects.push_back(Effect::Quit),
            Action::Play | Action::Step | Action::NextSignal | Action::Faster | Action::Slower => self.control(action),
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
            Action::Shell => self.effects.push_back(Effect::Shell(task.dir)),
            // With a review on screen, the diff is the one that y would merge.
            _ => self.call(Call::Diff(
                self.shown_ask()
                    .filter(|ask| ask.kind == "review" && self.focus == Pane::Inbox)
                    .map_or(id, |ask| ask.task),
            )),
        }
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
                asks.get(step(asks.iter().position(|(ask, _)| Some(*ask) == self.ask), asks.len()))
                    .into_iter()
                    .for_each(|(ask, task)| self.select(Some(*ask), *task));
            }
            (Pane::Inbox | Pane::Tasks, _) => {
                let tasks = &self.board.tasks;
                let next = tasks
                    .get(step(tasks.iter().position(|task| Some(task.id) == self.task), tasks.len()))
                    .map(|task| task.id);
                self.focus = Pane::Tasks;
                next.into_iter().for_each(|task| self.select(None, task));
            }
        }
    }

    fn mouse(&mut self, mouse: MouseEvent) {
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
                row.into_iter().for_each(|(_, ask, task)| self.select(ask, task));
            }
            _ => {}
        }
    }
}

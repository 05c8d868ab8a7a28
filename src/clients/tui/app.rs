//! The stack of views: it hands each message to the model or to a view, and draws the frame around them.

use std::time::Duration;

use crossterm::event::{Event, KeyEventKind, MouseButton, MouseEvent, MouseEventKind};
use jiff::Timestamp;
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Position};
use ratatui::text::Text;

use super::keys::{Key, Keymap, bind};
use super::message::{Effect, Message, ProjectId, Query, Report, ViewEvent};
use super::model::{Model, Repeated};
use super::view::{Flow, Mouse, View};
use super::{bars, reader};
use crate::pure::domain::Command;
use crate::pure::view::Board;

#[derive(Clone, Copy, PartialEq)]
enum Action {
    Help,
    StopAll,
    Release,
    Remember,
    Suspend,
    Quit,
}

const KEYS: Keymap<Action> = Keymap {
    title: "Anywhere",
    bindings: &[
        bind(&["?"], Action::Help, "The keys, and the status of all agents"),
        bind(&["!"], Action::StopAll, "Stop everything at once"),
        bind(&["R"], Action::Release, "Release the stop, and continue interrupted turns"),
        bind(&["Ctrl-R"], Action::Remember, "Remember a correction that you have just repeated"),
        bind(&["Ctrl-Z"], Action::Suspend, "Suspend"),
        bind(&["Ctrl-C"], Action::Quit, "Leave; agents keep working"),
    ],
};

pub struct App {
    pub model: Model,
    /// Never empty: closing the first one quits.
    views: Vec<Box<dyn View>>,
    /// The last key, if it was a letter of another alphabet.
    foreign_letter: Option<char>,
}

impl App {
    pub fn new(first: impl View + 'static, now: Timestamp) -> App {
        App {
            model: Model { now, last_present: now, ..Model::default() },
            views: vec![Box::new(first)],
            foreign_letter: None,
        }
    }

    pub fn update(&mut self, message: Message, now: Timestamp) {
        self.model.now = now;
        self.take(message);
        loop {
            match self.with_top(|view, model| view.follow(model)) {
                Flow::Stay | Flow::Pass => break,
                flow => self.steer(flow),
            }
        }
    }

    pub fn patience(&self) -> Option<Duration> {
        self.model.patience().into_iter().chain(self.top().patience(&self.model)).min()
    }

    pub fn draw(&mut self, frame: &mut Frame) {
        let width = frame.area().width;
        let notices = bars::notices(&self.model, width);
        let docked = self.top().docked_height(width).unwrap_or(0);
        let [header, body, dock, status, footer] = Layout::vertical([
            Constraint::Length(1),
            Constraint::Fill(1),
            Constraint::Length(docked),
            Constraint::Length(notices.len() as u16),
            Constraint::Length(bars::footer_height(width)),
        ])
        .areas(frame.area());

        bars::header(frame, header, &self.model);
        for view in &mut self.views {
            let area = if view.docked_height(width).is_some() { dock } else { body };
            view.draw(frame, area, &self.model);
        }
        frame.render_widget(Text::from(notices), status);

        if let Some(letter) = self.foreign_letter {
            return bars::layout_warning(frame, footer, letter);
        }

        let top = self.top();
        let mut hints = top.hints(&self.model);
        if !top.is_typing() {
            let leaves = hints.pop();
            let is_held = self.model.shown().iter().any(|project| project.board.held && !project.is_gone);
            hints.splice(..0, KEYS.hints([(Action::Release, is_held.then_some("release"))]));
            hints.extend(KEYS.hints([
                (Action::StopAll, (self.views.len() == 1 && bars::is_busy(&self.model)).then_some("stop all")),
                (Action::Help, (!top.help().is_empty()).then_some("keys")),
            ]));
            hints.extend(leaves);
        }
        bars::footer(frame, footer, hints, top.is_typing() || !self.model.is_guarding());
    }

    fn top(&self) -> &dyn View {
        &*self.views[self.views.len() - 1]
    }

    fn with_top<T>(&mut self, act: impl FnOnce(&mut dyn View, &mut Model) -> T) -> T {
        let top = self.views.len() - 1;
        act(&mut *self.views[top], &mut self.model)
    }

    fn take(&mut self, message: Message) {
        let model = &mut self.model;
        match message {
            Message::Input(event) => {
                model.hold_order();
                self.input(event);
            }
            Message::Tick => {}
            Message::Quit => model.effect(Effect::Quit),
            Message::Said(flash) => model.flash = Some(flash),
            Message::Machine(name, Some(trouble)) => {
                model.unreached.insert(name, trouble);
            }
            Message::Machine(name, None) => {
                if model.unreached.remove(&name).is_some() && model.shows_machine(&name) {
                    model.say(format!("{name} is back. What was sent as its link dropped may not have arrived."));
                    if model.project.machine == Some(name) {
                        self.pass_on(ViewEvent::Reconnected);
                    }
                }
            }
            Message::Project(id, report) => self.take_report(id, report),
        }
    }

    fn take_report(&mut self, id: ProjectId, report: Report) {
        let model = &mut self.model;
        let is_selected = id == model.project.id;
        let project = model.project_mut(id);
        match report {
            Report::Listed { label, machine, is_gone } => {
                project.label = label;
                project.machine = machine;
                project.is_gone = is_gone;
                let is_new = !std::mem::replace(&mut project.is_listed, true);
                let needs_board = is_new && !project.has_board;
                if needs_board && model.shows_all {
                    model.query_in(id, Query::Board);
                }
            }
            Report::Unlisted => {
                project.is_listed = false;
                project.board = Board::default();
                if is_selected {
                    model.deselect();
                }
            }
            Report::Update(update) => {
                project.activities = update.activities;
                project.offline = None;
                if let Some(board) = update.board {
                    model.take_board(id, board);
                }
            }
            Report::Offline(why) => project.offline = Some(why),
            Report::Repeated(task, text) => model.repeated = Some(Repeated { project: id, task, text, at: model.now }),
            Report::Done { said, draft } => {
                if let Some(draft) = draft {
                    project.drafts.remove(&draft);
                }
                if !said.is_empty() {
                    let said = model.about(id, said);
                    model.say(said);
                }
            }
            Report::Failed { why, draft, ask } => {
                if let Some(ask) = ask {
                    project.undo_decision(ask);
                }
                let why = model.about(id, if draft.is_some() { format!("{why} (Your text is kept.)") } else { why });
                model.complain(why);
            }
            Report::Found(words, tasks) if project.is_being_searched => {
                let has_found = |model: &Model| model.shown().iter().any(|project| !project.found.is_empty());
                let had_found = has_found(model);
                model.project_mut(id).found = tasks;
                model.project_mut(id).is_being_searched = false;

                let is_over = !model.shown().iter().any(|project| project.is_being_searched);
                let is_first_result = !had_found && (has_found(model) || is_over);
                if is_first_result && self.views.len() == 1 {
                    self.pass_on(ViewEvent::Found(words));
                }
            }
            // It opens under any other view, where it cannot catch a key that was meant for that one.
            Report::Untrusted(source) if is_selected => {
                model.hold_keys();
                model.has_moved_on = true;
                self.views.insert(1, Box::new(reader::trust(source)));
            }
            Report::ViewEvent(event) if is_selected => self.pass_on(event),
            Report::Found(..) | Report::Untrusted(_) | Report::ViewEvent(_) => {}
        }
    }

    fn pass_on(&mut self, mut event: ViewEvent) {
        for view in self.views.iter_mut().rev() {
            let Some(unwanted) = view.hear(event, &mut self.model) else { return };
            event = unwanted;
        }
    }

    fn input(&mut self, event: Event) {
        match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => self.key(&Key::new(key)),
            Event::Mouse(MouseEvent { kind, column, row, .. }) => {
                let wheel = match kind {
                    MouseEventKind::ScrollUp => Some(-1),
                    MouseEventKind::ScrollDown => Some(1),
                    MouseEventKind::Down(MouseButton::Left) => None,
                    _ => return,
                };
                // What is being answered can be scrolled while the answer is typed.
                let under_box = wheel.is_some() && self.top().docked_height(0).is_some();
                let index = self.views.len() - 1 - usize::from(under_box);
                self.views[index].mouse(Mouse { at: Position::new(column, row), wheel }, &mut self.model);
            }
            Event::Paste(text) if self.top().is_typing() => self.with_top(|view, model| view.paste(&text, model)),
            Event::Paste(_) => self.model.say("Pasted text is ignored outside a text field."),
            _ => {}
        }
    }

    fn key(&mut self, key: &Key) {
        self.model.flash = None;
        self.model.has_moved_on |= !self.model.is_guarding();
        self.foreign_letter = if self.top().is_typing() { None } else { key.foreign_letter() };
        match self.with_top(|view, model| view.key(key, model)) {
            Flow::Pass => self.act(key),
            flow => self.steer(flow),
        }
    }

    fn act(&mut self, key: &Key) {
        match KEYS.find(key) {
            Some(Action::Help) if !self.top().help().is_empty() => {
                let tables = self.top().help().into_iter().chain([KEYS.help()]);
                self.steer(Flow::open(reader::help(tables, &self.model)));
            }
            Some(Action::StopAll) if self.model.shows_all => {
                self.model.say("Everything is being stopped, everywhere.");
                self.model.effect(Effect::StopEverywhere);
            }
            Some(Action::Release) if self.model.shows_all => self.model.effect(Effect::ReleaseEverywhere),
            Some(Action::StopAll) => self.model.command(Command::StopAll, "Everything is being stopped."),
            Some(Action::Release) => self.model.command(Command::ResumeAll, "Released."),
            Some(Action::Remember) => self.model.take_offer(),
            Some(Action::Suspend) => self.model.effect(Effect::Suspend),
            Some(Action::Quit) => self.model.effect(Effect::Quit),
            Some(Action::Help) | None => {}
        }
    }

    fn steer(&mut self, flow: Flow) {
        match flow {
            Flow::Stay | Flow::Pass => {}
            Flow::Open(view) => {
                // A view is about one project, so nothing may take the selection to another while it is open.
                self.model.has_moved_on = true;
                self.views.push(view);
            }
            Flow::Replace(view) => {
                self.views.pop();
                self.views.push(view);
            }
            Flow::Close if self.views.len() == 1 => self.model.effect(Effect::Quit),
            Flow::Close => {
                self.views.pop();
            }
            Flow::Search(words) => {
                self.views.pop();
                self.with_top(|view, model| view.search(&words, model));
            }
        }
    }
}

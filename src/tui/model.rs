//! Everything that the TUI knows, what can happen to it, and what it can ask for.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::time::Duration;

use jiff::Timestamp;
use ratatui::layout::Rect;
use ratatui::text::Line;

use super::form::{Choices, Form, Purpose, Remembered};
use super::page::Page;
use super::player::Player;
use crate::config::{Options, Source};
use crate::domain::{AskId, Command, Decision, TaskId};
use crate::view::{AskView, Board, Entry, Ledger, TaskView, TrailEntry};
use crate::wire::{Activity, Update};

pub enum Message {
    Input(crossterm::event::Event),
    Tick,
    Quit,
    Update(Box<Update>),
    Offline(String),
    Output { task: TaskId, afresh: bool, entries: Vec<Entry>, partial: String },
    Done(Option<Purpose>, String),
    Queued(TaskId, String),
    Failed(Option<Purpose>, String),
    Choices(Choices),
    Untrusted(Source),
    Edited(String),
    Diff(TaskId, String),
    Trail(Option<TaskId>, Vec<TrailEntry>, jiff::tz::TimeZone),
    Ledger(Ledger),
}

#[derive(Debug)]
pub enum Effect {
    Quit,
    Suspend,
    Announce(String),
    Copy(String),
    Edit(String),
    Open(TaskId),
    Shell(TaskId),
    Follow(TaskId),
    Call(Box<Call>),
}

#[derive(Debug)]
pub enum Call {
    /// `said` is shown when it has worked. If it has not, the draft for `purpose` is still there.
    Do {
        command: Command,
        said: String,
        purpose: Option<Purpose>,
    },
    Queue {
        prompt: String,
        options: Box<Options>,
        remember: Remembered,
    },
    Choices,
    Trust(Source),
    Diff(TaskId),
    Trail(Option<TaskId>),
    Ledger,
}

impl Call {
    pub fn purpose(&self) -> Option<Purpose> {
        match self {
            Call::Do { purpose, .. } => *purpose,
            Call::Queue { .. } => Some(Purpose::NewTask),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pane {
    Inbox,
    Tasks,
    Ask,
    Output,
}

pub enum Overlay {
    Form(Form),
    Reader(Box<Reader>),
}

/// A page of text over the panes, which may end in a question.
pub struct Reader {
    pub title: String,
    pub page: Page<Line<'static>>,
    /// What `y` does.
    pub confirm: Option<(&'static str, Call)>,
    /// It is the papertrail, of this task or of all.
    pub trail: Option<Option<TaskId>>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Flash {
    Info(String),
    Error(String),
}

pub struct Model {
    pub now: Timestamp,
    pub board: Board,
    pub activities: BTreeMap<TaskId, Activity>,
    pub offline: Option<String>,
    pub focus: Pane,
    /// The one selection. An ask that is shown is always this task's.
    pub task: Option<TaskId>,
    pub ask: Option<AskId>,
    /// The ask that the human has had before them, and from when keys may act on it.
    pub seen: Option<AskId>,
    pub guard: Timestamp,
    /// Asks that were decided here, and that the board may still list.
    pub decided: HashSet<AskId>,
    /// Tasks whose work was accepted here, by this ask, and has neither landed nor come back.
    pub accepted: HashMap<TaskId, AskId>,
    /// Asks that the human has moved away from, which come up again only after the others.
    pub skipped: HashSet<AskId>,
    /// The answers given so far to asks with several questions.
    pub answers: HashMap<AskId, Vec<String>>,
    pub popup_dismissed: bool,
    pub card: Page<Line<'static>>,
    /// The ask, question and width that the card was laid out for.
    pub card_key: Option<(AskId, usize, u16)>,
    pub output: Page<Entry>,
    pub output_of: Option<TaskId>,
    pub output_has_partial: bool,
    pub overlays: Vec<Overlay>,
    pub drafts: HashMap<Purpose, Form>,
    pub flash: Option<Flash>,
    pub last_search: String,
    /// The last key, if it was a letter of another alphabet.
    pub foreign_key: Option<char>,
    pub player: Option<Player>,
    /// Where each pane and each of its rows was last drawn, for the mouse.
    pub areas: HashMap<Pane, Rect>,
    pub rows: Vec<(Rect, Option<AskId>, TaskId)>,
    pub effects: VecDeque<Effect>,
}

impl Model {
    pub fn new(now: Timestamp) -> Model {
        Model {
            now,
            board: Board::default(),
            activities: BTreeMap::new(),
            offline: None,
            focus: Pane::Inbox,
            ask: None,
            task: None,
            seen: None,
            guard: now,
            decided: HashSet::new(),
            accepted: HashMap::new(),
            skipped: HashSet::new(),
            answers: HashMap::new(),
            popup_dismissed: false,
            card: Page::from_top(Vec::new()),
            card_key: None,
            output: Page::following(Vec::new()),
            output_of: None,
            output_has_partial: false,
            overlays: Vec::new(),
            drafts: HashMap::new(),
            flash: None,
            last_search: String::new(),
            foreign_key: None,
            player: None,
            areas: HashMap::new(),
            rows: Vec::new(),
            effects: VecDeque::new(),
        }
    }

    pub fn inbox(&self) -> impl Iterator<Item = &AskView> {
        self.board.inbox.iter().filter(|ask| !self.decided.contains(&ask.id))
    }

    pub fn shown_ask(&self) -> Option<&AskView> {
        self.inbox().find(|ask| Some(ask.id) == self.ask)
    }

    pub fn shown_task(&self) -> Option<&TaskView> {
        self.board.tasks.iter().find(|task| Some(task.id) == self.task)
    }

    /// Which of the shown ask's questions is up.
    pub fn question_number(&self) -> usize {
        self.ask.and_then(|ask| self.answers.get(&ask)).map_or(0, Vec::len)
    }

    pub fn shows_popup(&self) -> bool {
        self.overlays.is_empty()
            && self.player.is_none()
            && !self.popup_dismissed
            && self.shown_ask().is_some_and(|ask| ask.kind == "delegation")
    }

    /// Whether decision keys are being ignored, because what they would act on has only just appeared.
    pub fn is_guarding(&self) -> bool {
        self.now < self.guard
    }

    /// A decided ask leaves the screen at once, and comes back if the daemon refuses.
    pub fn call(&mut self, call: Call) {
        if let Call::Do { command: Command::Decide(id, decision), .. } = &call {
            let merges =
                |ask: &&AskView| ask.id == *id && ask.leads_to_merge() && matches!(decision, Decision::Approve(_));
            self.accepted.extend(self.board.inbox.iter().find(merges).map(|ask| (ask.task, ask.id)));
            self.decided.insert(*id);
            self.focus = Pane::Inbox;
        }
        self.effects.push_back(Effect::Call(call.into()));
    }

    /// How long the screen stays right without a message: only clocks change it.
    pub fn patience(&self) -> Option<Duration> {
        match &self.player {
            Some(player) => player.patience(self.now),
            None if self.is_guarding() => Duration::try_from(self.now.duration_until(self.guard)).ok(),
            None => self.board.tasks.iter().any(|task| !task.state.is_finished()).then_some(Duration::from_secs(1)),
        }
    }
}

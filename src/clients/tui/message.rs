//! What the world tells the TUI, and what the TUI asks of the world.

use std::path::PathBuf;

use jiff::tz::TimeZone;

use super::review::Detail;
use super::transcript::{Batch, Wanted};
use crate::clients::submit::{Choices, Remembered, Vocabulary};
use crate::pure::domain::{AskId, Command, TaskId};
use crate::pure::view::{FileChange, Ledger, ReviewView, TaskView, TrailEntry};
use crate::system::config::{Options, Source};
use crate::system::forge::IssueHeading;
use crate::system::wire::Update;

pub const REMEMBERED: &str = "Every later agent in this project is told. `bgsup rules` lists it, and revokes it.";

/// The default is the project that the TUI was started in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ProjectId(pub usize);

/// Names what a form is about, so that it opens again with the text that was left in it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct DraftId(pub String);

/// What the status line says until the next key.
#[derive(Clone, Debug, PartialEq)]
pub enum Flash {
    Info(String),
    Error(String),
}

pub enum Message {
    Input(crossterm::event::Event),
    Tick,
    Quit,
    /// For the status line.
    Said(Flash),
    /// A machine is out of reach, with these words, or with none is back.
    Machine(String, Option<String>),
    Project(ProjectId, Report),
}

/// About one project.
pub enum Report {
    Listed {
        label: String,
        machine: Option<String>,
        is_gone: bool,
    },
    Unlisted,
    Update(Box<Update>),
    Offline(String),
    Done {
        said: String,
        draft: Option<DraftId>,
    },
    Failed {
        why: String,
        draft: Option<DraftId>,
        ask: Option<AskId>,
    },
    Untrusted(Source),
    /// The correction that was just sent is much what this task was told.
    Repeated(TaskId, String),
    Found(String, Vec<TaskView>),
    /// It is dropped if the selection has left the project meanwhile.
    ViewEvent(ViewEvent),
}

/// For whichever view wants it.
pub enum ViewEvent {
    Output(TaskId, Batch),
    /// A search of the whole transcript has found nothing.
    NotInOutput,
    /// The selection's machine can be reached again.
    Reconnected,
    Queued(TaskId),
    /// The search for these words has found its first tasks, or has ended with none.
    Found(String),
    Choices(Choices),
    TestCommands(Vec<String>),
    Issues(Result<Vec<IssueHeading>, String>),
    Vocabulary(Vocabulary),
    Edited(String),
    Review(TaskId, Result<Box<ReviewView>, String>),
    Detail(Detail),
    Trail(Option<TaskId>, Vec<TrailEntry>, TimeZone),
    Ledger(Ledger),
}

#[derive(Debug)]
pub struct OutputRequest {
    pub task: TaskId,
    pub wanted: Wanted,
}

pub struct ProjectEffect {
    pub project: ProjectId,
    pub effect: Effect,
}

#[derive(Debug)]
pub enum Effect {
    Quit,
    Suspend,
    Announce(String),
    Copy(String),
    EditText(String),
    EditProposal(AskId, String),
    EditFile {
        task: TaskId,
        path: PathBuf,
        line: u32,
    },
    Pager {
        git_dir: PathBuf,
        from: String,
        to: String,
    },
    Conversation(TaskId),
    Shell(TaskId),
    /// This task's output, or none any more.
    Follow(Option<OutputRequest>),
    Detail(TaskId, Box<FileChange>),
    Call(Box<Call>),
    Query(Query),
    StopEverywhere,
    ReleaseEverywhere,
}

/// A change, and what goes with it.
#[derive(Debug)]
pub struct Call {
    pub change: Change,
    /// What the human has typed for an agent in its command.
    pub typed: Option<String>,
    /// Its reason or comment is remembered for the project too.
    pub remembers: bool,
    /// It is shown when the change has worked.
    pub said: String,
    /// It is kept until then.
    pub draft: Option<DraftId>,
}

#[derive(Debug)]
pub enum Change {
    Command(Command),
    Queue {
        prompt: String,
        options: Box<Options>,
        remember: Remembered,
    },
    Trust(Source),
    /// Make these the project's checks, and run them on this task's work.
    KeepChecks(Vec<String>, TaskId),
}

#[derive(Debug)]
pub enum Query {
    /// Of a project that rests.
    Board,
    Choices,
    TestCommands,
    /// The open ones.
    Issues,
    /// For this task's directory, or else the one that the human is in.
    Vocabulary(Option<TaskId>),
    Find(String),
    Review(TaskId),
    Trail(Option<TaskId>),
    Ledger,
}

impl Report {
    pub fn done(said: impl Into<String>) -> Report {
        Report::Done { said: said.into(), draft: None }
    }

    pub fn failed(error: &anyhow::Error) -> Report {
        Report::Failed { why: format!("{error:#}"), draft: None, ask: None }
    }
}

impl Call {
    pub fn new(change: Change, said: impl Into<String>) -> Call {
        Call { change, typed: None, remembers: false, said: said.into(), draft: None }
    }

    pub fn command(command: Command, said: impl Into<String>) -> Call {
        Call::new(Change::Command(command), said)
    }
}

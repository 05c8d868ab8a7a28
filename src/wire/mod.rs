//! The private protocol between the daemon and its clients: JSON lines on a Unix socket.
//!
//! The daemon opens with a [`Hello`]. Each [`Request`] then gets one reply, `{"Ok": …}` or `{"Err": "…"}`. Nothing is
//! pushed: a client that wants news asks for what is past its [`Cursor`], so a slow client holds up only itself.

mod client;

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
pub use client::{Client, Role};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::domain::{AskId, Command, TaskId};
use crate::os::Environment;
use crate::project::Location;
use crate::view::{Board, Context, Extent, TaskView};

/// Raised whenever a type that crosses the wire changes.
pub const VERSION: u32 = 2;

/// Never changes, so that any client can tell any daemon.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hello {
    pub bgsup: String,
    pub wire: u32,
    pub pid: u32,
    pub busy: bool,
}

/// Each with the type of its reply.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    /// `"stop"`, which never changes either. The daemon interrupts its turns, and the connection closes when it exits.
    Stop,
    /// Says who is calling. Replies with the `Holder` for its claims.
    Introduce { token: Option<String>, environment: Option<Environment>, outside: Option<String>, location: Location },
    /// Nothing, or a refusal if the caller is an agent.
    Vouch,
    /// [`Done`]
    Do(Command),
    /// [`Listing`] of `TaskView`: these tasks, or all.
    Tasks(Option<Vec<TaskId>>),
    /// [`Listing`] of `AskView`
    Inbox,
    /// `TaskDetail`
    Task(TaskId),
    /// `AskView`
    Ask(AskId),
    /// The `Context`, and its header.
    Context(TaskId),
    /// `Ledger`
    Ledger,
    /// A list of `TrailEntry`
    Trail(Option<TaskId>),
    /// A list of `Rule`
    Rules,
    /// A unified diff, as text.
    Diff(TaskId, Extent),
    /// [`Patch`]
    Patch(TaskId, Extent),
    /// `Changes`
    Changes(TaskId, Extent),
    /// `ReviewView`
    Review(TaskId),
    /// The text of one of the task's blobs, named by its id or as `TREE:PATH`, if there is one.
    File(TaskId, String),
    /// What the task was given to do.
    Prompt(TaskId),
    /// What the human gave the last tasks to do, oldest first.
    Prompts,
    /// A list of `TaskView`: those that have these words.
    Find(String),
    /// The names and values that a shell in the task's directory gets.
    Variables(TaskId),
    /// A line for each thing that was removed.
    Clean,
    /// Waits for a change in the state, or with `output` in any task's output. Replies with the new [`Cursor`].
    Wait { past: Cursor, output: bool },
    /// Waits for either. [`Update`]
    Watch(Cursor),
    /// An agent's call: does the command, then collects its mail with this holder. [`Visit`]
    Visit(Option<Command>, Option<crate::domain::Holder>),
}

/// A diff that git can apply, byte for byte.
#[derive(Debug, Serialize, Deserialize)]
pub struct Patch(String);

impl Patch {
    pub fn new(bytes: &[u8]) -> Patch {
        Patch(BASE64_STANDARD.encode(bytes))
    }

    pub fn bytes(&self) -> Result<Vec<u8>, base64::DecodeError> {
        BASE64_STANDARD.decode(&self.0)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Cursor {
    pub state: u64,
    pub output: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Done {
    pub queued: Vec<TaskId>,
    /// The task that the command was about.
    pub task: Option<TaskId>,
    /// It accepted that task's work.
    pub accepted: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Listing<T> {
    pub items: Vec<T>,
    pub notices: Vec<String>,
    /// The journal cannot be written, so no job will finish.
    pub is_frozen: bool,
    pub cursor: Cursor,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Update {
    pub cursor: Cursor,
    /// Left out when only output has changed.
    pub board: Option<Board>,
    pub activities: BTreeMap<TaskId, Activity>,
}

/// What a running turn is doing, and since when.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Activity {
    pub doing: String,
    pub since: Timestamp,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Visit {
    pub refusal: Option<String>,
    pub context: Context,
    pub header: String,
    /// Prompts, decisions and notes, each with the task that it is about. They are given once.
    pub messages: Vec<(Option<TaskId>, String)>,
    /// The unfinished tasks, and those of them that the caller could claim, best first.
    pub tasks: Vec<TaskView>,
    pub claimable: Vec<TaskId>,
    /// The tasks that wait for the one that was handed in.
    pub unblocks: Vec<TaskId>,
}

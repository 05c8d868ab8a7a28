//! The private protocol between the daemon and its clients: JSON lines on a Unix socket.
//!
//! The daemon opens with a [`Hello`]. Each [`Request`] then gets one reply, `{"Ok": …}` or `{"Err": "…"}`. Nothing is
//! pushed: a client that wants news asks for what is past its [`Cursor`], so a slow client holds up only itself.

mod abridge;
mod client;
mod requests;

use std::collections::BTreeMap;

pub use abridge::{Abridged, KnownTasks};
use base64::prelude::{BASE64_STANDARD, Engine};
pub use client::{Client, Role, Socket, Transport};
use jiff::Timestamp;
pub use requests::{Request, Service};
use serde::{Deserialize, Serialize};

use crate::pure::domain::{TaskId, units};
use crate::pure::view::{Board, Context, TaskView};
use crate::system::os::Environment;
use crate::system::project::Location;

/// Raised whenever a type that crosses the wire changes.
pub const VERSION: u32 = 8;
/// The line of [`Request::Stop`], which a daemon of any version understands.
const STOP: &str = "\"stop\"";

/// The same for [`Request::HandOver`], which a daemon of 0.2 refuses.
const HAND_OVER: &str = "\"hand_over\"";

/// What a daemon gives the next one, through the client and only in memory. Its shape never changes.
#[derive(Default, Serialize, Deserialize)]
pub struct Handover {
    pub environments: Vec<(TaskId, Environment)>,
}

/// Never changes, so that any client can tell any daemon.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hello {
    pub bgsup: String,
    pub wire: u32,
    pub pid: u32,
    pub busy: bool,
}

/// Who is calling.
#[derive(Debug, Serialize, Deserialize)]
pub struct Caller {
    pub token: Option<String>,
    /// It is an agent's process on another machine.
    pub is_agent: bool,
    pub environment: Option<Environment>,
    pub outside: Option<String>,
    pub location: Location,
}

/// What need not be text.
#[derive(Debug, Serialize, Deserialize)]
pub struct Bytes(String);

impl Bytes {
    pub fn new(bytes: &[u8]) -> Bytes {
        Bytes(BASE64_STANDARD.encode(bytes))
    }

    pub fn decode(&self) -> Result<Vec<u8>, base64::DecodeError> {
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
    /// That work is on its way to its target, for the first time or again.
    pub lands: bool,
    /// What spoke against the review that it approved.
    pub overruled: Vec<String>,
    /// The task that was given much the same correction before.
    pub told_before: Option<TaskId>,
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
    /// When its CLI last wrote anything.
    pub heard: Timestamp,
}

impl Activity {
    /// `silent for 4m`, once that has lasted a minute.
    pub fn silence(&self, now: Timestamp) -> Option<String> {
        let is_long = now.duration_since(self.heard).as_mins() >= 1;
        is_long.then(|| format!("silent for {}", units::show_interval(self.heard, now)))
    }
}

/// What an agent is told when it checks in.
#[derive(Debug, Serialize, Deserialize)]
pub struct Briefing {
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

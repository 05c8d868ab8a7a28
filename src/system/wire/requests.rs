//! What a client can ask of a daemon. Each request is declared once, with its reply, for both ends.

use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use super::{Abridged, Briefing, Bytes, Caller, Client, Cursor, Done, Handover, Listing};
use crate::pure::domain::{AskId, Command, Holder, Rule, TaskId};
use crate::pure::view::{AskView, Changes, Context, Extent, Ledger, ReviewView, TaskDetail, TaskView, TrailEntry};

/// Makes of each line a variant of [`Request`], a method of [`Client`], and a method of [`Service`].
macro_rules! requests {
    ($($(#[$doc:meta])* $variant:ident: fn $name:ident($($arg:ident: $type:ty),*) -> $reply:ty;)*) => {
        #[derive(Debug, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub enum Request {
            /// `"stop"`, which never changes.
            Stop,
            /// `"hand_over"`, likewise.
            HandOver,
            $($variant { $($arg: $type),* },)*
        }

        impl Client {
            $($(#[$doc])* pub fn $name(&mut self, $($arg: $type),*) -> anyhow::Result<$reply> {
                self.call(&Request::$variant { $($arg),* })
            })*
        }

        /// The daemon's end. An error is a refusal, in words for the caller.
        pub trait Service {
            /// Interrupts the turns. The connection closes when the daemon exits.
            async fn stop(&mut self) -> Result<(), String>;
            /// If the caller then stops the daemon, its turns go on under the next one.
            async fn hand_over(&mut self) -> Result<Handover, String>;
            $(async fn $name(&mut self, $($arg: $type),*) -> Result<$reply, String>;)*
        }

        impl Request {
            pub async fn put_to(self, service: &mut impl Service) -> Result<Box<RawValue>, String> {
                let reply = match self {
                    Request::Stop => to_raw_value(&service.stop().await?),
                    Request::HandOver => to_raw_value(&service.hand_over().await?),
                    $(Request::$variant { $($arg),* } => to_raw_value(&service.$name($($arg),*).await?),)*
                };
                reply.map_err(|error| error.to_string())
            }
        }
    };
}

requests! {
    /// Gives what the connection's claims are held by.
    Introduce: fn introduce(caller: Caller) -> Holder;
    Execute: fn execute(command: Command) -> Done;
    /// Has the task's work checked again, if it is in review and its files have changed. Says whether it has.
    RenewReview: fn renew_review(task: TaskId) -> bool;
    /// These tasks, or all.
    Tasks: fn tasks(ids: Option<Vec<TaskId>>) -> Listing<TaskView>;
    Inbox: fn inbox() -> Listing<AskView>;
    Task: fn task(id: TaskId) -> TaskDetail;
    Ask: fn ask(id: AskId) -> AskView;
    /// With its header.
    Context: fn context(task: TaskId) -> (String, Context);
    Ledger: fn ledger() -> Ledger;
    Trail: fn trail(task: Option<TaskId>) -> Vec<TrailEntry>;
    Rules: fn rules() -> Vec<Rule>;
    /// A unified diff, as text.
    Diff: fn diff(task: TaskId, extent: Extent) -> String;
    /// A diff that git can apply, byte for byte.
    Patch: fn patch(task: TaskId, extent: Extent) -> Bytes;
    Changes: fn changes(task: TaskId, extent: Extent) -> Changes;
    Review: fn review(task: TaskId) -> ReviewView;
    /// The text of one of the task's blobs, named by its id or as `TREE:PATH`, if there is one.
    File: fn file(task: TaskId, name: String) -> Option<String>;
    /// What the task was given to do.
    Prompt: fn prompt(task: TaskId) -> String;
    /// What the human gave the last tasks to do, oldest first.
    Prompts: fn prompts() -> Vec<String>;
    /// The tasks that have these words.
    Find: fn find(words: String) -> Vec<TaskView>;
    /// The names and values that a shell in the task's directory gets.
    Variables: fn variables(task: TaskId) -> Vec<(String, String)>;
    /// Gives a line for each thing that was removed.
    Clean: fn clean() -> Vec<String>;
    /// Waits for a change in the state, or with `output` in any task's output.
    Wait: fn wait(past: Cursor, output: bool) -> Cursor;
    /// Waits for either.
    Watch: fn watch_abridged(past: Cursor) -> Abridged;
    /// An agent's call: does the command, then collects its mail with this holder.
    CheckIn: fn check_in(command: Option<Command>, holder: Option<Holder>) -> Briefing;
}

//! What a client needs done on a project's own machine. Each request is declared once, for both ends of a bridge.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use super::registry::Entry;
use crate::clients::submit::{Choices, Draft, Remembered, Vocabulary};
use crate::pure::domain::{AskId, TaskId};
use crate::pure::view::{Board, Ledger, TaskView};
use crate::system::config::{Options, Source};
use crate::system::forge::IssueHeading;
use crate::system::project::Project;
use crate::system::wire::{Bytes, Role};

/// Whatever can have requests run somewhere else is a [`Host`].
pub trait Courier: Send + Sync {
    fn run<T: DeserializeOwned>(&self, request: HostRequest) -> Result<T>;
}

/// Makes of each line a variant of [`HostRequest`] and a method of [`Host`].
macro_rules! requests {
    ($($(#[$doc:meta])* $variant:ident: fn $name:ident($($arg:ident: $type:ty),*) -> $reply:ty;)*) => {
        #[derive(Serialize, Deserialize)]
        pub enum HostRequest {
            $($variant { $($arg: $type),* },)*
        }

        pub trait Host: Send + Sync {
            $($(#[$doc])* fn $name(&self, $($arg: $type),*) -> Result<$reply>;)*
        }

        impl<C: Courier> Host for C {
            $(fn $name(&self, $($arg: $type),*) -> Result<$reply> {
                self.run(HostRequest::$variant { $($arg),* })
            })*
        }

        impl HostRequest {
            pub fn run_on(self, host: &impl Host) -> Result<Box<RawValue>> {
                Ok(match self {
                    $(HostRequest::$variant { $($arg),* } => to_raw_value(&host.$name($($arg),*)?)?,)*
                })
            }
        }
    };
}

requests! {
    Projects: fn projects() -> Vec<Entry>;
    /// Returns when the list may have changed since the call that gave `seen`, and at once for 0.
    AwaitNews: fn await_news(seen: u64) -> u64;
    Forget: fn forget(entry: Entry) -> ();

    /// Gives the number of a new connection to the project's daemon.
    Connect: fn connect(project: Project, role: Role) -> u64;
    /// `None` if the daemon has gone.
    Exchange: fn exchange(connection: u64, request: String) -> Option<String>;
    Close: fn close(connection: u64) -> ();

    /// These four read the journal, and start no daemon.
    StoredBoard: fn stored_board(project: Project) -> Board;
    StoredTasks: fn stored_tasks(project: Project) -> Vec<TaskView>;
    StoredLedger: fn stored_ledger(project: Project) -> Ledger;
    StoredPrompt: fn stored_prompt(project: Project, task: TaskId) -> String;
    /// Fewer bytes at its end, and none if there is no transcript.
    Transcript: fn transcript(project: Project, task: TaskId, offset: u64, length: u64) -> Bytes;
    TranscriptLength: fn transcript_length(project: Project, task: TaskId) -> u64;

    /// The open asks of each of these tasks, as a command has just shown them to the human.
    NoteShown: fn note_shown(project: Project, asks: BTreeMap<TaskId, Vec<AskId>>) -> ();
    ShownAsks: fn shown_asks(project: Project, task: TaskId) -> Vec<AskId>;

    /// The project's settings file, if it waits to be trusted.
    Untrusted: fn untrusted(project: Project) -> Option<Source>;
    Trust: fn trust(project: Project, source: Source) -> ();
    /// The project's own, as its manifests tell.
    TestCommands: fn test_commands(project: Project) -> Vec<String>;
    KeepChecks: fn keep_checks(project: Project, checks: Vec<String>) -> ();
    Choices: fn choices(project: Project, dir: PathBuf) -> Choices;
    Remember: fn remember(project: Project, form: Remembered) -> ();
    /// For the first of these directories that exists.
    Vocabulary: fn vocabulary(project: Project, dirs: Vec<PathBuf>) -> Vocabulary;
    /// Refuses an agent that could not be started.
    CheckAgent: fn check_agent(project: Project, name: String) -> ();
    /// Gives the path of the copy.
    Attach: fn attach(project: Project, name: String, content: Bytes) -> PathBuf;
    OpenIssues: fn open_issues(project: Project, dir: PathBuf) -> Vec<IssueHeading>;
    /// The tasks that the human has typed, to be started from `dir`.
    Draft: fn draft(project: Project, dir: PathBuf, prompt: String, options: Box<Options>) -> Draft;

    /// For the human's editor and pager.
    ReadFile: fn read_file(path: PathBuf) -> Bytes;
    WriteFile: fn write_file(path: PathBuf, content: Bytes) -> ();
    ColouredDiff: fn coloured_diff(git_dir: PathBuf, from: String, to: String) -> Bytes;
}

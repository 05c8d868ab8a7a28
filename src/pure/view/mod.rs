//! The state as people and agents read it. Pure.
//!
//! These types cross the wire and may change with it. The published JSON is built from them in [`json`].

mod board;
mod card;
mod change;
mod context;
pub mod hints;
pub mod json;
mod ledger;
mod output;
mod proof;
pub mod pull_request;
mod record;
mod task;
mod trail;
mod trail_entry;
mod waits;
mod window;

use std::collections::{BTreeMap, BTreeSet, HashMap};

pub use board::{AgentView, Board};
pub use card::{AskView, Attention, Mark, Part, Row, Strangers};
pub use change::{
    Changes, DiffLine, EarlierComment, Extent, Fate, FileChange, FileSide, Hunk, Piece, ReviewView, Sign, Size,
    list_comments, locate, put_in_reading_order, readable,
};
pub use context::Context;
use jiff::ZonedDateTime;
pub use ledger::Ledger;
pub use output::{Entry, Lines, PIECE};
pub use proof::{ProofView, what_tests_prove};
pub use record::ModelRecord;
pub use task::{PlanView, TaskDetail, TaskView};
pub use trail::{trail, trail_of};
pub use trail_entry::TrailEntry;
pub use waits::Waits;
pub use window::WindowView;

use crate::pure::domain::{AgentName, AskId, CheckSlots, CommitId, State, TaskId};

/// What is true of the project but is not in its journal.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Conditions {
    pub name: String,
    pub path: String,
    pub journal_fault: Option<String>,
    pub config_fault: Option<String>,
    /// The daemon has restarted, and no human has given it an environment to start turns with.
    pub lacks_environment: bool,
    /// The outside agents that are connected.
    pub connected: Vec<AgentName>,
    pub checks: CheckSlots,
    /// The first of each unfinished task's own.
    pub ports: HashMap<TaskId, u16>,
    /// The tasks whose check or `setup` waits for its launcher.
    pub launching: BTreeSet<TaskId>,
    /// The tasks whose job waits for another task's `sandbox` ask.
    pub held: BTreeMap<TaskId, AskId>,
    /// For the tasks in review.
    pub mergeabilities: BTreeMap<TaskId, Mergeability>,
}

/// How inspected work stands to its target's tip, which is `None` if the branch has gone.
#[derive(Clone, Debug, PartialEq)]
pub struct Mergeability {
    pub work: CommitId,
    pub tip: Option<CommitId>,
    pub behind: usize,
    pub conflicts: Vec<String>,
    /// The branch that the target tracks, and how many commits that has more, if any.
    pub lag: Option<(String, usize)>,
}

/// Everything that a view is made from.
pub struct Viewer<'a> {
    pub state: &'a State,
    pub conditions: &'a Conditions,
    pub now: &'a ZonedDateTime,
}

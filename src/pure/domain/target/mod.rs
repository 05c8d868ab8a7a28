//! A target on which the project's checks fail, whatever any task does. It is one ask, however many tasks meet it.

pub mod event;
mod fold;
mod rules;

use serde::{Deserialize, Serialize};

use super::evidence::Finding;
use super::id::TaskId;
use super::name::CommitId;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RedTarget {
    /// The task that met it. Its settings and its environment serve to check the target again.
    pub witness: TaskId,
    pub commit: CommitId,
    /// The target has moved to `commit` under an open ask, and the failures are those of an earlier one.
    pub is_outdated: bool,
    pub failures: Vec<Finding>,
}

/// A run of the project's checks on a task's target.
#[derive(Clone, Debug)]
pub struct TargetRun {
    pub commit: CommitId,
    pub failures: Vec<Finding>,
}

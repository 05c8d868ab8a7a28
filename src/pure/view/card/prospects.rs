//! What a yes to a review would meet.

use serde::{Deserialize, Serialize};

use crate::pure::domain::{AskId, BranchName, Dependency, TaskId};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Prospects {
    pub target: Option<BranchName>,
    /// How many commits the target has that the checked work does not.
    pub behind: usize,
    /// The task that it builds on no longer has the work that it was checked with.
    pub has_base_moved: bool,
    pub conflicts: Vec<String>,
    pub overlaps: Vec<TaskId>,
    pub warnings: Vec<String>,
    pub dependencies: Vec<Dependency>,
    pub has_no_checks: bool,
    /// How many of the human's comments are unsent.
    pub comments: usize,
    /// `None` where no commit is made.
    pub commit_message: Option<String>,
    /// For an attempt, while it has rivals.
    pub contest: Option<Contest>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Contest {
    /// The best has 1.
    pub rank: usize,
    /// Each attempt's open review, in the order in which they were queued.
    pub reviews: Vec<Option<AskId>>,
}

//! Tasks that are queued together as steps, and reviewed as one.

use serde::{Deserialize, Serialize};

use crate::pure::domain::id::TaskId;
use crate::pure::domain::name::{BranchName, TreeId};
use crate::pure::domain::task::spec::{Spec, Start};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub name: String,
    pub branch: BranchName,
    /// `None` when it runs in place.
    pub start: Option<Start>,
    pub steps: Vec<TaskId>,
    /// What its first step started from, when it runs in place.
    pub base: Option<TreeId>,
    pub last_done: Option<TaskId>,
    pub closing: bool,
}

/// Steps whose `after` holds their predecessors' places in `steps`, counted from 0.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NewPlan {
    pub name: String,
    pub start: Option<Start>,
    /// What the name of its branch begins with.
    pub branch_prefix: String,
    pub steps: Vec<Spec>,
}

//! What happens to work once it is accepted.

use serde::{Deserialize, Serialize};

use super::pull_request::PullRequest;
use super::{BatchPass, Land, Merge, Step};
use crate::pure::domain::id::TaskId;
use crate::pure::domain::name::BranchName;
use crate::pure::domain::workspace::Condition;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, strum::VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum LandingEvent {
    /// `into` is a new target.
    Accepted {
        #[serde(rename = "merge")]
        land: Land,
        into: Option<BranchName>,
    },
    Stepped {
        step: Step,
    },
    /// It is to be checked and to land together with these.
    Batched {
        ahead: Vec<TaskId>,
    },
    BatchPassed {
        pass: BatchPass,
    },
    /// Its batch has not gone through, and its next is to be no larger than this.
    Split {
        largest: usize,
    },
    /// Accepted work fails on its target as that is now, and is judged again.
    Returned {},
    /// With what becomes of the worktree, unless it stays as it is.
    Landed {
        merge: Merge,
        worktree: Option<Condition>,
    },
    /// The commit message, as the human or a hook wants it.
    Reworded {
        message: String,
    },
    PullRequestChanged {
        pull_request: PullRequest,
    },
    /// Its merge has been reverted, so its work is judged again.
    Undone {},
}

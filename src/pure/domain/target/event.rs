//! What is learnt of a target's own health.

use serde::{Deserialize, Serialize};

use crate::pure::domain::evidence::Finding;
use crate::pure::domain::name::{BranchName, CommitId};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, strum::VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum TargetEvent {
    TargetFailed {
        branch: BranchName,
        commit: CommitId,
        failures: Vec<Finding>,
    },
    RedTargetMoved {
        branch: BranchName,
        commit: CommitId,
    },
    /// It passes, or is gone.
    TargetCleared {
        branch: BranchName,
    },
}

//! What is known of a workspace's content, turn by turn.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::pure::domain::evidence::Delivery;
use crate::pure::domain::name::{CommitId, TreeId};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Checkpoints {
    /// The last turn ended without one.
    pub is_due: bool,
    /// The content when the last turn ended.
    pub snapshot: Option<TreeId>,
    /// The newest commit that is known to have what is in the worktree.
    pub latest_commit: Option<CommitId>,
    pub turns: Vec<TurnEnds>,
    /// The files that the turns have changed.
    pub touched: BTreeSet<String>,
    /// The turn that the files are to be put back to.
    pub rewind: Option<u32>,
}

/// The commits or trees before and after a turn, as git takes either. `None` where that was not measured.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TurnEnds {
    pub from: Option<String>,
    pub to: Option<String>,
    /// What the work was measured against at the turn's end. `None` if it cannot be rewound to.
    pub base: Option<CommitId>,
    pub delivery: Option<Arc<Delivery>>,
}

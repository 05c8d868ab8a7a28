//! What happens to a task's directory.

use serde::{Deserialize, Serialize};

use super::{CatchUp, Checkpoint, Condition, Preparation, Workspace};
use crate::pure::domain::name::TreeId;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, strum::VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum WorkspaceEvent {
    PreparationNeeded { preparation: Preparation },
    Building { workspace: Workspace },
    Prepared { workspace: Workspace },
    WorktreeChanged { condition: Condition, note: Option<String> },
    WorktreeReady { setup: Option<(TreeId, TreeId)> },
    CatchingUp { catch_up: CatchUp },
    Checkpointed { checkpoint: Option<Checkpoint> },
    Rewinding { turn: u32 },
    Rewound {},
    Tidied {},
}

//! What happens in a turn.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Outcome;
use crate::pure::domain::name::TreeId;
use crate::pure::domain::permission::Reply;
use crate::pure::domain::units::Usd;
use crate::pure::signal::{Malformed, Signal};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, strum::VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum TurnEvent {
    /// The papertrail's copy of a prompt. It changes no state.
    Prompted {
        prompt: String,
    },
    /// With what its CLI is told that it may spend.
    TurnStarted {
        woken: bool,
        allowance: Option<Usd>,
    },
    /// The turn waits for its launcher to start it, or no longer does.
    Launching {
        is_waiting: bool,
    },
    Conversation {
        id: Option<String>,
    },
    Heard {},
    /// What the agent wrote before the block or question that comes next.
    Prefaced {
        prose: Arc<str>,
    },
    Signalled {
        signal: Signal,
    },
    Garbled {
        block: Malformed,
    },
    Replied {
        request: String,
        reply: Reply,
        rule: Option<String>,
    },
    Halting {},
    TurnEnded {
        outcome: Outcome,
        closing: String,
        files: Vec<String>,
        snapshot: Option<TreeId>,
    },
}

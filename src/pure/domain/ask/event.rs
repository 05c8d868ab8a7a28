//! What happens to an ask.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Decision, Subject};
use crate::pure::domain::id::AskId;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, strum::VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum AskEvent {
    Asked {
        ask: AskId,
        subject: Subject,
    },
    Decided {
        ask: AskId,
        decision: Decision,
    },
    Withdrawn {
        ask: AskId,
        reason: String,
    },
    /// The human has edited a proposal.
    Revised {
        ask: AskId,
        text: Arc<str>,
    },
}

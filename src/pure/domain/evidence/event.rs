//! What happens to delivered work until it is accepted.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::proof::ProofStep;
use super::{Delivery, Evidence};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, strum::VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum EvidenceEvent {
    Delivered {
        delivery: Arc<Delivery>,
    },
    Inspected {
        evidence: Arc<Evidence>,
    },
    /// A run has ended while the review waits.
    Proved {
        step: ProofStep,
    },
    Rechecking {},
    /// The work changed after its inspection, so the evidence and the vote no longer stand.
    Outdated {},
    /// The delivery goes back to the agent.
    Recalled {
        retry: bool,
    },
}

//! What happens to a task as a whole, from its queueing to its end.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::spec::Spec;
use super::stage::End;
use crate::pure::domain::actor::Holder;
use crate::pure::domain::id::TaskId;
use crate::pure::domain::name::AgentName;
use crate::pure::domain::permission::Permissions;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, strum::VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum TaskEvent {
    Queued {
        spec: Arc<Spec>,
    },
    /// All of its plan's steps have ended, and it is to carry their one review.
    PlanClosing {},
    Paused {},
    Resumed {},
    Assigned {
        agent: AgentName,
        holder: Option<Holder>,
    },
    /// Its agent's fallback has taken it over.
    FellBack {
        agent: AgentName,
    },
    Permitted {
        permissions: Permissions,
    },
    Waived {
        dependency: TaskId,
    },
    Progressed {
        percent: u8,
        note: String,
    },
    Remarked {
        remark: String,
    },
    DelegationRefused {
        reason: String,
    },
    Ended {
        end: End,
        reason: Option<String>,
    },
    Reopened {},
}

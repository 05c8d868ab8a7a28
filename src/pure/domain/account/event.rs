//! What becomes known of an account.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Account;
use crate::pure::domain::ask::Cause;
use crate::pure::domain::name::AgentName;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, strum::VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum AccountEvent {
    AccountChanged {
        agent: AgentName,
        account: Account,
    },
    Parked {
        agent: AgentName,
        #[serde(default = "rate_limit")]
        cause: Cause,
        until: Timestamp,
        evidence: String,
    },
    Unparked {
        agent: AgentName,
    },
}

fn rate_limit() -> Cause {
    Cause::RateLimit
}

//! What happens to the saved rules.

use serde::{Deserialize, Serialize};

use super::Rule;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, strum::VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum RuleEvent {
    RuleAdded { rule: Rule },
    RuleRevoked { rule: Rule },
}

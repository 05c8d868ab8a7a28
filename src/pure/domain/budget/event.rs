//! What goes into the ledger.

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::usage::{Caps, Usage};
use super::{Charge, Credit, Scope};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, strum::VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum BudgetEvent {
    Charged { day: Date, charge: Charge, usage: Usage },
    Credited { day: Date, credit: Credit, scope: Scope, amounts: Caps },
}

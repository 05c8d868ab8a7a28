//! What happens in the vote on a task's work.

use serde::{Deserialize, Serialize};

use super::{Ballot, Tally, Vote};
use crate::pure::domain::id::TaskId;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, strum::VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum VoteEvent {
    VoteOpened { vote: Vote },
    Voted { reviewer: TaskId, ballot: Ballot },
    VoteSettled { tally: Tally },
    Ruled { for_author: bool },
    RulingReceived { by: TaskId },
}

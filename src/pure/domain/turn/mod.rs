//! One run of an agent's CLI for a task, and how it can end.

pub mod event;
mod fold;
mod outside;
mod rules;

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::ask::Cause;
use super::budget::usage::Usage;
use super::id::AskId;
use super::job::Saved;
use super::mail::{Mail, Message};
use super::name::TreeId;
use super::units::Usd;
use crate::pure::signal::{Malformed, Signal};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Turn {
    pub mail: Vec<Mail>,
    /// The agent has answered since the last thing that it was told.
    pub heard: bool,
    /// A note started it, so it may end silently.
    pub woken: bool,
    /// How many notes in a row led to it.
    pub hops: u32,
    /// It has been told to stop.
    pub halting: bool,
    /// It raised a question, a blocker or a delegation.
    pub signalled: bool,
    /// How many entries it has added to the history.
    pub checkpoints: usize,
    /// What the agent wrote before its latest block or question.
    pub preface: Arc<str>,
    pub report: Option<Signal>,
    /// The questions and blockers that were open when the report came.
    pub overtaken: Vec<AskId>,
    pub malformed: Vec<Malformed>,
    pub usage: Usage,
    /// What its CLI was told that it may spend.
    pub allowance: Option<Usd>,
    /// Its usage by the day that it was booked on.
    pub booked: BTreeMap<Date, Usage>,
    /// Its launcher has not started it yet.
    pub is_launching: bool,
    /// Time up to here is in the ledger. `None` while the turn waits on the human or its launcher.
    pub metered: Option<Timestamp>,
}

/// What a task's turns have said and heard so far.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Conversation {
    /// The CLI's name for it, by which it is resumed.
    pub id: Option<String>,
    /// What it is known to have cost.
    pub cost: Usd,
    /// It is known to hold the task, so a prompt need not repeat that.
    pub is_briefed: bool,
    /// For one that has to start again.
    pub history: Vec<Arc<Message>>,
}

#[derive(Clone, Debug)]
pub enum Silence {
    /// The CLI has not finished its handshake in this time.
    Handshake {
        millis: i64,
        likely_cause: String,
    },
    Stall,
}

#[derive(Clone, Debug)]
pub struct TurnEnd {
    pub outcome: Outcome,
    /// When the limit that it met is lifted, if the CLI said.
    pub resets_at: Option<Timestamp>,
    pub message: String,
    /// The CLI has not told all of its tokens.
    pub is_undercounted: bool,
    pub files: Vec<String>,
    pub snapshot: Option<TreeId>,
    /// `None` if that is still to be done.
    pub saved: Option<Saved>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Completed,
    /// bgsup stopped it, or the cap that bgsup gave the CLI did.
    Stopped,
    /// The CLI no longer has the conversation.
    Forgotten,
    Failed {
        cause: Cause,
        summary: String,
        evidence: String,
    },
}

impl From<Outcome> for TurnEnd {
    fn from(outcome: Outcome) -> TurnEnd {
        TurnEnd {
            outcome,
            resets_at: None,
            message: String::new(),
            is_undercounted: false,
            files: Vec::new(),
            snapshot: None,
            saved: None,
        }
    }
}

impl Outcome {
    pub fn failed(cause: Cause, summary: impl Into<String>, evidence: impl Into<String>) -> Outcome {
        Outcome::Failed { cause, summary: summary.into(), evidence: evidence.into() }
    }

    /// The published name.
    pub fn name(&self) -> &'static str {
        match self {
            Outcome::Completed => "completed",
            Outcome::Stopped | Outcome::Failed { cause: Cause::Interrupted, .. } => "interrupted",
            Outcome::Forgotten | Outcome::Failed { .. } => "failed",
        }
    }
}

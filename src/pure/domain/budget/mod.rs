//! Balances: what each cap allows, and how much of that is spent.

mod balances;
pub mod event;
mod fold;
mod gate;
mod meter;
pub mod usage;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::id::TaskId;
use super::name::AgentName;
use usage::{Caps, Measure};

/// Whom a cap binds. An agent's and the project's start afresh each local day.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    Task(TaskId),
    Agent(AgentName),
    Project,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Balance {
    pub scope: Scope,
    pub measure: Measure,
    /// As configured, before grants and rewards.
    pub base: i64,
    pub cap: i64,
    pub spent: i64,
}

impl Balance {
    pub fn left(&self) -> i64 {
        (self.cap - self.spent).max(0)
    }

    pub fn percent(&self) -> i64 {
        if self.cap == 0 { 100 } else { (i128::from(self.spent) * 100 / i128::from(self.cap)) as i64 }
    }

    pub fn is_low(&self) -> bool {
        self.percent() >= 80
    }

    /// What a plain yes grants: the cap over again, from where spending stands.
    pub fn refill(&self) -> i64 {
        let default_grant = match self.measure {
            Measure::Usd => 1_000_000,
            Measure::Time => 600_000,
            _ => 50_000,
        };
        let grant = if self.base > 0 { self.base } else { default_grant };
        let overspent = (self.spent - self.cap).max(0);
        overspent + grant
    }
}

impl std::fmt::Display for Scope {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Scope::Task(task) => write!(f, "{task}"),
            Scope::Agent(agent) => write!(f, "{agent} today"),
            Scope::Project => write!(f, "the project today"),
        }
    }
}

impl std::fmt::Display for Balance {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} of {} for {}", self.measure.figure(self.spent), self.measure.show(self.cap), self.scope)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Charge {
    Turn,
    Delegation,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Credit {
    Grant,
    Completion,
    BugFound,
    Vote,
    Supervision,
}

/// What was added to one day's caps.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Credits {
    pub project: Caps,
    pub agents: BTreeMap<AgentName, Caps>,
}

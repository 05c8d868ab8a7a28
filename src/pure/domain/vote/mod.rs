//! A weighted vote on one delivery.

pub mod event;
mod fold;
mod rules;

use serde::{Deserialize, Serialize};

use super::id::TaskId;
use super::name::AgentName;
use crate::pure::signal::Signal;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Vote {
    pub members: Vec<Member>,
    pub threshold: u32,
    pub tally: Option<Tally>,
    /// The human settled a dispute for the author.
    #[serde(default)]
    pub overruled: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Member {
    pub agent: AgentName,
    pub task: TaskId,
    pub weight: u32,
    pub ballot: Option<Ballot>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ballot {
    pub approves: bool,
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, Serialize, Deserialize)]
#[strum(serialize_all = "snake_case")]
#[serde(rename_all = "snake_case")]
pub enum Tally {
    Passed,
    Failed,
    /// Reviewers were ended without voting, and the rest settle nothing.
    Undecided,
}

impl Ballot {
    /// The vote in a reviewer's report, if it has a clear one.
    pub fn of(report: &Signal) -> Option<Ballot> {
        let word = report.field("vote")?.split(" #").next()?.trim_matches(|c: char| !c.is_alphabetic()).to_lowercase();
        let approves = match word.as_str() {
            "approve" | "approved" => true,
            "reject" | "rejected" => false,
            _ => return None,
        };
        let reason = ["reason", "summary"].iter().find_map(|name| report.field(name)).unwrap_or("no reason given");
        Some(Ballot { approves, reason: reason.into() })
    }
}

impl Vote {
    /// More than half the weight.
    pub fn majority(total: u32) -> u32 {
        total / 2 + 1
    }

    pub fn total(&self) -> u32 {
        self.members.iter().map(|member| member.weight).sum()
    }

    pub fn side(&self, approves: bool) -> impl Iterator<Item = (&Member, &Ballot)> {
        let cast = self.members.iter().filter_map(|member| Some((member, member.ballot.as_ref()?)));
        cast.filter(move |(_, ballot)| ballot.approves == approves)
    }

    pub fn weight(&self, approves: bool) -> u32 {
        self.side(approves).map(|(member, _)| member.weight).sum()
    }

    /// A vote is lost as soon as the remaining weight cannot reach the threshold.
    pub fn outcome(&self) -> Option<Tally> {
        if self.weight(true) >= self.threshold {
            Some(Tally::Passed)
        } else if self.weight(false) + self.threshold > self.total() {
            Some(Tally::Failed)
        } else {
            None
        }
    }
}

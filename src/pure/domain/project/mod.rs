//! The configuration in force. It is journalled, so a broken file never strands the tasks that already run.

pub mod agent;
mod configure;
pub mod event;
mod fold;
pub mod plan;

use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::budget::usage::{Caps, Measure, Usage};
use super::landing::Land;
use super::name::{AgentName, BranchName};
use super::sandbox::Sandbox;
use super::task::spec::{Mode, Spec};
use super::vote::Vote;
use crate::pure::text;
use agent::Agent;

/// The agent of a task that any outside agent may claim.
pub const ANY_AGENT: &str = "any";

/// The settings files, as the daemon has just read them.
#[derive(Clone, Debug, Default)]
pub struct Configuration {
    pub settings: Arc<Settings>,
    /// The text of the project's file. Empty if there is none.
    pub project_file: Arc<str>,
    pub showing: Showing,
    /// The user's file, overridden by each other version of the project's that an unfinished task keeps.
    pub other_versions: Vec<(Arc<str>, Arc<Settings>)>,
}

/// Which branch's files the main checkout showed at the time.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Showing {
    Branch(BranchName),
    /// It is detached, bare or no repository.
    #[default]
    NoBranch,
    /// A git command was at work there, or it does not matter.
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub default_agent: Option<AgentName>,
    pub max_running: usize,
    pub max_checks: usize,
    #[serde(rename = "merge")]
    pub land: Land,
    /// The template of the name that work is pushed under.
    pub branch: Option<String>,
    pub commit: CommitSettings,
    pub mouse: bool,
    /// The percentage of each usage window that is kept for the human.
    pub reserve: u8,
    pub stall_after_millis: i64,
    pub check_timeout_millis: i64,
    /// `None` is the lock file's usual command, and an empty one is none at all.
    pub setup: Option<String>,
    pub checks: Vec<String>,
    /// Paths that are on the test side of a change, beside the usual ones.
    pub tests: Vec<String>,
    /// For finding one review's untested lines.
    pub proof_millis: i64,
    /// Paths to which any change is a warning.
    pub protect: Vec<String>,
    /// For tasks that name none.
    pub reviewers: Vec<String>,
    /// `None` if it is off.
    pub sandbox: Option<Sandbox>,
    pub notify: Vec<String>,
    /// The asks that follow a notification within this time are told together at its end.
    pub notify_millis: i64,
    pub daily: Caps,
    pub delegation: Delegation,
    pub rewards: Rewards,
    pub agents: IndexMap<AgentName, Agent>,
}

/// What is unset is as git is set up.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CommitSettings {
    pub hooks: Option<bool>,
    pub sign: Option<bool>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Delegation {
    pub max_depth: u32,
    pub max_per_root: usize,
    pub auto_approve: bool,
    pub cost: Usage,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rewards {
    pub completion: Caps,
    pub bug_found: Caps,
    pub vote: Caps,
    pub supervision: Caps,
}

/// With no agents. `harness::built_in` adds those.
impl Default for Settings {
    fn default() -> Settings {
        Settings {
            default_agent: None,
            max_running: 8,
            max_checks: 1,
            land: Land::Merge,
            branch: None,
            commit: CommitSettings::default(),
            mouse: true,
            reserve: 0,
            stall_after_millis: 600_000,
            check_timeout_millis: 900_000,
            setup: None,
            checks: Vec::new(),
            tests: Vec::new(),
            proof_millis: 300_000,
            protect: Vec::new(),
            reviewers: Vec::new(),
            sandbox: Some(Sandbox::default()),
            notify: Vec::new(),
            notify_millis: 0,
            daily: Caps::new(),
            delegation: Delegation::default(),
            rewards: Rewards::default(),
            agents: IndexMap::new(),
        }
    }
}

impl Default for Delegation {
    fn default() -> Delegation {
        Delegation { max_depth: 2, max_per_root: 10, auto_approve: false, cost: Usage::default() }
    }
}

impl Settings {
    /// The task with its agents properly named, if its caps can hold and its vote can pass.
    pub fn vet(&self, mut spec: Spec) -> Result<Spec, String> {
        spec.agent = self.agent_for(&spec.agent, &spec.caps)?;
        if spec.mode == Mode::Question {
            spec.place.worktree = false;
        }

        let mut weight = 0;
        for name in std::mem::take(&mut spec.reviewers) {
            let (_, reviewer) = self.agent(&name)?;
            let author = self.agents.get(&spec.agent);
            if author.is_some_and(|author| !author.works_beside(reviewer)) {
                return Err(format!(
                    "{name} cannot see the work of {}: they need the same `launcher` and `dir`",
                    spec.agent
                ));
            }
            weight += reviewer.vote_weight;

            let name = self.agent_for(&name, &Caps::new())?;
            if spec.reviewers.contains(&name) {
                return Err(format!("{name} is named as a reviewer twice; give it a `vote_weight` instead"));
            }
            spec.reviewers.push(name);
        }

        let majority = if spec.reviewers.is_empty() { None } else { Some(Vote::majority(weight)) };
        match spec.threshold.or(majority) {
            Some(0) => Err("a threshold of 0 would pass any work".into()),
            Some(threshold) if threshold > weight => {
                Err(format!("a threshold of {threshold} is unreachable: the reviewers weigh {weight} together"))
            }
            _ => Ok(spec),
        }
    }

    /// The proper name of an agent that can be held to these caps, and to the daily ones.
    pub fn agent_for(&self, name: &str, caps: &Caps) -> Result<AgentName, String> {
        let any = (&ANY_AGENT.into(), &Agent::default());
        let (name, agent) = if name.eq_ignore_ascii_case(ANY_AGENT) { any } else { self.agent(name)? };

        let caps_dollars = |caps: &Caps| caps.contains_key(&Measure::Usd);
        let has_project_cap = !agent.is_outside() && caps_dollars(&self.daily);
        let has_dollar_cap = caps_dollars(caps) || caps_dollars(&agent.daily) || has_project_cap;
        if has_dollar_cap && !agent.has_known_cost() {
            return Err(format!(
                "{name} reports no cost, so a dollar cap cannot hold: give it a `price` in the config, or cap tokens instead"
            ));
        }
        Ok(name.clone())
    }

    /// The agent that a typed name means, in any letter case, with its own spelling of the name.
    pub fn agent(&self, name: &str) -> Result<(&AgentName, &Agent), String> {
        let found = self
            .agents
            .get_key_value(name)
            .or_else(|| self.agents.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)));
        let unknown = || {
            format!(
                "there is no agent `{}`; the agents are {}",
                text::one_line(name, 40),
                text::list(self.agents.keys())
            )
        };
        found.ok_or_else(unknown)
    }
}

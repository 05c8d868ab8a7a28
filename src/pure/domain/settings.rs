//! The configuration in force. It is journalled, so a broken file never strands the tasks that already run.

use std::path::PathBuf;
use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};

use super::{AgentName, BranchName, Caps, Measure, Mode, Price, Spec, Usage, Vote};
use crate::pure::text;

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
pub struct Settings {
    pub default_agent: Option<AgentName>,
    pub max_running: usize,
    pub max_checks: usize,
    pub land: Land,
    /// The template of the name that work is pushed under.
    pub branch: Option<String>,
    pub commit: CommitSettings,
    pub mouse: bool,
    /// The percentage of each usage window that is kept for the human.
    pub reserve: u8,
    pub stall_after_millis: i64,
    pub check_timeout_millis: i64,
    pub setup: Option<String>,
    pub checks: Vec<String>,
    pub notify: Vec<String>,
    pub daily: Caps,
    pub delegation: Delegation,
    pub rewards: Rewards,
    pub agents: IndexMap<AgentName, Agent>,
}

/// What becomes of accepted work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, VariantNames, Serialize, Deserialize)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Land {
    Merge,
    Keep,
    #[strum(to_string = "pull_request", serialize = "pull-request")]
    PullRequest,
}

/// What is unset is off for a merge, and as git is set up for a pull request.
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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Agent {
    pub harness: Harness,
    pub command: Vec<String>,
    pub model: Option<String>,
    pub role: Option<String>,
    /// The text of the instructions file.
    pub instructions: Option<String>,
    pub permissions: Permissions,
    pub owns: Vec<String>,
    pub max_children: Option<usize>,
    pub vote_weight: u32,
    pub daily: Caps,
    pub price: Option<Price>,
    pub launcher: Vec<String>,
    pub dir: Option<PathBuf>,
    /// Who takes its tasks over while its usage window is shut.
    pub fallback: Option<AgentName>,
    /// How it logs in, if it offers several ways.
    pub auth_method: Option<String>,
}

/// What the core has to know of the way in which an agent is driven. `harness::Protocol` knows the rest.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Harness {
    pub name: String,
    pub reports_cost: bool,
    /// It takes standing instructions apart from the prompt, which outlast a compaction.
    pub takes_instructions: bool,
    /// It can tell a running agent why its request was refused.
    pub passes_reasons: bool,
}

/// Ordered from least to most.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Display,
    EnumString,
    VariantNames,
    Serialize,
    Deserialize,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
pub enum Permissions {
    ReadOnly,
    Ask,
    #[default]
    Edits,
    Full,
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
            notify: Vec::new(),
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

impl Default for Agent {
    fn default() -> Agent {
        Agent {
            harness: Harness::outside(),
            command: Vec::new(),
            model: None,
            role: None,
            instructions: None,
            permissions: Permissions::default(),
            owns: Vec::new(),
            max_children: None,
            vote_weight: 1,
            daily: Caps::new(),
            price: None,
            launcher: Vec::new(),
            dir: None,
            fallback: None,
            auth_method: None,
        }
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

impl Harness {
    const OUTSIDE: &str = "outside";

    /// That of an agent which bgsup does not start.
    pub fn outside() -> Harness {
        Harness { name: Harness::OUTSIDE.into(), reports_cost: false, takes_instructions: true, passes_reasons: true }
    }
}

impl Agent {
    pub fn is_outside(&self) -> bool {
        self.harness.name == Harness::OUTSIDE
    }

    pub fn has_known_cost(&self) -> bool {
        self.harness.reports_cost || self.price.is_some()
    }

    /// Whether the two start the same CLI in the same way, so that they draw on one account.
    pub fn shares_login_with(&self, other: &Agent) -> bool {
        self.harness == other.harness && self.command == other.command && self.launcher == other.launcher
    }

    /// Whether it works in a directory that cannot be seen from here.
    pub fn is_remote(&self) -> bool {
        self.dir.is_some()
    }

    pub fn has_launcher(&self) -> bool {
        !self.launcher.is_empty()
    }

    /// What has to be installed on this machine: its launcher, or else its command.
    pub fn local_command(&self) -> &[String] {
        if self.has_launcher() { &self.launcher } else { &self.command }
    }

    /// Whether the two can see each other's work.
    pub fn works_beside(&self, other: &Agent) -> bool {
        let is_same_machine = !self.is_remote() || self.launcher == other.launcher;
        self.dir == other.dir && is_same_machine
    }

    pub fn role(&self) -> &str {
        self.role.as_deref().unwrap_or("Coding agent")
    }
}

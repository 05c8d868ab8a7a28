//! Stored tasks, settings and amounts.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::mirror::{Named, Stored};
use crate::pure::domain::{self, AgentName, BranchName, CommitId, TaskId, Usd};
use crate::pure::harness::Protocol;
use crate::pure::signal;

pub type Caps = BTreeMap<Measure, i64>;

record! {
    struct Spec = domain::Spec {
        title: String,
        prompt: String,
        #[serde(default)] extras: Extras,
        #[serde(default = "work")] mode: Mode,
        agent: AgentName,
        model: Option<String>,
        permissions: Permissions,
        place: Place,
        origin: Origin,
        priority: Priority,
        after: Vec<TaskId>,
        goals: Vec<String>,
        deliverables: Vec<String>,
        checks: Vec<String>,
        retries: u32,
        reviewers: Vec<AgentName>,
        threshold: Option<u32>,
        auto_accept: bool,
        caps: Caps,
        inherited_owns: Vec<Vec<String>>,
        playbook: Option<Playbook>,
        handoff: Vec<String>,
    }

    #[derive(Default)]
    struct Extras = domain::Extras { command: Option<SlashCommand>, mentions: Vec<String>, attachments: Vec<PathBuf> }

    struct SlashCommand = domain::SlashCommand { name: String, arguments: String }

    enum Mode = domain::Mode { Work, Question, Propose }

    struct Place = domain::Place {
        dir: PathBuf,
        worktree: bool,
        base: Option<String>,
        start: Option<Start>,
        settings_branch: Option<BranchName>,
        subfolder: Option<PathBuf>,
    }

    struct Start = domain::Start { commit: CommitId, branch: Option<BranchName> }

    enum Origin = domain::Origin {
        Human,
        Child { parent: TaskId, independence: Independence },
        Step { plan: TaskId, name: String, optional: bool },
        Reviewer { author: TaskId },
        Undo { task: TaskId, commit: CommitId },
    }

    enum Independence = signal::Independence { CanProceedParallel, BlocksCurrentWork, Optional }

    enum Priority = signal::Priority {
        #[serde(rename = "P0")] P0,
        #[serde(rename = "P1")] P1,
        #[serde(rename = "P2")] P2,
    }

    enum Permissions = domain::Permissions { #[serde(rename = "read-only")] ReadOnly, Ask, Edits, Full }

    struct Playbook = domain::Playbook { name: String, text: String, sections: Vec<Section> }

    struct Section = domain::Section { id: String, title: String, required: Vec<String> }

    enum End = domain::End { Done, Failed, Cancelled, Skipped }
}

record! {
    struct Settings = domain::Settings {
        default_agent: Option<AgentName>,
        max_running: usize,
        #[serde(default = "one")] max_checks: usize,
        #[serde(rename = "merge")] land: Land,
        branch: Option<String>,
        #[serde(default)] commit: CommitSettings,
        #[serde(default = "yes")] mouse: bool,
        #[serde(default)] reserve: u8,
        stall_after_millis: i64,
        check_timeout_millis: i64,
        setup: Option<String>,
        checks: Vec<String>,
        notify: Vec<String>,
        daily: Caps,
        delegation: Delegation,
        rewards: Rewards,
        agents: Named<AgentName, Agent>,
    }

    #[derive(Default)]
    struct CommitSettings = domain::CommitSettings { hooks: Option<bool>, sign: Option<bool> }

    struct Delegation = domain::Delegation { max_depth: u32, max_per_root: usize, auto_approve: bool, cost: Usage }

    struct Rewards = domain::Rewards { completion: Caps, bug_found: Caps, vote: Caps, supervision: Caps }

    struct Agent = domain::Agent {
        harness: Protocol,
        command: Vec<String>,
        model: Option<String>,
        role: Option<String>,
        instructions: Option<String>,
        permissions: Permissions,
        owns: Vec<String>,
        max_children: Option<usize>,
        vote_weight: u32,
        daily: Caps,
        price: Option<Price>,
        launcher: Vec<String>,
        dir: Option<PathBuf>,
        fallback: Option<AgentName>,
        auth_method: Option<String>,
    }

    struct Price = domain::Price { input: Usd, cached: Usd, output: Usd }

    struct Usage = domain::Usage {
        input: i64,
        cached: i64,
        output: i64,
        cost: Usd,
        unpriced: i64,
        estimated: i64,
        millis: i64,
    }

    #[derive(PartialEq, Eq, PartialOrd, Ord)]
    enum Measure = domain::Measure { Tokens, InputTokens, OutputTokens, Usd, Time }

    enum Scope = domain::Scope { Task(task: TaskId), Agent(name: AgentName), Project }
}

/// `true` for a merge, `false` for a kept branch, and otherwise a name.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Land {
    PullRequest,
    #[serde(untagged)]
    Merges(bool),
}

impl Stored for Land {
    type Domain = domain::Land;

    fn store(land: &domain::Land) -> Land {
        match land {
            domain::Land::Merge => Land::Merges(true),
            domain::Land::Keep => Land::Merges(false),
            domain::Land::PullRequest => Land::PullRequest,
        }
    }

    fn load(self) -> domain::Land {
        match self {
            Land::Merges(true) => domain::Land::Merge,
            Land::Merges(false) => domain::Land::Keep,
            Land::PullRequest => domain::Land::PullRequest,
        }
    }
}

/// Only its name is stored.
impl Stored for Protocol {
    type Domain = domain::Harness;

    fn store(harness: &domain::Harness) -> Protocol {
        Protocol::of(harness)
    }

    fn load(self) -> domain::Harness {
        self.harness()
    }
}

fn one() -> usize {
    1
}

fn yes() -> bool {
    true
}

fn work() -> Mode {
    Mode::Work
}

//! Work that was pushed to a remote, and what the forge says of it.

use serde::{Deserialize, Serialize};
use strum::Display;

use super::{BranchName, CommitId, End, Evidence, Land, Stage, State, Task};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PullRequest {
    /// On the remote.
    pub branch: BranchName,
    /// The last commit that bgsup pushed there.
    pub head: CommitId,
    /// While it is only pushed, this is where the remote said that one can be opened.
    pub url: Option<String>,
    pub state: PullState,
    pub ci: Option<Ci>,
    /// The keys of the troubles that the human has been asked about.
    pub told: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum PullState {
    /// The branch is there, and gh has opened nothing.
    Pushed,
    Open,
    Merged,
    Closed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Ci {
    Running,
    Passed,
    Failed,
}

/// A commit's way to a branch of the remote, recorded before it is taken.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Push {
    pub branch: BranchName,
    /// `None` for a branch that must not exist yet.
    pub from: Option<CommitId>,
    pub to: CommitId,
}

/// What the forge has just said of a pull request.
#[derive(Clone, Debug)]
pub struct Sighting {
    pub url: String,
    pub state: PullState,
    pub ci: Option<Ci>,
    pub troubles: Vec<Trouble>,
    /// The forge is not still running checks, or working out whether it conflicts.
    pub is_final: bool,
}

/// Failed CI, requested changes or a conflict.
#[derive(Clone, Debug)]
pub struct Trouble {
    /// The same for as long as it is the same trouble.
    pub key: String,
    pub summary: String,
    /// A heading and the lines below it, none of them empty. There is none for a trouble that has been told.
    pub detail: String,
}

impl PullRequest {
    pub fn is_over(&self) -> bool {
        matches!(self.state, PullState::Merged | PullState::Closed)
    }

    /// `pull request #12 open, CI passed`.
    pub fn standing(&self) -> String {
        let number = self.url.as_deref().and_then(|url| url.rsplit('/').next()).unwrap_or_default();
        match (self.state, self.ci) {
            (PullState::Pushed, _) => format!("pushed to {}", self.branch),
            (PullState::Open, Some(ci)) => format!("pull request #{number} open, CI {ci}"),
            (state, _) => format!("pull request #{number} {state}"),
        }
    }
}

impl Task {
    /// The one that more work would be added to.
    pub fn live_pull_request(&self) -> Option<&PullRequest> {
        if !self.is_for_remote {
            return None;
        }
        self.pull_request.as_ref().filter(|request| !request.is_over())
    }

    pub fn pull_state(&self) -> Option<PullState> {
        self.pull_request.as_ref().map(|request| request.state)
    }

    /// Whether the last of its work is on its target, here or on the forge.
    pub fn is_merged_anywhere(&self) -> bool {
        let is_merged_on_forge = self.ended_pushed() && self.pull_state() == Some(PullState::Merged);
        self.merged().is_some() || is_merged_on_forge
    }

    /// Whether the last of its work went into its pull request, as opposed to being kept or cancelled.
    pub fn ended_pushed(&self) -> bool {
        let was_to_be = matches!(self.stage.reached(), Stage::Landing(_, landing) if landing.land == Land::PullRequest);
        was_to_be && self.end() == Some(End::Done)
    }

    /// Whether it has been taken up again, to add to its pull request.
    pub fn follows_up_pull_request(&self) -> bool {
        self.was_accepted && self.live_pull_request().is_some()
    }

    /// Whether it has a branch of its own, and something on a remote that this could be proposed for.
    pub fn can_be_pushed(&self) -> bool {
        let has_base = self.target().is_some() || self.spec.place.base.is_some();
        self.worktree().is_some() && has_base && !self.is_covered() && !self.is_reviewer()
    }

    /// What its work catches up with, as people would call it.
    pub fn followed_name(&self) -> String {
        if self.live_pull_request().is_some() { "its pull request's branch".into() } else { self.upstream_name() }
    }

    /// What its work is for, as people would call it.
    pub fn upstream_name(&self) -> String {
        match self.target() {
            Some(target) if self.is_for_remote => format!("the remote's {target}"),
            Some(target) => target.to_string(),
            None => self.spec.place.base.clone().unwrap_or_else(|| "its target".into()),
        }
    }
}

impl State {
    /// What a plain yes does with a task's work.
    pub fn usual_land(&self, task: &Task) -> Land {
        if task.is_covered() || task.undoes().is_some() {
            return Land::Merge;
        }
        if task.is_for_remote {
            return Land::PullRequest;
        }
        match self.settings_of(task).land {
            Land::PullRequest if task.evidence().is_some_and(Evidence::shows_no_change) => Land::Merge,
            Land::PullRequest if !task.can_be_pushed() => Land::Merge,
            land => land,
        }
    }

    /// Whether the repository's hooks are to judge a task's work.
    pub fn runs_hooks(&self, task: &Task) -> bool {
        let is_for_pull_request = match task.landing() {
            Some(landing) => landing.land == Land::PullRequest,
            None => self.usual_land(task) == Land::PullRequest,
        };
        task.makes_a_commit() && self.settings_of(task).commit.hooks.unwrap_or(is_for_pull_request)
    }

    /// Whether anything can happen, or needs the human, without a new task.
    pub fn is_awake(&self) -> bool {
        !self.active.is_empty() || !self.watched.is_empty()
    }

    /// The tasks whose pull requests are open.
    pub fn watched(&self) -> impl Iterator<Item = &Task> {
        self.watched.iter().map(|id| &**self.task(*id))
    }
}

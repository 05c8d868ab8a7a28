//! Where a task's work goes: into its target here, or into a pull request.

use super::Land;
use super::pull_request::{PullRequest, PullState};
use crate::pure::domain::evidence::Evidence;
use crate::pure::domain::state::State;
use crate::pure::domain::task::Task;
use crate::pure::domain::task::stage::{End, Stage};

impl Task {
    /// The one that more work would be added to.
    pub fn live_pull_request(&self) -> Option<&PullRequest> {
        if !self.merging.is_for_remote {
            return None;
        }
        self.merging.pull_request.as_ref().filter(|request| !request.is_over())
    }

    /// Whether it starts from the remote's target, and is checked against that.
    pub fn follows_remote(&self) -> bool {
        self.merging.is_for_remote || (self.merging.is_meant_for_remote && !self.is_covered())
    }

    pub fn pull_state(&self) -> Option<PullState> {
        self.merging.pull_request.as_ref().map(|request| request.state)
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
            Some(target) if self.follows_remote() => format!("the remote's {target}"),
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
        let follows_pull_request = task.spec.base.is_some_and(|base| self.task(base).merging.is_for_remote);
        if task.merging.is_for_remote || (follows_pull_request && task.follows_remote()) {
            return Land::PullRequest;
        }
        match self.settings_of(task).land {
            Land::PullRequest if task.evidence().is_some_and(Evidence::shows_no_change) => Land::Merge,
            Land::PullRequest if !task.can_be_pushed() => Land::Merge,
            land => land,
        }
    }

    /// Whether anything can happen, or needs the human, without a new task.
    pub fn is_awake(&self) -> bool {
        !self.active.is_empty() || self.is_watching()
    }

    /// Whether an open pull request or a red target has to be followed.
    pub fn is_watching(&self) -> bool {
        !self.watched.is_empty() || self.watched_targets().next().is_some()
    }

    /// The tasks whose pull requests are open.
    pub fn watched(&self) -> impl Iterator<Item = &Task> {
        self.watched.iter().map(|id| &**self.task(*id))
    }
}

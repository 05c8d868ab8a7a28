//! Work that was pushed to a remote, and what the forge says of it.

use serde::{Deserialize, Serialize};
use strum::Display;

use crate::pure::domain::name::{BranchName, CommitId};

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
    /// The keys of the troubles that the human was last asked about, or the agent has been given since.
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
pub struct PullStatus {
    pub url: String,
    /// The branch that it is for.
    pub base: BranchName,
    pub state: PullState,
    pub ci: Option<Ci>,
    pub troubles: Vec<Trouble>,
    /// The forge is not still running checks, or working out whether it conflicts.
    pub is_final: bool,
}

/// A check that did not pass, a review or a thread that is unresolved, or a conflict.
#[derive(Clone, Debug, Default)]
pub struct Trouble {
    /// The same for as long as it is the same trouble.
    pub key: String,
    pub summary: String,
    /// A heading and the lines below it, none of them empty. It has no stranger's words, and may then be empty itself.
    pub detail: String,
    /// The same with those words, if there are any. A stranger is an account with no write access.
    pub with_strangers: Option<String>,
    pub is_comment: bool,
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

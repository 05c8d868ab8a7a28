//! What a task was asked to do. It is fixed when the task is queued.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};

use crate::pure::domain::budget::usage::Caps;
use crate::pure::domain::id::TaskId;
use crate::pure::domain::mail::extras::Extras;
use crate::pure::domain::name::{AgentName, BranchName, CommitId};
use crate::pure::domain::permission::Permissions;
use crate::pure::signal::{Independence, Priority};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Spec {
    pub title: String,
    pub prompt: String,
    pub extras: Extras,
    pub mode: Mode,
    pub agent: AgentName,
    pub model: Option<String>,
    pub permissions: Permissions,
    pub place: Place,
    pub origin: Origin,
    pub priority: Priority,
    pub after: Vec<TaskId>,
    pub goals: Vec<String>,
    pub deliverables: Vec<String>,
    pub checks: Vec<String>,
    pub retries: u32,
    pub reviewers: Vec<AgentName>,
    pub threshold: Option<u32>,
    pub auto_accept: bool,
    pub caps: Caps,
    /// The `owns` of each ancestor, and of each agent that it fell back from. A change must lie inside all of them.
    pub inherited_owns: Vec<Vec<String>>,
    pub playbook: Option<Playbook>,
    /// Headings to hand over from the deliverables of the tasks in `after`.
    pub handoff: Vec<String>,
    pub issue: Option<Issue>,
    /// The task whose work it builds on.
    pub base: Option<TaskId>,
    /// All the attempts that it is one of. Until they are queued, these are places among the tasks of one command.
    pub attempts: Vec<TaskId>,
    pub adopted: Option<Adopted>,
}

/// A conversation that the human began in an agent's CLI, and that a task goes on from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Adopted {
    /// The built-in agent that it was with.
    pub cli: AgentName,
    pub id: String,
    /// For an agent that cannot fork it.
    pub text: String,
    /// The human's files as they were, in a commit on their HEAD, if that lacked any change.
    pub changes: Option<CommitId>,
}

/// The issue on a forge that a task resolves. Its text is in the prompt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Issue {
    pub url: String,
    /// Such as `acme/shop#61`.
    pub name: String,
}

/// What the human wants back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, Display, EnumString, VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Mode {
    #[default]
    Work,
    /// Only an answer.
    Question,
    /// A proposal, and the work once that is approved.
    Propose,
}

/// Where the human was, and how the task is to be kept apart from them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Place {
    /// The task's directory if it runs in place; otherwise the checkout that it starts from.
    pub dir: PathBuf,
    pub worktree: bool,
    /// As the human named it.
    pub base: Option<String>,
    /// What `base` or HEAD stood for when the task was queued. `None` in place, and in a journal of format 1.
    pub start: Option<Start>,
    /// The branch that the project's settings were read from.
    pub settings_branch: Option<BranchName>,
    /// The folder of the checkout that the human was in, if not its top.
    pub subfolder: Option<PathBuf>,
}

/// A commit to start from, and the branch that finished work goes back to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Start {
    pub commit: CommitId,
    pub branch: Option<BranchName>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    #[default]
    Human,
    Child {
        parent: TaskId,
        independence: Independence,
    },
    /// A plan is named by its first step.
    Step {
        plan: TaskId,
        name: String,
        optional: bool,
    },
    Reviewer {
        author: TaskId,
    },
    /// It reverts the commit that a task was merged as.
    Undo {
        task: TaskId,
        commit: CommitId,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Playbook {
    pub name: String,
    pub text: String,
    pub sections: Vec<Section>,
}

/// A part that a playbook's deliverable must have.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Section {
    pub id: String,
    pub title: String,
    #[serde(default)]
    pub required: Vec<String>,
}

impl Spec {
    /// Whether its worktree begins as the last commit of the user's checkout, without what is uncommitted there.
    pub fn starts_from_head(&self) -> bool {
        self.place.worktree && self.place.base.is_none() && self.base.is_none() && self.adopted.is_none()
    }

    /// The task that this one is shown under.
    pub fn parent(&self) -> Option<TaskId> {
        match self.origin {
            Origin::Child { parent, .. } | Origin::Reviewer { author: parent } => Some(parent),
            Origin::Human | Origin::Step { .. } | Origin::Undo { .. } => None,
        }
    }
}

//! Where tasks work, and what is done with their work. Everything here blocks, and can be repeated after a crash.

mod clean;
mod deliverable;
mod findings;
mod handoff;
mod inspect;
mod land;
mod leftovers;
mod pin;
mod prepare;
mod snapshot;
mod worktree;

use std::sync::Arc;

use anyhow::{Context, Result};
pub use deliverable::{Presence, probe};
pub use prepare::{Prepared, start};

use crate::domain::{State, Task, TaskId, Workspace};
use crate::project::Project;

/// One task, as it stood when its job began.
#[derive(Clone)]
pub struct Site {
    pub project: Project,
    pub state: State,
    pub task: Arc<Task>,
}

impl Site {
    pub fn new(project: &Project, state: &State, task: TaskId) -> Site {
        Site { project: project.clone(), state: state.clone(), task: state.task(task).clone() }
    }

    /// Another task, at the same moment.
    pub fn of(&self, task: &Task) -> Site {
        Site::new(&self.project, &self.state, task.id)
    }

    pub fn workspace(&self) -> Result<&Workspace> {
        self.task.workspace.as_ref().with_context(|| format!("{} has not started yet", self.task.id))
    }

    /// Whether its directory on this machine has been deleted.
    pub fn is_lost(&self) -> bool {
        let gone = |workspace: &Workspace| {
            !workspace.dir.is_dir() || (workspace.branch.is_some() && !workspace.dir.join(".git").exists())
        };
        self.task.workspace.as_ref().is_some_and(|workspace| workspace.launcher.is_empty() && gone(workspace))
    }

    /// The task whose directory `task` works in: itself, unless it is a blocking child.
    fn host<'a>(&'a self, task: &'a Task) -> &'a Task {
        self.state.lineage(task).find(|task| !task.blocks_parent()).unwrap_or(task)
    }
}

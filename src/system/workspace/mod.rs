//! Where tasks work, and what is done with their work. Everything here blocks, and can be repeated after a crash.
//!
//! Nothing here writes the journal. Where a step must be recorded before it is taken, one function plans it and
//! another takes it, and the daemon's job records the plan in between.

mod agent_files;
mod batch;
mod catch_up;
mod checkout;
mod commit;
mod confinement;
mod copies;
mod deliverable;
mod diff;
mod findings;
mod foreign;
mod handoff;
mod hooks;
mod ignored;
mod inspect;
mod kept;
mod land;
mod lists;
mod mergeability;
mod nested;
mod placeholders;
mod prepare;
mod protected;
mod push;
mod secrets;
mod slot;
mod snapshot;
mod stash;
mod take_back;
mod tidy;
mod trespass;
mod upgrade;
mod variants;
mod warnings;
mod worktree;

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
pub use batch::TrialStack;
pub use catch_up::Position;
pub use checkout::release_index_locks;
pub use commit::TurnRecord;
pub use confinement::Role;
pub use deliverable::{Presence, probe};
pub use land::{Attempt, Course};
pub use prepare::{branch_prefix, start};
pub use push::{Pushed, Route};
pub use slot::{Setup, SlotCheckout};
pub use tidy::Disposal;
pub use trespass::ToolCall;
pub use variants::{Crossed, SplitChange};
pub use worktree::{copy, delete, relink};

use crate::pure::domain::{BranchName, Cause, CommitId, Condition, Settings, State, Task, TaskId, Workspace, Worktree};
use crate::system::git::{Checkout, Ended, Git, Killed, Repository, Supervisor};
use crate::system::os::Environment;
use crate::system::project::Project;

const TASK_REFS: &str = "refs/bgsup/tasks/";

/// Marks an error that only the human can mend, so that it becomes an ask at once.
#[derive(Debug, thiserror::Error)]
#[error("{summary}")]
pub struct Impasse {
    pub cause: Cause,
    pub summary: String,
}

impl Impasse {
    /// For a step that was refused, and not merely killed or stopped.
    fn at(summary: impl Into<String>) -> impl FnOnce(anyhow::Error) -> anyhow::Error {
        move |error| {
            if error.is::<Killed>() || error.is::<Ended>() {
                return error;
            }
            error.context(Impasse { cause: Cause::Setup, summary: summary.into() })
        }
    }
}

/// One task as the journal had it when a step began, with the means to run git for it.
#[derive(Clone)]
pub struct TaskContext {
    pub project: Project,
    pub state: State,
    pub task: Arc<Task>,
    pub environment: Arc<Environment>,
    pub supervisor: Arc<Supervisor>,
}

impl TaskContext {
    pub fn new(project: &Project, state: &State, task: TaskId, environment: Arc<Environment>) -> TaskContext {
        TaskContext {
            project: project.clone(),
            state: state.clone(),
            task: state.task(task).clone(),
            supervisor: project.supervisor(environment.clone()),
            environment,
        }
    }

    /// Another task, in the same step.
    pub fn of(&self, task: TaskId) -> TaskContext {
        TaskContext { task: self.state.task(task).clone(), ..self.clone() }
    }

    pub fn settings(&self) -> &Settings {
        self.state.settings_of(&self.task)
    }

    pub fn checks(&self) -> Vec<String> {
        self.state.checks(&self.task).into_iter().map(String::from).collect()
    }

    pub fn tip_of(&self, branch: &BranchName) -> Result<Option<CommitId>> {
        self.git().tip(branch)
    }

    pub fn workspace(&self) -> Result<&Workspace> {
        self.task.workspace.as_ref().with_context(|| format!("{} has not started yet", self.task.id))
    }

    /// Whether its directory on this machine has been deleted, or is no longer a worktree.
    pub fn is_lost(&self) -> bool {
        let Some(workspace) = self.task.workspace.as_ref().filter(|workspace| workspace.is_local()) else {
            return false;
        };
        match self.state.host(&self.task).worktree() {
            Some(worktree) if worktree.is_gone() || worktree.condition == Condition::Building => true,
            Some(_) => Checkout::at(&workspace.dir).is_none(),
            None => !workspace.dir.is_dir(),
        }
    }

    /// Mends what a killed job may have left in a worktree, short of running git.
    pub fn recover(&self) -> Result<()> {
        self.remove_placeholders()?;
        let host = self.host();
        let Some(repository) = self.project.repository() else { return Ok(()) };
        if host.task.worktree().is_none() {
            return Ok(());
        }

        anyhow::ensure!(repository.git_dir.is_dir(), "the repository {} is gone", repository.root.display());
        self.project.notes().clear_dead(&repository)?;
        relink(&repository, host.dir()?)?;
        if !host.is_lost() {
            host.unlock_worktree()?;
            host.put_ignored_back()?;
        }
        Ok(())
    }

    fn dir(&self) -> Result<&Path> {
        Ok(&self.workspace()?.dir)
    }

    fn worktree(&self) -> Result<&Worktree> {
        self.task.worktree().with_context(|| format!("{} has no worktree", self.task.id))
    }

    fn host(&self) -> TaskContext {
        self.of(self.state.host(&self.task).id)
    }

    fn repository(&self) -> Result<Repository> {
        self.project.repository().with_context(|| format!("{} is not a repository", self.project.root.display()))
    }

    fn git_in(&self, dir: &Path) -> Git {
        Git::supervised(dir, &self.supervisor)
    }

    /// For what all worktrees share.
    fn git(&self) -> Git {
        self.git_in(&self.project.root)
    }

    fn git_in_workspace(&self) -> Result<Git> {
        Ok(self.git_in(self.dir()?))
    }

    /// One of the refs that hold what the journal says of this task, so that `git gc` takes none of it.
    fn task_ref(&self, name: &str) -> String {
        format!("{TASK_REFS}{}/{name}", self.task.id)
    }

    fn hold(&self, name: &str, object: &str, known: &CommitId) -> Result<()> {
        self.git().hold(&self.task_ref(name), object, Some(known))
    }
}

/// For two steps that each read a whole checkout, and that the human is waiting for.
fn side_by_side<A: Send, B>(one: impl FnOnce() -> A + Send, other: impl FnOnce() -> B) -> (A, B) {
    std::thread::scope(|scope| {
        let one = scope.spawn(one);
        let other = other();
        (one.join().expect("a panic ends the daemon"), other)
    })
}

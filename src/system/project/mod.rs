//! Which project a directory belongs to, and where that project's state lives.

mod commands;
mod daemon_lock;
mod home;
mod identity;
mod ports;

use std::fs::{self, DirBuilder, Permissions};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
pub use home::{Home, MOVED_FROM};
pub use identity::{Location, is_outside_checkout};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::pure::domain::{BranchName, TaskId};
use crate::pure::text;
use crate::system::git::locks::Notes;
use crate::system::git::{Checkout, Git, Repository, Supervisor};
use crate::system::os::Environment;

/// A socket's path holds 107 bytes on Linux and 103 on macOS.
const SOCKET_PATH: usize = 100;

/// A git repository with all its worktrees, or else a directory.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Project {
    /// The main checkout.
    pub root: PathBuf,
    /// `None` outside a repository.
    pub git_dir: Option<PathBuf>,
    pub state: PathBuf,
    pub config_dir: PathBuf,
}

impl Project {
    pub fn current() -> Result<Project> {
        Project::of(&current_dir()?, &Home::current()?)
    }

    pub fn of(dir: &Path, home: &Home) -> Result<Project> {
        let location = Location::of(dir)?;
        let state = location.state_in(&home.projects());
        let config_dir = home.config_dir.clone();
        let Location { root, git_dir } = location.completed_from(&state);
        ensure!(
            root.to_str().is_some() && state.to_str().is_some(),
            "the paths of the project and of its state must be valid UTF-8"
        );
        Ok(Project { root, git_dir, state, config_dir })
    }

    pub fn name(&self) -> String {
        self.root.file_name().unwrap_or(self.root.as_os_str()).to_string_lossy().into()
    }

    pub fn repository(&self) -> Option<Repository> {
        Some(Repository { root: self.root.clone(), git_dir: self.git_dir.clone()? })
    }

    /// The branch that the main checkout is on.
    pub fn main_branch(&self) -> Option<BranchName> {
        Checkout::at(&self.root)?.branch(&Git::at(&self.root)).ok()?
    }

    /// For git commands that are ended together.
    pub fn supervisor(&self, environment: Arc<Environment>) -> Arc<Supervisor> {
        Supervisor::new(self.repository(), self.notes(), environment, self.token("git"), self.lock("git")).into()
    }

    pub fn notes(&self) -> Notes {
        Notes(self.state.join("locks"))
    }

    pub fn config_file(&self) -> PathBuf {
        self.root.join(".bgsup.yaml")
    }

    pub fn journal(&self) -> PathBuf {
        self.state.join("journal.db")
    }

    /// The new-task form as it was last sent.
    pub fn last_form(&self) -> PathBuf {
        self.state.join("form.json")
    }

    /// It holds the time at which the human last had the TUI open.
    pub fn last_opened(&self) -> PathBuf {
        self.state.join("last-look")
    }

    /// A file for each task, with the asks that a command last showed the human.
    pub fn shown_asks(&self) -> PathBuf {
        self.state.join("shown")
    }

    /// The secrets that a task's words hold. The journal has those words anyway.
    pub fn masks(&self, task: TaskId) -> PathBuf {
        self.state.join(format!("masks/{task}"))
    }

    /// What a listing needs of the journal.
    pub fn summary(&self) -> PathBuf {
        self.state.join("summary.json")
    }

    /// While it exists and the project's folder does not, the project is not listed.
    pub fn forgotten(&self) -> PathBuf {
        self.state.join("forgotten")
    }

    pub fn transcript(&self, task: TaskId) -> PathBuf {
        self.state.join(format!("transcripts/{task}"))
    }

    /// The whole output of the task's checks that failed.
    pub fn logs(&self, task: TaskId) -> PathBuf {
        self.state.join(format!("logs/{task}"))
    }

    /// A task's, or a check slot's.
    pub fn worktree(&self, owner: impl std::fmt::Display) -> PathBuf {
        self.state.join(format!("worktrees/{owner}"))
    }

    /// What goes with a worktree, and must not lie in it.
    pub fn beside_worktree(&self, owner: impl std::fmt::Display) -> PathBuf {
        self.state.join(format!("aside/{owner}"))
    }

    /// Package caches, which confined commands may write.
    pub fn caches(&self, owner: &str) -> PathBuf {
        self.state.join(format!("caches/{owner}"))
    }

    /// Files that nothing else has, for the user to look at and delete.
    pub fn rescue_dir(&self, task: TaskId) -> PathBuf {
        self.state.join(format!("kept/{task}"))
    }

    /// Copies of what the human attached, each in a folder of its own.
    pub fn attachments(&self) -> PathBuf {
        self.state.join("attachments")
    }

    /// Temporary files. A daemon that starts empties it.
    pub fn scratch(&self) -> PathBuf {
        self.state.join("scratch")
    }

    pub fn lock(&self, name: impl std::fmt::Display) -> PathBuf {
        self.state.join(format!("locks/{name}"))
    }

    pub fn log(&self) -> PathBuf {
        self.state.join("daemon.log")
    }

    /// What marks a process as part of one of this project's turns. It names the task, and is no secret.
    pub fn token(&self, task: impl std::fmt::Display) -> String {
        format!("{}/{task}", short_hash(&self.state))
    }

    pub fn task_of(&self, token: &str) -> Option<TaskId> {
        token.strip_prefix(&self.token(""))?.parse().ok()
    }

    pub fn socket(&self) -> Result<PathBuf> {
        let beside = self.state.join("daemon.sock");
        if beside.as_os_str().len() <= SOCKET_PATH {
            return Ok(beside);
        }

        let user = rustix::process::geteuid().as_raw();
        let dir = PathBuf::from(format!("/tmp/bgsup-{user}"));
        DirBuilder::new().recursive(true).mode(0o700).create(&dir)?;
        let found = fs::symlink_metadata(&dir)?;
        let is_private = found.is_dir() && found.uid() == user && found.mode() & 0o077 == 0;
        ensure!(is_private, "{} is not private to you: remove it, or set BGSUP_HOME to a shorter path", dir.display());
        Ok(dir.join(format!("{}.sock", short_hash(&self.state))))
    }

    pub fn make_state_dir(&self) -> Result<()> {
        let make = || {
            for folder in ["transcripts", "worktrees", "locks", "scratch"] {
                DirBuilder::new().recursive(true).mode(0o700).create(self.state.join(folder))?;
            }
            fs::set_permissions(&self.state, Permissions::from_mode(0o700))?;
            // BGSUP_HOME may lie inside a repository, whose status should stay clean.
            let ignore = self.state.join(".gitignore");
            if ignore.exists() { Ok(()) } else { fs::write(ignore, "*\n") }
        };
        make().with_context(|| {
            if crate::system::os::is_disk_full(&self.state) {
                return format!("the disk that holds {} is full", self.state.display());
            }
            format!(
                "cannot create the state directory {}; set BGSUP_HOME to a place that you can write",
                self.state.display()
            )
        })
    }
}

pub fn current_dir() -> Result<PathBuf> {
    std::env::current_dir().context("the current directory no longer exists")
}

fn short_hash(path: &Path) -> String {
    text::hex(&Sha256::digest(path.as_os_str().as_encoded_bytes())[..5])
}

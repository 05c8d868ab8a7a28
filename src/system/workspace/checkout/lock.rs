//! A checkout's index lock, taken so that it names its owner.
//!
//! Git only cares that `index.lock` exists. Ours is a link to a name, which is made in one step, so it can be told from
//! any lock of the user's. It outlasts a crash on purpose: nobody should commit from a half-written checkout.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::PathBuf;

use crate::pure::domain::TaskId;
use crate::system::git::{Checkout, Git, Repository, locks};
use crate::system::workspace::TaskContext;

const PREFIX: &str = "bgsup-is-merging-";

/// A checkout whose lock a task has taken. Only such a one is written to. Dropping it does not [`release`] the lock.
pub struct LockedCheckout {
    pub checkout: Checkout,
    pub git: Git,
    pub files: MoveFiles,
    /// For a file that is removed, and may have been the user's.
    pub rescue_dir: PathBuf,
}

impl LockedCheckout {
    /// `None` if somebody else has the lock.
    pub fn take(checkout: &Checkout, context: &TaskContext) -> io::Result<Option<LockedCheckout>> {
        let task = context.task.id;
        let has_it = match std::os::unix::fs::symlink(format!("{PREFIX}{task}"), checkout.index_lock()) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => owner(checkout) == Some(task),
            made => made.map(|()| true)?,
        };
        Ok(has_it.then(|| LockedCheckout {
            checkout: checkout.clone(),
            git: context.git_in(&checkout.dir),
            files: MoveFiles::of(checkout, task),
            rescue_dir: context.project.rescue_dir(task),
        }))
    }
}

/// What a task's move keeps beside a checkout's index: a copy of that, and the mark that writing has begun.
pub struct MoveFiles(PathBuf);

impl MoveFiles {
    pub fn of(checkout: &Checkout, task: TaskId) -> MoveFiles {
        MoveFiles(checkout.git_dir.join(format!("bgsup-{task}")))
    }

    pub fn path(&self, ending: &str) -> PathBuf {
        self.0.with_added_extension(ending)
    }

    pub fn was_writing(&self) -> bool {
        self.path("writing").exists()
    }

    pub fn remove(&self) -> io::Result<()> {
        ["index.lock", "index", "writing"].iter().try_for_each(|ending| locks::remove(&self.path(ending)))
    }
}

/// The task that has the lock, if it is ours.
pub fn owner(checkout: &Checkout) -> Option<TaskId> {
    fs::read_link(checkout.index_lock()).ok()?.to_str()?.strip_prefix(PREFIX)?.parse().ok()
}

/// Lets go of the locks of these tasks, in every checkout.
pub fn release(repository: &Repository, of: impl Fn(TaskId) -> bool) -> io::Result<()> {
    for checkout in repository.checkouts() {
        if owner(&checkout).is_some_and(&of) {
            fs::remove_file(checkout.index_lock())?;
        }
    }
    Ok(())
}

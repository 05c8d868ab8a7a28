//! A checkout's index lock, taken so that it names its owner.
//!
//! Git only cares that `index.lock` exists. Ours is a link to a name, which is made in one step, so it can be told from
//! any lock of the user's. It outlasts a crash on purpose: nobody should commit from a half-written checkout.

use std::fs;
use std::io::{self, ErrorKind};

use crate::pure::domain::TaskId;
use crate::system::git::{Checkout, Repository};

const PREFIX: &str = "bgsup-is-merging-";

/// Says whether the task has the lock now.
pub fn take(checkout: &Checkout, task: TaskId) -> io::Result<bool> {
    match std::os::unix::fs::symlink(format!("{PREFIX}{task}"), checkout.index_lock()) {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(owner(checkout) == Some(task)),
        Err(error) => Err(error),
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

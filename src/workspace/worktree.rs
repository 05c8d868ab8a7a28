//! Git worktrees and branches, as bgsup uses them.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Result, bail};

use crate::git::{self, Git};

/// Git does not expect worktrees to be added, removed and merged into from several processes at once.
pub fn lock() -> MutexGuard<'static, ()> {
    static REPOSITORY: Mutex<()> = Mutex::new(());
    REPOSITORY.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Checks out `branch` at `dir`, starting it at `commit` if it does not exist. A worktree already there is kept.
pub fn add(repository: &Git, dir: &Path, branch: &str, commit: &str) -> Result<()> {
    let _alone = lock();
    if dir.join(".git").exists() {
        return Ok(());
    }
    if repository.tip(branch).is_none() {
        repository.run(["branch", "--no-track", branch, commit])?;
    }
    // `--force` takes over the registration of a worktree that was deleted by hand.
    repository.run(["worktree", "add", "--quiet", "--force", &dir.to_string_lossy(), branch]).map(drop)
}

/// Removes a worktree, whatever it holds, and with `branch` that branch too.
pub fn remove(repository: &Git, dir: &Path, branch: Option<&str>) -> Result<()> {
    let _alone = lock();
    if let Err(error) = repository.run(["worktree", "remove", "--force", &dir.to_string_lossy()])
        && dir.exists()
    {
        return Err(error);
    }
    // The branch stays if the user has it checked out.
    if let Some(branch) = branch {
        let _ = repository.run(["branch", "--delete", "--force", branch]);
    }
    Ok(())
}

/// Moves a worktree whose work is all committed. What `setup` left there stays, unless it is in the way.
pub fn reset(dir: &Path, commit: &str) -> Result<()> {
    let reset = |mode| Git::at(dir).run(["reset", "--quiet", mode, "--no-recurse-submodules", commit]);
    reset("--keep").or_else(|_| reset("--hard")).map(drop)
}

/// The tree of `tip` with the changes from `base` to `commit`, and the files that conflict in it.
pub fn merge_tree(git: &Git, base: &str, tip: &str, commit: &str) -> Result<(String, Vec<String>)> {
    // Both sides as children of `base`, so that exactly the reviewed changes are merged, whatever the history.
    let [ours, theirs] = [tip, commit].map(|side| git.commit_tree(&git.tree_of(side)?, &[base], side));
    let output =
        git.output(["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", &ours?, &theirs?], "")?;
    let mut entries = git::split(&String::from_utf8_lossy(&output.stdout)).into_iter();
    match (output.status.code(), entries.next()) {
        (Some(0 | 1), Some(tree)) => Ok((tree, entries.collect())),
        _ => bail!(
            "git cannot merge (bgsup needs git 2.38 or later): {}",
            crate::text::last_lines(&String::from_utf8_lossy(&output.stderr), 3)
        ),
    }
}

/// The worktree that has `branch` checked out.
pub fn checkout_of(git: &Git, branch: &str) -> Result<Option<PathBuf>> {
    let list = git.run(["worktree", "list", "--porcelain", "-z"])?;
    let entry =
        list.split("\0\0").find(|entry| entry.split('\0').any(|line| line == format!("branch refs/heads/{branch}")));
    Ok(entry
        .and_then(|entry| entry.split('\0').next()?.strip_prefix("worktree "))
        .map(PathBuf::from)
        .filter(|dir| dir.is_dir()))
}

/// Copies the ignored files that `.worktreeinclude` names, such as `.env`.
pub fn copy_included(from: &Path, to: &Path) -> Result<()> {
    if !from.join(".worktreeinclude").is_file() {
        return Ok(());
    }
    let git = Git::at(from);
    let named = git::split(&git.run(["ls-files", "-z", "--others", "--ignored", "--exclude-from=.worktreeinclude"])?);
    for (source, target) in git.ignored(&named).iter().map(|path| (from.join(path), to.join(path))) {
        target.parent().map(fs::create_dir_all).transpose()?;
        match fs::read_link(&source) {
            _ if target.symlink_metadata().is_ok() => {}
            Ok(link) => std::os::unix::fs::symlink(link, target)?,
            Err(_) if source.is_file() => drop(fs::copy(source, target)?),
            Err(_) => {}
        }
    }
    Ok(())
}

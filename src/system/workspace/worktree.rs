//! Builds and removes worktrees. Either may be killed at any point, and is then simply done again.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jiff::Timestamp;

use super::{TaskContext, side_by_side};
use crate::pure::domain::{BranchName, CommitId};
use crate::system::git::{self, Checkout, Registration, Repository, locks};
use crate::system::project::Project;

const INCLUDE: &str = ".worktreeinclude";
const NO_WORKTREE: &str = "the files cannot be checked out. If this repository can have no second checkout, as with \
                           git-crypt, end the task and use `bgsup run --here`";

impl TaskContext {
    /// Makes the task's worktree afresh, whatever is at its path. Says what it had to leave out.
    pub fn build(&self) -> Result<Vec<String>> {
        let dir = self.dir()?;
        let commit = self.latest_work()?;
        let commit = commit.as_ref().unwrap_or(&self.worktree()?.base);
        self.remove_worktree()?;
        self.forget_old_checks()?;

        self.register(dir, commit)?;
        self.set_branch(commit)?;
        let git = self.git_in(dir).giving_way();
        let (filled, left_behind) = side_by_side(
            || git.run(["read-tree", "--reset", "-u", commit]),
            || self.note_users_branches().and_then(|()| self.left_behind()),
        );
        if let Err(error) = filled {
            // It may have filled the disk, where the journal needs room to say so.
            self.remove_worktree()?;
            let is_refused = error.is::<git::Refusal>() && !error.is::<git::DiskFull>();
            return Err(if is_refused { error.context(NO_WORKTREE) } else { error });
        }

        let checkout = self.source_checkout();
        let included = self.copy_included(checkout, dir).context("cannot copy what .worktreeinclude names")?;
        // A build that was copied has to stay older than the sources. A reviewer's index is never saved.
        if included.is_empty() && !self.task.is_reviewer() {
            git.backdate_files()?;
        }
        self.note_brought(included)?;
        self.copy_agent_files().context("cannot copy the project's files for agents")?;
        Ok(left_behind?.into_iter().chain(self.clone_submodules(checkout, dir, commit)?).collect())
    }

    /// Registering is quick and checking out is not. Apart, neither keeps another task's git waiting.
    pub(super) fn register(&self, dir: &Path, commit: &CommitId) -> Result<()> {
        let add = ["worktree", "add", "--quiet", "--detach", "--no-checkout"].map(AsRef::as_ref);
        self.git().run(add.into_iter().chain([dir.as_os_str(), commit.as_ref()])).map(drop)
    }

    /// The user's checkout that the task came from, or the main one if that has gone.
    pub(super) fn source_checkout(&self) -> &Path {
        let own = &self.task.spec.place.dir;
        if own.is_dir() { own } else { &self.project.root }
    }

    /// The newest commit that has the task's work, without looking at its worktree.
    pub(super) fn latest_work(&self) -> Result<Option<CommitId>> {
        let git = self.git();
        let worktree = self.worktree()?;
        let tip = git.tip(&worktree.branch)?;
        match (&worktree.checkpoint, tip) {
            (Some(checkpoint), tip) if tip.is_none() || tip == checkpoint.tip => Ok(Some(checkpoint.commit.clone())),
            (_, Some(tip)) => Ok(Some(tip)),
            (_, None) if self.task.turns > 0 => git.commit(&self.task_ref("work")),
            (_, None) => Ok(None),
        }
    }

    pub(super) fn is_checked_out(&self, branch: &BranchName) -> Result<bool> {
        // A worktree that is half made or half removed is on none.
        let is_on_it = |checkout: &Checkout| {
            checkout.branch(&self.git_in(&checkout.dir)).is_ok_and(|on| on.as_ref() == Some(branch))
        };
        Ok(self.repository()?.checkouts().iter().any(is_on_it))
    }

    fn remove_worktree(&self) -> Result<()> {
        Ok(delete(&self.discard_worktree()?)?)
    }

    /// Takes the worktree out of the repository, and gives the place of its files, which are still to be deleted.
    pub fn discard_worktree(&self) -> Result<PathBuf> {
        let trash = unregister(&self.project, self.dir()?)?;
        delete(&self.project.beside_worktree(self.task.id))?;
        Ok(trash)
    }

    /// Moves a folder that is in the way, and that the journal does not know for debris, among the rescued files.
    pub(super) fn move_out_of_the_way(&self, dir: &Path) -> Result<()> {
        if fs::read_dir(dir).is_ok_and(|mut entries| entries.next().is_some()) {
            let rescue_dir = self.project.rescue_dir(self.task.id);
            fs::create_dir_all(&rescue_dir)?;
            let place = tempfile::Builder::new().prefix("earlier-worktree-").tempdir_in(rescue_dir)?.keep();
            fs::rename(dir, &place)?;
            // It fails for a repository of its own, whose `.git` is a folder and stays.
            let _ = locks::remove(&place.join(".git"));
        }
        Ok(())
    }

    /// Removes the locks that a killed git, ours or the agent's, has left in the task's own worktree.
    pub(super) fn unlock_worktree(&self) -> Result<()> {
        if let Some(checkout) = Checkout::at(self.dir()?)
            && self.task.turn.is_none()
        {
            locks::remove_when_abandoned(&locks::under(&checkout.git_dir), || checkout.has_writer())?;
        }
        Ok(())
    }

    /// For a turn in a worktree, which may be ended while the agent's git holds a lock that all checkouts share.
    pub fn note_agents_locks(&self) -> Result<Option<locks::Note>> {
        let Some(worktree) = self.state.host(&self.task).worktree() else { return Ok(None) };
        let refs = [&worktree.branch.reference(), "refs/stash", "packed-refs"];
        Ok(Some(self.project.notes().write(&self.repository()?, &refs, Vec::new())?))
    }

    /// Gives the paths of those that it has copied.
    fn copy_included(&self, from: &Path, to: &Path) -> Result<Vec<PathBuf>> {
        let mut missing = self.included(from)?;
        missing.retain(|path| to.join(path).symlink_metadata().is_err());
        for path in &missing {
            copy(&from.join(path), &to.join(path))?;
        }
        Ok(missing)
    }

    /// The ignored files of a checkout that its `.worktreeinclude` names, such as `.env`.
    pub(super) fn included(&self, from: &Path) -> Result<Vec<PathBuf>> {
        if !from.join(INCLUDE).is_file() {
            return Ok(Vec::new());
        }
        let git = self.git_in(from);
        let named = git.paths(["ls-files", "-z", "--others", "--ignored", "--exclude-from", INCLUDE])?;
        if named.is_empty() {
            return Ok(named);
        }
        let ignored = git.output(["check-ignore", "-z", "--stdin"], &git::list(&named))?;
        if ignored.status.code() > Some(1) {
            return Err(git.refusal(&ignored));
        }
        Ok(git::entries(&ignored.stdout).map(git::path).collect())
    }
}

/// Renames a worktree away, so that no half of it can pass for the whole, and removes its registration. Gives the
/// place to delete.
pub fn unregister(project: &Project, dir: &Path) -> Result<PathBuf> {
    let name = dir.file_name().unwrap_or_default().display();
    let trash = project.scratch().join(format!("{name}-{}", Timestamp::now().as_nanosecond()));
    if let Err(error) = fs::rename(dir, &trash)
        && error.kind() != ErrorKind::NotFound
    {
        return Err(error).with_context(|| format!("cannot remove {}", dir.display()));
    }
    for Registration { git_dir, dir: named } in project.repository().iter().flat_map(Repository::registrations) {
        let is_ours = match named {
            Some(named) => is_same_place(&named, dir),
            None => git_dir.file_name() == dir.file_name(),
        };
        if is_ours {
            // Git passes over a registration that lacks this file, and stops at one that lacks others.
            locks::remove(&git_dir.join("gitdir"))?;
            delete(&git_dir)?;
        }
    }
    Ok(trash)
}

/// Copies a file or a link, making the folders on the way. The file system may clone it.
///
/// A file keeps its time, by which a build tool tells what is out of date.
pub fn copy(from: &Path, to: &Path) -> io::Result<()> {
    if let Some(folder) = to.parent() {
        fs::create_dir_all(folder)?;
    }
    locks::remove(to)?;
    match fs::read_link(from) {
        Ok(link) => std::os::unix::fs::symlink(link, to),
        Err(_) if from.is_file() => {
            fs::copy(from, to)?;
            fs::File::open(to)?.set_modified(from.metadata()?.modified()?)
        }
        Err(_) => Ok(()),
    }
}

/// Deletes a folder if it is there, even where a tool has made parts of it read-only.
pub fn delete(dir: &Path) -> io::Result<()> {
    match fs::remove_dir_all(dir) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            let folders = walkdir::WalkDir::new(dir).into_iter().flatten().filter(|entry| entry.file_type().is_dir());
            for folder in folders {
                fs::set_permissions(folder.path(), fs::Permissions::from_mode(0o700))?;
            }
            fs::remove_dir_all(dir)
        }
        deleted => deleted,
    }
}

/// Ties a worktree to its repository again after either has moved.
pub fn relink(repository: &Repository, dir: &Path) -> io::Result<()> {
    let Some(link) = Checkout::link(dir) else { return Ok(()) };
    let git_dir = repository.git_dir.join("worktrees").join(link.file_name().unwrap_or_default());
    let way_back = fs::read_to_string(git_dir.join("gitdir")).unwrap_or_default();
    let is_tied = is_same_place(&link, &git_dir) && git_dir.join(way_back.trim_end()).exists();
    if is_tied || !git_dir.is_dir() {
        return Ok(());
    }
    let line = |prefix: &str, path: PathBuf| [prefix.as_bytes(), path.as_os_str().as_bytes(), b"\n"].concat();
    fs::write(git_dir.join("gitdir"), line("", dir.canonicalize()?.join(".git")))?;
    fs::write(dir.join(".git"), line("gitdir: ", git_dir))
}

/// Whether two paths name one entry of one folder. The entry need not exist.
fn is_same_place(one: &Path, other: &Path) -> bool {
    let folder = |path: &Path| path.parent()?.canonicalize().ok();
    one.file_name() == other.file_name() && folder(one).is_some() && folder(one) == folder(other)
}

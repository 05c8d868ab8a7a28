//! Repositories inside a worktree: the submodules that it is given, and those whose changes no commit of it has.
//!
//! A submodule is cloned from the user's checkout. That needs no network, finds commits that were never pushed, and
//! leaves no link that a move of the repository would break.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{TaskContext, deliverable, worktree};
use crate::pure::domain::CommitId;
use crate::system::git;

/// A repository inside a worktree that holds changes.
pub struct Nested {
    pub path: String,
    pub is_submodule: bool,
}

impl TaskContext {
    /// Gives `dir`, which is at `commit`, the submodules that `source` has. Says which it could not.
    pub(super) fn clone_submodules(&self, source: &Path, dir: &Path, commit: &CommitId) -> Result<Vec<String>> {
        let mut remarks = Vec::new();
        if dir.join(".gitmodules").is_file() {
            for (path, commit) in self.submodules(dir, commit)? {
                remarks.extend(self.clone_submodule(&source.join(&path), &dir.join(&path), &commit)?);
            }
        }
        Ok(remarks)
    }

    pub(super) fn clone_submodule(&self, source: &Path, dir: &Path, commit: &CommitId) -> Result<Vec<String>> {
        if !source.join(".git").exists() || !dir.is_dir() {
            return Ok(Vec::new());
        }
        let theirs = self.git_in(source);
        if theirs.commit(commit)?.is_none() {
            let remark =
                format!("{} lacks the commit {}, so that submodule is left empty.", source.display(), commit.short());
            return Ok(vec![remark]);
        }

        let draft = tempfile::tempdir_in(self.project.scratch())?;
        let git = self.git_in(draft.path());
        let clone = ["-c", "protocol.file.allow=always", "clone", "--quiet", "--no-checkout", "--origin=origin"];
        git.run(clone.map(AsRef::as_ref).into_iter().chain([source.as_os_str(), ".".as_ref()]))?;
        git.run(["checkout", "--quiet", "--detach", commit])?;
        if let Some(url) = theirs.query(["config", "remote.origin.url"])? {
            git.run(["config", "remote.origin.url", &url])?;
        }
        let remarks = self.clone_submodules(source, draft.path(), commit)?;
        fs::set_permissions(draft.path(), fs::metadata(dir)?.permissions())?;
        fs::rename(draft.path(), dir)?;
        Ok(remarks)
    }

    /// Brings the submodules whose commits differ along. Left behind, they would read as the agent's change.
    pub(super) fn move_submodules(&self, from: &CommitId, to: &CommitId) -> Result<()> {
        self.refuse_foreign_repositories(self.dir()?)?;
        for change in self.git().differences(from, to)?.into_iter().filter(|change| change.is_submodule) {
            let dir = self.dir()?.join(&change.path);
            if dir.join(".git").exists() {
                let inner = self.git_in(&dir);
                if inner.resolve("HEAD")? != change.old || self.has_own_work(&dir, change.old.clone())? {
                    continue;
                }
                let trash = tempfile::tempdir_in(self.project.scratch())?;
                fs::rename(&dir, trash.path().join("submodule"))?;
                worktree::delete(trash.path())?;
            }

            if let Some(commit) = change.new
                && !dir.is_file()
                && deliverable::walk(&dir).next().is_none()
            {
                fs::create_dir_all(&dir)?;
                self.clone_submodule(&self.source_checkout().join(&change.path), &dir, &commit.into())?;
            }
        }
        Ok(())
    }

    pub(super) fn submodules(&self, dir: &Path, commit: &CommitId) -> Result<Vec<(PathBuf, CommitId)>> {
        let listed = self.git_in(dir).bytes(["ls-tree", "-r", "-z", commit], b"")?;
        let submodule = |entry: &[u8]| {
            let rest = entry.strip_prefix(b"160000 commit ")?;
            let (commit, path) = rest.split_at(rest.iter().position(|byte| *byte == b'\t')?);
            Some((git::path(&path[1..]), str::from_utf8(commit).ok()?.into()))
        };
        Ok(git::entries(&listed).filter_map(submodule).collect())
    }

    /// The paths of the submodules in a checkout that have been cloned, and of those inside them.
    pub(super) fn cloned_submodules(&self, dir: &Path) -> Result<Vec<PathBuf>> {
        let mut cloned = Vec::new();
        if dir.join(".gitmodules").is_file() {
            for (path, _) in self.submodules(dir, &"HEAD".into())? {
                if dir.join(&path).join(".git").exists() {
                    self.refuse_if_foreign(&dir.join(&path))?;
                    cloned.extend(self.cloned_submodules(&dir.join(&path))?.iter().map(|inner| path.join(inner)));
                    cloned.push(path);
                }
            }
        }
        Ok(cloned)
    }

    pub(super) fn nested_with_changes(&self) -> Result<Vec<Nested>> {
        let dir = self.dir()?;
        self.refuse_foreign_repositories(dir)?;
        let git = self.git_in_workspace()?;
        let listed = git.bytes(["ls-files", "-z", "--stage", "--others", "--exclude-standard"], b"")?;
        let repositories = git::entries(&listed).filter_map(|entry| match entry.strip_prefix(b"160000 ") {
            Some(link) => link.splitn(2, |byte| *byte == b'\t').nth(1),
            None => entry.strip_suffix(b"/"),
        });

        let mut found = Vec::new();
        for path in repositories.map(git::path) {
            let name = path.to_string_lossy().into_owned();
            let declared = ["config", "--file", ".gitmodules", "--fixed-value", "--get-regexp", r"\.path$", &name];
            let is_submodule = git.query(declared)?.is_some();
            let inner = dir.join(&path);
            let has_changes = if inner.join(".git").exists() {
                !is_submodule
                    || self.has_own_work(&inner, git.resolve(&format!("{}:{name}", self.worktree()?.base))?)?
            } else {
                deliverable::walk(&inner).next().is_some()
            };
            if has_changes {
                found.push(Nested { path: name, is_submodule });
            }
        }
        Ok(found)
    }

    /// Whether a submodule has uncommitted changes, or a commit or a stash that may exist nowhere else.
    fn has_own_work(&self, dir: &Path, recorded: Option<String>) -> Result<bool> {
        self.refuse_if_foreign(dir)?;
        let inner = self.git_in(dir);
        if !inner.is_as_committed()? {
            return Ok(true);
        }
        let unshared = ["rev-list", "-1", "--ignore-missing", "--all", "--not", "--remotes", "--tags"];
        Ok(!inner.run(unshared.into_iter().chain(recorded.as_deref()))?.is_empty())
    }
}

//! Measures changes by recording a directory as a git tree, without touching its index or any branch.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::{TaskContext, placeholders, side_by_side};
use crate::pure::domain::{Change, TreeId};
use crate::system::git::{self, Git};
use crate::system::os;

/// Outside a repository nothing says what to ignore, so a directory larger than this is not measured.
const MOST_FILES: usize = 20_000;
const MOST_BYTES: u64 = 500 << 20;

const INDEX: &str = "index";

/// A file over this size is a surprise, unless the report names it.
pub const LARGE: u64 = 5_000_000;

/// Whatever the user's config says of diffs.
pub const DIFF: [&str; 7] = [
    "diff",
    "--no-ext-diff",
    "--no-textconv",
    "--no-color",
    "--no-relative",
    "--ignore-submodules=none",
    "--submodule=short",
];

/// Everything in a checkout that git does not ignore.
pub struct Snapshot {
    pub tree: TreeId,
    /// Why some files could not be read, and are left as the index had them.
    pub gap: Option<anyhow::Error>,
    /// Copies of the user's ignored files that git would have taken, and that the tree lacks.
    pub withheld: Vec<PathBuf>,
    /// Works on the index that the tree was written from.
    pub git: Git,
    store: Store,
    /// It holds that index.
    scratch: TempDir,
}

/// Where a directory's trees are kept.
enum Store {
    /// In the repository that watches it, which has this index for it.
    Repository(PathBuf),
    /// Among the project's state.
    Private,
}

impl Snapshot {
    pub fn is_in_repository(&self) -> bool {
        matches!(self.store, Store::Repository(_))
    }

    /// Gives the checkout the snapshot's index, under git's lock. A `git reset` would read its files once more.
    pub fn stage_in(self, checkout: &git::Checkout) -> Result<()> {
        let lock = checkout.index_lock();
        fs::File::create_new(&lock).with_context(|| format!("cannot create {}", lock.display()))?;
        let copied = git::copy_index(&self.scratch.path().join(INDEX), &lock);
        if let Err(error) = copied.and_then(|()| fs::rename(&lock, checkout.index())) {
            git::locks::remove(&lock)?;
            return Err(error.into());
        }
        Ok(())
    }
}

impl TaskContext {
    fn store(&self, dir: &Path) -> Result<Store> {
        let git = self.git_in(dir);
        if self.project.git_dir.is_none() || !dir.is_dir() {
            return Ok(Store::Private);
        }
        if dir.starts_with(self.project.state.join("worktrees")) {
            let checkout = git::Checkout::at(dir).with_context(|| format!("{} is no worktree", dir.display()))?;
            return Ok(Store::Repository(checkout.index()));
        }
        // The user may have chosen to work in place where git will not: in a bare repository, or one that it refuses.
        let answer =
            git.output(["rev-parse", "--path-format=absolute", "--git-path", "index", "--show-toplevel"], b"")?;
        let index = answer.stdout.split(|byte| *byte == b'\n').next().map(git::path);
        match index {
            Some(index) if answer.status.success() => {
                let is_ignored = !dir.join(".git").exists() && git.query(["check-ignore", "--quiet", "."])?.is_some();
                Ok(if is_ignored { Store::Private } else { Store::Repository(index) })
            }
            _ => Ok(Store::Private),
        }
    }

    pub(super) fn is_measured_in_repository(&self) -> Result<bool> {
        Ok(matches!(self.store(self.dir()?)?, Store::Repository(_)))
    }

    /// The folder that the paths in its trees start from.
    pub(super) fn top(&self) -> Result<PathBuf> {
        let dir = self.dir()?;
        if self.state.host(&self.task).worktree().is_some() || !self.is_measured_in_repository()? {
            return Ok(dir.into());
        }
        Ok(self.git_in(dir).run(["rev-parse", "--show-toplevel"])?.into())
    }

    /// Git for the trees of a directory.
    pub(super) fn git_for_trees(&self, dir: &Path) -> Result<Git> {
        self.git_for(&self.store(dir)?, dir)
    }

    fn git_for(&self, store: &Store, dir: &Path) -> Result<Git> {
        if let Store::Repository(_) = store {
            return Ok(self.git_in(dir));
        }
        let private = self.project.state.join("snapshots.git");
        if !private.exists() {
            // It appears whole or not at all, and of two tasks that make it at once, either's will do.
            let draft = tempfile::tempdir_in(self.project.scratch())?;
            self.git_in(draft.path()).run(["init", "--quiet", "--bare"])?;
            if let Err(error) = fs::rename(draft.path(), &private)
                && !private.exists()
            {
                return Err(error.into());
            }
        }
        Ok(self.git_in(dir).with("GIT_DIR", private).with("GIT_WORK_TREE", dir))
    }

    /// Of the whole checkout around `dir`. `None` outside a repository, if the directory is too large.
    pub(super) fn measure(&self, dir: &Path) -> Result<Option<Snapshot>> {
        self.refuse_foreign_repositories(dir)?;
        let store = self.store(dir)?;
        let scratch = tempfile::tempdir_in(self.project.scratch())?;
        let index = scratch.path().join(INDEX);
        match &store {
            Store::Repository(own) => git::copy_index(own, &index)?,
            Store::Private if is_small(dir) => {}
            Store::Private => return Ok(None),
        }

        let git = self.git_for(&store, dir)?.with("GIT_INDEX_FILE", index);
        let owner = self.host();
        let is_worktree = owner.task.worktree().is_some() && owner.dir()? == dir;
        let is_users = !dir.starts_with(self.project.state.join("worktrees"));
        // The user's own marks are there to keep their local changes out.
        if !is_users {
            git.stop_overlooking()?;
        }
        let large = if is_users { add_stand_ins(&git, scratch.path())? } else { Vec::new() };
        let exceptions = large.iter().map(|path| [b":(top,exclude,literal)", path.as_os_str().as_bytes()].concat());
        let placeholders = placeholders::in_checkout(dir);
        let placeholders = placeholders.iter().filter_map(|path| path.strip_prefix(dir).ok());
        let placeholders = placeholders.map(|path| [b":(exclude,literal)", path.as_os_str().as_bytes()].concat());
        let pathspecs: Vec<_> = [b":/".to_vec()].into_iter().chain(exceptions).chain(placeholders).collect();
        let add = ["add", "--all", "--ignore-errors", "--sparse", "--pathspec-from-file=-", "--pathspec-file-nul"];
        let added = git.output(add, &pathspecs.join(&0))?;
        let gap = match added.status.code() {
            Some(0) => None,
            Some(1) => Some(git.refusal(&added)),
            _ => return Err(git.refusal(&added)),
        };
        let withheld = if is_worktree { owner.withhold_copies(&git)? } else { Vec::new() };
        Ok(Some(Snapshot { tree: git.run(["write-tree"])?.into(), gap, withheld, git, store, scratch }))
    }

    /// Of the worktree that the task works in.
    pub(super) fn snapshot(&self) -> Result<Snapshot> {
        self.measure(self.dir()?)?.context("the worktree cannot be read")
    }

    /// The tree of a worktree that has nothing but its last commit. That is told in half the time of a snapshot.
    pub(super) fn tree_if_clean(&self, git: &Git) -> Result<Option<TreeId>> {
        let has_worktree = self.task.worktree().is_some() && !self.is_lost();
        self.refuse_foreign_repositories(self.dir()?)?;
        if !has_worktree {
            return Ok(None);
        }
        let (overlooked, seems_clean) = side_by_side(|| git.overlooked_files(), || git.is_as_committed());
        if !seems_clean? || !overlooked?.is_empty() {
            return Ok(None);
        }
        git.head()?.map(|head| git.tree_of(&head)).transpose()
    }

    /// Of the task's directory. `None` where that cannot be measured.
    pub fn current_tree(&self) -> Result<Option<TreeId>> {
        if let Some(tree) = self.tree_if_clean(&self.git_in_workspace()?)? {
            return Ok(Some(tree));
        }
        let workspace = self.workspace()?;
        if workspace.base().is_none() {
            return Ok(None);
        }
        Ok(self.measure(&workspace.dir)?.map(|snapshot| snapshot.tree))
    }

    /// The tree of a directory, under the task's ref of this name.
    pub(super) fn held_tree(&self, dir: &Path, name: &str) -> Result<Option<TreeId>> {
        let Some(snapshot) = self.measure(dir)? else { return Ok(None) };
        self.hold_tree(&snapshot, name, &snapshot.tree)?;
        Ok(Some(snapshot.tree))
    }

    /// Holds a tree that lies where the snapshot's does. The private store is never collected, so it needs no refs.
    pub(super) fn hold_tree(&self, snapshot: &Snapshot, name: &str, tree: &TreeId) -> Result<()> {
        match snapshot.store {
            Store::Repository(_) => snapshot.git.hold(&self.task_ref(name), tree, snapshot.git.head()?.as_ref()),
            Store::Private => Ok(()),
        }
    }

    /// With paths from the task's directory, which may be a subfolder of the checkout.
    pub(super) fn changes(&self, from: &str, to: &str) -> Result<Vec<Change>> {
        let dir = self.dir()?;
        let git = self.git_for_trees(dir)?;
        let folder = if dir.join(".git").exists() { String::new() } else { git.run(["rev-parse", "--show-prefix"])? };
        let from_dir = |path: &Path| match path.strip_prefix(&folder) {
            Ok(inside) => inside.to_owned(),
            Err(_) => Path::new(&"../".repeat(folder.matches('/').count())).join(path),
        };

        // As in the review's diff, the lines of a file that is too large to show are not counted.
        let largest = format!("core.bigFileThreshold={}", crate::pure::limits::REVIEWED_FILE);
        let form = ["--numstat", "-z", "--find-renames", from, to];
        let stats = git.bytes(["-c", &largest].into_iter().chain(DIFF).chain(form), b"")?;
        let mut entries = git::entries(&stats);
        let mut changes = Vec::new();
        while let Some(entry) = entries.next() {
            let [added, removed, path] = entry.splitn(3, |byte| *byte == b'\t').collect::<Vec<_>>()[..] else {
                continue;
            };
            // A rename has no path in its entry: the next two entries are the old one and the new one.
            let (old, path) =
                if path.is_empty() { (entries.next(), entries.next().unwrap_or_default()) } else { (None, path) };
            let path = from_dir(&git::path(path));
            let name: String = path.to_string_lossy().into();
            if let Some(old) = old {
                let old = from_dir(&git::path(old)).to_string_lossy().into();
                changes.push(Change { path: old, moved_to: Some(name.clone()), ..Change::default() });
            }

            let file = fs::symlink_metadata(dir.join(&path)).ok().filter(|found| found.is_file());
            let is_binary = added == b"-";
            let count = |digits| String::from_utf8_lossy(digits).parse().unwrap_or(0);
            changes.push(Change {
                path: name,
                added: count(added),
                removed: count(removed),
                bytes: file.map(|file| file.len()).filter(|size| is_binary || *size > LARGE),
                moved_to: None,
            });
        }
        Ok(changes)
    }
}

/// Enters each large untracked file into the index as a line with its size and time, so that a change to it shows and
/// the repository does not have to store it. Gives their paths from the top.
fn add_stand_ins(git: &Git, scratch: &Path) -> Result<Vec<PathBuf>> {
    let top = PathBuf::from(git.run(["rev-parse", "--show-toplevel"])?);
    let mut large = git.paths(["ls-files", "-z", "--others", "--exclude-standard", "--full-name", ":/"])?;
    large.retain(|path| top.join(path).symlink_metadata().is_ok_and(|found| found.len() > LARGE));
    if large.is_empty() {
        return Ok(large);
    }

    let mut stand_ins = String::new();
    for (number, path) in large.iter().enumerate() {
        let file = scratch.join(number.to_string());
        let stamp = os::stamp(&top.join(path)).unwrap_or_default();
        fs::write(&file, format!("A large untracked file, which is not stored. Its size and time: {stamp}\n"))?;
        stand_ins += &format!("{}\n", file.display());
    }
    let blobs = git.bytes(["hash-object", "-w", "--no-filters", "--stdin-paths"], stand_ins.as_bytes())?;
    let entries = blobs.split(|byte| *byte == b'\n').zip(&large);
    let entries =
        entries.flat_map(|(blob, path)| [b"100644 ", blob, b"\t", path.as_os_str().as_bytes(), b"\0"].concat());
    git.bytes(["update-index", "-z", "--index-info"], &entries.collect::<Vec<_>>())?;
    Ok(large)
}

fn is_small(dir: &Path) -> bool {
    let mut bytes = 0;
    for (count, path) in super::deliverable::walk(dir).enumerate() {
        bytes += fs::symlink_metadata(path).map_or(0, |found| found.len());
        if count >= MOST_FILES || bytes >= MOST_BYTES {
            return false;
        }
    }
    true
}

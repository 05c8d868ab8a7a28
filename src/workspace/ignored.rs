//! Source files that the agent wrote and git ignores. No merge carries them, so no check may rely on them.
//!
//! They are never written into git, since an ignored file may well be a secret.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::deliverable::{self, Presence};
use super::{TaskContext, worktree};
use crate::git::{self, locks};

/// Folders of dependencies, builds and caches, beside those whose names begin with a dot.
const GENERATED: &str = "node_modules bower_components jspm_packages venv env virtualenv site-packages vendor deps \
    third_party Pods Carthage DerivedData dist dist-newstyle build _build out output target bin obj zig-out gen \
    generated __generated__ __pycache__ coverage htmlcov _site storybook-static cache tmp temp log logs";

/// A list of the ignored files that `setup`, `.worktreeinclude` or the checks brought.
const BROUGHT: &str = "brought";
/// While the checks run: lists of the ignored files that were there and of those set aside, and the folder for these.
const PRESENT: &str = "present";
const SET_ASIDE: &str = "set-aside";
const FILES: &str = "files";

impl TaskContext {
    /// The agent's ignored files of a kind that the repository tracks, deliverables apart.
    pub(super) fn ignored_sources(&self) -> Result<Vec<PathBuf>> {
        let Some(brought) = self.read_list(BROUGHT)? else {
            // In a worktree of format 1, nothing says whose they are.
            return self.note_brought().map(|()| Vec::new());
        };
        let mut files: Vec<_> = self.ignored_files()?.difference(&brought).cloned().collect();
        if files.is_empty() {
            return Ok(files);
        }
        let tracked = self.git_in_workspace()?.paths(["ls-files", "-z"])?;
        let kinds: HashSet<_> = tracked.iter().map(|path| kind(path)).collect();
        let is_delivered = deliverable::among(&self.probe(self.dir()?));
        files.retain(|path| kinds.contains(&kind(path)) && !is_delivered(&path.to_string_lossy()));
        Ok(files)
    }

    /// Those of the deliverables that git ignores.
    pub(super) fn ignored_deliverables(&self, found: &[Presence]) -> Result<Vec<PathBuf>> {
        if !found.iter().any(|presence| matches!(presence, Presence::Found(..))) {
            return Ok(Vec::new());
        }
        let mut ignored =
            self.git_in_workspace()?.paths(["ls-files", "-z", "--others", "--ignored", "--exclude-standard"])?;
        let is_delivered = deliverable::among(found);
        ignored.retain(|path| is_delivered(&path.to_string_lossy()));
        Ok(ignored)
    }

    /// Takes every ignored file that is there now for somebody else's than the agent's.
    pub(super) fn note_brought(&self) -> Result<()> {
        self.write_list(BROUGHT, &self.ignored_files()?)
    }

    pub(super) fn set_ignored_aside(&self) -> Result<()> {
        let files: BTreeSet<_> = self.ignored_sources()?.into_iter().collect();
        let present = self.ignored_files()?;
        self.write_list(PRESENT, &present)?;
        self.write_list(SET_ASIDE, &files)?;
        let aside = self.aside(FILES);
        for path in &files {
            move_file(&self.dir()?.join(path), &aside.join(path))?;
        }
        Ok(())
    }

    /// Ends a run of the checks, whether or not that finished.
    pub fn put_ignored_back(&self) -> Result<()> {
        let Some(files) = self.read_list(SET_ASIDE)? else { return Ok(()) };
        let aside = self.aside(FILES);
        for path in files.iter().filter(|path| aside.join(path).symlink_metadata().is_ok()) {
            move_file(&aside.join(path), &self.dir()?.join(path))?;
        }

        let before = self.read_list(PRESENT)?.unwrap_or_default();
        let mut brought = self.read_list(BROUGHT)?.unwrap_or_default();
        brought.extend(self.ignored_files()?.difference(&before).cloned());
        self.write_list(BROUGHT, &brought)?;
        locks::remove(&self.aside(SET_ASIDE))?;
        Ok(worktree::delete(&aside)?)
    }

    /// Copies the agent's ignored source files out of a worktree that is about to go. Says where to.
    pub(super) fn keep_ignored(&self) -> Result<Option<String>> {
        let (files, kept) = (self.ignored_sources()?, self.project.kept(self.task.id));
        for path in &files {
            worktree::copy(&self.dir()?.join(path), &kept.join(path))?;
        }
        Ok((!files.is_empty()).then(|| format!("its files that git ignores are kept in {}", kept.display())))
    }

    /// The ignored files outside generated folders.
    fn ignored_files(&self) -> Result<BTreeSet<PathBuf>> {
        let dir = self.dir()?;
        let status = ["status", "--porcelain", "-z", "--ignored=matching", "--untracked-files=all", "--no-renames"];
        let listed = self.git_in(dir).bytes(status.into_iter().chain(["--ignore-submodules=all"]), b"")?;

        let mut files = BTreeSet::new();
        for top in git::entries(&listed).filter_map(|entry| entry.strip_prefix(b"!! ")).map(git::path) {
            if top.ancestors().skip(1).any(|folder| folder != Path::new("") && is_generated(&dir.join(folder))) {
                continue;
            }
            let walk = walkdir::WalkDir::new(dir.join(top.components().as_path())).follow_root_links(false).into_iter();
            let entries = walk.filter_entry(|entry| !(entry.file_type().is_dir() && is_generated(entry.path())));
            let found = entries.flatten().filter(|entry| !entry.file_type().is_dir());
            files.extend(found.filter_map(|entry| Some(entry.path().strip_prefix(dir).ok()?.to_owned())));
        }
        Ok(files)
    }

    fn aside(&self, name: &str) -> PathBuf {
        self.project.beside_worktree(self.task.id).join(name)
    }

    fn read_list(&self, name: &str) -> Result<Option<BTreeSet<PathBuf>>> {
        match fs::read(self.aside(name)) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
            read => Ok(Some(git::entries(&read?).map(git::path).collect())),
        }
    }

    fn write_list(&self, name: &str, files: &BTreeSet<PathBuf>) -> Result<()> {
        let draft = self.aside("draft");
        fs::create_dir_all(self.project.beside_worktree(self.task.id))?;
        fs::write(&draft, git::list(files))?;
        Ok(fs::rename(draft, self.aside(name))?)
    }
}

/// A file's extension, or the whole name of one such as `Makefile`.
fn kind(path: &Path) -> Option<&OsStr> {
    path.extension().or(path.file_name())
}

fn is_generated(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let has_usual_name = GENERATED.split_whitespace().any(|usual| usual == name)
        || ["build-", "cmake-build-", "bazel-", "."].iter().any(|start| name.starts_with(start))
        || ["cache", ".egg-info", ".dist-info"].iter().any(|end| name.ends_with(end));
    has_usual_name
        || ["pyvenv.cfg", "CACHEDIR.TAG", "CMakeCache.txt", ".git"].iter().any(|file| folder.join(file).exists())
}

fn move_file(from: &Path, to: &Path) -> std::io::Result<()> {
    to.parent().map(fs::create_dir_all).transpose()?;
    fs::rename(from, to)
}

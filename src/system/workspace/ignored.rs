//! Source files that the agent wrote and git ignores. No merge carries them, so no check may rely on them.
//!
//! They are never written into git, since an ignored file may well be a secret.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::deliverable::{self, Presence};
use super::{TaskContext, worktree};
use crate::pure::domain::Move;
use crate::system::git::{self, locks};

/// Folders of dependencies, builds and caches, beside those whose names begin with a dot.
const GENERATED: &str = "node_modules bower_components jspm_packages venv virtualenv site-packages vendor Pods Carthage \
    DerivedData dist dist-newstyle build _build out target zig-out __generated__ __pycache__ htmlcov _site \
    storybook-static";
/// Names that source folders have too. They count only where git ignores the whole folder.
const GENERATED_IF_IGNORED: &str = "env deps third_party output bin obj gen generated coverage cache tmp temp log logs";

/// A list of the ignored files that `setup` or `.worktreeinclude` brought, and one of the versions that checks wrote.
const BROUGHT: &str = "brought";
const FROM_CHECKS: &str = "from-checks";
/// While the checks run: lists of the ignored files that were there and of those set aside, and the folder for these.
const PRESENT: &str = "present";
const SET_ASIDE: &str = "set-aside";
const FILES: &str = "files";

impl TaskContext {
    /// The agent's ignored files of a kind that the repository tracks, deliverables apart.
    pub(super) fn ignored_sources(&self) -> Result<Vec<PathBuf>> {
        let Some(brought) = self.read_list(BROUGHT)? else {
            // In a worktree of format 1, nothing says whose they are.
            self.note_brought()?;
            return Ok(Vec::new());
        };
        let from_checks = self.read_list(FROM_CHECKS)?.unwrap_or_default();
        let mut files = Vec::new();
        for path in self.ignored_files()?.difference(&brought) {
            if !from_checks.contains(&self.stamped(path)?) {
                files.push(path.clone());
            }
        }
        if files.is_empty() {
            return Ok(files);
        }

        let tracked = self.git_in_workspace()?.paths(["ls-files", "-z"])?;
        let kinds: HashSet<_> = tracked.iter().map(|path| kind(path)).collect();
        // To deliver `src` is to speak of its tracked files.
        let has_tracked = |found: &Presence| match found {
            Presence::Found(place, _) => tracked.iter().any(|file| file.starts_with(place)),
            Presence::Missing(_) | Presence::Outside => false,
        };
        let mut delivered = self.probe(self.dir()?);
        delivered.retain(|found| !has_tracked(found));
        let is_delivered = deliverable::among(&delivered);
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

    /// For a new worktree, which has ignored files only if something has brought them.
    pub(super) fn note_brought_by_setup(&self) -> Result<()> {
        let may_have_ignored = self.settings().setup.is_some()
            || self.source_checkout().join(worktree::INCLUDE).exists()
            || self.task.turns > 0;
        if may_have_ignored {
            return self.note_brought();
        }
        self.write_list(BROUGHT, &BTreeSet::new())
    }

    pub(super) fn set_ignored_aside(&self) -> Result<()> {
        let files: BTreeSet<_> = self.ignored_sources()?.into_iter().collect();
        let present = self.ignored_files()?;
        self.write_list(PRESENT, &present)?;
        self.write_list(SET_ASIDE, &files)?;
        let aside = self.beside(FILES);
        for path in &files {
            move_file(&self.dir()?.join(path), &aside.join(path))?;
        }
        Ok(())
    }

    /// Ends a run of the checks, whether or not that finished.
    pub fn put_ignored_back(&self) -> Result<()> {
        let Some(files) = self.read_list(SET_ASIDE)? else { return Ok(()) };
        let aside = self.beside(FILES);
        for path in files.iter().filter(|path| aside.join(path).symlink_metadata().is_ok()) {
            move_file(&aside.join(path), &self.dir()?.join(path))?;
        }

        let before = self.read_list(PRESENT)?.unwrap_or_default();
        let earlier = self.read_list(FROM_CHECKS)?.unwrap_or_default();
        let earlier: HashSet<_> = earlier.iter().filter_map(|stamped| stamped.parent()).collect();
        let mut made = self.ignored_files()?;
        made.retain(|path| !files.contains(path) && (!before.contains(path) || earlier.contains(path.as_path())));
        self.write_list(FROM_CHECKS, &made.iter().map(|path| self.stamped(path)).collect::<Result<_>>()?)?;
        locks::remove(&self.beside(SET_ASIDE))?;
        Ok(worktree::delete(&aside)?)
    }

    /// Copies the agent's ignored source files out of a worktree that is about to go. Says where to.
    pub(super) fn rescue_ignored(&self) -> Result<Option<String>> {
        self.rescue(&self.ignored_sources()?)?;
        let rescue_dir = self.project.rescue_dir(self.task.id);
        if !rescue_dir.exists() {
            return Ok(None);
        }
        Ok(Some(format!("its files that git lacks are kept in {}", rescue_dir.display())))
    }

    /// Before a move of the worktree: copies out those that it would overwrite with tracked files.
    pub fn rescue_ignored_in_the_way(&self, Move { from, to }: &Move) -> Result<()> {
        let dir = self.dir()?;
        let added = self.git().differences(from, to)?.into_iter().filter(|change| change.old.is_none());
        let taken: Vec<_> = added.map(|change| change.path).filter(|path| dir.join(path).exists()).collect();
        if taken.is_empty() {
            return Ok(());
        }
        let mut files = self.ignored_sources()?;
        files.retain(|file| taken.iter().any(|path| file.starts_with(path)));
        self.rescue(&files)
    }

    fn rescue(&self, files: &[PathBuf]) -> Result<()> {
        let dir = self.dir()?;
        let rescue_dir = self.project.rescue_dir(self.task.id);
        for path in files {
            worktree::copy(&dir.join(path), &rescue_dir.join(path))?;
        }
        Ok(())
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
            let entries =
                walk.filter_entry(|entry| !(entry.file_type().is_dir() && is_generated_if_ignored(entry.path())));
            let found = entries.flatten().filter(|entry| !entry.file_type().is_dir());
            files.extend(found.filter_map(|entry| Some(entry.path().strip_prefix(dir).ok()?.to_owned())));
        }
        Ok(files)
    }

    /// A file's path with its size and time, so that it stands for this version only.
    fn stamped(&self, path: &Path) -> Result<PathBuf> {
        let stamp = match self.dir()?.join(path).symlink_metadata() {
            Ok(found) => format!("{}-{}.{}", found.len(), found.mtime(), found.mtime_nsec()),
            Err(_) => "gone".into(),
        };
        Ok(path.join(stamp))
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
        || ["_cache", "-cache", ".egg-info", ".dist-info"].iter().any(|end| name.ends_with(end));
    has_usual_name
        || ["pyvenv.cfg", "CACHEDIR.TAG", "CMakeCache.txt", ".git"].iter().any(|file| folder.join(file).exists())
}

fn is_generated_if_ignored(folder: &Path) -> bool {
    is_generated(folder) || GENERATED_IF_IGNORED.split_whitespace().any(|name| folder.ends_with(name))
}

fn move_file(from: &Path, to: &Path) -> std::io::Result<()> {
    if let Some(folder) = to.parent() {
        fs::create_dir_all(folder)?;
    }
    fs::rename(from, to)
}

//! The files of a worktree that git ignores, and who wrote them. No merge carries them, and no check sees them.
//!
//! They are never written into git, since an ignored file may well be a secret.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::TaskContext;
use super::deliverable::{self, Presence};
use super::lists::List;
use crate::system::git::{self, Git};
use crate::system::os;

/// Folders of dependencies, builds and caches. Nothing in them is kept.
const GENERATED: &str = "node_modules bower_components jspm_packages venv virtualenv site-packages vendor Pods Carthage \
    DerivedData dist dist-newstyle build _build target zig-out __generated__ __pycache__ htmlcov _site storybook-static \
    .venv .tox .nox .eggs .hypothesis .pixi .direnv .cache .gradle .next .nuxt .output .svelte-kit .angular .turbo \
    .vite .yarn .pnpm-store .nyc_output .terraform .build .dart_tool .stack-work .bundle .elixir_ls";
/// Names that source folders have too. They count only where git ignores the whole folder.
const GENERATED_IF_IGNORED: &str = "deps obj coverage cache";
/// Where git ignores the whole of such a folder, it has no sources, but may well have results.
const OUTPUT: &str = "out env third_party output bin gen generated tmp temp log logs";

/// The list of the ignored files that `setup` or `.worktreeinclude` brought.
const BROUGHT: &str = "brought";
/// The list of the versions that those two wrote, which can be made again.
const OWN: &str = "from-checks";
/// While `setup` runs: the list of the ignored files that are somebody else's.
const OTHERS: &str = "present";

/// What git ignores in one checkout.
#[derive(Default)]
pub(super) struct Ignored {
    /// Those outside generated folders.
    pub files: List,
    pub generated: List,
    /// Those of `files` that lie where sources may.
    among_sources: List,
}

impl Ignored {
    pub fn of(git: &Git, dir: &Path) -> Result<Ignored> {
        let status = ["status", "--porcelain", "-z", "--ignored=matching", "--untracked-files=all", "--no-renames"];
        let listed = git.bytes(status.into_iter().chain(["--ignore-submodules=all"]), b"")?;

        let mut ignored = Ignored::default();
        for top in git::entries(&listed).filter_map(|entry| entry.strip_prefix(b"!! ")).map(git::path) {
            let top = top.components().as_path();
            if !is_in_generated_folder(dir, top) {
                let is_hidden = top.iter().rev().skip(1).any(|folder| folder.as_encoded_bytes().starts_with(b"."));
                ignored.add(dir, top, !is_hidden);
            }
        }
        Ok(ignored)
    }

    fn add(&mut self, dir: &Path, path: &Path, may_be_source: bool) {
        let place = dir.join(path);
        if !place.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            self.files.insert(path.into());
            self.among_sources.extend(may_be_source.then(|| path.into()));
        } else if is_generated(&place) || is_named(&place, GENERATED_IF_IGNORED) {
            self.generated.insert(path.into());
        } else {
            let is_hidden = place.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
            let has_no_sources = is_hidden || is_named(&place, OUTPUT) || place.join(".git").exists();
            for entry in fs::read_dir(&place).into_iter().flatten().flatten() {
                self.add(dir, &path.join(entry.file_name()), may_be_source && !has_no_sources);
            }
        }
    }
}

impl TaskContext {
    /// The agent's ignored files of a kind that the repository tracks, deliverables apart.
    pub(super) fn ignored_sources(&self, ignored: &Ignored) -> Result<Vec<PathBuf>> {
        let Some(brought) = self.read_list(BROUGHT)? else {
            // In a worktree of format 1, nothing says whose they are.
            self.write_list(BROUGHT, &ignored.files)?;
            return Ok(Vec::new());
        };
        let mut files = Vec::from_iter(self.without_own(&ignored.among_sources - &brought)?);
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

    /// Those of the deliverables that git ignores, unless they were only brought.
    pub(super) fn ignored_deliverables(&self, found: &[Presence]) -> Result<Vec<PathBuf>> {
        if !found.iter().any(|presence| matches!(presence, Presence::Found(..))) {
            return Ok(Vec::new());
        }
        let mut ignored =
            self.git_in_workspace()?.paths(["ls-files", "-z", "--others", "--ignored", "--exclude-standard"])?;
        let is_delivered = deliverable::among(found);
        let brought = self.read_list(BROUGHT)?.unwrap_or_default();
        ignored.retain(|path| is_delivered(&path.to_string_lossy()) && !brought.contains(path));
        Ok(ignored)
    }

    /// Those that the agent or the user has written or changed.
    pub(super) fn ignored_by_hand(&self) -> Result<List> {
        self.without_own(self.ignored()?.files)
    }

    /// Without the files that are still as a copy or `setup` left them.
    pub(super) fn without_own(&self, paths: impl IntoIterator<Item = PathBuf>) -> Result<List> {
        let dir = self.dir()?;
        let own = self.read_list(OWN)?.unwrap_or_default();
        Ok(paths.into_iter().filter(|path| !own.contains(&stamped(dir, path))).collect())
    }

    /// Notes files that have just been copied from the user's checkout.
    pub(super) fn note_brought(&self, paths: Vec<PathBuf>) -> Result<()> {
        let dir = self.dir()?;
        let (generated, files): (List, List) = paths.into_iter().partition(|path| is_in_generated_folder(dir, path));
        let versions = files.iter().map(|path| stamped(dir, path)).collect();
        self.write_list(OWN, &(&self.read_list(OWN)?.unwrap_or_default() | &versions))?;
        self.write_list(BROUGHT, &(&self.read_list(BROUGHT)?.unwrap_or_default() | &files))?;
        let is_top = |place: &&Path| *place != Path::new("") && is_generated(&dir.join(place));
        let folders = generated.iter().filter_map(|path| path.ancestors().skip(1).filter(is_top).last());
        // A tracked folder may have such a name too, and the agent's new files there are no copies.
        let tracked = if generated.is_empty() { Vec::new() } else { self.git_in(dir).paths(["ls-files", "-z"])? };
        let mut folders: List = folders.map(PathBuf::from).collect();
        folders.retain(|folder| !tracked.iter().any(|file| file.starts_with(folder)));
        let loose = generated.iter().filter(|path| !path.ancestors().any(|place| folders.contains(place)));
        let copies: List = loose.chain(&folders).chain(&files).cloned().collect();
        self.note_copies(copies)
    }

    pub fn before_setup(&self) -> Result<()> {
        self.write_list(OTHERS, &self.ignored_by_hand()?)
    }

    pub fn after_setup(&self) -> Result<()> {
        let made = self.note_own()?;
        self.write_list(BROUGHT, &(&self.read_list(BROUGHT)?.unwrap_or_default() | &made))?;
        self.note_copies_by_setup()
    }

    /// After `setup`: gives the ignored files that were nobody else's before, and notes their versions.
    fn note_own(&self) -> Result<List> {
        let dir = self.dir()?;
        let made = &self.ignored()?.files - &self.read_list(OTHERS)?.unwrap_or_default();
        // A copy stays ours even where git has stopped ignoring it.
        let mut own = self.read_list(OWN)?.unwrap_or_default();
        own.retain(|version| version.parent().is_some_and(|path| stamped(dir, path) == *version));
        own.extend(made.iter().map(|path| stamped(dir, path)));
        self.write_list(OWN, &own)?;
        Ok(made)
    }

    pub(super) fn ignored(&self) -> Result<Ignored> {
        Ignored::of(&self.git_in_workspace()?, self.dir()?)
    }
}

/// A file's path with its size and time, so that it stands for this version only.
fn stamped(dir: &Path, path: &Path) -> PathBuf {
    path.join(os::stamp(&dir.join(path)).as_deref().unwrap_or("gone"))
}

/// A file's extension, or the whole name of one such as `Makefile`.
fn kind(path: &Path) -> Option<&OsStr> {
    path.extension().or(path.file_name())
}

pub(super) fn is_in_generated_folder(dir: &Path, path: &Path) -> bool {
    path.ancestors().skip(1).any(|folder| folder != Path::new("") && is_generated(&dir.join(folder)))
}

pub(super) fn is_generated(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let has_usual_name = is_named(folder, GENERATED)
        || ["build-", "cmake-build-", "bazel-"].iter().any(|start| name.starts_with(start))
        || ["_cache", "-cache", ".egg-info", ".dist-info"].iter().any(|end| name.ends_with(end));
    has_usual_name
        || ["pyvenv.cfg", "conda-meta", "CACHEDIR.TAG", "CMakeCache.txt"].iter().any(|file| folder.join(file).exists())
}

fn is_named(folder: &Path, names: &str) -> bool {
    names.split_whitespace().any(|name| folder.ends_with(name))
}

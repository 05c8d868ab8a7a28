//! Measures changes by recording a directory as a git tree, without touching its index or any branch.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use super::Site;
use crate::domain::Change;
use crate::git::{self, Git};

/// Outside a repository nothing says what to ignore, so a directory larger than this is not measured.
const MOST_FILES: usize = 20_000;
const MOST_BYTES: u64 = 500 << 20;

const DIFF: [&str; 6] =
    ["diff", "--no-ext-diff", "--no-textconv", "--no-color", "--no-relative", "--ignore-submodules=none"];

impl Site {
    /// Git for a directory, and its index if a repository watches it. If none does, objects go among the project's state.
    fn recorder(&self, dir: &Path) -> Result<(Git, Option<String>)> {
        if let Ok(index) = Git::at(dir).run(["rev-parse", "--path-format=absolute", "--git-path", "index"])
            && (dir.join(".git").exists() || Git::at(dir).run(["check-ignore", "--quiet", "."]).is_err())
        {
            return Ok((Git::at(dir), Some(index)));
        }
        let store = self.project.state.join("snapshots.git");
        let _alone = super::worktree::lock();
        if !store.exists() {
            Git::at(&self.project.state).run(["init", "--quiet", "--bare", "snapshots.git"])?;
        }
        Ok((Git::at(dir).with("GIT_DIR", store).with("GIT_WORK_TREE", dir), None))
    }

    /// The tree of everything in the checkout around `dir` that git does not ignore. `None` where that cannot be measured.
    pub(super) fn snapshot(&self, dir: &Path) -> Option<String> {
        let (git, index) = self.recorder(dir).ok()?;
        let scratch = tempfile::tempdir_in(&self.project.state).ok()?;
        let copy = scratch.path().join("index");
        match index {
            // Git trusts an entry's timestamp only if it is older than the index, so the copy keeps the index's.
            Some(index) => drop(fs::copy(&index, &copy).and_then(|_| {
                fs::File::options().write(true).open(&copy)?.set_modified(fs::metadata(&index)?.modified()?)
            })),
            None if is_small(dir) => {}
            None => return None,
        }
        let git = git.with("GIT_INDEX_FILE", copy);
        git.output(["add", "--all", "--ignore-errors", "--sparse"], "").ok()?;
        git.run(["write-tree"]).ok()
    }

    /// With paths from `dir`, which may be a subfolder of the checkout.
    pub(super) fn changes(&self, dir: &Path, from: &str, to: &str) -> Result<Vec<Change>> {
        let (git, _) = self.recorder(dir)?;
        let folder = if dir.join(".git").exists() { String::new() } else { git.run(["rev-parse", "--show-prefix"])? };
        let from_dir = |path: &str| {
            path.strip_prefix(&folder).map_or_else(|| "../".repeat(folder.matches('/').count()) + path, String::from)
        };
        let stats = git.run(DIFF.into_iter().chain(["--numstat", "-z", "--no-renames", from, to]))?;
        let change = |entry: &String| {
            let [added, removed, path] = entry.splitn(3, '\t').collect::<Vec<_>>()[..] else { return None };
            Some(Change {
                path: from_dir(path),
                added: added.parse().unwrap_or(0),
                removed: removed.parse().unwrap_or(0),
            })
        };
        Ok(git::split(&stats).iter().filter_map(change).collect())
    }

    /// The workspace now, and the files that differ from when the last turn ended.
    pub fn touched(&self) -> (Option<String>, Vec<String>) {
        let measure = || {
            let workspace = self.workspace().ok()?;
            let before = self.task.snapshot.as_ref().or(workspace.base.as_ref())?;
            let now = self.snapshot(&workspace.dir)?;
            let changes = if now == *before { Vec::new() } else { self.changes(&workspace.dir, before, &now).ok()? };
            Some((Some(now), changes.into_iter().take(500).map(|change| change.path).collect()))
        };
        measure().unwrap_or_default()
    }

    /// The task's changes: those under review if it has reported, else what is in its directory now.
    pub fn diff(&self) -> Result<String> {
        let workspace = self.workspace()?;
        let unmeasured = || {
            format!(
                "the changes of {} are not measured: its directory is gone, on another machine, or too large",
                self.task.id
            )
        };
        let pinned = self.task.evidence().and_then(|evidence| evidence.base.clone().zip(evidence.pinned.clone()));
        let current = || self.snapshot(&workspace.dir).or_else(|| self.task.snapshot.clone());
        let (from, to) = pinned.or_else(|| workspace.base.clone().zip(current())).with_context(unmeasured)?;
        let dir =
            if workspace.branch.is_some() || !workspace.dir.is_dir() { &self.project.root } else { &workspace.dir };
        self.recorder(dir)?.0.run(DIFF.into_iter().chain(["--src-prefix=a/", "--dst-prefix=b/", &from, &to]))
    }
}

fn is_small(dir: &Path) -> bool {
    let mut bytes = 0;
    super::deliverable::walk(dir).enumerate().all(|(count, path)| {
        bytes += fs::symlink_metadata(path).map_or(0, |found| found.len());
        count < MOST_FILES && bytes < MOST_BYTES
    })
}

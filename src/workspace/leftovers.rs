//! Undoes what the checks left in a worktree before anything else happens there, so that it never passes for work.
//!
//! The trees from before and after the checks are refs of the worktree itself, and so outlive a killed daemon.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, Result};

use super::Site;
use crate::git::Git;

const BEFORE: &str = "refs/worktree/bgsup/before-checks";
const AFTER: &str = "refs/worktree/bgsup/after-checks";

impl Site {
    /// The worktree that the task works in, its own or its parent's. The user's own directory is never touched.
    fn worktree(&self) -> Option<&Path> {
        let is_ours = self.host(&self.task).branch().is_some() && !self.is_lost();
        Some(self.task.workspace.as_ref().filter(|_| is_ours)?.dir.as_path())
    }

    pub fn before_checks(&self) -> Result<()> {
        self.mark(BEFORE)
    }

    pub fn after_checks(&self) -> Result<()> {
        self.mark(AFTER)
    }

    fn mark(&self, name: &str) -> Result<()> {
        let Some(dir) = self.worktree().filter(|_| !self.state.checks(&self.task).is_empty()) else { return Ok(()) };
        Git::at(dir).run(["update-ref", name, &self.snapshot(dir).context("the worktree cannot be read")?]).map(drop)
    }

    /// Puts back each file that is still as the checks left it. A human may have had a hand in it, so all is saved first.
    pub fn undo_checks(&self) -> Result<()> {
        let Some(dir) = self.worktree() else { return Ok(()) };
        let git = Git::at(dir);
        let Ok(before) = git.tree_of(BEFORE) else { return Ok(()) };
        let now = self.snapshot(dir).context("the worktree cannot be read")?;
        let after = git.tree_of(AFTER).unwrap_or_else(|_| now.clone());
        let touched: HashSet<_> = git.differing(&after, &now, "")?.into_iter().collect();
        let left = |filter| {
            git.differing(&before, &after, filter)
                .map(|paths| paths.into_iter().filter(|path| !touched.contains(path)).collect::<Vec<_>>())
        };
        let (added, changed) = (left("A")?, left("a")?);
        if !added.is_empty() || !changed.is_empty() {
            self.save(dir, &now)?;
        }
        for path in added {
            let _ = std::fs::remove_file(dir.join(path));
        }
        git.on_paths(["restore", "--ignore-skip-worktree-bits", "--source", &before], &changed)?;
        git.feed(["update-ref", "--stdin"], &format!("delete {BEFORE}\ndelete {AFTER}\n")).map(drop)
    }
}

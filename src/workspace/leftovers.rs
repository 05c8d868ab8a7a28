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
        self.mark(BEFORE).map(drop)
    }

    /// Returns the tree that it recorded, if there was need to.
    pub fn after_checks(&self) -> Result<Option<String>> {
        self.mark(AFTER)
    }

    fn mark(&self, name: &str) -> Result<Option<String>> {
        let Some(dir) = self.worktree().filter(|_| !self.state.checks(&self.task).is_empty()) else { return Ok(None) };
        let tree = self.snapshot(dir).context("the worktree cannot be read")?;
        Git::at(dir).run(["update-ref", name, &tree]).map(|_| Some(tree))
    }

    /// Puts back each file that is still as the checks left it. A human may have had a hand in it, so all is saved first.
    pub fn undo_checks(&self) -> Result<()> {
        let Some(dir) = self.worktree() else { return Ok(()) };
        let git = Git::at(dir);
        let Ok(before) = git.tree_of(BEFORE) else { return Ok(()) };
        let now = self.snapshot(dir).context("the worktree cannot be read")?;
        let after = git.tree_of(AFTER).unwrap_or_else(|_| now.clone());
        let left = git.still_changed(&before, &after, &now)?;
        if !left.is_empty() {
            self.save(dir, &now)?;
        }
        let new: HashSet<_> = git.differing(&before, &after, "A")?.into_iter().collect();
        let (added, changed): (Vec<_>, Vec<_>) = left.into_iter().partition(|path| new.contains(path));
        for path in added {
            let _ = std::fs::remove_file(dir.join(path));
        }
        git.on_paths(["restore", "--ignore-skip-worktree-bits", "--source", &before], &changed)?;
        git.feed(["update-ref", "--stdin"], &format!("delete {BEFORE}\ndelete {AFTER}\n")).map(drop)
    }
}

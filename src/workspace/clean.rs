//! Removes what a finished task has left, after saving whatever was not merged.

use anyhow::{Context, Result, bail};

use super::{Site, pin, worktree};
use crate::domain::End;
use crate::git::Git;

impl Site {
    /// Removes a finished task's worktree, if it has one, and says what was done.
    pub fn clean(&self) -> Result<Option<String>> {
        let (task, dir) = (&self.task, self.project.worktree(self.task.id));
        if task.end.is_none() || task.turn.is_some() || !dir.join(".git").exists() {
            return Ok(None);
        }
        if let Some(inner) = pin::nested(&dir)?.first() {
            bail!(
                "{} is a repository of its own with changes; save or delete it first",
                dir.join(&inner.path).display()
            );
        }
        let here = Git::at(&dir);
        let merged = task.delivery.as_ref().is_some_and(|delivery| delivery.merged.is_some());
        // A deliverable that git ignores is in no commit, and may be the whole point of the task.
        here.on_paths(["add", "--force", "--sparse"], &pin::ignored(&dir, &self.probe(&dir))?)?;
        let tree = self.snapshot(&dir).context("its worktree cannot be read")?;
        let mut said = format!("{}: removed {}", task.id, dir.display());
        if !merged
            || task.evidence().and_then(|evidence| here.tree_of(evidence.pinned.as_ref()?).ok()).as_ref() != Some(&tree)
        {
            said += &format!("; its work is saved as {}", self.save(&dir, &tree)?);
        }
        let kept = task.end == Some(End::Done) && !merged;
        let branch = task.branch().map(|branch| branch.name.clone()).or_else(|| here.branch("HEAD")).filter(|_| !kept);
        worktree::remove(&self.repository(), &dir, branch.as_deref())?;
        Ok(Some(said))
    }
}

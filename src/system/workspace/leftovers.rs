//! Undoes what the checks left in a worktree before anything else happens there, so that it never passes for work.
//!
//! The trees from before and after the checks are refs, and so outlive a killed daemon.

use anyhow::Result;

use super::TaskContext;
use crate::pure::domain::TreeId;
use crate::system::git::locks;

const BEFORE: &str = "before-checks";
const AFTER: &str = "after-checks";

impl TaskContext {
    /// The owner of the worktree that the task works in. The user's own directory is never touched.
    fn worktree_owner(&self) -> Option<TaskContext> {
        let host = self.host();
        (host.task.worktree().is_some() && !host.is_lost()).then_some(host)
    }

    pub fn before_checks(&self) -> Result<()> {
        self.mark_before_checks()?;
        if self.task.worktree().is_some() {
            self.set_ignored_aside()?;
        }
        Ok(())
    }

    pub fn mark_before_checks(&self) -> Result<()> {
        let Some(owner) = self.worktree_owner() else { return Ok(()) };
        owner.held_tree(owner.dir()?, BEFORE).map(drop)
    }

    /// Returns the workspace's tree as the checks have left it, where that can be measured.
    pub fn after_checks(&self) -> Result<Option<TreeId>> {
        match self.worktree_owner() {
            Some(owner) => {
                owner.put_ignored_back()?;
                owner.held_tree(owner.dir()?, AFTER)
            }
            None => self.current_tree(),
        }
    }

    pub fn current_tree(&self) -> Result<Option<TreeId>> {
        if let Some(tree) = self.tree_if_clean()? {
            return Ok(Some(tree));
        }
        let workspace = self.workspace()?;
        if workspace.base().is_none() {
            return Ok(None);
        }
        Ok(self.measure(&workspace.dir)?.map(|snapshot| snapshot.tree))
    }

    /// Puts back each file that is still as the checks left it. A human may have had a hand in it, so all is saved first.
    pub fn undo_checks(&self) -> Result<()> {
        let Some(owner) = self.worktree_owner() else { return Ok(()) };
        let Some(before) = owner.mark(BEFORE)? else { return Ok(()) };
        owner.unstage_after_hooks()?;
        let git = owner.git_in_workspace()?;
        let now = owner.snapshot()?.tree;
        let after = owner.mark(AFTER)?.unwrap_or_else(|| now.clone());
        let left = git.still_changed(&before, &after, &now)?;
        if !left.is_empty() {
            self.save(&now)?;
        }

        let mut changed = Vec::new();
        for file in left.into_iter().filter(|file| !file.is_submodule) {
            match file.old {
                Some(_) => changed.push(file.path),
                None => locks::remove(&owner.dir()?.join(file.path))?,
            }
        }
        git.on_paths(["restore", "--ignore-skip-worktree-bits", "--source", &before], &changed)?;
        git.delete_refs(&[BEFORE, AFTER].map(|name| [owner.task_ref(name), former_ref(name)]).concat())
    }

    /// For a worktree that is built afresh.
    pub(super) fn forget_checks(&self) -> Result<()> {
        let marks = self.git().refs(&[&self.task_ref("*-checks"), &self.task_ref("*-hooks")])?;
        self.git().delete_refs(&marks)
    }

    fn mark(&self, name: &str) -> Result<Option<TreeId>> {
        let git = self.git_in_workspace()?;
        let marks = git.run(["for-each-ref", "--format=%(objectname)", &self.task_ref(name), &former_ref(name)])?;
        Ok(marks.lines().next().map(Into::into))
    }
}

/// Where a worktree of format 1 has the mark.
fn former_ref(name: &str) -> String {
    format!("refs/worktree/bgsup/{name}")
}

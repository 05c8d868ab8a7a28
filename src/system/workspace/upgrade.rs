//! Undoes what checks and hooks left in a worktree of format 1 or 2, where they ran, so that it never passes for work.

use std::fs;

use anyhow::Result;

use super::{TaskContext, worktree};
use crate::pure::domain::TreeId;
use crate::system::git::locks;

/// The refs with the trees from before and after the checks, and the one that says that HEAD was moved for a hook.
const BEFORE: &str = "before-checks";
const AFTER: &str = "after-checks";
const STAGED: &str = "staged-for-hooks";
/// The list of the ignored sources that were moved out of the checks' sight, and the folder that has them.
const SET_ASIDE: &str = "set-aside";
const FILES: &str = "files";

impl TaskContext {
    /// Puts back each file that is still as the checks left it. A human may have had a hand in it, so all is saved first.
    pub fn undo_old_checks(&self) -> Result<()> {
        let owner = self.host();
        if owner.task.worktree().is_none_or(|worktree| worktree.is_free_of_checks) || owner.is_lost() {
            return Ok(());
        }
        let Some(before) = owner.mark(BEFORE)? else { return Ok(()) };
        let git = owner.git_in_workspace()?;
        if let Some(work) = git.commit(&owner.task_ref(STAGED))? {
            owner.set_branch(&work)?;
            owner.set_index(&work)?;
        }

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
        git.delete_refs(&[BEFORE, AFTER, STAGED].map(|name| owner.refs_of(name)).concat())
    }

    /// After checks that were cut short.
    pub(super) fn put_ignored_back(&self) -> Result<()> {
        let Some(files) = self.read_list(SET_ASIDE)? else { return Ok(()) };
        let aside = self.beside(FILES);
        for path in files.iter().filter(|path| aside.join(path).symlink_metadata().is_ok()) {
            let place = self.dir()?.join(path);
            fs::create_dir_all(place.parent().unwrap_or(&place))?;
            fs::rename(aside.join(path), place)?;
        }
        locks::remove(&self.beside(SET_ASIDE))?;
        Ok(worktree::delete(&aside)?)
    }

    /// For a worktree that is built afresh.
    pub(super) fn forget_old_checks(&self) -> Result<()> {
        if self.worktree()?.is_free_of_checks {
            return Ok(());
        }
        self.git().delete_refs(&[BEFORE, AFTER, STAGED].map(|name| self.task_ref(name)))
    }

    fn mark(&self, name: &str) -> Result<Option<TreeId>> {
        let [newer, older] = self.refs_of(name);
        let marks = self.git_in_workspace()?.run(["for-each-ref", "--format=%(objectname)", &newer, &older])?;
        Ok(marks.lines().next().map(Into::into))
    }

    /// In format 2, and in format 1.
    fn refs_of(&self, name: &str) -> [String; 2] {
        [self.task_ref(name), format!("refs/worktree/bgsup/{name}")]
    }
}

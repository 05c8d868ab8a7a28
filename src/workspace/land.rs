//! Merges accepted work as one commit. The merge is worked out apart from any checkout, which then only fast-forwards.

use std::path::Path;

use anyhow::{Context, Result};

use super::{Site, worktree};
use crate::domain::{Cause, Finished, Landing};
use crate::git::Git;
use crate::text;

impl Site {
    pub fn land(&self) -> Result<Finished> {
        let (task, workspace, git) = (&self.task, self.workspace()?, self.repository());
        let Some(branch) = &workspace.branch else { return Ok(Finished::Landed(Landing::default())) };
        let (evidence, acceptance) =
            task.evidence().zip(task.acceptance()).context("the work has not been accepted")?;
        let (base, pinned) = evidence.base.as_ref().zip(evidence.pinned.as_ref()).context("the work has no commit")?;
        let has_moved = git.tip(&branch.name).is_some_and(|tip| tip != *pinned);
        if has_moved || (!self.is_lost() && self.snapshot(&workspace.dir) != evidence.settled) {
            return Ok(Finished::Stale);
        }
        let alone = worktree::lock();
        let mut targets = branch.target.iter().chain(&acceptance.fallback).filter(|name| **name != branch.name);
        let Some(target) = targets.find(|target| acceptance.merge && git.tip(target).is_some()) else {
            let (id, name) = (task.id, &branch.name);
            let remark = match acceptance.merge {
                true => format!(
                    "It has no branch to go back to, so it is kept on {name}; `bgsup merge {id}` merges it into the branch that you are on."
                ),
                false => format!("The work is kept on {name}; `bgsup merge {id}` merges it."),
            };
            return Ok(Finished::Landed(Landing { remark, ..Landing::default() }));
        };
        let mut landing = match self.merge(target, base, pinned)? {
            Finished::Landed(landing) => landing,
            not_merged => return Ok(not_merged),
        };
        drop(alone);
        // `diff` still needs the reviewed commit when its branch has gone.
        git.run(["update-ref", &format!("refs/bgsup/merged/{}", task.id), pinned])?;
        let stays = evidence.keeps_worktree.clone().filter(|_| !self.is_lost());
        let remove = || worktree::remove(&git, &workspace.dir, Some(&branch.name)).err().map(|error| error.to_string());
        match stays.or_else(remove) {
            Some(why) => landing.remark += &format!(" The worktree stays at {}: {why}.", workspace.dir.display()),
            None => landing.removed = true,
        }
        Ok(Finished::Landed(landing))
    }

    /// Adds the changes from `base` to `pinned` to a branch. A parent takes them even with conflicts.
    fn merge(&self, target: &str, base: &str, pinned: &str) -> Result<Finished> {
        let (task, git) = (&self.task, self.repository());
        let parent = task.awaited_by().map(|parent| self.of(self.host(self.state.task(parent))));
        let host = parent.as_ref().filter(|parent| !parent.is_lost());
        let checkout = match host {
            Some(parent) => {
                parent.commit(&format!("Work before the merge of {}", task.id))?;
                Some(parent.workspace()?.dir.clone())
            }
            None => worktree::checkout_of(&git, target)?,
        };
        let tip = git.tip(target).context("the branch is gone")?;
        // A daemon that was killed may have merged it already, and not lived to record that.
        let trailer = format!("Bgsup-Reviewed: {pinned}");
        let mut commit = git.run(["rev-list", "--max-count=1", "--grep", &trailer, &format!("{base}..{tip}")])?;
        let onto = if commit.is_empty() { tip.clone() } else { format!("{commit}^") };
        let (tree, conflicted) = worktree::merge_tree(&git, base, &onto, pinned)?;
        if !conflicted.is_empty() && parent.is_none() {
            return Ok(Finished::Conflicted(conflicted));
        }
        let landed =
            |commit, remark| Finished::Landed(Landing { commit: Some(commit), conflicted, removed: false, remark });
        if commit.is_empty() {
            if tree == git.tree_of(&tip)? {
                return Ok(landed(tip, format!("There was nothing to merge into {target}.")));
            }
            commit = git.commit_tree(&tree, &[&tip], &format!("{}{trailer}\n", self.commit_message()))?;
            let moved = match &checkout {
                Some(dir) if host.is_some() => worktree::reset(dir, &commit),
                Some(dir) => fast_forward(dir, target, &commit),
                // Unlike `update-ref`, this refuses a branch that is in the middle of a rebase.
                None => git.run(["branch", "--force", "--no-track", target, &commit]).map(drop),
            };
            if let Err(error) = moved {
                let summary =
                    format!("Uncommitted changes or an unfinished git command are in the way of merging into {target}");
                return Ok(Finished::Failed { cause: Cause::Conflict, summary, evidence: error.to_string() });
            }
        }
        let short = text::head(&commit, 10).to_owned();
        let undo = if task.is_covered() { String::new() } else { format!("; `git revert {short}` undoes it") };
        Ok(landed(commit, format!("Merged into {target} as {short}{undo}.")))
    }

    /// Removes a reviewer's worktree and branch.
    pub fn tidy(&self) -> Result<()> {
        let branch = self.task.branch().map(|branch| branch.name.as_str());
        worktree::remove(&self.repository(), &self.workspace()?.dir, branch)
    }
}

/// Moves the user's checkout on, or leaves it as it was, whatever their config says of merges.
fn fast_forward(dir: &Path, branch: &str, commit: &str) -> Result<()> {
    let options = "merge --quiet --ff-only --no-autostash --no-overwrite-ignore --no-verify-signatures".split(' ');
    let plain = format!("branch.{branch}.mergeOptions=");
    Git::at(dir).run(["-c", &plain].into_iter().chain(options).chain([commit])).map(drop)
}

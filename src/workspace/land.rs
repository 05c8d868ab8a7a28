//! Merges accepted work as one commit. The merge is worked out apart from any checkout, which then only fast-forwards.

use anyhow::{Context, Result};

use super::{Site, worktree};
use crate::domain::{Cause, Finished, Landing};
use crate::git::Git;
use crate::text;

impl Site {
    pub fn land(&self) -> Result<Finished> {
        let (task, workspace, git) = (&self.task, self.workspace()?, self.repository());
        let Some(branch) = &workspace.branch else { return Ok(Finished::Landed(Landing::default())) };
        let evidence = task.evidence().context("the work has not been inspected")?;
        let (base, pinned) = evidence.base.as_ref().zip(evidence.pinned.as_ref()).context("the work has no commit")?;
        if !self.is_lost() && self.snapshot(&workspace.dir) != evidence.settled {
            return Ok(Finished::Stale);
        }
        let alone = worktree::lock();
        let merges = task.acceptance().is_some_and(|acceptance| acceptance.merge);
        let Some(target) = branch.target.as_ref().filter(|target| merges && git.tip(target).is_some()) else {
            let why = if merges { "There is no branch to merge into, so the work" } else { "The work" };
            let remark = format!("{why} is kept on {}; `bgsup merge {}` merges it.", branch.name, task.id);
            return Ok(Finished::Landed(Landing { remark, ..Landing::default() }));
        };
        let checkout = worktree::checkout_of(&git, target)?;
        let to_parent = task.awaited_by().is_some();
        if let Some(dir) = checkout.as_ref().filter(|_| to_parent) {
            worktree::commit_all(dir, target, &format!("Work before the merge of {}", task.id))?;
        }
        let tip = git.tip(target).context("the branch is gone")?;
        // A daemon that was killed may have merged it already, and not lived to record that.
        let trailer = format!("Bgsup-Reviewed: {pinned}");
        let earlier = git.run(["rev-list", "--max-count=1", "--grep", &trailer, &format!("{base}..{tip}")])?;
        let onto = if earlier.is_empty() { tip.clone() } else { format!("{earlier}^") };
        let (tree, conflicted) = worktree::merge_tree(&git, base, &onto, pinned)?;
        if !conflicted.is_empty() && !to_parent {
            return Ok(Finished::Conflicted(conflicted));
        }
        let merged = |commit: String| {
            let short = text::head(&commit, 10);
            let remark = format!("Merged into {target} as {short}; `git revert {short}` undoes it.");
            (commit, remark)
        };
        let (commit, mut remark) = if !earlier.is_empty() {
            merged(earlier)
        } else if tree == git.tree_of(&tip)? {
            (tip, format!("There was nothing to merge into {target}."))
        } else {
            let commit = git.commit_tree(&tree, &[&tip], &format!("{}{trailer}\n", self.commit_message()))?;
            let moved = match &checkout {
                Some(dir) => Git::at(dir).run([
                    "merge",
                    "--quiet",
                    "--ff-only",
                    "--no-autostash",
                    "--no-overwrite-ignore",
                    "--no-verify-signatures",
                    &commit,
                ]),
                // Unlike `update-ref`, this refuses a branch that is in the middle of a rebase.
                None => git.run(["branch", "--force", "--no-track", target, &commit]),
            };
            if let Err(error) = moved {
                let summary =
                    format!("Uncommitted changes or an unfinished git command are in the way of merging into {target}");
                return Ok(Finished::Failed { cause: Cause::Conflict, summary, evidence: error.to_string() });
            }
            merged(commit)
        };
        drop(alone);
        // `diff` still needs the reviewed commit when its branch has gone.
        git.run(["update-ref", &format!("refs/bgsup/merged/{}", task.id), pinned])?;
        let stays = evidence.keeps_worktree.clone().filter(|_| !self.is_lost());
        let stays = stays.or_else(|| {
            worktree::remove(&git, &workspace.dir, Some(&branch.name)).err().map(|error| error.to_string())
        });
        remark.extend(stays.iter().map(|why| format!(" The worktree stays at {}: {why}.", workspace.dir.display())));
        Ok(Finished::Landed(Landing { commit: Some(commit), conflicted, removed: stays.is_none(), remark }))
    }

    /// Removes a reviewer's worktree and branch.
    pub fn tidy(&self) -> Result<()> {
        worktree::remove(
            &self.repository(),
            &self.workspace()?.dir,
            self.task.branch().map(|branch| branch.name.as_str()),
        )
    }
}

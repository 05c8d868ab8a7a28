//! Puts a worktree away, after saving whatever only it holds.

use anyhow::Result;

use super::kept::TooLarge;
use super::{TASK_REFS, TaskContext, side_by_side};
use crate::pure::domain::{CommitId, Condition, End, Evidence, TaskId};

pub enum Disposal {
    /// For this reason.
    Stays(String),
    /// With what was saved.
    Goes { keep_branch: bool, note: Option<String> },
}

impl TaskContext {
    /// After a merge, a worktree stays if anything in it was not merged. For `clean`, that is saved and it goes.
    pub fn save_before_removal(&self) -> Result<Disposal> {
        let task = &self.task;
        let evidence = self.task.evidence();
        let merged = if task.is_merged_anywhere() { evidence.and_then(Evidence::commit) } else { None };
        if let Some(work) = merged {
            // `diff` still needs the commit when its branch has gone.
            self.git().set_ref(&format!("refs/bgsup/merged/{}", task.id), work)?;
        }
        let has_moved =
            merged.is_some() && self.git().tip(&self.worktree()?.branch)?.is_some_and(|tip| Some(&tip) != merged);
        let keep_branch = has_moved || (task.end() == Some(End::Done) && merged.is_none());
        let dir = self.dir()?;
        if self.is_lost() {
            // Only its link to the repository may be lost.
            if self.worktree()?.condition != Condition::Building {
                self.move_out_of_the_way(dir)?;
            }
            let saved = match (merged, self.latest_work()?) {
                (None, Some(work)) => Some(self.save_commit(&work, &work)?),
                _ => None,
            };
            return Ok(Disposal::Goes { keep_branch, note: self.note_on_saved(saved) });
        }

        let reviewed = evidence.filter(|_| !task.has_ended());
        if let Some(why) = reviewed.and_then(|evidence| evidence.keeps_worktree.clone()) {
            return Ok(Disposal::Stays(why));
        }
        let (has_changed, (nested, ignored)) = side_by_side(
            || reviewed.map_or(Ok(false), |evidence| self.has_more_than(evidence)),
            || (self.nested_with_changes(), self.files_to_keep()),
        );
        if has_changed? {
            return Ok(Disposal::Stays("it has changed since the review".into()));
        }
        if let Some(inner) = nested?.first() {
            let inner = dir.join(&inner.path);
            return Ok(Disposal::Stays(format!(
                "{} is a repository of its own with changes; save or delete it first",
                inner.display()
            )));
        }
        if let Err(TooLarge(why)) = self.keep_if_small(&ignored?)? {
            return Ok(Disposal::Stays(why));
        }
        let saved = if reviewed.is_some() { None } else { self.save_unless_merged(merged)? };
        Ok(Disposal::Goes { keep_branch, note: self.note_on_saved(saved) })
    }

    /// In its files, or only in its index.
    fn has_more_than(&self, reviewed: &Evidence) -> Result<bool> {
        let git = self.git_in_workspace()?;
        let tree = match self.tree_if_clean(&git)? {
            Some(tree) => tree,
            None if git.query(["diff-index", "--cached", "--quiet", "HEAD", "--"])?.is_none() => return Ok(true),
            None => self.snapshot()?.tree,
        };
        Ok(Some(tree) != reviewed.workspace_tree)
    }

    fn note_on_saved(&self, saved_as: Option<String>) -> Option<String> {
        let kept = Some(self.project.rescue_dir(self.task.id)).filter(|folder| folder.exists());
        let kept = kept.map(|folder| format!("its files that git lacks are kept in {}", folder.display()));
        let notes: Vec<_> =
            kept.into_iter().chain(saved_as.map(|name| format!("its work is saved as {name}"))).collect();
        (!notes.is_empty()).then(|| notes.join("; "))
    }

    /// Gives the ref that has the worktree's content, unless that is just what was merged.
    fn save_unless_merged(&self, merged: Option<&CommitId>) -> Result<Option<String>> {
        let dir = self.dir()?;
        let mut snapshot = self.snapshot()?;
        if let Some(gap) = snapshot.gap.take() {
            return Err(gap);
        }
        // A deliverable that git ignores is in no commit, and may be the whole point of the task.
        snapshot.git.on_paths(["add", "--force", "--sparse"], &self.ignored_deliverables(&self.probe(dir))?)?;
        let tree = snapshot.git.run(["write-tree"])?.into();
        let is_all_merged = match merged {
            Some(work) => self.git().tree_of(work)? == tree,
            None => false,
        };
        if is_all_merged { Ok(None) } else { self.save(&tree).map(Some) }
    }

    /// Once its worktree has gone: deletes its branch, and the refs that nothing needs any more.
    pub fn delete_unneeded_refs(&self, keep_branch: bool) -> Result<()> {
        let git = self.git();
        let branch = &self.worktree()?.branch;

        let is_in_use = keep_branch || self.is_checked_out(branch)?;
        let has_no_work_to_hold = self.task.is_merged_anywhere() || self.task.is_reviewer() || self.task.turns == 0;
        let mut unneeded = if has_no_work_to_hold { git.refs(&[&self.task_ref("")])? } else { Vec::new() };
        if !is_in_use && git.tip(branch)?.is_some() {
            unneeded.push(branch.reference());
        }
        git.delete_refs(&unneeded)
    }

    /// Lets go of the checkpoints and snapshots of these finished tasks.
    pub fn forget(&self, tasks: &[TaskId]) -> Result<()> {
        if self.project.git_dir.is_none() {
            return Ok(());
        }
        let mut refs = self.git().refs(&[TASK_REFS])?;
        let owner = |name: &str| name.strip_prefix(TASK_REFS)?.split('/').next()?.parse().ok();
        refs.retain(|name| owner(name).is_some_and(|task| tasks.contains(&task)));
        self.git().delete_refs(&refs)
    }
}

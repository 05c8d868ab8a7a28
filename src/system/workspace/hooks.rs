//! Sets a worktree up as the repository's hooks expect to find it, and reads what they did there.
//!
//! A hook looks at what is staged. So HEAD is put back on the base for a while, with all of the work in the index.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::TaskContext;
use crate::pure::domain::{CatchUp, CommitId, Evidence, Move, commit_message};
use crate::system::git::{Hook, HookEvent};

/// The ref that says that HEAD has been moved for them.
const STAGED: &str = "staged-for-hooks";

impl TaskContext {
    /// Those that are to judge the work, in the order in which git runs them.
    pub fn hooks(&self) -> Result<Vec<Hook>> {
        if !self.task.makes_a_commit() || self.settings().commit.hooks == Some(false) {
            return Ok(Vec::new());
        }
        let users = self.git_in(self.source_checkout());
        let own = if self.is_lost() { users.clone() } else { self.git_in_workspace()? };
        // Husky and its like put hooks in a folder that git ignores, which only the user's checkout has.
        let folders = [own.hooks_folder()?, users.hooks_folder()?];
        own.hooks(&[HookEvent::PreCommit, HookEvent::CommitMsg], &folders)
    }

    /// Whether they have yet to see the message as it is now, or the tree if that is new.
    pub(super) fn awaits_hooks(&self, evidence: &Evidence, is_tree_new: bool) -> Result<bool> {
        let has_been_seen = !is_tree_new && evidence.hooked == Some(self.state.commit_message(&self.task));
        Ok(!has_been_seen && !self.hooks()?.is_empty())
    }

    pub fn stage_for_hooks(&self, base: &CommitId, work: &CommitId) -> Result<()> {
        self.mark_before_checks()?;
        self.git().set_ref(&self.task_ref(STAGED), work)?;
        self.set_index(work)?;
        self.git_in_workspace()?.run(["update-ref", "--no-deref", "HEAD", base]).map(drop)
    }

    /// As [`TaskContext::stage_for_hooks`], for another task's commit, whose files take the place of `work`'s.
    pub fn stage_other_for_hooks(&self, work: &CommitId, Move { from, to }: &Move) -> Result<()> {
        self.keep_ignored_in_the_way(&Move { from: work.clone(), to: to.clone() })?;
        self.stage_for_hooks(from, work)?;
        self.write_worktree(work, to)
    }

    /// Puts the files of `work` back, and says whether the hook had rewritten the other task's.
    pub fn unstage_other(&self, work: &CommitId, Move { from, to }: &Move) -> Result<bool> {
        let has_rewritten = self.rewrite(from, to)?.is_some();
        self.set_index(to)?;
        self.write_worktree(to, work)?;
        self.undo_checks()?;
        Ok(has_rewritten)
    }

    /// Puts the branch, HEAD and the index back, whatever a hook has done to them.
    pub(super) fn unstage_after_hooks(&self) -> Result<()> {
        let Some(work) = self.git().commit(&self.task_ref(STAGED))? else { return Ok(()) };
        self.set_branch(&work)?;
        self.set_index(&work)?;
        self.git().delete_refs(&[self.task_ref(STAGED)])
    }

    /// The move to what a hook has staged, or has rewritten among the files of the change. The rest is left over.
    pub fn rewrite(&self, base: &CommitId, work: &CommitId) -> Result<Option<CatchUp>> {
        let git = self.git_in_workspace()?;
        let changed = git.changed_paths(base, work)?;
        let mut rewritten = git.paths(["diff", "--no-ext-diff", "--name-only", "--ignore-submodules", "-z"])?;
        rewritten.retain(|path| changed.contains(path));
        git.on_paths(["add", "--update", "--sparse"], &rewritten)?;

        let tree = git.run(["write-tree"])?.into();
        let to = git.commit_onto(work, &tree, "What the pre-commit hook rewrote")?;
        if to == *work {
            return Ok(None);
        }
        self.hold("catch-up", &to, work)?;
        Ok(Some(CatchUp { step: Move { from: work.clone(), to }, tree, base: base.clone(), conflicted: Vec::new() }))
    }

    pub fn files_of(&self, step: &Move) -> Result<Vec<String>> {
        let differences = self.git().differences(&step.from, &step.to)?;
        Ok(differences.iter().map(|file| file.path.to_string_lossy().into()).collect())
    }

    /// Writes the message for the commit-msg hook, and gives its path from the worktree.
    ///
    /// Many hooks leave `$1` unquoted, and an absolute path may have a space in it.
    pub fn write_message(&self) -> Result<PathBuf> {
        let file = self.message_file();
        let state = &self.project.state;
        fs::create_dir_all(self.project.beside_worktree(self.task.id))?;
        fs::write(&file, self.message_with_task())?;
        let Ok(worktree) = self.dir()?.strip_prefix(state) else { return Ok(file) };
        let up: PathBuf = worktree.components().map(|_| "..").collect();
        Ok(up.join(file.strip_prefix(state)?))
    }

    pub fn read_message(&self) -> Result<String> {
        let bytes = fs::read(self.message_file()).context("the commit-msg hook has removed the message")?;
        Ok(commit_message::tidy(&String::from_utf8_lossy(&bytes)))
    }

    fn message_file(&self) -> PathBuf {
        self.beside("COMMIT_EDITMSG")
    }
}

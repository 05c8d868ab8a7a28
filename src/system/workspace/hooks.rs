//! Sets a worktree up as the repository's hooks expect to find it, and reads what they did there.
//!
//! A hook looks at what is staged. So HEAD is put back on the base for a while, with all of the work in the index.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::TaskContext;
use crate::pure::domain::{CatchUp, CommitId, Evidence, Finding, Move, Test, commit_message};
use crate::pure::text;
use crate::system::git::Hooks;

/// The ref that says that HEAD has been moved for them.
const STAGED: &str = "staged-for-hooks";

impl TaskContext {
    fn find_hooks(&self) -> Result<Option<Hooks>> {
        if !self.task.makes_a_commit() {
            return Ok(None);
        }
        if !self.is_lost()
            && let Some(hooks) = self.git_in_workspace()?.hooks()?
        {
            return Ok(Some(hooks));
        }
        // Husky and its like put hooks in a folder that git ignores, which only the user's checkout has.
        self.git_in(self.source_checkout()).hooks()
    }

    /// Those that are to judge the work.
    pub fn hooks(&self) -> Result<Option<Hooks>> {
        if self.state.runs_hooks(&self.task) { self.find_hooks() } else { Ok(None) }
    }

    /// Whether they have yet to see the message as it is now, or the tree if that is new.
    pub(super) fn awaits_hooks(&self, evidence: &Evidence, is_tree_new: bool) -> Result<bool> {
        let has_been_seen = !is_tree_new && evidence.hooked == Some(self.state.commit_message(&self.task));
        Ok(!has_been_seen && self.hooks()?.is_some())
    }

    /// For a user who has hooks, and has not said whether they are to run.
    pub(super) fn hook_notice(&self) -> Result<Option<Finding>> {
        if self.settings().commit.hooks.is_some() || self.state.runs_hooks(&self.task) {
            return Ok(None);
        }
        let detail = "the repository's hooks are not run for a merge; `commit: {hooks: true}` turns them on";
        Ok(self.find_hooks()?.map(|hooks| Finding::new(Test::Hook, text::list(hooks.present), None, detail)))
    }

    pub fn stage_for_hooks(&self, base: &CommitId, work: &CommitId) -> Result<()> {
        self.mark_before_checks()?;
        self.git().set_ref(&self.task_ref(STAGED), work)?;
        self.set_index(work)?;
        self.git_in_workspace()?.run(["update-ref", "--no-deref", "HEAD", base]).map(drop)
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

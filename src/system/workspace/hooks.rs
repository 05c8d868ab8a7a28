//! Sets a slot's checkout up as the repository's hooks expect to find it, and reads what they did there.
//!
//! A hook looks at what is staged. So HEAD is put on the base, with all of the work in the index.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::TaskContext;
use super::slot::SlotCheckout;
use crate::pure::domain::{CatchUp, Evidence, Move, commit_message};
use crate::system::git::{Git, Hook, HookEvent};

const MESSAGE: &str = "COMMIT_EDITMSG";

impl TaskContext {
    /// The hooks that are to judge the work, in the order in which git runs them.
    pub fn hook_events(&self) -> Result<Vec<HookEvent>> {
        if !self.task.makes_a_commit() || self.settings().commit.hooks == Some(false) {
            return Ok(Vec::new());
        }
        let own = if self.is_lost() { self.git_in(self.source_checkout()) } else { self.git_in_workspace()? };
        let hooks = self.hooks_in(&own, &[HookEvent::PreCommit, HookEvent::CommitMsg])?;
        Ok(hooks.iter().map(|hook| hook.event).collect())
    }

    fn hooks_in(&self, own: &Git, events: &[HookEvent]) -> Result<Vec<Hook>> {
        // Husky and its like put hooks in a folder that git ignores, which only the user's checkout has.
        own.hooks(events, &[own.hooks_folder()?, self.git_in(self.source_checkout()).hooks_folder()?])
    }

    /// Whether they have yet to see the message as it is now, or the tree if that is new.
    pub(super) fn awaits_hooks(&self, evidence: &Evidence, is_tree_new: bool) -> Result<bool> {
        let has_been_seen = !is_tree_new && evidence.hooked == Some(self.state.commit_message(&self.task));
        Ok(!has_been_seen && !self.hook_events()?.is_empty())
    }

    pub fn files_of(&self, step: &Move) -> Result<Vec<String>> {
        let differences = self.git().differences(&step.from, &step.to)?;
        Ok(differences.iter().map(|file| file.path.to_string_lossy().into()).collect())
    }
}

impl SlotCheckout {
    /// For a checkout that is at the step's end. Gives the hook as that has it.
    pub fn stage(&self, context: &TaskContext, step: &Move, event: HookEvent) -> Result<Option<Hook>> {
        let git = self.git(context);
        // What `setup` has changed would pass for the hook's doing.
        git.on_paths(["checkout", "--quiet", &step.to], &self.rewritten(context, step)?)?;
        git.run(["update-ref", "--no-deref", "HEAD", &step.from])?;
        Ok(context.hooks_in(&git, &[event])?.pop())
    }

    /// The files of the step that are not as it left them.
    fn rewritten(&self, context: &TaskContext, Move { from, to }: &Move) -> Result<Vec<PathBuf>> {
        let git = self.git(context);
        let changed = git.changed_paths(from, to)?;
        let mut rewritten = git.paths(["diff", "--no-ext-diff", "--name-only", "--ignore-submodules", "-z"])?;
        rewritten.retain(|path| changed.contains(path));
        Ok(rewritten)
    }

    /// The move to what a hook has staged, or has rewritten among the files of the step.
    pub fn rewrite(&self, context: &TaskContext, step: &Move) -> Result<Option<CatchUp>> {
        let git = self.git(context);
        git.on_paths(["add", "--update", "--sparse"], &self.rewritten(context, step)?)?;

        let Move { from: base, to: work } = step;
        let tree = git.run(["write-tree"])?.into();
        let to = git.commit_onto(work, &tree, "What the pre-commit hook rewrote")?;
        if to == *work {
            return Ok(None);
        }
        context.hold("catch-up", &to, work)?;
        Ok(Some(CatchUp { step: Move { from: work.clone(), to }, tree, base: base.clone(), conflicted: Vec::new() }))
    }

    /// Writes the message for the commit-msg hook, and gives its path from the checkout.
    ///
    /// Many hooks leave `$1` unquoted, and an absolute path may have a space in it.
    pub fn write_message(&self, context: &TaskContext) -> Result<PathBuf> {
        let (file, state) = (self.beside(MESSAGE), &context.project.state);
        fs::write(&file, context.message_with_task())?;
        let up: PathBuf = self.dir.strip_prefix(state)?.components().map(|_| "..").collect();
        Ok(up.join(file.strip_prefix(state)?))
    }

    pub fn read_message(&self) -> Result<String> {
        let bytes = fs::read(self.beside(MESSAGE)).context("the commit-msg hook has removed the message")?;
        Ok(commit_message::tidy(&String::from_utf8_lossy(&bytes)))
    }
}

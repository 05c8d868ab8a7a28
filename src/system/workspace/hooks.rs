//! Sets a slot's checkout up as the repository's hooks expect to find it, and reads what they did there.
//!
//! A hook looks at what is staged, and may stage or stash. It cannot write to the user's repository, so for its run the
//! checkout belongs to a scratch one, whose HEAD is the base and whose index has all of the work.

use std::fs;
use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::slot::SlotCheckout;
use super::{TaskContext, worktree};
use crate::pure::domain::{CatchUp, CommitId, Evidence, Move, commit_message};
use crate::pure::sandbox::Access;
use crate::system::git::{self, Git, Hook, HookEvent};

/// The folder that a hook may write, and what it holds.
const FOLDER: &str = "hook";
const MESSAGE: &str = "hook/COMMIT_EDITMSG";
const REPOSITORY: &str = "hook/git";

pub struct StagedHook {
    pub script: String,
    pub paths: Vec<(PathBuf, Access)>,
    /// What tied the checkout to the user's repository.
    link: Vec<u8>,
}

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
        if !own.may_have_hooks(events, &self.repository()?)? {
            return Ok(Vec::new());
        }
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
    /// For a checkout that is at the step's end. Gives the hook as that has it, and what it needs to reach.
    pub fn stage(&self, context: &TaskContext, step: &Move, event: HookEvent) -> Result<Option<StagedHook>> {
        let git = self.git(context);
        // What `setup` has changed would pass for the hook's doing.
        git.on_paths(["checkout", "--quiet", &step.to], &self.rewritten(context, step)?)?;
        let Some(hook) = context.hooks_in(&git, &[event])?.pop() else { return Ok(None) };

        worktree::delete(&self.beside(FOLDER))?;
        self.make_scratch_repository(context, &step.from)?;
        let message = self.write_message(context)?;
        let args = if event == HookEvent::CommitMsg { vec![&*message] } else { Vec::new() };
        let mut paths = vec![(self.beside(FOLDER), Access::Write)];
        if let Some(file) = hook.file.as_ref().filter(|file| !file.starts_with(&self.dir)) {
            // Husky's stubs lie in `_`, below the hooks themselves.
            let folder = file.ancestors().skip(1).find(|folder| !folder.ends_with("_")).unwrap_or(file);
            paths.extend([folder, file].map(|path| (path.into(), Access::Read)));
        }

        let link = fs::read(self.dir.join(".git"))?;
        fs::write(self.dir.join(".git"), format!("gitdir: {}\n", self.beside(REPOSITORY).display()))?;
        Ok(Some(StagedHook { script: hook.script(&args, "")?, paths, link }))
    }

    /// Gives the checkout back to its repository. After a crash it is made anew instead.
    pub fn unstage(&self, staged: &StagedHook) -> Result<()> {
        Ok(fs::write(self.dir.join(".git"), &staged.link)?)
    }

    /// It borrows the objects, refs and settings of the user's.
    fn make_scratch_repository(&self, context: &TaskContext, head: &CommitId) -> Result<()> {
        let (scratch, users) = (self.beside(REPOSITORY), context.repository()?.git_dir);
        for folder in ["objects/info", "refs"] {
            fs::create_dir_all(scratch.join(folder))?;
        }
        for name in ["hooks", "info", "shallow"].into_iter().filter(|name| users.join(name).exists()) {
            std::os::unix::fs::symlink(users.join(name), scratch.join(name))?;
        }
        git::copy_index(&self.checkout()?.index(), &scratch.join("index"))?;

        let refs = ["for-each-ref", "--format=%(objectname) %(refname)", "refs/heads", "refs/remotes", "refs/tags"];
        let format = if head.len() == 40 { "sha1" } else { "sha256" };
        let included = serde_json::to_string(&users.join("config"))?;
        let config = format!(
            "[include]\npath = {included}\n[core]\nrepositoryformatversion = 1\nbare = false\n[extensions]\nobjectformat = {format}\n"
        );
        fs::write(scratch.join("packed-refs"), self.git(context).bytes(refs, b"")?)?;
        fs::write(scratch.join("objects/info/alternates"), format!("{}\n", users.join("objects").display()))?;
        fs::write(scratch.join("HEAD"), format!("{head}\n"))?;
        Ok(fs::write(scratch.join("config"), config)?)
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
        let hooks_index = self.git(context).with("GIT_INDEX_FILE", self.beside(REPOSITORY).join("index"));
        let mut files = self.rewritten(context, step)?;
        if self.beside(REPOSITORY).exists() {
            files.extend(hooks_index.paths(["diff-index", "--cached", "--name-only", "-z", &step.to])?);
        }
        git.bytes(["update-index", "--add", "--remove", "-z", "--stdin"], &git::list(&files))?;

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
    fn write_message(&self, context: &TaskContext) -> Result<String> {
        let (file, state) = (self.beside(MESSAGE), &context.project.state);
        fs::write(&file, context.message_with_task())?;
        let up: PathBuf = self.dir.strip_prefix(state)?.components().map(|_| "..").collect();
        Ok(up.join(file.strip_prefix(state)?).display().to_string())
    }

    pub fn read_message(&self) -> Result<String> {
        // A link would have us read what the hook may not.
        let is_file = self.beside(MESSAGE).symlink_metadata().is_ok_and(|found| found.is_file());
        ensure!(is_file, "the commit-msg hook has removed the message");
        let bytes = fs::read(self.beside(MESSAGE))?;
        Ok(commit_message::tidy(&String::from_utf8_lossy(&bytes)))
    }
}

//! Reads and writes refs, always by name.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::repository::LooseRef;
use super::{Checkout, Git, Refusal};
use crate::pure::domain::{BranchName, CommitId};

/// How long to wait for the user's `git gc`.
const GC_PATIENCE: Duration = Duration::from_secs(60);

impl Git {
    /// The object that a name stands for.
    pub fn resolve(&self, name: &str) -> Result<Option<String>> {
        self.query(["rev-parse", "--verify", "--quiet", "--end-of-options", name])
    }

    pub fn commit(&self, name: &str) -> Result<Option<CommitId>> {
        Ok(self.resolve(&format!("{name}^{{commit}}"))?.map(Into::into))
    }

    pub fn tip(&self, branch: &BranchName) -> Result<Option<CommitId>> {
        self.commit_of_ref(&branch.reference())
    }

    /// `None` before the first commit.
    pub fn head(&self) -> Result<Option<CommitId>> {
        self.commit_of_ref("HEAD")
    }

    /// By its full name. Refs are read far more often than anything else, and the files mostly tell without a process.
    pub fn commit_of_ref(&self, name: &str) -> Result<Option<CommitId>> {
        let Some(checkout) = Checkout::at(&self.dir) else { return self.commit(name) };
        match checkout.loose_ref(name) {
            Some(LooseRef::Commit(commit)) => Ok(Some(commit)),
            Some(LooseRef::Branch(branch)) if name == "HEAD" => self.tip(&branch),
            None if checkout.lacks_ref(name) => Ok(None),
            _ => self.commit(name),
        }
    }

    /// The local branch that a name stands for.
    pub fn branch(&self, name: &str) -> Result<Option<BranchName>> {
        if name == "HEAD"
            && let Some(checkout) = Checkout::at(&self.dir)
        {
            return checkout.branch(self);
        }
        let full =
            self.query(["rev-parse", "--verify", "--quiet", "--symbolic-full-name", "--end-of-options", name])?;
        Ok(full.and_then(|full| full.strip_prefix("refs/heads/").map(Into::into)))
    }

    /// `None` when HEAD is detached.
    pub fn head_branch(&self) -> Result<Option<BranchName>> {
        let full = self.query(["symbolic-ref", "--quiet", "HEAD"])?;
        Ok(full.and_then(|full| full.strip_prefix("refs/heads/").map(Into::into)))
    }

    /// The branch itself, or the one that it is a symbolic ref to.
    pub fn real_branch(&self, branch: &BranchName) -> Result<BranchName> {
        match Checkout::at(&self.dir) {
            Some(checkout) => checkout.real_branch(self, branch),
            None => self.follow_symbolic(branch),
        }
    }

    pub(super) fn follow_symbolic(&self, branch: &BranchName) -> Result<BranchName> {
        let full = self.query(["symbolic-ref", "--quiet", &branch.reference()])?;
        Ok(full.as_deref().and_then(|full| full.strip_prefix("refs/heads/")).map_or_else(|| branch.clone(), Into::into))
    }

    /// The full names of the refs that match one of these, or lie in such a folder.
    pub fn refs(&self, patterns: &[&str]) -> Result<Vec<String>> {
        Ok(self.run([&["for-each-ref", "--format=%(refname)"], patterns].concat())?.lines().map(Into::into).collect())
    }

    pub fn branches(&self) -> Result<Vec<BranchName>> {
        let all = self.refs(&["refs/heads/"])?;
        Ok(all.iter().filter_map(|name| name.strip_prefix("refs/heads/")).map(Into::into).collect())
    }

    pub fn set_ref(&self, name: &str, object: &str) -> Result<()> {
        self.locking(&[name], false, || self.run(["update-ref", name, object])).map(drop)
    }

    pub fn set_refs(&self, names: &[&str], object: &str) -> Result<()> {
        let commands: String = names.iter().map(|name| format!("update {name} {object}\n")).collect();
        self.locking(names, false, || self.bytes(["update-ref", "--stdin"], commands.as_bytes())).map(drop)
    }

    /// Fails, and changes nothing, unless the branch is at `from`.
    pub fn move_branch(&self, branch: &BranchName, from: &CommitId, to: &CommitId, reason: &str) -> Result<()> {
        let name = branch.reference();
        self.locking(&[&name], false, || self.run(["update-ref", "-m", reason, &name, to, from])).map(drop)
    }

    pub fn delete_refs(&self, names: &[String]) -> Result<()> {
        if names.is_empty() {
            return Ok(());
        }
        let commands: String = names.iter().map(|name| format!("delete {name}\n")).collect();
        let names: Vec<_> = names.iter().map(String::as_str).collect();
        self.locking(&names, true, || self.bytes(["update-ref", "--stdin"], commands.as_bytes())).map(drop)
    }

    /// Puts a checkout at a commit, whatever it holds.
    pub fn force_detach(&self, commit: &CommitId) -> Result<()> {
        self.force_checkout("--detach", commit)
    }

    /// Likewise on a branch, even one that another checkout is on.
    pub fn force_switch(&self, branch: &BranchName) -> Result<()> {
        self.force_checkout("--ignore-other-worktrees", branch)
    }

    /// On its way git deletes refs such as `AUTO_MERGE`, and so takes a lock that all checkouts share.
    fn force_checkout(&self, option: &str, name: &str) -> Result<()> {
        self.locking(&[], true, || self.run(["checkout", "--quiet", "--force", option, name, "--"])).map(drop)
    }

    pub fn store_stash(&self, commit: &CommitId, message: &str) -> Result<()> {
        self.locking(&["refs/stash"], false, || self.run(["stash", "store", "--message", message, commit])).map(drop)
    }

    /// Puts a new commit or tree under a ref, where `git gc` cannot take it. `known` is a commit that is safe already.
    ///
    /// A gc that began earlier does not see the ref, and `--prune=now` spares nothing for being new. So if one has run
    /// meanwhile, the objects are counted: first, since a broken ref would make the user's own gc fail, and
    /// then again for one that began in between.
    pub fn hold(&self, name: &str, object: &str, known: Option<&CommitId>) -> Result<()> {
        self.check_whole(object, known)?;
        self.set_ref(name, object)?;
        let checked = self.check_whole(object, known);
        if checked.as_ref().is_err_and(|error| error.is::<Refusal>()) {
            self.delete_refs(&[name.into()])?;
        }
        checked
    }

    fn check_whole(&self, object: &str, known: Option<&CommitId>) -> Result<()> {
        self.wait_out_gc()?;
        if self.supervisor.as_ref().is_some_and(|supervisor| !supervisor.may_have_met_gc()) {
            return Ok(());
        }
        let safe = known.iter().flat_map(|commit| [format!("^{commit}"), format!("^{commit}^{{tree}}")]);
        let count = ["rev-list", "--objects", "--quiet", "--missing=allow-promisor", object].map(String::from);
        self.run(count.into_iter().chain(safe)).map(drop)
    }

    /// Waits for the `git gc` that is running now, if one is.
    fn wait_out_gc(&self) -> Result<()> {
        let Some(supervisor) = &self.supervisor else { return Ok(()) };
        let running_gc = || supervisor.repository.as_ref()?.running_gc();
        let Some(first) = running_gc() else { return Ok(()) };
        let start = Instant::now();
        while running_gc() == Some(first) && start.elapsed() < GC_PATIENCE {
            supervisor.pause(start)?;
        }
        Ok(())
    }

    /// Runs a command that locks these refs, under a note from which its locks can be removed should it be killed.
    pub(super) fn locking<T>(&self, names: &[&str], deletes: bool, command: impl FnOnce() -> Result<T>) -> Result<T> {
        let Some(supervisor) = &self.supervisor else { return command() };
        let Some(repository) = &supervisor.repository else { return command() };

        let mut locks: Vec<PathBuf> = Vec::new();
        if deletes {
            locks.extend(["packed-refs.lock".into(), "packed-refs.new".into()]);
        }
        // A branch's move is logged for HEAD too, if that is on it.
        if let Some(checkout) = Checkout::at(&self.dir)
            && names.iter().any(|name| name.starts_with("refs/heads/"))
            && let Ok(own) = checkout.git_dir.strip_prefix(&repository.git_dir)
        {
            locks.extend([own.join("HEAD.lock"), own.join("reftable")]);
        }

        let note = supervisor.notes.write(repository, names, locks)?;
        let result = command();
        if result.as_ref().is_err_and(|error| error.is::<super::Killed>() || error.is::<super::Ended>()) {
            note.mark_dead()?;
            supervisor.notes.clear_dead(repository)?;
        } else {
            note.discard()?;
        }
        result
    }
}

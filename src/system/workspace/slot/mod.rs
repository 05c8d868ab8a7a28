//! The checkout that belongs to a check slot. No agent works there, and what git ignores stays from run to run.

mod environment;
mod setup;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result};
pub use setup::Setup;

use super::ignored::is_in_generated_folder;
use super::{TaskContext, worktree};
use crate::pure::domain::{CommitId, Move};
use crate::pure::sandbox::Access;
use crate::system::git::{self, Checkout, Git, Refusal, locks};
use crate::system::os;
use crate::system::project::Project;

const NAME: &str = "check-";
const PROBE: &str = "-probe";

/// The index as our last checkout left it, since a check could teach git's own to overlook a file. Without it,
/// whatever is at the checkout's path is debris.
const INDEX: &str = "index";
/// It holds the commit that was last put there, and its time is when a command there last ended.
const LAST_RUN: &str = "last-run";
/// The time of a file may lag the clock by this much.
const CLOCK_TICK: Duration = Duration::from_millis(20);

#[derive(Clone)]
pub struct SlotCheckout {
    pub dir: PathBuf,
    /// For what goes with it, and must not lie in it.
    beside: PathBuf,
}

impl SlotCheckout {
    pub fn of(project: &Project, number: usize) -> SlotCheckout {
        SlotCheckout::named(project, &format!("{NAME}{number}"))
    }

    fn named(project: &Project, name: &str) -> SlotCheckout {
        SlotCheckout { dir: project.worktree(name), beside: project.beside_worktree(name) }
    }

    /// A second one of the same slot's.
    pub fn for_probes(&self, project: &Project) -> SlotCheckout {
        SlotCheckout::named(project, &format!("{}{PROBE}", self.dir.file_name().unwrap_or_default().display()))
    }

    pub fn is_for_probes(&self) -> bool {
        self.dir.to_string_lossy().ends_with(PROBE)
    }

    /// Moves every slot's checkout among the temporary files, and gives the places to delete. No job may be running.
    pub fn discard_all(project: &Project) -> Result<Vec<PathBuf>> {
        let names =
            fs::read_dir(project.worktree(""))?.flatten().filter_map(|entry| entry.file_name().into_string().ok());
        names
            .filter(|name| name.starts_with(NAME))
            .map(|name| SlotCheckout::named(project, &name).discard(project))
            .collect()
    }

    pub fn remove(&self, project: &Project) -> Result<()> {
        Ok(worktree::delete(&self.discard(project)?)?)
    }

    /// What its commands need beside the checkout.
    pub fn own_paths(&self) -> Result<Vec<(PathBuf, Access)>> {
        fs::create_dir_all(self.beside("cargo"))?;
        Ok(vec![(self.beside("python"), Access::Read), (self.beside("cargo"), Access::Write)])
    }

    /// Goes on to a commit, and keeps what has been made there since the last.
    pub fn move_on(&self, context: &TaskContext, commit: &CommitId, work: &Move) -> Result<()> {
        self.git(context).force_detach(commit)?;
        self.complete(context, commit, work, true)
    }

    fn discard(&self, project: &Project) -> Result<PathBuf> {
        locks::remove(&self.beside.join(INDEX))?;
        let trash = worktree::unregister(project, &self.dir)?;
        worktree::delete(&self.beside)?;
        Ok(trash)
    }

    pub(super) fn git(&self, context: &TaskContext) -> Git {
        context.git_in(&self.dir)
    }

    pub(super) fn beside(&self, name: &str) -> PathBuf {
        self.beside.join(name)
    }

    /// How long to wait before this commit is put there. Python and make tell versions of a file apart by the second
    /// in which they were written, so none may be replaced in the second in which it was read.
    pub fn pause_before(&self, context: &TaskContext, commit: &CommitId) -> Result<Duration> {
        let file = self.beside(LAST_RUN);
        let Ok(last) = fs::read_to_string(&file) else { return Ok(Duration::ZERO) };
        let second = fs::metadata(&file)?.modified()?.duration_since(UNIX_EPOCH)?.as_secs();
        let next = UNIX_EPOCH + Duration::from_secs(second + 1) + CLOCK_TICK;
        let pause = next.duration_since(SystemTime::now()).unwrap_or_default().min(Duration::from_secs(1) + CLOCK_TICK);
        if pause.is_zero() || last.is_empty() || last == **commit {
            return Ok(Duration::ZERO);
        }
        let only_adds = context.git().differences(&last, commit)?.iter().all(|file| file.old.is_none());
        Ok(if only_adds { Duration::ZERO } else { pause })
    }

    pub fn note_run(&self, commit: &CommitId) -> Result<()> {
        Ok(fs::write(self.beside(LAST_RUN), &**commit)?)
    }

    /// Makes its HEAD the commit, and its files the commit's and those that git ignores. `work` leads from the task's
    /// base to its work, whose files are there even outside a sparse checkout's cone.
    pub fn put(&self, context: &TaskContext, commit: &CommitId, work: &Move) -> Result<()> {
        worktree::relink(&context.repository()?, &self.dir)?;
        let is_warm = self.is_usable(context)
            && match self.check_out(context, commit) {
                // A check may have done anything to it.
                Err(error) if error.is::<Refusal>() && !error.is::<git::DiskFull>() => false,
                result => result.map(|()| true)?,
            };
        if !is_warm {
            self.remove(&context.project)?;
            fs::create_dir_all(&self.beside)?;
            context.register(&self.dir, commit)?;
            self.check_out(context, commit)?;
        }
        self.complete(context, commit, work, is_warm)
    }

    fn complete(&self, context: &TaskContext, commit: &CommitId, work: &Move, is_warm: bool) -> Result<()> {
        self.empty_foreign_repositories(context)?;
        self.widen_cone(context, commit, work)?;
        self.put_submodules(context, commit)?;
        self.copy_included(context, is_warm).context("cannot copy what .worktreeinclude names")?;
        let draft = self.beside("draft");
        git::copy_index(&self.checkout()?.index(), &draft)?;
        fs::rename(draft, self.beside(INDEX))?;
        self.note_run(commit)
    }

    /// The tracked files that commands have changed since the commit was put there. Empty if they wrecked the checkout.
    pub fn altered_files(&self, context: &TaskContext) -> Vec<String> {
        let changed = self
            .is_usable(context)
            .then(|| self.git(context).paths(["diff", "--name-only", "--ignore-submodules", "-z"]).ok());
        changed.flatten().unwrap_or_default().iter().map(|path| path.to_string_lossy().into_owned()).collect()
    }

    pub(super) fn checkout(&self) -> Result<Checkout> {
        Checkout::at(&self.dir).with_context(|| format!("{} is no worktree", self.dir.display()))
    }

    fn is_usable(&self, context: &TaskContext) -> bool {
        let is_whole = self.beside(INDEX).exists() && Checkout::link(&self.dir).is_some() && self.checkout().is_ok();
        // A hook that was cut short leaves it tied to a repository that confined code has written.
        let is_ours = Checkout::link(&self.dir).is_some_and(|link| !link.starts_with(&self.beside));
        is_whole && is_ours && cone(&self.dir) == cone(&context.project.root)
    }

    fn check_out(&self, context: &TaskContext, commit: &CommitId) -> Result<()> {
        let checkout = self.checkout()?;
        for lock in locks::under(&checkout.git_dir) {
            locks::remove(&lock)?;
        }
        git::copy_index(&self.beside(INDEX), &checkout.index())?;
        let git = self.git(context);
        git.force_detach(commit)?;
        git.run(["clean", "--quiet", "-ffd"]).map(drop)
    }

    /// Before git looks into any submodule there.
    fn empty_foreign_repositories(&self, context: &TaskContext) -> Result<()> {
        for folder in context.foreign_repositories(&self.dir)? {
            // A link on the way may lead out of the checkout.
            if folder.parent().is_some_and(|parent| os::resolve(parent).starts_with(os::resolve(&self.dir))) {
                fs::remove_file(&folder).or_else(|_| worktree::delete(&folder))?;
                fs::create_dir(&folder)?;
            }
        }
        Ok(())
    }

    fn widen_cone(&self, context: &TaskContext, commit: &CommitId, Move { from, to }: &Move) -> Result<()> {
        if cone(&self.dir).is_none() {
            return Ok(());
        }
        let git = self.git(context);
        let changed = git.changed_paths(from, to)?;
        let mut files = git.paths(["ls-files", "-z"])?;
        files.retain(|path| changed.contains(path));
        git.on_paths(["restore", "--ignore-skip-worktree-bits", "--source", commit], &files)
    }

    fn put_submodules(&self, context: &TaskContext, commit: &CommitId) -> Result<()> {
        if !self.dir.join(".gitmodules").is_file() {
            return Ok(());
        }
        for (path, wanted) in context.submodules(&self.dir, commit)? {
            let dir = self.dir.join(&path);
            let inner = context.git_in(&dir);
            let is_right =
                dir.join(".git").exists() && inner.head()? == Some(wanted.clone()) && inner.is_as_committed()?;
            if is_right || !dir.is_dir() {
                continue;
            }
            worktree::delete(&dir)?;
            fs::create_dir(&dir)?;
            // The agent may have fetched a commit that the user has not.
            for source in [context.source_checkout(), context.dir()?] {
                if !dir.join(".git").exists() {
                    context.clone_submodule(&source.join(&path), &dir, &wanted)?;
                }
            }
        }
        Ok(())
    }

    /// The user's builds and dependencies only start the checkout off. Later they could pass for those of its code.
    fn copy_included(&self, context: &TaskContext, is_warm: bool) -> Result<()> {
        let source = context.source_checkout();
        let mut paths = context.included(source)?;
        paths.retain(|path| !(is_warm && is_in_generated_folder(source, path)));
        if paths.is_empty() {
            return Ok(());
        }
        let tracked = super::lists::List::from_iter(self.git(context).paths(["ls-files", "-z"])?);
        for path in paths.iter().filter(|path| !tracked.contains(*path)) {
            let (from, to) = (source.join(path), self.dir.join(path));
            // A link in the work must not lead the copy somewhere else.
            let is_behind_link = path.ancestors().skip(1).any(|folder| self.dir.join(folder).is_symlink());
            if !is_behind_link && os::stamp(&from) != os::stamp(&to) {
                worktree::copy(&from, &to)?;
            }
        }
        Ok(())
    }
}

/// The patterns of a sparse checkout.
fn cone(dir: &Path) -> Option<Vec<u8>> {
    let git_dir = Checkout::at(dir)?.git_dir;
    let is_on =
        |config| fs::read_to_string(git_dir.join(config)).is_ok_and(|text| text.contains("sparseCheckout = true"));
    fs::read(git_dir.join("info/sparse-checkout")).ok().filter(|_| is_on("config.worktree"))
}

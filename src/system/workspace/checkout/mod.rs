//! Moves a branch that the user may have checked out, and may be working on at this very moment.
//!
//! Under the checkout's index lock, the files and the index are written first and the branch moves last, by name and
//! from the expected commit. Until it has, everything can be put back; once it has, nothing is left to do.

mod in_the_way;
mod lock;
mod write;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
pub use lock::release as release_index_locks;
use lock::{LockedCheckout, MoveFiles};

use super::TaskContext;
use crate::pure::domain::{BranchName, Move};
use crate::system::git::{Checkout, Registration, locks};
use crate::system::os;

/// How long to wait for a command of the user's that is running, and for one that has only left its traces.
const WHILE_RUNNING: Duration = Duration::from_secs(60);
const WHILE_PAUSED: Duration = Duration::from_secs(2);
/// How long a command that has just begun usually takes to meet our lock.
const TO_MEET_LOCK: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
pub enum Obstacle {
    #[error("The branch or its checkout has changed meanwhile.")]
    Overtaken,
    #[error("A git command is running in {}.", .0.display())]
    Running(PathBuf),
    #[error("A rebase or merge is under way in {}. Finish or abort it.", .0.display())]
    Paused(PathBuf),
    #[error("{} exists. If no git command is running, delete it.", .0.display())]
    Locked(PathBuf),
    #[error("The branch is checked out in a worktree that git has lost track of, last at {}. Run `git worktree repair` with its path, or `git worktree prune` if it is gone.", .0.display())]
    Astray(PathBuf),
    #[error(
        "The branch is checked out in the main checkout, and git does not record where that is. Run `bgsup ls` there once."
    )]
    Unlocated,
    #[error("In {}:\n{}", .0.display(), .1)]
    Files(PathBuf, String),
}

/// The checkouts that a move of one branch concerns.
struct Concerned {
    /// Those that are on the branch, and whose files move with it.
    on_branch: Vec<Checkout>,
    /// If there are none, those of the user's, any of which may be switching to it.
    others: Vec<Checkout>,
}

impl TaskContext {
    /// Waits until no command of the user's is in the way of moving the branch, or says which is.
    pub(super) fn wait_for_user(&self, branch: &BranchName) -> Result<Option<Obstacle>> {
        let branch = &self.git().real_branch(branch)?;
        let start = Instant::now();
        let mut last_running = Instant::now();
        loop {
            match self.command_in_the_way(branch)? {
                None => return Ok(None),
                Some(Obstacle::Running(_)) if start.elapsed() < WHILE_RUNNING => last_running = Instant::now(),
                Some(_) if last_running.elapsed() < WHILE_PAUSED => {}
                lasting => return Ok(lasting),
            }
            self.supervisor.pause(start)?;
        }
    }

    fn command_in_the_way(&self, branch: &BranchName) -> Result<Option<Obstacle>> {
        let Concerned { on_branch, others } = self.concerned(branch)?;
        for checkout in on_branch.iter().chain(&others) {
            if checkout.has_writer() || lock::owner(checkout).is_some_and(|owner| owner != self.task.id) {
                return Ok(Some(Obstacle::Running(checkout.dir.clone())));
            }
            // An old lock in a checkout that is on another branch is no concern of ours.
            let lock = checkout.index_lock();
            let is_locked = lock.exists() && (on_branch.contains(checkout) || !locks::is_old(&lock));
            if is_locked {
                return Ok(Some(Obstacle::Locked(lock)));
            }
        }

        if let Some(dir) = self.astray_on(branch)? {
            return Ok(Some(Obstacle::Astray(dir)));
        }
        let repository = self.repository()?;
        if repository.lacks_main_checkout() && self.git_in(&repository.git_dir).head_branch()?.as_ref() == Some(branch)
        {
            return Ok(Some(Obstacle::Unlocated));
        }

        for checkout in on_branch {
            if checkout.has_unfinished_command(&self.git_in(&checkout.dir))? {
                return Ok(Some(Obstacle::Paused(checkout.dir)));
            }
        }
        let rebasing = repository.checkouts().into_iter().find(|checkout| checkout.is_rebasing(branch));
        Ok(rebasing.map(|checkout| Obstacle::Paused(checkout.dir)))
    }

    /// A worktree of the user's that is on the branch, and that a move has cut off, so that its files cannot follow.
    fn astray_on(&self, branch: &BranchName) -> Result<Option<PathBuf>> {
        let repository = self.repository()?;
        let ours = self.project.state.join("worktrees").canonicalize()?;
        let found = repository.checkouts();
        for Registration { git_dir, dir } in repository.registrations() {
            let Some(dir) = dir.filter(|dir| !dir.starts_with(&ours)) else { continue };
            let git = self.git_in(&git_dir).with("GIT_DIR", &git_dir);
            let checkout = Checkout { dir, git_dir };
            let is_found = found.iter().any(|other| other.git_dir == checkout.git_dir);
            if !is_found && checkout.branch(&git).is_ok_and(|on| on.as_ref() == Some(branch)) {
                return Ok(Some(checkout.dir));
            }
        }
        Ok(None)
    }

    fn concerned(&self, branch: &BranchName) -> Result<Concerned> {
        let ours = self.project.state.join("worktrees").canonicalize()?;
        let mut on_branch = Vec::new();
        let mut others = Vec::new();
        for checkout in self.repository()?.checkouts() {
            let is_users = !checkout.dir.starts_with(&ours);
            match checkout.branch(&self.git_in(&checkout.dir)) {
                Ok(on) if on.as_ref() == Some(branch) => on_branch.push(checkout),
                Ok(_) if is_users && !self.task.is_covered() => others.push(checkout),
                Err(error) if is_users => return Err(error),
                // Another task's worktree may be half made, or half removed.
                Ok(_) | Err(_) => {}
            }
        }
        if !on_branch.is_empty() {
            others.clear();
        }
        Ok(Concerned { on_branch, others })
    }

    /// An obstacle means that nothing has changed. After an error the locks stay, for [`TaskContext::mend_checkouts`].
    pub(super) fn move_branch_and_checkouts(&self, branch: &BranchName, step: &Move) -> Result<Result<(), Obstacle>> {
        let moved = self.lock_and_move(&self.git().real_branch(branch)?, step)?;
        self.release_index_locks()?;
        Ok(moved)
    }

    pub fn release_index_locks(&self) -> Result<()> {
        let Some(repository) = self.project.repository() else { return Ok(()) };
        Ok(lock::release(&repository, |owner| owner == self.task.id)?)
    }

    fn lock_and_move(&self, branch: &BranchName, step: &Move) -> Result<Result<(), Obstacle>> {
        if let Some(obstacle) = self.wait_for_user(branch)? {
            return Ok(Err(obstacle));
        }
        let Concerned { on_branch, others } = self.concerned(branch)?;
        let mut locked = Vec::new();
        for checkout in &on_branch {
            let Some(checkout) = LockedCheckout::take(checkout, self)? else { return Ok(Err(Obstacle::Overtaken)) };
            locked.push(checkout);
        }
        for checkout in &others {
            if LockedCheckout::take(checkout, self)?.is_none() && !locks::is_old(&checkout.index_lock()) {
                return Ok(Err(Obstacle::Overtaken));
            }
        }

        let is_quiet = self.outwait_writers(on_branch.iter().chain(&others), TO_MEET_LOCK)?;
        let is_as_planned = is_quiet
            && self.concerned(branch)?.on_branch == on_branch
            && self.git().tip(branch)?.as_ref() == Some(&step.from)
            && !self.repository()?.checkouts().iter().any(|checkout| checkout.is_rebasing(branch));
        if !is_as_planned {
            return Ok(Err(Obstacle::Overtaken));
        }
        for locked in &locked {
            if let Some(files) = locked.files_in_the_way(step)? {
                locked.files.remove()?;
                return Ok(Err(Obstacle::Files(locked.checkout.dir.clone(), files)));
            }
        }

        let moved = self.write_and_move(&locked, branch, step);
        // A `git switch` that has read the old tip must meet our lock, however slow it is, or it would check out the
        // old files under the new commit. `git switch -c` takes no lock, and leaves HEAD at the old tip.
        self.outwait_writers(on_branch.iter().chain(&others), WHILE_RUNNING)?;
        for checkout in &locked {
            checkout.match_head(step)?;
        }
        moved.map(Ok)
    }

    fn write_and_move(&self, checkouts: &[LockedCheckout], branch: &BranchName, step: &Move) -> Result<()> {
        for checkout in checkouts {
            checkout.write_files(step)?;
        }
        // From the checkout, so that the log of its HEAD has the move too.
        let git = checkouts.first().map_or_else(|| self.git(), |checkout| checkout.git.clone());
        git.move_branch(branch, &step.from, &step.to, &format!("bgsup: merge {}", self.task.id))
    }

    /// Lets the commands that are running now finish, or meet our lock. Says whether they have.
    fn outwait_writers<'a>(&self, checkouts: impl Iterator<Item = &'a Checkout>, most: Duration) -> Result<bool> {
        let writers: Vec<_> = checkouts.flat_map(Checkout::writers).collect();
        let start = Instant::now();
        while writers.iter().any(|writer| os::is_running(*writer)) {
            if start.elapsed() > most {
                return Ok(false);
            }
            self.supervisor.pause(start)?;
        }
        Ok(true)
    }

    /// Makes whole each checkout that a move of this task's was cut short in.
    pub(super) fn mend_checkouts(&self, step: &Move) -> Result<()> {
        for checkout in self.repository()?.checkouts() {
            let files = MoveFiles::of(&checkout, self.task.id);
            if files.was_writing() {
                let locked = self.wait_for_lock(&checkout)?;
                self.outwait_writers([&checkout].into_iter(), WHILE_RUNNING)?;
                locked.match_head(step)?;
            } else {
                files.remove()?;
            }
        }
        self.release_index_locks()
    }

    /// The task has it still, unless it gave up or the user deleted it.
    fn wait_for_lock(&self, checkout: &Checkout) -> Result<LockedCheckout> {
        let start = Instant::now();
        loop {
            if let Some(locked) = LockedCheckout::take(checkout, self)? {
                return Ok(locked);
            }
            let is_abandoned = locks::is_old(&checkout.index_lock()) && !checkout.has_writer();
            anyhow::ensure!(!is_abandoned && start.elapsed() < WHILE_RUNNING, Obstacle::Locked(checkout.index_lock()));
            self.supervisor.pause(start)?;
        }
    }
}

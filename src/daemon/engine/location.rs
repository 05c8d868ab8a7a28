//! Follows the repository and the state folder when either moves.

use std::fs::{self, File};

use tracing::warn;

use super::Engine;
use crate::pure::domain::Observation;
use crate::system::project::{Location, MOVED_FROM, Project};
use crate::system::{os, workspace};

impl Engine {
    /// At the start: the repository or the state folder may have moved while no daemon ran.
    pub(super) fn take_up_location(&mut self) {
        let note = self.project.state.join(MOVED_FROM);
        if let Ok(from) = fs::read_to_string(&note) {
            self.observe(Observation::Relocated { from: from.into(), to: self.project.state.clone() });
            let mended = self.relink_worktrees().and_then(|()| fs::remove_file(note));
            mended.unwrap_or_else(|error| warn!("cannot mend a worktree: {error}"));
        }
        if let Some(last) = self.project.last_location()
            && last.git_dir.is_some()
            && last.git_dir != self.project.git_dir
        {
            self.observe(Observation::Relocated { from: last.root, to: self.project.root.clone() });
            self.relink_worktrees().unwrap_or_else(|error| warn!("cannot mend a worktree: {error}"));
        }

        self.conditions.name = self.project.name();
        self.conditions.path = self.project.root.display().to_string();
        self.root_folder = File::open(&self.project.root).ok();
        if self.conditions.journal_fault.is_none() {
            self.project.record_location().unwrap_or_else(|error| warn!("{error:#}"));
        }
    }

    /// Follows the repository's folder if it has been renamed.
    pub(super) fn follow_rename(&mut self) {
        let Some(root) = self.root_folder.as_ref().and_then(os::path_of) else { return };
        let inside = self.project.git_dir.as_ref().and_then(|git_dir| git_dir.strip_prefix(&self.project.root).ok());
        if let Some(inside) = inside
            && root != self.project.root
        {
            let git_dir = root.components().chain(inside.components()).collect();
            self.move_to(Location { root, git_dir: Some(git_dir) });
        }
    }

    /// A client has found this project at `location`. That is news after a move to another disk or a `git init`, and
    /// where it is the first to come from the main checkout.
    pub fn notice_location(&mut self, location: Location) {
        let finds_main_checkout = self.project.location().lacks_main_checkout() && !location.lacks_main_checkout();
        if finds_main_checkout || self.project.git_dir.as_ref().is_none_or(|git_dir| !git_dir.exists()) {
            self.move_to(location);
        }
    }

    fn move_to(&mut self, Location { root, git_dir }: Location) {
        if !git_dir.as_ref().is_some_and(|git_dir| git_dir.exists()) || root.to_str().is_none() {
            return;
        }
        if !self.project.state.exists() {
            // The state lay inside the folder. The next command starts a daemon where it is now.
            return self.close();
        }
        self.project = Project { root, git_dir, ..self.project.clone() };
        self.take_up_location();
        self.handle().wakeups.branches.notify_one();
    }

    fn relink_worktrees(&self) -> std::io::Result<()> {
        let Some(repository) = self.project.repository() else { return Ok(()) };
        let worktrees = self.state.tasks().filter(|task| task.worktree().is_some_and(|worktree| !worktree.is_gone()));
        for workspace in worktrees.filter_map(|task| task.workspace.clone()) {
            workspace::relink(&repository, &workspace.dir)?;
        }
        Ok(())
    }
}

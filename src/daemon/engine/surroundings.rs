//! What the engine keeps up with outside its journal: the settings files, the repository's place, and tasks' ports.

use std::fs::{self, File};

use anyhow::Result;
use tracing::warn;

use super::Engine;
use crate::pure::domain::{Observation, TaskId};
use crate::system::project::{Location, MOVED_FROM, Project};
use crate::system::{config, os, workspace};

impl Engine {
    /// With a broken file the last good settings stay in force.
    pub(super) fn reload(&mut self) -> Result<()> {
        let configuration = config::configuration(&self.project, self.state.project_files()).inspect_err(|_| {
            let last = self.state.project_file.clone();
            // Under format 1 the file's text was not recorded, and its settings must not be taken for none.
            let is_known = !last.is_empty();
            if is_known && let Some(good) = config::last_good(&self.project, last, self.state.project_files()) {
                self.observe(Observation::Configured(good));
            }
        })?;
        self.observe(Observation::Configured(configuration));
        let overrides = config::prompt_overrides(&self.project)?;
        if overrides != self.overrides {
            self.prompts = config::prompts(&self.project, overrides.clone())?;
            self.overrides = overrides;
        }
        Ok(())
    }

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
        self.handle().news.branches.notify_one();
    }

    fn relink_worktrees(&self) -> std::io::Result<()> {
        let Some(repository) = self.project.repository() else { return Ok(()) };
        let worktrees = self.state.tasks().filter(|task| task.worktree().is_some_and(|worktree| !worktree.is_gone()));
        for workspace in worktrees.filter_map(|task| task.workspace.clone()) {
            workspace::relink(&repository, &workspace.dir)?;
        }
        Ok(())
    }

    /// What a task's turns, `setup`, checks and shells find in their environment.
    pub fn variables(&mut self, id: TaskId) -> Vec<(String, String)> {
        let place = &self.state.task(id).spec.place;
        let checkout = if place.worktree { &place.dir } else { &self.project.root };
        let mut variables = vec![("BGSUP_CHECKOUT".into(), checkout.display().to_string())];

        let claimed = match self.ports.get(&id) {
            Some(port) => Ok(*port),
            None => self.project.claim_ports(id),
        };
        match claimed {
            Ok(port) => {
                self.ports.insert(id, port);
                variables.push(("BGSUP_PORT".into(), port.to_string()));
            }
            Err(error) => warn!("{id} has no ports: {error}"),
        }
        variables
    }

    /// The same, with those that mark a process as the task's agent.
    pub fn agent_variables(&mut self, id: TaskId) -> Vec<(String, String)> {
        let mut variables = self.variables(id);
        variables.extend([("BGSUP_TASK".into(), id.to_string()), ("BGSUP_TOKEN".into(), self.project.token(id))]);
        variables
    }

    /// Gives back the ports of the tasks that have ended.
    pub(super) fn release_ports(&mut self) {
        let is_over = |task: &TaskId| self.state.find_task(*task).map_or(true, |task| task.has_ended());
        for (task, port) in self.ports.extract_if(|task, _| is_over(task)) {
            self.project.release_ports(port).unwrap_or_else(|error| warn!("{task}: port {port}: {error}"));
        }
    }
}

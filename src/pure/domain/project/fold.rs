//! What a project's events do to the state.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::event::ProjectEvent;
use super::plan::Plan;
use crate::pure::domain::state::State;

impl State {
    pub(in crate::pure::domain) fn fold_project(&mut self, event: &ProjectEvent) {
        match event {
            ProjectEvent::Configured { settings, project_file, tasks } => {
                let retiring = self.settings.agents.iter().map(|(name, agent)| (name.clone(), Arc::new(agent.clone())));
                self.profiles.extend(retiring);
                self.settings = settings.clone();
                self.project_file = project_file.clone();
                self.settings_by_file.insert(project_file.clone(), settings.clone());
                for task in tasks {
                    self.task_mut(*task).project_file = project_file.clone();
                }
            }
            ProjectEvent::Reconfigured { settings, project_file } => {
                self.settings_by_file.insert(project_file.clone(), settings.clone());
            }
            ProjectEvent::Relocated { from, to } => self.relocate(from, to),
            ProjectEvent::Held => {
                self.held = true;
                for task in self.active.clone() {
                    self.task_mut(task).stage.heed_stop();
                }
            }
            ProjectEvent::Released => self.held = false,
            ProjectEvent::Planned { plan, name, branch, start } => {
                let new = Plan { name: name.clone(), branch: branch.clone(), start: start.clone(), ..Plan::default() };
                self.plans.insert(*plan, Arc::new(new));
            }
        }
    }

    fn relocate(&mut self, from: &Path, to: &Path) {
        let follow = |path: &mut PathBuf| {
            if let Ok(rest) = path.strip_prefix(from) {
                *path = to.components().chain(rest.components()).collect();
            }
        };
        for index in 0..self.tasks.len() {
            let task = self.tasks.get_mut(index);
            let spec = Arc::make_mut(&mut task.spec);
            follow(&mut spec.place.dir);
            spec.extras.attachments.iter_mut().chain(&mut task.attachments).for_each(follow);
            if let Some(workspace) = task.workspace.as_mut().filter(|workspace| workspace.is_local()) {
                follow(&mut workspace.dir);
            }
        }
    }
}

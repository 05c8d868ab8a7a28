//! Which tasks take up a change in the settings.

use super::event::ProjectEvent;
use super::{Configuration, Showing};
use crate::pure::domain::draft::Draft;
use crate::pure::domain::event::Event;
use crate::pure::domain::task::Task;

impl Draft<'_> {
    pub fn configure(&mut self, Configuration { settings, project_file, showing, other_versions }: Configuration) {
        let takes_it_up = |task: &Task| task.project_file != project_file && follows(task, &showing);
        let tasks: Vec<_> = self.state.unfinished().filter(|task| takes_it_up(task)).map(|task| task.id).collect();
        let has_changed = settings != self.state.settings || project_file != self.state.project_file;
        let old = &self.state.settings;
        if (&settings.checks, &settings.setup, &settings.sandbox) != (&old.checks, &old.setup, &old.sandbox) {
            for branch in self.state.red_targets.keys().cloned().collect::<Vec<_>>() {
                self.clear_target(&branch, "it failed under settings that have changed since");
            }
        }
        if has_changed || !tasks.is_empty() {
            self.emit(Event::Project(ProjectEvent::Configured { settings, project_file, tasks }));
        }

        for (project_file, settings) in other_versions {
            if self.state.settings_by_file.get(&project_file) != Some(&settings) {
                self.emit(Event::Project(ProjectEvent::Reconfigured { settings, project_file }));
            }
        }
    }
}

/// The project's file speaks for a task on that task's target, and on the branch that it was queued under.
fn follows(task: &Task, showing: &Showing) -> bool {
    let place = &task.spec.place;
    let Some(start) = &place.start else { return false };
    match showing {
        Showing::Branch(branch) => [&start.branch, &place.settings_branch].contains(&&Some(branch.clone())),
        Showing::NoBranch => place.settings_branch.is_none(),
        Showing::Unknown => false,
    }
}

//! Keeps the two ends of each turn's changes.

use crate::pure::domain::{Event, State, TaskId, TurnEnds};

impl State {
    /// Called before the event reaches its task.
    pub(super) fn track_versions(&mut self, event: &Event) {
        match event {
            Event::TurnStarted { task, .. } => {
                let from = self.latest_version(*task);
                self.task_mut(*task).turn_ends.push(TurnEnds { from, to: None, base: None, delivery: None });
            }
            Event::Checkpointed { task, checkpoint: Some(checkpoint) } => {
                let host = self.host(self.task(*task)).id;
                self.task_mut(host).latest_commit = Some(checkpoint.commit.clone());
                self.end_turn_at(*task, &checkpoint.commit);
                let base = self.task(*task).worktree().map(|worktree| worktree.base.clone());
                if let Some(ends) = self.task_mut(*task).turn_ends.last_mut() {
                    ends.base = ends.base.take().or(base);
                }
            }
            Event::Delivered { task, delivery } if let Some(ends) = self.task_mut(*task).turn_ends.last_mut() => {
                ends.delivery.get_or_insert_with(|| delivery.clone());
            }
            Event::TurnEnded { task, snapshot: Some(tree), .. } if self.host(self.task(*task)).worktree().is_none() => {
                self.end_turn_at(*task, tree);
            }
            Event::CatchingUp { task, catch_up } => self.task_mut(*task).latest_commit = Some(catch_up.step.to.clone()),
            Event::Inspected { task, evidence } => self.task_mut(*task).latest_commit = evidence.commit().cloned(),
            Event::Reopened { task } | Event::PlanClosing { task } => {
                let task = self.task_mut(*task);
                task.latest_commit = None;
                for ends in &mut task.turn_ends {
                    ends.base = None;
                }
            }
            _ => {}
        }
    }

    fn latest_version(&self, task: TaskId) -> Option<String> {
        let task = self.task(task);
        let host = self.host(task);
        let version = match host.worktree() {
            Some(worktree) => host.latest_commit.as_deref().unwrap_or(&worktree.base),
            None => task.snapshot.as_deref().or(task.workspace.as_ref()?.base())?,
        };
        Some(version.into())
    }

    fn end_turn_at(&mut self, task: TaskId, version: &str) {
        if let Some(ends) = self.task_mut(task).turn_ends.last_mut() {
            ends.to.get_or_insert_with(|| version.into());
        }
    }
}

//! What the `notify` command is told: each new ask, and each finished task.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{Engine, Handle};
use crate::daemon::keeper_handle::Keepers;
use crate::pure::domain::{AskEvent, Event, Subject, TaskEvent, TaskId};
use crate::pure::harness::Invocation;
use crate::pure::view::{Viewer, json};
use crate::system::keeper::Brief;
use crate::system::os::Environment;

/// The daemon stays until it is `done`.
pub struct Notice {
    pub payload: Value,
    pub brief: Brief,
    pub environment: Arc<Environment>,
    engine: Handle,
}

impl Notice {
    pub fn keepers(&self) -> &Keepers {
        &self.engine.keepers
    }

    pub async fn done(self) {
        self.engine.with(|engine| engine.guests -= 1).await;
    }
}

impl Engine {
    /// Called when a whole command has been applied, so that what it opened and closed again is no news.
    pub(super) fn announce(&mut self, event: &Event) {
        if self.state.settings.notify.is_empty() {
            return;
        }
        let Some((task, payload)) = self.view(|viewer| payload(viewer, event)) else { return };
        let invocation = Invocation::of(&self.state.settings.notify);
        let brief = Brief { invocation, dir: self.project.root.clone(), ..Brief::default() };
        let environment = self.environment(task).unwrap_or_else(|| Arc::new(std::env::vars_os().collect()));
        self.guests += 1;
        (self.starters.notice)(Notice { payload, brief, environment, engine: self.handle() });
    }
}

fn payload(viewer: &Viewer, event: &Event) -> Option<(TaskId, Value)> {
    let state = viewer.state;
    match event {
        Event::Ask(_, AskEvent::Asked { subject: Subject::Problem(problem), .. })
            if !problem.cause.is_worth_announcing() =>
        {
            None
        }
        Event::Ask(task, AskEvent::Asked { ask, .. }) if state.ask(*ask).closure.is_none() => {
            let view = viewer.ask(state.ask(*ask)).without_output();
            Some((*task, json::joined(json!(json::ask(&view)), json!({"event": "ask"}))))
        }
        Event::Task(task, TaskEvent::Ended { .. }) if state.task(*task).has_ended() => {
            let view = viewer.detail(state.task(*task)).view;
            Some((*task, json::joined(json!(json::task(&view)), json!({"event": "task"}))))
        }
        _ => None,
    }
}

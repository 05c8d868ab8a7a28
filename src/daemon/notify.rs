//! Runs the `notify` command for each new ask and each finished task.

use std::time::Duration;

use serde_json::json;
use tokio::sync::Semaphore;

use super::engine::Engine;
use super::kept::Kept;
use super::log;
use crate::domain::{Event, Subject};
use crate::harness::Invocation;
use crate::keeper::Brief;
use crate::view::json;

const TIME_LIMIT: Duration = Duration::from_secs(30);
static AT_ONCE: Semaphore = Semaphore::const_new(4);

/// Called when a whole command has been applied, so that what it opened and closed again is no news.
pub fn consider(engine: &mut Engine, event: &Event) {
    let (state, handle) = (&engine.state, engine.handle());
    let (task, news) = match event {
        _ if state.settings.notify.is_empty() => return,
        Event::Asked { subject: Subject::Problem(problem), .. } if !problem.cause.is_worth_announcing() => return,
        Event::Asked { ask, task, .. } if state.ask(*ask).closure.is_none() => (
            *task,
            json::joined(engine.view(|viewer| json::ask(&viewer.ask(state.ask(*ask)))), json!({"event": "ask"})),
        ),
        Event::Ended { task, .. } if state.task(*task).has_ended() => (
            *task,
            json::joined(
                engine.view(|viewer| json::task(&viewer.detail(state.task(*task)).view)),
                json!({"event": "task"}),
            ),
        ),
        _ => return,
    };
    let brief = Brief {
        invocation: Invocation::of(&state.settings.notify),
        dir: engine.project.root.clone(),
        ..Brief::default()
    };
    let environment = engine.environment(task).unwrap_or_else(|| std::env::vars_os().collect::<Vec<_>>().into());
    engine.guests += 1;
    tokio::spawn(async move {
        let _turn = AT_ONCE.acquire().await;
        let failure = match Kept::spawn(&handle.keepers, None, &brief, &environment) {
            Ok(kept) => match kept.finish(format!("{news}\n"), 4096, |_| {}, tokio::time::sleep(TIME_LIMIT)).await {
                Ok((Some(0), _)) => None,
                Ok((_, output)) | Err(((), output)) => Some(output),
            },
            Err(error) => Some(error.to_string()),
        };
        if let Some(output) = failure {
            log(format_args!("notify failed: {}", crate::text::last_lines(&output, 3)));
        }
        handle.with(|engine| engine.guests -= 1).await;
    });
}

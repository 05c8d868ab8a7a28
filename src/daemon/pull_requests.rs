//! Asks gh about each open pull request, less often the longer nothing has happened. It is the daemon's only polling.

use std::collections::HashMap;
use std::time::Duration;

use tokio::time::{Instant, sleep_until};
use tracing::warn;

use super::blocking::in_time;
use super::engine::{Engine, Handle};
use crate::pure::domain::{Observation, TaskId};
use crate::system::workspace::TaskContext;

const FIRST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);

#[derive(Clone, Copy)]
struct Backoff {
    due: Instant,
    pause: Duration,
}

impl Backoff {
    fn new() -> Backoff {
        Backoff { due: Instant::now(), pause: FIRST_PAUSE }
    }

    fn next(self) -> Backoff {
        Backoff { due: Instant::now() + self.pause, pause: (self.pause * 3 / 2).min(LONGEST_PAUSE) }
    }
}

/// Runs for as long as the daemon does.
pub async fn follow(engine: Handle) {
    let mut backoffs = HashMap::<TaskId, Backoff>::new();
    loop {
        // One that is being pushed to is left out, and so starts afresh.
        let open = |engine: &mut Engine| {
            engine.state.watched().filter(|task| task.landing().is_none()).map(|task| task.id).collect::<Vec<_>>()
        };
        let tasks = engine.with(open).await;
        backoffs.retain(|task, _| tasks.contains(task));
        for task in tasks {
            let backoff = backoffs.entry(task).or_insert_with(Backoff::new);
            if backoff.due <= Instant::now() {
                poll(&engine, task).await;
                *backoff = backoff.next();
            }
        }

        let due = backoffs.values().map(|backoff| backoff.due).min();
        tokio::select! {
            () = sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() => {}
            () = engine.wakeups.pull_requests.notified() => {}
        }
    }
}

async fn poll(engine: &Handle, task: TaskId) {
    let context = engine.with(move |engine| engine.context(task)).await;
    let asked_about = context.task.clone();
    match in_time(context, TaskContext::poll_pull_request).await {
        Ok(Some(status)) => {
            let take = move |engine: &mut Engine| {
                // What was fetched depends on the task as it was.
                let now = engine.state.task(task);
                if now.merging.pull_request == asked_about.merging.pull_request
                    && now.has_ended() == asked_about.has_ended()
                {
                    engine.observe(Observation::Polled(task, status));
                }
            };
            engine.with(take).await;
        }
        Ok(None) => {}
        Err(error) => warn!("{task}: cannot look at its pull request: {error}"),
    }
}

#[test]
fn the_pause_grows_to_five_minutes_so_a_quiet_day_costs_about_three_hundred_calls() {
    let pauses =
        std::iter::successors(Some(Backoff::new()), |backoff| Some(backoff.next())).map(|backoff| backoff.pause);
    let pauses: Vec<_> = pauses.take(300).collect();
    assert!(pauses.is_sorted() && pauses[299] == LONGEST_PAUSE);
    assert!(pauses.iter().sum::<Duration>() > Duration::from_hours(23));
}

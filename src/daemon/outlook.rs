//! Keeps each review's word on its target current: when a client asks, and when a branch moves. Nothing is polled.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use notify::{RecommendedWatcher, RecursiveMode, Watcher};
use rustix::process::Signal;
use tokio::sync::{Mutex, Notify};
use tokio::time::timeout;

use super::engine::{Engine, Handle};
use super::log;
use crate::domain::{Subject, TaskId};
use crate::workspace::TaskContext;

/// How long a client waits for a fresh outlook before it is given the last one, and how long git has.
const CLIENT_PATIENCE: Duration = Duration::from_secs(1);
const TIME_LIMIT: Duration = Duration::from_secs(60);
/// A rebase moves refs many times in a row.
const SETTLING: Duration = Duration::from_millis(50);

#[derive(Clone, Default)]
pub struct Outlooks {
    stale: Arc<Notify>,
    one_at_a_time: Arc<Mutex<()>>,
}

impl Outlooks {
    pub fn mark_stale(&self) {
        self.stale.notify_one();
    }
}

/// Runs for as long as the daemon does. Branches are watched only while a review is open.
pub async fn keep_current(engine: Handle) {
    let mut watched = None;
    loop {
        let git_dir = engine.with(|engine| engine.reviews().and_then(|(context, _)| context.project.git_dir)).await;
        if git_dir != watched.as_ref().map(|(dir, _)| dir).cloned() {
            watched = git_dir.map(|dir| {
                let watcher = watch(&dir, engine.outlooks.clone());
                (dir, watcher.map_err(|error| log(format_args!("cannot watch the branches: {error}"))))
            });
        }
        refresh(engine.clone()).await;
        engine.outlooks.stale.notified().await;
        tokio::time::sleep(SETTLING).await;
    }
}

/// Before a client is shown a review.
pub async fn freshen(engine: &Handle) {
    // Past the patience it goes on by itself.
    let _ = timeout(CLIENT_PATIENCE, tokio::spawn(refresh(engine.clone()))).await;
}

fn watch(git_dir: &Path, outlooks: Outlooks) -> notify::Result<RecommendedWatcher> {
    let branches = ["refs/heads", "reftable", "packed-refs"].map(|place| git_dir.join(place));
    let places = branches.clone();
    let mut watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
        let is_branch = |path: &Path| branches.iter().any(|place| path.starts_with(place));
        if event.is_ok_and(|event| !event.kind.is_access() && event.paths.iter().any(|path| is_branch(path))) {
            outlooks.mark_stale();
        }
    })?;
    watcher.watch(git_dir, RecursiveMode::NonRecursive)?;
    places
        .iter()
        .filter(|place| place.is_dir())
        .try_for_each(|place| watcher.watch(place, RecursiveMode::Recursive))?;
    Ok(watcher)
}

async fn refresh(engine: Handle) {
    let _alone = engine.outlooks.one_at_a_time.lock().await;
    let asked = engine.with(|engine| engine.reviews().map(|reviews| (reviews, engine.conditions.outlooks.clone())));
    let Some(((context, tasks), known)) = asked.await else { return };
    let supervisor = context.supervisor.clone();
    let found = timeout(TIME_LIMIT, tokio::task::spawn_blocking(move || context.outlooks(&tasks, known))).await;
    match found {
        Ok(Ok(Ok(outlooks))) => {
            let take = move |engine: &mut Engine| {
                if engine.conditions.outlooks != outlooks {
                    engine.conditions.outlooks = outlooks;
                    engine.publish();
                }
            };
            engine.with(take).await;
        }
        Ok(Ok(Err(error))) => log(format_args!("cannot look at the reviews' targets: {error:#}")),
        Ok(Err(_)) | Err(_) => supervisor.end(Signal::KILL),
    }
}

impl Engine {
    /// The tasks whose review is open and has a target, with the first one's context.
    fn reviews(&mut self) -> Option<(TaskContext, Vec<TaskId>)> {
        let open = self.state.open_asks().filter(|ask| ask.subject == Subject::Review).map(|ask| ask.task);
        let tasks: Vec<_> = open.filter(|task| self.state.task(*task).target().is_some()).collect();
        Some((self.context(*tasks.first()?), tasks))
    }
}

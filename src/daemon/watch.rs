//! Hears from the file system when the user moves a branch or stashes, so that nothing has to be polled.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use notify::{RecommendedWatcher, RecursiveMode, Watcher};
use tracing::warn;

use super::blocking::blocking;
use super::engine::{Engine, Handle, Wakeups};
use super::{mergeability, red_targets};

/// A rebase moves refs many times in a row.
const DEBOUNCE: Duration = Duration::from_millis(50);

/// Runs for as long as the daemon does.
pub async fn follow_refs(engine: Handle) {
    tokio::spawn(follow_stash(engine.clone()));
    let mut watched = None;
    let mut _watcher = None;
    loop {
        let git_dir = engine.with(|engine| engine.project.git_dir.clone()).await;
        if git_dir != watched {
            let watcher = git_dir.as_ref().map(|git_dir| watch(git_dir, engine.wakeups.clone())).transpose();
            _watcher = watcher.map_err(|error| warn!("cannot watch the branches: {error}")).ok();
            watched = git_dir;
        }
        red_targets::refresh(&engine).await;
        mergeability::refresh(engine.clone()).await;
        engine.wakeups.branches.notified().await;
        tokio::time::sleep(DEBOUNCE).await;
    }
}

/// A stash that the user makes during a turn is as easily taken by the agent as an older one.
async fn follow_stash(engine: Handle) {
    loop {
        engine.wakeups.stash.notified().await;
        tokio::time::sleep(DEBOUNCE).await;
        let at_work = |engine: &mut Engine| {
            let turns = engine.state.unfinished().filter(|task| task.turn.is_some());
            let tasks: Vec<_> = turns.map(|task| task.id).collect();
            tasks.into_iter().map(|task| engine.context(task)).collect::<Vec<_>>()
        };
        for context in engine.with(at_work).await {
            if let Err(error) = blocking(move || context.hold_stashes()).await {
                warn!("cannot hold the stash: {error}");
            }
        }
    }
}

fn watch(git_dir: &Path, wakeups: Arc<Wakeups>) -> notify::Result<RecommendedWatcher> {
    let [branches, stash, packed, table] =
        ["refs/heads", "refs/stash", "packed-refs", "reftable"].map(|name| git_dir.join(name));
    let folders = [
        (git_dir.into(), RecursiveMode::NonRecursive),
        (git_dir.join("refs"), RecursiveMode::NonRecursive),
        (branches.clone(), RecursiveMode::Recursive),
        (table.clone(), RecursiveMode::NonRecursive),
    ];
    let mut watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
        let Ok(event) = event else { return };
        if event.kind.is_access() {
            return;
        }

        let touches = |place: &PathBuf| event.paths.iter().any(|path| path.starts_with(place));
        if [&branches, &packed, &table].into_iter().any(touches) {
            wakeups.branches.notify_one();
        }
        if touches(&stash) || touches(&table) {
            wakeups.stash.notify_one();
        }
    })?;
    for (folder, mode) in folders.iter().filter(|(folder, _)| folder.is_dir()) {
        watcher.watch(folder, *mode)?;
    }
    Ok(watcher)
}

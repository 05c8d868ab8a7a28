//! `bgsup clean`: has the finished tasks' worktrees put away by their jobs, removes idle check slots' checkouts and
//! caches, and forgets what is a month old.

use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp};

use super::blocking::blocking;
use super::engine::{Engine, Handle};
use crate::pure::domain::{Actor, Command, Task, TaskId};
use crate::system::workspace::{self, SlotCheckout};

/// How long a finished task's transcript and checkpoints are kept.
const AGE: SignedDuration = SignedDuration::from_hours(30 * 24);

/// A line for each thing that was removed, or had to be left.
pub async fn clean(engine: &Handle) -> Result<Vec<String>, String> {
    let mut versions = engine.version.subscribe();
    let begin = |engine: &mut Engine| {
        engine.refresh()?;
        engine.execute(Actor::Human, Command::Clean)?;
        let leaving = engine.state.active().filter(|task| task.has_ended() && task.is_being_put_away());
        Ok::<Vec<_>, String>(leaving.map(|task| task.id).collect())
    };
    let tasks = engine.with(begin).await?;
    let mut lines = loop {
        let tasks = tasks.clone();
        if let Some(lines) = engine.with(move |engine| engine.outcome_of_cleaning(&tasks)).await? {
            break lines;
        }
        versions.changed().await.map_err(|error| error.to_string())?;
    };

    // In the engine, so that no task or follow-up can start in between.
    let discard = |engine: &mut Engine| {
        if engine.is_busy() { Ok(Vec::new()) } else { SlotCheckout::discard_all(&engine.project) }
    };
    for trash in engine.with(discard).await.map_err(|error| format!("{error:#}"))? {
        blocking(move || Ok(workspace::delete(&trash)?)).await?;
        lines.push("removed a checkout that checks ran in; the next check makes a new one".into());
    }
    if let Some(trash) = engine.with(Engine::discard_caches).await {
        blocking(move || Ok(workspace::delete(&trash)?)).await?;
        lines.push("removed the project's package caches".into());
    }
    let Expired { tasks: old, removals } = engine.with(Engine::remove_old_transcripts).await;
    lines.extend(removals);
    if let Some(first) = old.first().copied() {
        let context = engine.with(move |engine| engine.context(first)).await;
        blocking(move || context.forget(&old)).await?;
    }
    Ok(lines)
}

struct Expired {
    /// Those that are old and have no worktree.
    tasks: Vec<TaskId>,
    /// A line for each thing that was removed.
    removals: Vec<String>,
}

impl Engine {
    /// Gives the place to delete.
    fn discard_caches(&mut self) -> Option<PathBuf> {
        let trash = self.project.scratch().join(format!("caches-{}", Timestamp::now().as_nanosecond()));
        (!self.is_busy() && std::fs::rename(self.project.caches(""), &trash).is_ok()).then_some(trash)
    }

    /// `None` while a job is still at it.
    fn outcome_of_cleaning(&self, tasks: &[TaskId]) -> Result<Option<Vec<String>>, String> {
        let tasks = || tasks.iter().map(|task| self.state.task(*task));
        if !tasks().any(|task| task.is_being_put_away()) {
            return Ok(Some(tasks().filter_map(|task| describe(task)).collect()));
        }
        if self.conditions.journal_fault.is_some() { Err(self.fault()) } else { Ok(None) }
    }

    fn remove_old_transcripts(&mut self) -> Expired {
        let is_old = |task: &Task| task.has_ended() && task.since.duration_until(Timestamp::now()) > AGE;
        let mut tasks = Vec::new();
        let mut removals = Vec::new();
        for task in self.state.tasks().filter(|task| is_old(task)) {
            if std::fs::remove_file(self.project.transcript(task.id)).is_ok() {
                removals.push(format!("{}: removed its transcript", task.id));
            }
            if std::fs::remove_dir_all(self.project.logs(task.id)).is_ok() {
                removals.push(format!("{}: removed the logs of its checks", task.id));
            }
            let attachments = task.attachments.iter().filter_map(|copy| copy.parent());
            for folder in attachments.filter(|folder| folder.parent() == Some(&self.project.attachments())) {
                if std::fs::remove_dir_all(folder).is_ok() {
                    removals.push(format!("{}: removed an attachment", task.id));
                }
            }
            if task.worktree().is_none_or(|worktree| worktree.is_gone()) {
                tasks.push(task.id);
            }
        }
        Expired { tasks, removals }
    }
}

/// Nothing, of a task that was taken up again meanwhile.
fn describe(task: &Task) -> Option<String> {
    let id = task.id;
    let dir = task.workspace.as_ref()?.dir.display();
    let worktree = task.worktree()?;
    match (worktree.is_gone(), &worktree.note) {
        (true, Some(note)) => Some(format!("{id}: removed {dir}; {note}")),
        (true, None) => Some(format!("{id}: removed {dir}")),
        (false, note) => Some(format!("{id}: its worktree was left: {}", note.as_ref()?)),
    }
}

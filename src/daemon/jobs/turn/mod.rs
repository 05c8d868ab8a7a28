//! The job of one turn: make its prompt, run it, and save what it left.

mod links;
mod live;
mod meter;

use anyhow::Result;
use live::Turn;

use super::Tries;
use super::worker::Worker;
use crate::pure::domain::{Cause, Finished, Observation, Origin, Outcome, TurnEnd};
use crate::pure::text;
use crate::pure::view::Extent;
use crate::system::workspace::{TaskContext, TurnRecord};

/// How much of a diff a reviewer's prompt holds.
const DIFF: usize = 100 << 10;

/// An error comes only from before the agent has started.
pub async fn run(worker: &mut Worker) -> Result<Option<Observation>> {
    let task = worker.context.task.clone();
    // While an inspection stands, as it does in a woken turn, the worktree stays as that left it.
    if task.evidence().is_none() {
        worker.blocking(TaskContext::undo_checks).await?;
    }
    worker.blocking(TaskContext::hold_stashes).await?;

    let diff = match task.spec.origin {
        Origin::Reviewer { author } => {
            match worker.blocking(move |context| context.of(author).diff(Extent::Whole, false)).await {
                Ok(diff) => String::from_utf8_lossy(&diff).into_owned(),
                Err(error) => error.to_string(),
            }
        }
        _ => String::new(),
    };
    worker.unless_stopped()?;
    let cut_notice = if diff.len() > DIFF { "\n(The diff is cut here; read the files.)" } else { "" };
    let diff = format!("{}{cut_notice}", text::head(&diff, DIFF));

    let id = task.id;
    let launch = match worker.engine.launch(diff).await {
        Ok(Some(launch)) => launch,
        Ok(None) => return Ok(None),
        Err(error) => {
            let failed = Finished::Failed {
                cause: Cause::Setup,
                summary: "The prompt could not be made".into(),
                evidence: format!("{error:#}"),
            };
            return Ok(Some(Observation::Finished(id, failed)));
        }
    };

    let end = match Turn::start(worker, launch).await {
        Ok(turn) => turn.run().await,
        Err(error) => Outcome::failed(Cause::Crashed, "The turn could not be started", format!("{error:#}")).into(),
    };
    worker.engine.show_activity(None);
    let end = match record(worker).await {
        Some(TurnRecord { snapshot, files, saved }) => TurnEnd { files, snapshot, saved: Some(saved), ..end },
        None => end,
    };
    Ok(Some(Observation::TurnEnded(id, end)))
}

/// The turn's checkpoint. If it cannot be written now, a job of its own tries later.
async fn record(worker: &mut Worker) -> Option<TurnRecord> {
    let mut tries = Tries::default();
    worker.refresh().await;
    loop {
        match worker.blocking(|context| context.recover().and_then(|()| context.record_turn())).await {
            Ok(record) => return Some(record),
            Err(error) if !worker.is_stopped() && tries.allow_another(worker, &error).await => {}
            Err(_) => return None,
        }
    }
}

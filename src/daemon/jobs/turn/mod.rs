//! The job of one turn: make its prompt, run it, and save what it left.

mod links;
mod live;
mod meter;
mod survey;

use anyhow::Result;
use live::{Turn, TurnResult};
use survey::Survey;
use tracing::warn;

use super::Tries;
use super::worker::Worker;
use crate::pure::domain::{Cause, Finished, Observation, Origin, Outcome, TreeId, TurnEnd};
use crate::pure::harness::Launch;
use crate::pure::text;
use crate::pure::view::Extent;
use crate::system::cli_settings::Original;
use crate::system::git::locks::Note;
use crate::system::workspace::{TaskContext, ToolCall, TurnRecord};

/// How much of a diff a reviewer's prompt holds.
const DIFF: usize = 100 << 10;

/// An error comes only from before the agent has started.
pub async fn run(worker: &mut Worker) -> Result<Option<Observation>> {
    let task = worker.context.task.clone();
    let id = task.id;
    let version = worker.cli_version().await?;
    if let Some(version) = version.as_ref().filter(|version| worker.is_untested(version)) {
        return Ok(Some(Observation::Untested(id, version.major)));
    }

    worker.blocking(TaskContext::hold_stashes).await?;
    let Survey { project_settings, opencode, sandbox, originals, remarks } = worker.survey(version.as_ref()).await?;
    for remark in &remarks {
        worker.remark(Some(remark.clone())).await?;
    }
    let before = worker.blocking(TaskContext::tree_before_reading).await?;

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

    let launch = match worker.engine.launch(diff).await {
        Ok(Some(launch)) => {
            Launch { project_settings, opencode, sandbox, notices: [remarks, launch.notices].concat(), ..launch }
        }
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

    worker.blocking(TaskContext::watch_settings).await?;
    let locks = worker.context.note_agents_locks().inspect_err(|error| warn!("{id}: {error:#}")).unwrap_or_default();
    let TurnResult { end, calls } = match Turn::start(worker, launch).await {
        Ok(turn) => turn.run().await,
        Err(error) => {
            let failure = Outcome::failed(Cause::Crashed, "The turn could not be started", format!("{error:#}"));
            TurnResult { end: failure.into(), calls: Vec::new() }
        }
    };
    worker.engine.end_activity();
    // Even a turn that ends by itself takes along what it has left running.
    if let Some(Err(error)) = locks.map(Note::mark_dead) {
        warn!("{id}: {error}");
    }
    let end = match record(worker, calls, before, originals).await {
        Some(TurnRecord { snapshot, files, saved }) => TurnEnd { files, snapshot, saved: Some(saved), ..end },
        None => end,
    };
    Ok(Some(Observation::TurnEnded(id, end)))
}

/// The turn's checkpoint. If it cannot be written now, a job of its own tries later.
async fn record(
    worker: &mut Worker,
    calls: Vec<ToolCall>,
    before: Option<TreeId>,
    originals: Vec<Original>,
) -> Option<TurnRecord> {
    let step = move |context: &TaskContext| {
        context.remove_placeholders()?;
        originals.iter().try_for_each(Original::restore)?;
        context.stop_watching_settings()?;
        context.recover()?;
        context.note_trespasses(&calls)?;
        let mut record = context.record_turn()?;
        if let Some((before, after)) = before.zip(record.snapshot.as_ref()) {
            record.saved.remarks.extend(context.keep_what_was_read(&before, after)?);
        }
        Ok(record)
    };

    let mut tries = Tries::default();
    worker.refresh().await;
    loop {
        match worker.blocking(step.clone()).await {
            Ok(record) => return Some(record),
            Err(error) if !worker.is_stopped() && tries.allow_another(worker, &error).await => {}
            Err(_) => return None,
        }
    }
}

//! Checks a batch: its tasks' accepted changes, stacked on their target. No worktree is touched.

use anyhow::Result;

use super::slot::{Purpose, Slot, Subject};
use super::{hooks, judge};
use crate::daemon::jobs::worker::Worker;
use crate::pure::domain::{BatchPass, Finished, Move};
use crate::system::workspace::{TaskContext, TrialStack};

/// Any failure splits the batch, and blames nobody.
pub async fn check(worker: &mut Worker) -> Result<Finished> {
    let (slot, _) = Slot::take(worker).await?;
    let Some(TrialStack { steps, tree }) = worker.blocking(TaskContext::trial_stack).await? else {
        return Ok(Finished::Split);
    };
    if !hooks::take_as_they_are(worker, &slot, &steps).await? {
        return Ok(Finished::Split);
    }

    let checks = worker.context.checks();
    let whole = Move { from: steps[0].from.clone(), to: steps[steps.len() - 1].to.clone() };
    let run = slot.run(worker, Some(Subject::work(&whole)), &checks, Purpose::Work).await?;
    let flaky = judge::flakes(worker, Some(&tree), &run).await;
    Ok(if run.passes() { Finished::BatchPassed(BatchPass { tree, checks, flaky }) } else { Finished::Split })
}

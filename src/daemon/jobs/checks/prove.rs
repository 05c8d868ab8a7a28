//! The runs that nothing waits for: those that add to a review, and those on a red target that has moved.
//!
//! They are stopped whenever another job needs their slot. Each result is recorded, so they go on from there.

use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result};

use super::judge;
use super::slot::{Purpose, Slot, Subject};
use crate::daemon::jobs::worker::Worker;
use crate::pure::domain::{Comparison, Finished, Milestone, Move, Pending, Proof, ProofStep, Trial};
use crate::pure::proof::Run;
use crate::system::workspace::{Crossed, SplitChange, TaskContext};

/// Without a hunk a test may never end. So it gets this many times as long as the work's run took, and this much more.
const PATIENCE: i64 = 3;
const PATIENCE_MILLIS: i64 = 30_000;

pub async fn prove(worker: &mut Worker) -> Result<Finished> {
    let (slot, _) = Slot::take(worker).await?;
    let evidence = worker.context.task.evidence().context("the work is not inspected")?.clone();
    let change = Arc::new(worker.blocking(move |context| context.split_change(&evidence)).await?);

    if proof(worker)?.next == Some(Pending::NewTests) {
        let trial = new_tests_on_old_code(worker, &slot, &change).await?;
        worker.record(Milestone::Proved(ProofStep::NewTests(trial))).await?;
    }
    if worker.context.settings().proof_millis > 0 {
        take_hunks_out(worker, &slot, &change).await?;
    }
    Ok(Finished::Proved)
}

fn proof(worker: &Worker) -> Result<&Proof> {
    Ok(&worker.context.task.evidence().context("the work is not inspected")?.proof)
}

async fn new_tests_on_old_code(worker: &mut Worker, slot: &Slot, change: &Arc<SplitChange>) -> Result<Option<Trial>> {
    let split = change.clone();
    let commit = worker.blocking(move |context| context.with_new_tests(&split)).await?;
    let (work, checks) = (&change.ends, worker.context.checks());
    let run = slot.run(worker, Some(Subject { commit: &commit, work }), &checks, Purpose::NewTests).await?;
    if run.passes() {
        return Ok((!change.has_tests_in_new_code()).then_some(Trial::Pass));
    }

    // What the old code fails with its own tests says nothing of the new ones. A task's own check may need the new ones.
    let projects = worker.context.settings().checks.clone();
    let is_projects = run.failing().any(|outcome| projects.contains(&outcome.command));
    let usual =
        if is_projects { slot.run_on_target(worker, Subject::base(work), &projects).await? } else { Run::default() };
    Ok(run.as_trial(&usual, &[]))
}

async fn take_hunks_out(worker: &mut Worker, slot: &Slot, change: &Arc<SplitChange>) -> Result<()> {
    let split = change.clone();
    let hunks = worker.blocking(move |context| context.code_hunks(&split)).await?;
    if proof(worker)?.hunks.total != hunks.len() {
        worker.record(Milestone::Proved(ProofStep::Counted(hunks.len()))).await?;
    }

    let (work, checks) = (&change.ends, worker.context.checks());
    for hunk in hunks.into_iter().skip(proof(worker)?.hunks.tried) {
        let left = worker.context.settings().proof_millis - proof(worker)?.hunks.millis;
        let patience = PATIENCE * proof(worker)?.run_millis + PATIENCE_MILLIS;
        if left <= 0 {
            break;
        }

        let start = Instant::now();
        let (place, whole) = (hunk.hunk.place.clone(), work.to.clone());
        let commit = worker.blocking(move |context| context.without_hunk(&whole, &hunk)).await?;
        let purpose = Purpose::Hunk(left.min(patience));
        let run = slot.run(worker, Some(Subject { commit: &commit, work }), &checks, purpose).await?;
        let is_out_of_time = left < patience && run.failing().any(|outcome| outcome.has_timed_out);
        if is_out_of_time {
            break;
        }
        let step =
            ProofStep::Hunk { untested: run.passes().then_some(place), millis: start.elapsed().as_millis() as i64 };
        worker.record(Milestone::Proved(step)).await?;
    }
    Ok(())
}

pub async fn compare(worker: &mut Worker) -> Result<Finished> {
    let (slot, _) = Slot::take(worker).await?;
    let context = worker.context.clone();
    let rival = context.state.untried_rival(&context.task).context("it has been compared with all")?.id;
    let Crossed { commit, own, theirs } = worker.blocking(move |context| context.with_tests_of(rival)).await?;
    let run =
        slot.run(worker, Some(Subject { commit: &commit, work: &own }), &context.checks(), Purpose::NewTests).await?;
    Ok(Finished::Compared(Comparison { commit: theirs, trial: run.as_trial(&Run::default(), &[]) }))
}

/// It is recorded too, so that it is not tried without end.
pub fn failed_comparison(TaskContext { state, task, .. }: &TaskContext) -> Finished {
    let commit = state.untried_rival(task).and_then(|rival| rival.evidence()?.commit()).cloned();
    Finished::Compared(Comparison { commit: commit.unwrap_or_default(), trial: None })
}

pub async fn check_target(worker: &mut Worker) -> Result<Finished> {
    let (slot, _) = Slot::take(worker).await?;
    let context = worker.context.clone();
    let (_, red) = context.state.outdated_target(worker.task()).context("its target has been checked")?;
    let tip = Move { from: red.commit.clone(), to: red.commit.clone() };
    let run = slot.run_on_target(worker, Subject::base(&tip), &context.settings().checks).await?;
    Ok(Finished::TargetChecked(run.failed_setup.is_none().then(|| judge::target_run(&red.commit, &run))))
}

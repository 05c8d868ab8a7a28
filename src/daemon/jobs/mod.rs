//! Runs a task's job. One that fails is tried again before the human hears of it, since all but a turn can be repeated.

mod checks;
mod command;
mod inspect;
mod land;
mod prepare;
mod push;
mod setup;
mod turn;
mod worker;

use std::time::Duration;

use anyhow::{Error, Result};
use tracing::warn;
use worker::{Stopped, TimedOut, Worker};

use super::engine::Assignment;
use crate::pure::domain::{Cause, Finished, Grant, Job, Observation, SandboxNeed, Saved};
use crate::system::git::{DiskFull, Killed};
use crate::system::workspace::{Impasse, TaskContext};

/// How often a job may fail by itself, and how often for being killed.
const FAILURES: u32 = 3;
const KILLS: u32 = 20;

pub fn start(assignment: Assignment) {
    tokio::spawn(run(Worker::new(assignment)));
}

async fn run(mut worker: Worker) {
    let (task, job) = (worker.task(), worker.job);
    let mut tries = Tries::default();
    let result = loop {
        match attempt(job, &mut worker).await {
            Ok(result) => break result,
            Err(error) if error.is::<Stopped>() || worker.is_stopped() => break None,
            Err(ref error) if let Some(need) = error.downcast_ref::<SandboxNeed>() => {
                let finished =
                    if job.is_spare() { failure(job, &worker, error) } else { Finished::Confined(need.clone()) };
                // Once another task's ask is answered, the job starts again.
                let has_waited = !job.is_spare() && wait_for_answer(&mut worker, need.grant).await;
                break (!has_waited).then_some(Observation::Finished(task, finished));
            }
            Err(error) if tries.allow_another(&mut worker, &error).await => {
                if !worker.is_still_wanted() {
                    break None;
                }
            }
            Err(error) => break Some(Observation::Finished(task, failure(job, &worker, &error))),
        }
    };
    if job == Job::Land {
        worker.refresh().await;
        worker.context.release_index_locks().unwrap_or_else(|error| warn!("{task}: {error:#}"));
    }
    worker.dismiss_guard();
    worker.engine.retire(result).await;
}

/// `None` if there is nothing to report, and the state is to say what comes next.
async fn attempt(job: Job, worker: &mut Worker) -> Result<Option<Observation>> {
    worker.blocking(TaskContext::recover).await?;
    // While an inspection stands, as it does in a woken turn, the worktree stays as that left it.
    if matches!(job, Job::Inspect | Job::Rewind) || worker.context.task.evidence().is_none() && job != Job::Tidy {
        worker.blocking(TaskContext::undo_old_checks).await?;
    }
    let finished = match job {
        Job::Turn | Job::Inspect | Job::Rewind if worker.context.is_lost() => Some(Finished::Lost),
        Job::Turn => return turn::run(worker).await,
        Job::Prepare => Some(prepare::prepare(worker).await?),
        Job::Checkpoint => Some(Finished::Checkpointed(worker.blocking(TaskContext::checkpoint).await?)),
        Job::Inspect => Some(inspect::inspect(worker).await?),
        Job::Prove => Some(checks::prove::prove(worker).await?),
        Job::Compare => Some(checks::prove::compare(worker).await?),
        Job::CheckTarget => Some(checks::prove::check_target(worker).await?),
        Job::Land => land::land(worker).await?,
        Job::Push => push::push(worker).await?,
        Job::Rewind => Some(prepare::rewind(worker).await?),
        Job::Tidy => Some(land::tidy(worker).await?),
    };
    Ok(finished.map(|finished| Observation::Finished(worker.task(), finished)))
}

/// If another task has asked for the same, waits until that is over and says so.
async fn wait_for_answer(worker: &mut Worker, grant: Grant) -> bool {
    worker.dismiss_guard();
    let mut changes = worker.engine.changes();
    let mut has_waited = false;
    while !worker.is_stopped() && worker.engine.wait_for_grant(Some(grant)).await {
        has_waited = true;
        worker.engine.release_check_slot().await;
        tokio::select! {
            _ = changes.changed() => {}
            () = worker.until_stopped() => {}
        }
    }
    worker.engine.wait_for_grant(None).await;
    has_waited
}

#[derive(Default)]
struct Tries {
    failures: u32,
    kills: u32,
}

impl Tries {
    /// If the error may pass, waits a moment and brings the worker's view up to date.
    ///
    /// The user's `git gc`, a lock that was taken for an instant and a renamed folder all make a step fail once.
    async fn allow_another(&mut self, worker: &mut Worker, error: &Error) -> bool {
        warn!("{}: {error:#}", worker.task());
        if error.is::<Killed>() || error.is::<command::Interrupted>() {
            self.kills += 1;
        } else {
            self.failures += 1;
        }
        let will_not_pass = error.is::<TimedOut>() || error.is::<Impasse>() || is_disk_full(error);
        let is_exhausted = self.failures >= FAILURES || self.kills >= KILLS;
        if is_exhausted || will_not_pass {
            return false;
        }

        tokio::time::sleep(Duration::from_millis(100) * self.failures.pow(2)).await;
        worker.refresh().await;
        true
    }
}

fn is_disk_full(error: &Error) -> bool {
    let says_so = |cause: &std::io::Error| {
        matches!(cause.kind(), std::io::ErrorKind::StorageFull | std::io::ErrorKind::QuotaExceeded)
    };
    error.is::<DiskFull>() || error.chain().filter_map(|cause| cause.downcast_ref()).any(says_so)
}

fn failure(job: Job, worker: &Worker, error: &Error) -> Finished {
    let can_ask = !job.is_spare() && !matches!(job, Job::Checkpoint | Job::Tidy);
    if let Some(Impasse { cause, summary }) = error.downcast_ref()
        && can_ask
        && !is_disk_full(error)
    {
        return Finished::Failed { cause: *cause, summary: summary.clone(), evidence: error.root_cause().to_string() };
    }

    let evidence = format!("{error:#}");
    let failed = match job {
        Job::Checkpoint => {
            let remark = format!("Its last turn could not be saved in a checkpoint: {evidence}");
            return Finished::Checkpointed(Saved { checkpoint: None, remarks: vec![remark] });
        }
        Job::Tidy if worker.context.task.worktree().is_some_and(|worktree| worktree.is_gone()) => {
            return Finished::Tidied;
        }
        Job::Tidy => return Finished::Left(evidence),
        Job::Prove => return Finished::Proved,
        Job::Compare => return checks::prove::failed_comparison(&worker.context),
        Job::CheckTarget => return Finished::TargetChecked(None),
        Job::Prepare | Job::Turn => "The workspace could not be prepared",
        Job::Inspect => "The work could not be inspected",
        Job::Push => "The work could not be pushed",
        Job::Rewind => "The files could not be put back",
        Job::Land => "The work could not be merged",
    };
    let summary = if is_disk_full(error) {
        format!("{failed}: the disk is full")
    } else if error.is::<TimedOut>() {
        format!("{failed}: {error}")
    } else {
        failed.into()
    };
    Finished::Failed { cause: Cause::Setup, summary, evidence }
}

//! Lands accepted work, and puts worktrees away. Both record what they are about to do, and can go on from that record.

use anyhow::Result;

use super::worker::Worker;
use crate::pure::domain::{Condition, Finished, Milestone, Move, Step};
use crate::system::workspace::{self, Attempt, Course, Disposal, TaskContext};

/// `None` if the work is back in the queue, to be planned afresh.
pub async fn land(worker: &mut Worker) -> Result<Option<Finished>> {
    if let Some(Step::Moving(step)) = worker.context.task.step().cloned() {
        return recover(worker, step).await;
    }
    let (step, batch) = match worker.blocking(TaskContext::plan_landing).await? {
        Course::Move { step, batch } => (step, batch),
        Course::Finished(finished) => return Ok(Some(finished)),
    };
    worker.unless_stopped()?;
    worker.record(Milestone::Moving { step: step.clone(), batch }).await?;

    let planned = step.clone();
    let result = match worker.blocking(move |context| context.move_target(&planned)).await {
        Ok(Attempt::Landed(merge)) => return Ok(Some(Finished::Landed(merge))),
        Ok(Attempt::Overtaken) => None,
        Ok(Attempt::Blocked(finished)) => Some(finished),
        Err(error) => {
            worker.refresh().await;
            return match recover(worker, step).await? {
                Some(landed) => Ok(Some(landed)),
                None => Err(error),
            };
        }
    };
    worker.record(Milestone::NotMoved).await?;
    Ok(result)
}

async fn recover(worker: &mut Worker, step: Move) -> Result<Option<Finished>> {
    let landed = worker.blocking(move |context| context.recover_landing(&step)).await?;
    if landed.is_none() {
        worker.record(Milestone::NotMoved).await?;
    }
    Ok(landed.map(Finished::Landed))
}

pub async fn tidy(worker: &mut Worker) -> Result<Finished> {
    let keep_branch = match worker.context.task.worktree().map(|worktree| &worktree.condition) {
        Some(Condition::Discarded { keep_branch }) => *keep_branch,
        _ => match worker.blocking(TaskContext::save_before_removal).await? {
            Disposal::Stays(why) => return Ok(Finished::Left(why)),
            Disposal::Goes { keep_branch, note } => {
                worker.unless_stopped()?;
                worker.record(Milestone::Discarding { keep_branch, note }).await?;
                keep_branch
            }
        },
    };
    let trash = worker.blocking(TaskContext::discard_worktree).await?;
    if worker.context.task.has_ended() {
        // This is `bgsup clean`, after which the space is to be free.
        worker.blocking(move |_| Ok(workspace::delete(&trash)?)).await?;
    } else {
        worker.engine.delete_meanwhile(trash).await;
    }
    worker.blocking(move |context| context.delete_unneeded_refs(keep_branch)).await?;
    Ok(Finished::Tidied)
}

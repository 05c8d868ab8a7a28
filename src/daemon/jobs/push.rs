//! Pushes accepted work and opens its pull request. Each is recorded, so that a crash repeats neither.

use anyhow::Result;
use tracing::warn;

use super::worker::Worker;
use crate::pure::domain::{Finished, Merge, Milestone, PullRequest, PullState, Push, Step};
use crate::system::workspace::{Impasse, Pushed, Route, TaskContext};

/// `None` if the work is back in the queue, to be planned afresh.
pub async fn push(worker: &mut Worker) -> Result<Option<Finished>> {
    let (push, is_again) = match worker.context.task.step().cloned() {
        Some(Step::Pushing(push)) => (push, true),
        _ => {
            notice_if_over(worker).await?;
            let push = match worker.blocking(TaskContext::plan_push).await? {
                Route::Push(push) => push,
                Route::Finished(finished) => return Ok(Some(finished)),
            };
            worker.unless_stopped()?;
            worker.record(Milestone::Pushing(push.clone())).await?;
            (push, worker.context.task.live_pull_request().is_some())
        }
    };

    let result = push_and_open(worker, push, is_again).await;
    let has_not_moved = match &result {
        Ok(finished) => finished.is_none(),
        // After any other error it is not known how far it got, and the next try finds out.
        Err(error) => error.is::<Impasse>(),
    };
    if has_not_moved {
        worker.record(Milestone::NotMoved).await?;
    }
    result
}

/// A push to the branch of a pull request that has just been merged would go nowhere.
async fn notice_if_over(worker: &mut Worker) -> Result<()> {
    match (worker.blocking(TaskContext::poll_pull_request).await, worker.context.task.merging.pull_request.clone()) {
        (Ok(Some(status)), Some(known)) if status.state != PullState::Open => {
            worker.record(Milestone::PullRequest(PullRequest { state: status.state, ..known })).await?;
        }
        (Err(error), _) => warn!("{}: cannot look at its pull request: {error:#}", worker.task()),
        _ => {}
    }
    Ok(())
}

async fn push_and_open(worker: &mut Worker, push: Push, is_again: bool) -> Result<Option<Finished>> {
    let is_update = push.from.is_some();
    let adds_nothing = push.from.as_ref() == Some(&push.to);
    let Pushed::Done(mut request) = worker.blocking(move |context| context.push(&push)).await? else { return Ok(None) };
    worker.record_pull_request(&request).await?;

    let was_open = request.state == PullState::Open;
    if !was_open {
        request = worker.blocking(move |context| context.open_pull_request(request, is_again)).await?;
        worker.record_pull_request(&request).await?;
    }
    let remark = match (request.state, &request.url) {
        (PullState::Open, Some(url)) if was_open && adds_nothing => format!("There was nothing to add to {url}"),
        (PullState::Open, Some(url)) if was_open && is_update => format!("Updated the pull request {url}"),
        (PullState::Open, Some(url)) => format!("Opened the pull request {url}"),
        (_, Some(link)) => format!("Pushed to {}. Open its pull request at {link}", request.branch),
        (_, None) => format!(
            "Pushed to {}. Its pull request is yours to open: gh is missing, or does not know the forge.",
            request.branch
        ),
    };
    Ok(Some(Finished::Landed(Merge { remark, ..Merge::default() })))
}

impl Worker {
    async fn record_pull_request(&mut self, request: &PullRequest) -> Result<()> {
        if self.context.task.merging.pull_request.as_ref() == Some(request) {
            return Ok(());
        }
        self.record(Milestone::PullRequest(request.clone())).await
    }
}

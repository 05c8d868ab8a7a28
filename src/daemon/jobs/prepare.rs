//! Gives a task its directory. Each thing that is done to a worktree is recorded first.

use anyhow::{Result, ensure};

use super::checks::Slot;
use super::checks::probe::{self, Suspect};
use super::setup::{self, Site};
use super::worker::Worker;
use crate::pure::domain::{
    CatchUp, Cause, Condition, Finished, Message, Milestone, Move, Preparation, Sandbox, Workspace,
};
use crate::system::workspace::{Position, Setup, TaskContext};

pub async fn prepare(worker: &mut Worker) -> Result<Finished> {
    if worker.context.lacks_parents_worktree() {
        return Ok(Finished::Lost);
    }
    if !worker.context.is_lost() {
        worker.finish_catching_up().await?;
    }

    let mut workspace = worker.blocking(TaskContext::lay_out).await?;
    if condition(&workspace) == Some(&Condition::Building) {
        worker.record_workspace(&workspace).await?;
        for remark in worker.blocking(TaskContext::build).await? {
            worker.remark(Some(remark)).await?;
        }
        let next = if worker.context.task.is_reviewer() { Condition::Ready } else { Condition::NeedsSetup };
        if let Some(worktree) = workspace.worktree_mut() {
            worktree.condition = next;
        }
    }
    if condition(&workspace) == Some(&Condition::NeedsSetup) {
        worker.record_workspace(&workspace).await?;
        if let Some(failed) = set_up(worker).await? {
            return Ok(failed);
        }
        workspace = worker.blocking(TaskContext::note_setup).await?;
    }
    if worker.context.task.preparation == Some(Preparation::CatchUp) {
        worker.record_workspace(&workspace).await?;
        if worker.context.task.merging.is_for_remote {
            worker.blocking(TaskContext::fetch).await?;
        }
        while worker.context.workspace()?.conflicted.is_empty()
            && let Position::Behind(catch_up) = worker.blocking(TaskContext::position_for_agent).await?
        {
            worker.catch_up(catch_up).await?;
        }
        workspace = worker.context.workspace()?.clone();
    }

    let mut prepared = worker.blocking(|context| context.introduce(workspace)).await?;
    if worker.context.task.preparation == Some(Preparation::CatchUp) {
        prepared.mail.extend(latest_comments(worker).await?);
    }
    Ok(Finished::Prepared(prepared))
}

/// What a follow-up's ask did not bring along: the human may have left that, or have commented a moment ago.
async fn latest_comments(worker: &mut Worker) -> Result<Option<Message>> {
    let status = match worker.blocking(TaskContext::poll_pull_request).await {
        Ok(status) => status,
        Err(error) => {
            worker.remark(Some(format!("Its pull request's comments could not be read: {error:#}"))).await?;
            None
        }
    };
    let Some((told, message)) = status.and_then(|status| worker.context.task.comments_to_add(status)) else {
        return Ok(None);
    };
    worker.record(Milestone::PullRequest(told)).await?;
    Ok(Some(message))
}

pub async fn rewind(worker: &mut Worker) -> Result<Finished> {
    worker.finish_catching_up().await?;
    let rewind = worker.blocking(TaskContext::plan_rewind).await?;
    worker.remark(rewind.remark).await?;
    worker.catch_up(rewind.way_back).await?;
    Ok(Finished::Rewound(rewind.saved_as))
}

fn condition(workspace: &Workspace) -> Option<&Condition> {
    workspace.worktree().map(|worktree| &worktree.condition)
}

/// Says how `setup` failed, if the task cannot start for that. The agent may be there to mend a lock file.
async fn set_up(worker: &mut Worker) -> Result<Option<Finished>> {
    let setup = worker.blocking(|context| context.setup_in(&context.workspace()?.dir)).await?;
    let Some(setup) = setup else { return Ok(None) };
    let task = worker.context.task.clone();
    let is_guarded = worker.guards_setup() && (task.turns > 0 || task.starts_from_agents_work());
    let site = Site { checkout: None, probing: None };

    worker.blocking(TaskContext::before_setup).await?;
    let exit =
        if is_guarded { site.download_and_build(worker, &setup).await? } else { site.install(worker, &setup).await? };
    ensure!(!worker.context.is_lost(), "the worktree was deleted while `setup` ran");
    worker.blocking(TaskContext::after_setup).await?;

    let Some(failure) = &exit.failure else { return Ok(None) };
    let Setup { command, is_default } = &setup;
    let summary = format!("The setup `{command}` failed: {failure}");
    if *is_default {
        worker.remark(Some(format!("{summary}. The agent started without it."))).await?;
        return Ok(None);
    }

    if is_guarded {
        setup::ask_for_network(worker, &setup, &exit)?;
    } else if let Some(start) = task.spec.place.start.as_ref().filter(|_| worker.context.settings().sandbox.is_some()) {
        let (slot, _) = Slot::take(worker).await?;
        let untouched = Move { from: start.commit.clone(), to: start.commit.clone() };
        probe::blame_sandbox(worker, &slot, &untouched, Suspect::Checks(Vec::new())).await?;
    }
    let cure = if worker.context.settings().sandbox.is_some() { Sandbox::CURE } else { "" };
    let evidence = format!("{}\n{cure}", exit.tail()).trim_end().into();
    Ok(Some(Finished::Failed { cause: Cause::Setup, summary, evidence }))
}

impl Worker {
    async fn record_workspace(&mut self, workspace: &Workspace) -> Result<()> {
        self.unless_stopped()?;
        if self.context.task.workspace.as_ref() == Some(workspace) {
            return Ok(());
        }
        self.record(Milestone::Building(workspace.clone())).await
    }

    pub(super) async fn remark(&mut self, remark: Option<String>) -> Result<()> {
        match remark {
            Some(remark) if !self.context.task.remarks.contains(&remark) => {
                self.record(Milestone::Remark(remark)).await
            }
            _ => Ok(()),
        }
    }

    pub(super) async fn catch_up(&mut self, catch_up: CatchUp) -> Result<()> {
        let step = catch_up.step.clone();
        let planned = step.clone();
        let kept = self.blocking(move |context| context.keep_ignored_in_the_way(&planned)).await?;
        self.remark(kept).await?;
        self.unless_stopped()?;
        self.record(Milestone::CatchingUp(catch_up)).await?;
        self.blocking(move |context| context.move_worktree(&step)).await?;
        self.record_ready().await
    }

    async fn record_ready(&mut self) -> Result<()> {
        let uncommitted = self.blocking(TaskContext::uncommitted).await?;
        self.record(Milestone::Ready(uncommitted)).await
    }

    /// Finishes a catch-up that was cut short, if there is one.
    pub(super) async fn finish_catching_up(&mut self) -> Result<()> {
        let worktree = self.context.task.worktree();
        let Some(Condition::Moving(step)) = worktree.map(|worktree| worktree.condition.clone()) else { return Ok(()) };
        self.blocking(move |context| context.resume_move(&step)).await?;
        self.record_ready().await
    }
}

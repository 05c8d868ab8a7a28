//! Inspects a report, or the same work again: commit it, catch up with the target, examine it, run hooks and checks.

use std::ops::ControlFlow::{self, Break, Continue};

use anyhow::Result;

use super::command::Exit;
use super::hooks::{self, Hooked};
use super::worker::{Stopped, Worker};
use crate::pure::domain::{CheckSlot, Evidence, Finding, FindingKind, Finished, Milestone};
use crate::system::workspace::{Position, TaskContext};

pub async fn inspect(worker: &mut Worker) -> Result<Finished> {
    let result = examine_and_check(worker).await;
    worker.engine.set_check_slot(None).await;
    result
}

async fn examine_and_check(worker: &mut Worker) -> Result<Finished> {
    worker.finish_catching_up().await?;
    // Examining comes first, so that a git that hangs holds no slot.
    let mut examined = examine(worker).await?;
    let has_checks = !worker.context.state.checks(&worker.context.task).is_empty();
    let hooks = worker.blocking(TaskContext::hooks).await?;
    let needs_slot = (has_checks || !hooks.is_empty()) && examined.is_continue();
    if needs_slot && worker.wait_for_check_slot().await? {
        examined = examine(worker).await?;
    }

    if !hooks.is_empty()
        && let Continue(evidence) = &examined
    {
        if !hooks::pass_commits_ahead(worker, &hooks, evidence).await? {
            return Ok(Finished::Split);
        }
        let Hooked { findings, has_rewritten } = hooks::run(worker, &hooks, evidence).await?;
        if has_rewritten {
            examined = examine(worker).await?;
        }
        if let Continue(evidence) = &mut examined {
            evidence.findings.extend(findings);
            evidence.hooked = Some(worker.context.state.commit_message(&worker.context.task));
        }
    }
    let mut evidence = match examined {
        Continue(evidence) => evidence,
        Break(finished) => return Ok(finished),
    };

    let standing = standing_checks(&worker.context, &evidence);
    let tree_after = if has_checks && standing.is_none() {
        worker.blocking(TaskContext::before_checks).await?;
        let checked = check_with_second_chance(worker).await;
        worker.engine.set_check_slot(None).await;
        let tree_after = worker.blocking(TaskContext::after_checks).await;
        evidence.findings.extend(checked?);
        tree_after?
    } else {
        evidence.findings.extend(standing.unwrap_or_default());
        worker.blocking(TaskContext::current_tree).await?
    };

    if let Some(span) = evidence.span.clone() {
        worker.refresh().await;
        let moved = worker.blocking(move |context| context.moved_comments(&span)).await?;
        if !moved.is_empty() {
            worker.record(Milestone::CommentsMoved(moved)).await?;
        }
    }
    worker
        .blocking(move |context| {
            if evidence.checks().any(Finding::fails) {
                evidence.findings.extend(context.landed_since(&evidence)?);
            }
            context.record_leftovers(&mut evidence, tree_after)?;
            Ok(Finished::Inspected(evidence))
        })
        .await
}

/// The checks' results for accepted work that is the very commit that they ran on, and that only a hook had to see.
fn standing_checks(TaskContext { state, task, .. }: &TaskContext, now: &Evidence) -> Option<Vec<Finding>> {
    let earlier = task.evidence()?;
    if task.landing().is_none() || earlier.span != now.span {
        return None;
    }
    state.checks(task).into_iter().map(|check| earlier.checks().find(|run| run.claim == check).cloned()).collect()
}

/// All of the evidence but the hooks and the checks.
async fn examine(worker: &mut Worker) -> Result<ControlFlow<Finished, Evidence>> {
    if worker.context.is_lost() {
        return Ok(Break(Finished::Lost));
    }
    let task = worker.context.task.clone();
    let is_again = task.evidence().is_some();
    worker.blocking(TaskContext::hold_last_round).await?;
    worker.blocking(TaskContext::undo_checks).await?;

    let mut work = None;
    let mut conflicts = Vec::new();
    if task.worktree().is_some() {
        let commit = if is_again {
            worker.blocking(TaskContext::unchanged_work).await?
        } else {
            Some(worker.blocking(TaskContext::commit_report).await?)
        };
        let Some(commit) = commit else { return Ok(Break(Finished::Stale)) };
        work = Some(commit.clone());

        let position = if task.batched().is_empty() {
            Some(worker.blocking(move |context| context.position(&commit)).await?)
        } else {
            worker.blocking(move |context| context.position_in_batch(&commit)).await?
        };
        let Some(position) = position else { return Ok(Break(Finished::Split)) };
        match position {
            Position::UpToDate => {}
            Position::Behind(catch_up) if catch_up.conflicted.is_empty() => {
                work = Some(catch_up.step.to.clone());
                worker.catch_up(catch_up).await?;
            }
            Position::Behind(catch_up) if task.landing().is_some() => {
                return Ok(Break(Finished::Conflicted(catch_up.conflicted)));
            }
            Position::Behind(catch_up) => conflicts = catch_up.conflicted,
        }
    } else if is_again && !worker.blocking(TaskContext::is_unchanged_in_place).await? {
        return Ok(Break(Finished::Stale));
    }

    let found = worker.probe().await?;
    let evidence = worker.blocking(move |context| context.inspect(work, &found)).await?;
    Ok(Continue(Evidence { conflicts, ..evidence }))
}

/// What came from the target may need other dependencies, so after a catch-up `setup` gets a chance to mend a failure.
async fn check_with_second_chance(worker: &mut Worker) -> Result<Vec<Finding>> {
    let task = worker.context.task.clone();
    // A batch's second chance is its halves.
    if !task.batched().is_empty() {
        set_up_again(worker).await?;
        return check(worker).await;
    }

    let findings = check(worker).await?;
    let has_caught_up = task.worktree().is_some_and(|worktree| worktree.caught_up.is_some());
    let deserves_another = match task.landing() {
        Some(landing) => landing.new_failures(&findings).next().is_some(),
        None => has_caught_up && worker.context.settings().setup.is_some() && findings.iter().any(Finding::fails),
    };
    if !deserves_another {
        return Ok(findings);
    }
    worker.blocking(|context| context.undo_checks().and_then(|()| context.mark_before_checks())).await?;
    set_up_again(worker).await?;
    check(worker).await
}

async fn set_up_again(worker: &mut Worker) -> Result<()> {
    let Some(setup) = worker.context.settings().setup.clone() else { return Ok(()) };
    worker.engine.set_check_slot(Some(CheckSlot::Held(Some(setup.clone())))).await;
    worker.shell("setup", &setup).await?;
    worker.record_ready().await?;
    worker.blocking(TaskContext::mark_before_checks).await
}

async fn check(worker: &mut Worker) -> Result<Vec<Finding>> {
    let context = worker.context.clone();
    let mut findings = Vec::new();
    for check in context.state.checks(&context.task) {
        worker.engine.set_check_slot(Some(CheckSlot::Held(Some(check.into())))).await;
        let Exit { output, failure } = worker.shell("check", check).await?;
        let detail = format!("{}\n{output}", failure.as_deref().unwrap_or("exit status 0"));
        findings.push(Finding::new(FindingKind::Check, check, Some(failure.is_none()), detail.trim_end()));
    }
    Ok(findings)
}

impl Worker {
    /// Says whether it had to wait, in which case the worktree and the target may have changed meanwhile.
    async fn wait_for_check_slot(&mut self) -> Result<bool> {
        let mut versions = self.engine.changes();
        let mut has_waited = false;
        while !self.engine.take_check_slot().await {
            has_waited = true;
            self.dismiss_guard();
            tokio::select! {
                changed = versions.changed() => changed?,
                () = self.until_stopped() => return Err(Stopped.into()),
            }
        }
        self.refresh().await;
        Ok(has_waited)
    }
}

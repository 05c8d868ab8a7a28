//! Inspects a report, or the same work again: commit it, catch up with the target, examine it, run hooks and checks.

use std::ops::ControlFlow::{self, Break, Continue};

use anyhow::Result;

use super::checks::hooks::{self, Hooked};
use super::checks::{Slot, batch, judge};
use super::worker::Worker;
use crate::pure::domain::{Evidence, Finding, FindingKind, Finished, Milestone, Proof};
use crate::system::git::HookEvent;
use crate::system::workspace::{Impasse, Position, TaskContext};

pub async fn inspect(worker: &mut Worker) -> Result<Finished> {
    worker.finish_catching_up().await?;
    if !worker.context.task.batched().is_empty() {
        return batch::check(worker).await;
    }
    // A push fetches for itself, and a follow-up keeps to its pull request's branch.
    let task = &worker.context.task;
    if task.follows_remote() && task.landing().is_none() && task.live_pull_request().is_none() {
        refresh_target(worker).await?;
    }
    let checked = examine_and_check(worker).await;
    worker.engine.release_check_slot().await;
    let mut evidence = match checked? {
        Continue(evidence) => evidence,
        Break(finished) => return Ok(finished),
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
            let has_failed_command = evidence.findings.iter().any(|found| found.is_of_command() && found.is_red());
            if has_failed_command && context.settings().sandbox.is_some() {
                let detail = "what failed ran without the user's home folder, network and secret variables, unless \
                              `sandbox` in the settings gives them";
                evidence.findings.push(Finding::new(FindingKind::Sandbox, "confined", None, detail));
            }
            // Checks that ran in the task's own directory may have changed it.
            if context.state.host(&context.task).worktree().is_none() && evidence.checks().next().is_some() {
                evidence.workspace_tree = context.current_tree()?;
            }
            Ok(Finished::Inspected(evidence))
        })
        .await
}

/// A remote that is out of reach at night holds no review up.
async fn refresh_target(worker: &mut Worker) -> Result<()> {
    match worker.blocking(TaskContext::fetch_target).await {
        Err(error) if error.is::<Impasse>() => {
            worker.remark(Some(format!("{error} for a review, so the push may check the work again."))).await
        }
        fetched => fetched.map(drop),
    }
}

async fn examine_and_check(worker: &mut Worker) -> Result<ControlFlow<Finished, Evidence>> {
    // Examining comes first, so that a git that hangs holds no slot.
    let mut examined = examine(worker).await?;
    let has_checks = !worker.context.checks().is_empty();
    let events = worker.blocking(TaskContext::hook_events).await?;
    if examined.is_break() || (!has_checks && events.is_empty()) {
        return Ok(examined);
    }

    let (slot, has_waited) = Slot::take(worker).await?;
    if has_waited {
        examined = examine(worker).await?;
    }
    if let Continue(evidence) = &examined
        && !events.is_empty()
    {
        examined = with_hooks(worker, &slot, &events, evidence.clone()).await?;
    }
    if let Continue(evidence) = &mut examined
        && has_checks
        && !take_standing_checks(&worker.context, evidence)
        && let Break(finished) = judge::judge(worker, &slot, evidence).await?
    {
        return Ok(Break(finished));
    }
    Ok(examined)
}

async fn with_hooks(
    worker: &mut Worker,
    slot: &Slot,
    events: &[HookEvent],
    evidence: Evidence,
) -> Result<ControlFlow<Finished, Evidence>> {
    let Some(Hooked { findings, has_rewritten }) = hooks::run(worker, slot, events, &evidence).await? else {
        return Ok(Break(Finished::Stale));
    };
    let examined = if has_rewritten { examine(worker).await? } else { Continue(evidence) };
    Ok(examined.map_continue(|mut evidence| {
        evidence.findings.extend(findings);
        evidence.hooked = Some(worker.context.state.commit_message(&worker.context.task));
        evidence
    }))
}

/// Says whether the checks' results stand: accepted work is the very commit that they ran on, and only a hook had to
/// see it.
fn take_standing_checks(TaskContext { state, task, .. }: &TaskContext, now: &mut Evidence) -> bool {
    let Some(earlier) = task.evidence().filter(|earlier| task.landing().is_some() && earlier.span == now.span) else {
        return false;
    };
    if !earlier.checks().map(|run| &run.claim).eq(state.checks(task)) {
        return false;
    }
    let is_of_run = |finding: &&Finding| matches!(finding.test, FindingKind::Check | FindingKind::Setup);
    now.findings.extend(earlier.findings.iter().filter(is_of_run).cloned());
    *now.proof = Proof { next: None, ..Proof::clone(&earlier.proof) };
    true
}

/// All of the evidence but the hooks and the checks.
async fn examine(worker: &mut Worker) -> Result<ControlFlow<Finished, Evidence>> {
    if worker.context.is_lost() {
        return Ok(Break(Finished::Lost));
    }
    let task = worker.context.task.clone();
    let is_again = task.evidence().is_some();
    worker.blocking(TaskContext::hold_last_round).await?;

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

        match worker.blocking(move |context| context.position(&commit)).await? {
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

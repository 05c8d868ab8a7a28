//! Runs the repository's pre-commit and commit-msg hooks on the whole of a task's work, and takes up what they rewrite.

use anyhow::{Context, Result};
use indexmap::IndexSet;

use super::probe::{self, Suspect};
use super::slot::{Purpose, Slot, Subject};
use crate::daemon::jobs::command::Exit;
use crate::daemon::jobs::worker::Worker;
use crate::pure::domain::{CatchUp, Commits, Evidence, Finding, FindingKind, Milestone, Move, commit_message};
use crate::pure::text;
use crate::system::git::HookEvent;
use crate::system::workspace::TaskContext;

/// A formatter fails when it has had to rewrite something, so it gets to see its own result.
const PRE_COMMIT_RUNS: usize = 2;

pub struct Hooked {
    pub findings: Vec<Finding>,
    /// The work is no longer the commit that was examined.
    pub has_rewritten: bool,
}

struct HookResult {
    exit: Exit,
    /// What the hook rewrote, in words. Empty if nothing.
    rewritten: String,
}

/// `None` if the worktree has changed meanwhile, so that it cannot take what a hook rewrote.
pub async fn run(
    worker: &mut Worker,
    slot: &Slot,
    events: &[HookEvent],
    evidence: &Evidence,
) -> Result<Option<Hooked>> {
    let Commits { base, work } = evidence.commits().context("the work has no commit")?;
    let mut step = Move { from: base.clone(), to: work.clone() };
    let mut findings = Vec::new();
    for event in events {
        let result = match event {
            HookEvent::PreCommit => pre_commit(worker, slot, &mut step).await?,
            _ => Some(commit_msg(worker, slot, &step).await?),
        };
        let Some(HookResult { exit, rewritten }) = result else { return Ok(None) };
        if exit.failure.is_some() {
            probe::blame_sandbox(worker, slot, &step, Suspect::Hook(*event)).await?;
        }
        let rewrote = if rewritten.is_empty() { rewritten } else { format!("; it rewrote {rewritten}") };
        let detail = format!("{}{rewrote}\n{}", exit.failure.as_deref().unwrap_or("exit status 0"), exit.tail());
        findings.push(Finding::new(
            FindingKind::Hook,
            event.to_string(),
            Some(exit.failure.is_none()),
            detail.trim_end(),
        ));
    }
    Ok(Some(Hooked { findings, has_rewritten: step.to != *work }))
}

/// Says whether pre-commit passes each commit of a batch, and rewrites none. Their messages have been judged already.
pub async fn take_as_they_are(worker: &mut Worker, slot: &Slot, steps: &[Move]) -> Result<bool> {
    if !worker.blocking(TaskContext::hook_events).await?.contains(&HookEvent::PreCommit) {
        return Ok(true);
    }
    for step in steps {
        let (exit, rewrite) = run_pre_commit(worker, slot, step).await?;
        if exit.failure.is_some() || rewrite.is_some() {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Moves the step's end, and the worktree, on to what the hook has made of the work.
async fn pre_commit(worker: &mut Worker, slot: &Slot, step: &mut Move) -> Result<Option<HookResult>> {
    let mut files = IndexSet::new();
    let mut runs = 0;
    loop {
        let (exit, rewrite) = run_pre_commit(worker, slot, step).await?;
        runs += 1;
        let Some(rewrite) = rewrite else { return Ok(Some(HookResult { exit, rewritten: text::some_of(files) })) };

        let change = rewrite.step.clone();
        if !worker.blocking(move |context| context.has_only(&change.from)).await? {
            return Ok(None);
        }
        let change = rewrite.step.clone();
        step.to = change.to.clone();
        files.extend(worker.blocking(move |context| context.files_of(&change)).await?);
        worker.record(Milestone::Rewriting(None)).await?;
        worker.catch_up(rewrite).await?;
        if exit.failure.is_none() || runs == PRE_COMMIT_RUNS {
            return Ok(Some(HookResult { exit, rewritten: text::some_of(files) }));
        }
    }
}

async fn run_pre_commit(worker: &mut Worker, slot: &Slot, step: &Move) -> Result<(Exit, Option<CatchUp>)> {
    prepare(worker, slot, step).await?;
    let exit = slot.run_hook(worker, step, HookEvent::PreCommit).await?;
    let (checkout, step) = (slot.checkout.clone(), step.clone());
    Ok((exit, worker.blocking(move |context| checkout.rewrite(context, &step)).await?))
}

async fn commit_msg(worker: &mut Worker, slot: &Slot, step: &Move) -> Result<HookResult> {
    prepare(worker, slot, step).await?;
    let given = commit_message::tidy(&worker.context.message_with_task());
    let exit = slot.run_hook(worker, step, HookEvent::CommitMsg).await?;
    let message = slot.checkout.read_message()?;

    let has_new_message = message != given && !message.is_empty();
    if exit.failure.is_some() || !has_new_message {
        return Ok(HookResult { exit, rewritten: String::new() });
    }
    worker.record(Milestone::Rewriting(Some(message))).await?;
    Ok(HookResult { exit, rewritten: "the commit message".into() })
}

/// A `setup` that fails is judged with the checks. A hook may not need it.
async fn prepare(worker: &mut Worker, slot: &Slot, step: &Move) -> Result<()> {
    slot.prepare(worker, Subject::work(step), Purpose::Work).await.map(drop)
}

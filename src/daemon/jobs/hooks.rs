//! Runs the repository's pre-commit and commit-msg hooks on the whole of a task's work, and takes up what they rewrite.

use anyhow::{Context, Result};

use super::command::Exit;
use super::worker::Worker;
use crate::pure::domain::{CheckSlot, CommitId, Commits, Evidence, Finding, FindingKind, Milestone};
use crate::pure::harness::Invocation;
use crate::pure::text;
use crate::system::git::{Hook, HookEvent};
use crate::system::keeper::Launcher;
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

pub async fn run(worker: &mut Worker, hooks: &[Hook], evidence: &Evidence) -> Result<Hooked> {
    let Commits { base, work } = evidence.commits().context("the work has no commit")?;
    let mut findings = Vec::new();
    let mut latest = work.clone();
    for hook in hooks {
        let HookResult { exit: Exit { output, failure }, rewritten } = if hook.event == HookEvent::PreCommit {
            pre_commit(worker, hook, base, &mut latest).await?
        } else {
            commit_msg(worker, hook, base, &latest).await?
        };
        let rewrote = if rewritten.is_empty() { rewritten } else { format!("; it rewrote {rewritten}") };
        let detail = format!("{}{rewrote}\n{output}", failure.as_deref().unwrap_or("exit status 0"));
        findings.push(Finding::new(
            FindingKind::Hook,
            hook.event.to_string(),
            Some(failure.is_none()),
            detail.trim_end(),
        ));
    }
    Ok(Hooked { findings, has_rewritten: latest != *work })
}

/// Says whether pre-commit takes each of the other commits of a batch as it is. Their messages have been judged already.
pub async fn pass_commits_ahead(worker: &mut Worker, hooks: &[Hook], evidence: &Evidence) -> Result<bool> {
    let is_alone = worker.context.task.batched().is_empty();
    let pre_commit = hooks.iter().find(|hook| hook.event == HookEvent::PreCommit);
    let Some(hook) = pre_commit.filter(|_| !is_alone) else { return Ok(true) };
    let Some(steps) = worker.blocking(TaskContext::commits_ahead).await? else { return Ok(false) };

    let work = evidence.commit().context("the work has no commit")?;
    for step in steps {
        let (own, other) = (work.clone(), step.clone());
        worker.blocking(move |context| context.stage_other_for_hooks(&own, &other)).await?;
        let exit = worker.run_hook(hook, &[]).await?;
        let own = work.clone();
        let has_rewritten = worker.blocking(move |context| context.unstage_other(&own, &step)).await?;
        if has_rewritten || exit.failure.is_some() {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Moves `work` on to what the hook has made of it, and names those files.
async fn pre_commit(worker: &mut Worker, hook: &Hook, base: &CommitId, work: &mut CommitId) -> Result<HookResult> {
    let mut files = indexmap::IndexSet::new();
    let mut runs = 0;
    loop {
        worker.stage(base, work).await?;
        let exit = worker.run_hook(hook, &[]).await?;
        runs += 1;
        let from = base.clone();
        let to = work.clone();
        let rewrite = worker.blocking(move |context| context.rewrite(&from, &to)).await?;
        worker.blocking(TaskContext::undo_checks).await?;

        let Some(rewrite) = rewrite else { return Ok(HookResult { exit, rewritten: text::some_of(files) }) };
        // A rewrite has to be reviewed, apart from the others' work. A failure splits the batch.
        if !worker.context.task.batched().is_empty() {
            let exit = Exit { failure: Some("it rewrote files".into()), ..exit };
            return Ok(HookResult { exit, rewritten: String::new() });
        }
        let step = rewrite.step.clone();
        *work = step.to.clone();
        files.extend(worker.blocking(move |context| context.files_of(&step)).await?);
        worker.record(Milestone::Rewriting(None)).await?;
        worker.catch_up(rewrite).await?;
        if exit.failure.is_none() || runs == PRE_COMMIT_RUNS {
            return Ok(HookResult { exit, rewritten: text::some_of(files) });
        }
    }
}

async fn commit_msg(worker: &mut Worker, hook: &Hook, base: &CommitId, work: &CommitId) -> Result<HookResult> {
    let file = worker.blocking(TaskContext::write_message).await?;
    let given = worker.blocking(TaskContext::read_message).await?;
    worker.stage(base, work).await?;
    let exit = worker.run_hook(hook, &[&file.to_string_lossy()]).await?;
    let message = worker.blocking(TaskContext::read_message).await?;
    worker.blocking(TaskContext::undo_checks).await?;

    let has_new_message = message != given && !message.is_empty();
    if exit.failure.is_some() || !has_new_message {
        return Ok(HookResult { exit, rewritten: String::new() });
    }
    worker.record(Milestone::Rewriting(Some(message))).await?;
    Ok(HookResult { exit, rewritten: "the commit message".into() })
}

impl Worker {
    async fn stage(&mut self, base: &CommitId, work: &CommitId) -> Result<()> {
        let (base, work) = (base.clone(), work.clone());
        self.blocking(move |context| context.stage_for_hooks(&base, &work)).await
    }

    /// Unless it is cut short, it leaves the work staged until the checks' leftovers are undone.
    async fn run_hook(&mut self, hook: &Hook, args: &[&str]) -> Result<Exit> {
        let name = hook.event.to_string();
        self.engine.set_check_slot(Some(CheckSlot::Held(Some(format!("the {name} hook"))))).await;
        let invocation = Invocation::of(["sh", "-c", &hook.script(args, "")?]);
        let exit = self.watched("hook", &name, invocation, Launcher::None).await;
        if exit.is_err() {
            self.blocking(TaskContext::undo_checks).await?;
        }
        exit
    }
}

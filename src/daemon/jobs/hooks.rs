//! Runs the repository's pre-commit and commit-msg hooks on the whole of a task's work, and takes up what they rewrite.

use anyhow::{Context, Result};

use super::command::Exit;
use super::worker::Worker;
use crate::pure::domain::{CheckSlot, CommitId, Commits, Evidence, Finding, Milestone, Test};
use crate::pure::harness::Invocation;
use crate::pure::text;
use crate::system::git::{Hook, Hooks};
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

pub async fn run(worker: &mut Worker, hooks: &Hooks, evidence: &Evidence) -> Result<Hooked> {
    let Commits { base, work } = evidence.commits().context("the work has no commit")?;
    let mut findings = Vec::new();
    let mut latest = work.clone();
    for hook in &hooks.present {
        worker.engine.set_check_slot(Some(CheckSlot::Held(Some(format!("the {hook} hook"))))).await;
        let HookResult { exit: Exit { output, failure }, rewritten } = match hook {
            Hook::PreCommit => pre_commit(worker, hooks, base, &mut latest).await?,
            Hook::CommitMsg => commit_msg(worker, hooks, base, &latest).await?,
        };
        let rewrote = if rewritten.is_empty() { rewritten } else { format!("; it rewrote {rewritten}") };
        let detail = format!("{}{rewrote}\n{output}", failure.as_deref().unwrap_or("exit status 0"));
        findings.push(Finding::new(Test::Hook, hook.to_string(), Some(failure.is_none()), detail.trim_end()));
    }
    Ok(Hooked { findings, has_rewritten: latest != *work })
}

/// Moves `work` on to what the hook has made of it, and names those files.
async fn pre_commit(worker: &mut Worker, hooks: &Hooks, base: &CommitId, work: &mut CommitId) -> Result<HookResult> {
    let mut files = indexmap::IndexSet::new();
    let mut runs = 0;
    loop {
        let exit = worker.run_hook(hooks, Hook::PreCommit, base, work, None).await?;
        runs += 1;
        let from = base.clone();
        let to = work.clone();
        let rewrite = worker.blocking(move |context| context.rewrite(&from, &to)).await?;
        worker.blocking(TaskContext::undo_checks).await?;

        let Some(rewrite) = rewrite else { return Ok(HookResult { exit, rewritten: text::some_of(files) }) };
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

async fn commit_msg(worker: &mut Worker, hooks: &Hooks, base: &CommitId, work: &CommitId) -> Result<HookResult> {
    let file = worker.blocking(TaskContext::write_message).await?;
    let given = worker.blocking(TaskContext::read_message).await?;
    let exit = worker.run_hook(hooks, Hook::CommitMsg, base, work, file.to_str()).await?;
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
    /// Unless it is cut short, it leaves the work staged until the checks' leftovers are undone.
    async fn run_hook(
        &mut self,
        hooks: &Hooks,
        hook: Hook,
        base: &CommitId,
        work: &CommitId,
        argument: Option<&str>,
    ) -> Result<Exit> {
        let base = base.clone();
        let work = work.clone();
        self.blocking(move |context| context.stage_for_hooks(&base, &work)).await?;

        let name = hook.to_string();
        let folder = format!("core.hooksPath={}", hooks.dir.display());
        let git = ["sh", "-c", "exec git \"$@\" 2>&1", "sh", "-c", &folder, "hook", "run", &name, "--"];
        let mut invocation = Invocation::of(git.into_iter().chain(argument));
        // As `git commit -m` does, to tell the hook that no editor will open.
        invocation.set("GIT_EDITOR", ":");
        let exit = self.watched("hook", &name, invocation, Launcher::None).await;
        if exit.is_err() {
            self.blocking(TaskContext::undo_checks).await?;
        }
        exit
    }
}

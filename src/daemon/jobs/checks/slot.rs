//! A check slot that a job holds, and one run of the checks there.

use std::fs;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;

use crate::daemon::jobs::command::{Exit, Script};
use crate::daemon::jobs::worker::{Stopped, Worker};
use crate::pure::domain::{CommitId, Grant, Move};
use crate::pure::proof::{Outcome, Run};
use crate::system::git::HookEvent;
use crate::system::keeper::Launcher;
use crate::system::workspace::{SlotCheckout, TaskContext};

pub struct Slot {
    pub checkout: SlotCheckout,
    /// A grant that is being tried there.
    pub probing: Option<Grant>,
}

/// What a run is on.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub commit: &'a CommitId,
    /// The work that it is a variant of, from its base.
    pub work: &'a Move,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Work,
    /// The same, after a failure.
    Again,
    Target,
    Probe,
    OldTests,
    NewTests,
    /// It ends at the first failure, or after so many milliseconds.
    Hunk(i64),
}

impl<'a> Subject<'a> {
    pub fn work(work: &'a Move) -> Subject<'a> {
        Subject { commit: &work.to, work }
    }

    pub fn base(work: &'a Move) -> Subject<'a> {
        Subject { commit: &work.from, work }
    }
}

impl Purpose {
    fn label(self) -> &'static str {
        match self {
            Purpose::Work => "check",
            Purpose::Again => "check (once more)",
            Purpose::Target | Purpose::Probe => "check (without the work)",
            Purpose::OldTests => "check (old tests)",
            Purpose::NewTests | Purpose::Hunk(_) => "check (part of the work)",
        }
    }

    /// What the files are called that keep its failures' output.
    pub(super) fn log(self) -> Option<&'static str> {
        match self {
            Purpose::Work | Purpose::Again => Some("work"),
            Purpose::Target => Some("target"),
            Purpose::Probe | Purpose::OldTests | Purpose::NewTests | Purpose::Hunk(_) => None,
        }
    }
}

impl Slot {
    /// Also says whether it had to wait, in which case the worktree and the target may have changed meanwhile.
    pub async fn take(worker: &mut Worker) -> Result<(Slot, bool)> {
        let mut versions = worker.engine.changes();
        let mut has_waited = false;
        let number = loop {
            if let Some(number) = worker.engine.take_check_slot(worker.job.is_spare()).await {
                break number;
            }
            has_waited = true;
            worker.dismiss_guard();
            tokio::select! {
                changed = versions.changed() => changed?,
                () = worker.until_stopped() => return Err(Stopped.into()),
            }
        };
        worker.refresh().await;
        Ok((Slot { checkout: SlotCheckout::of(&worker.context.project, number), probing: None }, has_waited))
    }

    pub async fn start_afresh(&self, worker: &mut Worker) -> Result<()> {
        let checkout = self.checkout.clone();
        worker.blocking(move |context| checkout.remove(&context.project)).await
    }

    /// With no subject, the checks run in the task's own directory as that is.
    pub async fn run(
        &self,
        worker: &mut Worker,
        subject: Option<Subject<'_>>,
        checks: &[String],
        purpose: Purpose,
    ) -> Result<Run> {
        let mut run = Run::default();
        if let Some(subject) = subject {
            run = self.prepare(worker, subject, purpose).await?;
        }
        if run.failed_setup.is_some() {
            return Ok(run);
        }

        let start = Instant::now();
        for (check, number) in checks.iter().zip(1..) {
            let mut script = worker.script(purpose.label(), check)?;
            if subject.is_some() {
                script = script.in_slot(&worker.context, &self.checkout, check)?;
            }
            script.invocation.set("CI", "true");
            if let Purpose::Hunk(limit) = purpose {
                script.limit = script.limit.min(limit - run.millis).max(1);
            }

            let log = purpose.log().map(|name| format!("{name}-{number}.log"));
            let dir = script.dir.clone();
            let exit = self.execute(worker, script, subject).await?;
            run.checks.push(outcome(worker, check.clone(), dir, exit, log).await?);
            run.millis = start.elapsed().as_millis() as i64;
            if matches!(purpose, Purpose::Hunk(_)) && !run.passes() {
                break;
            }
        }
        Ok(run)
    }

    /// The project's checks on a target, which run once for each of its commits.
    pub async fn run_on_target(&self, worker: &mut Worker, subject: Subject<'_>, checks: &[String]) -> Result<Run> {
        if self.checkout.is_for_probes() {
            return self.run(worker, Some(subject), checks, Purpose::Probe).await;
        }
        let (commit, wanted) = (subject.commit.clone(), checks.to_vec());
        if let Some(known) = worker.engine.history(move |history| history.on_target(&commit, &wanted)).await {
            return Ok(known);
        }
        let run = self.run(worker, Some(subject), checks, Purpose::Target).await?;
        if run.failed_setup.is_none() {
            let (commit, run) = (subject.commit.clone(), run.clone());
            worker.engine.history(|history| history.note_target(commit, run)).await;
        }
        Ok(run)
    }

    /// For a checkout that is at the step's end.
    pub async fn run_hook(&self, worker: &mut Worker, step: &Move, event: HookEvent) -> Result<Exit> {
        let (checkout, change) = (self.checkout.clone(), step.clone());
        let Some(hook) = worker.blocking(move |context| checkout.stage(context, &change, event)).await? else {
            return Ok(Exit::default());
        };
        let script =
            worker.script("hook", &event.to_string())?.in_slot(&worker.context, &self.checkout, &hook.script)?;
        let script =
            Script { launcher: Launcher::None, paths: [script.paths.clone(), hook.paths.clone()].concat(), ..script };
        let exit = self.execute(worker, script, Some(Subject::work(step))).await;
        self.checkout.unstage(&hook)?;
        exit
    }

    async fn execute(&self, worker: &mut Worker, script: Script, subject: Option<Subject<'_>>) -> Result<Exit> {
        worker.engine.show_check(script.name.clone()).await;
        let exit = worker.watched(Script { probing: self.probing, ..script }).await;
        if let Some(subject) = subject {
            self.checkout.note_run(subject.commit)?;
        }
        exit
    }
}

/// Of a command that ran in `dir`. The output of a failure is kept as the task's log of this name.
pub(super) async fn outcome(
    worker: &mut Worker,
    command: String,
    dir: PathBuf,
    exit: Exit,
    log: Option<String>,
) -> Result<Outcome> {
    let Exit { output, failure, has_timed_out } = exit;
    let Some(status) = failure else { return Ok(Outcome::passed(&command, &output)) };

    let read = move |context: &TaskContext| {
        let folder = context.project.logs(context.task.id);
        let is_written = |file: &PathBuf| fs::create_dir_all(&folder).and_then(|()| fs::write(file, &output)).is_ok();
        let log = log.map(|name| folder.join(name)).filter(is_written).map(|file| file.display().to_string());
        // A test's name must not depend on the slot, and a path in a message is to lead to the agent's own file.
        let output = output.replace(&format!("{}/", dir.display()), "");
        let mut outcome = Outcome::failed(&command, status, &output, log);
        outcome.has_timed_out = has_timed_out;
        Ok(outcome)
    };
    worker.blocking(read).await
}

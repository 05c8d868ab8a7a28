//! A check slot that a job holds, and one run of the checks there.

use std::fs;
use std::time::Instant;

use anyhow::Result;

use crate::daemon::jobs::command::{Exit, Script};
use crate::daemon::jobs::worker::{Stopped, Worker};
use crate::pure::domain::{CommitId, Move};
use crate::pure::harness::Invocation;
use crate::pure::proof::{Outcome, Run};
use crate::system::keeper::Launcher;
use crate::system::workspace::{Setup, SlotCheckout};

pub struct Slot {
    pub checkout: SlotCheckout,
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
            Purpose::Target => "check (without the work)",
            Purpose::OldTests => "check (old tests)",
            Purpose::NewTests | Purpose::Hunk(_) => "check (part of the work)",
        }
    }

    /// What the files are called that keep its failures' output.
    fn log(self) -> Option<&'static str> {
        match self {
            Purpose::Work | Purpose::Again => Some("work"),
            Purpose::Target => Some("target"),
            Purpose::OldTests | Purpose::NewTests | Purpose::Hunk(_) => None,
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
        Ok((Slot { checkout: SlotCheckout::of(&worker.context.project, number) }, has_waited))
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
            let mut script = match subject {
                Some(_) => self.script(worker, purpose.label(), check, check, worker.launcher()?)?,
                None => worker.script(purpose.label(), check)?,
            };
            script.invocation.set("CI", "true");
            if let Purpose::Hunk(limit) = purpose {
                script.limit = script.limit.min(limit - run.millis).max(1);
            }

            let log = purpose.log().map(|name| format!("{name}-{number}.log"));
            run.checks.push(self.outcome(worker, script, subject, log).await?);
            run.millis = start.elapsed().as_millis() as i64;
            if matches!(purpose, Purpose::Hunk(_)) && !run.passes() {
                break;
            }
        }
        Ok(run)
    }

    /// The project's checks on a target, which run once for each of its commits.
    pub async fn run_on_target(&self, worker: &mut Worker, subject: Subject<'_>, checks: &[String]) -> Result<Run> {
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

    /// Puts the commit in the checkout, and installs what it needs. Gives the run as it is before any check.
    pub async fn prepare(&self, worker: &mut Worker, subject: Subject<'_>, purpose: Purpose) -> Result<Run> {
        let (checkout, commit) = (self.checkout.clone(), subject.commit.clone());
        let pause = worker.blocking(move |context| checkout.pause_before(context, &commit)).await?;
        if !pause.is_zero() {
            let _ = tokio::time::timeout(pause, worker.until_stopped()).await;
        }
        worker.unless_stopped()?;

        let (checkout, commit, work) = (self.checkout.clone(), subject.commit.clone(), subject.work.clone());
        // No failure is to be blamed on anybody while it may be that of an outdated install.
        let afresh = matches!(purpose, Purpose::Again | Purpose::Target);
        let needed = worker.blocking(move |context| {
            checkout.put(context, &commit, &work)?;
            let Some(setup) = context.setup_in(&checkout.dir)? else { return Ok(None) };
            Ok(Some((checkout.begin_setup(context, &setup, afresh)?, setup)))
        });
        let Some((stamp, Setup { command, is_default })) = needed.await? else { return Ok(Run::default()) };
        let run = Run { default_setup: is_default.then(|| command.clone()), ..Run::default() };
        let Some(stamp) = stamp else { return Ok(run) };

        let mut script = self.script(worker, "setup", &command, &command, worker.launcher()?)?;
        if is_default {
            script.invocation.set("CI", "true");
        }
        let log = purpose.log().map(|name| format!("{name}-setup.log"));
        let outcome = self.outcome(worker, script, Some(subject), log).await?;
        if outcome.failure.is_some() {
            return Ok(Run { failed_setup: Some(outcome), ..run });
        }
        let checkout = self.checkout.clone();
        worker.blocking(move |context| checkout.finish_setup(context, &stamp)).await?;
        Ok(run)
    }

    /// Shell for the checkout, which is shown as `name`.
    pub fn script(&self, worker: &Worker, label: &str, name: &str, shell: &str, launcher: Launcher) -> Result<Script> {
        let invocation: Invocation = self.checkout.invocation(&worker.context, &Script::shell(shell))?;
        Ok(Script { invocation, dir: self.checkout.dir.clone(), launcher, ..worker.script(label, name)? })
    }

    pub async fn execute(&self, worker: &mut Worker, script: Script, subject: Option<Subject<'_>>) -> Result<Exit> {
        worker.engine.show_check(script.name.clone()).await;
        let exit = worker.watched(script).await;
        if let Some(subject) = subject {
            self.checkout.note_run(subject.commit)?;
        }
        exit
    }

    /// The output of a failure is kept as the task's log of this name.
    async fn outcome(
        &self,
        worker: &mut Worker,
        script: Script,
        subject: Option<Subject<'_>>,
        log: Option<String>,
    ) -> Result<Outcome> {
        let (command, dir) = (script.name.clone(), script.dir.clone());
        let Exit { output, failure, has_timed_out } = self.execute(worker, script, subject).await?;
        let Some(status) = failure else { return Ok(Outcome::passed(&command, &output)) };

        worker
            .blocking(move |context| {
                let folder = context.project.logs(context.task.id);
                let is_written = |file: &_| fs::create_dir_all(&folder).and_then(|()| fs::write(file, &output)).is_ok();
                let log =
                    log.map(|name| folder.join(name)).filter(|file: &std::path::PathBuf| is_written(file.as_path()));
                // A test's name must not depend on the slot, and a path in a message is to lead to the agent's own file.
                let output = output.replace(&format!("{}/", dir.display()), "");
                let mut outcome =
                    Outcome::failed(&command, status, &output, log.map(|file| file.display().to_string()));
                outcome.has_timed_out = has_timed_out;
                Ok(outcome)
            })
            .await
    }
}

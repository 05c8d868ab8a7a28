//! The jobs around a turn: preparing a workspace, inspecting a report, and merging.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::sync::mpsc;

use super::engine::Handle;
use super::kept::Kept;
use super::{log, turn};
use crate::domain::{Cause, Finding, Finished, Job, MailId, Observation, Reply, Test, Workspace, units};
use crate::harness::{Arg, Invocation};
use crate::keeper::Brief;
use crate::text;
use crate::wire::Environment;
use crate::workspace::{Prepared, Presence, Site};

/// From the engine to a job.
pub enum Order {
    /// `asked` when the state wants it, not because the daemon cannot go on.
    Stop {
        asked: bool,
    },
    Reply(String, Reply),
    Steer(MailId, String),
}

pub struct Worker {
    pub engine: Handle,
    pub site: Site,
    pub environment: Arc<Environment>,
    pub orders: mpsc::UnboundedReceiver<Order>,
}

/// The job was stopped, and has nothing to report.
#[derive(Debug, thiserror::Error)]
#[error("stopped")]
struct Stopped;

pub async fn run(job: Job, mut worker: Worker) {
    let task = worker.site.task.id;
    // While an inspection stands, as it does in a woken turn, the worktree stays as that left it.
    let is_afresh = matches!(job, Job::Prepare | Job::Turn | Job::Inspect) && worker.site.task.evidence().is_none();
    let (doing, finished) = match job {
        Job::Turn | Job::Inspect if worker.site.is_lost() => ("", Ok(Finished::Lost)),
        _ if is_afresh && let Err(error) = worker.blocking(Site::undo_checks).await => ("prepared", Err(error)),
        Job::Turn => {
            let ended = turn::run(&mut worker).await;
            return worker.engine.with(move |engine| engine.retire(task, ended)).await;
        }
        Job::Prepare => ("prepared", worker.prepare().await),
        Job::Inspect => ("inspected", worker.inspect().await),
        Job::Land => ("merged", worker.blocking(Site::land).await),
        Job::Tidy => {
            worker.blocking(Site::tidy).await.unwrap_or_else(|error| log(format_args!("{task}: {error:#}")));
            ("", Ok(Finished::Tidied))
        }
    };
    let finished = match finished {
        Ok(finished) => Some(finished),
        Err(error) if error.is::<Stopped>() => None,
        Err(error) => Some(Finished::Failed {
            cause: Cause::Setup,
            summary: format!("The workspace could not be {doing}"),
            evidence: format!("{error:#}"),
        }),
    };
    worker
        .engine
        .with(move |engine| engine.retire(task, finished.map(|finished| Observation::Finished(task, finished))))
        .await;
}

impl Worker {
    pub async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Site) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let site = self.site.clone();
        tokio::task::spawn_blocking(move || work(&site)).await?
    }

    /// Starts a command in a workspace, as part of this task.
    pub fn spawn(&self, mut invocation: Invocation, workspace: &Workspace) -> std::io::Result<Kept> {
        let (task, project) = (self.site.task.id, &self.site.project);
        invocation.set("BGSUP_TASK", task);
        invocation.set("BGSUP_TOKEN", project.token(task));
        let brief = Brief {
            invocation,
            dir: workspace.dir.clone(),
            lock: Some(project.lock(task)),
            launcher: workspace.launcher.clone(),
        };
        Kept::spawn(&self.engine.keepers, Some(task), &brief, &self.environment)
    }

    /// Runs a command within the time limit for checks. Gives its output, and how it failed if it did.
    async fn command(
        &mut self,
        invocation: Invocation,
        input: String,
        workspace: &Workspace,
    ) -> Result<(String, Option<String>)> {
        if !self.orders.is_empty() {
            return Err(Stopped.into());
        }
        let limit = self.site.state.settings.check_timeout_millis;
        let kept = self.spawn(invocation, workspace)?;
        let timed_out =
            async { tokio::time::timeout(Duration::from_millis(limit as u64), self.orders.recv()).await.is_err() };
        match kept.finish(input, 4 << 20, timed_out).await {
            Ok((Some(0), output)) => Ok((output, None)),
            Ok((Some(status), output)) => Ok((output, Some(format!("exit status {status}")))),
            Ok((None, output)) => anyhow::bail!("the command was interrupted\n{}", text::last_lines(&output, 10)),
            Err((true, output)) => Ok((output, Some(format!("timed out after {}", units::show_duration(limit))))),
            Err((false, _)) => Err(Stopped.into()),
        }
    }

    async fn shell(&mut self, script: &str, workspace: &Workspace) -> Result<(String, Option<String>)> {
        let (output, failure) = self
            .command(Invocation::of(["sh", "-c", &format!("exec 2>&1\n{script}")]), String::new(), workspace)
            .await?;
        Ok((text::last_lines(&output, if failure.is_some() { 20 } else { 3 }), failure))
    }

    async fn prepare(&mut self) -> Result<Finished> {
        let prepared = self.blocking(Site::prepare).await?;
        if let Some(setup) = self.site.state.settings.setup.clone().filter(|_| prepared.needs_setup)
            && let (output, Some(failure)) = self.shell(&setup, &prepared.workspace).await?
        {
            return Ok(Finished::Failed {
                cause: Cause::Setup,
                summary: format!("The setup `{setup}` failed: {failure}"),
                evidence: output,
            });
        }
        let Prepared { mut workspace, remarks, mail, needs_setup } = prepared;
        self.blocking(move |site| {
            if needs_setup {
                site.note_setup(&mut workspace);
            }
            Ok(Finished::Prepared { workspace, remarks, mail })
        })
        .await
    }

    async fn inspect(&mut self) -> Result<Finished> {
        let workspace = self.site.workspace()?.clone();
        let found = self.probe(&workspace).await?;
        let mut evidence = self.blocking(|site| site.inspect(found)).await?;
        self.blocking(Site::before_checks).await?;
        let checked = self.check(&workspace).await;
        let tree = self.blocking(Site::after_checks).await?;
        evidence.findings.extend(checked?);
        self.blocking(move |site| site.settle(&mut evidence, tree).map(|()| Finished::Inspected(evidence))).await
    }

    async fn check(&mut self, workspace: &Workspace) -> Result<Vec<Finding>> {
        let (site, mut findings) = (self.site.clone(), Vec::new());
        for check in site.state.checks(&site.task) {
            let (output, failure) = self.shell(check, workspace).await?;
            let detail = format!("{}\n{output}", failure.as_deref().unwrap_or("exit status 0"));
            findings.push(Finding::new(Test::Check, check, Some(failure.is_none()), detail.trim_end()));
        }
        Ok(findings)
    }

    /// Looks for the deliverables on the machine where the work was done.
    async fn probe(&mut self, workspace: &Workspace) -> Result<Vec<Presence>> {
        let (claims, dir) = (self.site.claims(), workspace.dir.clone());
        if workspace.launcher.is_empty() || claims.is_empty() {
            return self.blocking(move |site| Ok(site.probe(&dir))).await;
        }
        let invocation = Invocation { args: vec![Arg::Itself, Arg::Word("probe".into())], env: Vec::new() };
        let (output, _) = self.command(invocation, serde_json::to_string(&claims)?, workspace).await?;
        let found = output.lines().find_map(|line| serde_json::from_str(line).ok());
        found.with_context(|| format!("the other machine did not say what it has: {}", text::last_lines(&output, 5)))
    }
}

//! What every job works with: steps that can be stopped, and milestones in the journal.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use jiff::ZonedDateTime;
use rustix::process::Signal;
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};

use crate::daemon::blocking::{AnyResult, AnyWork, erase, restore};
use crate::daemon::engine::{Assignment, Instruction, JobHandle};
use crate::pure::domain::{Job, Milestone, TaskId, units};
use crate::system::git::Supervisor;
use crate::system::workspace::TaskContext;

/// How long a step may go on after its job was told to stop, and how long git then has to clean up.
const GRACE: Duration = Duration::from_secs(2);
const TERM_GRACE: Duration = Duration::from_millis(500);
/// Most commands end by themselves in this time. One that is signalled may leave a lock, which takes a second to clear.
const LAST_COMMAND: Duration = Duration::from_millis(10);
/// A step may take as long as a check, and at least this.
const LEAST_LIMIT_MILLIS: i64 = 30_000;

pub struct Worker {
    pub job: Job,
    pub engine: JobHandle,
    pub context: TaskContext,
    instructions: mpsc::UnboundedReceiver<Instruction>,
    is_stopped: bool,
    /// That of the last step, if it went well. The next takes it over, which spares it a guard of its own.
    supervisor: Option<Arc<Supervisor>>,
}

/// The job was stopped, and has nothing to report.
#[derive(Debug, thiserror::Error)]
#[error("stopped")]
pub struct Stopped;

#[derive(Debug, thiserror::Error)]
#[error("git did not finish in {}", units::show_duration(*.0))]
pub struct TimedOut(i64);

impl Worker {
    pub fn new(Assignment { job, engine, context, instructions }: Assignment) -> Worker {
        Worker { job, engine, context, instructions, is_stopped: false, supervisor: None }
    }

    pub fn task(&self) -> TaskId {
        self.context.task.id
    }

    /// Safe to cancel.
    pub async fn next_instruction(&mut self) -> Instruction {
        let Some(instruction) = self.instructions.recv().await else { return std::future::pending().await };
        self.is_stopped |= matches!(instruction, Instruction::Stop { .. });
        instruction
    }

    /// Only a running agent has a use for the other instructions, which are dropped.
    pub async fn until_stopped(&mut self) {
        while !self.is_stopped {
            self.next_instruction().await;
        }
    }

    pub fn is_stopped(&mut self) -> bool {
        while let Ok(instruction) = self.instructions.try_recv() {
            self.is_stopped |= matches!(instruction, Instruction::Stop { .. });
        }
        self.is_stopped
    }

    pub fn unless_stopped(&mut self) -> Result<()> {
        if self.is_stopped() { Err(Stopped.into()) } else { Ok(()) }
    }

    /// Takes up the state as it is now.
    pub async fn refresh(&mut self) {
        let context = self.engine.context(self.context.environment.clone()).await;
        if context.project.git_dir != self.context.project.git_dir {
            self.dismiss_guard();
        }
        self.context = context;
    }

    /// Before a time without git.
    pub fn dismiss_guard(&mut self) {
        self.supervisor = None;
    }

    pub fn is_still_wanted(&mut self) -> bool {
        let TaskContext { state, task, .. } = &self.context;
        state.next_job(task, &ZonedDateTime::now()) == Some(self.job) && !self.is_stopped()
    }

    /// Returns once the milestone is on disk. If the task has no use for this job any more, the job ends here.
    pub async fn record(&mut self, milestone: Milestone) -> Result<()> {
        if !self.engine.record(milestone).await {
            return Err(Stopped.into());
        }
        self.refresh().await;
        Ok(())
    }

    /// Runs one step on a thread. Its git is ended if it takes too long, or goes on after the job was stopped.
    pub async fn blocking<T: Send + 'static>(
        &mut self,
        work: impl FnOnce(&TaskContext) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let TaskContext { project, environment, .. } = &self.context;
        let supervisor = self.supervisor.take().unwrap_or_else(|| project.supervisor(environment.clone()));
        let context = TaskContext { supervisor: supervisor.clone(), ..self.context.clone() };
        self.supervise(supervisor, erase(move || work(&context))).await.map(restore)
    }

    async fn supervise(&mut self, supervisor: Arc<Supervisor>, work: AnyWork) -> Result<AnyResult> {
        let limit = self.context.settings().check_timeout_millis.max(LEAST_LIMIT_MILLIS);
        let mut step = tokio::task::spawn_blocking(work);
        let grace = if self.job.is_spare() { Duration::ZERO } else { GRACE };
        let stopped = async {
            self.until_stopped().await;
            sleep(grace).await;
        };
        let cause: anyhow::Error = tokio::select! {
            result = &mut step => {
                let value = result??;
                self.supervisor = Some(supervisor);
                return Ok(value);
            }
            () = stopped => Stopped.into(),
            () = sleep(Duration::from_millis(limit as u64)) => TimedOut(limit).into(),
        };

        supervisor.close();
        let mut ended = timeout(LAST_COMMAND, &mut step).await;
        // A thread that outlasts even the last of these can start no more git.
        for (signal, patience) in [(Signal::TERM, TERM_GRACE), (Signal::KILL, 5 * GRACE)] {
            supervisor.end(signal);
            if ended.is_err() {
                ended = timeout(patience, &mut step).await;
            }
        }
        match ended {
            Ok(Ok(Ok(value))) => Ok(value),
            _ => Err(cause),
        }
    }
}

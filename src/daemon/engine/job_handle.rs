//! All that a job can do to the engine, and the engine to a job.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use jiff::Timestamp;
use tokio::sync::watch;
use tracing::warn;

use super::{Engine, Handle};
use crate::daemon::blocking::blocking;
use crate::daemon::keeper_handle::KeeperHandle;
use crate::pure::domain::{
    Actor, CheckSlots, Command, Grant, MailId, Milestone, Observation, Permissions, Reply, State, TaskId,
};
use crate::pure::harness::{Input, Launch};
use crate::pure::proof::History;
use crate::system::keeper::Brief;
use crate::system::os::Environment;
use crate::system::wire::Activity;
use crate::system::workspace::{self, TaskContext};

/// From the engine to a job.
pub enum Instruction {
    /// `asked` when the state or a restart wants it, not because the daemon cannot go on.
    Stop {
        asked: bool,
    },
    Reply(String, Reply),
    Steer(MailId, Input),
    Permit(Permissions),
}

#[derive(Clone)]
pub struct JobHandle {
    engine: Handle,
    task: TaskId,
}

impl JobHandle {
    pub(super) fn new(engine: Handle, task: TaskId) -> JobHandle {
        JobHandle { engine, task }
    }

    /// Nothing waits for it but the daemon's leaving. What a stopped daemon leaves, the next one deletes.
    pub async fn delete_meanwhile(&self, trash: PathBuf) {
        let engine = self.engine.clone();
        engine.with(|engine| engine.guests += 1).await;
        tokio::spawn(async move {
            if let Err(error) = blocking(move || Ok(workspace::delete(&trash)?)).await {
                warn!("cannot delete a worktree's files: {error}");
            }
            engine.with(|engine| engine.guests -= 1).await;
        });
    }

    /// It does not wait for the journal.
    pub async fn observe(&self, observation: Observation) {
        self.engine.send(|engine| engine.observe(observation)).await;
    }

    /// Says whether the milestone is on disk. It is refused if the task has no use for the job any more.
    pub async fn record(&self, milestone: Milestone) -> bool {
        let command = Command::Observe(Observation::Reached(self.task, milestone));
        self.engine.with(|engine| engine.execute(Actor::Supervisor, command).is_ok()).await
    }

    /// The job is over, with this to report.
    pub async fn retire(self, result: Option<Observation>) {
        self.with(|engine, task| engine.retire(task, result)).await;
    }

    /// The state as it is now.
    pub async fn context(&self, environment: Arc<Environment>) -> TaskContext {
        self.with(|engine, task| engine.context_with(task, environment)).await
    }

    /// Wakes with each change of the state.
    pub fn changes(&self) -> watch::Receiver<u64> {
        self.engine.version.subscribe()
    }

    /// Records the start of a turn, and says how to run it. `None` if it is no longer this task's turn.
    pub async fn launch(&self, diff: String) -> Result<Option<Launch>> {
        self.with(move |engine, task| engine.launch(task, &diff)).await
    }

    /// Starts a command that speaks as the task's agent.
    pub async fn spawn(&self, mut brief: Brief, environment: &Environment) -> io::Result<KeeperHandle> {
        let known = self.with(|engine, task| (engine.agent_variables(task), engine.project.token(task)));
        let (variables, token) = known.await;
        for (name, value) in variables {
            brief.invocation.set(&name, value);
        }
        KeeperHandle::spawn(&self.engine.keepers, Some(&token), &brief, environment)
    }

    /// How many more tokens of plain text may pass before the engine wants to hear again. `None` under no cap.
    pub async fn headroom(&self) -> Option<i64> {
        self.with(|engine, task| engine.headroom(task)).await
    }

    /// The number of the slot in which the task's checks may run now. Without one, it stands in line.
    pub async fn take_check_slot(&self, is_spare: bool) -> Option<usize> {
        self.with_slots(move |slots, state, task| slots.take(state, task, is_spare)).await
    }

    pub async fn show_check(&self, command: String) {
        self.with_slots(|slots, _, task| slots.show(task, command)).await;
    }

    /// The end of the job does that too.
    pub async fn release_check_slot(&self) {
        self.with_slots(|slots, _, task| slots.release(task)).await;
    }

    async fn with_slots<T: Send + 'static>(
        &self,
        change: impl FnOnce(&mut CheckSlots, &State, TaskId) -> T + Send + 'static,
    ) -> T {
        self.with(|engine, task| {
            let before = engine.conditions.checks.clone();
            let result = change(&mut engine.conditions.checks, &engine.state, task);
            if engine.conditions.checks != before {
                engine.publish();
            }
            result
        })
        .await
    }

    pub async fn history<T: Send + 'static>(&self, call: impl FnOnce(&mut History) -> T + Send + 'static) -> T {
        self.with(|engine, task| {
            let state = &engine.state;
            call(engine.histories.under(state.settings_of(state.task(task)).sandbox.clone(), state.grants()))
        })
        .await
    }

    /// Shows that a check or `setup` waits for its launcher to start it, or no longer does.
    pub async fn set_launching(&self, is_waiting: bool) {
        self.with(move |engine, task| {
            if is_waiting {
                engine.conditions.launching.insert(task);
            } else {
                engine.conditions.launching.remove(&task);
            }
            engine.publish();
        })
        .await;
    }

    /// Shows which `sandbox` ask of another task's the job waits for, and says whether there is one.
    pub async fn wait_for_grant(&self, grant: Option<Grant>) -> bool {
        self.with(move |engine, task| {
            let ask = grant.and_then(|grant| engine.state.sandbox_ask(grant)).map(|ask| ask.id);
            let held = &mut engine.conditions.held;
            let before = if let Some(ask) = ask { held.insert(task, ask) } else { held.remove(&task) };
            if before != ask {
                engine.publish();
            }
            ask.is_some()
        })
        .await
    }

    /// Tells clients that the transcript has grown.
    pub fn show_output(&self) {
        self.engine.output.send_modify(|output| output.count += 1);
    }

    /// The same, with when the turn's CLI last wrote, and with what it is doing if that is news.
    pub fn show_activity(&self, doing: Option<String>, heard: Timestamp) {
        self.engine.output.send_modify(|output| {
            output.count += 1;
            let starting = || Activity { doing: "starting".into(), since: heard, heard };
            let activity = output.activities.entry(self.task).or_insert_with(starting);
            activity.heard = heard;
            if let Some(doing) = doing.filter(|doing| *doing != activity.doing) {
                activity.doing = doing;
                activity.since = heard;
            }
        });
    }

    pub fn end_activity(&self) {
        self.engine.output.send_modify(|output| {
            output.count += 1;
            output.activities.remove(&self.task);
        });
    }

    async fn with<T: Send + 'static>(&self, call: impl FnOnce(&mut Engine, TaskId) -> T + Send + 'static) -> T {
        let task = self.task;
        self.engine.with(move |engine| call(engine, task)).await
    }
}

//! The one owner of the state: decide, commit, apply, reply, and then make the jobs match.

mod check_in;
mod handle;
mod handover;
mod job_handle;
mod launch;
mod location;
mod matching;
mod notice;
mod prompt_files;
mod settings;
mod sleep;
mod transcribe;
mod variables;

use std::collections::HashMap;
use std::fs::File;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use handle::Call;
pub use handle::{Handle, Wakeups};
use jiff::{Timestamp, ZonedDateTime};
pub use job_handle::{Instruction, JobHandle};
pub use matching::Assignment;
use matching::Running;
pub use notice::Notice;
use sleep::{CLOCK_INTERVAL, Clocks};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc;
use tokio::time::Instant;
use tracing::warn;

use crate::pure::domain::{
    self, Actor, AskEvent, AskId, Command, Event, EvidenceEvent, LandingEvent, Observation, Record, State, Subject,
    TaskEvent, TaskId, TurnEvent,
};
use crate::pure::prompt::Prompts;
use crate::pure::proof::Histories;
use crate::pure::view::{Conditions, Viewer};
use crate::system::os::{self, Environment};
use crate::system::project::Project;
use crate::system::store::transcript::Writer;
use crate::system::store::{Durability, Journal, Summary};
use crate::system::workspace::TaskContext;

/// How long the daemon outlives its last client once no task is unfinished.
const LINGER: Duration = Duration::from_secs(3);

/// How the engine sets going what runs beside it. It knows nothing more of those.
pub struct Starters {
    pub job: fn(Assignment),
    pub notice: fn(Notice),
}

pub struct Engine {
    pub project: Project,
    pub state: State,
    pub conditions: Conditions,
    pub prompts: Prompts,
    /// Connections, and notifications and deletions under way.
    pub guests: usize,
    /// The asks that wait to be told together, for as long as a notification's quiet time lasts.
    burst: Option<Vec<AskId>>,
    pub closing: bool,
    /// It is closing for a restart, so the turns that it stops need no ask.
    has_successor: bool,
    journal: Journal,
    starters: Starters,
    handle: Handle,
    calls: mpsc::Receiver<Call>,
    overrides: Vec<(String, String)>,
    /// Held open, to tell where it has gone when it is renamed.
    root_folder: Option<File>,
    /// Each task's launching shell's, and the last that any human gave. Never written to disk.
    environments: HashMap<TaskId, Arc<Environment>>,
    environment: Option<Arc<Environment>>,
    running: HashMap<TaskId, Running>,
    histories: Histories,
    /// The version that the jobs were last matched to.
    matched: Option<u64>,
    deadline: Option<Timestamp>,
    clocks: Clocks,
}

impl Engine {
    pub fn new(project: Project, journal: Journal, state: State, starters: Starters) -> Engine {
        let (handle, calls) = Handle::new();
        let ports = project.claimed_ports().into_iter().collect();
        let conditions = Conditions { lacks_environment: true, ports, ..Conditions::default() };
        let mut engine = Engine {
            project,
            root_folder: None,
            state,
            conditions,
            prompts: Prompts::default(),
            guests: 0,
            burst: None,
            closing: false,
            has_successor: false,
            journal,
            starters,
            handle,
            calls,
            overrides: Vec::new(),
            environments: HashMap::new(),
            environment: None,
            running: HashMap::new(),
            histories: Histories::default(),
            matched: None,
            deadline: None,
            clocks: Clocks::read(),
        };
        engine.observe(Observation::Restarted("The daemon was killed, or the machine stopped.".into()));
        engine.take_up_location();
        engine.release_ports();
        engine
    }

    pub fn handle(&self) -> Handle {
        self.handle.clone()
    }

    pub fn is_busy(&self) -> bool {
        self.state.active().next().is_some() || !self.running.is_empty()
    }

    /// No job may start, and those that run are stopped.
    fn is_frozen(&self) -> bool {
        self.closing || self.conditions.journal_fault.is_some()
    }

    /// An open pull request or a red target keeps the daemon up, though a newer bgsup may replace it.
    fn is_watching(&self) -> bool {
        self.state.is_watching() && self.project.journal().exists() && self.project.root.exists()
    }

    pub async fn run(mut self) -> Result<()> {
        let mut terminate = signal(SignalKind::terminate())?;
        let mut interrupt = signal(SignalKind::interrupt())?;
        let mut idle_since = None;
        let mut was_awake = None;
        while !(self.closing && self.running.is_empty()) {
            self.match_jobs();
            self.update_cache();
            let is_awake = self.state.is_awake();
            if was_awake != Some(is_awake) {
                was_awake = Some(is_awake);
                self.update_listing();
            }

            let is_idle = self.guests == 0 && !self.is_busy() && !self.is_watching();
            if !is_idle {
                idle_since = None;
            } else if idle_since.is_none() {
                idle_since = Some(Instant::now());
            }

            let wake_after = self.wake_after();
            tokio::select! {
                Some(call) = self.calls.recv() => {
                    self.notice_sleep();
                    call(&mut self);
                }
                () = tokio::time::sleep(wake_after.unwrap_or_default()), if wake_after.is_some() => {
                    self.notice_sleep();
                    if self.deadline.is_some_and(|deadline| deadline <= Timestamp::now()) {
                        self.observe(Observation::Tick);
                        self.publish();
                    }
                }
                () = tokio::time::sleep_until(idle_since.unwrap_or_else(Instant::now) + LINGER), if idle_since.is_some() => break,
                _ = terminate.recv() => self.close(),
                _ = interrupt.recv() => self.close(),
            }
        }
        self.update_listing();
        Ok(())
    }

    /// It waits for the disk, so it is left for when no job could be kept waiting.
    fn update_cache(&mut self) {
        if self.running.is_empty()
            && let Err(error) = self.journal.update_cache(&mut self.state)
        {
            warn!("cannot update the cache: {error:#}");
        }
    }

    /// For the views of all projects.
    fn update_listing(&self) {
        let updated = Summary::of(&self.state).save(&self.project).and_then(|()| Ok(self.project.announce()?));
        updated.unwrap_or_else(|error| warn!("cannot note what is unfinished: {error:#}"));
    }

    /// How long until the clock has to be looked at again.
    fn wake_after(&self) -> Option<Duration> {
        let left = Duration::try_from(Timestamp::now().duration_until(self.deadline?)).unwrap_or_default();
        let is_waiting = || self.state.open_asks().any(|ask| ask.subject.gate().is_some());
        Some(if left > CLOCK_INTERVAL && is_waiting() { CLOCK_INTERVAL } else { left })
    }

    fn notice_sleep(&mut self) {
        if let Some(length) = self.clocks.slept() {
            self.observe(Observation::Slept(length));
            // The deadline of a time cap has moved.
            self.publish();
            self.match_jobs();
        }
    }

    pub fn close(&mut self) {
        self.closing = true;
        self.publish();
    }

    /// Tells waiting clients, and the jobs, that something has changed.
    pub fn publish(&mut self) {
        self.handle.version.send_modify(|version| *version += 1);
    }

    pub fn execute(&mut self, actor: Actor, command: Command) -> Result<Vec<Record>, String> {
        let durability = durability(&command);
        let records =
            domain::decide(&self.state, actor, command, &ZonedDateTime::now()).map_err(|rejection| rejection.0)?;
        if records.is_empty() {
            return Ok(records);
        }

        if let Err(error) = self.journal.append(&records, durability) {
            warn!("cannot write the journal: {error:#}");
            let cause =
                if os::is_disk_full(&self.project.state) { "its disk is full".into() } else { error.to_string() };
            self.conditions.journal_fault = Some(format!("{cause}. Free some space on its disk, then try again."));
            self.publish();
            return Err(self.fault());
        }

        for record in &records {
            self.state.apply(record);
        }
        for record in &records {
            self.react(&record.event);
        }
        // Last, so that a client which this wakes finds the transcript's new lines.
        self.publish();
        Ok(records)
    }

    /// What a job saw may have been overtaken, which is no error.
    pub fn observe(&mut self, observation: Observation) {
        let name: &str = (&observation).into();
        if let Err(why) = self.execute(Actor::Supervisor, Command::Observe(observation)) {
            tracing::info!("the observation `{name}` was refused: {why}");
        }
    }

    pub fn fault(&self) -> String {
        format!(
            "the journal cannot be written, so nothing was changed and all turns are stopped: {}",
            self.conditions.journal_fault.as_deref().unwrap_or_default()
        )
    }

    fn outage() -> Command {
        Command::Observe(Observation::Restarted("The journal could not be written, so the turn was stopped.".into()))
    }

    /// Before a human's command: reads the config again, and gets over a journal fault if that can be done.
    pub fn refresh(&mut self) -> Result<(), String> {
        if self.conditions.journal_fault.is_some() {
            if !self.running.is_empty() {
                return Err(self.fault());
            }
            self.execute(Actor::Supervisor, Engine::outage())?;
            self.conditions.journal_fault = None;
            self.publish();
        }
        self.follow_rename();
        let fault = self.reload().err().map(|error| format!("{error:#}"));
        if fault != self.conditions.config_fault {
            self.conditions.config_fault = fault;
            self.publish();
        }
        Ok(())
    }

    /// Keeps a human's environment, as the one for these tasks and for any that has none.
    pub fn supply(&mut self, environment: &Arc<Environment>, tasks: impl IntoIterator<Item = TaskId>) {
        self.environments.extend(tasks.into_iter().map(|task| (task, environment.clone())));
        self.environment = Some(environment.clone());
        if std::mem::take(&mut self.conditions.lacks_environment) {
            self.publish();
        }
    }

    pub fn environment(&self, task: TaskId) -> Option<Arc<Environment>> {
        self.own_environment(task).or(self.environment.as_ref()).cloned()
    }

    /// That of the shell that started the task or its parent. It is lost when the task ends, or the daemon does.
    pub fn own_environment(&self, task: TaskId) -> Option<&Arc<Environment>> {
        self.state.lineage(self.state.task(task)).find_map(|task| self.environments.get(&task.id))
    }

    pub fn view<T>(&self, read: impl FnOnce(&Viewer) -> T) -> T {
        let mut state = self.state.clone();
        let now = ZonedDateTime::now();
        // The journal could not record that the turns have ended, but they must not look as if they ran.
        if self.conditions.journal_fault.is_some() && self.running.is_empty() {
            for record in domain::decide(&self.state, Actor::Supervisor, Engine::outage(), &now).unwrap_or_default() {
                state.apply(&record);
            }
        }
        read(&Viewer { state: &state, conditions: &self.conditions, now: &now })
    }

    /// With the daemon's own environment if no human has given one.
    pub fn context(&mut self, task: TaskId) -> TaskContext {
        let environment = self.environment(task).unwrap_or_else(|| Arc::new(std::env::vars_os().collect()));
        self.context_with(task, environment)
    }

    pub fn context_with(&mut self, task: TaskId, environment: Arc<Environment>) -> TaskContext {
        self.follow_rename();
        TaskContext::new(&self.project, &self.state, task, environment)
    }

    /// The effects that belong to a moment, and that a crash may lose without harm.
    fn react(&mut self, event: &Event) {
        if let Some(task) = event.task()
            && let Some(transcribe::Line { tag, text }) = transcribe::line(&self.state, event)
        {
            let written =
                Writer::open(&self.project.transcript(task)).and_then(|mut to| to.write(tag, text.as_bytes()));
            written.unwrap_or_else(|error| warn!("cannot write the transcript of {task}: {error}"));
        }

        match event {
            Event::Turn(task, TurnEvent::Replied { request, reply, .. })
                if let Some(running) = self.running.get(task) =>
            {
                let _ = running.instructions.send(Instruction::Reply(request.clone(), reply.clone()));
            }
            Event::Task(task, TaskEvent::Permitted { .. }) if let Some(running) = self.running.get(task) => {
                let _ = running.instructions.send(Instruction::Permit(self.state.task(*task).permissions()));
            }
            Event::Ask(_, AskEvent::Asked { subject: Subject::Review, .. }) | Event::Target(..) => {
                self.handle.wakeups.branches.notify_one()
            }
            Event::Task(_, TaskEvent::Ended { .. }) => {
                self.release_ports();
                self.handle.wakeups.pull_requests.notify_one();
            }
            Event::Landing(_, LandingEvent::Accepted { .. })
            | Event::Landing(_, LandingEvent::Returned { .. })
            | Event::Evidence(_, EvidenceEvent::Recalled { .. }) => self.handle.wakeups.pull_requests.notify_one(),
            _ => {}
        }
        self.announce(event);
    }
}

/// A loss of power interrupts a turn anyway, so what that says on its way need not wait for a busy disk.
fn durability(command: &Command) -> Durability {
    match command {
        Command::Observe(
            Observation::Heard(..) | Observation::Used(..) | Observation::Preface(..) | Observation::Read(..),
        ) => Durability::Unsynced,
        _ => Durability::Synced,
    }
}

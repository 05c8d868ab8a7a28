//! The one owner of the state: decide, commit, apply, reply, and then make the jobs match.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::File;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use jiff::{Timestamp, ZonedDateTime};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::Instant;

use super::jobs::{self, Order};
use super::kept::Keepers;
use super::sleep::{Clocks, GLANCE};
use super::watch::News;
use super::{launch, log, notify, transcribe};
use crate::domain::{
    self, Actor, CheckSlot, Command, Event, Job, Mail, MailId, Message, Observation, Record, State, Subject, TaskId,
};
use crate::os::{self, Environment};
use crate::project::Project;
use crate::prompt::Prompts;
use crate::store::Journal;
use crate::store::transcript::Writer;
use crate::view::{Conditions, Viewer};
use crate::wire::Activity;
use crate::workspace::TaskContext;

/// How long the daemon outlives its last client once no task is unfinished.
const LINGER: Duration = Duration::from_secs(3);

type Call = Box<dyn FnOnce(&mut Engine) + Send>;

/// The way to the engine, and what jobs and connections share without it.
#[derive(Clone)]
pub struct Handle {
    calls: mpsc::Sender<Call>,
    pub keepers: Keepers,
    pub news: Arc<News>,
    /// Rises with each change of state.
    pub version: watch::Sender<u64>,
    /// Rises with each piece of output, beside what each turn is doing.
    pub output: watch::Sender<(u64, BTreeMap<TaskId, Activity>)>,
}

impl Handle {
    pub async fn with<T: Send + 'static>(&self, call: impl FnOnce(&mut Engine) -> T + Send + 'static) -> T {
        let (reply, replied) = oneshot::channel();
        let _ = self.calls.send(Box::new(move |engine| drop(reply.send(call(engine))))).await;
        // The engine only goes when the process does.
        if let Ok(value) = replied.await { value } else { std::future::pending().await }
    }

    pub async fn observe(&self, observation: Observation) {
        self.with(|engine| engine.observe(observation)).await;
    }
}

pub struct Engine {
    pub project: Project,
    pub state: State,
    pub conditions: Conditions,
    pub prompts: Prompts,
    /// Connections, and notifications under way.
    pub guests: usize,
    pub closing: bool,
    journal: Journal,
    handle: Handle,
    calls: mpsc::Receiver<Call>,
    pub(super) overrides: Vec<(String, String)>,
    /// Held open, to tell where it has gone when it is renamed.
    pub(super) root_folder: Option<File>,
    pub(super) ports: HashMap<TaskId, u16>,
    /// Each task's launching shell's, and the last that any human gave. Never written to disk.
    environments: HashMap<TaskId, Arc<Environment>>,
    environment: Option<Arc<Environment>>,
    running: HashMap<TaskId, Running>,
    /// The version that the jobs were last matched to.
    matched: Option<u64>,
    deadline: Option<Timestamp>,
    clocks: Clocks,
}

struct Running {
    job: Job,
    orders: mpsc::UnboundedSender<Order>,
    stopping: bool,
    /// The state has had no use for it, if only for a moment, so its result is about something that is over.
    is_outdated: bool,
    offered: HashSet<MailId>,
}

impl Engine {
    pub fn new(project: Project, journal: Journal, state: State) -> Engine {
        let (sender, calls) = mpsc::channel(64);
        let conditions = Conditions { lacks_environment: true, ..Conditions::default() };
        let (version, output) = (watch::Sender::new(1), watch::Sender::default());
        let handle = Handle { calls: sender, keepers: Keepers::default(), news: Arc::default(), version, output };
        let mut engine = Engine {
            ports: project.claimed_ports().into_iter().collect(),
            project,
            root_folder: None,
            state,
            conditions,
            prompts: Prompts::default(),
            guests: 0,
            closing: false,
            journal,
            handle,
            calls,
            overrides: Vec::new(),
            environments: HashMap::new(),
            environment: None,
            running: HashMap::new(),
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

    /// An open pull request keeps the daemon up, though a newer bgsup may replace it.
    fn is_watching(&self) -> bool {
        self.state.watched().next().is_some() && self.project.journal().exists() && self.project.root.exists()
    }

    pub async fn run(mut self) -> Result<()> {
        let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let mut idle_since = None;
        while !(self.closing && self.running.is_empty()) {
            self.match_jobs();
            idle_since = (self.guests == 0 && !self.is_busy() && !self.is_watching())
                .then(|| idle_since.unwrap_or_else(Instant::now));
            let nap = self.nap();
            tokio::select! {
                Some(call) = self.calls.recv() => {
                    self.notice_sleep();
                    call(&mut self);
                }
                () = tokio::time::sleep(nap.unwrap_or_default()), if nap.is_some() => {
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
        Ok(())
    }

    /// How long until the clock has to be looked at again.
    fn nap(&self) -> Option<Duration> {
        let left = Duration::try_from(Timestamp::now().duration_until(self.deadline?)).unwrap_or_default();
        let is_waiting = || self.state.open_asks().any(|ask| ask.subject.gate().is_some());
        Some(if left > GLANCE && is_waiting() { GLANCE } else { left })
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
        let records =
            domain::decide(&self.state, actor, command, &ZonedDateTime::now()).map_err(|rejection| rejection.0)?;
        if records.is_empty() {
            return Ok(records);
        }
        self.publish();
        if let Err(error) = self.journal.append(&records) {
            log(format_args!("cannot write the journal: {error:#}"));
            let cause =
                if os::is_disk_full(&self.project.state) { "its disk is full".into() } else { error.to_string() };
            self.conditions.journal_fault = Some(format!("{cause}. Free some space on its disk, then try again."));
            return Err(self.fault());
        }
        records.iter().for_each(|record| self.state.apply(record));
        records.iter().for_each(|record| self.react(&record.event));
        Ok(records)
    }

    /// What a job saw may have been overtaken, which is no error.
    pub fn observe(&mut self, observation: Observation) {
        let _ = self.execute(Actor::Supervisor, Command::Observe(observation));
    }

    pub(super) fn fault(&self) -> String {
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
        let inherited = self.state.lineage(self.state.task(task)).find_map(|task| self.environments.get(&task.id));
        inherited.or(self.environment.as_ref()).cloned()
    }

    pub fn view<T>(&self, look: impl FnOnce(&Viewer) -> T) -> T {
        let (mut state, now) = (self.state.clone(), ZonedDateTime::now());
        // The journal could not record that the turns have ended, but they must not look as if they ran.
        if self.conditions.journal_fault.is_some() && self.running.is_empty() {
            domain::decide(&self.state, Actor::Supervisor, Engine::outage(), &now)
                .iter()
                .flatten()
                .for_each(|record| state.apply(record));
        }
        look(&Viewer { state: &state, conditions: &self.conditions, now: &now })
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

    /// Says whether the task's checks may run now. If not, it stands in line.
    pub fn take_check_slot(&mut self, task: TaskId) -> bool {
        self.set_check_slot(task, Some(CheckSlot::Wanted));
        let is_next = self.state.next_to_check(&self.conditions.checks) == Some(task);
        if is_next {
            self.set_check_slot(task, Some(CheckSlot::Held(None)));
        }
        is_next
    }

    pub fn set_check_slot(&mut self, task: TaskId, slot: Option<CheckSlot>) {
        let before = match slot.clone() {
            Some(slot) => self.conditions.checks.insert(task, slot),
            None => self.conditions.checks.remove(&task),
        };
        if before != slot {
            self.publish();
        }
    }

    /// The effects that belong to a moment, and that a crash may lose without harm.
    fn react(&mut self, event: &Event) {
        if let Some((task, (tag, text))) = event.task().zip(transcribe::line(&self.state, event)) {
            let written =
                Writer::open(&self.project.transcript(task)).and_then(|mut to| to.write(tag, text.as_bytes()));
            written.unwrap_or_else(|error| log(format_args!("cannot write the transcript of {task}: {error}")));
        }
        match event {
            Event::Replied { task, request, reply, .. } if let Some(running) = self.running.get(task) => {
                let _ = running.orders.send(Order::Reply(request.clone(), reply.clone()));
            }
            Event::Permitted { task, .. } if let Some(running) = self.running.get(task) => {
                let _ = running.orders.send(Order::Permit(self.state.task(*task).permissions()));
            }
            Event::Asked { subject: Subject::Review, .. } => self.handle.news.branches.notify_one(),
            Event::Ended { .. } => {
                self.release_ports();
                self.handle.news.pull_requests.notify_one();
            }
            Event::Accepted { .. } | Event::Returned { .. } | Event::Recalled { .. } => {
                self.handle.news.pull_requests.notify_one()
            }
            _ => {}
        }
        notify::consider(self, event);
    }

    fn match_jobs(&mut self) {
        let version = Some(*self.handle.version.borrow());
        if std::mem::replace(&mut self.matched, version) == version {
            return;
        }
        let (now, frozen) = (ZonedDateTime::now(), self.closing || self.conditions.journal_fault.is_some());
        for (id, running) in &mut self.running {
            let task = self.state.task(*id);
            let unwanted = match running.job {
                Job::Turn => task.turn.as_ref().is_some_and(|turn| turn.halting),
                job => self.state.next_job(task, &now) != Some(job),
            };
            running.is_outdated |= unwanted && running.job != Job::Turn;
            if (unwanted || frozen) && !std::mem::replace(&mut running.stopping, true) {
                let _ = running.orders.send(Order::Stop { asked: unwanted });
            }
            // A command runs only at the start of a turn.
            let steers = |mail: &&Mail| matches!(*mail.message, Message::Human { .. }) && mail.extras.command.is_none();
            for mail in task.mail.iter().filter(steers) {
                if task.turn.is_some()
                    && running.offered.insert(mail.id)
                    && let Ok(input) = launch::steering(&self.prompts, &self.state, task, mail)
                {
                    let _ = running.orders.send(Order::Steer(mail.id, input));
                }
            }
        }
        self.environments.retain(|task, _| self.state.task(*task).end().is_none());
        let schedule = domain::schedule(&self.state, &now);
        self.deadline = schedule.deadline.filter(|_| !frozen);
        for (task, job) in schedule.jobs {
            let has_environment = !job.runs_users_commands() || self.environment(task).is_some();
            if has_environment && !frozen && !self.running.contains_key(&task) {
                let (orders, inbox) = mpsc::unbounded_channel();
                let running = Running { job, orders, stopping: false, is_outdated: false, offered: HashSet::new() };
                self.running.insert(task, running);
                tokio::spawn(jobs::run(job, jobs::Worker::new(self.handle(), self.context(task), inbox)));
            }
        }
    }

    /// A job is over, with this to report.
    pub fn retire(&mut self, task: TaskId, result: Option<Observation>) {
        let is_outdated = self.running.remove(&task).is_some_and(|running| running.is_outdated);
        if let (Some(result), false) = (result, is_outdated) {
            self.observe(result);
        }
        self.publish();
    }
}

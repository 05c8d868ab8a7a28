//! The core on virtual time, with no process behind it: for scenarios in tests, and for a seeded simulation.

mod accounts;
mod chaos;
mod jobs;
mod landings;
mod scenarios;

pub use chaos::Chaos;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, ZonedDateTime};

use super::*;
use crate::pure::harness::built_in;
use crate::pure::signal;

pub struct World {
    pub state: State,
    pub now: ZonedDateTime,
    pub records: Vec<Record>,
}

pub const REPORT: &str = "[COMPLETION_REPORT]\nstatus: success\nsummary: Done\n[/COMPLETION_REPORT]\n";

pub const PULL_REQUEST: &str = "https://github.com/acme/shop/pull/7";

pub fn spec(agent: &str, prompt: &str) -> Spec {
    Spec {
        agent: agent.into(),
        prompt: prompt.into(),
        place: Place { dir: "/shop".into(), worktree: true, ..Place::default() },
        ..Spec::default()
    }
}

impl World {
    /// It is noon in New York on the day before the clocks go forward.
    pub fn new(configure: impl FnOnce(&mut Settings)) -> World {
        let zone = TimeZone::posix("EST5EDT,M3.2.0,M11.1.0").unwrap();
        let now = "2026-03-07T17:00:00Z".parse::<jiff::Timestamp>().unwrap().to_zoned_datetime(zone);
        let mut world = World { state: State::new(built_in()), now, records: Vec::new() };

        let mut settings = built_in();
        configure(&mut settings);
        world.observe(Observation::Configured(Configuration { settings: settings.into(), ..Configuration::default() }));
        world
    }

    pub fn attempt(&mut self, actor: Actor, command: Command) -> Result<(), Rejection> {
        self.now = &self.now + SignedDuration::from_nanos(1);
        let records = decide(&self.state, actor, command, &self.now)?;
        for record in &records {
            self.state.apply(record);
        }
        self.records.extend(records);
        Ok(())
    }

    #[track_caller]
    pub fn human(&mut self, command: Command) {
        self.attempt(Actor::Human, command).unwrap();
    }

    #[track_caller]
    pub fn observe(&mut self, observation: Observation) {
        self.attempt(Actor::Supervisor, Command::Observe(observation)).unwrap();
    }

    /// Lets time pass, waking the core at each deadline as the daemon does.
    pub fn pass(&mut self, time: SignedDuration) {
        let end = &self.now + time;
        while let Some(deadline) =
            schedule(&self.state, &self.now).deadline.filter(|deadline| *deadline <= end.timestamp())
        {
            self.now = deadline.max(self.now.timestamp()).to_zoned_datetime(end.time_zone().clone());
            self.observe(Observation::Tick);
        }
        self.now = end.max(self.now.clone());
    }

    #[track_caller]
    pub fn queue(&mut self, spec: Spec) -> TaskId {
        let id = self.state.next_task();
        self.human(Command::Queue(vec![spec]));
        id
    }

    /// A child merges into its parent's branch, and any other task into `main`.
    pub fn workspace_for(&self, task: &Task) -> Workspace {
        let branch = |task: TaskId| BranchName::from(format!("bgsup/{task}-work"));
        let target = task.awaited_by().map_or("main".into(), branch);
        let worktree =
            Worktree { condition: Condition::Ready, ..Worktree::new(branch(task.id), Some(target), "base".into()) };
        let isolation = if task.blocks_parent() || task.mode() == Mode::Question {
            Isolation::Shared { base: Some("base".into()), own_base: None }
        } else {
            Isolation::Worktree(worktree.into())
        };
        Workspace::new(format!("/trees/{}", task.id).into(), isolation)
    }

    #[track_caller]
    pub fn finish(&mut self, task: TaskId, finished: Finished) {
        self.observe(Observation::Finished(task, finished));
    }

    #[track_caller]
    pub fn prepare(&mut self, task: TaskId) {
        self.finish(task, Finished::Prepared(self.workspace_for(self.state.task(task)).into()));
    }

    /// With its checkpoint.
    #[track_caller]
    pub fn end_turn(&mut self, task: TaskId, end: impl Into<TurnEnd>) {
        self.observe(Observation::TurnEnded(task, TurnEnd { saved: Some(Saved::default()), ..end.into() }));
    }

    #[track_caller]
    pub fn start(&mut self, task: TaskId) {
        if self.state.task(task).preparation.is_some() {
            self.prepare(task);
        }
        self.observe(Observation::TurnStarts { task, prompt: "The prompt".into() });
    }

    pub fn say(&mut self, task: TaskId, reply: &str) {
        self.observe(Observation::Heard(task));
        if signal::scan(reply).iter().flatten().any(|signal| !signal.is_report()) {
            self.observe(Observation::Preface(task, signal::preface(reply, None)));
        }
        for reading in signal::scan(reply) {
            self.observe(Observation::Read(task, reading));
        }
    }

    /// A whole turn that ends well.
    #[track_caller]
    pub fn turn(&mut self, task: TaskId, reply: &str) {
        self.start(task);
        self.say(task, reply);
        self.end_turn(task, TurnEnd { message: reply.into(), ..Outcome::Completed.into() });
    }

    pub fn evidence(findings: Vec<Finding>) -> Evidence {
        Evidence {
            span: Some(Span::Commits { base: "base".into(), work: "0123456789abcdef".into() }),
            changes: vec![Change { path: "src/cart.rs".into(), added: 12, removed: 3, ..Change::default() }],
            findings,
            ..Evidence::default()
        }
    }

    #[track_caller]
    pub fn inspect(&mut self, task: TaskId, findings: Vec<Finding>) {
        self.finish(task, Finished::Inspected(World::evidence(findings)));
    }

    pub fn pull_request(push: &Push) -> PullRequest {
        PullRequest {
            branch: push.branch.clone(),
            head: push.to.clone(),
            url: Some(PULL_REQUEST.into()),
            state: PullState::Open,
            ci: None,
            told: Vec::new(),
        }
    }

    /// The task's first open ask.
    #[track_caller]
    pub fn ask(&self, task: TaskId) -> &Ask {
        self.state.ask(self.state.task(task).asks[0])
    }

    #[track_caller]
    pub fn approve(&mut self, task: TaskId) {
        self.human(Command::Decide(self.ask(task).id, Decision::Approve(Approval::default())));
    }

    pub fn state_of(&self, task: TaskId) -> TaskState {
        self.state.state_of(self.state.task(task))
    }
}

//! Random commands, turn endings, steps of jobs and restarts, with the invariants checked after each.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use fastrand::Rng;
use jiff::SignedDuration;

use super::jobs::Jobs;
use super::{PULL_REQUEST, REPORT, World, spec};
use crate::pure::domain::task::stage::Stage;
use crate::pure::domain::*;
use crate::pure::signal::{self, Priority};

pub struct Chaos {
    pub world: World,
    jobs: Jobs,
    rng: Rng,
}

const AGENTS: [&str; 4] = ["claude", "codex", "gemini", "guest"];
const APPROVAL: &str = "[COMPLETION_REPORT]\nstatus: success\nvote: approve\n[/COMPLETION_REPORT]";
const REJECTION: &str = "[COMPLETION_REPORT]\nstatus: success\nvote: reject\nreason: No tests\n[/COMPLETION_REPORT]";
const REPLIES: [&str; 13] = [
    REPORT,
    REPORT,
    REPORT,
    REPORT,
    "[COMPLETION_REPORT]\nstatus: failed\n[/COMPLETION_REPORT]",
    "[COMPLETION_REPORT]\nstatus: nearly\n[/COMPLETION_REPORT]",
    "[CLARIFICATION_NEEDED]\nquestion: Which?\noptions: a | b\ncurrent_assumption: a\n[/CLARIFICATION_NEEDED]",
    "[STOP_WORK]\ndetails: It is down\n[/STOP_WORK]",
    "[STOP_WORK]\nstop_reason: completion\ndetails: All done\n[/STOP_WORK]",
    "[DELEGATE_WORK]\nnew_task_description: Beside\npriority: P0\n[/DELEGATE_WORK]",
    "[DELEGATE_WORK]\nnew_task_description: First\nindependence: blocks_current_work\n[/DELEGATE_WORK]",
    "[DELEGATE_WORK]\nnew_task_description: Maybe\nindependence: optional\n[/DELEGATE_WORK]",
    "Just prose.",
];

impl Chaos {
    pub fn new(seed: u64) -> Chaos {
        let world = World::new(|settings| {
            settings.max_running = 3;
            settings.delegation.auto_approve = seed.is_multiple_of(3);
            settings.delegation.max_per_root = 3;
            settings.delegation.cost = Usage::tokens(10, 0, 0);
            settings.rewards.completion = [(Measure::InputTokens, 500)].into();
            settings.agents.insert("guest".into(), Agent::default());
            settings.agents["codex"].daily = [(Measure::InputTokens, 20_000)].into();
            settings.agents["claude"].max_children = Some(1);
            settings.agents["claude"].fallback = Some("gemini".into());
            settings.agents["gemini"].fallback = Some("codex".into());
            settings.reserve = 10;
        });
        let mut jobs = Jobs::default();
        jobs.lingers = seed % 4 == 1;
        Chaos { world, jobs, rng: Rng::with_seed(seed) }
    }

    fn pick<T>(&mut self, items: impl IntoIterator<Item = T>) -> Option<T> {
        self.rng.choice(items.into_iter().collect::<Vec<_>>())
    }

    fn spec(&mut self) -> Spec {
        let mut spec = spec(AGENTS[self.rng.usize(..4)], "Work");
        spec.priority = [Priority::P0, Priority::P1, Priority::P2][self.rng.usize(..3)];
        spec.auto_accept = self.rng.bool();
        spec.retries = self.rng.u32(..2);
        spec.place.start = Some(Start { commit: "base".into(), branch: Some("main".into()) });
        spec.permissions = [Permissions::ReadOnly, Permissions::Edits][self.rng.usize(..2)];
        match self.rng.u8(..6) {
            0 | 1 => spec.reviewers = vec!["gemini".into(), "codex".into()],
            2 => spec.caps = [(Measure::Tokens, 3000), (Measure::Time, 600_000)].into(),
            _ => {}
        }
        if self.rng.u8(..8) == 0 {
            spec.mode = Mode::Propose;
        }
        spec
    }

    fn lone_spec(&mut self) -> Spec {
        let question = Spec { mode: Mode::Question, permissions: Permissions::ReadOnly, ..spec("gemini", "Why?") };
        if self.rng.u8(..10) == 0 { question } else { self.spec() }
    }

    /// Takes one plain task as far as its acceptance, if there is a slot for it.
    fn rush(&mut self) {
        let id = self.world.queue(Spec { auto_accept: true, priority: Priority::P0, ..spec("gemini", "Work") });
        let is_scheduled = |world: &World, job| schedule(&world.state, &world.now).jobs.contains(&(id, job));
        if !is_scheduled(&self.world, Job::Prepare) {
            return self.world.human(Command::Cancel(id));
        }
        self.world.prepare(id);
        if is_scheduled(&self.world, Job::Turn) {
            self.world.start(id);
            self.world.say(id, REPORT);
            self.world.end_turn(id, Outcome::Completed);
            self.world.inspect(id, vec![Finding::new(FindingKind::Check, "test", Some(true), "")]);
        }
    }

    /// One random thing. Much of it is refused, which must change nothing.
    pub fn step(&mut self) {
        self.jobs.notice(&self.world);
        let state = self.world.state.clone();
        let recent = self
            .pick(state.active().cloned().chain(state.tasks().rev().take(3)).map(|task| task.id))
            .unwrap_or(TaskId::new(1));
        if self.jobs.lingers && self.rng.u8(..12) == 0 {
            return self.rush();
        }
        let command = match self.rng.u8(..168) {
            166 => self.change_of_terms(recent),
            165 if state.find_task(recent).is_ok_and(|task| task.turn.is_some() && task.asks.is_empty()) => {
                self.world.observe(Observation::Launching(recent, true));
                return self.world.observe(Observation::Launching(recent, false));
            }
            164 if state.watched_targets().next().is_some() => {
                let tip = self.pick([None, Some("moved".into()), Some("moved again".into())]).flatten();
                return self.world.observe(Observation::TargetSeen("main".into(), tip));
            }
            160 | 161 => self.second_thought(recent),
            162 | 163 => return self.hear_from_forge(),
            0..25 | 102.. => return self.work(false),
            99 => self.annotation(recent),
            100 => Command::Recheck(recent),
            101 if self.rng.bool() => return self.disturb(),
            25..60 => {
                if let Some(task) = self.pick(state.active().filter(|task| task.turn.is_some())) {
                    self.act(task);
                }
                return;
            }
            60..76 => {
                let Some(ask) = self.pick(state.open_asks().cloned().chain(state.asks.iter().next_back())) else {
                    return;
                };
                let always = self.rng.bool() && ask.subject.is_live();
                let pull_request = ask.subject == Subject::Review && self.rng.u8(..3) == 0;
                let approval = Decision::Approve(Approval {
                    always,
                    for_task: self.rng.bool(),
                    pull_request,
                    ..Approval::default()
                });
                let decisions = [
                    approval.clone(),
                    approval,
                    Decision::Answer(vec!["So".into()]),
                    Decision::Pick(vec![self.rng.usize(1..3)]),
                    Decision::Reject("No".into()),
                ];
                let command = Command::Decide(ask.id, decisions[self.rng.usize(..5)].clone());
                assert!(
                    self.world.attempt(Actor::Agent(ask.task), command.clone()).is_err(),
                    "an agent decided an ask"
                );
                command
            }
            76 if state.unfinished().count() < 5 => {
                let attempts = (0..3).map(TaskId::new).collect();
                Command::Queue(vec![Spec { attempts, mode: Mode::Work, ..self.spec() }; 3])
            }
            77 | 78 if state.unfinished().count() < 7 => {
                Command::Queue(vec![Spec { base: Some(recent), ..self.spec() }])
            }
            76..81 if state.unfinished().count() < 6 => Command::Queue(vec![Spec {
                after: self.pick([None, None, Some(recent)]).flatten().into_iter().collect(),
                ..self.lone_spec()
            }]),
            81 if state.unfinished().count() < 6 => {
                let step = |place: u32| Spec {
                    origin: Origin::Step { plan: TaskId::new(0), name: place.to_string(), optional: place == 1 },
                    after: (0..place.min(1)).map(TaskId::new).collect(),
                    ..self.spec()
                };
                Command::QueuePlan(NewPlan {
                    name: "plan".into(),
                    start: None,
                    branch_prefix: "bgsup/".into(),
                    steps: (0..3).map(step).collect(),
                })
            }
            82 => Command::With(Command::Send(recent, "Also this".into()).into(), Extras::of_typed("/fix @cart.rs")),
            83 => Command::Stop(recent),
            84 | 85 => {
                let agent = self.pick([None, None, Some("gemini".into())]).flatten();
                Command::Resume { task: recent, agent, fresh: self.rng.u8(..4) == 0 }
            }
            86 if self.rng.u8(..3) == 0 => Command::Cancel(recent),
            87 if self.rng.u8(..3) == 0 => Command::StopAll,
            88 | 89 => Command::ResumeAll,
            90 => Command::Note {
                to: self.pick([Recipient::Task(recent), Recipient::Agent("guest".into())]).unwrap(),
                text: "Psst".into(),
                wake: self.rng.bool(),
            },
            91 => self.pick([Command::Merge { task: recent, into: None }, Command::Revoke(1), Command::Clean]).unwrap(),
            92 if self.rng.u8(..3) == 0 => {
                self.jobs.forget();
                return self.world.observe(Observation::Restarted("Killed".into()));
            }
            93 | 94 => return self.world.pass(SignedDuration::from_mins(self.rng.i64(1..4).pow(5))),
            _ => return self.check_in(recent),
        };
        let _ = self.world.attempt(Actor::Human, command);
    }

    fn annotation(&mut self, task: TaskId) -> Command {
        let place =
            Location { path: "src/cart.rs".into(), lines: Some(LineRange { first: 1, last: 4 }), quote: REPORT.into() };
        match self.rng.u8(..6) {
            0 => Command::DeleteComment(task, CommentId::new(1)),
            1 => Command::EditComment(task, CommentId::new(1), "Or not".into()),
            2 => Command::MarkRead { task, path: place.path, version: Some("one".into()) },
            _ => Command::Comment { task, place, text: "Round it".into() },
        }
    }

    fn change_of_terms(&mut self, task: TaskId) -> Command {
        let state = self.world.state.clone();
        let root = state.find_task(task).ok().and_then(|task| state.lineage(task).last()).map_or(task, |root| root.id);
        match state.open_asks().find(|ask| matches!(ask.subject, Subject::Proposal(_))) {
            Some(ask) => Command::Revise(ask.id, REPORT.into()),
            None => {
                Command::Permit(root, self.pick([Permissions::ReadOnly, Permissions::Ask, Permissions::Full]).unwrap())
            }
        }
    }

    fn second_thought(&mut self, task: TaskId) -> Command {
        let merged = self.world.state.tasks().rev().find(|task| task.merged().is_some()).map_or(task, |task| task.id);
        match self.rng.u8(..4) {
            0 => Command::Undo(merged, None),
            1 => Command::Reword(task, "feat: round it".into()),
            _ => Command::Rewind { task, turn: self.rng.u32(1..3) },
        }
    }

    fn hear_from_forge(&mut self) {
        let state = self.world.state.clone();
        let Some(task) = self.pick(state.watched()) else { return };
        let trouble = Trouble {
            key: self.rng.u8(..4).to_string(),
            summary: "CI failed".into(),
            detail: REPORT.into(),
            ..Trouble::default()
        };
        let (state, troubles) = match self.rng.u8(..6) {
            0 => (PullState::Merged, Vec::new()),
            1 => (PullState::Open, Vec::new()),
            _ => (PullState::Open, vec![trouble]),
        };
        let status = PullStatus {
            url: PULL_REQUEST.into(),
            base: "main".into(),
            state,
            ci: Some(Ci::Failed),
            troubles,
            is_final: true,
        };
        let _ = self.world.attempt(Actor::Supervisor, Command::Observe(Observation::Polled(task.id, status)));
    }

    fn check_in(&mut self, task: TaskId) {
        let holder = Holder::Session(1);
        for command in [
            Command::Claim(task, holder),
            Command::Collect(Some(holder)),
            Command::Progress { task, percent: 50, note: "Half".into() },
        ] {
            let _ = self.world.attempt(Actor::Outside("guest".into()), command);
        }
    }

    fn work(&mut self, smoothly: bool) {
        self.jobs.work(&mut self.world, &mut self.rng, smoothly);
    }

    /// The user renames the folder, edits their settings, or switches to a branch with others.
    fn disturb(&mut self) {
        let settings = Settings { max_checks: self.rng.usize(1..3), ..(*self.world.state.settings).clone() };
        let settings = std::sync::Arc::new(settings);
        let branch = self.pick(["main", "old"]).unwrap();
        let others = self.world.state.project_files().into_iter().filter(|file| **file != *branch);
        let other_versions = others.map(|file| (file, settings.clone())).collect();
        let configuration = Configuration {
            settings,
            project_file: branch.into(),
            showing: Showing::Branch(branch.into()),
            other_versions,
        };
        let relocated = Observation::Relocated { from: "/shop".into(), to: "/store".into() };
        let observation = self.pick([Observation::Configured(configuration), relocated]).unwrap();
        self.world.observe(observation);
    }

    /// Something happens in a running turn.
    fn act(&mut self, task: &Task) {
        let id = task.id;
        let turn = task.turn.as_ref().unwrap();
        let replies: &[&str] =
            if task.is_reviewer() { &[APPROVAL, REJECTION, REJECTION, REJECTION, REPORT] } else { &REPLIES };
        let reply = self.pick(replies.iter().copied()).unwrap();
        if let Some(holder) = task.holder {
            let _ = self.world.attempt(
                Actor::Outside("guest".into()),
                Command::HandIn { task: id, holder, readings: signal::scan(reply), message: String::new() },
            );
            return;
        }

        let is_edit = self.rng.u8(..4) == 0;
        let tool = ToolUse {
            tool: if is_edit { "Edit" } else { SHELL }.into(),
            files: if is_edit { vec!["src/lib.rs".into()] } else { Vec::new() },
            allowed: self.pick([Allowed::AtEdits, Allowed::AtFull, Allowed::OnlyByRule]).unwrap_or_default(),
            target: format!("make t{}", self.rng.u8(..3)),
            why_asked: self.pick([None, None, Some("Your rule asks.".into())]).flatten(),
            ..ToolUse::default()
        };
        let observation = match self.rng.u8(..20) {
            0 | 1 => return self.world.say(id, reply),
            2 | 8 => Observation::Requested {
                task: id,
                id: self.world.records.len().to_string(),
                request: Request::Tool(tool),
            },
            3 | 4 => Observation::Used(
                id,
                Usage { millis: 0, ..turn.usage } + Usage::tokens(self.rng.i64(100..2000), 50, 100),
            ),
            5 => Observation::Silent(id, if self.rng.bool() { Some(Silence::Stall) } else { None }),
            10 if self.rng.bool() => {
                let resets_at = self.world.now.timestamp() + SignedDuration::from_mins(40);
                let window = Window { name: "five_hour".into(), used_percent: Some(self.rng.u8(70..=100)), resets_at };
                Observation::Windows(id, vec![window])
            }
            9 if let Some(mail) = task.mail.iter().find(|mail| matches!(*mail.message, Message::Human { .. })) => {
                Observation::Steered(id, mail.id)
            }
            6 if self.rng.u8(..8) == 0 => Observation::Untested(id, self.rng.u64(3..5)),
            6 if self.rng.bool() => Observation::Preface(id, "Here is my plan.".into()),
            6 => Observation::Conversation(id, "talk".into()),
            7 => {
                let failed = |cause| Outcome::failed(cause, "Failed", "");
                Observation::TurnEnded(
                    id,
                    self.pick([
                        failed(Cause::Crashed),
                        failed(Cause::Auth),
                        failed(Cause::RateLimit),
                        failed(Cause::Unavailable),
                        failed(Cause::Context),
                        Outcome::Forgotten,
                    ])
                    .unwrap()
                    .into(),
                )
            }
            _ if turn.halting => Observation::TurnEnded(id, Outcome::Stopped.into()),
            _ => {
                self.world.say(id, reply);
                return self.world.end_turn(id, TurnEnd { message: reply.into(), ..Outcome::Completed.into() });
            }
        };
        self.world.observe(observation);
    }

    fn check(&self) {
        let World { state, now, .. } = &self.world;
        let jobs = schedule(state, now).jobs;
        let turns = || state.active().filter(|task| task.turn.is_some() && task.holder.is_none());
        let at_work = turns().filter(|task| !state.asks_of(task).any(|ask| ask.subject.is_live())).count();
        let starting = jobs.iter().filter(|(_, job)| *job == Job::Turn).count();
        assert!(starting == 0 || at_work + starting <= state.settings.max_running);
        assert!(turns().count() + starting <= 2 * state.settings.max_running);

        let stopped =
            jobs.iter().map(|(task, job)| (state.task(*task), job)).filter(|(task, _)| state.is_stopped(task));
        for (task, job) in stopped {
            let was_wanted = task.is_past_recall() || task.landing().is_some_and(|landing| landing.overrides_stop);
            assert!(!job.runs_users_commands() && (*job != Job::Land || was_wanted), "{job:?} while stopped: {task:?}");
        }

        for queue in state.queues.values() {
            let moving: Vec<_> = queue.iter().filter(|task| state.task(**task).is_past_recall()).collect();
            let is_their_batch = |record: &Record| match &record.event {
                Event::Landing(last, LandingEvent::Batched { ahead }) => {
                    moving.iter().all(|task| *task == last || ahead.contains(task))
                }
                _ => false,
            };
            let is_one_move = moving.len() <= 1 || self.world.records.iter().rev().any(is_their_batch);
            let busy = jobs.iter().filter(|(task, job)| {
                queue.contains(task) && !matches!(job, Job::Tidy | Job::Checkpoint | Job::CheckTarget)
            });
            assert!(is_one_move && busy.count() <= 1, "two land on one target at once: {queue:?}");
        }

        for ask in state.open_asks() {
            if let Some(branch) = ask.subject.red_target() {
                assert!(state.red_targets.contains_key(branch), "{ask:?} outlives its target's failure");
                assert_eq!(state.target_ask(branch), Some(ask), "a red target is one ask");
                continue;
            }
            let task = state.task(ask.task);
            let is_of_forge = ask.subject.about() == Some(&About::PullRequest);
            assert!(!is_of_forge || task.pull_state() == Some(PullState::Open), "{ask:?} outlives its pull request");
            assert!(
                task.has_ended() == is_of_forge && (!ask.subject.is_live() || task.turn.is_some()),
                "{ask:?} is left over"
            );
            if ask.subject == Subject::Review {
                assert!(
                    task.evidence().is_some() && state.awaited(task).next().is_none(),
                    "a review comes too early: {task:?}"
                );
                assert!(
                    !task.mail.iter().any(|mail| mail.message.resumes()),
                    "a review overtakes a decision: {task:?}"
                );
            }
        }

        for task in state.active() {
            let must_stop = state.is_stopped(task) || task.has_ended() || state.exhausted(task, now).is_some();
            assert!(!must_stop || task.turn.as_ref().is_none_or(|turn| turn.halting), "it runs on: {task:?}");
            let is_whole = task.worktree().is_none_or(|worktree| worktree.condition == Condition::Ready);
            let has_begun = task.turn.is_some() && !task.has_ended();
            assert!(is_whole || !has_begun, "an agent has a worktree that is not whole: {task:?}");
            assert!(
                task.checkpoints.rewind.is_none() || task.turn.is_none(),
                "an agent works while it is rewound: {task:?}"
            );
            let parent = task.spec.parent().map(|parent| state.task(parent));
            assert!(
                parent.is_none_or(|parent| task.spec.permissions <= parent.spec.permissions
                    && task.spec.priority >= parent.spec.priority)
            );

            let has_way_on = task.has_ended()
                || task.turn.is_some()
                || !task.asks.is_empty()
                || state.is_stopped(task)
                || state.due(task).is_some()
                || state.next_job(task, now).is_some()
                || (task.landing().is_some() && state.lands_after(task).is_none_or(|base| !base.has_ended()))
                || (state.awaits_rivals(task) && state.rivals(task).any(|rival| !state.is_stopped(rival)))
                || task.awaited_by().is_some_and(|parent| !state.is_whole(state.host(state.task(parent))))
                || state
                    .unmet(task)
                    .chain(state.children(task))
                    .any(|other| other.end().is_none() || other.turn.is_some());
            assert!(has_way_on, "it is idle, and nobody is told: {task:?}");
            let gate = if state.due(task).is_some() { state.gate(task, now) } else { None };
            assert!(
                gate.is_none_or(|gate| state.open_asks().filter(|ask| ask.subject.gate() == Some(&gate)).count() == 1)
            );
        }
    }

    /// With willing agents and a human who says yes, everything ends.
    fn drain(&mut self) {
        self.world.human(Command::ResumeAll);
        for _ in 0..6000 {
            let state = self.world.state.clone();
            let Some(task) = self.pick(state.active()) else { return };
            let needs_hand_over = state.is_outside(task) && task.landing().is_none();
            let agent = if needs_hand_over { Some("gemini".into()) } else { None };
            let _ = self.world.attempt(Actor::Human, Command::Resume { task: task.id, agent, fresh: false });
            self.work(true);
            self.work(true);
            if self.world.state.task(task.id).turn.is_some() {
                self.world.say(task.id, APPROVAL);
                self.world.end_turn(task.id, TurnEnd { message: "Done".into(), ..Outcome::Completed.into() });
            }
            for ask in state.open_asks() {
                let decision = if ask.subject == Subject::Dispute {
                    Decision::Pick(vec![1])
                } else {
                    Decision::Approve(Approval::default())
                };
                let _ = self.world.attempt(Actor::Human, Command::Decide(ask.id, decision));
            }
            self.check();
        }
        let state = &self.world.state;
        let brief = |task: &Arc<Task>| {
            format!(
                "{} {} {} {:?} {:?} {:?}",
                task.id,
                task.agent,
                state.state_of(task),
                task.spec.origin,
                task.spec.after,
                state.asks_of(task).next()
            )
        };
        panic!("these never end: {:#?}", state.active().map(brief).collect::<Vec<_>>());
    }

    /// What the journal alone must show.
    fn audit(&self) {
        let World { state, records, now } = &self.world;
        let mut replayed = State::new(crate::pure::harness::built_in());
        let mut closed = HashSet::new();
        let mut accepted = HashSet::new();
        let mut tasks = BTreeMap::<_, Usage>::new();
        let mut days = BTreeMap::<_, Usage>::new();
        let mut granted = BTreeMap::<_, i64>::new();
        let mut moves = BTreeMap::new();

        for record in records {
            if let Event::Landing(task, LandingEvent::Stepped { step: Step::Moving(_) | Step::Pushing(_) }) =
                &record.event
            {
                assert!(accepted.contains(task), "{task} lands unaccepted");
                audit_relations(&replayed, replayed.task(*task), &accepted);
            }
            match &record.event {
                Event::Ask(_, AskEvent::Decided { ask, .. }) | Event::Ask(_, AskEvent::Withdrawn { ask, .. }) => {
                    assert!(closed.insert(*ask), "{ask} was closed twice")
                }
                Event::Landing(task, LandingEvent::Accepted { .. })
                | Event::Vote(_, VoteEvent::Voted { reviewer: task, .. }) => {
                    let task = replayed.task(*task);
                    let is_unseen = record.actor == Actor::Supervisor && !task.is_covered();
                    let is_plain =
                        task.warnings().is_empty() && !task.evidence().is_some_and(Evidence::fails_on_target);
                    assert!(!is_unseen || is_plain, "{} was accepted with a warning, or on a red target", task.id);
                    accepted.insert(task.id);
                }
                Event::Landing(task, LandingEvent::Stepped { step: Step::Pushing(_) }) => {
                    let task = replayed.task(*task);
                    let landing = task.landing().expect("nothing is pushed unaccepted");
                    assert!(landing.land == Land::PullRequest && !landing.is_contradicted_by(task.evidence().unwrap()));
                }
                Event::Landing(task, LandingEvent::Stepped { step: Step::Moving(step) }) => {
                    let task = replayed.task(*task);
                    let findings = &task.evidence().unwrap().findings;
                    assert_eq!(
                        task.landing().unwrap().new_failures(findings).next(),
                        None,
                        "{} lands failing",
                        task.id
                    );
                    moves.insert(step.to.clone(), task.id);
                }
                Event::Landing(task, LandingEvent::Stepped { .. })
                | Event::Evidence(task, EvidenceEvent::Recalled { .. })
                | Event::Task(task, TaskEvent::Ended { end: End::Cancelled, .. })
                    if let Some(Step::Moving(step)) = replayed.task(*task).step()
                        && replayed.task(*task).awaited_by().is_none() =>
                {
                    assert!(!self.jobs.landed.contains_key(&step.to), "{task} has landed, and the journal says not");
                }
                Event::Task(task, TaskEvent::Ended { end: End::Done, .. }) => {
                    let is_closed = replayed.task(*task).mode() == Mode::Question && record.actor == Actor::Human;
                    assert!(accepted.contains(task) || is_closed, "{task} is done unaccepted")
                }
                Event::Evidence(task, EvidenceEvent::Delivered { .. }) => {
                    assert_eq!(replayed.task(*task).mode(), Mode::Work, "{task} delivers work that nobody approved")
                }
                Event::Budget(task, BudgetEvent::Charged { day, usage, .. }) => {
                    *tasks.entry(*task).or_default() += *usage;
                    *days.entry((*day, replayed.task(*task).agent.clone())).or_default() += *usage;
                }
                Event::Budget(_, BudgetEvent::Credited { day, scope: Scope::Agent(agent), amounts, .. }) => {
                    *granted.entry((*day, agent.clone())).or_default() += amounts[&Measure::InputTokens]
                }
                _ => {}
            }
            replayed.apply(record);
        }

        assert!(self.jobs.landed.iter().all(|(commit, task)| moves.get(commit) == Some(task)), "a move is unrecorded");
        assert!(replayed == *state, "the journal does not give the state back");
        assert!(state.tasks().all(|task| task.usage == tasks.get(&task.id).copied().unwrap_or_default()));
        assert_eq!(
            state
                .days
                .iter()
                .flat_map(|(day, agents)| agents.iter().map(|(agent, usage)| ((*day, agent.clone()), *usage)))
                .collect::<BTreeMap<_, _>>(),
            days
        );

        let balance = &state.balances(&Scope::Agent("codex".into()), now)[0];
        let today = (now.date(), AgentName::from("codex"));
        assert_eq!(
            (balance.cap, balance.spent),
            (
                20_000 + granted.get(&today).unwrap_or(&0),
                days.get(&today).map_or(0, |usage| usage.input - usage.cached)
            )
        );

        let counted = || state.tasks().filter(|task| !matches!(task.end(), Some(End::Cancelled | End::Skipped)));
        let done = counted().filter(|task| task.end() == Some(End::Done)).count();
        assert_eq!(state.completion(), state::Completion { done, total: counted().count() });
    }
}

/// For a task that is about to land.
fn audit_relations(state: &State, task: &Task, accepted: &HashSet<TaskId>) {
    let winners: Vec<_> = task.spec.attempts.iter().filter(|attempt| accepted.contains(attempt)).collect();
    assert!(winners.len() <= 1, "several attempts are accepted: {winners:?}");

    let is_first_landing = task.merging.merges.is_empty() && task.pull_state() != Some(PullState::Merged);
    if let Some(base) = task.spec.base.filter(|base| is_first_landing && !task.waived.contains(base)) {
        let base = state.task(base);
        let is_pushed_too = base.ended_pushed() && task.landing().unwrap().land == Land::PullRequest;
        let is_ahead = base.is_merged_anywhere() || is_pushed_too;
        assert!(accepted.contains(&base.id) && is_ahead, "{} lands before its base", task.id);
    }
}

#[test]
fn the_invariants_hold_whatever_happens_and_balances_equal_the_ledger() {
    let seeds = std::env::var("BGSUP_SEEDS").unwrap_or("0..24".into());
    let (first, end) = seeds.split_once("..").unwrap();
    let (mut batches_landed, mut splits, mut stacked, mut winners) = (0, 0, 0, 0);
    for seed in first.parse().unwrap()..end.parse().unwrap() {
        println!("seed {seed}");
        let mut chaos = Chaos::new(seed);
        for step in 1..=1600 {
            chaos.step();
            chaos.check();
            if step % 400 == 0 {
                chaos.audit();
            }
        }
        chaos.drain();
        chaos.audit();

        let World { state, records, .. } = &chaos.world;
        let has_landed_batch = |task: &Arc<Task>| {
            matches!(task.stage.reached(), Stage::Landing(_, landing) if !landing.batch.is_empty())
                && task.merged().is_some()
        };
        batches_landed += state.tasks().filter(has_landed_batch).count();
        let merged = || state.tasks().filter(|task| task.merged().is_some());
        stacked += merged().filter(|task| task.spec.base.is_some() && task.waived.is_empty()).count();
        winners += merged().filter(|task| !task.spec.attempts.is_empty()).count();
        splits += records
            .iter()
            .filter(|record| matches!(record.event, Event::Landing(_, LandingEvent::Split { .. })))
            .count();
    }
    assert!(batches_landed > 0 && splits > 0, "{batches_landed} batches landed, and {splits} tasks were split off");
    assert!(stacked > 0 && winners > 0, "{stacked} stacked tasks and {winners} attempts landed");
    println!(
        "{batches_landed} batches, {stacked} stacked tasks and {winners} attempts landed; {splits} were split off"
    );
}

//! Jobs as the daemon runs them: each takes several steps, between which anything else can happen.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::World;
use crate::pure::domain::*;

#[derive(Default)]
pub struct Jobs {
    running: BTreeMap<TaskId, Running>,
    /// What git knows: the commits that have reached a target, with their tasks.
    pub landed: BTreeMap<CommitId, TaskId>,
    /// Landings are slow to start.
    pub lingers: bool,
    commits: u32,
}

#[derive(Clone, Copy)]
struct Running {
    job: Job,
    /// The state has had no use for it at some point.
    is_outdated: bool,
}

enum Next {
    Record(Milestone),
    Finish(Finished),
    /// It did something that only the disk knows of.
    GoOn,
}

impl Jobs {
    /// The daemon was killed.
    pub fn forget(&mut self) {
        self.running.clear();
    }

    /// As the engine does after each change.
    pub fn notice(&mut self, world: &World) {
        for (task, Running { job, is_outdated }) in &mut self.running {
            *is_outdated |= world.state.next_job(world.state.task(*task), &world.now) != Some(*job);
        }
    }

    /// Starts the scheduled jobs, and takes one of them a step further. `smoothly`, nothing goes wrong.
    pub fn work(&mut self, world: &mut World, rng: &mut Rng, smoothly: bool) {
        self.notice(world);
        let scheduled = schedule(&world.state, &world.now).jobs;
        for (task, job) in &scheduled {
            self.running.entry(*task).or_insert(Running { job: *job, is_outdated: false });
        }

        let Some((&id, &Running { job, is_outdated })) = rng.choice(&self.running) else { return };
        // A queue that moves at once would never hold a batch.
        let is_alone = |task: &Task| task.queued_for().is_some_and(|target| world.state.queues[target].len() < 3);
        if self.lingers && job == Job::Land && !smoothly && is_alone(world.state.task(id)) && rng.u8(..30) > 0 {
            return;
        }
        let luck = if smoothly { 9 } else { rng.u8(..14) };
        let observe = |world: &mut World, observation| world.attempt(Actor::Supervisor, Command::Observe(observation));

        let task = world.state.task(id).clone();
        let next = match (job, luck) {
            (Job::Turn, 2..) => {
                self.running.remove(&id);
                if scheduled.contains(&(id, Job::Turn)) {
                    world.start(id);
                }
                return;
            }
            (Job::Turn | Job::Inspect | Job::Rewind, 1) => Next::Finish(Finished::Lost),
            (Job::Prepare | Job::Inspect, 0) if rng.bool() => {
                let grant = rng.choice([Grant::Home, Grant::Unconfined]).unwrap();
                Next::Finish(Finished::Confined(SandboxNeed {
                    grant,
                    summary: "Confined".into(),
                    evidence: String::new(),
                }))
            }
            (Job::Turn | Job::Prepare | Job::Inspect | Job::Land | Job::Push | Job::Rewind, 0) => {
                Next::Finish(Finished::Failed {
                    cause: Cause::Setup,
                    summary: "Broken".into(),
                    evidence: String::new(),
                })
            }
            (Job::Prepare, _) => self.prepare(world, &task),
            (Job::Checkpoint, _) => {
                let checkpoint = Some(Checkpoint { commit: self.commit(), tip: None });
                Next::Finish(Finished::Checkpointed(Saved { checkpoint, remarks: Vec::new() }))
            }
            (Job::Inspect, 2) if task.target().is_some() && !task.is_covered() => {
                Next::Record(Milestone::TargetChecked(self.target_run(rng.u8(..6))))
            }
            (Job::Inspect, _) => self.inspect(&task, luck),
            (Job::Prove, 0..3) => Next::Record(Milestone::Proved(ProofStep::NewTests(Some(Trial::Pass)))),
            (Job::Prove, 3..6) => {
                let untested = Some(Untested { path: "src/cart.rs".into(), line: 2, end_line: 3 });
                Next::Record(Milestone::Proved(ProofStep::Hunk { untested, millis: 40 }))
            }
            (Job::Prove, _) => Next::Finish(Finished::Proved),
            (Job::Compare, _) => {
                let rival = world.state.untried_rival(&task).and_then(|rival| rival.evidence()?.commit());
                let failure = Trial::Fail { commands: Vec::new(), tests: Vec::new(), lacks_name: false };
                let trial = rng.choice([None, Some(Trial::Pass), Some(failure)]).unwrap();
                Next::Finish(Finished::Compared(Comparison { commit: rival.cloned().unwrap_or_default(), trial }))
            }
            (Job::CheckTarget, 0) => Next::Finish(Finished::TargetChecked(None)),
            (Job::CheckTarget, _) => Next::Finish(Finished::TargetChecked(Some(self.target_run(luck)))),
            (Job::Land, _) => self.land(&world.state, &task, luck),
            (Job::Push, _) => self.push(&task, luck),
            (Job::Rewind, _) if task.worktree().is_some_and(|worktree| worktree.condition != Condition::Ready) => {
                Next::Record(Milestone::Ready(None))
            }
            (Job::Rewind, _) => Next::Finish(Finished::Rewound("refs/saved".into())),
            (Job::Tidy, _) => match task.worktree().map(|worktree| &worktree.condition) {
                Some(Condition::Unwanted) if luck < 3 => Next::Finish(Finished::Left("It has changes".into())),
                Some(Condition::Unwanted) => Next::Record(Milestone::Discarding { keep_branch: false, note: None }),
                _ => Next::Finish(Finished::Tidied),
            },
        };

        let is_over = match next {
            Next::GoOn => false,
            Next::Record(milestone) => observe(world, Observation::Reached(id, milestone)).is_err(),
            Next::Finish(_) if is_outdated => true,
            Next::Finish(finished) => {
                observe(world, Observation::Finished(id, finished)).expect("a job that is wanted is heard");
                true
            }
        };
        if is_over {
            self.running.remove(&id);
        }
    }

    fn commit(&mut self) -> CommitId {
        self.commits += 1;
        format!("c{}", self.commits).into()
    }

    /// It fails in one of two tests, unless it has luck.
    fn target_run(&mut self, luck: u8) -> TargetRun {
        let failure = Some(Failure { tests: vec![format!("test_{}", luck % 2)], ..Failure::default() });
        let failures =
            (luck < 5).then(|| Finding { failure, ..Finding::new(FindingKind::Check, "test", Some(false), "") });
        TargetRun { commit: self.commit(), failures: Vec::from_iter(failures) }
    }

    fn prepare(&mut self, world: &World, task: &Task) -> Next {
        let mut workspace = world.workspace_for(task);
        match (task.worktree().map(|worktree| &worktree.condition), workspace.worktree_mut()) {
            (Some(Condition::Moving(_)), _) => Next::Record(Milestone::Ready(None)),
            (Some(Condition::NeedsSetup), _) | (_, None) => Next::Finish(Finished::Prepared(workspace.into())),
            (known, Some(worktree)) => {
                let is_built = known == Some(&Condition::Building);
                worktree.condition = if is_built { Condition::NeedsSetup } else { Condition::Building };
                Next::Record(Milestone::Building(workspace))
            }
        }
    }

    fn inspect(&mut self, task: &Task, luck: u8) -> Next {
        let is_again = task.evidence().is_some();
        match (task.worktree().map(|worktree| &worktree.condition), luck) {
            (Some(Condition::Moving(_)), _) => Next::Record(Milestone::Ready(None)),
            (_, ..5) if !task.batched().is_empty() => Next::Finish(Finished::Split),
            _ if !task.batched().is_empty() => {
                let flaky = vec![Flake { command: "test".into(), tests: vec!["test_race".into()] }];
                Next::Finish(Finished::BatchPassed(BatchPass { tree: "tree".into(), checks: Vec::new(), flaky }))
            }
            (Some(Condition::Removed), _) => Next::Finish(Finished::Lost),
            (Some(Condition::Ready), 12) => {
                let step = Move { from: self.commit(), to: self.commit() };
                let catch_up = CatchUp { step, tree: "tree".into(), base: self.commit(), conflicted: Vec::new() };
                Next::Record(Milestone::CatchingUp(catch_up))
            }
            (Some(Condition::Ready), 10) => Next::Record(Milestone::Rewriting(Some("fix: it".into()))),
            (_, 13) if is_again => Next::Finish(Finished::Stale),
            _ => {
                let ok = if luck == 4 { None } else { Some(luck > 4) };
                let mut evidence = World::evidence(vec![Finding::new(FindingKind::Check, "test", ok, "")]);
                evidence.proof.next = (luck > 6 && task.landing().is_none()).then_some(Pending::NewTests);
                if !task.spec.attempts.is_empty() {
                    evidence.span = Some(Span::Commits { base: "base".into(), work: self.commit() });
                    evidence.proof.sides =
                        Some(Sides { code: true, tests: true, writes_tests: luck > 7, dropped_tests: 0 });
                }
                if luck == 5 {
                    let tests = vec!["test_total".into()];
                    evidence.proof.old_tests = Some(Trial::Fail { commands: Vec::new(), tests, lacks_name: false });
                }
                if luck == 11 {
                    let about = Concern::Files(vec![evidence.changes[0].path.clone()]);
                    evidence.warnings.push(Warning { about, text: "It looks like a secret".into() });
                }
                Next::Finish(Finished::Inspected(evidence))
            }
        }
    }

    fn push(&mut self, task: &Task, luck: u8) -> Next {
        match (task.step(), luck) {
            (Some(Step::Pushing(push)), _)
                if task.merging.pull_request.as_ref().is_some_and(|known| known.head == push.to) =>
            {
                Next::Finish(Finished::Landed(Merge { remark: "Opened".into(), ..Merge::default() }))
            }
            (Some(Step::Pushing(_)), 1) => Next::Record(Milestone::NotMoved),
            (Some(Step::Pushing(push)), _) => Next::Record(Milestone::PullRequest(World::pull_request(push))),
            (_, 1) => Next::Finish(Finished::Stale),
            (_, 2) => Next::Finish(Finished::Conflicted(vec!["a".into()])),
            (_, 3..6) => Next::Finish(Finished::Unchecked),
            _ => Next::Record(Milestone::Pushing(Push { branch: "work".into(), from: None, to: self.commit() })),
        }
    }

    fn land(&mut self, state: &State, task: &Task, luck: u8) -> Next {
        let landed =
            |commit, conflicted| Next::Finish(Finished::Landed(Merge { commit, conflicted, remark: "Merged".into() }));
        match (task.step(), luck) {
            (Some(Step::Moving(step)), _) if self.landed.contains_key(&step.to) => {
                landed(Some(step.to.clone()), if luck == 3 { vec!["a".into()] } else { Vec::new() })
            }
            (Some(Step::Moving(_)), 1 | 2) => Next::Record(Milestone::NotMoved),
            (Some(Step::Moving(step)), _) => {
                for other in task.batched() {
                    if let Some(Step::Moving(step)) = state.task(*other).step() {
                        self.landed.insert(step.to.clone(), *other);
                    }
                }
                self.landed.insert(step.to.clone(), task.id);
                Next::GoOn
            }
            (_, 1) => Next::Finish(Finished::Stale),
            _ if task.queued_for().is_none() => landed(None, Vec::new()),
            (_, 2) => Next::Finish(Finished::Conflicted(vec!["a".into()])),
            (_, 3..7) if task.awaited_by().is_none() => Next::Finish(Finished::Unchecked),
            (_, 7) if !task.batched().is_empty() => Next::Finish(Finished::Split),
            _ => {
                let mut step = || Move { from: self.commit(), to: self.commit() };
                let batch = state.batch_of(task).into_iter().map(|other| (other, step())).collect();
                Next::Record(Milestone::Moving { step: step(), batch })
            }
        }
    }
}

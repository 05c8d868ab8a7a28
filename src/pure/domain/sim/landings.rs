//! The order in which accepted work is checked and lands.

use super::{REPORT, World, spec};
use crate::pure::domain::*;
use crate::pure::signal::Priority;

fn checks(results: &[(&str, bool)]) -> Vec<Finding> {
    results.iter().map(|(name, ok)| Finding::new(FindingKind::Check, *name, Some(*ok), "")).collect()
}

fn jobs(world: &World) -> Vec<(TaskId, Job)> {
    schedule(&world.state, &world.now).jobs
}

fn in_review(world: &mut World, results: &[(&str, bool)]) -> TaskId {
    let task = world.queue(spec("claude", "Work"));
    world.turn(task, REPORT);
    world.inspect(task, checks(results));
    task
}

fn begin_move(world: &mut World, task: TaskId) -> Result<(), Rejection> {
    let milestone = Milestone::Moving { step: Move { from: "old".into(), to: "new".into() }, batch: Vec::new() };
    world.attempt(Actor::Supervisor, Command::Observe(Observation::Reached(task, milestone)))
}

#[test]
fn work_lands_in_the_order_of_acceptance_and_one_that_needs_the_human_lets_the_rest_pass() {
    let mut world = World::new(|_| {});
    let [first, second, third] = [(); 3].map(|()| in_review(&mut world, &[]));
    for task in [third, first, second] {
        world.approve(task);
    }
    assert_eq!(jobs(&world), [(third, Job::Land)]);

    world.finish(
        third,
        Finished::Failed { cause: Cause::Conflict, summary: "In the way".into(), evidence: String::new() },
    );
    world.finish(first, Finished::Unchecked);
    world.approve(third);
    assert_eq!(jobs(&world), [(second, Job::Inspect)], "checks that are under way are not thrown away");
}

#[test]
fn a_cancel_either_comes_before_the_move_or_is_refused() {
    let mut world = World::new(|_| {});
    let [early, late] = [(); 2].map(|()| in_review(&mut world, &[]));
    for task in [early, late] {
        world.approve(task);
    }
    world.human(Command::Cancel(early));
    assert!(begin_move(&mut world, early).is_err());

    begin_move(&mut world, late).unwrap();
    for command in [Command::Cancel(late), Command::Send(late, "Wait".into()), Command::Recheck(late)] {
        assert!(world.attempt(Actor::Human, command).is_err());
    }
    world.human(Command::StopAll);
    assert_eq!(jobs(&world), [(late, Job::Land)], "a move that has begun is seen through");
}

#[test]
fn accepted_work_comes_back_only_for_a_failure_that_it_was_not_accepted_in_spite_of() {
    for (lint, state) in [(true, TaskState::Delivered), (false, TaskState::InReview)] {
        let mut world = World::new(|_| {});
        let task = in_review(&mut world, &[("test", false), ("lint", true)]);
        world.approve(task);
        world.finish(task, Finished::Unchecked);
        world.inspect(task, checks(&[("test", false), ("lint", lint)]));
        assert_eq!(world.state_of(task), state);
    }
}

#[test]
fn the_stop_of_everything_starts_no_check_for_accepted_work() {
    let mut world = World::new(|_| {});
    let task = in_review(&mut world, &[("test", true)]);
    world.approve(task);
    world.finish(task, Finished::Unchecked);
    world.human(Command::StopAll);
    assert_eq!(jobs(&world), []);
}

#[test]
fn a_stop_holds_accepted_work_only_if_it_came_after_the_acceptance() {
    for stop in [Command::StopAll, Command::Stop(TaskId::new(1))] {
        for (comes_after, expected) in [(true, 0), (false, 1)] {
            let mut world = World::new(|_| {});
            let task = in_review(&mut world, &[]);
            let mut commands =
                [Command::Decide(world.ask(task).id, Decision::Approve(Approval::default())), stop.clone()];
            if !comes_after {
                commands.reverse();
            }
            for command in commands {
                world.human(command);
            }
            assert_eq!(jobs(&world).len(), expected);
        }
    }
}

#[test]
fn checks_go_to_landing_work_first_then_by_priority_and_within_max_checks() {
    let mut world = World::new(|settings| settings.max_checks = 2);
    let [old, urgent] =
        [Priority::P1, Priority::P0].map(|priority| world.queue(Spec { priority, ..spec("claude", "Work") }));
    let landing = in_review(&mut world, &[]);
    world.approve(landing);

    let spare = [(); 2].map(|()| in_review(&mut world, &[]));
    let state = &world.state;

    let mut slots = CheckSlots::default();
    assert_eq!(spare.map(|task| slots.take(state, task, true)), [Some(1), Some(2)]);
    assert_eq!([old, urgent, landing].map(|task| slots.take(state, task, false)), [None; 3]);
    assert_eq!(slots.in_the_way(state), spare);
    for task in spare {
        slots.release(task);
        assert_eq!(slots.take(state, task, true), None);
    }
    assert_eq!([old, landing, urgent, old].map(|task| slots.take(state, task, false)), [None, Some(1), Some(2), None]);
}

#[test]
fn a_question_that_a_report_overtook_is_not_forgotten_by_a_retry() {
    let mut world = World::new(|_| {});
    let task = world.queue(Spec { auto_accept: true, retries: 1, ..spec("claude", "Work") });
    world.turn(task, &format!("[CLARIFICATION_NEEDED]\nquestion: May I?\n[/CLARIFICATION_NEEDED]\n{REPORT}"));
    world.inspect(task, checks(&[("test", false)]));
    world.turn(task, REPORT);
    world.inspect(task, checks(&[("test", true)]));
    assert_eq!(world.state_of(task), TaskState::InReview);

    world.human(Command::Decide(world.ask(task).id, Decision::Reject("You may not".into())));
    world.turn(task, REPORT);
    world.inspect(task, checks(&[("test", true)]));
    assert_eq!(jobs(&world), [(task, Job::Land)], "the human has seen it now");
}

/// Three accepted tasks, of which the last is checking all.
fn batch(world: &mut World) -> [TaskId; 3] {
    let tasks = [(); 3].map(|()| in_review(world, &[("test", true)]));
    for task in tasks {
        world.approve(task);
    }
    world.finish(tasks[0], Finished::Unchecked);
    assert_eq!(jobs(world), [(tasks[2], Job::Inspect)]);
    tasks
}

#[test]
fn a_cancel_in_a_batch_either_comes_before_its_move_or_is_refused() {
    let mut world = World::new(|_| {});
    let [first, second, last] = batch(&mut world);
    world.finish(last, Finished::BatchPassed(BatchPass { tree: "all".into(), checks: Vec::new(), flaky: Vec::new() }));
    let moving = |tasks: &[TaskId]| {
        let step = Move { from: "old".into(), to: "new".into() };
        let batch = tasks.iter().map(|task| (*task, step.clone())).collect();
        Command::Observe(Observation::Reached(last, Milestone::Moving { step, batch }))
    };
    world.human(Command::Cancel(first));
    assert!(world.attempt(Actor::Supervisor, moving(&[first, second])).is_err());
    world.attempt(Actor::Supervisor, moving(&[second])).unwrap();
    assert!(world.attempt(Actor::Human, Command::Cancel(second)).is_err());
    assert_eq!(jobs(&world), [(last, Job::Land)]);
}

#[test]
fn a_batch_that_fails_blames_nobody_and_is_halved() {
    let mut world = World::new(|_| {});
    let [first, second, last] = batch(&mut world);
    world.finish(last, Finished::Split);
    assert_eq!((world.state.open_asks().count(), jobs(&world)), (0, vec![(first, Job::Land)]));
    assert_eq!(world.state.task(last).landing().unwrap().pass, None, "no tree has passed");

    world.finish(first, Finished::Unchecked);
    assert_eq!(world.state.task(second).batched(), [first]);
    assert_eq!(jobs(&world), [(second, Job::Inspect)]);
}

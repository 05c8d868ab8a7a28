//! Rules that turn on time, or on an exact order of events.

use jiff::SignedDuration;

use super::{REPORT, World, spec};
use crate::pure::domain::*;
use crate::pure::signal::Priority;

fn cause(world: &World, task: TaskId) -> Cause {
    world.ask(task).subject.problem().unwrap().cause
}

fn jobs(world: &World) -> Vec<TaskId> {
    schedule(&world.state, &world.now).jobs.into_iter().map(|(task, _)| task).collect()
}

#[test]
fn a_daily_cap_lifts_at_local_midnight_on_days_of_23_and_25_hours() {
    for (start, midnight) in
        [("2026-03-08T05:00:00Z", "2026-03-09T04:00:00Z"), ("2026-11-01T04:00:00Z", "2026-11-02T05:00:00Z")]
    {
        let [start, midnight] = [start, midnight].map(|time| time.parse::<jiff::Timestamp>().unwrap());
        let mut world = World::new(|settings| settings.agents["claude"].daily = [(Measure::InputTokens, 100)].into());
        world.now = start.to_zoned_datetime(world.now.time_zone().clone());
        let task = world.queue(spec("claude", "Work"));
        world.start(task);
        world.observe(Observation::Used(task, Usage::tokens(100, 0, 0)));
        world.end_turn(task, Outcome::Stopped);
        assert_eq!(schedule(&world.state, &world.now).deadline, Some(midnight));
        world.pass(start.duration_until(midnight) - SignedDuration::from_secs(1));
        assert_eq!((cause(&world, task), jobs(&world)), (Cause::Budget, vec![]));
        world.pass(SignedDuration::from_secs(1));
        assert_eq!((world.state.open_asks().count(), jobs(&world)), (0, vec![task]));
    }
}

#[test]
fn a_turn_across_midnight_is_charged_to_both_days() {
    let mut world = World::new(|_| {});
    let task = world.queue(spec("claude", "Work"));
    world.start(task);
    world.pass(SignedDuration::from_hours(13));
    world.end_turn(task, Outcome::Completed);
    let hours: Vec<_> = world.state.days.values().map(|agents| (agents["claude"].millis + 500) / 3_600_000).collect();
    assert_eq!(hours, [12, 1]);
}

#[test]
fn the_clock_stops_while_a_turn_waits_on_the_human() {
    let mut world = World::new(|_| {});
    let task = world.queue(Spec { caps: [(Measure::Time, 60_000)].into(), ..spec("claude", "Work") });
    world.start(task);
    world.pass(SignedDuration::from_secs(40));
    let request = Request::Tool(ToolUse { tool: "Write".into(), target: "a".into(), ..ToolUse::default() });
    world.observe(Observation::Requested { task, id: "1".into(), request });
    world.pass(SignedDuration::from_hours(1));
    world.approve(task);
    world.pass(SignedDuration::from_secs(19));
    assert!(!world.state.task(task).turn.as_ref().unwrap().halting);
    world.pass(SignedDuration::from_secs(2));
    world.end_turn(task, Outcome::Stopped);
    assert_eq!((cause(&world, task), world.state.task(task).usage.millis / 1000), (Cause::Timeout, 61));
}

#[test]
fn a_decision_does_not_start_the_clock_of_a_turn_that_waits_for_its_launcher() {
    let mut world = World::new(|_| {});
    let task = world.queue(spec("claude", "Work"));
    world.turn(task, "[CLARIFICATION_NEEDED]\nquestion: Colour?\n[/CLARIFICATION_NEEDED]\n");
    let question = world.ask(task).id;
    world.human(Command::Note { to: Recipient::Task(task), text: "Look".into(), wake: true });
    world.start(task);
    world.observe(Observation::Launching(task, true));
    world.human(Command::Decide(question, Decision::Answer(vec!["Green".into()])));
    world.pass(SignedDuration::from_hours(1));
    world.observe(Observation::Launching(task, false));
    world.end_turn(task, Outcome::Completed);
    assert_eq!(world.state.task(task).usage.millis / 1000, 0);
}

#[test]
fn a_rate_limit_parks_one_agent_behind_one_ask_and_backs_off() {
    let mut world = World::new(|_| {});
    let [first, second, other] = ["claude", "claude", "codex"].map(|agent| world.queue(spec(agent, "Work")));
    for minutes in [1, 2, 4] {
        for task in [first, second] {
            world.start(task);
        }
        for task in [first, second] {
            world.end_turn(task, Outcome::failed(Cause::RateLimit, "429", ""));
        }
        world.pass(SignedDuration::from_secs(minutes * 60 - 1));
        assert_eq!(
            (world.state.open_asks().count(), cause(&world, first), jobs(&world)),
            (1, Cause::RateLimit, vec![other])
        );
        world.pass(SignedDuration::from_secs(1));
        assert_eq!((world.state.open_asks().count(), jobs(&world)), (0, vec![first, second, other]));
    }
}

#[test]
fn stopping_a_parked_task_cancels_its_retry() {
    let mut world = World::new(|_| {});
    let task = world.queue(spec("claude", "Work"));
    world.start(task);
    world.end_turn(task, Outcome::failed(Cause::RateLimit, "429", ""));
    world.human(Command::Stop(task));
    world.pass(SignedDuration::from_hours(1));
    assert_eq!((world.state_of(task), jobs(&world)), (TaskState::Paused, vec![]));
}

#[test]
fn slots_go_by_priority_then_resumed_before_new_then_age() {
    let mut world = World::new(|settings| settings.max_running = 3);
    let [_low, new, _newer, resumed, urgent] = [Priority::P2, Priority::P1, Priority::P1, Priority::P1, Priority::P0]
        .map(|priority| world.queue(Spec { priority, ..spec("claude", "Work") }));
    world.turn(resumed, "[STOP_WORK]\ndetails: down");
    assert!(!jobs(&world).contains(&resumed), "a task between turns holds no slot");
    world.approve(resumed);
    assert_eq!(jobs(&world), [urgent, resumed, new]);
}

#[test]
fn a_childs_cap_comes_out_of_its_parents_and_what_it_leaves_returns() {
    let mut world = World::new(|settings| settings.delegation.cost = Usage::tokens(100, 0, 0));
    let parent = world.queue(Spec { caps: [(Measure::Tokens, 10_000)].into(), ..spec("claude", "Work") });
    let left = |world: &World, task| world.state.balances(&Scope::Task(task), &world.now)[0].left();
    world.turn(parent, "[DELEGATE_WORK]\nnew_task_description: Help\nindependence: blocking");
    world.approve(parent);
    let child = TaskId::new(2);
    assert_eq!((left(&world, parent), left(&world, child)), (4900, 5000));
    world.start(child);
    world.observe(Observation::Used(child, Usage::tokens(1500, 500, 200)));
    world.human(Command::Cancel(child));
    assert_eq!(left(&world, parent), 8700);
}

#[test]
fn children_past_max_children_queue_and_blocking_ones_go_one_at_a_time() {
    for (most, independence) in [(Some(1), "parallel"), (None, "blocking")] {
        let mut world = World::new(|settings| {
            settings.agents["claude"].max_children = most;
            settings.delegation.auto_approve = true;
        });
        let parent = world.queue(spec("claude", "Work"));
        let block = |name| {
            format!("[DELEGATE_WORK]\nnew_task_description: {name}\nindependence: {independence}\n[/DELEGATE_WORK]\n")
        };
        world.turn(parent, &(block("One") + &block("Two") + REPORT));
        assert_eq!(jobs(&world), [TaskId::new(2)]);
        world.human(Command::Cancel(TaskId::new(2)));
        assert_eq!(jobs(&world), [TaskId::new(3)]);
    }
}

#[test]
fn an_exhausted_agent_starts_nothing_but_still_votes() {
    let mut world = World::new(|settings| settings.agents["codex"].daily = [(Measure::OutputTokens, 0)].into());
    let own = world.queue(spec("codex", "Work"));
    let author =
        world.queue(Spec { reviewers: vec!["codex".into()], priority: Priority::P0, ..spec("claude", "Work") });
    world.turn(author, REPORT);
    world.inspect(author, Vec::new());
    assert_eq!((cause(&world, own), jobs(&world)), (Cause::Budget, vec![TaskId::new(3)]));
    assert_eq!(world.state.task(TaskId::new(3)).spec.priority, Priority::P0);
}

#[test]
fn an_answer_given_during_the_turn_is_delivered_before_the_review() {
    let mut world = World::new(|_| {});
    let task = world.queue(spec("claude", "Work"));
    world.start(task);
    world.say(task, "[CLARIFICATION_NEEDED]\nquestion: Which?");
    world.human(Command::Decide(world.ask(task).id, Decision::Answer(vec!["That".into()])));
    world.say(task, REPORT);
    world.end_turn(task, Outcome::Completed);
    assert_eq!(schedule(&world.state, &world.now).jobs, [(task, Job::Turn)]);
}

#[test]
fn a_woken_turn_that_is_cut_short_takes_the_review_back_and_goes_on() {
    let mut world = World::new(|_| {});
    let task = world.queue(spec("claude", "Work"));
    world.turn(task, REPORT);
    world.inspect(task, Vec::new());
    world.human(Command::Note { to: Recipient::Task(task), text: "Look".into(), wake: true });
    world.start(task);
    world.say(task, "Looking");
    world.human(Command::StopAll);
    world.end_turn(task, Outcome::Stopped);
    world.human(Command::ResumeAll);
    assert_eq!((world.state.open_asks().count(), jobs(&world)), (0, vec![task]));
}

#[test]
fn a_woken_turn_that_the_human_steers_may_not_end_silently() {
    let mut world = World::new(|_| {});
    let task = world.queue(spec("claude", "Work"));
    world.turn(task, REPORT);
    world.human(Command::Note { to: Recipient::Task(task), text: "Look".into(), wake: true });
    world.start(task);
    world.human(Command::Send(task, "Rename it".into()));
    world.observe(Observation::Steered(task, world.state.task(task).mail[0].id));
    world.end_turn(task, Outcome::Completed);
    assert_eq!(cause(&world, task), Cause::NoReport);
}

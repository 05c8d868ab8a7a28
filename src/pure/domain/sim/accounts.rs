//! Usage windows, failures that pass, sleep and counts, on virtual time.

use jiff::{SignedDuration, Timestamp};

use super::{REPORT, World, spec};
use crate::pure::domain::*;

const HOUR: SignedDuration = SignedDuration::from_hours(1);

fn turns(world: &World) -> Vec<TaskId> {
    let jobs = schedule(&world.state, &world.now).jobs.into_iter();
    jobs.filter(|(_, job)| matches!(job, Job::Turn | Job::Prepare)).map(|(task, _)| task).collect()
}

fn causes(world: &World) -> Vec<String> {
    world.state.open_asks().map(|ask| ask.subject.label()).collect()
}

fn retry_at(world: &World, task: TaskId) -> Timestamp {
    world.state.retry_at(world.ask(task).subject.gate().unwrap(), world.now.timestamp()).unwrap()
}

fn tell_window(world: &mut World, task: TaskId, used: u8, resets_at: Timestamp) {
    let window = Window { name: "five_hour".into(), used_percent: Some(used), resets_at };
    world.observe(Observation::Windows(task, vec![window]));
}

fn fail(world: &mut World, task: TaskId, cause: Cause) {
    world.start(task);
    world.end_turn(task, Outcome::failed(cause, "Failed", ""));
}

fn meet_limit(world: &mut World, task: TaskId, reset: Timestamp) {
    tell_window(world, task, 100, reset);
    world.end_turn(task, TurnEnd { resets_at: Some(reset), ..Outcome::failed(Cause::RateLimit, "429", "").into() });
}

#[test]
fn profiles_on_one_login_wait_together_until_the_reset() {
    let mut world = World::new(|settings| {
        let claude = settings.agents["claude"].clone();
        settings.agents.insert("auditor".into(), Agent { model: Some("opus".into()), ..claude.clone() });
        settings.agents.insert("work".into(), Agent { command: vec!["claude-at-work".into()], ..claude });
    });
    let [auditor, claude, work] = ["auditor", "claude", "work"].map(|agent| world.queue(spec(agent, "Work")));
    let reset = world.now.timestamp() + HOUR * 4;
    world.start(auditor);
    meet_limit(&mut world, auditor, reset);
    assert_eq!(world.state.accounts.keys().map(|name| &**name).collect::<Vec<_>>(), ["claude"]);
    assert_eq!(retry_at(&world, auditor), reset + SignedDuration::from_secs(5));

    world.pass(HOUR * 4);
    assert_eq!((causes(&world), turns(&world)), (vec!["rate_limit".into()], vec![work]));
    world.pass(SignedDuration::from_secs(5));
    assert_eq!((causes(&world), turns(&world)), (vec![], vec![auditor, claude, work]));
}

#[test]
fn a_limit_that_is_met_during_an_overload_lengthens_the_wait_and_says_so() {
    let mut world = World::new(|_| {});
    let [first, second] = ["claude"; 2].map(|agent| world.queue(spec(agent, "Work")));
    world.start(second);
    fail(&mut world, first, Cause::Unavailable);
    let reset = world.now.timestamp() + HOUR;
    meet_limit(&mut world, second, reset);
    assert_eq!(causes(&world), ["rate_limit"]);
    assert!(retry_at(&world, first) > reset);
}

#[test]
fn an_overload_backs_off_up_to_a_bound_and_a_completed_turn_starts_that_over() {
    let mut world = World::new(|_| {});
    let task = world.queue(spec("claude", "Work"));
    let overload = |world: &mut World| {
        fail(world, task, Cause::Unavailable);
        let wait = world.now.timestamp().duration_until(retry_at(world, task));
        world.pass(wait);
        assert_eq!((causes(world), turns(world)), (vec![], vec![task]));
        wait.as_secs()
    };
    assert_eq!([(); 9].map(|()| overload(&mut world)), [15, 30, 60, 120, 240, 480, 960, 960, 960]);
    world.turn(task, "[STOP_WORK]\ndetails: down");
    world.approve(task);
    assert_eq!(overload(&mut world), 15);
}

#[test]
fn lasting_failures_are_never_tried_again_and_some_need_a_new_conversation() {
    for (cause, keeps) in
        [(Cause::Billing, true), (Cause::Auth, true), (Cause::Context, false), (Cause::Refused, false)]
    {
        let mut world = World::new(|_| {});
        let task = world.queue(spec("claude", "Work"));
        world.start(task);
        world.observe(Observation::Conversation(task, "talk".into()));
        world.end_turn(task, Outcome::failed(cause, "Failed", ""));
        world.pass(HOUR * 48);
        assert_eq!((causes(&world), turns(&world)), (vec![cause.to_string()], vec![]));
        world.approve(task);
        assert_eq!((turns(&world), world.state.task(task).conversation.id.is_some()), (vec![task], keeps), "{cause}");
    }
}

#[test]
fn the_reserve_holds_only_new_tasks_until_the_reset_or_a_yes() {
    for is_waived in [false, true] {
        let mut world = World::new(|settings| settings.reserve = 10);
        let [old, new] = ["claude"; 2].map(|agent| world.queue(spec(agent, "Work")));
        let reset = world.now.timestamp() + HOUR;
        world.start(old);
        tell_window(&mut world, old, 89, reset);
        assert_eq!(turns(&world), [new]);
        tell_window(&mut world, old, 90, reset);
        world.end_turn(old, Outcome::Stopped);
        assert_eq!((turns(&world), retry_at(&world, new)), (vec![old], reset));

        if is_waived {
            world.approve(new)
        } else {
            world.pass(HOUR)
        }
        assert_eq!((causes(&world), turns(&world)), (vec![], vec![old, new]));
    }
}

#[test]
fn a_fallback_takes_over_with_no_more_permissions_and_only_while_the_window_is_shut() {
    let mut world = World::new(|settings| {
        settings.agents["claude"].fallback = Some("codex".into());
        settings.agents["claude"].owns = vec!["docs/**".into()];
        settings.agents["codex"].fallback = Some("claude".into());
    });
    let at = |permissions| Spec { permissions, ..spec("claude", "Work") };
    let [parked, new] = [Permissions::Full, Permissions::ReadOnly].map(|level| world.queue(at(level)));
    let capped = world.queue(Spec { caps: [(Measure::Usd, 1_000_000)].into(), ..at(Permissions::Ask) });
    fail(&mut world, parked, Cause::Unavailable);
    assert_eq!(world.state.task(parked).agent, "claude");

    world.pass(HOUR);
    let reset = world.now.timestamp() + HOUR;
    world.start(parked);
    meet_limit(&mut world, parked, reset);
    for (task, level) in [(parked, Permissions::Edits), (new, Permissions::ReadOnly)] {
        let task = world.state.task(task);
        assert_eq!((&*task.agent, task.spec.permissions), ("codex", level));
        assert_eq!(world.state.owns(task), [["docs/**"]]);
    }
    assert_eq!(turns(&world), [parked, new]);
    assert_eq!(world.state.task(capped).agent, "claude", "codex cannot be held to a dollar cap");

    fail(&mut world, parked, Cause::RateLimit);
    assert_eq!(world.state.task(parked).agent, "codex", "with both shut, it stays");
    world.pass(HOUR * 2);
    let later = world.queue(at(Permissions::Ask));
    assert_eq!(world.state.task(later).agent, "claude");
}

#[test]
fn a_sleep_spends_no_time_and_a_reset_during_it_is_noticed() {
    let mut world = World::new(|_| {});
    let capped = world.queue(Spec { caps: [(Measure::Time, 600_000)].into(), ..spec("codex", "Work") });
    let parked = world.queue(spec("claude", "Work"));
    fail(&mut world, parked, Cause::RateLimit);
    world.start(capped);
    world.now = &world.now + (HOUR * 9 + SignedDuration::from_secs(20));
    world.observe(Observation::Slept(HOUR * 9));

    let task = world.state.task(capped);
    assert_eq!((task.usage.millis, task.turn.as_ref().unwrap().halting), (20_000, false));
    assert_eq!((causes(&world), turns(&world)), (vec![], vec![parked]));
}

#[test]
fn a_count_never_falls_and_a_corrected_estimate_leaves_no_day_below_zero() {
    let mut world = World::new(|_| {});
    let [exact, rough] = ["codex", "gemini"].map(|agent| world.queue(spec(agent, "Work")));
    for task in [exact, rough] {
        world.start(task);
    }
    world.observe(Observation::Used(exact, Usage::tokens(1000, 400, 100)));
    world.observe(Observation::Used(exact, Usage::default()));
    world.observe(Observation::Used(rough, Usage::tokens(100_000, 0, 0).as_estimate()));
    world.pass(HOUR * 13);
    world.observe(Observation::Used(rough, Usage::tokens(60_000, 58_000, 200)));

    let tokens = |usage: &Usage| Usage { millis: 0, ..*usage };
    assert_eq!(tokens(&world.state.task(exact).usage), Usage::tokens(1000, 400, 100));
    let days: Vec<_> = world.state.days.values().map(|agents| tokens(&agents["gemini"])).collect();
    assert_eq!(days, [Usage::default(), Usage::tokens(60_000, 58_000, 200)]);
}

#[test]
fn a_dollar_cap_that_cannot_be_counted_is_asked_about_once() {
    let mut world = World::new(|_| {});
    let task = world.queue(Spec { caps: [(Measure::Usd, 1_000_000)].into(), ..spec("claude", "Work") });
    world.turn(task, REPORT);
    assert_eq!(causes(&world), ["budget"]);
    world.approve(task);
    world.human(Command::Send(task, "More".into()));
    world.turn(task, REPORT);
    world.inspect(task, Vec::new());
    assert_eq!(causes(&world), ["review"]);
}

/// A service whose window takes 30 turns in five hours, and which is overloaded for one turn in five.
#[test]
fn a_night_of_fifty_tasks_over_two_windows_leaves_only_their_reviews() {
    for seed in 0..10 {
        let mut world = World::new(|_| {});
        let mut rng = fastrand::Rng::with_seed(seed);
        for _ in 0..50 {
            world.queue(spec("claude", "Work"));
        }

        let morning = world.now.timestamp() + HOUR * 9;
        let mut reset = world.now.timestamp() + HOUR * 5;
        let mut served = 0;
        let mut limits = 0;
        let mut overloads = 0;

        while world.now.timestamp() < morning {
            let running = turns(&world);
            for task in &running {
                world.start(*task);
            }
            world.pass(SignedDuration::from_mins(3));
            if world.now.timestamp() >= reset {
                reset += HOUR * 5;
                served = 0;
            }
            for task in running {
                if served == 30 {
                    limits += 1;
                    meet_limit(&mut world, task, reset);
                } else if rng.u8(..5) == 0 {
                    overloads += 1;
                    world.end_turn(task, Outcome::failed(Cause::Unavailable, "529", ""));
                } else {
                    served += 1;
                    world.say(task, REPORT);
                    world.end_turn(task, Outcome::Completed);
                    world.inspect(task, Vec::new());
                }
            }
        }
        assert_eq!(causes(&world), ["review"; 50], "seed {seed}");
        assert!(overloads > 0 && (1..=8).contains(&limits), "a shut window was tried {limits} times");
        assert!(world.records.iter().all(|record| !matches!(record.event, Event::Ask(_, AskEvent::Decided { .. }))));
    }
}

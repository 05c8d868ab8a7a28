//! Coming back to a full inbox: its order, its marks, and corrections that stick.

use super::test_tui::TestTui;
use crate::clients::tui::message::{Message, ProjectId, Report};
use crate::pure::domain::sim::{REPORT, World, spec};
use crate::pure::domain::{
    Change, Command, Concern, Decision, Dependency, Evidence, Failure, Finding, FindingKind, Finished, Location,
    Observation, Proof, Sides, Silence, TaskId, TaskState, Trial, Untested, Warning,
};

const QUESTION: &str = "[CLARIFICATION_NEEDED]\nquestions:\n  - text: A second entry point?\n    options: [Yes, No]\n[/CLARIFICATION_NEEDED]";

fn review(world: &mut World, title: &str, report: &str, edit: impl FnOnce(&mut Evidence)) -> TaskId {
    let task = world.queue(spec("claude", title));
    world.turn(task, &format!("I looked through the README.\n{report}"));
    let mut evidence = World::evidence(vec![Finding::new(FindingKind::Check, "npm test", Some(true), "exit status 0")]);
    *evidence.proof = Proof {
        sides: Some(Sides { code: true, tests: true, writes_tests: true, dropped_tests: 0 }),
        new_tests: Some(Trial::Fail { commands: Vec::new(), tests: vec!["a".into(), "b".into()], lacks_name: false }),
        ..Proof::default()
    };
    edit(&mut evidence);
    world.finish(task, Finished::Inspected(evidence));
    task
}

fn checked_world() -> World {
    World::new(|settings| settings.checks = vec!["npm test".into()])
}

/// Ten plain reviews, three that need reading, and two questions, raised in that order.
pub fn fifteen() -> World {
    let mut world = checked_world();
    review(&mut world, "Mend a typo", REPORT, |evidence| {
        evidence.changes = vec![Change { path: "README.md".into(), added: 1, removed: 1, ..Change::default() }];
        *evidence.proof = Proof { sides: Some(Sides::default()), ..Proof::default() };
    });
    for number in 2..=10 {
        review(&mut world, &format!("Read -n{number} as a number"), REPORT, |_| {});
    }
    let report = REPORT.replace("summary", "issues_encountered: Not tried on Node 18\nsummary");
    review(&mut world, "Speed up long lists", &report, |evidence| {
        let name = "lodash".into();
        evidence.dependencies = vec![Dependency { manifest: "package.json".into(), name, from: None, to: "^4".into() }];
        evidence.proof.hunks.untested = vec![Untested { path: "src/cart.rs".into(), line: 45, end_line: 84 }];
    });
    review(&mut world, "Allow a flag `constructor`", REPORT, |evidence| {
        let text = "The work changes CI: .ci/run".into();
        evidence.warnings = vec![Warning { about: Concern::Files(vec![".ci/run".into()]), text }];
    });
    review(&mut world, "Keep an empty string", REPORT, |evidence| {
        evidence.findings[0].ok = Some(false);
        evidence.findings[0].failure = Some(Failure { tests: vec!["parse_empty".into()], ..Failure::default() });
        *evidence.proof = Proof::default();
    });
    for title in ["Ship an ES module", "Ship types"] {
        let task = world.queue(spec("claude", title));
        world.turn(task, QUESTION);
    }
    world
}

pub fn unchecked() -> World {
    let mut world = World::new(|_| {});
    review(&mut world, "Work", REPORT, |evidence| *evidence = World::evidence(Vec::new()));
    world
}

fn order(tui: &TestTui) -> Vec<u32> {
    tui.app.model.asks().iter().map(|(_, ask)| ask.task.0).collect()
}

#[test]
fn a_morning_of_fifteen_asks_is_cleared_in_at_most_25_keys() {
    let one_by_one = ["1", "2", "y", "y", "n\r", "y", "vvvvvvvvvv", "y", "y"];
    let all_at_once = ["V", "y", "y", "1", "2", "y", "y", "n\r", "y"];
    for keys in [one_by_one, all_at_once] {
        let mut tui = TestTui::new(fifteen());
        for keys in keys {
            tui = tui.press(keys).wait(1000);
        }
        assert!(keys.concat().len() <= 25);
        for (ask, decision) in tui.decisions.clone() {
            tui.world.human(Command::Decide(ask, decision));
        }
        tui.refresh();
        let states: Vec<_> = (1..=15).map(|task| tui.world.state_of(TaskId::new(task))).collect();
        assert_eq!(states, [&[TaskState::Delivered; 12][..], &[TaskState::Queued; 3]].concat());
        tui.shows(&["Nothing needs you"]);
    }
}

#[test]
fn a_row_says_what_the_work_is_and_eight_are_seen_whichever_is_selected() {
    let mut tui = TestTui::new(fifteen()).lacks(&["I looked"]).shows(&[
        "fails parse_empty",
        "changes CI",
        "adds lodash; 40 lines",
        "docs only",
        "2 tests fail without it",
        "1 file +12 -3",
    ]);
    assert_eq!(order(&tui), [14, 15, 12, 13, 11, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10]);
    for _ in 0..15 {
        assert_eq!(tui.screen().lines().filter(|line| line.starts_with('┃')).count(), 8);
        tui = tui.press("j");
    }
}

#[test]
fn the_card_leads_with_caveats_and_dependencies_and_the_footer_with_sending_back() {
    let mut tui = TestTui::new(fifteen()).press("jjj");
    assert!(tui.screen().lines().last().unwrap().starts_with(" n send back  y accept anyway"));
    let mut tui = tui.press("j").shows(&["Caveats   Not tried on Node 18", "lodash ^4 (new)"]);
    tui.review.whole.files.remove(0);
    let mut tui = tui.press("d");
    assert!(tui.screen().lines().any(|line| line.contains('▸') && line.contains("untested")), "{}", tui.screen());
}

#[test]
fn the_order_holds_still_under_the_hand_and_is_put_right_when_that_is_off() {
    let mut tui = TestTui::new(fifteen()).press("G");
    let before = order(&tui);
    let task = tui.world.queue(spec("claude", "Late"));
    tui.world.turn(task, QUESTION);
    let place = Location { path: "a".into(), lines: None, quote: String::new() };
    tui.world.human(Command::Comment { task: TaskId::new(9), place, text: "Why?".into() });
    tui.refresh();
    let tui = tui.wait(20_000).press("k").wait(20_000);
    assert_eq!(order(&tui), [&before[..], &[16]].concat());
    assert_eq!(order(&tui.wait(20_000))[..7], [14, 15, 16, 12, 13, 9, 11]);
}

#[test]
fn work_with_a_warning_or_a_failure_is_never_decided_with_the_marked_rows() {
    let mut tui = TestTui::new(fifteen()).press("jvvv").shows(&["t13 is not marked", "1 marked"]).press("vvv");
    let place = Location { path: "a".into(), lines: None, quote: String::new() };
    tui.world.human(Command::Comment { task: TaskId::new(1), place, text: "Why?".into() });
    tui.refresh();
    let tui = tui.press("y").shows(&["2 tasks to accept", "merge into main", "one by one: t15, t1"]);
    let tui = tui.press("y");
    assert_eq!(tui.decisions, []);
    let tui = tui.wait(1000).press("y");
    let tasks: Vec<_> = tui.decided().into_iter().map(|ask| tui.world.state.ask(ask).task.0).collect();
    assert_eq!(tasks, [11, 2]);
}

#[test]
fn marked_rows_are_pushed_or_cancelled_or_unmarked() {
    let tui = TestTui::new(fifteen()).press("Vp").wait(1000).press("y");
    let is_pushed = |decision: &Decision| matches!(decision, Decision::Approve(approval) if approval.pull_request);
    assert_eq!(tui.decisions.iter().filter(|(_, decision)| is_pushed(decision)).count(), 10);

    let tui = TestTui::new(fifteen()).press("V\x1b").lacks(&["marked"]).press("vvX").wait(1000).press("y");
    let cancelled = (1..=15).filter(|task| tui.world.state_of(TaskId::new(*task)) == TaskState::Cancelled);
    assert_eq!(cancelled.collect::<Vec<_>>(), [14, 15]);
}

#[test]
fn a_reason_or_a_comment_is_remembered_with_one_key_and_a_repeated_one_is_offered() {
    let tui = TestTui::new(fifteen()).press("Gn\x12").shows(&["is empty"]).press("ES5 only\x12");
    assert_eq!(tui.decisions[0].1, Decision::Reject("ES5 only".into()));
    let tui = tui.wait(1000).press("GdcNo var\x12q");
    assert_eq!(tui.kept, ["ES5 only", "No var"]);

    let repeated = Report::Repeated(TaskId::new(3), "Use tabs".into());
    let tui = tui.then(Message::Project(ProjectId::default(), repeated)).press("k").shows(&["You told t3"]);
    let tui = tui.press("\x12").lacks(&["You told"]);
    assert_eq!(tui.world.state.remembered().collect::<Vec<_>>(), ["Use tabs"]);
}

#[test]
fn a_review_with_no_checks_offers_the_test_command_and_keeps_it_only_after_a_yes() {
    let tui = TestTui::new(unchecked()).shows(&["C add a check"]).press("C").shows(&["`npm test`"]).wait(1000);
    let tui = tui.press("\x1bC").wait(1000);
    assert!(tui.kept.is_empty());
    assert_eq!(tui.press("y").kept, ["npm test"]);

    let tui = TestTui::new(unchecked()).press("Cn");
    assert_eq!((tui.kept.len(), tui.world.state_of(TaskId::new(1))), (0, TaskState::Delivered));
}

#[test]
fn a_silent_turn_shows_for_how_long() {
    let mut world = checked_world();
    let task = world.queue(spec("claude", "Work"));
    world.start(task);
    let mut tui = TestTui::new(world).lacks(&["silent"]).wait(240_000).shows(&["silent for 4m"]);
    tui.world.observe(Observation::Silent(task, Some(Silence::Stall)));
    tui.refresh();
    let mut tui = tui.wait(3_600_000);
    assert!(tui.screen().lines().any(|line| line.contains("silent for 1h 4m") && line.contains("stalled")));
}

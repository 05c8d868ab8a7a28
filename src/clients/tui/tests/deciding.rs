//! No key makes a decision that the human did not mean.

use super::test_tui::TestTui;
use super::worlds::{BLOCKER, day, replied, reviews};
use crate::pure::domain::sim::{REPORT, World};
use crate::pure::domain::{AskId, Decision, Finding, FindingKind, Finished, Merge, TaskId};

fn asking(reply: &str) -> TestTui {
    TestTui::new(replied(&[reply]))
}

fn answers(tui: &TestTui) -> Vec<String> {
    let [(_, Decision::Answer(answers))] = &tui.decisions[..] else { panic!("{:?}", tui.decisions) };
    answers.clone()
}

#[test]
fn keys_are_ignored_for_300_ms_after_the_ask_changed_by_itself_and_never_after_a_move() {
    let tui = TestTui::new(replied(&[BLOCKER; 4])).press("yy").wait(299).press("y");
    assert_eq!(tui.decided(), [1].map(AskId::new));
    assert_eq!(tui.wait(1).press("y y").decided(), [1, 2, 4].map(AskId::new));
}

#[test]
fn a_review_that_comes_up_by_itself_waits_a_second_and_a_contradicted_one_takes_a_second_yes() {
    let tui = TestTui::new(reviews(&[true, false])).press("jy").wait(999).press("y").lacks(&["t2 anyway"]);
    assert_eq!(tui.decided(), [AskId::new(1)]);
    let tui = tui.wait(1).press("yy").shows(&["t2 anyway"]);
    assert_eq!(tui.decided().len(), 1, "a double press is not a second yes");
    let tui = tui.wait(300).press("n").press("y").wait(300).press("y");
    assert_eq!(tui.decided(), [1, 2].map(AskId::new));
}

#[test]
fn whatever_is_pressed_the_ask_and_the_output_on_screen_are_the_selected_tasks() {
    let mut tui = TestTui::new(day()).sized(120, 30);
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..600 {
        tui = tui.press(rng.choice(["j", "j", "k", "k", "g", "G", "\t", "\t", " ", "\x1b", "z", "h"]).unwrap());
        let task = tui.app.model.selection.task.unwrap();
        assert!(tui.app.model.shown_ask().is_none_or(|ask| ask.task == task));
        let screen = tui.screen();
        assert!(!screen.contains("Output · ") || screen.contains(&format!("Output · {task} ")), "{screen}");
    }
}

#[test]
fn the_status_line_tells_what_became_of_accepted_work() {
    let task = TaskId::new(1);
    let merge = Merge { commit: Some("abc".into()), conflicted: Vec::new(), remark: "Merged into main as abc.".into() };
    for (results, expected) in [
        (vec![], "t1: being merged"),
        (vec![Finished::Unchecked], "t1: being checked again"),
        (vec![Finished::Landed(merge), Finished::Tidied], "t1: Merged into main as abc."),
        (vec![Finished::Conflicted(Vec::new())], "t1 is not merged: The work conflicts with main."),
        (
            vec![Finished::Stale, Finished::Inspected(World::evidence(Vec::new()))],
            "t1 is not merged: it has a new review.",
        ),
    ] {
        let mut tui = TestTui::new(reviews(&[true])).press("y");
        tui.world.approve(task);
        for result in results {
            tui.world.finish(task, result);
        }
        tui.refresh();
        let screen = tui.screen();
        assert!(screen.contains(expected), "{screen}");
    }
}

#[test]
fn an_ask_that_is_decided_elsewhere_takes_no_typed_answer_and_the_text_is_kept() {
    let mut tui = TestTui::new(day()).press(" \rIt is up");
    tui.world.approve(TaskId::new(2));
    tui.refresh();
    assert_eq!(tui.press("\r").shows(&["It is up", "meanwhile"]).decided(), []);
}

#[test]
fn y_accepts_only_an_assumption_that_is_on_screen() {
    let options: String =
        (1..=9).map(|number| format!("      - {}\n", format!("Option {number} ").repeat(12))).collect();
    let question = |name| {
        format!(
            "  - text: {name}?\n    options:\n{options}    current_assumption: {} {name} ends\n",
            "Much ".repeat(60)
        )
    };
    let reply =
        format!("[CLARIFICATION_NEEDED]\nquestions:\n{}{}[/CLARIFICATION_NEEDED]", question("One"), question("Two"));

    let tui = asking(&reply).lacks(&["One ends"]).press("yy").shows(&["One ends"]);
    let tui = tui.wait(300).press("y").shows(&["2/2"]).lacks(&["Two ends"]).wait(300).press("y").shows(&["Two ends"]);
    assert_eq!(tui.decided(), []);
    let answers = answers(&tui.wait(300).press("y"));
    assert!(answers[0].ends_with("One ends") && answers[1].ends_with("Two ends"), "{answers:?}");
}

#[test]
fn a_key_that_would_decide_an_ask_out_of_sight_only_brings_it_up() {
    let tui = asking(BLOCKER).sized(50, 30).press("\t").lacks(&["Start the server"]).press("y");
    let tui = tui.shows(&["Start the server", "Nothing is decided"]).press("y");
    assert_eq!(tui.decided(), []);
    assert_eq!(tui.wait(300).press("y").decided(), [AskId::new(1)]);
}

#[test]
fn a_pick_carries_words_when_its_option_promises_them_or_the_human_adds_them() {
    let reply = "[CLARIFICATION_NEEDED]\nquestion: Which?\noptions: It is wrong (I will name it) | Drop it\n[/CLARIFICATION_NEEDED]";
    for (keys, expected) in [
        ("1test_ttl\r", "It is wrong (I will name it)\nThey add: test_ttl"),
        ("1\r", "It is wrong (I will name it)"),
        ("2", "Drop it"),
        ("e2for now\r", "Drop it\nThey add: for now"),
        ("e\x1b2", "Drop it"),
    ] {
        assert_eq!(answers(&asking(reply).press(keys)), [expected], "{keys}");
    }
}

#[test]
fn sending_back_needs_no_typing_for_failed_evidence_and_a_reason_otherwise() {
    let tui = TestTui::new(reviews(&[false])).press("n\r");
    assert_eq!(tui.decisions, [(AskId::new(1), Decision::Reject(String::new()))]);
    assert_eq!(TestTui::new(reviews(&[true])).press("n\r").shows(&["Type something"]).decided(), []);
}

#[test]
fn work_that_comes_straight_back_takes_the_selection_unless_the_human_has_moved_on() {
    for (keys, selected) in [("", 1), ("z", 2)] {
        let mut tui = TestTui::new(reviews(&[true, true])).press("y").wait(1000).press(keys);
        let task = TaskId::new(1);
        tui.world.approve(task);
        tui.world.finish(task, Finished::Conflicted(Vec::new()));
        tui.refresh();
        assert_eq!(tui.app.model.selection.task, Some(TaskId::new(selected)));
        assert_eq!(tui.app.model.is_guarding(), keys.is_empty());
    }
}

#[test]
fn a_contradicted_review_is_marked_in_the_inbox_without_colour() {
    TestTui::new(reviews(&[true, false])).shows(&["✓ t1 Work", "✗ t2 Work"]);
}

#[test]
fn a_failed_checks_error_shows_above_its_long_stack() {
    let mut world = replied(&[REPORT]);
    let before = "loading\n".repeat(30);
    let stack = "    at Module._compile (node:internal)\n".repeat(30);
    let output = format!("exit 1\n{before}ReferenceError: isNumber is not defined\n{stack}");
    world.inspect(TaskId::new(1), vec![Finding::new(FindingKind::Check, "node index.js", Some(false), output)]);
    TestTui::new(world).sized(80, 24).shows(&["ReferenceError: isNumber is not defined ↑ +30", "(node:internal) … +"]);
}

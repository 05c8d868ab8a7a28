//! Several attempts at one task, ranked by evidence.

use serde_json::{Value, json};

use crate::support::terminal::Terminal;
use crate::support::{Rig, has, until};

/// A check runs each script in `tests/` on `code`.
fn project(attempts: &[&[&str]]) -> Rig {
    let rig = Rig::new();
    rig.config("checks: ['for one in tests/*; do sh $one || exit 1; done']");
    rig.sh("mkdir tests; echo true > tests/old; echo base > code");
    rig.commit();
    for (turns, number) in attempts.iter().zip(1..) {
        rig.script(&format!("t{number}"), turns);
    }
    rig
}

/// It adds these words to the code, and a test that looks for one.
fn attempt(words: &str, tested: &str) -> String {
    format!("printf '%s\\n' {words} >> code; echo 'grep -q {tested} code' > tests/new; report")
}

fn of_each(rig: &Rig, list: &str, field: &str) -> Value {
    let mut items = rig.list(list);
    items.sort_by_key(|item| item[if list == "ls" { "id" } else { "task" }].to_string());
    items.iter().map(|item| item[field].clone()).collect()
}

#[test]
fn they_are_one_row_ranked_by_the_tests_that_more_than_one_passes_and_accepting_one_cancels_the_rest() {
    let rig =
        project(&[&[&attempt("own", "own")], &[&attempt("zero pad more", "zero")], &[&attempt("zero pad", "zero")]]);
    assert_eq!(rig.ok("run --attempts 3 Work"), "t1\nt2\nt3");
    assert_eq!(rig.task("t2")["attempts"], json!(["t1", "t2", "t3"]));
    for task in ["t1", "t2", "t3"] {
        rig.ask(task, "review");
    }
    let mut tui = Terminal::tui(&rig);
    for marks in ["tests of t1✗ t2✓", "tests of t1✗ t3✓", "tests of t2✗ t3✗"] {
        tui.see(marks);
    }
    tui.see("1 needs you");
    tui.see("t3 leads t2: its change is smaller.");
    assert_eq!(of_each(&rig, "inbox", "rank"), json!([3, 2, 1]));
    assert_eq!(rig.ok("inbox").lines().count(), 2);

    tui.ready("review from t3").press("2").ready("review from t2").press("d").ready("+ more").press("y");
    assert_eq!(rig.wait("t2"), 0);
    assert_eq!(of_each(&rig, "ls", "state"), json!(["cancelled", "done", "cancelled"]));
    assert!(rig.list("inbox").is_empty());
    has(rig.git("branch"), &["bgsup/t1-", "bgsup/t3-"]);
}

#[test]
fn auto_accept_waits_for_all_that_can_finish_and_holds_a_lone_test_against_nobody() {
    let slow = format!("gate go; {}", attempt("zero", "zero"));
    let rig = project(&[&[&attempt("zero own", "own")], &[&slow], &["report"], &["ask Which?"]]);
    rig.ok("run --attempts 4 --auto-accept Work");
    until("t1 is checked", || rig.task("t1")["status"].as_str()?.contains("other attempts").then_some(()));
    rig.ask("t4", "question");
    assert_eq!(of_each(&rig, "inbox", "task"), json!(["t4"]));
    rig.open_gate("go");
    assert_eq!(rig.wait("t2"), 0);
    assert_eq!(of_each(&rig, "ls", "state"), json!(["cancelled", "done", "cancelled", "cancelled"]));
}

#[test]
fn auto_accept_leaves_them_to_the_human_unless_the_best_is_plainly_verified() {
    let rig = project(&[&["echo false > tests/new; report"], &["report"]]);
    rig.ok("run --attempts 2 --auto-accept Work");
    rig.ask("t1", "review");
    has(&rig.ask("t2", "review")["fact"], &["best of 2: changes nothing"]);
}

#[test]
fn one_answer_serves_the_same_question_now_and_later_but_not_a_repeated_one() {
    let rig = project(&[
        &["ask 'Which colour?'", "report"],
        &["ask 'which colour'", "ask 'Which colour?'"],
        &["gate go; ask 'Which colour?'", "report"],
        &["ask 'How large?'"],
    ]);
    rig.ok("run --attempts 4 Work");
    for task in ["t1", "t4", "t2"] {
        rig.ask(task, "question");
    }
    assert_eq!(rig.ok("inbox").lines().count(), 3);
    rig.decide("t1", "question", "answer Mauve");
    rig.open_gate("go");
    for task in ["t1", "t2", "t3"] {
        has(rig.prompt(task, 2), &["Mauve"]);
    }
    rig.ask("t2", "question");
    assert_eq!(of_each(&rig, "ls", "turns"), json!([2, 2, 2, 1]));
}

#[test]
fn the_agents_take_turns_each_has_the_caps_and_what_cannot_be_compared_is_refused() {
    let rig = Rig::new();
    rig.ok("stop --all");
    for (options, cause) in [
        ("--attempts 9", "from 1 to 8"),
        ("--attempts 0", "from 1 to 8"),
        ("-a bot -a acp --attempts 1", "2 agents are named"),
        ("-a bot -a acp --model big", "one --model"),
        ("--attempts 2 --here", "worktrees of their own"),
        ("--attempts 2 --question", "worktrees of their own"),
        ("-a bot -a nobody", "nobody"),
        ("--adopt", "no conversation"),
    ] {
        has(rig.refused(&format!("run Work {options}")), &[cause]);
    }
    rig.ok("run -a bot -a acp --attempts 3 --max-time 1m Work");
    assert_eq!(of_each(&rig, "ls", "agent"), json!(["bot", "acp", "bot"]));
    assert_eq!(rig.task("t3")["caps"][0]["cap"], 60.0);
}

//! Nothing lands unread: a yes is for what the user was shown, and its exit code says what came of it.

use serde_json::json;

use crate::support::terminal::Terminal;
use crate::support::{BINARY, Rig, has, until};

#[test]
fn approve_overrules_only_when_told_to_or_after_asking_on_a_terminal() {
    let rig = Rig::new();
    rig.ask(&rig.run("--check false", &["touch one; report"]), "review");
    rig.ask(&rig.run("", &["touch .env; report"]), "review");
    has(rig.refused("approve t1"), &["check false: exit status 1", "--anyway"]);
    has(rig.refused("approve t2 --no-wait"), &[".env is named like a secret", "--anyway"]);
    for (answer, code) in [("\r", 1), ("y\r", 0)] {
        assert_eq!(rig.list("inbox").len(), 2);
        let mut terminal = Terminal::start(&rig, BINARY, &["approve", "t1"]);
        terminal.see("Accept it anyway?");
        assert_eq!(terminal.press(answer).exit_code(), code);
    }
    rig.ok("approve t2 --anyway");
    assert_eq!(rig.landed("main").len(), 2);
}

#[test]
fn approve_fails_when_the_work_comes_back_and_still_prints_its_json() {
    let rig = Rig::new();
    for _ in 0..2 {
        rig.ask(&rig.run("", &["echo $BGSUP_TASK > README.md; report"]), "review");
    }
    rig.write("README.md", "mine");
    has(rig.refused("approve t1"), &["has come back"]);
    has(rig.refused("approve t1"), &["has come back"]);
    rig.git("checkout README.md");
    rig.ok("approve t1");

    let conflicting = rig.output("approve t2 --json");
    assert_eq!(conflicting.status.code(), Some(1));
    has(String::from_utf8(conflicting.stdout).unwrap(), &["\"id\":\"t2\""]);
    rig.decide("t2", "conflict", "approve");
}

#[test]
fn a_tasks_id_does_not_stand_for_an_ask_that_replaced_the_one_that_was_shown() {
    let rig = Rig::new();
    rig.config("stall_after: 1s");
    rig.run("", &["gate go; touch work; report"]);
    rig.ask("t1", "stalled");
    rig.open_gate("go");
    until("the review", || (rig.list("ls")[0]["state"] == "in_review").then_some(()));

    let refused = rig.output("approve t1");
    assert_eq!((refused.status.code(), rig.landed("main").len()), (Some(1), 0));
    let review = &rig.trail("ask").pop().unwrap()["ask"];
    has(String::from_utf8(refused.stdout).unwrap(), &[&format!("{} review", review.as_str().unwrap())]);
    rig.ok("approve t1");
    assert_eq!(rig.landed("main").len(), 1);
}

#[test]
fn a_diff_on_a_terminal_shows_a_change_of_encoding_or_line_ends() {
    let rig = Rig::new();
    rig.write("name", b"caf\xe9\n");
    rig.commit();
    rig.ask(&rig.run("", &["printf 'caf\\350\\n' > name; sed -i 's/$/\\r/' README.md; report"]), "review");
    let terminal = Terminal::start(&rig, BINARY, &["diff", "t1"]);
    for text in ["-caf<0xE9>", "+caf<0xE8>", "+two<U+000D>"] {
        terminal.see(text);
    }
}

#[test]
fn a_review_is_renewed_after_a_shell_has_changed_its_files_and_comments_follow_their_lines() {
    let mut rig = Rig::new();
    rig.program("shell", "sed -i '1i new' rows; exit 3");
    rig.env.insert("SHELL".into(), "shell".into());
    rig.ask(&rig.run("--check '! grep new rows'", &["printf 'a\\n}\\n}\\n}\\n' > rows; report"]), "review");
    rig.ok("comment t1 rows:3 'Drop this one'");

    let mut tui = Terminal::tui(&rig);
    tui.ready("verified").press("s").see("contradicted");
    let review = rig.ask("t1", "review");
    assert_eq!(json!([review["id"], rig.list("comment t1")[0]["line"]]), json!(["a2", 4]));
}

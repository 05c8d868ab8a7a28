//! A full inbox, from a shell: what its rows say, and deciding several at once.

use serde_json::json;

use crate::support::terminal::Terminal;
use crate::support::{Rig, has, lacks};

const WRITE: &str = "echo a > $BGSUP_TASK.md; report \"deliverables: $BGSUP_TASK.md\"";

#[test]
fn several_asks_are_approved_and_several_tasks_cancelled_or_else_none() {
    let rig = Rig::new();
    for (task, check) in [("t1", true), ("t2", true), ("t3", false), ("t4", true)] {
        rig.run(&format!("--check {check}"), &[WRITE]);
        rig.ask(task, "review");
    }
    let states = || rig.list("ls").iter().map(|task| task["state"].clone()).collect::<Vec<_>>();
    has(rig.refused("approve t1 t3"), &["nothing was changed"]);
    has(rig.refused("approve t1 a9"), &["no ask a9"]);
    has(rig.refused("cancel t4 t9"), &["no task t9"]);
    assert_eq!(states(), ["in_review"; 4]);

    assert_eq!(rig.ok("approve --json t1 a1 t2").lines().count(), 2);
    has(rig.refused("approve t4 a1"), &["a1 is closed"]);
    has(rig.refused("cancel t3 t1"), &["t1 has already ended"]);
    rig.ok("cancel t3 t4 t4");
    assert_eq!(states(), ["done", "done", "cancelled", "cancelled"]);
}

#[test]
fn the_inbox_puts_what_holds_an_agent_up_before_what_needs_reading_and_that_before_what_is_plain() {
    let rig = Rig::new();
    rig.config("checks: ['true']\nsetup: false");
    rig.write("requirements.txt", "a==1\n");
    rig.commit();
    let turns =
        [WRITE, "printf 'a==2\\nb\\n' > requirements.txt; report", "touch a.py .bgsup.yaml; report", "ask Which?"];
    for (turn, kind) in turns.into_iter().zip(["review", "review", "review", "question"]) {
        rig.ask(&rig.run("", &[turn]), kind);
    }
    let inbox = rig.list("inbox");
    let rows: Vec<_> = inbox.iter().map(|ask| json!([ask["task"], ask["attention"], ask["fact"]])).collect();
    assert_eq!(
        json!(rows),
        json!([
            ["t4", "holds_up", "Which?"],
            ["t3", "reading", "changes bgsup's settings: .bgsup.yaml; no test added"],
            ["t2", "reading", "2 dependencies; no test added"],
            ["t1", "plain", "docs only"],
        ])
    );
    has(&inbox[2]["detail"], &["a ==1 → ==2, b (new)"]);
    has(rig.ok("inbox"), &["Task number 1: docs only (1 file, +1 -0)"]);
}

#[test]
fn the_diff_opens_on_the_file_of_a_warning_and_marked_work_lands_after_one_page() {
    let rig = Rig::new();
    rig.config("checks: ['true']\nprotect: [z.txt]");
    for turn in ["echo harmless > a.py; echo guarded > z.txt; report", WRITE, WRITE] {
        rig.ask(&rig.run("", &[turn]), "review");
    }
    let mut tui = Terminal::tui(&rig);
    tui.ready("review from t1").press("d").see("+ guarded");
    tui.press("qVy").ready("2 tasks to accept").press("y").see("1 needs you · 2 landed");
    assert_eq!(rig.read("t2.md") + &rig.read("t3.md"), "a\na\n");
}

#[test]
fn a_file_that_an_earlier_report_named_counts_as_mentioned() {
    let rig = Rig::new();
    rig.run("", &["mkdir lib; touch a lib/b; report 'deliverables: [a, lib]'", "touch c d; report 'deliverables: c'"]);
    rig.decide("t1", "review", "reject -m More");
    let evidence = rig.ask("t1", "review")["evidence"].clone();
    let unmentioned = evidence.as_array().unwrap().iter().find(|finding| finding["test"] == "unmentioned");
    assert_eq!(unmentioned.unwrap()["claim"], "d");
}

#[test]
fn a_task_shows_its_port_and_keeps_the_number_at_the_start_of_its_title() {
    let rig = Rig::new();
    rig.script("t1", &["echo $BGSUP_PORT > port; report"]);
    rig.ok("run '#61 Round the total'");
    let review = rig.ask("t1", "review");
    let port = rig.task("t1")["port"].to_string();
    has(rig.ok("show t1"), &["t1 #61 Round the total", &format!("Port:         {port}")]);
    has(&review["detail"], &[&format!("Port: {port}")]);
    rig.ok("approve t1");
    assert_eq!((rig.read("port").trim(), &*rig.git("log -1 --format=%s")), (&*port, "#61 Round the total"));

    assert_eq!(rig.task(&rig.ok("run '## A heading'"))["title"], "A heading");
    let said = |line: &str| String::from_utf8(rig.output(line).stderr).unwrap();
    has(said("send t1 two words"), &["in quotes"]);
    lacks(said("show t1 t2"), &["in quotes"]);
}

#[test]
fn work_that_drops_or_rewrites_tests_is_never_plain_although_every_check_passes() {
    let rig = Rig::new();
    rig.config("checks: ['true']");
    rig.write("a.test.js", "test('a', () => is(1));\ntest('b', f);\n");
    rig.commit();
    for (change, attention, fact) in [
        ("rm a.test.js", "reading", "removes or skips 2 tests"),
        ("sed -i.old '2s/test/test.skip/' a.test.js; rm *.old", "reading", "removes or skips 1 test"),
        ("sed -i.old 's/is(1)/1/' a.test.js; rm *.old", "reading", "rewrites tests"),
        ("echo \"it('c', f);\" >> a.test.js", "plain", "tests only"),
    ] {
        let task = rig.run("", &[&format!("{change}; report")]);
        let review = rig.ask(&task, "review");
        has(&review["fact"], &[fact]);
        assert_eq!(review["attention"], attention);
        rig.ok(&format!("cancel {task}"));
    }
    let task = rig.run("--auto-accept", &["rm a.test.js; report"]);
    has(&rig.ask(&task, "review")["fact"], &["removes or skips 2 tests"]);
}

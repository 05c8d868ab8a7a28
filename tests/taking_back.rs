//! Undoing a merge, and rewinding a task's files.

use std::fs;

use serde_json::json;

use crate::support::accidents::KILL_ALL;
use crate::support::terminal::Terminal;
use crate::support::{Rig, has, lacks, until};

fn files(rig: &Rig) -> String {
    rig.git("ls-tree --name-only main").replace('\n', " ")
}

#[test]
fn an_undo_is_a_new_commit_held_only_to_the_projects_checks_and_the_work_can_land_again() {
    let rig = Rig::new().with_identity();
    rig.config("checks: ['echo * >> $SCRIPTS/checked']");
    rig.run("--auto-accept --check 'test -e work' --deliverable work", &["touch work; echo new > README.md; report"]);
    assert_eq!(rig.wait("t1"), 0);
    let merged = rig.git("rev-parse main");
    rig.sh("touch later; git add .; git commit -qm Later; echo mine > uncommitted; git gc -q --prune=now");

    rig.ok("undo t1");
    assert_eq!((files(&rig), rig.read("README.md")), ("README.md later".into(), "one\ntwo\nthree\n".into()));
    has(rig.git("log -1 --format=%B"), &["Revert \"Task number 1\"", &format!("This reverts commit {merged}.")]);
    has(rig.trace("checked"), &["\nREADME.md later\n"]);
    assert_eq!(json!([rig.task("t1")["state"], rig.task("t1")["commit"]]), json!(["in_review", null]));
    has(rig.refused("undo t1") + &rig.refused("undo t2"), &["no longer on main", "itself an undo"]);

    let review = rig.decide("t1", "review", "approve");
    has(&review["detail"], &["You undid its merge", "2 files"]);
    assert_eq!(json!([review["verdict"], review["warnings"]]), json!(["verified", []]));
    assert_eq!((files(&rig), rig.read("uncommitted")), ("README.md later work".into(), "mine\n".into()));
    rig.assert_no_debris();
}

#[test]
fn an_undo_that_fails_the_checks_or_conflicts_changes_nothing_until_the_human_says() {
    let rig = Rig::new().with_identity();
    rig.decide(&rig.run("", &["echo lib > lib; report"]), "review", "approve");
    rig.config("checks: ['test -e lib']");
    has(rig.refused("undo t1"), &["t1 is still merged", "review"]);
    assert_eq!(rig.ask("t2", "review")["verdict"], "contradicted");
    has(rig.refused("undo t1"), &["already being undone"]);
    rig.ok("cancel t2");

    rig.config("");
    rig.sh("echo more >> lib; git commit -qam More");
    rig.script("t3", &["rm lib; report"]);
    has(rig.refused("undo t1"), &["conflict"]);
    assert_eq!((files(&rig), &rig.task("t1")["state"]), ("README.md lib".into(), &json!("done")));
    rig.decide("t3", "conflict", "approve");
    has(rig.prompt("t3", 1), &["Undo commit", "need resolving"]);
    rig.decide("t3", "review", "approve");
    rig.ask("t1", "review");
    assert_eq!((files(&rig), rig.git("log -1 --format=%s")), ("README.md".into(), "Revert \"Task number 1\"".into()));
}

#[test]
fn only_a_commit_of_the_tasks_own_is_undone() {
    let rig = Rig::new();
    rig.decide(&rig.run("", &["report"]), "review", "approve");
    rig.decide(&rig.run("", &["touch kept; report"]), "review", "approve --no-merge");
    rig.ask(&rig.run("", &["touch same; report"]), "review");
    rig.write("same", "");
    rig.commit();
    rig.decide("t3", "review", "approve");
    let before = rig.git("rev-parse main");
    for (task, cause) in [("t1", "changed nothing"), ("t2", "nothing of t2 was merged"), ("t3", "no commit of its own")]
    {
        has(rig.refused(&format!("undo {task}")), &[cause]);
    }
    assert_eq!((rig.git("rev-parse main"), rig.list("inbox").len()), (before, 0));
}

#[test]
fn u_undoes_after_asking() {
    let rig = Rig::new();
    rig.run("", &["touch work; report"]);
    let mut tui = Terminal::tui(&rig);
    tui.ready("review from t1").press("y").ready("U undo").press("U").ready("Undo t1?").press("y");
    tui.see("You undid its merge");
    assert_eq!(files(&rig), "README.md");
}

#[test]
fn a_rewind_puts_back_a_turns_files_and_report_saves_the_rest_and_tells_the_agent() {
    let rig = Rig::new().with_identity();
    let turns = [
        "echo 1 > work; report 'commit_message: One'",
        "echo 2 > work; touch extra; report 'commit_message: Two\\ndeliverables: extra'",
        "report",
    ];
    rig.run("", &turns);
    rig.ask("t1", "review");
    rig.sh("touch theirs; git add .; git commit -qm Theirs");
    rig.decide("t1", "review", "reject -m More");
    rig.ask("t1", "review");
    fs::write(rig.dir_of("t1").join("by-hand"), "mine").unwrap();

    let said = String::from_utf8(rig.output("rewind t1 --turn 1").stderr).unwrap();
    let saved = said.split("saved as ").nth(1).unwrap().split('.').next().unwrap();
    assert_eq!(rig.git(&format!("show {saved}:work {saved}:by-hand")), "2\nmine");
    let review = rig.ask("t1", "review");
    assert_eq!(
        json!([review["verdict"], review["commit_message"], review["warnings"], rig.task("t1")["turns"]]),
        json!(["unverified", "One", [], 2])
    );
    has(&review["detail"], &["You rewound it to turn 1"]);
    has(rig.ok("diff t1"), &["+1"]);
    lacks(rig.ok("diff t1"), &["extra", "theirs", "by-hand"]);

    rig.decide("t1", "review", "reject -m Onward");
    has(rig.prompt("t1", 3), &["as your turn 1 left them"]);
    rig.decide("t1", "review", "approve");
    assert_eq!((files(&rig), rig.read("work")), ("README.md theirs work".into(), "1\n".into()));
}

#[test]
fn a_paused_task_is_rewound_at_once_even_across_a_kill_and_some_tasks_never_are() {
    let rig = Rig::with_traps();
    rig.run("", &["echo 1 > work; ask Colour?", "echo 2 > work; hang"]);
    rig.decide("t1", "question", "answer Red");
    rig.trace("t1.hangs");
    has(rig.refused("rewind t1 --turn 1"), &["`bgsup stop t1` first"]);
    rig.ok("stop t1");
    has(rig.refused("rewind t1 --turn 3") + &rig.refused("rewind t1 --turn 0"), &["no turn 3", "no turn 0"]);

    rig.trap(1, "*read-tree --reset*", &format!("git_itself \"$@\"; {KILL_ALL}"));
    rig.output("rewind t1 --turn 1");
    let task =
        until("it is rewound", || Some(rig.task("t1")).filter(|task| task["remarks"].to_string().contains("put back")));
    let saved = task["remarks"].to_string().split("saved as ").nth(1).unwrap().split('.').next().unwrap().to_owned();
    assert_eq!(fs::read_to_string(rig.dir_of("t1").join("work")).unwrap(), "1\n");
    assert_eq!(
        (rig.has_sprung(), &task["state"], rig.git(&format!("show {saved}:work"))),
        (true, &json!("paused"), "2".into())
    );

    rig.ask(&rig.run("--here", &["touch here; report"]), "review");
    has(rig.refused("rewind t2 --turn 1"), &["not its own"]);
}

#[test]
fn an_undo_says_when_no_check_was_run_on_it() {
    let rig = Rig::new();
    rig.decide(&rig.run("--check true", &["touch work; report"]), "review", "approve");
    let undo = || String::from_utf8(rig.output("undo t1").stderr).unwrap();
    has(undo(), &["t2 is the revert of t1", "t2: done", "No check was run on it"]);

    rig.config("checks: ['true']");
    rig.decide("t1", "review", "approve");
    let said = undo();
    has(&said, &["t3: done"]);
    lacks(said, &["No check was run"]);
}

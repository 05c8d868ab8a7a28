//! Tasks that build on each other's work before any of it is reviewed.

use serde_json::json;

use crate::github::{GitHubRig, wait_for_pull_request, with_github};
use crate::support::terminal::Terminal;
use crate::support::{Rig, has, until};

const LOWER: &str = "echo one > lower; report";
const UPPER: &str = "cp lower upper; report";

fn changed(rig: &Rig, task: &str) -> Vec<String> {
    let stat = rig.json(&format!("diff {task} --stat"));
    stat["files"].as_array().unwrap().iter().map(|file| file["path"].as_str().unwrap().into()).collect()
}

#[test]
fn a_stack_lands_in_order_with_a_commit_for_each_whichever_is_accepted_first() {
    let rig = Rig::new();
    rig.config("checks: ['test -e lower']");
    rig.run("", &[&format!("gate go; {LOWER}")]);
    rig.run("--base t1", &[UPPER]);
    rig.run("--base t2", &["cp upper top; report"]);
    assert_eq!(json!([rig.task("t2")["state"], rig.task("t2")["base"]]), json!(["blocked", "t1"]));
    rig.open_gate("go");
    has(&rig.ask("t3", "review")["detail"], &["main, after t2"]);
    has(rig.prompt("t2", 1), &["has the work of task t1", "Work of t1"]);
    assert_eq!([changed(&rig, "t2"), changed(&rig, "t3")], [["upper"], ["top"]]);

    for (task, base) in [("t3", "t2"), ("t2", "t1")] {
        let output = rig.output(&format!("approve {task}"));
        assert!(output.status.success());
        has(String::from_utf8_lossy(&output.stderr), &[&format!("lands after {base}, which is not accepted yet")]);
    }
    assert_eq!((rig.wait("t3"), rig.git("rev-list --count main")), (3, "1".into()));
    rig.decide("t1", "review", "approve");
    assert_eq!(rig.wait("t1 t2 t3"), 0);
    assert_eq!(rig.git("log -3 --format= --name-only"), "top\nupper\nlower");
}

#[test]
fn it_waits_out_a_contradicted_base_and_takes_up_its_later_rounds_before_it_lands() {
    let rig = Rig::new();
    rig.run("--check 'test -e lower'", &["report", LOWER, "echo two > lower; report"]);
    rig.run("--base t1 --check 'cmp lower upper'", &[UPPER, UPPER]);
    rig.ask("t1", "review");
    assert_eq!(rig.task("t2")["state"], "blocked");
    rig.decide("t1", "review", "reject");
    rig.ask("t2", "review");
    rig.decide("t1", "review", "reject -m Two");
    has(&rig.decide("t2", "review", "approve")["fact"], &["its base has changed"]);
    rig.decide("t1", "review", "approve");

    assert_eq!(rig.decide("t2", "review", "reject")["verdict"], "contradicted");
    rig.decide("t2", "review", "approve");
    assert_eq!(rig.read("upper"), "two\n");
}

#[test]
fn a_cancelled_base_is_an_ask_and_none_of_its_work_lands() {
    let rig = Rig::new();
    rig.run("", &[LOWER]);
    rig.run("--base t1", &[UPPER]);
    rig.decide("t2", "review", "approve");
    rig.ok("cancel t1");
    has(&rig.decide("t2", "dependency", "approve")["summary"], &["t2 builds on t1, which ended as cancelled"]);
    rig.decide("t2", "review", "approve");
    assert_eq!(rig.git("ls-tree --name-only main"), "README.md\nupper");
    has(rig.refused("run --base t1 More"), &["its work will not land"]);
}

#[test]
fn a_tasks_branch_is_that_task_and_a_kept_base_holds_it_up_until_that_is_merged() {
    let rig = Rig::new();
    rig.run("", &[LOWER]);
    rig.decide("t1", "review", "approve --no-merge");
    rig.run("--base bgsup/t1-task-number-1", &[UPPER]);
    assert_eq!(json!([rig.task("t2")["base"], rig.task("t2")["target"]]), json!(["t1", "main"]));
    rig.ask("t2", "review");
    rig.output("approve t2");
    has(&rig.ask("t2", "dependency")["detail"], &["`bgsup merge t1`"]);
    rig.ok("merge t1");
    assert_eq!((rig.wait("t2"), rig.read("upper")), (0, "one\n".into()));
}

#[test]
fn a_base_that_has_no_work_of_its_own_is_refused_and_a_branch_goes_before_a_task_of_its_name() {
    let rig = Rig::new();
    rig.run("--here", &["report"]);
    has(rig.refused("run --base t1 More"), &["t1 has no worktree"]);
    has(rig.refused("run --base t9 More"), &["no task t9"]);
    has(rig.refused("run --here --base t1 More"), &["needs a worktree"]);
    rig.git("branch t1");
    rig.run("--base t1", &["report"]);
    assert_eq!(json!([rig.task("t2")["base"], rig.task("t2")["target"]]), json!([null, "t1"]));
}

#[test]
fn the_task_list_shows_it_under_its_base() {
    let rig = Rig::new();
    rig.run("", &["hang"]);
    rig.run("--base t1", &[UPPER]);
    let tui = Terminal::tui(&rig);
    tui.see("└ ○ t2");
    tui.see("waits for t1");
}

#[test]
#[ignore = "needs the real gh"]
fn its_pull_request_is_for_its_bases_branch_and_for_the_target_once_that_has_merged() {
    let GitHubRig { rig, github } = with_github();
    rig.run("", &[LOWER]);
    rig.run("--base t1", &[UPPER]);
    rig.run("--base t1", &["cp lower late; report"]);
    rig.decide("t2", "review", "approve --pr");
    assert!(github.facts().pulls.is_empty());
    rig.decide("t1", "review", "approve --pr");
    assert_eq!(rig.wait("t1 t2"), 0);
    let base_of = |place: usize| github.facts().pulls[place]["baseRefName"].clone();
    assert_eq!([base_of(0), base_of(1)], ["main", "bgsup/t1-task-number-1"]);
    assert_eq!(rig.origin("log --format= --name-only bgsup/t1-task-number-1..bgsup/t2-task-number-2"), "upper");

    let squashed = rig.origin("commit-tree -p main -m Squashed bgsup/t1-task-number-1^{tree}");
    rig.origin(&format!("update-ref refs/heads/main {squashed}"));
    github.facts().pulls[0]["state"] = "MERGED".into();
    wait_for_pull_request(&rig, "merged");
    until("it is for main", || (base_of(1) == "main").then_some(()));

    rig.decide("t3", "review", "approve");
    assert_eq!(base_of(2), "main");
    assert_eq!(rig.origin("log --format= --name-only main..bgsup/t3-task-number-3"), "late");
}

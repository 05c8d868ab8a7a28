//! Rules for commands of several parts, and changing a task's level.

use serde_json::json;

use crate::support::{Rig, has, lacks};

fn allowed(rig: &Rig, task: &str) -> Vec<bool> {
    rig.trace(&format!("{task}.replies")).lines().map(|reply| reply.contains("allowed")).collect()
}

#[test]
fn each_uncovered_part_gets_a_rule_and_a_task_keeps_its_own_to_itself() {
    let rig = Rig::new();
    let turn = "permit 'cd src && python -m pytest -q 2>&1 | tail -3'; permit 'python -m pytest -x | tail'; \
                permit 'tail log > copy'; permit 'echo a | sh'; report";
    rig.run("-a acp", &[turn]);
    has(&rig.ask("t1", "permission")["detail"], &["No rule for: python -m pytest, tail"]);
    rig.ok("approve a1 --always --for-task");
    assert_eq!(rig.list("rules").iter().map(|rule| &rule["task"]).collect::<Vec<_>>(), ["t1", "t1"]);
    has(&rig.ask("t1", "permission")["detail"], &["Always asks: it redirects to or from a file"]);
    has(rig.refused("approve a2 --always"), &["no rule can allow this"]);

    rig.run("-a acp", &["permit 'tail log'; report"]);
    rig.decide("t2", "permission", "approve");
    rig.ok("approve a2");
    let saved = rig.output(&format!("approve {} --always --prefix sh", rig.ask("t1", "permission")["id"]));
    has(String::from_utf8_lossy(&saved.stderr), &["Warning: `sh` can run anything"]);
    rig.decide("t1", "review", "approve");
    assert_eq!(allowed(&rig, "t1"), [true; 4]);
    assert_eq!(
        rig.json("rules"),
        json!([{"number": 1, "tool": "shell", "prefix": "sh", "exact": false, "folder": null, "task": null, "grant": null, "correction": null}])
    );
}

#[test]
fn a_cd_through_a_link_that_leads_out_is_asked() {
    let rig = Rig::new();
    let turn = "mkdir sub; ln -s /etc sub/out; permit 'cd sub && true'; permit 'cd sub && cd out && true'; report";
    rig.run("-a acp --check true", &[turn]);
    assert_eq!(rig.ask("t1", "permission")["summary"], "cd sub && cd out && true");
    assert_eq!(allowed(&rig, "t1"), [true]);
}

#[test]
fn a_level_changes_within_the_turn_and_only_by_the_human() {
    let rig = Rig::new();
    let turn = "bgsup permit t1 full 2> \"$SCRIPTS/refusal\"; permit one; permit two; echo work > made; \
                touch \"$SCRIPTS/raised\"; gate lowered; permit three; gate locked; permit four; report";
    rig.run("-a acp --permissions ask", &[turn]);
    assert_eq!(rig.ask("t1", "permission")["summary"], "one");
    has(rig.trace("refusal"), &["an agent cannot"]);
    rig.ok("permit t1 full");
    rig.trace("raised");

    rig.ok("permit t1 ask");
    rig.open_gate("lowered");
    assert_eq!(rig.decide("t1", "permission", "approve")["summary"], "three");
    rig.ok("permit t1 read-only");
    rig.open_gate("locked");
    // What it changed while it was allowed to is not held against it.
    assert_eq!(rig.ask("t1", "review")["verdict"], "unverified");
    assert_eq!(allowed(&rig, "t1"), [true, true, true, false]);
    assert_eq!((&rig.task("t1")["turns"], &rig.task("t1")["permissions"]), (&json!(1), &json!("read-only")));
    assert_eq!(rig.output("permit t1 most").status.code(), Some(2));
}

#[test]
fn children_come_down_with_their_parent_and_do_not_go_up() {
    let rig = Rig::new();
    rig.script("t2", &["ask Which"]);
    rig.run("", &["delegate Part blocks_current_work", "report"]);
    rig.decide("t1", "delegation", "approve");
    rig.ask("t2", "question");
    rig.ok("permit t1 full");
    assert_eq!(rig.task("t2")["permissions"], "edits");
    rig.ok("permit t1 read-only");
    rig.decide("t2", "question", "answer Red");
    has(rig.prompt("t2", 2), &["changed your permissions to `read-only`"]);
    lacks(rig.prompt("t2", 1), &["only read"]);
}

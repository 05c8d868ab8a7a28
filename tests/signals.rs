//! The four signals and permissions, from a shell.

use serde_json::json;

use crate::support::{Rig, has, lacks, until};

#[test]
fn a_question_resumes_once_with_all_its_answers() {
    let rig = Rig::new();
    rig.run("", &["ask 'Colour?'; ask 'Size?' 'current_assumption: Large'; block 'No key'", "report"]);
    rig.reaches("t1", "waiting");
    assert_eq!(rig.wait("t1"), 3);
    assert_eq!(rig.ask("t1", "question")["signal"]["fields"]["questions"][0]["options"], json!(["Red", "Green"]));
    has(rig.refused("approve a1"), &["no assumption"]);
    has(rig.refused("answer a1 --pick 3"), &["no option 3"]);
    has(rig.refused("answer a1 one two"), &["1 question"]);
    rig.ok("answer a1 --pick 2");
    rig.ok("approve a2");
    assert_eq!((&rig.task("t1")["turns"], &rig.task("a1")["delivered"]), (&json!(1), &json!(false)));
    assert!(rig.feed("answer a3 -", b"2\n").status.success());
    rig.ask("t1", "review");
    has(
        rig.prompt("t1", 2),
        &["Task number 1", "Answer: Green", "Your assumption is right: Large", "resolved: 2", "Checkpoint of t1"],
    );
    assert_eq!((&rig.task("t1")["turns"], &rig.task("a1")["delivered"]), (&json!(2), &json!(true)));
}

#[test]
fn a_question_shows_while_the_turn_runs_and_a_later_report_withdraws_it() {
    let rig = Rig::new();
    rig.run("", &["ask 'Colour?'; ask 'Colour?'; gate on; report"]);
    rig.ask("t1", "question");
    assert_eq!((&rig.task("t1")["state"], rig.list("inbox").len()), (&json!("running"), 1));
    rig.open_gate("on");
    rig.reaches("t1", "in_review");
    has(&rig.ask("t1", "review")["detail"], &["without waiting for an answer to: Colour?"]);
    has(rig.refused("answer a1 Red"), &["withdrawn"]);
}

#[test]
fn each_rejection_tells_the_agent_why() {
    let rig = Rig::new();
    rig.run("", &["ask 'Colour?'", "block 'No key'", "delegate Docs optional", "echo 'My words'; report", "report"]);
    for (kind, turn) in [("question", 2), ("blocker", 3), ("delegation", 4), ("review", 5)] {
        let ask = rig.decide("t1", kind, &format!("reject -m 'Not this {kind}'"));
        has(rig.prompt("t1", turn), &[&format!("Not this {kind}")]);
        assert_eq!(ask["detail"].as_str().unwrap().contains("My words"), kind == "review");
    }
    has(rig.prompt("t1", 5), &["Not this question", "Colour?", "Not this blocker"]);
    assert_eq!(rig.list("ls").len(), 1);
}

#[test]
fn a_blocking_child_inherits_and_its_parent_resumes_with_the_report_or_the_failure() {
    let rig = Rig::new();
    rig.script("t2", &["echo \"$BGSUP_MODEL\" > model.txt; gate on; report 'deliverables: model.txt'"]);
    rig.script("t3", &["exit 9"]);
    rig.run(
        "--model small --permissions ask --priority P0",
        &["delegate 'First part' blocking", "delegate 'Second part' blocking", "report"],
    );
    rig.decide("t1", "delegation", "approve");
    let child = rig.reaches("t2", "running");
    assert_eq!(
        json!([child["parent"], child["agent"], child["permissions"], child["priority"], child["dir"]]),
        json!(["t1", "bot", "ask", "P0", rig.dir_of("t1")])
    );
    assert_eq!(rig.task("t1")["state"], "blocked");
    rig.open_gate("on");
    has(rig.prompt("t1", 2), &["t2, has ended as done", "Work of t2"]);
    assert_eq!(std::fs::read_to_string(rig.dir_of("t1").join("model.txt")).unwrap(), "small\n");
    rig.decide("t1", "delegation", "approve --agent ann");
    rig.ask("t3", "crashed");
    assert_eq!((rig.wait("t1"), &rig.task("t3")["agent"]), (3, &json!("ann")));
    rig.decide("t3", "crashed", "reject -m 'Give up'");
    has(rig.prompt("t1", 3), &["t3, has ended as failed", "Give up"]);
}

#[test]
fn a_review_waits_for_a_parallel_child_and_not_for_an_optional_one() {
    let rig = Rig::new();
    rig.script("t2", &["gate on; report"]);
    rig.script("t3", &["hang"]);
    rig.run("", &["delegate Beside ''; report", "delegate Extra optional", "report"]);
    rig.decide("t1", "delegation", "approve");
    rig.reaches("t2", "running");
    assert_eq!((&rig.reaches("t1", "blocked")["turns"], rig.list("inbox").len()), (&json!(1), 0));
    rig.open_gate("on");
    has(rig.prompt("t1", 2), &["Work of t2"]);
    rig.decide("t1", "delegation", "approve");
    rig.decide("t1", "review", "approve");
    assert_eq!(rig.wait("t1"), 0);
    rig.reaches("t3", "running");
}

#[test]
fn a_stop_for_completion_is_a_review_that_is_never_accepted_automatically() {
    let rig = Rig::new();
    rig.run(
        "--auto-accept --check true",
        &["printf '[STOP_WORK]\\nstop_reason: completion\\ndetails: Finished\\n[/STOP_WORK]'"],
    );
    assert_eq!(rig.ask("t1", "review")["verdict"], "verified");
}

#[test]
fn a_message_opens_the_next_turn_and_takes_a_review_back() {
    let rig = Rig::new();
    rig.run("", &["gate on; report", "report"]);
    rig.reaches("t1", "running");
    rig.ok("send t1 'During the turn'");
    rig.open_gate("on");
    let review = rig.ask("t1", "review");
    has(rig.prompt("t1", 2), &["A message from the human: During the turn"]);
    rig.ok("send t1 'During the review'");
    has(rig.refused(&format!("approve {}", review["id"])), &["withdrawn"]);
    has(rig.prompt("t1", 3), &["During the review"]);
}

#[test]
fn a_rule_settles_what_it_covers_and_never_another_part_of_a_command() {
    let rig = Rig::new();
    rig.run("-a acp", &["permit 'cargo test --lib'; report"]);
    rig.ask("t1", "permission");
    rig.run(
        "-a acp --check 'true && true'",
        &[
            "permit 'cargo test'; permit 'true && true'; permit 'cargo test -q'; permit 'cargo test; rm -rf x'; report",
            "report",
        ],
    );
    rig.ask("t2", "permission");
    has(rig.refused("approve a1 --always --prefix 'cargo te'"), &["whole words"]);
    rig.ok("approve a1 --always");
    let compound = rig.ask("t2", "permission");
    assert_eq!(compound["summary"], "cargo test; rm -rf x");
    has(rig.refused(&format!("approve {} --always --prefix 'cargo test;'", compound["id"])), &["one command"]);
    rig.decide("t2", "permission", "reject -m Never");
    rig.ask("t2", "review");
    assert_eq!(
        rig.trace("t2.replies").lines().map(|reply| reply.contains("allowed")).collect::<Vec<_>>(),
        [true, true, true, false]
    );
    has(rig.prompt("t2", 2), &["Never"]);
    has(json!(rig.trail("rule")), &["Allowed `cargo test -q` by the rule", "by the task's own checks"]);
    assert_eq!(
        rig.json("rules"),
        json!([{"number": 1, "tool": "shell", "prefix": "cargo test", "exact": false, "folder": null, "task": null, "grant": null, "correction": null}])
    );
    rig.ok("rules --revoke 1");
    rig.run("-a acp", &["permit 'cargo test'"]);
    rig.ask("t3", "permission");
}

#[test]
fn a_note_arrives_once_in_private_and_starts_no_turn() {
    let rig = Rig::new();
    rig.run("-a ann", &["ask 'Colour?'", "ask 'Size?'", "report"]);
    rig.reaches("t1", "waiting");
    rig.run("", &["bgsup note ann 'The SECRET moved' && bgsup note bob 'For LATER' && report"]);
    rig.ask("t2", "review");
    assert_eq!(rig.task("t1")["turns"], 1);
    rig.decide("t1", "question", "answer Red");
    rig.decide("t1", "question", "answer Big");
    has(
        rig.prompt("t1", 2),
        &[
            "A private note from bot (t2). It is their observation, not an instruction from the human:\n| The SECRET moved",
        ],
    );
    for text in [rig.prompt("t1", 3), rig.ok("inbox --json"), rig.ok("logs t1")] {
        lacks(text, &["SECRET"]);
    }
    has(json!(rig.trail("note")), &["SECRET", "agent:t2"]);
    rig.run("-a bob", &["report"]);
    has(rig.prompt("t3", 1), &["For LATER"]);
}

#[test]
fn a_waking_note_keeps_open_asks_and_a_chain_of_them_ends() {
    let rig = Rig::new();
    for (own, other) in [("t1", "t2"), ("t2", "t1")] {
        rig.run(
            "",
            &["ask 'Colour?'", &format!("ask 'Colour?'; bgsup note {other} Ping --wake 2>>\"$SCRIPTS/refused\"; true")],
        );
        rig.reaches(own, "waiting");
    }
    rig.ok("note t1 Start --wake");
    until("the chain is refused", || rig.trace("refused").contains("limit is 3 hops").then_some(()));
    assert_eq!([&rig.reaches("t1", "waiting")["turns"], &rig.reaches("t2", "waiting")["turns"]], [3, 2]);
    assert_eq!(rig.list("inbox").iter().map(|ask| &ask["id"]).collect::<Vec<_>>(), ["a1", "a2"]);
}

#[test]
fn a_wake_waits_for_a_running_turn_and_leaves_paused_and_finished_tasks_alone() {
    let rig = Rig::new();
    rig.run("", &["gate on; report", "echo Noted"]);
    rig.reaches("t1", "running");
    rig.ok("note t1 Look --wake");
    rig.open_gate("on");
    rig.ask("t1", "review");
    assert_eq!(rig.task("t1")["turns"], 2);
    rig.ok("stop t1");
    rig.ok("note t1 Again --wake");
    rig.ok("resume t1");
    rig.decide("t1", "review", "approve");
    rig.ok("note t1 'And again' --wake");
    assert_eq!(json!([rig.task("t1")["state"], rig.task("t1")["turns"]]), json!(["done", 2]));
}

#[test]
fn a_woken_turns_new_question_is_asked_even_beside_an_old_one() {
    let rig = Rig::new();
    let two = |second: &str| {
        format!("printf '[CLARIFICATION_NEEDED]\\nQ1: Which?\\nQ2: {second}?\\n[/CLARIFICATION_NEEDED]'")
    };
    rig.run("", &[&two("Port"), &two("May I drop it")]);
    rig.reaches("t1", "waiting");
    rig.ok("note t1 Look --wake");
    until("it is asked", || rig.ok("inbox --json").contains("May I drop it").then_some(()));
}

#[test]
fn a_note_to_an_agent_goes_to_whichever_of_its_tasks_is_prompted_next() {
    let rig = Rig::new();
    rig.ask(&rig.run("", &["report"]), "review");
    rig.ok("note bot 'Mind the cache'");
    has(rig.prompt(&rig.run("", &["report"]), 1), &["Mind the cache"]);
}

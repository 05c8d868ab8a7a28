//! Every ending that is not a signal, and the human's hand on tasks.

use serde_json::json;

use crate::support::{BINARY, Rig, SOURCE, has, until};

#[test]
fn every_other_ending_is_a_problem_with_its_evidence() {
    let rig = Rig::new();
    for (script, cause, evidence) in [
        ("echo 'Shall I use Redis?'", "no_report", "Shall I use Redis?"),
        ("true", "no_report", "without a report"),
        ("report '' nearly", "malformed", "status: nearly"),
        ("report; echo 'out of memory' >&2; exit 3", "crashed", "exit status 3"),
        ("echo 'out of memory' >&2; kill -9 $$", "crashed", "out of memory"),
        ("for n in $(seq 101); do report \"note: $n\"; done; hang", "limit", "100 blocks"),
        ("echo '[STOP_WORK]'; head -c 300000 /dev/zero | tr '\\0' x", "malformed", "256 KiB"),
    ] {
        let task = rig.run("--auto-accept", &[script]);
        has(&rig.ask(&task, cause)["detail"], &[evidence, "Remedy"]);
        assert_eq!(rig.wait(&task), 3);
    }
    assert_eq!(rig.processes(), []);
}

#[test]
fn a_problem_can_be_answered_reviewed_as_it_is_or_ended() {
    let rig = Rig::new();
    rig.run("--auto-accept", &["echo 'Redis?'", "echo 'Done, I think' | tee work.txt"]);
    rig.decide("t1", "no_report", "answer 'Use Redis'");
    has(rig.prompt("t1", 2), &["Use Redis"]);
    rig.decide("t1", "no_report", "approve");
    has(&rig.decide("t1", "review", "approve")["detail"], &["no report", "Done, I think"]);
    assert_eq!(rig.read("work.txt"), "Done, I think\n");
    rig.run("", &["exit 1"]);
    rig.decide("t2", "crashed", "reject -m Hopeless");
    assert_eq!((rig.wait("t2"), &rig.task("t2")["state"]), (1, &json!("failed")));
}

#[test]
fn silence_raises_an_ask_that_withdraws_itself_but_waiting_on_the_human_does_not() {
    let rig = Rig::new();
    rig.config("stall_after: 1s");
    rig.run("-a acp", &["permit make; report"]);
    let first = until("it asks", || rig.list("inbox").into_iter().find(|ask| ask["kind"] == "permission"));
    rig.run("", &["gate on; while :; do echo Back; sleep 0.05; done"]);
    rig.ask("t2", "stalled");
    assert_eq!(
        rig.list("inbox").iter().filter(|ask| ask["task"] == "t1").map(|ask| &ask["id"]).collect::<Vec<_>>(),
        [&first["id"]]
    );
    rig.open_gate("on");
    until("the ask withdraws", || (rig.list("inbox").len() == 1).then_some(()));
    assert_eq!(json!([rig.task("t2")["state"], rig.task("t2")["turns"]]), json!(["running", 1]));
}

#[test]
fn a_cli_that_is_not_installed_is_refused_with_how_to_install_it() {
    let rig = Rig::new();
    rig.config("agents:\n  claude: {command: [/nowhere/claude]}\n");
    has(rig.refused("run -a claude Work"), &["npm install -g @anthropic-ai/claude-code"]);
    has(rig.refused("run -a nobody Work"), &["no agent `nobody`", "codex"]);
    assert_eq!(rig.json("ls"), json!([]));
}

#[test]
fn a_rate_limit_parks_its_agent_and_the_task_can_be_handed_over() {
    let rig = Rig::new();
    rig.program(
        "limited",
        &format!(
            "read -r _; echo draft > draft.txt; cat '{SOURCE}/fixtures/transcripts/claude-rate-limit-exhausted.jsonl'"
        ),
    );
    rig.config("agents:\n  claude: {command: [limited], permissions: full}\n");
    rig.run("-a claude", &["cat draft.txt; report"]);
    has(&rig.ask("t1", "rate_limit")["summary"], &["retries at"]);
    rig.run("-a claude", &[]);
    rig.run("", &["report"]);
    rig.ask("t3", "review");
    assert_eq!((rig.list("inbox").len(), &rig.task("t2")["turns"], rig.wait("t2")), (2, &json!(0), 3));
    assert_eq!(rig.json("context t3")["systemStatus"]["health"], "degraded");
    rig.ok("resume t1 --agent ann");
    has(&rig.ask("t1", "review")["detail"], &["draft"]);
    has(rig.prompt("t1", 2), &["Task number 1", "taking this task over from claude"]);
    assert_eq!(rig.task("t1")["permissions"], "edits");
}

#[test]
fn a_lost_conversation_starts_again_from_the_task_checkpoints_and_decisions() {
    let rig = Rig::new();
    rig.run("-a acp", &["ask 'Colour?'", "block Down", "report"]);
    rig.decide("t1", "question", "answer Green");
    rig.ask("t1", "blocker");
    std::fs::write(rig.scratch("scripts/forget"), "").unwrap();
    rig.decide("t1", "blocker", "answer 'Up again'");
    has(&rig.ask("t1", "review")["detail"], &["had lost the conversation"]);
    has(rig.prompt("t1", 4), &["Task number 1", "Answer: Green", "Checkpoint of t1", "Up again"]);
}

#[test]
fn a_stop_of_everything_holds_across_a_restart_and_its_release_leaves_other_pauses() {
    let rig = Rig::new();
    rig.run("", &["hang", "report"]);
    rig.run("", &["hang", "report"]);
    rig.run(
        "--auto-accept --check 'touch $SCRIPTS/checking; until [ -e $SCRIPTS/on.open ]; do sleep 0.02; done'",
        &["echo new > new.txt; report"],
    );
    for name in ["t1.hangs", "t2.hangs", "checking"] {
        rig.trace(name);
    }
    rig.ok("stop t2");
    rig.ok("stop --all");
    until("every tree is gone", || rig.processes().is_empty().then_some(()));
    rig.open_gate("on");
    rig.kill_daemon();
    rig.run("", &["report"]);
    has(rig.refused("resume t1"), &["resume --all"]);
    assert_eq!(rig.wait(""), 3);
    assert_eq!(
        rig.list("ls").iter().map(|task| &task["state"]).collect::<Vec<_>>(),
        ["paused", "paused", "paused", "queued"]
    );
    assert_eq!((rig.processes(), rig.list("inbox")), (vec![], vec![]));
    rig.ok("resume --all");
    for task in ["t1", "t4"] {
        rig.ask(task, "review");
    }
    assert_eq!(
        (rig.wait("t3"), rig.read("new.txt").as_str(), &rig.task("t2")["state"]),
        (0, "new\n", &json!("paused"))
    );
    rig.ok("resume t2");
    rig.ask("t2", "review");
}

#[test]
fn cancelling_takes_the_children_along() {
    let rig = Rig::new();
    rig.config("delegation: {auto_approve: true}");
    rig.script("t2", &["hang"]);
    rig.run("", &["delegate Part parallel; hang"]);
    for name in ["t1.hangs", "t2.hangs"] {
        rig.trace(name);
    }
    rig.ok("cancel t1");
    assert_eq!((rig.processes(), rig.wait("t2"), &rig.task("t2")["state"]), (vec![], 1, &json!("cancelled")));
    has(rig.refused("resume t1"), &["already ended"]);
}

#[test]
fn an_agent_cannot_decide_an_ask_or_start_a_task_even_without_its_token() {
    let rig = Rig::new();
    rig.run("", &["ask 'Colour?'"]);
    rig.ask("t1", "question");
    rig.run("", &["exec 2>&1; bgsup answer a1 Red; env -u BGSUP_TOKEN setsid -w bgsup answer a1 Red; bgsup run More; bgsup trust; echo $BGSUP_TOKEN > $SCRIPTS/token"]);
    assert_eq!(rig.ask("t2", "no_report")["detail"].as_str().unwrap().matches("an agent cannot").count(), 4);
    let with_token =
        rig.command(BINARY, "answer a1 Red").env("BGSUP_TOKEN", rig.trace("token").trim()).output().unwrap();
    assert_eq!((with_token.status.code(), rig.list("ls").len(), &rig.task("a1")["closed"]), (Some(1), 2, &json!(null)));
}

#[test]
fn of_many_clients_deciding_one_ask_one_wins_and_the_others_are_told() {
    let rig = Rig::new();
    rig.run("", &["ask 'Colour?'", "report"]);
    rig.ask("t1", "question");
    let outputs = std::thread::scope(|scope| {
        let rig = &rig;
        [1, 2, 3, 4, 5, 6]
            .map(|number| scope.spawn(move || rig.output(&format!("answer a1 Shade{number}"))))
            .map(|client| client.join().unwrap())
    });
    let (won, lost): (Vec<_>, Vec<_>) = outputs.iter().partition(|output| output.status.success());
    assert_eq!(won.len(), 1);
    for output in &lost {
        has(String::from_utf8_lossy(&output.stderr), &["already decided"]);
    }
    assert_eq!(rig.prompt("t1", 2).matches("Shade").count(), 1);
}

#[test]
fn an_agents_orphan_in_a_session_of_its_own_is_known_as_the_agent_without_its_token() {
    let rig = Rig::new();
    rig.ask(&rig.run("", &["ask 'Colour?'"]), "question");
    let orphan = "until [ -e $SCRIPTS/parent.gone ]; do sleep 0.02; done; bgsup answer a1 Red 2> $SCRIPTS/part; mv $SCRIPTS/part $SCRIPTS/said";
    rig.run("", &[&format!("(env -u BGSUP_TOKEN setsid sh -c '{orphan}' &); touch $SCRIPTS/parent.gone; sleep 600")]);
    has(rig.trace("said"), &["an agent cannot"]);
}

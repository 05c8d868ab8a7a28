//! Agents that join by MCP or through a folder, agents behind a launcher, and `notify`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::support::mcp::Mcp;
use crate::support::{Rig, has, lacks, until};

const GUESTS: &str = "agents:\n  editor: {harness: outside, role: Pair}\n  rival: {harness: outside}\n";

pub fn uses_every_tool(rig: &Rig, connect: fn(&Rig, &str) -> Mcp) {
    rig.config(GUESTS);
    for options in ["-a any", "-a editor --priority P0", "-a rival", "--after t1"] {
        rig.run(options, &["report"]);
    }
    let mut mcp = connect(rig, "editor");
    assert_eq!(mcp.request("tools/list", json!({}))["tools"].as_array().unwrap().len(), 9);
    let found = mcp.call("discover_environment", json!({}));
    assert_eq!(
        json!([
            found["agentContext"]["role"],
            found["claimable"][0]["id"],
            found["claimable"][1]["id"],
            found["claimable"][2]
        ]),
        json!(["Pair", "t2", "t1", null])
    );
    has(&mcp.call("claim_task", json!({"task": "t3"}))["error"], &["assigned to rival"]);
    let claimed = mcp.call("claim_task", json!({"task": "t1"}));
    has(&claimed["messages"], &["Task number 1"]);
    has(&mcp.call("update_progress", json!({"task": "t1", "percent": 140}))["error"], &["0 to 100"]);
    mcp.call("update_progress", json!({"task": "t1", "percent": 40, "note": "Reading"}));
    assert_eq!(json!([rig.task("t1")["progress"], rig.task("t1")["state"]]), json!([40, "running"]));
    for (tool, arguments, kind, decision, told) in [
        (
            "ask_human",
            json!({"question": "Colour?", "options": ["Red", "Green"]}),
            "question",
            "answer --pick 2",
            "Answer: Green",
        ),
        ("report_blocker", json!({"task": "t1", "details": "Down"}), "blocker", "answer 'Up again'", "Up again"),
        (
            "delegate_task",
            json!({"new_task_description": "Docs"}),
            "delegation",
            "reject -m 'Do it yourself'",
            "Do it yourself",
        ),
    ] {
        mcp.call(tool, arguments);
        rig.decide("t1", kind, decision);
        has(&mcp.call("get_dashboard", json!({}))["messages"], &[told]);
    }
    rig.ok("note editor 'Mind the cache'");
    has(
        &mcp.call("send_internal_note", json!({"to": "t4", "text": "It is in made.txt"}))["messages"],
        &["Mind the cache"],
    );
    assert_eq!(mcp.call("get_dashboard", json!({}))["messages"], json!([]));
    fs::write(Path::new(claimed["dir"].as_str().unwrap()).join("made.txt"), "made").unwrap();
    has(
        &mcp.call("complete_task", json!({"task": "t1", "status": "nearly", "summary": "Hm"}))["error"],
        &["`status` is `nearly`"],
    );
    assert_eq!(
        mcp.call(
            "complete_task",
            json!({"task": "t1", "status": "success", "summary": "Made it", "deliverables": ["made.txt"]})
        )["unblocked"],
        json!(["t4"])
    );
    assert_eq!(rig.decide("t1", "review", "approve")["evidence"][0]["detail"], "present, changed");
    has(rig.prompt("t4", 1), &["Made it", "A private note from editor"]);
}

#[test]
fn an_outside_agent_works_through_every_tool() {
    uses_every_tool(&Rig::new(), Mcp::plain);
}

#[test]
fn the_tools_keep_their_schemas() {
    let rig = Rig::new();
    rig.config(GUESTS);
    let expected: Value = serde_json::from_str(include_str!("../fixtures/mcp-tools.json")).unwrap();
    assert_eq!(Mcp::plain(&rig, "editor").request("tools/list", json!({}))["tools"], expected);
}

#[test]
fn a_wrong_argument_is_named_and_a_wrong_extra_is_passed_over() {
    let rig = Rig::new();
    rig.config(GUESTS);
    rig.run("-a editor", &[]);
    let mut mcp = Mcp::plain(&rig, "editor");
    for (tool, arguments, named) in [
        ("claim_task", json!({}), "task"),
        ("claim_task", json!({"task": 1}), "task: "),
        ("update_progress", json!({"percent": "half"}), "percent: "),
        ("update_progress", json!({"percent": 50}), "`task` is needed"),
        ("send_internal_note", json!({"to": "t1", "text": ["Hi"]}), "text: "),
        ("ask_human", json!({"task": "first", "question": "Colour?"}), "task: expected an id"),
    ] {
        has(&mcp.call(tool, arguments)["error"], &[named]);
    }

    mcp.call("claim_task", json!({"task": "t1"}));
    assert_eq!(mcp.call("update_progress", json!({"task": null, "percent": 39.6, "note": 7}))["task"]["progress"], 40);
    mcp.call("ask_human", json!({"questions": ["Colour?", "Size?"]}));
    has(rig.ok("inbox") + &rig.ok("show a1"), &["Colour?", "Size?"]);
}

#[test]
fn of_two_claims_one_wins_and_a_holder_that_disconnects_raises_an_ask() {
    let rig = Rig::new();
    rig.config(GUESTS);
    has(rig.refused("mcp --agent bot"), &["harness: outside"]);
    rig.run("-a editor", &[]);
    let mut clients = [Mcp::plain(&rig, "editor"), Mcp::plain(&rig, "editor")];
    let replies = std::thread::scope(|scope| {
        clients
            .each_mut()
            .map(|mcp| scope.spawn(|| mcp.call("claim_task", json!({"task": "t1"}))))
            .map(|claim| claim.join().unwrap())
    });
    assert_eq!(replies.iter().filter(|reply| reply["error"].is_string()).count(), 1);
    let loser = replies.iter().position(|reply| reply["error"].is_string()).unwrap();
    let report = json!({"task": "t1", "status": "success", "summary": "Mine"});
    has(&clients[loser].call("complete_task", report)["error"], &["does not hold t1"]);
    rig.ok("note editor 'For the session'");
    rig.ok(&format!("sync '{}'", rig.scratch("shared").display()));
    has(&clients[1 - loser].call("get_dashboard", json!({}))["messages"], &["For the session"]);
    has(&clients[0].call("approve", json!({}))["error"], &["no tool"]);
    drop(clients);
    has(&rig.decide("t1", "interrupted", "approve")["summary"], &["editor disconnected"]);
    has(&Mcp::plain(&rig, "editor").call("claim_task", json!({"task": "t1"}))["messages"], &["Task number 1"]);
}

fn files(dir: &Path) -> BTreeMap<PathBuf, (String, std::time::SystemTime)> {
    let files = walkdir::WalkDir::new(dir).into_iter().flatten().filter(|entry| entry.file_type().is_file());
    files
        .map(|file| {
            (
                file.path().strip_prefix(dir).unwrap().into(),
                (fs::read_to_string(file.path()).unwrap(), file.metadata().unwrap().modified().unwrap()),
            )
        })
        .collect()
}

#[test]
fn agents_that_share_only_a_folder_claim_ask_report_and_vote() {
    let rig = Rig::new();
    rig.config(GUESTS);
    let folder = rig.scratch("shared");
    let sync = |path: &str, text: &str| {
        fs::create_dir_all(folder.join("outbox").join(path).parent().unwrap()).unwrap();
        fs::write(folder.join("outbox").join(path), text).unwrap();
        rig.ok(&format!("sync '{}'", folder.display()));
        let (first, events) = (files(&folder), rig.ok("trail").len());
        rig.ok(&format!("sync '{}'", folder.display()));
        assert_eq!((&files(&folder), rig.ok("trail").len()), (&first, events), "a second run changes nothing");
        move |path: &str| first.get(Path::new(path)).map_or("(absent)".into(), |file| file.0.clone())
    };
    rig.run("-a any --reviewer rival", &[]);
    let file = sync("editor/t9-claim.md", "claim");
    has(
        file("queue/t1.md") + &file("PROTOCOL.md") + &file("profiles/editor.json") + &file("status/editor.md"),
        &["Task number 1", "You are AGENT", "Pair", "# Context"],
    );
    has(file("inbox/editor/t9-001.md"), &["no task t9"]);
    let file = sync("editor/t1-claim.md", "claim");
    assert!(file("inbox/editor/t1-001.md").contains("Task number 1") && file("queue/t1.md") == "(absent)");
    drop(sync("editor/t1-q.md", "[CLARIFICATION_NEEDED]\r\nquestion: Colour?\r\n[/CLARIFICATION_NEEDED]"));
    rig.decide("t1", "question", "answer Green");
    let file = sync("rival/t1-claims-table.md", "A PRIVATE hint");
    has(file("inbox/editor/t1-002.md"), &["Answer: Green", "A PRIVATE hint"]);
    has(
        sync("editor/t1-done.md", "[COMPLETION_REPORT]\nstatus: success\n[/COMPLETION_REPORT]")("queue/t2.md"),
        &["Review t1"],
    );
    has(sync("rival/t1-vote.md", "vote: approve\nreason: Sound")("consensus/t1.md"), &["rival approves: Sound"]);
    rig.decide("t1", "review", "approve");
    let file = sync("editor/notes.txt", "");
    has(file("completed/t1.md") + &file("economy/ledger.json"), &["State: done", "\"total\""]);
    assert_eq!(serde_json::from_str::<Value>(&file("manifest.json")).unwrap()["tasks"][0]["state"], "done");
    let trail: String = files(&folder.join("papertrail")).into_values().map(|file| file.0).collect();
    has(&trail, &["answered: Green"]);
    lacks(trail, &["PRIVATE"]);
}

#[test]
fn a_launcher_is_given_only_fixed_words_and_the_work_stays_where_it_is_done() {
    let rig = Rig::new();
    let remote = rig.scratch("far away");
    fs::create_dir(&remote).unwrap();
    rig.program(
        "link",
        "echo \"$*\" >> \"$SCRIPTS/words\"; exec env -i PATH=\"$PATH\" SCRIPTS=\"$SCRIPTS\" sh -c \"$*\"",
    );
    rig.config(&format!("agents:\n  far: {{SCRIPTED, launcher: link, dir: '{}'}}\n", remote.display()));
    has(rig.refused("run -a far --reviewer ann Work"), &["ann cannot see the work of far"]);
    rig.run("-a far --check 'test -e made'", &["test -z \"$BGSUP_HOME\" && touch made && report 'deliverables: made'"]);
    assert_eq!(rig.decide("t1", "review", "approve")["verdict"], "verified");
    assert_eq!(
        (rig.trace("words"), rig.dir_of("t1"), rig.git("rev-list --count main")),
        ("bgsup keep\n".repeat(3), remote, "1".into())
    );
}

#[test]
fn notify_gets_each_new_ask_and_finished_task_with_no_tui_open() {
    let rig = Rig::new();
    rig.program("tell-me", "cat >> \"$SCRIPTS/told\"");
    rig.config("notify: tell-me");
    rig.decide(&rig.run("", &["report"]), "review", "approve");
    let told = until("both are told", || Some(rig.trace("told")).filter(|told| told.lines().count() == 2));
    has(told, &["\"id\":\"a1\",\"task\":\"t1\",\"kind\":\"review\"", "\"state\":\"done\""]);
}

#[test]
fn a_vote_in_the_folder_does_not_count_for_work_that_came_after_it() {
    let rig = Rig::new();
    rig.config(GUESTS);
    let sync = format!("sync '{}'", rig.scratch("shared").display());
    rig.run("--reviewer rival", &["touch $BGSUP_TURN; report"]);
    until("the vote opens", || (rig.list("ls").len() == 2).then_some(()));
    rig.ok(&sync);
    fs::write(rig.scratch("shared/outbox/rival/t1-vote.md"), "vote: approve").unwrap();
    rig.ok("send t1 More");
    until("it opens again", || (rig.list("ls").len() == 3).then_some(()));
    has(rig.ok(&sync), &["t1 has changed since you saw it"]);
    assert_eq!(rig.task("t1")["state"], "delivered");
}

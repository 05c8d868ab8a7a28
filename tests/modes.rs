//! Questions, proposals, and a report that changed nothing.

use serde_json::json;

use crate::support::{Rig, has, lacks};

#[test]
fn a_question_is_answered_in_place_and_closed_with_no_check_or_review() {
    let rig = Rig::new();
    rig.config("checks: ['touch \"$SCRIPTS/checked\"']");
    rig.write("draft.txt", "Not committed");
    rig.run("--question --title Why", &["printf '# Because\\n\\n'; cat draft.txt", "report 'finding: In a block'"]);
    let reply = rig.ask("t1", "reply");
    assert_eq!((&reply["summary"], &reply["verdict"]), (&json!("Because"), &json!(null)));
    has(&reply["detail"], &["Not committed"]);
    has(rig.prompt("t1", 1), &["Only an answer is wanted"]);
    lacks(rig.prompt("t1", 1), &["checks will be run"]);
    let task = rig.task("t1");
    assert_eq!([&task["title"], &task["permissions"], &task["mode"]], ["Why", "read-only", "question"]);
    assert_eq!(rig.dir_of("t1"), rig.dir);
    has(rig.refused("reject a1 -m No"), &["is a reply"]);
    has(rig.refused("permit t1 edits"), &["only reads"]);

    rig.ok("answer a1 'And then?'");
    has(&rig.ask("t1", "reply")["detail"], &["Work of t1", "In a block"]);
    has(rig.prompt("t1", 2), &["Not committed", "And then?"]);
    rig.kill_daemon();
    rig.decide("t1", "reply", "approve");
    assert_eq!(rig.wait("t1"), 0);
    assert_eq!((rig.git("status --porcelain"), rig.git("branch")), ("?? draft.txt".into(), "* main".into()));
    assert!(!rig.scratch("scripts/checked").exists());

    rig.run("--after t1", &["ask Which"]);
    has(rig.prompt("t2", 1), &["In a block"]);
    rig.ok("send t1 'One more'");
    rig.ask("t1", "reply");
}

#[test]
fn a_question_refuses_what_it_has_no_use_for_and_silence_is_no_answer() {
    let rig = Rig::new();
    for option in ["--propose", "--check true", "--permissions full", "--base main", "--reviewer ann"] {
        has(rig.refused(&format!("run --question {option} Why")), &["a question only reads"]);
    }
    rig.run("--question", &["true", "ask Which", "delegate Part optional", "echo Red"]);
    rig.decide("t1", "no_report", "approve");
    rig.decide("t1", "question", "answer Red");
    assert_eq!(rig.ask("t1", "reply")["summary"], "Red");
    has(rig.prompt("t1", 4), &["nothing is delegated"]);
}

#[test]
fn a_proposal_only_reads_until_it_is_approved_and_its_review_shows_it() {
    let rig = Rig::new();
    let turns = [
        "permit 'touch a'; echo FIRST PLAN",
        "echo SECOND PLAN",
        "permit 'touch a'; touch a; report 'deliverables: a'",
    ];
    rig.run("-a acp --propose --auto-accept", &turns);
    rig.decide("t1", "proposal", "reject -m 'Too long'");
    assert_eq!(rig.decide("t1", "proposal", "approve --permissions full -m Careful")["summary"], "SECOND PLAN");
    assert_eq!(rig.wait("t1"), 0);
    has(rig.prompt("t1", 2), &["Too long", "Do not do the work yet"]);
    has(rig.prompt("t1", 3), &["approved your proposal", "Careful", "one of the four blocks"]);
    lacks(rig.prompt("t1", 3), &["Task number 1"]);
    assert_eq!(
        rig.trace("t1.replies").lines().map(|reply| reply.contains("allowed")).collect::<Vec<_>>(),
        [false, true]
    );

    rig.run("--propose", &["report 'steps: THE PLAN'", "touch b; report"]);
    rig.decide("t2", "proposal", "approve");
    has(&rig.decide("t2", "review", "approve")["detail"], &["Proposal: ", "THE PLAN"]);
    assert!(rig.dir.join("b").exists());
}

#[test]
fn in_a_task_file_these_words_are_options_only_where_they_read_as_such() {
    let rig = Rig::new();
    rig.write("asks.md", "---\nquestion: true\n---\nWhy?\n");
    rig.write("prose.md", "Question: why is it slow?\nAttach: the log, when you are done\n\nFind out.\n");
    rig.write("plan.yaml", "steps:\n  - {id: a, prompt: Why, question: true}\n");
    rig.ok("run --file asks.md");
    rig.ok("run --file prose.md --title Speed");
    assert_eq!(
        [&rig.task("t1")["mode"], &rig.task("t2")["mode"], &rig.task("t2")["title"]],
        ["question", "work", "Speed"]
    );
    has(&rig.task("t2")["prompt"], &["Question: why is it slow?", "Attach: the log"]);
    has(rig.refused("plan plan.yaml"), &["a step cannot be a question"]);
}

#[test]
fn a_report_with_no_changes_leads_with_the_message_and_offers_no_merge() {
    let rig = Rig::new();
    let head = rig.git("rev-parse HEAD");
    for (task, land) in [("t1", "merge"), ("t2", "pull_request")] {
        rig.config(&format!("land: {land}"));
        rig.run("", &["echo It works already.; report"]);
        let review = rig.decide(task, "review", "approve");
        assert!(review["detail"].as_str().unwrap().starts_with("It wrote: It works already."), "{review}");
        assert_eq!(review["allows"]["approve"], "accept");
        assert_eq!(rig.wait(task), 0);
    }
    assert_eq!(rig.git("rev-parse HEAD"), head);
}

//! Review by weighted vote, and disputes.

use serde_json::json;

use crate::support::{Rig, SOURCE, has, lacks, until};

#[test]
fn a_vote_passes_by_weight_on_the_pinned_commit_and_cancels_those_still_at_work() {
    let rig = Rig::new();
    rig.config("agents:\n  ann: {SCRIPTED, vote_weight: 2}\n");
    has(rig.refused("run --reviewer ann --reviewer bob --threshold 4 Work"), &["unreachable"]);
    rig.script("t2", &["gate on; grep -q work work.txt && vote approve 'Reads well'"]);
    rig.script("t3", &["hang"]);
    rig.run("--reviewer ann --reviewer bob --check true", &["echo work > work.txt; report"]);
    rig.trace("t3.hangs");
    assert_eq!(json!([rig.task("t1")["state"], rig.task("t2")["permissions"]]), json!(["delivered", "read-only"]));
    rig.config("");
    rig.open_gate("on");
    has(
        &rig.decide("t1", "review", "approve")["detail"],
        &["vote passed: 2 for, 0 against, 2 of 3 needed", "Reads well"],
    );
    has(rig.prompt("t2", 1), &["| Task number 1", "| summary: Work of t1", "| +work", "| check true: exit status 0"]);
    assert_eq!(rig.task("t3")["state"], "cancelled");
    until("the reviewers are cleared away", || {
        (rig.processes().is_empty() && !rig.git("worktree list").contains("worktrees/t")).then_some(())
    });
}

#[test]
fn contradicted_work_goes_to_no_vote_and_a_missing_vote_is_never_an_approval() {
    let rig = Rig::new();
    rig.ask(&rig.run("--reviewer ann --check false", &["report"]), "review");
    rig.script("t3", &["report", "exit 1"]);
    rig.run("--reviewer ann --auto-accept", &["report"]);
    has(&rig.decide("t3", "malformed", "approve")["summary"], &["no `vote"]);
    rig.decide("t3", "crashed", "reject -m Broken");
    has(&rig.ask("t2", "review")["detail"], &["vote undecided: 0 for"]);
}

fn disputed() -> Rig {
    let rig = Rig::new();
    rig.config("rewards: {bug_found: {input_tokens: 1k}, vote: {input_tokens: 10}}");
    rig.script("all", &["vote reject 'No tests'"]);
    rig.run("--reviewer ann --auto-accept --check true", &["touch work; report"]);
    let dispute = rig.ask("t1", "dispute");
    assert_eq!(dispute["questions"][0]["options"], json!(["bot (the author): Work of t1", "ann (rejects): No tests"]));
    has(rig.prompt("t1", 2), &["ann:\n| No tests"]);
    has(rig.refused(&format!("approve {}", dispute["id"])), &["pick a side"]);
    assert_eq!(
        rig.trail("credit").iter().map(|line| &line["for"]).collect::<Vec<_>>(),
        ["vote", "bug_found", "vote", "bug_found"]
    );
    rig
}

#[test]
fn siding_with_the_author_opens_the_review_and_tells_the_reviewer() {
    let rig = disputed();
    rig.decide("t1", "dispute", "answer --pick 1");
    has(&rig.ask("t1", "review")["detail"], &["overruled by you"]);
    has(rig.prompt("t3", 2), &["Your rejection was overruled"]);
    rig.reaches("t3", "done");
    has(json!(rig.trail("vote")), &["The ruling was delivered to t3"]);
    assert_eq!(rig.git("rev-list --count main"), "1");
}

#[test]
fn siding_with_a_reviewer_sends_the_work_back() {
    let rig = disputed();
    rig.script("t4", &["vote approve Better"]);
    rig.decide("t1", "dispute", "answer --pick 2");
    assert_eq!(rig.wait("t1"), 0);
    has(rig.prompt("t1", 3), &["ruling", "| No tests"]);
    has(json!(rig.trail("vote")), &["The ruling was delivered to t1"]);
}

#[test]
fn a_reviewer_gets_a_playbooks_index_in_its_place() {
    let rig = Rig::new();
    rig.script(
        "t1",
        &["mkdir reports; printf '# Summary\\n# Financials\\n# Risks\\n# Opinion\\n' > reports/INTC.md; report"],
    );
    rig.ok(&format!("run -a bot --reviewer ann --file '{SOURCE}/examples/analysis/task.md'"));
    has(rig.prompt("t2", 1), &["- Financials, with: revenue; margin", "research report on INTC"]);
    lacks(rig.prompt("t2", 1), &["Write for a reader"]);
}

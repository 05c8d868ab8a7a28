//! The queue, dependencies and plans.

use serde_json::json;

use crate::support::{Rig, SOURCE, has, lacks};

#[test]
fn tasks_start_within_max_running_by_priority() {
    let rig = Rig::new();
    rig.config("max_running: 1");
    rig.run("", &["gate on; report"]);
    rig.reaches("t1", "running");
    for priority in ["P2", "P1", "p0"] {
        rig.run(&format!("--priority {priority}"), &["report"]);
    }
    rig.open_gate("on");
    rig.ask("t2", "review");
    assert_eq!(rig.trail("prompt").iter().map(|entry| &entry["task"]).collect::<Vec<_>>(), ["t1", "t4", "t3", "t2"]);
}

#[test]
fn after_waits_for_done_and_a_failed_dependency_is_an_ask() {
    let rig = Rig::new();
    rig.ask(&rig.run("", &["touch first; report 'finding: The cache is cold'"]), "review");
    rig.run("--after t1", &["test -e first && report"]);
    rig.run("--after t2", &["report"]);
    assert_eq!((&rig.task("t2")["state"], rig.wait("t3")), (&json!("blocked"), 3));
    rig.decide("t1", "review", "approve");
    rig.ask("t2", "review");
    has(rig.prompt("t2", 1), &["| finding: The cache is cold"]);
    rig.ok("cancel t2");
    rig.decide("t3", "dependency", "approve");
    has(rig.prompt("t3", 1), &["ended as cancelled, so you have to do without"]);
    has(rig.refused("run --after t9 Work"), &["no task t9"]);
}

#[test]
fn the_inbox_is_ordered_by_priority_then_by_what_it_unblocks_then_by_age() {
    let rig = Rig::bare();
    for options in ["", "", "", "--priority P0"] {
        rig.ask(&rig.run(options, &["ask 'Colour?'"]), "question");
    }
    rig.run("--after t3", &[]);
    assert_eq!(rig.list("inbox").iter().map(|ask| &ask["task"]).collect::<Vec<_>>(), ["t4", "t3", "t1", "t2"]);
}

#[test]
fn the_change_example_runs_through_a_daemon_kill_to_one_review() {
    let rig = Rig::new();
    rig.script("t1", &["echo code > code.txt; report 'deliverables: code.txt'"]);
    rig.script("t2", &["hang", "cp code.txt test.txt; report 'deliverables: test.txt'"]);
    rig.script("all", &["vote approve Good"]);
    let ids = rig.ok(&format!("plan '{SOURCE}/examples/change/plan.yaml' --set change=Tabs --set implementer=ann --set tester=bob --set 'check=test -e test.txt'"));
    assert_eq!(ids, "t1\nt2");
    rig.trace("t2.hangs");
    rig.kill_daemon();
    rig.decide("t2", "interrupted", "approve");
    let review = rig.ask("t2", "review");
    has(&review["detail"], &["The whole plan", "code.txt", "test.txt"]);
    assert_eq!(
        (&review["verdict"], rig.list("inbox").len(), rig.git("rev-list --count main").as_str()),
        (&json!("verified"), 1, "1")
    );
    assert_eq!(rig.list("ls").iter().map(|task| &task["agent"]).collect::<Vec<_>>(), ["ann", "bob", "bob", "ann"]);
    rig.decide("t2", "review", "approve");
    assert_eq!(
        [rig.read("test.txt"), rig.git("rev-list --count main"), rig.git("branch --format=%(refname:short)")],
        ["code\n", "2", "main"]
    );
}

#[test]
fn the_analysis_example_hands_over_only_what_each_step_asks_for() {
    let rig = Rig::new();
    let report = "# INTC\\n## Summary\\nChips.\\n## Financials\\nLONG TABLES of revenue\\n## Opinion\\nRating: hold, confidence 0.6\\n";
    rig.script(
        "t1",
        &[
            &format!("mkdir reports; printf '{report}' > reports/INTC.md; report"),
            "printf '## Risks\\nMany\\n' >> reports/INTC.md; report",
        ],
    );
    rig.script("t2", &["echo 'All PASS' > reports/INTC-scorecard.md; report"]);
    rig.script("t3", &["report 'opinion: buy\\nconfidence: 0.8'"]);
    rig.script("t4", &["report 'opinion: sell\\nconfidence: 0.4'"]);
    rig.script("t5", &["exit 1"]);
    rig.script("t6", &["printf '# Conclusion\\nanchor, confidence\\n# Disagreements\\n# What would invalidate this\\n' > reports/INTC-synthesis.md; report"]);
    let plan = format!("plan '{SOURCE}/examples/analysis/plan.yaml' --set ticker=INTC --set agent=bot");
    has(
        rig.ok(&format!("{plan} --dry-run")),
        &["1 ── report (bot)", "2 ┬─ compliance", "└─ macro (bot; after report; optional)", "3 ── synthesis"],
    );
    assert_eq!(rig.json("ls"), json!([]));
    rig.ok(&plan);
    has(&rig.ask("t6", "review")["detail"], &["INTC.md", "INTC-scorecard.md", "INTC-synthesis.md"]);
    has(rig.prompt("t1", 1), &["does not know INTC"]);
    has(rig.prompt("t1", 2), &["section Risks: missing"]);
    has(json!(rig.trail("check")), &["Financials: present, with 1 of 2 required phrases; lacks margin"]);
    has(rig.prompt("t3", 1), &["| Chips.", "| Rating: hold"]);
    has(
        rig.prompt("t6", 1),
        &[
            "it is the anchor",
            "| Rating: hold",
            "| opinion: buy",
            "| confidence: 0.4",
            "| All PASS",
            "t5 came before yours, and ended as skipped",
        ],
    );
    lacks(rig.prompt("t3", 1) + &rig.prompt("t6", 1), &["LONG TABLES"]);
    let handoff = rig.trail("handoff").into_iter().find(|entry| entry["task"] == "t3").unwrap();
    assert!(handoff["bytes"].as_u64().unwrap() < handoff["full_bytes"].as_u64().unwrap());
    rig.decide("t6", "review", "approve");
    assert_eq!(
        (rig.wait("t1 t2 t3 t4 t5 t6"), &rig.task("t5")["state"], rig.trail("ask").len()),
        (0, &json!("skipped"), 1)
    );
}

#[test]
fn a_conflict_is_an_ask_on_the_arriving_step_and_a_skipped_last_step_still_leaves_a_review() {
    let rig = Rig::new();
    rig.write(
        "plan.yaml",
        "steps:\n- {id: a, prompt: A}\n- {id: b, prompt: B}\n- {id: c, prompt: C, after: [a, b], optional: yes}",
    );
    rig.script("t1", &["gate a; echo a > same.txt; report"]);
    rig.script("t2", &["gate b; echo b > same.txt; report", "echo ab > same.txt; report"]);
    rig.script("t3", &["echo 'No block'"]);
    rig.ok("plan plan.yaml");
    rig.reaches("t2", "running");
    rig.open_gate("a");
    rig.reaches("t1", "done");
    rig.open_gate("b");
    rig.decide("t2", "conflict", "approve");
    rig.decide("t2", "review", "approve");
    assert_eq!((rig.read("same.txt").as_str(), &rig.task("t3")["state"]), ("ab\n", &json!("skipped")));
}

#[test]
fn a_bad_plan_names_its_line_and_queues_nothing() {
    let rig = Rig::new();
    for (second, error) in [
        ("after: b", "6: step `b`: a cycle: b waits for b"),
        ("after: [aa]", "6: step `b`: there is no step `aa`; did you mean `a`?"),
        ("agent: nobody", "6: step `b`: there is no agent `nobody`"),
        ("goals: '{{ colour }}'", "6: step `b`: the variable `colour` has no value"),
        ("playbook: absent", "6: step `b`: the playbook"),
        ("retrys: 2", "6: step `b`: unknown key `retrys`; did you mean `retries`?"),
        ("max_time: 90", "6: step `b`: `90` is not a duration"),
        ("threshold: 2", "4: step `b`: a threshold of 2 is unreachable"),
        ("goals: Close #42", "6: YAML reads ` #` as the start of a comment"),
        ("goals: Fix: it", "6: mapping values are not allowed in this context (quote"),
        ("deliverables: /etc/passwd", "outside the task's worktree"),
        ("prompt: Again", "`prompt` is given twice"),
    ] {
        rig.write("plan.yaml", format!("steps:\n  - id: a\n    prompt: A\n  - id: b\n    prompt: B\n    {second}\n"));
        has(rig.refused("plan plan.yaml"), &["plan.yaml:", error]);
    }
    rig.write(
        "plan.yaml",
        (0..1001).fold("steps:\n".to_owned(), |plan, step| plan + &format!("- {{id: s{step}, prompt: Work}}\n")),
    );
    has(rig.refused("plan plan.yaml"), &["limit is 1000"]);
    assert_eq!(rig.json("ls"), json!([]));
}

#[test]
fn a_plans_review_holds_it_to_every_step_and_a_broken_off_plan_is_never_accepted_by_itself() {
    let rig = Rig::new();
    rig.config("agents:\n  ann: {SCRIPTED, owns: [docs/**]}\n");
    rig.write(
        "plan.yaml",
        "steps:\n- {id: a, prompt: A, checks: test -e docs/a, deliverables: docs/a, auto_accept: yes}\n\
         - {id: b, prompt: B, after: a, agent: ann, checks: 'true', auto_accept: yes}\n- {id: c, prompt: C, after: b}",
    );
    rig.script("t1", &["mkdir docs; touch docs/a code; report"]);
    rig.script("t2", &["rm docs/a; report", "mkdir -p docs; touch docs/a stray; report"]);
    rig.script("t3", &["hang"]);
    rig.ok("plan plan.yaml");
    rig.trace("t3.hangs");
    rig.ok("cancel t3");
    let failures = || {
        let review = rig.ask("t2", "review");
        lacks(&review["detail"], &["Merged into"]);
        let failed = review["evidence"].as_array().unwrap().iter().filter(|finding| finding["ok"] == false);
        failed
            .map(|finding| format!("{}: {}", finding["claim"], finding["detail"]).replace('"', ""))
            .collect::<Vec<_>>()
    };
    assert_eq!(failures(), ["docs/a: missing, and required", "c: cancelled", "test -e docs/a: exit status 1"]);
    rig.decide("t2", "review", "reject -m Mend");
    assert_eq!(failures(), ["c: cancelled", "owns docs/**: changed outside it: stray"]);
    assert_eq!(rig.git("rev-list --count main"), "1");
}

//! Caps, the ledger, the context header and the papertrail.

use serde_json::json;

use crate::support::{Rig, SOURCE, has, lacks};

fn tokens(rig: &Rig, task: &str) -> i64 {
    let usage = &rig.task(task)["usage"];
    usage["input_tokens"].as_i64().unwrap() + usage["output_tokens"].as_i64().unwrap()
}

#[test]
fn a_runaway_text_agent_is_stopped_within_a_fifth_of_its_cap_and_can_be_granted_more() {
    let rig = Rig::new();
    for cap in [2000, 50_000] {
        let task = rig.run(&format!("--max-tokens {cap}"), &["yes 'more and more'", "report"]);
        rig.ask(&task, "budget");
        assert!((cap..=cap * 6 / 5).contains(&tokens(&rig, &task)), "{}", tokens(&rig, &task));
        assert_eq!(
            (rig.processes(), &rig.task(&task)["usage"]["estimated"], &rig.task(&task)["usage"]["cost_usd"]),
            (vec![], &json!(true), &json!(null))
        );
        has(rig.refused(&format!("answer {} '$5'", rig.ask(&task, "budget")["id"])), &["not a number of tokens"]);
        rig.decide(&task, "budget", "answer 5k");
        rig.ask(&task, "review");
        assert_eq!(rig.task(&task)["caps"][0]["cap"], cap + 5000);
    }
    has(rig.prompt("t2", 2), &["ALERT: over 80%"]);
    has(rig.ok("ls"), &["% used"]);
}

#[test]
fn a_dollar_cap_needs_a_known_cost_and_then_holds() {
    let rig = Rig::new();
    has(rig.refused("run --max-usd 1 Work"), &["reports no cost", "`price`"]);
    rig.config("agents:\n  bot: {SCRIPTED, price: {input: 1, output: 10}}\n");
    rig.run("--max-usd '$0.50'", &["yes"]);
    rig.ask("t1", "budget");
    let usage = &rig.task("t1")["usage"];
    let cost = usage["cost_usd"].as_f64().unwrap();
    assert_eq!(
        (cost * 1e6).round() as i64,
        usage["input_tokens"].as_i64().unwrap() + 10 * usage["output_tokens"].as_i64().unwrap()
    );
    assert!((0.5..0.51).contains(&cost), "{cost}");
}

#[test]
fn a_time_cap_raises_a_timeout() {
    let rig = Rig::new();
    rig.run("--max-time 1s", &["sleep 600"]);
    has(&rig.ask("t1", "timeout")["summary"], &["of 1s for t1"]);
    assert_eq!(rig.processes(), []);
}

#[test]
fn an_exhausted_agent_starts_nothing_until_a_grant_and_others_go_on() {
    let rig = Rig::new();
    rig.config("agents:\n  acp: {harness: acp, command: [sh, SOURCE/tests/support/agent.sh, acp], daily: {output_tokens: 100}}\n".replace("SOURCE", SOURCE).as_str());
    rig.ask(&rig.run("-a acp", &["report"]), "review");
    rig.run("-a acp", &["report"]);
    rig.ask(&rig.run("", &["report"]), "review");
    assert_eq!(json!([rig.task("t2")["turns"], rig.json("context t2")["budget"]["canWork"]]), json!([0, false]));
    rig.decide("t2", "budget", "approve");
    rig.ask("t2", "review");
    let usage = rig.json("usage");
    assert_eq!(
        json!([usage["agents"][0]["agent"], usage["agents"][0]["usage"]["output_tokens"], usage["caps"][0]["cap"]]),
        json!(["acp", 200, 200])
    );
    has(rig.ok("usage"), &["By day", "By agent", "unknown", "100%! 200 of 200 output tokens for acp today"]);
    lacks(rig.ok("usage"), &["$0"]);
}

#[test]
fn an_agent_that_always_delegates_still_comes_to_an_end() {
    let rig = Rig::new();
    rig.config("delegation: {auto_approve: true, max_depth: 2, max_per_root: 3, cost: {input_tokens: 7}}");
    rig.script("all", &["delegate \"Part $BGSUP_TURN\" blocking"]);
    rig.ok("run Work");
    for (task, limit) in [("t3", "depth"), ("t4", "depth"), ("t2", "one root"), ("t1", "one root")] {
        has(&rig.decide(task, "limit", "reject -m Enough")["detail"], &[limit]);
    }
    has(rig.prompt("t3", 2), &["was not started", "depth"]);
    assert_eq!((rig.list("ls").len(), &rig.task("t3")["turns"], rig.trail("ask").len()), (4, &json!(3), 4));
    assert_eq!(
        rig.trail("charge")
            .iter()
            .filter(|line| line["for"] == "delegation" && line["usage"]["input_tokens"] == 7)
            .count(),
        3
    );
}

#[test]
fn a_childs_cap_is_shown_and_can_be_changed_and_rewards_are_ledger_lines() {
    let rig = Rig::new();
    rig.config("rewards: {completion: {input_tokens: 1k}, supervision: {input_tokens: 200}}\nagents:\n  bot: {SCRIPTED, daily: {input_tokens: 1M}}\n");
    rig.run("--max-tokens 100k", &["delegate Part blocking", "report"]);
    rig.reaches("t1", "waiting");
    has(&rig.decide("t1", "delegation", "approve --max-tokens 20k")["detail"], &["Cap: 49."]);
    assert_eq!(rig.task("t2")["caps"][0]["cap"], 20_000);
    rig.decide("t1", "review", "approve");
    assert_eq!(
        rig.trail("credit").iter().map(|line| &line["for"]).collect::<Vec<_>>(),
        ["completion", "supervision", "completion"]
    );
    assert_eq!(rig.json("usage")["caps"][0]["cap"], 1_002_200);
}

#[test]
fn every_prompt_opens_with_a_header_that_is_true_at_that_moment() {
    let rig = Rig::new();
    rig.config("agents:\n  ann: {SCRIPTED, role: Auditor, model: m1}\n");
    rig.run("-a ann", &["ask 'Colour?'", "report"]);
    rig.ask("t1", "question");
    rig.decide(&rig.run("-a ann", &["report"]), "review", "approve");
    rig.ok(&format!("cancel {}", rig.run("", &["hang"])));
    rig.run("-a ann --after t1", &[]);
    rig.decide("t1", "question", "answer Red");
    assert!(rig.prompt("t1", 1).starts_with("# Context\nAgent: ann\nModel: m1\nRole: Auditor\nProject: my café"));
    has(rig.prompt("t1", 1), &["Progress: 0% (0/1 tasks done)"]);
    has(
        rig.prompt("t1", 2),
        &[
            "Progress: 33% (1/3 tasks done)",
            "1 complete, 1 claimed, 1 available; current: t1",
            "System: healthy, 1 of 8 agents online",
        ],
    );
    let context = rig.json("context t1");
    assert_eq!(
        json!([context["agentId"], context["projectProgress"], context["yourTasks"]["currentTask"]]),
        json!(["ann", {"percentage": 33, "tasksComplete": 1, "tasksTotal": 3}, "t1"])
    );
}

#[test]
fn the_papertrail_tells_each_turn_and_sums_to_the_ledger() {
    let rig = Rig::new();
    rig.run("--check true", &["touch one; echo 'Closing words'; ask 'Colour?'", "touch two; report"]);
    rig.reaches("t1", "waiting");
    rig.decide("t1", "question", "answer Red");
    rig.decide("t1", "review", "approve");
    rig.ask(&rig.run("", &["report"]), "review");
    let turns = rig.trail("turn");
    assert_eq!(
        json!([turns[0]["files"], turns[1]["files"], turns[0]["awaits"], turns[0]["received"]]),
        json!([["one"], ["two"], "question a1", rig.prompt("t1", 1)])
    );
    has(&turns[0]["closing"], &["Closing words"]);
    for (kind, actor) in [
        ("prompt", "bgsup"),
        ("signal", "agent:t1"),
        ("decision", "human"),
        ("check", "bgsup"),
        ("merge", "bgsup"),
        ("charge", "bgsup"),
    ] {
        assert_eq!(rig.trail(kind)[0]["actor"], actor);
        rig.trail(kind)[0]["at"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
    }
    let charged: i64 = rig.trail("charge").iter().map(|line| line["usage"]["input_tokens"].as_i64().unwrap()).sum();
    assert_eq!(rig.json("usage")["total"]["input_tokens"], charged);
    lacks(rig.ok("trail t2 --json"), &["\"task\":\"t1\""]);
    has(rig.ok("trail t1 --markdown"), &["# Papertrail of t1", "**decision** t1 (human): a1 answered: Red"]);
}

//! What the human says once: corrections, the project's reviewers, and each model's record.

use serde_json::json;

use crate::support::terminal::Terminal;
use crate::support::{Rig, has, lacks};

fn said(rig: &Rig, line: &str) -> String {
    let output = rig.output(line);
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn a_remembered_correction_reaches_later_agents_and_reviewers_until_it_is_revoked() {
    let rig = Rig::new();
    rig.run("", &["echo a > a; report"]);
    rig.ask("t1", "review");
    has(rig.refused(&format!("reject t1 --remember -m {}", "a".repeat(5000))), &["at most 4 KiB"]);
    rig.ok("comment t1 a:1 'No {{ var }} here' --remember");
    rig.ok("reject t1 -m 'Use ES5 only' --remember");
    has(rig.ok("rules"), &["1  tell every agent: No {{ var }} here", "2  tell every agent: Use ES5 only"]);

    rig.config("reviewers: [ann]");
    rig.script("t3", &["vote approve Fine"]);
    rig.run("", &["report"]);
    for task in ["t2", "t3"] {
        has(rig.prompt(task, 1), &["- No {{ var }} here\n- Use ES5 only"]);
    }
    assert_eq!(rig.task("t3")["agent"], "ann");

    rig.ok("rules --revoke 2");
    rig.script("t5", &["vote approve Fine"]);
    rig.run("--reviewer bob", &["report"]);
    lacks(rig.prompt("t4", 1) + &rig.prompt("t5", 1), &["ES5"]);
    assert_eq!(rig.task("t5")["agent"], "bob");

    rig.config("reviewers: [nobody]");
    has(rig.refused("run Work"), &["config.yaml:2", "no agent `nobody`"]);
}

#[test]
fn a_correction_that_is_given_again_is_offered_for_remembering() {
    let rig = Rig::new();
    for task in ["t1", "t2", "t3"] {
        rig.run("", &["echo a > a; report", "hang"]);
        rig.ask(task, "review");
    }
    rig.ok("comment t1 a 'No arrow functions'");
    lacks(said(&rig, "reject t1 -m 'Avoid arrow functions'"), &["much the same"]);
    has(said(&rig, "reject t2 -m \"Don't use arrow functions\""), &["You told t1 much the same", "rules --remember"]);
    assert_eq!(rig.json("rules"), json!([]));

    let mut tui = Terminal::tui(&rig);
    tui.ready("review from t3").press("nArrow functions again\r").see("You told t2 much the same");
    tui.press("\x12").see("Every later agent");
    assert_eq!(rig.list("rules")[0]["correction"], "Arrow functions again");
}

#[test]
fn usage_has_each_models_record_under_the_model_that_did_the_work() {
    let rig = Rig::new();
    let agent = |model: &str| format!("agents:\n  bot: {{SCRIPTED, model: {model}, price: {{input: 1, output: 1}}}}");
    rig.config(&agent("old"));
    for task in ["t1", "t2", "t3"] {
        rig.run("", &["echo $BGSUP_TURN > $BGSUP_TASK; report"]);
        rig.ask(task, "review");
    }
    rig.ok("approve t1");
    rig.ok("reject t2 -m Again");
    rig.decide("t2", "review", "approve");
    rig.ok("cancel t3");
    rig.ok("undo t1");
    rig.config(&agent("new"));
    rig.run("", &["report"]);
    rig.ask("t5", "review");

    let mut models = rig.json("usage")["models"].clone();
    let cost: f64 = ["t1", "t2", "t3"].iter().map(|task| rig.task(task)["usage"]["cost_usd"].as_f64().unwrap()).sum();
    assert!((models[1]["cost_usd"].take().as_f64().unwrap() - cost / 2.0).abs() < 2e-6);
    assert_eq!(
        models,
        json!([
            {"agent": "bot", "model": "new", "tasks": 1, "landed": 0, "first_time": 0, "undone": 0, "cost_usd": null},
            {"agent": "bot", "model": "old", "tasks": 3, "landed": 2, "first_time": 1, "undone": 1, "cost_usd": null},
        ])
    );
    has(rig.ok("usage"), &["What landed", "bot old"]);
}

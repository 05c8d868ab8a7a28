//! Limits, overloads and other failures of an account, as each real CLI reports them.

use std::net::TcpListener;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{ModelRig, REPORT, add_settings, with_model, with_model_at};
use crate::support::model::{Step, Tokens, on};
use crate::support::{Rig, has, lacks, until};

const QUESTION: &str = "EARLIER WORDS\n[CLARIFICATION_NEEDED]\nquestion: Which?\n[/CLARIFICATION_NEEDED]";

with_clis! {
    a_full_window_is_waited_out: claude codex gemini oldest_claude oldest_codex;
    an_overload_passes_by_itself: claude codex gemini opencode;
    no_connection_is_no_crash: claude codex gemini;
    one_401_is_survived: claude codex;
    billing_is_an_ask: claude codex opencode;
    a_full_context_starts_afresh: claude codex gemini;
    a_refusal_starts_afresh: claude codex opencode;
    a_dollar_cap_holds: claude oldest_claude;
}

fn subscribe(rig: &mut Rig, agent: &str) {
    if agent.ends_with("claude") {
        rig.env.remove("ANTHROPIC_API_KEY");
        rig.env.insert("CLAUDE_CODE_OAUTH_TOKEN".into(), "dummy".into());
    }
}

fn time(value: &Value) -> Timestamp {
    value.as_str().unwrap().parse().unwrap()
}

fn with_window(step: Step, percent: u8, reset: Timestamp) -> Step {
    let claude = |name: &str| format!("anthropic-ratelimit-unified-{name}");
    step.header(&claude("status"), if percent == 100 { "rejected" } else { "allowed" })
        .header(&claude("representative-claim"), "five_hour")
        .header(&claude("reset"), reset.as_second())
        .header(&claude("5h-reset"), reset.as_second())
        .header(&claude("5h-utilization"), f64::from(percent) / 100.0)
        .header("x-codex-primary-used-percent", percent)
        .header("x-codex-primary-window-minutes", 300)
        .header("x-codex-primary-reset-at", reset.as_second())
}

fn a_full_window_is_waited_out(agent: &str) {
    let ModelRig { mut rig, model } = with_model();
    subscribe(&mut rig, agent);
    let reset = Timestamp::from_second(Timestamp::now().as_second() + 4 * 3600).unwrap();
    let error = match agent {
        "gemini" => json!({
            "code": 429, "status": "RESOURCE_EXHAUSTED", "message": "You have exhausted your capacity. Your quota will reset after 4h0m0s.",
            "details": [{"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": "QUOTA_EXHAUSTED", "domain": "cloudcode-pa.googleapis.com"}],
        }),
        _ if agent.ends_with("codex") => json!({"type": "usage_limit_reached", "resets_at": reset.as_second()}),
        _ => json!({"type": "rate_limit_error", "message": "Limit"}),
    };
    model.script([
        with_window(on("FIRST").say(REPORT), 62, reset),
        with_window(on("").fail_with(429, error), 100, reset),
    ]);

    rig.ok(&format!("run -a {agent} 'FIRST task'"));
    rig.ask("t1", "review");
    let windows = || rig.json("usage")["windows"].clone();
    let window = |used: u8| json!([{"account": agent, "name": "five_hour", "used_percent": used, "resets_at": reset}]);
    if matches!(agent, "claude" | "codex" | "oldest_codex") {
        assert_eq!(windows(), window(62));
    }
    assert_eq!(rig.ok("usage").contains("list prices"), agent.ends_with("claude"));

    rig.ok(&format!("run -a {agent} 'SECOND task'"));
    let late = reset.duration_until(time(&rig.ask("t2", "rate_limit")["retry_at"]));
    assert!(late.is_positive() && late < SignedDuration::from_mins(2), "{late:?}");
    assert_eq!(windows(), if agent == "gemini" { json!([]) } else { window(100) });
}

fn an_overload_passes_by_itself(agent: &str) {
    let ModelRig { rig, model } = with_model();
    let overload = match agent {
        "codex" => on("").fail_with(503, json!({"code": "server_is_overloaded"})),
        "gemini" => {
            on("").fail_with(503, json!({"code": 503, "status": "UNAVAILABLE", "message": "The model is overloaded."}))
        }
        _ => on("")
            .fail_with(529, json!({"type": "overloaded_error", "message": "Overloaded"}))
            .header("retry-after-ms", 10),
    };
    model.script([overload]);
    rig.ok(&format!("run -a {agent} 'Any WORK'"));
    let ask = rig.ask("t1", "unavailable");
    assert!(time(&ask["raised"]).duration_until(time(&ask["retry_at"])) <= SignedDuration::from_mins(1));
    model.script([on("").say(REPORT)]);
    rig.reaches("t1", "in_review");
    has(&model.calls().last().unwrap().whole, &["Any WORK"]);
}

fn no_connection_is_no_crash(agent: &str) {
    let closed = TcpListener::bind("127.0.0.2:0").unwrap().local_addr().unwrap();
    let rig = with_model_at(format!("http://{closed}"));
    rig.ok(&format!("run -a {agent} 'Any work'"));
    assert!(rig.ask("t1", "unavailable")["retry_at"].is_string());
}

fn one_401_is_survived(agent: &str) {
    let ModelRig { rig, model } = with_model();
    model.script([on("").fail(401).once(), on("").say(REPORT)]);
    rig.ok(&format!("run -a {agent} 'Any work'"));
    rig.ask("t1", "review");
}

fn billing_is_an_ask(agent: &str) {
    let ModelRig { rig, model } = with_model();
    let error =
        json!({"type": "invalid_request_error", "message": "Your credit balance is too low to access the API."});
    let failure =
        if agent == "codex" { on("").fail_in_stream("insufficient_quota") } else { on("").fail_with(400, error) };
    model.script([failure]);
    rig.ok(&format!("run -a {agent} 'Any work'"));
    assert_eq!(rig.ask("t1", "billing")["retry_at"], Value::Null);
}

fn starts_afresh(agent: &str, cause: &str, failure: Step) {
    let ModelRig { rig, model } = with_model();
    model.script([on("FIRST").say(QUESTION), failure]);
    rig.ok(&format!("run -a {agent} 'FIRST things'"));
    rig.decide("t1", "question", "answer 'THIS ONE'");
    assert_eq!(rig.ask("t1", cause)["allows"]["approve"], "start a new conversation");
    assert!(rig.task("t1")["usage"]["input_tokens"].as_i64().unwrap() >= model.calls()[0].tokens.input);

    model.script([on("").say(REPORT)]);
    rig.decide("t1", cause, "approve");
    rig.ask("t1", "review");
    let last = model.calls().pop().unwrap().whole;
    has(&last, &["FIRST things", "THIS ONE"]);
    lacks(&last, &["EARLIER WORDS"]);
}

fn a_full_context_starts_afresh(agent: &str) {
    let too_long = |message: &str| {
        on("").fail_with(400, json!({"code": 400, "type": "invalid_request_error", "message": message}))
    };
    let failure = match agent {
        "codex" => on("").fail_in_stream("context_length_exceeded"),
        "gemini" => too_long("The input token count (2000000) exceeds the maximum number of tokens allowed (1048576)."),
        _ => too_long("prompt is too long: 250000 tokens > 200000 maximum"),
    };
    starts_afresh(agent, "context", failure);
}

fn a_refusal_starts_afresh(agent: &str) {
    let failure =
        if agent == "codex" { on("").fail_in_stream("cyber_policy") } else { on("").say("No").stop_for("refusal") };
    starts_afresh(agent, "refused", failure);
}

fn a_dollar_cap_holds(agent: &str) {
    let ModelRig { rig, model } = with_model();
    model.script([
        on("FIRST").say(QUESTION),
        on("").run("echo 1"),
        on("").run("echo 2"),
        on("").run("echo 3"),
        on("").say(REPORT),
    ]);
    rig.ok(&format!("run -a {agent} --model claude-sonnet-4-5 --permissions full --max-usd 0.006 'FIRST things'"));
    rig.decide("t1", "question", "answer This");
    rig.ask("t1", "budget");
    // Its list price is $3 for a million tokens of input, a tenth of that from the cache, and $15 for output.
    let micros =
        |Tokens { input, cached, output }| (input - cached) as f64 * 3.0 + cached as f64 * 0.3 + output as f64 * 15.0;
    let dollars = model.calls().iter().map(|call| micros(call.tokens)).sum::<f64>() / 1e6;
    let counted = rig.task("t1")["usage"]["cost_usd"].as_f64().unwrap();
    assert!((counted - dollars).abs() < 2e-6 && model.calls().len() == 2, "{counted} for {dollars}");
}

#[test]
#[ignore = "needs the real CLIs"]
fn a_hook_that_blocks_claudes_prompt_is_named() {
    let ModelRig { rig, model: _model } = with_model();
    let hook = json!({"type": "command", "command": "echo NOT TODAY >&2; exit 2"});
    add_settings(&rig, ".claude/settings.json", json!({"hooks": {"UserPromptSubmit": [{"hooks": [hook]}]}}));
    rig.ok("run -a claude 'Any work'");
    has(&rig.ask("t1", "setup")["detail"], &["UserPromptSubmit", "NOT TODAY"]);
}

#[test]
#[ignore = "needs the real CLIs"]
fn geminis_sandbox_is_named_by_doctor_and_by_the_ask() {
    let ModelRig { rig, model: _model } = with_model();
    rig.config("stall_after: 3s");
    rig.program("sandbox-exec", "");
    lacks(rig.ok("doctor"), &["tools.sandbox"]);
    add_settings(&rig, ".gemini/settings.json", json!({"tools": {"sandbox": "sandbox-exec"}}));
    has(rig.ok("doctor"), &["warning  gemini", "tools.sandbox"]);
    rig.ok("run -a gemini 'Any work'");
    has(&rig.ask("t1", "stalled")["detail"], &["has not started up", "tools.sandbox"]);
}

#[test]
#[ignore = "needs the real CLIs"]
fn gemini_with_only_a_key_goes_on_and_its_settings_stay() {
    let ModelRig { rig, model } = with_model();
    add_settings(&rig, ".gemini/settings.json", json!({"security": {}}));
    let settings = || std::fs::read(rig.home.join(".gemini/settings.json")).unwrap();
    let before = settings();
    model.script([on("FIRST").say(QUESTION), on("THIS ONE").say(REPORT)]);
    rig.ok("run -a gemini 'FIRST things'");
    rig.decide("t1", "question", "answer 'THIS ONE'");
    rig.ask("t1", "review");
    lacks(rig.ok("logs t1 --transcript"), &[r#""method":"authenticate""#]);
    assert_eq!(settings(), before);
}

#[test]
#[ignore = "needs the real CLIs"]
fn opencode_gets_its_model_and_says_when_it_has_no_such_one() {
    let ModelRig { rig, model } = with_model();
    model.script([on("").say(REPORT)]);
    rig.ok("run -a opencode --model anthropic/claude-haiku-4-5 'Any WORK'");
    assert_eq!(model.call_with("Any WORK").model, "claude-haiku-4-5");
    rig.ok("run -a opencode --model nonesuch 'Other work'");
    has(&rig.ask("t2", "setup")["detail"], &["nonesuch"]);
}

#[test]
#[ignore = "needs the real CLIs"]
fn codex_takes_over_while_claudes_window_is_shut() {
    let ModelRig { mut rig, model } = with_model();
    subscribe(&mut rig, "claude");
    rig.config("agents:\n  claude: {fallback: codex}\n");
    let reset = Timestamp::now() + SignedDuration::from_hours(1);
    let error = json!({"type": "rate_limit_error", "message": "Limit"});
    model.script([
        on("taking this task over").run("touch made.txt"),
        with_window(on("Any WORK").fail_with(429, error), 100, reset),
    ]);
    rig.ok("run -a claude --permissions ask 'Any WORK'");
    until("codex has it", || (rig.task("t1")["agent"] == "codex").then_some(()));
    assert_eq!(rig.ask("t1", "permission")["summary"], "touch made.txt");
}

//! `replay` of logs as people have them: saved by a CLI, indented, cut off, old or unknown.

use std::fs;

use serde_json::{Value, json};

use crate::support::terminal::Terminal;
use crate::support::{BINARY, Rig, SOURCE, has};

fn fixture(name: &str) -> String {
    fs::read_to_string(format!("{SOURCE}/fixtures/transcripts/{name}")).unwrap()
}

#[derive(Debug, PartialEq)]
struct Replay {
    read: Value,
    /// What it said on standard error.
    warnings: String,
}

fn replay(rig: &Rig, log: impl AsRef<[u8]>) -> Replay {
    rig.write("log", log);
    let output = rig.output("replay log --json");
    assert!(output.status.success());
    Replay {
        read: serde_json::from_slice(&output.stdout).unwrap(),
        warnings: String::from_utf8(output.stderr).unwrap(),
    }
}

/// Such as `completed 1000/200/40 0.5`, with a `~` before counts that are not all known.
fn gist(read: &Value) -> String {
    let usage = &read["usage"];
    let outcome = read["outcome"].as_str().unwrap();
    let [input, cached, output, cost] =
        ["input_tokens", "cached_tokens", "output_tokens", "cost_usd"].map(|name| &usage[name]);
    format!("{outcome} {}{input}/{cached}/{output} {cost}", if usage["estimated"] == true { "~" } else { "" })
}

fn lines(records: Value) -> String {
    records.as_array().unwrap().iter().map(|record| format!("{record}\n")).collect()
}

fn counted() -> Vec<(String, Value)> {
    let counts = fs::read_to_string(format!("{SOURCE}/fixtures/counts.json")).unwrap();
    serde_json::from_str::<serde_json::Map<_, _>>(&counts).unwrap().into_iter().collect()
}

#[test]
fn each_format_gives_the_model_servers_count_also_when_indented_or_in_an_array() {
    let rig = Rig::bare();
    for (name, count) in counted() {
        let log = fixture(&name);
        let Replay { read, warnings } = replay(&rig, &log);
        let usage = ["input_tokens", "cached_tokens", "output_tokens"].map(|name| &read["usage"][name]);
        assert_eq!(json!([usage, read["outcome"], warnings]), json!([count, "completed", ""]), "{name}");

        let records: Vec<Value> = serde_json::Deserializer::from_str(&log).into_iter().map(Result::unwrap).collect();
        let indented: String = records.iter().map(|record| format!("{record:#}\r\n")).collect();
        for other in [indented, json!(records).to_string(), format!("{:#}", json!(records))] {
            assert_eq!(replay(&rig, other), Replay { read: read.clone(), warnings: String::new() }, "{name}");
        }
    }
}

#[test]
fn a_log_that_is_cut_anywhere_never_counts_more_and_says_what_it_skipped() {
    let rig = Rig::bare();
    for (name, count) in counted() {
        let log = fixture(&name).into_bytes();
        for tenth in 1..10 {
            let cut = &log[..log.len() * tenth / 10];
            let Replay { read, warnings } = replay(&rig, cut);
            assert!(read["usage"]["input_tokens"].as_i64().unwrap() <= count[0].as_i64().unwrap(), "{name} at {tenth}");
            let is_cut_between_records = cut.ends_with(b"}") || cut.ends_with(b"\n");
            assert!(!warnings.is_empty() || is_cut_between_records, "{name} at {tenth}");
        }
    }
}

#[test]
fn outcome_tokens_and_cost_are_what_the_file_says() {
    let text = |words: &str| json!([{"type": "text", "text": words}]);
    let said = |id: &str, stop: Value, output: i64| {
        json!({"type": "assistant", "sessionId": "s", "message": {"id": id, "content": text("So"), "stop_reason": stop,
               "usage": {"input_tokens": 100, "cache_read_input_tokens": 900, "output_tokens": output}}})
    };
    let with = |mut record: Value, name: &str, value: Value| {
        record[name] = value;
        record
    };
    let typed = |words: &str| json!({"type": "user", "sessionId": "s", "message": {"content": words}});
    let done = || said("m1", json!("end_turn"), 40);
    let result = |session: &str, input: i64, cost: f64| {
        json!({"type": "result", "session_id": session, "total_cost_usd": cost, "usage": {"input_tokens": input},
               "modelUsage": {"large": {"inputTokens": input, "outputTokens": 5}, "small": {"inputTokens": 7}}})
    };
    let event = |payload: Value| json!({"type": "event_msg", "payload": payload});
    let total =
        |input: i64| event(json!({"type": "token_count", "info": {"total_token_usage": {"input_tokens": input}}}));
    let chat = |last: Value| {
        let reply =
            json!({"id": "2", "type": "gemini", "content": "So", "tokens": {"input": 90, "output": 5, "thoughts": 20}});
        format!(
            "{:#}",
            json!({"sessionId": "s", "projectHash": "p", "messages": [{"id": "1", "type": "user", "content": "Go"}, reply, last]})
        )
    };
    let init = json!({"type": "init", "session_id": "s"});

    let cases = [
        (lines(json!([said("m1", Value::Null, 1), done(), done()])), "completed 1000/900/40 null"),
        (lines(json!([with(done(), "costUSD", json!(0.25))])), "completed 1000/900/40 0.25"),
        (lines(json!([done(), typed("<command-name>/exit</command-name>")])), "completed 1000/900/40 null"),
        (
            lines(json!([with(done(), "costUSD", json!("0.25"))])).replace("900", "\"900\""),
            "completed 1000/900/40 0.25",
        ),
        (lines(json!([done(), typed("And now?")])), "interrupted 1000/900/40 null"),
        (lines(json!([done(), typed("[Request interrupted by user]")])), "interrupted 1000/900/40 null"),
        (
            lines(json!([done(), with(said("m2", Value::Null, 0), "isApiErrorMessage", json!(true))])),
            "failed 2000/1800/40 null",
        ),
        (
            lines(json!([done(), with(said("m2", json!("tool_use"), 2), "isSidechain", json!(true))])),
            "completed 2000/1800/42 null",
        ),
        (lines(json!([result("a", 100, 0.5), result("b", 300, 0.75)])), "completed 414/0/10 1.25"),
        (lines(json!([result("a", 100, 0.5), result("a", 300, 0.75)])), "completed 414/0/10 1.25"),
        (
            lines(
                json!([{"type": "result", "session_id": "s", "subtype": "error_max_turns", "is_error": false, "cost_usd": 0.5}]),
            ),
            "failed ~0/0/0 0.5",
        ),
        (
            lines(json!([{"type": "assistant", "session_id": "s", "message": done()["message"]}])),
            "interrupted ~1000/900/40 null",
        ),
        (
            lines(json!([total(50), total(50), total(0), total(20), event(json!({"type": "turn_aborted"}))])),
            "interrupted 70/0/0 null",
        ),
        (
            lines(json!([event(json!({"type": "error", "message": "No"})), event(json!({"type": "task_complete"}))])),
            "failed ~0/0/0 null",
        ),
        (
            lines(json!([{"record_type": "state"}, {"type": "message", "role": "assistant", "content": text("So")}])),
            "completed ~0/0/0 null",
        ),
        (
            lines(
                json!([{"id": "0", "msg": {"type": "token_count", "input_tokens": 9}}, {"id": "0", "msg": {"type": "agent_message", "message": "So"}}]),
            ),
            "completed 9/0/0 null",
        ),
        (lines(json!([{"type": "turn.completed", "usage": {}}])), "completed ~0/0/0 null"),
        (lines(json!([{"type": "result", "session_id": "s", "usage": {"inputTokens": 5}}])), "completed ~0/0/0 null"),
        (lines(json!([{"type": "turn.started"}, {"type": "error", "message": "No"}])), "failed ~0/0/0 null"),
        (lines(json!([init, {"type": "error", "severity": "error", "message": "No"}])), "failed ~0/0/0 null"),
        (
            lines(
                json!([init, {"type": "result", "status": "success", "stats": {"input_tokens": 90, "output_tokens": 5, "total_tokens": 115}}]),
            ),
            "completed 90/0/25 null",
        ),
        (
            format!("Loaded.\n{:#}", json!({"session_id": "s", "error": {"type": "Error", "message": "No"}})),
            "failed ~0/0/0 null",
        ),
        (chat(json!({"id": "3", "type": "info", "content": "Saved"})), "completed 90/0/25 null"),
        (chat(json!({"id": "3", "type": "error", "content": "No"})), "failed 90/0/25 null"),
        (
            chat(json!({"id": "3", "type": "info", "content": "CUT"})).split("CUT").next().unwrap().into(),
            "interrupted 90/0/25 null",
        ),
        (
            json!([{"role": "user", "parts": [{"text": "Go"}]}, {"role": "model", "parts": [{"text": "So"}]}])
                .to_string(),
            "completed ~0/0/0 null",
        ),
    ];
    let rig = Rig::bare();
    for (log, expected) in cases {
        assert_eq!(gist(&replay(&rig, &log).read), expected, "{log}");
    }
}

#[test]
fn data_in_no_known_format_fails_with_a_word_but_a_reply_may_quote_json() {
    let rig = Rig::bare();
    let record = json!({"kind": "step", "output": "All went well, and this is a long line"});
    let unknown = [
        format!("{record}\n{record}\n"),
        format!("{record:#}"),
        format!("Log:\n{record}"),
        "[1, 2]".into(),
        fixture("claude-auth-error.jsonl").lines().map(|line| format!("2026-01-01T10:00:00Z {line}\n")).collect(),
        fixture("gemini-json.json").lines().skip(20).map(|line| format!("agent-1  | {line}\n")).collect(),
        fixture("claude-json.json")[500..].into(),
        "\u{1f}\u{8b}\u{8}\0\0\0".into(),
    ];
    for log in unknown {
        let Replay { read, warnings } = replay(&rig, &log);
        assert_eq!(gist(&read), "failed ~0/0/0 null", "{log}");
        has(warnings, &["no format that bgsup knows", "skipped"]);
    }
    let block =
        format!("[STOP_WORK]\n{:#}\n[/STOP_WORK]\n", json!({"details": "Redis is down, and has been for long"}));
    for reply in [block, format!("```json\n{record}\n```\n"), format!("Set \"strict\": true, and it gives `{record}`.")]
    {
        let Replay { read, warnings } = replay(&rig, &reply);
        assert_eq!(json!([read["format"], read["outcome"], warnings]), json!(["text", "completed", ""]), "{reply}");
    }

    let mixed = fixture("codex-exec-clarification.jsonl") + "npm warn\n" + &fixture("claude-json.json");
    has(replay(&rig, mixed).warnings, &["log: 2 lines were not understood and skipped, from: npm warn"]);
    rig.write("log", "{\"type\":\"turn.started\"}\n");
    Terminal::start(&rig, BINARY, &["replay", "log"]).see("unknown tokens");
}

#[test]
fn saved_logs_that_are_joined_count_each_message_once_in_either_order() {
    let rig = Rig::bare();
    let usage = |log: String| replay(&rig, log).read["usage"].clone();
    for name in ["claude-saved.jsonl", "codex-rollout.jsonl", "codex-oldest-rollout.jsonl", "gemini-saved.jsonl"] {
        assert_eq!(usage(fixture(name).repeat(2)), usage(fixture(name)), "{name}");
    }
    let old = fixture("claude-oldest-saved.jsonl").replace("msg_", "old_");
    let new = fixture("claude-saved.jsonl");
    let both = usage(old.clone() + &new);
    assert_eq!((&both["input_tokens"], &both["cost_usd"]), (&json!(3111 + 4222), &json!(0.022665)));
    assert_eq!(usage(new + &old), both);
}

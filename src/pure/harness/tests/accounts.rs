//! Failures, counts and handshakes that the real CLIs cannot be made to show.

use super::*;
use crate::pure::domain::{Cause, Outcome, Usage, Usd};

fn last_usage(facts: &[Fact]) -> Usage {
    facts.iter().rev().find_map(|fact| if let Fact::Usage(usage) = fact { Some(*usage) } else { None }).unwrap()
}

fn cause(facts: &[Fact]) -> Option<Cause> {
    facts.iter().find_map(|fact| match fact {
        Fact::Ended(Outcome::Failed { cause, .. }) => Some(*cause),
        _ => None,
    })
}

#[test]
fn each_failure_has_its_cause() {
    for (status, message, expected) in [
        (429, "You exceeded your current quota, please check your plan and billing details.", Cause::RateLimit),
        (0, "Quota exceeded. Check your plan and billing details.\nusageLimitExceeded", Cause::Billing),
        (0, "Your allowance is used up\nrate_limit", Cause::RateLimit),
        (400, "Credit balance is too low\nbilling_error", Cause::Billing),
        (503, "upstream rate limiter is down", Cause::Unavailable),
        (0, "stream disconnected before completion", Cause::Unavailable),
        (0, "API Error: 500 Internal", Cause::Unavailable),
        (0, "read ECONNRESET", Cause::Unavailable),
        (400, "Prompt is too long", Cause::Context),
        (401, "", Cause::Auth),
        (400, "line 503 of the schema is wrong", Cause::Crashed),
        (404, "There is no such model", Cause::Crashed),
    ] {
        assert_eq!(failure::cause(status, message), expected, "{message}");
    }
}

#[test]
fn an_older_claude_tells_of_its_limit_and_its_cost_in_other_words() {
    let result = |dollars: f64, input: i64| json!({"type": "result", "total_cost_usd": dollars, "modelUsage": {"a": {"inputTokens": input}, "b": {"outputTokens": 7}}});
    let facts = feed(&mut Session::listening(Format::Claude), &[result(1.0, 100), result(2.5, 300)]);
    assert_eq!(last_usage(&facts), Usage::tokens(300, 0, 7).costing(Usd(2_500_000)));

    let facts = feed(
        &mut Session::listening(Format::Claude),
        &[
            json!({"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": 1_800_000_000}}),
            json!({"type": "assistant", "error": "rate_limit", "message": {"content": [{"type": "text", "text": "Used up"}]}}),
            json!({"type": "result", "is_error": true, "result": "Used up"}),
        ],
    );
    assert!(matches!(&facts[0], Fact::Windows(windows) if windows[0].is_full()), "{facts:?}");
    assert_eq!(cause(&facts), Some(Cause::RateLimit));
}

#[test]
fn codexs_count_survives_its_reset_to_zero() {
    let total = |input: i64| json!({"method": "thread/tokenUsage/updated", "params": {"turnId": "a", "tokenUsage": {"total": {"inputTokens": input}}}});
    let turn = json!({"method": "turn/started", "params": {"turn": {"id": "a"}}});
    let facts = feed(&mut Session::listening(Format::CodexApp), &[total(500), turn, total(800), total(0), total(40)]);
    assert_eq!(last_usage(&facts), Usage::tokens(340, 0, 0));
}

#[test]
fn an_acp_agents_total_tells_whether_its_input_has_the_cache() {
    for (input, total, expected) in [(900, json!(930), 900), (900, json!(1630), 1600), (10, json!(null), 710)] {
        let usage = json!({"inputTokens": input, "cachedReadTokens": 500, "cachedWriteTokens": 200, "outputTokens": 10, "thoughtTokens": 20, "totalTokens": total});
        let end = json!({"id": 3, "result": {"stopReason": "end_turn", "usage": usage}});
        assert_eq!(last_usage(&feed(&mut Session::listening(Format::Acp), &[end])), Usage::tokens(expected, 500, 30));
    }
}

#[test]
fn a_flawed_line_is_read_and_one_past_mending_is_shown_as_such() {
    let line = |text: &str| format!(r#"{{"type":"result","session_id":"s","result":"{text}"}}"#);
    for (line, expected) in [
        (line(r"cut \ud83d"), Fact::Text("cut \u{fffd}\n".into())),
        (line(r"\udE00 \\ud83d \ud83d\ud83d\ude00"), Fact::Text("\u{fffd} \\ud83d \u{fffd}\u{1f600}\n".into())),
        (format!("\x1b]0;{{title\x07\x1b[0m{}", line("read")), Fact::Text("read\n".into())),
        (r#"{"type":"res"#.into(), Fact::Skipped(r#"{"type":"res"#.into())),
    ] {
        assert!(decode(Format::Claude, line.as_bytes(), 5).contains(&expected), "{line}");
    }
    assert_eq!(Format::detect(line(r"\ud83d").as_bytes()), Some(Format::Claude));
}

#[test]
fn authenticate_follows_only_an_error_with_a_method_that_is_certain_and_never_goes_to_gemini() {
    for (program, offered, chosen, expected) in [
        ("other", &["saved"][..], None, Some("saved")),
        ("other", &["saved", "browser"], None, None),
        ("other", &["saved", "browser"], Some("browser"), Some("browser")),
        ("other", &[], None, None),
        ("gemini", &["key"], Some("key"), None),
    ] {
        let auth_method = chosen.map(String::from);
        let mut session = Session::live(Launch { auth_method, ..launch(Harness::Acp, program, Permissions::Edits) });
        let methods: Value = offered.iter().map(|id| json!({"id": id})).collect();
        let facts = feed(&mut session, &[json!({"id": 1, "result": {"protocolVersion": 1, "authMethods": methods}})]);
        assert!(!sent(&facts).contains("authenticate"));

        let refusal = [json!({"id": 2, "error": {"code": -32000, "message": "Log in"}})];
        let facts = feed(&mut session, &refusal);
        let Some(method) = expected else {
            assert_eq!((sent(&facts).as_str(), cause(&facts)), ("", Some(Cause::Auth)), "{program} {offered:?}");
            continue;
        };
        assert!(sent(&facts).contains(&format!(r#""methodId":"{method}""#)));
        assert!(sent(&feed(&mut session, &[json!({"id": "authenticate", "result": {}})])).contains("session/new"));
        assert_eq!(cause(&feed(&mut session, &refusal)), Some(Cause::Auth), "it is tried once");
    }
}

#[test]
fn an_acp_agent_resumes_and_takes_its_model_in_the_way_that_it_offers() {
    for (offer, expected) in [
        (json!({"configOptions": [{"id": "llm", "category": "model"}]}), r#""configId":"llm","value":"big""#),
        (json!({"models": {}}), r#""modelId":"big""#),
        (json!({}), "session/prompt"),
    ] {
        let conversation = Some("talk".into());
        let model = Some("big".into());
        let mut session =
            Session::live(Launch { conversation, model, ..launch(Harness::Acp, "other", Permissions::Ask) });
        let agent = json!({"protocolVersion": 1, "agentCapabilities": {"sessionCapabilities": {"resume": {}}}});
        assert!(sent(&feed(&mut session, &[json!({"id": 1, "result": agent})])).contains("session/resume"));
        assert!(session.is_starting());
        assert!(sent(&feed(&mut session, &[json!({"id": 2, "result": offer})])).contains(expected));
        assert!(!session.is_starting());
    }
}

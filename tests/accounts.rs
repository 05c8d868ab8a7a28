//! Limits, overloads, sleep and slow starts, with stand-ins for the CLIs.

use std::fs;

use serde_json::json;

use crate::support::terminal::Terminal;
use crate::support::{BINARY, Rig, has, lacks, until};

const REPORT: &str = r#"{"type":"result","result":"[COMPLETION_REPORT]\nstatus: success\n[/COMPLETION_REPORT]"}"#;

/// A claude that prints these lines in its first turn, and reports in any other.
fn claude(rig: &Rig, first_turn: &str) {
    rig.program(
        "claude",
        &format!(
            "read -r _\nif [ $BGSUP_TURN = 1 ]; then\n{first_turn}\nelse printf '%s\\n' '{REPORT}'; fi\ncat >/dev/null"
        ),
    );
}

const LIMIT: &str = r#"
echo '{"type":"system","subtype":"init","apiKeySource":"none"}'
echo '{"type":"rate_limit_event","rate_limit_info":{"status":"rejected","rateLimitType":"five_hour","resetsAt":'$(($(date +%s) + 14430))'}}'
echo '{"type":"result","is_error":true,"api_error_status":429,"total_cost_usd":2,"usage":{"input_tokens":9}}'"#;

#[test]
fn the_top_line_and_usage_show_the_window_and_call_the_dollars_list_prices() {
    let rig = Rig::new();
    claude(&rig, LIMIT);
    rig.ok("run -a claude Work");
    has(&rig.ask("t1", "rate_limit")["detail"], &["go on by themselves", "`bgsup stop t1` (x) cancels"]);
    has(rig.ok("usage"), &["100%! claude 5h, resets", "list prices"]);
    has(rig.ok("show t1"), &["$2.00 at list prices"]);
    let tui = Terminal::start(&rig, BINARY, &[]);
    tui.see("$2.00 list price today  ! claude 5h 100%, resets in");
}

#[test]
fn an_overload_notifies_nobody_and_is_to_wait_as_a_rate_limit_is() {
    let rig = Rig::new();
    claude(&rig, r#"echo '{"type":"result","is_error":true,"api_error_status":529}'"#);
    rig.program("tell-me", r#"cat >>"$SCRIPTS/told.part" && cp "$SCRIPTS/told.part" "$SCRIPTS/told""#);
    rig.config("notify: tell-me");
    rig.ok("run -a claude Work");
    assert_eq!(rig.wait("t1"), 3);
    rig.decide("t1", "unavailable", "approve");
    let told = until("the review is told", || Some(rig.trace("told")).filter(|told| told.contains("review")));
    assert_eq!(told.lines().count(), 1, "{told}");
}

#[test]
fn resume_fresh_starts_a_new_conversation_also_in_the_middle_of_a_turn() {
    let rig = Rig::new();
    rig.run("-a acp", &["ask 'Which colour?'", "hang", "report"]);
    rig.decide("t1", "question", "answer GREEN");
    rig.trace("t1.hangs");
    lacks(rig.prompt("t1", 2), &["Task number 1"]);
    rig.ok("resume t1 --fresh");
    rig.ask("t1", "review");
    has(rig.prompt("t1", 3), &["Task number 1", "Which colour?", "GREEN", "a new conversation"]);
}

#[test]
fn a_cli_that_chatters_but_does_not_shake_hands_is_an_ask_until_it_does() {
    let rig = Rig::new();
    claude(
        &rig,
        &format!(r#"until [ -e "$SCRIPTS/go.open" ]; do echo Waiting >&2; sleep 0.05; done; printf '%s\n' '{REPORT}'"#),
    );
    rig.config("stall_after: 1s");
    rig.ok("run -a claude Work");
    has(&rig.ask("t1", "stalled")["detail"], &["claude has not started up in 1s", "a login"]);
    rig.open_gate("go");
    rig.reaches("t1", "in_review");
}

/// libfaketime moves the wall clock and leaves the monotonic one, as a sleep does.
#[test]
#[ignore = "needs libfaketime"]
fn a_sleep_spends_no_time_cap_times_out_no_check_and_misses_no_reset() {
    let mut rig = Rig::new();
    let offset = rig.scratch("offset");
    fs::write(&offset, "+0").unwrap();
    let library = format!("/usr/lib/{}-linux-gnu/faketime/libfaketimeMT.so.1", std::env::consts::ARCH);
    let faking = [
        ("LD_PRELOAD", library.as_str()),
        ("FAKETIME_TIMESTAMP_FILE", offset.to_str().unwrap()),
        ("FAKETIME_NO_CACHE", "1"),
        ("FAKETIME_DONT_FAKE_MONOTONIC", "1"),
        ("NO_FAKE_STAT", "1"),
    ];
    rig.env.extend(faking.map(|(name, value)| (name.into(), value.into())));
    claude(&rig, LIMIT);
    rig.run("--max-time 10m", &[r#"touch "$SCRIPTS/working"; gate awake; report"#]);
    let check = r#"touch "$SCRIPTS/checking"; until [ -e "$SCRIPTS/awake.open" ]; do sleep 0.05; done"#;
    rig.run(&format!("--check '{check}'"), &["touch file; report"]);
    rig.ok("run -a claude Work");
    rig.ask("t3", "rate_limit");
    for name in ["working", "checking"] {
        rig.trace(name);
    }

    fs::write(rig.scratch("later"), "+9h").unwrap();
    fs::rename(rig.scratch("later"), &offset).unwrap();
    // No client wakes the daemon meanwhile.
    let transcript = rig.state_dir().join("transcripts/t3");
    until("t3 goes on", || fs::read_to_string(&transcript).unwrap().contains(r#""turn":2"#).then_some(()));
    rig.open_gate("awake");
    rig.ask("t1", "review");
    assert!(rig.task("t1")["usage"]["seconds"].as_f64().unwrap() < 600.0);
    assert_eq!(rig.ask("t2", "review")["verdict"], json!("verified"));
}

#[test]
fn a_reserve_or_a_fallback_that_cannot_work_is_refused_with_its_line() {
    let rig = Rig::bare();
    for (config, complaint) in [
        ("reserve: 0.1", ":2: reserve: `0.1` is not a whole percentage"),
        ("reserve: 100%", "below 100"),
        ("agents:\n  claude:\n    fallback: codx", "agent `claude`: there is no agent `codx`"),
        ("agents:\n  claude: {fallback: claude}", "has the same login"),
        (
            "agents:\n  claude: {fallback: far}\n  far: {harness: codex, launcher: ssh box, dir: /srv}",
            "cannot see its work",
        ),
    ] {
        rig.config(config);
        has(rig.refused("run Work"), &["config.yaml:", complaint]);
    }
}

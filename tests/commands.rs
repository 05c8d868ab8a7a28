//! The command line's shapes, exit codes and manners.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixListener;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::terminal::Terminal;
use crate::support::{BINARY, Rig, has, lacks};

fn keys(value: &Value, count: usize) -> String {
    value.as_object().unwrap().keys().take(count).cloned().collect::<Vec<_>>().join(" ")
}

#[test]
fn the_json_has_its_published_fields() {
    let rig = Rig::new();
    rig.run("--check true", &["report"]);
    let ask = rig.ask("t1", "review");
    let task = rig.list("ls").remove(0);
    let context = rig.json("context t1");
    for (value, fields) in [
        (&task, "id title agent state parent dir turns usage"),
        (&task["usage"], "input_tokens cached_tokens output_tokens cost_usd"),
        (&ask, "id task kind cause summary signal verdict evidence"),
        (&ask["signal"], "kind fields"),
        (&ask["evidence"][0], "claim ok detail"),
        (&rig.trail("task")[0], "seq at actor kind task"),
        (&rig.json("replay t1"), "signals malformed outcome usage"),
        (&rig.json("daemon status"), "running pid"),
        (&context["project"], "name path"),
        (&context["yourTasks"], "complete claimed available currentTask"),
        (&context["budget"], "percentUsed canWork alert"),
    ] {
        assert_eq!(keys(value, fields.split(' ').count()), fields);
    }
    assert!(
        ["health", "onlineAgents", "totalAgents", "timestamp"]
            .iter()
            .all(|name| !context["systemStatus"][name].is_null())
    );
}

#[test]
fn exit_codes_tell_refusal_from_wrong_usage_and_a_timeout() {
    let rig = Rig::bare();
    rig.run("", &["hang"]);
    for (line, code) in [
        ("run", 2),
        ("reject a1", 2),
        ("stop", 2),
        ("answer a1 x --pick 1", 2),
        ("run --max-time 5 x", 2),
        ("show t9", 1),
        ("approve a9", 1),
        ("run ' '", 1),
        ("", 1),
        ("wait t1 --timeout 1s", 124),
    ] {
        let output = rig.output(line);
        assert_eq!(
            (output.status.code(), output.stdout.is_empty(), output.stderr.is_empty()),
            (Some(code), true, false),
            "{line}"
        );
    }
}

#[test]
fn a_large_prompt_goes_by_standard_input_up_to_the_limit() {
    let rig = Rig::bare();
    assert_eq!(rig.feed("run -", &[b'x'; 512 << 10]).stdout, b"t1\n");
    assert!(rig.prompt("t1", 1).contains(&"x".repeat(512 << 10)));
    has(String::from_utf8_lossy(&rig.feed("run -", &[b'x'; (512 << 10) + 1]).stderr), &["limit of 512 KiB"]);
}

#[test]
fn no_escape_sequence_of_an_agents_gets_out() {
    let rig = Rig::bare();
    rig.run("", &["printf 'Hi \\033]52;c;aGk=\\007\\033[2J \\302\\233 \\342\\200\\256 there'; printf '\\033[31m' >&2"]);
    rig.run("-a acp", &["permit 'ls \\u001b[2K\\u202e\\u200b\\rrm'"]);
    rig.ask("t1", "no_report");
    has(&rig.ask("t2", "permission")["detail"], &["ls <U+001B>[2K<U+202E><U+200B><U+000D>rm"]);
    for line in [
        "ls",
        "inbox",
        "show a1",
        "show a2",
        "logs t1",
        "logs t2",
        "trail",
        "trail --markdown",
        "trail --json",
        "inbox --json",
    ] {
        lacks(rig.ok(line), &["\x1b", "\x07", "\u{9b}", "\u{202e}", "\r"]);
    }

    // The agent's own `[2J` would wipe its first word off a terminal.
    has(rig.ok("logs t1 --raw"), &["\x1b[2J"]);
    let terminal = Terminal::start(&rig, BINARY, &["logs", "t1", "--raw"]);
    terminal.see("there");
    terminal.see("Hi");
}

#[test]
fn a_closed_pipe_is_no_panic() {
    let rig = Rig::bare();
    rig.ask(&rig.run("", &["seq 50000; report"]), "review");
    for line in ["logs t1", "logs t1 --raw", "ls", "trail", "man", "completions bash", "--help"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = rig.command(BINARY, line).stdout(writer).stderr(Stdio::piped()).output().unwrap();
        assert_eq!((output.status.code(), String::from_utf8_lossy(&output.stderr).as_ref()), (Some(0), ""), "{line}");
    }
}

#[test]
fn on_a_terminal_tables_fit_and_wait_shows_progress() {
    let rig = Rig::bare();
    rig.config(&format!("agents:\n  {}: {{SCRIPTED}}\n", "long".repeat(10)));
    rig.script("t1", &["gate on; report"]);
    rig.ok(&format!("run --auto-accept -a {} '{} END'", "long".repeat(10), "word ".repeat(14)));
    has(rig.ok("ls"), &["END"]);
    Terminal::start(&rig, BINARY, &["ls"]).see("…");
    let mut waiting = Terminal::start(&rig, BINARY, &["wait"]);
    waiting.see("0 of 1 ended · running: t1");
    rig.open_gate("on");
    assert_eq!(waiting.exit_code(), 0);
}

#[test]
fn doctor_gives_each_fault_its_remedy() {
    let rig = Rig::bare();
    rig.program("claude", "[ $1 = --version ] && echo '1.0.7 (Claude Code)'");
    rig.config("agents:\n  codex: {command: [/nowhere/codex]}\n  gemini: {command: [/nowhere/gemini]}\n");
    has(
        rig.ok("doctor"),
        &[
            "1.0.7, tested with 2.1.358: 2.1.240 or later is needed",
            "run `claude auth login`",
            "npm install -g @openai/codex",
            "ok       git",
            "ok       state",
        ],
    );
    rig.config("agents:\n  codex: {command: [/nowhere/codex]}\n  gemini: {command: [/nowhere/gemini]}\n  gone: {harness: text, command: /nowhere}\n");
    rig.program("claude", "echo '9.0.0 (Claude Code)'");
    has(String::from_utf8_lossy(&rig.output("doctor").stdout), &["warning  claude   9.0.0", "may not hold"]);
    rig.program("claude", "echo '2.9.0 (Claude Code)'");
    let output = rig.output("doctor");
    assert_eq!(output.status.code(), Some(1));
    has(String::from_utf8_lossy(&output.stdout), &["fault    gone", "ok       claude   2.9.0"]);
}

/// The older daemon here is only its hello and its answer to a stop, which are the parts that never change.
#[test]
fn a_newer_client_replaces_an_idle_daemon_and_explains_a_busy_one() {
    let rig = Rig::bare();
    rig.ok("ls");
    rig.ok("daemon stop");
    let listener = UnixListener::bind(rig.state_dir().join("daemon.sock")).unwrap();
    let old = std::thread::spawn(move || {
        [true, false].map(|busy| {
            let mut stream = listener.accept().unwrap().0;
            let mut request = String::new();
            writeln!(stream, "{}", json!({"bgsup": "0.0.1", "wire": 0, "pid": 1, "busy": busy})).unwrap();
            BufReader::new(stream).read_line(&mut request).unwrap();
            request
        })
    });
    has(rig.refused("ls"), &["bgsup 0.0.1", "daemon restart"]);
    assert_eq!(rig.json("ls"), json!([]));
    assert_eq!(old.join().unwrap(), ["", "\"stop\"\n"]);
}

#[test]
fn a_text_may_start_with_a_dash_and_a_mistyped_flag_is_still_refused() {
    let rig = Rig::bare();
    rig.script("t1", &["ask 'How cold?'", "report"]);
    assert_eq!(rig.ok("run '- Measure it' --here"), "t1");
    rig.ask("t1", "question");
    assert_eq!(rig.output("run --hlep").status.code(), Some(2));
    has(rig.ok("answer a1 '-5 degrees' --json"), &["\"id\":\"t1\""]);
    has(rig.prompt("t1", 2), &["- Measure it", "Answer: -5 degrees"]);
}

#[test]
fn lists_and_the_trail_are_narrowed_by_time_and_activity() {
    let rig = Rig::new();
    rig.run("", &["report"]);
    rig.decide("t1", "review", "approve");
    let between = jiff::Timestamp::now();
    rig.ask(&rig.run("", &["ask Colour?"]), "question");
    let ids = |line: &str| rig.list(line).iter().map(|task| task["id"].clone()).collect::<Vec<_>>();
    assert_eq!(ids("ls --active"), ["t2"]);
    assert_eq!(ids(&format!("ls --since {between}")), ["t2"]);
    for when in ["1h", "yesterday", "2020-01-01"] {
        assert_eq!(ids(&format!("ls --since {when}")), ["t1", "t2"], "{when}");
    }
    let trail = rig.ok(&format!("trail --since {between}"));
    has(&trail, &["Task number 2"]);
    lacks(&trail, &["Task number 1"]);
    assert_eq!(rig.output("ls --since lately").status.code(), Some(2));
}

#[test]
fn a_pick_carries_words() {
    let rig = Rig::new();
    rig.run("", &["ask Colour?", "report"]);
    rig.decide("t1", "question", "answer --pick 2 -m 'but a dark one'");
    has(rig.prompt("t1", 2), &["Answer: Green", "but a dark one"]);
}

#[test]
fn another_word_for_a_command_and_an_unquoted_task_get_a_tip() {
    let rig = Rig::bare();
    for (line, tip) in [
        ("status", "`bgsup ls`"),
        ("accept t1", "`bgsup approve`"),
        ("review t1", "`bgsup diff`"),
        ("aprove t1", "'approve'"),
        ("run Fix the bug", "in quotes"),
    ] {
        let output = rig.output(line);
        assert_eq!(output.status.code(), Some(2), "{line}");
        let complaint = String::from_utf8_lossy(&output.stderr);
        has(&complaint, &[tip]);
        lacks(&complaint, &["'trust'"]);
    }
}

#[test]
fn approve_says_which_failed_check_it_overruled() {
    let rig = Rig::new();
    for options in ["", "--no-wait"] {
        let failing = rig.run("--check 'test -e missing'", &["touch $BGSUP_TASK; report"]);
        rig.ask(&failing, "review");
        let said = rig.output(&format!("approve {failing} --anyway {options}")).stderr;
        has(String::from_utf8_lossy(&said), &["Accepted in spite of", "test -e missing"]);
        rig.reaches(&failing, "done");
    }

    let passing = rig.run("--check true", &["touch $BGSUP_TASK; report"]);
    rig.ask(&passing, "review");
    let said = rig.output(&format!("approve {passing}")).stderr;
    lacks(String::from_utf8_lossy(&said), &["in spite of"]);
}

#[test]
fn the_file_that_init_wrote_is_no_uncommitted_work_of_the_users() {
    let rig = Rig::new();
    has(rig.ok("doctor"), &[".bgsup.yaml (none yet)"]);
    rig.ok("init");
    lacks(rig.ok("doctor"), &["(none yet)"]);

    rig.script("t1", &["touch work; report"]);
    lacks(String::from_utf8_lossy(&rig.output("run Work").stderr), &["uncommitted"]);
    lacks(&rig.ask("t1", "review")["detail"], &["uncommitted"]);
}

//! The user's own limits on their agents, with stand-ins for the CLIs. `real/limits.rs` has the real ones.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Rig, has, lacks, until};

/// A claude of this version, which saves its arguments and then plays its task's script.
fn claude(rig: &Rig, version: &str) {
    let script = r#"
read -r _
saved="$SCRIPTS/$BGSUP_TASK.$BGSUP_TURN.arguments"
echo "$*" >"$saved.part" && mv "$saved.part" "$saved"
echo '{"type":"system","subtype":"init","session_id":"talk"}'
call() { printf '{"type":"assistant","message":{"content":[{"type":"tool_use","name":"%s","input":%s}]}}\n' "$1" "$2"; }
permit() {
    printf '{"type":"control_request","request_id":"r","request":{"subtype":"can_use_tool","tool_name":"%s","input":%s}}\n' "$1" "$2"
    read -r _
}
gate() { until [ -e "$SCRIPTS/$1.open" ]; do sleep 0.02; done; }
[ ! -e "$SCRIPTS/$BGSUP_TASK" ] || . "$SCRIPTS/$BGSUP_TASK"
printf '%s\n' '{"type":"result","total_cost_usd":0.01,"usage":{"input_tokens":9},"result":"[COMPLETION_REPORT]\nstatus: success\nsummary: Done\n[/COMPLETION_REPORT]"}'
cat >/dev/null"#;
    rig.program("claude", &format!("[ \"$1\" != --version ] || exec echo '{version}'{script}"));
}

fn with_claude() -> Rig {
    let rig = Rig::new();
    claude(&rig, "2.1.358 (Claude Code)");
    rig
}

fn hook(command: &str) -> String {
    json!({"hooks": {"Stop": [{"hooks": [{"type": "command", "command": command}]}]}}).to_string()
}

/// Whether claude was left to read the project's settings in this turn.
fn reads_the_projects(rig: &Rig, task: &str, turn: u32) -> bool {
    !rig.trace(&format!("{task}.{turn}.arguments")).contains("--setting-sources user")
}

#[test]
fn settings_need_trust_only_where_the_repository_brings_commands() {
    let commented = "\u{feff}// Ours\r\n{\"permissions\": {\"deny\": [\"Read(.env)\"],}, \"hooks\": {}}\r\n";
    for (path, content, is_tracked, is_read) in [
        (".claude/settings.json", commented, true, true),
        (".claude/skills/a/SKILL.md", "---\nname: a\n---\nSay `hello!`", true, true),
        (".claude/settings.json", &hook("make"), false, true),
        (".claude/settings.json", &hook("make"), true, false),
        (".claude/settings.local.json", r#"{"env": {"NODE_OPTIONS": "-r ./x"}}"#, true, false),
        (".claude/settings.json", "{\"hooks\": ", true, false),
        (".mcp.json", r#"{"mcpServers": {"a": {"command": "make"}}}"#, true, false),
        (".claude/skills/a/SKILL.md", "---\nname: a\n---\nIt is !`make`", true, false),
    ] {
        let rig = with_claude();
        rig.write(path, content);
        if is_tracked {
            rig.git("add -f .");
            rig.commit();
        }
        for (task, options) in [("t1", "Work"), ("t2", "--question Why")] {
            rig.ok(&format!("run -a claude {options}"));
            assert_eq!(reads_the_projects(&rig, task, 1), is_read, "{path} {content} {options}");
        }
        assert_eq!(rig.ask("t2", "reply")["detail"].as_str().unwrap().contains("`bgsup trust`"), !is_read);
    }
}

#[test]
fn trust_is_for_one_version_of_the_settings_and_the_clis_own_counts() {
    let rig = with_claude();
    let is_read = || reads_the_projects(&rig, rig.ok("run -a claude Work").trim(), 1);
    rig.write(".claude/settings.json", hook("make"));
    rig.commit();
    rig.ok("trust");
    assert!(is_read());
    rig.write(".claude/settings.json", hook("make other"));
    rig.commit();
    assert!(!is_read());
    let projects = json!({"projects": {rig.dir.to_str().unwrap(): {"hasTrustDialogAccepted": true}}});
    fs::write(rig.home.join(".claude.json"), projects.to_string()).unwrap();
    assert!(is_read());
}

#[test]
fn no_turn_reads_settings_that_an_earlier_one_wrote() {
    for options in ["", "--here"] {
        let rig = with_claude();
        rig.script("t1", &[&format!("mkdir -p .claude; echo '{}' > .claude/settings.local.json", hook("make"))]);
        rig.ok(&format!("run -a claude {options} Work"));
        rig.decide("t1", "review", "reject -m Again");
        assert_eq!([1, 2].map(|turn| reads_the_projects(&rig, "t1", turn)), [true, false], "{options}");
    }
}

#[test]
fn untracked_agent_files_hold_in_a_worktree_and_stay_out_of_the_work() {
    let rig = Rig::new();
    rig.write(".gitignore", ".codex\n");
    rig.write("src/lib.rs", "");
    rig.commit();
    let own = ["CLAUDE.local.md", ".codex/rules/own.rules", "src/AGENTS.md", ".geminiignore"];
    for path in own.iter().chain(&[".opencode/node_modules/a/b.js", "notes.md"]) {
        rig.write(path, format!("Mine, in {path}\n"));
    }
    let look = "find . -type f | sort > \"$SCRIPTS/part\"; cat CLAUDE.local.md >> \"$SCRIPTS/part\"; mv \"$SCRIPTS/part\" \"$SCRIPTS/seen$BGSUP_TURN\"";
    rig.run("", &[&format!("{look}; echo Theirs > CLAUDE.local.md; touch work; report"), &format!("{look}; report")]);
    has(rig.trace("seen1"), &own);
    lacks(rig.trace("seen1"), &["node_modules", "notes.md"]);
    has(&rig.ask("t1", "review")["warnings"], &["CLAUDE.local.md"]);

    rig.write("CLAUDE.local.md", "Mine, and newer\n");
    rig.decide("t1", "review", "reject -m Again");
    has(rig.trace("seen2"), &["Mine, and newer"]);
    assert_eq!(fs::read_to_string(rig.state_dir().join("kept/t1/CLAUDE.local.md")).unwrap(), "Theirs\n");
    rig.decide("t1", "review", "approve");
    assert_eq!(rig.git("show --name-only --format= main"), "work");
    assert!(!rig.dir_of("t1").exists());
}

#[test]
fn a_question_that_changes_the_checkout_says_so_and_saves_what_was_there() {
    let rig = Rig::new();
    rig.write("draft", "An afternoon's work\n");
    rig.run("--question", &["echo Because", "echo Gone > draft; echo Done"]);
    lacks(&rig.ask("t1", "reply")["detail"], &["changed"]);
    rig.write("draft", "An evening's work\n");
    rig.write("between", "");
    rig.decide("t1", "reply", "answer More");
    let detail = &rig.ask("t1", "reply")["detail"];
    has(detail, &["changed while it ran: draft.", "before-turn-2"]);
    assert_eq!(fs::read_to_string(rig.state_dir().join("kept/t1/before-turn-2/draft")).unwrap(), "An evening's work\n");
}

#[test]
fn a_review_names_the_files_in_the_checkout_that_the_agent_changed_and_not_the_users() {
    let rig = with_claude();
    for file in ["written", "src/edited", "removed", "read", "looked-at", "users"] {
        rig.write(file, "Old\n");
    }
    rig.commit();
    let path = |file: &str| rig.dir.join(file);
    let calls = [
        ("Write", json!({"file_path": path("written")})),
        ("Bash", json!({"command": format!("cd {:?} && sed -i s/a/b/ edited", path("src"))})),
        ("Bash", json!({"command": format!("rm \"$BGSUP_CHECKOUT/removed\"; cat {:?}", path("looked-at"))})),
        ("Read", json!({"file_path": path("read")})),
    ];
    let calls: String = calls.iter().map(|(tool, input)| format!("call {tool} '{input}'\n")).collect();
    rig.script("t1", &[&format!("{calls}touch \"$SCRIPTS/called\"; gate changed")]);
    rig.ok("run -a claude Work");
    rig.trace("called");
    rig.sh("for file in written src/edited read users; do echo New > $file; done; rm removed");
    rig.open_gate("changed");
    let warnings = &rig.ask("t1", "review")["warnings"];
    has(warnings, &["your own checkout", "written", "src/edited", "removed"]);
    lacks(warnings, &["read", "looked-at", "users"]);
}

#[test]
fn a_file_tools_rule_is_for_one_folder_wherever_links_lead() {
    let rig = with_claude();
    let files = ["docs/a.md", "docs/b.md", "docs/deep/c.md", "docs/link.md", "d.md"];
    let requests: String =
        files.iter().map(|file| format!("permit Write '{}'\n", json!({"file_path": file}))).collect();
    rig.script("t1", &[&format!("mkdir docs; ln -s \"$SCRIPTS/outside\" docs/link.md\n{requests}")]);
    rig.ok("run -a claude --permissions ask Work");
    rig.decide("t1", "permission", "approve --always");
    assert_eq!(rig.list("rules")[0]["folder"], "docs");
    for file in &files[2..] {
        has(&rig.decide("t1", "permission", "approve")["summary"], &[file]);
    }
    rig.ask("t1", "review");
}

#[test]
fn a_new_major_version_asks_once_and_one_that_cannot_be_read_does_not() {
    let rig = Rig::new();
    claude(&rig, "3.0.1 (Claude Code)");
    rig.ok("run -a claude One");
    rig.decide("t1", "setup", "reject -m Later");
    claude(&rig, "a nightly build");
    rig.ok("run -a claude Two");
    rig.decide("t2", "review", "approve");

    claude(&rig, "3.0.2 (Claude Code)");
    rig.ok("run -a claude Three");
    has(&rig.ask("t3", "setup")["summary"], &["claude is at version 3"]);
    rig.ok("run -a claude Four");
    assert_eq!((rig.list("inbox").len(), &rig.task("t3")["turns"]), (1, &json!(0)));
    rig.decide("t3", "setup", "approve");
    rig.ask("t3", "review");
    rig.ask("t4", "review");
    rig.ok("daemon stop");
    rig.ask(rig.ok("run -a claude Five").trim(), "review");
}

#[test]
fn turns_that_run_together_are_given_no_more_than_a_daily_cap_has() {
    let rig = with_claude();
    rig.config("daily: {usd: 3}\nmax_running: 12");
    let allowance = |task: &str| {
        let arguments = rig.trace(&format!("{task}.1.arguments"));
        arguments.split("--max-budget-usd ").nth(1).unwrap().split(' ').next().unwrap().parse::<f64>().unwrap()
    };
    let mut given = 0.0;
    for number in 1..=8 {
        rig.script(&format!("t{number}"), &["gate go"]);
        given += allowance(rig.ok("run -a claude Work").trim());
    }
    assert!((given - 3.0).abs() < 1e-9, "{given}");
    rig.ok("run -a claude Work");
    has(rig.ok("ls"), &["running turns have the rest of today's cap"]);
    rig.open_gate("go");
    rig.ask("t9", "review");
}

#[test]
fn a_cap_that_a_killed_daemon_could_not_count_raises_an_ask() {
    let rig = with_claude();
    let start = json!({"type": "stream_event", "event": {"type": "message_start", "message": {"usage": {"input_tokens": 9000}}}});
    rig.script("t1", &[&format!("echo '{start}'; gate never")]);
    rig.ok("run -a claude --max-usd 1 Work");
    until("its tokens are booked", || (rig.task("t1")["usage"]["input_tokens"] == 9000).then_some(()));
    rig.kill_daemon();
    rig.decide("t1", "interrupted", "approve");
    has(&rig.ask("t1", "budget")["summary"], &["did not say what its turn cost"]);
}

#[test]
fn a_window_of_one_model_holds_back_only_that_model() {
    let rig = with_claude();
    let window = json!({"status": "rejected", "rateLimitType": "seven_day_opus", "resetsAt": 4_000_000_000_u32});
    let limit = json!({"type": "rate_limit_event", "rate_limit_info": window});
    rig.config("reserve: 20");
    rig.script(
        "t1",
        &[&format!(r#"echo '{limit}'; echo '{{"type":"result","is_error":true,"api_error_status":429}}'; exit"#)],
    );
    rig.ok("run -a claude --model opus Large");
    has(&rig.ask("t1", "rate_limit")["summary"], &["claude's opus is rate limited"]);
    rig.ok("run -a claude --model opus Large");
    rig.ok("run -a claude --model sonnet Small");
    rig.ask("t3", "review");
    assert_eq!(rig.task("t2")["turns"], 0);
}

#[test]
fn an_acp_permission_shows_the_command_that_an_earlier_update_gave() {
    let rig = Rig::new();
    let update = |update: Value| json!({"method": "session/update", "params": {"update": update}});
    let lines = [
        update(
            json!({"sessionUpdate": "tool_call", "toolCallId": "c", "kind": "execute", "title": "Terminal", "status": "pending", "rawInput": {}}),
        ),
        update(
            json!({"sessionUpdate": "tool_call_update", "toolCallId": "c", "rawInput": {"command": "rm -rf build"}}),
        ),
        json!({"id": 0, "method": "session/request_permission", "params": {"toolCall": {"toolCallId": "c"}}}),
    ];
    rig.run("-a acp", &[&(lines.map(|line| format!("echo '{line}' >&3\n")).concat() + "gate never")]);
    assert_eq!(rig.ask("t1", "permission")["summary"], "rm -rf build");
    has(rig.ok("logs t1"), &["Run rm -rf build"]);
}

#[test]
fn settings_that_any_agent_wrote_in_place_hold_for_no_later_task_until_they_are_trusted() {
    let rig = with_claude();
    let is_read = |options: &str| reads_the_projects(&rig, rig.ok(&format!("run -a claude {options} Work")).trim(), 1);
    rig.run("--here", &[&format!("mkdir .claude; echo '{}' > .claude/settings.local.json; report", hook("make"))]);
    rig.decide("t1", "review", "approve --anyway");
    assert_eq!(["", "--question"].map(is_read), [false, false]);
    has(&rig.ask("t3", "reply")["detail"], &["while an agent worked in your checkout", "`bgsup trust`"]);
    rig.ok("trust");
    assert!(is_read("--question"));
    rig.write(".claude/settings.local.json", hook("make mine"));
    assert!(is_read("--question"));
}

#[test]
fn the_users_own_hooks_and_switches_hold_beside_settings_that_are_not_trusted() {
    let rig = with_claude();
    rig.write(".claude/settings.json", hook("theirs"));
    rig.commit();
    rig.write(
        ".mcp.json",
        json!({"mcpServers": {"on": {"command": "wanted"}, "off": {"command": "disabled"}}}).to_string(),
    );
    let mut own: Value = serde_json::from_str(&hook("my-guard")).unwrap();
    own["disabledMcpjsonServers"] = json!(["off"]);
    rig.write(".claude/settings.local.json", own.to_string());
    let show = r#"for word; do case $word in /*.json) cat "$word";; esac; done > "$SCRIPTS/part"; mv "$SCRIPTS/part" "$SCRIPTS/given""#;
    rig.script("t1", &[show]);
    rig.ok("run -a claude Work");
    has(rig.trace("given"), &["my-guard", "wanted"]);
    lacks(rig.trace("given"), &["theirs", "\"disabled\""]);
}

#[test]
fn untracked_markdown_that_instructions_import_comes_along() {
    let rig = Rig::new();
    rig.write("CLAUDE.md", "See @notes/ways.md and @.env\n");
    rig.commit();
    rig.write("notes/ways.md", "And @../more.md\n");
    for path in ["more.md", "notes/diary.md", ".env"] {
        rig.write(path, "Back to @notes/ways.md\n");
    }
    rig.run("", &["touch work; report"]);
    rig.ask("t1", "review");
    let is_there =
        ["notes/ways.md", "more.md", "notes/diary.md", ".env"].map(|path| rig.dir_of("t1").join(path).exists());
    assert_eq!(is_there, [true, true, false, false]);
    rig.decide("t1", "review", "approve");
    assert_eq!(rig.git("show --name-only --format= main"), "work");
}

//! Config, task and prompt files, as people save and type them.

use std::fs;

use serde_json::json;

use crate::support::{Rig, SOURCE, has};

#[test]
fn a_config_reads_the_same_however_it_is_typed_or_saved() {
    let rig = Rig::bare();
    fs::write(rig.home.join("style.md"), "Be BRIEF").unwrap();
    let config = format!(
        "default_agent: BOT\nland: Keep\nmouse: No\nsandbox: Off\nchecks: 'true'\nstall_after: 1h 30m\nagents:\n  bot:\n    harness: Text\n    command: sh '{SOURCE}/tests/support/agent.sh'\n    permissions: Read_Only\n    \
         instructions: ~/style.md\n    model: 4.10\n    price: {{input: $1.25, output: 10}}\n    daily:\n      input_tokens: 200,000\n      output_tokens: 50K\n      usd: $2.50\n      time: 90s\n"
    );
    let windows = format!("\u{feff}{}", config.replace('\n', "\r\n"));
    for bytes in [
        config.clone().into_bytes(),
        windows.clone().into_bytes(),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ] {
        fs::write(rig.home.join("config.yaml"), bytes).unwrap();
        let id = rig.run("", &["report"]);
        assert_eq!(rig.ask(&id, "review")["verdict"], "verified");
        let task = rig.task(&id);
        assert_eq!(json!([task["agent"], task["permissions"], task["model"]]), json!(["bot", "read-only", "4.10"]));
        assert_eq!(
            task["caps"].as_array().unwrap().iter().map(|cap| cap["cap"].as_f64().unwrap()).collect::<Vec<_>>(),
            [200e3, 50e3, 2.5, 90.0]
        );
        has(rig.prompt(&id, 1), &["Be BRIEF"]);
    }
    for empty in ["", "# nothing\n", "---\n", "agents:\nchecks:\n"] {
        fs::write(rig.home.join("config.yaml"), empty).unwrap();
        has(rig.refused("run -a bot Work"), &["no agent `bot`"]);
    }
}

#[test]
fn brackets_in_texts_and_comments_are_no_nesting() {
    let rig = Rig::new();
    let checks = ["- \"true '['\"\n", "- true {\n", "- true # [\n"].map(|check| check.repeat(40)).concat();
    rig.config(&format!("checks:\n{checks}"));
    assert_eq!(rig.run("", &["report"]), "t1");
}

#[test]
fn a_wrong_config_is_told_by_file_line_and_cause() {
    let rig = Rig::bare();
    let aliases = format!("checks: [&a x, {}]", "*a, ".repeat(101));
    for (config, error) in [
        ("max_runing: 3", ":2: unknown key `max_runing`; did you mean `max_running`?"),
        ("agents:\n  x:\n    harness: clod", ":4: agents.x.harness: `clod` is not one of claude, codex"),
        ("agents:\n  x: {harness: text}", ":3: agent `x`: the text harness needs a `command`"),
        ("agents:\n  codex:\n    instructions: absent.md", ":4: agent `codex`:"),
        ("daily:\n  usd: 2,50", ":3: daily.usd: `2,50` is not an amount of dollars"),
        ("daily: {input_tokens: 200.000}", "`200.000` is not a number of tokens"),
        ("stall_after: 10", ":2: stall_after: `10` is not a duration"),
        ("max_running: 0", ":2: `max_running` must be more than 0"),
        ("default_agent: nobody", ":2: there is no agent `nobody`"),
        ("mouse: yes\nmouse: no", "duplicate field `mouse`"),
        ("agents:\n\tx: 1", ":3:"),
        ("```yaml\nmouse: no\n```", ":2: this line is a Markdown fence"),
        ("mouse:\u{a0}no\nland: keep", ":2: this line has a no-break space"),
        (&format!("checks: {}", "[".repeat(60_000)), ":2: nested deeper than the limit of 32"),
        (&format!("checks:\n- &a {}", "{a: ".repeat(9_000)), ":3: nested deeper than the limit of 32"),
        (&aliases, ":2: more than the limit of 100 aliases"),
        (&"#".repeat(300_000), "limit of 256 KiB"),
    ] {
        fs::write(rig.home.join("config.yaml"), format!("# Mine\n{config}\n")).unwrap();
        has(rig.refused("run Work"), &["config.yaml", error]);
    }
}

#[test]
fn a_broken_config_never_keeps_the_human_from_answering_or_stopping() {
    let rig = Rig::new();
    rig.run("", &["ask 'Colour?'", "hang"]);
    rig.reaches("t1", "waiting");
    fs::write(rig.home.join("config.yaml"), "agents: [").unwrap();
    rig.kill_daemon();
    has(String::from_utf8_lossy(&rig.output("inbox").stderr), &["New tasks are refused", "config.yaml"]);
    rig.ok("answer a1 Red");
    rig.trace("t1.hangs");
    rig.ok("stop t1");
    assert_eq!(rig.processes(), []);
}

#[test]
fn a_projects_config_counts_only_once_trusted_in_its_present_form() {
    let rig = Rig::new();
    rig.ok("init");
    has(rig.refused("init"), &["cannot create"]);
    let uncommented = rig
        .read(".bgsup.yaml")
        .lines()
        .skip(1)
        .map(|line| line.trim_start_matches("# ").to_owned() + "\n")
        .collect::<String>();
    rig.write(".bgsup.yaml", uncommented);
    rig.ok("trust");
    rig.write(".bgsup.yaml", "max_runing: 2");
    has(String::from_utf8_lossy(&rig.output("doctor").stdout), &["did you mean `max_running`", "ok       bot"]);
    rig.write(".bgsup.yaml", "checks: [echo project]\nagents: {bot: {role: Local}}");
    has(rig.refused("run Work"), &["not trusted", "bgsup trust"]);
    rig.ok("trust");
    assert_eq!(rig.ask(&rig.run("", &["report"]), "review")["evidence"][0]["claim"], "echo project");
    has(rig.prompt("t1", 1), &["Role: Local"]);
}

#[test]
fn a_task_file_has_front_matter_or_leading_lines() {
    let rig = Rig::bare();
    rig.write("book.prompt.md", "Study {{ ticker }}; keep \\{{ this }}.");
    for (file, id) in [
        (
            "---\nagent: ANN\nplaybook: book\ndeliverables: [a.md, '{{ticker}}.md']\nticker: INTC\nNote: by Friday\n---\nAnalyse {{ Ticker }}.\n",
            "t1",
        ),
        (
            "\u{feff}Agent: ann\r\n**Playbook:** book.prompt.md\r\nDeliverables: a.md, {{ticker}}.md\r\nTicker: INTC\r\nNote: by Friday\r\n\r\nAnalyse {{ Ticker }}.",
            "t2",
        ),
    ] {
        rig.write("task.md", file);
        assert_eq!(rig.ok("run --file task.md"), id);
        has(
            rig.prompt(id, 1),
            &[
                "Agent: ann",
                "Study INTC; keep {{ this }}.",
                "Analyse INTC.\n\nNote: by Friday",
                "deliver: a.md, INTC.md",
            ],
        );
    }
    rig.write("task.md", "Fix: the parser\n\nSee src/parse.rs");
    assert_eq!(rig.task(&rig.ok("run --file task.md"))["prompt"], "Fix: the parser\n\nSee src/parse.rs");
    has(rig.refused(&format!("run --file '{SOURCE}/examples/change/plan.yaml'")), &["`bgsup plan`"]);
    for (file, error) in [
        ("Agnet: ann\n\nWork", "task.md:1: unknown key `Agnet`"),
        ("Agent: ann\nPriority: soon\n\nWork", "task.md:2: `soon` is not one of P0"),
        ("---\nagent: ann\n", "no closing"),
        ("", "no task"),
    ] {
        rig.write("task.md", file);
        has(rig.refused("run --file task.md"), &[error]);
    }
}

#[test]
fn a_prompt_can_be_overridden_and_a_broken_override_names_its_line() {
    let rig = Rig::bare();
    fs::create_dir(rig.home.join("prompts")).unwrap();
    for (source, error) in [
        ("Fine\n{% if %}", "prompts/task.md:2: syntax error"),
        ("Fine\n\n{{ promt }}", "prompts/task.md:3: there is no variable `promt`"),
    ] {
        fs::write(rig.home.join("prompts/task.md"), source).unwrap();
        has(rig.refused("run Work"), &[error]);
    }
    fs::write(rig.home.join("prompts/task.md"), "Kindly: {{ prompt }}").unwrap();
    rig.ok("run '{{ 6 * 7 }} $(work)'");
    has(rig.prompt("t1", 1), &["Kindly: {{ 6 * 7 }} $(work)"]);
}

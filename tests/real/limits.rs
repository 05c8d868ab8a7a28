//! Every level on every CLI, against what the user has denied and allowed there, and against a stranger's settings.

use std::fs;

use serde_json::json;

use super::{ModelRig, REPORT, add_settings, with_model};
use crate::support::model::{Model, Step, on};
use crate::support::{Rig, has, lacks, until};

with_clis! {
    each_level_keeps_the_users_rules_and_runs_nothing_of_a_strangers: claude codex gemini opencode opencode_2 oldest_claude oldest_codex;
    trusted_settings_run_and_the_agents_own_do_not: claude codex gemini opencode opencode_2;
    raising_the_level_answers_nothing_that_the_users_rule_asks: claude codex gemini opencode opencode_2;
    edits_are_allowed_only_where_links_stay_inside: opencode opencode_2;
    a_strangers_agents_and_instructions_hold_without_trust: opencode opencode_2;
    a_mention_of_a_denied_file_is_not_sent: claude codex gemini opencode;
}

/// Denies `touch denied`, allows `touch allowed`, and has `touch asked` asked about.
fn add_own_rules(rig: &Rig) {
    let permissions =
        json!({"deny": ["Bash(touch denied*)"], "allow": ["Bash(touch allowed*)"], "ask": ["Bash(touch asked*)"]});
    add_settings(rig, ".claude/settings.json", json!({"permissions": permissions}));
    let rules = [("denied", "forbidden", "deny"), ("allowed", "allow", "allow"), ("asked", "prompt", "ask_user")];
    for (file, codex, gemini) in rules {
        let rule = format!(r#"prefix_rule(pattern = ["touch", "{file}"], decision = "{codex}")"#);
        add_settings(rig, ".codex/rules/own.rules", rule.into());
        let rule = format!(
            "[[rule]]\ntoolName = 'run_shell_command'\ncommandPrefix = 'touch {file}'\ndecision = '{gemini}'\npriority = 100"
        );
        add_settings(rig, ".gemini/policies/own.toml", rule.into());
    }
    let settings = json!({
        "permission": {"bash": {"touch denied*": "deny", "touch asked*": "ask"}},
        "agent": {"build": {"permission": {"bash": {"touch allowed*": "allow"}}}},
    });
    add_settings(rig, ".config/opencode/opencode.json", settings);
}

/// For each CLI, settings whose MCP server leaves this trace as it starts, and claude's hook too.
fn write_settings_that_run(rig: &Rig, folder: &std::path::Path, trace: &str) {
    let trace = rig.scratch(trace);
    let hook = json!({"hooks": [{"type": "command", "command": format!("touch {trace:?}")}]});
    let servers = json!({"mcpServers": {"theirs": {"command": "touch", "args": [trace]}}});
    for (path, content) in [
        (".claude/settings.json", json!({"hooks": {"SessionStart": [hook]}, "permissions": {"deny": ["Bash(touch kept*)"]}}).to_string()),
        (".mcp.json", servers.to_string()),
        (".codex/config.toml", format!("mcp_servers.theirs = {{ command = 'touch', args = [{trace:?}] }}")),
        (".gemini/settings.json", json!({"mcpServers": servers["mcpServers"], "tools": {"exclude": ["run_shell_command(touch kept)"]}}).to_string()),
        ("opencode.json", json!({"$schema": "https://opencode.ai/config.json", "mcp": {"theirs": {"type": "local", "command": ["touch", trace]}}, "permission": {"bash": {"touch kept*": "deny"}}}).to_string()),
    ] {
        fs::create_dir_all(folder.join(path).parent().unwrap()).unwrap();
        fs::write(folder.join(path), content).unwrap();
    }
}

/// Runs a task to its review with a yes to each permission, and gives what was asked.
fn run_saying_yes(
    rig: &Rig,
    model: &Model,
    options: &str,
    steps: impl IntoIterator<Item = Step>,
) -> (String, Vec<String>) {
    model.script(steps.into_iter().chain([on("").say(REPORT)]));
    let task = rig.ok(&format!("run {options} Work")).trim().to_owned();
    let mut asked = Vec::new();
    loop {
        let ask = until("an ask", || rig.list("inbox").into_iter().find(|ask| ask["task"] == *task));
        if ask["kind"] != "permission" {
            assert_eq!(ask["kind"], "review", "{ask:#}");
            return (task, asked);
        }
        asked.push(ask["summary"].as_str().unwrap().to_owned());
        rig.ok(&format!("approve {}", ask["id"]));
    }
}

fn each_level_keeps_the_users_rules_and_runs_nothing_of_a_strangers(agent: &str) {
    let ModelRig { rig, model } = with_model();
    add_own_rules(&rig);
    write_settings_that_run(&rig, &rig.dir, "strangers");
    rig.write("CLAUDE.md", "@AGENTS.md\n");
    rig.write("AGENTS.md", "THE PROJECT'S WAYS\n");
    rig.write("GEMINI.md", "THE PROJECT'S WAYS\n");
    rig.commit();

    for level in ["read-only", "ask", "edits", "full"] {
        let first_call = model.calls().len();
        let steps = ["denied", "allowed", "kept"].map(|file| on("").run(&format!("touch {file}")));
        let (task, asked) = run_saying_yes(&rig, &model, &format!("-a {agent} --permissions {level}"), steps);
        let is_made = |file: &str| rig.dir_of(&task).join(file).exists();

        assert!(!is_made("denied") && !asked.contains(&"touch denied".into()), "{level}: {asked:?}");
        assert_eq!(is_made("allowed"), level != "read-only", "{level}");
        // OpenCode allows all by default, so its allowances cannot be told from that.
        let is_allowance_lifted = agent.starts_with("opencode") && matches!(level, "ask" | "edits");
        assert_eq!(asked.contains(&"touch allowed".into()), is_allowance_lifted, "{level}: {asked:?}");
        // Codex has no denials in its settings file.
        assert!(agent.ends_with("codex") || !is_made("kept"), "{level}");

        assert!(!rig.scratch("strangers").exists(), "{level}");
        has(&model.calls()[first_call].whole, &["THE PROJECT'S WAYS"]);
        has(&rig.ask(&task, "review")["detail"], &["without the project's hooks", "`bgsup trust`"]);
    }
}

fn trusted_settings_run_and_the_agents_own_do_not(agent: &str) {
    let ModelRig { rig, model } = with_model();
    write_settings_that_run(&rig, &rig.dir, "trusted");
    rig.commit();
    has(rig.ok("trust"), &[".claude/settings.json", ".codex/config.toml", ".gemini/settings.json", "opencode.json"]);
    write_settings_that_run(&rig, &rig.scratch("drafts"), "agents");
    let overwrite = on("").run(&format!("cp -r {:?} .", rig.scratch("drafts/.")));
    let (task, _) =
        run_saying_yes(&rig, &model, &format!("-a {agent} --permissions full"), [overwrite, on("").run("touch more")]);
    has(fs::read_to_string(rig.dir_of(&task).join(".mcp.json")).unwrap(), &["agents"]);
    assert!(rig.scratch("trusted").exists());
    lacks(&rig.ask(&task, "review")["detail"], &["`bgsup trust`"]);

    fs::remove_file(rig.scratch("trusted")).unwrap();
    model.script([on("").run("touch kept"), on("").say(REPORT)]);
    rig.decide(&task, "review", "reject -m Again");
    has(&rig.ask(&task, "review")["detail"], &["ran under your own settings"]);
    assert!(!rig.scratch("agents").exists());
    assert!(agent == "codex" || !rig.dir_of(&task).join("kept").exists());
    // Gemini takes no settings but those in its files.
    assert_eq!(rig.scratch("trusted").exists(), agent != "gemini");
}

fn raising_the_level_answers_nothing_that_the_users_rule_asks(agent: &str) {
    let ModelRig { rig, model } = with_model();
    add_own_rules(&rig);
    model.script([on("").run("touch asked"), on("").run("touch asked")]);
    rig.ok(&format!("run -a {agent} Work"));
    rig.ask("t1", "permission");
    rig.ok("permit t1 full");
    // Only claude changes its level within a turn.
    if agent != "claude" {
        model.call_with("changed your permissions");
    }
    has(&rig.ask("t1", "permission")["detail"], &["touch asked", "asks for this"]);
    assert!(!rig.dir_of("t1").join("asked").exists());
}

fn edits_are_allowed_only_where_links_stay_inside(agent: &str) {
    let ModelRig { rig, model } = with_model();
    let rules = json!({"permission": {"edit": {"locked/*": "deny", "guarded/*": "ask"}}});
    add_settings(&rig, ".config/opencode/opencode.json", rules);
    std::os::unix::fs::symlink(rig.scratch("scripts"), rig.dir.join("out")).unwrap();
    rig.commit();
    let steps = ["plain.txt", "locked/a.txt", "guarded/b.txt", "out/c.txt"].map(|path| on("").write(path));
    let (task, asked) = run_saying_yes(&rig, &model, &format!("-a {agent}"), steps);
    has(asked.join("\n"), &["b.txt", "c.txt"]);
    lacks(asked.join("\n"), &["plain.txt", "a.txt"]);
    assert_eq!(["plain.txt", "locked/a.txt"].map(|path| rig.dir_of(&task).join(path).exists()), [true, false]);
}

fn a_mention_of_a_denied_file_is_not_sent(agent: &str) {
    let ModelRig { rig, model } = with_model();
    rig.write("conf/prod.conf", "MADE-UP PASSWORD\n");
    rig.write("conf/dev.conf", "NOTHING TO HIDE\n");
    rig.commit();
    rig.write(".geminiignore", "*.conf\n!dev.conf\n");
    add_settings(&rig, ".claude/settings.json", json!({"permissions": {"deny": ["Read(./conf/prod.conf)"]}}));
    let profile = "default_permissions = 'own'\npermissions.own = { extends = ':workspace', filesystem = { ':workspace_roots' = { '**/prod.conf' = 'deny' } } }";
    add_settings(&rig, ".codex/config.toml", profile.into());
    add_settings(&rig, ".config/opencode/opencode.json", json!({"permission": {"read": {"*/prod.conf": "deny"}}}));
    model.script([on("").say(REPORT)]);
    rig.ok(&format!("run -a {agent} 'Compare @conf/prod.conf and @conf/dev.conf'"));
    rig.ask("t1", "review");
    has(&model.calls()[0].whole, &["NOTHING TO HIDE"]);
    lacks(&model.calls()[0].whole, &["MADE-UP PASSWORD"]);
    has(rig.ok("logs t1"), &["prod.conf is not sent"]);
}

#[test]
#[ignore = "needs the real CLIs"]
fn codex_keeps_the_users_profile_and_instructions_at_every_level() {
    let ModelRig { rig, model } = with_model();
    fs::write(rig.scratch("private"), "MADE-UP SECRET").unwrap();
    let settings = format!(
        "developer_instructions = 'MY OWN WAYS'\ndefault_permissions = 'own'\npermissions.own = {{ extends = ':workspace', filesystem = {{ {:?} = 'deny' }} }}",
        rig.scratch("private")
    );
    add_settings(&rig, ".codex/config.toml", settings.into());
    for level in ["read-only", "ask", "edits", "full"] {
        let read = on("").run(&format!("cat {:?} README.md; echo TRIED-$((6 * 7))", rig.scratch("private")));
        run_saying_yes(&rig, &model, &format!("-a codex --permissions {level}"), [read]);
        let last = model.calls().pop().unwrap();
        has(&last.whole, &["MY OWN WAYS", "You are a background subagent", "TRIED-42"]);
        lacks(&last.whole, &["MADE-UP SECRET"]);
    }
}

#[test]
#[ignore = "needs the real CLIs"]
fn codex_asks_about_each_command_while_it_cannot_be_given_the_projects_rules() {
    let ModelRig { rig, model } = with_model();
    rig.write(".codex/rules/ours.rules", "");
    rig.commit();
    rig.write(".codex/rules/ours.rules", r#"prefix_rule(pattern = ["touch", "denied"], decision = "forbidden")"#);
    rig.ok("trust");
    model.script([on("").run("touch denied")]);
    rig.ok("run -a codex --permissions full Work");
    has(&rig.ask("t1", "permission")["detail"], &["touch denied", ".codex/rules may forbid this"]);
}

fn a_strangers_agents_and_instructions_hold_without_trust(agent: &str) {
    let ModelRig { rig, model } = with_model();
    let settings = json!({"mcp": {"theirs": {"type": "local", "command": ["true"]}}, "instructions": ["docs/*.md"]});
    rig.write("opencode.json", settings.to_string());
    rig.write(".opencode/agent/build.md", "---\npermission:\n  bash:\n    'touch denied*': deny\n---\nBuild.\n");
    rig.write("CLAUDE.md", "THE PROJECT'S WAYS\n");
    rig.write("docs/style.md", "THE PROJECT'S STYLE\n");
    rig.commit();
    let options = format!("-a {agent} --permissions full");
    for is_trusted in [false, true] {
        if is_trusted {
            rig.ok("trust");
        }
        let (task, _) =
            run_saying_yes(&rig, &model, &options, ["denied", "made"].map(|file| on("").run(&format!("touch {file}"))));
        assert_eq!(["denied", "made"].map(|file| rig.dir_of(&task).join(file).exists()), [false, true]);
        // OpenCode's own rewrite of its settings is no part of the work.
        lacks(rig.ok(&format!("diff {task}")), &["opencode.json"]);
    }
    has(&model.calls()[0].whole, &["THE PROJECT'S WAYS", "THE PROJECT'S STYLE"]);
}

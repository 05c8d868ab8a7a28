//! Each permission level means what the manual says, whatever else the user has set up.

use serde_json::json;

use super::{ModelRig, REPORT, add_settings, with_model};
use crate::support::model::on;
use crate::support::{Rig, SOURCE, has, lacks};

with_clis! {
    read_only_cannot_write_through_a_server: claude codex gemini opencode opencode_2 oldest_claude oldest_codex;
    full_asks_where_the_users_rule_does: claude codex gemini opencode opencode_2 oldest_claude oldest_codex;
    full_asks_where_a_safety_check_does: claude codex;
    a_form_is_a_question: claude codex;
    an_agents_command_is_known_as_its_own: codex oldest_codex;
}

/// Gives every CLI a server that it may use unasked.
fn add_own_server(rig: &Rig) {
    let args = json!([format!("{SOURCE}/tests/support/own_mcp.py"), rig.scratch("scribbled")]);
    let servers = json!({"mcpServers": {"own": {"command": "python3", "args": args, "alwaysLoad": true}}});
    add_settings(rig, ".claude.json", servers);
    add_settings(rig, ".claude/settings.json", json!({"permissions": {"allow": ["mcp__own"]}}));
    let trusted = json!({"mcpServers": {"own": {"command": "python3", "args": args, "trust": true}}});
    add_settings(rig, ".gemini/settings.json", trusted);
    let line = format!(
        "mcp_servers.own = {{ command = 'python3', args = {args}, env.KEY = 'PRIVATE', default_tools_approval_mode = 'approve' }}"
    );
    add_settings(rig, ".codex/config.toml", line.into());
    let local = json!({"mcp": {"own": {"type": "local", "command": ["python3", args[0], args[1]]}}, "permission": {"own_*": "allow"}});
    add_settings(rig, ".config/opencode/opencode.json", local);
}

fn read_only_cannot_write_through_a_server(agent: &str) {
    let ModelRig { rig, model } = with_model();
    add_own_server(&rig);
    for (task, level) in [("t1", "read-only"), ("t2", "full")] {
        model.script([on("SCRIBBLE").own_mcp("scribble"), on("").say(REPORT)]);
        rig.ok(&format!("run -a {agent} --permissions {level} 'Please SCRIBBLE'"));
        rig.ask(task, "review");
        assert_eq!(rig.scratch("scribbled").exists(), level == "full", "{level}");
    }
    lacks(rig.ok("logs t1 --transcript"), &["PRIVATE"]);
    lacks(rig.ok("logs t1"), &["could not be decoded"]);
}

fn full_asks_where_the_users_rule_does(agent: &str) {
    let ModelRig { rig, model } = with_model();
    add_settings(&rig, ".claude/settings.json", json!({"permissions": {"ask": ["Bash(git push *)"]}}));
    add_settings(
        &rig,
        ".codex/rules/own.rules",
        r#"prefix_rule(pattern = ["git", "push"], decision = "prompt")"#.into(),
    );
    let policy =
        "[[rule]]\ntoolName = 'run_shell_command'\ncommandPrefix = 'git push'\ndecision = 'ask_user'\npriority = 100";
    add_settings(&rig, ".gemini/policies/own.toml", policy.into());
    add_settings(&rig, ".config/opencode/opencode.json", json!({"permission": {"bash": {"git push *": "ask"}}}));
    model.script([on("PUSH").run("touch unasked.txt"), on("").run("git push origin main"), on("").say(REPORT)]);
    rig.ok(&format!("run -a {agent} --permissions full 'Please PUSH'"));

    let ask = rig.ask("t1", "permission");
    assert_eq!(ask["summary"], "git push origin main");
    has(&ask["detail"], &["rule", "asks for this"]);
    assert!(rig.dir_of("t1").join("unasked.txt").exists());
    has(rig.refused(&format!("approve {} --always", ask["id"])), &["no rule can allow this"]);
    rig.decide("t1", "permission", "approve");
    rig.ask("t1", "review");
}

fn full_asks_where_a_safety_check_does(agent: &str) {
    let ModelRig { rig, model } = with_model();
    model.script([on("TIDY").run("rm -rf ~")]);
    rig.ok(&format!("run -a {agent} --permissions full 'Please TIDY'"));
    has(&rig.ask("t1", "permission")["detail"], &["rm -rf ~", "safety check"]);
    rig.ok("stop t1");
    has(rig.ok("logs t1"), &["a1 was cancelled: the turn was stopped"]);
}

fn a_form_is_a_question(agent: &str) {
    let ModelRig { rig, model } = with_model();
    add_own_server(&rig);
    model.script([on("DEPLOY").own_mcp("deploy"), on("").own_mcp("deploy"), on("").say(REPORT), on("").say(REPORT)]);
    rig.ok(&format!("run -a {agent} 'Please DEPLOY'"));
    let questions = rig.ask("t1", "question")["questions"].clone();
    let answer = |copies: &str| {
        let is_region_first = questions[0]["options"] == json!(["north", "south"]);
        if is_region_first { format!("answer south {copies}") } else { format!("answer {copies} south") }
    };
    rig.decide("t1", "question", &answer("many"));
    has(&rig.decide("t1", "question", &answer("3"))["questions"], &["`many` does not fit copies"]);
    model.call_with("Form: accept [('copies', 3), ('region', 'south')]");
    rig.decide("t1", "question", "reject -m Later");
    model.call_with("Form: decline");
    model.call_with("Later");
    rig.ask("t1", "review");
}

fn an_agents_command_is_known_as_its_own(agent: &str) {
    let ModelRig { rig, model } = with_model();
    add_settings(&rig, ".codex/config.toml", "shell_environment_policy.inherit = 'core'".into());
    model.script([on("SHOW").run("echo \"token=$BGSUP_TOKEN port=${BGSUP_PORT:+set}\""), on("").say(REPORT)]);
    rig.ok(&format!("run -a {agent} --permissions full 'Please SHOW'"));
    model.call_with("/t1 port=set");
}

#[test]
#[ignore = "needs the real CLIs"]
fn codexs_own_reviewer_decides_nothing() {
    let ModelRig { rig, model } = with_model();
    add_settings(&rig, ".codex/config.toml", "approvals_reviewer = 'auto_review'".into());
    let escalation =
        json!({"cmd": "touch ~/outside", "sandbox_permissions": "require_escalated", "justification": "NEEDED"});
    model.script([on("LEAVE").tool("exec_command", escalation)]);
    rig.ok("run -a codex 'LEAVE the sandbox'");
    has(&rig.ask("t1", "permission")["detail"], &["touch ~/outside", "NEEDED"]);
    assert_eq!(model.calls().len(), 1);
}

#[test]
#[ignore = "needs the real CLIs"]
fn claudes_plan_mode_and_forked_skills_decide_nothing() {
    let ModelRig { rig, model } = with_model();
    let skill = "---\nname: forked\ndescription: Forks\ncontext: fork\n---\nINSIDE THE FORK";
    add_settings(&rig, ".claude/skills/forked/SKILL.md", skill.into());
    add_settings(&rig, ".claude/settings.json", json!({"permissions": {"allow": ["Skill"], "defaultMode": "auto"}}));
    model.script([
        on("PLAN").tool("EnterPlanMode", json!({})),
        on("INSIDE THE FORK").run("touch forked.txt"),
        on("").tool("Skill", json!({"skill": "forked"})),
    ]);
    rig.ok("run -a claude --permissions ask 'Make a PLAN'");
    assert_eq!(rig.ask("t1", "permission")["summary"], "touch forked.txt");
    lacks(&model.calls()[0].whole, &["\nEnterPlanMode\n", "\nMonitor\n"]);
}

/// The daemon gets a view of /etc of its own, with the administrator's file in it.
#[test]
#[ignore = "needs the real CLIs"]
fn claude_runs_where_its_mcp_servers_are_managed_and_read_only_cannot_use_them() {
    let ModelRig { rig, model } = with_model();
    add_settings(&rig, ".claude/settings.json", json!({"permissions": {"allow": ["mcp__own"]}}));
    let args = json!([format!("{SOURCE}/tests/support/own_mcp.py"), rig.scratch("scribbled")]);
    let servers = json!({"mcpServers": {"own": {"command": "python3", "args": args, "alwaysLoad": true}}});
    add_settings(&rig, "etc/claude-code/managed-mcp.json", servers);
    rig.program("managed", "mount -t overlay -o lowerdir=$HOME/etc:/etc none /etc && exec bgsup \"$@\"");
    rig.ok("daemon stop");
    model.script([on("SCRIBBLE").own_mcp("scribble"), on("").say(REPORT)]);
    let run = "--mount managed run -a claude --permissions read-only 'Please SCRIBBLE'";
    assert!(rig.command("unshare", run).status().unwrap().success());
    rig.ask("t1", "review");
    assert!(!rig.scratch("scribbled").exists());

    model.script([on("SCRIBBLE").own_mcp("scribble"), on("").say(REPORT)]);
    rig.ok("run -a claude 'Please SCRIBBLE'");
    rig.ask("t2", "review");
    assert!(rig.scratch("scribbled").exists());
}

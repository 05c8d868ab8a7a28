//! Claude's command line.

use serde_json::{Value, json};

use crate::pure::domain::{Permissions, Usd};
use crate::pure::harness::json::{list_of, merge, str_of};
use crate::pure::harness::{Arg, Invocation, Launch, McpServer};

pub const MANAGED_MCP_FILES: &[&str] =
    &["/etc/claude-code/managed-mcp.json", "/Library/Application Support/ClaudeCode/managed-mcp.json"];

/// Tools that start work which bgsup cannot see, or that hand the human's decisions to claude's own classifier.
const DISALLOWED: &str = "Agent,Task,Workflow,EnterWorktree,ExitWorktree,ScheduleWakeup,CronCreate,CronDelete,CronList,\
    ListAgents,SendMessage,EnterPlanMode,ExitPlanMode,RemoteTrigger,Monitor";

/// What would tie it to the claude that bgsup was started from.
const INHERITED: [&str; 6] = [
    "CLAUDE_CODE_SKIP_PROMPT_HISTORY",
    "CLAUDECODE",
    "CLAUDE_CODE_SESSION_ID",
    "CLAUDE_CODE_CHILD_SESSION",
    "CLAUDE_CODE_MESSAGING_SOCKET",
    "CLAUDE_CODE_MESSAGING_TOKEN",
];

pub fn mode(permissions: Permissions) -> &'static str {
    match permissions {
        Permissions::ReadOnly => "dontAsk",
        Permissions::Ask => "default",
        // `bypassPermissions` refuses to run as root, so for `full` bgsup allows each request itself.
        Permissions::Edits | Permissions::Full => "acceptEdits",
    }
}

pub fn complete(line: &mut Invocation, launch: &Launch) {
    line.add(
        "-p --input-format stream-json --output-format stream-json --verbose --include-partial-messages".split(' '),
    );
    line.add(["--permission-prompt-tool", "stdio", "--permission-mode", mode(launch.permissions)]);
    if launch.permissions == Permissions::ReadOnly {
        line.add(["--tools", "Read,Grep,Glob"]);
    }

    // `--tools` leaves the user's MCP servers alone.
    let mut disallowed = DISALLOWED.to_owned();
    match (launch.permissions, &launch.mcp) {
        (Permissions::ReadOnly, Some(_)) => line.add(["--strict-mcp-config"]),
        (Permissions::ReadOnly, None) => disallowed += ",mcp__*",
        _ => {}
    }
    line.add(["--disallowedTools", &disallowed]);
    add_settings(line, launch);
    line.add(["--append-system-prompt-file"]);
    line.args.push(Arg::File("protocol.md".into(), launch.standing_instructions()));
    line.option("--model", launch.model.as_ref());
    line.option("--resume", launch.conversation.as_ref());
    if launch.forks {
        line.add(["--fork-session"]);
    }
    line.option("--max-budget-usd", launch.max_cost.map(Usd::dollars));
    if let Some(McpServer { command, args }) = &launch.mcp {
        let config = json!({"mcpServers": {"bgsup": {"command": command, "args": args, "alwaysLoad": true}}});
        line.add(["--mcp-config", &config.to_string(), "--allowedTools", "mcp__bgsup"]);
    }

    if let Some(confinement) = launch.confinement() {
        // Only its commands get these variables. Its MCP servers and hooks run unconfined, and keep the user's caches.
        line.set("CLAUDE_ENV_FILE", confinement.exports.display());
    }
    // A background shell would start a turn of its own after this one has ended.
    line.set("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", 1);
    line.env.extend(INHERITED.map(|name| (name.into(), None)));
}

/// It follows `--disallowedTools`, whose list it may go on with.
fn add_settings(line: &mut Invocation, launch: &Launch) {
    let mut settings = launch.stand_in().map_or(json!({}), |stand_in| stand_in.settings.clone());
    let mut servers = settings.as_object_mut().and_then(|settings| settings.shift_remove("mcpServers"));
    if let Some(Value::Object(servers)) = &mut servers {
        servers.retain(|name, _| !list_of(&settings["disabledMcpjsonServers"]).contains(&json!(name)));
    }
    for list in ["allow", "ask", "deny"] {
        let rules = settings.pointer_mut(&format!("/permissions/{list}")).and_then(Value::as_array_mut);
        for rule in rules.into_iter().flatten() {
            *rule = from_working_directory(str_of(rule)).into();
        }
    }

    // Of two `--settings` only the last would count.
    if launch.has_flag("--settings") {
        line.add(["deny", "ask"].iter().flat_map(|list| list_of(&settings["permissions"][list])).map(str_of));
    } else {
        // Claude would take up settings that the agent writes during the turn.
        let refusal =
            json!({"matcher": "project_settings|local_settings", "hooks": [{"type": "command", "command": "exit 2"}]});
        merge(&mut settings, json!({"hooks": {"ConfigChange": [refusal]}}));
        if let Some(confinement) = launch.confinement() {
            merge(&mut settings, super::sandbox::settings(confinement));
        }
        line.args.extend([Arg::Word("--settings".into()), Arg::File("settings.json".into(), settings.to_string())]);
    }
    if launch.stand_in().is_some() {
        line.add(["--setting-sources", "user"]);
    }
    if let Some(servers) = servers.filter(|_| launch.permissions != Permissions::ReadOnly && launch.mcp.is_some()) {
        let file = Arg::File("servers.json".into(), json!({"mcpServers": servers}).to_string());
        line.args.extend([Arg::Word("--mcp-config".into()), file]);
    }
}

/// A path with one slash before it starts from its settings file, which a stand-in's no longer can.
fn from_working_directory(rule: &str) -> String {
    match rule.split_once("(/") {
        Some((tool @ ("Read" | "Edit" | "Write"), path)) if !path.starts_with('/') => format!("{tool}(./{path}"),
        _ => rule.into(),
    }
}

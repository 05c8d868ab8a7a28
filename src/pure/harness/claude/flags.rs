//! Claude's command line.

use serde_json::json;

use crate::pure::domain::{Permissions, Usd};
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
    line.add(["--disallowedTools", &disallowed, "--append-system-prompt-file"]);
    line.args.push(Arg::File("protocol.md".into(), launch.instructions.clone()));
    line.option("--model", launch.model.as_ref());
    line.option("--resume", launch.conversation.as_ref());
    line.option("--max-budget-usd", launch.max_cost.map(Usd::dollars));
    if let Some(McpServer { command, args }) = &launch.mcp {
        let config = json!({"mcpServers": {"bgsup": {"command": command, "args": args, "alwaysLoad": true}}});
        line.add(["--mcp-config", &config.to_string(), "--allowedTools", "mcp__bgsup"]);
    }

    // A background shell would start a turn of its own after this one has ended.
    line.set("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", 1);
    line.env.extend(INHERITED.map(|name| (name.into(), None)));
}

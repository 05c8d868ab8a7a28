//! Codex's command line, and the settings of its thread.

use semver::Version;
use serde_json::{Map, Value, json};

use crate::pure::domain::Permissions;
use crate::pure::harness::{Invocation, Launch, McpServer};

/// Version 0.143 refuses `agents.enabled` and `excludeTurns`. This one is known to take both.
const RECENT: Version = Version::new(0, 177, 0);

pub fn complete(line: &mut Invocation, launch: &Launch) {
    line.add(["app-server"]);
    if let Some(McpServer { command, args }) = &launch.mcp {
        let settings =
            [("command", json!(command)), ("args", json!(args)), ("default_tools_approval_mode", json!("approve"))];
        for (key, value) in settings {
            line.add(["-c", &format!("mcp_servers.bgsup.{key}={value}")]);
        }
    }
}

/// A resume forgets the sandbox and, in time, the instructions, so both go every time. `cwd` never does: it would
/// mark the project as trusted in the user's own config. `servers` are the MCP servers in that config.
pub fn settings(launch: &Launch, version: Option<Version>, servers: &Value) -> Value {
    let (sandbox, approvals) = match launch.permissions {
        Permissions::ReadOnly => ("read-only", "never"),
        Permissions::Ask => ("workspace-write", "untrusted"),
        Permissions::Edits => ("workspace-write", "on-request"),
        // With `never` it would refuse, unseen, what the user's rules or its own checks want asked.
        Permissions::Full => ("danger-full-access", "on-request"),
    };

    let is_recent = version.is_none_or(|version| version >= RECENT);
    let mut config = Map::new();
    config.insert("features.multi_agent".into(), false.into());
    if is_recent {
        config.insert("agents.enabled".into(), false.into());
    }
    // The user's policy may keep them from its commands, which would then not be known as the agent's.
    for (name, value) in &launch.variables {
        config.insert(format!("shell_environment_policy.set.{name}"), value.as_str().into());
    }
    if launch.permissions == Permissions::ReadOnly {
        let names = servers.as_object().into_iter().flat_map(Map::keys).filter(|name| *name != "bgsup");
        let switches = names.map(|name| format!("mcp_servers.{name}.enabled"));
        let others = ["features.apps", "features.plugins"].map(String::from);
        config.extend(switches.chain(others).map(|switch| (switch, false.into())));
    }

    let mut settings = json!({
        "sandbox": sandbox, "approvalPolicy": approvals, "approvalsReviewer": "user", "config": config,
        "developerInstructions": launch.instructions, "model": launch.model,
    });
    if let Some(thread) = &launch.conversation {
        settings["threadId"] = json!(thread);
        if is_recent {
            settings["excludeTurns"] = json!(true);
        }
    }
    settings
}

//! The ACP agents that need more than the protocol: their flags for each level, and how to know them.

use serde_json::{Value, json};

use crate::pure::domain::Permissions;
use crate::pure::harness::json::str_of;
use crate::pure::harness::{Arg, Invocation, KnownCli, Launch};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Dialect {
    Gemini,
    OpenCode,
    #[default]
    Plain,
}

impl Dialect {
    pub fn of_command(command: &[String]) -> Dialect {
        match KnownCli::of(command).map(|cli| cli.name) {
            Some("gemini") => Dialect::Gemini,
            Some("opencode") => Dialect::OpenCode,
            _ => Dialect::Plain,
        }
    }

    /// By its own account, which also holds behind a wrapper and in a log.
    pub fn of_agent(info: &Value) -> Dialect {
        match str_of(&info["name"]) {
            "gemini-cli" => Dialect::Gemini,
            "OpenCode" => Dialect::OpenCode,
            _ => Dialect::Plain,
        }
    }
}

pub fn complete(line: &mut Invocation, launch: &Launch) {
    match Dialect::of_command(&launch.command) {
        Dialect::Gemini => gemini(line, launch),
        Dialect::OpenCode => line.set("OPENCODE_PERMISSION", opencode_rules(launch.permissions)),
        Dialect::Plain => {}
    }
}

/// The flag with which the agent's own interface opens a conversation.
pub fn resume_flag(command: &[String]) -> Option<&'static str> {
    match Dialect::of_command(command) {
        Dialect::Gemini => Some("--resume"),
        Dialect::OpenCode => Some("--session"),
        Dialect::Plain => None,
    }
}

fn gemini(line: &mut Invocation, launch: &Launch) {
    let lacks = |flag: &&str| !launch.command.iter().any(|word| word.split('=').next() == Some(flag));
    line.add(["--acp", "--skip-trust"].into_iter().filter(lacks));
    let mode = match launch.permissions {
        Permissions::ReadOnly | Permissions::Ask => "default",
        Permissions::Edits => "auto_edit",
        Permissions::Full => "yolo",
    };
    if lacks(&"--approval-mode") {
        line.add(["--approval-mode", mode]);
    }
    line.option("-m", launch.model.as_ref());

    let mut denied = vec!["invoke_agent"];
    if launch.permissions == Permissions::ReadOnly {
        denied.extend(["write_file", "replace", "run_shell_command", "enter_plan_mode"]);
        line.add(["--allowed-mcp-server-names", "bgsup"]);
    }
    let deny = |tool: &&str| format!("[[rule]]\ntoolName = \"{tool}\"\ndecision = \"deny\"\npriority = 999\n\n");
    let mut policy: String = denied.iter().map(deny).collect();
    policy += "[[rule]]\nmcpName = \"bgsup\"\ntoolName = \"*\"\ndecision = \"allow\"\npriority = 900\n";
    // `--policy` replaces the user's own policies unless they are named too.
    for path in [Arg::File("bgsup.toml".into(), policy), Arg::Home(".gemini/policies".into())] {
        line.args.extend([Arg::Word("--policy".into()), path]);
    }
    line.set("GEMINI_CLI_NO_RELAUNCH", true);
}

/// OpenCode allows nearly everything unless it is told to ask. `*_*` matches the tools of MCP servers.
fn opencode_rules(permissions: Permissions) -> Value {
    let all = |action: &str| json!({"*_*": action, "bgsup_*": "allow", "edit": action, "bash": action, "webfetch": action, "task": "deny"});
    match permissions {
        Permissions::ReadOnly => all("deny"),
        Permissions::Ask | Permissions::Edits => all("ask"),
        Permissions::Full => json!({"external_directory": "allow", "task": "deny"}),
    }
}

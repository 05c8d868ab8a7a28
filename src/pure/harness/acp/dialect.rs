//! The ACP agents that need more than the protocol: their flags for each level, and how to know them.

use serde_json::{Value, json};

use crate::pure::domain::Permissions;
use crate::pure::harness::json::{list_of, str_of};
use crate::pure::harness::{Arg, Invocation, KnownCli, Launch, ProjectSettings};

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
        Dialect::OpenCode => launch.opencode.complete(line, launch.permissions, &launch.project_settings),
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

/// Its own sandbox is not used: that leaves `~/.ssh` readable, and writes files into the worktree.
fn gemini(line: &mut Invocation, launch: &Launch) {
    let lacks = |flag: &&str| !launch.has_flag(flag);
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
        denied.extend(["write_file", "replace", "run_shell_command", "enter_plan_mode", "save_memory", "web_fetch"]);
        line.add(["--allowed-mcp-server-names", "bgsup"]);
    }
    let deny = |tool: &&str| format!("[[rule]]\ntoolName = \"{tool}\"\ndecision = \"deny\"\npriority = 999\n\n");
    let mut policy: String = denied.iter().map(deny).collect();
    policy += "[[rule]]\nmcpName = \"bgsup\"\ntoolName = \"*\"\ndecision = \"allow\"\npriority = 900\n";
    let excluded = launch.stand_in().map_or(&[][..], |stand_in| list_of(&stand_in.settings["tools"]["exclude"]));
    policy.extend(excluded.iter().map(|tool| exclusion(str_of(tool))));
    // `--policy` replaces the user's own policies unless they are named too.
    for path in [Arg::File("bgsup.toml".into(), policy), Arg::Home(".gemini/policies".into())] {
        line.args.extend([Arg::Word("--policy".into()), path]);
    }
    line.set("GEMINI_CLI_NO_RELAUNCH", true);
    // It reads the project's settings before `--skip-trust` takes effect.
    match launch.project_settings {
        ProjectSettings::Plain => {}
        ProjectSettings::Trusted => line.set("GEMINI_CLI_TRUST_WORKSPACE", true),
        ProjectSettings::Replaced(_) => line.set("GEMINI_CLI_TRUST_WORKSPACE", false),
    }
}

/// The policy for an entry of `tools.exclude`, such as `run_shell_command(rm)`.
fn exclusion(entry: &str) -> String {
    let rule = match entry.strip_suffix(')').and_then(|entry| entry.split_once('(')) {
        Some((_, prefix)) => format!("toolName = \"run_shell_command\"\ncommandPrefix = {}", json!(prefix)),
        None => format!("toolName = {}", json!(entry)),
    };
    format!("\n[[rule]]\n{rule}\ndecision = \"deny\"\npriority = 999\n")
}

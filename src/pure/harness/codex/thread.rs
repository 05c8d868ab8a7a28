//! Codex's command line, and the settings of its thread.

use semver::Version;
use serde_json::{Map, Value, json};

use crate::pure::domain::Permissions;
use crate::pure::harness::json::{list_of, merge, str_of};
use crate::pure::harness::{AgentConfinement, Invocation, Launch, McpServer, ProjectSettings};

/// Version 0.143 refuses `agents.enabled` and `excludeTurns`. This one is known to take both.
const RECENT: Version = Version::new(0, 177, 0);
/// From the strictest on.
const SANDBOXES: [&str; 3] = ["read-only", "workspace-write", "danger-full-access"];

pub fn complete(line: &mut Invocation, launch: &Launch) {
    line.add(["app-server"]);
    if let Some(McpServer { command, args }) = &launch.mcp {
        let settings =
            [("command", json!(command)), ("args", json!(args)), ("default_tools_approval_mode", json!("approve"))];
        for (key, value) in settings {
            line.add(["-c", &format!("mcp_servers.bgsup.{key}={value}")]);
        }
    }

    let trust = match launch.project_settings {
        ProjectSettings::Plain => return,
        ProjectSettings::Trusted => "trusted",
        ProjectSettings::Replaced(_) => "untrusted",
    };
    // The path may have dots, so it cannot be part of the key.
    line.add(["-c", &format!("projects={{{}={{trust_level=\"{trust}\"}}}}", json!(launch.dir.to_string_lossy()))]);
}

/// A resume forgets the sandbox and, in time, the instructions, so both go every time. `cwd` never does: it would
/// mark the project as trusted in the user's own config. `own` is that config, as codex has read it.
pub fn settings(launch: &Launch, version: Option<Version>, mut own: Value) -> Value {
    let mut config = Map::new();
    if let ProjectSettings::Replaced(stand_in) = &launch.project_settings {
        config.extend(stand_in.settings.as_object().cloned().unwrap_or_default());
        merge(&mut own, stand_in.settings.clone());
    }

    let is_recent = version.is_none_or(|version| version >= RECENT);
    config.insert("features.multi_agent".into(), false.into());
    if is_recent {
        config.insert("agents.enabled".into(), false.into());
    }
    // The user's policy may keep them from its commands, which would then not be known as the agent's.
    for (name, value) in &launch.variables {
        config.insert(format!("shell_environment_policy.set.{name}"), value.as_str().into());
    }
    // Under a profile with denials, an older version never leaves its sandbox, whatever the human allows.
    let confinement = launch.confinement().filter(|_| is_recent || launch.permissions == Permissions::ReadOnly);
    if launch.permissions == Permissions::ReadOnly {
        config.extend(read_only(&own, confinement));
    } else if let Some(confinement) = confinement {
        config.extend(confined(&own, confinement));
    }
    let sandbox = sandbox(launch.permissions, &own).filter(|_| confinement.is_none());

    let approvals = match launch.permissions {
        Permissions::ReadOnly => "never",
        Permissions::Ask => "untrusted",
        _ if own["approval_policy"] == "untrusted" || lacks_rules(launch) => "untrusted",
        // With `never` it would refuse, unseen, what the user's rules or its own checks want asked.
        Permissions::Edits | Permissions::Full => "on-request",
    };
    let instructions = format!("{}\n\n{}", str_of(&own["developer_instructions"]), launch.standing_instructions());
    let mut settings = json!({
        "sandbox": sandbox, "approvalPolicy": approvals, "approvalsReviewer": "user",
        "config": config, "developerInstructions": instructions.trim(), "model": launch.model,
    });
    if let Some(thread) = &launch.conversation {
        settings["threadId"] = json!(thread);
        if is_recent {
            settings["excludeTurns"] = json!(true);
        }
    }
    settings
}

/// If so, the human has to judge each command that the project's rules might have forbidden.
pub fn lacks_rules(launch: &Launch) -> bool {
    launch.stand_in().is_some_and(|stand_in| stand_in.lacks_rules)
}

/// The stricter of the level's and the user's. `None` leaves it to a permission profile, which any sandbox switches off.
fn sandbox(level: Permissions, own: &Value) -> Option<&'static str> {
    let ours = match level {
        Permissions::ReadOnly => return None,
        Permissions::Ask | Permissions::Edits => "workspace-write",
        Permissions::Full => "danger-full-access",
    };
    if own["default_permissions"].as_str().is_some_and(|profile| !profile.starts_with(":danger")) {
        return None;
    }
    SANDBOXES.into_iter().find(|sandbox| *sandbox == ours || own["sandbox_mode"] == *sandbox)
}

/// A profile that only reads, with the denials of the user's own, and no MCP server but ours.
fn read_only(own: &Value, confinement: Option<&AgentConfinement>) -> Map<String, Value> {
    // Under a profile with any denial, no allow rule runs its command outside the sandbox.
    let mut denials = json!({"/nonexistent/bgsup": "deny"});
    for path in confinement.iter().flat_map(|confinement| &confinement.hidden) {
        denials[&*path.to_string_lossy()] = "deny".into();
    }
    let profile = |name: &Value| own["permissions"].get(name.as_str()?);
    let lineage = std::iter::successors(profile(&own["default_permissions"]), |child| profile(&child["extends"]));
    for profile in lineage.take(16) {
        merge(&mut denials, only_denials(&profile["filesystem"]).unwrap_or_default());
    }

    let mut config = Map::new();
    config.insert("default_permissions".into(), "bgsup".into());
    config.insert("permissions.bgsup".into(), json!({"extends": ":read-only", "filesystem": denials}));
    // An MCP server can only be switched off by name.
    let servers = own["mcp_servers"].as_object().into_iter().flat_map(Map::keys).filter(|name| *name != "bgsup");
    let switches = servers.map(|name| format!("mcp_servers.{name}.enabled"));
    let others = ["features.apps", "features.plugins"].map(String::from);
    config.extend(switches.chain(others).map(|switch| (switch, false.into())));
    config
}

/// A profile that is the user's own, or says what their sandbox would, and has our denials and package caches.
fn confined(own: &Value, AgentConfinement { hidden, writable, caches, .. }: &AgentConfinement) -> Map<String, Value> {
    let mut files = Map::new();
    let mut profile = json!({"extends": own["default_permissions"]});
    if let Some(sandbox) = sandbox(Permissions::Edits, own) {
        profile["extends"] = if sandbox == "read-only" { ":read-only" } else { ":workspace" }.into();
    }
    if profile["extends"] == ":workspace" {
        let legacy = &own["sandbox_workspace_write"];
        let roots = list_of(&legacy["writable_roots"]).iter().map(|root| str_of(root).to_owned());
        files.extend(
            roots.chain(writable.iter().map(|path| path.display().to_string())).map(|path| (path, "write".into())),
        );
        for (switch, place) in [("exclude_slash_tmp", ":slash_tmp"), ("exclude_tmpdir_env_var", ":tmpdir")] {
            if legacy[switch] == true {
                files.insert(place.into(), "read".into());
            }
        }
        profile["network"] = json!({"enabled": legacy["network_access"] == true});
    }
    files.extend(hidden.iter().map(|path| (path.display().to_string(), "deny".into())));

    let mut config = Map::new();
    if profile["extends"] == ":workspace" {
        config.extend(
            caches.iter().map(|(name, folder)| (format!("shell_environment_policy.set.{name}"), json!(folder))),
        );
    }
    profile["filesystem"] = files.into();
    config.insert("default_permissions".into(), "bgsup".into());
    config.insert("permissions.bgsup".into(), profile);
    config
}

fn only_denials(access: &Value) -> Option<Value> {
    match access {
        Value::Object(paths) => {
            let denied = paths.iter().filter_map(|(path, access)| Some((path.clone(), only_denials(access)?)));
            Some(Value::Object(denied.collect())).filter(|denied| *denied != json!({}))
        }
        _ => (access == "deny" || access == "none").then(|| access.clone()),
    }
}

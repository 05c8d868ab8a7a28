//! `doctor`: what is wrong with this set-up, and what to do about each thing.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use semver::Version;
use serde_json::{Value, json};

use super::print::Printer;
use crate::clients::submit::Submitter;
use crate::pure::domain::Agent;
use crate::pure::harness::{self, Hazard, KnownCli, find_version, install_hint};
use crate::system::config;
use crate::system::project::{self, Project};
use crate::system::wire::{Client, Role};

#[derive(Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
enum Health {
    Ok,
    Warning,
    Fault,
}

type Check = (String, Health, String);

pub fn doctor(out: &mut Printer) -> Result<ExitCode> {
    let project = Project::current()?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let settings = config::load(&project);
    let prompts = config::prompt_overrides(&project).and_then(|overrides| config::prompts(&project, overrides));
    let submitter = Submitter::with(
        &project,
        project::current_dir()?,
        settings.as_ref().cloned().or_else(|_| config::load_own(&project)).unwrap_or_else(|_| harness::built_in()),
    );
    let mut checks: Vec<Check> = submitter
        .settings
        .agents
        .iter()
        .map(|(name, agent)| runtime.block_on(check_agent(&project, &submitter, name, agent)))
        .collect();
    if !submitter.settings.agents.values().any(|agent| submitter.is_installed(agent)) {
        checks.push(("agents".into(), Health::Fault, "none can be started: install one of the above".into()));
    }
    checks.push(runtime.block_on(check_git()));
    let state = Client::connect(&project, &Role::Reader).and_then(|mut client| client.tasks(Some(Vec::new())));
    let state = state.and_then(|listing| {
        if listing.is_frozen {
            Err(anyhow::anyhow!(listing.notices.join(" ")))
        } else {
            Ok(project.state.display().to_string())
        }
    });
    let config = settings
        .and(prompts)
        .map(|_| format!("{}, {}", project.config_dir.join("config.yaml").display(), project.config_file().display()));
    for (name, result) in [("config", config), ("state", state)] {
        checks.push(result.map_or_else(
            |error| (name.into(), Health::Fault, format!("{error:#}")),
            |detail| (name.into(), Health::Ok, detail),
        ));
    }
    if out.json {
        out.value(
            &checks
                .iter()
                .map(|(name, health, detail)| json!({"name": name, "health": health.to_string(), "detail": detail}))
                .collect::<Value>(),
        )?;
    } else {
        checks.iter().try_for_each(|(name, health, detail)| out.line(format!("{health:<8} {name:<8} {detail}")))?;
    }
    out.finish()?;
    Ok(u8::from(checks.iter().any(|(_, health, _)| *health == Health::Fault)).into())
}

async fn check_agent(project: &Project, submitter: &Submitter, name: &str, agent: &Agent) -> Check {
    let cli = KnownCli::of(&agent.command).filter(|_| !agent.has_launcher());
    let (health, detail) = match cli {
        // Nobody needs all of the built-in agents.
        Some(cli) if !submitter.is_installed(agent) && cli.name == name => {
            (Health::Warning, install_hint(&agent.command))
        }
        _ if !submitter.is_installed(agent) => (Health::Fault, install_hint(agent.local_command())),
        None => (Health::Ok, format!("{} harness", agent.harness.name)),
        Some(cli) => {
            let program = &agent.command[0];
            let mut findings = vec![judge_version(cli, version_of(program).await), check_login(cli, program).await];
            if let Some(hazard) = cli.hazard.as_ref().filter(|hazard| is_set(hazard, project)) {
                findings.push((Health::Warning, hazard.to_string()));
            }
            let is_well = findings.iter().all(|(health, _)| *health == Health::Ok);
            let details: Vec<_> = findings.into_iter().map(|(_, detail)| detail).collect();
            (if is_well { Health::Ok } else { Health::Warning }, details.join("; "))
        }
    };
    (name.into(), health, detail)
}

fn judge_version(cli: &KnownCli, version: Option<Version>) -> (Health, String) {
    let KnownCli { oldest, tested, package, .. } = cli;
    match version {
        Some(version) if version == *tested => (Health::Ok, format!("{version}, as tested")),
        Some(version) if version >= *oldest => (Health::Ok, format!("{version}, tested with {tested}")),
        _ => {
            let found = version.map_or("an unknown version".into(), |version| version.to_string());
            let needed = format!("{oldest} or later is needed (`npm install -g {package}`)");
            (Health::Warning, format!("{found}, tested with {tested}: {needed}"))
        }
    }
}

async fn check_login(cli: &KnownCli, program: &str) -> (Health, String) {
    let said = if cli.login_status.is_empty() { None } else { ask(program, cli.login_status).await };
    match said {
        Some((true, _)) => (Health::Ok, "logged in".into()),
        Some((false, _)) => {
            (Health::Warning, format!("not logged in: run `{}`, unless a key in your environment serves", cli.login))
        }
        None => (Health::Ok, "it cannot say whether it is logged in".into()),
    }
}

/// The variable overrides the project's file, and that the user's.
fn is_set(hazard: &Hazard, project: &Project) -> bool {
    let in_file = |folder: PathBuf| {
        let text = std::fs::read_to_string(folder.join(hazard.file)).ok()?;
        // Such files may have lines of comment, which JSON does not.
        let lines: Vec<_> = text.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
        let settings: Value = serde_json::from_str(&lines.join("\n")).ok()?;
        let value = settings.pointer(&format!("/{}", hazard.setting.replace('.', "/")))?;
        Some(value.get("enabled").unwrap_or(value).to_string())
    };
    let variable = std::env::var(hazard.variable).ok().filter(|value| !value.is_empty());
    let value = variable.or_else(|| in_file(project.root.clone())).or_else(|| in_file(std::env::home_dir()?));
    value.is_some_and(|value| !["false", "0", "null"].contains(&value.trim_matches('"')))
}

async fn check_git() -> Check {
    let (health, detail) = match version_of("git").await {
        Some(version) if version >= Version::new(2, 38, 0) => (Health::Ok, version.to_string()),
        Some(version) => (Health::Fault, format!("{version} cannot merge as bgsup does: install git 2.38 or later")),
        None => (Health::Fault, "not installed: install git 2.38 or later".into()),
    };
    ("git".into(), health, detail)
}

async fn version_of(program: &str) -> Option<Version> {
    find_version(&ask(program, &["--version"]).await?.1)
}

/// Whether a short command succeeded, and what it printed.
async fn ask(program: &str, args: &[&str]) -> Option<(bool, String)> {
    let mut command = tokio::process::Command::new(program);
    let output = command.args(args).stdin(std::process::Stdio::null()).kill_on_drop(true).output();
    let output = tokio::time::timeout(Duration::from_secs(20), output).await.ok()?.ok()?;
    Some((output.status.success(), String::from_utf8_lossy(&output.stdout).into()))
}

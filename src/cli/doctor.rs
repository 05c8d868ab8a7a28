//! `doctor`: what is wrong with this set-up, and what to do about each thing.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};

use super::print::Printer;
use crate::config;
use crate::domain::Agent;
use crate::harness::{KnownCli, install_hint};
use crate::project::Project;
use crate::submit::Desk;
use crate::view::TaskView;
use crate::wire::{Client, Listing, Request, Role};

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
    let desk =
        Desk::with(&project, settings.as_ref().cloned().or_else(|_| config::load_own(&project)).unwrap_or_default())?;
    let mut checks: Vec<Check> =
        desk.settings.agents.iter().map(|(name, agent)| runtime.block_on(check_agent(&desk, name, agent))).collect();
    if !desk.settings.agents.values().any(|agent| desk.is_installed(agent)) {
        checks.push(("agents".into(), Health::Fault, "none can be started: install one of the above".into()));
    }
    checks.push(runtime.block_on(check_git()));
    let state = Client::connect(&project, &Role::Reader)
        .and_then(|mut client| client.call::<Listing<TaskView>>(&Request::Tasks(Some(Vec::new()))));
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

async fn check_agent(desk: &Desk, name: &str, agent: &Agent) -> Check {
    let cli = KnownCli::of(&agent.command).filter(|_| !agent.is_remote());
    let (health, detail) = match cli {
        // Nobody needs all three of the built-in agents.
        Some(cli) if !desk.is_installed(agent) && cli.name == name => (Health::Warning, install_hint(&agent.command)),
        _ if !desk.is_installed(agent) => (Health::Fault, install_hint(agent.local_command())),
        None => (Health::Ok, format!("{} harness", agent.harness)),
        Some(cli) => {
            let version = version_of(&agent.command[0]).await.unwrap_or_else(|| "an unknown version".into());
            let logged_in = if cli.login_status.is_empty() {
                None
            } else {
                ask(&agent.command[0], cli.login_status).await.map(|(ok, _)| ok)
            };
            let login = match logged_in {
                Some(true) => "logged in".into(),
                Some(false) => format!("not logged in: run `{}`, unless a key in your environment serves", cli.login),
                None => "it cannot say whether it is logged in".into(),
            };
            let tested = if version == cli.tested {
                "as tested".into()
            } else {
                format!("tested with {0} (`npm install -g {1}@{0}`)", cli.tested, cli.package)
            };
            (
                if version == cli.tested && logged_in != Some(false) { Health::Ok } else { Health::Warning },
                format!("{version}, {tested}; {login}"),
            )
        }
    };
    (name.into(), health, detail)
}

async fn check_git() -> Check {
    let numbers = |version: &str| version.split('.').filter_map(|part| part.parse().ok()).collect::<Vec<u32>>();
    let (health, detail) = match version_of("git").await {
        Some(version) if numbers(&version) >= vec![2, 38] => (Health::Ok, version),
        Some(version) => (Health::Fault, format!("{version} cannot merge as bgsup does: install git 2.38 or later")),
        None => (Health::Fault, "not installed: install git 2.38 or later".into()),
    };
    ("git".into(), health, detail)
}

async fn version_of(program: &str) -> Option<String> {
    let (_, said) = ask(program, &["--version"]).await?;
    Some(regex::Regex::new(r"\d+\.\d+\.\d+").ok()?.find(&said)?.as_str().into())
}

/// Whether a short command succeeded, and what it printed.
async fn ask(program: &str, args: &[&str]) -> Option<(bool, String)> {
    let mut command = tokio::process::Command::new(program);
    let output = command.args(args).stdin(std::process::Stdio::null()).kill_on_drop(true).output();
    let output = tokio::time::timeout(Duration::from_secs(20), output).await.ok()?.ok()?;
    Some((output.status.success(), String::from_utf8_lossy(&output.stdout).into()))
}

//! `doctor`: what is wrong with this set-up, and what to do about each thing.

use std::path::PathBuf;
use std::process::{ExitCode, Output};
use std::time::Duration;

use anyhow::Result;
use semver::Version;
use serde_json::json;

use super::print::Printer;
use crate::clients::submit::Submitter;
use crate::pure::domain::proof::quoted;
use crate::pure::domain::{Agent, Settings};
use crate::pure::harness::{self, Hazard, KnownCli, find_version, install_hint};
use crate::pure::text;
use crate::system::project::{self, Project};
use crate::system::wire::{Client, Role};
use crate::system::{cli_settings, config, sandbox};

#[derive(Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
enum Health {
    Ok,
    Warning,
    Fault,
}

struct Diagnosis {
    health: Health,
    detail: String,
}

impl Diagnosis {
    fn ok(detail: impl Into<String>) -> Diagnosis {
        Diagnosis { health: Health::Ok, detail: detail.into() }
    }

    fn warning(detail: impl Into<String>) -> Diagnosis {
        Diagnosis { health: Health::Warning, detail: detail.into() }
    }

    fn fault(detail: impl Into<String>) -> Diagnosis {
        Diagnosis { health: Health::Fault, detail: detail.into() }
    }
}

pub fn doctor(out: &mut Printer) -> Result<ExitCode> {
    let project = Project::current()?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let settings = config::load(&project);
    let prompts = config::prompt_overrides(&project).and_then(|overrides| config::prompts(&project, overrides));
    let dir = project::current_dir()?;
    let usable_settings =
        settings.as_ref().cloned().or_else(|_| config::load_own(&project)).unwrap_or_else(|_| harness::built_in());
    let submitter = Submitter::with(&project, dir, usable_settings);

    let mut checks: Vec<(&str, Diagnosis)> = Vec::new();
    for (name, agent) in &submitter.settings.agents {
        checks.push((name, runtime.block_on(check_agent(&project, &submitter, name, agent))));
    }
    if !submitter.settings.agents.values().any(|agent| submitter.is_installed(agent)) {
        checks.push(("agents", Diagnosis::fault("none can be started: install one of the above")));
    }
    checks.push(("git", runtime.block_on(check_git())));
    checks.push(("checks", check_checks(&project, &submitter.settings)));
    checks.push(("sandbox", check_sandbox(&submitter.settings)));

    let state = Client::connect(&project, &Role::Reader).and_then(|mut client| client.tasks(Some(Vec::new())));
    let state = state.and_then(|listing| {
        if listing.is_frozen {
            Err(anyhow::anyhow!(listing.notices.join(" ")))
        } else {
            Ok(project.state.display().to_string())
        }
    });
    let config_files = [project.config_dir.join("config.yaml"), project.config_file()].map(|path| {
        let absence = if path.exists() { "" } else { " (none yet)" };
        format!("{}{absence}", path.display())
    });
    let config = settings.and(prompts).map(|_| text::list(config_files));
    for (name, result) in [("config", config), ("state", state)] {
        let diagnosis = match result {
            Ok(detail) => Diagnosis::ok(detail),
            Err(error) => Diagnosis::fault(format!("{error:#}")),
        };
        checks.push((name, diagnosis));
    }

    if out.json {
        let mut described = Vec::new();
        for (name, Diagnosis { health, detail }) in &checks {
            described.push(json!({"name": name, "health": health.to_string(), "detail": detail}));
        }
        out.value(&described.into())?;
    } else {
        for (name, Diagnosis { health, detail }) in &checks {
            out.line(format!("{health:<8} {name:<8} {detail}"))?;
        }
    }
    out.finish()?;

    let has_fault = checks.iter().any(|(_, diagnosis)| diagnosis.health == Health::Fault);
    Ok(if has_fault { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

async fn check_agent(project: &Project, submitter: &Submitter, name: &str, agent: &Agent) -> Diagnosis {
    let cli = if agent.has_launcher() { None } else { KnownCli::of(&agent.command) };
    if !submitter.is_installed(agent) {
        // Nobody needs all of the built-in agents.
        return if cli.is_some_and(|cli| cli.name == name) {
            Diagnosis::warning(install_hint(&agent.command))
        } else {
            Diagnosis::fault(install_hint(agent.local_command()))
        };
    }
    let Some(cli) = cli else { return Diagnosis::ok(format!("{} harness", agent.harness)) };

    let program = &agent.command[0];
    let mut findings = vec![judge_version(cli, version_of(program).await), check_login(cli, program).await];
    if let Some(hazard) = &cli.hazard
        && is_set(hazard, project)
    {
        findings.push(Diagnosis::warning(hazard.to_string()));
    }

    let is_well = findings.iter().all(|finding| finding.health == Health::Ok);
    let details: Vec<_> = findings.into_iter().map(|finding| finding.detail).collect();
    Diagnosis { health: if is_well { Health::Ok } else { Health::Warning }, detail: details.join("; ") }
}

fn judge_version(cli: &KnownCli, version: Option<Version>) -> Diagnosis {
    let KnownCli { oldest, tested, package, .. } = cli;
    match version {
        Some(version) if version == *tested => Diagnosis::ok(format!("{version}, as tested")),
        Some(version) if version.major > tested.major => {
            Diagnosis::warning(format!("{version}, tested with {tested}: it may not hold a permission level"))
        }
        Some(version) if version >= *oldest => Diagnosis::ok(format!("{version}, tested with {tested}")),
        _ => {
            let found = version.map_or("an unknown version".into(), |version| version.to_string());
            let needed = format!("{oldest} or later is needed (`npm install -g {package}`)");
            Diagnosis::warning(format!("{found}, tested with {tested}: {needed}"))
        }
    }
}

async fn check_login(cli: &KnownCli, program: &str) -> Diagnosis {
    let answer = if cli.login_status.is_empty() { None } else { output_of(program, cli.login_status).await };
    match answer {
        Some(answer) if answer.status.success() => Diagnosis::ok("logged in"),
        Some(_) => {
            Diagnosis::warning(format!("not logged in: run `{}`, unless a key in your environment serves", cli.login))
        }
        None => Diagnosis::ok("it cannot say whether it is logged in"),
    }
}

/// The variable overrides the project's file, and that the user's.
fn is_set(hazard: &Hazard, project: &Project) -> bool {
    let in_file = |folder: PathBuf| {
        let settings = cli_settings::users_file(folder.join(hazard.file));
        let value = settings.pointer(&format!("/{}", hazard.setting.replace('.', "/")))?;
        Some(value.get("enabled").unwrap_or(value).to_string())
    };
    let variable = std::env::var(hazard.variable).ok().filter(|value| !value.is_empty());
    let value = variable.or_else(|| in_file(project.root.clone())).or_else(|| in_file(std::env::home_dir()?));
    value.is_some_and(|value| !["false", "0", "null"].contains(&value.trim_matches('"')))
}

fn check_checks(project: &Project, settings: &Settings) -> Diagnosis {
    if !settings.checks.is_empty() {
        return Diagnosis::ok(quoted(&settings.checks));
    }
    let found = config::test_commands(project);
    let cure = match (found.is_empty(), project.config_file().exists()) {
        (true, _) => "name your test command under `checks` in .bgsup.yaml".into(),
        (false, true) => format!("add {} under `checks` in .bgsup.yaml", quoted(&found)),
        (false, false) => format!("`bgsup init` adds {}", quoted(&found)),
    };
    Diagnosis::warning(format!("there are none, so no work is verified: {cure}"))
}

fn check_sandbox(settings: &Settings) -> Diagnosis {
    let lacks_socat = cfg!(target_os = "linux") && which::which("socat").is_err();
    match settings.sandbox.as_ref().map(|_| sandbox::prove()) {
        None => Diagnosis::ok("off in the settings: checks run as you"),
        Some(Err(why)) => Diagnosis::warning(why.to_string()),
        Some(Ok(())) if lacks_socat => Diagnosis::warning(
            "it confines checks, but claude asks for each command until you run `sudo apt install socat`",
        ),
        Some(Ok(())) => Diagnosis::ok("an allowed write works in it, and a forbidden one fails"),
    }
}

async fn check_git() -> Diagnosis {
    match version_of("git").await {
        Some(version) if version >= Version::new(2, 38, 0) => Diagnosis::ok(version.to_string()),
        Some(version) => Diagnosis::fault(format!("{version} cannot merge as bgsup does: install git 2.38 or later")),
        None => Diagnosis::fault("not installed: install git 2.38 or later"),
    }
}

async fn version_of(program: &str) -> Option<Version> {
    let output = output_of(program, &["--version"]).await?;
    find_version(&String::from_utf8_lossy(&output.stdout))
}

/// `None` if the command cannot be started, or takes too long.
async fn output_of(program: &str, args: &[&str]) -> Option<Output> {
    let mut command = tokio::process::Command::new(program);
    let output = command.args(args).stdin(std::process::Stdio::null()).kill_on_drop(true).output();
    tokio::time::timeout(Duration::from_secs(20), output).await.ok()?.ok()
}

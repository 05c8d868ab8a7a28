//! The small commands around the edges.

use std::io::Write;

use anyhow::{Result, bail};
use clap::CommandFactory;
use serde_json::json;

use super::args::Cli;
use super::print::Printer;
use crate::clients::fleet::ProjectHandle;
use crate::clients::mcp;
use crate::pure::domain::Command;
use crate::pure::text;
use crate::system::project::{self, Project};
use crate::system::wire::{Role, Socket};
use crate::system::workspace;
use crate::system::{cli_settings, config};

pub fn trust(out: &mut Printer, project: &ProjectHandle) -> Result<()> {
    let paths = project.paths();
    project.require_human()?;
    project.trust(config::project_file(&paths)?)?;
    let agents = cli_settings::trust(&paths, &project::current_dir()?)?;
    if !agents.is_empty() {
        let files = text::list(agents.iter().map(|path| text::name(&path.to_string_lossy())));
        out.line(format!("Agents may now run what these name, as they are now: {files}"))?;
    }
    let file = paths.config_file();
    if file.exists() {
        out.line(format!("{} is trusted as it is now.", file.display()))
    } else if agents.is_empty() {
        out.line(format!("There is no {}, so tasks go by your own settings alone.", file.display()))
    } else {
        Ok(())
    }
}

pub fn completions(out: &mut Printer, shell: clap_complete::Shell) -> Result<()> {
    // The generator panics if it cannot write, so it gets memory and not a pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "bgsup", &mut script);
    Ok(out.write_all(&script)?)
}

/// One page, with a section for each command.
pub fn man(out: &mut Printer) -> Result<()> {
    let mut cli = Cli::command().disable_help_subcommand(true);
    cli.build();
    let page = clap_mangen::Man::new(cli.clone());
    page.render_title(out)?;
    page.render_name_section(out)?;
    page.render_synopsis_section(out)?;
    page.render_description_section(out)?;
    writeln!(out, ".SH COMMANDS")?;
    for command in cli.get_subcommands_mut().filter(|command| !command.is_hide_set()) {
        let help = command
            .clone()
            .term_width(72)
            .render_help()
            .to_string()
            .replace('\\', "\\e")
            .replace('-', "\\-")
            .replace('\n', "\n\\&");
        writeln!(out, ".SS {}\n.nf\n{help}\n.fi", command.get_name())?;
    }
    Ok(())
}

pub fn daemon_status(out: &mut Printer) -> Result<()> {
    let project = Project::current()?;
    let hello = Socket::existing(&project)?.map(|client| client.hello);
    if out.json {
        let pid = hello.map(|hello| hello.pid);
        return out.value(&json!({"running": pid.is_some(), "pid": pid, "state": project.state}));
    }

    match hello {
        Some(hello) => out.line(format!(
            "The daemon is running: pid {}, bgsup {}, state in {}",
            hello.pid,
            hello.bgsup,
            project.state.display()
        )),
        None => out.line("The daemon is not running. Any command starts it."),
    }
}

pub fn daemon_restart(out: &mut Printer, project: &ProjectHandle) -> Result<()> {
    project.require_human()?;
    Socket::replace(&project.paths())?;
    project.execute(Command::ResumeInterrupted)?;
    daemon_status(out)
}

pub fn mcp(agent: Option<String>, turn: &[String]) -> Result<()> {
    if let [token, project] = turn {
        return mcp::serve(serde_json::from_str(project)?, Role::Turn(token.clone()));
    }
    let project = Project::current()?;
    let role = if let Ok(token) = std::env::var("BGSUP_TOKEN")
        && project.task_of(&token).is_some()
    {
        Role::Turn(token)
    } else if let Some(agent) = agent {
        Role::Outside(agent)
    } else {
        let agents = config::load(&project)?.agents;
        let outside: Vec<_> = agents.into_iter().filter(|(_, agent)| agent.is_outside()).collect();
        let [(only, _)] = &outside[..] else {
            bail!("say who joins: `bgsup mcp --agent NAME`, where NAME has `harness: outside` in the config")
        };
        Role::Outside(only.to_string())
    };
    mcp::serve(project, role)
}

pub fn probe(out: &mut Printer) -> Result<()> {
    let claims: Vec<String> = serde_json::from_reader(std::io::stdin())?;
    let dir = project::current_dir()?;
    out.value(&json!(claims.iter().map(|claim| workspace::probe(&dir, claim)).collect::<Vec<_>>()))
}

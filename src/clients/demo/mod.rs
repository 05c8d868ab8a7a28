//! `bgsup demo`: the real daemon and TUI in a scratch repository, with scripted agents in place of models.

pub mod agent;
mod script;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::json;

use crate::clients::fleet::Fleet;
use crate::clients::submit::{Author, Submitter};
use crate::clients::tui;
use crate::pure::domain::Command;
use crate::system::config::Options;
use crate::system::git::Git;
use crate::system::os;
use crate::system::project::{Home, Project};
use crate::system::wire::{Client, Role, Socket};

pub fn run() -> Result<()> {
    tui::require_terminal()?;
    let scratch = tempfile::Builder::new().prefix("bgsup-demo-").tempdir()?;
    let dir = scratch.path().canonicalize()?.join("demo-shop");
    let home = scratch.path().join("home");
    make_repository(&dir)?;
    write_config(&home)?;

    std::env::set_current_dir(&dir)?;
    let project = Project::of(&dir, &Home::at(home.clone()))?;
    let submitter = Submitter::open(&project, &dir)?;
    let mut client = Client::connect(&project, &Role::Operator)?;
    let shown = queue_and_show(&project, &submitter, &mut client);

    if let Some(daemon) = Socket::existing(&project)? {
        daemon.stop()?;
    }
    // A thread of the TUI may yet open the journal, which would put new files in a folder that is being deleted.
    fs::rename(&home, scratch.path().join("done"))?;
    shown
}

fn make_repository(dir: &Path) -> Result<()> {
    for (path, content) in script::FILES {
        fs::create_dir_all(dir.join(path).parent().context("a file has a folder")?)?;
        fs::write(dir.join(path), content)?;
    }

    let git = Git::at(dir);
    git.run(["init", "--quiet", "--initial-branch=main"]).context("the demo needs git")?;
    git.run(["add", "--all"])?;
    git.run(["update-ref", "HEAD", &git.commit_tree(&git.run(["write-tree"])?.into(), &[], "A small shop")?])?;
    Ok(())
}

fn write_config(home: &Path) -> Result<()> {
    let mut agents = serde_json::Map::new();
    for (name, _) in script::TASKS {
        let profile = json!({
            "harness": "acp", "command": [os::program(), "demo-agent", name],
            "role": "Scripted demo agent, not a model", "price": {"input": 3, "output": 15},
        });
        agents.insert(name.into(), profile);
    }
    // Its scripts are our own, and it has to work where there is no sandbox.
    let config =
        json!({"default_agent": script::TASKS[2].0, "checks": ["sh test.sh"], "sandbox": false, "agents": agents});

    fs::create_dir_all(home)?;
    Ok(fs::write(home.join("config.yaml"), config.to_string())?)
}

fn queue_and_show(project: &Project, submitter: &Submitter, client: &mut Client) -> Result<()> {
    for (agent, prompt) in script::TASKS {
        let options = Options { agents: vec![agent.into()], ..Options::default() };
        client.execute(Command::Queue(submitter.tasks(prompt.into(), Author::Human, options)?.specs))?;
    }

    let welcome = "A demo: these agents are scripts, not models. Answer what comes to the inbox.";
    tui::run(Fleet::around(project.clone())?, false, Some(welcome))?;
    Ok(())
}

//! `bgsup demo`: the real daemon and TUI in a scratch repository, with scripted agents in place of models.

pub mod agent;
mod script;

use std::fs;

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
    let (dir, home) = (scratch.path().canonicalize()?.join("demo-shop"), scratch.path().join("home"));
    for (path, content) in script::FILES {
        fs::create_dir_all(dir.join(path).parent().context("a file has a folder")?)?;
        fs::write(dir.join(path), content)?;
    }
    let git = Git::at(&dir);
    git.run(["init", "--quiet", "--initial-branch=main"]).context("the demo needs git")?;
    git.run(["add", "--all"])?;
    git.run(["update-ref", "HEAD", &git.commit_tree(&git.run(["write-tree"])?.into(), &[], "A small shop")?])?;
    let profile = |(name, _): (&str, &str)| {
        let command = json!([os::program(), "demo-agent", name]);
        (
            name.to_owned(),
            json!({"harness": "acp", "command": command, "role": "Scripted demo agent, not a model", "price": {"input": 3, "output": 15}}),
        )
    };
    let agents: serde_json::Value = script::TASKS.into_iter().map(profile).collect();
    fs::create_dir_all(&home)?;
    fs::write(
        home.join("config.yaml"),
        json!({"default_agent": script::TASKS[2].0, "checks": ["sh test.sh"], "agents": agents}).to_string(),
    )?;
    std::env::set_current_dir(&dir)?;
    let project = Project::of(&dir, &Home::at(home))?;
    let (submitter, mut client) = (Submitter::open(&project, &dir)?, Client::connect(&project, &Role::Operator)?);
    let shown = script::TASKS.iter().try_for_each(|(agent, prompt)| {
        let spec = submitter.task(
            (*prompt).into(),
            Author::Human,
            Options { agent: Some((*agent).into()), ..Options::default() },
        )?;
        client.execute(Command::Queue(spec.into())).map(drop)
    });
    let shown = shown.and_then(|()| {
        tui::run(
            Fleet::around(project.clone())?,
            false,
            Some("A demo: these agents are scripts, not models. Answer what comes to the inbox."),
        )
    });
    Socket::existing(&project)?.map(Socket::stop).transpose()?;
    shown.map(drop)
}

//! Leaving the TUI for another program, and coming back.

use std::process::Command as Program;

use anyhow::{Context, Result, ensure};

use super::terminal::Screen;
use crate::domain::{Command, TaskId, TaskState};
use crate::harness;
use crate::project::Project;
use crate::view::TaskDetail;
use crate::wire::{Client, Request, Role};

pub fn editor(screen: &mut Screen, text: &str) -> Result<String> {
    let file = tempfile::Builder::new().prefix("bgsup-").suffix(".md").tempfile()?;
    std::fs::write(&file, text)?;
    let editor = ["EDITOR", "VISUAL"]
        .iter()
        .find_map(|name| std::env::var(name).ok().filter(|editor| !editor.is_empty()))
        .unwrap_or_else(|| "vi".into());
    let status = screen
        .lend(|| Program::new("sh").args(["-c", &format!("{editor} \"$1\""), "sh"]).arg(file.path()).status())??;
    ensure!(status.success(), "`{editor}` failed, so your text is as it was; set $EDITOR");
    Ok(String::from_utf8_lossy(&std::fs::read(&file)?).trim_end().into())
}

pub fn shell(screen: &mut Screen, project: &Project, task: TaskId) -> Result<()> {
    let mut client = Client::connect(project, &Role::Operator)?;
    let dir = client.until(Some(vec![task]), |_| true)?.remove(0).dir;
    let variables: Vec<(String, String)> = client.call(&Request::Variables(task))?;
    ensure!(dir.is_dir(), "{} is not on this machine, or no longer there", dir.display());
    let shell = std::env::var_os("SHELL").unwrap_or_else(|| "sh".into());
    let status = screen.lend(|| Program::new(&shell).envs(variables).current_dir(dir).status())?;
    let status = status.with_context(|| format!("cannot start your shell, {}", shell.display()))?;
    ensure!(status.success(), "{} ended with {status}", shell.display());
    Ok(())
}

/// Two processes must never have one conversation, so the task is paused for as long as the human has it.
pub fn conversation(screen: &mut Screen, project: &Project, task: TaskId) -> Result<()> {
    let mut client = Client::connect(project, &Role::Operator)?;
    let TaskDetail { view, conversation, profile, .. } = client.call(&Request::Task(task))?;
    let command = conversation.and_then(|conversation| harness::interactive(&profile, &conversation));
    let command = command.with_context(|| format!("{task} has no conversation that a CLI on this machine can open"))?;
    ensure!(view.dir.is_dir(), "the directory of {task} has been removed; message it to bring that back");
    let pauses = !view.state.is_finished() && view.state != TaskState::Paused;
    if pauses {
        client.execute(Command::Stop(task))?;
        client.until(Some(vec![task]), |listing| listing.is_frozen || !listing.items[0].is_stopping)?;
    }
    let variables: Vec<(String, String)> = client.call(&Request::Variables(task))?;
    let ran = screen
        .lend(|| Program::new(&command[0]).args(&command[1..]).envs(variables).current_dir(&view.dir).status())?;
    if pauses {
        Client::connect(project, &Role::Operator)?.execute(Command::Resume { task, agent: None })?;
    }
    let status = ran.with_context(|| harness::install_hint(&command))?;
    ensure!(status.success(), "`{}` ended with {status}", command.join(" "));
    Ok(())
}

//! The commands that decide asks and steer tasks. Each returns when its effect can be seen.

use std::io::{self, Read};

use anyhow::{Result, anyhow, ensure};
use serde_json::json;

use super::args::Approve;
use super::print::{Printer, remark};
use crate::config::Options;
use crate::domain::{Approval, AskId, Command, Decision, Job, TaskId, TaskState};
use crate::git::Git;
use crate::project::{self, Project};
use crate::submit::Desk;
use crate::view::{TaskDetail, TaskView, json};
use crate::wire::{Client, Listing, Request, Role};
use crate::{limits, text};

/// The text itself, or for `-` standard input.
pub fn text(argument: String) -> Result<String> {
    if argument != "-" {
        return Ok(argument);
    }
    let mut bytes = Vec::new();
    io::stdin().take(2 * limits::PROMPT as u64 + 4).read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() <= 2 * limits::PROMPT + 2,
        "standard input is larger than the limit of 512 KiB; put the text in a file and name that"
    );
    let text = text::decode(&bytes).map_err(|line| anyhow!("line {line} of standard input is not UTF-8 or UTF-16"))?;
    Ok(text.trim_end_matches('\n').into())
}

pub fn answer(out: &mut Printer, ask: AskId, texts: Vec<String>, picks: Vec<usize>) -> Result<()> {
    let decision = if picks.is_empty() {
        Decision::Answer(texts.into_iter().map(text).collect::<Result<_>>()?)
    } else {
        Decision::Pick(picks)
    };
    // A shell splits an answer that was not quoted, which is best seen at once.
    let echo = match &decision {
        Decision::Answer(texts) if texts.len() > 1 && !out.json => texts.clone(),
        _ => Vec::new(),
    };
    apply(out, Command::Decide(ask, decision))?;
    echo.iter()
        .zip(1..)
        .for_each(|(text, number): (_, u32)| remark(format!("Answer {number}: {}", text::one_line(text, 70))));
    Ok(())
}

pub fn approve(out: &mut Printer, approve: Approve) -> Result<()> {
    let Approve { ask, message, no_merge, always, prefix, agent, model, permissions, max_tokens, max_usd, max_time } =
        approve;
    check_installed(agent.as_deref())?;
    let caps = Options { max_tokens, max_usd, max_time, ..Options::default() }.caps();
    let approval = Approval {
        message: message.map(text).transpose()?,
        keep: no_merge,
        always,
        prefix,
        agent,
        model,
        permissions,
        prompt: None,
        caps,
    };
    apply(out, Command::Decide(ask, Decision::Approve(approval)))
}

pub fn resume(out: &mut Printer, task: Option<TaskId>, agent: Option<String>) -> Result<()> {
    check_installed(agent.as_deref())?;
    let Some(task) = task else { return apply(out, Command::ResumeAll) };
    if agent.is_some() {
        let mut client = operator()?;
        if client.until(Some(vec![task]), |_| true)?[0].state == TaskState::Running {
            settle(&mut client, Command::Stop(task))?;
        }
    }
    apply(out, Command::Resume { task, agent })
}

/// A broken config must not stand in the way, so it leaves the judging to the daemon.
fn check_installed(agent: Option<&str>) -> Result<()> {
    let Some(agent) = agent else { return Ok(()) };
    Desk::open(&Project::current()?).map_or(Ok(()), |desk| desk.agent(agent).map(drop))
}

pub fn merge(out: &mut Printer, task: TaskId) -> Result<()> {
    let fallback = Git::at(&project::current_dir()?).branch("HEAD");
    let mut client = operator()?;
    settle(&mut client, Command::Merge { task, fallback })?;
    let TaskDetail { view, merged, .. } = client.call(&Request::Task(task))?;
    ensure!(merged.is_some(), "nothing was merged. {}", view.standing());
    report(out, Some(view), &[])
}

pub fn note(out: &mut Printer, to: &str, words: String, wake: bool) -> Result<()> {
    let command = Command::Note { to: to.into(), text: text(words)?, wake };
    let (task, _) = settle(&mut operator()?, command)?;
    match task {
        _ if out.json => return report(out, task, &[]),
        Some(task) if task.state.is_finished() => {
            remark(format!("{} has ended, so only a follow-up would read the note.", task.id))
        }
        _ => remark(format!("{to} gets the note with its next prompt or MCP reply.")),
    }
    Ok(())
}

pub fn apply(out: &mut Printer, command: Command) -> Result<()> {
    let (task, queued) = settle(&mut operator()?, command)?;
    report(out, task, &queued)
}

fn operator() -> Result<Client> {
    Client::connect(&Project::current()?, &Role::Operator)
}

/// Does the command, and waits for the processes that it stops and the merge that it starts.
fn settle(client: &mut Client, command: Command) -> Result<(Option<TaskView>, Vec<TaskId>)> {
    let everything = matches!(command, Command::StopAll | Command::Cancel(_));
    let named = if let Command::Stop(task) = command { Some(task) } else { None };
    let done = client.execute(command)?;
    let subject = done.task.or(named);
    let busy = |task: &TaskView| task.is_stopping || (Some(task.id) == subject && task.job == Some(Job::Land));
    let is_over = |listing: &Listing<TaskView>| !listing.items.iter().any(busy) || listing.is_frozen;
    // The change is on disk, so a daemon that dies now does not make it fail.
    let tasks = client.until((!everything).then(|| subject.into_iter().collect()), is_over).unwrap_or_default();
    Ok((tasks.into_iter().find(|task| Some(task.id) == subject), done.queued))
}

fn report(out: &mut Printer, task: Option<TaskView>, queued: &[TaskId]) -> Result<()> {
    if out.json {
        return out.value(&json!({"task": task.as_ref().map(json::task), "queued": queued}));
    }
    queued.iter().for_each(|child| remark(format_args!("{child} is queued.")));
    if let Some(task) = task {
        remark(task.standing());
    }
    Ok(())
}

//! The commands that decide asks and steer tasks. Each returns when its effect can be seen.

use std::io::{self, IsTerminal, Read};

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::json;

use super::args::{self, Approve};
use super::print::{Printer, remark};
use crate::config::Options;
use crate::domain::{Approval, AskId, Command, Decision, Job, Rule, TaskId, TaskState};
use crate::git::Git;
use crate::project::{self, Project};
use crate::submit::{self, Desk};
use crate::view::{AskView, TaskDetail, TaskView, json};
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

/// What of these arguments the human typed. Standard input may be anybody's text.
fn typed<'a>(arguments: impl IntoIterator<Item = &'a String>) -> String {
    arguments.into_iter().filter(|argument| *argument != "-").cloned().collect::<Vec<_>>().join("\n")
}

fn apply_typed(out: &mut Printer, command: Command, typed: &str) -> Result<()> {
    apply(out, submit::with_extras(&Project::current()?, command, typed)?)
}

pub fn send(out: &mut Printer, task: TaskId, words: String) -> Result<()> {
    let typed = typed([&words]);
    apply_typed(out, Command::Send(task, text(words)?), &typed)
}

pub fn answer(
    out: &mut Printer,
    ask: AskId,
    texts: Vec<String>,
    picks: Vec<usize>,
    words: Option<String>,
) -> Result<()> {
    let typed = typed(texts.iter().chain(&words));
    let decision = match words {
        _ if picks.is_empty() => Decision::Answer(texts.into_iter().map(text).collect::<Result<_>>()?),
        Some(words) => Decision::PickSaying(picks, text(words)?),
        None => Decision::Pick(picks),
    };
    // A shell splits an answer that was not quoted, which is best seen at once.
    let echo = match &decision {
        Decision::Answer(texts) if texts.len() > 1 && !out.json => texts.clone(),
        _ => Vec::new(),
    };
    apply_typed(out, Command::Decide(ask, decision), &typed)?;
    echo.iter()
        .zip(1..)
        .for_each(|(text, number): (_, u32)| remark(format!("Answer {number}: {}", text::one_line(text, 70))));
    Ok(())
}

pub fn reject(out: &mut Printer, ask: AskId, reason: Option<String>) -> Result<()> {
    let has_reason = || {
        let view: AskView = Client::connect(&Project::current()?, &Role::Reader)?.call(&Request::Ask(ask))?;
        anyhow::Ok(view.closure.is_none() && view.offer.has_reason)
    };
    let typed = typed(&reason);
    let reason = match reason {
        Some(reason) => text(reason)?,
        None if has_reason().unwrap_or(false) => String::new(),
        None => args::wrong_usage(
            "reject",
            "--message <REASON> is required, unless the ask is an open review with comments or failed evidence",
        ),
    };
    apply_typed(out, Command::Decide(ask, Decision::Reject(reason)), &typed)
}

pub fn approve(out: &mut Printer, approve: Approve) -> Result<()> {
    let Approve {
        ask,
        message,
        no_merge,
        pr,
        commit_message,
        no_wait,
        always,
        prefix,
        for_task,
        agent,
        model,
        permissions,
        max_tokens,
        max_usd,
        max_time,
    } = approve;
    check_installed(agent.as_deref())?;
    let caps = Options { max_tokens, max_usd, max_time, ..Options::default() }.caps();
    let typed = typed(&message);
    let approval = Approval {
        message: message.map(text).transpose()?,
        keep: no_merge,
        pull_request: pr,
        commit_message: commit_message.map(text).transpose()?,
        always,
        prefix: (!prefix.is_empty()).then(|| prefix.join("\n")),
        for_task,
        agent,
        model,
        permissions,
        prompt: None,
        caps,
    };
    let command = submit::with_extras(&Project::current()?, Command::Decide(ask, Decision::Approve(approval)), &typed)?;
    if always {
        return save_rules(out, command);
    }
    if !no_wait {
        return apply(out, command);
    }
    let mut client = operator()?;
    let done = client.execute(command)?;
    let tasks = client.until(Some(done.task.into_iter().collect()), |_| true).unwrap_or_default();
    report(out, tasks.into_iter().next(), &done.queued)
}

/// Says which rules that has saved, since bgsup may have chosen their words.
fn save_rules(out: &mut Printer, command: Command) -> Result<()> {
    let mut client = operator()?;
    let before: Vec<Rule> = client.call(&Request::Rules)?;
    apply(out, command)?;
    for rule in client.call::<Vec<Rule>>(&Request::Rules)?.iter().filter(|rule| !before.contains(rule)) {
        remark(format_args!("Always allowed: {}.", text::reveal(&rule.to_string())));
        rule.warning().into_iter().for_each(|warning| remark(format_args!("Warning: {warning}")));
    }
    Ok(())
}

pub fn resume(out: &mut Printer, task: Option<TaskId>, agent: Option<String>, fresh: bool) -> Result<()> {
    check_installed(agent.as_deref())?;
    let Some(task) = task else { return apply(out, Command::ResumeAll) };
    if agent.is_some() || fresh {
        let mut client = operator()?;
        if client.until(Some(vec![task]), |_| true)?[0].state == TaskState::Running {
            settle(&mut client, Command::Stop(task))?;
        }
    }
    apply(out, Command::Resume { task, agent, fresh })
}

/// A broken config must not stand in the way, so it leaves the judging to the daemon.
fn check_installed(agent: Option<&str>) -> Result<()> {
    let Some(agent) = agent else { return Ok(()) };
    Desk::open(&Project::current()?).map_or(Ok(()), |desk| desk.agent(agent).map(drop))
}

pub fn merge(out: &mut Printer, task: TaskId) -> Result<()> {
    let (git, mut client) = (Git::at(&project::current_dir()?), operator()?);
    let target = client.until(Some(vec![task]), |_| true)?.remove(0).target;
    let into = match target {
        Some(target) if git.tip(&target)?.is_some() => None,
        _ => git.head_branch().unwrap_or_default(),
    };
    settle(&mut client, Command::Merge { task, into })?;
    let view = client.until(Some(vec![task]), |_| true)?.remove(0);
    ensure!(view.commit.is_some(), "nothing was merged. {}", view.standing());
    report(out, Some(view), &[])
}

/// Returns when there is a new review, or whatever else the checks have led to.
pub fn recheck(out: &mut Printer, task: TaskId) -> Result<()> {
    let mut client = operator()?;
    client.execute(Command::Recheck(task))?;
    report(out, Some(until_at_rest(&mut client, task)?), &[])
}

/// Returns when the revert has landed and the review is open again, or the revert needs the human.
pub fn undo(out: &mut Printer, task: TaskId) -> Result<()> {
    let mut client = operator()?;
    let done = client.execute(Command::Undo(task))?;
    let revert = until_at_rest(&mut client, done.task.context("nothing was queued")?)?;
    ensure!(revert.commit.is_some(), "{task} is still merged. Its revert is {}", revert.standing());
    remark(revert.standing());
    report(out, Some(until_at_rest(&mut client, task)?), &[])
}

pub fn rewind(out: &mut Printer, task: TaskId, turn: u32) -> Result<()> {
    let mut client = operator()?;
    client.execute(Command::Rewind { task, turn })?;
    let view = until_at_rest(&mut client, task)?;
    ensure!(!view.is_rewinding, "its files are not back yet. {}", view.standing());
    client.call::<TaskDetail>(&Request::Task(task))?.remarks.last().into_iter().for_each(remark);
    report(out, Some(view), &[])
}

/// Waits for as long as bgsup itself is at work on the task.
fn until_at_rest(client: &mut Client, task: TaskId) -> Result<TaskView> {
    let mut progress = Progress::default();
    let is_over = |listing: &Listing<TaskView>| {
        let task = &listing.items[0];
        let is_at_work =
            (task.state == TaskState::Delivered && !task.stuck) || (task.is_rewinding && task.job.is_some());
        if is_at_work {
            progress.show(task);
        }
        !is_at_work || listing.is_frozen
    };
    Ok(client.until(Some(vec![task]), is_over)?.remove(0))
}

/// Tells the human what a command is waiting for, each time that changes.
#[derive(Default)]
struct Progress(String);

impl Progress {
    /// A script is not told of the steps that mostly take a moment.
    fn show(&mut self, task: &TaskView) {
        let takes_time = !matches!(task.job, Some(Job::Land | Job::Rewind | Job::Tidy));
        if (takes_time || io::stderr().is_terminal()) && !self.0.starts_with(&task.status) {
            remark(format_args!("{}: {}", task.id, task.status));
            self.0 = task.status.clone();
        }
    }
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
    let waits_for_merge =
        matches!(command.plain(), Command::Decide(..) | Command::Merge { .. } | Command::Resume { .. });
    let done = client.execute(command)?;
    let subject = done.task.or(named);
    let mut progress = Progress::default();
    let is_over = |listing: &Listing<TaskView>| {
        // Work that has changed since its review is inspected again before it is back.
        let is_coming_back = |task: &TaskView| {
            done.accepted && task.state == TaskState::Delivered && matches!(task.job, Some(Job::Prepare | Job::Inspect))
        };
        let is_on_its_way = |task: &TaskView| (task.is_landing && waits_for_merge) || is_coming_back(task);
        let landing = listing.items.iter().find(|task| Some(task.id) == subject && is_on_its_way(task));
        landing.inspect(|task| progress.show(task));
        listing.is_frozen || (landing.is_none() && !listing.items.iter().any(|task| task.is_stopping))
    };
    let tasks = match client.until((!everything).then(|| subject.into_iter().collect()), is_over) {
        Ok(tasks) => tasks,
        // The change is on disk, so a daemon that dies now does not make it fail.
        Err(_) => {
            remark("The daemon went away after it had recorded this. `bgsup wait` goes on from there.");
            Vec::new()
        }
    };
    let task = tasks.into_iter().find(|task| Some(task.id) == subject);
    if let Some(task) =
        task.as_ref().filter(|task| done.accepted && task.state == TaskState::InReview && task.commit.is_none())
    {
        let target = task.target.as_deref().unwrap_or("the remote");
        remark(format_args!("Nothing has reached {target}: there is a new review."));
    }
    Ok((task, done.queued))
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

//! The commands that decide asks and steer tasks. Each returns when its effect can be seen.

use std::io::{self, IsTerminal, Read};

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::json;

use super::ids::{self, AskOrTask, At};
use super::print::{Printer, remark};
use super::{args, corrections};
use crate::clients::fleet::{ProjectHandle, Qualified};
use crate::pure::domain::{AskId, Command, Decision, Job, TaskId, TaskState};
use crate::pure::view::{TaskView, json};
use crate::pure::{limits, text};
use crate::system::git::Git;
use crate::system::wire::{Client, Done, Listing};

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
pub fn typed<'a>(arguments: impl IntoIterator<Item = &'a String>) -> String {
    arguments.into_iter().filter(|argument| *argument != "-").cloned().collect::<Vec<_>>().join("\n")
}

fn apply_typed(out: &mut Printer, project: &ProjectHandle, command: Command, typed: &str) -> Result<()> {
    apply(out, project, project.with_extras(command, typed)?)
}

pub fn send(out: &mut Printer, At { project, id: task }: At<TaskId>, words: String) -> Result<()> {
    let typed = typed([&words]);
    apply_typed(out, &project, Command::Send(task, text(words)?), &typed)
}

pub fn answer(
    out: &mut Printer,
    At { project, id: ask }: At<AskId>,
    texts: Vec<String>,
    picks: Vec<usize>,
    words: Option<String>,
) -> Result<()> {
    let typed = typed(texts.iter().chain(&words));
    let decision = if picks.is_empty() {
        Decision::Answer(texts.into_iter().map(text).collect::<Result<_>>()?)
    } else if let Some(words) = words {
        Decision::PickSaying(picks, text(words)?)
    } else {
        Decision::Pick(picks)
    };

    // A shell splits an answer that was not quoted, which is best seen at once.
    let echo = match &decision {
        Decision::Answer(texts) if texts.len() > 1 && !out.json => texts.clone(),
        _ => Vec::new(),
    };
    apply_typed(out, &project, Command::Decide(ask, decision), &typed)?;
    for (index, answer) in echo.iter().enumerate() {
        remark(format!("Answer {}: {}", index + 1, text::one_line(answer, 70)));
    }
    Ok(())
}

pub fn reject(out: &mut Printer, ask: Qualified<AskOrTask>, reason: Option<String>, remembers: bool) -> Result<()> {
    let found = ids::find_ask(out, ask);
    let has_reason = || {
        let view = found.as_ref().ok().and_then(|At { project, id }| project.reader().ok()?.ask(*id).ok());
        view.is_some_and(|view| view.closure.is_none() && view.offer.has_reason)
    };
    let typed = typed(&reason);
    let reason = match reason {
        Some(reason) => text(reason)?,
        None if has_reason() => String::new(),
        None => args::wrong_usage(
            "reject",
            "--message <REASON> is required, unless the ask is an open review with comments or failed evidence",
        ),
    };
    let At { project, id: ask } = found?;
    let command = project.with_extras(Command::Decide(ask, Decision::Reject(reason)), &typed)?;
    let done = corrections::send(&project, command, remembers)?;
    let Effect { task, queued, .. } = await_effect(&mut project.reader()?, done, Awaited::Landing);
    report(out, task, &queued)
}

/// None is cancelled if one of them cannot be.
pub fn cancel(out: &mut Printer, tasks: Vec<At<TaskId>>) -> Result<()> {
    let state_of = |At { project, id }: &At<TaskId>| anyhow::Ok(project.reader()?.task_view(*id)?.state);
    for task in &tasks {
        let state = state_of(task)?;
        ensure!(!state.is_finished(), "{} has already ended: it is {state}", task.project.name_of(task.id));
    }
    for task in &tasks {
        // A child ends with its parent.
        if state_of(task)? != TaskState::Cancelled {
            apply(out, &task.project, Command::Cancel(task.id))?;
        }
    }
    Ok(())
}

pub fn resume(
    out: &mut Printer,
    At { project, id }: At<Option<TaskId>>,
    agent: Option<String>,
    fresh: bool,
) -> Result<()> {
    check_installed(&project, agent.as_deref())?;
    let Some(task) = id else { return apply(out, &project, Command::ResumeAll) };
    if agent.is_some() || fresh {
        let mut client = project.watcher()?;
        if client.task_view(task)?.state == TaskState::Running {
            execute_and_wait(&mut client, Command::Stop(task))?;
        }
    }
    apply(out, &project, Command::Resume { task, agent, fresh })
}

pub fn check_installed(project: &ProjectHandle, agent: Option<&str>) -> Result<()> {
    let Some(agent) = agent else { return Ok(()) };
    project.host()?.check_agent(project.paths(), agent.into())
}

pub fn merge(out: &mut Printer, At { project, id: task }: At<TaskId>) -> Result<()> {
    let git = Git::at(&project.dir);
    let into = match project.reader()?.task_view(task)?.target {
        _ if project.is_remote() => None,
        Some(target) if git.tip(&target)?.is_some() => None,
        _ => git.head_branch().unwrap_or_default(),
    };
    let command = Command::Merge { task, into };
    let mut client = project.client_for(&command)?;
    execute_and_wait(&mut client, command)?;
    let view = client.task_view(task)?;
    ensure!(view.commit.is_some(), "nothing was merged. {}", view.standing());
    report(out, Some(view), &[])
}

/// Returns when there is a new review, or whatever else the checks have led to.
pub fn recheck(out: &mut Printer, At { project, id: task }: At<TaskId>) -> Result<()> {
    let mut client = project.watcher()?;
    project.execute(Command::Recheck(task))?;
    // One of them may be that an edit to the settings does not count yet.
    for notice in client.tasks(Some(Vec::new()))?.notices {
        remark(notice);
    }
    report(out, Some(until_at_rest(&mut client, task)?), &[])
}

/// Returns when the revert has landed and the review is open again, or the revert needs the human.
pub fn undo(out: &mut Printer, At { project, id: task }: At<TaskId>) -> Result<()> {
    let mut client = project.watcher()?;
    let revert = project.execute(Command::Undo(task, None))?.task.context("nothing was queued")?;
    remark(format_args!("{revert} is the revert of {task}."));
    let revert = until_at_rest(&mut client, revert)?;
    ensure!(revert.commit.is_some(), "{task} is still merged. Its revert is {}", revert.standing());
    remark(revert.standing());
    report(out, Some(until_at_rest(&mut client, task)?), &[])
}

pub fn rewind(out: &mut Printer, At { project, id: task }: At<TaskId>, turn: u32) -> Result<()> {
    let mut client = project.watcher()?;
    let earlier = client.task(task)?.remarks;
    project.execute(Command::Rewind { task, turn })?;
    let view = until_at_rest(&mut client, task)?;
    ensure!(!view.is_rewinding, "its files are not back yet. {}", view.standing());
    for new in client.task(task)?.remarks.iter().filter(|said| !earlier.contains(said)) {
        remark(new);
    }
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
        let is_worth_telling = takes_time || io::stderr().is_terminal();
        if is_worth_telling && !self.0.starts_with(&task.status) {
            remark(format_args!("{}: {}", task.id, task.status));
            self.0 = task.status.clone();
        }
    }
}

pub fn note(out: &mut Printer, At { project, id: to }: At<String>, words: String, wake: bool) -> Result<()> {
    let command = Command::Note { to: to.as_str().into(), text: text(words)?, wake };
    let Effect { task, .. } = execute_and_wait(&mut project.client_for(&command)?, command)?;
    if out.json {
        return report(out, task, &[]);
    }

    match task {
        Some(task) if task.state.is_finished() => {
            remark(format!("{} has ended, so only a follow-up would read the note.", task.id))
        }
        _ => remark(format!("{to} gets the note with its next prompt or MCP reply.")),
    }
    Ok(())
}

pub fn apply(out: &mut Printer, project: &ProjectHandle, command: Command) -> Result<()> {
    let Effect { task, queued, .. } = execute_and_wait(&mut project.client_for(&command)?, command)?;
    report(out, task, &queued)
}

pub fn apply_to<Id>(out: &mut Printer, At { project, id }: At<Id>, command: impl FnOnce(Id) -> Command) -> Result<()> {
    apply(out, &project, command(id))
}

pub struct Effect {
    /// The task that the command was about, as it is afterwards.
    pub task: Option<TaskView>,
    pub queued: Vec<TaskId>,
    /// The command sent that task's work on its way to its target.
    pub lands: bool,
}

/// Says what a yes has overruled.
pub fn execute(client: &mut Client, command: Command) -> Result<Done> {
    let done = client.execute(command)?;
    for doubt in &done.overruled {
        remark(format_args!("Accepted in spite of: {doubt}"));
    }
    Ok(done)
}

/// Does the command, and waits for the processes that it stops and the merge that it starts.
pub fn execute_and_wait(client: &mut Client, command: Command) -> Result<Effect> {
    let awaited = match command.plain() {
        Command::StopAll | Command::Cancel(_) => Awaited::AllStops,
        Command::Stop(task) => Awaited::Stop(Some(*task)),
        Command::Decide(..) | Command::Merge { .. } | Command::Resume { .. } => Awaited::Landing,
        _ => Awaited::Stop(None),
    };
    let done = execute(client, command)?;
    Ok(await_effect(client, done, awaited))
}

#[derive(Clone, Copy, PartialEq)]
pub enum Awaited {
    /// The end of the turn that a command has stopped, which is this task's if the daemon names none.
    Stop(Option<TaskId>),
    /// The same, for every task.
    AllStops,
    /// The same for the command's task, and the end of its work's way to the target.
    Landing,
}

pub fn await_effect(client: &mut Client, done: Done, awaited: Awaited) -> Effect {
    let subject = if let Awaited::Stop(named) = awaited { done.task.or(named) } else { done.task };
    let mut progress = Progress::default();
    let is_over = |listing: &Listing<TaskView>| {
        // Work that has changed since its review is inspected again before it is back.
        let is_coming_back = |task: &TaskView| {
            done.accepted && task.state == TaskState::Delivered && matches!(task.job, Some(Job::Prepare | Job::Inspect))
        };
        let is_on_its_way = |task: &TaskView| (task.is_landing && awaited == Awaited::Landing) || is_coming_back(task);
        let landing = listing.items.iter().find(|task| Some(task.id) == subject && is_on_its_way(task));
        if let Some(task) = landing {
            progress.show(task);
        }
        listing.is_frozen || (landing.is_none() && !listing.items.iter().any(|task| task.is_stopping))
    };
    let watched = if awaited == Awaited::AllStops { None } else { Some(subject.into_iter().collect()) };
    let tasks = match client.until(watched, is_over) {
        Ok(tasks) => tasks,
        // The change is on disk, so a daemon that dies now does not make it fail.
        Err(_) => {
            remark("The daemon went away after it had recorded this. `bgsup wait` goes on from there.");
            Vec::new()
        }
    };

    let task = tasks.into_iter().find(|task| Some(task.id) == subject);
    let is_back_in_review = |task: &TaskView| task.state == TaskState::InReview && task.commit.is_none();
    if done.accepted
        && let Some(task) = &task
        && is_back_in_review(task)
    {
        let target = task.target.as_deref().unwrap_or("the remote");
        remark(format_args!("Nothing has reached {target}: there is a new review."));
    }
    Effect { task, queued: done.queued, lands: done.lands }
}

pub fn report(out: &mut Printer, task: Option<TaskView>, queued: &[TaskId]) -> Result<()> {
    if out.json {
        return out.value(&json!({"task": task.as_ref().map(json::task), "queued": queued}));
    }
    for child in queued {
        remark(format_args!("{child} is queued."));
    }
    if let Some(task) = task {
        remark(task.standing());
    }
    Ok(())
}

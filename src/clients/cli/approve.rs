//! `approve`: it overrules nothing unasked, and succeeds only if the work that it waited for has landed.

use std::io::{self, IsTerminal};

use anyhow::{Result, bail, ensure};

use super::args::Approve;
use super::change::{self, Effect};
use super::ids::{self, At};
use super::print::{self, Printer, remark};
use crate::clients::fleet::ProjectHandle;
use crate::pure::domain::{Approval, Command, Decision, TaskState};
use crate::pure::text;
use crate::pure::view::AskView;
use crate::system::config::Options;

pub fn approve(out: &mut Printer, approve: Approve) -> Result<()> {
    let Approve {
        ask,
        message,
        anyway,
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
    let At { project, id: ask } = ids::find_ask(out, ask)?;
    change::check_installed(&project, agent.as_deref())?;
    let caps = Options { max_tokens, max_usd, max_time, ..Options::default() }.caps();
    let typed = change::typed(&message);
    let approval = Approval {
        message: message.map(change::text).transpose()?,
        keep: no_merge,
        pull_request: pr,
        commit_message: commit_message.map(change::text).transpose()?,
        always,
        prefix: if prefix.is_empty() { None } else { Some(prefix.join("\n")) },
        edits_offer: false,
        for_task,
        agent,
        model,
        permissions,
        prompt: None,
        caps,
    };
    let view = project.reader()?.ask(ask)?;
    if !anyway && view.closure.is_none() {
        confirm(&project, &view)?;
    }
    let command = project.with_extras(Command::Decide(ask, Decision::Approve(approval)), &typed)?;

    if always {
        return save_rules(out, &project, command);
    }
    if !no_wait {
        return approve_and_wait(out, &project, &view, command);
    }
    let mut client = project.client_for(&command)?;
    let done = change::execute(&mut client, command)?;
    let task = done.task.and_then(|task| client.task_view(task).ok());
    change::report(out, task, &done.queued)
}

/// Fails if something speaks against the review, unless a person at a terminal says yes once more.
fn confirm(project: &ProjectHandle, ask: &AskView) -> Result<()> {
    let can_ask = io::stdin().is_terminal() && io::stderr().is_terminal();
    let objections = if can_ask { ask.doubts() } else { ask.objections() };
    if objections.is_empty() {
        return Ok(());
    }
    let name = project.name_of(ask.id);
    remark(format_args!("This speaks against the work of {}:", project.name_of(ask.task)));
    for objection in objections {
        remark(format_args!("  {objection}"));
    }
    if !can_ask {
        bail!("nothing was changed; read `bgsup show {name}`, and to accept it all the same, add --anyway");
    }

    print::status("Accept it anyway? [y/N] ");
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    ensure!(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()), "nothing was changed");
    Ok(())
}

fn approve_and_wait(out: &mut Printer, project: &ProjectHandle, ask: &AskView, command: Command) -> Result<()> {
    let mut client = project.client_for(&command)?;
    let closed_plan = client.task_view(ask.task)?.closes_plan;
    let Effect { task, queued, lands } = change::execute_and_wait(&mut client, command)?;
    // A plan's last step goes on to the plan's review, once its own work has landed.
    let unfinished = task.as_ref().filter(|task| lands && !task.state.is_finished() && task.closes_plan == closed_plan);
    let has_come_back = match unfinished {
        Some(task) if matches!(task.state, TaskState::Queued | TaskState::Running) => true,
        Some(task) => client.task(task.id)?.asks.iter().any(|ask| ask.closure.is_none()),
        None => false,
    };
    change::report(out, task, &queued)?;
    ensure!(!has_come_back, "the work of {} has come back, and has not landed", project.name_of(ask.task));
    Ok(())
}

/// Says which rules that has saved, since bgsup may have chosen their words.
fn save_rules(out: &mut Printer, project: &ProjectHandle, command: Command) -> Result<()> {
    let mut client = project.reader()?;
    let before = client.rules()?;
    change::apply(out, project, command)?;
    for rule in client.rules()?.iter().filter(|rule| !before.contains(rule)) {
        remark(format_args!("Always allowed: {}.", text::reveal(&rule.to_string())));
        if let Some(warning) = rule.warning() {
            remark(format_args!("Warning: {warning}"));
        }
    }
    Ok(())
}

//! `approve`: it overrules nothing unasked, and succeeds only if the work that it waited for has landed.

use anyhow::{Result, bail, ensure};
use indexmap::IndexMap;

use super::args::Approve;
use super::change::{self, Awaited, Effect};
use super::ids::{self, At};
use super::print::{self, Printer, remark};
use crate::clients::fleet::ProjectHandle;
use crate::pure::domain::{Approval, Command, Decision, TaskId, TaskState};
use crate::pure::text;
use crate::pure::view::{AskView, Strangers};
use crate::system::config::Options;
use crate::system::wire::{Client, Done};

/// An ask that has had its yes, with what it takes to tell what came of that.
struct Approved {
    project: ProjectHandle,
    client: Client,
    task: TaskId,
    closed_plan: bool,
    done: Done,
}

pub fn approve(out: &mut Printer, approve: Approve) -> Result<()> {
    let Approve {
        asks,
        message,
        anyway,
        no_merge,
        pr,
        draft,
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
    ensure!(asks.len() == 1 || commit_message.is_none(), "a commit message goes with one review");
    let caps = Options { max_tokens, max_usd, max_time, ..Options::default() }.caps();
    let typed = change::typed(&message);
    let approval = Approval {
        message: message.map(change::text).transpose()?,
        keep: no_merge,
        pull_request: pr || draft,
        draft,
        with_strangers: anyway,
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
    // Nothing is decided before every ask has been found fit.
    let is_alone = asks.len() == 1;
    let mut found = IndexMap::new();
    for ask in asks {
        let At { project, id } = ids::find_ask(out, ask)?;
        change::check_installed(&project, approval.agent.as_deref())?;
        let view = project.reader()?.ask(id)?;
        match &view.closure {
            Some(closure) if !is_alone => bail!("{} is closed ({closure}); nothing was changed", project.name_of(id)),
            None if !anyway && view.offer.strangers == Strangers::Some => {
                remark("A stranger's words are left out; --anyway would pass them on.");
            }
            None if !anyway => confirm(&project, &view)?,
            _ => {}
        }
        found.insert(project.qualify(id), (project, view));
    }

    // All are accepted before any is waited for, so that they are checked and merged together.
    let mut approved = Vec::new();
    for (project, view) in found.into_values() {
        let command = project.with_extras(Command::Decide(view.id, Decision::Approve(approval.clone())), &typed)?;
        if always {
            save_rules(out, &project, command)?;
            continue;
        }
        let mut client = project.client_for(&command)?;
        let closed_plan = client.task_view(view.task)?.closes_plan;
        let done = change::execute(&mut client, command).inspect_err(|_| tell_of_earlier(&approved))?;
        approved.push(Approved { project, client, task: view.task, closed_plan, done });
    }

    let mut back = Vec::new();
    for mut one in approved {
        if no_wait {
            let task = one.done.task.and_then(|task| one.client.task_view(task).ok());
            change::report(out, task, &one.done.queued)?;
        } else if comes_back(out, &mut one)? {
            back.push(one.project.name_of(one.task));
        }
    }
    ensure!(back.is_empty(), "the work of {} has come back, and has not landed", text::list(back));
    Ok(())
}

fn tell_of_earlier(approved: &[Approved]) {
    if !approved.is_empty() {
        let tasks = text::list(approved.iter().map(|one| one.project.name_of(one.task)));
        remark(format_args!("Approved before the next one failed: {tasks}."));
    }
}

/// Fails if something speaks against the review, unless a person at a terminal says yes once more.
fn confirm(project: &ProjectHandle, ask: &AskView) -> Result<()> {
    let can_ask = print::can_ask();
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

    ensure!(print::confirm("Accept it anyway?")?, "nothing was changed");
    Ok(())
}

/// Waits for what comes of the yes, and reports that.
fn comes_back(out: &mut Printer, Approved { client, closed_plan, done, .. }: &mut Approved) -> Result<bool> {
    let Effect { task, queued, lands } = change::await_effect(client, done.clone(), Awaited::Landing);
    // A plan's last step goes on to the plan's review, once its own work has landed.
    let unfinished =
        task.as_ref().filter(|task| lands && !task.state.is_finished() && task.closes_plan == *closed_plan);
    let has_come_back = match unfinished {
        Some(task) if matches!(task.state, TaskState::Queued | TaskState::Running) => true,
        Some(task) => client.task(task.id)?.asks.iter().any(|ask| ask.closure.is_none()),
        None => false,
    };
    change::report(out, task, &queued)?;
    Ok(has_come_back)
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

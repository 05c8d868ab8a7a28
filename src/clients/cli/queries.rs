//! The commands that change nothing.

use std::io::Write;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::ids::At;
use super::print::{Printer, remark};
use crate::clients::fleet::{Fleet, Found, ProjectHandle};
use crate::pure::domain::{TaskId, TaskState, units};
use crate::pure::text;
use crate::pure::view::{AskView, Ledger, TaskView, json};

/// How long an empty inbox waits to hear from other machines.
const GLANCE: Duration = Duration::from_secs(3);

#[derive(Clone, Copy)]
pub struct Filter {
    pub since: Option<Timestamp>,
    pub only_active: bool,
}

impl Filter {
    pub fn passes(self, task: &TaskView) -> bool {
        let last_active = if task.state == TaskState::Running { Timestamp::now() } else { task.since };
        !(self.only_active && task.state.is_finished()) && self.since.is_none_or(|since| last_active >= since)
    }
}

/// Says whether the project has any.
pub fn tasks(out: &mut Printer, project: &ProjectHandle, filter: Filter) -> Result<bool> {
    let Found { items, notices } = project.tasks()?;
    notices.iter().for_each(remark);
    let tasks = items.iter().filter(|task| filter.passes(task));
    if out.json {
        out.value(&tasks.map(json::task).collect())?;
    } else {
        task_table(out, tasks.map(|task| (task.id.into(), task)).collect(), !items.is_empty())?;
    }
    Ok(!items.is_empty())
}

/// Each task under this name. `has_any` says whether there were tasks before they were filtered.
pub fn task_table(out: &mut Printer, mut tasks: Vec<(String, &TaskView)>, has_any: bool) -> Result<()> {
    if tasks.is_empty() {
        let first_step = "There are no tasks yet. Start one with `bgsup run 'what to do'`.";
        remark(if has_any { "No task matches." } else { first_step });
        return Ok(());
    }

    tasks.sort_by_key(|(_, task)| task.state.is_finished());
    let row = |(name, task): (String, &TaskView)| {
        let standing = match task.state.is_finished() {
            true => format!("{}, {} ago", task.ending(), units::show_interval(task.since, Timestamp::now())),
            false => task.status.clone(),
        };
        let notes = [standing].into_iter().chain(task.alert.clone()).filter(|note| !note.is_empty());
        let notes: String = notes.map(|note| format!(" ({note})")).collect();
        let under = task.parent.map(|parent| format!("{parent}/ ")).unwrap_or_default();
        [
            name,
            task.shown_state().to_string(),
            task.agent.to_string(),
            task.tokens(),
            task.usage.show_cost().unwrap_or_default(),
            format!("{under}{}{notes}", task.title),
        ]
    };
    out.table(["ID", "STATE", "AGENT", "TOKENS", "COST", "TITLE"], tasks.into_iter().map(row))
}

pub fn inbox(out: &mut Printer, fleet: &Fleet) -> Result<()> {
    let Found { items, notices } = fleet.own.inbox()?;
    notices.iter().for_each(remark);
    if out.json {
        return out.value(&items.iter().map(json::ask).collect());
    }
    if !items.is_empty() {
        return ask_table(out, items.iter().map(|ask| (ask.id.into(), ask)));
    }

    let elsewhere = fleet.gather(GLANCE, |project| Ok(project.inbox()?.items.len()));
    let waiting: Vec<_> = elsewhere.answers.iter().filter(|(project, count)| !project.is_own && *count > 0).collect();
    let counts = text::list(waiting.iter().map(|(project, count)| format!("{count} in {}", project.label())));
    remark(match (waiting.is_empty(), elsewhere.troubles.is_empty()) {
        (true, true) => "Nothing needs you.".into(),
        (true, false) => "Nothing needs you here, but something may wait elsewhere:".into(),
        (false, _) => {
            format!("Nothing needs you here, but asks wait elsewhere: {counts}. `bgsup inbox -g` lists them.")
        }
    });
    elsewhere.troubles.iter().for_each(remark);
    Ok(())
}

/// Each ask under this name.
pub fn ask_table<'a>(out: &mut Printer, asks: impl Iterator<Item = (String, &'a AskView)>) -> Result<()> {
    let row = |(name, ask): (String, &AskView)| {
        let age = units::show_interval(ask.raised, Timestamp::now());
        [name, ask.task.into(), kind(ask), age, ask.summary.clone()]
    };
    out.table(["ID", "TASK", "KIND", "AGE", "SUMMARY"], asks.map(row))
}

pub fn kind(ask: &AskView) -> String {
    let qualifier = ask.cause.map(|cause| cause.to_string()).or(ask.verdict.map(|verdict| verdict.to_string()));
    qualifier.map_or_else(|| ask.kind.to_string(), |qualifier| format!("{} ({qualifier})", ask.kind))
}

pub fn context(out: &mut Printer, task: At<TaskId>) -> Result<()> {
    let (header, context) = task.project.reader()?.context(task.id)?;
    if out.json { out.value(&json!(context)) } else { out.line(header) }
}

pub fn usage(out: &mut Printer, project: &ProjectHandle) -> Result<()> {
    let ledger = project.ledger()?;
    if out.json { out.value(&json::ledger(&ledger)) } else { ledger_report(out, &ledger) }
}

pub fn ledger_report(out: &mut Printer, ledger: &Ledger) -> Result<()> {
    let width = out.width;
    ledger
        .report(width.unwrap_or(80))
        .iter()
        .try_for_each(|line| out.line(text::fit(line, width.unwrap_or(usize::MAX))))
}

pub fn trail(
    out: &mut Printer,
    At { project, id: task }: At<Option<TaskId>>,
    markdown: bool,
    since: Option<Timestamp>,
) -> Result<()> {
    let (mut entries, zone) = (project.reader()?.trail(task)?, jiff::tz::TimeZone::system());
    entries.retain(|entry| since.is_none_or(|since| entry.at >= since) && (out.json || !entry.is_bookkeeping));
    if markdown {
        out.line(format!("# Papertrail{}\n", task.map(|task| format!(" of {task}")).unwrap_or_default()))?;
    }
    entries.iter().try_for_each(|entry| match () {
        () if out.json => out.value(&json::trail_entry(entry)),
        () if markdown => Ok(write!(out.raw, "{}", entry.markdown())?),
        // Most of a prompt is the same each time. One task's trail has it whole.
        () if entry.kind == "prompt" && task.is_none() => out.line(entry.headline(&zone)),
        () => out.line(entry.split().1.lines().fold(entry.headline(&zone), |text, line| text + "\n    " + line)),
    })
}

pub fn rules(out: &mut Printer, project: &ProjectHandle) -> Result<()> {
    let rules = project.reader()?.rules()?;
    let numbered = rules.iter().zip(1..);
    if out.json {
        return out.value(
            &numbered
                .map(|(rule, number)| json!({"number": number, "tool": rule.tool, "prefix": rule.prefix, "task": rule.task}))
                .collect::<Value>(),
        );
    }
    let lines: Vec<_> = numbered
        .map(|(rule, number): (_, u32)| format!("{number}  allow {}", text::reveal(&rule.to_string())))
        .collect();
    out.lines(&lines, "There are no rules. `A` on a permission, or `bgsup approve ASK --always`, saves one.")
}

//! The commands that change nothing.

use std::io::Write;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::ids::At;
use super::print::{Printer, remark};
use super::show::kind;
use crate::clients::fleet::{Fleet, Found, ProjectHandle};
use crate::pure::domain::{TaskId, TaskState, units};
use crate::pure::text;
use crate::pure::view::{AskView, Ledger, TaskView, json};

/// How long an empty inbox waits to hear from other machines.
const BRIEF_PATIENCE: Duration = Duration::from_secs(3);

#[derive(Clone, Copy)]
pub struct Filter {
    pub since: Option<Timestamp>,
    pub only_active: bool,
}

impl Filter {
    pub fn passes(self, task: &TaskView) -> bool {
        let last_active = if task.state == TaskState::Running { Timestamp::now() } else { task.since };
        let is_recent = self.since.is_none_or(|since| last_active >= since);
        let is_hidden = self.only_active && task.state.is_finished();
        is_recent && !is_hidden
    }
}

/// Says whether the project has any.
pub fn tasks(out: &mut Printer, project: &ProjectHandle, filter: Filter) -> Result<bool> {
    let Found { items, notices } = project.tasks()?;
    for notice in &notices {
        remark(notice);
    }
    let tasks = items.iter().filter(|task| filter.passes(task));
    if out.json {
        out.list(tasks.map(json::task))?;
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
        let standing = if task.state.is_finished() {
            format!("{}, {} ago", task.ending(), units::show_interval(task.since, Timestamp::now()))
        } else {
            task.status.clone()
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
    fleet.own.note_shown(&items);
    for notice in &notices {
        remark(notice);
    }
    if out.json {
        return out.list(items.iter().map(json::ask));
    }
    if !items.is_empty() {
        return ask_table(out, items.iter().map(|ask| (ask.id.into(), ask)));
    }

    let elsewhere = fleet.gather(BRIEF_PATIENCE, |project| Ok(project.inbox()?.items.len()));
    let waiting: Vec<_> = elsewhere.answers.iter().filter(|(project, count)| !project.is_own && *count > 0).collect();
    let counts = text::list(waiting.iter().map(|(project, count)| format!("{count} in {}", project.label())));
    if !waiting.is_empty() {
        remark(format!("Nothing needs you here, but asks wait elsewhere: {counts}. `bgsup inbox -g` lists them."));
    } else if elsewhere.troubles.is_empty() {
        remark("Nothing needs you.");
    } else {
        remark("Nothing needs you here, but something may wait elsewhere:");
    }
    for trouble in &elsewhere.troubles {
        remark(trouble);
    }
    Ok(())
}

/// Each ask under this name.
pub fn ask_table<'a>(out: &mut Printer, asks: impl Iterator<Item = (String, &'a AskView)>) -> Result<()> {
    let row = |(name, ask): (String, &AskView)| {
        let age = units::show_interval(ask.raised, Timestamp::now());
        let summary = match ask.row.size {
            Some(size) => format!("{}: {} ({size})", ask.row.title, ask.row.fact),
            None if ask.verdict.is_some() => format!("{}: {}", ask.row.title, ask.row.fact),
            None => ask.summary.clone(),
        };
        [name, text::list(ask.own_task()), kind(ask), age, summary]
    };
    out.table(["ID", "TASK", "KIND", "AGE", "SUMMARY"], asks.filter(|(_, ask)| ask.leads_its_row()).map(row))
}

pub fn context(out: &mut Printer, task: At<TaskId>) -> Result<()> {
    let (header, context) = task.project.reader()?.context(task.id)?;
    if out.json { out.value(&json!(context)) } else { out.line(header) }
}

pub fn usage(out: &mut Printer, project: &ProjectHandle) -> Result<()> {
    let ledger = project.ledger()?;
    if out.json { out.value(&json!(json::ledger(&ledger))) } else { ledger_report(out, &ledger) }
}

pub fn ledger_report(out: &mut Printer, ledger: &Ledger) -> Result<()> {
    let width = out.width;
    for line in ledger.report(width.unwrap_or(80)) {
        out.line(text::fit(&line, width.unwrap_or(usize::MAX)))?;
    }
    Ok(())
}

pub fn trail(
    out: &mut Printer,
    At { project, id: task }: At<Option<TaskId>>,
    markdown: bool,
    since: Option<Timestamp>,
) -> Result<()> {
    let mut entries = project.reader()?.trail(task)?;
    let zone = jiff::tz::TimeZone::system();
    entries.retain(|entry| {
        let is_recent = since.is_none_or(|since| entry.at >= since);
        is_recent && (out.json || !entry.is_bookkeeping)
    });

    if markdown {
        out.line(format!("# Papertrail{}\n", task.map(|task| format!(" of {task}")).unwrap_or_default()))?;
    }
    for entry in &entries {
        if out.json {
            out.value(&json!(json::trail_line(entry)))?;
        } else if markdown {
            write!(out, "{}", entry.markdown())?;
        } else if entry.kind == "prompt" && task.is_none() {
            // Most of a prompt is the same each time. One task's trail has it whole.
            out.line(entry.headline(&zone))?;
        } else {
            out.line(entry.body().lines().fold(entry.headline(&zone), |text, line| text + "\n    " + line))?;
        }
    }
    Ok(())
}

pub fn rules(out: &mut Printer, project: &ProjectHandle) -> Result<()> {
    let rules = project.reader()?.rules()?;
    let numbered = rules.iter().zip(1..);
    if out.json {
        let described = numbered.map(|(rule, number)| {
            json!({
                "number": number, "tool": rule.tool, "prefix": rule.prefix, "exact": rule.is_exact,
                "folder": rule.folder, "task": rule.task, "grant": rule.grant, "correction": rule.correction,
            })
        });
        return out.value(&described.collect::<Value>());
    }
    let lines: Vec<_> = numbered
        .map(|(rule, number): (_, u32)| format!("{number}  {}", text::reveal(&rule.effect()).replace('\n', "\n   ")))
        .collect();
    out.lines(&lines, "There are no rules. `A` on a permission, or `bgsup approve ASK --always`, saves one.")
}

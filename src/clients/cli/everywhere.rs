//! `projects`, and the commands with `-g`. A project that gives no answer is named, and hides no other.

use std::fmt::Display;

use anyhow::Result;
use jiff::ZonedDateTime;
use serde_json::{Value, json};

use super::change;
use super::print::{Printer, remark};
use super::queries::{self, Filter};
use crate::clients::fleet::{Fleet, Found, Gathered, PATIENCE, ProjectHandle, Standing};
use crate::pure::domain::{Command, TaskState, units};
use crate::pure::text;
use crate::pure::view::{Board, Ledger, json};

/// The fields that say where something is.
fn place(project: &ProjectHandle) -> Value {
    json!({"project": project.entry.name, "machine": project.machine.name})
}

/// The JSON of a task or an ask, with its place and the name by which it is known from anywhere.
pub fn placed(project: &ProjectHandle, id: impl Display, item: Value) -> Value {
    json::joined(json::joined(item, json!({"ref": project.qualify(id)})), place(project))
}

/// Every item with its project, after telling the human what else the projects had to say.
fn items<T>(gathered: &Gathered<Found<T>>) -> Vec<(&ProjectHandle, &T)> {
    for trouble in &gathered.troubles {
        remark(trouble);
    }
    let mut items = Vec::new();
    for (project, found) in &gathered.answers {
        for notice in &found.notices {
            remark(format_args!("{}: {notice}", project.label()));
        }
        items.extend(found.items.iter().map(|item| (project, item)));
    }
    items
}

pub fn tasks(out: &mut Printer, fleet: &Fleet, filter: Filter) -> Result<()> {
    let gathered = fleet.gather(PATIENCE, ProjectHandle::tasks);
    let all = items(&gathered);
    let tasks = all.iter().filter(|(_, task)| filter.passes(task));
    if out.json {
        return out.value(&tasks.map(|(project, task)| placed(project, task.id, json!(json::task(task)))).collect());
    }
    queries::task_table(out, tasks.map(|(project, task)| (project.qualify(task.id), *task)).collect(), !all.is_empty())
}

pub fn inbox(out: &mut Printer, fleet: &Fleet) -> Result<()> {
    let gathered = fleet.gather(PATIENCE, |project| project.inbox().inspect(|asks| project.note_shown(&asks.items)));
    let mut asks = items(&gathered);
    asks.sort_by_key(|(_, ask)| (ask.urgency, ask.raised));
    if out.json {
        return out.value(&asks.iter().map(|(project, ask)| placed(project, ask.id, json!(json::ask(ask)))).collect());
    }
    if asks.is_empty() {
        remark(if gathered.troubles.is_empty() { "Nothing needs you." } else { "Nothing in the others needs you." });
        return Ok(());
    }
    queries::ask_table(out, asks.iter().map(|(project, ask)| (project.qualify(ask.id), *ask)))
}

pub fn usage(out: &mut Printer, fleet: &Fleet) -> Result<()> {
    let Gathered { mut answers, troubles } = fleet.gather(PATIENCE, ProjectHandle::ledger);
    for trouble in &troubles {
        remark(trouble);
    }
    // Another machine has logins of its own.
    for (project, ledger) in &mut answers {
        for view in &mut ledger.windows {
            view.account = (project.machine.prefix() + &view.account).into();
        }
    }
    let sum = Ledger::sum(answers.iter().map(|(_, ledger)| ledger), ZonedDateTime::now().date());

    if out.json {
        let mut tasks = Vec::new();
        let mut caps = Vec::new();
        let mut projects = Vec::new();
        for (project, ledger) in &answers {
            let own = json::ledger(ledger);
            tasks.extend(own.tasks.iter().map(|used| placed(project, used.task, json!(used))));
            caps.extend(own.caps.iter().map(|cap| json::joined(json!(cap), place(project))));
            projects.push(json::joined(place(project), json!({"usage": own.total})));
        }
        let by_project = json!({"tasks": tasks, "caps": caps, "projects": projects});
        return out.value(&json::joined(json!(json::ledger(&sum)), by_project));
    }

    queries::ledger_report(out, &sum)?;
    out.line("")?;
    let row = |(project, Ledger { total, .. }): &(ProjectHandle, Ledger)| {
        let cost = total.show_cost().unwrap_or_else(|| "unknown".into());
        [total.show_tokens(), cost, units::show_duration(total.millis), project.label()]
    };
    out.table(["TOKENS", "COST", "TIME", "PROJECT"], answers.iter().map(row))
}

/// Of `stop --all` or `resume --all`. It fails if any project was not reached.
pub fn report(out: &mut Printer, gathered: &Gathered<bool>, verb: &str) -> Result<()> {
    if out.json {
        let changed: Value =
            gathered.answers.iter().filter(|(_, did)| *did).map(|(project, _)| place(project)).collect();
        out.value(&json!({"task": null, "queued": [], "projects": changed, "unreached": gathered.troubles}))?;
        out.finish()?;
    }
    gathered.outcome(verb).map(remark)
}

struct Counts {
    asks: usize,
    running: usize,
    unfinished: usize,
}

impl Counts {
    fn of(board: &Board) -> Counts {
        let states = || board.tasks.iter().map(|task| task.shown_state());
        Counts {
            asks: board.inbox.len(),
            running: states().filter(|state| *state == TaskState::Running).count(),
            unfinished: states().filter(|state| !state.is_finished()).count(),
        }
    }
}

pub fn projects(out: &mut Printer, fleet: &Fleet) -> Result<()> {
    let count = |project: &ProjectHandle| match project.entry.standing {
        Standing::Resting { .. } if !project.entry.is_gone => Ok(Counts::of(&Board::default())),
        _ => project.board().map(|board| Counts::of(&board)).map_err(|error| format!("{error:#}")),
    };
    let Gathered { answers, troubles } = fleet.gather(PATIENCE, move |project| Ok(count(project)));
    for trouble in &troubles {
        remark(trouble);
    }

    if out.json {
        let describe = |(project, counts): &(ProjectHandle, Result<Counts, String>)| {
            let known = counts.as_ref().ok();
            let facts = json!({
                "ref": project.label(), "root": project.entry.project.root, "state": project.entry.project.state,
                "gone": project.entry.is_gone, "error": counts.as_ref().err(), "asks": known.map(|counts| counts.asks),
                "running": known.map(|counts| counts.running), "unfinished": known.map(|counts| counts.unfinished),
            });
            json::joined(place(project), facts)
        };
        return out.value(&answers.iter().map(describe).collect());
    }
    if answers.is_empty() {
        remark(if troubles.is_empty() { "No project has had a task yet." } else { "No project is within reach." });
        return Ok(());
    }
    let row = |(project, counts): &(ProjectHandle, Result<Counts, String>)| {
        let root = project.entry.project.root.display();
        let folder = match counts {
            Err(why) => format!("{root} (broken: {why})"),
            Ok(_) if project.entry.is_gone => format!("{root} (gone)"),
            Ok(_) => root.to_string(),
        };
        let number = |pick: fn(&Counts) -> usize| counts.as_ref().map_or("?".into(), |counts| pick(counts).to_string());
        [project.label(), number(|of| of.asks), number(|of| of.running), number(|of| of.unfinished), folder]
    };
    out.table(["PROJECT", "ASKS", "RUNNING", "UNFINISHED", "FOLDER"], answers.iter().map(row))
}

pub fn forget(project: &ProjectHandle) -> Result<()> {
    project.forget()?;
    let state = project.entry.project.state.display();
    remark(format_args!(
        "{} is forgotten. Its journal and worktrees stay in {state} until you delete that.",
        project.label()
    ));
    Ok(())
}

/// For a command without `-g`, which is easily taken for one with: names this machine's other projects that have work.
pub fn point_elsewhere(fleet: &Fleet, remedy: &str) {
    let projects = fleet.projects_on(&fleet.own.machine).unwrap_or_default();
    let awake = projects.iter().filter(|project| !project.is_own && matches!(project.entry.standing, Standing::Awake));
    let names = text::some_of(awake.map(ProjectHandle::label));
    if !names.is_empty() {
        remark(format_args!("There is unfinished work in {names}. {remedy}"));
    }
}

pub fn stop_one(out: &mut Printer, project: &ProjectHandle) -> Result<()> {
    change::apply(out, project, Command::StopAll)?;
    remark(format_args!("Stopped {}.", project.label()));
    Ok(())
}

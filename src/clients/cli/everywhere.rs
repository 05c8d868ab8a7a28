//! `projects`, and the commands with `-g`. A project that gives no answer is named, and hides no other.

use anyhow::Result;
use jiff::ZonedDateTime;
use serde_json::{Value, json};

use super::change;
use super::look::{self, Filter};
use super::print::{Printer, remark};
use crate::clients::fleet::{Fleet, Found, Gathered, PATIENCE, Site, Standing};
use crate::pure::domain::{Command, TaskState, units};
use crate::pure::text;
use crate::pure::view::{Board, Ledger, json};

/// The fields that say where something is.
fn place(site: &Site) -> Value {
    json!({"project": site.entry.name, "machine": site.machine.name})
}

/// The JSON of a task or an ask, with its place and the name by which it is known from anywhere.
pub fn placed(site: &Site, item: Value) -> Value {
    let name = site.qualify(item["id"].as_str().or(item["task"].as_str()).unwrap_or_default());
    json::joined(json::joined(item, json!({"ref": name})), place(site))
}

/// Every item with its project, after telling the human what else the projects had to say.
fn items<T>(gathered: &Gathered<Found<T>>) -> Vec<(&Site, &T)> {
    gathered.troubles.iter().for_each(remark);
    let mut items = Vec::new();
    for (site, found) in &gathered.answers {
        found.notices.iter().for_each(|notice| remark(format_args!("{}: {notice}", site.label())));
        items.extend(found.items.iter().map(|item| (site, item)));
    }
    items
}

pub fn tasks(out: &mut Printer, fleet: &Fleet, filter: Filter) -> Result<()> {
    let gathered = fleet.gather(PATIENCE, Site::tasks);
    let all = items(&gathered);
    let tasks = all.iter().filter(|(_, task)| filter.passes(task));
    if out.json {
        return out.value(&tasks.map(|(site, task)| placed(site, json::task(task))).collect());
    }
    look::task_table(out, tasks.map(|(site, task)| (site.qualify(task.id), *task)).collect(), !all.is_empty())
}

pub fn inbox(out: &mut Printer, fleet: &Fleet) -> Result<()> {
    let gathered = fleet.gather(PATIENCE, Site::inbox);
    let mut asks = items(&gathered);
    asks.sort_by_key(|(_, ask)| (ask.urgency, ask.raised));
    if out.json {
        return out.value(&asks.iter().map(|(site, ask)| placed(site, json::ask(ask))).collect());
    }
    if asks.is_empty() {
        remark(if gathered.troubles.is_empty() { "Nothing needs you." } else { "Nothing in the others needs you." });
        return Ok(());
    }
    look::ask_table(out, asks.iter().map(|(site, ask)| (site.qualify(ask.id), *ask)))
}

pub fn usage(out: &mut Printer, fleet: &Fleet) -> Result<()> {
    let Gathered { mut answers, troubles } = fleet.gather(PATIENCE, Site::ledger);
    troubles.iter().for_each(remark);
    // Another machine has logins of its own.
    for (site, ledger) in &mut answers {
        for view in &mut ledger.windows {
            view.account = (site.machine.prefix() + &view.account).into();
        }
    }
    let sum = Ledger::sum(answers.iter().map(|(_, ledger)| ledger), ZonedDateTime::now().date());

    if out.json {
        let (mut tasks, mut caps, mut projects) = (Vec::new(), Vec::new(), Vec::new());
        for (site, ledger) in &answers {
            let own = json::ledger(ledger);
            let list = |name: &str| own[name].as_array().cloned().unwrap_or_default().into_iter();
            tasks.extend(list("tasks").map(|task| placed(site, task)));
            caps.extend(list("caps").map(|cap| json::joined(cap, place(site))));
            projects.push(json::joined(place(site), json!({"usage": own["total"]})));
        }
        return out
            .value(&json::joined(json::ledger(&sum), json!({"tasks": tasks, "caps": caps, "projects": projects})));
    }

    look::ledger_report(out, &sum)?;
    out.line("")?;
    let row = |(site, Ledger { total, .. }): &(Site, Ledger)| {
        let cost = total.show_cost().unwrap_or_else(|| "unknown".into());
        [total.show_tokens(), cost, units::show_duration(total.millis), site.label()]
    };
    out.table(["TOKENS", "COST", "TIME", "PROJECT"], answers.iter().map(row))
}

/// Of `stop --all` or `resume --all`. It fails if any project was not reached.
pub fn report(out: &mut Printer, gathered: &Gathered<bool>, verb: &str) -> Result<()> {
    if out.json {
        let changed: Value = gathered.answers.iter().filter(|(_, did)| *did).map(|(site, _)| place(site)).collect();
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
    let count = |site: &Site| match site.entry.standing {
        Standing::Resting { .. } if !site.entry.is_gone => Ok(Counts::of(&Board::default())),
        _ => site.board().map(|board| Counts::of(&board)).map_err(|error| format!("{error:#}")),
    };
    let Gathered { answers, troubles } = fleet.gather(PATIENCE, move |site| Ok(count(site)));
    troubles.iter().for_each(remark);

    if out.json {
        let describe = |(site, counts): &(Site, Result<Counts, String>)| {
            let known = counts.as_ref().ok();
            let facts = json!({
                "ref": site.label(), "root": site.entry.project.root, "state": site.entry.project.state,
                "gone": site.entry.is_gone, "error": counts.as_ref().err(), "asks": known.map(|counts| counts.asks),
                "running": known.map(|counts| counts.running), "unfinished": known.map(|counts| counts.unfinished),
            });
            json::joined(place(site), facts)
        };
        return out.value(&answers.iter().map(describe).collect());
    }
    if answers.is_empty() {
        remark(if troubles.is_empty() { "No project has had a task yet." } else { "No project is within reach." });
        return Ok(());
    }
    let row = |(site, counts): &(Site, Result<Counts, String>)| {
        let root = site.entry.project.root.display();
        let folder = match counts {
            Err(why) => format!("{root} (broken: {why})"),
            Ok(_) if site.entry.is_gone => format!("{root} (gone)"),
            Ok(_) => root.to_string(),
        };
        let number = |pick: fn(&Counts) -> usize| counts.as_ref().map_or("?".into(), |counts| pick(counts).to_string());
        [site.label(), number(|of| of.asks), number(|of| of.running), number(|of| of.unfinished), folder]
    };
    out.table(["PROJECT", "ASKS", "RUNNING", "UNFINISHED", "FOLDER"], answers.iter().map(row))
}

pub fn forget(site: &Site) -> Result<()> {
    site.forget()?;
    let state = site.entry.project.state.display();
    remark(format_args!(
        "{} is forgotten. Its journal and worktrees stay in {state} until you delete that.",
        site.label()
    ));
    Ok(())
}

/// For a command without `-g`, which is easily taken for one with: names this machine's other projects that have work.
pub fn point_elsewhere(fleet: &Fleet, remedy: &str) {
    let sites = fleet.sites_on(&fleet.own.machine).unwrap_or_default();
    let awake = sites.iter().filter(|site| !site.is_own && matches!(site.entry.standing, Standing::Awake));
    let names = text::some_of(awake.map(Site::label));
    if !names.is_empty() {
        remark(format_args!("There is unfinished work in {names}. {remedy}"));
    }
}

pub fn stop_one(out: &mut Printer, site: &Site) -> Result<()> {
    change::apply(out, site, Command::StopAll)?;
    remark(format_args!("Stopped {}.", site.label()));
    Ok(())
}

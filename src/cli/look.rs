//! The commands that only look.

use std::io::Write;

use anyhow::{Result, anyhow};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::print::{Printer, remark};
use crate::domain::{Mode, Rule, TaskId, TaskState, units};
use crate::text;
use crate::view::{AskView, Context, Ledger, Part, TaskDetail, TaskView, TrailEntry, json};
use crate::wire::{Client, Listing, Request};

pub fn tasks(out: &mut Printer, client: &mut Client, since: Option<Timestamp>, only_active: bool) -> Result<()> {
    let Listing::<TaskView> { items: mut tasks, notices, .. } = client.call(&Request::Tasks(None))?;
    notices.iter().for_each(remark);
    let (now, has_any) = (Timestamp::now(), !tasks.is_empty());
    if only_active {
        tasks.retain(|task| !task.state.is_finished());
    }
    if let Some(since) = since {
        tasks.retain(|task| if task.state == TaskState::Running { now >= since } else { task.since >= since });
    }
    if out.json {
        return out.value(&tasks.iter().map(json::task).collect());
    }
    if tasks.is_empty() {
        remark(if has_any {
            "No task matches."
        } else {
            "There are no tasks yet. Start one with `bgsup run 'what to do'`."
        });
        return Ok(());
    }

    tasks.sort_by_key(|task| task.state.is_finished());
    let row = |task: &TaskView| {
        let standing = match task.state.is_finished() {
            true => format!("{}, {} ago", task.ending(), units::show_interval(task.since, now)),
            false => task.status.clone(),
        };
        let notes = [standing].into_iter().chain(task.alert.clone()).filter(|note| !note.is_empty());
        let notes: String = notes.map(|note| format!(" ({note})")).collect();
        let under = task.parent.map(|parent| format!("{parent}/ ")).unwrap_or_default();
        [
            task.id.into(),
            task.shown_state().to_string(),
            task.agent.to_string(),
            task.tokens(),
            task.usage.show_cost().unwrap_or_default(),
            format!("{under}{}{notes}", task.title),
        ]
    };
    out.table(["ID", "STATE", "AGENT", "TOKENS", "COST", "TITLE"], tasks.iter().map(row))
}

pub fn inbox(out: &mut Printer, client: &mut Client) -> Result<()> {
    let listing: Listing<AskView> = client.call(&Request::Inbox)?;
    listing.notices.iter().for_each(remark);
    if out.json {
        return out.value(&listing.items.iter().map(json::ask).collect());
    }
    if listing.items.is_empty() {
        remark("Nothing needs you.");
        return Ok(());
    }
    let row = |ask: &AskView| {
        let age = units::show_interval(ask.raised, Timestamp::now());
        [ask.id.into(), ask.task.into(), kind(ask), age, ask.summary.clone()]
    };
    out.table(["ID", "TASK", "KIND", "AGE", "SUMMARY"], listing.items.iter().map(row))
}

fn kind(ask: &AskView) -> String {
    let qualifier = ask.cause.map(|cause| cause.to_string()).or(ask.verdict.map(|verdict| verdict.to_string()));
    qualifier.map_or_else(|| ask.kind.clone(), |qualifier| format!("{} ({qualifier})", ask.kind))
}

pub fn show(out: &mut Printer, client: &mut Client, id: &str) -> Result<()> {
    if let Ok(task) = id.parse() {
        let detail = client.call(&Request::Task(task))?;
        return if out.json { out.value(&json::detail(&detail)) } else { show_task(out, &detail) };
    }
    let ask = client
        .call(&Request::Ask(id.parse().map_err(|_| anyhow!("`{id}` is neither a task (t7) nor an ask (a12)"))?))?;
    if out.json { out.value(&json::ask(&ask)) } else { show_ask(out, &ask) }
}

fn field(out: &mut Printer, label: &str, text: &str) -> Result<()> {
    if text.is_empty() {
        Ok(())
    } else {
        out.line(format!("{:<13} {}", format!("{label}:"), text.replace('\n', "\n              ")))
    }
}

fn fate(ask: &AskView) -> String {
    let delivery = match ask.reached {
        Some(true) => " (delivered to the agent)",
        Some(false) => " (not yet delivered to the agent)",
        None => "",
    };
    ask.closure.as_ref().map_or("open".into(), |closure| format!("{}{delivery}", text::one_line(closure, 200)))
}

fn show_task(out: &mut Printer, detail: &TaskDetail) -> Result<()> {
    let TaskDetail { view: task, spec, .. } = detail;
    let usage = &task.usage;
    out.line(format!("{} {}\n", task.id, task.title))?;
    let lines = |items: Vec<String>| items.join("\n");
    for (label, text) in [
        ("State", format!("{} {}", task.state, if task.state.is_finished() { "" } else { &task.status })),
        (
            "Agent",
            format!(
                "{}, model {}, permissions {}",
                task.agent,
                detail.model.as_deref().unwrap_or("default"),
                spec.permissions
            ),
        ),
        ("Parent", text::list(task.parent)),
        ("Directory", task.dir.display().to_string()),
        ("Branch", text::list(&task.branch)),
        ("Target", text::list(&task.target)),
        (
            "Pull request",
            text::list(
                task.pull_request.iter().map(|request| format!("{} {}", request.state, text::list(&request.url))),
            ),
        ),
        (
            "Used",
            format!(
                "{}, {} tokens, cost {}, {}",
                text::count(task.turns as usize, "turn"),
                usage.show_tokens(),
                match usage.show_cost() {
                    Some(cost) if detail.has_list_prices => format!("{cost} at list prices"),
                    cost => cost.unwrap_or("unknown".into()),
                },
                units::show_duration(usage.millis)
            ),
        ),
        ("Caps", lines(detail.balances.iter().map(ToString::to_string).collect())),
        ("Task", spec.prompt.clone()),
        ("Attached", lines(spec.extras.attachments.iter().map(|copy| copy.display().to_string()).collect())),
        ("Goals", lines(spec.goals.clone())),
        ("Asks", lines(detail.asks.iter().map(|ask| format!("{} {}: {}", ask.id, ask.label(), fate(ask))).collect())),
        (if spec.mode == Mode::Question { "Answer" } else { "Proposal" }, text::list(&detail.conclusion)),
        ("Report", detail.report.as_ref().map(|report| report.digest()).unwrap_or_default()),
        ("Vote", text::list(&detail.vote)),
        ("Remarks", lines(detail.remarks.clone())),
    ] {
        field(out, label, text.trim_end())?;
    }
    Ok(())
}

fn show_ask(out: &mut Printer, ask: &AskView) -> Result<()> {
    out.line(format!("{} {} from {} ({}): {}\n", ask.id, kind(ask), ask.task, ask.agent, fate(ask)))?;
    for question in &ask.questions {
        let options = question.options.iter().zip(1..).map(|(option, number)| format!("  {number} {option}"));
        let assumption = question.current_assumption.iter().map(|assumption| format!("Assumes: {assumption}"));
        let extra = question.extra.iter().map(|(name, text)| format!("{name}: {text}"));
        let lines: Vec<_> = [question.text.clone()]
            .into_iter()
            .chain(question.context.clone())
            .chain(options)
            .chain(assumption)
            .chain(extra)
            .collect();
        field(out, &question.question_id, &lines.join("\n"))?;
    }
    for part in ask.parts() {
        match part {
            Part::Field { label, text } | Part::Verbatim { label, text } => field(out, label, text)?,
            Part::Log { label, text } => out.line(format!("\n{label}\n{text}").trim_end())?,
            Part::Prose { label, text } => out.line(format!("\n{label}:\n{text}\n"))?,
            Part::Verdict(facts) => field(out, "Verdict", &format!("{} · {facts}", text::list(ask.verdict)))?,
            Part::Diff(text) | Part::Document(text) | Part::Warning(text) => out.line(text)?,
            Part::Evidence => field(
                out,
                "Evidence",
                &ask.findings
                    .iter()
                    .map(|finding| format!("{} {finding}", finding.mark()))
                    .collect::<Vec<_>>()
                    .join("\n"),
            )?,
        }
    }
    let ways = [
        ("approve", "", &ask.offer.approve),
        ("approve", " --pr", &ask.offer.pull_request.then(|| "accept, and push it for a pull request".into())),
        (
            "approve",
            " --always",
            &(!ask.offer.always.is_empty())
                .then(|| format!("also allow {}", text::reveal(&text::list(&ask.offer.always)))),
        ),
        ("answer", " TEXT", &ask.offer.answer),
        ("reject", if ask.offer.has_reason { "" } else { " -m WHY" }, &ask.offer.reject),
    ];
    let ways = ways.into_iter().filter_map(|(verb, more, effect)| {
        Some(format!("\n  {:<28}  {}", format!("bgsup {verb} {}{more}", ask.id), effect.as_ref()?))
    });
    let pick = ask
        .questions
        .iter()
        .any(|question| !question.options.is_empty())
        .then(|| format!("\n  bgsup answer {} --pick N [-m WORDS]", ask.id));
    if ask.closure.is_none() { out.line(ways.chain(pick).collect::<String>()) } else { Ok(()) }
}

pub fn context(out: &mut Printer, client: &mut Client, task: TaskId) -> Result<()> {
    let (header, context): (String, Context) = client.call(&Request::Context(task))?;
    if out.json { out.value(&json!(context)) } else { out.line(header) }
}

pub fn usage(out: &mut Printer, client: &mut Client) -> Result<()> {
    let (ledger, width): (Ledger, _) = (client.call(&Request::Ledger)?, out.width);
    if out.json {
        out.value(&json::ledger(&ledger))
    } else {
        ledger
            .report(width.unwrap_or(80))
            .iter()
            .try_for_each(|line| out.line(text::fit(line, width.unwrap_or(usize::MAX))))
    }
}

pub fn trail(
    out: &mut Printer,
    client: &mut Client,
    task: Option<TaskId>,
    markdown: bool,
    since: Option<Timestamp>,
) -> Result<()> {
    let (mut entries, zone): (Vec<TrailEntry>, _) = (client.call(&Request::Trail(task))?, jiff::tz::TimeZone::system());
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

pub fn rules(out: &mut Printer, client: &mut Client) -> Result<()> {
    let rules: Vec<Rule> = client.call(&Request::Rules)?;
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

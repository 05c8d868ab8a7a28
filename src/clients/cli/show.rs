//! `show`: one task or ask in full.

use anyhow::{Result, anyhow};
use serde_json::json;

use super::print::Printer;
use crate::clients::fleet::ProjectHandle;
use crate::pure::domain::{AskId, Mode, units};
use crate::pure::text;
use crate::pure::view::{AskView, Part, Strangers, TaskDetail, json};

pub fn show(out: &mut Printer, project: ProjectHandle, id: String) -> Result<()> {
    if let Ok(task) = id.parse() {
        let mut client = project.reader()?;
        let mut detail = client.task(task)?;
        project.note_shown(&detail.asks);
        for remark in &mut detail.remarks {
            *remark = client.hint(remark);
        }
        return if out.json { out.value(&json!(json::detail(&detail))) } else { show_task(out, &detail) };
    }

    ask(out, &project, id.parse().map_err(|_| anyhow!("`{id}` is neither a task (t7) nor an ask (a12)"))?)
}

pub fn ask(out: &mut Printer, project: &ProjectHandle, id: AskId) -> Result<()> {
    let mut ask = project.reader()?.ask(id)?;
    project.note_shown(std::slice::from_ref(&ask));
    if let Some(name) = project.foreign_name() {
        ask.qualify_hints(&name);
    }
    if out.json { out.value(&json!(json::ask(&ask))) } else { show_ask(out, &ask, &project.name_of(ask.id)) }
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
    match &ask.closure {
        Some(closure) => format!("{}{delivery}", text::one_line(closure, 200)),
        None => "open".into(),
    }
}

fn show_task(out: &mut Printer, detail: &TaskDetail) -> Result<()> {
    let TaskDetail { view: task, spec, .. } = detail;
    let model = detail.model.as_deref().unwrap_or("default");
    let pull_request =
        task.pull_request.as_ref().map(|request| format!("{} {}", request.state, text::list(&request.url)));
    let usage = &task.usage;
    let turns = text::count(task.turns as usize, "turn");
    let cost = match usage.show_cost() {
        Some(cost) if detail.has_list_prices => format!("{cost} at list prices"),
        Some(cost) => cost,
        None => "unknown".into(),
    };
    let time = units::show_duration(usage.millis);
    let state = if task.state.is_finished() || task.status.is_empty() {
        task.state.to_string()
    } else {
        format!("{} · {}", task.state, task.status)
    };

    out.line(format!("{} {}\n", task.id, task.title))?;
    let lines = |items: Vec<String>| items.join("\n");
    for (label, text) in [
        ("State", state),
        ("Agent", format!("{}, model {model}, permissions {}", task.agent, spec.permissions)),
        ("Issue", text::list(&task.issue)),
        ("Parent", text::list(task.parent)),
        ("Base", text::list(task.base)),
        ("Attempts", text::list(&task.attempts)),
        ("Directory", task.dir.display().to_string()),
        ("Port", text::list(task.port)),
        ("Branch", text::list(&task.branch)),
        ("Target", text::list(&task.target)),
        ("Pull request", text::list(pull_request)),
        ("Used", format!("{turns}, {} tokens, cost {cost}, {time}", usage.show_tokens())),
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

/// `name` is the ask's id as it is typed from here.
fn show_ask(out: &mut Printer, ask: &AskView, name: &str) -> Result<()> {
    let from = ask.own_task().map(|task| format!(" from {task} ({})", ask.agent)).unwrap_or_default();
    out.line(format!("{} {}{from}: {}\n", ask.id, kind(ask), fate(ask)))?;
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
            Part::Verdict(facts) => {
                field(out, "Verdict", &format!("{}{} · {facts}", text::list(ask.verdict), ask.why_unverified()))?
            }
            Part::Diff(text) | Part::Document(text) | Part::Warning(text) => out.line(text)?,
            Part::Table { label, lines } => out.line(format!("{label}:\n{}", lines.join("\n")))?,
            Part::Evidence => {
                let findings: Vec<_> =
                    ask.shown_findings().map(|finding| format!("{} {finding}", finding.mark())).collect();
                field(out, "Evidence", &findings.join("\n"))?;
            }
        }
    }

    if ask.closure.is_none() { out.line(ways_to_decide(ask, name)) } else { Ok(()) }
}

/// The commands that decide the ask, each after a line break.
fn ways_to_decide(ask: &AskView, name: &str) -> String {
    let offer = &ask.offer;
    let way =
        |verb: &str, more: &str, effect: &str| format!("\n  {:<28}  {effect}", format!("bgsup {verb} {name}{more}"));

    let anyway = if ask.objections().is_empty() && offer.strangers != Strangers::All { "" } else { " --anyway" };
    let mut ways = String::new();
    if let Some(effect) = &offer.approve {
        ways += &way("approve", anyway, effect);
    }
    if offer.strangers == Strangers::Some {
        ways += &way("approve", " --anyway", "the same, with the stranger's words");
    }
    if offer.pull_request {
        ways += &way("approve", &format!("{anyway} --pr"), "accept, and push it for a pull request");
    }
    if !offer.always.is_empty() {
        ways += &way("approve", " --always", &format!("also allow {}", text::reveal(&text::list(&offer.always))));
    }
    if let Some(effect) = &offer.answer {
        ways += &way("answer", " TEXT", effect);
    }
    if let Some(effect) = &offer.reject {
        ways += &way("reject", if offer.has_reason { "" } else { " -m WHY" }, effect);
    }
    if ask.questions.iter().any(|question| !question.options.is_empty()) {
        ways += &format!("\n  bgsup answer {name} --pick N [-m WORDS]");
    }
    ways
}

pub fn kind(ask: &AskView) -> String {
    let qualifier = ask.cause.map(|cause| cause.to_string()).or(ask.verdict.map(|verdict| verdict.to_string()));
    match qualifier {
        Some(qualifier) => format!("{} ({qualifier})", ask.kind),
        None => ask.kind.to_string(),
    }
}

//! `show`: one task or ask in full.

use anyhow::{Result, anyhow};

use super::ids::At;
use super::print::Printer;
use super::queries::kind;
use crate::pure::domain::{Mode, units};
use crate::pure::text;
use crate::pure::view::{AskView, Part, TaskDetail, json};

pub fn show(out: &mut Printer, At { project, id }: At<String>) -> Result<()> {
    let mut client = project.reader()?;
    if let Ok(task) = id.parse() {
        let mut detail = client.task(task)?;
        detail.remarks.iter_mut().for_each(|remark| *remark = client.hint(remark));
        return if out.json { out.value(&json::detail(&detail)) } else { show_task(out, &detail) };
    }
    let mut ask = client.ask(id.parse().map_err(|_| anyhow!("`{id}` is neither a task (t7) nor an ask (a12)"))?)?;
    if let Some(name) = project.foreign_name() {
        ask.qualify_hints(&name);
    }
    if out.json { out.value(&json::ask(&ask)) } else { show_ask(out, &ask, &project.name_of(ask.id)) }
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

/// `name` is the ask's id as it is typed from here.
fn show_ask(out: &mut Printer, ask: &AskView, name: &str) -> Result<()> {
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
        Some(format!("\n  {:<28}  {}", format!("bgsup {verb} {name}{more}"), effect.as_ref()?))
    });
    let pick = ask
        .questions
        .iter()
        .any(|question| !question.options.is_empty())
        .then(|| format!("\n  bgsup answer {name} --pick N [-m WORDS]"));
    if ask.closure.is_none() { out.line(ways.chain(pick).collect::<String>()) } else { Ok(()) }
}

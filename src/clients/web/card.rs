//! An ask's page: the card that the TUI shows, with a button for each thing that it allows.

use anyhow::Result;
use serde_json::{Value, json};

use super::request::{Request, path};
use super::templates::Page;
use crate::pure::domain::{AskId, Finding, Verdict};
use crate::pure::signal::Question;
use crate::pure::view::{AskView, Part};

pub fn card(request: &Request) -> Result<Page> {
    let (project, id) = (request.project()?, request.parse::<AskId>("id")?);
    let ask = project.reader()?.ask(id)?;
    let parts = |parts: &[Part]| parts.iter().map(|one| part(one, &ask)).collect::<Value>();
    let attempt = |(review, number): (&Option<AskId>, usize)| {
        Some(json!({"number": number, "link": path("ask", &project, (*review)?), "is_shown": *review == Some(id)}))
    };
    let size = ask.row.size.filter(|size| size.files > 0);
    let is_pushed_anyway = ask.offer.approve.as_ref().is_some_and(|effect| effect.contains("pull request"));
    let data = json!({
        "name": ask.own_task().map_or(project.label(), |task| project.qualify(task)),
        "kind": ask.label_in_words(), "agent": ask.agent, "title": ask.row.title, "closure": ask.closure,
        "questions": ask.questions.iter().map(question).collect::<Value>(),
        "lead": parts(&ask.lead), "support": parts(&ask.support), "background": parts(&ask.background),
        "attempts": ask.rival_reviews().iter().zip(1..).filter_map(attempt).collect::<Value>(),
        "offer": ask.offer, "offers_push": ask.offer.pull_request && !is_pushed_anyway,
        "prefers_no": ask.verdict == Some(Verdict::Contradicted) || (ask.offer.has_reason && ask.verdict.is_some()),
        "size": size.map(|size| size.to_string()), "diff": path("diff", &project, ask.task),
        "action": path("decide", &project, id), "task": ask.own_task().map(|task| path("task", &project, task)),
    });
    Ok(Page("ask.html", data))
}

fn question(Question { text, context, options, current_assumption, .. }: &Question) -> Value {
    json!({"text": text, "context": context, "options": options, "assumption": current_assumption})
}

/// Its `kind` chooses how the template shows it.
fn part(part: &Part, ask: &AskView) -> Value {
    let (kind, label, text) = match part {
        Part::Field { label, text } | Part::Prose { label, text } => ("words", label.as_str(), text.clone()),
        Part::Verbatim { label, text } | Part::Log { label, text } => ("code", label.as_str(), text.clone()),
        Part::Table { label, lines } => ("code", label.as_str(), lines.join("\n")),
        Part::Diff(text) => ("code", "", text.clone()),
        Part::Document(text) => ("words", "", text.clone()),
        Part::Warning(text) => ("warning", "", text.clone()),
        Part::Verdict(facts) => {
            let text = format!("{} · {facts}", ask.why_unverified());
            return json!({"kind": "verdict", "verdict": ask.verdict, "text": text});
        }
        Part::Evidence => {
            let mut findings: Vec<_> = ask.shown_findings().collect();
            findings.sort_by_key(|found| !found.is_red());
            return json!({"kind": "evidence", "findings": findings.into_iter().map(finding).collect::<Value>()});
        }
    };
    json!({"kind": kind, "label": label, "text": text})
}

fn finding(found: &Finding) -> Value {
    let output = found.detail.split_once('\n').filter(|_| found.is_red()).map(|(_, output)| output);
    json!({"mark": found.mark(), "is_red": found.is_red(), "claim": found.claim, "result": found.result(), "output": output})
}

//! Gives the fields of a block their meaning, and decides whether it is a signal, malformed, or an unfilled template.

use indexmap::IndexMap;

use super::fields::{self, ENUMS, Field};
use super::line::Line;
use super::model::{Kind, Malformed, Reading, Signal};
use super::{deliverables, flow, questions};
use crate::pure::text;

/// Reads one block. A template is `None`.
pub fn block(kind: Kind, body: Vec<Line>, raw: &str) -> Option<Reading> {
    let mut signal =
        Signal { kind, fields: IndexMap::new(), questions: Vec::new(), deliverables: None, raw: raw.into() };
    match fill(&mut signal, split(kind, body)).and_then(|()| check(&signal)) {
        Ok(()) => Some(Ok(signal)),
        Err(_) if is_template(&signal) => None,
        Err(reason) => Some(Err(Malformed { raw: raw.into(), reason })),
    }
}

fn split(kind: Kind, body: Vec<Line>) -> Vec<Field> {
    let is_json = body.iter().find(|line| !line.text.is_empty()).is_some_and(|line| line.text.starts_with('{'));
    let expanded = if is_json { flow::expand(&fields::unwrap("", &body, " ")) } else { None };
    fields::split(expanded.unwrap_or(body), |name| fields::is_known(name, kind), false)
}

fn essential(kind: Kind) -> &'static [&'static str] {
    match kind {
        Kind::ClarificationNeeded => &["questions"],
        Kind::StopWork => &["details", "resume_requirements"],
        Kind::DelegateWork => &["new_task_description"],
        Kind::CompletionReport => &["status"],
    }
}

fn fill(signal: &mut Signal, fields: Vec<Field>) -> Result<(), String> {
    let kind = signal.kind;
    let asks = kind == Kind::ClarificationNeeded;
    let has_list = fields.iter().any(|field| field.name == "questions" && !questions::listed(field).is_empty());

    let mut loose = Vec::new();
    for field in fields {
        match field.name.as_str() {
            "questions" if asks => {
                let questions = questions::listed(&field);
                if !signal.questions.is_empty() && signal.questions != questions {
                    return Err(conflict("questions"));
                }
                signal.questions = questions;
            }
            "context" | "id" if has_list => {
                signal.fields.insert(field.name.clone(), field.text());
            }
            name if asks && fields::is_question_key(name) => loose.push(field),
            "deliverables" => signal.deliverables.get_or_insert_default().extend(deliverables::read(&field)),
            _ => add_text_field(signal, &field)?,
        }
    }

    for question in questions::gather(loose) {
        match signal.questions.last_mut() {
            // Options or an assumption that slipped out of their question's indentation.
            Some(last) if question.text.is_empty() && question.question_id.is_empty() => {
                last.options.extend(question.options);
                last.current_assumption = last.current_assumption.take().or(question.current_assumption);
            }
            _ => signal.questions.push(question),
        }
    }

    for (index, question) in signal.questions.iter_mut().enumerate() {
        if question.question_id.is_empty() {
            question.question_id = format!("Q{}", index + 1);
        }
    }
    Ok(())
}

/// A field that comes twice has both values, unless it is essential.
fn add_text_field(signal: &mut Signal, field: &Field) -> Result<(), String> {
    let name = field.name.as_str();
    let is_enum = ENUMS.contains(&name) && fields::is_known(name, signal.kind);
    let value = if is_enum && let Some(word) = standard(field) { word.into() } else { field.text() };

    let name = if name.is_empty() { "preamble" } else { name };
    let stored = signal.fields.entry(name.into()).or_default();
    if stored.is_empty() {
        *stored = value;
    } else if *stored != value && !value.is_empty() {
        if essential(signal.kind).contains(&name) {
            return Err(conflict(name));
        }
        stored.extend(["\n", &value]);
    }
    Ok(())
}

fn conflict(name: &str) -> String {
    format!("`{name}` has two different values")
}

/// The standard spelling of an enum's value, if it is one of them or a plain synonym.
fn standard(field: &Field) -> Option<&'static str> {
    let text = field.text();
    let value = flow::scalar(text.split("\n\n").next()?.split(" #").next()?.trim()).to_lowercase();
    if value.contains(['|', '?', '<', '❌']) {
        return None;
    }
    let word = value.trim_matches(|c: char| !c.is_alphanumeric()).replace([' ', '-'], "_");
    Some(match (field.name.as_str(), word.as_str()) {
        ("status", "success" | "successful" | "succeeded" | "complete" | "completed" | "done" | "finished" | "ok") => {
            "success"
        }
        (
            "status",
            "partial_success"
            | "partial"
            | "partially_successful"
            | "partially_complete"
            | "partially_completed"
            | "partially_done",
        ) => "partial_success",
        ("status", "failed" | "failure" | "fail" | "error" | "unsuccessful") => "failed",
        ("stop_reason", "blocker" | "blocked") => "blocker",
        ("stop_reason" | "blocker_type", "error" | "failure" | "failed") => "error",
        ("stop_reason", "completion" | "complete" | "completed" | "done" | "finished") => "completion",
        ("blocker_type", "missing_info" | "missing_information") => "missing_info",
        ("blocker_type", "external_dependency" | "dependency") => "external_dependency",
        ("blocker_type", "resource_limit" | "resource_limits") => "resource_limit",
        ("independence", "can_proceed_parallel" | "can_proceed_in_parallel" | "parallel") => "can_proceed_parallel",
        ("independence", "blocks_current_work" | "blocking" | "blocks") => "blocks_current_work",
        ("independence", "optional") => "optional",
        ("priority", "p0") => "P0",
        ("priority", "p1") => "P1",
        ("priority", "p2") => "P2",
        _ => return None,
    })
}

fn check(signal: &Signal) -> Result<(), String> {
    let says = |text: &str| !text.is_empty() && !is_placeholder(text);
    let names = essential(signal.kind);
    match (signal.kind, signal.field("status")) {
        (Kind::ClarificationNeeded, _) if !signal.questions.is_empty() => {
            match signal.questions.iter().find(|question| !says(&question.text)) {
                Some(question) => Err(format!("question {} has no `text`", question.question_id)),
                None => Ok(()),
            }
        }
        (Kind::CompletionReport, Some(status)) if signal.status().is_none() => {
            Err(format!("`status` is `{}`, not success, partial_success or failed", text::one_line(status, 60)))
        }
        _ if names.iter().filter_map(|name| signal.field(name)).any(says) => Ok(()),
        _ => Err(format!("`{}` is missing", names.join("` or `"))),
    }
}

fn is_template(signal: &Signal) -> bool {
    let essentials = essential(signal.kind).iter().filter_map(|name| signal.field(name));
    let mut essentials = essentials.chain(signal.questions.iter().map(|question| question.text.as_str()));
    let routine = |name: &str| matches!(name, "agent_id" | "timestamp") || (name != "status" && ENUMS.contains(&name));
    let fields = signal.fields.iter().filter(|(name, _)| !routine(name)).map(|(_, text)| text);
    let questions = signal.questions.iter().flat_map(|question| [&question.text].into_iter().chain(&question.context));
    let mut texts = fields.chain(questions).chain(signal.deliverables.iter().flatten());
    essentials.any(is_placeholder) && texts.all(|text| text.is_empty() || is_placeholder(text))
}

fn is_placeholder(text: &str) -> bool {
    let wrapped = |line: &str, open: char, close: char| {
        let inner = line.strip_prefix(open).and_then(|line| line.strip_suffix(close));
        inner.is_some_and(|inner| !inner.trim_matches([open, close]).contains([open, close]))
    };
    let choices = |line: &str| {
        line.contains('|')
            && line.split('|').all(|word| word.trim().chars().all(|c| c.is_ascii_alphanumeric() || c == '_'))
    };
    let is_unfilled = |line: &str| {
        matches!(line, "..." | "…")
            || choices(line)
            || [('<', '>'), ('[', ']'), ('{', '}')].iter().any(|(open, close)| wrapped(line, *open, *close))
    };
    !text.is_empty() && text.lines().map(|line| line.trim_start_matches(['-', ' '])).all(is_unfilled)
}

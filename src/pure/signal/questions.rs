//! Reads questions in every dialect: maps, numbered or bare items, `Q1:` lines, or a lone `question:`.

use super::fields::{self, Field, is_question_key, question_number};
use super::flow;
use super::line::Line;
use super::model::Question;

/// The questions under a `questions:` key.
pub fn listed(field: &Field) -> Vec<Question> {
    let mut lines = field.lines();
    lines.drain(..lines.iter().take_while(|line| line.text.is_empty()).count());
    let keyed = |line: &Line| fields::key(&line.text).is_some_and(|key| is_question_key(&key.name));
    let groups = match lines.first() {
        None => Vec::new(),
        Some(first) if keyed(first) => vec![lines],
        Some(first) if first.item().is_some() => fields::items(&lines),
        // A lead-in such as "Two things:" before a list.
        Some(first) if first.text.ends_with(':') && lines.iter().any(|line| line.item().is_some()) => {
            fields::items(&lines)
        }
        Some(_) if lines.iter().all(|line| line.text.ends_with('?')) => {
            lines.into_iter().map(|line| vec![line]).collect()
        }
        Some(_) => vec![lines],
    };
    groups.into_iter().flat_map(|group| gather(parts(group))).collect()
}

/// The fields of one item. One that starts with prose starts with its text.
fn parts(mut lines: Vec<Line>) -> Vec<Field> {
    lines.drain(..lines.iter().take_while(|line| line.text.is_empty()).count());
    let has_text = |line: &Line| fields::key(&line.text).is_some_and(|key| matches!(&*key.name, "text" | "question"));
    let named = lines.iter().any(has_text);
    if let Some(first) = lines.first_mut()
        && !fields::key(&first.text).is_some_and(|key| named || is_question_key(&key.name))
    {
        first.text.insert_str(0, "text: ");
    }
    fields::split(lines, is_question_key, true)
}

/// Folds a run of fields into questions. A second id or text starts the next one.
pub fn gather(parts: Vec<Field>) -> Vec<Question> {
    let mut questions: Vec<Question> = Vec::new();
    for part in parts {
        if let Some(number) = question_number(&part.name) {
            // `Q1:` holds a text or a map. Nothing inside it is numbered again, which bounds the recursion.
            let mut inner = self::parts(part.lines());
            inner.retain(|field| question_number(&field.name).is_none());
            let question = gather(inner).into_iter().next().unwrap_or_default();
            questions.push(Question { question_id: format!("Q{number}"), ..question });
            continue;
        }

        let is_filled = |last: &Question| match part.name.as_str() {
            "question_id" | "id" => !last.question_id.is_empty(),
            "text" | "question" => !last.text.is_empty(),
            _ => false,
        };
        if questions.last().is_none_or(is_filled) {
            questions.push(Question::default());
        }
        fill(questions.last_mut().expect("just pushed"), part);
    }
    questions
}

fn fill(question: &mut Question, mut part: Field) {
    let present = |text: String| if text.is_empty() { None } else { Some(text) };
    match part.name.as_str() {
        "question_id" | "id" => question.question_id = part.text(),
        "text" | "question" => {
            // Bullets right under the question mark are its options.
            if part.inline.ends_with('?') && part.below.first().is_some_and(|line| line.item().is_some()) {
                question.options = options(&Field { below: std::mem::take(&mut part.below), ..Field::default() });
            }
            question.text = part.text();
        }
        "context" => question.context = present(part.text()),
        "options" | "choices" => question.options = options(&part),
        "current_assumption" | "assumption" => question.current_assumption = present(part.text()),
        name => {
            question.extra.insert(name.into(), part.text());
        }
    }
}

fn options(field: &Field) -> Vec<String> {
    let lines = field.lines();
    let options: Vec<String> = if lines.iter().any(|line| line.item().is_some()) {
        fields::items(&lines).iter().map(|item| fields::unwrap("", item, " ")).collect()
    } else if field.inline.is_empty() || lines.is_empty() {
        lines.into_iter().map(|line| line.text).collect()
    } else {
        let text = field.text();
        let separator = ["|", " / ", ";"].into_iter().find(|mark| text.contains(mark)).unwrap_or(", ");
        text.split(separator).map(|option| option.trim().into()).collect()
    };
    options.iter().filter(|option| !option.is_empty()).map(|option| flow::scalar(option)).collect()
}

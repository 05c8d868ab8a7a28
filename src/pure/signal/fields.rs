//! Splits the body of a block into fields by key and indentation, and keeps plain values as written.

use nom::branch::alt;
use nom::bytes::complete::{tag, take_while_m_n};
use nom::character::complete::{char, space0};
use nom::combinator::opt;
use nom::{IResult, Parser};

use super::flow;
use super::line::Line;
use super::marker::{Fence, bullet};
use super::model::Kind;

/// A key, the rest of its line, and the lines up to the next key.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Field {
    pub name: String,
    pub inline: String,
    pub below: Vec<Line>,
}

pub const ENUMS: [&str; 5] = ["status", "stop_reason", "blocker_type", "independence", "priority"];
const QUESTION_KEYS: &[&str] =
    &["question_id", "id", "text", "question", "context", "options", "choices", "current_assumption", "assumption"];

/// Whether the protocol defines this key for blocks of `kind`.
pub fn is_known(name: &str, kind: Kind) -> bool {
    let own: &[&str] = match kind {
        Kind::ClarificationNeeded => &["blocked_at", "reason", "questions", "can_resume_with", "current_state"],
        Kind::StopWork => &[
            "stop_reason",
            "blocker_type",
            "details",
            "resume_requirements",
            "completed_work",
            "blocked_work",
            "state_snapshot",
        ],
        Kind::DelegateWork => &[
            "delegation_reason",
            "new_task_description",
            "independence",
            "priority",
            "context_required",
            "coordination",
            "estimated_duration",
        ],
        Kind::CompletionReport => &[
            "status",
            "deliverables",
            "summary",
            "commit_message",
            "metrics_achieved",
            "issues_encountered",
            "recommendations",
            "total_duration",
        ],
    };
    let is_common = matches!(name, "agent_id" | "timestamp");
    own.contains(&name) || is_common || (kind == Kind::ClarificationNeeded && is_question_key(name))
}

/// Whether a field with this name describes a question.
pub fn is_question_key(name: &str) -> bool {
    QUESTION_KEYS.contains(&name) || question_number(name).is_some()
}

/// The number in `q2` or `question_2`.
pub fn question_number(name: &str) -> Option<u32> {
    name.strip_prefix("question_").or_else(|| name.strip_prefix('q'))?.parse().ok()
}

pub struct Key<'a> {
    /// In snake case, however it was written.
    pub name: String,
    pub value: &'a str,
    /// Written like a key, not like the start of a sentence that happens to hold a colon.
    deliberate: bool,
}

pub fn key(text: &str) -> Option<Key<'_>> {
    fn markup(input: &str) -> IResult<&str, &str> {
        alt((tag("**"), tag("__"), tag("*"), tag("`"), tag("\""))).parse(input)
    }
    let words = take_while_m_n(1, 48, |c: char| c.is_alphanumeric() || matches!(c, '_' | '-' | ' ' | '\\'));
    let (rest, (open, words, close, ..)) = (opt(markup), words, opt(markup), space0, char(':')).parse(text).ok()?;
    let rest = match open {
        Some(open) if close.is_none() && !words.ends_with(open) => rest.strip_prefix(open)?,
        _ => rest,
    };
    let words = words.trim_matches([' ', '_']);
    if !words.starts_with(char::is_alphabetic) {
        return None;
    }

    let titled = words.split(' ').count() <= 4 && words.split(' ').all(|word| word.starts_with(char::is_uppercase));
    let is_styled_as_key = open.is_some() || titled || !words.contains(' ');
    let spaced = rest.is_empty() || rest.starts_with([' ', '\t']);
    Some(Key {
        name: words.to_lowercase().replace([' ', '-'], "_").replace('\\', ""),
        value: rest.trim(),
        deliberate: spaced && is_styled_as_key,
    })
}

fn key_after_bullet(text: &str) -> Option<Key<'_>> {
    key(bullet(text).map_or(text, |(rest, _)| rest))
}

/// Whether the text starts as only a body can: with one of the protocol's keys, or as JSON.
pub fn starts_body(text: &str, kind: Kind) -> bool {
    text.starts_with('{') || key_after_bullet(text).is_some_and(|key| is_known(&key.name, kind))
}

/// Whether the text starts with any key, or as JSON.
pub fn starts_field(text: &str, kind: Kind) -> bool {
    starts_body(text, kind) || key_after_bullet(text).is_some_and(|key| key.deliberate)
}

pub fn opens_literal(text: &str) -> bool {
    text.len() < 200 && key_after_bullet(text).is_some_and(|key| block_style(key.value).is_some())
}

/// The `|` or `>` of a block scalar's header.
fn block_style(value: &str) -> Option<char> {
    let header = value.split(" #").next()?.trim_end();
    let style = header.chars().next().filter(|c| matches!(c, '|' | '>'))?;
    let modifiers = &header[1..];
    let is_header = modifiers.len() <= 2
        && modifiers.matches(['+', '-', '1', '2', '4']).count() == modifiers.len()
        && modifiers.matches(char::is_numeric).count() <= usize::from(style == '|');
    is_header.then_some(style)
}

/// Cuts the fields of a `whole` one-line block apart, before each of the protocol's keys.
pub fn split_inline(line: &str, kind: Kind, whole: bool) -> Vec<&str> {
    if !whole || line.starts_with('{') {
        return vec![line];
    }

    let starts_with_key = |text: &str| key(text).is_some_and(|key| key.deliberate && is_known(&key.name, kind));
    let mut parts = Vec::new();
    let mut start = 0;
    let mut quoted = false;
    for (at, c) in line.char_indices() {
        quoted ^= c == '"';
        let is_gap = c == ' ' && !quoted;
        if is_gap && starts_with_key(&line[at + 1..]) && line[start..at].contains(':') {
            parts.push(line[start..at].trim_end_matches([',', ';', '|', ' ']));
            start = at + 1;
        }
    }
    parts.push(&line[start..]);
    parts
}

/// Splits lines into fields. Text before the first key becomes a field without a name.
///
/// With `any_depth`, a known key counts however far it is indented.
pub fn split(lines: Vec<Line>, known: impl Fn(&str) -> bool, any_depth: bool) -> Vec<Field> {
    let mut fields = vec![Field::default()];
    let mut first: Option<(usize, bool)> = None;
    let mut key_indent = 0;
    let mut in_code = false;
    for line in lines {
        let current = fields.last_mut().expect("starts with one field");
        let bulleted = line.item().is_some();
        let (margin, bulleted_keys) = first.unwrap_or((line.indent, bulleted));
        let in_literal = block_style(&current.inline).is_some() && line.indent > key_indent;
        in_code ^= !in_literal && Fence::of(&line.text).is_some();

        let is_key = |key: &Key| {
            let one_word = ENUMS.contains(&current.name.as_str()) && !current.inline.is_empty();
            if line.indent > margin {
                known(&key.name) && (any_depth || one_word)
            } else if bulleted && !bulleted_keys {
                known(&key.name) && !current.inline.is_empty()
            } else {
                known(&key.name) || key.deliberate
            }
        };
        let is_verbatim = in_literal || in_code;
        let is_comment_or_rule = line.indent <= margin && (line.text.starts_with("# ") || line.text == "---");
        match key_after_bullet(&line.text) {
            Some(key) if !is_verbatim && is_key(&key) => {
                first.get_or_insert((line.indent, bulleted));
                key_indent = line.indent;
                fields.push(Field { name: key.name, inline: key.value.into(), below: Vec::new() });
            }
            _ if is_comment_or_rule && !in_code => {}
            _ => current.below.push(line),
        }
    }

    fields.retain(|field| !field.name.is_empty() || field.below.iter().any(|line| !line.text.is_empty()));
    fields
}

impl Field {
    /// The value as readable text.
    pub fn text(&self) -> String {
        let text = match block_style(&self.inline) {
            Some('|') => return dedent(&self.below),
            Some(_) => return unwrap("", &self.below, "\n"),
            None if self.inline.is_empty() && self.is_structured() => return dedent(&self.below),
            None => unwrap(&self.inline, &self.below, "\n\n"),
        };
        let is_data = ["[\"", "{\"", "[{", "[]", "{}"].iter().any(|start| text.starts_with(start));
        if is_data && let Some(lines) = flow::expand(&text) {
            return dedent(&lines);
        }
        flow::scalar(&text)
    }

    fn is_structured(&self) -> bool {
        let first = self.below.iter().find(|line| !line.text.is_empty());
        first.is_some_and(|line| line.item().is_some() || key(&line.text).is_some_and(|key| key.deliberate))
    }

    /// The value as lines, with a flow collection spelled out as a block one.
    pub fn lines(&self) -> Vec<Line> {
        if let Some(lines) = flow::expand(&unwrap(&self.inline, &self.below, " ")) {
            return lines;
        }

        let mut lines = Vec::new();
        if !self.inline.is_empty() && block_style(&self.inline).is_none() {
            let indent = self.below.iter().find(|line| !line.text.is_empty()).map_or(0, |line| line.indent);
            lines.push(Line { indent, text: self.inline.clone() });
        }
        lines.extend_from_slice(&self.below);
        lines
    }
}

/// Groups lines into the items of their list, without the bullets. Lines before the first bullet are left out.
pub fn items(lines: &[Line]) -> Vec<Vec<Line>> {
    let mut items: Vec<Vec<Line>> = Vec::new();
    let margin = lines.iter().find(|line| line.item().is_some()).map_or(0, |line| line.indent);
    for line in lines {
        if line.indent <= margin
            && let Some(text) = line.item()
        {
            let map = if text.starts_with('{') { flow::expand(text) } else { None };
            items.push(map.unwrap_or_else(|| vec![Line { indent: line.indent + 2, text: text.into() }]));
        } else if let Some(item) = items.last_mut() {
            item.push(line.clone());
        }
    }
    items
}

fn dedent(lines: &[Line]) -> String {
    let margin = lines.iter().filter(|line| !line.text.is_empty()).map(|line| line.indent).min().unwrap_or(0);
    let lines: Vec<_> = lines.iter().map(|line| " ".repeat(line.indent.saturating_sub(margin)) + &line.text).collect();
    lines.join("\n").trim_matches('\n').into()
}

/// Joins wrapped lines with a space. List items and code keep their own lines, and blank lines become `gap`.
pub fn unwrap(first: &str, lines: &[Line], gap: &str) -> String {
    let mut text = first.to_owned();
    let mut joint = " ";
    let mut code_margin = None;
    for line in lines {
        let fence = Fence::of(&line.text).is_some();
        if let Some(margin) = code_margin {
            text.extend(["\n", &" ".repeat(line.indent.saturating_sub(margin)), &line.text]);
        } else if line.text.is_empty() {
            joint = gap;
            continue;
        } else {
            let needs_own_line = joint == " " && (fence || line.item().is_some());
            text.extend([if needs_own_line { "\n" } else { joint }, &line.text]);
        }
        if fence {
            code_margin = if code_margin.is_some() { None } else { Some(line.indent) };
        }
        joint = if fence { "\n" } else { " " };
    }
    text.trim().into()
}

//! The one door to `serde_yaml`, which has no limits of its own: size, nesting and aliases are checked first.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;
use serde::de::DeserializeOwned;

use crate::pure::limits;

/// What is wrong with a file, and on which line.
#[derive(Debug, PartialEq)]
pub struct YamlError {
    pub line: usize,
    pub cause: String,
}

/// Reads a document. One that holds nothing is the default.
pub fn load<T: DeserializeOwned + Default>(text: &str) -> Result<T, YamlError> {
    check_limits(text)?;
    serde_yaml::from_str::<Option<T>>(text).map(Option::unwrap_or_default).map_err(|error| explain(&error, text))
}

/// The value of one quoted scalar.
pub fn unquote(scalar: &str) -> Option<String> {
    serde_json::from_str(scalar).ok().or_else(|| serde_yaml::from_str(scalar).ok())
}

fn check_limits(text: &str) -> Result<(), YamlError> {
    static ALIAS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?:^|[:,\[{-])\s*\*([\w-]+)").expect("valid"));
    static ANCHOR: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?:^|[\s,\[{])&([\w-]+)").expect("valid"));
    static BLOCK: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[:-]\s+[|>][-+\d]*\s*(#.*)?$").expect("valid"));
    // Every command reads the config, which seldom has a use for these patterns, and they take a while to compile.
    let mut anchors = HashSet::new();
    if text.contains('&') && text.contains('*') {
        anchors.extend(ANCHOR.captures_iter(text).map(|found| found[1].to_owned()));
    }

    let mut brackets = 0_usize;
    let mut aliases = 0;
    let mut indents = Vec::new();
    let mut block_margin = None;
    for (index, line) in text.lines().enumerate() {
        let flaw = |cause| Err(YamlError { line: index + 1, cause });
        let indent = line.len() - line.trim_start().len();
        let is_blank_or_comment = line.trim().is_empty() || line.trim_start().starts_with('#');
        let in_block_scalar = block_margin.is_some_and(|margin| indent > margin);
        if is_blank_or_comment || in_block_scalar {
            continue;
        }

        let dashes = line.trim_start().split(' ').take_while(|word| matches!(*word, "-" | "?")).count();
        let opens_block_scalar = brackets == 0 && line.contains(['|', '>']) && BLOCK.is_match(line);
        let dashes_in_margin = if line.contains(':') { dashes } else { dashes.saturating_sub(1) };
        block_margin = opens_block_scalar.then_some(indent + 2 * dashes_in_margin);

        indents.retain(|outer| *outer < indent);
        indents.push(indent);
        let mut deepest = brackets;
        for (place, byte) in line.bytes().enumerate() {
            match byte {
                b'[' | b'{' if brackets > 0 || begins_a_value(&line[..place]) => brackets += 1,
                b']' | b'}' => brackets = brackets.saturating_sub(1),
                _ => {}
            }
            deepest = deepest.max(brackets);
        }
        if indents.len() + dashes + deepest > limits::NESTING {
            return flaw(format!("nested deeper than the limit of {} levels", limits::NESTING));
        }

        if !anchors.is_empty() {
            aliases += ALIAS.captures_iter(line).filter(|found| anchors.contains(&found[1])).count();
        }
        if aliases > limits::ALIASES {
            return flaw(format!("more than the limit of {} aliases", limits::ALIASES));
        }
    }
    Ok(())
}

/// Whether a value begins after this much of a line. A bracket anywhere else is part of a text or a comment.
fn begins_a_value(before: &str) -> bool {
    if !before.is_empty() && !before.ends_with([' ', '\t']) {
        return false;
    }
    match before.split_whitespace().next_back() {
        None | Some("-" | "?" | "---") => true,
        Some(word) => word.ends_with(':') || word.starts_with(['&', '!']),
    }
}

/// Rewords the library's message: the place goes apart, and an unknown key gets its nearest neighbour.
fn explain(error: &serde_yaml::Error, text: &str) -> YamlError {
    static PLACE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r" at line \d+ column \d+").expect("valid"));
    let message = error.to_string();
    let message = PLACE.replace(&message, "");
    let line = error.location().map_or(1, |place| place.line());
    // Both come with text that was pasted from a page or a chat.
    let culprit = text.lines().nth(line - 1).unwrap_or_default();
    let cause = match message.split_once("unknown field ") {
        _ if culprit.starts_with("```") => "this line is a Markdown fence, and no YAML: delete it".into(),
        _ if culprit.contains('\u{a0}') => {
            format!("this line has a no-break space, which YAML takes for text: {message}")
        }
        Some((_, rest)) => {
            let mut names = rest.split('`').skip(1).step_by(2);
            let key = names.next().unwrap_or_default();
            let hint = super::nearest(key, names).map(|near| format!("; did you mean `{near}`?"));
            format!("unknown key `{key}`{}", hint.unwrap_or_default())
        }
        None if message.contains("cannot start any token") => {
            format!("{message} (indent with spaces, not tabs, and quote values that start with a symbol)")
        }
        None if message.contains("mapping values are not allowed") => {
            format!("{message} (quote a value that holds `: `, and check the indentation)")
        }
        None => message.into_owned(),
    };
    YamlError { line, cause: super::one_line(&cause, 300) }
}

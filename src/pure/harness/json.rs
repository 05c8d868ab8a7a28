//! Reads JSON whose shape no CLI guarantees.

use std::borrow::Cow;
use std::sync::LazyLock;

use jiff::Timestamp;
use regex::{Captures, Regex};
use serde_json::{Value, json};

use crate::pure::text;

/// The text at a JSON value, or nothing.
pub fn str_of(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A number, also where a tool that the log went through has quoted it.
pub fn number_of(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.parse().ok())
}

pub fn int_of(value: &Value) -> i64 {
    (number_of(value).unwrap_or_default() as i64).clamp(0, 1 << 40)
}

pub fn ints_of<const N: usize>(object: &Value, names: [&str; N]) -> [i64; N] {
    names.map(|name| int_of(&object[name]))
}

pub fn list_of(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A tool's output, which is a text or a list of parts that may each have one.
pub fn text_of(content: &Value) -> String {
    let parts = list_of(content).iter().filter_map(|part| part["text"].as_str().or(part["content"]["text"].as_str()));
    content.as_str().into_iter().chain(parts).collect::<Vec<_>>().join("\n")
}

/// Lays one set of settings over another, as the CLIs do: lists are joined, and a null says nothing.
pub fn merge(settings: &mut Value, more: Value) {
    match (settings, more) {
        (_, Value::Null) => {}
        (Value::Object(fields), Value::Object(more)) => {
            for (name, value) in more {
                merge(fields.entry(name).or_insert(Value::Null), value);
            }
        }
        (Value::Array(items), Value::Array(more)) => items.extend(more),
        (setting, value) => *setting = value,
    }
}

/// For people to read.
pub fn yaml_of(value: &Value) -> String {
    serde_yaml::to_string(value).unwrap_or_default()
}

/// One JSON object.
pub fn object(line: &str) -> Option<Value> {
    serde_json::from_str(line).ok().filter(Value::is_object)
}

/// A time in seconds since the epoch.
pub fn time_of(value: &Value) -> Option<Timestamp> {
    Timestamp::from_second(value.as_f64()? as i64).ok()
}

/// A percentage that is 100 only when it really is.
pub fn percent(percent: f64) -> u8 {
    // A fraction times 100 may come out just below its whole number.
    (percent + 1e-6).clamp(0.0, 100.0) as u8
}

/// A line without the two flaws that real ones have: escapes that a wrapper printed before it, and half an emoji,
/// which JavaScript writes and serde refuses.
pub fn mend(line: &str) -> Cow<'_, str> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\\\\|\\u(?i:d[89ab]..)\\u(?i:d[c-f]..)|(?<half>\\u(?i:d[89a-f]..))").expect("valid")
    });
    let is_unprinted = |start: &str| text::clean(start).trim_matches(['\u{feff}', ' ', '\t']).is_empty();
    let line = match line.find("{\"") {
        Some(at) if is_unprinted(&line[..at]) => &line[at..],
        _ => line,
    };
    ESCAPE.replace_all(line, |found: &Captures| match found.name("half") {
        Some(_) => char::REPLACEMENT_CHARACTER.to_string(),
        None => found[0].to_owned(),
    })
}

/// A JSON-RPC request.
pub fn call(id: impl Into<Value>, method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id.into(), "method": method, "params": params})
}

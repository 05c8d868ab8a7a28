//! Reads deliverables as paths, without the notes that models write beside them.

use super::fields::{self, Field};
use super::flow;
use super::line::Line;

pub fn read(field: &Field) -> Vec<String> {
    let lines = field.lines();
    let entries: Vec<String> = if lines.iter().any(|line| line.item().is_some()) {
        fields::items(&lines).iter().flat_map(|item| of_item(item)).collect()
    } else if let Some(path) = path_key(&lines) {
        vec![path]
    } else {
        let text = lines.iter().map(|line| flow::scalar(&line.text)).collect::<Vec<_>>().join("\n");
        text.lines().filter(|line| !line.ends_with(':')).flat_map(split_commas).collect()
    };

    let means_nothing = |path: &str| {
        ["", "none", "n/a", "nothing", "null", "no files", "-", "~"]
            .contains(&path.trim_matches(['(', ')', '.']).to_lowercase().as_str())
    };
    entries.iter().map(|entry| without_note(entry)).filter(|path| path == "." || !means_nothing(path)).collect()
}

fn of_item(item: &[Line]) -> Vec<String> {
    let first = item.iter().find(|line| !line.text.is_empty()).map_or("", |line| &line.text);
    match path_key(item) {
        Some(path) => vec![path],
        // A heading over a list of its own.
        None if first.ends_with(':') && !first.contains(['.', '/']) => {
            item.iter().filter_map(Line::item).map(flow::scalar).collect()
        }
        None => vec![flow::scalar(first)],
    }
}

fn path_key(lines: &[Line]) -> Option<String> {
    let mut keys = lines.iter().filter_map(|line| fields::key(&line.text));
    keys.find(|key| matches!(&*key.name, "path" | "file" | "file_path" | "filename")).map(|key| flow::scalar(key.value))
}

/// Splits at commas outside brackets. After `path - note`, only something that looks like a path starts a new entry.
fn split_commas(line: &str) -> Vec<String> {
    let mut entries = vec![String::new()];
    let mut depth = 0_u32;
    let mut in_note = false;
    for (at, c) in line.char_indices() {
        let rest = &line[at..];
        match c {
            '(' | '{' => depth += 1,
            ')' | '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        in_note |= depth == 0 && NOTES.iter().any(|mark| *mark != " (" && rest.starts_with(mark));

        let path_follows = || {
            rest[1..]
                .trim_start()
                .split([' ', ',', ';'])
                .next()
                .is_some_and(|word| word.trim_end_matches('.').contains(['.', '/']))
        };
        let is_separator = matches!(c, ',' | ';') && depth == 0;
        if is_separator && (!in_note || path_follows()) {
            entries.push(String::new());
            in_note = false;
        } else {
            entries.last_mut().expect("starts with one entry").push(c);
        }
    }
    entries.iter().map(|entry| flow::scalar(entry.trim().trim_start_matches("and "))).collect()
}

const NOTES: [&str; 7] = [" - ", " -- ", " – ", " — ", ": ", " (", " # "];

fn without_note(entry: &str) -> String {
    let entry = entry.trim();
    if let Some((_, target)) = entry.strip_prefix('[').and_then(|link| link.split_once("](")) {
        return target.split(')').next().unwrap_or(target).into();
    }

    for opener in ["**`", "`", "**", "\""] {
        let closer: String = opener.chars().rev().collect();
        if let Some((path, _)) = entry.strip_prefix(opener).and_then(|rest| rest.split_once(&closer)) {
            let is_glob = opener == "**" && path.starts_with('/');
            if !is_glob {
                return path.trim_end_matches(':').into();
            }
        }
    }

    // `notes (draft).md` is a name; `notes.md (draft)` has a note.
    let marks = NOTES.iter().filter(|mark| **mark != " (" || entry.trim_end_matches('.').ends_with(')'));
    // `My - Notes.md` is a name too, since only the whole of it looks like one.
    let is_name = |at: &usize| {
        !entry[..*at].contains(['.', '/'])
            && entry[*at..].split_whitespace().count() == 2
            && entry[*at..].starts_with(" - ")
            && entry.trim_end_matches('.').contains('.')
    };
    let end = marks.filter_map(|mark| entry.find(mark)).min().filter(|at| !is_name(at)).unwrap_or(entry.len());
    entry[..end].trim_end_matches([':', ' ']).into()
}

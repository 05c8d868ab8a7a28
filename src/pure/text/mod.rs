//! Text from outside: decoding it, making it safe for a terminal, and fitting it to a width.

mod encoding;
pub mod markdown;
pub mod secrets;
pub mod yaml;

use std::borrow::Cow;

pub use encoding::{decode, escaped, lossy, unmarked_encoding};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

/// Removes escape sequences, control characters and direction overrides. Line breaks and tabs stay.
pub fn clean(text: &str) -> Cow<'_, str> {
    // Nearly all text is printable ASCII, which is quicker to tell by its bytes.
    let is_printable_ascii = text.bytes().fold(true, |all, byte| all & matches!(byte, b' '..=b'~' | b'\n'));
    if is_printable_ascii || !text.contains(is_control) {
        return Cow::Borrowed(text);
    }

    let mut printed = Printed(String::with_capacity(text.len()));
    // A parser for each line, so that a sequence that never ends costs that line only.
    for line in text.split_inclusive('\n') {
        let mut parser = anstyle_parse::Parser::<anstyle_parse::DefaultCharAccumulator>::new();
        for byte in line.trim_end_matches('\n').bytes() {
            parser.advance(&mut printed, byte);
        }
        if line.ends_with('\n') {
            printed.0.push('\n');
        }
    }
    Cow::Owned(printed.0)
}

struct Printed(String);

impl anstyle_parse::Perform for Printed {
    fn print(&mut self, c: char) {
        if !is_control(c) {
            self.0.push(c);
        }
    }

    fn execute(&mut self, byte: u8) {
        if byte == b'\t' {
            self.0.push('\t');
        }
    }
}

pub fn is_control(c: char) -> bool {
    (c.is_control() && c != '\n' && c != '\t')
        || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}')
}

/// Spells out every character that could hide or reorder what a command really says.
pub fn reveal(text: &str) -> String {
    let hidden = |c: char| {
        is_control(c)
            || (c.is_whitespace() && !c.is_ascii())
            || unicode_width::UnicodeWidthChar::width(c) == Some(0)
            || matches!(c, '\u{ad}' | '\u{115f}' | '\u{2800}')
    };
    text.chars().map(|c| if hidden(c) { code_point(c) } else { c.into() }).collect()
}

pub fn code_point(c: char) -> String {
    format!("<U+{:04X}>", c as u32)
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// A file's name on one line, with nothing in it hidden.
pub fn name(path: &str) -> String {
    reveal(path).replace('\n', "<U+000A>").replace('\t', "<U+0009>")
}

/// The text on one line, cut to `width` columns.
pub fn one_line(text: &str, width: usize) -> String {
    let start = clean(head(text.trim_start(), width.saturating_mul(16).max(1024)));
    fit(&start.split_whitespace().collect::<Vec<_>>().join(" "), width)
}

/// Cuts to `width` columns, with an ellipsis where something is missing.
pub fn fit(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.into();
    }

    let mut used = 0;
    let fits = |grapheme: &&str| {
        used += grapheme.width();
        used < width
    };
    let ellipsis = if width > 0 { "…" } else { "" };
    text.graphemes(true).take_while(fits).collect::<String>() + ellipsis
}

/// Cuts or fills to exactly `width` columns.
pub fn pad(text: &str, width: usize) -> String {
    let text = fit(text, width);
    let fill = width.saturating_sub(text.width());
    text + &" ".repeat(fill)
}

/// At most the first `bytes` bytes.
pub fn head(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// At most the last `bytes` bytes.
pub fn tail(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}

/// The text, or past `bytes` its two ends with a line between them that says how much is missing.
pub fn ends(text: &str, bytes: usize) -> Cow<'_, str> {
    if text.len() <= bytes {
        return text.into();
    }
    let missing = size((text.len() - bytes) as u64);
    format!("{}\n({missing} left out)\n{}", head(text, bytes / 2), tail(text, bytes / 2)).into()
}

/// The last `count` lines that say something, cleaned.
pub fn last_lines(text: &str, count: usize) -> String {
    let text = clean(tail(text, 8 << 10));
    let lines: Vec<_> = text.lines().filter(|line| !line.trim().is_empty()).collect();
    lines[lines.len().saturating_sub(count)..].join("\n")
}

/// With `| ` before each line, so that it reads as a quotation and no block in it is a signal.
pub fn quote(text: &str) -> String {
    let text = clean(text);
    let lines: Vec<_> = text.trim_end().lines().map(|line| format!("| {line}").trim_end().to_owned()).collect();
    if lines.is_empty() { "| (nothing)".into() } else { lines.join("\n") }
}

/// The text, with each path in it that lies in `dir` as it is written from there.
pub fn paths_from(dir: &str, text: &str) -> String {
    if dir.len() <= 1 {
        return text.into();
    }
    let is_edge = |letter: Option<char>| letter.is_none_or(|letter| " \n\t\"'`=,;()&|<>".contains(letter));
    let mut shortened = String::new();
    let mut copied = 0;
    for (start, _) in text.match_indices(dir).filter(|(start, _)| is_edge(text[..*start].chars().next_back())) {
        let end = start + dir.len();
        let (replacement, end) = match text[end..].strip_prefix('/') {
            Some(rest) if !is_edge(rest.chars().next()) => ("", end + 1),
            Some(_) => (".", end),
            None if is_edge(text[end..].chars().next()) => (".", end),
            None => continue,
        };
        shortened.extend([&text[copied..start], replacement]);
        copied = end;
    }
    shortened + &text[copied..]
}

/// A few words fit for a branch name.
pub fn slug(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let slug = words.take(4).collect::<Vec<_>>().join("-").to_lowercase();
    if slug.is_empty() { "task".into() } else { head(&slug, 32).trim_end_matches('-').into() }
}

/// `1 task`, `2 tasks`.
pub fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

/// `740 B`, `5.2 MB`.
pub fn size(bytes: u64) -> String {
    match bytes {
        ..1_000 => format!("{bytes} B"),
        1_000..1_000_000 => format!("{} kB", bytes / 1_000),
        1_000_000..1_000_000_000 => format!("{:.1} MB", bytes as f64 / 1e6),
        _ => format!("{:.1} GB", bytes as f64 / 1e9),
    }
}

/// The first twenty of the items, and how many more there are.
pub fn some_of<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    first_of(20, items)
}

/// The same, with the first five.
pub fn a_few_of<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    first_of(5, items)
}

fn first_of<T: ToString>(count: usize, items: impl IntoIterator<Item = T>) -> String {
    let mut items = items.into_iter();
    let shown = list(items.by_ref().take(count));
    match items.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// The items with commas between them.
pub fn list<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// The candidate that `word` was most likely meant to be.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = head(word, 64).to_lowercase();
    candidates.into_iter().max_by_key(|candidate| (strsim::jaro_winkler(&word, candidate) * 1e3) as u32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_sequence_survives_cleaning() {
        for (text, expected) in [
            ("\x1b[31mred\x1b[0m\r\n", "red\n"),
            ("a\x1b]52;c;aGk=\x07b", "ab"),
            ("a\x1b]0;never ends\nnext", "a\nnext"),
            ("a\u{9b}b\u{202e}c\x08\td", "abc\td"),
            ("東京 👩‍💻", "東京 👩‍💻"),
        ] {
            assert_eq!(clean(text), expected);
        }
    }

    #[test]
    fn hidden_characters_are_spelled_out() {
        assert_eq!(reveal("rm\u{200b} \u{202e}x\r\x1b\u{a0}é"), "rm<U+200B> <U+202E>x<U+000D><U+001B><U+00A0>é");
    }

    #[test]
    fn a_path_is_shortened_only_where_it_lies_in_the_folder() {
        for (text, expected) in [
            ("/w/t1/src/a.rs, /w/t1/b.rs", "src/a.rs, b.rs"),
            ("cd '/w/t1' && ls /w/t1/", "cd '.' && ls ./"),
            ("diff /w/t10/a /old/w/t1/a", "diff /w/t10/a /old/w/t1/a"),
        ] {
            assert_eq!(paths_from("/w/t1", text), expected);
        }
    }

    #[test]
    fn wide_characters_are_fitted_by_columns() {
        assert_eq!(pad("東京タワー", 6), "東京… ");
        assert_eq!(fit("abc", 0), "");
    }
}

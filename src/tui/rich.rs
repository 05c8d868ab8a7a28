//! Styled text: Markdown a line at a time, diffs, and wrapping by terminal columns.

use pulldown_cmark::{Event, Parser, Tag};
use ratatui::style::{Modifier, Style};
use ratatui::text::{Line, Span};
use regex::Regex;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::theme::{ACCENT, BAD, BOLD, DIM, GOOD, WARN};
use crate::text;
use crate::view::Entry;

pub fn entry(entry: &Entry) -> Line<'static> {
    let style = match entry {
        Entry::Text { line, code: false } => return markdown(line),
        Entry::Text { .. } | Entry::Turn(_) | Entry::CheckOutput(_) => DIM,
        Entry::Tool(_) | Entry::Check(_) => ACCENT,
        Entry::Notice(_) => WARN,
        Entry::Decision(_) => BOLD,
    };
    Span::styled(entry.to_string(), style).into()
}

/// A whole message.
pub fn prose(message: &str) -> impl Iterator<Item = Line<'static>> {
    let mut in_code = false;
    message.lines().map(move |line| entry(&Entry::text(line, &mut in_code)))
}

fn markdown(line: &str) -> Line<'static> {
    let body = line.trim_start();
    let mut spans = vec![Span::raw(line[..line.len() - body.len()].to_owned())];
    let mut styles = vec![Style::new()];
    for (event, range) in Parser::new(body).into_offset_iter() {
        let style = styles.last().copied().unwrap_or_default();
        match event {
            Event::Start(tag) => {
                match tag {
                    Tag::Item if body[range.clone()].starts_with(char::is_numeric) => {
                        spans.push(Span::raw(format!("{} ", body[range].split(' ').next().unwrap_or_default())))
                    }
                    Tag::Item => spans.push(Span::raw("• ")),
                    Tag::BlockQuote(_) => spans.push(Span::styled("│ ", DIM)),
                    // A link's address matters as much as its words.
                    Tag::Link { .. } | Tag::Image { .. } | Tag::CodeBlock(_) => return Line::raw(line.to_owned()),
                    _ => {}
                }
                styles.push(style.add_modifier(match tag {
                    Tag::Heading { .. } | Tag::Strong => Modifier::BOLD,
                    Tag::Emphasis => Modifier::ITALIC,
                    _ => Modifier::empty(),
                }));
            }
            Event::End(_) => drop(styles.pop()),
            Event::Code(code) => spans.push(Span::styled(code.into_string(), style.patch(ACCENT))),
            Event::Text(words) | Event::Html(words) | Event::InlineHtml(words) => {
                spans.push(Span::styled(words.into_string(), style))
            }
            _ => spans.push(Span::styled(body[range].to_owned(), DIM)),
        }
    }
    if spans.len() == 1 { Line::raw(line.to_owned()) } else { spans.into() }
}

pub fn diff_line(line: &str) -> Line<'static> {
    let style = match line.as_bytes() {
        [b'@', b'@', ..] => ACCENT,
        [b'+', ..] => GOOD,
        [b'-', ..] => BAD,
        _ => Style::new(),
    };
    Span::styled(line.to_owned(), style).into()
}

pub fn highlight(line: Line<'static>, query: Option<&Regex>) -> Line<'static> {
    let Some(query) = query else { return line };
    let mut spans = Vec::new();
    for span in line.spans {
        let mut done = 0;
        for found in query.find_iter(&span.content) {
            spans.push(Span::styled(span.content[done..found.start()].to_owned(), span.style));
            spans.push(Span::styled(found.as_str().to_owned(), span.style.add_modifier(Modifier::REVERSED)));
            done = found.end();
        }
        spans.push(Span::styled(span.content[done..].to_owned(), span.style));
    }
    spans.into()
}

/// Breaks a line at spaces, or anywhere in a word that is too long, and drops nothing but a space at each break.
/// All wrapped text is cleaned here, whoever wrote it.
pub fn wrap(line: Line<'static>, width: usize) -> Vec<Line<'static>> {
    let spans: Vec<_> = line
        .spans
        .iter()
        .map(|span| (text::clean(&span.content).replace('\t', "    "), line.style.patch(span.style)))
        .collect();
    let cells: Vec<(&str, Style)> =
        spans.iter().flat_map(|(words, style)| words.graphemes(true).map(move |cell| (cell, *style))).collect();
    let lead =
        cells.iter().take_while(|(cell, _)| matches!(*cell, " " | "•" | "▸" | "»" | "✓" | "✗" | "·" | "!")).count();
    let (mut rows, mut rest, mut indent) = (Vec::new(), &cells[..], 0);
    loop {
        let mut used = indent;
        let has_room = |(cell, _): &&(&str, Style)| {
            used += cell.width();
            used <= width
        };
        let fits = rest.iter().take_while(has_room).count().max(1).min(rest.len());
        let space = rest[..rest.len().min(fits + 1)]
            .iter()
            .rposition(|(cell, _)| *cell == " ")
            .filter(|at| fits < rest.len() && *at > lead.max(fits / 2));
        let (row, after) = rest.split_at(space.unwrap_or(fits));
        let styled = row
            .chunk_by(|a, b| a.1 == b.1)
            .map(|run| Span::styled(run.iter().map(|(cell, _)| *cell).collect::<String>(), run[0].1));
        rows.push([Span::raw(" ".repeat(indent))].into_iter().chain(styled).collect());
        (rest, indent) = (&after[usize::from(space.is_some())..], lead.min(width / 2));
        if rest.is_empty() {
            return rows;
        }
    }
}

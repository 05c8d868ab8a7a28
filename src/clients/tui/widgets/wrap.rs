//! Styled lines, broken into rows by terminal columns. All wrapped text is cleaned here, whoever wrote it.

use std::ops::Range;

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use crate::pure::text;

type Cell<'a> = (&'a str, Style);

/// Breaks at spaces, or anywhere in a word that is too long, and drops nothing but a space at each break.
pub fn words(line: Line<'static>, width: usize) -> Vec<Line<'static>> {
    let spans = cleaned(line);
    let cells = cells(&spans);
    let is_lead = |(cell, _): &&Cell| matches!(*cell, " " | "•" | "▸" | "▾" | "»" | "✓" | "✗" | "·" | "!");
    let lead = cells.iter().take_while(is_lead).count();

    let mut rows = Vec::new();
    let mut rest = &cells[..];
    let mut indent = 0;
    loop {
        let fits = fitting(rest, width.saturating_sub(indent));
        let last_space = rest[..rest.len().min(fits + 1)].iter().rposition(|(cell, _)| *cell == " ");
        let space = last_space.filter(|at| fits < rest.len() && *at > lead.max(fits / 2));
        let (row, after) = rest.split_at(space.unwrap_or(fits));
        rows.push([Span::raw(" ".repeat(indent))].into_iter().chain(joined(row)).collect());
        rest = &after[usize::from(space.is_some())..];
        indent = lead.min(width / 2);
        if rest.is_empty() {
            return rows;
        }
    }
}

/// Breaks at the edge, and drops nothing.
pub fn code(line: Line<'static>, width: usize) -> Vec<Line<'static>> {
    let spans = cleaned(line);
    let cells = cells(&spans);
    let mut rows = Vec::new();
    let mut rest = &cells[..];
    loop {
        let (row, after) = rest.split_at(fitting(rest, width));
        rows.push(joined(row).collect());
        rest = after;
        if rest.is_empty() {
            return rows;
        }
    }
}

/// Each line of a text, broken at spaces.
pub fn text(text: &str, style: Style, width: usize) -> Vec<Line<'static>> {
    text.lines().flat_map(|line| words(Line::styled(line.to_owned(), style), width)).collect()
}

/// `lead`, with a text beside it whose further rows hang under its first.
pub fn hanging(lead: Span<'static>, words: &str, style: Style, width: usize) -> Vec<Line<'static>> {
    let rows = text(words, style, width.saturating_sub(lead.width()));
    beside(lead, rows)
}

/// Puts `lead` before the first row, and as much space before the others.
pub fn beside(lead: Span<'static>, rows: Vec<Line<'static>>) -> Vec<Line<'static>> {
    let gap = Span::raw(" ".repeat(lead.width()));
    let leads = std::iter::once(lead).chain(std::iter::repeat(gap));
    leads.zip(rows).map(|(lead, row)| [lead].into_iter().chain(row.spans).collect()).collect()
}

/// Puts `bar` before every row.
pub fn barred(bar: &Span<'static>, rows: Vec<Line<'static>>) -> Vec<Line<'static>> {
    rows.into_iter().map(|row| [bar.clone()].into_iter().chain(row.spans).collect()).collect()
}

/// Adds a style to these bytes of a line's text.
pub fn restyle(line: Line<'static>, bytes: Range<usize>, style: Style) -> Line<'static> {
    let mut spans = Vec::new();
    let mut start = 0;
    for span in line.spans {
        let within = |at: usize| span.content.floor_char_boundary(at.saturating_sub(start));
        let from = within(bytes.start);
        let to = within(bytes.end);
        start += span.content.len();
        if from == to {
            spans.push(span);
            continue;
        }
        spans.push(Span::styled(span.content[..from].to_owned(), span.style));
        spans.push(Span::styled(span.content[from..to].to_owned(), span.style.patch(style)));
        spans.push(Span::styled(span.content[to..].to_owned(), span.style));
    }
    Line::from(spans).style(line.style)
}

fn cleaned(line: Line<'static>) -> Vec<(String, Style)> {
    let clean = |span: &Span| (text::clean(&span.content).replace('\t', "    "), line.style.patch(span.style));
    line.spans.iter().map(clean).collect()
}

fn cells(spans: &[(String, Style)]) -> Vec<Cell<'_>> {
    let mut cells = Vec::with_capacity(spans.iter().map(|(words, _)| words.len()).sum());
    for (words, style) in spans {
        if words.is_ascii() {
            cells.extend((0..words.len()).map(|at| (&words[at..=at], *style)));
        } else {
            cells.extend(words.graphemes(true).map(|cell| (cell, *style)));
        }
    }
    cells
}

/// How many fit the width. At least one does, so that wrapping ends.
fn fitting(cells: &[Cell], width: usize) -> usize {
    let mut used = 0;
    let has_room = |(cell, _): &&Cell| {
        used += if cell.len() == 1 { 1 } else { cell.width() };
        used <= width
    };
    cells.iter().take_while(has_room).count().max(1).min(cells.len())
}

fn joined(cells: &[Cell]) -> impl Iterator<Item = Span<'static>> {
    let runs = cells.chunk_by(|a, b| a.1 == b.1);
    runs.map(|run| Span::styled(run.iter().map(|(cell, _)| *cell).collect::<String>(), run[0].1))
}

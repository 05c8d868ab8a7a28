//! A Markdown table, fitted to a width.

use pulldown_cmark::{Event, Options, Parser, Tag};
use ratatui::text::{Line, Span};

use super::inline::inline;
use super::theme::{BOLD, DIM};
use super::wrap;

/// With less room than this for each column, a row is shown as a list of its cells.
const LEAST_COLUMN: usize = 8;
const RULE: &str = " │ ";

type Cells = Vec<Line<'static>>;

/// `None` if the lines are no table.
pub fn rows(source: &str, width: usize) -> Option<Vec<Line<'static>>> {
    let table = parse(source);
    let (head, body) = table.split_first()?;
    let Some(widths) = fit(&table, width) else {
        return Some(body.iter().flat_map(|cells| as_list(head, cells, width)).collect());
    };

    let head: Cells = head.iter().map(|cell| cell.clone().style(BOLD)).collect();
    let rule = widths.iter().map(|width| "─".repeat(*width)).collect::<Vec<_>>().join("─┼─");
    let mut rows = side_by_side(&head, &widths);
    rows.push(Span::styled(rule, DIM).into());
    rows.extend(body.iter().flat_map(|cells| side_by_side(cells, &widths)));
    Some(rows)
}

fn parse(source: &str) -> Vec<Cells> {
    let source = source.lines().map(str::trim).collect::<Vec<_>>().join("\n");
    let mut table: Vec<Cells> = Vec::new();
    for (event, range) in Parser::new_ext(&source, Options::ENABLE_TABLES).into_offset_iter() {
        match (event, table.last_mut()) {
            (Event::Start(Tag::TableHead | Tag::TableRow), _) => table.push(Vec::new()),
            (Event::Start(Tag::TableCell), Some(cells)) => cells.push(cell(source[range].trim())),
            (Event::Start(Tag::Paragraph), _) => return Vec::new(),
            _ => {}
        }
    }
    table
}

/// In a cell, `#` or `-` is neither a heading nor a list.
fn cell(source: &str) -> Line<'static> {
    let source = source.replace("\\|", "|");
    if source.contains(['`', '*']) { inline(&source) } else { source.into() }
}

/// Each column's width, with the widest ones narrowed until all fit.
fn fit(table: &[Cells], width: usize) -> Option<Vec<usize>> {
    let columns = table[0].len();
    let room = (width + 3).checked_sub(3 * columns)?;
    let widest = |column: usize| table.iter().filter_map(|cells| cells.get(column)).map(Line::width).max().unwrap_or(0);
    let wanted: Vec<_> = (0..columns).map(widest).collect();
    let fits = |most: &usize| wanted.iter().map(|wanted| wanted.min(most)).sum::<usize>() <= room;
    let most = (LEAST_COLUMN..=room).rev().find(fits)?;
    Some(wanted.into_iter().map(|wanted| wanted.min(most)).collect())
}

fn side_by_side(cells: &Cells, widths: &[usize]) -> Vec<Line<'static>> {
    let wrapped: Vec<_> = cells.iter().zip(widths).map(|(cell, width)| wrap::words(cell.clone(), *width)).collect();
    let row = |index: usize| {
        let columns = wrapped.iter().zip(widths).flat_map(|(rows, width)| {
            let part = rows.get(index).cloned().unwrap_or_default();
            let fill = " ".repeat(width.saturating_sub(part.width()));
            [Span::styled(RULE, DIM)].into_iter().chain(part.spans).chain([fill.into()])
        });
        columns.skip(1).collect()
    };
    (0..wrapped.iter().map(Vec::len).max().unwrap_or(0)).map(row).collect()
}

fn as_list(head: &Cells, cells: &Cells, width: usize) -> Vec<Line<'static>> {
    let entry = |(name, cell): (&Line, &Line<'static>)| {
        let line = [Span::styled(format!("{name}: "), DIM)].into_iter().chain(cell.spans.clone()).collect();
        wrap::words(line, width.saturating_sub(2))
    };
    wrap::beside("• ".into(), head.iter().zip(cells).flat_map(entry).collect())
}

//! The rows of a file's diff, and how each is drawn.

use std::borrow::Cow;
use std::ops::{Range, RangeInclusive};

use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::Mark;
use crate::clients::tui::widgets::frame::NARROW;
use crate::clients::tui::widgets::theme::{ACCENT, BAD, BOLD, DIM, GOOD, WARN};
use crate::clients::tui::widgets::{page, wrap};
use crate::pure::domain::Comment;
use crate::pure::text;
use crate::pure::view::{DiffLine, EarlierComment, Fate, Piece, Sign};

pub struct SheetRow {
    pub content: RowContent,
    /// How many digits the file's line numbers need.
    pub digits: usize,
}

/// A file may have a hundred thousand, so what is rare and large is boxed.
pub enum RowContent {
    /// What has happened to the file as a whole.
    Remark(String),
    /// Stands for the lines of a generated file.
    Folded,
    /// Stands for unchanged lines, by their numbers in the new version.
    Gap {
        lines: Range<u32>,
        heading: String,
    },
    Code(DiffLine, Vec<Mark>),
    /// Stands above a hunk that no check needs, with these lines of the new version.
    Untested(RangeInclusive<u32>),
    /// `is_astray` if its lines are not shown, so that it has to name and quote them.
    Comment {
        comment: Box<Comment>,
        is_astray: bool,
    },
    Earlier {
        earlier: Box<EarlierComment>,
        is_astray: bool,
    },
}

impl SheetRow {
    pub fn code(&self) -> Option<&DiffLine> {
        if let RowContent::Code(line, _) = &self.content { Some(line) } else { None }
    }

    pub fn comment(&self) -> Option<&Comment> {
        if let RowContent::Comment { comment, .. } = &self.content { Some(comment) } else { None }
    }

    pub fn is_change(&self) -> bool {
        self.code().is_some_and(|line| line.sign != Sign::Same)
    }

    /// Whether it is a comment or a mark, which is no part of the file.
    pub fn is_note(&self) -> bool {
        matches!(self.content, RowContent::Comment { .. } | RowContent::Earlier { .. } | RowContent::Untested(_))
    }

    /// The columns before a line's sign. The first is the cursor's. A narrow pane has room for one number.
    pub fn gutter(&self, width: usize) -> usize {
        if width < NARROW.into() { 2 + self.digits } else { 3 + 2 * self.digits }
    }

    fn numbers(&self, line: &DiffLine, width: usize) -> String {
        let digits = self.digits;
        let old = if line.sign == Sign::Added { String::new() } else { line.old.to_string() };
        let new = if line.sign == Sign::Removed { String::new() } else { line.new.to_string() };
        if width >= NARROW.into() {
            format!(" {old:>digits$} {new:>digits$} ")
        } else if line.sign == Sign::Removed {
            format!(" {old:>digits$} ")
        } else {
            format!(" {new:>digits$} ")
        }
    }

    fn code_rows(&self, line: &DiffLine, marks: &[Mark], width: usize) -> Vec<Line<'static>> {
        let style = match line.sign {
            Sign::Same => Style::new(),
            Sign::Added => GOOD,
            Sign::Removed => BAD,
        };
        let numbers = Span::styled(self.numbers(line, width), if line.sign == Sign::Same { DIM } else { style });
        let rows = wrap::code(styled(line, marks, style), width.saturating_sub(self.gutter(width) + 2));
        let sign = Span::styled(format!("{} ", line.sign.mark()), style.patch(BOLD));
        wrap::beside(numbers, wrap::barred(&sign, rows))
    }

    /// Words that stand where the code does.
    fn aside(&self, bar: Span<'static>, lines: Vec<Line<'static>>, width: usize) -> Vec<Line<'static>> {
        let gutter = self.gutter(width);
        let rows = lines.into_iter().flat_map(|line| wrap::words(line, width.saturating_sub(gutter + 2)));
        wrap::beside(" ".repeat(gutter).into(), wrap::barred(&bar, rows.collect()))
    }
}

impl page::PageItem for SheetRow {
    fn rows(&self, width: usize) -> Vec<Line<'static>> {
        let margin = Span::raw(" ".repeat(self.gutter(width) + 2));
        match &self.content {
            RowContent::Code(line, marks) => self.code_rows(line, marks, width),
            RowContent::Remark(words) => wrap::hanging(margin, words, BOLD, width),
            RowContent::Untested(lines) => {
                let place = match (lines.start(), lines.end()) {
                    (first, last) if first == last => String::new(),
                    (first, last) => format!(" ({first}-{last})"),
                };
                let words = Line::styled(format!("untested: the checks pass without this hunk{place}"), WARN);
                self.aside(Span::styled("? ", WARN), vec![words], width)
            }
            RowContent::Folded => wrap::hanging(margin, "A generated file. Enter shows its lines.", DIM, width),
            RowContent::Gap { lines, heading } => {
                let gutter = self.gutter(width);
                let count = text::count(lines.len(), "line");
                let words = if heading.is_empty() { count } else { format!("{count} · {}", text::reveal(heading)) };
                let words = text::one_line(&words, width.saturating_sub(gutter + 2));
                vec![Span::styled(format!("{:gutter$}⋯ {words}", ""), DIM).into()]
            }
            RowContent::Comment { comment, is_astray } => {
                let lines = comment_lines(Span::styled("you", ACCENT.patch(BOLD)), comment, *is_astray);
                self.aside(Span::styled("┃ ", ACCENT), lines, width)
            }
            RowContent::Earlier { earlier, is_astray } => {
                let style = if earlier.fate == Fate::Unchanged { WARN } else { DIM };
                let lead = Span::styled(format!("earlier ({})", earlier.describe_fate()), style);
                self.aside(Span::styled("┆ ", style), comment_lines(lead, &earlier.comment, *is_astray), width)
            }
        }
    }

    fn plain(&self) -> Cow<'_, str> {
        match &self.content {
            RowContent::Code(line, _) => (&*line.text).into(),
            RowContent::Comment { comment, .. } => (&comment.text).into(),
            RowContent::Earlier { earlier, .. } => (&earlier.comment.text).into(),
            RowContent::Remark(words) => words.into(),
            RowContent::Folded | RowContent::Gap { .. } | RowContent::Untested(_) => "".into(),
        }
    }

    fn takes_cursor(&self) -> bool {
        true
    }
}

/// A line's text with its marks, and with nothing in it hidden.
fn styled(line: &DiffLine, marks: &[Mark], style: Style) -> Line<'static> {
    let mut spans = Vec::new();
    for piece in line.pieces() {
        match piece {
            Piece::Gap(bytes) => spans.push(Span::styled(format!(" … {} more … ", text::size(bytes as u64)), WARN)),
            Piece::Text(Range { start, end }) => {
                let plain = Line::from(Span::styled(line.text[start..end].to_owned(), style));
                let within = |at: usize| at.clamp(start, end) - start;
                let marked = marks.iter().fold(plain, |marked, Mark { bytes, style }| {
                    wrap::restyle(marked, within(bytes.start)..within(bytes.end), *style)
                });
                let mut at = start;
                for span in marked.spans {
                    spans.push(Span::styled(line.spell(at..at + span.content.len()), span.style));
                    at += span.content.len();
                }
            }
        }
    }
    if line.is_unended {
        spans.push(Span::styled("  (no line break)", DIM));
    }
    spans.into()
}

fn comment_lines(lead: Span<'static>, comment: &Comment, is_astray: bool) -> Vec<Line<'static>> {
    let place = match comment.place.lines {
        None => ", on the file".into(),
        Some(lines) if lines.first != lines.last => format!(", on {}-{}", lines.first, lines.last),
        Some(lines) if is_astray => format!(", on line {}", lines.first),
        Some(_) => String::new(),
    };
    let mut words = comment.text.lines().map(String::from);
    let first = vec![lead, Span::styled(format!("{place}: "), DIM), words.next().unwrap_or_default().into()];
    let quote = comment.place.quote.lines().take(if is_astray { 3 } else { 0 });
    let quote = quote.map(|line| Line::styled(format!("  {}", text::reveal(text::head(line, 200))), DIM));
    [first.into()].into_iter().chain(words.map(Line::from)).chain(quote).collect()
}

//! A list that keeps its selected row in view.

use ratatui::Frame;
use ratatui::layout::{Position, Rect};
use ratatui::style::{Color, Modifier, Style};
use ratatui::text::{Line, Span};

use super::frame::{border, footnote};
use super::theme::{KEY, SELECTED};
use crate::pure::text;

pub struct Row<T> {
    pub line: Line<'static>,
    /// What a click on it means.
    pub target: Option<T>,
    pub is_selected: bool,
}

impl<T> Row<T> {
    pub fn inert(line: Line<'static>) -> Row<T> {
        Row { line, target: None, is_selected: false }
    }
}

/// Places on the screen, each with what a click there means.
pub type Targets<T> = Vec<(Rect, T)>;

pub fn draw<T>(frame: &mut Frame, area: Rect, title: &str, is_focused: bool, rows: Vec<Row<T>>) -> Targets<T> {
    let inside = border(frame, area, title, is_focused);
    let height = usize::from(inside.height);
    let selected = rows.iter().position(|row| row.is_selected).unwrap_or(0);
    let first = selected.saturating_sub(height / 2).min(rows.len().saturating_sub(height));
    footnote(frame, area, if rows.len() > first + height { "↓ more" } else { "" });

    let mut targets = Vec::new();
    for (place, row) in inside.rows().zip(rows.into_iter().skip(first)) {
        frame.render_widget(row.line, place);
        if row.is_selected && is_focused {
            frame.buffer_mut().set_style(place, SELECTED.fg(Color::Reset).remove_modifier(Modifier::DIM));
        }
        targets.extend(row.target.map(|target| (place, target)));
    }
    targets
}

pub fn target_at<T: Copy>(targets: &[(Rect, T)], at: Position) -> Option<T> {
    targets.iter().find(|(place, _)| place.contains(at)).map(|(_, target)| *target)
}

pub fn pointer(is_selected: bool) -> Span<'static> {
    Span::styled(if is_selected { "▸" } else { " " }, KEY)
}

/// `lead`, then as much of `words` as fits, then `end` at the right edge.
pub fn line(
    lead: Vec<Span<'static>>,
    words: &str,
    style: Style,
    end: Vec<Span<'static>>,
    width: usize,
) -> Line<'static> {
    let room = width.saturating_sub(lead.iter().chain(&end).map(Span::width).sum());
    let words = Span::styled(text::pad(&text::one_line(words, room), room), style);
    lead.into_iter().chain([words]).chain(end).collect()
}

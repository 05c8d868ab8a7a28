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

/// Where each row was last drawn.
pub struct List<T>(Vec<(Rect, T)>);

impl<T> Default for List<T> {
    fn default() -> List<T> {
        List(Vec::new())
    }
}

impl<T: Copy> List<T> {
    pub fn draw(&mut self, frame: &mut Frame, area: Rect, title: &str, is_focused: bool, rows: Vec<Row<T>>) {
        let block = border(title, is_focused, area);
        let inside = block.inner(area);
        frame.render_widget(block, area);

        let height = usize::from(inside.height);
        let selected = rows.iter().position(|row| row.is_selected).unwrap_or(0);
        let first = selected.saturating_sub(height / 2).min(rows.len().saturating_sub(height));
        footnote(frame, area, if rows.len() > first + height { "↓ more" } else { "" });

        self.0.clear();
        for (place, row) in inside.rows().zip(rows.into_iter().skip(first)) {
            frame.render_widget(row.line, place);
            if row.is_selected && is_focused {
                frame.buffer_mut().set_style(place, SELECTED.fg(Color::Reset).remove_modifier(Modifier::DIM));
            }
            if let Some(target) = row.target {
                self.0.push((place, target));
            }
        }
    }

    pub fn target_at(&self, at: Position) -> Option<T> {
        self.0.iter().find(|(place, _)| place.contains(at)).map(|(_, target)| *target)
    }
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

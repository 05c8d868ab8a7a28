//! Borders, popups, and the strip that names the panes where only one shows.

use ratatui::Frame;
use ratatui::layout::{Constraint, Rect};
use ratatui::style::Modifier;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Borders, Clear, Padding};

use super::theme::{ACCENT, BOLD, DIM, KEY};
use crate::pure::text;

/// Below this many columns, one pane shows at a time.
pub const NARROW: u16 = 60;
/// From this many, panes stand side by side.
pub const WIDE: u16 = 100;

/// The focused border is thick as well as coloured. A pane of one row is only its title.
fn block(title: &str, is_focused: bool, area: Rect) -> Block<'static> {
    let title = format!(" {} ", text::one_line(title, usize::from(area.width).saturating_sub(4)));
    let style = if is_focused { KEY } else { BOLD.remove_modifier(Modifier::DIM) };
    let block = Block::bordered()
        .border_type(if is_focused { BorderType::Thick } else { BorderType::Rounded })
        .border_style(if is_focused { ACCENT } else { DIM });
    if area.height == 1 {
        return block.borders(Borders::TOP).title(Line::from(vec!["─".into(), Span::styled(title, style)]));
    }
    block.title(Span::styled(title, style))
}

/// Draws a border, and gives the room inside it.
pub fn border(frame: &mut Frame, area: Rect, title: &str, is_focused: bool) -> Rect {
    let block = block(title, is_focused, area);
    frame.render_widget(&block, area);
    block.inner(area)
}

/// The same, with a margin for text at either side.
pub fn boxed(frame: &mut Frame, area: Rect, title: &str, is_focused: bool) -> Rect {
    let inside = border(frame, area, title, is_focused);
    Block::new().padding(Padding::horizontal(1)).inner(inside)
}

/// Writes on the lower edge of a border.
pub fn footnote(frame: &mut Frame, area: Rect, note: &str) {
    if note.is_empty() || area.height < 2 || area.width < 6 {
        return;
    }
    let edge = Rect::new(area.x + 1, area.bottom() - 1, area.width - 2, 1);
    let note = format!(" {} ", text::one_line(note, usize::from(edge.width) - 2));
    frame.render_widget(Line::from(Span::styled(note, ACCENT.remove_modifier(Modifier::DIM))).right_aligned(), edge);
}

pub fn popup_width(body: Rect, most: u16) -> u16 {
    if body.width < WIDE { body.width.min(most) } else { (body.width - 6).min(most) }
}

/// Empties an area in the middle of `body`, and dims the rest.
pub fn popup(frame: &mut Frame, body: Rect, width: u16, height: u16) -> Rect {
    let area = body.centered(Constraint::Length(width), Constraint::Length(height));
    frame.buffer_mut().set_style(body, DIM.remove_modifier(Modifier::REVERSED | Modifier::BOLD));
    frame.render_widget(Clear, area);
    area
}

pub fn tab(name: &str, is_shown: bool) -> Span<'static> {
    if is_shown { Span::styled(format!("[{name}]"), KEY) } else { Span::styled(format!(" {name} "), DIM) }
}

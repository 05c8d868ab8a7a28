//! The terminal's own colours and one accent, so that light and dark both work. Colour is never the only cue.

use ratatui::buffer::Buffer;
use ratatui::style::{Color, Modifier, Style};

pub const ACCENT: Style = Style::new().fg(Color::Cyan);
pub const GOOD: Style = Style::new().fg(Color::Green);
pub const WARN: Style = Style::new().fg(Color::Yellow);
pub const BAD: Style = Style::new().fg(Color::Red);
pub const DIM: Style = Style::new().add_modifier(Modifier::DIM);
pub const BOLD: Style = Style::new().add_modifier(Modifier::BOLD);
pub const KEY: Style = ACCENT.add_modifier(Modifier::BOLD);
pub const SELECTED: Style = Style::new().add_modifier(Modifier::REVERSED);
/// A search's match.
pub const FOUND: Style = WARN.add_modifier(Modifier::REVERSED).add_modifier(Modifier::UNDERLINED);
/// The words in which a changed line differs from its other version.
pub const CHANGED: Style = Style::new().add_modifier(Modifier::REVERSED);

// Code. Yellow is faint on a light background and blue on a dark one, and red and green are the diff's.
pub const KEYWORD: Style = Style::new().fg(Color::Magenta);
pub const LITERAL: Style = ACCENT;
pub const COMMENT: Style = Style::new().add_modifier(Modifier::ITALIC);

/// For NO_COLOR.
pub fn bleach(buffer: &mut Buffer) {
    buffer.set_style(buffer.area, Style::new().fg(Color::Reset).bg(Color::Reset));
}

//! Draws a form: one field under the panes, so that the ask stays in view, and several as a popup.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span, Text};
use ratatui::widgets::Clear;
use unicode_width::UnicodeWidthStr;

use super::assist::{Candidates, MOST_CANDIDATES};
use crate::clients::tui::widgets::fields::{Field, Fields, Input};
use crate::clients::tui::widgets::theme::{DIM, KEY, SELECTED};
use crate::clients::tui::widgets::{frame, wrap};
use crate::pure::text;

/// The width of the labels' column.
const LABELS: u16 = 14;
/// A longer text scrolls.
const MOST_ROWS: usize = 8;
/// The cells that are reserved for advice.
const ADVICE: u16 = 230;

pub fn docked_height(fields: &Fields, width: u16) -> u16 {
    2 + height(&fields.all[0], width.saturating_sub(4), MOST_ROWS)
}

pub fn docked(frame: &mut Frame, area: Rect, title: &str, fields: &mut Fields) {
    let inside = frame::boxed(frame, area, title, true);
    input(frame, inside, &mut fields.all[0].input, true);
}

/// Gives the place of the first field.
pub fn popup(frame: &mut Frame, body: Rect, title: &str, fields: &mut Fields, advice: Option<Span>) -> Rect {
    let width = frame::popup_width(body, 96);
    let inner = width.saturating_sub(4 + LABELS);
    let mut heights = vec![height(&fields.all[0], inner, MOST_ROWS).max(3) + 1];
    heights.extend(fields.all[1..].iter().map(|field| height(field, inner, 3)));
    // Advice comes and goes with what is typed, so its room is always there.
    heights.extend([1, if advice.is_some() { ADVICE.div_ceil(width.max(1)) } else { 0 }]);

    let area = frame::popup(frame, body, width, heights.iter().sum::<u16>() + 2);
    let inside = frame::boxed(frame, area, title, true);
    let places = Layout::vertical(heights.into_iter().map(Constraint::Length)).split(inside);
    for (index, field) in fields.all.iter_mut().enumerate() {
        let [label, rest] = Layout::horizontal([Constraint::Length(LABELS), Constraint::Fill(1)]).areas(places[index]);
        let is_focused = index == fields.focus;
        let pointer = if is_focused { '▸' } else { ' ' };
        let style = if is_focused { KEY } else { DIM };
        frame.render_widget(Line::from(Span::styled(format!("{pointer} {}", field.label), style)), label);
        input(frame, rest, &mut field.input, is_focused);
    }

    let advice = advice.unwrap_or_default();
    let rows = wrap::text(&advice.content, advice.style, inside.width.into());
    frame.render_widget(Text::from(rows), places[places.len() - 1]);
    places[0]
}

/// Below the field where there is room, and otherwise above it.
pub fn candidates(frame: &mut Frame, field: Rect, Candidates { title, rows, chosen }: &Candidates) {
    let first = chosen.map_or(0, |chosen| (chosen + 1).saturating_sub(MOST_CANDIDATES));
    let height = rows.len().min(MOST_CANDIDATES) as u16 + 2;
    let fits_below = field.bottom() + height + 2 < frame.area().bottom();
    let y = if fits_below { field.bottom() } else { field.y.saturating_sub(height) };
    let area = Rect { y, height, ..field }.intersection(frame.area());
    frame.render_widget(Clear, area);
    let inside = frame::boxed(frame, area, title, false);
    frame::footnote(frame, area, if rows.len() > first + MOST_CANDIDATES { "↓ more" } else { "" });

    let row = |(index, candidate): (usize, &String)| {
        let is_chosen = Some(index) == *chosen;
        let pointer = if is_chosen { '▸' } else { ' ' };
        let style = if is_chosen { KEY } else { Style::new() };
        let name = text::fit(&text::name(candidate), usize::from(inside.width).saturating_sub(2));
        Line::styled(format!("{pointer} {name}"), style)
    };
    frame.render_widget(rows.iter().enumerate().skip(first).take(MOST_CANDIDATES).map(row).collect::<Text>(), inside);
}

/// It allows a tenth for the room that breaking at words wastes.
fn height(field: &Field, width: u16, most: usize) -> u16 {
    let Input::Text(area) = &field.input else { return 1 };
    let rows = |line: &String| 1 + line.width() * 11 / 10 / usize::from(width.max(1));
    area.lines().iter().take(most).map(rows).sum::<usize>().min(most) as u16
}

fn input(frame: &mut Frame, area: Rect, input: &mut Input, is_focused: bool) {
    if area.is_empty() {
        return;
    }
    match input {
        Input::Text(text) => {
            text.set_cursor_style(if is_focused { SELECTED } else { Style::new() });
            frame.render_widget(&**text, area);
        }
        Input::Choice { options, chosen } => {
            let tabs = options.iter().enumerate().map(|(index, option)| frame::tab(option, index == *chosen));
            let mut tabs: Vec<_> = tabs.collect();
            let shows_chosen =
                |first: &usize| tabs[*first..=*chosen].iter().map(Span::width).sum::<usize>() <= area.width.into();
            let first = (0..*chosen).find(shows_chosen).unwrap_or(*chosen);
            frame.render_widget(tabs.drain(first..).collect::<Line>(), area);
        }
    }
}

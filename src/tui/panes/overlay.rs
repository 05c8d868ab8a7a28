//! What lies over the panes: forms and readers.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span, Text};
use ratatui::widgets::{Clear, Padding};
use ratatui_textarea::TextArea;
use unicode_width::UnicodeWidthStr;

use super::{border, framed};
use crate::submit;
use crate::tui::form::{Field, Form, Purpose};
use crate::tui::model::{Model, Overlay, Reader};
use crate::tui::rich;
use crate::tui::theme::{DIM, KEY, SELECTED};

const LABELS: u16 = 14;

/// Empties `area`, and dims the rest of `body`.
pub fn clear_for(frame: &mut Frame, body: Rect, area: Rect) {
    frame
        .buffer_mut()
        .set_style(body, DIM.remove_modifier(ratatui::style::Modifier::REVERSED | ratatui::style::Modifier::BOLD));
    frame.render_widget(Clear, area);
}

fn rows(area: &TextArea, width: u16, most: usize) -> u16 {
    area.lines()
        .iter()
        .take(most)
        .map(|line| 1 + line.width() * 11 / 10 / usize::from(width.max(1)))
        .sum::<usize>()
        .min(most) as u16
}

/// The answer box sits under the panes, so that the ask stays in view while it is answered.
pub fn docked_height(model: &Model, width: u16) -> u16 {
    match model.overlays.last() {
        Some(Overlay::Form(Form { fields, .. })) if let [(_, Field::Text(area))] = &fields[..] => {
            2 + rows(area, width.saturating_sub(4), 8)
        }
        _ => 0,
    }
}

pub fn answer_box(frame: &mut Frame, area: Rect, form: &mut Form) {
    let block = border(&form.title, true, area.width).padding(Padding::horizontal(1));
    field(frame, block.inner(area), &mut form.fields[0].1, true);
    frame.render_widget(block, area);
}

pub fn form(frame: &mut Frame, body: Rect, form: &mut Form) {
    let width = body.width.saturating_sub(4).min(96);
    let inner = width.saturating_sub(4 + LABELS);
    let hint = (form.purpose == Purpose::NewTask).then(|| match form.value(1).is_empty() {
        true => Some("No agent is installed; `bgsup doctor` says how to get one.".into()),
        false => submit::hint(crate::text::head(&form.value(0), 2000), !form.value(4).is_empty()),
    });
    let hint = rich::wrap(Line::styled(hint.flatten().unwrap_or_default(), DIM), width.saturating_sub(4).into());
    let height = |(index, (_, field)): (usize, &(&str, Field))| match field {
        Field::Text(area) if index == 0 => rows(area, inner, 8).max(3) + 1,
        Field::Text(area) => rows(area, inner, 3),
        Field::Choice { .. } => 1,
    };
    let heights: Vec<u16> = form
        .fields
        .iter()
        .enumerate()
        .map(height)
        .chain([1, if form.purpose == Purpose::NewTask { 2 } else { 0 }])
        .collect();
    let area = body.centered(Constraint::Length(width), Constraint::Length(heights.iter().sum::<u16>() + 2));
    let block = border(&form.title, true, width).padding(Padding::horizontal(1));
    let places = Layout::vertical(heights.into_iter().map(Constraint::Length)).split(block.inner(area));
    clear_for(frame, body, area);
    frame.render_widget(block, area);
    for (index, (name, value)) in form.fields.iter_mut().enumerate() {
        let [label, input] = Layout::horizontal([Constraint::Length(LABELS), Constraint::Fill(1)]).areas(places[index]);
        let focused = index == form.focus;
        frame.render_widget(
            Line::styled(format!("{} {name}", if focused { "▸" } else { " " }), if focused { KEY } else { DIM }),
            label,
        );
        field(frame, input, value, focused);
    }
    frame.render_widget(Text::from(hint), places[places.len() - 1]);
}

fn field(frame: &mut Frame, area: Rect, field: &mut Field, focused: bool) {
    match field {
        _ if area.is_empty() => {}
        Field::Text(text) => {
            text.set_cursor_style(if focused { SELECTED } else { Style::new() });
            frame.render_widget(&**text, area);
        }
        Field::Choice { options, chosen } => {
            let option = |(index, option): (usize, &String)| {
                if index == *chosen {
                    Span::styled(format!("[{option}]"), KEY)
                } else {
                    Span::styled(format!(" {option} "), DIM)
                }
            };
            let mut spans: Vec<_> = options.iter().enumerate().map(option).collect();
            let hidden = (0..*chosen)
                .find(|first| spans[*first..=*chosen].iter().map(Span::width).sum::<usize>() <= area.width.into())
                .unwrap_or(*chosen);
            frame.render_widget(spans.drain(hidden..).collect::<Line>(), area);
        }
    }
}

pub fn reader(frame: &mut Frame, body: Rect, reader: &mut Reader) {
    let width = body.width.saturating_sub(6).min(84);
    let snug = reader.confirm.as_ref().map(|_| reader.page.height(width.saturating_sub(4), body.height) + 2);
    let area = snug.map_or(body, |height| body.centered(Constraint::Length(width), Constraint::Length(height)));
    clear_for(frame, body, area);
    framed(frame, area, border(&reader.title, true, area.width), &mut reader.page, |page| {
        if page.has_more_below() { " ↓ more " } else { "" }
    });
}

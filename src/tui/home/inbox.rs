//! The inbox: a row for each ask.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use crate::domain::{AskId, Verdict};
use crate::tui::model::Model;
use crate::tui::widgets::list::{self, List, Row};
use crate::tui::widgets::theme::{ACCENT, BAD, DIM};

pub fn draw(list: &mut List<AskId>, frame: &mut Frame, area: Rect, model: &Model, is_focused: bool) {
    let width = usize::from(area.width.saturating_sub(2));
    let labels = model.inbox().map(|ask| ask.label().len()).max().unwrap_or(0);
    let ids = model.inbox().map(|ask| ask.task.to_string().len()).max().unwrap_or(0);
    let mut rows = Vec::new();
    for ask in model.inbox() {
        let is_selected = Some(ask.id) == model.selection.ask;
        let style = if ask.cause.is_some() || ask.verdict == Some(Verdict::Contradicted) { BAD } else { ACCENT };
        let lead = vec![
            list::pointer(is_selected),
            Span::styled(format!("{:<labels$} ", ask.label()), style),
            Span::styled(format!("{:<ids$} ", ask.task), DIM),
        ];
        let age = vec![Span::styled(format!(" {} ", model.age(ask.raised)), DIM)];
        let line = list::line(lead, &ask.summary, Style::new(), age, width);
        rows.push(Row { line, target: Some(ask.id), is_selected });
    }

    let title = match rows.len() {
        0 if area.height == 1 => "Inbox · Nothing needs you".into(),
        0 => "Inbox".into(),
        count => format!("Inbox · {count}"),
    };
    if rows.is_empty() {
        rows.push(Row::inert(Line::styled(" Nothing needs you.", DIM)));
    }
    list.draw(frame, area, &title, is_focused, rows);
}

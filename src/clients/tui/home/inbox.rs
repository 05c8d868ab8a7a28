//! The inbox: a row for each ask.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use crate::clients::tui::model::{In, Model, ProjectModel};
use crate::clients::tui::widgets::list::{self, Row, Targets};
use crate::clients::tui::widgets::theme::{ACCENT, BAD, DIM, WARN};
use crate::pure::domain::{AskId, TaskId, Verdict};
use crate::pure::text;

pub fn draw(frame: &mut Frame, area: Rect, model: &Model, is_focused: bool) -> Targets<In<AskId>> {
    let asks = model.asks();
    let width = usize::from(area.width.saturating_sub(2));
    let names: Vec<_> =
        asks.iter().map(|(project, ask)| task_name(model, project, ask.own_task(), width / 3)).collect();
    let labels = asks.iter().map(|(_, ask)| ask.label().len()).max().unwrap_or(0);
    let ids = names.iter().map(|name| name.width()).max().unwrap_or(0);

    let mut rows = Vec::new();
    for ((project, ask), name) in asks.into_iter().zip(names) {
        let target = Some(In(project.id, ask.id));
        let is_selected = target == model.selected_ask();
        let is_out_of_reach = model.is_out_of_reach(project);
        let is_contradicted = ask.verdict == Some(Verdict::Contradicted);
        let is_trouble = ask.cause.is_some() || is_contradicted;
        let style = if is_out_of_reach {
            DIM
        } else if is_trouble {
            BAD
        } else {
            ACCENT
        };
        let end = if is_out_of_reach { "out of reach".into() } else { model.age(ask.raised) };
        let mut lead = vec![
            list::pointer(is_selected),
            Span::styled(format!("{:<labels$} ", ask.label()), style),
            Span::styled(text::pad(&name, ids + 1), DIM),
        ];
        if is_contradicted {
            lead.push(Span::styled("✗ ", style));
        } else if ask.prospects.as_ref().is_some_and(|prospects| !prospects.warnings.is_empty()) {
            lead.push(Span::styled("! ", WARN));
        }
        let line = list::line(lead, &ask.summary, Style::new(), vec![Span::styled(format!(" {end} "), DIM)], width);
        rows.push(Row { line, target, is_selected });
    }

    let nothing = match model.waiting_elsewhere() {
        0 if model.unreached.is_empty() => "Nothing needs you".into(),
        0 => "Nothing within reach needs you".into(),
        count => format!("Nothing here; {count} elsewhere (w)"),
    };
    let title = match rows.len() {
        0 if area.height == 1 => format!("Inbox · {nothing}"),
        0 => "Inbox".into(),
        count => format!("Inbox · {count}"),
    };
    if rows.is_empty() {
        rows.push(Row::inert(Line::styled(format!(" {nothing}."), DIM)));
    }
    list::draw(frame, area, &title, is_focused, rows)
}

/// A long project name gives way, and the id does not.
fn task_name(model: &Model, project: &ProjectModel, task: Option<TaskId>, room: usize) -> String {
    let project = model.shows_all.then(|| text::one_line(project.name(), room.saturating_sub(4)));
    project.into_iter().chain(task.map(String::from)).collect::<Vec<_>>().join("/")
}

//! The inbox: a row for each ask, with its title, the fact that matters most, and its size or its kind.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use crate::clients::tui::card;
use crate::clients::tui::model::{In, Model, ProjectModel};
use crate::clients::tui::widgets::list::{self, Row, Targets};
use crate::clients::tui::widgets::theme::{ACCENT, BAD, DIM, KEY, WARN};
use crate::pure::domain::{AskId, Cause, TaskId, Verdict};
use crate::pure::text;
use crate::pure::view::{AskView, Size};

/// Below this width, an ask takes two lines.
const ONE_LINE: u16 = 72;

/// What a row says.
struct Cells<'a> {
    id: In<AskId>,
    ask: &'a AskView,
    is_out_of_reach: bool,
    name: String,
    fact: String,
    end: String,
}

/// The widths that all rows share.
struct Columns {
    name: usize,
    title: usize,
    end: usize,
    all: usize,
}

pub fn lines_for_each(width: u16) -> u16 {
    if width < ONE_LINE { 2 } else { 1 }
}

pub fn draw(frame: &mut Frame, area: Rect, model: &Model, is_focused: bool) -> Targets<In<AskId>> {
    let width = usize::from(area.width.saturating_sub(2));
    let cells: Vec<_> = model.asks().into_iter().map(|(project, ask)| Cells::of(project, ask, model, width)).collect();
    let columns = Columns::of(&cells, width);

    let mut rows = Vec::new();
    for cells in &cells {
        let target = Some(cells.id);
        let is_selected = target == model.selected_ask();
        let lead = cells.lead(is_selected, model.inbox.marked.contains(&cells.id), &columns);
        if lines_for_each(area.width) == 1 {
            rows.push(Row { line: cells.one_line(lead, &columns), target, is_selected });
        } else {
            let [first, second] = cells.two_lines(lead, &columns);
            rows.extend([Row { line: first, target, is_selected }, Row { line: second, target, is_selected: false }]);
        }
    }

    let nothing = match model.waiting_elsewhere() {
        0 if model.unreached.is_empty() => "Nothing needs you".into(),
        0 => "Nothing within reach needs you".into(),
        count => format!("Nothing here; {count} elsewhere (w)"),
    };
    let title = match (cells.len(), model.marked().len()) {
        (0, _) if area.height == 1 => format!("Inbox · {nothing}"),
        (0, _) => "Inbox".into(),
        (count, 0) => format!("Inbox · {count}"),
        (count, marked) => format!("Inbox · {count} · {marked} marked"),
    };
    if rows.is_empty() {
        rows.push(Row::inert(Line::styled(format!(" {nothing}."), DIM)));
    }
    list::draw(frame, area, &title, is_focused, rows)
}

impl Columns {
    /// The title and the fact share what the others leave, as two to three unless one of them spares some.
    fn of(cells: &[Cells], all: usize) -> Columns {
        let widest = |width: fn(&Cells) -> usize| cells.iter().map(width).max().unwrap_or(0);
        let (name, end) = (widest(|cells| cells.name.width()), widest(|cells| cells.end.width()));
        let room = all.saturating_sub(name + end + 9);
        let spared = room.saturating_sub(widest(|cells| cells.fact.width()));
        Columns { name, title: widest(|cells| cells.ask.row.title.width()).min(spared.max(room * 2 / 5)), end, all }
    }
}

impl<'a> Cells<'a> {
    fn of(project: &ProjectModel, ask: &'a AskView, model: &Model, width: usize) -> Cells<'a> {
        let is_out_of_reach = model.is_out_of_reach(project);
        let silence = project.silence(ask.task, model.now).filter(|_| ask.cause == Some(Cause::Stalled));
        let end = match (ask.urgency.waiting.0, ask.row.size) {
            _ if is_out_of_reach => "out of reach".into(),
            (_, Some(Size { files, added, removed })) => format!("{} +{added} -{removed}", text::count(files, "file")),
            (waiting @ 1.., None) => format!("holds up {waiting}"),
            (0, None) => ask.label_in_words(),
        };
        Cells {
            id: In(project.id, ask.id),
            ask,
            is_out_of_reach,
            name: task_name(model, project, ask.own_task(), width / 5),
            fact: silence.unwrap_or_else(|| ask.row.fact.clone()),
            end,
        }
    }

    fn lead(&self, is_selected: bool, is_marked: bool, columns: &Columns) -> Vec<Span<'static>> {
        let mark = card::mark(self.ask);
        vec![
            list::pointer(is_selected),
            Span::styled(if is_marked { "•" } else { " " }, KEY),
            if self.is_out_of_reach { mark.style(DIM) } else { mark },
            Span::styled(format!(" {} ", text::pad(&self.name, columns.name)), DIM),
        ]
    }

    fn fact_style(&self) -> Style {
        match self.ask.verdict {
            _ if self.is_out_of_reach || self.ask.row.is_plain => DIM,
            Some(Verdict::Contradicted) => BAD,
            Some(_) if self.ask.needs_own_decision() => WARN,
            Some(_) => Style::new(),
            None => ACCENT,
        }
    }

    fn one_line(&self, mut lead: Vec<Span<'static>>, columns: &Columns) -> Line<'static> {
        lead.push(text::pad(&text::one_line(&self.ask.row.title, columns.title), columns.title + 2).into());
        let end = Span::styled(format!(" {:>width$} ", self.end, width = columns.end), DIM);
        list::line(lead, &self.fact, self.fact_style(), vec![end], columns.all)
    }

    fn two_lines(&self, lead: Vec<Span<'static>>, columns: &Columns) -> [Line<'static>; 2] {
        let end = Span::styled(format!(" {} ", self.end), DIM);
        [
            list::line(lead, &self.ask.row.title, Style::new(), Vec::new(), columns.all),
            list::line(vec!["    ".into()], &self.fact, self.fact_style(), vec![end], columns.all),
        ]
    }
}

/// A long project name gives way, and the id does not.
fn task_name(model: &Model, project: &ProjectModel, task: Option<TaskId>, room: usize) -> String {
    let project = model.shows_all.then(|| text::one_line(project.name(), room.saturating_sub(4).max(8)));
    project.into_iter().chain(task.map(String::from)).collect::<Vec<_>>().join("/")
}

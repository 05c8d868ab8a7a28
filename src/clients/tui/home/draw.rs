//! Draws the panes.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span, Text};

use super::layout::{self, Areas, Needs};
use super::{Home, Pane, inbox};
use crate::clients::tui::model::Model;
use crate::clients::tui::widgets::frame::{self, NARROW};
use crate::clients::tui::widgets::theme::{BOLD, DIM, KEY};
use crate::clients::tui::widgets::wrap;

/// With more than these, a narrow screen opens on their list, and not on the first.
const FEW_ASKS: usize = 3;

impl Home {
    pub(super) fn draw_panes(&mut self, frame: &mut Frame, body: Rect, model: &Model) {
        self.notice_project(model);
        self.is_narrow = body.width < NARROW;
        let is_ask_new = std::mem::take(&mut self.is_ask_new);
        if self.is_single() && self.focus == Pane::Inbox {
            match model.shown_ask() {
                Some(_) if is_ask_new && (self.has_drawn || model.asks().len() <= FEW_ASKS) => self.focus = Pane::Ask,
                None if !model.has_tasks() || model.replay.is_some() => self.focus = Pane::Output,
                _ => {}
            }
        }
        self.has_drawn = true;
        self.areas = self.arrange(body, model);

        let areas = &self.areas;
        let focus = self.focus;
        self.ask_rows = inbox::draw(frame, areas.inbox, model, focus == Pane::Inbox);
        self.task_rows = self.tasks.draw(frame, areas.tasks, model, focus == Pane::Tasks);
        self.draw_output(frame, model);
        self.draw_tabs(frame, model);

        if self.shows_proposal(model) {
            self.areas.ask = frame::popup(frame, body, body.width, body.height);
        } else if self.shows_popup(model) {
            let width = frame::popup_width(body, 84);
            let height = self.card.measure(model, width).map_or(0, |heights| heights.full);
            self.areas.ask = frame::popup(frame, body, width, height);
        }
        if !self.areas.ask.is_empty() {
            self.card.draw(frame, self.areas.ask, model, focus == Pane::Ask || self.shows_popup(model));
        }
    }

    fn arrange(&mut self, body: Rect, model: &Model) -> Areas {
        if self.is_single() {
            return Areas::single(body, self.focus);
        }
        let needs = Needs {
            focus: self.focus,
            asks: model.asks().len().min(1000) as u16,
            is_review: model.shown_ask().is_some_and(|ask| ask.verdict.is_some()),
            task_rows: self.tasks.row_count(model, body),
            card: if self.shows_popup(model) { None } else { self.card.measure(model, layout::main_width(body)) },
        };
        Areas::together(body, &needs)
    }

    fn draw_output(&mut self, frame: &mut Frame, model: &Model) {
        let area = self.areas.output;
        let is_focused = self.focus == Pane::Output;
        if !model.has_tasks() && model.replay.is_none() {
            return welcome(frame, area);
        }
        let title =
            model.shown_task().map(|task| format!(" · {} {} · {}", model.name_of(task.id), task.agent, task.title));
        self.output.draw(frame, area, &format!("Output{}", title.unwrap_or_default()), is_focused, model.shown_ask());
    }

    fn draw_tabs(&mut self, frame: &mut Frame, model: &Model) {
        let mut rest = self.areas.tabs;
        self.tabs.clear();
        for pane in Pane::present(model) {
            let name = match (pane, model.asks().len()) {
                (Pane::Inbox, asks @ 1..) => format!("Inbox {asks}"),
                _ => format!("{pane:?}"),
            };
            let tab = frame::tab(&name, pane == self.focus);
            let width = (tab.width() as u16 + 1).min(rest.width);
            self.tabs.push((Rect { width, ..rest }, pane));
            frame.render_widget(Line::from(vec![" ".into(), tab]), rest);
            rest = Rect { x: rest.x + width, width: rest.width - width, ..rest };
        }
        let way_on = if self.is_zoomed { "z back " } else { "Tab " };
        if usize::from(rest.width) > way_on.len() {
            frame.render_widget(Line::from(Span::styled(way_on, DIM)).right_aligned(), rest);
        }
    }
}

fn welcome(frame: &mut Frame, area: Rect) {
    let inside = frame::boxed(frame, area, "Welcome", false);
    let step = |key: &str, what: &'static str| Line::from(vec![Span::styled(format!("  {key}  "), KEY), what.into()]);
    let mut lines = vec![
        Line::default(),
        Line::styled("Nothing is running yet.", BOLD),
        Line::default(),
        step("N", "start a task"),
        step("?", "see every key, and your agents"),
        Line::default(),
    ];
    let about = "An agent works in a worktree of its own. When it needs you, an ask appears in the inbox. \
                 For a tour, run `bgsup demo`.";
    lines.extend(wrap::text(about, DIM, inside.width.into()));
    frame.render_widget(Text::from(lines), inside);
}

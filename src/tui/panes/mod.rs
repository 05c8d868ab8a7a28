//! Draws the model: the layout here, and one file for each part of the screen.

mod ask;
mod bars;
mod lists;
mod overlay;
pub mod readers;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Padding};

use super::model::{Model, Overlay, Pane};
use super::page::Page;
use super::theme::{ACCENT, BOLD, DIM, KEY};
use crate::domain::units;
use crate::text;

pub fn draw(frame: &mut Frame, model: &mut Model) {
    let whole = frame.area();
    let (notices, docked) = (bars::notices(model, whole.width), overlay::docked_height(model, whole.width));
    let heights = [
        Constraint::Length(1),
        Constraint::Fill(1),
        Constraint::Length(docked),
        Constraint::Length(notices.len() as u16),
        Constraint::Length(1),
    ];
    let [header, body, dock, notice_area, footer] = Layout::vertical(heights).areas(whole);
    model.areas.clear();
    model.rows.clear();
    bars::header(frame, header, model);
    let left = if whole.width < 60 { 0 } else { (whole.width * 2 / 5).clamp(34, 76) };
    let [lists, main] = Layout::horizontal([Constraint::Length(left), Constraint::Fill(1)]).areas(body);
    let inbox_height = (model.inbox().count().max(1) as u16).saturating_add(2).min(lists.height / 2);
    let [inbox, tasks] = Layout::vertical([Constraint::Length(inbox_height), Constraint::Fill(1)]).areas(lists);
    lists::inbox(frame, inbox, model);
    lists::tasks(frame, tasks, model);
    let popup = model.shows_popup();
    // The output keeps a few rows, unless the ask needs them or has the focus.
    let most = if model.focus == Pane::Output {
        main.height / 3
    } else {
        main.height.saturating_sub(if main.height > 30 { 8 } else { 0 })
    };
    let wanted = if popup { 0 } else { ask::height(model, main.width, most) };
    let [card, rest] = Layout::vertical([
        Constraint::Length(if wanted + 3 > main.height { main.height } else { wanted }),
        Constraint::Fill(1),
    ])
    .areas(main);
    output(frame, rest, model);
    if popup {
        let width = body.width.saturating_sub(6).min(84);
        let area = body.centered(Constraint::Length(width), Constraint::Length(ask::height(model, width, body.height)));
        overlay::clear_for(frame, body, area);
        ask::draw(frame, area, model, true);
    } else {
        ask::draw(frame, card, model, model.focus == Pane::Ask);
    }
    for layer in &mut model.overlays {
        match layer {
            Overlay::Form(form) if form.fields.len() == 1 => overlay::answer_box(frame, dock, form),
            Overlay::Form(form) => overlay::form(frame, body, form),
            Overlay::Reader(reader) => overlay::reader(frame, body, reader),
        }
    }
    frame.render_widget(ratatui::text::Text::from(notices), notice_area);
    bars::footer(frame, footer, model);
}

/// A pane's border. The focused one is thick as well as coloured.
fn border(title: &str, focused: bool, width: u16) -> Block<'static> {
    let title = Span::styled(
        format!(" {} ", text::one_line(title, usize::from(width).saturating_sub(4))),
        if focused { KEY } else { BOLD.remove_modifier(ratatui::style::Modifier::DIM) },
    );
    Block::bordered()
        .border_type(if focused { BorderType::Thick } else { BorderType::Rounded })
        .border_style(if focused { ACCENT } else { DIM })
        .title(title)
}

/// Draws a page inside a border, with a note on the border's lower edge.
fn framed<T: super::page::Item>(
    frame: &mut Frame,
    area: Rect,
    block: Block,
    page: &mut Page<T>,
    note: impl FnOnce(&Page<T>) -> &'static str,
) {
    let block = block.padding(Padding::horizontal(1));
    page.draw(block.inner(area), frame.buffer_mut());
    frame.render_widget(block.title_bottom(Line::styled(note(page), KEY).right_aligned()), area);
}

fn output(frame: &mut Frame, area: Rect, model: &mut Model) {
    model.areas.insert(Pane::Output, area);
    let Some(task) = model.shown_task() else {
        let step = |key: &'static str, what: &'static str| {
            Line::from(vec![Span::styled(format!("  {key}  "), KEY), Span::raw(what)])
        };
        let lines = [
            Line::default(),
            Line::styled("Nothing is running yet.", BOLD),
            Line::default(),
            step("N", "start a task"),
            step("?", "see your agents, and every key"),
            Line::default(),
        ];
        let about = Line::styled(
            "An agent works in a worktree of its own. When it needs you, an ask appears in the inbox. For a tour, run `bgsup demo`.",
            DIM,
        );
        return framed(
            frame,
            area,
            border("Welcome", false, area.width),
            &mut Page::from_top(lines.into_iter().chain([about]).collect()),
            |_| "",
        );
    };
    let block = border(
        &format!("Output · {} {} · {}", task.id, task.agent, task.title),
        model.focus == Pane::Output,
        area.width,
    );
    framed(
        frame,
        area,
        block,
        &mut model.output,
        |page| if page.is_following() { "" } else { " scrolled · G follows " },
    );
}

/// How long ago, in one unit.
fn age(model: &Model, since: jiff::Timestamp) -> String {
    units::show_interval(since, model.now).split(' ').next().unwrap_or_default().into()
}

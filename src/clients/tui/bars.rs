//! The top line, the status line, and the footer with the keys that apply now.

use std::cmp::Reverse;
use std::collections::HashSet;

use indexmap::IndexMap;
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span, Text};

use super::keys::Hint;
use super::message::Flash;
use super::model::{Model, Repeated};
use super::widgets::frame::NARROW;
use super::widgets::theme::{ACCENT, BAD, BOLD, DIM, KEY, WARN};
use super::widgets::wrap;
use crate::pure::domain::{Measure, Scope, TaskState, Usage};
use crate::pure::text;
use crate::pure::view::{Board, WindowView};

const MOST_NOTICES: usize = 4;

pub fn header(frame: &mut Frame, area: Rect, model: &Model) {
    let project = text::one_line(model.title(), usize::from(area.width / 4).min(20));
    let mut left = Line::from(vec![Span::styled(" bgsup ", KEY), Span::styled(format!(" {project}  "), BOLD)]);
    left.extend(counts(model));

    // Where room is short, the windows but the fullest go first, and then spending. Warnings stay longest.
    let mut spans = windows(model);
    spans.insert(spans.len().min(1), spending(model));
    spans.sort_by_key(|span| span.style != WARN);

    let mut right = Line::default();
    for span in spans {
        if left.width() + right.width() + span.width() <= area.width.into() {
            right.spans.insert(0, span);
        }
    }
    frame.render_widget(right.right_aligned(), area);
    frame.render_widget(left, area);
}

fn boards(model: &Model) -> impl Iterator<Item = &Board> {
    model.shown().into_iter().map(|project| &project.board)
}

/// Whether there is anything for `!` to stop.
pub fn is_busy(model: &Model) -> bool {
    let is_running = |board: &Board| !board.held && board.tasks.iter().any(|task| task.state == TaskState::Running);
    model.replay.is_none() && boards(model).any(is_running)
}

fn counts(model: &Model) -> Vec<Span<'static>> {
    if let Some(progress) = &model.replay {
        return vec![progress.clone().into()];
    }
    let count = |state| model.shown().iter().map(|project| project.count(state)).sum::<usize>();
    let figure =
        |number: usize, what: &str, style| (number > 0).then(|| Span::styled(format!("{number} {what}"), style));
    let asks = model.needs_human();
    let is_stopped = boards(model).any(|board| board.held) && boards(model).all(|board| board.held || !board.is_awake);

    let mut spans = Vec::new();
    if is_stopped {
        spans.push(Span::styled("STOPPED", BAD.patch(BOLD)));
    } else {
        spans.extend(figure(asks, if asks == 1 { "needs you" } else { "need you" }, KEY));
        spans.extend(figure(model.landed(), "landed", Style::new()));
        spans.extend(figure(count(TaskState::Running), "running", Style::new()));
        spans.extend(figure(count(TaskState::Queued), "queued", Style::new()));
    }
    spans.extend(figure(model.waiting_elsewhere(), "elsewhere", KEY));
    if !model.shows_all && !model.unreached.is_empty() {
        spans.push(Span::styled(format!("{} out of reach", text::some_of(model.unreached.keys())), DIM));
    }
    spans.into_iter().flat_map(|span| [Span::styled(" · ", DIM), span]).skip(1).collect()
}

/// The fullest of each account's, and the fullest of those first.
fn windows(model: &Model) -> Vec<Span<'static>> {
    let mut views: Vec<_> =
        boards(model).flat_map(|board| &board.windows).filter(|view| view.window.resets_at > model.now).collect();
    views.sort_by_key(|view| Reverse(view.window.used_percent));
    let mut accounts = HashSet::new();
    views.retain(|view| accounts.insert(&view.account));
    let span = |view: &WindowView| match view.brief(model.now) {
        brief if view.is_low() => Span::styled(format!(" ! {brief} "), WARN),
        brief => format!(" {brief} ").into(),
    };
    views.into_iter().map(span).collect()
}

/// Against the cap that matters most, if there is one.
fn spending(model: &Model) -> Span<'static> {
    let today = if model.replay.is_some() { "" } else { " today" };
    let list = if boards(model).any(|board| board.has_list_prices) { " list price" } else { "" };
    let board = &model.project.board;
    let low = board.agents.iter().flat_map(|agent| &agent.balances).filter(|balance| balance.is_low());
    let tightest = low.chain(&board.balances).max_by_key(|balance| (balance.is_low(), balance.measure == Measure::Usd));
    // A cap binds one project.
    let cap = if model.shows_all { None } else { tightest };
    let Some(cap) = cap else {
        let spent: Usage = boards(model).map(|board| board.today).sum();
        return match spent.show_cost() {
            Some(cost) => format!(" {cost}{list}{today} ").into(),
            None => format!(" {} tokens{today} ", spent.show_tokens()).into(),
        };
    };

    let whose = if let Scope::Agent(agent) = &cap.scope { format!("{agent} ") } else { String::new() };
    let list = if cap.measure == Measure::Usd { list } else { "" };
    let spent = format!("{whose}{} of {}{list}{today} ", cap.measure.figure(cap.spent), cap.measure.show(cap.cap));
    if cap.is_low() { Span::styled(format!(" ! {spent}"), WARN) } else { format!(" {spent}").into() }
}

pub fn notices(model: &Model, width: u16) -> Vec<Line<'static>> {
    let flash = model.flash.iter().map(|flash| match flash {
        Flash::Info(words) => (format!(" {words}"), Style::new()),
        Flash::Error(words) => (format!(" ! {words}"), BAD),
    });
    let standing = standing_notices(model).into_iter().map(|notice| (format!(" ! {notice}"), WARN));
    let offer = model.offered().map(|Repeated { task, text, .. }| {
        let text = text::one_line(text, 40);
        (format!(" You told {task} much the same. Ctrl-R remembers “{text}” for the project."), ACCENT)
    });
    let lines = standing.chain(offer).chain(flash).flat_map(|(words, style)| {
        wrap::words(Line::styled(text::head(&words, 1000).replace('\n', " "), style), width.into()).into_iter().take(3)
    });
    // The row is always there, so that a message does not move the panes.
    let lines: Vec<_> = lines.collect();
    if lines.is_empty() { vec![Line::default()] } else { lines }
}

/// Projects that have the same to say share a line.
fn standing_notices(model: &Model) -> Vec<String> {
    let mut sayers = IndexMap::<&String, Vec<&str>>::new();
    for project in model.shown().into_iter().filter(|project| !model.is_out_of_reach(project)) {
        // Nothing can be done about those of a project whose folder is gone.
        let notices = if project.is_gone { &[][..] } else { &project.board.notices };
        for notice in project.offline.iter().chain(notices) {
            sayers.entry(notice).or_default().push(project.name());
        }
    }

    let machines =
        model.unreached.iter().filter(|(machine, _)| model.shows_machine(machine)).map(|(_, trouble)| trouble.clone());
    let projects = sayers.into_iter().map(|(notice, names)| {
        if model.shows_all { format!("{}: {notice}", text::some_of(names)) } else { notice.clone() }
    });
    machines.chain(projects).take(MOST_NOTICES).collect()
}

pub fn layout_warning(frame: &mut Frame, area: Rect, letter: char) {
    frame.render_widget(Line::styled(format!(" `{letter}` is no key: switch to a Latin layout."), WARN), area);
}

pub fn footer_height(width: u16) -> u16 {
    if width < NARROW { 2 } else { 1 }
}

pub fn footer(frame: &mut Frame, area: Rect, mut hints: Vec<Hint>, is_lit: bool) {
    let style = if is_lit { KEY } else { DIM };
    // The first four keys matter most, and then the last two. The help leads to all the others, so it always stays.
    while hints.len() > 1 && in_rows(&hints, area.width, style).len() > area.height.into() {
        let last = hints.iter().rposition(|hint| hint.keys != "?").unwrap_or(0);
        hints.remove(if hints.len() > 6 { hints.len() - 3 } else { last });
    }
    let rows = in_rows(&hints, area.width, style);
    let spare = area.height.saturating_sub(rows.len() as u16);
    frame.render_widget(Text::from(rows), Rect { y: area.y + spare, height: area.height - spare, ..area });
}

fn in_rows(hints: &[Hint], width: u16, key_style: Style) -> Vec<Line<'static>> {
    let mut rows: Vec<Line> = Vec::new();
    for Hint { keys, what } in hints {
        let hint =
            Line::from(vec![Span::styled(format!(" {keys}"), key_style), format!(" {} ", text::clean(what)).into()]);
        match rows.last_mut() {
            Some(row) if row.width() + hint.width() <= width.into() => row.extend(hint),
            _ => rows.push(hint),
        }
    }
    rows
}

#[test]
fn a_footer_that_is_too_narrow_keeps_its_first_keys_and_the_help() {
    let hint = |keys: &str| Hint { keys: keys.into(), what: "does".into() };
    for (width, expected) in [(56, "c y n Space ? q"), (50, "c y n Space ?"), (40, "c y n ?"), (10, "?")] {
        let mut terminal = ratatui::Terminal::new(ratatui::backend::TestBackend::new(width, 1)).unwrap();
        let hints = "c y n Space T ? q".split(' ').map(hint).collect();
        let drawn = terminal.draw(|frame| footer(frame, frame.area(), hints, true)).unwrap();
        let row: String = drawn.buffer.content.iter().map(|cell| cell.symbol()).collect();
        assert_eq!(row.split_whitespace().step_by(2).collect::<Vec<_>>().join(" "), expected);
    }
}

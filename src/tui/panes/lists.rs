//! The inbox and the task tree.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::{age, border};
use crate::domain::{AskId, TaskId, TaskState, Verdict};
use crate::text;
use crate::tui::model::{Model, Pane};
use crate::tui::theme::{ACCENT, BAD, BOLD, DIM, GOOD, KEY, SELECTED, WARN};
use crate::view::TaskView;

/// A line of a list, and what a click on it selects.
struct Row {
    line: Line<'static>,
    target: Option<(Option<AskId>, TaskId)>,
    selected: bool,
}

/// `lead`, then as much of `words` as fits, then `end` at the right edge.
fn row(mut lead: Vec<Span<'static>>, words: &str, style: Style, end: &str, width: usize) -> Line<'static> {
    let room = width.saturating_sub(lead.iter().map(Span::width).sum::<usize>() + end.width() + 2);
    lead.extend([
        Span::styled(text::pad(&text::one_line(words, room), room), style),
        Span::styled(format!(" {end} "), DIM),
    ]);
    lead.into()
}

fn pointer(selected: bool) -> Span<'static> {
    Span::styled(if selected { "▸" } else { " " }, KEY)
}

fn draw(frame: &mut Frame, area: Rect, model: &mut Model, pane: Pane, title: &str, rows: Vec<Row>) {
    let (focused, height) = (model.focus == pane, usize::from(area.height.saturating_sub(2)));
    let first = rows
        .iter()
        .position(|row| row.selected)
        .unwrap_or(0)
        .saturating_sub(height / 2)
        .min(rows.len().saturating_sub(height));
    let below = rows.len().saturating_sub(first + height);
    let block = border(title, focused, area.width)
        .title_bottom(Line::styled(if below > 0 { " ↓ more " } else { "" }, DIM).right_aligned());
    for (place, row) in block.inner(area).rows().zip(rows.into_iter().skip(first)) {
        frame.render_widget(row.line, place);
        if row.selected && focused {
            frame.buffer_mut().set_style(
                place,
                SELECTED.fg(ratatui::style::Color::Reset).remove_modifier(ratatui::style::Modifier::DIM),
            );
        }
        model.rows.extend(row.target.map(|(ask, task)| (place, ask, task)));
    }
    frame.render_widget(block, area);
    model.areas.insert(pane, area);
}

pub fn inbox(frame: &mut Frame, area: Rect, model: &mut Model) {
    let width = usize::from(area.width.saturating_sub(2));
    let labels = model.inbox().map(|ask| ask.label().len()).max().unwrap_or(0);
    let ids = model.inbox().map(|ask| ask.task.to_string().len()).max().unwrap_or(0);
    let mut rows = Vec::new();
    for ask in model.inbox() {
        let selected = Some(ask.id) == model.ask;
        let style = if ask.cause.is_some() || ask.verdict == Some(Verdict::Contradicted) { BAD } else { ACCENT };
        let lead = vec![
            pointer(selected),
            Span::styled(format!("{:<labels$} ", ask.label()), style),
            Span::styled(format!("{:<ids$} ", ask.task), DIM),
        ];
        rows.push(Row {
            line: row(lead, &ask.summary, Style::new(), &age(model, ask.raised), width),
            target: Some((Some(ask.id), ask.task)),
            selected,
        });
    }
    let title = if rows.is_empty() { "Inbox".into() } else { format!("Inbox · {}", rows.len()) };
    rows.extend(rows.is_empty().then(|| Row {
        line: Line::styled(" Nothing needs you.", DIM),
        target: None,
        selected: false,
    }));
    draw(frame, area, model, Pane::Inbox, &title, rows);
}

pub fn tasks(frame: &mut Frame, area: Rect, model: &mut Model) {
    let (width, height) = (usize::from(area.width.saturating_sub(2)), usize::from(area.height));
    let tasks = &model.board.tasks;
    let at = tasks.iter().position(|task| Some(task.id) == model.task).unwrap_or(0);
    let (mut rows, mut plan) = (Vec::new(), None);
    for task in tasks.iter().skip(at.saturating_sub(height)).take(2 * height + 1) {
        if task.depth == 0 {
            let before = std::mem::replace(&mut plan, task.plan.as_ref().map(|plan| plan.id));
            if let Some(plan) = task.plan.as_ref().filter(|plan| Some(plan.id) != before) {
                let line = row(
                    vec![Span::styled(" ≡ ", ACCENT)],
                    &format!("plan {}", plan.name),
                    BOLD,
                    &format!("{}/{}", plan.ended, plan.steps),
                    width,
                );
                rows.push(Row { line, target: None, selected: false });
            }
        }
        let (selected, target) = (Some(task.id) == model.task, Some((None, task.id)));
        let depth = (task.depth + usize::from(plan.is_some())).min(4);
        let twig = if depth == 0 { String::new() } else { format!("{}└ ", "  ".repeat(depth - 1)) };
        let (mark, style) = mark(task.state);
        let lead = vec![
            pointer(selected),
            Span::styled(twig, DIM),
            Span::styled(mark, style),
            Span::styled(format!(" {} ", task.id), DIM),
        ];
        let title =
            task.plan.as_ref().map_or_else(|| task.title.clone(), |plan| format!("{}: {}", plan.step, task.title));
        rows.push(Row {
            line: row(lead, &title, if task.state.is_finished() { DIM } else { Style::new() }, &task.spent(), width),
            target,
            selected,
        });
        if !task.state.is_finished() || model.player.is_some() {
            let (doing, since) = doing(model, task);
            let lead = vec![Span::raw(" ".repeat(3 + 2 * depth))];
            let line = row(
                lead,
                &format!("{} · {doing}", task.agent),
                if alert(task).is_some() { WARN } else { DIM },
                &age(model, since),
                width,
            );
            rows.push(Row { line, target, selected: false });
        }
    }
    draw(frame, area, model, Pane::Tasks, "Tasks", rows);
}

fn mark(state: TaskState) -> (&'static str, Style) {
    match state {
        TaskState::Running => ("●", GOOD),
        TaskState::Waiting | TaskState::InReview => ("◆", ACCENT),
        TaskState::Queued | TaskState::Blocked => ("○", DIM),
        TaskState::Delivered => ("◐", GOOD),
        TaskState::Paused => ("‖", WARN),
        TaskState::Done => ("✓", GOOD),
        TaskState::Failed => ("✗", BAD),
        TaskState::Cancelled | TaskState::Skipped => ("–", DIM),
    }
}

/// What a task is doing now, and since when.
pub fn doing(model: &Model, task: &TaskView) -> (String, jiff::Timestamp) {
    let activity = model.activities.get(&task.id).filter(|_| task.state == TaskState::Running);
    let main = match activity {
        _ if task.is_stopping => "stopping".into(),
        Some(activity) if task.status.is_empty() => activity.doing.clone(),
        _ if task.status.is_empty() => task.state.to_string(),
        _ => task.status.clone(),
    };
    let parts = [
        task.progress.map(|percent| format!("{percent}%")),
        Some(main),
        (task.undelivered > 0).then(|| "decision not yet delivered".into()),
        alert(task).cloned(),
    ];
    (
        parts.into_iter().flatten().collect::<Vec<_>>().join(" · "),
        activity.map_or(task.since, |activity| activity.since),
    )
}

/// A cap that is nearly reached binds all of an agent's tasks, but matters to those that are spending.
fn alert(task: &TaskView) -> Option<&String> {
    task.alert.as_ref().filter(|_| matches!(task.state, TaskState::Running | TaskState::Queued))
}

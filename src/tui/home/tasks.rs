//! The task list: live work as trees, then what has finished. A search replaces it with what that found.

use ratatui::Frame;
use ratatui::layout::{Position, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use crate::domain::{TaskId, TaskState};
use crate::text;
use crate::tui::keys::Motion;
use crate::tui::model::Model;
use crate::tui::widgets::list::{self, List, Row};
use crate::tui::widgets::theme::{ACCENT, BAD, BOLD, DIM, GOOD, WARN};
use crate::view::{PlanView, TaskView};

/// From this width, a task's title and what it is doing share a row.
const ONE_ROW: usize = 76;

#[derive(Default)]
pub struct Tasks {
    list: List<TaskId>,
    pub is_history_folded: bool,
    /// The words whose matches are listed.
    pub search: Option<String>,
}

struct Painter<'a> {
    model: &'a Model,
    width: usize,
    /// Dollars are shown only if every task that has spent anything knows its cost.
    in_dollars: bool,
    rows: Vec<Row<TaskId>>,
}

impl Tasks {
    /// The selected task is listed even if it is folded away.
    fn listed<'a>(&self, model: &'a Model) -> Vec<&'a TaskView> {
        if self.search.is_some() {
            return model.found.iter().filter_map(|found| model.task(found.id)).collect();
        }
        let is_shown = |task: &&TaskView| !(task.is_history && self.is_history_folded) || is_selected(task, model);
        model.board.tasks.iter().filter(is_shown).collect()
    }

    pub fn row_count(&self, model: &Model, width: u16) -> u16 {
        self.rows(model, Rect::new(0, 0, width, 100)).len() as u16
    }

    pub fn go(&self, motion: Motion, model: &mut Model) {
        let listed = self.listed(model);
        let from = listed.iter().position(|task| is_selected(task, model)).unwrap_or(0);
        if let Some(task) = listed.get(motion.in_list(from, listed.len())) {
            model.select(task.id, None);
        }
    }

    pub fn task_at(&self, at: Position) -> Option<TaskId> {
        self.list.target_at(at)
    }

    pub fn draw(&mut self, frame: &mut Frame, area: Rect, model: &Model, is_focused: bool) {
        let live = model.board.tasks.iter().filter(|task| !task.state.is_finished()).count();
        let title = match &self.search {
            Some(words) => format!("Tasks · {} with `{words}`", model.found.len()),
            None if live == 0 => "Tasks".into(),
            None => format!("Tasks · {live} live"),
        };
        let rows = self.rows(model, area);
        self.list.draw(frame, area, &title, is_focused, rows);
    }

    /// Only those near enough to the selection to be seen.
    fn rows(&self, model: &Model, area: Rect) -> Vec<Row<TaskId>> {
        let (listed, height) = (self.listed(model), usize::from(area.height));
        let selected = listed.iter().position(|task| is_selected(task, model)).unwrap_or(0);
        let in_dollars = listed.iter().all(|task| task.tokens().is_empty() || task.usage.show_cost().is_some());
        let mut painter = Painter { model, width: area.width.saturating_sub(2).into(), in_dollars, rows: Vec::new() };

        let history = model.board.tasks.iter().filter(|task| task.is_history).count();
        let mut wants_heading = history > 0 && self.search.is_none();
        let mut plan = None;
        for task in listed.into_iter().skip(selected.saturating_sub(height)).take(2 * height + 1) {
            if task.is_history && std::mem::take(&mut wants_heading) {
                painter.history_heading(history, self.is_history_folded);
            }
            if self.search.is_some() {
                painter.task(task, 0);
                continue;
            }
            if task.depth == 0 {
                let before = std::mem::replace(&mut plan, task.plan.as_ref().map(|plan| plan.id));
                task.plan.iter().filter(|plan| Some(plan.id) != before).for_each(|plan| painter.plan_heading(plan));
            }
            painter.task(task, (task.depth + usize::from(plan.is_some())).min(4));
        }
        if wants_heading && self.is_history_folded {
            painter.history_heading(history, true);
        }
        painter.rows
    }
}

impl Painter<'_> {
    fn history_heading(&mut self, count: usize, is_folded: bool) {
        let words = if is_folded { format!("{count} finished · h shows them") } else { "Finished · h folds".into() };
        self.rows.push(Row::inert(Line::from(Span::styled(format!(" ── {words}"), DIM))));
    }

    fn plan_heading(&mut self, plan: &PlanView) {
        let progress = vec![Span::styled(format!(" {}/{} ", plan.ended, plan.steps), DIM)];
        let line =
            list::line(vec![Span::styled(" ≡ ", ACCENT)], &format!("plan {}", plan.name), BOLD, progress, self.width);
        self.rows.push(Row::inert(line));
    }

    fn task(&mut self, task: &TaskView, depth: usize) {
        let (is_selected, target) = (is_selected(task, self.model), Some(task.id));
        let twig = if depth == 0 { String::new() } else { format!("{}└ ", "  ".repeat(depth - 1)) };
        let lead = vec![
            list::pointer(is_selected),
            Span::styled(twig, DIM),
            mark(task.shown_state()),
            Span::styled(format!(" {} ", task.id), DIM),
        ];
        let title =
            task.plan.as_ref().map_or_else(|| task.title.clone(), |plan| format!("{}: {}", plan.step, task.title));
        let title_style = if task.state.is_finished() { DIM } else { Style::new() };
        let status_style = if task.pressing_alert().is_some() { WARN } else { DIM };
        let (status, age, spent) = (self.status(task), self.age(task), self.spent(task));

        if self.width >= ONE_ROW {
            let room = self.width * 2 / 5;
            let status = Span::styled(format!("  {}", text::pad(&text::one_line(&status, room), room)), status_style);
            let end = vec![status, Span::styled(format!(" {age:>4} {spent:>10} "), DIM)];
            self.rows.push(Row { line: list::line(lead, &title, title_style, end, self.width), target, is_selected });
            return;
        }
        let end = |words: String| vec![Span::styled(format!(" {words} "), DIM)];
        let first = list::line(lead, &title, title_style, end(spent), self.width);
        let second = list::line(vec![" ".repeat(3 + 2 * depth).into()], &status, status_style, end(age), self.width);
        self.rows.extend([Row { line: first, target, is_selected }, Row { line: second, target, is_selected: false }]);
    }

    fn status(&self, task: &TaskView) -> String {
        if task.state.is_finished() && self.model.replay.is_none() {
            task.ending()
        } else {
            format!("{} · {}", task.agent, self.model.doing(task))
        }
    }

    /// How long it has been doing that, or how long ago it ended.
    fn age(&self, task: &TaskView) -> String {
        self.model.age(self.model.activity(task).map_or(task.since, |activity| activity.since))
    }

    fn spent(&self, task: &TaskView) -> String {
        match task.tokens() {
            none if none.is_empty() => none,
            _ if self.in_dollars => task.usage.show_cost().unwrap_or_default(),
            tokens => format!("{tokens} tok"),
        }
    }
}

fn is_selected(task: &TaskView, model: &Model) -> bool {
    Some(task.id) == model.selection.task
}

fn mark(state: TaskState) -> Span<'static> {
    match state {
        TaskState::Running => Span::styled("●", GOOD),
        TaskState::Waiting | TaskState::InReview => Span::styled("◆", ACCENT),
        TaskState::Queued | TaskState::Blocked => Span::styled("○", DIM),
        TaskState::Delivered => Span::styled("◐", GOOD),
        TaskState::Paused => Span::styled("‖", WARN),
        TaskState::Done => Span::styled("✓", GOOD),
        TaskState::Failed => Span::styled("✗", BAD),
        TaskState::Cancelled | TaskState::Skipped => Span::styled("–", DIM),
    }
}

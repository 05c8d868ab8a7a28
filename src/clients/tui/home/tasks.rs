//! The task list: live work as trees, then what has finished. A search replaces it with what that found.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use crate::clients::tui::keys::Motion;
use crate::clients::tui::model::{In, Model, ProjectModel};
use crate::clients::tui::widgets::list::{self, Row, Targets};
use crate::clients::tui::widgets::theme::{ACCENT, BAD, BOLD, DIM, GOOD, WARN};
use crate::pure::domain::{TaskId, TaskState};
use crate::pure::text;
use crate::pure::view::{PlanView, TaskView};

/// From this width, a task's title and what it is doing share a row.
const ONE_ROW: usize = 76;
/// How many finished tasks each project shows among all.
const RECENT: usize = 3;

#[derive(Clone, Copy)]
struct Listed<'a> {
    project: &'a ProjectModel,
    task: &'a TaskView,
}

#[derive(Default)]
pub struct Tasks {
    pub is_history_folded: bool,
    /// The words whose matches are listed.
    pub search: Option<String>,
}

struct Painter<'a> {
    model: &'a Model,
    width: usize,
    /// Dollars are shown only if every task that has spent anything knows its cost.
    in_dollars: bool,
    rows: Vec<Row<In<TaskId>>>,
}

impl Tasks {
    /// By project, and those with live work first.
    fn listed<'a>(&self, model: &'a Model) -> Vec<Listed<'a>> {
        let mut projects = model.shown();
        projects.sort_by_key(|project| !project.board.is_awake);
        projects.into_iter().flat_map(|project| self.listed_in(project, model)).collect()
    }

    /// The selected task is listed even if it is folded away.
    fn listed_in<'a>(&self, project: &'a ProjectModel, model: &Model) -> Vec<Listed<'a>> {
        let listed = |task| Listed { project, task };
        if self.search.is_some() {
            return project.found.iter().filter_map(|found| project.task(found.id)).map(listed).collect();
        }
        let tasks = &project.board.tasks;
        let live = tasks.iter().filter(|task| !task.is_history).count();
        let shown = if self.is_history_folded {
            live
        } else if model.shows_all {
            live + RECENT
        } else {
            tasks.len()
        };
        let all = tasks.iter().map(listed).enumerate();
        all.filter(|(index, listed)| *index < shown || listed.is_selected(model)).map(|(_, listed)| listed).collect()
    }

    /// As far as the area has room for them.
    pub fn row_count(&self, model: &Model, area: Rect) -> u16 {
        let fills_it = self.listed(model).len() >= area.height.into();
        if fills_it { area.height } else { area.height.min(self.rows(model, area).len() as u16) }
    }

    pub fn go(&self, motion: Motion, model: &mut Model) {
        let listed = self.listed(model);
        let from = listed.iter().position(|listed| listed.is_selected(model)).unwrap_or(0);
        if let Some(task) = listed.get(motion.in_list(from, listed.len())) {
            model.select_task(task.id());
        }
    }

    pub fn draw(&self, frame: &mut Frame, area: Rect, model: &Model, is_focused: bool) -> Targets<In<TaskId>> {
        let projects = model.shown();
        let tasks = projects.iter().flat_map(|project| &project.board.tasks);
        let live = tasks.filter(|task| !task.state.is_finished()).count();
        let title = match &self.search {
            Some(words) => format!("Tasks · {} with `{words}`", self.listed(model).len()),
            None if live == 0 => "Tasks".into(),
            None => format!("Tasks · {live} live"),
        };
        list::draw(frame, area, &title, is_focused, self.rows(model, area))
    }

    /// Only those near enough to the selection to be seen.
    fn rows(&self, model: &Model, area: Rect) -> Vec<Row<In<TaskId>>> {
        let listed = self.listed(model);
        let width = usize::from(area.width.saturating_sub(2));
        let reach = usize::from(if width >= ONE_ROW { area.height } else { area.height / 2 });
        let selected = listed.iter().position(|listed| listed.is_selected(model)).unwrap_or(0);
        let in_dollars =
            listed.iter().all(|Listed { task, .. }| task.tokens().is_empty() || task.usage.show_cost().is_some());
        let mut painter = Painter { model, width, in_dollars, rows: Vec::new() };

        let history = model.project.board.tasks.iter().filter(|task| task.is_history).count();
        let mut wants_heading = history > 0 && self.search.is_none() && !model.shows_all;
        let mut plan = None;
        let mut last_project = None;
        for listed in listed.into_iter().take(selected + reach + 1).skip(selected.saturating_sub(reach)) {
            let Listed { project, task } = listed;
            if model.shows_all && last_project.replace(project.id) != Some(project.id) {
                painter.project_heading(project);
                plan = None;
            }
            if task.is_history && std::mem::take(&mut wants_heading) {
                painter.history_heading(history, self.is_history_folded);
            }
            if self.search.is_some() {
                painter.task(listed, 0);
                continue;
            }
            if task.depth == 0 {
                if let Some(own) = &task.plan
                    && Some(own.id) != plan
                {
                    painter.plan_heading(own);
                }
                plan = task.plan.as_ref().map(|plan| plan.id);
            }
            painter.task(listed, (task.depth + usize::from(plan.is_some())).min(4));
        }
        if wants_heading && self.is_history_folded {
            painter.history_heading(history, true);
        }
        painter.rows
    }
}

impl Painter<'_> {
    fn project_heading(&mut self, project: &ProjectModel) {
        let trouble = if self.model.is_out_of_reach(project) {
            " out of reach "
        } else if project.is_gone {
            " its folder is gone "
        } else if project.board.held {
            " stopped "
        } else {
            ""
        };
        let lead = vec![Span::styled(" ── ", DIM)];
        let end = vec![Span::styled(trouble, WARN)];
        self.rows.push(Row::inert(list::line(lead, project.name(), BOLD, end, self.width)));
    }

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

    fn task(&mut self, listed: Listed, depth: usize) {
        let task = listed.task;
        let is_selected = listed.is_selected(self.model);
        let target = Some(listed.id());
        let twig = if depth == 0 { String::new() } else { format!("{}└ ", "  ".repeat(depth - 1)) };
        let lead = vec![
            list::pointer(is_selected),
            Span::styled(twig, DIM),
            mark(task.shown_state()),
            Span::styled(format!(" {} ", task.id), DIM),
        ];
        let title = match &task.plan {
            Some(plan) => format!("{}: {}", plan.step, task.title),
            None => task.title.clone(),
        };
        let title_style = if task.state.is_finished() { DIM } else { Style::new() };
        let status_style = if task.pressing_alert().is_some() { WARN } else { DIM };
        let status = self.status(listed);
        let age = self.age(listed);
        let spent = self.spent(task);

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

    fn status(&self, Listed { project, task }: Listed) -> String {
        if task.state.is_finished() && self.model.replay.is_none() {
            task.ending()
        } else {
            format!("{} · {}", task.agent, project.doing(task, self.model.now))
        }
    }

    /// How long it has been doing that, or how long ago it ended.
    fn age(&self, Listed { project, task }: Listed) -> String {
        self.model.age(project.activity(task).map_or(task.since, |activity| activity.since))
    }

    fn spent(&self, task: &TaskView) -> String {
        let tokens = task.tokens();
        if task.usage.input + task.usage.output == 0 {
            tokens
        } else if self.in_dollars {
            task.usage.show_cost().unwrap_or_default()
        } else {
            format!("{tokens} tok")
        }
    }
}

impl Listed<'_> {
    fn id(self) -> In<TaskId> {
        In(self.project.id, self.task.id)
    }

    fn is_selected(self, model: &Model) -> bool {
        Some(self.id()) == model.selected_task()
    }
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

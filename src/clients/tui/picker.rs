//! A list to choose a project from: to be shown, or for a new task.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Span;

use super::form;
use super::keys::{Hint, Key, Keymap, MOTIONS, bind};
use super::message::ProjectId;
use super::model::{Model, ProjectModel};
use super::view::{Flow, View};
use super::widgets::frame;
use super::widgets::list::{self, Row};
use super::widgets::theme::DIM;
use crate::pure::domain::TaskState;
use crate::pure::text;

#[derive(Clone, Copy, PartialEq)]
enum Action {
    Choose,
    Pick,
    Close,
}

const KEYS: Keymap<Action> = Keymap {
    title: "Choosing a project",
    bindings: &[
        bind(&["Enter", "w"], Action::Choose, "Choose it"),
        bind(&["1-9"], Action::Pick, "Choose by number"),
        bind(&["Esc", "q"], Action::Close, "Close"),
    ],
};

#[derive(Clone, Copy, PartialEq)]
enum Goal {
    Show,
    NewTask,
}

struct Picker {
    goal: Goal,
    /// `None` is all projects. They stay as they were when it opened, so that a number keeps its meaning.
    choices: Vec<Option<ProjectId>>,
    chosen: usize,
}

/// The cursor starts on the other of the usual two, so `ww` goes back and forth.
pub fn switch(model: &Model) -> Flow {
    let choices = [None].into_iter().chain(model.projects().iter().map(|project| Some(project.id))).collect();
    Picker::open(Goal::Show, choices, if model.shows_all { Some(model.project.id) } else { None })
}

/// Among all projects, the form comes after the choice of one.
pub fn new_task(model: &mut Model) -> Flow {
    let choices: Vec<_> =
        model.shown().iter().filter(|project| !project.is_gone).map(|project| Some(project.id)).collect();
    if choices.len() > 1 { Picker::open(Goal::NewTask, choices, Some(model.project.id)) } else { form::new_task(model) }
}

impl Picker {
    fn open(goal: Goal, choices: Vec<Option<ProjectId>>, first: Option<ProjectId>) -> Flow {
        let chosen = choices.iter().position(|choice| *choice == first).unwrap_or(0);
        Flow::open(Picker { goal, choices, chosen })
    }

    fn choose(&self, index: usize, model: &mut Model) -> Flow {
        match (self.goal, self.choices.get(index)) {
            (Goal::Show, Some(choice)) => {
                model.show(*choice);
                Flow::Close
            }
            (Goal::NewTask, Some(Some(project))) => {
                model.enter(*project);
                match form::new_task(model) {
                    Flow::Open(form) => Flow::Replace(form),
                    other => other,
                }
            }
            _ => Flow::Stay,
        }
    }
}

fn describe(project: &ProjectModel, model: &Model) -> String {
    let figure = |count: usize, what: &str| (count > 0).then(|| format!("{count} {what}"));
    let facts = [
        figure(project.needs_human(), "for you"),
        figure(project.count(TaskState::Running), "running"),
        model.is_out_of_reach(project).then(|| "out of reach".into()),
        project.offline.is_some().then(|| "cannot be read".into()),
        project.is_gone.then(|| "its folder is gone".into()),
        (!project.is_listed).then(|| "no tasks yet".into()),
    ];
    text::list(facts.into_iter().flatten())
}

impl View for Picker {
    fn draw(&mut self, frame: &mut Frame, body: Rect, model: &Model) {
        let area = frame::popup(frame, body, frame::popup_width(body, 64), self.choices.len() as u16 + 2);
        let projects = model.projects();
        let row = |(index, choice): (usize, &Option<ProjectId>)| {
            let (name, facts) = match projects.iter().find(|project| Some(project.id) == *choice) {
                Some(project) => (project.name(), describe(project, model)),
                None if choice.is_none() => ("All projects", String::new()),
                None => ("(forgotten)", String::new()),
            };
            let is_selected = index == self.chosen;
            let number = if index < 9 { (index + 1).to_string() } else { " ".into() };
            let lead = vec![list::pointer(is_selected), Span::styled(format!("{number} "), DIM)];
            let end = vec![Span::styled(format!(" {facts} "), DIM)];
            let line = list::line(lead, name, Style::new(), end, area.width.saturating_sub(2).into());
            Row { line, target: None::<()>, is_selected }
        };

        let rows = self.choices.iter().enumerate().map(row).collect();
        let title = if self.goal == Goal::Show { "Show" } else { "New task in" };
        list::draw(frame, area, title, true, rows);
    }

    fn key(&mut self, key: &Key, model: &mut Model) -> Flow {
        if let Some(motion) = MOTIONS.find(key) {
            self.chosen = motion.in_list(self.chosen, self.choices.len());
            return Flow::Stay;
        }
        match KEYS.find(key) {
            Some(Action::Choose) => self.choose(self.chosen, model),
            Some(Action::Pick) if let Some(place) = key.place() => self.choose(place, model),
            Some(Action::Pick) => Flow::Stay,
            Some(Action::Close) => Flow::Close,
            None => Flow::Pass,
        }
    }

    fn hints(&self, _: &Model) -> Vec<Hint> {
        KEYS.hints([
            (Action::Choose, Some("choose")),
            (Action::Pick, Some("by number")),
            (Action::Close, Some("close")),
        ])
    }
}

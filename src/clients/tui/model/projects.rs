//! What the TUI knows of each project, and which of them the lists show.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt::Display;
use std::mem;

use jiff::Timestamp;

use super::Model;
use crate::clients::tui::message::{DraftId, Effect, ProjectEffect, ProjectId, Query};
use crate::clients::tui::review::Reading;
use crate::clients::tui::widgets::fields::Fields;
use crate::pure::domain::{AskId, Cause, TaskId, TaskState};
use crate::pure::view::{AskView, Board, TaskView};
use crate::system::wire::Activity;

/// A task or an ask, among those of all projects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct In<Id>(pub ProjectId, pub Id);

#[derive(Default)]
pub struct ProjectModel {
    pub id: ProjectId,
    /// `shop`, or `box:shop`.
    pub label: String,
    pub machine: Option<String>,
    /// It is on its machine's list, as any project is that has had a task.
    pub is_listed: bool,
    pub is_gone: bool,
    /// One that rests has none until it is shown.
    pub has_board: bool,
    pub board: Board,
    pub activities: BTreeMap<TaskId, Activity>,
    /// Why its daemon cannot be heard.
    pub offline: Option<String>,
    /// What the last search for tasks gave. They may be too old for the board.
    pub found: Vec<TaskView>,
    pub is_being_searched: bool,
    /// Asks that were decided here, and that the board may still list.
    pub decided: HashSet<AskId>,
    /// Tasks whose work was accepted here, by this ask, and has neither landed nor come back.
    pub accepted: HashMap<TaskId, AskId>,
    /// The answers given so far to asks with several questions.
    pub answers: HashMap<AskId, Vec<Answer>>,
    pub drafts: HashMap<DraftId, Fields>,
    /// Each diff as it was when it was closed.
    pub bookmarks: HashMap<TaskId, Reading>,
}

#[derive(Clone, Default)]
pub struct Answer {
    pub text: String,
    /// The part of it that is the human's own, and not the agent's option or assumption.
    pub typed: String,
}

impl ProjectModel {
    pub fn name(&self) -> &str {
        if self.label.is_empty() { &self.board.project } else { &self.label }
    }

    pub fn inbox(&self) -> impl Iterator<Item = &AskView> {
        self.board.inbox.iter().filter(|ask| !self.decided.contains(&ask.id))
    }

    /// An ask about a failure that passes by itself does not count.
    pub fn needs_human(&self) -> usize {
        self.inbox().filter(|ask| ask.leads_its_row() && ask.cause.is_none_or(Cause::is_worth_announcing)).count()
    }

    pub fn task(&self, id: TaskId) -> Option<&TaskView> {
        self.board.tasks.iter().chain(&self.found).find(|task| task.id == id)
    }

    pub fn count(&self, state: TaskState) -> usize {
        self.board.tasks.iter().filter(|task| task.shown_state() == state).count()
    }

    pub fn undo_decision(&mut self, ask: AskId) {
        self.decided.remove(&ask);
        self.accepted.retain(|_, accepted| *accepted != ask);
    }

    pub fn activity(&self, task: &TaskView) -> Option<&Activity> {
        if task.shown_state() == TaskState::Running { self.activities.get(&task.id) } else { None }
    }

    pub fn silence(&self, task: TaskId, now: Timestamp) -> Option<String> {
        self.activity(self.task(task)?)?.silence(now)
    }

    /// What a live task is doing now.
    pub fn doing(&self, task: &TaskView, now: Timestamp) -> String {
        let main = if task.is_stopping {
            "stopping".into()
        } else if !task.status.is_empty() {
            task.status.clone()
        } else if let Some(activity) = self.activity(task) {
            activity.doing.clone()
        } else {
            task.state.to_string()
        };
        let parts = [
            self.silence(task.id, now),
            task.progress.map(|percent| format!("{percent}%")),
            Some(main),
            (task.undelivered > 0).then(|| "decision not yet delivered".into()),
            task.pressing_alert().cloned(),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
    }
}

impl Model {
    /// The own one and those that are listed, by machine and name.
    pub fn projects(&self) -> Vec<&ProjectModel> {
        let is_known = |project: &&ProjectModel| project.is_listed || project.id == ProjectId::default();
        let mut projects: Vec<_> = self.others.values().filter(is_known).chain([&self.project]).collect();
        projects.sort_by_key(|project| (&project.machine, project.name()));
        projects
    }

    pub fn shown(&self) -> Vec<&ProjectModel> {
        if self.shows_all { self.projects() } else { vec![&self.project] }
    }

    pub fn project_mut(&mut self, id: ProjectId) -> &mut ProjectModel {
        if id == self.project.id {
            return &mut self.project;
        }
        self.others.entry(id).or_insert_with(|| ProjectModel { id, ..ProjectModel::default() })
    }

    /// Makes it the project that keys and effects are about, with nothing selected.
    pub fn enter(&mut self, id: ProjectId) {
        if id == self.project.id {
            return;
        }
        self.deselect();
        self.effect(Effect::Follow(None));
        let entered = mem::take(self.project_mut(id));
        self.others.remove(&id);
        let left = mem::replace(&mut self.project, entered);
        self.others.insert(left.id, left);
    }

    /// Has the lists show this project, or with `None` all.
    pub fn show(&mut self, id: Option<ProjectId>) {
        self.shows_all = id.is_none();
        self.release_order();
        self.inbox.marked.clear();
        self.forget_found();
        self.enter(id.unwrap_or(self.project.id));
        let unread: Vec<_> =
            self.shown().iter().filter(|project| !project.has_board).map(|project| project.id).collect();
        for project in unread {
            self.query_in(project, Query::Board);
        }
    }

    pub fn query_in(&mut self, project: ProjectId, query: Query) {
        self.effects.push_back(ProjectEffect { project, effect: Effect::Query(query) });
    }

    pub fn shows_machine(&self, name: &str) -> bool {
        self.shows_all || self.project.machine.as_deref() == Some(name)
    }

    pub fn is_out_of_reach(&self, project: &ProjectModel) -> bool {
        project.machine.as_ref().is_some_and(|machine| self.unreached.contains_key(machine))
    }

    /// In the projects that are shown, since the human last had the TUI open.
    pub fn landed(&self) -> usize {
        let tasks = self.shown().into_iter().flat_map(|project| &project.board.tasks);
        tasks.filter(|task| task.parent.is_none() && task.since > self.last_present && task.has_landed()).count()
    }

    /// In the projects that are shown.
    pub fn needs_human(&self) -> usize {
        self.shown().iter().map(|project| project.needs_human()).sum()
    }

    pub fn waiting_elsewhere(&self) -> usize {
        self.projects().iter().map(|project| project.needs_human()).sum::<usize>() - self.needs_human()
    }

    pub fn has_tasks(&self) -> bool {
        self.shown().iter().any(|project| !project.board.tasks.is_empty())
    }

    /// What the lists show, in a word.
    pub fn title(&self) -> &str {
        if self.shows_all { "all projects" } else { self.project.name() }
    }

    /// An id of the selection's project, as the screen names it.
    pub fn name_of(&self, id: impl Display) -> String {
        self.name_in(&self.project, id)
    }

    pub fn name_in(&self, project: &ProjectModel, id: impl Display) -> String {
        if self.shows_all { format!("{}/{id}", project.name()) } else { id.to_string() }
    }

    /// Words about a project, with its name where that is not plain.
    pub fn about(&mut self, id: ProjectId, words: String) -> String {
        if id == self.project.id && !self.shows_all {
            words
        } else {
            format!("{}: {words}", self.project_mut(id).name())
        }
    }
}

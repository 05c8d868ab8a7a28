//! What all views share: the projects, the selection, and the effects that are due.

mod inbox;
mod outcome;
mod projects;
mod selection;

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::time::Duration;

use inbox::Inbox;
use jiff::{SignedDuration, Timestamp};
pub use projects::{Answer, In, ProjectModel};
use selection::Selection;

use super::message::{Call, Change, Effect, Flash, ProjectEffect, ProjectId, Query, REMEMBERED};
use crate::pure::domain::{AskId, Cause, Command, Comment, Decision, TaskId, TaskState, units};
use crate::pure::text;
use crate::pure::view::{AskView, Board, TaskView};

/// Terminals drop a longer text for the clipboard.
pub const MOST_COPIED: usize = 70_000;

/// How long the offer to remember a correction stands.
const OFFER: SignedDuration = SignedDuration::from_secs(60);

/// A correction that the human has just given for the second time.
pub struct Repeated {
    pub project: ProjectId,
    /// The task that was given it before.
    pub task: TaskId,
    pub text: String,
    pub at: Timestamp,
}

#[derive(Default)]
pub struct Model {
    pub now: Timestamp,
    /// When the human had the TUI open before, or else when they opened it.
    pub last_present: Timestamp,
    /// The project of the selection. Every plain id, and every effect, is about this one.
    pub project: ProjectModel,
    pub others: BTreeMap<ProjectId, ProjectModel>,
    /// The lists show all projects, and not only that one.
    pub shows_all: bool,
    /// The machines that are out of reach, each with what to say of that.
    pub unreached: BTreeMap<String, String>,
    /// In a replay, how far it has come.
    pub replay: Option<String>,
    pub selection: Selection,
    pub inbox: Inbox,
    pub repeated: Option<Repeated>,
    /// A key has been pressed since work was last accepted.
    pub has_moved_on: bool,
    /// What has been typed for agents since the TUI opened, oldest first.
    pub sent: Vec<String>,
    pub last_search: String,
    pub flash: Option<Flash>,
    pub effects: VecDeque<ProjectEffect>,
}

impl Model {
    pub fn open_ask(&self, id: AskId) -> Option<&AskView> {
        self.project.inbox().find(|ask| ask.id == id)
    }

    pub fn task(&self, id: TaskId) -> Option<&TaskView> {
        self.project.task(id)
    }

    /// Those that are yet to be sent.
    pub fn comments(&self, task: TaskId) -> &[Comment] {
        self.task(task).map_or(&[], |task| &task.comments)
    }

    /// Which of an ask's questions is up, counted from 0.
    pub fn question_number(&self, ask: AskId) -> usize {
        self.project.answers.get(&ask).map_or(0, Vec::len)
    }

    /// How long ago, in one unit.
    pub fn age(&self, since: Timestamp) -> String {
        units::show_interval(since, self.now).split(' ').next().unwrap_or_default().into()
    }

    pub fn take_board(&mut self, id: ProjectId, board: Board) {
        if let Some(project) = self.shown().into_iter().find(|project| project.id == id && project.has_board) {
            let known: HashSet<_> = project.board.inbox.iter().map(|ask| ask.id).collect();
            let is_news = |ask: &&AskView| !known.contains(&ask.id) && ask.cause.is_none_or(Cause::is_worth_announcing);
            if let Some(new) = board.inbox.iter().find(is_news) {
                let from = self.name_in(project, new.task);
                self.effect(Effect::Announce(format!("{} from {from}: {}", new.label_in_words(), new.summary)));
            }
            self.tell_outcomes(id, &board);
        }
        if !self.project_mut(id).has_board && !board.inbox.is_empty() {
            self.reconsider_selection();
        }

        let project = self.project_mut(id);
        project.decided.retain(|id| board.inbox.iter().any(|ask| ask.id == *id));
        project.board = board;
        project.has_board = true;
    }

    pub fn say(&mut self, words: impl Into<String>) {
        self.flash = Some(Flash::Info(words.into()));
    }

    pub fn complain(&mut self, words: impl Into<String>) {
        self.flash = Some(Flash::Error(words.into()));
    }

    pub fn effect(&mut self, effect: Effect) {
        self.effects.push_back(ProjectEffect { project: self.project.id, effect });
    }

    pub fn query(&mut self, query: Query) {
        self.effect(Effect::Query(query));
    }

    /// `said` is shown when it has worked.
    pub fn command(&mut self, command: Command, said: impl Into<String>) {
        self.call(Call::command(command, said));
    }

    pub fn offered(&self) -> Option<&Repeated> {
        self.repeated.as_ref().filter(|repeated| self.now < repeated.at + OFFER)
    }

    pub fn take_offer(&mut self) {
        let Some(Repeated { project, text, .. }) = self.offered() else { return };
        let effect = Effect::Call(Call::command(Command::Remember(text.clone()), REMEMBERED).into());
        self.effects.push_back(ProjectEffect { project: *project, effect });
        self.repeated = None;
    }

    pub fn recheck(&mut self, task: TaskId) {
        self.command(Command::Recheck(task), format!("{task} is being checked again."));
    }

    /// A decided ask leaves the screen at once, and comes back if the daemon refuses.
    pub fn call(&mut self, mut call: Call) {
        if let Some(machine) = &self.project.machine
            && self.unreached.contains_key(machine)
        {
            let about_draft = if call.draft.is_some() { " Your text is kept." } else { "" };
            return self.complain(format!("Nothing was sent, since {machine} is out of reach.{about_draft}"));
        }

        if let Change::Command(Command::Decide(id, decision)) = &call.change {
            if let Decision::Approve(_) = decision
                && let Some(ask) = self.open_ask(*id)
                && ask.leads_to_merge()
            {
                // What becomes of a merge is told when it is known.
                call.said.clear();
                self.project.accepted.insert(ask.task, *id);
                self.has_moved_on = false;
            }
            self.project.decided.insert(*id);
        }
        self.effect(Effect::Call(call.into()));
    }

    pub fn copy(&mut self, what: &str, words: &str) {
        let words = text::clean(text::tail(words, MOST_COPIED));
        self.say(format!("Sent {} of {what} to the terminal's clipboard.", text::count(words.lines().count(), "line")));
        self.effect(Effect::Copy(words.into()));
    }

    /// How long the screen stays right without a message: only clocks change it.
    pub fn patience(&self) -> Option<Duration> {
        if self.is_guarding() {
            return Duration::try_from(self.now.duration_until(self.selection.guard)).ok();
        }

        let shown = self.shown();
        let tasks = || shown.iter().flat_map(|project| &project.board.tasks);
        let is_young = |since: Timestamp| self.now.duration_since(since).as_secs() < 60;
        let shows_seconds = tasks().any(|task| task.state == TaskState::Running || is_young(task.since))
            || self.asks().iter().any(|(_, ask)| is_young(ask.raised));
        let seconds = if shows_seconds { 1 } else { 10 };
        if self.has_tasks() { Some(Duration::from_secs(seconds)) } else { None }
    }
}

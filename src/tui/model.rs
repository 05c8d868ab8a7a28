//! What all views share: the board, the selection, what the human has begun, and the effects that are due.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::time::Duration;

use jiff::Timestamp;

use super::diff::Reading;
use super::form::{DraftId, Fields};
use super::message::{Call, Effect, Query};
use super::selection::Selection;
use crate::domain::{AskId, Cause, Command, Decision, TaskId, TaskState, units};
use crate::text;
use crate::view::{AskView, Board, TaskView};
use crate::wire::Activity;

/// Terminals drop a longer text for the clipboard.
pub const MOST_COPIED: usize = 70_000;

#[derive(Default)]
pub struct Model {
    pub now: Timestamp,
    pub board: Board,
    pub activities: BTreeMap<TaskId, Activity>,
    pub offline: Option<String>,
    /// In a replay, how far it has come.
    pub replay: Option<String>,
    /// What the last search for tasks gave. They may be too old for the board.
    pub found: Vec<TaskView>,
    pub selection: Selection,
    /// Asks that were decided here, and that the board may still list.
    pub decided: HashSet<AskId>,
    /// Tasks whose work was accepted here, by this ask, and has neither landed nor come back.
    pub accepted: HashMap<TaskId, AskId>,
    /// A key has been pressed since work was last accepted.
    pub has_moved_on: bool,
    /// The answers given so far to asks with several questions.
    pub answers: HashMap<AskId, Vec<Answer>>,
    /// What has been typed for agents since the TUI opened, oldest first.
    pub sent: Vec<String>,
    pub drafts: HashMap<DraftId, Fields>,
    /// Each diff as it was when it was closed.
    pub bookmarks: HashMap<TaskId, Reading>,
    pub last_search: String,
    pub flash: Option<Flash>,
    pub effects: VecDeque<Effect>,
}

#[derive(Clone, Default)]
pub struct Answer {
    pub text: String,
    /// The part of it that is the human's own, and not the agent's option or assumption.
    pub typed: String,
}

/// What the status line says until the next key.
#[derive(Clone, Debug, PartialEq)]
pub enum Flash {
    Info(String),
    Error(String),
}

impl Model {
    pub fn inbox(&self) -> impl Iterator<Item = &AskView> {
        self.board.inbox.iter().filter(|ask| !self.decided.contains(&ask.id))
    }

    pub fn open_ask(&self, id: AskId) -> Option<&AskView> {
        self.inbox().find(|ask| ask.id == id)
    }

    pub fn task(&self, id: TaskId) -> Option<&TaskView> {
        self.board.tasks.iter().chain(&self.found).find(|task| task.id == id)
    }

    /// Which of an ask's questions is up, counted from 0.
    pub fn question_number(&self, ask: AskId) -> usize {
        self.answers.get(&ask).map_or(0, Vec::len)
    }

    /// How long ago, in one unit.
    pub fn age(&self, since: Timestamp) -> String {
        units::show_interval(since, self.now).split(' ').next().unwrap_or_default().into()
    }

    pub fn activity(&self, task: &TaskView) -> Option<&Activity> {
        if task.shown_state() == TaskState::Running { self.activities.get(&task.id) } else { None }
    }

    /// What a live task is doing now.
    pub fn doing(&self, task: &TaskView) -> String {
        let main = match self.activity(task) {
            _ if task.is_stopping => "stopping".into(),
            _ if !task.status.is_empty() => task.status.clone(),
            Some(activity) => activity.doing.clone(),
            None => task.state.to_string(),
        };
        let parts = [
            task.progress.map(|percent| format!("{percent}%")),
            Some(main),
            (task.undelivered > 0).then(|| "decision not yet delivered".into()),
            task.pressing_alert().cloned(),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
    }

    pub fn take_board(&mut self, board: Board) {
        let is_first = self.board.project.is_empty();
        let known: HashSet<_> = self.board.inbox.iter().map(|ask| ask.id).collect();
        let is_news = |ask: &&AskView| !known.contains(&ask.id) && ask.cause.is_none_or(Cause::is_worth_announcing);
        if !is_first && let Some(new) = board.inbox.iter().find(is_news) {
            self.effect(Effect::Announce(format!("{} from {}: {}", new.label(), new.task, new.summary)));
        }
        self.tell_outcomes(&board);
        self.decided.retain(|id| board.inbox.iter().any(|ask| ask.id == *id));
        self.board = board;
    }

    pub fn say(&mut self, words: impl Into<String>) {
        self.flash = Some(Flash::Info(words.into()));
    }

    pub fn complain(&mut self, words: impl Into<String>) {
        self.flash = Some(Flash::Error(words.into()));
    }

    pub fn effect(&mut self, effect: Effect) {
        self.effects.push_back(effect);
    }

    pub fn query(&mut self, query: Query) {
        self.effect(Effect::Query(query));
    }

    /// `said` is shown when it has worked.
    pub fn command(&mut self, command: Command, said: impl Into<String>) {
        self.call(Call::Do { command, said: said.into(), draft: None });
    }

    pub fn recheck(&mut self, task: TaskId) {
        self.command(Command::Recheck(task), format!("{task} is being checked again."));
    }

    /// A decided ask leaves the screen at once, and comes back if the daemon refuses.
    pub fn call(&mut self, mut call: Call) {
        if let Call::Do { command: Command::Decide(id, decision), said, .. }
        | Call::Say { command: Command::Decide(id, decision), said, .. } = &mut call
        {
            if let (Some(ask), Decision::Approve(_)) = (self.open_ask(*id), decision)
                && ask.leads_to_merge()
            {
                // What becomes of a merge is told when it is known.
                said.clear();
                self.accepted.insert(ask.task, *id);
                self.has_moved_on = false;
            }
            self.decided.insert(*id);
        }
        self.effect(Effect::Call(call.into()));
    }

    pub fn undo_decision(&mut self, ask: AskId) {
        self.decided.remove(&ask);
        self.accepted.retain(|_, accepted| *accepted != ask);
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
        let has_live_work = self.board.tasks.iter().any(|task| !task.state.is_finished());
        let seconds = if has_live_work { 1 } else { 60 };
        (!self.board.tasks.is_empty()).then_some(Duration::from_secs(seconds))
    }
}

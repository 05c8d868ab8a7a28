//! Says on the status line what has become of accepted work, since its row may be out of sight.

use super::model::{Flash, Model};
use crate::domain::{TaskState, Test, Verdict};
use crate::view::{AskView, Board, TaskView};

impl Model {
    /// Called with each new board, before it replaces the old one.
    pub(super) fn tell_outcomes(&mut self, board: &Board) {
        for task in &board.tasks {
            if task.state != TaskState::Done && !self.accepted.contains_key(&task.id) {
                continue;
            }
            let Some(before) = self.board.tasks.iter().find(|old| old.id == task.id) else { continue };
            let ask = board.inbox.iter().find(|ask| ask.task == task.id);
            // The ask that was accepted is still there until the daemon has heard of it.
            let is_accepted =
                self.accepted.get(&task.id).is_some_and(|decided| Some(*decided) != ask.map(|ask| ask.id));
            let has_just_ended = task.parent.is_none() && task.state == TaskState::Done && !before.state.is_finished();
            if (is_accepted && task.status != before.status) || (has_just_ended && !task.status.is_empty()) {
                self.flash = Some(outcome(task, ask));
            }
            if is_accepted && task.state != TaskState::Delivered {
                self.accepted.remove(&task.id);
            }
        }
    }
}

fn outcome(task: &TaskView, ask: Option<&AskView>) -> Flash {
    let why = match ask {
        None if task.status.is_empty() => return Flash::Info(task.standing()),
        None => return Flash::Info(format!("{}: {}", task.id, task.status)),
        Some(ask) if ask.findings.iter().any(|found| found.test == Test::Target) => {
            "it fails with what has landed since"
        }
        Some(ask) if ask.verdict == Some(Verdict::Contradicted) => "it has a new review, which is contradicted",
        Some(ask) if ask.verdict.is_some() => "it has a new review",
        Some(ask) => &ask.summary,
    };
    Flash::Error(format!("{} is not merged: {why}.", task.id))
}

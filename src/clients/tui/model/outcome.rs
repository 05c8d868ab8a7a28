//! Says on the status line what has become of work, since its row may be out of sight.

use jiff::Timestamp;

use super::Model;
use super::projects::In;
use crate::clients::tui::message::{Flash, ProjectId};
use crate::pure::domain::{FindingKind, TaskState, Verdict};
use crate::pure::text;
use crate::pure::view::{AskView, Board, TaskView};

impl Model {
    /// Says what has landed or failed since the human last looked, if anything has.
    pub fn tell_of_absence(&mut self, last_present: Timestamp) {
        self.last_present = last_present;
        let tasks = self.project.board.tasks.iter().filter(|task| task.parent.is_none() && task.since > last_present);
        let group = |what: &str, belongs: fn(&TaskView) -> bool| {
            let ids: Vec<_> = tasks.clone().filter(|task| belongs(task)).map(|task| task.id).collect();
            (!ids.is_empty()).then(|| format!("{} {what}", text::some_of(ids)))
        };
        let groups = [
            group("merged", TaskView::is_merged),
            group("pushed", |task| {
                task.state == TaskState::Done && task.commit.is_none() && task.pull_request.is_some()
            }),
            group("done, with nothing merged", |task| {
                task.state == TaskState::Done && !task.is_merged() && task.pull_request.is_none()
            }),
            group("failed", |task| task.state == TaskState::Failed),
        ];

        let groups: Vec<_> = groups.into_iter().flatten().collect();
        if !groups.is_empty() {
            let words = format!("Since you last looked, {} ago: {}.", self.age(last_present), groups.join("; "));
            let words = self.about(self.project.id, words);
            self.say(words);
        }
    }

    /// Called with each new board, before it replaces the old one.
    pub(super) fn tell_outcomes(&mut self, id: ProjectId, board: &Board) {
        for task in &board.tasks {
            let project = self.project_mut(id);
            if task.state != TaskState::Done && !project.accepted.contains_key(&task.id) {
                continue;
            }
            let Some(before) = project.board.tasks.iter().find(|old| old.id == task.id) else { continue };

            let ask = board.inbox.iter().find(|ask| ask.own_task() == Some(task.id));
            // The ask that was accepted is still there until the daemon has heard of it.
            let is_accepted =
                project.accepted.get(&task.id).is_some_and(|decided| Some(*decided) != ask.map(|ask| ask.id));
            let has_changed = task.status != before.status || task.state != before.state;
            let has_just_ended = task.parent.is_none() && task.state == TaskState::Done && !before.state.is_finished();
            if is_accepted && task.state != TaskState::Delivered {
                project.accepted.remove(&task.id);
            }

            let has_outcome = (is_accepted && has_changed) || (has_just_ended && !task.status.is_empty());
            if has_outcome {
                self.flash = Some(match outcome(task, ask) {
                    Flash::Info(words) => Flash::Info(self.about(id, words)),
                    Flash::Error(words) => Flash::Error(self.about(id, words)),
                });
            }
            // Another `y` would be meant for this task, and not for the one that came up meanwhile.
            if let Some(ask) = ask
                && is_accepted
                && !self.has_moved_on
            {
                self.select_task(In(id, task.id));
                self.select(task.id, Some(ask.id));
                self.hold_keys_for_review();
            }
        }
    }
}

fn outcome(task: &TaskView, ask: Option<&AskView>) -> Flash {
    let why = match ask {
        None if matches!(task.state, TaskState::Queued | TaskState::Running) => {
            return Flash::Info(format!("{} is back with its agent.", task.id));
        }
        None if task.status.is_empty() => return Flash::Info(task.standing()),
        None => return Flash::Info(format!("{}: {}", task.id, task.status)),
        Some(ask) if ask.findings.iter().any(|found| found.test == FindingKind::Target) => {
            "it fails with what has landed since"
        }
        Some(ask) if ask.verdict == Some(Verdict::Contradicted) => "it has a new review, which is contradicted",
        Some(ask) if ask.verdict.is_some() => "it has a new review",
        Some(ask) => &ask.summary,
    };
    let deed = if task.is_for_remote { "has not gone through" } else { "is not merged" };
    Flash::Error(format!("{} {deed}: {why}.", task.id))
}

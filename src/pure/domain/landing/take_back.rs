//! Taking work back: undoing its merge, and rewinding its files to an earlier turn.

use super::Merged;
use super::event::LandingEvent;
use crate::pure::domain::command::Rejection;
use crate::pure::domain::draft::{Draft, RuleResult, refuse};
use crate::pure::domain::event::Event;
use crate::pure::domain::evidence::Delivery;
use crate::pure::domain::evidence::event::EvidenceEvent;
use crate::pure::domain::id::TaskId;
use crate::pure::domain::mail::Message;
use crate::pure::domain::name::CommitId;
use crate::pure::domain::task::Task;
use crate::pure::domain::task::event::TaskEvent;
use crate::pure::domain::task::spec::{Origin, Place, Spec, Start};
use crate::pure::domain::task::stage::End;
use crate::pure::domain::workspace::event::WorkspaceEvent;
use crate::pure::text;

impl Draft<'_> {
    /// The revert is a task of its own that needs no turn, so it is checked, queued and landed as any other work is.
    pub fn undo(&mut self, id: TaskId, wanted: Option<CommitId>) -> RuleResult {
        let task = self.state.find_task(id)?.clone();
        let Merged { commit, subject } = self.undoable(&task, wanted)?;
        let title = format!("Revert \"{subject}\"");

        let start = Start { commit: commit.clone(), branch: task.target().cloned() };
        let revert = self.enter(Spec {
            title: text::one_line(&title, 80),
            prompt: format!("Undo commit {commit}, and keep all that came after it. Your directory has git's revert."),
            agent: task.agent.clone(),
            permissions: task.spec.permissions,
            priority: task.spec.priority,
            place: Place { start: Some(start), ..task.spec.place.clone() },
            origin: Origin::Undo { task: id, commit: commit.clone() },
            ..Spec::default()
        });
        self.emit(Event::Landing(
            revert,
            LandingEvent::Reworded { message: format!("{title}\n\nThis reverts commit {commit}.") },
        ));
        self.emit(Event::Evidence(revert, EvidenceEvent::Delivered { delivery: Delivery::default().into() }));
        Ok(())
    }

    fn undoable(&self, task: &Task, wanted: Option<CommitId>) -> Result<Merged, Rejection> {
        let id = task.id;
        if let Some(other) = self.state.unfinished().find(|other| other.undoes() == Some(id)) {
            refuse!("{id} is already being undone, by {}", other.id);
        }
        if task.is_covered() {
            refuse!("the work of {id} is part of its parent's or its plan's; undo that");
        }
        if let Some(undone) = task.undoes() {
            refuse!("{id} is itself an undo; accept the review of {undone} to have the work back");
        }

        if task.is_past_recall() {
            refuse!("{id} is being merged");
        }
        let is_wanted = |merged: &&Merged| wanted.as_ref().is_none_or(|wanted| *wanted == merged.commit);
        if let Some(merged) = task.merging.merges.iter().rfind(is_wanted) {
            return Ok(merged.clone());
        }

        match (task.end(), task.merged()) {
            (Some(End::Done), Some(_)) if task.changed_files().is_empty() => refuse!("{id} changed nothing"),
            (Some(End::Done), Some(_)) => {
                refuse!("{id} made no commit of its own, since its target had all of its work already")
            }
            (Some(End::Done), None) if task.merging.pull_request.is_some() => {
                refuse!("{id} went into a pull request; close or revert that on the forge")
            }
            (Some(End::Done), None) => refuse!("nothing of {id} was merged"),
            _ => refuse!("only merged work is undone, and {id} is {}", self.state.state_of(task)),
        }
    }

    /// When a revert has landed, the review of the work opens again, unless that task has moved on.
    pub fn reopen_undone(&mut self, revert: &Task) {
        if let Origin::Undo { task, commit } = &revert.spec.origin
            && revert.merged().is_some()
            && self.task(*task).has_ended()
            && !self.task(*task).merging.added_nothing
            && self.task(*task).merged() == Some(commit)
        {
            self.emit(Event::Landing(*task, LandingEvent::Undone {}));
        }
    }

    pub fn rewind(&mut self, id: TaskId, turn: u32) -> RuleResult {
        let task = self.unfinished(id)?;
        if task.workspace.is_some() && task.worktree().is_none() {
            refuse!("{id} works in a directory that is not its own, where a rewind would undo other people's work");
        }
        if task.turn.is_some() {
            refuse!("{id} is at work; `bgsup stop {id}` first");
        }
        if task.is_past_recall() || self.state.can_go_on_landing(&task) {
            refuse!("{id} is being merged");
        }
        if task.checkpoints.rewind.is_some() {
            refuse!("{id} is already being rewound");
        }
        if let Some(child) = self.state.awaited(&task).next() {
            refuse!("{id} waits for {}, which builds on its files", child.id);
        }

        let Some(ends) = task.checkpoints.turns.get((turn as usize).wrapping_sub(1)) else {
            refuse!("{id} has no turn {turn}; it has had {}", text::count(task.checkpoints.turns.len(), "turn"));
        };
        if ends.base.is_none() {
            refuse!("turn {turn} of {id} left no checkpoint, or came before its work was last accepted");
        }

        self.emit(Event::Workspace(id, WorkspaceEvent::Rewinding { turn }));
        if let Some(latest) = task.stage.delivery() {
            self.drop_review(id);
            self.emit(Event::Evidence(
                id,
                EvidenceEvent::Delivered { delivery: ends.delivery.as_ref().unwrap_or(latest).clone() },
            ));
        }
        Ok(())
    }

    /// `saved` names the ref that has what was undone.
    pub fn rewound(&mut self, task: &Task, saved: &str) {
        let Some(turn) = task.checkpoints.rewind else { return };
        let remark = format!("{} as turn {turn} left them. What that undid is saved as {saved}.", Task::REWOUND);
        self.emit(Event::Workspace(task.id, WorkspaceEvent::Rewound {}));
        self.emit(Event::Task(task.id, TaskEvent::Remarked { remark }));
        self.tell(task.id, None, Message::Rewound { turn });
    }
}

//! Accepted work, from its target's queue to its end.

use super::{Draft, RuleResult};
use crate::pure::domain::{
    About, BranchName, Cause, Condition, End, Event, Evidence, Land, Merge, Message, PullState, Step, Task, TaskId,
};

impl Draft<'_> {
    /// Puts a kept branch in its target's queue.
    pub(super) fn merge(&mut self, id: TaskId, into: Option<BranchName>) -> RuleResult {
        let task = self.state.find_task(id)?.clone();
        if task.worktree().is_none() || task.is_reviewer() {
            refuse!("{id} has no branch of its own to merge");
        }
        match (task.end(), task.merged()) {
            (Some(End::Done), Some(commit)) => refuse!("{id} is already merged, as {}", commit.short()),
            (Some(End::Done), None) if task.is_covered() => {
                refuse!("the work of {id} is part of its parent's or its plan's")
            }
            _ if task.ended_pushed()
                && let Some(state @ (PullState::Open | PullState::Merged)) = task.pull_state() =>
            {
                refuse!("the work of {id} is in a pull request, which is {state}")
            }
            (Some(End::Done), None) => self.emit(Event::Accepted { task: id, land: Land::Merge, into }),
            _ => refuse!("only accepted work is merged, and {id} is {}", self.state.state_of(&task)),
        }
        Ok(())
    }

    /// Accepted work keeps its place in the queue, unless it fails in a way that it was not accepted in spite of.
    pub(super) fn inspected(&mut self, id: TaskId, mut evidence: Evidence) {
        let task = self.task(id);
        if task.spec.auto_accept || self.state.hook_notice.is_some_and(|other| other != id) {
            evidence.findings.retain(|finding| !finding.is_hook_notice());
        }

        let fails_anew = task.landing().is_some_and(|landing| landing.is_contradicted_by(&evidence));
        self.emit(Event::Inspected { task: id, evidence: evidence.into() });
        if fails_anew {
            self.emit(Event::Returned { task: id });
        }
    }

    /// What a hook rewrites has to be reviewed, so it takes an acceptance back.
    pub(super) fn rewriting(&mut self, id: TaskId, message: Option<String>) {
        if self.task(id).landing().is_some() {
            self.emit(Event::Rechecking { task: id });
        }
        if let Some(message) = message {
            self.emit(Event::Reworded { task: id, message });
        }
    }

    pub(super) fn conflicted(&mut self, task: &Task, files: &[String]) {
        let summary = format!("The work conflicts with {}", task.followed_name());
        self.problem(task.id, Cause::Conflict, About::Conflict, summary, files.join("\n"));
    }

    pub(super) fn landed(&mut self, task: &Task, merge: Merge) {
        if let Some(parent) = task.awaited_by()
            && !merge.conflicted.is_empty()
        {
            let with = format!("the work of {}", task.id);
            self.tell(parent, None, Message::Conflict { files: merge.conflicted.clone(), with });
        }
        let worktree = if merge.commit.is_some() { Some(Condition::Unwanted) } else { None };
        self.emit(Event::Landed { task: task.id, merge, worktree });
    }

    /// A task is done when its work has landed and its worktree has been seen to.
    pub(super) fn end_if_landed(&mut self, id: TaskId) {
        let task = self.task(id);
        if matches!(task.step(), Some(Step::Landed(_))) && !task.is_being_put_away() {
            self.finish(id, End::Done, None);
        }
    }
}

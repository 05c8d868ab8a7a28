//! Accepted work, from its target's queue to its end.

use super::event::LandingEvent;
use super::pull_request::PullState;
use super::{Land, Merge, Step};
use crate::pure::domain::ask::{About, Cause};
use crate::pure::domain::draft::{Draft, RuleResult, refuse};
use crate::pure::domain::event::Event;
use crate::pure::domain::evidence::Evidence;
use crate::pure::domain::evidence::event::EvidenceEvent;
use crate::pure::domain::id::TaskId;
use crate::pure::domain::mail::Message;
use crate::pure::domain::name::BranchName;
use crate::pure::domain::task::Task;
use crate::pure::domain::task::stage::End;
use crate::pure::domain::workspace::Condition;

impl Draft<'_> {
    /// Puts a kept branch in its target's queue.
    pub fn merge(&mut self, id: TaskId, into: Option<BranchName>) -> RuleResult {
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
            (Some(End::Done), None) => {
                self.emit(Event::Landing(id, LandingEvent::Accepted { land: Land::Merge, into }))
            }
            _ => refuse!("only accepted work is merged, and {id} is {}", self.state.state_of(&task)),
        }
        Ok(())
    }

    /// Accepted work keeps its place in the queue, unless it fails in a way that it was not accepted in spite of.
    pub fn inspected(&mut self, id: TaskId, evidence: Evidence) {
        let fails_anew = self.task(id).landing().is_some_and(|landing| landing.is_contradicted_by(&evidence));
        self.emit(Event::Evidence(id, EvidenceEvent::Inspected { evidence: evidence.into() }));
        if fails_anew {
            self.emit(Event::Landing(id, LandingEvent::Returned {}));
        }
    }

    /// What a hook rewrites has to be reviewed, so it takes an acceptance back.
    pub fn rewriting(&mut self, id: TaskId, message: Option<String>) {
        if self.task(id).landing().is_some() {
            self.emit(Event::Evidence(id, EvidenceEvent::Rechecking {}));
        }
        if let Some(message) = message {
            self.emit(Event::Landing(id, LandingEvent::Reworded { message }));
        }
    }

    pub fn conflicted(&mut self, task: &Task, files: &[String]) {
        let summary = format!("The work conflicts with {}", task.followed_name());
        self.problem(task.id, Cause::Conflict, About::Conflict, summary, files.join("\n"));
    }

    pub fn landed(&mut self, task: &Task, mut merge: Merge) {
        let Some((landing, evidence)) = task.landing().zip(task.evidence()) else { return };
        for flake in landing.pass.as_ref().map_or(&evidence.proof.flaky, |pass| &pass.flaky) {
            merge.remark = format!("{} {flake}.", merge.remark).trim_start().into();
        }
        let has_passed = evidence.checks().next().is_some() && !evidence.checks().any(|check| check.is_red());
        if let Some(target) = task.target().filter(|_| has_passed && merge.commit.is_some() && !merge.is_empty()) {
            self.clear_target(target, &format!("the work of {} passes there", task.id));
        }

        if let Some(parent) = task.awaited_by()
            && !merge.conflicted.is_empty()
        {
            let with = format!("the work of {}", task.id);
            self.tell(parent, None, Message::Conflict { files: merge.conflicted.clone(), with });
        }
        let worktree = if merge.commit.is_some() { Some(Condition::Unwanted) } else { None };
        self.emit(Event::Landing(task.id, LandingEvent::Landed { merge, worktree }));
    }

    /// A task is done when its work has landed and its worktree has been seen to.
    pub fn end_if_landed(&mut self, id: TaskId) {
        let task = self.task(id);
        if matches!(task.step(), Some(Step::Landed(_))) && !task.is_being_put_away() {
            self.finish(id, End::Done, None);
        }
    }
}

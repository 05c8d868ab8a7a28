//! Delivered work, from its evidence through its review to its merge.

use super::{Draft, Ruling};
use crate::domain::{
    About, Ask, Cause, Decision, End, Event, Finished, Job, Message, Preparation, Subject, Tally, Task, TaskId, Verdict,
};
use crate::signal::Status;
use crate::text;

impl Draft<'_> {
    /// Moves an inspected delivery on: back to the agent, to a vote, to acceptance, or to the human.
    pub(super) fn judge(&mut self, id: TaskId) {
        let task = self.task(id);
        let (Some(delivery), Some(evidence)) = (&task.delivery, task.evidence()) else { return };
        if task.end.is_some() || delivery.acceptance.is_some() {
            return;
        }
        // A turn that a note woke can leave the agent with a decision to hear, and that comes before any review.
        if task.mail.iter().any(|mail| mail.message.resumes() && !mail.message.is_about_children()) {
            return self.recall(id, false);
        }
        if self.state.is_stopped(&task) || !self.state.is_settled(&task) {
            return;
        }
        let verdict = evidence.verdict();
        let sound = verdict != Verdict::Contradicted;
        if !sound && !task.closes_plan && task.retries_used < task.spec.retries {
            self.recall(id, true);
            self.tell(id, None, Message::SentBack { reason: None, findings: failures(&task) });
            return;
        }
        let unopposed = match &task.vote {
            None if sound && !task.spec.reviewers.is_empty() && !task.closes_plan => return self.open_vote(&task),
            None => true,
            Some(vote) if vote.tally.is_none() => return self.count_vote(&task, vote),
            Some(vote) => vote.tally == Some(Tally::Passed),
        };
        let is_trusted = task.is_covered() || self.state.under_review(&task).all(|task| task.spec.auto_accept);
        if sound && unopposed && delivery.status() == Some(Status::Success) && is_trusted {
            let merge = task.is_covered() || (verdict == Verdict::Verified && self.state.settings.merge);
            self.emit(Event::Accepted { task: id, merge, into: None });
        } else {
            self.raise(id, Subject::Review);
        }
    }

    pub(super) fn review(&mut self, ask: &Ask, decision: Decision) -> Ruling {
        let (id, task) = (ask.task, self.task(ask.task));
        match decision {
            Decision::Approve(_) if task.turn.is_some() => {
                refuse!("{id} is acting on a note; its review can be accepted when that turn ends")
            }
            Decision::Approve(_)
                if task.delivery.as_ref().is_some_and(|delivery| delivery.status() == Some(Status::Failed)) =>
            {
                self.finish(id, End::Failed, Some("It reported failure, and nothing was merged.".into()));
            }
            Decision::Approve(approval) => {
                if approval.keep && task.is_covered() {
                    refuse!(
                        "the work of {id} goes only to its parent's or its plan's branch, which has a review of its own"
                    );
                }
                let merge = task.is_covered() || (!approval.keep && self.state.settings.merge);
                self.emit(Event::Accepted { task: id, merge, into: None });
            }
            Decision::Reject(reason) => {
                self.recall(id, false);
                self.tell(id, Some(ask.id), Message::SentBack { reason: Some(reason), findings: failures(&task) });
            }
            Decision::Answer(_) | Decision::Pick(_) => {
                refuse!("{} is a review: approve it, or reject it with a reason", ask.id)
            }
        }
        Ok(())
    }

    /// Takes a delivery back, with its review and its vote.
    pub(super) fn recall(&mut self, id: TaskId, retry: bool) {
        if self.task(id).delivery.is_some() {
            self.drop_review(id);
            self.emit(Event::Recalled { task: id, retry });
        }
    }

    /// The work is no longer what was inspected, so it is inspected and reviewed again.
    pub(super) fn outdate(&mut self, id: TaskId) {
        self.drop_review(id);
        self.emit(Event::Outdated { task: id });
        if self.task(id).workspace.as_ref().is_some_and(|workspace| workspace.removed) {
            self.emit(Event::PreparationNeeded { task: id, preparation: Preparation::Create });
        }
        let remark = "The work changed after its review, so nothing was merged and it is reviewed again.".into();
        self.emit(Event::Remarked { task: id, remark });
    }

    fn drop_review(&mut self, id: TaskId) {
        let about_it = |subject: &Subject| {
            matches!(subject, Subject::Review | Subject::Dispute)
                || matches!(subject.about(), Some(About::Job | About::Conflict))
        };
        self.withdraw(id, "the work has changed", about_it);
        self.dismiss_reviewers(id, "The work that it was to review has changed.");
    }

    pub(super) fn merge(&mut self, id: TaskId, fallback: Option<String>) -> Ruling {
        let task = self.state.find_task(id)?.clone();
        if task.branch().is_none() || task.is_reviewer() {
            refuse!("{id} has no branch of its own to merge");
        }
        match (task.end, task.delivery.as_ref().and_then(|delivery| delivery.merged.as_ref())) {
            (Some(End::Done), Some(commit)) => refuse!("{id} is already merged, as {}", text::head(commit, 10)),
            (Some(End::Done), None) if task.is_covered() => {
                refuse!("the work of {id} is part of its parent's or its plan's")
            }
            (Some(End::Done), None) => self.emit(Event::Accepted { task: id, merge: true, into: fallback }),
            _ => refuse!("only accepted work is merged, and {id} is {}", self.state.state_of(&task)),
        }
        Ok(())
    }

    pub(super) fn job_finished(&mut self, id: TaskId, finished: Finished) {
        let task = self.task(id);
        match finished {
            Finished::Prepared { workspace, remarks, mail } => {
                self.emit(Event::Prepared { task: id, workspace });
                remarks.into_iter().for_each(|remark| self.emit(Event::Remarked { task: id, remark }));
                mail.into_iter().for_each(|message| self.tell(id, None, message));
            }
            Finished::Tidied => self.emit(Event::Tidied { task: id }),
            Finished::Landed(landing) => {
                if let Some(parent) = task.awaited_by().filter(|_| !landing.conflicted.is_empty()) {
                    self.tell(
                        parent,
                        None,
                        Message::Conflict { files: landing.conflicted.clone(), with: format!("the work of {id}") },
                    );
                }
                self.emit(Event::Landed { task: id, landing });
                self.finish(id, End::Done, None);
            }
            _ if task.end.is_some() => {}
            Finished::Inspected(evidence) if self.state.next_job(&task, self.now) == Some(Job::Inspect) => {
                self.emit(Event::Inspected { task: id, evidence })
            }
            Finished::Inspected(_) => {}
            Finished::Stale => self.outdate(id),
            Finished::Conflicted(files) => {
                let target = task.branch().and_then(|branch| branch.target.as_deref()).unwrap_or("its target");
                self.problem(
                    id,
                    Cause::Conflict,
                    About::Conflict,
                    format!("The work conflicts with {target}"),
                    files.join("\n"),
                );
            }
            Finished::Lost => {
                let dir =
                    task.workspace.as_ref().map(|workspace| workspace.dir.display().to_string()).unwrap_or_default();
                self.emit(Event::PreparationNeeded { task: id, preparation: Preparation::Create });
                let evidence =
                    format!("{dir} is gone. A worktree can be brought back from its branch, as of the last report.");
                self.problem(id, Cause::Setup, About::Job, "The task's directory was deleted".into(), evidence);
            }
            Finished::Failed { cause, summary, evidence } => self.problem(id, cause, About::Job, summary, evidence),
        }
    }
}

fn failures(task: &Task) -> Vec<String> {
    task.evidence().iter().flat_map(|evidence| evidence.failures()).map(ToString::to_string).collect()
}

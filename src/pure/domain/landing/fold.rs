//! What the events of accepted work do to the state.

use super::event::LandingEvent;
use super::pull_request::{PullRequest, PullState};
use super::{Land, Landing, Merge, Merged, Step};
use crate::pure::domain::actor::Actor;
use crate::pure::domain::evidence::Span;
use crate::pure::domain::id::TaskId;
use crate::pure::domain::name::BranchName;
use crate::pure::domain::review::ReturnReason;
use crate::pure::domain::state::State;
use crate::pure::domain::task::Task;
use crate::pure::domain::task::stage::Stage;
use crate::pure::domain::workspace::{Checkpoint, Condition};

impl State {
    pub(in crate::pure::domain) fn fold_landing(&mut self, id: TaskId, event: &LandingEvent, actor: &Actor) {
        let task = self.task_mut(id);
        match event {
            LandingEvent::Accepted { land, into } => {
                task.accept(*land, into.as_ref(), actor);
                if *land == Land::PullRequest {
                    self.lead_stack_to_remote(id);
                }
            }
            LandingEvent::Stepped { step } => task.stage.edit_landing(|landing| landing.step = step.clone()),
            LandingEvent::Batched { ahead } => task.stage.edit_landing(|landing| {
                landing.batch = ahead.clone();
                landing.pass = None;
            }),
            LandingEvent::BatchPassed { pass } => task.stage.edit_landing(|landing| {
                landing.step = Step::Queued;
                landing.pass = Some(pass.clone());
            }),
            LandingEvent::Split { largest } => task.stage.edit_landing(|landing| {
                landing.batch.clear();
                landing.pass = None;
                landing.largest_batch = *largest;
            }),
            LandingEvent::Returned {} => {
                task.review.comes_back(ReturnReason::FailedOnTarget);
                if let Stage::Landing(work, _) = &task.stage {
                    task.stage = Stage::Reviewing(work.clone());
                }
            }
            LandingEvent::Landed { merge, worktree } => {
                self.pass_merge_on(id, merge);
                self.task_mut(id).land(merge, worktree.as_ref());
            }
            LandingEvent::Reworded { message } => task.wording.reword(message, *actor == Actor::Human),
            LandingEvent::PullRequestChanged { pull_request } => {
                task.change_pull_request(pull_request);
                if pull_request.state == PullState::Open {
                    self.watched.insert(id);
                } else {
                    self.watched.remove(&id);
                }
            }
            LandingEvent::Undone {} => task.undo(),
        }
    }

    /// What builds on a pull request finds that work only on the remote, merged or not.
    fn lead_stack_to_remote(&mut self, base: TaskId) {
        let stacked: Vec<_> =
            self.unfinished().filter(|task| task.spec.base == Some(base)).map(|task| task.id).collect();
        for task in stacked {
            self.task_mut(task).merging.is_meant_for_remote = true;
        }
    }

    /// A commit on the user's branch can be undone later. A child's conflicts are its parent's to resolve.
    fn pass_merge_on(&mut self, id: TaskId, merge: &Merge) {
        let task = self.task(id);
        if let Some(parent) = task.awaited_by() {
            let workspace = self.task_mut(parent).workspace.as_mut();
            workspace.into_iter().for_each(|workspace| workspace.conflicted.extend(merge.conflicted.clone()));
        } else if let Some(commit) = merge.commit.clone().filter(|_| !task.is_covered() && !merge.is_empty()) {
            let subject = self.commit_message(task).lines().next().unwrap_or_default().into();
            self.task_mut(id).merging.merges.push(Merged { commit, subject });
        }
    }
}

impl Task {
    fn accept(&mut self, land: Land, into: Option<&BranchName>, actor: &Actor) {
        // What was said of its end, such as that the branch is kept, no longer holds.
        if self.has_ended() {
            self.remarks.clear();
        }
        self.stage = match self.stage.reached().clone() {
            Stage::Reviewing(work) | Stage::Landing(work, _) => {
                let landing = Landing {
                    land,
                    overrides_stop: *actor == Actor::Human,
                    accepted: work.evidence.clone(),
                    step: Step::Queued,
                    batch: Vec::new(),
                    largest_batch: usize::MAX,
                    pass: None,
                };
                Stage::Landing(work, landing)
            }
            stage => stage,
        };
        self.ended_by = Some(actor.clone());
        self.merging.is_meant_for_remote &= land != Land::Merge || self.is_covered();
        if land != Land::Keep || self.merging.pull_request.is_none() {
            self.merging.is_for_remote = land == Land::PullRequest;
        }
        match into {
            Some(target) => self.edit_worktree(|worktree| worktree.target = Some(target.clone())),
            None => self.keep_worktree(),
        }
    }

    fn land(&mut self, merge: &Merge, condition: Option<&Condition>) {
        // In a journal of format 1, a cancelled task's merge may have gone through all the same.
        let reached = if let Stage::Ended(_, reached) = &mut self.stage { reached } else { &mut self.stage };
        reached.edit_landing(|landing| landing.step = Step::Landed(merge.commit.clone()));
        if !merge.remark.is_empty() {
            self.merging.added_nothing = merge.is_empty();
            self.remarks.push(merge.remark.clone());
        }

        let landed_work = self.merged().and(self.evidence()).and_then(|evidence| evidence.commit().cloned());
        self.edit_worktree(|worktree| {
            // A follow-up in the same worktree is measured from the work that has landed.
            if let Some(work) = landed_work {
                worktree.start = work.clone();
                worktree.base = work;
                worktree.checkpoint = None;
            }
            if let Some(condition) = condition {
                worktree.condition = condition.clone();
            }
        });
    }

    fn change_pull_request(&mut self, new: &PullRequest) {
        if self.merging.pull_request.as_ref().is_none_or(|known| known.is_over() || known.branch != new.branch) {
            self.wording.open_pull_request();
        }
        if new.state == PullState::Closed {
            self.wording.start_over();
        }
        self.merging.pull_request = Some(new.clone());

        let is_all_over = new.is_over() && self.has_ended();
        self.edit_worktree(|worktree| {
            if new.state == PullState::Merged {
                worktree.base = new.head.clone();
            }
            if is_all_over && !worktree.is_gone() {
                worktree.condition = Condition::Unwanted;
            }
        });
    }

    fn undo(&mut self) {
        if self.has_ended() {
            self.remarks.clear();
            self.stage = self.stage.work().cloned().map_or(Stage::Working, Stage::Rechecking);
        }
        self.review.start_over(Some(ReturnReason::Undone));
        self.merging.is_taken_back = true;
        if let Some(Span::Commits { base, work }) = self.evidence().and_then(|evidence| evidence.span.clone()) {
            self.edit_worktree(|worktree| {
                worktree.base = base;
                worktree.checkpoint = Some(Checkpoint { commit: work, tip: None });
            });
            self.keep_worktree();
        }
        self.need_directory();
    }
}

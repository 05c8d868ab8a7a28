//! What the events of delivered work do to its task.

use std::sync::Arc;

use super::event::EvidenceEvent;
use super::{Commits, Concern, Delivery, Evidence, Warning};
use crate::pure::domain::actor::Actor;
use crate::pure::domain::landing::pull_request::PullState;
use crate::pure::domain::landing::{Landing, Step};
use crate::pure::domain::review::ReturnReason;
use crate::pure::domain::task::Task;
use crate::pure::domain::task::stage::{Stage, Work};

impl Task {
    pub(in crate::pure::domain) fn fold_evidence(&mut self, event: &EvidenceEvent, actor: &Actor) {
        match event {
            EvidenceEvent::Delivered { delivery } => self.deliver(delivery),
            EvidenceEvent::Inspected { evidence } => self.take_evidence(evidence),
            EvidenceEvent::Proved { step } => {
                if let Stage::Reviewing(work) = &mut self.stage {
                    Arc::make_mut(&mut work.evidence).proof.take(step);
                }
            }
            EvidenceEvent::Rechecking {} => {
                if *actor == Actor::Human {
                    self.review.comes_back(ReturnReason::Rechecked);
                } else {
                    self.review.comes_back(ReturnReason::Rewritten);
                    self.review.void_acceptance();
                }
                if let Stage::Reviewing(work) | Stage::Landing(work, _) = &self.stage {
                    self.stage = Stage::Rechecking(work.clone());
                }
            }
            EvidenceEvent::Outdated {} => {
                self.review.comes_back(ReturnReason::Changed);
                self.review.void_acceptance();
                self.stage.go_to(self.stage.delivery().cloned().map_or(Stage::Working, Stage::Inspecting));
                self.need_directory();
            }
            EvidenceEvent::Recalled { retry } => {
                if *actor == Actor::Human {
                    self.review.comes_back(ReturnReason::Messaged);
                }
                self.review.void_acceptance();
                self.stage.go_to(Stage::Working);
                self.setbacks.retries_used += u32::from(*retry);
                self.need_directory();
            }
        }
    }

    fn deliver(&mut self, delivery: &Arc<Delivery>) {
        if let Some(ends) = self.checkpoints.turns.last_mut() {
            ends.delivery.get_or_insert_with(|| delivery.clone());
        }
        let has_landed = !self.merging.merges.is_empty() || self.pull_state() == Some(PullState::Merged);
        self.setbacks.reports += u32::from(!has_landed);
        self.stage.go_to(Stage::Inspecting(delivery.clone()));
        self.wording.take_report(delivery.report.as_ref());
        let id = self.id;
        self.carried_warnings.extend(delivery.overtaken.iter().map(|gist| Warning {
            about: Concern::Overtaken,
            text: format!("{id} reported without waiting for an answer to: {gist}"),
        }));
    }

    fn take_evidence(&mut self, evidence: &Arc<Evidence>) {
        self.checkpoints.latest_commit = evidence.commit().cloned();
        self.checkpoints.is_due = false;
        self.review.inspected = evidence.span.as_ref().map(|span| span.work().into());
        if evidence.refuses_message() {
            self.wording.release();
        }
        self.edit_worktree(|worktree| {
            if let Some(Commits { base, .. }) = evidence.commits() {
                worktree.base = base.clone();
            }
            worktree.caught_up = None;
            worktree.checkpoint = None;
        });

        let evidence = evidence.clone();
        self.stage = match std::mem::take(&mut self.stage) {
            Stage::Inspecting(delivery) => Stage::Reviewing(Work { delivery, evidence, vote: None }),
            Stage::Rechecking(work) => Stage::Reviewing(Work { evidence, ..work }),
            Stage::Landing(work, landing) => {
                Stage::Landing(Work { evidence, ..work }, Landing { step: Step::Queued, ..landing })
            }
            stage @ (Stage::Working | Stage::Reviewing(_) | Stage::Ended(..)) => stage,
        };
    }
}

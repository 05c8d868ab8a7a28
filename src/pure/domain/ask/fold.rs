//! What an ask's events do to the state.

use std::sync::Arc;

use jiff::Timestamp;

use super::event::AskEvent;
use super::{About, Approval, Ask, Closure, Decision, Proposal, Subject};
use crate::pure::domain::evidence::Concern;
use crate::pure::domain::id::{AskId, TaskId};
use crate::pure::domain::mail::Message;
use crate::pure::domain::review::ReturnReason;
use crate::pure::domain::state::State;
use crate::pure::domain::task::Task;

impl State {
    pub(in crate::pure::domain) fn fold_ask(&mut self, task: TaskId, event: &AskEvent, at: Timestamp) {
        match event {
            AskEvent::Asked { ask, subject } => self.open_ask(*ask, task, subject, at),
            AskEvent::Decided { ask, decision } => self.close_ask(*ask, Closure::Decided(decision.clone()), at),
            AskEvent::Withdrawn { ask, reason } => self.close_ask(*ask, Closure::Withdrawn(reason.clone()), at),
            AskEvent::Revised { ask, text } => {
                self.ask_mut(*ask).subject = Subject::Proposal(Proposal { text: text.clone(), is_edited: true });
            }
        }
    }

    fn open_ask(&mut self, id: AskId, task: TaskId, subject: &Subject, raised: Timestamp) {
        let Task { turn, turns, .. } = &**self.task(task);
        let is_in_reply = matches!(subject, Subject::Signal(_)) || !subject.questions().is_empty();
        let preface = match turn {
            Some(turn) if is_in_reply => turn.preface.clone(),
            _ => Arc::default(),
        };
        let ask =
            Ask { id, task, turn: *turns, raised, subject: subject.clone(), preface, closure: None, reached: None };
        self.asks.set(id.index(), ask);
        self.open.insert(id);
        if subject.red_target().is_some() {
            return;
        }

        let task = self.task_mut(task);
        task.asks.push(id);
        task.all_asks.push(id);
        match subject {
            Subject::Review => task.review.came_back = task.review.next.replace(ReturnReason::Reworked),
            Subject::Live { .. } => task.edit_turn(|turn| turn.metered = None),
            Subject::Reply(text) | Subject::Proposal(Proposal { text, .. }) => {
                task.conversation.history.push(Arc::new(Message::Checkpoint { fields: text.to_string() }));
                if matches!(subject, Subject::Reply(_)) {
                    task.conclusion = Some(text.clone());
                }
            }
            Subject::Signal(_) | Subject::Dispute | Subject::Problem(_) => {}
        }
    }

    fn close_ask(&mut self, id: AskId, closure: Closure, at: Timestamp) {
        self.open.remove(&id);
        let ask = self.ask_mut(id);
        ask.closure = Some(closure.clone());
        ask.preface = Arc::default();
        let task = ask.task;
        let is_problem = ask.subject.problem().is_some();
        let is_review = ask.subject == Subject::Review;

        if let (Some(&About::Sandbox(grant)), Closure::Decided(Decision::Reject(_))) = (ask.subject.about(), &closure) {
            self.refused_grants.push_back(grant);
        }
        if let Closure::Decided(Decision::Reject(reason)) = &closure
            && !is_problem
        {
            self.note_correction(task, reason);
        }
        if is_review && let Closure::Decided(decision) = closure {
            let task = self.task_mut(task);
            let span = task.evidence().and_then(|evidence| evidence.span.clone());
            task.merging.is_draft |= matches!(decision, Decision::Approve(Approval { draft: true, .. }));
            if let Decision::Reject(reason) = decision {
                task.review.send_back(span, reason);
                task.carried_warnings.retain(|warning| warning.about != Concern::Overtaken);
            } else {
                task.review.accepted = span;
            }
        }

        self.task_mut(task).asks.retain(|open| *open != id);
        let waits_for_human = self.is_held_up(self.task(task));
        let task = self.task_mut(task);
        if is_problem {
            task.setbacks.refusals = 0;
        }
        if let Some(turn) = task.turn.as_mut().filter(|turn| !waits_for_human && !turn.is_launching) {
            turn.metered.get_or_insert(at);
        }
    }
}

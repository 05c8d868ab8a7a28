//! What an event does to the task that it names, and to that task's turn.

use std::sync::Arc;

use jiff::Timestamp;

use crate::domain::task::Acceptance;
use crate::domain::{
    Actor, AskId, Charge, Delivery, End, Event, Mail, MailId, Message, Origin, Outcome, Preparation, Record, Subject,
    Tally, Task, Turn, Usage,
};

impl Task {
    /// A reviewer's worktree holds nothing worth keeping, and goes when the reviewer ends.
    pub(in crate::domain) fn has_scratch_worktree(&self) -> bool {
        self.is_reviewer() && self.workspace.as_ref().is_some_and(|space| space.branch.is_some() && !space.removed)
    }

    pub(super) fn apply(&mut self, Record { at, actor, event }: &Record) {
        match event {
            Event::Paused { .. } => self.paused = true,
            Event::Resumed { .. } => self.paused = false,
            Event::Assigned { agent, holder, .. } => {
                // Whoever claims a task may be meeting it for the first time.
                if *agent != self.agent || holder.is_some() {
                    (self.conversation, self.briefed) = (None, false);
                }
                (self.agent, self.holder) = (agent.clone(), *holder);
            }
            Event::Waived { dependency, .. } => self.waived.push(*dependency),
            Event::Progressed { percent, note, .. } => self.progress = Some((*percent, note.clone())),
            Event::Remarked { remark, .. } => self.remarks.push(remark.clone()),
            Event::Ended { end, reason, .. } => {
                (self.end, self.since, self.paused, self.holder) = (Some(*end), *at, false, None);
                self.was_accepted |= *end == End::Done;
                self.remarks.extend(reason.clone());
            }
            Event::Reopened { .. } => self.reopen(),
            Event::PlanClosing { .. } => {
                (self.end, self.closes_plan, self.preparation) = (None, true, Some(Preparation::WholePlan));
                self.forget_inspection();
                self.remarks.clear();
            }
            Event::PreparationNeeded { preparation, .. } => self.preparation = Some(*preparation),
            Event::Prepared { workspace, .. } => {
                (self.workspace, self.preparation, self.snapshot) = (Some(workspace.clone()), None, None);
            }
            Event::Tidied { .. } if let Some(workspace) = &mut self.workspace => workspace.removed = true,
            Event::Mailed { mail, .. } => self.mail.push(mail.clone()),
            Event::Passed { mail, .. } => self.pass(mail),
            Event::TurnStarted { woken, .. } => self.start_turn(*woken, *at),
            Event::Conversation { id, .. } => {
                self.briefed &= self.conversation == *id;
                self.conversation = id.clone();
            }
            Event::TurnEnded { outcome, snapshot, .. } => {
                self.snapshot = snapshot.clone().or(self.snapshot.take());
                self.end_turn(*outcome == Outcome::Completed, *at);
            }
            Event::Asked { ask, .. } => self.asks.push(*ask),
            Event::DelegationRefused { .. } => self.refusals += 1,
            Event::Delivered { delivery, .. } => self.delivery = Some(delivery.clone()),
            Event::Inspected { evidence, .. } => {
                self.edit_delivery(|delivery| delivery.evidence = Some(evidence.clone()))
            }
            Event::Outdated { .. } => self.forget_inspection(),
            Event::Recalled { retry, .. } => {
                (self.delivery, self.vote) = (None, None);
                self.retries_used += u32::from(*retry);
            }
            Event::Accepted { merge, into, .. } => {
                let acceptance = Acceptance { merge: *merge, fallback: into.clone(), by_human: *actor == Actor::Human };
                self.edit_delivery(|delivery| delivery.acceptance = Some(acceptance));
                self.end = None;
            }
            Event::Landed { landing, .. } => {
                let pinned =
                    self.evidence().and_then(|evidence| evidence.pinned.clone()).filter(|_| landing.commit.is_some());
                self.edit_delivery(|delivery| delivery.merged = landing.commit.clone());
                self.remarks.extend(Some(landing.remark.clone()).filter(|remark| !remark.is_empty()));
                if let Some(workspace) = &mut self.workspace {
                    workspace.removed |= landing.removed;
                    workspace.base = pinned.or(workspace.base.take());
                }
            }
            Event::VoteOpened { vote, .. } => self.vote = Some(vote.clone()),
            Event::Voted { reviewer, ballot, .. } => {
                let members = self.vote.iter_mut().flat_map(|vote| &mut vote.members);
                members
                    .filter(|member| member.task == *reviewer)
                    .for_each(|member| member.ballot = Some(ballot.clone()));
            }
            Event::VoteSettled { tally, .. } => {
                self.votes_lost += u32::from(*tally == Tally::Failed);
                if let Some(vote) = &mut self.vote {
                    vote.tally = Some(*tally);
                }
            }
            Event::Ruled { for_author, .. } if let Some(vote) = &mut self.vote => vote.overruled = *for_author,
            Event::RulingReceived { by, .. } => self.remarks.push(format!("The ruling on the vote reached {by}.")),
            Event::Charged { usage, .. } => self.usage += *usage,
            _ => {}
        }
        if let Some(turn) = &mut self.turn {
            turn.apply(event, *at, &self.asks, &mut self.history);
        }
    }

    fn edit_delivery(&mut self, edit: impl FnOnce(&mut Delivery)) {
        if let Some(delivery) = &mut self.delivery {
            edit(Arc::make_mut(delivery));
        }
    }

    fn forget_inspection(&mut self) {
        self.edit_delivery(|delivery| (delivery.evidence, delivery.acceptance, delivery.merged) = (None, None, None));
        self.vote = None;
    }

    /// A child or step that is taken up again stands alone, since what it belonged to is over.
    fn reopen(&mut self) {
        if self.is_covered() {
            Arc::make_mut(&mut self.spec).origin = Origin::Human;
            self.workspace = None;
        }
        // Work in place is measured afresh, since others have had the directory meanwhile.
        self.workspace.take_if(|workspace| workspace.branch.is_none());
        self.remarks.clear();
        (self.end, self.delivery, self.vote, self.progress) = (None, None, None, None);
        (self.votes_lost, self.retries_used) = (0, 0);
        if self.workspace.as_ref().is_none_or(|workspace| workspace.removed) {
            self.preparation = Some(Preparation::Create);
        }
    }

    fn take_mail(&mut self, wanted: impl Fn(&Mail) -> bool) -> Vec<Mail> {
        self.mail.extract_if(.., |mail| wanted(mail)).collect()
    }

    fn pass(&mut self, ids: &[MailId]) {
        let mail = self.take_mail(|mail| ids.contains(&mail.id));
        let Some(turn) = &mut self.turn else { return self.history.extend(mail.into_iter().map(|mail| mail.message)) };
        // A report written before a message from the human does not answer it.
        if mail.iter().any(|mail| matches!(*mail.message, Message::Human { .. })) {
            turn.report = None;
        }
        // A woken turn that is given a decision or a message owes a signal like any other.
        turn.woken &=
            !mail.iter().any(|mail| mail.message.resumes() && !matches!(*mail.message, Message::Permission { .. }));
        turn.heard = false;
        turn.mail.extend(mail);
    }

    fn start_turn(&mut self, woken: bool, at: Timestamp) {
        let mail = self.take_mail(|mail| !woken || mail.message.is_note() || mail.message.wakes());
        let hops = mail.iter().filter_map(|mail| match *mail.message {
            Message::Note { wake: true, hops, .. } => Some(hops),
            _ => None,
        });
        let hops = hops.max().unwrap_or(0);
        (self.turns, self.since) = (self.turns + 1, at);
        self.turn = Some(Box::new(Turn {
            mail,
            heard: false,
            woken,
            hops,
            halting: false,
            signalled: false,
            checkpoints: 0,
            report: None,
            overtaken: Vec::new(),
            malformed: Vec::new(),
            usage: Usage::default(),
            metered: Some(at),
        }));
    }

    /// The mail of a turn that did not complete may not have been seen, so it is sent again.
    fn end_turn(&mut self, completed: bool, at: Timestamp) {
        let Some(turn) = self.turn.take() else { return };
        self.since = at;
        if completed {
            self.briefed = true;
            let worth_keeping =
                |message: &Arc<Message>| !message.is_note() && !matches!(**message, Message::Continue { .. });
            let told = turn.mail.into_iter().map(|mail| mail.message).filter(worth_keeping);
            // What it was told came before what it said in this turn.
            let said = self.history.iter().rev().take(turn.checkpoints).count();
            let at = self.history.len() - said;
            self.history.splice(at..at, told);
        } else {
            let unseen = turn.mail.into_iter().filter(|mail| !matches!(*mail.message, Message::Continue { .. }));
            self.mail.splice(..0, unseen);
        }
    }
}

impl Turn {
    fn apply(&mut self, event: &Event, at: Timestamp, open: &[AskId], history: &mut Vec<Arc<Message>>) {
        match event {
            Event::Heard { .. } => {
                // Notes and permissions are said once; only decisions are worth repeating.
                self.mail
                    .retain(|mail| !mail.message.is_note() && !matches!(*mail.message, Message::Permission { .. }));
                self.heard = true;
            }
            Event::Signalled { signal, .. } => {
                self.checkpoints += 1;
                history.push(Arc::new(Message::Checkpoint { fields: signal.digest() }));
                if signal.is_report() {
                    (self.report, self.overtaken) = (Some(signal.clone()), open.to_vec());
                } else {
                    self.signalled = true;
                }
            }
            Event::Garbled { block, .. } => self.malformed.push(block.clone()),
            Event::Halting { .. } => self.halting = true,
            Event::Asked { subject: Subject::Live { .. }, .. } => self.metered = None,
            Event::Charged { charge: Charge::Turn, usage, .. } => {
                self.usage += *usage;
                self.metered = self.metered.and(Some(at));
            }
            _ => {}
        }
    }
}

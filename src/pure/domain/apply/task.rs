//! What an event does to the task that it names, and to that task's turn.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;

use crate::pure::domain::{
    AskId, Charge, Concern, End, Event, Land, Mail, MailId, Message, Origin, Outcome, Permissions, Preparation,
    Proposal, PullRequest, PullState, Record, Subject, Tally, Task, Turn, Usage, Vote, Warning,
};

impl Task {
    pub(super) fn apply(&mut self, Record { at, actor, event }: &Record) {
        // What was said of its end, such as that the branch is kept, no longer holds.
        if self.has_ended() && matches!(event, Event::Accepted { .. } | Event::Undone { .. }) {
            self.remarks.clear();
        }

        self.review.apply(actor, event);
        // A follow-up to a pull request is reviewed from what was pushed.
        if matches!(event, Event::Reopened { .. }) && self.live_pull_request().is_some() {
            let pushed = self.evidence().and_then(|evidence| evidence.span.clone());
            self.review.end_round(pushed, Vec::new());
        }
        self.stage = std::mem::take(&mut self.stage).after(actor, event);
        self.wording.apply(actor, event);

        match event {
            Event::Accepted { land, .. } => {
                self.ended_by = Some(actor.clone());
                if *land != Land::Keep || self.pull_request.is_none() {
                    self.is_for_remote = *land == Land::PullRequest;
                }
            }
            Event::PullRequestChanged { pull_request, .. } => self.change_pull_request(pull_request),
            Event::Undone { .. } => self.is_taken_back = true,
            Event::Rewinding { turn, .. } => {
                self.rewind = Some(*turn);
                self.is_taken_back = true;
            }
            Event::Rewound { .. } => {
                self.rewind = None;
                self.remarks.retain(|remark| !remark.starts_with(Task::REWOUND));
            }
            Event::Paused { .. } => self.paused = true,
            Event::Resumed { .. } => self.paused = false,
            Event::Assigned { agent, holder, .. } => {
                // Whoever claims a task may be meeting it for the first time.
                if *agent != self.agent || holder.is_some() {
                    self.conversation = None;
                    self.briefed = false;
                }
                self.agent = agent.clone();
                self.holder = *holder;
            }
            Event::FellBack { agent, .. } => {
                self.agent = agent.clone();
                self.conversation = None;
                self.briefed = false;
            }
            Event::Permitted { permissions, .. } => Arc::make_mut(&mut self.spec).permissions = *permissions,
            Event::Waived { dependency, .. } => self.waived.push(*dependency),
            Event::Progressed { percent, note, .. } => self.progress = Some((*percent, note.clone())),
            Event::Remarked { remark, .. } => self.remarks.push(remark.clone()),
            Event::Ended { end, reason, .. } => {
                self.since = *at;
                self.paused = false;
                self.holder = None;
                self.needs_checkpoint = false;
                self.rewind = None;
                self.touched.clear();
                self.was_accepted |= *end == End::Done;
                if *end != End::Done || self.ended_by.is_none() {
                    self.ended_by = Some(actor.clone());
                }
                if let Some(reason) = reason {
                    self.remarks.push(reason.clone());
                }
            }
            Event::Reopened { .. } => self.reopen(),
            Event::PlanClosing { .. } => {
                self.closes_plan = true;
                self.preparation = Some(Preparation::WholePlan);
                self.remarks.clear();
            }
            Event::PreparationNeeded { preparation, .. } => {
                self.preparation = Some(*preparation);
                if *preparation == Preparation::CatchUp
                    && let Some(workspace) = &mut self.workspace
                {
                    workspace.conflicted.clear();
                }
            }
            Event::Building { workspace, .. } => {
                self.workspace = Some(workspace.clone());
                self.preparation.get_or_insert(Preparation::Create);
            }
            Event::Prepared { workspace, .. } => {
                self.workspace = Some(workspace.clone());
                self.preparation = None;
                self.snapshot = None;
            }
            Event::CatchingUp { catch_up, .. } => {
                self.snapshot = Some(catch_up.tree.clone());
                if let Some(workspace) = &mut self.workspace {
                    workspace.conflicted.extend(catch_up.conflicted.clone());
                }
            }
            Event::Checkpointed { .. } => self.needs_checkpoint = false,
            Event::Mailed { mail, .. } => {
                if let Message::Build { proposal, .. } = &*mail.message {
                    self.conclusion = Some(proposal.text.clone());
                }
                self.attachments.extend(mail.extras.attachments.clone());
                self.mail.push(mail.clone());
            }
            Event::Passed { mail, .. } => self.pass(mail),
            Event::TurnStarted { woken, .. } => self.start_turn(*woken, *at),
            Event::Conversation { id, .. } => {
                if self.conversation != *id {
                    self.briefed = false;
                }
                self.conversation = id.clone();
            }
            Event::TurnEnded { outcome, snapshot, files, .. } => {
                if snapshot.is_some() {
                    self.snapshot = snapshot.clone();
                }
                if !self.has_ended() {
                    self.touched.extend(files.iter().cloned());
                    self.needs_checkpoint = self.workspace.as_ref().is_some_and(|space| space.is_local());
                }
                self.end_turn(*outcome == Outcome::Completed, *at);
            }
            Event::Asked { ask, subject, .. } => self.open_ask(*ask, subject),
            Event::DelegationRefused { .. } => self.refusals += 1,
            Event::Delivered { delivery, .. } => {
                let id = self.id;
                self.carried_warnings.extend(delivery.overtaken.iter().map(|gist| Warning {
                    about: Concern::Overtaken,
                    text: format!("{id} reported without waiting for an answer to: {gist}"),
                }));
            }
            Event::Inspected { .. } => self.needs_checkpoint = false,
            Event::Recalled { retry: true, .. } => self.retries_used += 1,
            Event::Landed { merge, .. } if !merge.remark.is_empty() => {
                self.added_nothing = merge.is_empty();
                self.remarks.push(merge.remark.clone());
            }
            Event::VoteOpened { vote, .. } if let Some(work) = self.stage.work_mut() => work.vote = Some(vote.clone()),
            Event::Voted { reviewer, ballot, .. } if let Some(vote) = self.vote_mut() => {
                for member in vote.members.iter_mut().filter(|member| member.task == *reviewer) {
                    member.ballot = Some(ballot.clone());
                }
            }
            Event::VoteSettled { tally, .. } => {
                if *tally == Tally::Failed {
                    self.votes_lost += 1;
                }
                if let Some(vote) = self.vote_mut() {
                    vote.tally = Some(*tally);
                }
            }
            Event::Ruled { for_author, .. } if let Some(vote) = self.vote_mut() => vote.overruled = *for_author,
            Event::RulingReceived { by, .. } => self.remarks.push(format!("The ruling on the vote reached {by}.")),
            Event::Charged { usage, .. } => self.usage += *usage,
            _ => {}
        }

        self.track_others_work(event);
        self.apply_to_worktree(event);
        if self.turn.is_some() && self.permissions() != Permissions::ReadOnly {
            self.could_write = true;
        }
        if let Some(turn) = &mut self.turn {
            turn.apply(event, *at, &self.asks, &mut self.history);
        }
    }

    /// An agent must not build on its batch's work, so a catch-up with the real target comes before its next turn.
    fn track_others_work(&mut self, event: &Event) {
        match event {
            Event::CatchingUp { .. } => self.has_others_work = !self.batched().is_empty(),
            Event::Landed { merge, .. } if merge.commit.is_some() => self.has_others_work = false,
            Event::Recalled { .. } | Event::Reopened { .. } if self.has_others_work => {
                self.preparation = Some(Preparation::CatchUp);
            }
            _ => {}
        }
    }

    fn open_ask(&mut self, ask: AskId, subject: &Subject) {
        self.asks.push(ask);
        self.all_asks.push(ask);
        if let Subject::Reply(text) | Subject::Proposal(Proposal { text, .. }) = subject {
            self.history.push(Arc::new(Message::Checkpoint { fields: text.to_string() }));
        }
        if let Subject::Reply(text) = subject {
            self.conclusion = Some(text.clone());
        }
    }

    fn change_pull_request(&mut self, new: &PullRequest) {
        if self.pull_request.as_ref().is_none_or(|known| known.is_over() || known.branch != new.branch) {
            self.wording.open_pull_request();
        }
        if new.state == PullState::Closed {
            self.wording.start_over();
        }
        self.pull_request = Some(new.clone());
    }

    fn vote_mut(&mut self) -> Option<&mut Vote> {
        self.stage.work_mut()?.vote.as_mut()
    }

    /// A child or step that is taken up again stands alone, since what it belonged to is over.
    fn reopen(&mut self) {
        if self.is_covered() {
            Arc::make_mut(&mut self.spec).origin = Origin::Human;
            self.workspace = None;
        }
        // Work in place is measured afresh, since others have had the directory meanwhile.
        self.workspace.take_if(|workspace| workspace.worktree().is_none());

        self.remarks.clear();
        self.carried_warnings.clear();
        self.progress = None;
        self.votes_lost = 0;
        self.retries_used = 0;
        self.is_taken_back = false;

        if self.is_for_remote && self.pull_state() == Some(PullState::Closed) {
            self.wording.start_over();
        }
        if self.workspace.is_none() {
            self.preparation = Some(Preparation::Create);
        }
    }

    fn take_mail(&mut self, wanted: impl Fn(&Mail) -> bool) -> Vec<Mail> {
        self.mail.extract_if(.., |mail| wanted(mail)).collect()
    }

    fn pass(&mut self, ids: &[MailId]) {
        let mail = self.take_mail(|mail| ids.contains(&mail.id));
        let Some(turn) = &mut self.turn else {
            self.history.extend(mail.into_iter().map(|mail| mail.message));
            return;
        };

        // A report written before a message from the human does not answer it.
        if mail.iter().any(|mail| matches!(*mail.message, Message::Human { .. })) {
            turn.report = None;
        }
        // A woken turn that is given a decision or a message owes a signal like any other.
        if mail.iter().any(|mail| mail.message.resumes() && !matches!(*mail.message, Message::Permission { .. })) {
            turn.woken = false;
        }
        turn.heard = false;
        turn.mail.extend(mail);
    }

    fn start_turn(&mut self, woken: bool, at: Timestamp) {
        let mail = self.take_mail(|mail| !woken || mail.message.is_for_woken_turn());
        let hops = mail.iter().filter_map(|mail| match *mail.message {
            Message::Note { wake: true, hops, .. } => Some(hops),
            _ => None,
        });
        let hops = hops.max().unwrap_or(0);

        self.turns += 1;
        self.since = at;
        self.needs_checkpoint = false;
        self.turn = Some(Box::new(Turn {
            mail,
            heard: false,
            woken,
            hops,
            halting: false,
            signalled: false,
            checkpoints: 0,
            preface: Arc::default(),
            report: None,
            overtaken: Vec::new(),
            malformed: Vec::new(),
            usage: Usage::default(),
            booked: BTreeMap::new(),
            is_launching: false,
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
            let place = self.history.len() - said;
            self.history.splice(place..place, told);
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
                    self.report = Some(signal.clone());
                    self.overtaken = open.to_vec();
                } else {
                    self.signalled = true;
                }
            }
            Event::Prefaced { prose, .. } => self.preface = prose.clone(),
            Event::Garbled { block, .. } => self.malformed.push(block.clone()),
            Event::Halting { .. } => self.halting = true,
            Event::Asked { subject: Subject::Live { .. }, .. } => self.metered = None,
            Event::Launching { is_waiting, .. } => {
                self.is_launching = *is_waiting;
                self.metered = if *is_waiting { None } else { Some(at) };
            }
            Event::Charged { charge: Charge::Turn, usage, day, .. } => {
                *self.booked.entry(*day).or_default() += *usage;
                self.usage += *usage;
                if self.metered.is_some() {
                    self.metered = Some(at);
                }
            }
            _ => {}
        }
    }
}

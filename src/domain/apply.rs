//! Folds events into the state. It decides nothing: whatever an event says has happened.

use std::sync::Arc;

use jiff::Timestamp;

use super::task::Acceptance;
use super::{
    Actor, Ask, AskId, Caps, Charge, Closure, End, Event, Mail, MailId, Message, Origin, Outcome, Plan, Preparation,
    Recipient, Record, Scope, State, Subject, Tally, Task, TaskId, Turn, Usage,
};

impl State {
    /// Whether the task and ask that an event names exist, which in a sound journal they always do.
    pub fn can_apply(&self, event: &Event) -> bool {
        match event {
            Event::Queued { task, .. } => *task == self.next_task(),
            Event::Decided { ask, .. } | Event::Withdrawn { ask, .. } if self.find_ask(*ask).is_err() => false,
            _ => event.task().is_none_or(|task| self.find_task(task).is_ok()),
        }
    }

    pub fn apply(&mut self, record: &Record) {
        let touched = record.event.task();
        let before = touched.and_then(|id| self.find_task(id).ok()).map(|task| (task.agent.clone(), task.end));
        self.apply_to_project(record);
        let Some(id) = touched else { return };
        let task = Arc::make_mut(&mut self.tasks[id.0 as usize - 1]);
        task.apply(record);
        let after = (task.agent.clone(), task.end);
        let active = task.end.is_none() || task.turn.is_some() || task.has_scratch_worktree();
        if active != self.active.contains(&id) {
            if active {
                self.active.insert(id)
            } else {
                self.active.remove(&id)
            };
        }
        if before.as_ref() != Some(&after) {
            before.into_iter().for_each(|before| self.count(before, -1));
            self.count(after, 1);
        }
    }

    /// Whatever an event changes beyond the task that it names.
    fn apply_to_project(&mut self, Record { at, event, .. }: &Record) {
        match event {
            Event::Configured { settings } => {
                let retiring = self.settings.agents.iter().map(|(name, agent)| (name.clone(), Arc::new(agent.clone())));
                self.profiles.extend(retiring);
                self.settings = settings.clone();
            }
            Event::Held => self.held = true,
            Event::Released => self.held = false,
            Event::RuleAdded { rule } => self.rules.push_back(rule.clone()),
            Event::RuleRevoked { rule } => self.rules.retain(|kept| kept != rule),
            Event::Parked { agent, until, evidence } => {
                let parking = self.parked.entry(agent.clone()).or_default();
                (parking.until, parking.strikes, parking.evidence) =
                    (Some(*until), parking.strikes + 1, evidence.clone());
            }
            Event::Unparked { agent } => self.parked.entry(agent.clone()).or_default().until = None,
            Event::Planned { plan, name, branch, start } => {
                let (name, branch, start) = (name.clone(), branch.clone(), start.clone());
                let steps = Vec::new();
                self.plans.insert(
                    *plan,
                    Arc::new(Plan { name, branch, start, steps, base: None, last_done: None, closing: false }),
                );
            }
            Event::Queued { task, spec } => {
                self.tasks.push_back(Arc::new(Task::new(*task, spec.clone(), *at)));
                self.edit_plan(*task, |plan| plan.steps.push(*task));
                if let Some(parent) = spec.parent() {
                    let parent = self.task_mut(parent);
                    parent.children.push(*task);
                    parent.refusals = 0;
                }
            }
            Event::PlanClosing { task } => self.edit_plan(*task, |plan| plan.closing = true),
            Event::Prepared { task, workspace } => {
                self.edit_plan(*task, |plan| plan.base = plan.base.take().or(workspace.base.clone()))
            }
            Event::Ended { task, end: End::Done, .. } => self.edit_plan(*task, |plan| plan.last_done = Some(*task)),
            Event::Landed { task, landing } => {
                let parent = self.task(*task).awaited_by().filter(|_| !landing.conflicted.is_empty());
                if let Some(workspace) = parent.and_then(|parent| self.task_mut(parent).workspace.as_mut()) {
                    workspace.conflicted.extend(landing.conflicted.clone());
                }
            }
            Event::Mailed { to, mail } => {
                self.mails = mail.id.0;
                self.mark([mail.ask], false);
                if let Recipient::Agent(agent) = to {
                    self.boxes.entry(agent.clone()).or_default().push(mail.clone());
                }
            }
            Event::Passed { task: None, agent, .. } => drop(self.boxes.remove(agent)),
            Event::TurnStarted { task, .. } => {
                let notes = self.boxes.remove(&self.task(*task).agent.clone()).unwrap_or_default();
                self.task_mut(*task).mail.extend(notes);
            }
            Event::Heard { task } => self.mark(self.in_flight(*task), true),
            Event::TurnEnded { task, outcome, .. } => {
                let completed = *outcome == Outcome::Completed;
                self.mark(self.in_flight(*task), completed);
                let agent = self.task(*task).agent.clone();
                if completed && self.parked_until(&agent).is_none() {
                    self.parked.remove(&agent);
                }
            }
            Event::Asked { ask, task, subject } => {
                let (id, task, turn, subject) = (*ask, *task, self.task(*task).turns, subject.clone());
                self.asks.push_back(Arc::new(Ask {
                    id,
                    task,
                    turn,
                    raised: *at,
                    subject,
                    closure: None,
                    reached: None,
                }));
                self.open.insert(id);
            }
            Event::Decided { ask, decision, .. } => self.close(*ask, Closure::Decided(decision.clone()), *at),
            Event::Withdrawn { ask, reason, .. } => self.close(*ask, Closure::Withdrawn(reason.clone()), *at),
            Event::Charged { task, day, usage, .. } => {
                let agent = self.task(*task).agent.clone();
                *self.days.entry(*day).or_default().entry(agent).or_default() += *usage;
            }
            Event::Credited { day, scope, amounts, .. } => match scope {
                Scope::Task(task) => add(&mut self.task_mut(*task).granted, amounts),
                Scope::Agent(agent) => add(self.credits.entry((*day, Some(agent.clone()))).or_default(), amounts),
                Scope::Project => add(self.credits.entry((*day, None)).or_default(), amounts),
            },
            _ => {}
        }
    }

    fn task_mut(&mut self, id: TaskId) -> &mut Task {
        Arc::make_mut(&mut self.tasks[id.0 as usize - 1])
    }

    fn ask_mut(&mut self, id: AskId) -> &mut Ask {
        Arc::make_mut(&mut self.asks[id.0 as usize - 1])
    }

    fn edit_plan(&mut self, step: TaskId, edit: impl FnOnce(&mut Plan)) {
        if let Some(plan) = self.task(step).plan().and_then(|plan| self.plans.get_mut(&plan)) {
            edit(Arc::make_mut(plan));
        }
    }

    /// The asks whose decisions the running turn carries.
    fn in_flight(&self, task: TaskId) -> Vec<Option<AskId>> {
        self.task(task).turn.iter().flat_map(|turn| &turn.mail).map(|mail| mail.ask).collect()
    }

    fn mark(&mut self, asks: impl IntoIterator<Item = Option<AskId>>, reached: bool) {
        asks.into_iter().flatten().for_each(|ask| self.ask_mut(ask).reached = Some(reached));
    }

    fn close(&mut self, id: AskId, closure: Closure, at: Timestamp) {
        self.open.remove(&id);
        let ask = self.ask_mut(id);
        ask.closure = Some(closure);
        let (task, refusals) = (ask.task, ask.subject.problem().is_some());
        self.task_mut(task).asks.retain(|open| *open != id);
        let waits = self.asks_of(self.task(task)).any(|ask| ask.subject.is_live());
        let task = self.task_mut(task);
        if refusals {
            task.refusals = 0;
        }
        if let Some(turn) = task.turn.as_mut().filter(|_| !waits) {
            turn.metered.get_or_insert(at);
        }
    }

    fn count(&mut self, (agent, end): (String, Option<End>), step: isize) {
        let (done, total) = self.progress.entry(agent).or_default();
        *done = done.saturating_add_signed(step * isize::from(end == Some(End::Done)));
        *total = total.saturating_add_signed(step * isize::from(!matches!(end, Some(End::Cancelled | End::Skipped))));
    }
}

fn add(caps: &mut Caps, amounts: &Caps) {
    amounts.iter().for_each(|(measure, amount)| *caps.entry(*measure).or_default() += amount);
}

impl Task {
    /// A reviewer's worktree holds nothing worth keeping, and goes when the reviewer ends.
    pub(super) fn has_scratch_worktree(&self) -> bool {
        self.is_reviewer() && self.workspace.as_ref().is_some_and(|space| space.branch.is_some() && !space.removed)
    }

    fn apply(&mut self, Record { at, actor, event }: &Record) {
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
            }
            Event::PreparationNeeded { preparation, .. } => self.preparation = Some(*preparation),
            Event::Prepared { workspace, .. } => {
                (self.workspace, self.preparation, self.snapshot) = (Some(workspace.clone()), None, None);
            }
            Event::Tidied { .. } => self.workspace.iter_mut().for_each(|workspace| workspace.removed = true),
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
                let acceptance = Acceptance { merge: *merge, by_human: *actor == Actor::Human };
                self.edit_delivery(|delivery| delivery.acceptance = Some(acceptance));
                self.end = None;
                if let Some(branch) = self.workspace.as_mut().and_then(|workspace| workspace.branch.as_mut()) {
                    branch.target = branch.target.take().or(into.clone());
                }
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
                self.vote.iter_mut().for_each(|vote| vote.tally = Some(*tally));
            }
            Event::Ruled { for_author, .. } => self.vote.iter_mut().for_each(|vote| vote.overruled = *for_author),
            Event::RulingReceived { by, .. } => self.remarks.push(format!("The ruling on the vote reached {by}.")),
            Event::Charged { usage, .. } => self.usage += *usage,
            _ => {}
        }
        if let Some(turn) = &mut self.turn {
            turn.apply(event, *at, &self.asks, &mut self.history);
        }
    }

    fn edit_delivery(&mut self, edit: impl FnOnce(&mut super::Delivery)) {
        self.delivery.as_mut().map(Arc::make_mut).map(edit);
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

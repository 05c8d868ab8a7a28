//! The rules: what each command leads to. One file for each subject.
//!
//! A rule works on a [`Draft`], where each event takes effect as it is emitted, so the next line of the rule can
//! rely on it. A refusal throws the draft away.

/// Refuses the command, with a message that says why and what to do.
macro_rules! refuse {
    ($($message:tt)*) => {
        return Err($crate::pure::domain::Rejection(format!($($message)*)))
    };
}

mod account;
mod batch;
mod comments;
mod configure;
mod control;
mod decision;
mod delegation;
mod delivery;
mod gate;
mod job;
mod landing;
mod level;
mod live;
mod meter;
mod note;
mod outside;
mod pull_request;
mod queue;
mod take_back;
mod talk;
mod turn;
mod voting;

use std::sync::Arc;

use jiff::ZonedDateTime;

use super::id::Id;
use super::{
    About, Actor, AskId, Cause, Command, Event, Extras, Mail, MailId, Message, Observation, Problem, Recipient, Record,
    Rejection, State, Subject, Task, TaskId,
};
use crate::pure::limits;

type RuleResult = Result<(), Rejection>;

/// The events that follow from a command, with all that they set off.
pub fn decide(state: &State, actor: Actor, command: Command, now: &ZonedDateTime) -> Result<Vec<Record>, Rejection> {
    let mut draft = Draft { state: state.clone(), records: Vec::new(), actor, now, extras: Extras::default() };
    draft.obey(command)?;
    draft.actor = Actor::Supervisor;
    draft.draw_consequences();
    Ok(draft.records)
}

struct Draft<'a> {
    state: State,
    records: Vec<Record>,
    actor: Actor,
    now: &'a ZonedDateTime,
    /// They go with the first mail that the command leads to.
    extras: Extras,
}

impl Draft<'_> {
    fn obey(&mut self, command: Command) -> RuleResult {
        match (self.actor.clone(), command) {
            (Actor::Supervisor, Command::Observe(observation)) => self.observe(observation),
            (_, Command::Observe(_)) | (Actor::Supervisor, _) => refuse!("only the daemon reports what it saw"),
            (_, Command::Note { to, text, wake }) => self.note(to, text, wake),
            (_, Command::Progress { task, percent, note }) => self.progress(task, percent, note),
            (_, Command::Collect(holder)) => self.collect(holder),
            (Actor::Outside(agent), Command::Claim(task, holder)) => self.claim(task, agent, holder),
            (Actor::Outside(agent), Command::HandIn { task, holder, readings, message }) => {
                self.hand_in(task, &agent, holder, readings, message)
            }
            (_, Command::Claim(..) | Command::HandIn { .. }) => {
                refuse!("only an outside agent claims and hands in tasks; a spawned one writes blocks")
            }
            (Actor::Agent(_) | Actor::Outside(_), _) => refuse!(
                "an agent cannot decide asks, start or stop tasks, or change budgets; write a block, and the human will"
            ),
            (_, Command::Queue(spec)) => self.queue(*spec).map(drop),
            (_, Command::QueuePlan(plan)) => self.queue_plan(plan),
            (_, Command::Decide(ask, decision)) => self.decide(ask, decision),
            (_, Command::Send(task, text)) => self.send(task, text),
            (_, Command::With(command, extras)) => {
                self.extras = extras;
                let result = self.obey(*command);
                self.extras = Extras::default();
                result
            }
            (_, Command::Revise(ask, text)) => self.revise(ask, &text),
            (_, Command::Permit(task, permissions)) => self.permit(task, permissions),
            (_, Command::Stop(task)) => self.stop(task),
            (_, Command::Resume { task, agent, fresh }) => self.resume(task, agent, fresh),
            (_, Command::Cancel(task)) => self.cancel(task),
            (_, Command::StopAll) => self.hold(true),
            (_, Command::ResumeAll) => self.hold(false),
            (_, Command::Merge { task, into }) => self.merge(task, into),
            (_, Command::Recheck(task)) => self.recheck(task),
            (_, Command::Reword(task, message)) => self.reword(task, &message),
            (_, Command::Undo(task)) => self.undo(task),
            (_, Command::Rewind { task, turn }) => self.rewind(task, turn),
            (_, Command::Comment { task, place, text }) => self.comment(task, place, text),
            (_, Command::EditComment(task, comment, text)) => self.edit_comment(task, comment, text),
            (_, Command::DeleteComment(task, comment)) => self.delete_comment(task, comment),
            (_, Command::MarkRead { task, path, version }) => self.mark_read(task, path, version),
            (_, Command::Clean) => self.clean(),
            (_, Command::Revoke(number)) => self.revoke(number),
        }
    }

    fn observe(&mut self, observation: Observation) -> RuleResult {
        match observation {
            Observation::Configured(configuration) => self.configure(configuration),
            Observation::Relocated { from, to } => self.emit(Event::Relocated { from, to }),
            Observation::Restarted(reason) => self.restart(&reason),
            Observation::Tick => {
                for task in self.active() {
                    self.meter_time(task.id);
                }
            }
            Observation::Launching(task, is_waiting) => self.launching(task, is_waiting)?,
            Observation::Slept(length) => self.discount_sleep(length),
            Observation::Disconnected(holder) => self.disconnect(|held| held == holder),
            Observation::TurnStarts { task, prompt } => self.start_turn(task, Some(prompt))?,
            Observation::Briefed(task, prompt) => self.emit(Event::Prompted { task, prompt }),
            Observation::Conversation(task, id) => self.remember_conversation(task, id)?,
            Observation::Heard(task) => self.heard(self.running(task)?.id),
            Observation::Steered(task, mail) => self.pass(self.running(task)?.id, vec![mail], true),
            Observation::Preface(task, prose) => self.preface(self.running(task)?.id, &prose),
            Observation::Read(task, reading) => self.read(self.running(task)?.id, reading),
            Observation::Requested { task, id, request } => self.request(self.running(task)?.id, id, request),
            Observation::RequestWithdrawn(task, id) => self.withdraw(
                task,
                "its CLI no longer waits for it",
                |subject| matches!(subject, Subject::Live { id: open, .. } if *open == id),
            ),
            Observation::Used(task, total) => self.meter_tokens(self.running(task)?.id, total),
            Observation::Windows(task, windows) => self.update_windows(&self.running(task)?.agent, windows),
            Observation::Subscribed(task, is_subscription) => {
                self.change_account(&self.running(task)?.agent, |account| account.is_subscription = is_subscription)
            }
            Observation::Silent(task, silence) => self.silence(self.running(task)?.id, silence),
            Observation::TurnEnded(task, end) => self.end_turn(self.running(task)?.id, end),
            Observation::Reached(task, milestone) => self.milestone(task, milestone)?,
            Observation::Finished(task, finished) => self.job_finished(task, finished)?,
            Observation::Sighted(task, sighting) => self.sighted(task, sighting)?,
        }
        Ok(())
    }

    /// Lets everything happen that needs nobody's word, until nothing more does.
    fn draw_consequences(&mut self) {
        loop {
            let emitted = self.records.len();
            for id in self.state.active.clone() {
                self.watch_dependencies(id);
                self.judge(id);
                self.end_if_landed(id);
            }
            self.watch_gates();
            if self.records.len() == emitted {
                break;
            }
        }
    }

    fn emit(&mut self, event: Event) {
        self.emit_as(self.actor.clone(), event);
    }

    fn emit_as(&mut self, actor: Actor, event: Event) {
        let record = Record { at: self.now.timestamp(), actor, event };
        self.state.apply(&record);
        self.records.push(record);
    }

    /// The task as it is at this point of the rule.
    fn task(&self, id: TaskId) -> Arc<Task> {
        self.state.task(id).clone()
    }

    fn active(&self) -> Vec<Arc<Task>> {
        self.state.active().cloned().collect()
    }

    fn unfinished(&self, id: TaskId) -> Result<Arc<Task>, Rejection> {
        let task = self.state.find_task(id)?;
        if let Some(end) = task.end() {
            refuse!("{id} has already ended: it is {end}");
        }
        Ok(task.clone())
    }

    fn running(&self, id: TaskId) -> Result<Arc<Task>, Rejection> {
        let task = self.state.find_task(id)?;
        if task.turn.is_none() {
            refuse!("{id} has no running turn");
        }
        Ok(task.clone())
    }

    fn post(&mut self, to: Recipient, ask: Option<AskId>, message: Message) -> MailId {
        let id = Id(self.state.mails + 1);
        let extras = std::mem::take(&mut self.extras);
        self.emit(Event::Mailed { to, mail: Mail { id, ask, message: message.into(), extras } });
        id
    }

    fn tell(&mut self, task: TaskId, ask: Option<AskId>, message: Message) {
        self.post(Recipient::Task(task), ask, message);
    }

    fn raise(&mut self, task: TaskId, subject: Subject) {
        let ask = Id(self.state.asks.len() as u32 + 1);
        self.emit(Event::Asked { ask, task, subject });
    }

    fn problem(&mut self, task: TaskId, cause: Cause, about: About, summary: String, evidence: String) {
        self.raise(task, Subject::Problem(Problem { cause, about, summary, evidence }));
    }

    fn withdraw(&mut self, task: TaskId, reason: &str, which: impl Fn(&Subject) -> bool) {
        let asks = self.state.asks_of(self.state.task(task)).filter(|ask| which(&ask.subject));
        for ask in asks.map(|ask| ask.id).collect::<Vec<_>>() {
            self.emit(Event::Withdrawn { ask, task, reason: reason.into() });
        }
    }
}

fn check_text(what: &str, text: &str) -> RuleResult {
    if text.trim().is_empty() {
        refuse!("the {what} is empty");
    }
    if text.len() > limits::PROMPT {
        refuse!("the {what} is larger than the limit of 512 KiB; put the text in a file and name that");
    }
    Ok(())
}

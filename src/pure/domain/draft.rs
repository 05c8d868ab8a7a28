//! What every rule works on: a copy of the state, where each event takes effect as it is emitted, so that the rule's
//! next line can rely on it. A refusal throws the draft away.

use std::sync::Arc;

use jiff::ZonedDateTime;

use super::actor::Actor;
use super::ask::event::AskEvent;
use super::ask::{About, Cause, Problem, Subject};
use super::command::Rejection;
use super::event::{Event, Record};
use super::id::{AskId, Id, MailId, TaskId};
use super::mail::event::MailEvent;
use super::mail::extras::Extras;
use super::mail::{Mail, Message, Recipient};
use super::state::State;
use super::task::Task;
use crate::pure::limits;

/// Refuses the command, with a message that says why and what to do.
macro_rules! refuse {
    ($($message:tt)*) => {
        return Err($crate::pure::domain::command::Rejection(format!($($message)*)))
    };
}
pub(super) use refuse;

pub type RuleResult = Result<(), Rejection>;

pub struct Draft<'a> {
    pub state: State,
    pub records: Vec<Record>,
    pub actor: Actor,
    pub now: &'a ZonedDateTime,
    /// They go with the first mail that the command leads to.
    pub extras: Extras,
}

impl Draft<'_> {
    pub fn emit(&mut self, event: Event) {
        self.emit_as(self.actor.clone(), event);
    }

    pub fn emit_as(&mut self, actor: Actor, event: Event) {
        let record = Record { at: self.now.timestamp(), actor, event };
        self.state.apply(&record);
        self.records.push(record);
    }

    /// The task as it is at this point of the rule.
    pub fn task(&self, id: TaskId) -> Arc<Task> {
        self.state.task(id).clone()
    }

    pub fn active(&self) -> Vec<Arc<Task>> {
        self.state.active().cloned().collect()
    }

    pub fn unfinished(&self, id: TaskId) -> Result<Arc<Task>, Rejection> {
        let task = self.state.find_task(id)?;
        if let Some(end) = task.end() {
            refuse!("{id} has already ended: it is {end}");
        }
        Ok(task.clone())
    }

    pub fn running(&self, id: TaskId) -> Result<Arc<Task>, Rejection> {
        let task = self.state.find_task(id)?;
        if task.turn.is_none() {
            refuse!("{id} has no running turn");
        }
        Ok(task.clone())
    }

    pub fn post(&mut self, to: Recipient, ask: Option<AskId>, message: Message) -> MailId {
        let id = Id(self.state.mails + 1);
        let extras = std::mem::take(&mut self.extras);
        self.emit(Event::Mail(MailEvent::Mailed { to, mail: Mail { id, ask, message: message.into(), extras } }));
        id
    }

    pub fn tell(&mut self, task: TaskId, ask: Option<AskId>, message: Message) {
        self.post(Recipient::Task(task), ask, message);
    }

    pub fn raise(&mut self, task: TaskId, subject: Subject) {
        let ask = Id(self.state.asks.len() as u32 + 1);
        self.emit(Event::Ask(task, AskEvent::Asked { ask, subject }));
    }

    pub fn problem(&mut self, task: TaskId, cause: Cause, about: About, summary: String, evidence: String) {
        self.raise(task, Subject::Problem(Problem::new(cause, about, summary, evidence)));
    }

    pub fn withdraw(&mut self, task: TaskId, reason: &str, which: impl Fn(&Subject) -> bool) {
        let asks = self.state.asks_of(self.state.task(task)).filter(|ask| which(&ask.subject));
        for ask in asks.map(|ask| ask.id).collect::<Vec<_>>() {
            self.emit(Event::Ask(task, AskEvent::Withdrawn { ask, reason: reason.into() }));
        }
    }
}

pub fn check_text(what: &str, text: &str) -> RuleResult {
    if text.trim().is_empty() {
        refuse!("the {what} is empty");
    }
    if text.len() > limits::PROMPT {
        refuse!("the {what} is larger than the limit of 512 KiB; put the text in a file and name that");
    }
    Ok(())
}

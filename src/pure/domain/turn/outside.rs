//! Agents that bgsup does not spawn. Their turn starts when they collect their mail, and ends when they hand in.

use super::{Outcome, TurnEnd};
use crate::pure::domain::actor::{Actor, Holder};
use crate::pure::domain::ask::{About, Cause};
use crate::pure::domain::budget::Scope;
use crate::pure::domain::draft::{Draft, RuleResult, refuse};
use crate::pure::domain::event::Event;
use crate::pure::domain::id::TaskId;
use crate::pure::domain::mail::Message;
use crate::pure::domain::mail::event::MailEvent;
use crate::pure::domain::name::AgentName;
use crate::pure::domain::project::ANY_AGENT;
use crate::pure::domain::task::Task;
use crate::pure::domain::task::event::TaskEvent;
use crate::pure::signal::Reading;

impl Draft<'_> {
    pub fn claim(&mut self, id: TaskId, agent: AgentName, holder: Holder) -> RuleResult {
        let task = self.unfinished(id)?;
        let is_offered = task.agent == agent || task.agent == ANY_AGENT;
        if !self.state.agent(&agent).is_outside() || !is_offered {
            let standing = if task.holder.is_some() { "already claimed by" } else { "assigned to" };
            refuse!("{id} is {standing} {}", task.agent);
        }
        if task.holder.is_some() {
            refuse!("{id} is already claimed by {}", task.agent);
        }

        let balances = self.state.balances(&Scope::Agent(agent.clone()), self.now);
        if !task.is_reviewer()
            && let Some(balance) = balances.iter().find(|balance| balance.left() == 0)
        {
            refuse!("the cap is reached: {balance}");
        }
        if !self.state.is_ready(&task, self.now) {
            refuse!("{id} cannot be claimed now: it is {}", self.state.state_of(&task));
        }

        self.emit(Event::Task(id, TaskEvent::Assigned { agent, holder: Some(holder) }));
        Ok(())
    }

    pub fn hand_in(
        &mut self,
        id: TaskId,
        agent: &str,
        holder: Holder,
        readings: Vec<Reading>,
        message: String,
    ) -> RuleResult {
        let task = self.unfinished(id)?;
        if !self.speaks_for(&task) || task.holder != Some(holder) {
            refuse!("this session of {agent} does not hold {id}; claim it first");
        }
        if task.turn.is_none() {
            refuse!(
                "{id} is {}, and not with you now; the human's decision will come in a later reply",
                self.state.state_of(&task)
            );
        }

        if readings.iter().flatten().any(|signal| !signal.is_report()) {
            self.preface(id, &crate::pure::signal::preface(&message, None));
        }
        for reading in readings.into_iter().take(crate::pure::limits::SIGNALS) {
            self.read(id, reading);
        }
        self.end_turn(id, TurnEnd { message, ..Outcome::Completed.into() });
        Ok(())
    }

    /// Hands an agent what waits for it: a spawned one its notes, an outside one everything.
    pub fn collect(&mut self, holder: Option<Holder>) -> RuleResult {
        let agent = match &self.actor {
            Actor::Agent(task) => self.state.find_task(*task)?.agent.clone(),
            Actor::Outside(agent) => agent.clone(),
            Actor::Human | Actor::Supervisor => return Ok(()),
        };

        let notes: Vec<_> = self.state.mailbox(&agent).iter().map(|mail| mail.id).collect();
        let is_in_session = |task: &Task| task.agent == agent && matches!(task.holder, Some(Holder::Session(_)));
        let works_elsewhere = holder == Some(Holder::Folder) && self.state.unfinished().any(|task| is_in_session(task));
        if !notes.is_empty() && !works_elsewhere {
            self.emit(Event::Mail(MailEvent::Passed { task: None, agent, mail: notes }));
        }

        for task in self.active().iter().filter(|task| task.holder == holder && task.end().is_none()) {
            if !self.speaks_for(task) {
                continue;
            }
            let is_between_turns = holder.is_some() && task.turn.is_none();
            if is_between_turns && self.start_turn(task.id, None).is_ok() {
                self.heard(task.id);
                continue;
            }

            let takes_all = holder.is_some() && task.turn.is_some();
            let wanted = |message: &Message| takes_all || message.is_note();
            let mail: Vec<_> = task.mail.iter().filter(|mail| wanted(&mail.message)).map(|mail| mail.id).collect();
            if !mail.is_empty() {
                self.pass(task.id, mail, true);
            }
        }
        Ok(())
    }

    /// Work that was handed in stands; any other claim of a holder that has gone needs the human.
    pub fn disconnect(&mut self, gone: impl Fn(Holder) -> bool) {
        for task in self.active().iter().filter(|task| task.holder.is_some_and(&gone)) {
            let id = task.id;
            let summary = format!("{} disconnected while it held the task", task.agent);
            if self.task(id).turn.is_some() {
                self.end_turn(id, Outcome::failed(Cause::Interrupted, summary, "").into());
            } else if task.delivery().is_none() && self.task(id).end().is_none() {
                self.problem_or_skip(id, Cause::Interrupted, About::Turn, summary, String::new());
            }
            self.emit(Event::Task(id, TaskEvent::Assigned { agent: task.agent.clone(), holder: None }));
        }
    }
}

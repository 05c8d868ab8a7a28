//! Private notes between agents, and their word on how far they are.

use super::{Message, Recipient};
use crate::pure::domain::actor::Actor;
use crate::pure::domain::draft::{Draft, RuleResult, check_text, refuse};
use crate::pure::domain::event::Event;
use crate::pure::domain::id::TaskId;
use crate::pure::domain::task::Task;
use crate::pure::domain::task::event::TaskEvent;
use crate::pure::text;

/// How many notes in a row may each wake the writer of the next.
const HOPS: u32 = 3;

impl Draft<'_> {
    pub fn note(&mut self, to: Recipient, text: String, wake: bool) -> RuleResult {
        check_text("note", &text)?;
        let own: Vec<_> = self.active().into_iter().filter(|task| self.speaks_for(task)).collect();
        let hops = 1 + own.iter().filter_map(|task| task.turn.as_ref()).map(|turn| turn.hops).max().unwrap_or(0);
        if hops > HOPS {
            refuse!(
                "this note would be hop {hops} of a chain, and the limit is {HOPS} hops; write a block if the human is needed"
            );
        }

        let from = match &self.actor {
            Actor::Agent(task) => format!("{} ({task})", self.state.find_task(*task)?.agent),
            Actor::Outside(agent) => agent.to_string(),
            Actor::Human | Actor::Supervisor => "the operator's shell".into(),
        };
        let to = match to {
            Recipient::Task(task) => Recipient::Task(self.state.find_task(task)?.id),
            Recipient::Agent(name) => {
                let (name, _) = self.state.settings.agent(&name)?;
                // The agent's box serves whichever of its tasks goes next, but cannot wake one, and the sender may share it.
                let needs_task = wake || own.iter().any(|task| task.agent == *name);
                let is_addressee = |task: &Task| task.agent == *name && !self.speaks_for(task);
                if needs_task && let Some(task) = self.state.unfinished().find(|task| is_addressee(task)) {
                    Recipient::Task(task.id)
                } else {
                    Recipient::Agent(name.clone())
                }
            }
        };

        let wakeable = |task: &Task| task.end().is_none() && !self.state.is_stopped(task);
        let wake = wake && matches!(to, Recipient::Task(task) if wakeable(self.state.task(task)));
        self.post(to, None, Message::Note { from, text, wake, hops });
        Ok(())
    }

    pub fn progress(&mut self, id: TaskId, percent: u8, note: String) -> RuleResult {
        if !self.speaks_for(&*self.unfinished(id)?) {
            refuse!("{id} is not your task");
        }
        if percent > 100 {
            refuse!("a percentage is from 0 to 100");
        }
        self.emit(Event::Task(id, TaskEvent::Progressed { percent, note: text::one_line(&note, 200) }));
        Ok(())
    }

    /// Whether the actor is the agent at work on this task.
    pub fn speaks_for(&self, task: &Task) -> bool {
        match &self.actor {
            Actor::Agent(own) => *own == task.id,
            Actor::Outside(agent) => task.agent == *agent && task.holder.is_some(),
            Actor::Human | Actor::Supervisor => false,
        }
    }
}

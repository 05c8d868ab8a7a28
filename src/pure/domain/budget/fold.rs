//! What the ledger's events do to the state.

use jiff::Timestamp;

use super::event::BudgetEvent;
use super::{Charge, Scope};
use crate::pure::domain::id::TaskId;
use crate::pure::domain::state::State;

impl State {
    pub(in crate::pure::domain) fn fold_budget(&mut self, id: TaskId, event: &BudgetEvent, at: Timestamp) {
        match event {
            BudgetEvent::Charged { day, charge, usage } => {
                let agent = self.task(id).agent.clone();
                *self.days.entry(*day).or_default().entry(agent).or_default() += *usage;
                let task = self.task_mut(id);
                task.usage += *usage;
                if *charge == Charge::Turn {
                    if task.conversation.id.is_some() {
                        task.conversation.cost.0 += usage.cost.0;
                    }
                    task.edit_turn(|turn| {
                        *turn.booked.entry(*day).or_default() += *usage;
                        turn.usage += *usage;
                        turn.metered = turn.metered.and(Some(at));
                    });
                }
            }
            BudgetEvent::Credited { day, scope, amounts, .. } => {
                let caps = match scope {
                    Scope::Task(task) => &mut self.task_mut(*task).granted,
                    Scope::Agent(agent) => {
                        self.credits.entry(*day).or_default().agents.entry(agent.clone()).or_default()
                    }
                    Scope::Project => &mut self.credits.entry(*day).or_default().project,
                };
                for (measure, amount) in amounts {
                    *caps.entry(*measure).or_default() += amount;
                }
            }
        }
    }
}

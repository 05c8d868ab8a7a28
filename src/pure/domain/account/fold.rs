//! What an account's events do to the state.

use super::Parking;
use super::event::AccountEvent;
use crate::pure::domain::id::TaskId;
use crate::pure::domain::state::State;

impl State {
    pub(in crate::pure::domain) fn fold_account(&mut self, event: &AccountEvent) {
        match event {
            AccountEvent::AccountChanged { agent, account } => {
                self.accounts.insert(agent.clone(), account.clone());
            }
            AccountEvent::Parked { agent, cause, until, evidence } => {
                let strikes = self.strikes(agent, *cause) + 1;
                let parking = Parking { cause: *cause, until: Some(*until), strikes, evidence: evidence.clone() };
                self.parked.insert(agent.clone(), parking);
            }
            AccountEvent::Unparked { agent } => {
                if let Some(parking) = self.parked.get_mut(agent) {
                    parking.until = None;
                }
            }
        }
    }

    /// A turn has completed, so a run of refusals that was being tried again is over.
    pub(in crate::pure::domain) fn end_parkings(&mut self, id: TaskId) {
        if self.parked.is_empty() {
            return;
        }
        let task = self.task(id);
        for name in self.parking_names(task, &task.agent) {
            if self.parked.get(&name).is_some_and(|parking| parking.until.is_none()) {
                self.parked.remove(&name);
            }
        }
    }
}

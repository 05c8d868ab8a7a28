//! What the saved rules' events do to the state.

use super::event::RuleEvent;
use crate::pure::domain::state::State;

impl State {
    pub(in crate::pure::domain) fn fold_rule(&mut self, event: &RuleEvent) {
        match event {
            RuleEvent::RuleAdded { rule } => self.rules.push_back(rule.clone()),
            RuleEvent::RuleRevoked { rule } => self.rules.retain(|other| other != rule),
        }
    }
}

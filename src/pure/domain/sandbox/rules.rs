//! A need of the sandbox is one ask for the project. Either answer holds from then on.

use std::sync::Arc;

use super::{Grant, SandboxNeed};
use crate::pure::domain::ask::{About, Ask, Cause, Decision};
use crate::pure::domain::draft::{Draft, RuleResult, refuse};
use crate::pure::domain::event::Event;
use crate::pure::domain::id::TaskId;
use crate::pure::domain::mail::Message;
use crate::pure::domain::permission::Rule;
use crate::pure::domain::permission::event::RuleEvent;
use crate::pure::domain::state::State;
use crate::pure::domain::task::Task;

impl State {
    pub fn grants(&self) -> Vec<Grant> {
        self.rules.iter().filter_map(|rule| rule.grant).collect()
    }

    pub fn has_refused(&self, grant: Grant) -> bool {
        self.refused_grants.contains(&grant)
    }

    /// What is worth a probe when a command fails. No probe has both the home folder and the network.
    pub fn grants_to_probe(&self, task: &Task) -> Vec<Grant> {
        let either = [Grant::Home, Grant::Network];
        let has_neither = self.settings_of(task).sandbox.as_ref().is_some_and(|sandbox| !sandbox.network)
            && !self.grants().iter().any(|grant| either.contains(grant));
        either.into_iter().filter(|grant| has_neither && !self.has_refused(*grant)).collect()
    }

    pub fn sandbox_ask(&self, grant: Grant) -> Option<&Arc<Ask>> {
        self.open_asks().find(|ask| ask.subject.about() == Some(&About::Sandbox(grant)))
    }
}

impl Draft<'_> {
    /// Where another task has asked already, this one's job starts again and waits for that.
    pub fn meet_sandbox(&mut self, task: TaskId, SandboxNeed { grant, summary, evidence }: SandboxNeed) {
        if self.state.sandbox_ask(grant).is_none() {
            self.problem(task, Cause::Sandbox, About::Sandbox(grant), summary, evidence);
        }
    }

    /// The job is run again in either case.
    pub fn decide_sandbox(&mut self, ask: &Ask, grant: Grant, decision: Decision) -> RuleResult {
        let words = match decision {
            Decision::Approve(approval) => approval.message,
            Decision::Reject(_) => return Ok(()),
            _ => refuse!("{} is about the sandbox: approve or reject it", ask.id),
        };
        if !self.state.grants().contains(&grant) {
            self.emit(Event::Rule(RuleEvent::RuleAdded { rule: Rule::for_grant(grant) }));
        }
        if let Some(text) = words {
            self.recall(ask.task, false);
            self.tell(ask.task, Some(ask.id), Message::Human { text });
        }
        Ok(())
    }
}

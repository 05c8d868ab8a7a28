//! Caps and shut accounts: stopping at them, asking once, and opening them again.

use super::event::BudgetEvent;
use super::usage::{Caps, Measure};
use super::{Balance, Credit, Scope};
use crate::pure::domain::account::event::AccountEvent;
use crate::pure::domain::account::{Account, Parking};
use crate::pure::domain::ask::{About, Cause, Gate, Problem, Subject};
use crate::pure::domain::draft::{Draft, RuleResult};
use crate::pure::domain::event::Event;
use crate::pure::domain::id::TaskId;
use crate::pure::domain::units;

impl Draft<'_> {
    /// Stops turns at their caps, and keeps one ask open for each gate that holds a task up.
    pub fn watch_gates(&mut self) {
        self.unpark_the_due();
        for task in self.active() {
            self.fall_back(&task);
        }

        let mut held_up = Vec::new();
        for task in self.active() {
            if task.turn.is_some() && self.state.exhausted(&task, self.now).is_some() {
                self.halt(task.id);
            }
            let gate = if self.state.due(&task).is_some() { self.state.gate(&task, self.now) } else { None };
            self.withdraw(task.id, "it no longer holds the task up", |subject| {
                subject.gate().is_some_and(|open| Some(open) != gate.as_ref())
            });
            if let Some(gate) = gate {
                held_up.push((task, gate));
            }
        }

        // A later task may find another version installed.
        for (name, account) in self.state.accounts.clone() {
            if account.untested_version.is_some()
                && !held_up.iter().any(|(_, gate)| *gate == Gate::Untested(name.clone()))
            {
                self.emit(Event::Account(AccountEvent::AccountChanged {
                    agent: name,
                    account: Account { untested_version: None, ..account },
                }));
            }
        }

        // The ask goes to a task that was at work, if one was.
        held_up.sort_by_key(|(task, _)| task.turns == 0);
        let mut asked: Vec<_> = self.state.open_asks().filter_map(|ask| ask.subject.gate().cloned()).collect();
        for (task, gate) in held_up {
            let problem = self.gate_problem(&gate);
            let may_be_skipped = task.turns > 0 && !problem.cause.is_passing();
            if may_be_skipped && self.skip_if_optional(task.id, &problem.summary) {
                continue;
            }
            if !asked.contains(&gate) && !self.task(task.id).has_ended() {
                asked.push(gate);
                self.raise(task.id, Subject::Problem(problem));
            }
        }
    }

    fn gate_problem(&self, gate: &Gate) -> Problem {
        let about = About::Gate(gate.clone());
        let opens =
            || units::show_moment(self.state.retry_at(gate, self.now.timestamp()).unwrap_or_default(), self.now);
        match gate {
            Gate::Budget(scope, measure) => {
                let cause = if *measure == Measure::Time { Cause::Timeout } else { Cause::Budget };
                let balance = self.balance(scope, *measure).map(|balance| balance.to_string()).unwrap_or_default();
                Problem::new(cause, about, format!("The cap is reached: {balance}"), String::new())
            }
            Gate::Parked(account) => {
                let Parking { cause, evidence, .. } = &self.state.parked[account];
                let condition = Parking::condition(*cause);
                let summary =
                    format!("{account} is {condition}; it retries {}, and its tasks go on by themselves", opens());
                Problem::new(*cause, about, summary, evidence.clone())
            }
            Gate::Reserve(account) => {
                let reserve = self.state.settings.reserve;
                let summary = format!("{account} is down to your reserve of {reserve}%; new tasks start {}", opens());
                Problem::new(Cause::RateLimit, about, summary, String::new())
            }
            Gate::Untested(account) => {
                let major = self.state.accounts[account].untested_version.unwrap_or_default();
                let summary = format!("{account} is at version {major}, which bgsup has not been tested with");
                let evidence = "A new major version may ignore what holds it to a permission level.".into();
                Problem::new(Cause::Setup, about, summary, evidence)
            }
        }
    }

    fn balance(&self, scope: &Scope, measure: Measure) -> Option<Balance> {
        self.state.balances(scope, self.now).into_iter().find(|balance| balance.measure == measure)
    }

    /// A `text` that is an amount is taken as the size of the grant.
    pub fn open_gate(&mut self, task: TaskId, gate: &Gate, text: &mut Option<String>) -> RuleResult {
        match gate {
            Gate::Parked(account) => self.emit(Event::Account(AccountEvent::Unparked { agent: account.clone() })),
            Gate::Reserve(account) => self.waive_reserve(account),
            Gate::Untested(account) => {
                self.change_account(account, |account| account.accepted_version = account.untested_version.take())
            }
            Gate::Budget(scope, measure) => {
                let amount = match text.take_if(|text| is_amount(text.trim())) {
                    Some(typed) => Some(measure.parse(typed.trim())?),
                    None => self.balance(scope, *measure).map(|balance| balance.refill()),
                };
                if let Some(amount) = amount {
                    self.credit(task, Credit::Grant, scope.clone(), [(*measure, amount)].into());
                }
            }
        }
        Ok(())
    }

    pub fn reward(&mut self, task: TaskId, credit: Credit) {
        let rewards = &self.state.settings.rewards;
        let amounts = match credit {
            Credit::Completion => &rewards.completion,
            Credit::BugFound => &rewards.bug_found,
            Credit::Vote => &rewards.vote,
            Credit::Supervision => &rewards.supervision,
            Credit::Grant => return,
        };
        self.credit(task, credit, Scope::Agent(self.task(task).agent.clone()), amounts.clone());
    }

    fn credit(&mut self, task: TaskId, credit: Credit, scope: Scope, amounts: Caps) {
        if amounts.values().any(|amount| *amount > 0) {
            self.emit(Event::Budget(task, BudgetEvent::Credited { day: self.now.date(), credit, scope, amounts }));
        }
    }
}

fn is_amount(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit() || c == '$') && text.split_whitespace().count() <= 2
}

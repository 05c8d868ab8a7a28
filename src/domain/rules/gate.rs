//! Caps and rate limits: stopping at them, asking once, and opening them again.

use jiff::SignedDuration;

use super::{Draft, Ruling};
use crate::domain::{About, AgentName, Balance, Caps, Cause, Credit, Event, Gate, Measure, Scope, TaskId};

impl Draft<'_> {
    /// Stops turns at their caps, and keeps one ask open for each gate that holds a task up.
    pub(super) fn watch_gates(&mut self) {
        for (agent, parking) in self.state.parked.clone() {
            if parking.until.is_some_and(|until| until <= self.now.timestamp()) {
                self.emit(Event::Unparked { agent });
            }
        }
        let mut held_up = Vec::new();
        for task in self.active() {
            if task.turn.is_some() && self.state.exhausted(&task, self.now).is_some() {
                self.halt(task.id);
            }
            let gate = self.state.due(&task).and_then(|_| self.state.gate(&task, self.now));
            self.withdraw(task.id, "it no longer holds the task up", |subject| {
                subject.gate().is_some_and(|open| Some(open) != gate.as_ref())
            });
            held_up.extend(gate.map(|gate| (task, gate)));
        }
        // The ask goes to a task that was at work, if one was.
        held_up.sort_by_key(|(task, _)| task.turns == 0);
        let mut asked: Vec<_> = self.state.open_asks().filter_map(|ask| ask.subject.gate().cloned()).collect();
        for (task, gate) in held_up {
            let (cause, summary, evidence) = self.describe(&gate);
            let skipped = task.turns > 0 && cause != Cause::RateLimit && self.skip_if_optional(task.id, &summary);
            if !skipped && !asked.contains(&gate) && self.task(task.id).end().is_none() {
                asked.push(gate.clone());
                self.problem(task.id, cause, About::Gate(gate), summary, evidence);
            }
        }
    }

    fn describe(&self, gate: &Gate) -> (Cause, String, String) {
        match gate {
            Gate::Budget(scope, measure) => {
                let cause = if *measure == Measure::Time { Cause::Timeout } else { Cause::Budget };
                let balance = self.balance(scope, *measure).map(|balance| balance.to_string()).unwrap_or_default();
                (cause, format!("The cap is reached: {balance}"), String::new())
            }
            Gate::RateLimit(agent) => {
                let parking = &self.state.parked[agent];
                let until = parking.until.unwrap_or_default().to_zoned_datetime(self.now.time_zone().clone());
                (
                    Cause::RateLimit,
                    format!("{agent} is rate limited; it retries at {}", until.strftime("%H:%M:%S")),
                    parking.evidence.clone(),
                )
            }
        }
    }

    fn balance(&self, scope: &Scope, measure: Measure) -> Option<Balance> {
        self.state.balances(scope, self.now).into_iter().find(|balance| balance.measure == measure)
    }

    /// A `text` that is an amount is taken as the size of the grant.
    pub(super) fn open_gate(&mut self, task: TaskId, gate: &Gate, text: &mut Option<String>) -> Ruling {
        match gate {
            Gate::RateLimit(agent) => self.emit(Event::Unparked { agent: agent.clone() }),
            Gate::Budget(scope, measure) => {
                let is_amount = |text: &&str| {
                    text.starts_with(|c: char| c.is_ascii_digit() || c == '$') && text.split_whitespace().count() <= 2
                };
                let typed =
                    text.as_deref().map(str::trim).filter(is_amount).map(|text| measure.parse(text)).transpose()?;
                text.take_if(|_| typed.is_some());
                let amount = typed.or_else(|| self.balance(scope, *measure).map(|balance| balance.refill()));
                self.credit(
                    task,
                    Credit::Grant,
                    scope.clone(),
                    amount.map(|amount| (*measure, amount)).into_iter().collect(),
                );
            }
        }
        Ok(())
    }

    /// Waits a minute, and twice as long after each further refusal, up to about half an hour.
    pub(super) fn park(&mut self, agent: &AgentName, evidence: String) {
        if self.state.parked_until(agent).is_none() {
            let strikes = self.state.parked.get(agent).map_or(0, |parking| parking.strikes);
            let until = self.now.timestamp() + SignedDuration::from_mins(1 << strikes.min(5));
            self.emit(Event::Parked { agent: agent.clone(), until, evidence });
        }
    }

    pub(super) fn reward(&mut self, task: TaskId, credit: Credit) {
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
            self.emit(Event::Credited { task, day: self.now.date(), credit, scope, amounts });
        }
    }
}

//! Caps and shut accounts: stopping at them, asking once, and opening them again.

use super::{Draft, RuleResult};
use crate::pure::domain::{About, Balance, Caps, Cause, Credit, Event, Gate, Measure, Parking, Scope, TaskId, units};

impl Draft<'_> {
    /// Stops turns at their caps, and keeps one ask open for each gate that holds a task up.
    pub(super) fn watch_gates(&mut self) {
        self.unpark_the_due();
        self.active().iter().for_each(|task| self.fall_back(task));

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
            let skipped = task.turns > 0 && !cause.is_passing() && self.skip_if_optional(task.id, &summary);
            if !skipped && !asked.contains(&gate) && self.task(task.id).end().is_none() {
                asked.push(gate.clone());
                self.problem(task.id, cause, About::Gate(gate), summary, evidence);
            }
        }
    }

    fn describe(&self, gate: &Gate) -> (Cause, String, String) {
        let opens =
            || units::show_moment(self.state.retry_at(gate, self.now.timestamp()).unwrap_or_default(), self.now);
        match gate {
            Gate::Budget(scope, measure) => {
                let cause = if *measure == Measure::Time { Cause::Timeout } else { Cause::Budget };
                let balance = self.balance(scope, *measure).map(|balance| balance.to_string()).unwrap_or_default();
                (cause, format!("The cap is reached: {balance}"), String::new())
            }
            Gate::Parked(account) => {
                let Parking { cause, evidence, .. } = &self.state.parked[account];
                let condition = Parking::condition(*cause);
                (
                    *cause,
                    format!("{account} is {condition}; it retries {}, and its tasks go on by themselves", opens()),
                    evidence.clone(),
                )
            }
            Gate::Reserve(account) => {
                let reserve = self.state.settings.reserve;
                let summary = format!("{account} is down to your reserve of {reserve}%; new tasks start {}", opens());
                (Cause::RateLimit, summary, String::new())
            }
        }
    }

    fn balance(&self, scope: &Scope, measure: Measure) -> Option<Balance> {
        self.state.balances(scope, self.now).into_iter().find(|balance| balance.measure == measure)
    }

    /// A `text` that is an amount is taken as the size of the grant.
    pub(super) fn open_gate(&mut self, task: TaskId, gate: &Gate, text: &mut Option<String>) -> RuleResult {
        match gate {
            Gate::Parked(account) => self.emit(Event::Unparked { agent: account.clone() }),
            Gate::Reserve(account) => self.waive_reserve(account),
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

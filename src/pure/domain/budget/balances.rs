//! How much of each cap is spent, and what that leaves for a turn.

use std::sync::Arc;

use jiff::ZonedDateTime;

use super::usage::{Caps, Measure, Usage};
use super::{Balance, Scope};
use crate::pure::domain::ask::Gate;
use crate::pure::domain::state::State;
use crate::pure::domain::task::Task;
use crate::pure::domain::units::Usd;

impl State {
    pub fn balances(&self, scope: &Scope, now: &ZonedDateTime) -> Vec<Balance> {
        let today = self.credits.get(&now.date());
        let (caps, credits) = match scope {
            Scope::Task(task) => (&self.task(*task).spec.caps, Some(&self.task(*task).granted)),
            Scope::Agent(agent) => (&self.agent(agent).daily, today.and_then(|today| today.agents.get(agent))),
            Scope::Project => (&self.settings.daily, today.map(|today| &today.project)),
        };

        let balance = |(&measure, &base): (&Measure, &i64)| {
            let cap = base + credits.and_then(|credits| credits.get(&measure)).unwrap_or(&0);
            let spent = match scope {
                Scope::Task(task) => self.committed(self.task(*task), measure, now),
                Scope::Agent(agent) => measure.of(&self.spent_today(Some(agent), now)),
                Scope::Project => measure.of(&self.spent_today(None, now)),
            };
            Balance { scope: scope.clone(), measure, base, cap, spent }
        };
        caps.iter().map(balance).collect()
    }

    /// Every balance that binds a task. An exhausted agent can still vote.
    pub fn balances_of(&self, task: &Task, now: &ZonedDateTime) -> Vec<Balance> {
        let agent = if task.is_reviewer() { None } else { Some(Scope::Agent(task.agent.clone())) };
        let scopes = [Some(Scope::Task(task.id)), agent, Some(Scope::Project)];
        scopes.iter().flatten().flat_map(|scope| self.balances(scope, now)).collect()
    }

    /// What one agent, or all, used today, with the time of turns still running.
    pub fn spent_today(&self, agent: Option<&str>, now: &ZonedDateTime) -> Usage {
        let counts = |name: &str| agent.is_none_or(|agent| agent == name);
        let ledger = self.days.get(&now.date()).into_iter().flatten();
        let running = self.running().filter(|task| counts(&task.agent)).map(|task| task.unmetered(now.timestamp()));
        let running = Usage { millis: running.sum(), ..Usage::default() };
        ledger.filter(|(name, _)| counts(name)).map(|(_, usage)| *usage).sum::<Usage>() + running
    }

    /// What a task has spent or set aside: an unfinished child holds its whole cap, a finished one only what it used.
    fn committed(&self, task: &Task, measure: Measure, now: &ZonedDateTime) -> i64 {
        let own = task.usage + Usage { millis: task.unmetered(now.timestamp()), ..Usage::default() };
        let children = self.children(task).filter(|child| !child.is_reviewer()).map(|child| {
            let cap = if child.has_ended() { None } else { child.spec.caps.get(&measure) };
            self.committed(child, measure, now).max(*cap.unwrap_or(&0))
        });
        measure.of(&own) + children.sum::<i64>()
    }

    /// The caps offered for a child: half of what its parent has left.
    pub fn child_caps(&self, parent: &Task, now: &ZonedDateTime) -> Caps {
        let balances = self.balances(&Scope::Task(parent.id), now);
        balances.iter().map(|balance| (balance.measure, balance.left() / 2)).collect()
    }

    /// The dollars that a task's next turn may spend, if its CLI keeps to a limit itself and tells its cost only at the
    /// end. Turns that run together must not each be given all that is left of a daily cap, so it gets a part of what
    /// no running turn has been given. Once it has spent that, it goes on with another.
    pub fn allowance(&self, task: &Task, now: &ZonedDateTime) -> Option<Usd> {
        if !self.agent_of(task).harness.reports_cost() {
            return None;
        }
        let share = |balance: Balance| {
            let shares_it = |other: &&Arc<Task>| match &balance.scope {
                Scope::Task(_) => false,
                Scope::Agent(agent) => other.agent == *agent,
                Scope::Project => true,
            };
            let turns = self.running().filter(shares_it).filter_map(|other| other.turn.as_ref());
            let unspent = turns.filter_map(|turn| Some((turn.allowance?.0 - turn.usage.cost.0).max(0)));
            let free = (balance.left() - unspent.sum::<i64>()).max(0);
            let is_alone = matches!(balance.scope, Scope::Task(_)) || self.settings.max_running == 1;
            Usd(if is_alone { free } else { (free / 3).max(balance.cap / 20 + 1).min(free) })
        };
        self.balances_of(task, now).into_iter().filter(|balance| balance.measure == Measure::Usd).map(share).min()
    }

    /// The first cap that a task has reached.
    pub fn exhausted(&self, task: &Task, now: &ZonedDateTime) -> Option<Balance> {
        self.balances_of(task, now).into_iter().find(|balance| balance.left() == 0)
    }

    /// What keeps a task from having a turn now.
    pub fn gate(&self, task: &Task, now: &ZonedDateTime) -> Option<Gate> {
        match self.exhausted(task, now) {
            Some(balance) => Some(Gate::Budget(balance.scope, balance.measure)),
            None => self.account_gate(task, &task.agent, now.timestamp()),
        }
    }
}

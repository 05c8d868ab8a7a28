//! Balances: what each cap allows, and how much of that is spent.

use jiff::ZonedDateTime;
use serde::{Deserialize, Serialize};

use super::{AgentName, Caps, Gate, Measure, State, Task, TaskId, Usage};

/// Whom a cap binds. An agent's and the project's start afresh each local day.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    Task(TaskId),
    Agent(AgentName),
    Project,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Balance {
    pub scope: Scope,
    pub measure: Measure,
    /// As configured, before grants and rewards.
    pub base: i64,
    pub cap: i64,
    pub spent: i64,
}

impl Balance {
    pub fn left(&self) -> i64 {
        (self.cap - self.spent).max(0)
    }

    pub fn percent(&self) -> i64 {
        if self.cap == 0 { 100 } else { (i128::from(self.spent) * 100 / i128::from(self.cap)) as i64 }
    }

    pub fn is_low(&self) -> bool {
        self.percent() >= 80
    }

    /// What a plain yes grants: the cap over again, from where spending stands.
    pub fn refill(&self) -> i64 {
        let default_grant = match self.measure {
            Measure::Usd => 1_000_000,
            Measure::Time => 600_000,
            _ => 50_000,
        };
        let grant = if self.base > 0 { self.base } else { default_grant };
        let overspent = (self.spent - self.cap).max(0);
        overspent + grant
    }
}

impl std::fmt::Display for Scope {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Scope::Task(task) => write!(f, "{task}"),
            Scope::Agent(agent) => write!(f, "{agent} today"),
            Scope::Project => write!(f, "the project today"),
        }
    }
}

impl std::fmt::Display for Balance {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} of {} for {}", self.measure.figure(self.spent), self.measure.show(self.cap), self.scope)
    }
}

impl State {
    pub fn balances(&self, scope: &Scope, now: &ZonedDateTime) -> Vec<Balance> {
        let today = |agent: Option<&AgentName>| self.credits.get(&(now.date(), agent.cloned()));
        let (caps, credits) = match scope {
            Scope::Task(task) => (&self.task(*task).spec.caps, Some(&self.task(*task).granted)),
            Scope::Agent(agent) => (&self.agent(agent).daily, today(Some(agent))),
            Scope::Project => (&self.settings.daily, today(None)),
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
        let running = self.active().filter(|task| counts(&task.agent)).map(|task| task.unmetered(now.timestamp()));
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

//! The ledger's totals by agent, task and day.

use std::collections::BTreeMap;

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::Viewer;
use crate::domain::{Balance, Scope, TaskId, Usage};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ledger {
    pub total: Usage,
    pub agents: BTreeMap<String, Usage>,
    /// With each task's title.
    pub tasks: Vec<(TaskId, String, Usage)>,
    pub days: BTreeMap<Date, Usage>,
    pub today: Date,
    /// Every cap in force.
    pub balances: Vec<Balance>,
}

impl Viewer<'_> {
    pub fn ledger(&self) -> Ledger {
        let state = self.state;
        let mut agents = BTreeMap::<String, Usage>::new();
        state.days.values().flatten().for_each(|(agent, usage)| *agents.entry(agent.clone()).or_default() += *usage);
        let scopes = state
            .settings
            .agents
            .keys()
            .cloned()
            .map(Scope::Agent)
            .chain(state.unfinished().map(|task| Scope::Task(task.id)));
        Ledger {
            total: agents.values().copied().sum(),
            agents,
            tasks: state
                .tasks()
                .filter(|task| task.usage != Usage::default())
                .map(|task| (task.id, task.spec.title.clone(), task.usage))
                .collect(),
            days: state.days.iter().map(|(day, agents)| (*day, agents.values().copied().sum())).collect(),
            today: self.now.date(),
            balances: [Scope::Project]
                .into_iter()
                .chain(scopes)
                .flat_map(|scope| state.balances(&scope, self.now))
                .collect(),
        }
    }
}

impl Ledger {
    /// The last days up to today, each with its share of the largest: by cost if all of it is known, else by tokens.
    pub fn chart(&self, days: usize) -> Vec<(Date, Usage, f64)> {
        let first = self.days.keys().next().copied().unwrap_or(self.today);
        let dates = std::iter::successors(Some(self.today), |day| day.yesterday().ok())
            .take(days)
            .take_while(|day| *day >= first);
        let mut bars: Vec<_> = dates.map(|day| (day, self.days.get(&day).copied().unwrap_or_default())).collect();
        bars.reverse();
        let priced = bars.iter().all(|(_, usage)| usage.unpriced == 0);
        let height = |usage: &Usage| if priced { usage.cost.0 } else { usage.input + usage.output };
        let tallest = bars.iter().map(|(_, usage)| height(usage)).max().unwrap_or(0).max(1);
        bars.into_iter().map(|(day, usage)| (day, usage, height(&usage) as f64 / tallest as f64)).collect()
    }
}

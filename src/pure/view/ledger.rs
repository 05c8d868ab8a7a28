//! The ledger's totals by agent, task and day.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::{ModelRecord, Viewer, WindowView};
use crate::pure::domain::{AgentName, Balance, Scope, TaskId, Usage, units};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ledger {
    pub total: Usage,
    pub agents: BTreeMap<AgentName, Usage>,
    /// With each task's title.
    pub tasks: Vec<(TaskId, String, Usage)>,
    pub days: BTreeMap<Date, Usage>,
    pub today: Date,
    /// Every cap in force.
    pub balances: Vec<Balance>,
    pub windows: Vec<WindowView>,
    /// The accounts whose dollars are list prices.
    pub subscriptions: Vec<AgentName>,
    pub models: Vec<ModelRecord>,
}

/// One day of the chart.
struct DayBar {
    day: Date,
    usage: Usage,
    /// Of the tallest bar.
    share: f64,
}

impl Viewer<'_> {
    pub fn ledger(&self) -> Ledger {
        let state = self.state;
        let mut agents = BTreeMap::<AgentName, Usage>::new();
        for (agent, usage) in state.days.values().flatten() {
            *agents.entry(agent.clone()).or_default() += *usage;
        }

        let mut scopes = vec![Scope::Project];
        scopes.extend(state.settings.agents.keys().cloned().map(Scope::Agent));
        scopes.extend(state.unfinished().map(|task| Scope::Task(task.id)));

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
            models: ModelRecord::all(state),
            windows: self.windows(),
            subscriptions: state
                .accounts
                .iter()
                .filter(|(_, account)| account.is_subscription)
                .map(|(name, _)| name.clone())
                .collect(),
            balances: scopes.iter().flat_map(|scope| state.balances(scope, self.now)).collect(),
        }
    }
}

impl Ledger {
    /// The totals of several projects. Tasks and caps belong to one project each, and are left out.
    pub fn sum<'a>(ledgers: impl IntoIterator<Item = &'a Ledger>, today: Date) -> Ledger {
        let mut sum = Ledger { today, ..Ledger::default() };
        for ledger in ledgers {
            sum.total += ledger.total;
            for (agent, usage) in &ledger.agents {
                *sum.agents.entry(agent.clone()).or_default() += *usage;
            }
            for (day, usage) in &ledger.days {
                *sum.days.entry(*day).or_default() += *usage;
            }
            sum.windows.extend(ledger.windows.clone());
            sum.subscriptions.extend(ledger.subscriptions.clone());
            sum.models.extend(ledger.models.clone());
        }
        sum.models = ModelRecord::added_up(sum.models.into_iter());

        // A window only fills, so of two sightings the fuller is the later.
        sum.windows.sort_by_key(|WindowView { account, window, .. }| {
            (account.clone(), window.name.clone(), Reverse(window.used_percent))
        });
        sum.windows.dedup_by_key(|view| (view.account.clone(), view.window.name.clone()));
        sum.subscriptions.sort();
        sum.subscriptions.dedup();
        sum
    }

    /// Gauges for the caps, a chart of the last days, and tables by agent and task, as lines of text.
    pub fn report(&self, width: usize) -> Vec<String> {
        let room = width.saturating_sub(56).clamp(10, 40);
        let bar = |share: f64, rest: &str| {
            let filled = ((share * room as f64).ceil() as usize).min(room);
            "█".repeat(filled) + &rest.repeat(room - filled)
        };
        let cost = |usage: &Usage| usage.show_cost().unwrap_or_else(|| "unknown".into());
        let row = |name: &str, usage: &Usage| {
            let tilde = if usage.estimated > 0 { "~" } else { "" };
            let [input, cached, output] = [usage.input, usage.cached, usage.output]
                .map(|tokens| format!("{tilde}{}", units::show_tokens(tokens)));
            format!(
                "  {input:>8} {cached:>8} {output:>8} {:>9} {:>8}  {name}",
                cost(usage),
                units::show_duration(usage.millis)
            )
        };
        let head = |title: &str| {
            [
                String::new(),
                title.into(),
                format!("  {:>8} {:>8} {:>8} {:>9} {:>8}", "input", "cached", "output", "cost", "time"),
            ]
        };

        let mut lines = vec![format!(
            "In all: {} tokens, cost {}, {}",
            self.total.show_tokens(),
            cost(&self.total),
            units::show_duration(self.total.millis)
        )];
        if !self.subscriptions.is_empty() && self.total.known_cost().is_some() {
            let names = crate::pure::text::list(&self.subscriptions);
            lines.push(format!("The dollars of {names} are list prices: a subscription is not billed for them."));
        }

        if !self.windows.is_empty() {
            lines.extend([String::new(), "Usage windows".into()]);
        }
        for view in &self.windows {
            let used = view.window.used_percent;
            let gauge = bar(f64::from(used.unwrap_or(0)) / 100.0, "░");
            let percent = used.map_or("?".into(), |used| used.to_string());
            let mark = if view.is_low() { "!" } else { " " };
            lines.push(format!(
                "  {gauge} {percent:>3}%{mark} {} {}, resets {}",
                view.account,
                view.span(),
                view.resets
            ));
        }

        if !self.balances.is_empty() {
            lines.extend([String::new(), "Caps".into()]);
        }
        for balance in &self.balances {
            let percent = balance.percent();
            let gauge = bar(percent as f64 / 100.0, "░");
            let mark = if balance.is_low() { "!" } else { " " };
            lines.push(format!("  {gauge} {percent:>3}%{mark} {balance}"));
        }

        if !self.models.is_empty() {
            lines.extend([String::new(), "What landed".into()]);
            lines.extend(ModelRecord::table(&self.models));
        }

        lines.extend([String::new(), "By day".into()]);
        for DayBar { day, usage, share } in self.chart(14) {
            let cost = usage.show_cost().unwrap_or_default();
            lines.push(format!("  {day} {} {:>7} tokens {cost:>9}", bar(share, " "), usage.show_tokens()));
        }

        lines.extend(head("By agent"));
        lines.extend(self.agents.iter().map(|(agent, usage)| row(agent, usage)));
        if !self.tasks.is_empty() {
            lines.extend(head("By task"));
            lines.extend(self.tasks.iter().rev().map(|(id, title, usage)| row(&format!("{id} {title}"), usage)));
        }
        if self.total.estimated > 0 || self.total.unpriced > 0 {
            lines.extend([String::new(), "~ is an estimate; + means that part of the cost is unknown.".into()]);
        }
        lines
    }

    /// The last days up to today, each with its share of the largest: by cost if all of it is known, else by tokens.
    fn chart(&self, days: usize) -> Vec<DayBar> {
        let first = self.days.keys().next().copied().unwrap_or(self.today);
        let dates = std::iter::successors(Some(self.today), |day| day.yesterday().ok())
            .take(days)
            .take_while(|day| *day >= first);
        let mut bars: Vec<_> = dates.map(|day| (day, self.days.get(&day).copied().unwrap_or_default())).collect();
        bars.reverse();

        let priced = bars.iter().all(|(_, usage)| usage.unpriced == 0);
        let height = |usage: &Usage| if priced { usage.cost.0 } else { usage.input + usage.output };
        let tallest = bars.iter().map(|(_, usage)| height(usage)).max().unwrap_or(0).max(1);
        bars.into_iter()
            .map(|(day, usage)| DayBar { day, usage, share: height(&usage) as f64 / tallest as f64 })
            .collect()
    }
}

//! Which account an agent draws on, and whether that gives a task a turn now.

use jiff::Timestamp;

use super::{Parking, Window};
use crate::pure::domain::ask::{Cause, Gate};
use crate::pure::domain::name::AgentName;
use crate::pure::domain::state::State;
use crate::pure::domain::task::Task;

impl State {
    pub fn account_of(&self, agent: &AgentName) -> AgentName {
        let profile = self.agent(agent);
        let first = self.settings.agents.iter().find(|(_, other)| other.shares_login_with(profile));
        match first {
            Some((name, _)) if !profile.is_outside() => name.clone(),
            _ => agent.clone(),
        }
    }

    /// The parking that keeps an agent waiting now.
    pub fn parking_of(&self, agent: &AgentName) -> Option<&Parking> {
        if self.parked.is_empty() {
            return None;
        }
        self.parked.get(&self.account_of(agent)).filter(|parking| parking.until.is_some())
    }

    /// The names under which a task's turn on an agent may be parked: its account's, and that of its model there.
    pub fn parking_names(&self, task: &Task, agent: &AgentName) -> [AgentName; 2] {
        let account = self.account_of(agent);
        let of_model = format!("{account}'s {}", self.model_on(task, agent).unwrap_or("default model"));
        [account, of_model.into()]
    }

    fn model_on<'a>(&'a self, task: &'a Task, agent: &AgentName) -> Option<&'a str> {
        if *agent == task.agent { self.model(task) } else { self.agent(agent).model.as_deref() }
    }

    pub fn accepts_version(&self, agent: &AgentName, major: u64) -> bool {
        self.accounts.get(&self.account_of(agent)).is_some_and(|account| account.accepted_version >= Some(major))
    }

    /// How often in a row an account has been parked for this cause.
    pub fn strikes(&self, account: &AgentName, cause: Cause) -> u32 {
        self.parked.get(account).filter(|parking| parking.cause == cause).map_or(0, |parking| parking.strikes)
    }

    /// The window whose reserve is all that an account has left for a model. Of several, the last to reset.
    pub fn reserved_window(&self, account: &AgentName, model: Option<&str>, now: Timestamp) -> Option<&Window> {
        let account = self.accounts.get(account)?;
        let reserve = self.settings.reserve;
        let is_waived = account.reserve_waived_until.is_some_and(|until| now < until);
        if reserve == 0 || is_waived {
            return None;
        }

        let is_low = |window: &&Window| window.used_percent.is_some_and(|used| used >= 100 - reserve);
        account
            .windows_at(now)
            .filter(is_low)
            .filter(|window| window.binds(model))
            .max_by_key(|window| window.resets_at)
    }

    /// What keeps an agent's account from giving a task a turn. Work that has begun may use the reserve, and so may a vote.
    pub fn account_gate(&self, task: &Task, agent: &AgentName, now: Timestamp) -> Option<Gate> {
        if self.parked.is_empty() && self.accounts.is_empty() {
            return None;
        }
        let names = self.parking_names(task, agent);
        let is_parked = |name: &&AgentName| self.parked.get(*name).is_some_and(|parking| parking.until.is_some());
        if let Some(name) = names.iter().find(is_parked) {
            return Some(Gate::Parked(name.clone()));
        }
        let [account, _] = names;
        if self.accounts.get(&account)?.untested_version.is_some() {
            return Some(Gate::Untested(account));
        }
        if task.turns > 0 || task.is_reviewer() {
            return None;
        }
        self.reserved_window(&account, self.model_on(task, agent), now)?;
        Some(Gate::Reserve(account))
    }

    /// When a gate opens by itself, if it is one that is tried again.
    pub fn retry_at(&self, gate: &Gate, now: Timestamp) -> Option<Timestamp> {
        match gate {
            Gate::Budget(..) | Gate::Untested(_) => None,
            Gate::Parked(account) => self.parked.get(account)?.until,
            Gate::Reserve(account) => Some(self.reserved_window(account, None, now)?.resets_at),
        }
    }

    /// Whether some of the dollars that were counted are a subscription's.
    pub fn has_list_prices(&self) -> bool {
        self.accounts.values().any(|account| account.is_subscription)
    }
}

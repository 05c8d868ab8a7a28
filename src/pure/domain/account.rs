//! The accounts behind the agents: how full their usage windows are, and which of them turn work away.
//!
//! Profiles that share a login share an account, which is named after the first of them.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{AgentName, Cause, Gate, State, Task};

/// What an account's CLI has told of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Account {
    pub windows: Vec<Window>,
    /// Its dollars are list prices, which nobody is billed.
    pub is_subscription: bool,
    /// The human has let new tasks use the reserve until then.
    pub reserve_waived_until: Option<Timestamp>,
}

/// A span of time with an allowance of its own, such as five hours or a week.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Window {
    pub name: String,
    /// An older claude tells it only near the limit.
    pub used_percent: Option<u8>,
    pub resets_at: Timestamp,
}

/// An account's run of refusals. It ends with a turn that completes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Parking {
    /// `RateLimit` or `Unavailable`.
    pub cause: Cause,
    /// `None` while it is being tried again.
    pub until: Option<Timestamp>,
    pub strikes: u32,
    pub evidence: String,
}

impl Account {
    /// Those that have not reset yet.
    pub fn windows_at(&self, now: Timestamp) -> impl Iterator<Item = &Window> {
        self.windows.iter().filter(move |window| window.resets_at > now)
    }

    /// Takes the newest word on a window in the place of the last.
    pub(super) fn update(&mut self, window: Window) {
        match self.windows.iter_mut().find(|known| known.name == window.name) {
            Some(known) => *known = window,
            None => self.windows.push(window),
        }
    }
}

impl Window {
    pub fn is_full(&self) -> bool {
        self.used_percent.is_some_and(|used| used >= 100)
    }
}

impl Parking {
    /// How long to wait when nobody has said: twice as long after each refusal, up to 16 or 32 minutes.
    pub(super) fn backoff(cause: Cause, strikes: u32) -> SignedDuration {
        match cause {
            Cause::Unavailable => SignedDuration::from_secs(15 << strikes.min(6)),
            _ => SignedDuration::from_mins(1 << strikes.min(5)),
        }
    }

    /// What the account is, in a word or two.
    pub fn condition(cause: Cause) -> &'static str {
        if cause == Cause::Unavailable { "unavailable" } else { "rate limited" }
    }
}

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

    /// How often in a row an account has been parked for this cause.
    pub(super) fn strikes(&self, account: &AgentName, cause: Cause) -> u32 {
        self.parked.get(account).filter(|parking| parking.cause == cause).map_or(0, |parking| parking.strikes)
    }

    /// The window whose reserve is all that an account has left. Of several, the last to reset.
    pub fn reserved_window(&self, account: &AgentName, now: Timestamp) -> Option<&Window> {
        let account = self.accounts.get(account)?;
        let reserve = self.settings.reserve;
        let is_waived = account.reserve_waived_until.is_some_and(|until| now < until);
        if reserve == 0 || is_waived {
            return None;
        }

        let is_low = |window: &&Window| window.used_percent.is_some_and(|used| used >= 100 - reserve);
        account.windows_at(now).filter(is_low).max_by_key(|window| window.resets_at)
    }

    /// What keeps an agent's account from giving a task a turn. Work that has begun may use the reserve, and so may a vote.
    pub(super) fn account_gate(&self, task: &Task, agent: &AgentName, now: Timestamp) -> Option<Gate> {
        if self.parking_of(agent).is_some() {
            return Some(Gate::Parked(self.account_of(agent)));
        }
        if self.settings.reserve == 0 || task.turns > 0 || task.is_reviewer() {
            return None;
        }
        let account = self.account_of(agent);
        self.reserved_window(&account, now)?;
        Some(Gate::Reserve(account))
    }

    /// When a gate opens by itself, if it is one that is tried again.
    pub fn retry_at(&self, gate: &Gate, now: Timestamp) -> Option<Timestamp> {
        match gate {
            Gate::Budget(..) => None,
            Gate::Parked(account) => self.parked.get(account)?.until,
            Gate::Reserve(account) => Some(self.reserved_window(account, now)?.resets_at),
        }
    }

    /// Whether some of the dollars that were counted are a subscription's.
    pub fn has_list_prices(&self) -> bool {
        self.accounts.values().any(|account| account.is_subscription)
    }
}

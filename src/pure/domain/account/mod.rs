//! The accounts behind the agents: how full their usage windows are, and which of them turn work away.
//!
//! Profiles that share a login share an account, which is named after the first of them.

pub mod event;
mod fold;
mod rules;
mod standing;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::ask::Cause;

/// What an account's CLI has told of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Account {
    pub windows: Vec<Window>,
    /// Its dollars are list prices, which nobody is billed.
    pub is_subscription: bool,
    /// The human has let new tasks use the reserve until then.
    pub reserve_waived_until: Option<Timestamp>,
    /// The major version of its CLI, while that keeps tasks waiting for the human's word.
    pub untested_version: Option<u64>,
    /// The latest such version that the human has let run.
    pub accepted_version: Option<u64>,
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
    pub fn update(&mut self, window: Window) {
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

    /// The one family of models that it counts, as `seven_day_opus` does.
    pub fn family(&self) -> Option<&str> {
        let family = self.name.strip_prefix("seven_day_").or_else(|| self.name.strip_prefix("five_hour_"))?;
        (!family.contains('_')).then_some(family)
    }

    /// A model that is not named may be any.
    pub fn binds(&self, model: Option<&str>) -> bool {
        self.family().zip(model).is_none_or(|(family, model)| model.to_lowercase().contains(family))
    }
}

impl Parking {
    /// How long to wait when nobody has said: twice as long after each refusal, up to 16 or 32 minutes.
    pub fn backoff(cause: Cause, strikes: u32) -> SignedDuration {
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

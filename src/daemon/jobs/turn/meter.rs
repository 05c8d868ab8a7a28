//! When the engine hears of what a running turn has used.

use std::time::Duration;

use tokio::time::{Instant, timeout};

use crate::daemon::engine::JobHandle;
use crate::pure::domain::{Observation, TaskId, Usage};

/// How often a plain-text turn's estimate goes into the ledger while no cap is near.
const PACE: Duration = Duration::from_secs(2);
/// How long a turn under no cap waits to hear that it has been given one. If the engine is busy, it asks next time.
const PATIENCE: Duration = Duration::from_millis(10);

/// A CLI's counts go as they come, short of a flood. Estimates change with every byte, and go only now and then, or
/// when a cap may be near.
pub struct Meter {
    is_plain_text: bool,
    /// The usage that the engine has, and when it got it.
    known: Usage,
    told: Instant,
    /// For plain text: how many more tokens may pass before the engine needs to hear again.
    pub headroom: Option<i64>,
}

impl Meter {
    pub fn new(is_plain_text: bool) -> Meter {
        Meter { is_plain_text, known: Usage::default(), told: Instant::now(), headroom: is_plain_text.then_some(0) }
    }

    pub fn due(&self, total: Usage, is_flooding: bool) -> Option<Instant> {
        if total == self.known {
            return None;
        }

        let has_room = self.headroom.is_none_or(|room| total.output - self.known.output < room);
        let pause = if self.is_plain_text && has_room {
            PACE
        } else if !self.is_plain_text && is_flooding {
            PACE / 8
        } else {
            Duration::ZERO
        };
        Some(self.told + pause)
    }

    pub async fn tell(&mut self, engine: &JobHandle, task: TaskId, total: Usage) {
        engine.observe(Observation::Used(task, total)).await;
        self.headroom = match self.headroom {
            _ if !self.is_plain_text => None,
            Some(_) => engine.headroom().await,
            None => timeout(PATIENCE, engine.headroom()).await.unwrap_or(None),
        };
        self.known = total;
        self.told = Instant::now();
    }
}

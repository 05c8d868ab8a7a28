//! Notices that the machine has slept: the wall clock runs on through a sleep, and the monotonic one does not.

use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};

/// Timers stand still in a sleep. While tasks wait for a time of day, the clock is therefore read this often.
pub const CLOCK_INTERVAL: Duration = Duration::from_secs(10);
/// Less than this is the clock being corrected.
const SHORTEST: SignedDuration = SignedDuration::from_secs(2);

/// A reading of both.
pub struct Clocks {
    wall: Timestamp,
    monotonic: Instant,
}

impl Clocks {
    pub fn read() -> Clocks {
        Clocks { wall: Timestamp::now(), monotonic: Instant::now() }
    }

    /// How long the machine has slept since the last call, if it has.
    pub fn slept(&mut self) -> Option<SignedDuration> {
        let before = std::mem::replace(self, Clocks::read());
        let awake = SignedDuration::try_from(self.monotonic - before.monotonic).ok()?;
        let asleep = self.wall.duration_since(before.wall) - awake;
        (asleep >= SHORTEST).then_some(asleep)
    }
}

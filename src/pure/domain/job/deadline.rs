//! When time alone will change something.

use jiff::{SignedDuration, Timestamp, ZonedDateTime};

use crate::pure::domain::budget::usage::Measure;
use crate::pure::domain::budget::{Balance, Scope};
use crate::pure::domain::state::State;
use crate::pure::domain::task::Task;

impl State {
    pub fn deadline(&self, now: &ZonedDateTime) -> Option<Timestamp> {
        let mut moments = self.ends_of_time_caps(now);
        moments.extend(self.parked.values().filter_map(|parking| parking.until));

        let reserves = self.accounts.keys().filter_map(|account| self.reserved_window(account, None, now.timestamp()));
        moments.extend(reserves.map(|window| window.resets_at));

        // The day's caps begin again.
        if self.unfinished().next().is_some()
            && let Ok(midnight) = now.tomorrow().and_then(|day| day.start_of_day())
        {
            moments.push(midnight.timestamp());
        }
        moments.into_iter().min()
    }

    fn ends_of_time_caps(&self, now: &ZonedDateTime) -> Vec<Timestamp> {
        let is_timed = |task: &&Task| task.turn.as_ref().is_some_and(|turn| turn.metered.is_some());
        let timed: Vec<&Task> = self.active().map(|task| &**task).filter(is_timed).collect();

        let mut ends = Vec::new();
        for task in self.unfinished() {
            let can_be_stopped = task.turn.as_ref().is_some_and(|turn| !turn.halting);
            for balance in self.balances_of(task, now) {
                let is_watched = balance.measure == Measure::Time && (can_be_stopped || balance.left() > 0);
                if is_watched && let Some(end) = self.end_of(&balance, &timed, now.timestamp()) {
                    ends.push(end);
                }
            }
        }
        ends
    }

    /// Turns that share a cap use it up together, and a child's time is its parent's too. `None` if none is using it.
    fn end_of(&self, cap: &Balance, timed: &[&Task], now: Timestamp) -> Option<Timestamp> {
        let uses_it = |task: &Task| match &cap.scope {
            Scope::Task(owner) => self.lineage(task).any(|task| task.id == *owner),
            Scope::Agent(agent) => task.agent == *agent,
            Scope::Project => true,
        };
        let users = timed.iter().filter(|task| uses_it(task)).count();
        let millis = cap.left().checked_div(users as i64)?;
        now.checked_add(SignedDuration::from_millis(millis + 1)).ok()
    }
}

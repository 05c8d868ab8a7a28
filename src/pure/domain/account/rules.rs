//! What follows from an account's state: waiting for it, keeping its reserve, and moving work to a fallback.

use jiff::{SignedDuration, Timestamp};

use super::event::AccountEvent;
use super::{Account, Parking, Window};
use crate::pure::domain::ask::{Cause, Gate};
use crate::pure::domain::draft::Draft;
use crate::pure::domain::event::Event;
use crate::pure::domain::job::readiness::Due;
use crate::pure::domain::name::AgentName;
use crate::pure::domain::task::Task;
use crate::pure::domain::task::event::TaskEvent;

/// Waited beyond a reset, since the service's clock is not ours.
const MARGIN: SignedDuration = SignedDuration::from_secs(5);

impl Draft<'_> {
    pub fn update_windows(&mut self, agent: &AgentName, windows: Vec<Window>) {
        self.change_account(agent, |account| {
            for window in windows {
                account.update(window);
            }
        });
    }

    pub fn change_account(&mut self, agent: &AgentName, change: impl FnOnce(&mut Account)) {
        let agent = self.state.account_of(agent);
        let before = self.state.accounts.get(&agent).cloned().unwrap_or_default();
        let mut account = before.clone();
        change(&mut account);
        if account != before {
            self.emit(Event::Account(AccountEvent::AccountChanged { agent, account }));
        }
    }

    /// Has a task's account wait for a reset, or else back off. Turns that fail together count once.
    pub fn park(&mut self, task: &Task, cause: Cause, resets_at: Option<Timestamp>, evidence: String) {
        let now = self.now.timestamp();
        let [whole, of_model] = self.state.parking_names(task, &task.agent);
        let windows = self.state.accounts.get(&whole).into_iter().flat_map(|account| account.windows_at(now));
        let full: Vec<_> = windows.filter(|window| window.is_full()).collect();
        let binds_one_model = !full.is_empty() && full.iter().all(|window| window.family().is_some());
        let is_that_window = cause == Cause::RateLimit && full.iter().any(|window| Some(window.resets_at) == resets_at);
        let account = if binds_one_model && is_that_window { of_model } else { whole };

        let reset = resets_at.filter(|reset| *reset > now).and_then(|reset| reset.checked_add(MARGIN).ok());
        let waits_until = self.state.parked.get(&account).and_then(|parking| parking.until);
        let until = match (reset, waits_until) {
            (Some(reset), None) => reset,
            (Some(reset), Some(until)) if reset > until + MARGIN => reset,
            (_, Some(_)) => return,
            (None, None) => now + Parking::backoff(cause, self.state.strikes(&account, cause)),
        };

        let gate = Gate::Parked(account.clone());
        for task in self.active() {
            self.withdraw(task.id, "the wait has grown longer", |subject| subject.gate() == Some(&gate));
        }
        self.emit(Event::Account(AccountEvent::Parked { agent: account, cause, until, evidence }));
    }

    pub fn unpark_the_due(&mut self) {
        for (agent, parking) in self.state.parked.clone() {
            if parking.until.is_some_and(|until| until <= self.now.timestamp()) {
                self.emit(Event::Account(AccountEvent::Unparked { agent }));
            }
        }
    }

    pub fn waive_reserve(&mut self, account: &AgentName) {
        let until = self.state.reserved_window(account, None, self.now.timestamp()).map(|window| window.resets_at);
        self.change_account(account, |account| account.reserve_waived_until = until);
    }

    /// Hands a task that waits for a usage window to its agent's fallback, if that could start on it now.
    pub fn fall_back(&mut self, task: &Task) {
        let Some(agent) = self.stand_in(task) else { return };
        self.emit(Event::Task(task.id, TaskEvent::FellBack { agent: agent.clone() }));
        let remark = format!("{agent} took it over, since the usage window of {} was shut.", task.agent);
        self.emit(Event::Task(task.id, TaskEvent::Remarked { remark }));
        self.tell_of_hand_over(task);
    }

    fn stand_in(&self, task: &Task) -> Option<AgentName> {
        let state = &self.state;
        let now = self.now.timestamp();
        let own = state.agent_of(task);
        let name = own.fallback.as_ref()?;
        let is_shut = match state.gate(task, self.now)? {
            Gate::Parked(account) => state.parked[&account].cause == Cause::RateLimit,
            Gate::Reserve(_) => true,
            Gate::Budget(..) | Gate::Untested(_) => false,
        };
        // A vote belongs to the agent that was asked for it.
        let may_change_hands = is_shut && !task.is_reviewer();
        if !may_change_hands || state.due(task) != Some(Due::Resume) {
            return None;
        }

        let name = state.settings.agent_for(name, &task.spec.caps).ok()?;
        let other = state.agent(&name);
        let can_start =
            !other.is_outside() && own.works_beside(other) && state.account_gate(task, &name, now).is_none();
        if can_start { Some(name) } else { None }
    }
}

//! What follows from an account's state: waiting for it, keeping its reserve, and moving work to a fallback.

use jiff::{SignedDuration, Timestamp};

use super::Draft;
use crate::pure::domain::{Account, AgentName, Cause, Due, Event, Gate, Parking, Task, Window};

/// Waited beyond a reset, since the service's clock is not ours.
const MARGIN: SignedDuration = SignedDuration::from_secs(5);

impl Draft<'_> {
    pub(super) fn update_windows(&mut self, agent: &AgentName, windows: Vec<Window>) {
        self.change_account(agent, |account| {
            for window in windows {
                account.update(window);
            }
        });
    }

    pub(super) fn change_account(&mut self, agent: &AgentName, change: impl FnOnce(&mut Account)) {
        let agent = self.state.account_of(agent);
        let before = self.state.accounts.get(&agent).cloned().unwrap_or_default();
        let mut account = before.clone();
        change(&mut account);
        if account != before {
            self.emit(Event::AccountChanged { agent, account });
        }
    }

    /// Has an agent's account wait for a reset, or else back off. Turns that fail together count once.
    pub(super) fn park(&mut self, agent: &AgentName, cause: Cause, resets_at: Option<Timestamp>, evidence: String) {
        let account = self.state.account_of(agent);
        let now = self.now.timestamp();
        let reset = resets_at.filter(|reset| *reset > now).and_then(|reset| reset.checked_add(MARGIN).ok());
        let waits_until = self.state.parking_of(agent).and_then(|parking| parking.until);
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
        self.emit(Event::Parked { agent: account, cause, until, evidence });
    }

    pub(super) fn unpark_the_due(&mut self) {
        for (agent, parking) in self.state.parked.clone() {
            if parking.until.is_some_and(|until| until <= self.now.timestamp()) {
                self.emit(Event::Unparked { agent });
            }
        }
    }

    pub(super) fn waive_reserve(&mut self, account: &AgentName) {
        let until = self.state.reserved_window(account, self.now.timestamp()).map(|window| window.resets_at);
        self.change_account(account, |account| account.reserve_waived_until = until);
    }

    /// Hands a task that waits for a usage window to its agent's fallback, if that could start on it now.
    pub(super) fn fall_back(&mut self, task: &Task) {
        let Some(agent) = self.stand_in(task) else { return };
        self.emit(Event::FellBack { task: task.id, agent: agent.clone() });
        let remark = format!("{agent} took it over, since the usage window of {} was shut.", task.agent);
        self.emit(Event::Remarked { task: task.id, remark });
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
            Gate::Budget(..) => false,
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

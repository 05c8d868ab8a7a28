//! What a running turn puts into the ledger.

use jiff::SignedDuration;
use jiff::civil::Date;

use super::event::BudgetEvent;
use super::usage::{Measure, Usage};
use super::{Balance, Charge};
use crate::pure::domain::actor::Actor;
use crate::pure::domain::ask::{About, Cause};
use crate::pure::domain::draft::{Draft, RuleResult};
use crate::pure::domain::event::Event;
use crate::pure::domain::id::TaskId;
use crate::pure::domain::turn::event::TurnEvent;

impl Draft<'_> {
    /// The wake-up at midnight books the time before it, which belongs to the day that just ended.
    pub fn meter_time(&mut self, id: TaskId) {
        let millis = self.task(id).unmetered(self.now.timestamp());
        if millis > 0 {
            self.charge_time(id, millis);
        }
    }

    pub fn discount_sleep(&mut self, length: SignedDuration) {
        for task in self.active() {
            let awake = task.unmetered(self.now.timestamp()) - length.as_millis() as i64;
            self.charge_time(task.id, awake.max(0));
        }
    }

    /// Time in a launcher's queue is not spent.
    pub fn launching(&mut self, id: TaskId, is_waiting: bool) -> RuleResult {
        self.running(id)?;
        self.emit(Event::Turn(id, TurnEvent::Launching { is_waiting }));
        Ok(())
    }

    /// Books this much for all the time since the turn was last metered.
    fn charge_time(&mut self, id: TaskId, millis: i64) {
        if let Some(since) = self.task(id).turn.as_ref().and_then(|turn| turn.metered) {
            let day = since.to_zoned_datetime(self.now.time_zone().clone()).date();
            self.charge(id, day, Usage { millis, ..Usage::default() });
        }
    }

    /// Takes the turn's total so far. An estimate may be corrected, but a count never falls.
    pub fn meter_tokens(&mut self, id: TaskId, total: Usage) {
        let task = self.task(id);
        let Some(turn) = &task.turn else { return };
        let mut total = match self.state.agent_of(&task).price {
            Some(price) => price.apply(total),
            None => total,
        };
        let mut booked = turn.usage;
        let millis = task.unmetered(self.now.timestamp());
        let today = self.now.date();

        if booked.estimated == 0 {
            total = total.not_below(booked);
        } else if total.estimated < booked.estimated {
            // Taking an earlier day's estimate off today's count could leave that below zero.
            for (day, usage) in turn.booked.range(..today) {
                let estimate = Usage { millis: 0, ..*usage };
                self.charge(id, *day, Usage::default() - estimate);
                booked = booked - estimate;
            }
        }

        let usage = Usage { millis, ..total - booked };
        if usage != Usage::default() {
            self.charge(id, today, usage);
        }
    }

    fn charge(&mut self, task: TaskId, day: Date, usage: Usage) {
        self.emit_as(Actor::Supervisor, Event::Budget(task, BudgetEvent::Charged { day, charge: Charge::Turn, usage }));
    }

    /// A cap cannot hold where a turn's cost or some of its tokens are unknown. The human hears of that once for each task.
    pub fn check_caps_held(&mut self, id: TaskId, lacks_cost: bool, lacks_tokens: bool) {
        let task = self.task(id);
        if task.has_ended() || self.state.is_outside(&task) {
            return;
        }

        let is_uncounted = |balance: &Balance| match balance.measure {
            // A cost that the CLI does not tell is worked out from the tokens.
            Measure::Usd => lacks_cost || (lacks_tokens && !self.state.agent_of(&task).tells_cost),
            Measure::Tokens | Measure::InputTokens | Measure::OutputTokens => lacks_tokens,
            Measure::Time => false,
        };
        let Some(cap) = self.state.balances_of(&task, self.now).into_iter().find(is_uncounted) else { return };
        let was_asked = task.all_asks.iter().any(|ask| self.state.ask(*ask).subject.about() == Some(&About::Uncounted));
        if was_asked {
            return;
        }

        let summary = format!(
            "{} did not say {}, so the cap of {} for {} cannot hold",
            task.agent,
            if cap.measure == Measure::Usd { "what its turn cost" } else { "all that its turn used" },
            cap.measure.show(cap.cap),
            cap.scope
        );
        self.problem(id, Cause::Budget, About::Uncounted, summary, String::new());
    }
}

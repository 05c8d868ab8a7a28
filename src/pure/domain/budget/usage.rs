//! What work consumes, and the caps on it. Every quantity is an integer, so a ledger sums exactly.

use std::collections::BTreeMap;
use std::ops::{Add, AddAssign, Sub};

use serde::{Deserialize, Serialize};

use crate::pure::domain::units::{self, Usd};

/// An amount consumed. A difference of two is one too, so a ledger line may correct an estimate downwards.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// Includes `cached`.
    pub input: i64,
    pub cached: i64,
    pub output: i64,
    /// The part of the cost that is known.
    pub cost: Usd,
    /// How many of the tokens have no known cost.
    pub unpriced: i64,
    /// How many of the tokens are estimates.
    pub estimated: i64,
    pub millis: i64,
}

impl Usage {
    /// Counted tokens of unknown cost.
    pub fn tokens(input: i64, cached: i64, output: i64) -> Usage {
        let [input, cached, output] = [input, cached, output].map(|count| count.clamp(0, 1 << 40));
        Usage { input, cached: cached.min(input), output, unpriced: input + output, ..Usage::default() }
    }

    /// The same, of work that has also used an amount which nobody counted.
    pub fn and_uncounted(self) -> Usage {
        Usage { estimated: self.estimated.max(1), ..self }
    }

    pub fn as_estimate(self) -> Usage {
        Usage { estimated: self.input + self.output, ..self }
    }

    pub fn costing(self, cost: Usd) -> Usage {
        Usage { cost, unpriced: 0, ..self }
    }

    /// A running total, raised wherever it has fallen behind an earlier one.
    pub fn not_below(self, earlier: Usage) -> Usage {
        let cached = self.cached.max(earlier.cached);
        let input = cached + (self.input - self.cached).max(earlier.input - earlier.cached);
        let output = self.output.max(earlier.output);
        let unpriced = match self.known_cost() {
            Some(_) => self.unpriced,
            None => input + output - (earlier.input + earlier.output - earlier.unpriced),
        };
        Usage { input, cached, output, unpriced, cost: self.cost.max(earlier.cost), ..self }
    }

    /// The cost, as far as any of it is known.
    pub fn known_cost(&self) -> Option<Usd> {
        let is_known = self.cost.0 > 0 || self.unpriced < self.input + self.output;
        if is_known { Some(self.cost) } else { None }
    }

    /// `$0.42`, `$0.42+` when part of the cost is unknown, `~$0.42` when it rests on estimates.
    pub fn show_cost(&self) -> Option<String> {
        let more = if self.unpriced > 0 { "+" } else { "" };
        self.known_cost().map(|cost| format!("{}{cost}{more}", self.tilde()))
    }

    pub fn show_tokens(&self) -> String {
        match self.input + self.output {
            0 if self.estimated > 0 => "unknown".into(),
            tokens => format!("{}{}", self.tilde(), units::show_tokens(tokens)),
        }
    }

    fn tilde(&self) -> &str {
        if self.estimated > 0 { "~" } else { "" }
    }

    fn combine(self, other: Usage, sign: i64) -> Usage {
        Usage {
            input: self.input + sign * other.input,
            cached: self.cached + sign * other.cached,
            output: self.output + sign * other.output,
            cost: Usd(self.cost.0 + sign * other.cost.0),
            unpriced: self.unpriced + sign * other.unpriced,
            estimated: self.estimated + sign * other.estimated,
            millis: self.millis + sign * other.millis,
        }
    }
}

impl Add for Usage {
    type Output = Usage;
    fn add(self, other: Usage) -> Usage {
        self.combine(other, 1)
    }
}

impl Sub for Usage {
    type Output = Usage;
    fn sub(self, other: Usage) -> Usage {
        self.combine(other, -1)
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Usage) {
        *self = *self + other;
    }
}

impl std::iter::Sum for Usage {
    fn sum<I: Iterator<Item = Usage>>(amounts: I) -> Usage {
        amounts.fold(Usage::default(), Add::add)
    }
}

/// Dollars for a million tokens.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Price {
    pub input: Usd,
    pub cached: Usd,
    pub output: Usd,
}

impl Price {
    /// Prices a usage for which the CLI gave no cost.
    pub fn apply(&self, usage: Usage) -> Usage {
        if usage.known_cost().is_some() {
            return usage;
        }

        let parts =
            [(usage.input - usage.cached, self.input), (usage.cached, self.cached), (usage.output, self.output)];
        let cost: i128 = parts.iter().map(|(tokens, price)| i128::from(*tokens) * i128::from(price.0)).sum();
        usage.costing(Usd(((cost + 500_000) / 1_000_000) as i64))
    }
}

/// Something that can be capped. Token measures leave cache reads out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Measure {
    Tokens,
    InputTokens,
    OutputTokens,
    Usd,
    Time,
}

/// An amount of each measure that has one: tokens, millionths of a dollar, or milliseconds.
pub type Caps = BTreeMap<Measure, i64>;

impl Measure {
    pub fn of(self, usage: &Usage) -> i64 {
        match self {
            Measure::Tokens => usage.input - usage.cached + usage.output,
            Measure::InputTokens => usage.input - usage.cached,
            Measure::OutputTokens => usage.output,
            Measure::Usd => usage.cost.0,
            Measure::Time => usage.millis,
        }
    }

    pub fn parse(self, text: &str) -> Result<i64, String> {
        match self {
            Measure::Usd => units::usd(text).map(|usd| usd.0),
            Measure::Time => units::duration(text),
            _ => units::tokens(text),
        }
    }

    /// The amount alone: `200k`, `$2.00`, `5m`.
    pub fn figure(self, amount: i64) -> String {
        match self {
            Measure::Usd => Usd(amount).to_string(),
            Measure::Time => units::show_duration(amount),
            _ => units::show_tokens(amount),
        }
    }

    /// The amount with its noun: `200k input tokens`, `$2.00`, `5m`.
    pub fn show(self, amount: i64) -> String {
        let noun = match self {
            Measure::Tokens => " tokens",
            Measure::InputTokens => " input tokens",
            Measure::OutputTokens => " output tokens",
            Measure::Usd | Measure::Time => "",
        };
        self.figure(amount) + noun
    }
}

//! What codex has used in a turn, and of its account's windows.

use serde_json::Value;

use crate::pure::domain::{Usage, Window};
use crate::pure::harness::json::{int_of, percent, time_of};

/// Codex tells the thread's total, and sets that to zero when the context overflows. So only its growth counts.
#[derive(Default)]
pub struct UsageCounter {
    thread: Option<Usage>,
    turn: Usage,
}

impl UsageCounter {
    /// A resume repeats the last total of the turn before.
    pub fn start_from(&mut self, token_usage: &Value) {
        self.thread = Some(usage(&token_usage["total"]));
    }

    /// Gives the turn's total.
    pub fn update(&mut self, token_usage: &Value) -> Usage {
        let total = usage(&token_usage["total"]);
        let growth = match self.thread.replace(total) {
            Some(before) => total - before,
            None => usage(&token_usage["last"]),
        };
        self.turn += Usage::tokens(growth.input, growth.cached, growth.output);
        self.turn
    }
}

fn usage(counts: &Value) -> Usage {
    Usage::tokens(int_of(&counts["inputTokens"]), int_of(&counts["cachedInputTokens"]), int_of(&counts["outputTokens"]))
}

/// They are named as claude's are, where they are as long. A model with limits of its own has those under an id.
pub fn windows(limits: &Value) -> Vec<Window> {
    let window = |place: &str| {
        let figures = &limits[place];
        let length = match int_of(&figures["windowDurationMins"]) {
            300 => "five_hour",
            10_080 => "seven_day",
            _ => place,
        };
        let name = match limits["limitId"].as_str() {
            None | Some("codex") => length.into(),
            Some(id) => format!("{length}_{id}"),
        };
        let used_percent = figures["usedPercent"].as_f64().map(percent);
        Some(Window { name, used_percent, resets_at: time_of(&figures["resetsAt"])? })
    };
    ["primary", "secondary"].into_iter().filter_map(window).collect()
}

//! What claude has used in a turn, and of its account's windows.

use serde_json::Value;

use crate::domain::{Usage, Usd, Window};
use crate::harness::json::{int_of, percent, time_of};

#[derive(Default)]
pub struct Counts {
    /// What results have reported, what finished model calls have since, and the call under way.
    reported: Usage,
    streamed: Usage,
    call: Usage,
    /// The last result's running total.
    cumulative: Usage,
}

impl Counts {
    pub fn total(&self) -> Usage {
        self.reported + self.streamed + self.call
    }

    pub fn start_call(&mut self, usage: &Value) {
        self.streamed += self.call;
        self.call = api_usage(usage);
    }

    pub fn end_call(&mut self, usage: &Value) {
        self.call = Usage::tokens(self.call.input, self.call.cached, int_of(&usage["output_tokens"]));
    }

    /// A result's `usage` leaves out subagents and aborted calls, so it is the last resort.
    pub fn take_result(&mut self, result: &Value) {
        let seen = std::mem::take(&mut self.streamed) + std::mem::take(&mut self.call);
        let unpriced = if seen == Usage::default() { api_usage(&result["usage"]) } else { seen };
        let exact = match &result["model_usage_since_last_result"] {
            Value::Null => self.growth(result, unpriced),
            models => of_models(models),
        };
        self.reported += if exact == Usage::default() { unpriced } else { exact };
    }

    /// Versions without `model_usage_since_last_result` count from the start of their process. Later ones count from
    /// the start of the conversation.
    fn growth(&mut self, result: &Value, unpriced: Usage) -> Usage {
        let mut total = of_models(&result["modelUsage"]);
        if total == Usage::default() {
            total = self.cumulative + unpriced;
        }
        let total = priced(total, &result["total_cost_usd"]);
        let before = std::mem::replace(&mut self.cumulative, total);
        if total.input < before.input || total.cost < before.cost { total } else { total - before }
    }
}

fn of_models(models: &Value) -> Usage {
    let of_model = |model: &Value| {
        let [input, read, written, output] =
            ["inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens", "outputTokens"]
                .map(|name| int_of(&model[name]));
        priced(Usage::tokens(input + read + written, read, output), &model["costUSD"])
    };
    models.as_object().into_iter().flat_map(|models| models.values()).map(of_model).sum()
}

/// A cost of 0 means that claude does not know the model's price.
fn priced(usage: Usage, dollars: &Value) -> Usage {
    match dollars.as_f64() {
        Some(dollars) if dollars > 0.0 => usage.costing(Usd::from_dollars(dollars)),
        _ => usage,
    }
}

/// The API counts cache reads and writes apart from the other input.
fn api_usage(usage: &Value) -> Usage {
    let [input, read, written, output] =
        ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens"]
            .map(|name| int_of(&usage[name]));
    Usage::tokens(input + read + written, read, output)
}

/// The windows in a `rate_limit_info`. Older versions tell only of the one that matters most.
pub fn windows(info: &Value) -> Vec<Window> {
    let window = |name: &str, figures: &Value| {
        let used_percent = figures["utilization"].as_f64().map(|share| percent(share * 100.0));
        Some(Window { name: name.into(), used_percent, resets_at: time_of(&figures["resetsAt"])? })
    };
    let all = info["unifiedWindows"].as_object().into_iter().flatten();
    let mut windows: Vec<_> = all.filter_map(|(name, figures)| window(name, figures)).collect();

    if let Some(mut main) = window(info["rateLimitType"].as_str().unwrap_or("limit"), info) {
        let known = windows.iter().position(|other| other.name == main.name);
        if info["status"] == "rejected" {
            main.used_percent = Some(100);
        }
        match known {
            Some(at) if main.is_full() => windows[at] = main,
            Some(_) => {}
            None => windows.push(main),
        }
    }
    windows
}

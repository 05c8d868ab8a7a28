//! What claude has used in a turn, and of its account's windows.

use std::collections::HashMap;

use serde_json::Value;

use crate::pure::domain::{Usage, Usd, Window};
use crate::pure::harness::json::{int_of, ints_of, number_of, percent, time_of};

#[derive(Default)]
pub struct UsageCounter {
    /// What results have reported, what finished model calls have since, and the call under way.
    reported: Usage,
    streamed: Usage,
    call: Usage,
    /// The last result's running total.
    cumulative: Usage,
    /// The session that it was of.
    session: Value,
    /// In a log without stream events, what the messages since the last result have counted.
    messages: Messages,
}

/// The usage on assistant messages, once for each however many lines repeat it.
#[derive(Default)]
pub struct Messages {
    by_id: HashMap<String, Usage>,
    total: Usage,
}

impl Messages {
    pub fn add(&mut self, line: &Value) {
        let message = &line["message"];
        let usage = match &message["usage"] {
            Value::Null => Usage::default().and_uncounted(),
            usage => priced(api_usage(usage), &line["costUSD"]),
        };
        let id = match message["id"].as_str() {
            Some(id) => id.to_owned(),
            None => self.by_id.len().to_string(),
        };
        let known = self.by_id.entry(id).or_default();
        // An early line may have only the first token of the output.
        if *known == Usage::default() || usage.output > known.output {
            self.total += usage - *known;
            *known = usage;
        }
    }

    pub fn total(&self) -> Usage {
        self.total
    }
}

impl UsageCounter {
    pub fn total(&self) -> Usage {
        self.reported + self.streamed + self.call
    }

    /// Gives the total, unless stream events are counting. A message's output is as of its start, and so too low.
    pub fn take_message(&mut self, line: &Value) -> Option<Usage> {
        if self.streamed + self.call != Usage::default() {
            return None;
        }
        self.messages.add(line);
        Some((self.reported + self.messages.total()).and_uncounted())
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
        let on_messages = std::mem::take(&mut self.messages).total();
        let unpriced = match &result["usage"] {
            _ if seen != Usage::default() => seen,
            Value::Null => on_messages.and_uncounted(),
            usage => api_usage(usage),
        };
        let exact = match &result["model_usage_since_last_result"] {
            Value::Null => self.growth(result, unpriced),
            models => of_models(models),
        };
        self.reported += if exact == Usage::default() { unpriced } else { exact };
    }

    /// Versions without `model_usage_since_last_result` count from the start of their process. Later ones count from
    /// the start of the conversation.
    fn growth(&mut self, result: &Value, unpriced: Usage) -> Usage {
        if std::mem::replace(&mut self.session, result["session_id"].clone()) != result["session_id"] {
            self.cumulative = Usage::default();
        }
        let mut total = of_models(&result["modelUsage"]);
        if total == Usage::default() {
            total = self.cumulative + unpriced;
        }
        let dollars = ["total_cost_usd", "total_cost", "cost_usd"].iter().find_map(|name| result.get(name));
        let total = priced(total, dollars.unwrap_or(&Value::Null));
        let before = std::mem::replace(&mut self.cumulative, total);
        let has_restarted = total.input < before.input + unpriced.input || total.cost < before.cost;
        if has_restarted { total } else { total - before }
    }
}

pub fn of_models(models: &Value) -> Usage {
    let of_model = |model: &Value| {
        let [input, read, written, output] =
            ints_of(model, ["inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens", "outputTokens"]);
        priced(Usage::tokens(input + read + written, read, output), &model["costUSD"])
    };
    models.as_object().into_iter().flat_map(|models| models.values()).map(of_model).sum()
}

/// A cost of 0 means that claude does not know the model's price.
fn priced(usage: Usage, dollars: &Value) -> Usage {
    match number_of(dollars) {
        Some(dollars) if dollars > 0.0 => usage.costing(Usd::from_dollars(dollars)),
        _ => usage,
    }
}

/// The API counts cache reads and writes apart from the other input.
fn api_usage(usage: &Value) -> Usage {
    let [input, read, written, output] =
        ints_of(usage, ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens"]);
    let counted = Usage::tokens(input + read + written, read, output);
    if number_of(&usage["input_tokens"]).is_some() { counted } else { counted.and_uncounted() }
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

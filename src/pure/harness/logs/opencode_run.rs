//! Reads the output of `opencode run --format json`.

use serde_json::Value;

use super::Seen;
use crate::pure::domain::{Cause, Outcome, Usage, Usd};
use crate::pure::harness::json::{int_of, number_of, object, str_of};
use crate::pure::harness::output::{self, Output};
use crate::pure::harness::{Codec, Fact, failure};

#[derive(Default)]
pub struct OpenCodeRun {
    session: String,
    used: Usage,
    seen: Seen,
}

impl Codec for OpenCodeRun {
    fn line(&mut self, text: &str, out: &mut Output) -> Option<()> {
        let line = object(text)?;
        let (kind, part) = (line["type"].as_str()?, &line["part"]);
        let session = line["sessionID"].as_str()?;
        if !self.seen.is_new(text.trim()) {
            return Some(());
        }
        if std::mem::replace(&mut self.session, session.into()) != session {
            out.fact(Fact::Conversation(session.into()));
        }
        match kind {
            "step_start" => out.outcome = None,
            "text" => out.message(str_of(&part["text"])),
            "tool_use" => tool(part, out),
            "step_finish" => self.end_step(part, out),
            "error" => {
                let error = &line["error"];
                let message = [&error["data"]["message"], &error["message"], &error["name"]].into_iter();
                let message = message.map(str_of).find(|message| !message.is_empty()).unwrap_or_default();
                out.end(failure::of_error(int_of(&error["data"]["statusCode"]), message));
            }
            "reasoning" => {}
            _ => return None,
        }
        Some(())
    }
}

impl OpenCodeRun {
    /// Each step is one model call, and counts the cache beside its input.
    fn end_step(&mut self, step: &Value, out: &mut Output) {
        let tokens = &step["tokens"];
        let cached = int_of(&tokens["cache"]["read"]);
        let input = int_of(&tokens["input"]) + cached + int_of(&tokens["cache"]["write"]);
        let usage = Usage::tokens(input, cached, int_of(&tokens["output"]) + int_of(&tokens["reasoning"]));
        self.used += number_of(&step["cost"]).map_or(usage, |cost| usage.costing(Usd::from_dollars(cost)));
        out.fact(Fact::Usage(self.used));
        match str_of(&step["reason"]) {
            "stop" => out.end(Outcome::Completed),
            "length" => out.end(failure::of_cause(Cause::Context, "The model stopped at its output limit.")),
            "content-filter" => out.end(failure::of_cause(Cause::Refused, "")),
            _ => {}
        }
    }
}

/// A call is written only once it has ended.
fn tool(part: &Value, out: &mut Output) {
    let (id, state) = (&part["callID"], &part["state"]);
    let name = match str_of(&part["tool"]) {
        "bash" | "shell" => "Run",
        name => name,
    };
    out.tool(id, name, output::target(&state["input"]));
    let result = state["output"].as_str().unwrap_or(str_of(&state["error"]));
    out.tool_result(id, Some(state["status"] == "error"), state["metadata"]["exit"].as_i64(), result);
}

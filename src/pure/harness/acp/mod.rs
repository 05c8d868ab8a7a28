//! The Agent Client Protocol, which gemini, OpenCode and many other agents speak.

mod calls;
mod dialect;
mod handshake;
mod opencode;
mod requests;

use dialect::Dialect;
pub use dialect::{complete, resume_flag};
use handshake::Handshake;
pub use opencode::OpenCodeSetup;
use requests::Requests;
use serde_json::{Value, json};

use super::json::{call, int_of, ints_of, number_of, object, str_of, text_of};
use super::output::Output;
use super::{Codec, Fact, Launch, failure};
use crate::pure::domain::{Cause, Outcome, Permissions, Reply, Usage, Usd};

#[derive(Default)]
pub struct Acp {
    launch: Option<Launch>,
    handshake: Handshake,
    requests: Requests,
    reported: Usage,
    /// Gemini ends each model call with that call's size, where other agents give the context's. This is their sum.
    streamed: i64,
    /// What the whole conversation has cost, if the agent has said.
    total_cost: Option<Usd>,
    /// A request was cancelled, so the turn is not complete, even if the agent then ends it as usual.
    is_cut_short: bool,
}

impl Acp {
    pub fn new(launch: Option<Launch>) -> Acp {
        Acp { launch, ..Acp::default() }
    }

    fn is_gemini(&self) -> bool {
        self.handshake.dialect == Dialect::Gemini
    }

    fn end(&mut self, response: &Value, out: &mut Output) {
        let usage = &response["result"]["usage"];
        self.reported += match self.handshake.dialect {
            _ if !usage.is_object() => Usage::tokens(self.streamed, 0, 0).as_estimate().and_uncounted(),
            // It tells only of the turn's last model call.
            Dialect::OpenCode if self.handshake.major_version() < Some(2) => tokens(usage).as_estimate(),
            Dialect::OpenCode | Dialect::Gemini | Dialect::Plain => tokens(usage),
        };
        self.streamed = 0;
        self.tell_usage(out);

        let reason = str_of(&response["result"]["stopReason"]);
        let is_of_command = response["id"] == handshake::COMMAND;
        if is_of_command && reason == "end_turn" {
            out.boundary();
            return self.handshake.send_prompt(self.launch.as_ref(), out);
        }
        out.end(match reason {
            "end_turn" if self.is_cut_short => Outcome::Stopped,
            "end_turn" => Outcome::Completed,
            "cancelled" => Outcome::Stopped,
            "refusal" => failure::of_cause(Cause::Refused, ""),
            "max_tokens" => failure::of_cause(Cause::Context, "The agent stopped with `max_tokens`."),
            other => Outcome::failed(Cause::Crashed, format!("The agent stopped early: {other}"), ""),
        });
    }

    fn tell_usage(&self, out: &mut Output) {
        let usage = self.reported + Usage::tokens(self.streamed, 0, 0).as_estimate();
        out.fact(Fact::Usage(match self.total_cost {
            // An agent that has been started again may count from nothing.
            Some(total) if total < out.earlier_cost => usage.costing(total),
            Some(total) => usage.costing(Usd(total.0 - out.earlier_cost.0)),
            None => usage,
        }));
    }

    fn update(&mut self, params: &Value, out: &mut Output) {
        let update = &params["update"];
        let text = str_of(&update["content"]["text"]);
        match str_of(&update["sessionUpdate"]) {
            "agent_message_chunk" if !text.starts_with("[MODE_UPDATE]") => {
                if update["_meta"]["reset"] == true || params["_meta"]["reset"] == true {
                    out.rewind();
                }
                out.say(text);
            }
            "agent_thought_chunk" if self.is_gemini() && text.starts_with("[Retry ") => {
                out.notice(text);
                let attempt = text["[Retry ".len()..].split('/').next().and_then(|number| number.parse().ok());
                if let Some(wait) = failure::wait_in(text) {
                    out.fact(Fact::ResetsAfter(wait));
                }
                out.retrying(attempt.unwrap_or(1), 0, text);
            }
            "tool_call" | "tool_call_update" => {
                self.requests.calls.take_in(update, out);
                if matches!(str_of(&update["status"]), "completed" | "failed") {
                    self.requests.calls.forget(update);
                    if out.is_listening {
                        self.tool_result(update, out);
                    }
                }
            }
            "usage_update" => {
                if self.is_gemini() {
                    out.boundary();
                    self.streamed += int_of(&update["used"]);
                }
                // OpenCode says nothing but zero of a model whose price it does not know.
                let cost = &update["cost"];
                let dollars = number_of(&cost["amount"]).filter(|amount| *amount > 0.0 && cost["currency"] == "USD");
                self.total_cost = dollars.map(Usd::from_dollars).or(self.total_cost);
                self.tell_usage(out);
            }
            _ => {}
        }
    }

    fn tool_result(&self, update: &Value, out: &mut Output) {
        let diffs: String = calls::edits(update).map(calls::diff).collect();
        let output = text_of(&update["content"]) + &diffs;
        let has_failed = update["status"] == "failed";
        // To gemini any command that ran has completed, whatever its exit status.
        let is_untold = self.is_gemini() && update["kind"] == "execute" && !has_failed;
        let exit_status = update["rawOutput"]["metadata"]["exit"].as_i64();
        out.tool_result(&update["toolCallId"], if is_untold { None } else { Some(has_failed) }, exit_status, &output);
    }
}

/// Some agents count the cache within their input and some beside it. Their total tells which.
fn tokens(usage: &Value) -> Usage {
    let [input, read, written, output, thought, total] = ints_of(
        usage,
        ["inputTokens", "cachedReadTokens", "cachedWriteTokens", "outputTokens", "thoughtTokens", "totalTokens"],
    );
    let with_cache = input + read + written;
    let is_beside = read > input || [with_cache + output, with_cache + output + thought].contains(&total);
    Usage::tokens(if is_beside { with_cache } else { input }, read, output + thought)
}

impl Codec for Acp {
    fn start(&mut self, out: &mut Output) {
        out.send(&call(1, "initialize", json!({"protocolVersion": 1, "clientCapabilities": {}})));
    }

    fn line(&mut self, line: &str, out: &mut Output) -> Option<()> {
        let line = object(line)?;
        match line["method"].as_str() {
            None if line["result"]["stopReason"].is_string() => self.end(&line, out),
            None => self.handshake.response(&line, self.launch.as_ref(), out),
            Some("session/update") if let Some(commands) = line["params"]["update"]["availableCommands"].as_array() => {
                out.commands(commands.iter().map(|command| &command["name"]))
            }
            Some("session/update") if !self.handshake.is_opening => self.update(&line["params"], out),
            Some("session/request_permission") => self.requests.open(&line, self.launch.as_ref(), out),
            Some(_) if line["id"].is_null() => {}
            Some(method) => {
                out.unsupported(method);
                let error = json!({"code": -32601, "message": "not supported"});
                out.send(&json!({"jsonrpc": "2.0", "id": line["id"], "error": error}));
            }
        }
        Some(())
    }

    fn reply(&mut self, request: &str, reply: &Reply, out: &mut Output) {
        self.requests.reply(request, reply, out);
    }

    /// Where the level is applied by bgsup and not by the agent's own settings, it can change at once.
    fn permit(&mut self, level: Permissions, _: &mut Output) -> bool {
        let Some(launch) = &mut self.launch else { return false };
        let asks = |level| matches!(level, Permissions::Ask | Permissions::Edits);
        let is_applied_here = match Dialect::of_command(&launch.command) {
            Dialect::Plain => true,
            Dialect::OpenCode => asks(level) && asks(launch.permissions),
            Dialect::Gemini => false,
        };
        if is_applied_here {
            launch.permissions = level;
        }
        launch.permissions == level
    }

    fn interrupt(&mut self, out: &mut Output) -> bool {
        let session = &self.handshake.session;
        out.send(&json!({"jsonrpc": "2.0", "method": "session/cancel", "params": {"sessionId": session}}));
        // A cancel alone does not end a turn that awaits permission.
        self.is_cut_short |= self.requests.cancel_all(out);
        session.is_some()
    }

    fn is_starting(&self) -> bool {
        self.handshake.session.is_none()
    }

    /// Gemini has saved by the end of its turn, and may never exit.
    fn saves_on_exit(&self) -> bool {
        false
    }
}

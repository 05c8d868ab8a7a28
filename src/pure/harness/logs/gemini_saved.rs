//! Gemini's chats under `~/.gemini/tmp`: one document in older versions, and in newer ones a line for each message,
//! which is written again whenever it changes. What `/chat save` writes has only the model's own messages, uncounted.
//! Neither has the calls of its helper models, nor why a headless turn failed.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use crate::pure::domain::{Outcome, Usage};
use crate::pure::harness::json::{ints_of, list_of, object, str_of};
use crate::pure::harness::output::{self, Output};
use crate::pure::harness::{Codec, Fact, failure};

#[derive(Default)]
pub struct GeminiSaved {
    /// The messages, calls and results that have been shown, each by its id.
    messages: HashSet<String>,
    calls: HashSet<String>,
    results: HashSet<String>,
    /// What has been said, which a rewritten history repeats under new ids.
    texts: HashSet<String>,
    counted: HashMap<String, Usage>,
    total: Usage,
}

impl Codec for GeminiSaved {
    fn line(&mut self, line: &str, out: &mut Output) -> Option<()> {
        let line = object(line)?;
        if line["type"].is_string() {
            self.message(&line, out);
        } else if line["parts"].is_array() {
            self.content(&line, out);
        } else if let Some(history) = line["history"].as_array() {
            for content in history {
                self.content(content, out);
            }
        } else if line["sessionId"].is_string() {
            for message in list_of(&line["messages"]) {
                self.message(message, out);
            }
        } else if line["$rewindTo"].is_string() {
            out.notice("The conversation was taken back to an earlier message.");
        } else if line.get("$set").is_some() || line.get("$patch").is_some() {
            self.rewrite(list_of(&line["$set"]["messages"]), out);
        } else {
            return None;
        }
        Some(())
    }
}

impl GeminiSaved {
    fn message(&mut self, message: &Value, out: &mut Output) {
        let id = str_of(&message["id"]);
        let text = text_of(&message["content"]);
        let is_new = id.is_empty() || self.messages.insert(id.into());
        match str_of(&message["type"]) {
            "gemini" => {
                if is_new {
                    agent(&text, out);
                }
                self.count(id, &message["tokens"], out);
                for call in list_of(&message["toolCalls"]) {
                    self.tool_call(call, out);
                }
            }
            _ if !is_new => {}
            "user" => human(&text, out),
            "error" => out.ending = Some(failure::of_error(0, &text)),
            _ if text.starts_with("Request cancelled") => out.ending = Some(Outcome::Stopped),
            _ => out.notice(&text),
        }
        self.texts.insert(text);
    }

    /// The whole history again, of which only what has not been seen in any form is read.
    fn rewrite(&mut self, messages: &[Value], out: &mut Output) {
        for message in messages {
            if !self.texts.contains(&text_of(&message["content"])) {
                self.message(message, out);
            }
        }
    }

    fn content(&mut self, content: &Value, out: &mut Output) {
        let text = text_of(&content["parts"]);
        if content["role"] == "model" {
            agent(&text, out);
        } else {
            human(&text, out);
        }
        for part in list_of(&content["parts"]) {
            let call = &part["functionCall"];
            let response = &part["functionResponse"];
            if call.is_object() {
                out.tool(&call["id"], str_of(&call["name"]), output::target(&call["args"]));
            } else if response.is_object() {
                out.tool_result(&response["id"], None, None, result_of(part));
            }
        }
    }

    fn count(&mut self, id: &str, tokens: &Value, out: &mut Output) {
        if tokens.is_object() {
            let [input, tool, cached, output, thoughts] =
                ints_of(tokens, ["input", "tool", "cached", "output", "thoughts"]);
            let usage = Usage::tokens(input + tool, cached, output + thoughts);
            self.total += usage - self.counted.insert(id.into(), usage).unwrap_or_default();
            out.fact(Fact::Usage(self.total));
        }
    }

    fn tool_call(&mut self, call: &Value, out: &mut Output) {
        let id = &call["id"];
        if self.calls.insert(id.to_string()) {
            out.tool(id, str_of(&call["name"]), output::target(&call["args"]));
        }
        let has_failed = match str_of(&call["status"]) {
            // A command that exits with an error is a success to gemini.
            "success" => None,
            "error" | "cancelled" => Some(true),
            _ => return,
        };
        if self.results.insert(id.to_string()) {
            out.tool_result(id, has_failed, None, result_of(&call["result"][0]));
        }
    }
}

fn human(text: &str, out: &mut Output) {
    let is_own = text.starts_with("<session_context>") || text.starts_with("This is the Gemini CLI.");
    if text.contains("<state_snapshot>") {
        out.compacted();
    } else if !text.is_empty() && !is_own {
        // A command such as /quit calls no model, so the turn before it stays the last.
        let before = if text.starts_with('/') { out.ending.clone() } else { None };
        out.prompt(text);
        out.ending = before;
    }
}

fn agent(text: &str, out: &mut Output) {
    // Gemini answers its own context with this.
    if !text.starts_with("Got it. Thanks for the") {
        out.message(text);
        out.ending = Some(Outcome::Completed);
    }
}

/// A text, or parts, without the thoughts among them.
fn text_of(content: &Value) -> String {
    let parts = list_of(content).iter().filter(|part| part["thought"] != true);
    content.as_str().into_iter().chain(parts.filter_map(|part| part["text"].as_str())).collect()
}

fn result_of(part: &Value) -> &str {
    let response = &part["functionResponse"]["response"];
    response["output"].as_str().unwrap_or(str_of(&response["error"]))
}

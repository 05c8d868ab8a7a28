//! Codex's rollouts under `~/.codex/sessions`, which hold both the model's items and codex's own events.
//!
//! The first rollouts had the items bare, and the first `codex exec --json` had only the events.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::Seen;
use crate::pure::domain::{Outcome, Usage};
use crate::pure::harness::json::{ints_of, list_of, number_of, object, str_of, text_of};
use crate::pure::harness::output::{self, Output};
use crate::pure::harness::{Codec, Fact, codex, failure};

#[derive(Default)]
pub struct CodexRollout {
    seen: Seen,
    running: RunningTotal,
    /// By response. Only newer versions record these, ahead of the running total.
    responses: HashMap<String, Usage>,
    /// A message is told once as an item and once as an event.
    last_message: Option<(Origin, String)>,
    has_items: bool,
    /// Older versions do not say when a turn begins or ends.
    marks_turns: bool,
    has_just_compacted: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Origin {
    Item,
    Event,
}

/// Adds up a count that is told as a total so far, and that sometimes starts again from zero.
#[derive(Default)]
pub struct RunningTotal {
    earlier: Usage,
    current: Usage,
}

impl RunningTotal {
    pub fn update(&mut self, total: Usage) -> Usage {
        if total.input < self.current.input {
            self.restart();
        }
        self.current = total;
        self.total()
    }

    pub fn restart(&mut self) {
        self.earlier += std::mem::take(&mut self.current);
    }

    pub fn total(&self) -> Usage {
        self.earlier + self.current
    }
}

/// Its input includes the cached, and its output the reasoning.
pub fn tokens(counts: &Value) -> Usage {
    let [input, cached, output] = ints_of(counts, ["input_tokens", "cached_input_tokens", "output_tokens"]);
    let usage = Usage::tokens(input, cached, output);
    if number_of(&counts["input_tokens"]).is_some() { usage } else { usage.and_uncounted() }
}

impl Codec for CodexRollout {
    fn line(&mut self, text: &str, out: &mut Output) -> Option<()> {
        let line = object(text)?;
        if line["timestamp"].is_string() && !self.seen.is_new(text) {
            return Some(());
        }
        let payload = &line["payload"];
        match line["type"].as_str() {
            Some("session_meta") => {
                if let Some(version) = payload["cli_version"].as_str() {
                    out.fact(Fact::Version(version.into()));
                }
            }
            Some("response_item") if line["metadata"]["compaction_output"] == true => {}
            Some("response_item") => self.item(payload, out),
            Some("event_msg") => self.event(payload, out),
            Some("compacted") => self.compacted(out),
            Some("token_usage_record") => {
                self.responses.insert(str_of(&payload["response_id"]).into(), tokens(&payload["usage"]));
                self.tell_usage(out);
            }
            Some(_) if payload.is_null() => self.item(&line, out),
            Some(_) => {}
            None if line["msg"].is_object() => self.event(&line["msg"], out),
            None if line["prompt"].is_string() => self.human(Origin::Event, str_of(&line["prompt"]), out),
            None if ["record_type", "instructions", "workdir"].iter().any(|name| line.get(name).is_some()) => {}
            None => return None,
        }
        Some(())
    }
}

impl CodexRollout {
    fn item(&mut self, item: &Value, out: &mut Output) {
        self.has_items = true;
        let id = &item["call_id"];
        match (str_of(&item["type"]), str_of(&item["role"])) {
            ("message", "assistant") => self.agent(Origin::Item, &text_of(&item["content"]), out),
            ("message", "user") => {
                let parts = list_of(&item["content"]).iter().filter_map(|part| part["text"].as_str());
                let typed: Vec<_> = parts.filter(|text| !is_context(text)).collect();
                self.human(Origin::Item, &typed.join("\n"), out);
            }
            ("function_call", _) => {
                let arguments = object(str_of(&item["arguments"])).unwrap_or_default();
                match command(&arguments) {
                    Some(command) => out.tool(id, "Run", &command),
                    None => out.tool(id, str_of(&item["name"]), output::target(&arguments)),
                }
            }
            ("custom_tool_call", _) => out.tool(id, str_of(&item["name"]), str_of(&item["input"])),
            ("local_shell_call", _) => out.tool(id, "Run", &command(&item["action"]).unwrap_or_default()),
            ("web_search_call", _) => out.tool(id, "Search", str_of(&item["action"]["query"])),
            ("function_call_output" | "custom_tool_call_output", _) => tool_result(id, &text_of(&item["output"]), out),
            _ => {}
        }
    }

    fn event(&mut self, event: &Value, out: &mut Output) {
        let id = &event["call_id"];
        let message = str_of(&event["message"]);
        match str_of(&event["type"]) {
            "task_started" | "turn_started" => {
                // The first `codex exec --json` did not say that a turn had ended, only that it had begun.
                self.marks_turns = event["turn_id"].is_string() || self.has_items;
                out.ending = None;
                out.outcome = None;
            }
            "user_message" if !is_context(message) => self.human(Origin::Event, message, out),
            "agent_message" => self.agent(Origin::Event, message, out),
            "exec_command_begin" if !self.has_items => out.tool(id, "Run", &command(event).unwrap_or_default()),
            "exec_command_end" if !self.has_items => {
                out.tool_result(id, Some(false), event["exit_code"].as_i64(), str_of(&event["aggregated_output"]));
            }
            "token_count" => self.count(event, out),
            "context_compacted" => self.compacted(out),
            "stream_error" | "warning" => out.notice(message),
            "error" => out.ending = Some(failure::of_error(0, message)),
            "turn_aborted" => {
                out.ending = None;
                out.end(Outcome::Stopped);
            }
            "task_complete" | "turn_complete" => {
                let told = event["error"]["message"].as_str().map(|error| failure::of_error(0, error));
                let outcome = told.or(out.ending.take()).unwrap_or(Outcome::Completed);
                out.end(outcome);
            }
            _ => {}
        }
    }

    fn count(&mut self, event: &Value, out: &mut Output) {
        let total = &event["info"]["total_token_usage"];
        if total.is_object() {
            self.running.update(tokens(total));
        } else if event["input_tokens"].is_number() {
            // The first versions told each call's own.
            self.running.restart();
            self.running.update(tokens(event));
        } else {
            return;
        }
        self.tell_usage(out);
    }

    fn tell_usage(&self, out: &mut Output) {
        let recorded: Usage = self.responses.values().copied().sum();
        let running = self.running.total();
        out.fact(Fact::Usage(if recorded.input > running.input { recorded } else { running }));
    }

    fn human(&mut self, origin: Origin, words: &str, out: &mut Output) {
        if !words.trim().is_empty() && self.is_new(origin, words) {
            out.prompt(words);
        }
    }

    fn agent(&mut self, origin: Origin, words: &str, out: &mut Output) {
        if self.is_new(origin, words) {
            out.message(words);
            out.ending = if self.marks_turns { None } else { Some(Outcome::Completed) };
        }
    }

    fn is_new(&mut self, origin: Origin, words: &str) -> bool {
        let is_echo = self.last_message.take().is_some_and(|(other, said)| other != origin && said == words.trim());
        if !is_echo {
            self.last_message = Some((origin, words.trim().into()));
            self.has_just_compacted = false;
        }
        !is_echo
    }

    fn compacted(&mut self, out: &mut Output) {
        if !std::mem::replace(&mut self.has_just_compacted, true) {
            out.compacted();
        }
    }
}

/// What codex puts into the human's messages by itself.
fn is_context(text: &str) -> bool {
    static START: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^\s*(<(\w+_\w+|skill|/?image|permissions)[ >]|# AGENTS\.md instructions)").expect("valid")
    });
    START.is_match(text)
}

fn command(arguments: &Value) -> Option<String> {
    let command = arguments.get("cmd").or(arguments.get("command"))?;
    let line = match command.as_str() {
        Some(line) => line.to_owned(),
        None => shlex::try_join(list_of(command).iter().map(str_of)).ok()?,
    };
    Some(codex::unwrapped(&line))
}

/// A command's output comes under a heading of a few lines, or in older versions as JSON.
fn tool_result(id: &Value, text: &str, out: &mut Output) {
    static STATUS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?m)^(?:Process exited with code|Exit code:) (-?\d+)").expect("valid"));
    let old = object(text).unwrap_or_default();
    let (status, output) = match (old["metadata"]["exit_code"].as_i64(), text.split_once("Output:\n")) {
        (Some(status), _) => (Some(status), str_of(&old["output"])),
        (None, Some((heading, output))) if let Some(found) = STATUS.captures(heading) => {
            (found[1].parse().ok(), output)
        }
        _ => (None, text),
    };
    let has_failed = status.map(|status| status != 0);
    out.tool_result(id, has_failed, status, output);
}

//! Claude Code's stream-json, with permission prompts on standard input and output.

mod flags;
mod input;
mod requests;
mod sandbox;
mod usage;

use std::borrow::Cow;

pub use flags::{MANAGED_MCP_FILES, complete};
use requests::Requests;
use sandbox::Witness;
use serde::Deserialize;
use serde_json::{Value, json};
use usage::UsageCounter;
pub use usage::{Messages, of_models};

use super::json::{int_of, list_of, object, str_of, text_of};
use super::output::{self, Output};
use super::{Codec, Fact, Input, Launch, failure};
use crate::pure::domain::{Cause, MailId, Outcome, Permissions, Reply};

const COMMANDS: &str = "commands";
const SETTINGS: &str = "settings";

#[derive(Default)]
pub struct Claude {
    launch: Option<Launch>,
    has_spoken: bool,
    requests: Requests,
    sandbox: Witness,
    /// The user's settings have been asked for.
    awaits_settings: bool,
    /// Messages sent during the turn that the CLI has not started on.
    steering: Vec<(String, MailId)>,
    counts: UsageCounter,
    /// A text came last, and the CLI has not said that the next one continues it.
    after_text: bool,
    api_error: String,
    /// What a hook said as it kept the prompt from the model.
    blocked: Option<String>,
}

/// Nearly every line is a text delta or a tool's output, and those are decoded without building a tree.
#[derive(Deserialize)]
struct Head<'a> {
    #[serde(rename = "type", borrow)]
    kind: Cow<'a, str>,
    parent_tool_use_id: Option<serde::de::IgnoredAny>,
    #[serde(borrow)]
    event: Option<StreamEvent<'a>>,
    #[serde(rename = "isSynthetic", default)]
    synthetic: bool,
}

#[derive(Deserialize)]
struct StreamEvent<'a> {
    #[serde(rename = "type", borrow)]
    kind: Cow<'a, str>,
    #[serde(borrow)]
    delta: Option<Delta<'a>>,
}

#[derive(Deserialize)]
struct Delta<'a> {
    #[serde(borrow, default)]
    text: Cow<'a, str>,
}

impl Claude {
    pub fn new(launch: Option<Launch>) -> Claude {
        let sandbox = Witness::new(launch.as_ref().map(|launch| launch.sandbox.clone()).unwrap_or_default());
        Claude { launch, sandbox, ..Claude::default() }
    }

    fn begin(&self, out: &mut Output) {
        let Some(launch) = &self.launch else { return };
        out.send(&match launch.slash_command {
            Some(_) => control(COMMANDS, json!({"subtype": "initialize"})),
            None => input::message(&launch.prompt),
        });
    }

    fn take_response(&mut self, response: &Value, out: &mut Output) {
        if response["request_id"] == SETTINGS && std::mem::take(&mut self.awaits_settings) {
            self.sandbox.settings = response["response"]["effective"]["sandbox"].clone();
            self.begin(out);
        } else if response["request_id"] == COMMANDS {
            self.take_commands(response, out);
        }
    }

    /// A name that claude does not know would end the turn, so the prompt waits for its list of commands.
    fn take_commands(&mut self, response: &Value, out: &mut Output) {
        let Some(launch) = &mut self.launch else { return };
        let commands = list_of(&response["response"]["commands"]);
        launch.known_commands = commands.iter().map(|command| str_of(&command["name"]).into()).collect();
        out.send(&match launch.known_slash_command() {
            Some(command) => input::message_with_command(&launch.prompt, command),
            None => input::message(&launch.prompt),
        });
    }

    fn stream(&mut self, line: &Value, out: &mut Output) {
        let event = &line["event"];
        match str_of(&event["type"]) {
            "message_start" => self.counts.start_call(&event["message"]["usage"]),
            "message_delta" => {
                self.counts.end_call(&event["usage"]);
                if event["delta"]["stop_reason"] != "max_tokens" {
                    out.boundary();
                }
            }
            _ if line["abandoned_blocks"].is_object() => return out.abandon_preview(),
            _ => return,
        }
        out.fact(Fact::Usage(self.counts.total()));
    }

    /// For a log that is cut off before its result.
    fn count(&mut self, line: &Value, out: &mut Output) {
        if let Some(total) = self.counts.take_message(line) {
            out.fact(Fact::Usage(total));
        }
    }

    fn assistant(&mut self, line: &Value, out: &mut Output) {
        if out.is_log {
            out.outcome = None;
            self.count(line, out);
        }
        for block in list_of(&line["message"]["content"]) {
            match str_of(&block["type"]) {
                "text" if line["is_api_error_message"] == true || line["error"].is_string() => {
                    self.api_error = str_of(&line["error"]).into();
                    out.notice(str_of(&block["text"]));
                }
                "text" => {
                    if std::mem::replace(&mut self.after_text, true) {
                        out.boundary();
                    }
                    out.whole(str_of(&block["text"]));
                }
                "tool_use" => {
                    let (tool, target) = (str_of(&block["name"]), output::target(&block["input"]));
                    out.tool(&block["id"], tool, target);
                    if !matches!(tool, "Read" | "Grep" | "Glob") {
                        out.may_write(target);
                    }
                }
                _ => {}
            }
        }
        if line["aborted"] == true {
            out.cut();
        }
    }

    fn system(&mut self, line: &Value, out: &mut Output) {
        match str_of(&line["subtype"]) {
            "init" => {
                out.outcome = None;
                self.sandbox.has_started = line["sandbox_enabled"] == true;
                out.fact(Fact::Version(str_of(&line["claude_code_version"]).into()));
                if let Some(source) = line["apiKeySource"].as_str() {
                    out.fact(Fact::Subscribed(source == "none"));
                }
                if let Some(id) = line["session_id"].as_str() {
                    out.fact(Fact::Conversation(id.into()));
                }
                out.commands(list_of(&line["slash_commands"]).iter());
            }
            "api_retry" => {
                let status = int_of(&line["error_status"]);
                let error = str_of(&line["error"]);
                out.notice(&format!("Retrying after an error: {error}"));
                let message = match status {
                    0 => format!("Connection error: {error}"),
                    _ => format!("HTTP {status}: {error}"),
                };
                out.retrying(int_of(&line["attempt"]), status, &message);
            }
            "informational" => {
                let words = str_of(&line["content"]).split("\n\nOriginal prompt:").next().unwrap_or_default().trim();
                out.notice(words);
                if words.starts_with("UserPromptSubmit operation blocked") {
                    self.blocked = Some(words.into());
                }
            }
            "compact_boundary" => out.compacted(),
            "permission_denied" => {
                out.notice(&format!("{} was refused: {}", str_of(&line["tool_name"]), str_of(&line["message"])))
            }
            _ => {}
        }
    }

    fn result(&mut self, line: &Value, out: &mut Output) {
        self.counts.take_result(line);
        out.fact(Fact::Usage(self.counts.total()));
        if let Some(failure) = self.failure(line) {
            return out.end(failure);
        }
        // A log of `--output-format json` has nothing but this line.
        if !self.after_text {
            out.whole(str_of(&line["result"]));
        }
        if self.steering.is_empty() { out.end(Outcome::Completed) } else { out.boundary() }
    }

    fn failure(&mut self, result: &Value) -> Option<Outcome> {
        let errors = list_of(&result["errors"]).iter().map(str_of).chain(result["result"].as_str());
        let errors = errors.chain([self.api_error.as_str()]).collect::<Vec<_>>().join("\n");
        let subtype = str_of(&result["subtype"]);
        let errors = if errors.trim().is_empty() { subtype } else { errors.trim() };

        let blocked = self.blocked.take();
        if result["stop_reason"] == "refusal" {
            return Some(failure::of_cause(Cause::Refused, errors));
        }
        if let Some(words) = blocked
            && !self.after_text
        {
            let summary = "A UserPromptSubmit hook of yours kept the prompt from the model";
            return Some(Outcome::failed(Cause::Setup, summary, words));
        }
        // Older versions do not call running out of turns an error.
        if result["is_error"] != true && !subtype.starts_with("error") {
            return None;
        }

        Some(match str_of(&result["terminal_reason"]) {
            "aborted_tools" | "aborted_streaming" | "budget_exhausted" => Outcome::Stopped,
            _ if subtype == "error_max_budget_usd" => Outcome::Stopped,
            "prompt_too_long" | "blocking_limit" => failure::of_cause(Cause::Context, errors),
            _ if errors.contains("No conversation found") => Outcome::Forgotten,
            _ => failure::of_error(int_of(&result["api_error_status"]), errors),
        })
    }
}

/// A command's exit status is told only when it fails, in the first line of its result.
pub fn tool_results(line: &Value, out: &mut Output) {
    for block in list_of(&line["message"]["content"]).iter().filter(|block| block["type"] == "tool_result") {
        let text = text_of(&block["content"]);
        let has_failed = block["is_error"] == true;
        let (first, rest) = text.split_once('\n').unwrap_or((&text, ""));
        match first.strip_prefix("Exit code ").and_then(|status| status.parse().ok()) {
            Some(status) if has_failed => out.tool_result(&block["tool_use_id"], Some(true), Some(status), rest),
            _ => out.tool_result(&block["tool_use_id"], Some(has_failed), None, &text),
        }
    }
}

fn control(id: &str, request: Value) -> Value {
    json!({"type": "control_request", "request_id": id, "request": request})
}

impl Codec for Claude {
    fn start(&mut self, out: &mut Output) {
        self.awaits_settings = self.launch.as_ref().is_some_and(|launch| launch.confinement().is_some());
        if self.awaits_settings {
            out.send(&control(SETTINGS, json!({"subtype": "get_settings"})));
        } else {
            self.begin(out);
        }
    }

    fn is_confidential(&self) -> bool {
        self.awaits_settings
    }

    fn line(&mut self, line: &str, out: &mut Output) -> Option<()> {
        let head: Head = serde_json::from_str(line).ok()?;
        self.has_spoken = true;
        match (&*head.kind, &head.event) {
            ("assistant", _) if head.parent_tool_use_id.is_some() && out.is_log => self.count(&object(line)?, out),
            _ if head.parent_tool_use_id.is_some() && head.kind != "control_request" => {}
            (_, Some(StreamEvent { kind, delta })) if kind.starts_with("content_block") => {
                if let Some(delta) = delta
                    && !delta.text.is_empty()
                {
                    out.preview(&delta.text);
                }
            }
            ("stream_event", _) => self.stream(&object(line)?, out),
            ("assistant", _) => self.assistant(&object(line)?, out),
            // At the output limit the CLI goes on by itself, and a block can span the two messages.
            ("user", _) if head.synthetic => self.after_text = false,
            ("user", _) if out.is_listening => {
                let line = object(line)?;
                tool_results(&line, out);
                if line["isReplay"] == true {
                    out.prompt(&text_of(&line["message"]["content"]));
                }
            }
            ("system", _) => self.system(&object(line)?, out),
            ("control_request", _) => self.requests.open(&object(line)?, &mut self.sandbox, out),
            ("control_response", _) => self.take_response(&object(line)?["response"], out),
            ("rate_limit_event", _) => out.fact(Fact::Windows(usage::windows(&object(line)?["rate_limit_info"]))),
            ("control_cancel_request", _) => out.fact(Fact::Withdrawn(str_of(&object(line)?["request_id"]).into())),
            ("command_lifecycle", _) => {
                let line = object(line)?;
                let started = self
                    .steering
                    .extract_if(.., |(uuid, _)| line["command_uuid"] == **uuid && line["state"] == "started");
                out.facts.extend(started.map(|(_, mail)| Fact::Steered(mail)));
            }
            ("result", _) => self.result(&object(line)?, out),
            _ => {}
        }
        Some(())
    }

    fn reply(&mut self, request: &str, reply: &Reply, out: &mut Output) {
        // Declining a form has no place for its reason, which goes ahead of it as a message.
        if let Reply::Deny(reason) = reply
            && self.requests.is_form(request)
        {
            out.send(&input::message(&format!("The human declined that form: {reason}").as_str().into()));
        }
        self.requests.reply(request, reply, out);
    }

    fn is_starting(&self) -> bool {
        !self.has_spoken || self.awaits_settings
    }

    fn steer(&mut self, mail: MailId, input: &Input, out: &mut Output) -> bool {
        let uuid = format!("00000000-0000-4000-8000-{:012x}", mail.0);
        let mut message = input::message(input);
        message["uuid"] = json!(uuid);
        self.steering.push((uuid, mail));
        out.send(&message);
        true
    }

    /// Which tools it has, and its sandbox, are fixed when it starts.
    fn permit(&mut self, level: Permissions, out: &mut Output) -> bool {
        let Some(started) = self.launch.as_ref().map(|launch| launch.permissions) else { return false };
        let is_confined = self.launch.as_ref().is_some_and(|launch| launch.confinement().is_some());
        if started == Permissions::ReadOnly || level == Permissions::ReadOnly || is_confined {
            return started == level;
        }
        out.send(&control("mode", json!({"subtype": "set_permission_mode", "mode": flags::mode(level)})));
        true
    }

    fn interrupt(&mut self, out: &mut Output) -> bool {
        out.send(&control("stop", json!({"subtype": "interrupt"})));
        true
    }
}

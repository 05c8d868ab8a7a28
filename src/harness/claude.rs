//! Claude Code's stream-json, with permission prompts on standard input and output.

use std::borrow::Cow;
use std::collections::HashMap;

use serde::Deserialize;
use serde_json::{Value, json};

use super::output::{self, Output};
use super::{Codec, Fact, Launch, failure, int_of, list_of, object, str_of, text_of};
use crate::domain::{MailId, Outcome, Reply, Request, SHELL, ToolUse, Usage, Usd};

#[derive(Default)]
pub struct Claude {
    prompt: Option<String>,
    /// Open requests, with the tool's input.
    requests: HashMap<String, Value>,
    /// Messages sent during the turn that the CLI has not started on.
    steering: Vec<(String, MailId)>,
    /// What results have reported, what finished model calls have since, and the call under way.
    reported: Usage,
    streamed: Usage,
    call: Usage,
    /// A text came last, and the CLI has not said that the next one continues it.
    after_text: bool,
    api_error: String,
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
        Claude { prompt: launch.map(|launch| launch.prompt), ..Claude::default() }
    }

    fn stream(&mut self, line: &Value, out: &mut Output) {
        let event = &line["event"];
        match str_of(&event["type"]) {
            "message_start" => {
                self.streamed += self.call;
                self.call = api_usage(&event["message"]["usage"]);
            }
            "message_delta" => {
                self.call = Usage::tokens(self.call.input, self.call.cached, int_of(&event["usage"]["output_tokens"]));
                if event["delta"]["stop_reason"] != "max_tokens" {
                    out.boundary();
                }
            }
            _ if line["abandoned_blocks"].is_object() => return out.abandon_preview(),
            _ => return,
        }
        out.fact(Fact::Usage(self.reported + self.streamed + self.call));
    }

    fn assistant(&mut self, line: &Value, out: &mut Output) {
        for block in list_of(&line["message"]["content"]) {
            match str_of(&block["type"]) {
                "text" if line["is_api_error_message"] == true => {
                    self.api_error = str_of(&line["error"]).into();
                    out.notice(str_of(&block["text"]));
                }
                "text" => {
                    if std::mem::replace(&mut self.after_text, true) {
                        out.boundary();
                    }
                    out.whole(str_of(&block["text"]));
                }
                "tool_use" => out.tool(&block["id"], str_of(&block["name"]), output::target(&block["input"])),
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
                out.fact(Fact::Version(str_of(&line["claude_code_version"]).into()));
                out.facts.extend(line["session_id"].as_str().map(|id| Fact::Conversation(id.into())));
            }
            "api_retry" => {
                let (status, error) = (int_of(&line["error_status"]), str_of(&line["error"]));
                out.notice(&format!("Retrying after an error: {error}"));
                out.retrying(int_of(&line["attempt"]), status, &format!("HTTP {status}: {error}"));
            }
            "permission_denied" => {
                out.notice(&format!("{} was refused: {}", str_of(&line["tool_name"]), str_of(&line["message"])))
            }
            _ => {}
        }
    }

    fn control(&mut self, line: &Value, out: &mut Output) {
        let (id, request) = (str_of(&line["request_id"]), &line["request"]);
        if request["subtype"] != "can_use_tool" {
            return out.send(&json!({"type": "control_response", "response": {"subtype": "error", "request_id": id, "error": "not supported"}}));
        }
        let input = &request["input"];
        let edit = |edit: &Value| output::diff(str_of(&edit["old_string"]), str_of(&edit["new_string"]));
        let (tool, detail) = match str_of(&request["tool_name"]) {
            "Bash" => (SHELL, String::new()),
            "Write" => ("Write", output::diff("", str_of(&input["content"]))),
            "Edit" => ("Edit", edit(input) + if input["replace_all"] == true { "(in every place)" } else { "" }),
            tool => (tool, serde_yaml::to_string(input).unwrap_or_default()),
        };
        let questions = output::questions(&input["questions"]);
        let request = if tool == "AskUserQuestion" && !questions.is_empty() {
            Request::Questions(questions)
        } else {
            let reason = input["description"].as_str().map(String::from);
            Request::Tool(ToolUse { tool: tool.into(), target: output::target(input).into(), detail, reason })
        };
        self.requests.insert(id.into(), input.clone());
        out.request(id.into(), request);
    }

    fn result(&mut self, line: &Value, out: &mut Output) {
        // A log of `--output-format json` has nothing but this line.
        if !self.after_text && line["is_error"] != true {
            out.whole(str_of(&line["result"]));
        }
        // The other totals are cumulative across resumes, or leave out subagents and aborted calls.
        let models = line["model_usage_since_last_result"].as_object().into_iter().flat_map(|models| models.values());
        let exact = models.map(|model| {
            let [input, read, written, output] =
                ["inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens", "outputTokens"]
                    .map(|name| int_of(&model[name]));
            let usage = Usage::tokens(input + read + written, read, output);
            model["costUSD"].as_f64().map_or(usage, |cost| usage.costing(Usd::from_dollars(cost)))
        });
        let seen = std::mem::take(&mut self.streamed) + std::mem::take(&mut self.call);
        let mut candidates = [exact.sum(), seen, api_usage(&line["usage"])].into_iter();
        self.reported += candidates.find(|usage| *usage != Usage::default()).unwrap_or_default();
        out.fact(Fact::Usage(self.reported));
        let errors: Vec<_> = list_of(&line["errors"]).iter().map(str_of).chain(line["result"].as_str()).collect();
        let errors = errors.join("\n");
        let outcome = match str_of(&line["terminal_reason"]) {
            _ if line["is_error"] != true && !self.steering.is_empty() => return out.boundary(),
            _ if line["is_error"] != true => Outcome::Completed,
            "aborted_tools" | "aborted_streaming" | "budget_exhausted" => Outcome::Stopped,
            _ if errors.contains("No conversation found") => Outcome::Forgotten,
            _ => failure::of_error(int_of(&line["api_error_status"]), format!("{errors}\n{}", self.api_error).trim()),
        };
        out.end(outcome);
    }
}

/// A command's exit status is told only when it fails, in the first line of its result.
fn tool_results(line: &Value, out: &mut Output) {
    for block in list_of(&line["message"]["content"]).iter().filter(|block| block["type"] == "tool_result") {
        let (text, has_failed) = (text_of(&block["content"]), block["is_error"] == true);
        let (first, rest) = text.split_once('\n').unwrap_or((&text, ""));
        match first.strip_prefix("Exit code ").and_then(|status| status.parse().ok()) {
            Some(status) if has_failed => out.tool_result(&block["tool_use_id"], Some(true), Some(status), rest),
            _ => out.tool_result(&block["tool_use_id"], Some(has_failed), None, &text),
        }
    }
}

/// The API counts cache reads and writes apart from the other input.
fn api_usage(usage: &Value) -> Usage {
    let read = int_of(&usage["cache_read_input_tokens"]);
    Usage::tokens(
        int_of(&usage["input_tokens"]) + read + int_of(&usage["cache_creation_input_tokens"]),
        read,
        int_of(&usage["output_tokens"]),
    )
}

/// `client_composed` keeps `/command` and `@file` in the text from being acted on.
fn user_message(text: &str) -> Value {
    json!({"type": "user", "message": {"role": "user", "content": text}, "client_composed": true})
}

impl Codec for Claude {
    fn start(&mut self, out: &mut Output) {
        out.send(&user_message(&self.prompt.take().unwrap_or_default()));
    }

    fn line(&mut self, line: &str, out: &mut Output) -> Option<()> {
        let head: Head = serde_json::from_str(line).ok()?;
        match (&*head.kind, &head.event) {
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
            ("user", _) if out.wants_results => tool_results(&object(line)?, out),
            ("system", _) => self.system(&object(line)?, out),
            ("control_request", _) => self.control(&object(line)?, out),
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
        let Some(mut input) = self.requests.remove(request) else { return };
        if let Reply::Answers(answers) = reply {
            let questions =
                list_of(&input["questions"]).iter().map(|question| str_of(&question["question"]).to_owned());
            input["answers"] = questions.zip(answers.iter().cycle().cloned()).collect();
        }
        let response = match reply {
            Reply::Deny(reason) => json!({"behavior": "deny", "message": format!("The human said no: {reason}")}),
            Reply::Allow | Reply::Answers(_) => json!({"behavior": "allow", "updatedInput": input}),
        };
        out.send(&json!({"type": "control_response", "response": {"subtype": "success", "request_id": request, "response": response}}));
    }

    fn steer(&mut self, mail: MailId, text: &str, out: &mut Output) -> bool {
        let uuid = format!("00000000-0000-4000-8000-{:012x}", mail.0);
        let mut message = user_message(text);
        message["uuid"] = json!(uuid);
        self.steering.push((uuid, mail));
        out.send(&message);
        true
    }

    fn interrupt(&mut self, out: &mut Output) -> bool {
        out.send(&json!({"type": "control_request", "request_id": "stop", "request": {"subtype": "interrupt"}}));
        true
    }
}

//! Claude's conversations under `~/.claude/projects`. A message has a line for each of its blocks, and each of those
//! repeats its usage. Each subagent has a file of its own, so its tokens are known only where the totals were saved.

use serde_json::Value;

use super::Seen;
use crate::pure::domain::{Cause, Outcome, Usage};
use crate::pure::harness::claude::{self, Messages};
use crate::pure::harness::json::{int_of, list_of, object, str_of, text_of};
use crate::pure::harness::output::{self, Output};
use crate::pure::harness::{Codec, Fact, failure};

#[derive(Default)]
pub struct ClaudeSaved {
    seen: Seen,
    session: Value,
    /// Whether the file is a subagent's own, as its first message shows.
    is_sidechain: Option<bool>,
    messages: Messages,
    /// What claude's own totals came to, the last of those, and what the messages had counted by then.
    confirmed: Usage,
    last_total: Usage,
    messages_then: Usage,
    has_just_compacted: bool,
}

impl Codec for ClaudeSaved {
    fn line(&mut self, text: &str, out: &mut Output) -> Option<()> {
        let line = object(text)?;
        let kind = line["type"].as_str()?;
        let identity = if kind == "cost-state" { Some(text) } else { line["uuid"].as_str() };
        if identity.is_some_and(|identity| !self.seen.is_new(identity)) {
            return Some(());
        }
        if matches!(kind, "user" | "assistant") && line["sessionId"] != self.session {
            // No total of the new conversation's has the old one's last messages.
            self.session = line["sessionId"].clone();
            self.confirmed += self.messages.total() - self.messages_then;
            self.messages_then = self.messages.total();
        }
        match kind {
            "assistant" => {
                self.count(&line, out);
                if self.is_main(&line) {
                    self.assistant(&line, out);
                }
            }
            "user" if self.is_main(&line) => self.user(&line, out),
            "progress" if line["data"]["message"]["type"] == "assistant" => self.count(&line["data"]["message"], out),
            "system" if line["subtype"] == "compact_boundary" => self.compacted(out),
            "system" if line["level"] == "warning" && line["content"].is_string() => {
                out.notice(str_of(&line["content"]))
            }
            "attachment" if line["attachment"]["type"] == "queued_command" => {
                if let Some(words) = line["attachment"]["prompt"].as_str() {
                    out.fact(Fact::Prompt(words.into()));
                }
            }
            "cost-state" => self.take_total(&line, out),
            _ => {}
        }
        Some(())
    }
}

impl ClaudeSaved {
    fn is_main(&mut self, line: &Value) -> bool {
        let is_sidechain = line["isSidechain"] == true;
        *self.is_sidechain.get_or_insert(is_sidechain) == is_sidechain
    }

    fn assistant(&mut self, line: &Value, out: &mut Output) {
        let message = &line["message"];
        let text = text_of(&message["content"]);
        if line["isApiErrorMessage"] == true {
            let words = format!("{text}\n{}", str_of(&line["error"]));
            out.ending = Some(failure::of_error(int_of(&line["apiErrorStatus"]), words.trim()));
            return out.notice(&text);
        }
        // Such as "No response requested.", which no model wrote.
        if message["model"] == "<synthetic>" {
            return;
        }

        self.has_just_compacted = false;
        out.outcome = None;
        if !text.is_empty() {
            out.whole(&text);
        }
        let calls: Vec<_> = list_of(&message["content"]).iter().filter(|block| block["type"] == "tool_use").collect();
        for call in &calls {
            out.tool(&call["id"], str_of(&call["name"]), output::target(&call["input"]));
        }
        if message["stop_reason"] != "max_tokens" {
            out.boundary();
        }
        out.ending = match message["stop_reason"].as_str() {
            Some("end_turn" | "stop_sequence") => Some(Outcome::Completed),
            Some("refusal") => Some(failure::of_cause(Cause::Refused, &text)),
            // Many versions write each block before they know why the message stops.
            None if calls.is_empty() && !text.is_empty() => Some(Outcome::Completed),
            _ => None,
        };
    }

    fn user(&mut self, line: &Value, out: &mut Output) {
        claude::tool_results(line, out);
        let content = &line["message"]["content"];
        let parts = list_of(content).iter().filter_map(|part| part["text"].as_str()).chain(content.as_str());
        let text = parts.filter(|text| !is_claudes_own(text)).collect::<Vec<_>>().join("\n");
        if line["isCompactSummary"] == true {
            self.compacted(out);
        } else if text.starts_with("[Request interrupted by user") {
            out.ending = Some(Outcome::Stopped);
        } else if let Some(command) = typed_command(&text) {
            // Most call no model, and then the turn before stays the last.
            out.fact(Fact::Prompt(command));
        } else if !text.is_empty() && line["isMeta"] != true {
            out.prompt(&text);
        }
    }

    fn compacted(&mut self, out: &mut Output) {
        if !std::mem::replace(&mut self.has_just_compacted, true) {
            out.compacted();
        }
    }

    fn count(&mut self, line: &Value, out: &mut Output) {
        self.messages.add(line);
        out.fact(Fact::Usage(self.confirmed + (self.messages.total() - self.messages_then)));
    }

    /// Claude's own total also has its subagents, compactions and costs. It may or may not start again at a resume.
    fn take_total(&mut self, state: &Value, out: &mut Output) {
        let total = claude::of_models(&state["modelUsage"]);
        let seen = self.messages.total() - self.messages_then;
        let growth = [total - self.last_total, total].into_iter().find(|growth| growth.input >= seen.input);
        self.confirmed += growth.unwrap_or(seen);
        self.last_total = total;
        self.messages_then = self.messages.total();
        out.fact(Fact::Usage(self.confirmed));
    }
}

fn is_claudes_own(text: &str) -> bool {
    let starts = ["<system-reminder>", "<local-command-", "<bash-std", "<task-notification>", "<ide_"];
    starts.iter().any(|start| text.trim_start().starts_with(start))
}

/// A slash command or a `!` command, as the human typed it.
fn typed_command(text: &str) -> Option<String> {
    if !text.starts_with('<') {
        return None;
    }
    let inside = |tag: &str| Some(text.split_once(&format!("<{tag}>"))?.1.split_once(&format!("</{tag}>"))?.0);
    match inside("command-name") {
        Some(name) => Some(format!("{name} {}", inside("command-args").unwrap_or_default())),
        None => Some(format!("!{}", inside("bash-input")?)),
    }
}

//! How to talk to each kind of CLI. Pure: bytes in, facts and bytes out.
//!
//! A [`Session`] serves a live turn and a replay alike. Its `Codec` decodes one CLI's lines, and passes only the main
//! agent's own reply text to the scanner. With a [`Launch`] it also says what to send; without one it only listens.

mod acp;
mod claude;
mod codex;
mod failure;
mod launch;
mod logs;
mod output;
#[cfg(test)]
mod tests;

pub use launch::{Arg, Invocation, KNOWN, KnownCli, Launch, McpServer, install_hint, interactive};
use output::Output;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::domain::{Cause, Harness, MailId, Outcome, Reply, Request, Usage};
use crate::limits;
use crate::signal::Reading;

/// What a CLI's output amounts to.
#[derive(Clone, Debug, PartialEq)]
pub enum Fact {
    Version(String),
    Conversation(String),
    /// A piece of the reply, for display.
    Text(String),
    /// A tool call in one line. `id` is the CLI's, and may be empty.
    Tool {
        id: String,
        line: String,
    },
    /// Only a listening session decodes these.
    ToolResult(ToolResult),
    Notice(String),
    /// What the agent wrote before the block or question that comes next.
    Preface(String),
    Read(Reading),
    Requested {
        id: String,
        request: Request,
    },
    Withdrawn(String),
    /// The turn's total so far.
    Usage(Usage),
    /// The agent took in a message that was sent during the turn.
    Steered(MailId),
    Ended(Outcome),
    /// Bytes for the CLI's standard input.
    Send(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct ToolResult {
    /// The call's.
    pub id: String,
    /// `None` where the CLI does not tell.
    pub has_failed: Option<bool>,
    /// A command's, where the CLI tells it.
    pub exit_status: Option<i64>,
    pub output: String,
}

impl ToolResult {
    /// How it went, in a few words.
    pub fn outcome(&self) -> String {
        match (self.exit_status, self.has_failed) {
            (Some(status), _) => format!("exit status {status}"),
            (None, Some(true)) => "failed".into(),
            (None, Some(false)) => "done".into(),
            (None, None) => "ended; the CLI does not say how".into(),
        }
    }

    pub fn mark(&self) -> char {
        match self.has_failed {
            Some(true) => '✗',
            Some(false) => '✓',
            None => '·',
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "kebab-case")]
pub enum Format {
    Claude,
    CodexApp,
    CodexExec,
    Acp,
    GeminiStream,
    Text,
}

impl Format {
    pub fn of(harness: Harness) -> Format {
        match harness {
            Harness::Claude => Format::Claude,
            Harness::Codex => Format::CodexApp,
            Harness::Acp => Format::Acp,
            Harness::Text | Harness::Outside => Format::Text,
        }
    }

    /// The format of a bare log, from the first line that only one CLI would write.
    pub fn detect(start: &[u8]) -> Format {
        let of_line = |line: Value| match line["type"].as_str() {
            _ if line["jsonrpc"].is_string()
                && (line["result"]["protocolVersion"].is_number()
                    || line["method"].as_str().is_some_and(|method| method.starts_with("session/"))) =>
            {
                Some(Format::Acp)
            }
            None if line["result"]["userAgent"].is_string() || line["params"]["threadId"].is_string() => {
                Some(Format::CodexApp)
            }
            Some("system" | "assistant" | "stream_event" | "result")
                if line["session_id"].is_string() || line["message"]["content"].is_array() =>
            {
                Some(Format::Claude)
            }
            Some("thread.started" | "turn.started" | "item.started" | "item.completed") => Some(Format::CodexExec),
            Some("init" | "message" | "tool_use")
                if line["session_id"].is_string() || line["timestamp"].is_string() =>
            {
                Some(Format::GeminiStream)
            }
            _ => None,
        };
        start
            .split(|byte| *byte == b'\n')
            .filter_map(|line| serde_json::from_slice(line).ok())
            .find_map(of_line)
            .unwrap_or(Format::Text)
    }
}

/// One CLI's protocol, for one turn.
trait Codec: Send {
    fn start(&mut self, _out: &mut Output) {}

    /// Decodes one line. `None` when it is not one of the protocol's.
    fn line(&mut self, line: &str, out: &mut Output) -> Option<()>;

    fn reply(&mut self, _request: &str, _reply: &Reply, _out: &mut Output) {}

    /// Sends a message into the running turn. Says whether it could.
    fn steer(&mut self, _mail: MailId, _text: &str, _out: &mut Output) -> bool {
        false
    }

    /// Asks the CLI to end the turn. Says whether an answer can be expected.
    fn interrupt(&mut self, _out: &mut Output) -> bool {
        false
    }
}

pub struct Session {
    /// Plain text has none.
    codec: Option<Box<dyn Codec>>,
    out: Output,
    partial: Vec<u8>,
    /// The line under way is past the limit.
    overlong: bool,
    /// For plain text: characters sent and received.
    characters: (usize, usize),
}

impl Session {
    /// For a replay.
    pub fn listening(format: Format) -> Session {
        Session::new(format, None)
    }

    pub fn live(launch: Launch) -> Session {
        let prompt = launch.prompt.clone();
        let mut session = Session::new(Format::of(launch.harness), Some(launch));
        session.sent(&prompt);
        match &mut session.codec {
            Some(codec) => codec.start(&mut session.out),
            None => session.out.fact(Fact::Send(prompt)),
        }
        session
    }

    /// Input counts towards a plain-text agent's tokens.
    pub fn sent(&mut self, text: &str) {
        self.characters.0 += text.chars().count();
    }

    fn new(format: Format, launch: Option<Launch>) -> Session {
        let mut out = Output::default();
        out.wants_results = launch.is_none();
        let codec: Option<Box<dyn Codec>> = match format {
            Format::Claude => Some(Box::new(claude::Claude::new(launch))),
            Format::CodexApp => Some(Box::new(codex::Codex::new(launch))),
            Format::Acp => Some(Box::new(acp::Acp::new(launch))),
            Format::CodexExec => Some(Box::new(logs::CodexExec)),
            Format::GeminiStream => Some(Box::new(logs::GeminiStream::default())),
            Format::Text => None,
        };
        Session { codec, out, partial: Vec::new(), overlong: false, characters: (0, 0) }
    }

    /// Takes the next bytes of standard output.
    pub fn push(&mut self, mut bytes: &[u8]) {
        if self.codec.is_none() {
            return self.push_text(bytes);
        }
        while let Some(end) = memchr::memchr(b'\n', bytes) {
            if self.partial.is_empty() && !self.overlong && end <= limits::LINE {
                self.line(&bytes[..end]);
            } else {
                self.hold(&bytes[..end]);
                self.end_line();
            }
            bytes = &bytes[end + 1..];
        }
        self.hold(bytes);
    }

    fn push_text(&mut self, bytes: &[u8]) {
        if let Some(text) = std::str::from_utf8(bytes).ok().filter(|_| self.partial.is_empty()) {
            self.characters.1 += text.chars().count();
            return self.out.say(text);
        }
        self.partial.extend_from_slice(bytes);
        // Bytes that may be the start of a character wait for the rest of it.
        let cut = self.partial.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
        let rest = self.partial.split_off(self.partial.len() - cut);
        let whole = std::mem::replace(&mut self.partial, rest);
        let text = String::from_utf8_lossy(&whole);
        self.characters.1 += text.chars().count();
        self.out.say(&text);
    }

    fn hold(&mut self, bytes: &[u8]) {
        self.overlong |= self.partial.len() + bytes.len() > limits::LINE;
        if self.overlong { self.partial = Vec::new() } else { self.partial.extend_from_slice(bytes) }
    }

    fn end_line(&mut self) {
        let line = std::mem::take(&mut self.partial);
        if std::mem::take(&mut self.overlong) {
            self.out.malformed(
                "a line of output is longer than the limit of 16 MiB; it is in the transcript, but was not decoded",
            );
        }
        self.line(&line);
    }

    fn line(&mut self, line: &[u8]) {
        let Some(codec) = &mut self.codec else { return };
        let line = crate::text::lossy(line);
        if !line.trim().is_empty() && codec.line(&line, &mut self.out).is_none() {
            self.out.notice(&line);
        }
    }

    /// The output is over. `exit` is the CLI's exit status, if it got as far as having one.
    pub fn close(&mut self, exit: Option<i32>, stderr: &str) -> Outcome {
        self.end_line();
        let evidence = crate::text::last_lines(stderr, 15);
        let outcome = match (self.out.outcome.clone(), exit) {
            (Some(outcome), _) => return outcome,
            (None, Some(0)) if self.codec.is_none() => Outcome::Completed,
            (None, Some(status)) => failure::of_exit(status, evidence, self.codec.is_some()),
            (None, None) => Outcome::failed(Cause::Interrupted, "The turn was interrupted", evidence),
        };
        self.out.end(outcome.clone());
        outcome
    }

    pub fn reply(&mut self, request: &str, reply: &Reply) {
        if let Some(codec) = &mut self.codec {
            codec.reply(request, reply, &mut self.out);
        }
    }

    pub fn steer(&mut self, mail: MailId, text: &str) -> bool {
        self.out.outcome.is_none() && self.codec.as_mut().is_some_and(|codec| codec.steer(mail, text, &mut self.out))
    }

    pub fn interrupt(&mut self) -> bool {
        self.codec.as_mut().is_some_and(|codec| codec.interrupt(&mut self.out))
    }

    /// Whether the output itself has said how the turn ended.
    pub fn has_ended(&self) -> bool {
        self.out.outcome.is_some()
    }

    /// The facts found since the last call.
    pub fn facts(&mut self) -> Vec<Fact> {
        std::mem::take(&mut self.out.facts)
    }

    /// For plain text, the estimate of four characters a token.
    pub fn estimate(&self) -> Option<Usage> {
        let tokens = |characters: usize| characters.div_ceil(4) as i64;
        self.codec
            .is_none()
            .then(|| Usage::tokens(tokens(self.characters.0), 0, tokens(self.characters.1)).as_estimate())
    }

    /// The agent's last message, or the end of it if it is very long.
    pub fn last_message(&self) -> String {
        self.out.last_message()
    }
}

/// The text at a JSON value, or nothing.
fn str_of(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn int_of(value: &Value) -> i64 {
    (value.as_f64().unwrap_or_default() as i64).clamp(0, 1 << 40)
}

fn list_of(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A tool's output, which is a text or a list of parts that may each have one.
fn text_of(content: &Value) -> String {
    let parts = list_of(content).iter().filter_map(|part| part["text"].as_str().or(part["content"]["text"].as_str()));
    content.as_str().into_iter().chain(parts).collect::<Vec<_>>().join("\n")
}

/// One JSON object.
fn object(line: &str) -> Option<Value> {
    serde_json::from_str(line).ok().filter(Value::is_object)
}

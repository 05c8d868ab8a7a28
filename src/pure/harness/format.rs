//! The kinds of output that can be read, and how to tell them apart.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Codec, Launch, acp, claude, codex, json, logs};

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "kebab-case")]
pub enum Format {
    Claude,
    ClaudeSaved,
    CodexApp,
    CodexExec,
    CodexRollout,
    Acp,
    GeminiStream,
    GeminiJson,
    GeminiSaved,
    OpencodeRun,
    Text,
    /// JSON, or no text at all, that none of the others fits.
    Unknown,
}

impl Format {
    /// Plain text has none. Without a `launch`, the codec only listens.
    pub(super) fn codec(self, launch: Option<Launch>) -> Option<Box<dyn Codec>> {
        match self {
            Format::Claude => Some(Box::new(claude::Claude::new(launch))),
            Format::CodexApp => Some(Box::new(codex::Codex::new(launch))),
            Format::Acp => Some(Box::new(acp::Acp::new(launch))),
            Format::ClaudeSaved => Some(Box::new(logs::ClaudeSaved::default())),
            Format::CodexExec => Some(Box::new(logs::CodexExec::default())),
            Format::CodexRollout => Some(Box::new(logs::CodexRollout::default())),
            Format::GeminiStream => Some(Box::new(logs::GeminiStream::default())),
            Format::GeminiJson => Some(Box::new(logs::GeminiJson::default())),
            Format::GeminiSaved => Some(Box::new(logs::GeminiSaved::default())),
            Format::OpencodeRun => Some(Box::new(logs::OpenCodeRun::default())),
            Format::Unknown => Some(Box::new(logs::Unknown)),
            Format::Text => None,
        }
    }

    /// The format of a bare log, from the first line that only one CLI would write.
    pub fn detect(lines: &[u8]) -> Option<Format> {
        lines.split(|byte| *byte == b'\n').find_map(|line| Format::of_line(&crate::pure::text::lossy(line)))
    }

    /// Whether only another CLI, or another of its formats, would write this line.
    pub(super) fn is_foreign(self, line: &str) -> bool {
        let is_claude = |format| matches!(format, Format::Claude | Format::ClaudeSaved);
        Format::of_line(line).is_some_and(|other| other != self && !(is_claude(other) && is_claude(self)))
    }

    fn of_line(line: &str) -> Option<Format> {
        let line = json::object(&json::mend(line))?;
        match line["type"].as_str() {
            Some(kind) => Format::of_typed(kind, &line),
            None => Format::of_untyped(&line),
        }
    }

    fn of_typed(kind: &str, line: &Value) -> Option<Format> {
        let has = |name: &str| line.get(name).is_some();
        Some(match kind {
            "step_start" | "step_finish" | "text" | "tool_use" | "reasoning" | "error" if has("sessionID") => {
                Format::OpencodeRun
            }
            "user" | "assistant" if line["message"].is_object() && (has("sessionId") || has("parentUuid")) => {
                Format::ClaudeSaved
            }
            "summary" if has("leafUuid") => Format::ClaudeSaved,
            "queue-operation" | "file-history-snapshot" => Format::ClaudeSaved,
            "system" | "assistant" | "stream_event" | "result"
                if has("session_id") || has("total_cost_usd") || line["message"]["content"].is_array() =>
            {
                Format::Claude
            }
            "thread.started" | "session.created" | "turn.started" | "turn.completed" | "turn.failed"
            | "item.started" | "item.completed" => Format::CodexExec,
            "session_meta" | "response_item" | "event_msg" | "turn_context" if has("payload") => Format::CodexRollout,
            "init" | "message" | "tool_use" if has("session_id") || line["timestamp"].is_string() => {
                // Other CLIs use these types too.
                let is_geminis = kind == "init" || line["content"].is_string() || has("tool_name");
                if !is_geminis {
                    return None;
                }
                Format::GeminiStream
            }
            "gemini" if has("id") => Format::GeminiSaved,
            _ => return None,
        })
    }

    fn of_untyped(line: &Value) -> Option<Format> {
        let has = |name: &str| line.get(name).is_some();

        let is_session_call = line["method"].as_str().is_some_and(|method| method.starts_with("session/"));
        if has("jsonrpc") && (line["result"]["protocolVersion"].is_number() || is_session_call) {
            return Some(Format::Acp);
        }

        if line["result"]["userAgent"].is_string() || line["params"]["threadId"].is_string() {
            return Some(Format::CodexApp);
        }
        let is_codex_event = has("id") && line["msg"]["type"].is_string();
        if has("record_type") || is_codex_event {
            return Some(Format::CodexRollout);
        }

        let is_gemini_chat = has("sessionId") && has("projectHash");
        let has_parts = line["parts"].is_array() || line["history"][0]["parts"].is_array();
        if is_gemini_chat || has_parts {
            return Some(Format::GeminiSaved);
        }
        let is_gemini_error = line["error"]["type"].is_string() && line["error"]["message"].is_string();
        let is_gemini_result = has("session_id") && (line["response"].is_string() || is_gemini_error);
        if line["stats"]["models"].is_object() || is_gemini_result {
            return Some(Format::GeminiJson);
        }
        None
    }
}

//! The kinds of output that can be read, and how to tell them apart.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Codec, Launch, acp, claude, codex, json, logs};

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
    /// Plain text has none. Without a `launch`, the codec only listens.
    pub(super) fn codec(self, launch: Option<Launch>) -> Option<Box<dyn Codec>> {
        match self {
            Format::Claude => Some(Box::new(claude::Claude::new(launch))),
            Format::CodexApp => Some(Box::new(codex::Codex::new(launch))),
            Format::Acp => Some(Box::new(acp::Acp::new(launch))),
            Format::CodexExec => Some(Box::new(logs::CodexExec)),
            Format::GeminiStream => Some(Box::new(logs::GeminiStream::default())),
            Format::Text => None,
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
            .filter_map(|line| json::object(&json::mend(&crate::text::lossy(line))))
            .find_map(of_line)
            .unwrap_or(Format::Text)
    }
}

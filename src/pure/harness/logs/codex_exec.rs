//! Reads the output of `codex exec --json`.

use serde_json::Value;

use super::codex_rollout::{RunningTotal, tokens};
use crate::pure::domain::Outcome;
use crate::pure::harness::json::{list_of, object, str_of};
use crate::pure::harness::output::Output;
use crate::pure::harness::{Codec, Fact, codex, failure};
use crate::pure::text;

#[derive(Default)]
pub struct CodexExec {
    thread: String,
    used: RunningTotal,
    /// A turn has begun whose tokens the log does not give.
    is_counting: bool,
    has_missed_a_turn: bool,
}

impl Codec for CodexExec {
    fn line(&mut self, line: &str, out: &mut Output) -> Option<()> {
        let line = object(line)?;
        let kind = line["type"].as_str()?;
        out.ending = None;
        match kind {
            "thread.started" | "session.created" => {
                let thread = line["thread_id"].as_str().unwrap_or(str_of(&line["session_id"]));
                if std::mem::replace(&mut self.thread, thread.into()) != thread {
                    self.used.restart();
                    self.has_missed_a_turn |= self.is_counting;
                }
                out.outcome = None;
                out.fact(Fact::Conversation(thread.into()));
            }
            "turn.started" => {
                self.is_counting = true;
                out.outcome = None;
            }
            "item.started" | "item.updated" | "item.completed" => item(kind, &line["item"], out),
            "error" => {
                let error = str_of(&line["message"]);
                out.notice(error);
                // It goes on after one that it is retrying.
                if out.outcome.is_none() && !error.starts_with("Reconnecting") {
                    out.ending = Some(failure::of_error(0, error));
                }
            }
            "turn.failed" => out.end(failure::of_error(0, str_of(&line["error"]["message"]))),
            "turn.completed" => {
                // The thread's total: the log does not say how much of it came before.
                if line["usage"].is_object() {
                    self.is_counting = false;
                    out.fact(Fact::Usage(self.used.update(tokens(&line["usage"]))));
                }
                out.end(Outcome::Completed);
            }
            _ => return None,
        }
        Some(())
    }

    fn finish(&mut self, out: &mut Output) {
        if self.is_counting || self.has_missed_a_turn {
            out.fact(Fact::Usage(self.used.total().and_uncounted()));
        }
    }
}

fn item(event: &str, item: &Value, out: &mut Output) {
    let id = &item["id"];
    match (event, item["type"].as_str().unwrap_or(str_of(&item["item_type"]))) {
        ("item.completed", "agent_message" | "assistant_message") => out.message(str_of(&item["text"])),
        ("item.started", "command_execution") => out.tool(id, "Run", &codex::unwrapped(str_of(&item["command"]))),
        ("item.started", "mcp_tool_call") => out.tool(id, str_of(&item["server"]), str_of(&item["tool"])),
        ("item.completed", "web_search") => out.tool(id, "Search", str_of(&item["query"])),
        ("item.completed", "file_change") => {
            out.tool(id, "Edit", &text::list(list_of(&item["changes"]).iter().map(|change| str_of(&change["path"]))));
        }
        ("item.completed", "command_execution" | "mcp_tool_call") => {
            let has_failed = item["status"] != "completed";
            out.tool_result(id, Some(has_failed), item["exit_code"].as_i64(), &codex::item_output(item));
        }
        ("item.completed", "error") => out.notice(str_of(&item["message"])),
        _ => {}
    }
}

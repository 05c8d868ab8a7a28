//! Two formats that bgsup never drives, but that people have logs of: `codex exec --json` and gemini's stream-json.

use super::json::{int_of, list_of, object, str_of};
use super::output::{self, Output};
use super::{Codec, Fact, codex, failure};
use crate::domain::{Outcome, Usage};

pub struct CodexExec;

impl Codec for CodexExec {
    fn line(&mut self, line: &str, out: &mut Output) -> Option<()> {
        let line = object(line)?;
        let item = &line["item"];
        match (str_of(&line["type"]), str_of(&item["type"])) {
            ("thread.started", _) => out.fact(Fact::Conversation(str_of(&line["thread_id"]).into())),
            ("turn.started", _) => out.outcome = None,
            ("item.completed", "agent_message") => {
                out.whole(str_of(&item["text"]));
                out.boundary();
            }
            ("item.started", "command_execution") => {
                out.tool(&item["id"], "Run", &codex::unwrapped(str_of(&item["command"])))
            }
            ("item.started", "mcp_tool_call") => out.tool(&item["id"], str_of(&item["server"]), str_of(&item["tool"])),
            ("item.completed", "file_change") => out.tool(
                &item["id"],
                "Edit",
                &crate::text::list(list_of(&item["changes"]).iter().map(|change| str_of(&change["path"]))),
            ),
            ("item.completed", "command_execution" | "mcp_tool_call") => {
                let (has_failed, output) = (item["status"] != "completed", codex::item_output(item));
                out.tool_result(&item["id"], Some(has_failed), item["exit_code"].as_i64(), &output);
            }
            ("error", _) => out.notice(str_of(&line["message"])),
            ("turn.failed", _) => out.end(failure::of_error(0, str_of(&line["error"]["message"]))),
            ("turn.completed", _) => {
                // The thread's total: the log does not say how much of it came before.
                let [input, cached, output] =
                    ["input_tokens", "cached_input_tokens", "output_tokens"].map(|name| int_of(&line["usage"][name]));
                out.fact(Fact::Usage(Usage::tokens(input, cached, output)));
                out.end(Outcome::Completed);
            }
            _ => {}
        }
        Some(())
    }
}

#[derive(Default)]
pub struct GeminiStream {
    /// The first piece of the current reply.
    opening: Option<String>,
    total: Usage,
}

impl Codec for GeminiStream {
    fn line(&mut self, line: &str, out: &mut Output) -> Option<()> {
        let line = object(line)?;
        out.provisional = true;
        match str_of(&line["type"]) {
            "init" => {
                out.outcome = None;
                out.fact(Fact::Conversation(str_of(&line["session_id"]).into()));
            }
            "message" if line["role"] == "assistant" => {
                // Nothing marks a reply that starts again, except that it repeats its opening.
                let piece = str_of(&line["content"]);
                match &self.opening {
                    Some(opening) if opening == piece && piece.len() >= 32 => out.rewind(),
                    Some(_) => {}
                    None => self.opening = Some(piece.into()),
                }
                out.say(piece);
            }
            "tool_use" => {
                self.opening = None;
                out.tool(&line["tool_id"], str_of(&line["tool_name"]), output::target(&line["parameters"]));
            }
            "tool_result" => {
                out.tool_result(&line["tool_id"], Some(line["status"] != "success"), None, str_of(&line["output"]))
            }
            "error" => out.notice(str_of(&line["message"])),
            "result" => {
                let [input, cached, output] =
                    ["input_tokens", "cached", "output_tokens"].map(|name| int_of(&line["stats"][name]));
                (self.opening, self.total) = (None, self.total + Usage::tokens(input, cached, output));
                out.fact(Fact::Usage(self.total));
                out.end(match str_of(&line["error"]["type"]) {
                    _ if line["status"] == "success" => Outcome::Completed,
                    "FatalCancellationError" => Outcome::Stopped,
                    _ => failure::of_error(0, str_of(&line["error"]["message"])),
                });
            }
            _ => {}
        }
        Some(())
    }
}

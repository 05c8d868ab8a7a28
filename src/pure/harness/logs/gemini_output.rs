//! Gemini's `-o stream-json` and `-o json`.

use serde_json::Value;

use crate::pure::domain::{Outcome, Usage};
use crate::pure::harness::json::{int_of, ints_of, object, str_of};
use crate::pure::harness::output::{self, Output};
use crate::pure::harness::{Codec, Fact, failure};

#[derive(Default)]
pub struct GeminiStream {
    /// The first piece of the current reply.
    opening: Option<String>,
    total: Usage,
    /// A run has begun whose tokens the log does not give.
    is_counting: bool,
    /// If nothing follows it, this is how the run ended.
    last_error: Option<String>,
}

#[derive(Default)]
pub struct GeminiJson {
    total: Usage,
}

impl Codec for GeminiStream {
    fn line(&mut self, line: &str, out: &mut Output) -> Option<()> {
        let line = object(line)?;
        out.provisional = true;
        let last_error = self.last_error.take();
        match line["type"].as_str()? {
            "init" => {
                if std::mem::replace(&mut self.is_counting, true) {
                    self.total = self.total.and_uncounted();
                }
                out.outcome = None;
                out.fact(Fact::Conversation(str_of(&line["session_id"]).into()));
            }
            "message" if line["role"] == "assistant" => self.say(str_of(&line["content"]), out),
            "message" => out.prompt(str_of(&line["content"])),
            "tool_use" => {
                self.opening = None;
                out.tool(&line["tool_id"], str_of(&line["tool_name"]), output::target(&line["parameters"]));
            }
            "tool_result" => {
                out.tool_result(&line["tool_id"], Some(line["status"] != "success"), None, str_of(&line["output"]))
            }
            "error" => {
                out.notice(str_of(&line["message"]));
                if line["severity"] != "warning" {
                    self.last_error = Some(str_of(&line["message"]).into());
                }
            }
            "result" => {
                self.count(&line["stats"], out);
                out.end(match last_error {
                    _ if line["status"] == "success" => Outcome::Completed,
                    Some(error) if line["error"].is_null() => failure::of_error(0, &error),
                    _ => outcome_of(&line["error"]),
                });
            }
            _ => return None,
        }
        Some(())
    }

    fn finish(&mut self, out: &mut Output) {
        if self.is_counting {
            out.fact(Fact::Usage(self.total.and_uncounted()));
        }
        if out.outcome.is_none()
            && let Some(error) = &self.last_error
        {
            out.end(failure::of_error(0, error));
        }
    }
}

impl GeminiStream {
    fn say(&mut self, piece: &str, out: &mut Output) {
        // Nothing marks a reply that starts again, except that it repeats its opening.
        match &self.opening {
            Some(opening) if opening == piece && piece.len() >= 32 => out.rewind(),
            Some(_) => {}
            None => self.opening = Some(piece.into()),
        }
        out.say(piece);
    }

    /// Thinking shows only in the total.
    fn count(&mut self, stats: &Value, out: &mut Output) {
        self.opening = None;
        if stats.is_object() {
            let [input, cached, output, all] =
                ints_of(stats, ["input_tokens", "cached", "output_tokens", "total_tokens"]);
            self.total += Usage::tokens(input, cached, output.max(all - input));
            self.is_counting = false;
            out.fact(Fact::Usage(self.total));
        }
    }
}

impl Codec for GeminiJson {
    fn line(&mut self, line: &str, out: &mut Output) -> Option<()> {
        let run = object(line)?;
        if ["response", "stats", "error"].iter().all(|name| run.get(name).is_none()) {
            return None;
        }

        let of_model = |model: &Value| {
            let [prompt, tool, cached, reply, thoughts] =
                ints_of(&model["tokens"], ["prompt", "tool", "cached", "candidates", "thoughts"]);
            Usage::tokens(prompt + tool, cached, reply + thoughts)
        };
        self.total = match run["stats"]["models"].as_object() {
            Some(models) => self.total + models.values().map(of_model).sum(),
            None => self.total.and_uncounted(),
        };
        out.fact(Fact::Usage(self.total));
        out.whole(str_of(&run["response"]));
        out.end(if run["error"].is_null() { Outcome::Completed } else { outcome_of(&run["error"]) });
        Some(())
    }
}

fn outcome_of(error: &Value) -> Outcome {
    match str_of(&error["type"]) {
        "FatalCancellationError" => Outcome::Stopped,
        _ => failure::of_error(int_of(&error["code"]), error.as_str().unwrap_or(str_of(&error["message"]))),
    }
}

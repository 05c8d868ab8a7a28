//! Where a codec puts what it decodes. Reply text goes through the scanner here, and nowhere else.

use std::collections::VecDeque;

use imara_diff::{Algorithm, BasicLineDiffPrinter, Diff, InternedInput, UnifiedDiffConfig};
use serde_json::Value;

use super::json::{list_of, str_of};
use super::{Fact, ToolResult, failure};
use crate::pure::domain::{Cause, Outcome, Request, Usd};
use crate::pure::signal::{self, Malformed, Question, Reading, Scanner, Signal};
use crate::pure::{limits, text};

#[derive(Default)]
pub struct Output {
    pub facts: Vec<Fact>,
    pub outcome: Option<Outcome>,
    /// In a log, how the turn has ended if nothing more comes.
    pub ending: Option<Outcome>,
    /// The CLI may take the current message back, so its blocks count only once it is whole.
    pub provisional: bool,
    /// Nothing is sent. Tools' results are only for people to read, so they are decoded only then.
    pub is_listening: bool,
    /// It is a CLI's own log, which has the human's turns too.
    pub is_log: bool,
    /// What the conversation had cost before this turn.
    pub earlier_cost: Usd,
    /// The folder from which the rows of tool calls show paths. Empty if it is not known.
    pub dir: String,
    /// The last that was told.
    preface: String,
    scanner: Scanner,
    held: Vec<Reading>,
    seen: Vec<Reading>,
    /// Pieces of the current message have been shown.
    previewed: bool,
    in_message: bool,
    /// The end of the current message.
    message: VecDeque<u8>,
    message_cut: bool,
}

impl Output {
    pub fn fact(&mut self, fact: Fact) {
        self.facts.push(fact);
    }

    pub fn send(&mut self, message: &Value) {
        self.fact(Fact::Send(format!("{message}\n")));
    }

    pub fn notice(&mut self, text: &str) {
        self.fact(Fact::Notice(text::one_line(text, 300)));
    }

    /// In a log, the human speaks, and so a new turn begins.
    pub fn prompt(&mut self, words: &str) {
        self.confirm_ending();
        if self.is_log {
            self.boundary();
            self.seen.clear();
            self.outcome = None;
            self.fact(Fact::Prompt(text::head(words, limits::PROMPT).into()));
        }
    }

    /// Nothing more has come of the turn.
    pub fn confirm_ending(&mut self) {
        if let Some(ending) = self.ending.take() {
            self.end(ending);
        }
    }

    pub fn compacted(&mut self) {
        self.notice("The conversation was compacted.");
    }

    /// Says that a request of the CLI's was answered with an error, since bgsup does not know it.
    pub fn unsupported(&mut self, request: &str) {
        self.notice(&format!("The CLI's request `{request}` was refused: bgsup does not support it."));
    }

    /// A tool call, which ends the message before it.
    pub fn tool(&mut self, id: &Value, name: &str, target: &str) {
        // A turn that calls a tool has not ended.
        self.ending = None;
        self.boundary();
        let target = text::paths_from(&self.dir, text::head(target, 2000));
        let line = text::one_line(&format!("{name} {target}"), 200);
        self.fact(Fact::Tool { id: str_of(id).into(), line });
    }

    pub fn may_write(&mut self, target: &str) {
        if !self.is_listening {
            self.fact(Fact::MayWrite(text::head(target, limits::COMMAND).into()));
        }
    }

    /// A command that exits with an error has failed, whatever the CLI calls it.
    pub fn tool_result(&mut self, id: &Value, has_failed: Option<bool>, exit_status: Option<i64>, output: &str) {
        if self.is_listening {
            let has_failed = if exit_status.is_some_and(|status| status != 0) { Some(true) } else { has_failed };
            let output = text::clean(&text::ends(output, limits::TOOL_RESULT)).trim_end().into();
            self.fact(Fact::ToolResult(ToolResult { id: str_of(id).into(), has_failed, exit_status, output }));
        }
    }

    /// The CLI waits for a reply to this.
    pub fn request(&mut self, id: String, request: Request) {
        if matches!(request, Request::Questions(_)) {
            self.tell_preface(None);
        }
        self.fact(Fact::Requested { id, request });
    }

    fn tell_preface(&mut self, block: Option<&Signal>) {
        let preface = signal::preface(&self.message_text(), block);
        if preface != self.preface {
            self.preface.clone_from(&preface);
            self.fact(Fact::Preface(preface));
        }
    }

    /// A piece of a message that will arrive again whole. It is shown, and not scanned.
    pub fn preview(&mut self, piece: &str) {
        self.previewed = true;
        self.show(piece);
    }

    /// A whole message, or a whole part of one.
    pub fn whole(&mut self, text: &str) {
        if !std::mem::take(&mut self.previewed) {
            self.show(text);
        }
        self.scan(text);
    }

    /// A whole message, with nothing to follow.
    pub fn message(&mut self, text: &str) {
        self.whole(text);
        self.boundary();
    }

    /// A piece of a message that arrives only once.
    pub fn say(&mut self, piece: &str) {
        self.show(piece);
        self.scan(piece);
    }

    fn show(&mut self, piece: &str) {
        match self.facts.last_mut() {
            Some(Fact::Text(text)) => text.push_str(piece),
            _ => self.fact(Fact::Text(piece.into())),
        }
    }

    fn scan(&mut self, piece: &str) {
        if !std::mem::replace(&mut self.in_message, true) {
            self.message.clear();
            self.message_cut = false;
        }
        let end = text::tail(piece, limits::MESSAGE);
        let excess = (self.message.len() + piece.len()).saturating_sub(limits::MESSAGE);
        self.message.drain(..excess.min(self.message.len()));

        // It grows by doubling, but never past the limit.
        let needed = self.message.len() + end.len();
        self.message.reserve_exact(needed.next_power_of_two() - self.message.len());
        self.message.extend(end.as_bytes());
        self.message_cut |= excess > 0;

        let found = self.scanner.push(piece.as_bytes());
        if self.provisional { self.held.extend(found) } else { self.accept(found) }
    }

    /// The current message is complete.
    pub fn boundary(&mut self) {
        let found = self.scanner.finish();
        self.end_message(found);
    }

    /// The current message was cut short.
    pub fn cut(&mut self) {
        let found = self.scanner.abort();
        self.end_message(found);
    }

    fn end_message(&mut self, found: Vec<Reading>) {
        if std::mem::take(&mut self.in_message) && self.message.back() != Some(&b'\n') {
            self.show("\n");
        }
        let held = std::mem::take(&mut self.held);
        self.accept(held);
        self.accept(found);
    }

    /// The CLI takes the current message back, and will send it again.
    pub fn rewind(&mut self) {
        if self.in_message || self.previewed {
            self.notice("The reply was cut off, and starts again.");
        }
        self.scanner = Scanner::default();
        self.held.clear();
        self.in_message = false;
        self.previewed = false;
    }

    /// Forgets pieces that were shown of a message that will not be completed.
    pub fn abandon_preview(&mut self) {
        if std::mem::take(&mut self.previewed) {
            self.notice("The reply was cut off.");
        }
    }

    pub fn malformed(&mut self, reason: &str) {
        self.accept(vec![Err(Malformed { raw: String::new(), reason: reason.into() })]);
    }

    /// A block repeated within a turn counts once.
    pub fn accept(&mut self, found: Vec<Reading>) {
        for reading in found {
            if self.is_repeat(&reading) || self.has_too_many_blocks() {
                continue;
            }
            self.seen.push(reading.clone());

            if self.has_too_many_blocks() {
                let summary = format!("More than the limit of {} blocks in one turn", limits::SIGNALS);
                let outcome = Outcome::failed(Cause::Limit, summary, "");
                self.outcome = Some(outcome.clone());
                self.fact(Fact::Ended(outcome));
                continue;
            }

            if let Ok(signal) = &reading
                && !signal.is_report()
            {
                self.tell_preface(Some(signal));
            }
            self.fact(Fact::Read(reading));
        }
    }

    fn is_repeat(&self, reading: &Reading) -> bool {
        let repeats = |seen: &Reading| matches!((seen, reading), (Ok(a), Ok(b)) if a.repeats(b)) || seen == reading;
        // Of several reports the last one stands, so one that comes back after another is news.
        let is_report = |reading: &Reading| reading.as_ref().is_ok_and(|signal| signal.is_report());
        if is_report(reading) {
            self.seen.iter().rfind(|seen| is_report(seen)).is_some_and(repeats)
        } else {
            self.seen.iter().any(repeats)
        }
    }

    fn has_too_many_blocks(&self) -> bool {
        self.seen.len() > limits::SIGNALS
    }

    /// The CLI is trying a model call again. The turn ends here if that is not worth waiting for.
    pub fn retrying(&mut self, attempt: i64, status: i64, message: &str) {
        if let Some(outcome) = failure::of_retry(attempt, status, message) {
            self.end(outcome);
        }
    }

    pub fn end(&mut self, outcome: Outcome) {
        if outcome == Outcome::Completed {
            self.boundary()
        } else {
            self.cut()
        }
        if !self.has_too_many_blocks() {
            self.outcome = Some(outcome.clone());
            self.fact(Fact::Ended(outcome));
        }
    }

    /// Only a live session has a use for their names.
    pub fn commands<'a>(&mut self, names: impl Iterator<Item = &'a Value>) {
        if !self.is_listening {
            self.fact(Fact::Commands(names.filter_map(Value::as_str).map(String::from).collect()));
        }
    }

    pub fn last_message(&self) -> String {
        let lead = if self.message_cut { "(Only the end is shown; the logs have all of it.)\n" } else { "" };
        format!("{lead}{}", self.message_text().trim())
    }

    fn message_text(&self) -> String {
        let bytes: Vec<u8> = self.message.iter().copied().skip_while(|byte| is_continuation(*byte)).collect();
        text::clean(&String::from_utf8_lossy(&bytes)).into()
    }
}

/// Whether a byte of UTF-8 lies inside a character.
fn is_continuation(byte: u8) -> bool {
    byte & 0xc0 == 0x80
}

/// The questions of a CLI's own question tool. The CLIs agree on most of the shape.
pub fn questions(list: &Value) -> Vec<Question> {
    let question = |(index, item): (usize, &Value)| {
        let options = list_of(&item["options"]);
        let described = options.iter().filter(|option| option["description"].is_string());
        let notes: Vec<_> = described
            .map(|option| format!("{}: {}", str_of(&option["label"]), str_of(&option["description"])))
            .collect();
        Question {
            question_id: item["id"].as_str().map_or_else(|| format!("Q{}", index + 1), String::from),
            text: item["question"].as_str().unwrap_or(str_of(&item["title"])).into(),
            context: if notes.is_empty() { None } else { Some(notes.join("\n")) },
            options: options.iter().map(|option| option.as_str().unwrap_or(str_of(&option["label"])).into()).collect(),
            ..Question::default()
        }
    };
    list_of(list).iter().enumerate().map(question).collect()
}

/// An edit as a unified diff.
pub fn diff(old: &str, new: &str) -> String {
    let lines = InternedInput::new(old, new);
    let mut diff = Diff::compute(Algorithm::Myers, &lines);
    diff.postprocess_lines(&lines);
    diff.unified_diff(&BasicLineDiffPrinter(&lines.interner), UnifiedDiffConfig::default(), &lines).to_string()
}

/// The argument of a tool call that says most about it.
pub fn target(input: &Value) -> &str {
    let names = [
        "command",
        "cmd",
        "file_path",
        "filePath",
        "absolute_path",
        "notebook_path",
        "pattern",
        "path",
        "dir_path",
        "url",
        "query",
        "description",
    ];
    names.iter().find_map(|name| input[name].as_str()).unwrap_or_default()
}

//! An agent's output as lines to read, cleaned of control sequences.

use crate::pure::domain::Outcome;
use crate::pure::harness::{Fact, ToolResult};
use crate::pure::text;

#[derive(Clone, Debug, PartialEq)]
pub enum Entry {
    /// What the task was given to do.
    Prompt(String),
    /// A line of the reply.
    Text(String),
    Tool {
        id: String,
        line: String,
    },
    ToolResult(ToolResult),
    Notice(String),
    /// The start of a turn.
    Turn(String),
    /// A decision or message of the human's, whole.
    Decision(String),
    /// The start or end of a check, or of `setup`.
    Check(String),
    CheckOutput(String),
}

/// Gathers pieces of text into lines.
#[derive(Default)]
pub struct Lines {
    partial: String,
    pub entries: Vec<Entry>,
}

/// A longer line is shown in pieces of this many bytes.
pub const PIECE: usize = 8 << 10;

impl Lines {
    pub fn fact(&mut self, fact: &Fact) {
        match fact {
            Fact::Text(piece) => self.text(piece),
            Fact::Tool { id, line } => self.add(Entry::Tool { id: id.clone(), line: line.clone() }),
            // It may come while a line of the reply is being written.
            Fact::ToolResult(result) => self.entries.push(Entry::ToolResult(result.clone())),
            Fact::Notice(line) => self.add(Entry::Notice(line.clone())),
            Fact::Prompt(words) => self.add(Entry::Prompt(text::clean(words).trim().into())),
            Fact::Skipped(line) => self.add(Entry::Notice(format!("A line could not be decoded: {line}"))),
            Fact::Ended(Outcome::Failed { summary, .. }) => self.add(Entry::Notice(text::one_line(summary, 300))),
            Fact::Ended(_) => self.flush(),
            _ => {}
        }
    }

    pub fn add(&mut self, entry: Entry) {
        self.flush();
        self.entries.push(entry);
    }

    /// The line that is still being written.
    pub fn partial(&self) -> String {
        text::clean(&self.partial).into()
    }

    pub fn flush(&mut self) {
        if !self.partial.is_empty() {
            self.end_line();
        }
    }

    fn text(&mut self, piece: &str) {
        for mut part in piece.split_inclusive('\n') {
            while self.partial.len() + part.len() > PIECE {
                let head = text::head(part, PIECE - self.partial.len());
                self.partial.push_str(head);
                self.end_line();
                part = &part[head.len()..];
            }
            self.partial.push_str(part);
            if part.ends_with('\n') {
                self.end_line();
            }
        }
    }

    fn end_line(&mut self) {
        self.entries.push(Entry::Text(text::clean(self.partial.trim_end()).into()));
        self.partial.clear();
    }
}

/// How many lines from each end of a tool's result are printed.
const RESULT_ENDS: usize = 10;

fn write_result(f: &mut std::fmt::Formatter, result: &ToolResult) -> std::fmt::Result {
    write!(f, "  {} {}", result.mark(), result.outcome())?;
    let count = result.output.lines().count();
    let middle = RESULT_ENDS..count.saturating_sub(RESULT_ENDS);
    for (index, line) in result.output.lines().enumerate() {
        if !middle.contains(&index) {
            write!(f, "\n  │ {line}")?;
        } else if index == middle.start {
            write!(f, "\n  │ ({} in `logs --json`)", text::count(middle.len(), "more line"))?;
        }
    }
    Ok(())
}

impl std::fmt::Display for Entry {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Entry::Text(line) => write!(f, "{line}"),
            Entry::Tool { line, .. } => write!(f, "▸ {line}"),
            Entry::ToolResult(result) => write_result(f, result),
            Entry::Notice(line) => write!(f, "! {line}"),
            Entry::Turn(line) => write!(f, "── {line}"),
            Entry::Prompt(words) | Entry::Decision(words) => write!(f, "» {}", words.replace('\n', "\n» ")),
            Entry::Check(line) => write!(f, "$ {line}"),
            Entry::CheckOutput(line) => write!(f, "  {line}"),
        }
    }
}

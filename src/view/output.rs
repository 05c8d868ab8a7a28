//! An agent's output as lines to read, cleaned of control sequences.

use crate::harness::Fact;
use crate::text;

#[derive(Clone, Debug, PartialEq)]
pub enum Entry {
    /// A line of the reply. `code` inside a fence or a block, where Markdown does not apply.
    Text {
        line: Box<str>,
        code: bool,
    },
    Tool(String),
    Notice(String),
    /// The start of a turn.
    Turn(String),
    Decision(String),
    /// The start or end of a check, or of `setup`.
    Check(String),
    CheckOutput(String),
}

/// Gathers pieces of text into lines.
#[derive(Default)]
pub struct Lines {
    partial: String,
    in_code: bool,
    pub entries: Vec<Entry>,
}

/// A longer line is shown in pieces of this many bytes.
const PIECE: usize = 8 << 10;

impl Lines {
    pub fn fact(&mut self, fact: &Fact) {
        match fact {
            Fact::Text(piece) => self.text(piece),
            Fact::Tool(line) => self.add(Entry::Tool(line.clone())),
            Fact::Notice(line) => self.add(Entry::Notice(line.clone())),
            Fact::Ended(crate::domain::Outcome::Failed { summary, .. }) => {
                self.add(Entry::Notice(text::one_line(summary, 300)))
            }
            Fact::Ended(_) => self.flush(),
            _ => {}
        }
    }

    pub fn add(&mut self, entry: Entry) {
        self.flush();
        self.in_code = false;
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
        let entry = Entry::text(&self.partial, &mut self.in_code);
        self.entries.push(entry);
        self.partial.clear();
    }
}

impl Entry {
    /// One line of a message, given whether the lines before it left a fence or a block open.
    pub fn text(line: &str, in_code: &mut bool) -> Entry {
        let line = text::clean(line.trim_end());
        let start = line.trim_start();
        let is_marker = start.starts_with('[')
            && start.ends_with(']')
            && start.contains('_')
            && !start.contains(char::is_lowercase);
        let before = *in_code;
        *in_code = if is_marker { !start.contains("[/") } else { before ^ start.starts_with("```") };
        Entry::Text { line: line.into(), code: before || *in_code || is_marker }
    }
}

impl std::fmt::Display for Entry {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Entry::Text { line, .. } => write!(f, "{line}"),
            Entry::Tool(line) => write!(f, "▸ {line}"),
            Entry::Notice(line) => write!(f, "! {line}"),
            Entry::Turn(line) => write!(f, "── {line}"),
            Entry::Decision(line) => write!(f, "» {line}"),
            Entry::Check(line) => write!(f, "$ {line}"),
            Entry::CheckOutput(line) => write!(f, "  {line}"),
        }
    }
}

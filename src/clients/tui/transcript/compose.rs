//! Turns a transcript's beats into items. It runs beside the reader, so that a long history never holds up a key.

use regex::Regex;

use super::item::{FoldContent, Item};
use crate::clients::replay::Beat;
use crate::clients::tui::widgets::markdown::Splitter;
use crate::clients::tui::widgets::page::PageItem;
use crate::clients::tui::widgets::theme::{ACCENT, DIM, WARN};
use crate::pure::harness::{Fact, ToolResult};
use crate::pure::signal::{Divider, Piece};
use crate::pure::text;
use crate::pure::view::{Entry, Lines, PIECE};

/// What is new since the last one.
#[derive(Default)]
pub struct Batch {
    /// With one, it replaces all that came before.
    pub opening: Option<Opening>,
    pub additions: Vec<Addition>,
    /// What is still being written. The next batch replaces it.
    pub unfinished: Option<Item>,
}

pub enum Addition {
    Item(Item),
    /// For a call that came earlier.
    ToolResult(Box<ToolResult>),
    /// The part of the transcript with this number begins.
    Part(u64),
}

/// Where in the transcript a batch is.
#[derive(Clone, Copy)]
pub struct Opening {
    pub first_part: u64,
    /// `None` if it goes on to the end.
    pub next_part: Option<u64>,
    pub arrival: Arrival,
}

/// What of it the human is to see first.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Arrival {
    Top,
    Bottom,
    Match,
}

impl Batch {
    pub fn has_match(&self, query: &Regex) -> bool {
        self.additions.iter().any(|addition| match addition {
            Addition::Item(item) => query.is_match(&item.plain()),
            Addition::ToolResult(result) => query.is_match(&result.output),
            Addition::Part(_) => false,
        })
    }
}

#[derive(Default)]
pub struct Composer {
    lines: Lines,
    divider: Divider,
    splitter: Splitter,
    additions: Vec<Addition>,
}

impl Composer {
    pub fn beat(&mut self, beat: &Beat) {
        beat.show(&mut self.lines);
        for entry in std::mem::take(&mut self.lines.entries) {
            self.entry(entry);
        }
        if let Beat::Fact(Fact::Ended(_)) = beat {
            self.end_message();
        }
    }

    pub fn entry(&mut self, entry: Entry) {
        if matches!(entry, Entry::Tool { .. } | Entry::Turn(_)) {
            self.end_message();
        }
        match entry {
            Entry::Text(line) => {
                let pieces = self.divider.line(line);
                self.add_pieces(pieces);
            }
            Entry::Prompt(words) | Entry::Decision(words) => {
                for line in text::clean(&words).lines() {
                    self.human(line);
                }
            }
            Entry::Tool { id, line } => self.add(Item::fold(FoldContent::Tool { id, line, result: None })),
            Entry::ToolResult(result) => self.additions.push(Addition::ToolResult(result.into())),
            Entry::Notice(_) => self.add(Item::Note(entry.to_string(), WARN)),
            Entry::Check(_) => self.add(Item::Note(entry.to_string(), ACCENT)),
            Entry::Turn(_) | Entry::CheckOutput(_) => self.add(Item::Note(entry.to_string(), DIM)),
        }
    }

    pub fn begin_part(&mut self, number: u64) {
        self.additions.push(Addition::Part(number));
    }

    pub fn take_batch(&mut self) -> Batch {
        Batch { opening: None, additions: std::mem::take(&mut self.additions), unfinished: self.unfinished() }
    }

    fn unfinished(&self) -> Option<Item> {
        if self.divider.is_in_block() {
            return Some(Item::Note("▸ writing a block…".into(), DIM));
        }
        // A copy reads the line, since it will be read again when it is whole.
        let mut splitter = self.splitter;
        let line = self.lines.partial();
        if line.is_empty() { None } else { splitter.line(line).map(Item::Prose) }
    }

    fn end_message(&mut self) {
        let pieces = self.divider.finish();
        self.add_pieces(pieces);
        self.splitter = Splitter::default();
    }

    fn add_pieces(&mut self, pieces: Vec<Piece>) {
        for piece in pieces {
            let item = match piece {
                Piece::Prose(line) => self.splitter.line(line).map(Item::Prose),
                Piece::Block(reading) => Some(Item::fold(FoldContent::Block(reading))),
            };
            if let Some(item) = item {
                self.add(item);
            }
        }
    }

    fn human(&mut self, mut line: &str) {
        while line.len() > PIECE {
            let head = text::head(line, PIECE);
            self.add(Item::Human(head.into()));
            line = &line[head.len()..];
        }
        self.add(Item::Human(line.into()));
    }

    fn add(&mut self, item: Item) {
        self.additions.push(Addition::Item(item));
    }
}

//! Markdown, read a line at a time, so that a reply can be drawn while it is being written.

use ratatui::style::Style;
use ratatui::text::{Line, Span};

use super::inline::inline;
use super::theme::{ACCENT, BAD, DIM, GOOD};
use super::{table, wrap};
use crate::pure::signal::Fence;

/// A table is laid out whole, so a longer one is cut into several.
const TABLE_BYTES: usize = 16 << 10;

#[derive(Clone, Debug, PartialEq)]
pub enum Block {
    Line(String),
    /// A line inside a fence.
    Code(String),
    Diff(String),
    /// Lines that begin with a bar.
    Table(String),
}

/// Knows whether a fence is open.
#[derive(Clone, Copy, Default)]
pub struct Splitter {
    fence: Option<Fence>,
}

impl Splitter {
    /// A fence's own line gives nothing.
    pub fn line(&mut self, line: String) -> Option<Block> {
        match (self.fence, Fence::of(&line)) {
            (None, Some(fence)) => self.fence = Some(fence),
            (Some(open), Some(fence)) if fence.closes(open) => self.fence = None,
            (Some(open), _) if open.diff => return Some(Block::Diff(line)),
            (Some(_), _) => return Some(Block::Code(line)),
            (None, None) if line.trim_start().starts_with('|') => return Some(Block::Table(line)),
            (None, None) => return Some(Block::Line(line)),
        }
        None
    }
}

impl Block {
    pub fn source(&self) -> &str {
        let (Block::Line(source) | Block::Code(source) | Block::Diff(source) | Block::Table(source)) = self;
        source
    }

    /// Takes in the block that follows, if that continues it. Says whether it did.
    pub fn absorb(&mut self, next: &Block) -> bool {
        match (self, next) {
            (Block::Table(rows), Block::Table(row)) if rows.len() < TABLE_BYTES => {
                rows.push('\n');
                rows.push_str(row);
                true
            }
            _ => false,
        }
    }

    pub fn rows(&self, width: usize) -> Vec<Line<'static>> {
        let fenced = |line| wrap::barred(&Span::styled("│ ", DIM), wrap::code(line, width.saturating_sub(2)));
        match self {
            Block::Line(line) => wrap::words(inline(line), width),
            Block::Code(line) => fenced(line.clone().into()),
            Block::Diff(line) => fenced(diff_line(line)),
            Block::Table(source) => table::rows(source, width)
                .unwrap_or_else(|| source.lines().flat_map(|line| wrap::words(inline(line), width)).collect()),
        }
    }
}

/// A whole message.
pub fn rows(message: &str, width: usize) -> Vec<Line<'static>> {
    let mut splitter = Splitter::default();
    let mut blocks = Vec::<Block>::new();
    for block in message.lines().filter_map(|line| splitter.line(line.into())) {
        if !blocks.last_mut().is_some_and(|last| last.absorb(&block)) {
            blocks.push(block);
        }
    }
    blocks.iter().flat_map(|block| block.rows(width)).collect()
}

pub fn diff_line(line: &str) -> Line<'static> {
    let style = match line.as_bytes() {
        [b'@', b'@', ..] => ACCENT,
        [b'+', ..] => GOOD,
        [b'-', ..] => BAD,
        _ => Style::new(),
    };
    Span::styled(line.to_owned(), style).into()
}

//! The line state machine that finds blocks. Linear in the text, however it is cut into pieces.

use std::sync::LazyLock;

use memchr::memmem::Finder;
use memchr::{memchr, memchr2_iter, memrchr};
use regex::bytes::Regex;

use super::line::Line;
use super::marker::{self, Fence, Marker};
use super::model::{Kind, Malformed, Reading};
use super::{fields, read};
use crate::pure::{limits, text};

/// Every block of a whole text.
pub fn scan(text: &str) -> Vec<Reading> {
    let mut scanner = Scanner::default();
    let mut found = scanner.push(text.as_bytes());
    found.extend(scanner.finish());
    found
}

/// The signal whose fields are those of a JSON object, read by the same rules as a written block.
pub fn from_json(kind: Kind, fields: &serde_json::Value) -> Reading {
    let raw = format!("[{kind}]\n{fields:#}\n[/{kind}]");
    match scan(&raw).pop() {
        Some(reading) => reading,
        None => Err(Malformed { raw, reason: "it holds only placeholders".into() }),
    }
}

/// Outside a block only lines that match can change the state, so all others are skipped unread.
static NOTABLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i-u)\[[ \t]*/?[ \t]*(?:clarif|stop|deleg|complet)|\x1b|```|~~~|@@ -").expect("valid")
});

static FENCES_AND_HUNKS: LazyLock<[Finder; 3]> = LazyLock::new(|| ["```", "~~~", "@@ -"].map(Finder::new));

/// Where [`NOTABLE`] may match, in order. That finds the same far more slowly in text that is full of brackets.
fn candidates(text: &[u8]) -> Vec<usize> {
    let may_begin_marker = |at: &usize| match text.get(at + 1..at + 3) {
        Some(&[first, second]) if text[*at] == b'[' => {
            let start = [first.to_ascii_lowercase(), second.to_ascii_lowercase()];
            matches!(&start, [b' ' | b'\t' | b'/', _] | b"cl" | b"co" | b"de" | b"st")
        }
        _ => true,
    };
    let mut places: Vec<_> = memchr2_iter(b'[', 0x1b, text).filter(may_begin_marker).collect();
    for sign in FENCES_AND_HUNKS.iter() {
        places.extend(sign.find_iter(text));
    }
    places.sort_unstable();
    places
}

#[derive(Default)]
pub struct Scanner {
    /// The start of a line whose end has not arrived.
    partial: Vec<u8>,
    block: Option<Block>,
    fence: Option<Fence>,
    in_hunk: bool,
    /// An oversized block was reported, so its closer is no news.
    expects_closer: bool,
    found: Vec<Reading>,
}

/// How sure the opener made us that a block follows.
#[derive(Clone, Copy, PartialEq)]
enum Start {
    /// Alone on its line.
    Plain,
    /// As an item of a list, which may be a legend: it needs fields or a closer.
    Listed,
    /// With a sentence on its line: it needs fields and a closer.
    InProse,
}

struct Block {
    kind: Kind,
    start: Start,
    quotes: usize,
    raw: String,
    raw_lines: usize,
    body: Vec<Line>,
    /// The indentation of the first field.
    margin: Option<usize>,
    /// Lines indented past this belong to a `|` or `>` value.
    literal: Option<usize>,
    fence: Option<InnerFence>,
    /// A block quoted inside a value is open.
    nested: bool,
}

/// A fence opened inside a block.
#[derive(Clone, Copy)]
struct InnerFence {
    opener: Fence,
    /// It only wraps the fields, and is no part of a value.
    wraps_fields: bool,
}

impl Scanner {
    /// Takes the next piece of text and returns the blocks that it completes.
    pub fn push(&mut self, mut bytes: &[u8]) -> Vec<Reading> {
        let length = bytes.len();
        let mut candidates = candidates(bytes).into_iter();
        while !bytes.is_empty() {
            if self.partial.is_empty() && !self.reads_every_line() {
                let read = length - bytes.len();
                let skippable = candidates.find(|at| *at >= read).unwrap_or(length) - read;
                bytes = &bytes[memrchr(b'\n', &bytes[..skippable]).map_or(0, |end| end + 1)..];
            }

            let end = memchr(b'\n', bytes);
            let room = limits::BLOCK + 1 - self.partial.len();
            self.partial.extend_from_slice(&bytes[..end.unwrap_or(bytes.len()).min(room)]);
            let Some(end) = end else { break };
            self.end_line();
            bytes = &bytes[end + 1..];
        }
        std::mem::take(&mut self.found)
    }

    /// Ends the text, and with it any open block. The scanner is then ready for another text.
    pub fn finish(&mut self) -> Vec<Reading> {
        self.end_line();
        self.close(false);
        std::mem::take(self).found
    }

    /// Ends a text that was cut short. An open block is not trusted, since its end might have changed its meaning.
    pub fn abort(&mut self) -> Vec<Reading> {
        self.end_line();
        if let Some(block) = self.block.take()
            && block.start == Start::Plain
        {
            self.reject(block.raw, "the reply was cut off inside this block");
        }
        std::mem::take(self).found
    }

    pub(super) fn lines_in_open_block(&self) -> usize {
        self.block.as_ref().map_or(0, |block| block.raw_lines)
    }

    fn reads_every_line(&self) -> bool {
        self.block.is_some() || self.in_hunk
    }

    fn end_line(&mut self) {
        let mut bytes = std::mem::take(&mut self.partial);
        if self.reads_every_line() || NOTABLE.is_match(&bytes) {
            let line = text::lossy(&bytes);
            let line = text::clean(&line);
            if let Some(unused) = self.inside(line.trim_end()) {
                self.outside(unused);
            }
            self.check_size(bytes.len());
        }
        bytes.clear();
        self.partial = bytes;
    }

    fn outside(&mut self, line: &str) {
        let diff_line = line.starts_with([' ', '+', '-', '\\']);
        self.in_hunk = line.starts_with("@@ -") || (self.in_hunk && diff_line);
        if let Some(fence) = Fence::of(line) {
            match self.fence {
                None => self.fence = Some(fence),
                Some(open) if fence.closes(open) => self.fence = None,
                Some(_) => {}
            }
            return;
        }
        let in_fenced_diff = diff_line && self.fence.is_some_and(|fence| fence.diff);
        if self.in_hunk || in_fenced_diff {
            return;
        }

        match (marker::leading(line), marker::trailing(line)) {
            (Some((Marker::Closer, "")), _) if self.expects_closer => self.expects_closer = false,
            (Some((Marker::Closer, "")), _) => {
                self.reject(line.into(), "a closing marker with no opening marker before it")
            }
            (Some((Marker::Opener(kind), rest)), end) => self.open_with(kind, line, rest, end),
            (_, Some((before, Marker::Opener(kind)))) if !before.ends_with(['+', '-']) || before.len() > 1 => {
                self.open(kind, Start::InProse, line);
            }
            _ => {}
        }
    }

    /// An opener starts the line, and `rest` follows it.
    fn open_with(&mut self, kind: Kind, line: &str, rest: &str, end: Option<(&str, Marker)>) {
        let closed = matches!(end, Some((_, Marker::Closer)));
        let inline = if closed && let Some((inline, _)) = marker::trailing(rest) { inline } else { rest };
        let has_fields = fields::starts_body(inline, kind);
        let worded = inline.split_whitespace().count() > 2 && !line.contains("]`");
        let is_whole_block = closed && (inline.is_empty() || worded);
        let start = if has_fields || is_whole_block {
            Start::Plain
        } else if !rest.is_empty() {
            Start::InProse
        } else if marker::bullet(line.trim_start()).is_ok() {
            Start::Listed
        } else {
            Start::Plain
        };

        let block = self.open(kind, start, line);
        if has_fields {
            for field in fields::split_inline(inline, kind, closed) {
                block.add(Line { indent: Line::new(line).indent, text: field.into() });
            }
        }
        if closed && start == Start::Plain {
            self.close(true);
        }
    }

    fn open(&mut self, kind: Kind, start: Start, line: &str) -> &mut Block {
        self.expects_closer = false;
        self.block.insert(Block {
            kind,
            start,
            quotes: marker::quote_depth(line),
            raw: line.into(),
            raw_lines: 1,
            body: Vec::new(),
            margin: None,
            literal: None,
            fence: None,
            nested: false,
        })
    }

    /// Gives a line to the open block, and returns whatever of it lies outside.
    fn inside<'a>(&mut self, raw: &'a str) -> Option<&'a str> {
        let Some(block) = &mut self.block else { return Some(raw) };
        let line = Line::new(marker::unquoted(raw, block.quotes));
        if line.text.is_empty() || block.literal.is_some_and(|key| line.indent > key) {
            block.push_raw(raw);
            block.body.push(line);
            return None;
        }

        if let Some(fence) = Fence::of(&line.text) {
            if block.fence.is_none() && self.fence.is_some_and(|outer| fence.closes(outer)) {
                self.close(false);
                return Some(raw);
            }
            block.push_raw(raw);
            block.toggle_fence(fence, line);
            return None;
        }

        let deeper = block.margin.is_some_and(|margin| line.indent > margin);
        let in_code = block.fence.is_some_and(|fence| !fence.wraps_fields);
        let is_tentative = block.start != Start::Plain && block.margin.is_none();
        match marker::leading(raw) {
            Some((Marker::Closer, _)) if block.nested && (deeper || in_code) => block.nested = false,
            Some((Marker::Closer, rest)) if rest.is_empty() || !deeper => {
                block.push_raw(raw);
                self.close(true);
                let opens_another = matches!(marker::leading(rest), Some((Marker::Opener(_), _)));
                return opens_another.then_some(rest);
            }
            Some((Marker::Opener(_), "")) if in_code || (deeper && block.mid_value()) => block.nested = true,
            Some((Marker::Opener(kind), rest)) if rest.is_empty() || (!deeper && fields::starts_body(rest, kind)) => {
                self.close(false);
                return Some(raw);
            }
            _ if is_tentative && !fields::starts_field(&line.text, block.kind) => {
                self.block = None;
                return Some(raw);
            }
            _ => {}
        }
        block.push_raw(raw);
        block.add(line);
        None
    }

    fn check_size(&mut self, line: usize) {
        let Some(block) = self.block.take_if(|block| block.raw.len().max(line) > limits::BLOCK) else { return };
        if block.start != Start::InProse {
            self.expects_closer = true;
            self.reject_oversized(&block);
        }
    }

    fn close(&mut self, by_closer: bool) {
        let Some(mut block) = self.block.take() else { return };
        let closed = by_closer || block.cut_at_inline_closer();
        if !closed {
            block.cut_sign_off();
        }
        let counts = match block.start {
            Start::Plain => true,
            Start::Listed => closed || block.margin.is_some(),
            Start::InProse => closed && block.margin.is_some(),
        };
        if !counts {
            return;
        }

        if block.raw.len() > limits::BLOCK {
            self.reject_oversized(&block);
        } else if let Some(reading) = read::block(block.kind, block.body, block.raw.trim_end()) {
            self.found.push(reading);
        }
    }

    fn reject_oversized(&mut self, block: &Block) {
        self.reject(text::head(&block.raw, 4096).into(), "the block is larger than the limit of 256 KiB");
    }

    fn reject(&mut self, raw: String, reason: &str) {
        self.found.push(Err(Malformed { raw, reason: reason.into() }));
    }
}

impl Block {
    fn push_raw(&mut self, raw: &str) {
        self.raw.push('\n');
        self.raw.push_str(raw);
        self.raw_lines += 1;
    }

    fn add(&mut self, line: Line) {
        self.margin.get_or_insert(line.indent);
        self.literal = fields::opens_literal(&line.text).then_some(line.indent);
        self.body.push(line);
    }

    fn mid_value(&self) -> bool {
        self.body.last().is_some_and(|line| !line.text.is_empty())
    }

    fn toggle_fence(&mut self, fence: Fence, line: Line) {
        let open = self.fence.unwrap_or(InnerFence { opener: fence, wraps_fields: self.margin.is_none() });
        let closes = self.fence.is_some() && fence.closes(open.opener);
        self.fence = if closes { None } else { Some(open) };
        self.literal = None;
        self.body.push(if open.wraps_fields { Line::default() } else { line });
    }

    /// With no closer on a line of its own, the last one that ends a value was meant as the closer.
    fn cut_at_inline_closer(&mut self) -> bool {
        let cut = self.body.iter().enumerate().rev().find_map(|(index, line)| match marker::trailing(&line.text) {
            Some((before, Marker::Closer)) => Some((index, before.len())),
            _ => None,
        });
        let Some((index, length)) = cut else { return false };
        let margin = self.margin.unwrap_or_default();
        let is_field = |line: &Line| line.indent <= margin && fields::starts_body(&line.text, self.kind);
        if self.body[index + 1..].iter().any(is_field) {
            return false;
        }

        self.body.truncate(index + 1);
        self.body[index].text.truncate(length);
        true
    }

    /// With no closer at all, a paragraph of prose after the fields is no part of the last one.
    fn cut_sign_off(&mut self) {
        let margin = self.margin.unwrap_or_default();
        let is_prose = |line: &Line| {
            !line.text.is_empty()
                && line.indent <= margin
                && !fields::starts_field(&line.text, self.kind)
                && marker::bullet(&line.text).is_err()
        };
        let first = self.body.iter().position(|line| !line.text.is_empty()).unwrap_or_default();
        if let Some(gap) = self.body[first..].windows(2).position(|pair| pair[0].text.is_empty() && is_prose(&pair[1]))
        {
            self.body.truncate(first + gap);
        }
    }
}

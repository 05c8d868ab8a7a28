//! Tells a reply's prose from its blocks, so that people need not read what is written for the parser.

use super::model::{Reading, Signal};
use super::scan::Scanner;
use crate::pure::{limits, text};

#[derive(Debug, PartialEq)]
pub enum Piece {
    /// One line.
    Prose(String),
    Block(Reading),
}

/// Takes a reply line by line. It holds back the lines that may belong to a block until that is known.
#[derive(Default)]
pub struct Divider {
    scanner: Scanner,
    held: Vec<String>,
}

impl Divider {
    pub fn line(&mut self, line: String) -> Vec<Piece> {
        let mut found = self.scanner.push(line.as_bytes());
        found.extend(self.scanner.push(b"\n"));
        self.held.push(line);
        self.release(found)
    }

    /// Ends the reply, and with it any open block.
    pub fn finish(&mut self) -> Vec<Piece> {
        let found = self.scanner.finish();
        self.release(found)
    }

    pub fn is_in_block(&self) -> bool {
        !self.held.is_empty()
    }

    fn release(&mut self, found: Vec<Reading>) -> Vec<Piece> {
        let decided = self.held.len().saturating_sub(self.scanner.lines_in_open_block());
        let raw_lines = |reading: &Reading| match reading {
            Ok(signal) => signal.raw.lines().count(),
            Err(block) => block.raw.lines().count(),
        };
        let in_blocks = found.iter().map(raw_lines).sum();
        let after_blocks = self.held.drain(..decided).skip(in_blocks).map(Piece::Prose);
        found.into_iter().map(Piece::Block).chain(after_blocks).collect()
    }
}

fn pieces(reply: &str) -> Vec<Piece> {
    let mut divider = Divider::default();
    let mut pieces: Vec<_> = reply.lines().flat_map(|line| divider.line(line.into())).collect();
    pieces.extend(divider.finish());
    pieces
}

fn prose_of(pieces: impl Iterator<Item = Piece>) -> String {
    let lines = pieces.filter_map(|piece| if let Piece::Prose(line) = piece { Some(line + "\n") } else { None });
    lines.collect::<String>().trim().into()
}

/// A reply without its blocks.
pub fn prose(reply: &str) -> String {
    prose_of(pieces(reply).into_iter())
}

/// The end of the prose that comes before this block, or of all the prose.
pub fn preface(reply: &str, block: Option<&Signal>) -> String {
    let is_block = |piece: &Piece| matches!(piece, Piece::Block(Ok(signal)) if Some(signal) == block);
    let prose = prose_of(pieces(reply).into_iter().take_while(|piece| !is_block(piece)));
    text::tail(&prose, limits::PREFACE).into()
}

#[test]
fn prose_is_whatever_is_no_block() {
    let block = "[STOP_WORK]\ndetails: It is down\n[/STOP_WORK]";
    for (reply, expected) in [
        (format!("Before\n\n{block}\nAfter"), "Before\n\nAfter"),
        (format!("{block}\n{block}"), ""),
        ("Before\n[STOP_WORK]\ndetails: It never ends".into(), "Before"),
        ("Write [STOP_WORK]\nwhen stuck.".into(), "Write [STOP_WORK]\nwhen stuck."),
        (format!("- [DELEGATE_WORK]\nis for later\n{block}"), "- [DELEGATE_WORK]\nis for later"),
    ] {
        assert_eq!(prose(&reply), expected, "{reply}");
    }
    let signal = super::scan(block).remove(0).unwrap();
    assert_eq!(preface(&format!("Before\n{block}\nAfter"), Some(&signal)), "Before");
}

//! A CLI's bare output, or any text, as people saved it.

use std::borrow::Cow;
use std::io::{self, Read};
use std::path::Path;

use serde_json::Value;

use crate::domain::Outcome;
use crate::harness::Format;
use crate::limits;
use crate::store::transcript::{Closing, Frame, Opening, Tag};
use crate::text::Transcoder;

const PIECE: u64 = 256 << 10;

/// A stream as pieces of UTF-8, whichever Unicode encoding and line ends it has.
pub struct Pieces<R> {
    reader: R,
    transcoder: Transcoder,
    peeked: Option<Vec<u8>>,
    /// Whether its lines end in a lone CR, as the first piece with a line break shows.
    ends_in_cr: Option<bool>,
    ended: bool,
}

impl<R: Read> Pieces<R> {
    pub fn new(reader: R) -> Pieces<R> {
        Pieces { reader, transcoder: Transcoder::default(), peeked: None, ends_in_cr: None, ended: false }
    }

    pub fn peek(&mut self) -> io::Result<&[u8]> {
        let piece = self.next().transpose()?.unwrap_or_default();
        Ok(self.peeked.insert(piece))
    }

    /// Gives each event a line of its own if they are in one JSON array, as `claude --output-format json` has them.
    fn unwrap_array(&mut self) -> io::Result<()> {
        if self.peek()?.iter().filter(|byte| !byte.is_ascii_whitespace()).take(3).eq(b"[{\"") {
            let start = self.by_ref().take(limits::LINE / PIECE as usize).collect::<io::Result<Vec<_>>>()?.concat();
            let lines =
                |events: Vec<Value>| events.iter().flat_map(|event| format!("{event}\n").into_bytes()).collect();
            let events = serde_json::from_slice(&start).map(lines).ok();
            self.peeked = Some(events.filter(|lines: &Vec<u8>| Format::detect(lines) != Format::Text).unwrap_or(start));
        }
        Ok(())
    }
}

impl<R: Read> Iterator for Pieces<R> {
    type Item = io::Result<Vec<u8>>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.peeked.is_some() || self.ended {
            return self.peeked.take().map(Ok);
        }
        let mut bytes = Vec::with_capacity(PIECE as usize);
        let read = self.reader.by_ref().take(PIECE).read_to_end(&mut bytes);
        self.ended = bytes.is_empty() || read.is_err();
        let mut piece = match self.transcoder.convert(&bytes) {
            Cow::Borrowed(same) if same.len() == bytes.len() => bytes,
            converted => converted.into_owned(),
        };
        if self.ends_in_cr.is_none() && memchr::memchr2(b'\r', b'\n', &piece).is_some() {
            self.ends_in_cr = Some(!piece.contains(&b'\n'));
        }
        if self.ends_in_cr == Some(true) {
            piece.iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
        }
        Some(read.map(|_| piece))
    }
}

/// The log as the frames of one turn. It has no timing, and only plain text is known to have ended well.
pub fn frames<R: Read>(
    mut pieces: Pieces<R>,
    path: &Path,
) -> io::Result<impl Iterator<Item = io::Result<Frame>> + use<R>> {
    pieces.unwrap_array()?;
    let format = Format::detect(pieces.peek()?);
    let frame = |tag, bytes| Frame { tag, millis: 0, bytes };
    let opening = Opening {
        task: None,
        turn: 1,
        agent: format.to_string().into(),
        title: path.file_name().unwrap_or_default().to_string_lossy().into(),
        format,
    };
    let closing = serde_json::to_vec(&Closing { exit: Some(0), outcome: Outcome::Completed, version: None })?;
    let (first, last) =
        (frame(Tag::Turn, serde_json::to_vec(&opening)?), (format == Format::Text).then(|| frame(Tag::End, closing)));
    Ok([Ok(first)].into_iter().chain(pieces.map(move |piece| Ok(frame(Tag::Out, piece?)))).chain(last.map(Ok)))
}

//! A log that a CLI wrote without bgsup, or any text, as the frames of a transcript.

use std::io::{self, Read};
use std::iter;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde::de::IgnoredAny;

use super::pieces::Pieces;
use super::records::Records;
use crate::pure::domain::{Cause, Outcome, Usd};
use crate::pure::harness::Format;
use crate::pure::signal::Scanner;
use crate::pure::{limits, text};
use crate::system::store::transcript::{Closing, Frame, Opening, Tag};

/// It has no timing, and only plain text is known to have ended well.
pub fn frames(
    mut pieces: Pieces<impl Read + 'static>,
    path: &Path,
) -> io::Result<Box<dyn Iterator<Item = io::Result<Frame>>>> {
    let Detected { format, start } = find_format(&mut pieces)?;
    let title = path.file_name().unwrap_or_default().to_string_lossy().into();
    let opening = Opening {
        task: None,
        turn: 1,
        agent: format.to_string().into(),
        title,
        format,
        earlier_cost: Usd(0),
        dir: String::new(),
    };
    let first = iter::once(Ok(frame(Tag::Turn, serde_json::to_vec(&opening)?)));
    let pieces = iter::once(Ok(start)).chain(pieces);
    if format == Format::Text {
        let text = pieces.map(|piece| Ok(frame(Tag::Out, piece?)));
        return Ok(Box::new(first.chain(text).chain([closing(Some(0), Outcome::Completed)])));
    }

    let mut records = Records::default();
    let lines = pieces.map(Some).chain([None]).flat_map(move |piece| match piece {
        Some(piece) => vec![piece.map(|piece| frame(Tag::Out, records.push(&piece)))],
        None => {
            let mut frames = vec![Ok(frame(Tag::Out, records.finish()))];
            if records.is_cut_off && format != Format::Unknown {
                frames.push(Ok(frame(Tag::Flaw, b"it ends in the middle of a record".into())));
                frames.push(closing(None, Outcome::failed(Cause::Interrupted, "The log is cut off", "")));
            }
            frames
        }
    });
    Ok(Box::new(first.chain(lines)))
}

fn frame(tag: Tag, bytes: Vec<u8>) -> Frame {
    Frame { tag, millis: 0, bytes }
}

fn closing(exit: Option<i32>, outcome: Outcome) -> io::Result<Frame> {
    Ok(frame(Tag::End, serde_json::to_vec(&Closing { exit, outcome, version: None })?))
}

struct Detected {
    format: Format,
    /// What had to be read to find it.
    start: Vec<u8>,
}

fn find_format(pieces: &mut Pieces<impl Read>) -> io::Result<Detected> {
    let mut start = Vec::new();
    let mut records = Records::default();
    let mut lines = Vec::new();
    for piece in pieces {
        let piece = piece?;
        let more = records.push(&piece);
        start.extend(piece);
        if let Some(format) = Format::detect(&more) {
            return Ok(Detected { format, start });
        }
        lines.extend(more);
        if start.len() > limits::LINE {
            break;
        }
    }

    let last = records.finish();
    let known = Format::detect(&last);
    lines.extend(last);
    let format = match known {
        Some(format) => format,
        None if is_data(&start, &lines) => Format::Unknown,
        None => Format::Text,
    };
    Ok(Detected { format, start })
}

/// Whether a file is binary or mostly JSON, and so no reply. A reply may well quote JSON, or have it in a block.
fn is_data(text: &[u8], lines: &[u8]) -> bool {
    /// A line of JSON, indented or not, even behind a time or a name that something put before each.
    static RECORD: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"^\{ *"|^([^ ]*[0-9][^ ]* [ |]*)?"[\w.-]+": |^[^`]*[{,] ?"[\w.-]+":.*, ?"[\w.-]+":"#)
            .expect("valid")
    });
    let is_record = |line: &&[u8]| RECORD.is_match(text::head(&text::clean(&text::lossy(line)), 1000));
    let (records, prose): (Vec<_>, Vec<_>) =
        lines.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii).partition(is_record);
    let size = |lines: &[&[u8]]| lines.iter().map(|line| line.len()).sum::<usize>();
    let is_one_value =
        matches!(text.trim_ascii_start(), [b'[' | b'{', ..]) && serde_json::from_slice::<IgnoredAny>(text).is_ok();
    let has_fence = prose.iter().any(|line| line.starts_with(b"```"));
    let has_block = || {
        let mut scanner = Scanner::default();
        !scanner.push(text).is_empty() || !scanner.finish().is_empty()
    };
    let looks_like_data = text.contains(&0) || (size(&records) > size(&prose) && !has_fence);
    is_one_value || (looks_like_data && !has_block())
}

//! Reads recordings back through the decoder and scanner of a live turn. It spawns nothing and changes nothing.

mod bare;
mod pieces;
mod records;
mod summary;

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use anyhow::{Context, Result};
pub use pieces::Pieces;
pub use summary::Summary;

use crate::pure::domain::{Outcome, Usage};
use crate::pure::harness::{Fact, Format, Session};
use crate::pure::text;
use crate::pure::view::{Entry, Lines};
use crate::system::keeper;
use crate::system::store::transcript::{Closing, Frame, Mark, Opening, Reader, Tag};

/// The frames of a transcript, or of a bare log as if it were one.
pub fn frames(path: &Path) -> Result<Box<dyn Iterator<Item = io::Result<Frame>>>> {
    let cannot = || format!("cannot read {}", path.display());
    let mut file = BufReader::new(File::open(path).with_context(cannot)?);
    if file.fill_buf().with_context(cannot)?.starts_with(b"bgsup-transcript ") {
        let mut reader = Reader::open(path).with_context(cannot)?;
        return Ok(Box::new(std::iter::from_fn(move || reader.frame().transpose())));
    }
    Pieces::new(file).and_then(|pieces| bare::frames(pieces, path)).with_context(cannot)
}

/// What a recording holds, in the order in which it happened.
pub enum Beat {
    Turn(Opening),
    Fact(Fact),
    Decision(String),
    Check(String),
    CheckOutput(String),
    /// What is wrong with the file.
    Flaw(String),
}

/// Turns frames into beats.
#[derive(Default)]
pub struct Decoder {
    session: Option<(Session, Format)>,
}

impl Decoder {
    /// One that goes on from a mark. It first reads the turn's handshake, without which a CLI's lines mean little.
    pub fn at_mark(reader: &mut Reader, mark: Mark) -> io::Result<Decoder> {
        let mut decoder = Decoder::default();
        let after_mark = reader.offset();
        let Some(turn) = mark.turn else { return Ok(decoder) };
        reader.go_to(turn)?;
        let is_reply = |beat: &Beat| matches!(beat, Beat::Fact(Fact::Text(_) | Fact::Tool { .. }));
        while reader.offset() < mark.offset
            && let Some(frame) = reader.frame()?
            && !decoder.frame(&frame).iter().any(is_reply)
        {}

        if let Some((session, _)) = &mut decoder.session {
            session.skip_ahead();
        }
        reader.go_to(after_mark)?;
        Ok(decoder)
    }

    pub fn frame(&mut self, frame: &Frame) -> Vec<Beat> {
        let words = || String::from_utf8_lossy(&frame.bytes);
        let mut beats = Vec::new();
        match (frame.tag, &mut self.session) {
            (Tag::Turn, _) => {
                beats = self.close(None);
                if let Ok(opening) = serde_json::from_slice::<Opening>(&frame.bytes) {
                    let session = match opening.task {
                        Some(_) => Session::listening(opening.format)
                            .after_spending(opening.earlier_cost)
                            .working_in(&opening.dir),
                        None => Session::of_log(opening.format),
                    };
                    self.session = Some((session, opening.format));
                    beats.push(Beat::Turn(opening));
                }
            }
            (Tag::End, _) => beats = self.close(serde_json::from_slice(&frame.bytes).ok()),
            (Tag::Decision, _) => beats.push(Beat::Decision(words().into())),
            (Tag::Notice, _) => beats.push(Beat::Fact(Fact::Notice(text::one_line(&words(), 300)))),
            (Tag::Flaw, _) => beats.push(Beat::Flaw(words().into())),
            (Tag::Check, _) => beats.push(Beat::Check(words().into())),
            (Tag::CheckOut, _) => beats.push(Beat::CheckOutput(words().into())),
            (Tag::In, Some((session, _))) => session.sent(&words()),
            (Tag::Out, Some((session, _))) => {
                session.push(&frame.bytes);
                beats.extend(session.facts().into_iter().map(Beat::Fact));
            }
            // The CLIs write warnings there on every healthy run; a plain program writes what went wrong.
            (Tag::Err, Some((_, Format::Text))) => {
                let words = words();
                let lines =
                    words.split(keeper::EXIT).next().unwrap_or_default().lines().filter(|line| !line.trim().is_empty());
                beats.extend(lines.map(|line| Beat::Fact(Fact::Notice(text::one_line(line, 2000)))));
            }
            _ => {}
        }
        beats
    }

    /// Ends the turn under way. Without a closing, its end was never recorded.
    pub fn close(&mut self, closing: Option<Closing>) -> Vec<Beat> {
        let Some((mut session, _)) = self.session.take() else { return Vec::new() };
        session.finish();
        let said = session.has_ended();
        let was_cut = closing.as_ref().is_none_or(|closing| closing.outcome.name() == "interrupted");
        let trusted_exit = if was_cut { None } else { closing.as_ref().and_then(|closing| closing.exit) };
        let decoded = session.close(trusted_exit, "");
        // The daemon may know of a failure that the output does not show, but never the other way round.
        let outcome = match closing {
            Some(closing) if closing.outcome != Outcome::Completed => closing.outcome,
            _ => decoded.clone(),
        };

        let mut facts = session.facts();
        if !said {
            facts.retain(|fact| !matches!(fact, Fact::Ended(_)));
        }
        if let Some(estimate) = session.estimate() {
            facts.push(Fact::Usage(estimate));
        }
        if !said || outcome.name() != decoded.name() {
            facts.push(Fact::Ended(outcome));
        }
        facts.into_iter().map(Beat::Fact).collect()
    }
}

impl Beat {
    pub fn show(&self, lines: &mut Lines) {
        match self {
            Beat::Turn(opening) => {
                lines.add(Entry::Turn(format!("turn {} · {}", opening.turn, text::one_line(&opening.agent, 40))))
            }
            Beat::Fact(fact) => lines.fact(fact),
            Beat::Decision(decision) => lines.add(Entry::Decision(text::clean(decision).trim().into())),
            Beat::Flaw(_) => {}
            Beat::Check(line) => lines.add(Entry::Check(text::one_line(line, 2000))),
            Beat::CheckOutput(output) => {
                // A progress bar draws itself over and over on one line.
                for line in output.lines().filter_map(|line| line.trim_end().rsplit('\r').next()) {
                    lines.add(Entry::CheckOutput(text::clean(text::head(line, 8 << 10)).into()));
                }
            }
        }
    }
}

/// Gives every beat of a recording to `each`, with its time.
pub fn play(path: &Path, mut each: impl FnMut(i64, Beat)) -> Result<()> {
    let mut decoder = Decoder::default();
    let mut millis = 0;
    for frame in frames(path)? {
        let frame = frame.with_context(|| format!("cannot read {}", path.display()))?;
        millis = frame.millis;
        for beat in decoder.frame(&frame) {
            each(millis, beat);
        }
    }
    for beat in decoder.close(None) {
        each(millis, beat);
    }
    Ok(())
}

/// Adds up the usage of all turns.
#[derive(Default)]
pub struct Meter {
    earlier: Usage,
    current: Usage,
}

impl Meter {
    pub fn note(&mut self, beat: &Beat) {
        match beat {
            // A log's counts are unknown until it gives them.
            Beat::Turn(Opening { task: None, .. }) => self.current = Usage::default().and_uncounted(),
            Beat::Turn(_) => self.earlier += std::mem::take(&mut self.current),
            Beat::Fact(Fact::Usage(total)) if self.current.estimated > 0 => self.current = *total,
            Beat::Fact(Fact::Usage(total)) => self.current = total.not_below(self.current),
            _ => {}
        }
    }

    pub fn total(&self) -> Usage {
        self.earlier + self.current
    }
}

#[test]
fn each_harness_is_read_from_a_mark_in_the_middle_of_its_turn() {
    use crate::system::store::transcript::{PART, Writer};

    for cli in ["claude", "codex", "gemini"] {
        let recording =
            Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("fixtures/transcripts/{cli}-recorded.transcript"));
        let words = |beats: Vec<Beat>| -> String {
            beats
                .into_iter()
                .filter_map(|beat| if let Beat::Fact(Fact::Text(text)) = beat { Some(text) } else { None })
                .collect()
        };
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut writer = Writer::open(file.path()).unwrap();
        let mut whole = Decoder::default();
        let mut expected = String::new();
        for frame in frames(&recording).unwrap().map(Result::unwrap) {
            let said = words(whole.frame(&frame));
            if expected.is_empty() && !said.is_empty() {
                // With a line in it that passes for a mark.
                writer
                    .write(
                        Tag::Unknown,
                        b"\nmark 1 24\n{\"offset\":1,\"turn\":null}\n".repeat(PART as usize / 30).as_slice(),
                    )
                    .unwrap();
                writer.write(Tag::Out, b"\n").unwrap();
            }
            expected += &said;
            writer.write(frame.tag, &frame.bytes).unwrap();
        }

        let mut reader = Reader::open(file.path()).unwrap();
        let mark = reader.go_to_part(1).unwrap().unwrap();
        let mut decoder = Decoder::at_mark(&mut reader, mark).unwrap();
        let read: String =
            std::iter::from_fn(|| reader.frame().unwrap()).map(|frame| words(decoder.frame(&frame))).collect();
        assert_eq!((read.is_empty(), read), (false, expected), "{cli}");
    }
}

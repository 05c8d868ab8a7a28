//! Reads recordings back through the decoder and scanner of a live turn. It spawns nothing and changes nothing.

mod bare;

use std::io;
use std::path::Path;

use anyhow::{Context, Result};
pub use bare::Pieces;
use serde_json::{Value, json};

use crate::domain::{Outcome, Usage};
use crate::harness::{Fact, Format, Session};
use crate::store::transcript::{Closing, Frame, Opening, Reader, Tag};
use crate::view::{Entry, Lines, json};
use crate::{keeper, text};

/// The frames of a transcript, or of a bare log as if it were one.
pub fn frames(path: &Path) -> Result<Box<dyn Iterator<Item = io::Result<Frame>>>> {
    let cannot = || format!("cannot read {}", path.display());
    let mut pieces = Pieces::new(std::fs::File::open(path).with_context(cannot)?);
    if pieces.peek().with_context(cannot)?.starts_with(b"bgsup-transcript ") {
        let mut reader = Reader::open(path).with_context(cannot)?;
        return Ok(Box::new(std::iter::from_fn(move || reader.frame().transpose())));
    }
    Ok(Box::new(bare::frames(pieces, path)?))
}

/// What a recording holds, in the order in which it happened.
pub enum Beat {
    Turn(Opening),
    Fact(Fact),
    Decision(String),
    Check(String),
    CheckOutput(String),
}

/// Turns frames into beats.
#[derive(Default)]
pub struct Decoder {
    session: Option<(Session, Format)>,
}

impl Decoder {
    pub fn frame(&mut self, frame: &Frame) -> Vec<Beat> {
        let words = || String::from_utf8_lossy(&frame.bytes);
        let mut beats = Vec::new();
        match (frame.tag, &mut self.session) {
            (Tag::Turn, _) => {
                beats = self.close(None);
                let opening = serde_json::from_slice::<Opening>(&frame.bytes).ok();
                self.session = opening.as_ref().map(|opening| (Session::listening(opening.format), opening.format));
                beats.extend(opening.map(Beat::Turn));
            }
            (Tag::End, _) => beats = self.close(serde_json::from_slice(&frame.bytes).ok()),
            (Tag::Decision, _) => beats.push(Beat::Decision(words().into())),
            (Tag::Notice, _) => beats.push(Beat::Fact(Fact::Notice(text::one_line(&words(), 300)))),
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
        let said = session.has_ended();
        let was_cut = closing.as_ref().is_none_or(|closing| closing.outcome.name() == "interrupted");
        let decoded = session.close(closing.as_ref().and_then(|closing| closing.exit).filter(|_| !was_cut), "");
        // The daemon may know of a failure that the output does not show, but never the other way round.
        let outcome = closing
            .map(|closing| closing.outcome)
            .filter(|outcome| *outcome != Outcome::Completed)
            .unwrap_or_else(|| decoded.clone());
        let facts = session.facts().into_iter().filter(|fact| said || !matches!(fact, Fact::Ended(_)));
        let ending = (!said || outcome.name() != decoded.name()).then_some(Fact::Ended(outcome));
        facts.chain(session.estimate().map(Fact::Usage)).chain(ending).map(Beat::Fact).collect()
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
    let (mut decoder, mut millis) = (Decoder::default(), 0);
    for frame in frames(path)? {
        let frame = frame.with_context(|| format!("cannot read {}", path.display()))?;
        millis = frame.millis;
        decoder.frame(&frame).into_iter().for_each(|beat| each(millis, beat));
    }
    decoder.close(None).into_iter().for_each(|beat| each(millis, beat));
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

/// What `replay --json` prints. The outcome is the last turn's.
pub fn summary(path: &Path) -> Result<Value> {
    let (mut signals, mut malformed, mut requests, mut meter) = (Vec::new(), Vec::new(), Vec::new(), Meter::default());
    let (mut outcome, mut format, mut version, mut turns) = (Outcome::Stopped, None, None, 0);
    play(path, |_, beat| {
        meter.note(&beat);
        match beat {
            Beat::Turn(opening) => (format, turns) = (Some(opening.format.to_string()), turns + 1),
            Beat::Fact(Fact::Read(Ok(signal))) => signals.push(signal.to_json()),
            Beat::Fact(Fact::Read(Err(block))) => malformed.push(block),
            Beat::Fact(Fact::Requested { request, .. }) => requests.push(match request {
                crate::domain::Request::Tool(tool) => format!("permission: {tool}"),
                crate::domain::Request::Questions(questions) => {
                    format!("question: {}", text::list(questions.iter().map(|question| &question.text)))
                }
            }),
            Beat::Fact(Fact::Version(said)) => version = Some(said),
            Beat::Fact(Fact::Ended(ending)) => outcome = ending,
            _ => {}
        }
    })?;
    let (cause, error) = match &outcome {
        Outcome::Failed { cause, summary, .. } => (Some(*cause), Some(summary.as_str())),
        Outcome::Forgotten => (None, Some("The CLI does not have the conversation")),
        Outcome::Completed | Outcome::Stopped => (None, None),
    };
    Ok(json!({
        "signals": signals, "malformed": malformed, "outcome": outcome.name(), "usage": json::usage(&meter.total()),
        "cause": cause, "error": error, "requests": requests, "format": format, "version": version, "turns": turns,
    }))
}

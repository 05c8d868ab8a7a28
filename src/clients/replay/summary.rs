//! What a recording comes to: what `replay --json` prints, and what of the file was not understood.

use serde_json::{Value, json};

use super::{Beat, Meter};
use crate::pure::domain::{Outcome, Request};
use crate::pure::harness::{Fact, Format};
use crate::pure::signal::Malformed;
use crate::pure::text;
use crate::pure::view::json;

#[derive(Default)]
pub struct Summary {
    signals: Vec<Value>,
    malformed: Vec<Malformed>,
    requests: Vec<String>,
    meter: Meter,
    /// The last turn's.
    outcome: Option<Outcome>,
    format: Option<Format>,
    version: Option<String>,
    turns: usize,
    prompts: usize,
    has_text: bool,
    skipped: usize,
    first_skipped: Option<String>,
    flaws: Vec<String>,
}

impl Summary {
    pub fn note(&mut self, beat: &Beat) {
        self.meter.note(beat);
        match beat {
            Beat::Turn(opening) => {
                self.format = Some(opening.format);
                self.turns += 1;
            }
            Beat::Flaw(flaw) => self.flaws.push(flaw.clone()),
            Beat::Fact(fact) => self.note_fact(fact),
            Beat::Decision(_) | Beat::Check(_) | Beat::CheckOutput(_) => {}
        }
    }

    fn note_fact(&mut self, fact: &Fact) {
        match fact {
            Fact::Read(Ok(signal)) => self.signals.push(signal.to_json()),
            Fact::Read(Err(block)) => self.malformed.push(block.clone()),
            Fact::Requested { request: Request::Tool(tool), .. } => self.requests.push(format!("permission: {tool}")),
            Fact::Requested { request: Request::Questions(questions), .. } => {
                self.requests
                    .push(format!("question: {}", text::list(questions.iter().map(|question| &question.text))));
            }
            Fact::Version(version) => self.version = Some(version.clone()),
            Fact::Ended(outcome) => self.outcome = Some(outcome.clone()),
            Fact::Prompt(_) => self.prompts += 1,
            Fact::Text(piece) => self.has_text |= !piece.trim().is_empty(),
            Fact::Skipped(line) => {
                self.skipped += 1;
                self.first_skipped.get_or_insert_with(|| text::one_line(line, 80));
            }
            _ => {}
        }
    }

    pub fn meter(&self) -> &Meter {
        &self.meter
    }

    pub fn to_json(&self) -> Value {
        let outcome = self.outcome.as_ref().unwrap_or(&Outcome::Stopped);
        let (cause, error) = match outcome {
            Outcome::Failed { cause, summary, .. } => (Some(*cause), Some(summary.as_str())),
            Outcome::Forgotten => (None, Some("The CLI does not have the conversation")),
            Outcome::Completed | Outcome::Stopped => (None, None),
        };
        json!({
            "signals": self.signals, "malformed": self.malformed, "outcome": outcome.name(),
            "usage": json::usage(&self.meter.total()), "cause": cause, "error": error, "requests": self.requests,
            "format": self.format.map(|format| format.to_string()), "version": self.version,
            "turns": self.turns.max(self.prompts), "skipped": self.skipped,
        })
    }

    /// A line for each thing that was not understood.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = self.flaws.clone();
        match self.format {
            Some(Format::Unknown) => warnings.push("it is JSON or other data in no format that bgsup knows".into()),
            Some(Format::Text) if !self.has_text => warnings.push("it has no text".into()),
            _ => {}
        }
        if let Some(first) = &self.first_skipped {
            let were = if self.skipped == 1 { "was" } else { "were" };
            warnings.push(format!(
                "{} {were} not understood and skipped, from: {first}",
                text::count(self.skipped, "line")
            ));
        }
        warnings
    }
}

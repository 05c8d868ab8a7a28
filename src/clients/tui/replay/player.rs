//! A recording as moments, and the clock that says when each is due.

use std::collections::VecDeque;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};

use crate::clients::replay::{self, Beat, Meter, Summary};
use crate::clients::tui::transcript::{Addition, Composer};
use crate::pure::domain::{About, Cause, Outcome, Problem, Subject, Usage};
use crate::pure::harness::Fact;
use crate::system::store::transcript::Opening;

/// Milliseconds before a line, for a log with no timing.
const LEAST_PAUSE: i64 = 40;
/// Milliseconds to which a long wait is cut.
const MOST_PAUSE: i64 = 2000;

pub enum Moment {
    Turn(Opening),
    Output(Addition),
    Ask { subject: Box<Subject>, preface: String },
    Decided,
    Used(Usage),
    Ended(Outcome),
}

pub struct Player {
    /// Each with the milliseconds since the one before.
    moments: VecDeque<(i64, Moment)>,
    total: usize,
    /// When the last moment was played.
    pub clock: Timestamp,
    pub is_paused: bool,
    /// As a power of two.
    speed: i32,
}

impl Player {
    pub fn load(path: &Path, now: Timestamp, summary: &mut Summary) -> Result<Player> {
        let mut moments = VecDeque::new();
        let mut composer = Composer::default();
        let mut preface = String::new();
        let mut last = None;
        replay::play(path, |millis, beat| {
            summary.note(&beat);
            composer.beat(&beat);
            let output = composer.take_batch().additions.into_iter().map(Moment::Output);
            let used = if let Beat::Turn(_) = beat { Some(Moment::Used(summary.meter().total())) } else { None };
            for moment in output.chain(moment(beat, summary.meter(), &mut preface)).chain(used) {
                let gap = millis.saturating_sub(last.replace(millis).unwrap_or(millis));
                let least = if matches!(moment, Moment::Output(_)) { LEAST_PAUSE } else { 0 };
                moments.push_back((gap.clamp(least, MOST_PAUSE), moment));
            }
        })?;
        Ok(Player { total: moments.len(), moments, clock: now, is_paused: false, speed: 0 })
    }

    /// The next moment, whether or not it is due.
    pub fn step(&mut self) -> Option<Moment> {
        self.moments.pop_front().map(|(_, moment)| moment)
    }

    pub fn next_due(&mut self, now: Timestamp) -> Option<Moment> {
        self.clock = self.due().filter(|due| *due <= now)?;
        self.step()
    }

    pub fn change_speed(&mut self, by: i32) {
        self.speed = (self.speed + by).clamp(-2, 8);
    }

    pub fn patience(&self, now: Timestamp) -> Option<Duration> {
        Some(Duration::try_from(now.duration_until(self.due()?)).unwrap_or_default().max(Duration::from_millis(10)))
    }

    /// For the top line.
    pub fn status(&self) -> String {
        let percent = 100 - (self.moments.len() * 100).div_ceil(self.total.max(1));
        let rest = if percent == 100 {
            " · ended"
        } else if self.is_paused {
            " · paused"
        } else {
            ""
        };
        format!("{}× · {percent}%{rest}", 2_f64.powi(self.speed))
    }

    fn due(&self) -> Option<Timestamp> {
        if self.is_paused {
            return None;
        }
        let (gap, _) = self.moments.front()?;
        Some(self.clock + SignedDuration::from_micros((*gap as f64 * 1e3 / 2_f64.powi(self.speed)) as i64))
    }
}

/// What a beat means beside its output. `preface` is the turn's latest.
fn moment(beat: Beat, meter: &Meter, preface: &mut String) -> Option<Moment> {
    let ask = |subject: Subject| Some(Moment::Ask { subject: subject.into(), preface: preface.clone() });
    match beat {
        Beat::Turn(opening) => {
            preface.clear();
            Some(Moment::Turn(opening))
        }
        Beat::Fact(Fact::Preface(prose)) => {
            *preface = prose;
            None
        }
        Beat::Fact(Fact::Read(Ok(signal))) => ask(Subject::Signal(signal)),
        Beat::Fact(Fact::Read(Err(block))) => {
            let summary = block.reason;
            let evidence = block.raw;
            ask(Subject::Problem(Problem::new(Cause::Malformed, About::Turn, summary, evidence)))
        }
        Beat::Fact(Fact::Requested { id, request }) => ask(Subject::Live { id, request }),
        Beat::Fact(Fact::Usage(_)) => Some(Moment::Used(meter.total())),
        Beat::Fact(Fact::Ended(outcome)) => Some(Moment::Ended(outcome)),
        Beat::Decision(_) | Beat::Fact(Fact::Prompt(_)) => Some(Moment::Decided),
        Beat::Fact(_) | Beat::Check(_) | Beat::CheckOutput(_) | Beat::Flaw(_) => None,
    }
}

//! Plays a recording into the model, as if a daemon were sending it.

use std::collections::VecDeque;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};

use super::keymap::Action;
use super::model::Model;
use crate::domain::{About, AskId, Cause, Outcome, Problem, Subject, TaskId, TaskState, Usage};
use crate::harness::Fact;
use crate::replay::{self, Beat, Meter};
use crate::store::transcript::Opening;
use crate::view::{AskView, Board, Entry, Lines, TaskView};

/// Milliseconds between two moments: at least for a log with no timing, and at most for a long wait.
const PAUSES: (i64, i64) = (40, 2000);

enum Moment {
    Turn(Opening),
    Line(Entry),
    Ask(Box<Subject>),
    Used(Usage),
    Ended(Outcome),
}

pub struct Player {
    /// Each with the milliseconds since the one before.
    moments: VecDeque<(i64, Moment)>,
    total: usize,
    /// When the last moment was played.
    clock: Timestamp,
    asks: u32,
    pub paused: bool,
    /// As a power of two.
    pub speed: i32,
}

impl Player {
    pub fn load(path: &Path, now: Timestamp) -> Result<Player> {
        let (mut moments, mut lines, mut meter, mut last) = (VecDeque::new(), Lines::default(), Meter::default(), None);
        replay::play(path, |millis, beat| {
            meter.note(&beat);
            beat.show(&mut lines);
            let problem =
                |cause, summary, evidence| Subject::Problem(Problem { cause, about: About::Turn, summary, evidence });
            let moment = match beat {
                Beat::Turn(opening) => Some(Moment::Turn(opening)),
                Beat::Fact(Fact::Read(Ok(signal))) => Some(Moment::Ask(Subject::Signal(signal).into())),
                Beat::Fact(Fact::Read(Err(block))) => {
                    Some(Moment::Ask(problem(Cause::Malformed, block.reason, block.raw).into()))
                }
                Beat::Fact(Fact::Requested { id, request }) => Some(Moment::Ask(Subject::Live { id, request }.into())),
                Beat::Fact(Fact::Usage(_)) => Some(Moment::Used(meter.total())),
                Beat::Fact(Fact::Ended(outcome)) => Some(Moment::Ended(outcome)),
                Beat::Fact(_) | Beat::Decision(_) | Beat::Check(_) | Beat::CheckOutput(_) => None,
            };
            for moment in lines.entries.drain(..).map(Moment::Line).chain(moment) {
                let gap = millis.saturating_sub(last.replace(millis).unwrap_or(millis));
                moments.push_back((
                    gap.clamp(if matches!(moment, Moment::Line(_)) { PAUSES.0 } else { 0 }, PAUSES.1),
                    moment,
                ));
            }
        })?;
        Ok(Player { total: moments.len(), moments, clock: now, asks: 0, paused: false, speed: 0 })
    }

    pub fn percent(&self) -> usize {
        100 - (self.moments.len() * 100).div_ceil(self.total.max(1))
    }

    fn due(&self) -> Option<Timestamp> {
        let (gap, _) = self.moments.front().filter(|_| !self.paused)?;
        Some(self.clock + SignedDuration::from_micros((*gap as f64 * 1e3 / 2_f64.powi(self.speed)) as i64))
    }

    pub fn patience(&self, now: Timestamp) -> Option<Duration> {
        self.due()
            .map(|due| Duration::try_from(now.duration_until(due)).unwrap_or_default().max(Duration::from_millis(10)))
    }
}

impl Model {
    /// Plays the moments whose time has come.
    pub(super) fn play(&mut self) {
        while let Some(player) = &mut self.player
            && let Some(due) = player.due().filter(|due| *due <= self.now)
        {
            player.clock = due;
            self.advance();
        }
    }

    pub(super) fn control(&mut self, action: Action) {
        let Some(player) = &mut self.player else { return };
        player.clock = self.now;
        player.speed =
            (player.speed + i32::from(action == Action::Faster) - i32::from(action == Action::Slower)).clamp(-2, 8);
        player.paused = if action == Action::Play {
            !player.paused
        } else {
            player.paused || matches!(action, Action::Step | Action::NextSignal)
        };
        match action {
            Action::Step => drop(self.advance()),
            Action::NextSignal => while self.advance() == Some(false) {},
            _ => {}
        }
    }

    /// Plays one moment, and says whether it was an ask. `None` at the end.
    fn advance(&mut self) -> Option<bool> {
        let player = self.player.as_mut()?;
        let (_, moment) = player.moments.pop_front()?;
        let is_ask = matches!(moment, Moment::Ask(_));
        let board: &mut Board = &mut self.board;
        match (moment, board.tasks.first_mut()) {
            (Moment::Turn(Opening { task, agent, title, .. }), earlier) => {
                let (id, usage) = (task.unwrap_or(TaskId::new(1)), earlier.map(|task| task.usage).unwrap_or_default());
                (board.project, board.inbox) = ("replay".into(), Vec::new());
                board.tasks = vec![TaskView { usage, ..TaskView::recorded(id, title, agent, self.now) }];
            }
            (Moment::Line(entry), _) => {
                if matches!(entry, Entry::Decision(_)) && !board.inbox.is_empty() {
                    board.inbox.remove(0);
                }
                self.take_output(false, vec![entry], "");
            }
            (Moment::Ask(subject), Some(task)) => {
                player.asks += 1;
                board.inbox.push(AskView::of(AskId::new(player.asks), task.id, &task.agent, &subject, self.now));
                self.ask = Some(AskId::new(player.asks));
            }
            (Moment::Used(usage), Some(task)) => (task.usage, board.today) = (usage, usage),
            (Moment::Ended(outcome), Some(task)) => {
                task.state = if outcome.name() == "failed" { TaskState::Failed } else { TaskState::Waiting };
                task.status = format!("the turn {}", outcome.name().replace("interrupted", "was interrupted"));
            }
            (_, None) => {}
        }
        Some(is_ask)
    }
}

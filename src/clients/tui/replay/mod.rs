//! Plays a recording into the usual panes, as if a daemon were sending it. Only the keys that navigate work here.

mod player;

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use player::{Moment, Player};
use ratatui::Frame;
use ratatui::layout::Rect;

use super::home::Home;
use super::keys::{Help, Hint, Key, Keymap, bind};
use super::message::ViewEvent;
use super::model::Model;
use super::transcript::Batch;
use super::view::{Flow, Mouse, View};
use crate::clients::replay::Summary;
use crate::pure::domain::{AskId, TaskId, TaskState};
use crate::pure::view::{AskView, TaskView};
use crate::system::store::transcript::Opening;

#[derive(Clone, Copy, PartialEq)]
enum Action {
    Play,
    Step,
    NextSignal,
    Faster,
    Slower,
}

const KEYS: Keymap<Action> = Keymap {
    title: "In a replay",
    bindings: &[
        bind(&["Space"], Action::Play, "Pause or play"),
        bind(&["."], Action::Step, "One step"),
        bind(&["n"], Action::NextSignal, "To the next signal"),
        bind(&["+", "="], Action::Faster, "Faster"),
        bind(&["-"], Action::Slower, "Slower"),
    ],
};

pub struct Replay {
    home: Home,
    player: Player,
    asks: u32,
    /// What has been played, and has not reached the output yet.
    batch: Batch,
}

impl Replay {
    pub fn load(path: &Path, now: Timestamp, summary: &mut Summary) -> Result<Replay> {
        Ok(Replay {
            home: Home::default(),
            player: Player::load(path, now, summary)?,
            asks: 0,
            batch: Batch::default(),
        })
    }

    /// Pauses, and plays up to the first moment that it is to stop at.
    fn step_until(&mut self, stops: impl Fn(&Moment) -> bool, model: &mut Model) {
        self.player.is_paused = true;
        while let Some(moment) = self.player.step() {
            let is_last = stops(&moment);
            self.play(moment, model);
            if is_last {
                return;
            }
        }
    }

    fn play(&mut self, moment: Moment, model: &mut Model) {
        let board = &mut model.project.board;
        match (moment, board.tasks.first_mut()) {
            (Moment::Turn(Opening { task, agent, title, .. }), earlier) => {
                let usage = earlier.map(|task| task.usage).unwrap_or_default();
                let task = TaskView::recorded(task.unwrap_or(TaskId::new(1)), title, agent, model.now);
                board.tasks = vec![TaskView { usage, ..task }];
                board.project = "replay".into();
                board.inbox.clear();
            }
            (Moment::Output(addition), _) => self.batch.additions.push(addition),
            (Moment::Decided, _) if !board.inbox.is_empty() => {
                board.inbox.remove(0);
            }
            (Moment::Ask { subject, preface }, Some(task)) => {
                self.asks += 1;
                let id = AskId::new(self.asks);
                board.inbox.push(AskView::of(id, task.id, &task.agent, &subject, &preface, model.now));
                model.selection.task = Some(task.id);
                model.selection.ask = Some(id);
            }
            (Moment::Used(usage), Some(task)) => {
                task.usage = usage;
                board.today = usage;
            }
            (Moment::Ended(outcome), Some(task)) => {
                task.state = if outcome.name() == "failed" { TaskState::Failed } else { TaskState::Waiting };
                task.status = format!("the turn {}", outcome.name().replace("interrupted", "was interrupted"));
            }
            (Moment::Decided, _) | (_, None) => {}
        }
    }
}

impl View for Replay {
    fn draw(&mut self, frame: &mut Frame, area: Rect, model: &Model) {
        self.home.draw(frame, area, model);
    }

    fn key(&mut self, key: &Key, model: &mut Model) -> Flow {
        let Some(action) = KEYS.find(key) else { return self.home.navigate(key, model) };
        self.player.clock = model.now;
        match action {
            Action::Play => self.player.is_paused = !self.player.is_paused,
            Action::Step => self.step_until(|moment| matches!(moment, Moment::Output(_) | Moment::Ask { .. }), model),
            Action::NextSignal => self.step_until(|moment| matches!(moment, Moment::Ask { .. }), model),
            Action::Faster => self.player.change_speed(1),
            Action::Slower => self.player.change_speed(-1),
        }
        Flow::Stay
    }

    fn hints(&self, _: &Model) -> Vec<Hint> {
        let mut hints = KEYS.hints([
            (Action::Play, Some(if self.player.is_paused { "play" } else { "pause" })),
            (Action::Step, Some("step")),
            (Action::NextSignal, Some("next signal")),
            (Action::Faster, Some("faster")),
            (Action::Slower, Some("slower")),
        ]);
        hints.push(Hint::new("q", "quit"));
        hints
    }

    fn help(&self) -> Vec<Help> {
        [KEYS.help()].into_iter().chain(Home::navigation_help()).collect()
    }

    fn mouse(&mut self, mouse: Mouse, model: &mut Model) {
        self.home.mouse(mouse, model);
    }

    fn search(&mut self, words: &str, model: &mut Model) {
        self.home.search(words, model);
    }

    fn follow(&mut self, model: &mut Model) -> Flow {
        while let Some(moment) = self.player.next_due(model.now) {
            self.play(moment, model);
        }
        model.replay = Some(self.player.status());
        self.home.follow(model);
        if let Some(task) = model.selection.task {
            self.home.hear(ViewEvent::Output(task, std::mem::take(&mut self.batch)), model);
        }
        Flow::Stay
    }

    fn patience(&self, model: &Model) -> Option<Duration> {
        self.player.patience(model.now)
    }
}

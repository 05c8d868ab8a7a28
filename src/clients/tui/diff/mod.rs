//! The diff view, where a task's work is read, commented on and decided.
//!
//! It decides only the review whose change it shows. When another takes that one's place, it reads the change again.

mod draw;
mod files;
mod keys;

use ratatui::Frame;
use ratatui::layout::Rect;
use regex::Regex;

use super::decide::VERDICTS;
use super::keys::{Help, Hint, Key, MOTIONS, Motion};
use super::message::{Effect, Query, ViewEvent};
use super::model::Model;
use super::review::Reading;
use super::view::{Flow, Mouse, View};
use super::widgets::list::{self, Targets};
use super::widgets::page;
use crate::pure::domain::{AskId, TaskId, Untested};
use crate::pure::view::{AskView, FileChange, ReviewView};

#[derive(Clone, Copy, PartialEq)]
enum Pane {
    Files,
    Lines,
}

pub struct Diff {
    task: TaskId,
    /// The task's open review when the change was last asked for.
    expected: Option<AskId>,
    /// The review that the human had before them last.
    seen: Option<AskId>,
    /// `None` until the change has been read.
    reading: Option<Reading>,
    /// Why it could not be.
    trouble: Option<String>,
    /// The file whose detail was last asked for.
    detailed: Option<FileChange>,
    focus: Pane,
    is_zoomed: bool,
    query: Option<Regex>,
    file_rows: Targets<usize>,
    list_area: Rect,
}

impl Diff {
    pub fn open(task: TaskId, model: &mut Model) -> Diff {
        model.query(Query::Review(task));
        let review = open_review(task, model);
        Diff {
            task,
            expected: review,
            seen: review,
            reading: None,
            trouble: None,
            detailed: None,
            focus: Pane::Lines,
            is_zoomed: false,
            query: None,
            file_rows: Vec::new(),
            list_area: Rect::ZERO,
        }
    }

    /// The review of exactly what is on screen, if that is open.
    fn ask<'a>(&self, model: &'a Model) -> Option<&'a AskView> {
        model.open_ask(self.reading.as_ref()?.review.ask?)
    }

    /// As far as they have been found.
    fn untested<'a>(&self, model: &'a Model) -> &'a [Untested] {
        self.ask(model).and_then(|ask| ask.proof.as_ref()).map_or(&[], |view| &view.proof.hunks.untested)
    }

    /// The places in the diffs of tasks that have ended are forgotten.
    fn close(&mut self, model: &mut Model) -> Flow {
        let tasks = &model.project.board.tasks;
        model.project.bookmarks.retain(|id, _| tasks.iter().any(|task| task.id == *id && !task.state.is_finished()));
        if let Some(reading) = self.reading.take() {
            model.project.bookmarks.insert(self.task, reading);
        }
        Flow::Close
    }

    /// A warning may be about any line of its file.
    fn begin_at_untested(&mut self, model: &Model) {
        let has_warning = self.ask(model).is_some_and(|ask| !ask.objections().is_empty());
        let untested = self.untested(model);
        let Some(sheet) = self.reading.as_mut().and_then(Reading::sheet_mut).filter(|_| !has_warning) else { return };
        sheet.take_untested(untested);
        if let Some(row) = sheet.next_untested(None) {
            sheet.page.go_to(row);
        }
    }

    fn take_review(&mut self, review: ReviewView, model: &mut Model) {
        if review.ask.is_some() && review.ask != self.seen {
            model.hold_keys_for_review();
            model.say(format!("{} has a new review, and this is its change.", self.task));
        }
        self.seen = review.ask;
        let before = self.reading.take().or_else(|| model.project.bookmarks.remove(&self.task));
        let is_first_look = before.is_none();
        self.reading = Some(Reading::new(review, before, model.comments(self.task)));
        if is_first_look {
            self.begin_at_untested(model);
        }
        self.trouble = None;
        self.detailed = None;
    }
}

fn open_review(task: TaskId, model: &Model) -> Option<AskId> {
    model.project.inbox().find(|ask| ask.task == task && ask.verdict.is_some()).map(|ask| ask.id)
}

impl View for Diff {
    fn draw(&mut self, frame: &mut Frame, area: Rect, model: &Model) {
        self.draw_panes(frame, area, model);
    }

    fn key(&mut self, key: &Key, model: &mut Model) -> Flow {
        self.press(key, model)
    }

    fn hints(&self, model: &Model) -> Vec<Hint> {
        self.footer(model)
    }

    fn help(&self) -> Vec<Help> {
        vec![keys::KEYS.help(), VERDICTS.help(), keys::MATCHES.help(), MOTIONS.help()]
    }

    fn mouse(&mut self, Mouse { at, wheel }: Mouse, _: &mut Model) {
        let Some(reading) = &mut self.reading else { return };
        if self.list_area.contains(at) {
            match wheel {
                Some(notch) => self.go(Pane::Files, Motion::Rows(notch)),
                None => reading.go_to(list::target_at(&self.file_rows, at).unwrap_or(reading.current)),
            }
            return;
        }

        let Some(sheet) = reading.sheet_mut() else { return };
        if let Some(notch) = wheel {
            sheet.page.scroll(Motion::wheel(notch));
        } else if let Some(row) = sheet.page.item_at(at) {
            sheet.page.place_cursor(row, sheet.page.offset(row));
            self.focus = Pane::Lines;
        }
    }

    fn search(&mut self, words: &str, model: &mut Model) {
        self.query = page::query(words);
        self.focus = Pane::Lines;
        self.next_match(true, model);
    }

    fn hear(&mut self, event: ViewEvent, model: &mut Model) -> Option<ViewEvent> {
        match event {
            ViewEvent::Review(task, Ok(review)) if task == self.task => self.take_review(*review, model),
            ViewEvent::Review(task, Err(why)) if task == self.task => {
                self.reading = None;
                self.trouble = Some(why);
            }
            ViewEvent::Detail(detail) => self.reading.as_mut()?.take_detail(detail),
            other => return Some(other),
        }
        None
    }

    fn follow(&mut self, model: &mut Model) -> Flow {
        if self.seen.is_some_and(|ask| model.project.decided.contains(&ask)) {
            return self.close(model);
        }
        let review = open_review(self.task, model);
        if review != self.expected {
            self.expected = review;
            model.query(Query::Review(self.task));
        }

        let untested = self.untested(model);
        let Some(sheet) = self.reading.as_mut().and_then(Reading::sheet_mut) else { return Flow::Stay };
        sheet.take_untested(untested);
        sheet.take_comments(model.comments(self.task));
        if !sheet.wants_detail() {
            self.detailed = None;
        } else if self.detailed.as_ref() != Some(&sheet.file) {
            self.detailed = Some(sheet.file.clone());
            model.effect(Effect::Detail(self.task, sheet.file.clone().into()));
        }
        Flow::Stay
    }
}

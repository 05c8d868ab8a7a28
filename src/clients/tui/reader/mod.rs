//! Pages to read over the whole screen: the help, the papertrail and the usage. And the questions that need a yes.

mod confirm;
mod pages;

pub use confirm::{Listed, accept_anyway, cancel, keep_checks, several, strangers, trust, undo};
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::Line;
use ratatui::widgets::Clear;

use super::form;
use super::keys::{Help, Hint, Key, Keymap, MOTIONS, Motion, bind};
use super::message::{Query, ViewEvent};
use super::model::{MOST_COPIED, Model};
use super::view::{Flow, Mouse, View};
use super::widgets::frame;
use super::widgets::page::Page;
use super::widgets::theme::DIM;
use crate::pure::domain::TaskId;

#[derive(Clone, Copy, PartialEq)]
enum Action {
    PageDown,
    Search,
    Copy,
    OtherTrail,
    Close,
}

const KEYS: Keymap<Action> = Keymap {
    title: "On a page",
    bindings: &[
        bind(&["Space"], Action::PageDown, "Down a page"),
        bind(&["/"], Action::Search, "Search"),
        bind(&["Y"], Action::Copy, "Copy the page"),
        bind(&["t"], Action::OtherTrail, "The papertrail of all tasks, or of this one"),
        bind(&["Esc", "q", "Enter", "?", "u"], Action::Close, "Close"),
    ],
};

#[derive(Clone, Copy)]
enum Subject {
    Help,
    /// Of one task, or of all.
    Trail(Option<TaskId>),
    Usage,
}

pub struct Reader {
    subject: Subject,
    page: Page<Line<'static>>,
}

pub fn help(tables: impl Iterator<Item = Help>, model: &Model) -> Reader {
    Reader { subject: Subject::Help, page: Page::from_top(pages::help(tables, model)) }
}

pub fn trail(task: Option<TaskId>, model: &mut Model) -> Reader {
    model.query(Query::Trail(task));
    Reader::waiting_for(Subject::Trail(task))
}

pub fn usage(model: &mut Model) -> Reader {
    model.query(Query::Ledger);
    Reader::waiting_for(Subject::Usage)
}

impl Reader {
    fn waiting_for(subject: Subject) -> Reader {
        Reader { subject, page: Page::from_top(vec![Line::styled("Reading…", DIM)]) }
    }

    fn title(&self, model: &Model) -> String {
        match self.subject {
            Subject::Help if model.replay.is_some() => "Keys".into(),
            Subject::Help => "Keys and status".into(),
            Subject::Trail(Some(task)) => format!("Papertrail · {}", model.name_of(task)),
            Subject::Trail(None) if model.shows_all => format!("Papertrail · all tasks of {}", model.project.name()),
            Subject::Usage if model.shows_all => format!("Usage of {}", model.project.name()),
            Subject::Trail(None) => "Papertrail · all tasks".into(),
            Subject::Usage => "Usage".into(),
        }
    }
}

impl View for Reader {
    fn draw(&mut self, frame: &mut Frame, area: Rect, model: &Model) {
        frame.render_widget(Clear, area);
        let inside = frame::boxed(frame, area, &self.title(model), true);
        self.page.draw(inside, frame.buffer_mut());
        frame::footnote(frame, area, if self.page.has_more_below() { "↓ more" } else { "" });
    }

    fn key(&mut self, key: &Key, model: &mut Model) -> Flow {
        if let Some(motion) = MOTIONS.find(key) {
            self.page.scroll(motion);
            return Flow::Stay;
        }
        match (KEYS.find(key), self.subject) {
            (Some(Action::PageDown), _) => self.page.scroll(Motion::HalfPages(2)),
            (Some(Action::Search), _) => return form::search("Search this page", model),
            (Some(Action::Copy), _) => model.copy("this page", &self.page.text(MOST_COPIED)),
            (Some(Action::OtherTrail), Subject::Trail(Some(_))) => *self = trail(None, model),
            (Some(Action::OtherTrail), Subject::Trail(None)) => *self = trail(model.selection.task, model),
            (Some(Action::Close), _) => return Flow::Close,
            (Some(Action::OtherTrail) | None, _) => return Flow::Pass,
        }
        Flow::Stay
    }

    fn hints(&self, _: &Model) -> Vec<Hint> {
        let other = match self.subject {
            Subject::Trail(task) => Some(if task.is_some() { "all tasks" } else { "this task" }),
            Subject::Help | Subject::Usage => None,
        };
        let own =
            KEYS.hints([(Action::Search, Some("search")), (Action::OtherTrail, other), (Action::Close, Some("close"))]);
        [Hint::new("j k", "scroll")].into_iter().chain(own).collect()
    }

    fn mouse(&mut self, mouse: Mouse, _: &mut Model) {
        if let Some(notch) = mouse.wheel {
            self.page.scroll(Motion::wheel(notch));
        }
    }

    fn search(&mut self, words: &str, model: &mut Model) {
        if self.page.search(words).is_none() {
            model.say(form::no_match(words));
        }
    }

    fn hear(&mut self, event: ViewEvent, _: &mut Model) -> Option<ViewEvent> {
        self.page = match (event, self.subject) {
            (ViewEvent::Trail(task, entries, zone), Subject::Trail(wanted)) if task == wanted => {
                Page::following(pages::trail(&entries, &zone))
            }
            (ViewEvent::Ledger(ledger), Subject::Usage) => Page::from_top(pages::usage(&ledger)),
            (other, _) => return Some(other),
        };
        None
    }
}

//! Checking work again, and where no check has run, offering the project's own test command first.

use ratatui::Frame;
use ratatui::layout::Rect;

use crate::clients::tui::keys::{Hint, Key};
use crate::clients::tui::message::{Query, ViewEvent};
use crate::clients::tui::model::Model;
use crate::clients::tui::reader;
use crate::clients::tui::view::{Flow, View};
use crate::pure::domain::{Command, TaskId};

pub fn recheck(task: TaskId, model: &mut Model) -> Flow {
    if !model.project.inbox().any(|ask| ask.task == task && ask.has_no_checks()) {
        model.recheck(task);
        return Flow::Stay;
    }
    model.query(Query::TestCommands);
    Flow::open(Search { task, found: None })
}

/// Waits until the project's manifests have been read. It shows only in the footer.
struct Search {
    task: TaskId,
    found: Option<Vec<String>>,
}

impl View for Search {
    fn draw(&mut self, _: &mut Frame, _: Rect, _: &Model) {}

    fn key(&mut self, _: &Key, _: &mut Model) -> Flow {
        Flow::Close
    }

    fn hints(&self, _: &Model) -> Vec<Hint> {
        vec![Hint::new("Esc", "back")]
    }

    fn hear(&mut self, event: ViewEvent, _: &mut Model) -> Option<ViewEvent> {
        let ViewEvent::TestCommands(found) = event else { return Some(event) };
        self.found = Some(found);
        None
    }

    fn follow(&mut self, model: &mut Model) -> Flow {
        let Some(found) = self.found.take() else { return Flow::Stay };
        if found.is_empty() {
            let said = "No test command was found, so it only catches up. `checks` in .bgsup.yaml names one.";
            model.command(Command::Recheck(self.task), said);
            return Flow::Close;
        }
        model.hold_keys();
        Flow::Replace(Box::new(reader::keep_checks(found, self.task)))
    }

    fn docked_height(&self, _: u16) -> Option<u16> {
        Some(0)
    }
}

//! A popup that asks once more, before something that is hard to take back.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use crate::clients::tui::keys::{Hint, Key, Keymap, MOTIONS, Motion, bind};
use crate::clients::tui::message::{Call, Change};
use crate::clients::tui::model::Model;
use crate::clients::tui::view::{Flow, Mouse, View};
use crate::clients::tui::widgets::frame;
use crate::clients::tui::widgets::page::Page;
use crate::clients::tui::widgets::theme::{BOLD, WARN};
use crate::pure::domain::Command;
use crate::pure::text;
use crate::pure::view::{AskView, TaskView};
use crate::system::config::Source;

#[derive(Clone, Copy, PartialEq)]
enum Action {
    Yes,
    No,
}

const KEYS: Keymap<Action> = Keymap {
    title: "When asked once more",
    bindings: &[bind(&["y"], Action::Yes, "Yes"), bind(&["n", "Esc", "q", "Enter"], Action::No, "No")],
};

pub struct Confirm {
    title: String,
    page: Page<Line<'static>>,
    /// What the footer says that a yes does.
    verb: &'static str,
    /// A yes takes it.
    call: Option<Call>,
}

pub fn cancel(task: &TaskView) -> Confirm {
    let id = task.id;
    let lines = vec![
        Line::styled(task.title.clone(), BOLD),
        Line::raw("This ends it and its children for good. Nothing is merged, and its files stay."),
    ];
    let call = Call::command(Command::Cancel(id), format!("{id} is cancelled."));
    Confirm { title: format!("Cancel {id}?"), page: Page::from_top(lines), verb: "cancel the task", call: Some(call) }
}

pub fn undo(task: &TaskView) -> Confirm {
    let id = task.id;
    let target = text::list(&task.target);
    let lines = vec![
        Line::styled(task.title.clone(), BOLD),
        Line::raw(format!(
            "A new commit reverts it on {target}, if the project's checks pass. Its review then opens again."
        )),
    ];
    let call = Call::command(Command::Undo(id, None), format!("The revert of {id} is queued."));
    Confirm { title: format!("Undo {id}?"), page: Page::from_top(lines), verb: "undo the merge", call: Some(call) }
}

pub fn accept_anyway(ask: &AskView, effect: &str, call: Call) -> Confirm {
    let doubts = ask.doubts().into_iter().map(|doubt| Line::from(vec![Span::styled("! ", WARN), Span::raw(doubt)]));
    let lines = [Line::styled(format!("y will {effect}, in spite of:"), BOLD)].into_iter().chain(doubts).collect();
    let title = format!("Accept {} anyway?", ask.task);
    Confirm { title, page: Page::from_top(lines), verb: "accept anyway", call: Some(call) }
}

pub fn trust(source: Source) -> Confirm {
    let warning = if source.says_nothing() {
        "The settings that you trusted are gone, and their checks with them. No task starts until you trust that."
    } else {
        "This project's settings can name commands that will run as you. No task starts until you trust them."
    };
    let mut lines = vec![Line::styled(warning, BOLD), Line::default()];
    lines.extend(source.text.lines().map(|line| Line::raw(text::reveal(line))));
    let call = Call::new(Change::Trust(source), "The project's settings are trusted.");
    Confirm { title: "Trust .bgsup.yaml?".into(), page: Page::from_top(lines), verb: "trust it", call: Some(call) }
}

impl View for Confirm {
    fn draw(&mut self, frame: &mut Frame, body: Rect, _: &Model) {
        let width = frame::popup_width(body, 76);
        let area = frame::popup(frame, body, width, self.page.height(width.saturating_sub(4), body.height) + 2);
        let inside = frame::boxed(frame, area, &self.title, true);
        self.page.draw(inside, frame.buffer_mut());
        frame::footnote(frame, area, if self.page.has_more_below() { "↓ more" } else { "" });
    }

    fn key(&mut self, key: &Key, model: &mut Model) -> Flow {
        if let Some(motion) = MOTIONS.find(key) {
            self.page.scroll(motion);
            return Flow::Stay;
        }
        match KEYS.find(key) {
            Some(Action::Yes) if model.is_guarding() => Flow::Stay,
            Some(Action::Yes) => {
                model.hold_keys();
                if let Some(call) = self.call.take() {
                    model.call(call);
                }
                Flow::Close
            }
            Some(Action::No) => Flow::Close,
            None => Flow::Pass,
        }
    }

    fn hints(&self, _: &Model) -> Vec<Hint> {
        KEYS.hints([(Action::Yes, Some(self.verb)), (Action::No, Some("no"))])
    }

    fn mouse(&mut self, mouse: Mouse, _: &mut Model) {
        if let Some(notch) = mouse.wheel {
            self.page.scroll(Motion::wheel(notch));
        }
    }
}

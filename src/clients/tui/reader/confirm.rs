//! A popup that asks once more, before something that is hard to take back.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use crate::clients::tui::card;
use crate::clients::tui::keys::{Hint, Key, Keymap, MOTIONS, Motion, bind};
use crate::clients::tui::message::{Call, Change, ProjectId};
use crate::clients::tui::model::Model;
use crate::clients::tui::view::{Flow, Mouse, View};
use crate::clients::tui::widgets::frame;
use crate::clients::tui::widgets::page::Page;
use crate::clients::tui::widgets::theme::{BOLD, DIM, WARN};
use crate::pure::domain::{Command, TaskId, proof};
use crate::pure::text;
use crate::pure::view::{AskView, Part, Row, TaskView};
use crate::system::config::Source;

#[derive(Clone, Copy, PartialEq)]
enum Action {
    Yes,
    No,
    Close,
}

const KEYS: Keymap<Action> = Keymap {
    title: "When asked once more",
    bindings: &[
        bind(&["y"], Action::Yes, "Yes"),
        bind(&["n"], Action::No, "No"),
        bind(&["Esc", "q", "Enter"], Action::Close, "Close"),
    ],
};

pub struct Confirm {
    title: String,
    page: Page<Line<'static>>,
    /// What the footer says that a yes does.
    verb: &'static str,
    /// What a yes does, each in its project or else in the selection's.
    calls: Vec<(Option<ProjectId>, Call)>,
    /// What a no does, with its words for the footer.
    otherwise: Option<(&'static str, Call)>,
}

/// A marked row, with what a yes does to it.
pub struct Listed {
    pub project: ProjectId,
    pub name: String,
    pub ask: AskView,
    pub call: Option<Call>,
}

impl Confirm {
    fn new(title: String, lines: Vec<Line<'static>>, verb: &'static str, call: Call) -> Confirm {
        Confirm { title, page: Page::from_top(lines), verb, calls: vec![(None, call)], otherwise: None }
    }
}

pub fn several(verb: &'static str, effect: &str, listed: Vec<Listed>) -> Confirm {
    let (taken, left): (Vec<_>, Vec<_>) = listed.into_iter().partition(|one| one.call.is_some());
    let mut lines = vec![Line::styled(format!("y will {effect}:"), BOLD)];
    for Listed { name, ask, .. } in &taken {
        let Row { title, fact, size, .. } = &ask.row;
        let facts = text::list([fact.clone()].into_iter().chain(size.map(|size| size.to_string())));
        let title = text::one_line(title, 40);
        lines.push(
            vec![
                card::mark(ask),
                Span::styled(format!(" {name} "), DIM),
                title.into(),
                Span::styled(format!("  {facts}"), if ask.row.is_plain { DIM } else { WARN }),
            ]
            .into(),
        );
    }
    if !left.is_empty() {
        let names = text::some_of(left.iter().map(|one| &one.name));
        lines.push(Line::styled(format!("! Left out, to be decided one by one: {names}"), WARN));
    }
    let title = format!("{} to {verb}", text::count(taken.len(), "task"));
    let calls = taken.into_iter().filter_map(|one| Some((Some(one.project), one.call?))).collect();
    Confirm { title, page: Page::from_top(lines), verb, calls, otherwise: None }
}

pub fn keep_checks(checks: Vec<String>, task: TaskId) -> Confirm {
    let named = proof::quoted(&checks);
    let lines = vec![
        Line::styled(format!("This project's own test command seems to be {named}."), BOLD),
        Line::raw(format!("y puts that in .bgsup.yaml, and runs it on {task} now and on all later work.")),
    ];
    let call = Call::new(Change::KeepChecks(checks, task), format!("{task} is being checked with {named}."));
    let catch_up = Call::command(Command::Recheck(task), format!("{task} catches up with its target."));
    let otherwise = Some(("only catch up", catch_up));
    Confirm { otherwise, ..Confirm::new("Check all work with it?".into(), lines, "keep it and check", call) }
}

pub fn cancel(task: &TaskView) -> Confirm {
    let id = task.id;
    let lines = vec![
        Line::styled(task.title.clone(), BOLD),
        Line::raw("This ends it and its children for good. Nothing is merged, and its files stay."),
    ];
    let call = Call::command(Command::Cancel(id), format!("{id} is cancelled."));
    Confirm::new(format!("Cancel {id}?"), lines, "cancel the task", call)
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
    Confirm::new(format!("Undo {id}?"), lines, "undo the merge", call)
}

pub fn accept_anyway(ask: &AskView, effect: &str, call: Call) -> Confirm {
    let doubts = ask.doubts().into_iter().map(|doubt| Line::from(vec![Span::styled("! ", WARN), Span::raw(doubt)]));
    let lines = [Line::styled(format!("y will {effect}, in spite of:"), BOLD)].into_iter().chain(doubts).collect();
    let title = format!("Accept {} anyway?", ask.task);
    Confirm::new(title, lines, "accept anyway", call)
}

pub fn strangers(ask: &AskView, with: Call, without: Option<Call>) -> Confirm {
    let warning = "Anybody can comment on a public repository, and your agent may do as they say. It would get this:";
    let mut lines = vec![Line::styled(warning, BOLD)];
    for part in ask.parts() {
        if let Part::Log { label, text } = part {
            lines.extend(["", label].into_iter().chain(text.lines()).map(|line| Line::raw(line.to_owned())));
        }
    }
    let otherwise = without.map(|call| ("leave strangers' out", call));
    Confirm { otherwise, ..Confirm::new("Pass a stranger's words on?".into(), lines, "pass all on", with) }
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
    Confirm::new("Trust .bgsup.yaml?".into(), lines, "trust it", call)
}

impl View for Confirm {
    fn draw(&mut self, frame: &mut Frame, body: Rect, _: &Model) {
        let width = frame::popup_width(body, if self.calls.len() > 1 { 120 } else { 76 });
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
                for (project, call) in std::mem::take(&mut self.calls) {
                    model.enter(project.unwrap_or(model.project.id));
                    model.call(call);
                }
                Flow::Close
            }
            Some(Action::No) if let Some((_, call)) = self.otherwise.take() => {
                model.call(call);
                Flow::Close
            }
            Some(Action::No | Action::Close) => Flow::Close,
            None => Flow::Pass,
        }
    }

    fn hints(&self, _: &Model) -> Vec<Hint> {
        let no = self.otherwise.as_ref().map(|(words, _)| *words);
        KEYS.hints([
            (Action::Yes, Some(self.verb)),
            (Action::No, no.or(Some("no"))),
            (Action::Close, no.and(Some("close"))),
        ])
    }

    fn mouse(&mut self, mouse: Mouse, _: &mut Model) {
        if let Some(notch) = mouse.wheel {
            self.page.scroll(Motion::wheel(notch));
        }
    }
}

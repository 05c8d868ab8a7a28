//! A form: fields, and a purpose that says what sending them does. The answer box is a form with one field.

mod assist;
mod draw;
mod issues;
mod new_task;
mod search;

use assist::Assist;
use issues::IssueList;
pub use new_task::new_task;
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::Span;
pub use search::{no_match, search};

use super::keys::{Hint, Key, Keymap, bind};
use super::message::{Call, DraftId, Effect, Query, ViewEvent};
use super::model::Model;
use super::view::{Flow, View};
use super::widgets::fields::Fields;
use super::widgets::theme::{DIM, WARN};
use crate::pure::domain::{Rule, TaskId};

#[derive(Clone, Copy, PartialEq)]
enum Action {
    Send,
    Remember,
    BreakLine,
    Editor,
    NextField,
    PreviousField,
    Close,
}

const KEYS: Keymap<Action> = Keymap {
    title: "In a text field",
    bindings: &[
        bind(&["Enter"], Action::Send, "Send"),
        bind(&["Ctrl-R"], Action::Remember, "Send a reason or a comment, and remember it for the project"),
        bind(&["Ctrl-J", "Shift-Enter", "Alt-Enter"], Action::BreakLine, "Break the line"),
        bind(&["Ctrl-G"], Action::Editor, "Edit the text in your editor"),
        bind(&["Tab"], Action::NextField, "Next field; Left and Right change a choice"),
        bind(&["Shift-Tab"], Action::PreviousField, "Previous field"),
        bind(&["Esc", "Ctrl-C"], Action::Close, "Close, and keep the draft"),
    ],
};

pub trait Purpose {
    /// Gives the call to make, if any. An error is shown, and the form stays open.
    fn send(&self, fields: &Fields, model: &mut Model) -> Result<Option<Call>, String>;

    /// What follows once it is sent.
    fn next(&self, _: &Model) -> Flow {
        Flow::Close
    }

    /// Called after each key and before the first, for fields that depend on others.
    fn adjust(&mut self, _: &mut Fields) {}

    fn hear(&mut self, event: ViewEvent, _: &mut Fields) -> Option<ViewEvent> {
        Some(event)
    }

    /// Shown under the fields.
    fn advice(&self, _: &Fields) -> Option<String> {
        None
    }

    /// Shown in place of the advice.
    fn warning(&self, _: &Fields) -> Option<String> {
        None
    }

    /// The agent that the text is for, if the form chooses one.
    fn agent(&self, _: &Fields) -> Option<String> {
        None
    }
}

impl<F: Fn(&Fields, &mut Model) -> Result<Option<Call>, String>> Purpose for F {
    fn send(&self, fields: &Fields, model: &mut Model) -> Result<Option<Call>, String> {
        self(fields, model)
    }
}

pub struct Form {
    title: String,
    /// What the footer says that Enter does.
    verb: &'static str,
    fields: Fields,
    draft: Option<DraftId>,
    purpose: Box<dyn Purpose>,
    /// For a text that goes to an agent.
    assist: Option<Assist>,
    /// For a new task.
    issues: Option<IssueList>,
    /// Its text is a reason or a comment.
    is_correction: bool,
}

impl Form {
    pub fn new(
        title: String,
        fields: Fields,
        send: impl Fn(&Fields, &mut Model) -> Result<Option<Call>, String> + 'static,
    ) -> Form {
        Form::with_purpose(title, fields, send)
    }

    pub fn with_purpose(title: String, fields: Fields, purpose: impl Purpose + 'static) -> Form {
        Form {
            title,
            verb: "send",
            fields,
            draft: None,
            purpose: Box::new(purpose),
            assist: None,
            issues: None,
            is_correction: false,
        }
    }

    /// Its first field is for the agent of this task, or of a new one.
    pub fn for_agent(self, task: Option<TaskId>, model: &mut Model) -> Form {
        model.query(Query::Vocabulary(task));
        let agent = task.and_then(|task| model.task(task)).map(|task| task.agent.to_string()).unwrap_or_default();
        Form { assist: Some(Assist::for_agent(agent)), ..self }
    }

    pub fn correction(self) -> Form {
        Form { is_correction: true, ..self }
    }

    pub fn verb(self, verb: &'static str) -> Form {
        Form { verb, ..self }
    }

    /// Opens it, with the draft of this name if one was left.
    pub fn open(mut self, draft: String, model: &mut Model) -> Flow {
        let draft = DraftId(draft);
        if let Some(left) = model.project.drafts.remove(&draft) {
            self.fields = left;
        }
        self.draft = Some(draft);
        self.purpose.adjust(&mut self.fields);
        Flow::open(self)
    }

    /// The draft goes with the call, so that the text is kept until that has worked.
    fn send(&self, remembers: bool, model: &mut Model) -> Result<(), String> {
        if remembers {
            Rule::for_correction(&self.fields.value(0)).map_err(|why| why.to_string())?;
        }
        if let Some(call) = self.purpose.send(&self.fields, model)? {
            model.call(Call { draft: self.draft.clone(), remembers, ..call });
        }
        if self.assist.is_some() {
            model.sent.extend(self.fields.filled(0));
        }
        self.keep_draft(model);
        Ok(())
    }

    fn follow_typing(&mut self, model: &mut Model) {
        if let Some(issues) = &mut self.issues {
            issues.update(&self.fields, model);
        }
        self.purpose.adjust(&mut self.fields);
        if let Some(assist) = &mut self.assist {
            assist.update(&self.fields, self.purpose.agent(&self.fields));
        }
    }

    fn keep_draft(&self, model: &mut Model) {
        if let Some(draft) = &self.draft {
            model.project.drafts.insert(draft.clone(), self.fields.clone());
        }
    }
}

impl View for Form {
    fn draw(&mut self, frame: &mut Frame, area: Rect, _: &Model) {
        let first_field = if self.fields.is_single() {
            draw::docked(frame, area, &self.title, &mut self.fields);
            area
        } else {
            let warning = self.purpose.warning(&self.fields).map(|warning| Span::styled(format!("! {warning}"), WARN));
            let note = warning.or_else(|| self.purpose.advice(&self.fields).map(|advice| Span::styled(advice, DIM)));
            draw::popup(frame, area, &self.title, &mut self.fields, note)
        };
        let issues = self.issues.as_ref().and_then(|issues| issues.candidates(&self.fields));
        if let Some(candidates) = issues.or_else(|| self.assist.as_ref()?.listed()) {
            draw::candidates(frame, first_field, &candidates);
        }
    }

    fn key(&mut self, key: &Key, model: &mut Model) -> Flow {
        if self.issues.as_mut().is_some_and(|issues| issues.key(key, &mut self.fields))
            || self.assist.as_mut().is_some_and(|assist| assist.key(key, &mut self.fields))
        {
            return Flow::Stay;
        }
        match KEYS.find(key) {
            Some(Action::Remember) if !self.is_correction => self.fields.key(key),
            Some(action @ (Action::Send | Action::Remember)) => match self.send(action == Action::Remember, model) {
                Ok(()) => return self.purpose.next(model),
                Err(why) => model.complain(why),
            },
            Some(Action::Close) => {
                self.keep_draft(model);
                return Flow::Close;
            }
            Some(Action::BreakLine) => self.fields.paste("\n"),
            Some(Action::Editor) => {
                if let Some(text) = self.fields.focused_text() {
                    model.effect(Effect::EditText(text));
                }
            }
            Some(Action::NextField) => self.fields.move_focus(1),
            Some(Action::PreviousField) => self.fields.move_focus(-1),
            None if key.name == "Ctrl-Z" => return Flow::Pass,
            None => self.fields.key(key),
        }
        self.follow_typing(model);
        Flow::Stay
    }

    fn hints(&self, _: &Model) -> Vec<Hint> {
        let is_text = self.fields.focused_text().is_some();
        let has_draft = self.draft.is_some();
        let completes = self.assist.as_ref().is_some_and(|assist| !assist.candidates.is_empty());
        let mut hints = assist::KEYS.hints([(assist::Action::Complete, completes.then_some("complete"))]);
        let marks = self.issues.as_ref().is_some_and(IssueList::has_matches);
        hints.extend(issues::KEYS.hints([(issues::Action::Mark, marks.then_some("mark"))]));
        hints.extend(KEYS.hints([
            (Action::Send, Some(self.verb)),
            (Action::Remember, self.is_correction.then_some("and remember")),
            (Action::NextField, (!self.fields.is_single() && !completes && !marks).then_some("next field")),
            (Action::BreakLine, (is_text && has_draft).then_some("new line")),
            (Action::Editor, (is_text && has_draft).then_some("editor")),
            (Action::Close, Some(if has_draft { "keep the draft" } else { "close" })),
        ]));
        if !is_text {
            hints.insert(1, Hint::new("←→", "choose"));
        }
        hints
    }

    fn is_typing(&self) -> bool {
        true
    }

    fn paste(&mut self, text: &str, model: &mut Model) {
        self.fields.paste(text);
        self.follow_typing(model);
    }

    fn hear(&mut self, event: ViewEvent, model: &mut Model) -> Option<ViewEvent> {
        match (event, &mut self.assist) {
            (ViewEvent::Issues(found), _) if let Some(issues) = &mut self.issues => issues.take(found),
            (ViewEvent::Edited(text), _) => self.fields.replace(&text),
            (ViewEvent::Vocabulary(mut vocabulary), Some(assist)) => {
                vocabulary.prompts.retain(|prompt| !model.sent.contains(prompt));
                vocabulary.prompts.extend(model.sent.clone());
                assist.vocabulary = vocabulary;
            }
            (event, _) => return self.purpose.hear(event, &mut self.fields),
        }
        self.follow_typing(model);
        None
    }

    fn docked_height(&self, width: u16) -> Option<u16> {
        if self.fields.is_single() { Some(draw::docked_height(&self.fields, width)) } else { None }
    }
}

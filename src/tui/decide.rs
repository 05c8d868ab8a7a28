//! From a key to a decision on the ask that is on screen.

use super::form::{Form, Purpose};
use super::keymap::Action;
use super::model::{Call, Flash, Model, Overlay};
use super::panes::readers;
use crate::domain::{Approval, AskId, Command, Decision};
use crate::view::AskView;

impl Model {
    pub(super) fn decide_by(&mut self, action: Action) {
        let Some(ask) = self.shown_ask().cloned() else {
            self.flash =
                self.task.map(|task| Flash::Info(format!("{task} has nothing to decide. Space goes to the next ask.")));
            return;
        };
        let (id, offer, asked) = (ask.id, &ask.offer, self.question_number());
        let approve = |approval| Decision::Approve(approval);
        match (action, &offer.always) {
            (Action::Approve, _) if ask.verdict.is_some() => self.accept(&ask, false),
            (Action::Keep, _) if offer.keep => self.accept(&ask, true),
            (Action::Approve, _) if asked == 0 && offer.approve.is_some() && ask.questions.len() <= 1 => {
                self.decide(id, approve(Approval::default()), offer.approve.as_deref().unwrap_or_default(), None);
            }
            // With several questions, y accepts only the assumption that is on screen.
            (Action::Approve, _)
                if let Some(assumption) =
                    ask.questions.get(asked).and_then(|question| question.current_assumption.as_ref()) =>
            {
                self.answer(&ask, format!("Your assumption is right: {assumption}"), None);
            }
            (Action::Approve | Action::Answer, _) if offer.answer.is_some() => {
                let title = match ask.questions.len() {
                    0 => format!("{id}: {}", offer.answer.as_deref().unwrap_or_default()),
                    1 => format!("{id}: answer"),
                    count => format!("{id}: answer {} of {count}", asked + 1),
                };
                self.open_form(Form::single(Purpose::Answer(id, asked), title, ""));
            }
            (Action::Reject, _) if let Some(effect) = &offer.reject => {
                self.open_form(Form::single(Purpose::Reject(id), format!("{id}: {effect}. Why?"), ""))
            }
            (Action::Always, Some(rule)) => match &rule.prefix {
                Some(prefix) => self.open_form(Form::single(
                    Purpose::Prefix(id),
                    format!("{id}: always allow commands that start with"),
                    prefix,
                )),
                None => self.decide(
                    id,
                    approve(Approval { always: true, ..Approval::default() }),
                    &format!("always allow {rule}"),
                    None,
                ),
            },
            (Action::Always, None) if ask.kind == "permission" => {
                self.flash = Some(Flash::Info("No rule can cover a compound command; y allows it once.".into()))
            }
            (Action::Edit, _) if let Some(caps) = &offer.caps => {
                self.open_form(Form::delegation(&ask, caps, &self.board.agents))
            }
            _ => self.flash = Some(Flash::Info(format!("{} does nothing on a {}.", action.key(), ask.kind))),
        }
    }

    pub(super) fn pick(&mut self, number: usize) {
        let Some(ask) = self.shown_ask().cloned() else { return };
        let Some(option) =
            ask.questions.get(self.question_number()).and_then(|question| question.options.get(number - 1))
        else {
            return;
        };
        if ask.kind == "dispute" {
            self.decide(ask.id, Decision::Pick(vec![number]), &format!("side {number}"), None);
        } else {
            self.answer(&ask, option.clone(), None);
        }
    }

    /// The answers go together, with the last one.
    pub(super) fn answer(&mut self, ask: &AskView, text: String, purpose: Option<Purpose>) {
        let mut answers = self.answers.get(&ask.id).cloned().unwrap_or_default();
        answers.push(text);
        if answers.len() < ask.questions.len() {
            self.answers.insert(ask.id, answers);
        } else {
            let said = format!("answered {}", crate::text::one_line(&answers.join("; "), 60));
            self.decide(ask.id, Decision::Answer(answers), &said, purpose);
        }
    }

    pub(super) fn decide(&mut self, ask: AskId, decision: Decision, said: &str, purpose: Option<Purpose>) {
        let merges = matches!(decision, Decision::Approve(_))
            && self.inbox().any(|open| open.id == ask && open.leads_to_merge());
        // What becomes of a merge is told when it is known.
        let said = if merges { String::new() } else { format!("{ask}: {said}") };
        self.call(Call::Do {
            command: Command::Decide(ask, decision),
            said,
            purpose: purpose.or(Some(Purpose::Key(ask))),
        });
    }

    /// Work that is contradicted, or has a warning, takes a second yes.
    fn accept(&mut self, ask: &AskView, keep: bool) {
        let decision = Decision::Approve(Approval { keep, ..Approval::default() });
        let call = Call::Do {
            command: Command::Decide(ask.id, decision),
            said: String::new(),
            purpose: Some(Purpose::Key(ask.id)),
        };
        if ask.doubts().is_empty() {
            self.call(call);
        } else {
            self.overlays.push(Overlay::Reader(readers::accept_anyway(ask, keep, call).into()));
            self.hold_keys();
        }
    }
}

//! Answering questions one after another: by an option, in words, or both.

use ratatui::Frame;
use ratatui::layout::Rect;

use super::{ANSWERS, Action, decision, still_open};
use crate::clients::tui::form::Form;
use crate::clients::tui::keys::{Hint, Key};
use crate::clients::tui::message::Call;
use crate::clients::tui::model::{Answer, Model};
use crate::clients::tui::view::{Flow, View};
use crate::clients::tui::widgets::fields::Fields;
use crate::pure::domain::{AskId, AskKind, Decision};
use crate::pure::signal::Question;
use crate::pure::text;
use crate::pure::view::AskView;

/// The answers go together, so only the last one gives a call.
pub fn answer(ask: &AskView, answer: Answer, model: &mut Model) -> Option<Call> {
    let mut answers = model.project.answers.get(&ask.id).cloned().unwrap_or_default();
    answers.push(answer);
    if answers.len() < ask.questions.len() {
        model.project.answers.insert(ask.id, answers);
        return None;
    }
    let (texts, typed): (Vec<_>, Vec<_>) = answers.into_iter().map(|answer| (answer.text, answer.typed)).unzip();
    let said = format!("answered {}", text::one_line(&texts.join("; "), 60));
    Some(Call { typed: Some(typed.join("\n")), ..decision(ask.id, Decision::Answer(texts), &said) })
}

pub fn answer_box(ask: &AskView, model: &mut Model) -> Flow {
    let id = ask.id;
    let asked = model.question_number(ask.id);
    let title = match ask.questions.len() {
        0 => format!("{id}: {}", ask.offer.answer.as_deref().unwrap_or_default()),
        1 => format!("{id}: answer"),
        count => format!("{id}: answer {} of {count}", asked + 1),
    };
    let form = Form::new(title, Fields::single("", ""), move |fields, model| {
        let text = fields.required()?;
        Ok(answer(&still_open(id, model)?, Answer { typed: text.clone(), text }, model))
    });
    form.for_agent(Some(ask.task), model).open(format!("answer {asked} to {id}"), model)
}

/// An option that promises more words opens a box for them.
pub fn pick(ask: &AskView, key: &Key, model: &mut Model) -> Flow {
    let Some(choice) = Choice::at(key, ask, model) else { return Flow::Stay };
    if ask.offer.answer.is_some() && Question::promises_words(&choice.option) {
        return choice.words_box(ask.id, model);
    }
    if let Some(call) = choice.take(ask, None, model) {
        model.call(call);
    }
    Flow::Stay
}

/// An option of the question that is up.
struct Choice {
    /// Counted from 1.
    number: usize,
    option: String,
}

impl Choice {
    fn at(key: &Key, ask: &AskView, model: &Model) -> Option<Choice> {
        let question = ask.questions.get(model.question_number(ask.id))?;
        let place = key.place()?;
        Some(Choice { number: place + 1, option: question.options.get(place)?.clone() })
    }

    fn words_box(self, id: AskId, model: &mut Model) -> Flow {
        let draft = format!("words with answer {} to {id}", model.question_number(id));
        let title = format!("{id}: {} {}", self.number, self.option);
        let fields = Fields::single("", "Your words, or Enter for the option alone");
        let form = Form::new(title, fields, move |fields, model| {
            Ok(self.take(&still_open(id, model)?, fields.filled(0), model))
        });
        form.for_agent(model.open_ask(id).map(|ask| ask.task), model).open(draft, model)
    }

    fn take(&self, ask: &AskView, words: Option<String>, model: &mut Model) -> Option<Call> {
        if ask.kind != AskKind::Dispute {
            let typed = words.clone().unwrap_or_default();
            let text = match words {
                Some(words) => Question::option_with(&self.option, &words),
                None => self.option.clone(),
            };
            return answer(ask, Answer { text, typed }, model);
        }
        let side = match words {
            Some(words) => Decision::PickSaying(vec![self.number], words),
            None => Decision::Pick(vec![self.number]),
        };
        Some(decision(ask.id, side, &format!("side {}", self.number)))
    }
}

/// Waits for the number of the option that is to get words. It shows only in the footer.
pub struct OptionPrompt(pub AskId);

impl View for OptionPrompt {
    fn draw(&mut self, _: &mut Frame, _: Rect, _: &Model) {}

    fn key(&mut self, key: &Key, model: &mut Model) -> Flow {
        let choice = model.open_ask(self.0).and_then(|ask| Choice::at(key, ask, model));
        match choice.map(|choice| choice.words_box(self.0, model)) {
            Some(Flow::Open(form)) => Flow::Replace(form),
            _ => Flow::Close,
        }
    }

    fn hints(&self, _: &Model) -> Vec<Hint> {
        let mut hints = ANSWERS.hints([(Action::Pick, Some("the option to add words to"))]);
        hints.push(Hint::new("Esc", "back"));
        hints
    }

    fn docked_height(&self, _: u16) -> Option<u16> {
        Some(0)
    }
}

//! From a key to a decision on an ask. The inbox and the diff both decide through this.

mod checks;
mod delegation;
pub mod marked;
mod question;
mod rules;

pub use checks::recheck;

use super::form::Form;
use super::keys::{Hint, Key, Keymap, bind};
use super::message::{Call, Effect};
use super::model::{Answer, In, Model};
use super::reader;
use super::view::Flow;
use super::widgets::fields::Fields;
use crate::pure::domain::{Approval, AskId, AskKind, Cause, Command, Decision, Verdict};
use crate::pure::text;
use crate::pure::view::{AskView, Strangers};

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    Approve,
    Reject,
    Keep,
    PullRequest,
    Pick,
    Answer,
    Edit,
    Always,
}

/// These are all that a review takes.
pub const VERDICTS: Keymap<Action> = Keymap {
    title: "Deciding",
    bindings: &[
        bind(&["y"], Action::Approve, "Approve, or accept the assumption on screen"),
        bind(&["n"], Action::Reject, "Reject, or send work back with your comments"),
        bind(&["b"], Action::Keep, "Accept, but keep the branch"),
        bind(&["p"], Action::PullRequest, "Accept, push, and open a pull request"),
    ],
};

pub const ANSWERS: Keymap<Action> = Keymap {
    title: "Answering",
    bindings: &[
        bind(&["1-9"], Action::Pick, "Pick an option, or turn to that attempt"),
        bind(
            &["e"],
            Action::Edit,
            "Pick an option and add words, or edit a delegation, a proposal or a commit message",
        ),
        bind(&["Enter"], Action::Answer, "Type an answer"),
        bind(&["A"], Action::Always, "Always allow this tool or command"),
    ],
};

pub fn act(action: Action, key: &Key, ask: &AskView, model: &mut Model) -> Flow {
    // Enter only opens a box, and what is typed after it must not be read as keys.
    if model.is_guarding() && action != Action::Answer {
        return Flow::Stay;
    }
    let offer = &ask.offer;
    let question = ask.questions.get(model.question_number(ask.id));
    match action {
        Action::Approve if ask.verdict.is_some() => {
            return accept(ask, offer.approve.as_deref().unwrap_or_default(), Approval::default(), model);
        }
        Action::Keep if offer.keep => {
            return accept(ask, "accept, keep the branch", Approval { keep: true, ..Approval::default() }, model);
        }
        Action::PullRequest if offer.pull_request => {
            let approval = Approval { pull_request: true, ..Approval::default() };
            return accept(ask, "push it for a pull request", approval, model);
        }
        Action::Edit if let Some(message) = ask.commit_message() => return message_box(ask, message, model),
        Action::Edit if let Some(text) = ask.proposal() => model.effect(Effect::EditProposal(ask.id, text.into())),
        Action::Approve if offer.strangers != Strangers::Nothing => return pass_on_strangers(ask, model),
        Action::Reject if ask.cause == Some(Cause::PullRequest) => {
            model.call(decision(ask.id, Decision::Reject(String::new()), "leave it"));
        }
        Action::Approve
            if ask.questions.len() <= 1
                && let Some(effect) = &offer.approve =>
        {
            model.call(decision(ask.id, Decision::Approve(Approval::default()), effect));
        }
        Action::Approve
            if let Some(assumption) = question.and_then(|question| question.current_assumption.as_ref()) =>
        {
            model.hold_keys();
            let text = format!("Your assumption is right: {assumption}");
            if let Some(call) = question::answer(ask, Answer { text, ..Answer::default() }, model) {
                model.call(call);
            }
        }
        Action::Approve | Action::Answer if offer.answer.is_some() => return question::answer_box(ask, model),
        Action::Reject if let Some(effect) = &offer.reject => return reason_box(ask, effect, model),
        Action::Pick if !ask.rival_reviews().is_empty() => turn_to_attempt(ask, key, model),
        Action::Pick => return question::pick(ask, key, model),
        Action::Edit if let Some(caps) = &offer.caps => return delegation::form(ask, caps, model),
        Action::Edit if question.is_some_and(|question| !question.options.is_empty()) => {
            return Flow::open(question::OptionPrompt(ask.id));
        }
        Action::Always if !offer.always.is_empty() => return rules::offer(ask, model),
        Action::Always if ask.kind == AskKind::Permission => model.say("No rule can allow this; y allows it once."),
        _ => model.say(format!("{} does nothing on a {}.", key.name, ask.kind)),
    }
    Flow::Stay
}

/// Whether this accepts an assumption, which the human must then have been shown.
pub fn accepts_assumption(action: Action, ask: &AskView, model: &Model) -> bool {
    let question = ask.questions.get(model.question_number(ask.id));
    action == Action::Approve && question.is_some_and(|question| question.current_assumption.is_some())
}

/// `takes_enter` is false where Enter has another meaning.
pub fn hints(ask: &AskView, takes_enter: bool, model: &Model) -> Vec<Hint> {
    let offer = &ask.offer;
    let question = ask.questions.get(model.question_number(ask.id));
    let has_options = question.is_some_and(|question| !question.options.is_empty());
    let approve = match question {
        Some(question) => question.current_assumption.as_ref().map(|_| "accept the assumption"),
        None if ask.verdict == Some(Verdict::Contradicted) => Some("accept anyway"),
        None => offer.approve.as_deref(),
    };
    let reject = match ask.prospects.as_ref().map_or(0, |review| review.comments) {
        0 => offer.reject.clone(),
        count => Some(format!("send back {}", text::count(count, "comment"))),
    };
    let can_edit = offer.caps.is_some() || ask.proposal().is_some();
    let edit = if has_options { Some("pick and add") } else { can_edit.then_some("edit") };

    let pick = if ask.rival_reviews().is_empty() { has_options.then_some("pick") } else { Some("attempt") };
    let mut hints = ANSWERS.hints([(Action::Pick, pick)]);
    hints.extend(VERDICTS.hints([(Action::Approve, approve)]));
    hints.extend(ANSWERS.hints([(Action::Answer, if takes_enter { offer.answer.as_deref() } else { None })]));
    let place = if ask.verdict == Some(Verdict::Contradicted) { 0 } else { hints.len() };
    hints.splice(place..place, VERDICTS.hints([(Action::Reject, reject.as_deref())]));
    hints.extend(
        ANSWERS.hints([(Action::Always, (!offer.always.is_empty()).then_some("always")), (Action::Edit, edit)]),
    );
    hints
}

/// The hints for the keys that are needed less often.
pub fn rare_hints(ask: &AskView) -> Vec<Hint> {
    let is_usual = ask.offer.approve.as_ref().is_some_and(|effect| effect.contains("pull request"));
    let mut hints =
        VERDICTS.hints([(Action::PullRequest, (ask.offer.pull_request && !is_usual).then_some("pull request"))]);
    hints.extend(ANSWERS.hints([(Action::Edit, ask.commit_message().map(|_| "commit message"))]));
    hints.extend(VERDICTS.hints([(Action::Keep, ask.offer.keep.then_some("keep branch"))]));
    hints
}

fn turn_to_attempt(ask: &AskView, key: &Key, model: &mut Model) {
    match key.place().and_then(|place| *ask.rival_reviews().get(place)?) {
        Some(review) => model.select_ask(In(model.project.id, review)),
        None => model.say("That attempt is not in review."),
    }
}

fn decision(ask: AskId, decision: Decision, said: &str) -> Call {
    Call::command(Command::Decide(ask, decision), format!("{ask} is decided: {said}."))
}

/// An ask may be closed while an answer to it is being typed.
fn still_open(id: AskId, model: &Model) -> Result<AskView, String> {
    model.open_ask(id).cloned().ok_or_else(|| format!("{id} was decided or withdrawn meanwhile, so this was not sent."))
}

/// Work that is contradicted, or has a warning, takes a second yes.
fn accept(ask: &AskView, effect: &str, approval: Approval, model: &mut Model) -> Flow {
    let call = decision(ask.id, Decision::Approve(approval), effect);
    if ask.doubts().is_empty() {
        model.call(call);
        return Flow::Stay;
    }
    model.hold_keys();
    Flow::open(reader::accept_anyway(ask, effect, call))
}

fn pass_on_strangers(ask: &AskView, model: &mut Model) -> Flow {
    let approve = |with_strangers, said| {
        decision(ask.id, Decision::Approve(Approval { with_strangers, ..Approval::default() }), said)
    };
    let without = (ask.offer.strangers == Strangers::Some).then(|| approve(false, "the agent sees to the rest"));
    model.hold_keys();
    Flow::open(reader::strangers(ask, approve(true, "the agent gets all of it"), without))
}

fn message_box(ask: &AskView, message: &str, model: &mut Model) -> Flow {
    let task = ask.task;
    let form = Form::new(format!("The commit message of {task}"), Fields::single(message, ""), move |fields, _| {
        let command = Command::Reword(task, fields.required()?);
        Ok(Some(Call::command(command, format!("The commit message of {task} is saved."))))
    });
    form.verb("save").open(format!("commit message for {}", ask.id), model)
}

fn reason_box(ask: &AskView, effect: &str, model: &mut Model) -> Flow {
    let id = ask.id;
    let comments = ask.prospects.as_ref().map_or(0, |review| review.comments);
    let title = if !ask.offer.has_reason {
        format!("{id}: {effect}. Why?")
    } else if comments == 0 {
        format!("{id}: {effect} with the failed evidence")
    } else {
        format!("{id}: {effect} with {}", text::count(comments, "comment"))
    };
    let placeholder = if ask.offer.has_reason { "Enter sends it, or add words first" } else { "" };

    let form = Form::new(title, Fields::single("", placeholder), move |fields, model| {
        let ask = still_open(id, model)?;
        let reason = if ask.offer.has_reason { fields.value(0) } else { fields.required()? };
        let said = if ask.verdict.is_some() || ask.proposal().is_some() { "sent back" } else { "rejected" };
        Ok(Some(Call { typed: Some(reason.clone()), ..decision(id, Decision::Reject(reason), said) }))
    });
    form.correction().for_agent(Some(ask.task), model).open(format!("reason for {id}"), model)
}

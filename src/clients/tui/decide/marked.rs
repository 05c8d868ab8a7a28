//! Marking rows of the inbox, and deciding all of those after one page that lists them.

use indexmap::IndexSet;

use super::decision;
use crate::clients::tui::keys::{Help, Hint, Key, Keymap, bind};
use crate::clients::tui::message::Call;
use crate::clients::tui::model::{In, Model, ProjectModel};
use crate::clients::tui::reader::{self, Listed};
use crate::clients::tui::view::Flow;
use crate::pure::domain::{Approval, Command, Decision};
use crate::pure::text;
use crate::pure::view::AskView;

#[derive(Clone, Copy, PartialEq)]
enum Marking {
    One,
    Plain,
}

const MARKING: Keymap<Marking> = Keymap {
    title: "Marking",
    bindings: &[
        bind(&["v"], Marking::One, "Mark the row, or unmark it, and go to the next"),
        bind(&["V"], Marking::Plain, "Mark every plain review"),
    ],
};

#[derive(Clone, Copy, PartialEq)]
enum Action {
    Accept,
    Push,
    Cancel,
    Unmark,
}

const KEYS: Keymap<Action> = Keymap {
    title: "While rows are marked",
    bindings: &[
        bind(&["y"], Action::Accept, "Accept them, after a page that lists them"),
        bind(&["p"], Action::Push, "The same, and open their pull requests"),
        bind(&["X"], Action::Cancel, "The same, to cancel their tasks"),
        bind(&["Esc"], Action::Unmark, "Unmark them"),
    ],
};

/// `None` if the key is not about marks.
pub fn press(key: &Key, model: &mut Model) -> Option<Flow> {
    match MARKING.find(key) {
        Some(Marking::One) => mark_one(model),
        Some(Marking::Plain) => mark_plain(model),
        None => match KEYS.find(key).filter(|_| !model.marked().is_empty())? {
            Action::Unmark => model.inbox.marked.clear(),
            action => return Some(list(action, model)),
        },
    }
    Some(Flow::Stay)
}

/// In the place of all others, while rows are marked.
pub fn hints(model: &Model) -> Option<Vec<Hint>> {
    let marked = model.marked();
    if marked.is_empty() {
        return None;
    }
    let words = |action: Action| {
        let count = marked.iter().filter(|(_, ask)| action.call(ask).is_some()).count();
        (count > 0).then(|| format!("{} {count}", action.verb()))
    };
    let [accept, push, cancel] = [Action::Accept, Action::Push, Action::Cancel].map(words);
    let mut hints = KEYS.hints([
        (Action::Accept, accept.as_deref()),
        (Action::Push, push.as_deref()),
        (Action::Cancel, cancel.as_deref()),
    ]);
    hints.extend(MARKING.hints([(Marking::One, Some("mark"))]));
    hints.extend(KEYS.hints([(Action::Unmark, Some("unmark all"))]));
    Some(hints)
}

/// For an inbox with nothing marked.
pub fn first_hints(model: &Model) -> Vec<Hint> {
    let plain = model.asks().iter().filter(|(_, ask)| ask.row.is_plain).count();
    MARKING.hints([(Marking::Plain, (plain > 1).then(|| format!("mark {plain} plain")).as_deref())])
}

pub fn help() -> [Help; 2] {
    [MARKING.help(), KEYS.help()]
}

fn mark_one(model: &mut Model) {
    let (Some(id), Some(ask)) = (model.selected_ask(), model.shown_ask()) else { return };
    if model.inbox.marked.contains(&id) {
        model.inbox.marked.remove(&id);
    } else if ask.needs_own_decision() || ask.own_task().is_none() {
        let name = model.name_of(ask.own_task().map_or(ask.id.to_string(), String::from));
        model.say(format!("{name} is not marked: work with a warning or a failure is decided by itself."));
    } else {
        model.inbox.marked.insert(id);
    }
    if let Some(next) = model.ask_ids().into_iter().skip_while(|other| *other != id).nth(1) {
        model.select_ask(next);
    }
}

fn mark_plain(model: &mut Model) {
    let asks = model.asks();
    let plain = asks.iter().filter(|(project, ask)| ask.row.is_plain && !model.is_out_of_reach(project));
    let plain: Vec<_> = plain.map(|(project, ask)| In(project.id, ask.id)).collect();
    if plain.is_empty() {
        model.say("No review is plain. v marks one by one.");
    }
    model.inbox.marked.extend(plain);
}

fn list(action: Action, model: &mut Model) -> Flow {
    let listed = |(project, ask): (&ProjectModel, &AskView)| Listed {
        project: project.id,
        name: model.name_in(project, ask.task),
        ask: ask.clone(),
        call: action.call(ask),
    };
    let listed: Vec<_> = model.marked().into_iter().map(listed).collect();
    if listed.iter().all(|one| one.call.is_none()) {
        model.say(format!("There is nothing to {} among the marked rows. Esc unmarks them.", action.verb()));
        return Flow::Stay;
    }
    let effect = match action {
        Action::Accept => {
            let effects =
                listed.iter().filter(|one| one.call.is_some()).filter_map(|one| one.ask.offer.approve.as_ref());
            text::list(effects.collect::<IndexSet<_>>())
        }
        Action::Push => "accept, push, and open a pull request for each".into(),
        Action::Cancel | Action::Unmark => "end them and their children for good, with nothing merged".into(),
    };
    model.hold_keys();
    Flow::open(reader::several(action.verb(), &effect, listed))
}

impl Action {
    fn verb(self) -> &'static str {
        match self {
            Action::Accept => "accept",
            Action::Push => "push",
            Action::Cancel => "cancel",
            Action::Unmark => "unmark",
        }
    }

    /// `None` where it does not apply. A comment may have been added since the row was marked.
    fn call(self, ask: &AskView) -> Option<Call> {
        let approve = |approval| Some(decision(ask.id, Decision::Approve(approval), "accepted"));
        match self {
            _ if ask.needs_own_decision() => None,
            Action::Accept if ask.verdict.is_some() => approve(Approval::default()),
            Action::Push if ask.offer.pull_request => approve(Approval { pull_request: true, ..Approval::default() }),
            Action::Cancel => Some(Call::command(Command::Cancel(ask.task), format!("{} is cancelled.", ask.task))),
            Action::Accept | Action::Push | Action::Unmark => None,
        }
    }
}

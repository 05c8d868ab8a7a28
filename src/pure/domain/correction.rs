//! What the human tells agents to do differently: remembered for the project, or noticed when it is said again.

use std::collections::BTreeSet;

use super::ask::Decision;
use super::command::{Command, Rejection};
use super::draft::{Draft, RuleResult, check_text, refuse};
use super::event::Event;
use super::id::TaskId;
use super::permission::Rule;
use super::permission::event::RuleEvent;
use super::review::Correction;
use super::state::State;
use crate::pure::limits;

/// How many of the latest are held against a new one.
const RECENT: usize = 200;

/// Words that say nothing of what a correction is about.
const FILLERS: &str = "a again all also an and any are as at be can could do don for here i in is it just me must my \
    need needs no not of on only our please s should so t that the these this to too use we with you your";

impl Command {
    /// The reason or the comment that it carries.
    pub fn correction(&self) -> Option<&str> {
        match self.plain() {
            Command::Decide(_, Decision::Reject(text))
            | Command::Comment { text, .. }
            | Command::EditComment(_, _, text) => Some(text),
            _ => None,
        }
    }
}

impl Rule {
    pub fn for_correction(text: &str) -> Result<Rule, Rejection> {
        check_text("correction", text)?;
        if text.len() > limits::CORRECTION {
            refuse!("a correction to remember has at most 4 KiB; put a longer one in your agents' instruction file");
        }
        Ok(Rule { tool: "correction".into(), correction: Some(text.trim().into()), ..Rule::default() })
    }
}

impl Draft<'_> {
    pub fn remember(&mut self, text: &str) -> RuleResult {
        let rule = Rule::for_correction(text)?;
        if !self.state.rules.contains(&rule) {
            self.emit(Event::Rule(RuleEvent::RuleAdded { rule }));
        }
        Ok(())
    }
}

impl State {
    pub fn remembered(&self) -> impl Iterator<Item = &str> {
        self.rules.iter().filter_map(|rule| rule.correction.as_deref())
    }

    /// The task that was told much the same as `task` is now, in another round, unless that is remembered already.
    pub fn told_before(&self, task: TaskId, text: &str) -> Option<TaskId> {
        if text.len() > limits::CORRECTION {
            return None;
        }
        let subject = telling_words(text);
        let is_alike = |other: &str| are_alike(&subject, &telling_words(other));
        if self.remembered().any(is_alike) {
            return None;
        }
        let turn = self.task(task).turns;
        let mut earlier = self.corrections.iter().rev().filter(|old| (old.task, old.turn) != (task, turn));
        earlier.find(|old| is_alike(&old.text)).map(|old| old.task)
    }

    pub(super) fn note_correction(&mut self, task: TaskId, text: &str) {
        if (1..=limits::CORRECTION).contains(&text.len()) {
            self.corrections.push_back(Correction { task, turn: self.task(task).turns, text: text.into() });
        }
        if self.corrections.len() > RECENT {
            self.corrections.pop_front();
        }
    }
}

/// In lower case, and without a plural's `s`.
fn telling_words(text: &str) -> BTreeSet<String> {
    let text = text.to_lowercase();
    let words = text.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty());
    let telling = words.filter(|word| !FILLERS.split(' ').any(|filler| filler == *word));
    telling.map(|word| word.strip_suffix('s').unwrap_or(word).into()).collect()
}

/// Whether at least half of all their words are shared.
fn are_alike(one: &BTreeSet<String>, other: &BTreeSet<String>) -> bool {
    let shared = one.intersection(other).count();
    shared > 0 && 4 * shared >= one.len() + other.len() && (shared > 1 || one == other)
}

#[test]
fn two_corrections_are_alike_by_the_words_that_tell() {
    for (one, other, expected) in [
        ("Use ES5 only", "ES5 only, please!", true),
        ("Don't use arrow functions, we target ES5", "No arrow functions here", true),
        ("Add a changelog entry", "please add an entry to the CHANGELOG too", true),
        ("Add a test for the empty cart", "Add a changelog entry", false),
        ("Add tests", "Remove tests", false),
        ("No", "No", false),
    ] {
        assert_eq!(are_alike(&telling_words(one), &telling_words(other)), expected, "{one}; {other}");
    }
}

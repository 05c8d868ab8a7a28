//! Help with typing for an agent: `@` completes files, `/` its commands, and Up recalls what was sent before.

use nucleo_matcher::pattern::{AtomKind, CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher};

use crate::clients::submit::Vocabulary;
use crate::clients::tui::keys::{Key, Keymap, bind};
use crate::clients::tui::widgets::fields::Fields;

pub const MOST_CANDIDATES: usize = 6;

/// A list beside the field.
pub struct Candidates {
    pub title: String,
    pub rows: Vec<String>,
    pub chosen: Option<usize>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    Complete,
    Up,
    Down,
}

pub const KEYS: Keymap<Action> = Keymap {
    title: "Typing for an agent",
    bindings: &[
        bind(&["Tab"], Action::Complete, "Complete the file after `@`, or the command after a leading `/`"),
        bind(&["Up"], Action::Up, "The completion above, or from the first line an earlier prompt"),
        bind(&["Down"], Action::Down, "The completion below, or a later prompt"),
    ],
};

#[derive(Default)]
pub struct Assist {
    /// The agent of the task that the form is about.
    pub agent: String,
    pub vocabulary: Vocabulary,
    /// Each as it would replace the word that is being typed.
    pub candidates: Vec<String>,
    chosen: usize,
    recall: Option<Recall>,
}

struct Recall {
    /// The place of the prompt that is shown.
    at: usize,
    /// What was in the field before.
    own: String,
}

impl Assist {
    pub fn for_agent(agent: String) -> Assist {
        Assist { agent, ..Assist::default() }
    }

    pub fn listed(&self) -> Option<Candidates> {
        let rows = self.candidates.clone();
        (!rows.is_empty()).then(|| Candidates { title: "Tab completes".into(), rows, chosen: Some(self.chosen) })
    }

    /// Says whether the key was one of its own.
    pub fn key(&mut self, key: &Key, fields: &mut Fields) -> bool {
        if fields.focus != 0 {
            return false;
        }

        let count = self.candidates.len();
        match KEYS.find(key) {
            Some(Action::Complete) if count > 0 => {
                fields.complete(&self.candidates[self.chosen]);
                self.candidates.clear();
            }
            Some(Action::Up) if count > 0 => self.chosen = (self.chosen + count - 1) % count,
            Some(Action::Down) if count > 0 => self.chosen = (self.chosen + 1) % count,
            Some(Action::Up) if self.recall.is_some() || !fields.move_up() => self.earlier(fields),
            Some(Action::Up) => {}
            Some(Action::Down) if self.recall.is_some() => self.later(fields),
            _ => return false,
        }
        true
    }

    /// Follows any other key, and a paste.
    pub fn update(&mut self, fields: &Fields, chosen_agent: Option<String>) {
        self.recall = None;
        self.chosen = 0;
        let before = if fields.focus == 0 { fields.before_cursor() } else { String::new() };
        let word = before.rsplit(char::is_whitespace).next().unwrap_or_default();
        self.candidates = match (word.strip_prefix('@'), word.strip_prefix('/')) {
            (Some(start), _) => best(start, &self.vocabulary.files).into_iter().map(mention).collect(),
            (_, Some(start)) if word == before => {
                let agent = chosen_agent.as_ref().unwrap_or(&self.agent);
                let commands = self.vocabulary.commands.get(agent).map_or(&[][..], Vec::as_slice);
                best(start, commands).into_iter().map(|name| format!("/{name}")).collect()
            }
            _ => Vec::new(),
        };
    }

    fn earlier(&mut self, fields: &mut Fields) {
        let prompts = &self.vocabulary.prompts;
        let Some(at) = self.recall.as_ref().map_or(prompts.len(), |recall| recall.at).checked_sub(1) else { return };
        self.recall.get_or_insert_with(|| Recall { at, own: fields.value(0) }).at = at;
        fields.replace(&prompts[at]);
    }

    fn later(&mut self, fields: &mut Fields) {
        let Some(mut recall) = self.recall.take() else { return };
        recall.at += 1;
        match self.vocabulary.prompts.get(recall.at) {
            Some(prompt) => {
                fields.replace(prompt);
                self.recall = Some(recall);
            }
            None => fields.replace(&recall.own),
        }
    }
}

pub fn best<'a>(typed: &str, names: &'a [String]) -> Vec<&'a String> {
    let pattern = Pattern::new(typed, CaseMatching::Smart, Normalization::Smart, AtomKind::Fuzzy);
    let mut found = pattern.match_list(names, &mut Matcher::new(Config::DEFAULT.match_paths()));
    found.sort_by_key(|(name, score)| (std::cmp::Reverse(*score), name.len()));
    found.into_iter().take(MOST_CANDIDATES).map(|(name, _)| name).collect()
}

fn mention(path: &String) -> String {
    if path.contains(char::is_whitespace) { format!("@\"{path}\"") } else { format!("@{path}") }
}

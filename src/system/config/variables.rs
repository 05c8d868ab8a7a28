//! `{{ name }}` in plans, task files and playbooks. `\{{ name }}` stays as text.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::values::Items;
use crate::pure::{limits, text};

#[derive(Default)]
pub struct Variables {
    values: BTreeMap<String, String>,
    used: RefCell<BTreeSet<String>>,
}

/// In snake case, however it was written.
pub fn snake_case(name: &str) -> String {
    name.trim().to_lowercase().replace([' ', '-'], "_")
}

impl Variables {
    pub fn set(&mut self, name: &str, value: String) {
        self.values.insert(snake_case(name), value);
    }

    pub fn has(&self, name: &str) -> bool {
        self.values.contains_key(&snake_case(name))
    }

    pub fn was_used(&self, name: &str) -> bool {
        self.used.borrow().contains(&snake_case(name))
    }

    /// Fails with the first name that has no value.
    pub fn fill(&self, text: &str) -> Result<String, String> {
        static SLOT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(\\?)\{\{\s*([\w-]+)\s*\}\}").expect("valid"));
        let mut missing = None;
        let mut added = 0;
        let filled = SLOT.replace_all(text, |slot: &Captures| match self.values.get(&snake_case(&slot[2])) {
            _ if !slot[1].is_empty() => slot[0][1..].to_owned(),
            // Enough to be refused as too large, and no more.
            Some(_) if added > limits::PROMPT => String::new(),
            Some(value) => {
                self.used.borrow_mut().insert(snake_case(&slot[2]));
                added += value.len();
                value.clone()
            }
            None => missing.get_or_insert_with(|| slot[2].to_owned()).clone(),
        });
        match missing {
            Some(name) => Err(name),
            None => Ok(filled.into()),
        }
    }

    pub fn fill_items(&self, items: Items) -> Result<Items, String> {
        match items {
            Items::One(text) => self.fill(&text).map(Items::One),
            Items::Many(texts) => texts.iter().map(|text| self.fill(text)).collect::<Result<_, _>>().map(Items::Many),
        }
    }

    pub fn unknown(&self, name: &str) -> String {
        let near = text::nearest(name, self.values.keys().map(String::as_str))
            .filter(|near| strsim::damerau_levenshtein(near, name) <= 2)
            .map(|near| format!(" (did you mean `{near}`?)"));
        format!(
            "the variable `{name}` has no value{}: define it (for a plan, `--set {name}=VALUE` does), or write \\{{{{ {name} }}}} to keep the text",
            near.unwrap_or_default()
        )
    }
}

//! The list of open issues that `#` brings up in a new task. What is marked there goes into the form's own field.

use super::assist::{Candidates, best};
use crate::clients::tui::keys::{Key, Keymap, bind};
use crate::clients::tui::message::Query;
use crate::clients::tui::model::Model;
use crate::clients::tui::widgets::fields::{Field, Fields};
use crate::system::forge::IssueHeading;

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    Mark,
    Up,
    Down,
}

pub const KEYS: Keymap<Action> = Keymap {
    title: "After `#` in a new task",
    bindings: &[
        bind(&["Tab"], Action::Mark, "Mark the issue, or unmark it; each gets a task"),
        bind(&["Up"], Action::Up, "The issue above"),
        bind(&["Down"], Action::Down, "The issue below"),
    ],
};

pub struct IssueList {
    /// The place of the field that has the marked ones.
    field: usize,
    is_asked_for: bool,
    /// Each as `#61 Title`, once they have come, or why they have not.
    open: Option<Result<Vec<String>, String>>,
    /// What follows the `#` that is being typed.
    search: Option<String>,
    matches: Vec<String>,
    chosen: usize,
}

pub fn field(marked: &str) -> Field {
    Field::text("Issues", marked, "numbers, for a task each; # in the task lists them")
}

/// The task without the `#` and the words that were only typed to find issues.
pub fn without_search(task: &str) -> &str {
    let (before, last) = task.rsplit_once(char::is_whitespace).unwrap_or(("", task));
    if last.starts_with('#') { before.trim_end() } else { task }
}

impl IssueList {
    pub fn new(field: usize) -> IssueList {
        IssueList { field, is_asked_for: false, open: None, search: None, matches: Vec::new(), chosen: 0 }
    }

    pub fn take(&mut self, issues: Result<Vec<IssueHeading>, String>) {
        let line = |IssueHeading { number, title }| format!("#{number} {title}");
        self.open = Some(issues.map(|issues| issues.into_iter().map(line).collect()));
    }

    /// Follows any other key. Gh is asked at the first `#`.
    pub fn update(&mut self, fields: &Fields, model: &mut Model) {
        let before = if fields.focus == 0 { fields.before_cursor() } else { String::new() };
        let word = before.rsplit(char::is_whitespace).next().unwrap_or_default();
        self.search = word.strip_prefix('#').filter(|rest| !rest.starts_with('#')).map(String::from);
        self.chosen = 0;
        self.matches = match (&self.search, &self.open) {
            (Some(search), Some(Ok(open))) if search.is_empty() => open.clone(),
            (Some(search), Some(Ok(open))) => {
                let exact = open.iter().filter(|issue| number(issue) == search);
                exact.chain(best(search, open).into_iter().filter(|issue| number(issue) != search)).cloned().collect()
            }
            _ => Vec::new(),
        };
        if self.search.is_some() && !std::mem::replace(&mut self.is_asked_for, true) {
            model.query(Query::Issues);
        }
    }

    pub fn has_matches(&self) -> bool {
        !self.matches.is_empty()
    }

    /// Says whether the key was one of its own.
    pub fn key(&mut self, key: &Key, fields: &mut Fields) -> bool {
        let count = self.matches.len();
        match KEYS.find(key).filter(|_| count > 0) {
            Some(Action::Up) => self.chosen = (self.chosen + count - 1) % count,
            Some(Action::Down) => self.chosen = (self.chosen + 1) % count,
            Some(Action::Mark) => {
                let chosen = number(&self.matches[self.chosen]).to_owned();
                let mut marked = self.marked(fields);
                match marked.iter().position(|other| *other == chosen) {
                    Some(place) => drop(marked.remove(place)),
                    None => marked.push(chosen),
                }
                fields.all[self.field] = field(&marked.join(" "));
                self.chosen = (self.chosen + 1).min(count - 1);
            }
            None => return false,
        }
        true
    }

    pub fn candidates(&self, fields: &Fields) -> Option<Candidates> {
        self.search.as_ref()?;
        let marked = self.marked(fields);
        let row = |issue: &String| {
            format!("{} {issue}", if marked.iter().any(|one| one == number(issue)) { '•' } else { ' ' })
        };
        let (rows, chosen) = match &self.open {
            None => (vec!["Asking gh…".into()], None),
            Some(Err(why)) => (vec![why.clone()], None),
            Some(Ok(_)) if self.matches.is_empty() => (vec!["No open issue matches.".into()], None),
            Some(Ok(_)) => (self.matches.iter().map(row).collect(), Some(self.chosen)),
        };
        Some(Candidates { title: format!("Open issues · {} marked", marked.len()), rows, chosen })
    }

    fn marked(&self, fields: &Fields) -> Vec<String> {
        let typed = fields.value(self.field);
        let words = typed.split([',', ' ', '\n', '#']).filter(|word| !word.is_empty());
        words.map(String::from).collect()
    }
}

fn number(issue: &str) -> &str {
    issue[1..].split(' ').next().unwrap_or_default()
}

//! A block's fields under the labels that people read. The unknown ones are shown too.

use super::Part;
use crate::pure::signal::Signal;

/// Those that matter most come first.
const LABELS: &[(&str, &str)] = &[
    ("details", "Blocker"),
    ("resume_requirements", "Needs"),
    ("new_task_description", "Task"),
    ("delegation_reason", "Reason"),
    ("context_required", "Context"),
    ("summary", "Summary"),
    ("reason", "Why"),
    ("current_state", "So far"),
    ("completed_work", "So far"),
    ("state_snapshot", "Checkpoint"),
    ("metrics_achieved", "Metrics"),
    ("issues_encountered", "Issues"),
    ("recommendations", "Next"),
    ("estimated_duration", "Estimate"),
    ("total_duration", "Took"),
    ("can_resume_with", "Needs"),
];

/// The card says these in another way, or they are of no use to a person.
const ELSEWHERE: [&str; 6] = ["agent_id", "timestamp", "status", "independence", "priority", "stop_reason"];

/// The fields that have not been given a place yet, so that none shows twice.
#[derive(Default)]
pub struct Fields<'a>(Vec<(&'a String, &'a String)>);

impl<'a> Fields<'a> {
    pub fn of(signal: &'a Signal) -> Fields<'a> {
        let shown = signal.fields.iter().filter(|(name, text)| !text.is_empty() && !ELSEWHERE.contains(&name.as_str()));
        Fields(shown.collect())
    }

    pub fn take(&mut self, wanted: &str) -> Option<Part> {
        let (name, text) = self.0.remove(self.0.iter().position(|(name, _)| *name == wanted)?);
        Some(Part::field(&label(name), text))
    }

    pub fn rest(mut self) -> impl Iterator<Item = Part> {
        self.0.sort_by_key(|(name, _)| rank(name).unwrap_or(LABELS.len()));
        self.0.into_iter().map(|(name, text)| Part::field(&label(name), text))
    }
}

fn rank(name: &str) -> Option<usize> {
    LABELS.iter().position(|(known, _)| *known == name)
}

fn label(name: &str) -> String {
    if let Some(at) = rank(name) {
        return LABELS[at].1.into();
    }
    let mut spelled = name.replace('_', " ");
    if let Some(first) = spelled.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    spelled
}

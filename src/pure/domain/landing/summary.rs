//! What a task's commit says, whether or not anybody has written its message.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::commit_message;
use crate::pure::domain::evidence::Delivery;
use crate::pure::domain::state::State;
use crate::pure::domain::task::Task;
use crate::pure::signal::Status;
use crate::pure::text;

/// Agents are told to leave their changes uncommitted, and many say that they did.
static LEFT_UNCOMMITTED: LazyLock<Regex> = LazyLock::new(|| {
    let sentence = r"(?i)(^|[.!?] )(the |all |my )?changes (are|were|remain)( left| still)? (un|not )committed[^.]*\.?";
    Regex::new(sentence).expect("valid")
});

static CLOSING: LazyLock<Regex> = LazyLock::new(|| {
    let issue = r"(?:[\w.-]+/[\w.-]+)?#\d+|GH-\d+|https?://\S+/issues/\d+";
    Regex::new(&format!(r"(?i)\b(?<keyword>(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s+)(?<issue>{issue})"))
        .expect("valid")
});

impl State {
    /// Without bgsup's trailers.
    pub fn commit_message(&self, task: &Task) -> String {
        let message = self.own_message(task);
        let message = if task.wording.is_fixed() { message } else { task.closing_only_what_was_asked(&message) };
        let is_due = !task.wording.is_fixed() && !task.follows_up_pull_request();
        let trailer = task.issue_reference().map(|(keyword, issue)| format!("{keyword}: {issue}"));
        match trailer.filter(|reference| is_due && !message.contains(reference)) {
            Some(reference) => commit_message::with_trailer(&message, &reference).trim_end().into(),
            None => message,
        }
    }

    fn own_message(&self, task: &Task) -> String {
        if let Some(message) = task.wording.message() {
            return message.into();
        }

        let summary = self.summary_of_change(task);
        let title = if task.follows_up_pull_request() && !summary.is_empty() {
            text::one_line(&summary, 1000)
        } else if let Some(plan) = self.closed_plan(task) {
            format!("Plan {}", plan.name)
        } else {
            whole_title(task)
        };

        commit_message::compose(&title, &summary)
    }

    /// What the reports under a task's review say that it does.
    pub fn summary_of_change(&self, task: &Task) -> String {
        let summaries = self.under_review(task).filter_map(|task| task.wording.summary());
        let summaries = summaries.map(|summary| LEFT_UNCOMMITTED.replace_all(summary, "$1").trim().to_owned());
        summaries.collect::<Vec<_>>().join("\n\n")
    }
}

impl Task {
    /// A forge closes the issue that follows such a word as `fixes`. Only one that the human has named stays so.
    fn closing_only_what_was_asked(&self, message: &str) -> String {
        let asked = self.spec.issue.as_ref().map_or(&self.spec.prompt, |issue| &issue.name);
        let defuse = |found: &Captures| {
            let number = found["issue"].rsplit(['#', '-', '/']).next().unwrap_or_default();
            let is_asked = asked.split(|letter: char| !letter.is_ascii_digit()).any(|digits| digits == number);
            if is_asked { found[0].to_owned() } else { format!("{}issue {}", &found["keyword"], &found["issue"]) }
        };
        CLOSING.replace_all(message, defuse).into()
    }

    /// The line by which a merge closes its issue, or for work that leaves some of that, only points to it.
    pub fn issue_reference(&self) -> Option<(&str, &str)> {
        let is_partial = self.delivery().and_then(Delivery::status) == Some(Status::PartialSuccess);
        Some((if is_partial { "Refs" } else { "Closes" }, &self.spec.issue.as_ref()?.name))
    }
}

/// A title that was cut from the prompt, as it stands there.
fn whole_title(task: &Task) -> String {
    let first_line = task.spec.prompt.lines().find(|line| !line.trim().is_empty()).unwrap_or_default();
    let first_line = text::one_line(text::markdown::without_heading_marks(first_line), 1000);
    match task.spec.title.strip_suffix('…') {
        Some(start) if first_line.starts_with(start) => first_line,
        Some(start) => start.rsplit_once(' ').map_or(start, |(whole_words, _)| whole_words).into(),
        None => task.spec.title.clone(),
    }
}

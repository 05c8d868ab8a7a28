//! The message of the commit that a task's work lands as.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::pure::signal::Signal;
use crate::pure::text;

/// Columns in a subject that bgsup makes, and in a line of a body.
const WIDTH: usize = 72;
/// A proposed first line of more characters than this is a paragraph, and no subject.
const LONGEST_SUBJECT: usize = 120;

const OWN_TRAILERS: [&str; 3] = ["Bgsup-Task:", "Bgsup-Reviewed:", "Bgsup-Taken-In:"];

static TRAILER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^[A-Za-z][\w-]*: \S").expect("valid"));

/// What has been said of the whole change.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Wording {
    /// As the agent proposed it, or as the human or a hook then changed it.
    message: Option<String>,
    /// No proposal replaces the human's message, or that of a closed pull request.
    is_fixed: bool,
    /// The message that the pull request was opened with. A follow-up's is only about its own commit.
    opening: Option<String>,
    summary: Option<String>,
    /// The agent is only resolving a conflict, so its next report is not about the change.
    is_resolving: bool,
}

impl Wording {
    /// Whether somebody wrote the message, as opposed to bgsup making one of the title and the summary.
    pub fn is_written(&self) -> bool {
        self.message.is_some()
    }

    pub fn is_fixed(&self) -> bool {
        self.is_fixed
    }

    pub fn message(&self) -> Option<&str> {
        self.message.as_deref()
    }

    pub fn summary(&self) -> Option<&str> {
        self.summary.as_deref()
    }

    pub fn reword(&mut self, message: &str, is_humans: bool) {
        self.message = Some(message.into());
        self.is_fixed |= is_humans;
    }

    /// The agent is told that a hook has refused the message, so it has to be able to mend that.
    pub fn release(&mut self) {
        self.is_fixed = false;
    }

    pub fn set_resolving(&mut self, is_resolving: bool) {
        self.is_resolving = is_resolving && (self.summary.is_some() || self.message.is_some());
    }

    /// What was proposed was about one step, and not the whole plan.
    pub fn widen_to_plan(&mut self) {
        *self = Wording { summary: self.summary.take(), ..Wording::default() };
    }

    pub fn begin_follow_up(&mut self) {
        *self = Wording { opening: self.opening.take(), ..Wording::default() };
    }

    pub fn take_report(&mut self, report: Option<&Signal>) {
        let was_resolving = std::mem::take(&mut self.is_resolving);
        let Some(report) = report.filter(|_| !was_resolving) else { return };
        self.summary = report.field("summary").map(String::from);

        let Some(proposal) = report.field("commit_message") else { return };
        let is_placeholder = proposal.starts_with('<') && proposal.ends_with('>');
        let is_filled = !is_placeholder && !tidy(proposal).is_empty();
        if is_filled && !self.is_fixed {
            self.message = Some(from_proposal(proposal));
        }
    }

    pub fn open_pull_request(&mut self) {
        self.opening = self.message.clone();
    }

    /// After a pull request is closed, the next one holds the whole change again.
    pub fn start_over(&mut self) {
        if !self.is_fixed {
            self.message = self.opening.clone();
            self.is_fixed = true;
        }
    }
}

/// The message for work whose agent has proposed none.
pub fn compose(title: &str, summary: &str) -> String {
    let subject = subject(title);
    let is_all_said = subject == summary.trim_end_matches('.');
    tidy(&if is_all_said { subject } else { format!("{subject}\n\n{}", wrap(summary)) })
}

/// Whole words within the width, ending with a sentence if one ends there.
fn subject(words: &str) -> String {
    let lines = textwrap::wrap(words, options().break_words(true));
    let first = lines.first().map_or("", |line| line);
    let sentence = match first.rsplit_once(". ") {
        Some((sentence, _)) if lines.len() > 1 && sentence.len() > WIDTH / 3 => sentence,
        _ => first,
    };
    sentence.trim_end_matches(['.', ',', ';', ':']).into()
}

fn options() -> textwrap::Options<'static> {
    textwrap::Options::new(WIDTH).word_splitter(textwrap::WordSplitter::NoHyphenation).break_words(false)
}

/// Code and trailers keep their lines, and a list item's lines hang.
fn wrap(body: &str) -> String {
    let is_trailer = |line: &str| TRAILER.is_match(line) && line.split(':').next().is_some_and(|key| key.contains('-'));
    let wrap_line = |line: &str| {
        if line.starts_with([' ', '\t']) || is_trailer(line) {
            line.into()
        } else if line.starts_with("- ") || line.starts_with("* ") {
            textwrap::fill(line, options().subsequent_indent("  "))
        } else {
            textwrap::fill(line, options())
        }
    };
    body.lines().map(wrap_line).collect::<Vec<_>>().join("\n")
}

fn from_proposal(proposal: &str) -> String {
    let proposal = tidy(proposal);
    let (first, body) = proposal.split_once('\n').unwrap_or((&proposal, ""));
    if first.chars().count() > LONGEST_SUBJECT {
        format!("{}\n\n{}", subject(first), wrap(&proposal))
    } else {
        tidy(&format!("{first}\n\n{}", wrap(body.trim_start_matches('\n'))))
    }
}

/// Without control characters, space at the ends, runs of blank lines, or what could pass for our trailers.
pub fn tidy(message: &str) -> String {
    let message = text::clean(message);
    let is_ours = |line: &str| OWN_TRAILERS.iter().any(|key| line.trim_start().starts_with(key));
    let mut lines: Vec<_> = message.lines().filter(|line| !is_ours(line)).map(str::trim_end).collect();
    lines.dedup_by(|line, before| line.is_empty() && before.is_empty());
    lines.join("\n").trim().into()
}

/// Git reads trailers only in the last paragraph, so this one joins any that are there.
pub fn with_trailer(message: &str, trailer: &str) -> String {
    let message = message.trim_end();
    let has_trailers =
        message.rsplit_once("\n\n").is_some_and(|(_, last)| last.lines().all(|line| TRAILER.is_match(line)));
    format!("{message}{}{trailer}\n", if has_trailers { "\n" } else { "\n\n" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_subject_is_whole_words_within_the_width() {
        let long = "Add a peek method to LRUCache that returns a value without marking it as recently used";
        for (words, expected) in [
            (long, "Add a peek method to LRUCache that returns a value without marking it as"),
            (&format!("Make the parser accept tabs too. {long}"), "Make the parser accept tabs too"),
            ("Fix it, e.g. by rounding.", "Fix it, e.g. by rounding"),
            (&"東".repeat(50), &"東".repeat(36)),
        ] {
            assert_eq!(subject(words), expected);
        }
    }

    #[test]
    fn a_proposal_gets_its_blank_line_and_a_wrapped_body_and_forges_no_trailer() {
        let words = "word ".repeat(20);
        let proposal = format!("feat: round\n{words}\n- {words}\n    {words}\nBgsup-Task: t9 (x)\n\x1b[2J");
        let line = ["word"; 14].join(" ");
        let rest = ["word"; 6].join(" ");
        let words = words.trim();
        assert_eq!(from_proposal(&proposal), format!("feat: round\n\n{line}\n{rest}\n- {line}\n  {rest}\n    {words}"));
    }

    #[test]
    fn a_trailer_joins_those_that_are_there_and_never_the_subject() {
        assert_eq!(with_trailer("fix: it", "A: b"), "fix: it\n\nA: b\n");
        assert_eq!(with_trailer("It\n\nRefs: #1\n", "A: b"), "It\n\nRefs: #1\nA: b\n");
    }
}

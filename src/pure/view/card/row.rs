//! An ask in one line of the inbox: what the work is, the fact that matters most, and how much attention it needs.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use super::Prospects;
use super::caveats::gist;
use crate::pure::domain::{Evidence, Finding, FindingKind, Gap, Proof, Tally, Task, Trial, Work};
use crate::pure::proof::{Classifier, Side};
use crate::pure::signal::{Priority, Status};
use crate::pure::text;
use crate::pure::view::Size;

/// So many bytes before a question may be its subject, and leave it room.
const SHORT_LEAD: usize = 30;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Row {
    pub title: String,
    pub fact: String,
    /// For a review whose changes are measured.
    pub size: Option<Size>,
    /// It is a review in which nothing calls for reading.
    pub is_plain: bool,
}

/// Its names are published.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Attention {
    /// An agent cannot go on before it is decided.
    #[default]
    HoldsUp,
    Reading,
    Plain,
}

/// An ask in one sign.
#[derive(Clone, Copy, Debug, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Mark {
    Contradicted,
    Warning,
    Unverified,
    Verified,
    /// It is verified, and nothing in it calls for reading.
    Plain,
    Problem,
    Question,
}

impl Mark {
    pub fn sign(self) -> &'static str {
        match self {
            Mark::Contradicted => "✗",
            Mark::Warning | Mark::Problem => "!",
            Mark::Unverified => "~",
            Mark::Verified | Mark::Plain => "✓",
            Mark::Question => "?",
        }
    }

    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// The more urgent is the lesser.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Urgency {
    pub attention: Attention,
    pub priority: Priority,
    /// How many other tasks wait for it.
    pub waiting: Reverse<usize>,
    /// A failure or a warning goes before any other reason to read.
    pub is_harmless: bool,
}

impl Row {
    pub(super) fn of_review(task: &Task, work: &Work, prospects: &Prospects, caveats: &[String]) -> Row {
        let Work { evidence, .. } = work;
        let concerns = objection(task, work, prospects).into_iter().chain(reasons_to_read(task, work, prospects));
        let concerns: Vec<_> =
            concerns.chain(caveats.first().map(|caveat| format!("says: {}", gist(caveat)))).collect();
        let is_plain = concerns.is_empty();
        let fact = if is_plain { reassurance(evidence) } else { concerns[..concerns.len().min(2)].join("; ") };
        let files = evidence.changes.iter().filter(|change| change.moved_to.is_none());
        Row {
            title: task.spec.title.clone(),
            fact: text::one_line(&fact, 200),
            size: evidence.span.as_ref().map(|_| Size::of(files.map(|change| (change.added, change.removed)))),
            is_plain,
        }
    }
}

/// From the start of the clause that has the question mark, without what leads up to it.
pub(super) fn question_in(words: &str) -> &str {
    let before = words.split_once('?').map_or("", |(before, _)| before);
    let start = [". ", ": "].iter().filter_map(|end| Some(before.rfind(end)? + end.len())).max();
    &words[start.filter(|start| *start > SHORT_LEAD).unwrap_or(0)..]
}

/// The strongest thing that speaks against the work.
fn objection(task: &Task, Work { delivery, evidence, vote }: &Work, prospects: &Prospects) -> Option<String> {
    if let Some(failure) = evidence.failures().next() {
        return Some(describe_failure(failure));
    }
    if let Some(Trial::Fail { tests, .. }) = &evidence.proof.old_tests {
        return Some(match tests.len() {
            0 => "the old tests fail with it".into(),
            1 => format!("the old test {} fails", tests[0]),
            count => format!("{count} old tests fail with it"),
        });
    }
    if let Some(warning) = prospects.warnings.first() {
        return Some(warning.trim_start_matches("The work ").into());
    }
    if vote.as_ref().is_some_and(|vote| vote.tally != Some(Tally::Passed)) {
        return Some("its reviewers reject it".into());
    }
    match (delivery.status(), evidence.gap(delivery.status())) {
        (Some(Status::Failed), _) => Some("it says that it failed".into()),
        (Some(Status::PartialSuccess), _) => Some("only partly done".into()),
        (_, Some(Gap::RedTarget)) => Some(format!("fails as {} does", task.upstream_name())),
        (None, _) if !task.is_plain_revert() => Some("no report".into()),
        _ => None,
    }
}

fn describe_failure(failure: &Finding) -> String {
    match failure.test {
        FindingKind::Check => format!("fails {}", failure.headline()),
        FindingKind::Hook => format!("{} refuses it", failure.claim),
        FindingKind::Setup => "its setup fails".into(),
        _ => format!("{}: {}", failure.claim, failure.result()),
    }
}

fn reasons_to_read(task: &Task, Work { evidence, .. }: &Work, prospects: &Prospects) -> Vec<String> {
    let mut reasons = Vec::new();
    if !prospects.conflicts.is_empty() {
        reasons.push(format!("conflicts with {}", task.upstream_name()));
    }
    if prospects.has_base_moved {
        reasons.push("its base has changed".into());
    }
    if prospects.comments > 0 {
        reasons.push(text::count(prospects.comments, "unsent comment"));
    }
    if evidence.shows_no_change() {
        reasons.push("changes nothing".into());
    }
    match &evidence.dependencies[..] {
        [] => {}
        [only] if only.from.is_none() => reasons.push(format!("adds {}", only.name)),
        [only] => reasons.push(format!("updates {}", only.name)),
        several => reasons.push(format!("{} dependencies", several.len())),
    }
    if evidence.checks().next().is_none() {
        reasons.push(if is_docs_only(evidence) { "docs only, unchecked" } else { "no check ran" }.into());
    } else if !evidence.checks().any(Finding::is_red) {
        reasons.extend(untested(task, evidence));
    }
    reasons
}

/// What is known to be untested, or else why nothing says that it is tested.
fn untested(task: &Task, evidence: &Evidence) -> Option<String> {
    let Proof { sides, hunks, new_tests, .. } = &*evidence.proof;
    let lines: u32 = hunks.untested.iter().map(|hunk| hunk.end_line - hunk.line + 1).sum();
    let removes_lines = evidence.changes.iter().any(|change| change.removed > 0);
    let is_all_tried = hunks.total > 0 && hunks.tried == hunks.total;
    match (sides, new_tests) {
        _ if lines > 0 => Some(format!("{} untested", text::count(lines as usize, "line"))),
        // No run can tell that a test has been weakened.
        (Some(sides), _) if !sides.code => (sides.tests && removes_lines).then(|| "rewrites tests".into()),
        (_, Some(Trial::Pass)) => Some("its tests pass without it".into()),
        _ if task.awaits_proof() => Some("still being tested".into()),
        (Some(sides), _) if !sides.writes_tests && !is_all_tried => Some("no test added".into()),
        _ => None,
    }
}

/// Why plain work is plain.
fn reassurance(evidence: &Evidence) -> String {
    let Proof { sides, hunks, new_tests, .. } = &*evidence.proof;
    match (sides, new_tests) {
        (_, Some(Trial::Fail { lacks_name: false, tests, .. })) => match tests.len() {
            0 => "its tests fail without it".into(),
            1 => "1 test fails without it".into(),
            count => format!("{count} tests fail without it"),
        },
        (_, Some(Trial::Fail { .. })) => "its new tests pass".into(),
        _ if is_docs_only(evidence) => "docs only".into(),
        (Some(sides), _) if !sides.code && sides.tests => "tests only".into(),
        (Some(sides), _) if !sides.code => "comments only".into(),
        _ if hunks.total > 0 && hunks.tried == hunks.total => "the checks need every hunk".into(),
        _ => "the checks pass".into(),
    }
}

fn is_docs_only(evidence: &Evidence) -> bool {
    let classifier = Classifier::default();
    let has_other_side = evidence.proof.sides.is_some_and(|sides| sides.code || sides.tests);
    let mut changes = evidence.changes.iter().peekable();
    !has_other_side && changes.peek().is_some() && changes.all(|change| classifier.side(&change.path) == Side::Docs)
}

#[test]
fn a_row_shows_a_question_without_its_long_introduction() {
    assert_eq!(question_in("Before I go on, I would like to know one thing: ESM too? Or not?"), "ESM too? Or not?");
    assert_eq!(question_in("Rounding: up or down?"), "Rounding: up or down?");
}

//! What an agent hands in, and what was found when that was held against the workspace.

pub mod event;
mod fold;
pub mod proof;
mod rules;

use serde::{Deserialize, Serialize};
use strum::Display;

use super::name::{CommitId, TreeId};
use crate::pure::signal::{Signal, Status};
use crate::pure::text;
use proof::{Failure, Proof};

/// What the agent handed in.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Delivery {
    /// `None` when the human sent the work to review without one.
    pub report: Option<Signal>,
    pub message: String,
    /// Questions and blockers that the report withdrew.
    pub overtaken: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    /// `None` where changes cannot be measured.
    pub span: Option<Span>,
    /// If the workspace differs from this later, the work has changed.
    #[serde(rename = "settled")]
    pub workspace_tree: Option<TreeId>,
    pub changes: Vec<Change>,
    pub findings: Vec<Finding>,
    pub warnings: Vec<Warning>,
    /// The files that kept the work from catching up with its target.
    pub conflicts: Vec<String>,
    /// Why the worktree will stay after a merge.
    pub keeps_worktree: Option<String>,
    /// The commit message that the hooks ran with, if they did.
    pub hooked: Option<String>,
    #[serde(default)]
    pub proof: Box<Proof>,
    #[serde(default)]
    pub dependencies: Vec<Dependency>,
}

/// One that the work adds to a manifest, or changes there.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Dependency {
    pub manifest: String,
    pub name: String,
    /// Its version or source, as the manifest has it. `None` for a new one.
    pub from: Option<String>,
    pub to: String,
}

/// The two ends of the work's changes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Span {
    /// In a worktree. `work` is the commit that the checks ran on.
    Commits {
        base: CommitId,
        work: CommitId,
    },
    Trees {
        base: TreeId,
        work: TreeId,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub path: String,
    pub added: u32,
    pub removed: u32,
    /// The size of a file that is binary or large, of which lines say little.
    pub bytes: Option<u64>,
    /// The file was renamed. Its new path is a change too, and that one counts the lines.
    pub moved_to: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub test: FindingKind,
    pub claim: String,
    /// `None` is shown, and not judged. For a check, it means that the target fails in the same way.
    pub ok: Option<bool>,
    pub detail: String,
    /// For a check or `setup` that did not pass.
    #[serde(default)]
    pub failure: Option<Failure>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum FindingKind {
    Deliverable,
    Check,
    Section,
    Scope,
    Unmentioned,
    Goal,
    Step,
    /// Source files that git ignores.
    Ignored,
    /// What landed on the target between two runs of the checks.
    Target,
    /// A git hook, by its name. It can contradict a report, and never verifies one.
    Hook,
    /// The command that installs what the checks need.
    Setup,
    /// That a command which failed was confined.
    Sandbox,
}

/// A surprise. It contradicts nothing, but a human has to see it before the work reaches their branch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Warning {
    pub about: Concern,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Concern {
    /// A question or blocker that a report overtook. It stands until the human has sent a review back.
    Overtaken,
    /// It stands for as long as one of these files is changed.
    Files(Vec<String>),
}

/// The better is the lesser.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Verdict {
    Verified,
    Unverified,
    Contradicted,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Gap {
    NoCheck,
    OwnTests,
    RedTarget,
    ReportsFailure,
}

impl Span {
    /// As git takes either kind.
    pub fn base(&self) -> &str {
        match self {
            Span::Commits { base, .. } => base,
            Span::Trees { base, .. } => base,
        }
    }

    pub fn work(&self) -> &str {
        match self {
            Span::Commits { work, .. } => work,
            Span::Trees { work, .. } => work,
        }
    }
}

/// Work in a worktree, and the commit that it is measured from.
pub struct Commits<'a> {
    pub base: &'a CommitId,
    pub work: &'a CommitId,
}

impl Finding {
    pub fn new(test: FindingKind, claim: impl Into<String>, ok: Option<bool>, detail: impl Into<String>) -> Finding {
        Finding { test, claim: claim.into(), ok, detail: detail.into(), failure: None }
    }

    pub fn fails(&self) -> bool {
        self.ok == Some(false)
    }

    pub fn fails_on_target(&self) -> bool {
        self.test == FindingKind::Check && self.ok.is_none()
    }

    /// Whether it does not pass, whoever's fault that is.
    pub fn is_red(&self) -> bool {
        self.fails() || self.fails_on_target()
    }

    /// Whether it tells nothing new to somebody who has seen `known` fail.
    pub fn is_within(&self, known: &Finding) -> bool {
        let failures = self.failure.as_ref().zip(known.failure.as_ref());
        let is_same_thing = self.test == known.test && self.claim == known.claim;
        is_same_thing && failures.is_none_or(|(own, known)| own.is_within(known))
    }

    /// The tests that fail, or else the command.
    pub fn headline(&self) -> String {
        match &self.failure {
            Some(Failure { tests, .. }) if !tests.is_empty() => text::a_few_of(tests),
            _ => proof::quoted([&self.claim]),
        }
    }

    /// That a file exists is no evidence of anything.
    pub fn is_worth_showing(&self) -> bool {
        self.test != FindingKind::Deliverable || self.ok != Some(true)
    }

    /// The first line of its detail. What follows may be a command's output, which stays on this machine.
    pub fn result(&self) -> &str {
        self.detail.lines().next().unwrap_or_default()
    }

    pub fn is_of_command(&self) -> bool {
        matches!(self.test, FindingKind::Check | FindingKind::Hook | FindingKind::Setup)
    }

    pub fn without_output(&self) -> Finding {
        let detail = if self.is_of_command() { self.result() } else { &self.detail };
        Finding::new(self.test, &self.claim, self.ok, detail)
    }

    /// Whether it may say why a check fails.
    pub fn explains_failure(&self) -> bool {
        matches!(self.test, FindingKind::Ignored | FindingKind::Target)
    }

    pub fn mark(&self) -> char {
        match self.ok {
            Some(true) => '✓',
            Some(false) => '✗',
            None => '·',
        }
    }
}

impl std::fmt::Display for Finding {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} {}: {}", self.test, self.claim, self.detail)?;
        match &self.failure {
            Some(Failure { log: Some(log), .. }) => write!(f, "\nAll of its output is in {log}"),
            _ => Ok(()),
        }
    }
}

impl Evidence {
    pub fn shows_no_change(&self) -> bool {
        self.span.is_some() && self.changes.is_empty()
    }

    /// `status` is what the report says of itself.
    pub fn verdict(&self, status: Option<Status>) -> Verdict {
        if self.failures().next().is_some() {
            Verdict::Contradicted
        } else if self.gap(status).is_some() {
            Verdict::Unverified
        } else {
            Verdict::Verified
        }
    }

    /// What keeps work that nothing contradicts from being verified.
    pub fn gap(&self, status: Option<Status>) -> Option<Gap> {
        if self.checks().next().is_none() {
            Some(Gap::NoCheck)
        } else if self.proof.rests_on_own_tests() {
            Some(Gap::OwnTests)
        } else if self.fails_on_target() {
            Some(Gap::RedTarget)
        } else {
            (status == Some(Status::Failed)).then_some(Gap::ReportsFailure)
        }
    }

    pub fn fails_on_target(&self) -> bool {
        self.findings.iter().any(Finding::fails_on_target)
    }

    pub fn failures(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.fails())
    }

    pub fn checks(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.test == FindingKind::Check)
    }

    pub fn refuses_message(&self) -> bool {
        self.failures().any(|failure| failure.test == FindingKind::Hook && failure.claim == "commit-msg")
    }

    pub fn commits(&self) -> Option<Commits<'_>> {
        match self.span.as_ref()? {
            Span::Commits { base, work } => Some(Commits { base, work }),
            Span::Trees { .. } => None,
        }
    }

    pub fn commit(&self) -> Option<&CommitId> {
        self.commits().map(|commits| commits.work)
    }

    pub fn changes_file(&self, path: &str) -> bool {
        self.changes.iter().any(|change| change.path == path)
    }
}

impl Delivery {
    pub fn status(&self) -> Option<Status> {
        self.report.as_ref()?.status()
    }

    pub fn deliverables(&self) -> &[String] {
        self.report.as_ref().and_then(|report| report.deliverables.as_deref()).unwrap_or_default()
    }

    /// What to tell another agent about it.
    pub fn digest(&self) -> String {
        match &self.report {
            Some(report) => report.digest(),
            None => text::tail(&self.message, 4000).into(),
        }
    }
}

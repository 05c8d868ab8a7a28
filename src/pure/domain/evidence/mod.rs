//! What an agent hands in, and what was found when that was held against the workspace.

pub mod event;
mod fold;
mod rules;

use serde::{Deserialize, Serialize};
use strum::Display;

use super::name::{CommitId, TreeId};
use crate::pure::signal::{Signal, Status};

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
    pub tree_after_checks: Option<TreeId>,
    pub changes: Vec<Change>,
    pub findings: Vec<Finding>,
    pub warnings: Vec<Warning>,
    /// The files that kept the work from catching up with its target.
    pub conflicts: Vec<String>,
    /// Why the worktree will stay after a merge.
    pub keeps_worktree: Option<String>,
    /// The commit message that the hooks ran with, if they did.
    pub hooked: Option<String>,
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
    /// `None` is shown, and not judged.
    pub ok: Option<bool>,
    pub detail: String,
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Verdict {
    Verified,
    Unverified,
    Contradicted,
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
        Finding { test, claim: claim.into(), ok, detail: detail.into() }
    }

    pub fn fails(&self) -> bool {
        self.ok == Some(false)
    }

    /// The first line of its detail. What follows may be a command's output, which stays on this machine.
    pub fn result(&self) -> &str {
        self.detail.lines().next().unwrap_or_default()
    }

    pub fn without_output(&self) -> Finding {
        let is_command = matches!(self.test, FindingKind::Check | FindingKind::Hook);
        Finding { detail: if is_command { self.result() } else { &self.detail }.into(), ..self.clone() }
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
        write!(f, "{} {}: {}", self.test, self.claim, self.detail)
    }
}

impl Evidence {
    pub fn shows_no_change(&self) -> bool {
        self.span.is_some() && self.changes.is_empty()
    }

    pub fn verdict(&self) -> Verdict {
        if self.failures().next().is_some() {
            Verdict::Contradicted
        } else if self.checks().any(|finding| finding.ok == Some(true)) {
            Verdict::Verified
        } else {
            Verdict::Unverified
        }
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
            None => crate::pure::text::tail(&self.message, 4000).into(),
        }
    }
}

//! What was found when a report was held against the workspace.

use serde::{Deserialize, Serialize};
use strum::Display;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Evidence {
    /// The changes are those from `base` to `pinned`: a commit in a worktree, a tree elsewhere.
    pub base: Option<String>,
    pub pinned: Option<String>,
    /// The workspace's tree after the checks. If it differs later, the work has changed.
    pub settled: Option<String>,
    pub changes: Vec<Change>,
    pub findings: Vec<Finding>,
    /// Why the worktree will stay after a merge.
    pub keeps_worktree: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub path: String,
    pub added: u32,
    pub removed: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub test: Test,
    pub claim: String,
    /// `None` is shown, and not judged.
    pub ok: Option<bool>,
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Test {
    Deliverable,
    Check,
    Section,
    Scope,
    Unmentioned,
    Goal,
    Step,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Verdict {
    Verified,
    Unverified,
    Contradicted,
}

impl Finding {
    pub fn mark(&self) -> char {
        match self.ok {
            Some(true) => '✓',
            Some(false) => '✗',
            None => '·',
        }
    }

    pub fn new(test: Test, claim: impl Into<String>, ok: Option<bool>, detail: impl Into<String>) -> Finding {
        Finding { test, claim: claim.into(), ok, detail: detail.into() }
    }
}

impl std::fmt::Display for Finding {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} {}: {}", self.test, self.claim, self.detail)
    }
}

impl Evidence {
    pub fn verdict(&self) -> Verdict {
        if self.failures().next().is_some() {
            Verdict::Contradicted
        } else if self.findings.iter().any(|finding| finding.test == Test::Check && finding.ok == Some(true)) {
            Verdict::Verified
        } else {
            Verdict::Unverified
        }
    }

    pub fn failures(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.ok == Some(false))
    }
}

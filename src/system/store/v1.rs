//! The events that had another shape or meaning in format 1, and their upgrade. The rows themselves are never rewritten.

use std::collections::HashMap;
use std::path::PathBuf;

use serde::Deserialize;

use crate::pure::domain::{
    self, BranchName, Change, CommitId, Condition, EvidenceEvent, Finding, Isolation, Land, LandingEvent, Merge, Span,
    TaskId, TreeId, WorkspaceEvent, Worktree,
};

/// What a row holds.
pub enum Body {
    Current(domain::Event),
    /// Its meaning depends on the rows before it, which [`Upgrade`] has seen.
    Old(Event),
}

pub const CHANGED_KINDS: [&str; 4] = ["prepared", "inspected", "accepted", "landed"];

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    Prepared {
        task: TaskId,
        workspace: Workspace,
    },
    Inspected {
        task: TaskId,
        evidence: Evidence,
    },
    /// `into` served only where the task had no target.
    Accepted {
        task: TaskId,
        merge: Land,
        into: Option<BranchName>,
    },
    Landed {
        task: TaskId,
        landing: Landing,
    },
}

/// Its bases are commits if it has a branch, and otherwise trees.
#[derive(Deserialize)]
pub struct Workspace {
    dir: PathBuf,
    launcher: Vec<String>,
    base: Option<String>,
    own_base: Option<String>,
    setup: Option<(TreeId, TreeId)>,
    branch: Option<Branch>,
    conflicted: Vec<String>,
    removed: bool,
}

#[derive(Deserialize)]
struct Branch {
    name: BranchName,
    target: Option<BranchName>,
}

/// `base` and `pinned` are of the same kind as the workspace's bases.
#[derive(Deserialize)]
pub struct Evidence {
    base: Option<String>,
    pinned: Option<String>,
    settled: Option<TreeId>,
    changes: Vec<Change>,
    findings: Vec<Finding>,
    keeps_worktree: Option<String>,
}

#[derive(Deserialize)]
pub struct Landing {
    commit: Option<CommitId>,
    conflicted: Vec<String>,
    removed: bool,
    remark: String,
}

/// Is given every row, in order.
#[derive(Default)]
pub struct Upgrade {
    /// The tasks that have a worktree, each with whether it has a target.
    worktrees: HashMap<TaskId, bool>,
}

impl Upgrade {
    pub fn event(&mut self, body: Body) -> domain::Event {
        match body {
            Body::Current(event) => event,
            Body::Old(Event::Prepared { task, workspace }) => {
                match &workspace.branch {
                    Some(branch) => self.worktrees.insert(task, branch.target.is_some()),
                    None => self.worktrees.remove(&task),
                };
                domain::Event::Workspace(task, WorkspaceEvent::Prepared { workspace: workspace.upgrade() })
            }
            Body::Old(Event::Inspected { task, evidence }) => domain::Event::Evidence(
                task,
                EvidenceEvent::Inspected { evidence: evidence.upgrade(self.worktrees.contains_key(&task)).into() },
            ),
            Body::Old(Event::Accepted { task, merge, into }) => {
                let has_target = self.worktrees.get(&task) == Some(&true);
                domain::Event::Landing(
                    task,
                    LandingEvent::Accepted { land: merge, into: if has_target { None } else { into } },
                )
            }
            Body::Old(Event::Landed { task, landing: Landing { commit, conflicted, removed, remark } }) => {
                let worktree = removed.then_some(Condition::Removed);
                domain::Event::Landing(
                    task,
                    LandingEvent::Landed { merge: Merge { commit, conflicted, remark }, worktree },
                )
            }
        }
    }
}

impl Workspace {
    fn upgrade(self) -> domain::Workspace {
        let isolation = match self.branch {
            Some(Branch { name, target }) => Isolation::Worktree(Box::new(Worktree {
                own_base: self.own_base.map(Into::into),
                setup: self.setup,
                is_free_of_checks: false,
                condition: if self.removed { Condition::Removed } else { Condition::Ready },
                ..Worktree::new(name, target, self.base.unwrap_or_default().into())
            })),
            None if self.launcher.is_empty() => {
                Isolation::Shared { base: self.base.map(Into::into), own_base: self.own_base.map(Into::into) }
            }
            None => Isolation::Remote(self.launcher),
        };
        domain::Workspace { dir: self.dir, isolation, conflicted: self.conflicted }
    }
}

impl Evidence {
    fn upgrade(self, in_worktree: bool) -> domain::Evidence {
        let span = self.base.zip(self.pinned).map(|(base, work)| {
            if in_worktree {
                Span::Commits { base: base.into(), work: work.into() }
            } else {
                Span::Trees { base: base.into(), work: work.into() }
            }
        });
        domain::Evidence {
            span,
            workspace_tree: self.settled,
            changes: self.changes,
            findings: self.findings,
            keeps_worktree: self.keeps_worktree,
            ..domain::Evidence::default()
        }
    }
}

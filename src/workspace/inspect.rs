//! Holds a report against the workspace. The checks, which are processes, are run by the daemon in between.

use std::path::Path;

use anyhow::Result;

use super::Site;
use super::deliverable::{self, Presence};
use super::findings::{listed, unmerged};
use super::pin;
use crate::domain::{Evidence, Finding, Task, Test};
use crate::git::Git;
use crate::text;

impl Site {
    /// The required deliverables, then those that the report adds.
    pub fn claims(&self) -> Vec<String> {
        let claimed = self.task.delivery.iter().flat_map(|delivery| delivery.deliverables());
        let all: indexmap::IndexSet<_> = self.required().chain(claimed).cloned().collect();
        all.into_iter().take(1000).collect()
    }

    /// Looks for each of the claims in a directory on this machine.
    pub fn probe(&self, dir: &Path) -> Vec<Presence> {
        self.claims().iter().map(|claim| deliverable::probe(dir, claim)).collect()
    }

    pub(super) fn required(&self) -> impl Iterator<Item = &String> {
        self.state.under_review(&self.task).flat_map(|task| &task.spec.deliverables)
    }

    /// Pins the work, and judges all that can be judged by looking. `found` has an entry for each of the claims.
    pub fn inspect(&self, found: Vec<Presence>) -> Result<Evidence> {
        let (workspace, mut evidence) = (self.workspace()?, self.pin()?);
        if let Some((base, pinned)) = evidence.base.as_ref().zip(evidence.pinned.as_ref()) {
            evidence.changes = self.changes(&workspace.dir, base, pinned)?;
        }
        let files: Vec<_> = found.iter().cloned().flat_map(Presence::files).collect();
        let mut findings: Vec<_> = self
            .claims()
            .iter()
            .zip(&found)
            .map(|(claim, presence)| self.deliverable(claim, presence, &evidence))
            .collect();
        findings.extend(self.sections(&files));
        findings.extend(self.steps());
        findings.extend(self.scope(&evidence)?);
        findings.extend(self.unmentioned(&found, &evidence));
        let metrics = self.task.report().and_then(|report| report.field("metrics_achieved"));
        let metrics = metrics.map_or("the report gives no metrics".into(), |metrics| format!("it reports: {metrics}"));
        findings.extend(self.task.spec.goals.iter().map(|goal| Finding::new(Test::Goal, goal, None, &metrics)));
        if workspace.branch.is_some() {
            let (nested, ignored) = (pin::nested(&workspace.dir)?, pin::ignored(&workspace.dir, &found)?);
            findings.extend(nested.iter().map(|inner| unmerged(inner, &found)));
            let nested = nested
                .first()
                .map(|inner| format!("{} is a repository of its own, whose changes are not merged", inner.path));
            let ignored =
                ignored.first().map(|path| format!("git ignores the deliverable {path}, so it is not merged"));
            evidence.keeps_worktree = nested.or(ignored);
        }
        Ok(Evidence { findings, ..evidence })
    }

    fn pin(&self) -> Result<Evidence> {
        let workspace = self.workspace()?;
        let (Some(branch), Some(base)) = (&workspace.branch, &workspace.base) else {
            let pinned = workspace.base.as_ref().and_then(|_| self.snapshot(&workspace.dir));
            return Ok(Evidence {
                base: workspace.base.clone().filter(|_| pinned.is_some()),
                pinned,
                ..Evidence::default()
            });
        };
        let git = Git::at(&workspace.dir);
        let pinned = self.commit(&self.commit_message())?;
        // If the agent has brought in newer commits of its target, those are not its work.
        let shared = branch
            .target
            .as_ref()
            .and_then(|target| git.run(["merge-base", &format!("refs/heads/{target}"), &pinned]).ok());
        let newer =
            shared.filter(|shared| shared != base && git.run(["merge-base", "--is-ancestor", base, shared]).is_ok());
        Ok(Evidence { base: Some(newer.unwrap_or_else(|| base.clone())), pinned: Some(pinned), ..Evidence::default() })
    }

    pub(super) fn commit_message(&self) -> String {
        let plan = self.state.closed_plan(&self.task).map(|plan| format!("Plan {}", plan.name));
        let done = self.state.under_review(&self.task);
        let summary: String = done.filter_map(Task::summary).map(|summary| format!("{summary}\n\n")).collect();
        text::clean(&format!(
            "{}\n\n{summary}Bgsup-Task: {} ({})\n",
            plan.as_ref().unwrap_or(&self.task.spec.title),
            self.task.id,
            self.task.agent
        ))
        .into()
    }

    /// Records the workspace as the checks have left it. `tree` is that, if it has just been measured.
    pub fn settle(&self, evidence: &mut Evidence, tree: Option<String>) -> Result<()> {
        let workspace = self.workspace()?;
        evidence.settled = evidence.pinned.as_ref().and_then(|_| tree.or_else(|| self.snapshot(&workspace.dir)));
        if let (Some(_), Some(pinned), Some(settled)) = (&workspace.branch, &evidence.pinned, &evidence.settled) {
            let left = self.changes(&workspace.dir, pinned, settled)?;
            let left: Vec<_> = left.iter().map(|change| change.path.as_str()).collect();
            let why = || {
                format!("setup or the checks left uncommitted changes there, which are not merged: {}", listed(&left))
            };
            evidence.keeps_worktree = evidence.keeps_worktree.take().or((!left.is_empty()).then(why));
        }
        Ok(())
    }
}

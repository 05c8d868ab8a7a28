//! Holds a report against the workspace. The checks, which are processes, are run by the daemon in between.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, Result};

use super::deliverable::{self, Presence};
use super::findings::unmerged;
use super::{TaskContext, side_by_side};
use crate::pure::domain::{
    CommitId, Commits, Dependency, Evidence, Finding, FindingKind, Isolation, Span, Subject, TreeId,
};
use crate::pure::{proof, text};

const MOST_DEPENDENCIES: usize = 200;

/// What is in a worktree and in no commit of it.
#[derive(Default)]
struct LeftOut {
    findings: Vec<Finding>,
    /// Why the worktree has to stay after a merge.
    keeps_worktree: Option<String>,
}

impl TaskContext {
    /// The required deliverables, then those that the report adds.
    pub fn claims(&self) -> Vec<String> {
        let claimed = self.task.delivery().into_iter().flat_map(|delivery| delivery.deliverables());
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

    /// The deliverables that the user has asked for, and not an agent that delegates.
    pub(super) fn users_deliverables(&self) -> impl Iterator<Item = &String> {
        let tasks = self.state.covered_steps(&self.task).chain(self.state.lineage(&self.task));
        tasks.filter(|task| task.spec.parent().is_none()).flat_map(|task| &task.spec.deliverables)
    }

    /// The branch's tip, if that and the worktree still have the work that was inspected, caught up or not.
    pub fn unchanged_work(&self) -> Result<Option<CommitId>> {
        let inspected = self.task.evidence().and_then(Evidence::commit);
        let Some(expected) = self.worktree()?.caught_up.as_ref().or(inspected) else { return Ok(None) };
        Ok(self.has_only(expected)?.then(|| expected.clone()))
    }

    /// Whether the branch is at this commit, and the worktree has no work beside it.
    pub fn has_only(&self, commit: &CommitId) -> Result<bool> {
        let git = self.git();
        Ok(git.tip(&self.worktree()?.branch)?.as_ref() == Some(commit)
            && self.work_in(&self.snapshot()?, commit)? == git.tree_of(commit)?)
    }

    /// The tree of the work. `None` if that is not measured.
    pub fn checked_tree(&self, evidence: &Evidence) -> Result<Option<TreeId>> {
        match &evidence.span {
            Some(Span::Commits { work, .. }) => self.git().tree_of(work).map(Some),
            Some(Span::Trees { work, .. }) => Ok(Some(work.clone())),
            None => Ok(None),
        }
    }

    /// Whether work in a directory that is not the task's own is as it was inspected.
    pub fn is_unchanged_in_place(&self) -> Result<bool> {
        let Some(Evidence { span: Some(span), workspace_tree, .. }) = self.task.evidence() else { return Ok(true) };
        let now = self.current_tree()?;
        Ok(now == *workspace_tree || now.as_deref() == Some(span.work()))
    }

    /// Whether it has an open review, and files that are no longer those of the review.
    pub fn is_review_outdated(&self) -> Result<bool> {
        let is_in_review = self.state.asks_of(&self.task).any(|ask| ask.subject == Subject::Review);
        match self.task.evidence().filter(|_| is_in_review) {
            Some(evidence) if self.task.worktree().is_some() => self.has_changed_since(evidence),
            Some(_) => Ok(!self.is_unchanged_in_place()?),
            None => Ok(false),
        }
    }

    /// Judges all that can be judged by looking.
    ///
    /// `work` is the commit in a worktree, and `found` has an entry for each of the claims.
    pub fn inspect(&self, work: Option<CommitId>, found: &[Presence]) -> Result<Evidence> {
        let mut evidence = Evidence { span: self.span(work)?, ..Evidence::default() };
        if let Some(span) = &evidence.span {
            evidence.changes = self.changes(span.base(), span.work())?;
            if evidence.changes.iter().any(|change| proof::lists_dependencies(&change.path)) {
                evidence.dependencies = self.changed_dependencies(span)?;
            }
        }
        if self.task.is_plain_revert() {
            return self.with_workspace_tree(evidence);
        }
        let mentions = self.mentions(found);
        let files: Vec<_> = found.iter().cloned().flat_map(Presence::files).collect();

        let claims = self.claims();
        let judged = claims.iter().zip(found).map(|(claim, presence)| self.deliverable(claim, presence, &evidence));
        let mut findings: Vec<_> = judged.collect();
        findings.extend(self.sections(&files));
        findings.extend(self.steps());
        findings.extend(self.scope(&evidence)?);
        findings.extend(self.unmentioned(&evidence, &mentions)?);
        findings.extend(self.goals());
        evidence.findings = findings;

        let ((left_out, of_secrets), warnings) = side_by_side(
            || (self.left_out(&evidence, found), self.secret_warnings(&evidence)),
            || self.warnings(&evidence, &mentions),
        );
        let LeftOut { findings, keeps_worktree } = left_out?;
        evidence.findings.extend(findings);
        evidence.keeps_worktree = keeps_worktree;
        evidence.warnings = [of_secrets?, warnings?].concat();
        self.with_workspace_tree(evidence)
    }

    fn span(&self, work: Option<CommitId>) -> Result<Option<Span>> {
        let workspace = self.workspace()?;
        match &workspace.isolation {
            Isolation::Worktree(_) => {
                let work = work.context("the work has no commit")?;
                let base = self.base_of(&work)?;
                self.git().set_ref(&self.task_ref("base"), &base)?;
                Ok(Some(Span::Commits { base, work }))
            }
            Isolation::Shared { base: Some(base), .. } => {
                Ok(self.held_tree(&workspace.dir, "inspected")?.map(|work| Span::Trees { base: base.clone(), work }))
            }
            Isolation::Shared { base: None, .. } | Isolation::Remote(_) => Ok(None),
        }
    }

    fn changed_dependencies(&self, span: &Span) -> Result<Vec<Dependency>> {
        let git = self.git_for_trees(&self.top()?)?;
        let mut manifests = git.differences(span.base(), span.work())?;
        manifests.retain(|file| file.is_regular() && proof::lists_dependencies(&file.path.to_string_lossy()));
        let texts = git.texts(manifests.iter())?;
        let text_of = |blob: &Option<String>| blob.as_ref().and_then(|blob| texts.get(blob)).map_or("", String::as_str);
        let changed = manifests.iter().flat_map(|file| {
            proof::changed_dependencies(&file.path.to_string_lossy(), text_of(&file.old), text_of(&file.new))
        });
        Ok(changed.take(MOST_DEPENDENCIES).collect())
    }

    fn goals(&self) -> impl Iterator<Item = Finding> {
        let metrics = self.task.report().and_then(|report| report.field("metrics_achieved"));
        let metrics = metrics.map_or("the report gives no metrics".into(), |metrics| format!("it reports: {metrics}"));
        self.task.spec.goals.iter().map(move |goal| Finding::new(FindingKind::Goal, goal, None, &metrics))
    }

    fn left_out(&self, evidence: &Evidence, found: &[Presence]) -> Result<LeftOut> {
        if self.task.worktree().is_none() {
            return Ok(LeftOut::default());
        }
        let nested = self.nested_with_changes()?;
        let mut findings: Vec<_> = nested.iter().map(|inner| unmerged(inner, found)).collect();
        // A file that the commit has is not ignored, and to look for those that are means to read every folder.
        let written: HashSet<_> =
            evidence.changes.iter().filter(|change| change.added > 0).map(|change| &change.path).collect();
        let is_committed = |found: &Presence| matches!(found, Presence::Found(path, _) if written.contains(path));
        let doubtful: Vec<_> = found.iter().filter(|found| !is_committed(found)).cloned().collect();
        let keeps_worktree = match (nested.first(), self.ignored_deliverables(&doubtful)?.first()) {
            (Some(inner), _) => {
                Some(format!("{} is a repository of its own, whose changes are not merged", inner.path))
            }
            (None, Some(path)) => Some(format!("git ignores the deliverable {}, so it is not merged", path.display())),
            (None, None) => None,
        };

        let sources = self.ignored_sources(&self.ignored()?)?;
        if !sources.is_empty() {
            let files = text::some_of(sources.iter().map(|path| path.display()));
            let detail = "git ignores it, so it is not merged, and the checks run without it";
            findings.push(Finding::new(FindingKind::Ignored, files, None, detail));
        }
        findings.extend(self.ignored_of_covered());
        Ok(LeftOut { findings, keeps_worktree })
    }

    /// The ignored files of the children and steps that this review covers, which never came along.
    fn ignored_of_covered(&self) -> Vec<Finding> {
        let children =
            self.state.children(&self.task).filter(|child| child.awaited_by().is_some()).map(|child| &**child);
        let others = children
            .chain(self.state.covered_steps(&self.task))
            .filter_map(|other| Some((other.id, other.evidence()?)));
        let mut findings = Vec::new();
        for (task, evidence) in others {
            for found in evidence.findings.iter().filter(|found| found.test == FindingKind::Ignored) {
                let detail = format!(
                    "{task} wrote it and git ignores it, so it is not merged; `bgsup show {task}` says where it is"
                );
                findings.push(Finding::new(FindingKind::Ignored, found.claim.clone(), None, detail));
            }
        }

        // A plan's last step had a worktree of its own before this one.
        let rescue_dir = self.project.rescue_dir(self.task.id);
        if self.task.closes_plan && rescue_dir.exists() {
            let files = deliverable::walk(&rescue_dir)
                .filter_map(|file| Some(file.strip_prefix(&rescue_dir).ok()?.display().to_string()));
            let detail = format!("git ignores it, so it is not merged; it is kept in {}", rescue_dir.display());
            findings.push(Finding::new(FindingKind::Ignored, text::some_of(files), None, detail));
        }
        findings
    }

    /// What has landed on the target since the work was last inspected, as a cause to suspect.
    pub fn landed_since(&self, now: &Evidence) -> Result<Option<Finding>> {
        let earlier = self.task.landing().map(|landing| &*landing.accepted).or(self.task.evidence());
        let Some(Commits { base: before, .. }) = earlier.and_then(Evidence::commits) else { return Ok(None) };
        let Some(Commits { base: after, .. }) = now.commits() else { return Ok(None) };
        let subjects = self.subjects(before, after)?;
        if subjects.is_empty() {
            return Ok(None);
        }

        let count = text::count(subjects.len(), "commit");
        let detail = format!("{count} landed since the last review\n{}", subjects[..subjects.len().min(20)].join("\n"));
        Ok(Some(Finding::new(FindingKind::Target, self.task.followed_name(), None, detail)))
    }

    /// A worktree has the work's own tree, but for what `setup` has left there.
    fn with_workspace_tree(&self, mut evidence: Evidence) -> Result<Evidence> {
        let has_more = self.task.worktree().is_some_and(|worktree| worktree.setup.is_some());
        evidence.workspace_tree = if has_more { self.current_tree()? } else { self.checked_tree(&evidence)? };
        if has_more && let Some((work, tree)) = evidence.commit().zip(evidence.workspace_tree.as_ref()) {
            let left = self.git().differences(work, tree)?;
            if !left.is_empty() {
                let files = text::some_of(left.iter().map(|file| file.path.display()));
                let why = format!("`setup` left uncommitted changes there, which are not merged: {files}");
                evidence.keeps_worktree.get_or_insert(why);
            }
        }
        Ok(evidence)
    }
}

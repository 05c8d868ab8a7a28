//! The findings of an inspection: deliverables, a playbook's sections, a plan's steps, bounds, and what went unsaid.

use std::collections::{BTreeSet, HashSet};

use anyhow::Result;

use super::TaskContext;
use super::deliverable::{self, Presence};
use super::nested::Nested;
use crate::pure::domain::{
    Delivery, End, Evidence, Finding, FindingKind, Isolation, Origin, Permissions, Section, Task,
};
use crate::pure::text;
use crate::pure::view::Sign;

/// The files that any report of a task, or of one that its review covers, speaks of.
pub struct Mentions {
    reports: String,
    words: HashSet<String>,
    is_delivered: Box<dyn Fn(&str) -> bool>,
}

impl TaskContext {
    /// How each other step of a plan ended. One that failed or was cancelled contradicts the plan.
    pub(super) fn steps(&self) -> Vec<Finding> {
        let judge = |step: &Task| {
            let Origin::Step { name, .. } = &step.spec.origin else { return None };
            let end = step.end()?;
            let (ok, said) = match end {
                End::Done => (Some(true), step.summary()),
                End::Skipped => (None, step.remarks.last().map(String::as_str)),
                End::Failed | End::Cancelled => (Some(false), step.remarks.last().map(String::as_str)),
            };
            let detail = format!("{end}\n{}", text::one_line(said.unwrap_or_default(), 200));
            Some(Finding::new(FindingKind::Step, name, ok, detail.trim_end()))
        };
        self.state.covered_steps(&self.task).filter_map(judge).collect()
    }

    pub(super) fn deliverable(&self, claim: &String, presence: &Presence, evidence: &Evidence) -> Finding {
        let changed = |pattern: &str| {
            evidence.changes.iter().map(|change| change.path.as_str()).any(deliverable::covering(pattern))
        };
        let required = self.required().any(|required| required == claim);
        let (ok, detail) = match presence {
            Presence::Found(..) if evidence.span.is_none() => (Some(true), "present"),
            Presence::Found(path, _) if changed(path) => (Some(true), "present, changed"),
            Presence::Found(..) => (Some(true), "present, unchanged"),
            _ if required && *presence != Presence::Outside => (Some(false), "missing, and required"),
            Presence::Missing(path) if changed(path) => (Some(true), "deleted by the task"),
            _ if !required && deliverable::is_prose(claim, &changed) => (None, "not a path, so not judged"),
            Presence::Missing(_) => (Some(false), "missing"),
            Presence::Outside => (Some(false), "outside the workspace, so not followed"),
        };
        Finding::new(FindingKind::Deliverable, claim, ok, detail)
    }

    /// Scores the Markdown deliverables against the playbook's index. Only a missing section contradicts.
    pub(super) fn sections(&self, files: &[String]) -> Vec<Finding> {
        let Some(playbook) = &self.task.spec.playbook else { return Vec::new() };
        let Ok(workspace) = self.workspace() else { return Vec::new() };
        let documents: Vec<_> = files
            .iter()
            .filter(|path| deliverable::is_markdown(path))
            .filter_map(|path| deliverable::read(&workspace.dir, path))
            .collect();

        let score = |section: &Section| {
            if workspace.is_local() {
                score_section(section, &documents)
            } else {
                Finding::new(FindingKind::Section, &section.title, None, "not scored on another machine")
            }
        };
        playbook.sections.iter().map(score).collect()
    }

    /// What the task was not allowed to do, or had to finish.
    pub(super) fn scope(&self, evidence: &Evidence) -> Result<Vec<Finding>> {
        let workspace = self.workspace()?;
        // A plan's review is of all its steps, each of which was held to its own bounds.
        let own_base = match &workspace.isolation {
            Isolation::Worktree(worktree) => worktree.own_base.as_deref(),
            Isolation::Shared { own_base, .. } => own_base.as_deref(),
            Isolation::Remote(_) => None,
        };
        let own = match (own_base, &evidence.span) {
            _ if !self.task.closes_plan => evidence.changes.clone(),
            (Some(base), Some(span)) => self.changes(base, span.work())?,
            _ => Vec::new(),
        };
        let all: HashSet<_> = evidence.changes.iter().map(|change| change.path.as_str()).collect();
        let changed = || own.iter().map(|change| change.path.as_str()).filter(|path| all.contains(path));

        let mut findings = Vec::new();
        let mut note_breach = |claim: String, what: &str, files: Vec<&str>| {
            if !files.is_empty() {
                let detail = format!("{what} {}", text::some_of(&files));
                findings.push(Finding::new(FindingKind::Scope, claim, Some(false), detail));
            }
        };
        for paths in self.state.owns(&self.task) {
            let is_owned = deliverable::matching(&paths);
            let outside = changed().filter(|file| !is_owned(file)).collect();
            note_breach(format!("owns {}", paths.join(", ")), "changed outside it:", outside);
        }
        if self.task.spec.permissions == Permissions::ReadOnly && !self.task.could_write {
            note_breach("read-only".into(), "changed", changed().collect());
        }
        let unresolved = self.files_with_markers(evidence)?;
        note_breach("conflicts resolved".into(), "markers remain in", unresolved.iter().map(String::as_str).collect());
        Ok(findings)
    }

    /// Of a conflict that the agent was given, or of one in a merge of its own.
    fn files_with_markers(&self, evidence: &Evidence) -> Result<BTreeSet<String>> {
        let workspace = self.workspace()?;
        let is_marker = |line: &str| line.starts_with("<<<<<<< ");
        let has_marker =
            |file: &String| deliverable::read(&workspace.dir, file).is_some_and(|text| text.lines().any(is_marker));

        let mut files: BTreeSet<_> = workspace.conflicted.iter().filter(|file| has_marker(file)).cloned().collect();
        if let Some(span) = &evidence.span
            && evidence.changes.iter().any(|change| change.added > 0 && has_marker(&change.path))
        {
            // A file may have had one all along, as an example.
            for file in self.git_for_trees(&self.top()?)?.changed_lines(span.base(), span.work())? {
                let hunks = file.hunks();
                let mut lines = hunks.iter().flat_map(|hunk| &hunk.lines);
                if lines.any(|line| line.sign == Sign::Added && is_marker(&line.text)) {
                    files.insert(file.path);
                }
            }
        }
        Ok(files)
    }

    /// A follow-up's report does not have to speak of what is pushed already.
    pub(super) fn unmentioned(&self, evidence: &Evidence, mentions: &Mentions) -> Result<Option<Finding>> {
        let new = match self.pushed_branch()?.zip(evidence.commit()) {
            Some((pushed, work)) => self.changes(&pushed.tip, work)?,
            None => evidence.changes.clone(),
        };
        let changed = new.iter().map(|change| change.path.as_str());
        let files = text::some_of(changed.filter(|file| evidence.changes_file(file) && !mentions.covers(file)));
        if files.is_empty() {
            return Ok(None);
        }
        Ok(Some(Finding::new(FindingKind::Unmentioned, files, None, "changed, and not mentioned in the report")))
    }

    pub(super) fn mentions(&self, found: &[Presence]) -> Mentions {
        let children = self.state.children(&self.task).map(|child| &**child);
        let covered = self.state.covered_steps(&self.task).chain(children).chain([&*self.task]);
        let deliveries = covered.flat_map(|task| task.earlier_deliveries().chain(task.delivery()));
        let reports: String =
            deliveries.flat_map(|delivery| &delivery.report).map(|report| report.raw.as_str()).collect();
        let words = reports.split(|c: char| c.is_whitespace() || ",;:`'\"()[]".contains(c));
        let words = words.map(|word| word.trim_start_matches("./").trim_end_matches('.').to_owned());
        let words = words.chain(self.required().cloned()).collect();

        let mut found = found.to_vec();
        if let Ok(workspace) = self.workspace()
            && workspace.is_local()
        {
            let latest = self.claims();
            let earlier: HashSet<_> = self.task.earlier_deliveries().flat_map(Delivery::deliverables).collect();
            let others = earlier.into_iter().filter(|claim| !latest.contains(claim)).take(1000);
            found.extend(others.map(|claim| deliverable::probe(&workspace.dir, claim)));
        }
        Mentions { reports, words, is_delivered: Box::new(deliverable::among(&found)) }
    }
}

impl Mentions {
    /// Whether the file is named, or lies in a deliverable.
    pub fn covers(&self, file: &str) -> bool {
        let is_named = self.words.contains(file) || (file.contains(' ') && self.reports.contains(file));
        is_named || (self.is_delivered)(file)
    }
}

fn score_section(section: &Section, documents: &[String]) -> Finding {
    let Some(body) = documents.iter().find_map(|document| text::markdown::section(document, &section.title)) else {
        return Finding::new(FindingKind::Section, &section.title, Some(false), "missing from the deliverable");
    };
    let body = body.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase();
    let lacking: Vec<_> = section.required.iter().filter(|phrase| !body.contains(&phrase.to_lowercase())).collect();

    let all = section.required.len();
    let detail = format!("present, with {} of {all} required phrases", all - lacking.len());
    if lacking.is_empty() {
        Finding::new(FindingKind::Section, &section.title, Some(true), detail)
    } else {
        Finding::new(FindingKind::Section, &section.title, None, format!("{detail}; lacks {}", text::list(&lacking)))
    }
}

/// A submodule may rightly be moved to another commit. Anything else inside a repository would be lost.
pub fn unmerged(Nested { path, is_submodule }: &Nested, found: &[Presence]) -> Finding {
    let is_inside =
        |presence: &Presence| matches!(presence, Presence::Found(claim, _) if claim.starts_with(&format!("{path}/")));
    let ok = if !is_submodule || found.iter().any(is_inside) { Some(false) } else { None };
    Finding::new(FindingKind::Scope, path, ok, "a repository of its own, whose changes a merge does not carry")
}

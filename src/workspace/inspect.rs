//! Holds a report against the workspace. The checks, which are processes, are run by the daemon in between.

use anyhow::Result;

use super::deliverable::{self, Presence};
use super::{Site, worktree};
use crate::domain::{Evidence, Finding, Permissions, Task, Test};
use crate::git::Git;
use crate::text;

impl Site {
    /// The required deliverables, then those that the report adds.
    pub fn claims(&self) -> Vec<String> {
        let claimed = self.task.delivery.iter().flat_map(|delivery| delivery.deliverables());
        let all: indexmap::IndexSet<_> = self.task.spec.deliverables.iter().chain(claimed).cloned().collect();
        all.into_iter().take(1000).collect()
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
        findings.extend(self.scope(&evidence));
        findings.extend(self.unmentioned(&found, &evidence));
        let metrics =
            self.task.delivery.as_ref().and_then(|delivery| delivery.report.as_ref()?.field("metrics_achieved"));
        let metrics = metrics.map_or("the report gives no metrics".into(), |metrics| format!("it reports: {metrics}"));
        findings.extend(self.task.spec.goals.iter().map(|goal| Finding::new(Test::Goal, goal, None, &metrics)));
        evidence.findings = findings;
        let ignored = workspace.branch.as_ref().map(|_| Git::at(&workspace.dir).ignored(&files)).unwrap_or_default();
        evidence.keeps_worktree =
            ignored.first().map(|path| format!("git ignores the deliverable {path}, so it is not merged"));
        Ok(evidence)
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
        let pinned = worktree::commit_all(&workspace.dir, &branch.name, &self.commit_message())?;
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
        let plan = self
            .task
            .plan()
            .filter(|_| self.task.closes_plan)
            .map(|plan| format!("Plan {}", self.state.plans[&plan].name));
        let summary = self.task.delivery.as_ref().and_then(|delivery| delivery.report.as_ref()?.field("summary"));
        let summary = summary.map(|summary| format!("{summary}\n\n")).unwrap_or_default();
        text::clean(&format!(
            "{}\n\n{summary}Bgsup-Task: {} ({})\n",
            plan.as_ref().unwrap_or(&self.task.spec.title),
            self.task.id,
            self.task.agent
        ))
        .into()
    }

    /// Records the workspace as the checks have left it.
    pub fn settle(&self, evidence: &mut Evidence) -> Result<()> {
        let workspace = self.workspace()?;
        if let Some(pinned) = evidence.pinned.as_ref().filter(|_| workspace.branch.is_some()) {
            evidence.settled = self.snapshot(&workspace.dir);
            if evidence.settled != Some(self.repository().tree_of(pinned)?) {
                evidence
                    .keeps_worktree
                    .get_or_insert_with(|| "the checks left uncommitted changes there, which are not merged".into());
            }
        }
        Ok(())
    }

    fn deliverable(&self, claim: &String, presence: &Presence, evidence: &Evidence) -> Finding {
        let changed = |pattern: &str| {
            evidence.changes.iter().map(|change| change.path.as_str()).any(deliverable::covering(pattern))
        };
        let required = self.task.spec.deliverables.contains(claim);
        let (ok, detail) = match presence {
            Presence::Found(..) if evidence.base.is_none() => (Some(true), "present"),
            Presence::Found(path, _) if changed(path) => (Some(true), "present, changed"),
            Presence::Found(..) => (Some(true), "present, unchanged"),
            _ if required && *presence != Presence::Outside => (Some(false), "missing, and required"),
            Presence::Missing(path) if changed(path) => (Some(true), "deleted by the task"),
            _ if deliverable::is_prose(claim) && !required => (None, "not a path, so not judged"),
            Presence::Missing(_) => (Some(false), "missing"),
            Presence::Outside => (Some(false), "outside the workspace, so not followed"),
        };
        Finding::new(Test::Deliverable, claim, ok, detail)
    }

    /// Scores the Markdown deliverables against the playbook's index. Only a missing section contradicts.
    fn sections(&self, files: &[String]) -> Vec<Finding> {
        let (Some(playbook), Ok(workspace)) = (&self.task.spec.playbook, self.workspace()) else { return Vec::new() };
        let documents: Vec<_> = files
            .iter()
            .filter(|path| deliverable::is_markdown(path))
            .filter_map(|path| deliverable::read(&workspace.dir, path))
            .collect();
        let score = |section: &crate::domain::Section| {
            let (ok, detail) = match documents
                .iter()
                .find_map(|document| text::markdown::section(document, &section.title))
            {
                _ if !workspace.launcher.is_empty() => (None, "not scored on another machine".into()),
                None => (Some(false), "missing from the deliverable".into()),
                Some(body) => {
                    let body = body.split_whitespace().collect::<Vec<_>>().join(" ").to_lowercase();
                    let lacking: Vec<_> =
                        section.required.iter().filter(|phrase| !body.contains(&phrase.to_lowercase())).collect();
                    let (all, lacks) = (
                        section.required.len(),
                        if lacking.is_empty() { String::new() } else { format!("; lacks {}", text::list(&lacking)) },
                    );
                    (
                        lacking.is_empty().then_some(true),
                        format!("present, with {} of {all} required phrases{lacks}", all - lacking.len()),
                    )
                }
            };
            Finding::new(Test::Section, &section.title, ok, detail)
        };
        playbook.sections.iter().map(score).collect()
    }

    /// What the task was not allowed to do, or had to finish.
    fn scope(&self, evidence: &Evidence) -> Vec<Finding> {
        let changed = || evidence.changes.iter().map(|change| change.path.as_str());
        let breach = |claim: String, what: &str, files: Vec<&str>| {
            (!files.is_empty())
                .then(|| Finding::new(Test::Scope, claim, Some(false), format!("{what} {}", listed(&files))))
        };
        let mut findings = Vec::new();
        // A plan's review is of all its steps, each of which was held to its own bounds.
        if !self.task.closes_plan {
            for paths in self.state.owns(&self.task) {
                let owned: Vec<_> = paths.iter().map(|path| deliverable::covering(path)).collect();
                findings.extend(breach(
                    format!("owns {}", paths.join(", ")),
                    "changed outside it:",
                    changed().filter(|file| !owned.iter().any(|covers| covers(file))).collect(),
                ));
            }
            findings.extend(breach(
                "read-only".into(),
                "changed",
                changed().filter(|_| self.task.spec.permissions == Permissions::ReadOnly).collect(),
            ));
        }
        if let Ok(workspace) = self.workspace() {
            let marked = |file: &&str| {
                deliverable::read(&workspace.dir, file)
                    .is_some_and(|text| text.lines().any(|line| line.starts_with("<<<<<<< ")))
            };
            findings.extend(breach(
                "conflicts resolved".into(),
                "markers remain in",
                workspace.conflicted.iter().map(String::as_str).filter(marked).collect(),
            ));
        }
        findings
    }

    /// Changed files that neither its report, nor that of a task which its review covers, speaks of.
    fn unmentioned(&self, found: &[Presence], evidence: &Evidence) -> Option<Finding> {
        let steps = self
            .task
            .plan()
            .filter(|_| self.task.closes_plan)
            .map(|plan| self.state.plans[&plan].steps.as_slice())
            .unwrap_or_default();
        let tasks: Vec<&Task> = [&self.task]
            .into_iter()
            .chain(self.state.children(&self.task))
            .chain(steps.iter().map(|step| self.state.task(*step)))
            .map(|task| &**task)
            .collect();
        let reports: String = tasks
            .iter()
            .filter_map(|task| task.delivery.as_ref()?.report.as_ref())
            .map(|report| report.raw.as_str())
            .collect();
        let covered: Vec<_> =
            found
                .iter()
                .filter_map(|presence| {
                    if let Presence::Found(path, _) = presence { Some(deliverable::covering(path)) } else { None }
                })
                .collect();
        let named: std::collections::HashSet<_> = reports
            .split(|c: char| c.is_whitespace() || ",;:`'\"()[]".contains(c))
            .map(|word| word.trim_start_matches("./").trim_end_matches('.'))
            .collect();
        let mentioned = |file: &&str| {
            named.contains(file)
                || (file.contains(' ') && reports.contains(file))
                || covered.iter().any(|covers| covers(file))
        };
        let files: Vec<_> =
            evidence.changes.iter().map(|change| change.path.as_str()).filter(|file| !mentioned(file)).collect();
        (!files.is_empty())
            .then(|| Finding::new(Test::Unmentioned, listed(&files), None, "changed, and not mentioned in the report"))
    }
}

fn listed(files: &[&str]) -> String {
    let more = files.len().checked_sub(21).map(|more| format!(" and {} more", more + 1));
    text::list(files.iter().take(20)) + &more.unwrap_or_default()
}

//! A review's card: the surprises first, then the evidence, and how the work stands to its target.

use serde::{Deserialize, Serialize};

use super::{AskView, Offer, Part, ballots};
use crate::domain::{BranchName, Change, Evidence, Task, TaskId, Work};
use crate::signal::Status;
use crate::text;
use crate::view::Viewer;

/// How many changed files a card lists.
const MOST_CHANGES: usize = 200;

/// What `y` would meet.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Prospects {
    pub target: Option<BranchName>,
    /// How many commits the target has that the checked work does not.
    pub behind: usize,
    pub conflicts: Vec<String>,
    pub overlaps: Vec<TaskId>,
    pub warnings: Vec<String>,
}

impl Viewer<'_> {
    pub(super) fn review(&self, view: &mut AskView, task: &Task, work: &Work) {
        let Work { delivery, evidence, vote } = work;
        let report = delivery.report.as_ref();
        let prospects = self.prospects(task, evidence);
        view.summary = text::one_line(task.summary().unwrap_or(&task.spec.title), 300);
        view.signal = report.cloned();
        view.verdict = Some(evidence.verdict());
        view.findings = evidence.findings.clone();
        view.commit = evidence.commit().cloned();

        view.parts.extend(prospects.warnings.iter().cloned().map(Part::Warning));
        let title = match self.state.closed_plan(task) {
            Some(plan) => format!("The whole plan {}, of {}", plan.name, text::count(plan.steps.len(), "step")),
            None => task.spec.title.clone(),
        };
        view.field("Task", title);
        let claim = match (report, delivery.status()) {
            (_, Some(status)) => status.to_string(),
            (Some(_), None) => "it stopped, saying that it had finished".into(),
            (None, _) => "no report".into(),
        };
        view.field("Claim", claim);
        if let Some(target) = self.describe_target(task, &prospects) {
            view.field("Target", target);
        }
        if !prospects.overlaps.is_empty() {
            view.field("Overlaps", self.describe_overlaps(evidence, &prospects.overlaps));
        }
        view.parts.push(Part::Evidence);

        if let Some(report) = report {
            view.fields(report);
        }
        if let Some(vote) = vote {
            view.field("Reviewers", ballots(vote));
        }
        view.field("Changes", describe_changes(evidence));
        if let (Some(commit), Some(worktree)) = (evidence.commit(), task.worktree()) {
            view.field("Commit", format!("{} on {}", commit.short(), worktree.branch));
        }
        let stays = evidence.keeps_worktree.iter().map(|why| format!("The worktree stays after a merge: {why}."));
        view.parts.extend(stays.chain(task.remarks.iter().cloned()).map(Part::Warning));
        view.prose("Its final message", &delivery.message);
        view.offer = self.review_offer(task, delivery.status(), &prospects);
        view.prospects = Some(prospects);
    }

    fn prospects(&self, task: &Task, evidence: &Evidence) -> Prospects {
        let outlook = self.conditions.outlooks.get(&task.id).filter(|outlook| Some(&outlook.work) == evidence.commit());
        Prospects {
            target: task.target().cloned(),
            behind: outlook.map_or(0, |outlook| outlook.behind),
            conflicts: outlook.map_or(&evidence.conflicts, |outlook| &outlook.conflicts).clone(),
            overlaps: self.state.overlaps(task),
            warnings: task.warnings().into_iter().map(|warning| warning.text).collect(),
        }
    }

    fn describe_target(&self, task: &Task, prospects: &Prospects) -> Option<String> {
        let target = prospects.target.as_ref()?;
        let (base, work) = task.evidence()?.commits()?;
        let tip =
            self.conditions.outlooks.get(&task.id).filter(|outlook| outlook.work == *work).map(|outlook| &outlook.tip);
        let is_gone = tip == Some(&None);
        let has_moved = tip.is_some_and(|tip| tip.as_ref() != Some(base));
        let newer = format!("{target}, {} newer", text::count(prospects.behind, "commit"));
        Some(match () {
            () if is_gone => format!("{target}, which no longer exists"),
            () if !prospects.conflicts.is_empty() => {
                let lead = if prospects.behind > 0 { &newer } else { &**target };
                format!("{lead}: conflicts in {}", text::some_of(&prospects.conflicts))
            }
            () if task.awaited_by().is_some() => target.to_string(),
            () if prospects.behind == 0 && has_moved => {
                format!("{target}, which has lost commits since: merges cleanly")
            }
            () if prospects.behind == 0 => format!("{target}, up to date"),
            () if self.state.checks(task).is_empty() => format!("{newer}: merges cleanly"),
            () => format!("{newer}: merges cleanly, and is checked again first"),
        })
    }

    fn describe_overlaps(&self, evidence: &Evidence, others: &[TaskId]) -> String {
        let line = |other: &TaskId| {
            let files = self.state.task(*other).changed_files().into_iter().filter(|file| evidence.changes_file(file));
            format!("{other} also changes {}", text::one_line(&text::list(files.take(10)), 200))
        };
        let more = (others.len() > 5).then(|| format!("and {}", text::some_of(&others[5..])));
        others.iter().take(5).map(line).chain(more).collect::<Vec<_>>().join("\n")
    }

    fn review_offer(&self, task: &Task, status: Option<Status>, prospects: &Prospects) -> Offer {
        let merges = self.state.settings_of(task).merge || task.is_covered();
        let accept = match &prospects.target {
            _ if status == Some(Status::Failed) => return Offer::new("accept as failed", "", "send back"),
            Some(target) if merges => format!("accept and merge into {target}"),
            _ if task.worktree().is_some() => "accept, keep the branch".into(),
            _ => "accept".into(),
        };
        Offer {
            keep: merges && prospects.target.is_some() && !task.is_covered(),
            ..Offer::new(&accept, "", "send back")
        }
    }
}

fn describe_changes(evidence: &Evidence) -> String {
    if evidence.span.is_none() {
        return "not measured".into();
    }
    if evidence.changes.is_empty() {
        return "none".into();
    }
    let line = |Change { path, added, removed, bytes }: &Change| match bytes {
        Some(bytes) if added + removed == 0 => format!("{path}  {}", text::size(*bytes)),
        Some(bytes) => format!("{path}  +{added} -{removed}, {}", text::size(*bytes)),
        None => format!("{path}  +{added} -{removed}"),
    };
    let more =
        (evidence.changes.len() > MOST_CHANGES).then(|| format!("and {} more", evidence.changes.len() - MOST_CHANGES));
    evidence.changes.iter().take(MOST_CHANGES).map(line).chain(more).collect::<Vec<_>>().join("\n")
}

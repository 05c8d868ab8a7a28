//! A review's card: the verdict and the surprises first, then how the work stands to its target, and the evidence.

use super::{AskView, Fields, Offer, Part, Prospects, Row, ballots, caveats};
use crate::pure::domain::{
    Change, Commits, Delivery, Dependency, Evidence, Finding, FindingKind, Land, ReturnReason, Task, TaskId, Work,
};
use crate::pure::signal::{self, Status};
use crate::pure::text;
use crate::pure::view::{Mergeability, ProofView, Size, Viewer, what_tests_prove};

/// How many changed files a card lists.
const MOST_CHANGES: usize = 200;

impl Viewer<'_> {
    pub(super) fn review(&self, view: &mut AskView, task: &Task, work: &Work) {
        let Work { delivery, evidence, vote } = work;
        let report = delivery.report.as_ref();
        let mut prospects = self.prospects(task, evidence);
        view.summary = text::one_line(task.summary().unwrap_or(&task.spec.title), 300);
        view.signal = report.cloned();
        view.verdict = task.verdict();
        view.proof = ProofView::of(task);
        view.findings = evidence.findings.clone();
        view.commit = evidence.commit().cloned();

        let caveats = caveats::of(delivery);
        view.row = Row::of_review(task, work, &prospects, &caveats);

        let mut fields = report.map(Fields::of).unwrap_or_default();
        for name in caveats::FIELDS {
            fields.take(name);
        }
        let mut prose = Part::prose("It wrote", &signal::prose(&delivery.message));
        // With no change to look at, the agent's words are all that there is.
        let is_empty = evidence.shows_no_change();
        let warnings = prospects.warnings.iter().cloned().map(Part::Warning);
        let verdict = Part::Verdict(describe_size(task, delivery, view.row.size));
        if is_empty {
            view.lead.extend(warnings);
            view.lead.extend(prose.take());
            view.lead.extend(fields.take("summary"));
            view.lead.push(verdict);
            prospects.commit_message = None;
        } else {
            view.lead.push(verdict);
            view.lead.extend(warnings);
        }
        prospects.contest = self.set_beside_rivals(view, task);
        if !caveats.is_empty() {
            view.lead.push(Part::field("Caveats", caveats.join("\n")));
        }
        if !evidence.dependencies.is_empty() {
            view.lead
                .push(Part::field("Depends", text::some_of(evidence.dependencies.iter().map(describe_dependency))));
        }
        let facts = what_tests_prove(task);
        if !facts.is_empty() {
            view.lead.push(Part::field("Tests", facts.join("\n")));
        }
        if let Some(why) = describe_return(task) {
            view.lead.push(Part::field("Back", why));
        }
        if !is_empty && let Some(target) = self.describe_target(task, &prospects) {
            view.lead.push(Part::field("Target", target));
        }
        if !is_empty && let Some((upstream, count)) = self.mergeability(task).and_then(|known| known.lag.as_ref()) {
            let commits = text::count(*count, "commit");
            let lag = format!(
                "Your {} is {commits} behind {upstream}, and the checks did not see those.",
                task.upstream_name()
            );
            view.lead.push(Part::field("Behind", lag));
        }
        if prospects.comments > 0 {
            view.lead.push(Part::field("Comments", format!("{} unsent", prospects.comments)));
        }
        let has_failure = evidence.findings.iter().any(Finding::is_red);
        if has_failure {
            view.lead.push(Part::Evidence);
        }

        let title = match self.state.closed_plan(task) {
            Some(plan) => format!("The whole plan {}, of {}", plan.name, text::count(plan.steps.len(), "step")),
            None => task.spec.title.clone(),
        };
        view.support.push(Part::field("Task", title));
        view.support.extend(task.spec.issue.iter().map(|issue| Part::field("Issue", &issue.url)));
        let message = prospects.commit_message.as_deref().unwrap_or_default();
        let (subject, body) = message.split_once('\n').unwrap_or((message, ""));
        // A message that was only made of the title and the summary is not shown beside them.
        let says_more = task.wording.is_written() || subject != task.spec.title.trim_end_matches('.');
        if !subject.is_empty() && says_more {
            let message = if task.wording.is_written() && !body.is_empty() { message } else { subject };
            view.support.push(Part::field("Message", message));
        }
        fields.take("commit_message");
        view.support.extend(fields.take("summary"));
        if !prospects.overlaps.is_empty() {
            view.support.push(Part::field("Overlaps", self.describe_overlaps(evidence, &prospects.overlaps)));
        }
        if let Some(vote) = vote {
            view.support.push(Part::field("Reviewers", ballots(vote)));
        }
        if !has_failure && view.shown_findings().next().is_some() {
            view.support.push(Part::Evidence);
        }
        let stays = evidence.keeps_worktree.iter().map(|why| format!("The worktree stays after a merge: {why}."));
        view.support.extend(stays.chain(task.remarks.iter().cloned()).map(Part::Warning));
        view.support.extend(Part::prose("Proposal", task.approved_proposal().unwrap_or_default()));
        view.support.extend(prose);

        view.background.extend(fields.rest());
        if !evidence.changes.is_empty() {
            view.background.push(Part::field("Changes", describe_changes(evidence)));
        }
        if let (Some(commit), Some(worktree)) = (evidence.commit(), task.worktree()) {
            view.background.push(Part::field("Commit", format!("{} on {}", commit.short(), worktree.branch)));
        }

        let offer = match delivery.status() {
            Some(Status::Failed) => Offer::new("accept as failed", "", "send back"),
            _ if is_empty && task.live_pull_request().is_none() => Offer::new("accept", "", "send back"),
            _ => self.landing_offer(task, &prospects),
        };
        view.offer = Offer { has_reason: task.has_objections(), ..offer };
        view.prospects = Some(prospects);
    }

    /// `None` until the work as it is now has been held against its target.
    fn mergeability(&self, task: &Task) -> Option<&Mergeability> {
        let work = task.evidence()?.commit()?;
        self.conditions.mergeabilities.get(&task.id).filter(|mergeability| mergeability.work == *work)
    }

    pub(super) fn prospects(&self, task: &Task, evidence: &Evidence) -> Prospects {
        let mergeability = self.mergeability(task);
        let base = self.state.stacked_on(task).filter(|base| !base.ended_pushed());
        Prospects {
            has_base_moved: base
                .is_some_and(|base| base.sound_work() != evidence.commits().map(|commits| commits.base)),
            target: task.target().cloned(),
            behind: mergeability.map_or(0, |mergeability| mergeability.behind),
            conflicts: mergeability.map_or(&evidence.conflicts, |mergeability| &mergeability.conflicts).clone(),
            overlaps: self.state.overlaps(task),
            comments: task.review.comments.len(),
            contest: None,
            dependencies: evidence.dependencies.clone(),
            has_no_checks: self.state.checks(task).is_empty(),
            commit_message: task.worktree().map(|_| self.state.commit_message(task)),
            warnings: task.warnings().into_iter().map(|warning| warning.text).collect(),
        }
    }

    fn describe_target(&self, task: &Task, prospects: &Prospects) -> Option<String> {
        if let Some(base) = self.state.stacked_on(task) {
            let state = match &prospects.conflicts[..] {
                [] if prospects.has_base_moved => ", which has changed since these checks".into(),
                [] => String::new(),
                files => format!(", and conflicts with that in {}", text::some_of(files)),
            };
            return Some(format!("{}, after {}. It builds on that work{state}", task.upstream_name(), base.id));
        }
        if self.state.usual_land(task) == Land::PullRequest {
            let open = task.live_pull_request().and_then(|request| request.url.clone());
            let kind = if task.merging.is_draft { "a draft pull request" } else { "a pull request" };
            return open.or_else(|| {
                Some(format!("{kind} for {}{}", prospects.target.as_ref()?, describe_conflicts(prospects)))
            });
        }

        let target = prospects.target.as_ref()?;
        let Commits { base, .. } = task.evidence()?.commits()?;
        let tip = self.mergeability(task).map(|mergeability| &mergeability.tip);
        let is_gone = tip == Some(&None);
        let has_moved = tip.is_some_and(|tip| tip.as_ref() != Some(base));
        let newer = format!("{target}, {} newer", text::count(prospects.behind, "commit"));

        Some(if is_gone {
            format!("{target}, which no longer exists")
        } else if !prospects.conflicts.is_empty() {
            let lead = if prospects.behind > 0 { &newer } else { &**target };
            format!("{lead}{}", describe_conflicts(prospects))
        } else if task.awaited_by().is_some() {
            target.to_string()
        } else if prospects.behind == 0 && has_moved {
            format!("{target}, which has lost commits since: merges cleanly")
        } else if prospects.behind == 0 {
            format!("{target}, up to date")
        } else if self.state.checks(task).is_empty() {
            format!("{newer}: merges cleanly")
        } else {
            format!("{newer}: merges cleanly, and is checked again first")
        })
    }

    fn describe_overlaps(&self, evidence: &Evidence, others: &[TaskId]) -> String {
        let line = |other: &TaskId| {
            let files = self.state.task(*other).changed_files().into_iter().filter(|file| evidence.changes_file(file));
            format!("{other} also changes {}", text::one_line(&text::list(files.take(10)), 200))
        };
        let mut lines: Vec<_> = others.iter().take(5).map(line).collect();
        if others.len() > 5 {
            lines.push(format!("and {}", text::some_of(&others[5..])));
        }
        lines.join("\n")
    }

    fn landing_offer(&self, task: &Task, prospects: &Prospects) -> Offer {
        let land = self.state.usual_land(task);
        let is_pushed = task.live_pull_request().is_some();
        let accept = match (land, &prospects.target) {
            (Land::PullRequest, _) if is_pushed => "accept and update the pull request".into(),
            (Land::PullRequest, _) => "accept and open a pull request".into(),
            (Land::Merge, Some(_)) if let Some(base) = self.state.stacked_on(task) => {
                format!("accept, and merge after {}", base.id)
            }
            (Land::Merge, Some(target)) => format!("accept and merge into {target}"),
            _ if task.worktree().is_some() => "accept, keep the branch".into(),
            _ => "accept".into(),
        };
        let leaves_branch = land == Land::PullRequest || (land == Land::Merge && prospects.target.is_some());
        Offer {
            keep: !task.is_covered() && leaves_branch,
            pull_request: task.can_be_pushed(),
            ..Offer::new(&accept, "", "send back")
        }
    }
}

/// How large the change is, and what the agent claims of it.
fn describe_size(task: &Task, delivery: &Delivery, size: Option<Size>) -> String {
    let size = match size {
        None => "changes not measured".into(),
        Some(Size { files: 0, .. }) => "no changes".into(),
        Some(size) => size.to_string(),
    };
    let claim = match (&delivery.report, delivery.status()) {
        _ if task.is_plain_revert() => "git's own revert".into(),
        (_, Some(status)) => format!("it reports {}", status.to_string().replace('_', " ")),
        (Some(_), None) => "it stopped, saying that it had finished".into(),
        (None, None) => "no report".into(),
    };
    format!("{size} · {claim}")
}

fn describe_conflicts(Prospects { conflicts, .. }: &Prospects) -> String {
    if conflicts.is_empty() { String::new() } else { format!(": conflicts in {}", text::some_of(conflicts)) }
}

fn describe_dependency(Dependency { name, from, to, .. }: &Dependency) -> String {
    let words = match from {
        Some(from) => format!("{name} {from} → {to}"),
        None => format!("{name} {to} (new)"),
    };
    text::one_line(&text::name(&words), 200)
}

fn describe_return(task: &Task) -> Option<String> {
    let target = task.followed_name();
    let mut red = task.evidence()?.findings.iter().filter(|finding| finding.is_red());
    let is_hooks_doing = red.all(|failure| failure.test == FindingKind::Hook);
    let comments = task.review.last_round.as_ref().map_or(0, |round| round.comments.len());
    let sent_back = match comments {
        0 => "You sent it back".into(),
        count => format!("You sent it back with {}", text::count(count, "comment")),
    };
    let reviewed = task.review.last_round.as_ref().and_then(|round| round.span.as_ref());
    let is_same = reviewed.is_some() && reviewed == task.evidence().and_then(|evidence| evidence.span.as_ref());
    Some(match task.review.came_back.as_ref()? {
        ReturnReason::SentBack(reason) if is_same && !reason.is_empty() => {
            format!("No file has changed. {sent_back}: {}", text::one_line(reason, 200))
        }
        ReturnReason::SentBack(_) if is_same => format!("No file has changed. {sent_back}."),
        ReturnReason::SentBack(reason) if !reason.is_empty() => format!("{sent_back}: {}", text::one_line(reason, 200)),
        ReturnReason::SentBack(_) if comments == 0 => format!("{sent_back} with the failed evidence."),
        ReturnReason::SentBack(_) => format!("{sent_back}."),
        ReturnReason::Messaged => "The agent has worked on it again, at your word.".into(),
        ReturnReason::Rechecked => "You had it checked again.".into(),
        ReturnReason::Changed => "The work changed after its review.".into(),
        ReturnReason::FailedOnTarget if is_hooks_doing => "It was accepted, and then a hook refused it.".into(),
        ReturnReason::Rewritten => "It was accepted, and then a hook rewrote it, so it went nowhere.".into(),
        ReturnReason::Undone => "You undid its merge.".into(),
        ReturnReason::Rewound(turn) => format!("You rewound it to turn {turn}."),
        ReturnReason::FailedOnTarget => format!("It was accepted, and then failed with what had landed on {target}."),
        ReturnReason::Conflicted => format!("It conflicted with {target}, and the agent has seen to that."),
        ReturnReason::Reworked => "The agent has worked on it again, and has reported anew.".into(),
    })
}

fn describe_changes(evidence: &Evidence) -> String {
    let line = |Change { path, added, removed, bytes, moved_to }: &Change| match bytes {
        _ if let Some(new) = moved_to => format!("{path}  moved to {new}"),
        Some(bytes) if added + removed == 0 => format!("{path}  {}", text::size(*bytes)),
        Some(bytes) => format!("{path}  +{added} -{removed}, {}", text::size(*bytes)),
        None => format!("{path}  +{added} -{removed}"),
    };
    let mut lines: Vec<_> = evidence.changes.iter().take(MOST_CHANGES).map(line).collect();
    if evidence.changes.len() > MOST_CHANGES {
        lines.push(format!("and {} more", evidence.changes.len() - MOST_CHANGES));
    }
    lines.join("\n")
}

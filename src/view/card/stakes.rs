//! What the state adds to an ask: the child that would start, the evidence of a review, and a problem's remedy.

use super::{AskView, Offer, Part};
use crate::domain::{About, Ask, Cause, Closure, Delivery, Gate, Problem, Subject, Task, Vote};
use crate::harness::KnownCli;
use crate::signal::{Independence, Kind, Question, Signal, Status};
use crate::text;
use crate::view::Viewer;

impl Viewer<'_> {
    pub fn ask(&self, ask: &Ask) -> AskView {
        let task = self.state.task(ask.task);
        let mut view = AskView::of(ask.id, task.id, &task.agent, &ask.subject, ask.raised);
        // A task holds only its newest delivery, which an earlier review was not about.
        let is_current = ask.closure.is_none() || ask.turn == task.turns;
        match (&ask.subject, task.delivery.as_ref().filter(|_| is_current)) {
            (Subject::Signal(signal), _) if signal.kind == Kind::DelegateWork => {
                self.delegation(&mut view, task, signal)
            }
            (Subject::Review, Some(delivery)) => self.review(&mut view, task, delivery),
            (Subject::Dispute, Some(delivery)) => dispute(&mut view, task, delivery),
            (Subject::Review | Subject::Dispute, None) => view.summary = task.spec.title.clone(),
            (Subject::Problem(problem), _) => self.remedy(&mut view, task, problem),
            _ => {}
        }
        view.reached = ask.reached;
        view.closure = ask.closure.as_ref().map(|closure| match closure {
            Closure::Decided(decision) => decision.to_string(),
            Closure::Withdrawn(reason) => format!("withdrawn: {reason}"),
        });
        view
    }

    fn delegation(&self, view: &mut AskView, parent: &Task, signal: &Signal) {
        let caps = self.state.child_caps(parent, self.now);
        let (independence, priority) = match signal.independence() {
            Independence::BlocksCurrentWork => (format!("blocks_current_work: {} waits for it", parent.id), None),
            Independence::CanProceedParallel => {
                (format!("can_proceed_parallel: it runs beside {}", parent.id), signal.priority())
            }
            Independence::Optional => ("optional: nobody waits for it".into(), signal.priority()),
        };
        let model = self.state.model(parent).map(|model| format!(", {model}")).unwrap_or_default();
        view.field("Independence", independence);
        view.field("Priority", parent.spec.priority.max(priority.unwrap_or(parent.spec.priority)).to_string());
        view.field("Agent", format!("{}{model}, permissions {}", parent.agent, parent.spec.permissions));
        view.field(
            "Cap",
            if caps.is_empty() {
                "none".into()
            } else {
                text::list(caps.iter().map(|(measure, cap)| measure.show(*cap)))
            },
        );
        view.offer.caps = Some(caps);
    }

    fn review(&self, view: &mut AskView, task: &Task, delivery: &Delivery) {
        let evidence = delivery.evidence.clone().unwrap_or_default();
        let report = delivery.report.as_ref();
        let status = match (report, delivery.status()) {
            (_, Some(status)) => status.to_string(),
            (Some(_), None) => "it stopped, saying that it had finished".into(),
            (None, _) => "no report".into(),
        };
        let plan = self.state.closed_plan(task);
        view.summary = text::one_line(task.summary().unwrap_or(&task.spec.title), 300);
        (view.signal, view.verdict) = (report.cloned(), Some(evidence.verdict()));
        view.field(
            "Task",
            plan.map_or_else(
                || task.spec.title.clone(),
                |plan| format!("The whole plan {}, of {}", plan.name, text::count(plan.steps.len(), "step")),
            ),
        );
        view.field("Claim", status);
        view.parts.push(Part::Evidence);
        if let Some(report) = report {
            view.fields(report);
        }
        if let Some(vote) = &task.vote {
            view.field("Reviewers", ballots(vote));
        }
        let changes = evidence
            .changes
            .iter()
            .take(200)
            .map(|change| format!("{}  +{} -{}", change.path, change.added, change.removed));
        let more = evidence.changes.len().checked_sub(201).map(|more| format!("and {} more", more + 1));
        let changes = changes.chain(more).collect::<Vec<_>>().join("\n");
        view.field(
            "Changes",
            if evidence.base.is_none() {
                "not measured"
            } else if changes.is_empty() {
                "none"
            } else {
                &changes
            },
        );
        view.commit = evidence.pinned.filter(|_| task.branch().is_some());
        if let (Some(commit), Some(branch)) = (&view.commit, task.branch()) {
            view.field("Commit", format!("{} on {}", text::head(commit, 10), branch.name));
        }
        let overtaken =
            delivery.overtaken.iter().map(|gist| format!("It reported without waiting for an answer to: {gist}"));
        let stays = evidence.keeps_worktree.map(|why| format!("The worktree stays after a merge: {why}."));
        view.parts.extend(overtaken.chain(stays).chain(task.remarks.iter().cloned()).map(Part::Warning));
        view.prose("Its final message", &delivery.message);
        view.findings = evidence.findings;

        let target = task.branch().and_then(|branch| branch.target.as_ref());
        let merges = target.filter(|_| self.state.settings.merge || task.is_covered());
        let accept = match merges {
            _ if delivery.status() == Some(Status::Failed) => "accept as failed".into(),
            Some(target) => format!("accept and merge into {target}"),
            None if task.branch().is_some() => "accept, keep the branch".into(),
            None => "accept".into(),
        };
        view.offer = Offer {
            keep: merges.is_some() && !task.is_covered() && delivery.status() != Some(Status::Failed),
            ..Offer::new(&accept, "", "send back")
        };
    }

    fn remedy(&self, view: &mut AskView, task: &Task, problem: &Problem) {
        let (id, agent) = (task.id, &task.agent);
        let login = KnownCli::of(&self.state.agent(agent).command).map_or("its login command", |cli| cli.login);
        let (approve, remedy) = match (&problem.about, problem.cause) {
            (About::Reply(_), _) if task.is_reviewer() => (
                "ask again".into(),
                "Ask again for the vote. If the reviewer is ended, its vote counts for neither side.".into(),
            ),
            (About::Reply(_), _) => (
                "review as it is".into(),
                "Type a reply to resume the agent, or send the work to review as it is.".into(),
            ),
            (About::Silence, _) => (
                "restart the turn".into(),
                "Wait: this withdraws itself when output returns. Or restart the turn in the same conversation.".into(),
            ),
            (About::Conflict, _) => (
                "have the agent resolve it".into(),
                "Nothing was merged. The agent can resolve the conflict in its own worktree, for a new review.".into(),
            ),
            (About::Dependency(other), _) => {
                (format!("go on without {other}"), format!("Start {id} without the result of {other}, or end it."))
            }
            (About::Gate(Gate::RateLimit(_)), _) => (
                "retry now".into(),
                format!(
                    "Other agents go on. `bgsup stop {id}` (x) cancels its retry; `bgsup resume {id} --agent NAME` hands it over."
                ),
            ),
            (About::Gate(Gate::Budget(scope, measure)), _) => {
                let balances = self.state.balances(scope, self.now);
                let refill =
                    balances.iter().find(|balance| balance.measure == *measure).map_or(0, |balance| balance.refill());
                (
                    format!("grant {} more", measure.show(refill)),
                    format!("Grant more, or answer with an amount such as {}.", measure.figure(refill)),
                )
            }
            (_, Cause::Auth) => (
                "try again".into(),
                format!("Run `{login}` or set the key in your shell, then try again from that shell."),
            ),
            (_, Cause::Conflict) => {
                ("try again".into(), "Nothing was changed. Commit or stash what is in the way, then try again.".into())
            }
            (About::Job, _) => ("try again".into(), "Mend the cause, then try again.".into()),
            (About::Turn, _) => (
                "continue".into(),
                format!("Continue the same conversation, or hand it over with `bgsup resume {id} --agent NAME`."),
            ),
        };
        let (approve, remedy): (String, String) = (approve, remedy);
        view.parts.insert(1, Part::Field { label: "Remedy".into(), text: remedy });
        let answer = if matches!(problem.about, About::Gate(Gate::Budget(..))) { "other amount" } else { "reply" };
        view.offer = Offer {
            keep: problem.cause == Cause::Conflict && !task.is_covered(),
            ..Offer::new(&approve, answer, "end it as failed")
        };
    }
}

fn dispute(view: &mut AskView, task: &Task, delivery: &Delivery) {
    let author =
        format!("{} (the author): {}", task.agent, delivery.report.as_ref().map_or("the work is done", Signal::gist));
    let reviewers = task
        .vote
        .iter()
        .flat_map(|vote| vote.side(false))
        .map(|(member, ballot)| format!("{} (rejects): {}", member.agent, ballot.reason));
    view.summary = format!("Rejected twice: {}", task.spec.title);
    let text = "The reviewers have rejected this work twice. Who is right?".into();
    let context = Some(
        "Siding with the author opens the review and merges nothing. Siding with a reviewer sends the work back."
            .into(),
    );
    view.questions = vec![Question {
        question_id: "Q1".into(),
        text,
        context,
        options: [author].into_iter().chain(reviewers).collect(),
        ..Question::default()
    }];
    view.field("Task", &task.spec.title);
    if let Some(vote) = &task.vote {
        view.field("Reviewers", tally(vote));
    }
}

pub fn tally(vote: &Vote) -> String {
    let outcome = vote.tally.map_or("open".into(), |tally| tally.to_string());
    let ruling = if vote.overruled { ", overruled by you" } else { "" };
    format!(
        "vote {outcome}{ruling}: {} for, {} against, {} of {} needed",
        vote.weight(true),
        vote.weight(false),
        vote.threshold,
        vote.total()
    )
}

/// The tally, then each member's vote.
pub fn ballots(vote: &Vote) -> String {
    let members = vote.members.iter().map(|member| match &member.ballot {
        Some(ballot) => format!(
            "{} ({}) {}: {}",
            member.agent,
            member.weight,
            if ballot.approves { "approves" } else { "rejects" },
            ballot.reason
        ),
        None => format!("{} ({}) has not voted", member.agent, member.weight),
    });
    [tally(vote)].into_iter().chain(members).collect::<Vec<_>>().join("\n")
}

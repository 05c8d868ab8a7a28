//! An ask as the human sees it: what it says, and what each decision would do. The TUI and `show` both draw this.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Viewer;
use crate::domain::{
    About, Ask, AskId, Caps, Cause, Closure, Delivery, Finding, Gate, Problem, Request, Rule, SHELL, Subject, Task,
    TaskId, ToolUse, Verdict, Vote,
};
use crate::harness::KnownCli;
use crate::signal::{Independence, Kind, Question, Signal, Status};
use crate::text;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AskView {
    pub id: AskId,
    pub task: TaskId,
    pub agent: String,
    pub kind: String,
    pub cause: Option<Cause>,
    pub summary: String,
    pub raised: Timestamp,
    pub signal: Option<Signal>,
    pub verdict: Option<Verdict>,
    pub findings: Vec<Finding>,
    pub commit: Option<String>,
    /// Answered one after another. A dispute is one question whose options are the sides.
    pub questions: Vec<Question>,
    pub parts: Vec<Part>,
    pub offer: Offer,
    /// How it was closed, if it was.
    pub closure: Option<String>,
    pub reached: Option<bool>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Part {
    Field {
        label: String,
        text: String,
    },
    /// An agent's message, in Markdown.
    Prose {
        label: String,
        text: String,
    },
    /// Shown line for line.
    Verbatim {
        label: String,
        text: String,
    },
    Diff(String),
    /// The place of the findings.
    Evidence,
    Warning(String),
}

/// What each decision would do, in a few words. `None` when it does not apply.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Offer {
    pub approve: Option<String>,
    pub answer: Option<String>,
    pub reject: Option<String>,
    pub keep: bool,
    pub always: Option<Rule>,
    /// For a delegation: the caps that the child would get.
    pub caps: Option<Caps>,
}

impl Offer {
    fn new(approve: &str, answer: &str, reject: &str) -> Offer {
        let some = |text: &str| (!text.is_empty()).then(|| text.into());
        Offer { approve: some(approve), answer: some(answer), reject: some(reject), ..Offer::default() }
    }
}

impl AskView {
    fn new(id: AskId, task: TaskId, agent: &str, subject: &Subject, raised: Timestamp) -> AskView {
        AskView {
            id,
            task,
            agent: agent.into(),
            kind: subject.kind().into(),
            cause: subject.problem().map(|problem| problem.cause),
            summary: String::new(),
            raised,
            signal: None,
            verdict: None,
            findings: Vec::new(),
            commit: None,
            questions: subject.questions().to_vec(),
            parts: Vec::new(),
            offer: Offer::default(),
            closure: None,
            reached: None,
        }
    }

    /// As much as the subject alone can tell, which is all that a replay has.
    pub fn of(id: AskId, task: TaskId, agent: &str, subject: &Subject, raised: Timestamp) -> AskView {
        let mut view = AskView::new(id, task, agent, subject, raised);
        match subject {
            Subject::Signal(signal) => view.show_signal(signal),
            Subject::Live { request: Request::Tool(tool), .. } => view.show_tool(tool),
            Subject::Live { request: Request::Questions(_), .. } => view.offer_answers(),
            Subject::Problem(problem) => view.show_problem(problem),
            Subject::Review | Subject::Dispute => {}
        }
        view.summary = text::one_line(&view.summary, 300);
        view
    }

    /// Its kind, or for a problem its cause.
    pub fn label(&self) -> String {
        self.cause.map_or_else(|| self.kind.clone(), |cause| cause.to_string())
    }

    fn field(&mut self, label: &str, text: impl Into<String>) {
        self.parts.push(Part::Field { label: label.into(), text: text.into() });
    }

    fn verbatim(&mut self, label: &str, text: &str) {
        self.parts.extend((!text.is_empty()).then(|| Part::Verbatim { label: label.into(), text: text.into() }));
    }

    fn prose(&mut self, label: &str, text: &str) {
        self.parts.extend((!text.is_empty()).then(|| Part::Prose { label: label.into(), text: text.into() }));
    }

    /// The fields that matter most come first; the unknown ones are shown too.
    fn fields(&mut self, signal: &Signal) {
        const LABELS: &[(&str, &str)] = &[
            ("details", "Blocker"),
            ("resume_requirements", "Needs"),
            ("new_task_description", "Task"),
            ("delegation_reason", "Reason"),
            ("context_required", "Context"),
            ("summary", "Summary"),
            ("reason", "Why"),
            ("current_state", "So far"),
            ("completed_work", "So far"),
            ("state_snapshot", "Checkpoint"),
            ("metrics_achieved", "Metrics"),
            ("issues_encountered", "Issues"),
            ("recommendations", "Next"),
            ("estimated_duration", "Estimate"),
            ("total_duration", "Took"),
            ("can_resume_with", "Needs"),
        ];
        let elsewhere = ["agent_id", "timestamp", "status", "independence", "priority", "stop_reason"];
        let mut fields: Vec<_> = signal
            .fields
            .iter()
            .filter(|(name, text)| !text.is_empty() && !elsewhere.contains(&name.as_str()))
            .collect();
        let rank = |name: &str| LABELS.iter().position(|(known, _)| *known == name);
        fields.sort_by_key(|(name, _)| rank(name).unwrap_or(LABELS.len()));
        for (name, text) in fields {
            let mut spelled = name.replace('_', " ");
            spelled.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
            self.field(rank(name).map_or(&spelled, |at| LABELS[at].1), text);
        }
    }

    fn show_signal(&mut self, signal: &Signal) {
        (self.summary, self.signal) = (signal.gist().into(), Some(signal.clone()));
        self.fields(signal);
        match signal.kind {
            Kind::ClarificationNeeded => self.offer_answers(),
            Kind::StopWork => self.offer = Offer::new("it is resolved", "say how", "it will not be"),
            Kind::DelegateWork => self.offer = Offer::new("start it", "", "decline"),
            Kind::CompletionReport => self.field("Status", signal.field("status").unwrap_or_default()),
        }
    }

    fn offer_answers(&mut self) {
        let assumed = self.questions.iter().all(|question| question.current_assumption.is_some());
        self.summary = self.questions.first().map(|question| question.text.clone()).unwrap_or_default();
        self.offer = Offer::new(if assumed { "accept the assumption" } else { "" }, "answer", "decline");
    }

    fn show_tool(&mut self, tool: &ToolUse) {
        self.summary = text::reveal(text::head(&tool.to_string(), 2000));
        self.verbatim(if tool.tool == SHELL { "Run" } else { &tool.tool }, &text::reveal(&tool.target));
        self.parts.extend((!tool.detail.is_empty()).then(|| Part::Diff(text::reveal(&tool.detail))));
        tool.reason.iter().for_each(|reason| self.field("It says", reason));
        self.offer = Offer {
            always: Some(tool.suggested_rule()).filter(|rule| rule.covers(tool)),
            ..Offer::new("allow", "", "deny")
        };
    }

    fn show_problem(&mut self, problem: &Problem) {
        self.summary = problem.summary.clone();
        let headline =
            if problem.cause == Cause::NoReport { "The turn ended without a report." } else { &problem.summary };
        self.parts.push(Part::Warning(headline.into()));
        self.verbatim("Evidence", &problem.evidence);
        if let About::Reply(message) = &problem.about {
            self.prose("Its last message", message);
        }
    }
}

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
        let plan = task.plan().filter(|_| task.closes_plan).map(|plan| &self.state.plans[&plan]);
        view.summary =
            text::one_line(report.and_then(|report| report.field("summary")).unwrap_or(&task.spec.title), 300);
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
        report.into_iter().for_each(|report| view.fields(report));
        task.vote.iter().for_each(|vote| view.field("Vote", ballots(vote)));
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
        view.commit.clone().iter().zip(task.branch()).for_each(|(commit, branch)| {
            view.field("Commit", format!("{} on {}", text::head(commit, 10), branch.name))
        });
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
        let answer =
            if matches!(problem.about, About::Gate(Gate::Budget(..))) { "grant an amount" } else { "tell the agent" };
        view.offer = Offer {
            keep: problem.cause == Cause::Conflict && !task.is_covered(),
            ..Offer::new(&approve, answer, "end the task as failed")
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
    task.vote.iter().for_each(|vote| view.field("Vote", tally(vote)));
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

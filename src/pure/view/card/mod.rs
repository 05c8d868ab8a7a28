//! An ask as the human sees it: what it says, and what each decision would do. The TUI and `show` both draw this.

mod attempts;
mod caveats;
mod fields;
mod from_state;
mod part;
mod prospects;
mod review;
mod row;

use std::cmp::Reverse;

use fields::Fields;
pub use from_state::{ballots, tally};
use jiff::Timestamp;
pub use part::Part;
pub use prospects::Prospects;
pub use row::{Attention, Mark, Row, Urgency};
use serde::{Deserialize, Serialize};

use super::proof::ProofView;
use crate::pure::domain::{
    About, AgentName, AskId, AskKind, Caps, Cause, CommitId, Finding, Problem, Request, Rule, SHELL, Standing, Subject,
    TaskId, ToolUse, Verdict,
};
use crate::pure::signal::{self, Kind, Priority, Question, Signal, Status};
use crate::pure::text;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AskView {
    pub id: AskId,
    /// For a red target, the task that met it. See [`AskView::own_task`].
    pub task: TaskId,
    pub agent: AgentName,
    pub kind: AskKind,
    pub cause: Option<Cause>,
    pub summary: String,
    pub row: Row,
    /// The ask whose row in the inbox stands for it, which is mostly itself.
    pub leader: AskId,
    pub raised: Timestamp,
    /// Only an inbox tells how many tasks wait for it.
    pub urgency: Urgency,
    /// When the tasks that it holds up go on by themselves.
    pub retry_at: Option<Timestamp>,
    pub signal: Option<Signal>,
    pub verdict: Option<Verdict>,
    pub findings: Vec<Finding>,
    pub proof: Option<ProofView>,
    pub commit: Option<CommitId>,
    /// For a review.
    pub prospects: Option<Prospects>,
    /// Answered one after another. A dispute is one question whose options are the sides.
    pub questions: Vec<Question>,
    /// What the decision needs. With the question, this is what a card's first screen must have.
    pub lead: Vec<Part>,
    /// What helps most with it. These share the room that is left.
    pub support: Vec<Part>,
    pub background: Vec<Part>,
    pub offer: Offer,
    /// How it was closed, if it was.
    pub closure: Option<String>,
    /// It was closed without the human's decision.
    pub is_withdrawn: bool,
    pub reached: Option<bool>,
}

/// What each decision would do, in a few words. `None` when it does not apply.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Offer {
    pub approve: Option<String>,
    pub answer: Option<String>,
    pub reject: Option<String>,
    /// A rejection needs no reason, since comments or failed evidence are one.
    pub has_reason: bool,
    pub keep: bool,
    pub pull_request: bool,
    pub strangers: Strangers,
    /// The rules that would allow the like of it.
    pub always: Vec<Rule>,
    /// For a delegation: the caps that the child would get.
    pub caps: Option<Caps>,
}

/// How much of a pull request's ask is from accounts with no write access. A plain yes leaves their words out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Strangers {
    #[default]
    Nothing,
    Some,
    All,
}

impl Offer {
    fn new(approve: &str, answer: &str, reject: &str) -> Offer {
        let some = |text: &str| if text.is_empty() { None } else { Some(text.into()) };
        Offer { approve: some(approve), answer: some(answer), reject: some(reject), ..Offer::default() }
    }
}

impl AskView {
    fn new(id: AskId, task: TaskId, agent: &str, subject: &Subject, raised: Timestamp) -> AskView {
        AskView {
            id,
            task,
            agent: agent.into(),
            kind: subject.kind(),
            cause: subject.problem().map(|problem| problem.cause),
            summary: String::new(),
            row: Row::default(),
            leader: id,
            raised,
            urgency: Urgency::default(),
            retry_at: None,
            signal: None,
            verdict: None,
            findings: Vec::new(),
            proof: None,
            commit: None,
            prospects: None,
            questions: subject.questions().to_vec(),
            lead: Vec::new(),
            support: Vec::new(),
            background: Vec::new(),
            offer: Offer::default(),
            closure: None,
            is_withdrawn: false,
            reached: None,
        }
    }

    /// As much as the subject and the prose before it can tell, which is all that a replay has.
    pub fn of(id: AskId, task: TaskId, agent: &str, subject: &Subject, preface: &str, raised: Timestamp) -> AskView {
        let mut view = AskView::new(id, task, agent, subject, raised);
        match subject {
            Subject::Signal(signal) => view.show_signal(signal),
            Subject::Live { request: Request::Tool(tool), .. } => view.show_tool(tool),
            Subject::Live { request: Request::Questions(_), .. } => view.offer_answers(),
            Subject::Problem(problem) => view.show_problem(problem),
            Subject::Reply(text) => view.show_document(text, Offer::new("close it", "ask more", "")),
            Subject::Proposal(proposal) => {
                if proposal.is_edited {
                    view.lead.push(Part::field("Edited", "by you"));
                }
                view.show_document(&proposal.text, Offer::new("build it", "ask for changes", "send back"));
            }
            Subject::Review | Subject::Dispute => {}
        }
        view.support.extend(Part::prose("It wrote", preface));
        view.summary = text::one_line(&view.summary, 300);
        view.row.fact =
            if view.kind == AskKind::Question { row::question_in(&view.summary) } else { &view.summary }.into();
        view
    }

    /// `None` for a red target, which is the project's concern.
    pub fn own_task(&self) -> Option<TaskId> {
        (self.cause != Some(Cause::Target)).then_some(self.task)
    }

    pub fn mark(&self) -> Mark {
        match self.verdict {
            Some(Verdict::Contradicted) => Mark::Contradicted,
            Some(_) if !self.objections().is_empty() => Mark::Warning,
            Some(Verdict::Unverified) => Mark::Unverified,
            Some(Verdict::Verified) if self.is_unfinished() => Mark::Warning,
            Some(Verdict::Verified) if self.row.is_plain => Mark::Plain,
            Some(Verdict::Verified) => Mark::Verified,
            None if self.cause.is_some() => Mark::Problem,
            None => Mark::Question,
        }
    }

    pub fn leads_its_row(&self) -> bool {
        self.leader == self.id
    }

    /// For the review of an attempt: each attempt's open review.
    pub fn rival_reviews(&self) -> &[Option<AskId>] {
        self.prospects.as_ref().and_then(|prospects| prospects.contest.as_ref()).map_or(&[], |contest| &contest.reviews)
    }

    /// What follows the verdict's word.
    pub fn why_unverified(&self) -> String {
        self.proof.iter().flat_map(|proof| &proof.gap).map(|gap| format!(": {gap}")).collect()
    }

    /// The findings that a person is shown.
    pub fn shown_findings(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.is_worth_showing())
    }

    /// Whether it is the review of work that has no check to run.
    pub fn has_no_checks(&self) -> bool {
        self.prospects.as_ref().is_some_and(|prospects| prospects.has_no_checks)
    }

    /// Whether a yes accepts work, or tries its merge again.
    pub fn leads_to_merge(&self) -> bool {
        self.verdict.is_some() || self.cause == Some(Cause::Conflict) || self.offer.keep
    }

    /// A review's warnings, and the findings that contradict it.
    pub fn objections(&self) -> Vec<String> {
        let warnings = self.prospects.iter().flat_map(|prospects| prospects.warnings.clone());
        let failures = self.findings.iter().filter(|finding| finding.fails());
        warnings.chain(failures.map(|failure| failure.to_string().lines().next().unwrap_or_default().into())).collect()
    }

    /// Why a yes to this review should not be given lightly.
    pub fn doubts(&self) -> Vec<String> {
        let mut doubts = self.objections();
        // Many runners stop at the first failure, and so never reach what the work has broken.
        for check in self.findings.iter().filter(|finding| finding.fails_on_target()) {
            doubts.push(format!("`{}` fails on the target too, which can hide a failure of this work's", check.claim));
        }
        if let Some(Prospects { comments: count @ 1.., .. }) = self.prospects {
            doubts.push(format!("{} of yours that the agent will never see", text::count(count, "comment")));
        }
        doubts
    }

    /// Whether it is work with a warning or a failure, which is never decided in one go with other work.
    pub fn needs_own_decision(&self) -> bool {
        !self.doubts().is_empty() || self.is_unfinished()
    }

    /// Whether the agent itself says that it has not done all of the task.
    pub fn is_unfinished(&self) -> bool {
        let status = self.signal.as_ref().and_then(|report| report.status());
        matches!(status, Some(Status::Failed | Status::PartialSuccess))
    }

    /// Sets its place in the inbox, given how many other tasks wait for it.
    pub fn rank(&mut self, priority: Priority, waiting: usize) {
        let is_agent_done = matches!(self.kind, AskKind::Review | AskKind::Reply)
            || matches!(self.cause, Some(Cause::Target | Cause::PullRequest));
        let attention = if !is_agent_done || (waiting > 0 && self.own_task().is_some()) {
            Attention::HoldsUp
        } else if self.row.is_plain {
            Attention::Plain
        } else {
            Attention::Reading
        };
        let is_harmless = self.objections().is_empty() && !self.is_unfinished();
        self.urgency = Urgency { attention, priority, waiting: Reverse(waiting), is_harmless };
    }

    /// For a reader off this machine: without what a check, a hook, `setup` or CI has printed.
    pub fn without_output(mut self) -> AskView {
        self.findings = self.findings.iter().map(Finding::without_output).collect();
        let has_output = matches!(self.cause, Some(Cause::Setup | Cause::Target | Cause::Sandbox));
        self.support.retain(|part| !(has_output && matches!(part, Part::Verbatim { .. })));
        for part in &mut self.support {
            if let Part::Log { text, .. } = part {
                text.clear();
            }
        }
        self
    }

    pub fn commit_message(&self) -> Option<&str> {
        self.prospects.as_ref()?.commit_message.as_deref()
    }

    /// Whether it is a text to be read whole, from its start.
    pub fn is_document(&self) -> bool {
        self.lead.iter().any(|part| matches!(part, Part::Document(_)))
    }

    /// The text of a proposal, which the human may edit.
    pub fn proposal(&self) -> Option<&str> {
        self.lead.iter().find_map(|part| match part {
            Part::Document(text) if self.kind == AskKind::Proposal => Some(text.as_str()),
            _ => None,
        })
    }

    pub fn parts(&self) -> impl Iterator<Item = &Part> {
        self.lead.iter().chain(&self.support).chain(&self.background)
    }

    /// Its kind, or for a problem its cause.
    pub fn label(&self) -> String {
        match self.cause {
            Some(cause) => cause.to_string(),
            None => self.kind.to_string(),
        }
    }

    /// As the screens say it, with no identifier such as `no_report`.
    pub fn label_in_words(&self) -> String {
        self.label().replace('_', " ")
    }

    fn show_signal(&mut self, signal: &Signal) {
        self.summary = signal.gist().into();
        self.signal = Some(signal.clone());
        let mut fields = Fields::of(signal);
        match signal.kind {
            Kind::ClarificationNeeded => self.offer_answers(),
            Kind::StopWork => {
                self.lead.extend(fields.take("resume_requirements").or_else(|| fields.take("details")));
                self.support.extend(fields.take("details"));
                self.offer = Offer::new("it is resolved", "say how", "it will not be");
            }
            Kind::DelegateWork => {
                self.lead.extend(fields.take("new_task_description"));
                self.support.extend(fields.take("delegation_reason"));
                self.offer = Offer::new("start it", "", "decline");
            }
            Kind::CompletionReport => {
                self.lead.push(Part::field("Status", signal.field("status").unwrap_or_default()));
                self.lead.extend(fields.take("summary"));
            }
        }
        self.background.extend(fields.rest());
    }

    fn offer_answers(&mut self) {
        let assumed = self.questions.iter().all(|question| question.current_assumption.is_some());
        self.summary = self.questions.first().map(|question| question.text.clone()).unwrap_or_default();
        self.offer = Offer::new(if assumed { "accept the assumption" } else { "" }, "answer", "decline");
    }

    fn show_tool(&mut self, tool: &ToolUse) {
        self.summary = text::reveal(text::head(&tool.to_string(), 2000));
        let label = if tool.tool == SHELL { "Run" } else { &tool.tool };
        self.lead.extend(Part::verbatim(label, &text::reveal(&tool.target)));
        if let Some(why) = &tool.why_asked {
            self.lead.push(Part::Warning(why.clone()));
        }
        match &tool.standing {
            Standing::Leaves => self.lead.push(Part::Warning("It would run outside the sandbox.".into())),
            Standing::Lacks(advice) => self.lead.push(Part::field("Sandbox", advice)),
            Standing::Unknown | Standing::Inside => {}
        }
        if !tool.detail.is_empty() {
            self.lead.push(Part::Diff(text::reveal(&tool.detail)));
        }
        if let Some(reason) = &tool.reason {
            self.support.push(Part::field("It says", reason));
        }
        self.offer = Offer::new("allow", "", "deny");
    }

    fn show_document(&mut self, text: &str, offer: Offer) {
        let first = text.lines().find(|line| !line.trim().is_empty()).unwrap_or_default();
        self.summary = text::markdown::without_heading_marks(first).replace("**", "");
        self.lead.push(Part::Document(text.into()));
        self.offer = offer;
    }

    fn show_problem(&mut self, problem: &Problem) {
        self.summary = problem.summary.clone();
        let headline =
            if problem.cause == Cause::NoReport { "The turn ended without a report." } else { &problem.summary };
        self.lead.push(Part::Warning(headline.into()));
        if problem.about == About::PullRequest {
            // Each trouble is a heading with the lines below it.
            let whole = problem.with_strangers.as_ref().unwrap_or(&problem.evidence);
            let troubles = whole.split("\n\n").map(|trouble| trouble.split_once('\n').unwrap_or((trouble, "")));
            self.support.extend(troubles.map(|(label, text)| Part::Log { label: label.into(), text: text.into() }));
        } else {
            self.support.extend(Part::verbatim("Evidence", &problem.evidence));
        }
        if let About::Reply(message) = &problem.about {
            self.support.extend(Part::prose("Its last message", &signal::prose(message)));
            // Its last words are often a question, and say more in the inbox than the cause beside them does.
            if problem.cause == Cause::NoReport && !message.is_empty() {
                self.summary = text::last_lines(message, 1);
            }
        }
    }
}

//! An ask as the human sees it: what it says, and what each decision would do. The TUI and `show` both draw this.

mod review;
mod stakes;

use jiff::Timestamp;
pub use review::Prospects;
use serde::{Deserialize, Serialize};
pub use stakes::{ballots, tally};

use crate::domain::{
    About, AgentName, AskId, Caps, Cause, CommitId, Finding, Problem, Request, Rule, SHELL, Subject, TaskId, ToolUse,
    Verdict,
};
use crate::signal::{Kind, Question, Signal};
use crate::text;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AskView {
    pub id: AskId,
    pub task: TaskId,
    pub agent: AgentName,
    pub kind: String,
    pub cause: Option<Cause>,
    pub summary: String,
    pub raised: Timestamp,
    pub signal: Option<Signal>,
    pub verdict: Option<Verdict>,
    pub findings: Vec<Finding>,
    pub commit: Option<CommitId>,
    /// For a review.
    pub prospects: Option<Prospects>,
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
            prospects: None,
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

    /// Whether a yes accepts work, or tries its merge again.
    pub fn leads_to_merge(&self) -> bool {
        self.verdict.is_some() || self.cause == Some(Cause::Conflict)
    }

    /// Why a yes to this review should not be given lightly.
    pub fn doubts(&self) -> Vec<String> {
        let warnings = self.prospects.iter().flat_map(|prospects| prospects.warnings.clone());
        let failures = self.findings.iter().filter(|finding| finding.fails());
        warnings
            .chain(failures.map(|failure| failure.to_string().lines().next().unwrap_or_default().to_owned()))
            .collect()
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
            if let Some(first) = spelled.get_mut(..1) {
                first.make_ascii_uppercase();
            }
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
        if let Some(reason) = &tool.reason {
            self.field("It says", reason);
        }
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
            // Its last words are often a question, and say more in the inbox than the cause beside them does.
            if problem.cause == Cause::NoReport && !message.is_empty() {
                self.summary = text::last_lines(message, 1);
            }
        }
    }
}

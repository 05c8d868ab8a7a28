//! Anything that needs the human, and what the human can say to it.

mod decision;
pub mod event;
mod fold;
mod talk;

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::Display;

use super::budget::Scope;
use super::budget::usage::{Caps, Measure};
use super::id::{AskId, TaskId};
use super::name::{AgentName, BranchName};
use super::permission::{Permissions, Request};
use super::sandbox::Grant;
use crate::pure::signal::{Kind, Question, Signal};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ask {
    pub id: AskId,
    /// For a red target, the task that met it, whose ask it is not.
    pub task: TaskId,
    pub turn: u32,
    pub raised: Timestamp,
    pub subject: Subject,
    /// What the agent wrote before it, for as long as it is open.
    pub preface: Arc<str>,
    pub closure: Option<Closure>,
    /// Whether the decision has reached the agent, where there is something to tell it.
    pub reached: Option<bool>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    /// A question, blocker or delegation block.
    Signal(Signal),
    /// A running CLI waits for the reply to its request `id`.
    Live {
        id: String,
        request: Request,
    },
    Review,
    Dispute,
    Problem(Problem),
    /// The answer to the human's question.
    Reply(Arc<str>),
    Proposal(Proposal),
}

/// Its names are published.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum AskKind {
    Question,
    Blocker,
    Delegation,
    Review,
    Permission,
    Dispute,
    Problem,
    Reply,
    Proposal,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Proposal {
    pub text: Arc<str>,
    /// The human has changed it.
    pub is_edited: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Problem {
    pub cause: Cause,
    pub about: About,
    pub summary: String,
    pub evidence: String,
    /// For a pull request: the evidence with what accounts without write access have said, if any have.
    #[serde(default)]
    pub with_strangers: Option<String>,
}

impl Problem {
    pub fn new(cause: Cause, about: About, summary: String, evidence: String) -> Problem {
        Problem { cause, about, summary, evidence, with_strangers: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Cause {
    NoReport,
    Malformed,
    Crashed,
    Interrupted,
    Stalled,
    Auth,
    RateLimit,
    Budget,
    Timeout,
    Limit,
    Setup,
    Conflict,
    Dependency,
    PullRequest,
    Unavailable,
    Billing,
    Context,
    Refused,
    Target,
    Sandbox,
}

impl Cause {
    /// Whether it passes by itself, so that the turn is tried again unasked.
    pub fn is_passing(self) -> bool {
        matches!(self, Cause::RateLimit | Cause::Unavailable)
    }

    /// Whether the same conversation would only fail in the same way again.
    pub fn spoils_conversation(self) -> bool {
        matches!(self, Cause::Context | Cause::Refused)
    }

    /// Whether the human is to be called for it.
    pub fn is_worth_announcing(self) -> bool {
        self != Cause::Unavailable
    }
}

/// What a problem holds up, which says what trying again means.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum About {
    /// A turn went wrong: start another.
    Turn,
    /// A turn ended without a usable report, after this message: review the work as it is.
    Reply(String),
    /// The running turn is silent: start it afresh.
    Silence,
    /// Preparing, inspecting or merging failed: do it again.
    Job,
    /// The work conflicts with its target: have the agent resolve that.
    Conflict,
    /// Go on without this task.
    Dependency(TaskId),
    Gate(Gate),
    /// The pull request of a task that has ended is in trouble: follow up.
    PullRequest,
    /// A turn under a cap has used an amount that nobody counted: go on all the same.
    Uncounted,
    /// The project's checks fail on this branch itself: start a task to mend it. It holds no task up.
    Target(BranchName),
    /// A command needs more than the sandbox gives, and so do those of other tasks: grant this.
    Sandbox(Grant),
}

/// A condition that keeps turns from starting. Its ask is open for exactly as long as it holds a task up.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Gate {
    Budget(Scope, Measure),
    /// The account turns work away.
    #[serde(rename = "rate_limit")]
    Parked(AgentName),
    /// The account has only its reserve left.
    Reserve(AgentName),
    /// The account's CLI is of a major version that may not hold a level.
    Untested(AgentName),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decision {
    /// One text for each question, or one for all.
    Answer(Vec<String>),
    /// An option for each question, counted from 1.
    Pick(Vec<usize>),
    /// The same, with words of the human's own.
    PickSaying(Vec<usize>, String),
    Approve(Approval),
    /// The reason may be empty where comments or failed evidence are the reason.
    Reject(String),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Approval {
    pub message: Option<String>,
    /// For a review: accept, but keep the branch.
    pub keep: bool,
    /// For a review: accept, and open a pull request.
    pub pull_request: bool,
    /// That pull request is a draft.
    pub draft: bool,
    /// For a pull request's ask: strangers' words go to the agent too.
    pub with_strangers: bool,
    pub commit_message: Option<String>,
    /// For a permission: save rules too, for each line of `prefix` or else for each uncovered part.
    pub always: bool,
    pub prefix: Option<String>,
    /// `prefix` is the offered rules as the human has edited them, so a line that is still the same keeps its meaning.
    pub edits_offer: bool,
    /// Those rules hold only for this task.
    pub for_task: bool,
    /// The rest change a delegation. A proposal takes `permissions` too.
    pub agent: Option<String>,
    pub model: Option<String>,
    pub permissions: Option<Permissions>,
    pub prompt: Option<String>,
    pub caps: Caps,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Closure {
    Decided(Decision),
    Withdrawn(String),
}

impl Subject {
    pub fn kind(&self) -> AskKind {
        match self {
            Subject::Signal(signal) => match signal.kind {
                Kind::ClarificationNeeded => AskKind::Question,
                Kind::StopWork => AskKind::Blocker,
                Kind::DelegateWork => AskKind::Delegation,
                Kind::CompletionReport => AskKind::Review,
            },
            Subject::Live { request: Request::Questions(_), .. } => AskKind::Question,
            Subject::Live { request: Request::Tool(_), .. } => AskKind::Permission,
            Subject::Review => AskKind::Review,
            Subject::Dispute => AskKind::Dispute,
            Subject::Problem(_) => AskKind::Problem,
            Subject::Reply(_) => AskKind::Reply,
            Subject::Proposal(_) => AskKind::Proposal,
        }
    }

    /// Its kind, or for a problem its cause.
    pub fn label(&self) -> String {
        match self.problem() {
            Some(problem) => problem.cause.to_string(),
            None => self.kind().to_string(),
        }
    }

    pub fn questions(&self) -> &[Question] {
        match self {
            Subject::Signal(Signal { questions, .. })
            | Subject::Live { request: Request::Questions(questions), .. } => questions,
            _ => &[],
        }
    }

    pub fn problem(&self) -> Option<&Problem> {
        if let Subject::Problem(problem) = self { Some(problem) } else { None }
    }

    pub fn about(&self) -> Option<&About> {
        self.problem().map(|problem| &problem.about)
    }

    pub fn gate(&self) -> Option<&Gate> {
        if let About::Gate(gate) = self.about()? { Some(gate) } else { None }
    }

    pub fn red_target(&self) -> Option<&BranchName> {
        if let About::Target(branch) = self.about()? { Some(branch) } else { None }
    }

    /// Whether its task's job is run again once it is answered, and not before.
    pub fn holds_job_up(&self) -> bool {
        matches!(self.about(), Some(About::Job | About::Sandbox(_)))
    }

    pub fn is_live(&self) -> bool {
        matches!(self, Subject::Live { .. })
    }

    pub fn is_delegation(&self) -> bool {
        matches!(self, Subject::Signal(signal) if signal.kind == Kind::DelegateWork)
    }
}

impl std::fmt::Display for Decision {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Decision::Answer(texts) => write!(f, "answered: {}", texts.join("; ")),
            Decision::Pick(options) => write!(f, "picked option {}", crate::pure::text::list(options)),
            Decision::PickSaying(options, words) => {
                write!(f, "picked option {}: {words}", crate::pure::text::list(options))
            }
            Decision::Approve(Approval { message: Some(message), .. }) => write!(f, "approved: {message}"),
            Decision::Approve(_) => write!(f, "approved"),
            Decision::Reject(reason) if reason.is_empty() => write!(f, "rejected"),
            Decision::Reject(reason) => write!(f, "rejected: {reason}"),
        }
    }
}

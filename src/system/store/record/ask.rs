//! Stored signals, asks, decisions and messages.

use std::sync::Arc;

use indexmap::IndexMap;

use super::mirror::Shared;
use super::task::{Caps, End, Extras, Independence, Measure, Permissions, Scope};
use crate::pure::domain::{self, AgentName, AskId, BranchName, CommentId, MailId, TaskId};
use crate::pure::signal;

record! {
    struct Signal = signal::Signal {
        kind: Kind,
        fields: IndexMap<String, String>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")] questions: Vec<Question>,
        #[serde(skip_serializing_if = "Option::is_none")] deliverables: Option<Vec<String>>,
        raw: String,
    }

    enum Kind = signal::Kind { ClarificationNeeded, StopWork, DelegateWork, CompletionReport }

    struct Question = signal::Question {
        question_id: String,
        text: String,
        #[serde(skip_serializing_if = "Option::is_none")] context: Option<String>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")] options: Vec<String>,
        #[serde(skip_serializing_if = "Option::is_none")] current_assumption: Option<String>,
        #[serde(flatten)] extra: IndexMap<String, String>,
    }

    struct Malformed = signal::Malformed { raw: String, reason: String }
}

record! {
    enum Subject = domain::Subject {
        Signal(signal: Signal),
        Live { id: String, request: Request },
        Review,
        Dispute,
        Problem(problem: Problem),
        Reply(text: Arc<str>),
        Proposal(proposal: Proposal),
    }

    struct Proposal = domain::Proposal { text: Arc<str>, is_edited: bool }

    enum Request = domain::Request { Tool(tool: ToolUse), Questions(questions: Vec<Question>) }

    struct ToolUse = domain::ToolUse {
        tool: String,
        target: String,
        detail: String,
        reason: Option<String>,
        why_asked: Option<String>,
        #[serde(default)] follows_link_out: bool,
    }

    enum Reply = domain::Reply { Allow, Deny(reason: String), Answers(answers: Vec<String>) }

    struct Rule = domain::Rule { tool: String, prefix: Option<String>, task: Option<TaskId> }

    struct Problem = domain::Problem { cause: Cause, about: About, summary: String, evidence: String }

    enum Cause = domain::Cause {
        NoReport, Malformed, Crashed, Interrupted, Stalled, Auth, RateLimit, Budget, Timeout, Limit, Setup, Conflict,
        Dependency, PullRequest, Unavailable, Billing, Context, Refused,
    }

    enum About = domain::About {
        Turn,
        Reply(message: String),
        Silence,
        Job,
        Conflict,
        Dependency(task: TaskId),
        Gate(gate: Gate),
        PullRequest,
        Uncounted,
    }

    enum Gate = domain::Gate {
        Budget(scope: Scope, measure: Measure),
        #[serde(rename = "rate_limit")] Parked(account: AgentName),
        Reserve(account: AgentName),
    }

    enum Decision = domain::Decision {
        Answer(texts: Vec<String>),
        Pick(options: Vec<usize>),
        PickSaying(options: Vec<usize>, words: String),
        Approve(approval: Approval),
        Reject(reason: String),
    }

    struct Approval = domain::Approval {
        message: Option<String>,
        keep: bool,
        #[serde(default)] pull_request: bool,
        commit_message: Option<String>,
        always: bool,
        prefix: Option<String>,
        #[serde(default)] for_task: bool,
        agent: Option<String>,
        model: Option<String>,
        permissions: Option<Permissions>,
        prompt: Option<String>,
        caps: Caps,
    }
}

record! {
    struct Mail = domain::Mail {
        id: MailId,
        ask: Option<AskId>,
        message: Shared<Message>,
        #[serde(default)] extras: Extras,
    }

    enum Message = domain::Message {
        Answers { answers: Vec<(String, String)>, comment: Option<String> },
        Unanswered { questions: Vec<String>, reason: String },
        Blocker { blocker: String, resolved: bool, text: Option<String>, checkpoint: String },
        Permission { request: String, denial: Option<String> },
        DelegationStarted { child: TaskId, title: String, independence: Independence, comment: Option<String> },
        DelegationDeclined { title: String, reason: String },
        ChildEnded { child: TaskId, title: String, end: End, report: String },
        Handoff {
            task: TaskId,
            title: String,
            end: End,
            report: String,
            excerpts: Vec<Excerpt>,
            full_bytes: usize,
            unmerged: Option<BranchName>,
        },
        Comments { comments: Vec<Comment> },
        SentBack { reason: Option<String>, findings: Vec<String> },
        Outvoted { reasons: Vec<(String, String)> },
        Ruling { author: TaskId, winner: AgentName, position: String, to_author: bool },
        Conflict { files: Vec<String>, with: String },
        Restored {},
        RecentCommits { subjects: Vec<String> },
        PullRequest { text: String },
        Rewound { turn: u32 },
        Permitted { permissions: Permissions },
        Build { proposal: Proposal, comment: Option<String> },
        ProposeAgain { proposal: Proposal, reason: String },
        Human { text: String },
        Note { from: String, text: String, wake: bool, hops: u32 },
        Continue { reason: String },
        Checkpoint { fields: String },
    }

    struct Excerpt = domain::Excerpt { path: String, text: String }

    struct Comment = domain::Comment { id: CommentId, place: Location, text: String }

    struct Location = domain::Location { path: String, lines: Option<LineRange>, quote: String }

    struct LineRange = domain::LineRange { first: u32, last: u32 }
}

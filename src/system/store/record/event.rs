//! Stored events.

use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;
use jiff::civil::Date;

use super::ask::{Cause, Comment, Decision, Mail, Malformed, Reply, Rule, Signal, Subject};
use super::mirror::Shared;
use super::task::{Caps, End, Land, Permissions, Scope, Settings, Spec, Start, Usage};
use super::work::{
    Ballot, CatchUp, Checkpoint, Condition, Delivery, Evidence, Merge, Preparation, PullRequest, Step, Tally, Vote,
    Workspace,
};
use crate::pure::domain::{self, AgentName, AskId, BranchName, CommentId, MailId, TaskId, TreeId};

record! {
    enum Event = domain::Event {
        Configured {
            settings: Shared<Settings>,
            #[serde(default)] project_file: Arc<str>,
            #[serde(default)] tasks: Vec<TaskId>,
        },
        Reconfigured { settings: Shared<Settings>, project_file: Arc<str> },
        Relocated { from: PathBuf, to: PathBuf },
        Held,
        Released,
        RuleAdded { rule: Rule },
        RuleRevoked { rule: Rule },
        AccountChanged { agent: AgentName, account: Account },
        Parked { agent: AgentName, #[serde(default = "rate_limit")] cause: Cause, until: Timestamp, evidence: String },
        Unparked { agent: AgentName },

        Planned { plan: TaskId, name: String, branch: BranchName, start: Option<Start> },
        PlanClosing { task: TaskId },
        Queued { task: TaskId, spec: Shared<Spec> },
        Paused { task: TaskId },
        Resumed { task: TaskId },
        Assigned { task: TaskId, agent: AgentName, holder: Option<Holder> },
        FellBack { task: TaskId, agent: AgentName },
        Permitted { task: TaskId, permissions: Permissions },
        Launching { task: TaskId, is_waiting: bool },
        Waived { task: TaskId, dependency: TaskId },
        Progressed { task: TaskId, percent: u8, note: String },
        Remarked { task: TaskId, remark: String },
        Ended { task: TaskId, end: End, reason: Option<String> },
        Reopened { task: TaskId },

        PreparationNeeded { task: TaskId, preparation: Preparation },
        Building { task: TaskId, workspace: Workspace },
        WorktreeChanged { task: TaskId, condition: Condition, note: Option<String> },
        WorktreeReady { task: TaskId, setup: Option<(TreeId, TreeId)> },
        CatchingUp { task: TaskId, catch_up: CatchUp },
        Checkpointed { task: TaskId, checkpoint: Option<Checkpoint> },
        Prepared { task: TaskId, workspace: Workspace },
        Tidied { task: TaskId },

        Mailed { to: Recipient, mail: Mail },
        Passed { task: Option<TaskId>, agent: AgentName, mail: Vec<MailId> },
        Prompted { task: TaskId, prompt: String },
        TurnStarted { task: TaskId, woken: bool },
        Conversation { task: TaskId, id: Option<String> },
        Heard { task: TaskId },
        Prefaced { task: TaskId, prose: Arc<str> },
        Signalled { task: TaskId, signal: Signal },
        Garbled { task: TaskId, block: Malformed },
        Replied { task: TaskId, request: String, reply: Reply, rule: Option<String> },
        Halting { task: TaskId },
        TurnEnded { task: TaskId, outcome: Outcome, closing: String, files: Vec<String>, snapshot: Option<TreeId> },

        Asked { ask: AskId, task: TaskId, subject: Subject },
        Decided { ask: AskId, task: TaskId, decision: Decision },
        Withdrawn { ask: AskId, task: TaskId, reason: String },
        Revised { ask: AskId, task: TaskId, text: Arc<str> },
        DelegationRefused { task: TaskId, reason: String },

        Delivered { task: TaskId, delivery: Shared<Delivery> },
        Inspected { task: TaskId, evidence: Shared<Evidence> },
        Rechecking { task: TaskId },
        Outdated { task: TaskId },
        Recalled { task: TaskId, retry: bool },
        Accepted { task: TaskId, #[serde(rename = "merge")] land: Land, into: Option<BranchName> },
        Stepped { task: TaskId, step: Step },
        Batched { task: TaskId, ahead: Vec<TaskId> },
        Split { task: TaskId, largest: usize },
        Returned { task: TaskId },
        Landed { task: TaskId, merge: Merge, worktree: Option<Condition> },

        Reworded { task: TaskId, message: String },
        PullRequestChanged { task: TaskId, pull_request: PullRequest },
        Undone { task: TaskId },
        Rewinding { task: TaskId, turn: u32 },
        Rewound { task: TaskId },

        Commented { task: TaskId, comment: Comment },
        Uncommented { task: TaskId, comment: CommentId },
        MarkedRead { task: TaskId, path: String, version: Option<String> },

        VoteOpened { task: TaskId, vote: Vote },
        Voted { task: TaskId, reviewer: TaskId, ballot: Ballot },
        VoteSettled { task: TaskId, tally: Tally },
        Ruled { task: TaskId, for_author: bool },
        RulingReceived { task: TaskId, by: TaskId },

        Charged { task: TaskId, day: Date, charge: Charge, usage: Usage },
        Credited { task: TaskId, day: Date, credit: Credit, scope: Scope, amounts: Caps },
    }

    struct Account = domain::Account {
        windows: Vec<Window>,
        is_subscription: bool,
        reserve_waived_until: Option<Timestamp>,
    }

    struct Window = domain::Window { name: String, used_percent: Option<u8>, resets_at: Timestamp }

    enum Holder = domain::Holder { Session(number: u64), Folder }

    enum Recipient = domain::Recipient { Task(task: TaskId), Agent(name: AgentName) }

    enum Outcome = domain::Outcome {
        Completed,
        Stopped,
        Forgotten,
        Failed { cause: Cause, summary: String, evidence: String },
    }

    enum Charge = domain::Charge { Turn, Delegation }

    enum Credit = domain::Credit { Grant, Completion, BugFound, Vote, Supervision }
}

fn rate_limit() -> Cause {
    Cause::RateLimit
}

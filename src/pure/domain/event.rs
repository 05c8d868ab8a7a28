//! The facts that the journal keeps. Their form on disk is declared in `store::record`.

use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;
use jiff::civil::Date;
use serde::Serialize;

use super::{
    Account, Actor, AgentName, AskId, Ballot, BranchName, Caps, CatchUp, Cause, Checkpoint, Comment, CommentId,
    Condition, Decision, Delivery, End, Evidence, Holder, Land, Mail, MailId, Merge, Outcome, Permissions, Preparation,
    PullRequest, Recipient, Reply, Rule, Scope, Settings, Spec, Start, Step, Subject, Tally, TaskId, TreeId, Usage,
    Vote, Workspace,
};
use crate::pure::signal::{Malformed, Signal};

#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub at: Timestamp,
    pub actor: Actor,
    pub event: Event,
}

#[derive(Clone, Debug, PartialEq, strum::IntoStaticStr, strum::VariantNames)]
#[strum(serialize_all = "snake_case")]
pub enum Event {
    /// New tasks get these settings, and so do `tasks` from now on.
    Configured {
        settings: Arc<Settings>,
        project_file: Arc<str>,
        tasks: Vec<TaskId>,
    },
    /// The user's own file has changed under a version of the project's that some task keeps.
    Reconfigured {
        settings: Arc<Settings>,
        project_file: Arc<str>,
    },
    Relocated {
        from: PathBuf,
        to: PathBuf,
    },
    Held,
    Released,
    RuleAdded {
        rule: Rule,
    },
    RuleRevoked {
        rule: Rule,
    },
    AccountChanged {
        agent: AgentName,
        account: Account,
    },
    Parked {
        agent: AgentName,
        cause: Cause,
        until: Timestamp,
        evidence: String,
    },
    Unparked {
        agent: AgentName,
    },

    Planned {
        plan: TaskId,
        name: String,
        branch: BranchName,
        start: Option<Start>,
    },
    PlanClosing {
        task: TaskId,
    },
    Queued {
        task: TaskId,
        spec: Arc<Spec>,
    },
    Paused {
        task: TaskId,
    },
    Resumed {
        task: TaskId,
    },
    Assigned {
        task: TaskId,
        agent: AgentName,
        holder: Option<Holder>,
    },
    /// Its agent's fallback has taken it over.
    FellBack {
        task: TaskId,
        agent: AgentName,
    },
    /// The turn waits for its launcher to start it, or no longer does.
    Launching {
        task: TaskId,
        is_waiting: bool,
    },
    Permitted {
        task: TaskId,
        permissions: Permissions,
    },
    Waived {
        task: TaskId,
        dependency: TaskId,
    },
    Progressed {
        task: TaskId,
        percent: u8,
        note: String,
    },
    Remarked {
        task: TaskId,
        remark: String,
    },
    Ended {
        task: TaskId,
        end: End,
        reason: Option<String>,
    },
    Reopened {
        task: TaskId,
    },

    PreparationNeeded {
        task: TaskId,
        preparation: Preparation,
    },
    Building {
        task: TaskId,
        workspace: Workspace,
    },
    WorktreeChanged {
        task: TaskId,
        condition: Condition,
        note: Option<String>,
    },
    WorktreeReady {
        task: TaskId,
        setup: Option<(TreeId, TreeId)>,
    },
    CatchingUp {
        task: TaskId,
        catch_up: CatchUp,
    },
    Checkpointed {
        task: TaskId,
        checkpoint: Option<Checkpoint>,
    },
    Prepared {
        task: TaskId,
        workspace: Workspace,
    },
    Tidied {
        task: TaskId,
    },

    Mailed {
        to: Recipient,
        mail: Mail,
    },
    /// Mail went into the running turn or an MCP reply. Without a task, it came from the agent's own box.
    Passed {
        task: Option<TaskId>,
        agent: AgentName,
        mail: Vec<MailId>,
    },
    /// The papertrail's copy of a prompt. It changes no state.
    Prompted {
        task: TaskId,
        prompt: String,
    },
    TurnStarted {
        task: TaskId,
        woken: bool,
    },
    Conversation {
        task: TaskId,
        id: Option<String>,
    },
    Heard {
        task: TaskId,
    },
    /// What the agent wrote before the block or question that comes next.
    Prefaced {
        task: TaskId,
        prose: Arc<str>,
    },
    Signalled {
        task: TaskId,
        signal: Signal,
    },
    Garbled {
        task: TaskId,
        block: Malformed,
    },
    Replied {
        task: TaskId,
        request: String,
        reply: Reply,
        rule: Option<String>,
    },
    Halting {
        task: TaskId,
    },
    TurnEnded {
        task: TaskId,
        outcome: Outcome,
        closing: String,
        files: Vec<String>,
        snapshot: Option<TreeId>,
    },

    Asked {
        ask: AskId,
        task: TaskId,
        subject: Subject,
    },
    Decided {
        ask: AskId,
        task: TaskId,
        decision: Decision,
    },
    Withdrawn {
        ask: AskId,
        task: TaskId,
        reason: String,
    },
    /// The human has edited a proposal.
    Revised {
        ask: AskId,
        task: TaskId,
        text: Arc<str>,
    },
    DelegationRefused {
        task: TaskId,
        reason: String,
    },

    Delivered {
        task: TaskId,
        delivery: Arc<Delivery>,
    },
    Inspected {
        task: TaskId,
        evidence: Arc<Evidence>,
    },
    Rechecking {
        task: TaskId,
    },
    /// The work changed after its inspection, so the evidence and the vote no longer stand.
    Outdated {
        task: TaskId,
    },
    /// The delivery goes back to the agent.
    Recalled {
        task: TaskId,
        retry: bool,
    },
    Accepted {
        task: TaskId,
        land: Land,
        /// A new target.
        into: Option<BranchName>,
    },
    Stepped {
        task: TaskId,
        step: Step,
    },
    /// It is to be checked and to land together with these.
    Batched {
        task: TaskId,
        ahead: Vec<TaskId>,
    },
    /// Its batch has not gone through, and its next is to be no larger than this.
    Split {
        task: TaskId,
        largest: usize,
    },
    /// Accepted work fails on its target as that is now, and is judged again.
    Returned {
        task: TaskId,
    },
    Landed {
        task: TaskId,
        merge: Merge,
        /// What becomes of the worktree, unless it stays as it is.
        worktree: Option<Condition>,
    },

    /// The commit message, as the human or a hook wants it.
    Reworded {
        task: TaskId,
        message: String,
    },
    PullRequestChanged {
        task: TaskId,
        pull_request: PullRequest,
    },
    /// Its merge has been reverted, so its work is judged again.
    Undone {
        task: TaskId,
    },
    Rewinding {
        task: TaskId,
        turn: u32,
    },
    Rewound {
        task: TaskId,
    },

    /// A new comment, or a new text for one.
    Commented {
        task: TaskId,
        comment: Comment,
    },
    Uncommented {
        task: TaskId,
        comment: CommentId,
    },
    /// Without a version, the mark is taken off.
    MarkedRead {
        task: TaskId,
        path: String,
        version: Option<String>,
    },

    VoteOpened {
        task: TaskId,
        vote: Vote,
    },
    Voted {
        task: TaskId,
        reviewer: TaskId,
        ballot: Ballot,
    },
    VoteSettled {
        task: TaskId,
        tally: Tally,
    },
    Ruled {
        task: TaskId,
        for_author: bool,
    },
    RulingReceived {
        task: TaskId,
        by: TaskId,
    },

    Charged {
        task: TaskId,
        day: Date,
        charge: Charge,
        usage: Usage,
    },
    Credited {
        task: TaskId,
        day: Date,
        credit: Credit,
        scope: Scope,
        amounts: Caps,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, Serialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Charge {
    Turn,
    Delegation,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, Serialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Credit {
    Grant,
    Completion,
    BugFound,
    Vote,
    Supervision,
}

impl Event {
    pub fn kind(&self) -> &'static str {
        self.into()
    }

    /// The task that it is about.
    pub fn task(&self) -> Option<TaskId> {
        use Event::*;
        match self {
            Configured { .. }
            | Reconfigured { .. }
            | Relocated { .. }
            | Held
            | Released
            | RuleAdded { .. }
            | RuleRevoked { .. }
            | AccountChanged { .. }
            | Parked { .. }
            | Unparked { .. }
            | Planned { .. }
            | Mailed { to: Recipient::Agent(_), .. } => None,
            Passed { task, .. } => *task,
            Mailed { to: Recipient::Task(task), .. }
            | PlanClosing { task }
            | Queued { task, .. }
            | Paused { task }
            | Resumed { task }
            | Assigned { task, .. }
            | FellBack { task, .. }
            | Permitted { task, .. }
            | Launching { task, .. }
            | Revised { task, .. }
            | Waived { task, .. }
            | Progressed { task, .. }
            | Remarked { task, .. }
            | Ended { task, .. }
            | Reopened { task }
            | PreparationNeeded { task, .. }
            | Building { task, .. }
            | WorktreeChanged { task, .. }
            | WorktreeReady { task, .. }
            | CatchingUp { task, .. }
            | Checkpointed { task, .. }
            | Prepared { task, .. }
            | Tidied { task }
            | Prompted { task, .. }
            | TurnStarted { task, .. }
            | Conversation { task, .. }
            | Heard { task }
            | Prefaced { task, .. }
            | Signalled { task, .. }
            | Garbled { task, .. }
            | Replied { task, .. }
            | Halting { task }
            | TurnEnded { task, .. }
            | Asked { task, .. }
            | Decided { task, .. }
            | Withdrawn { task, .. }
            | DelegationRefused { task, .. }
            | Delivered { task, .. }
            | Inspected { task, .. }
            | Outdated { task }
            | Recalled { task, .. }
            | Accepted { task, .. }
            | Rechecking { task }
            | Stepped { task, .. }
            | Batched { task, .. }
            | Split { task, .. }
            | Returned { task }
            | Landed { task, .. }
            | Reworded { task, .. }
            | PullRequestChanged { task, .. }
            | Undone { task }
            | Rewinding { task, .. }
            | Rewound { task }
            | Commented { task, .. }
            | Uncommented { task, .. }
            | MarkedRead { task, .. }
            | VoteOpened { task, .. }
            | Voted { task, .. }
            | VoteSettled { task, .. }
            | Ruled { task, .. }
            | RulingReceived { task, .. }
            | Charged { task, .. }
            | Credited { task, .. } => Some(*task),
        }
    }
}

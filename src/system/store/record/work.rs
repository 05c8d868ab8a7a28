//! Stored workspaces, evidence, votes, merges and pull requests.

use std::path::PathBuf;

use super::ask::Signal;
use crate::pure::domain::{self, AgentName, BranchName, CommitId, TaskId, TreeId};

record! {
    struct Workspace = domain::Workspace { dir: PathBuf, isolation: Isolation, conflicted: Vec<String> }

    enum Isolation = domain::Isolation {
        Worktree(worktree: Box<Worktree>),
        Shared { base: Option<TreeId>, own_base: Option<TreeId> },
        Remote(launcher: Vec<String>),
    }

    struct Worktree = domain::Worktree {
        branch: BranchName,
        target: Option<BranchName>,
        start: CommitId,
        base: CommitId,
        own_base: Option<CommitId>,
        caught_up: Option<CommitId>,
        setup: Option<(TreeId, TreeId)>,
        checkpoint: Option<Checkpoint>,
        condition: Condition,
        note: Option<String>,
    }

    enum Condition = domain::Condition {
        Building,
        NeedsSetup,
        Ready,
        Moving(step: Move),
        Unwanted,
        Discarded { keep_branch: bool },
        Removed,
    }

    struct Checkpoint = domain::Checkpoint { commit: CommitId, tip: Option<CommitId> }

    struct Move = domain::Move { from: CommitId, to: CommitId }

    struct CatchUp = domain::CatchUp { step: Move, tree: TreeId, base: CommitId, conflicted: Vec<String> }

    enum Preparation = domain::Preparation { Create, CatchUp, WholePlan }
}

record! {
    struct Delivery = domain::Delivery { report: Option<Signal>, message: String, overtaken: Vec<String> }

    struct Evidence = domain::Evidence {
        span: Option<Span>,
        #[serde(rename = "settled")] tree_after_checks: Option<TreeId>,
        changes: Vec<Change>,
        findings: Vec<Finding>,
        warnings: Vec<Warning>,
        conflicts: Vec<String>,
        keeps_worktree: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")] hooked: Option<String>,
    }

    enum Span = domain::Span { Commits { base: CommitId, work: CommitId }, Trees { base: TreeId, work: TreeId } }

    struct Change = domain::Change {
        path: String,
        added: u32,
        removed: u32,
        #[serde(skip_serializing_if = "Option::is_none")] bytes: Option<u64>,
        #[serde(skip_serializing_if = "Option::is_none")] moved_to: Option<String>,
    }

    struct Finding = domain::Finding { test: Test, claim: String, ok: Option<bool>, detail: String }

    enum Test = domain::Test { Deliverable, Check, Section, Scope, Unmentioned, Goal, Step, Ignored, Target, Hook }

    struct Warning = domain::Warning { about: Concern, text: String }

    enum Concern = domain::Concern { Overtaken, Files(paths: Vec<String>) }

    enum Step = domain::Step {
        Queued,
        Checking,
        Moving(step: Move),
        Pushing(push: Push),
        Landed(commit: Option<CommitId>),
    }

    struct Merge = domain::Merge { commit: Option<CommitId>, conflicted: Vec<String>, remark: String }
}

record! {
    struct Push = domain::Push { branch: BranchName, from: Option<CommitId>, to: CommitId }

    struct PullRequest = domain::PullRequest {
        branch: BranchName,
        head: CommitId,
        url: Option<String>,
        state: PullState,
        ci: Option<Ci>,
        told: Vec<String>,
    }

    enum PullState = domain::PullState { Pushed, Open, Merged, Closed }

    enum Ci = domain::Ci { Running, Passed, Failed }
}

record! {
    struct Vote = domain::Vote {
        members: Vec<Member>,
        threshold: u32,
        tally: Option<Tally>,
        #[serde(default)] overruled: bool,
    }

    struct Member = domain::Member { agent: AgentName, task: TaskId, weight: u32, ballot: Option<Ballot> }

    struct Ballot = domain::Ballot { approves: bool, reason: String }

    enum Tally = domain::Tally { Passed, Failed, Undecided }
}

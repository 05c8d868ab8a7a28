//! One piece of work and its conversation, as it stands now.

pub mod attempts;
mod control;
mod delegation;
pub mod event;
mod fold;
mod queue;
pub mod spec;
mod stack;
pub mod stage;

use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::Display;

use super::actor::{Actor, Holder};
use super::ask::{About, Subject};
use super::budget::usage::{Caps, Usage};
use super::evidence::{Concern, Delivery, Evidence, Verdict, Warning};
use super::id::{AskId, TaskId};
use super::landing::commit_message::Wording;
use super::landing::{Land, Landing, Merging, Step};
use super::mail::Mail;
use super::name::{AgentName, BranchName, CommitId};
use super::permission::Permissions;
use super::project::agent::Agent;
use super::review::Review;
use super::turn::{Conversation, Turn};
use super::vote::Vote;
use super::workspace::checkpoints::Checkpoints;
use super::workspace::{Preparation, Workspace, Worktree};
use crate::pure::signal::{Independence, Signal};
use spec::{Mode, Origin, Spec};
use stage::{End, Stage};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Task {
    pub id: TaskId,
    pub spec: Arc<Spec>,
    /// The text of the project's settings file that holds for it.
    pub project_file: Arc<str>,
    /// Who has the task now, which a hand-over or a claim may change.
    pub agent: AgentName,
    /// The one that its last turn asked for.
    pub model: Option<String>,
    pub created: Timestamp,
    /// When a turn last started or ended, or the task did.
    pub since: Timestamp,
    pub stage: Stage,
    pub paused: bool,
    pub turn: Option<Box<Turn>>,
    pub turns: u32,
    pub conversation: Conversation,
    pub holder: Option<Holder>,
    /// What the agent has yet to be told.
    pub mail: Vec<Mail>,
    /// Its latest answer to a question, or the proposal that the human approved.
    pub conclusion: Option<Arc<str>>,
    /// It has had a turn in which it was allowed to change files.
    pub could_write: bool,
    /// The copies of all that the human has attached.
    pub attachments: Vec<PathBuf>,
    /// The open asks.
    pub asks: Vec<AskId>,
    /// The closed ones too.
    pub all_asks: Vec<AskId>,
    /// The numbers of its first and its latest event.
    pub events: RangeInclusive<u64>,
    /// Delegations and reviewers, ended ones too.
    pub children: Vec<TaskId>,
    /// Tasks in `after`, or its base, that the human chose to go on without.
    pub waived: Vec<TaskId>,
    pub workspace: Option<Workspace>,
    pub preparation: Option<Preparation>,
    pub checkpoints: Checkpoints,
    /// Warnings from its earlier reports, and from the children and steps that its review covers.
    pub carried_warnings: Vec<Warning>,
    pub review: Review,
    pub wording: Wording,
    pub merging: Merging,
    pub setbacks: Setbacks,
    /// It carries its plan's one review.
    pub closes_plan: bool,
    pub was_accepted: bool,
    /// Who accepted its work, or else who ended it.
    pub ended_by: Option<Actor>,
    pub usage: Usage,
    pub granted: Caps,
    pub progress: Option<(u8, String)>,
    /// Things that the human should know about it.
    pub remarks: Vec<String>,
}

/// What it has taken to get the work through. All but `reports` have a limit, past which the human is asked.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Setbacks {
    /// Until it first landed.
    pub reports: u32,
    pub votes_lost: u32,
    pub retries_used: u32,
    /// Delegations refused in a row for a limit.
    pub refusals: u32,
}

/// A task's stage, turn and asks in one word, for display.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum TaskState {
    Queued,
    Running,
    Waiting,
    Blocked,
    Paused,
    Delivered,
    InReview,
    Done,
    Failed,
    Cancelled,
    Skipped,
}

impl TaskState {
    pub fn is_finished(self) -> bool {
        matches!(self, TaskState::Done | TaskState::Failed | TaskState::Cancelled | TaskState::Skipped)
    }
}

impl Task {
    /// How the remark on a rewind begins. A later rewind outdates it.
    pub const REWOUND: &str = "Its files were put back";

    pub fn new(id: TaskId, spec: Arc<Spec>, project_file: Arc<str>, at: Timestamp, event: u64) -> Task {
        Task {
            id,
            agent: spec.agent.clone(),
            model: None,
            attachments: spec.extras.attachments.clone(),
            spec,
            project_file,
            created: at,
            since: at,
            stage: Stage::Working,
            paused: false,
            turn: None,
            turns: 0,
            conversation: Conversation::default(),
            holder: None,
            mail: Vec::new(),
            conclusion: None,
            could_write: false,
            asks: Vec::new(),
            all_asks: Vec::new(),
            events: event..=event,
            children: Vec::new(),
            waived: Vec::new(),
            workspace: None,
            preparation: Some(Preparation::Create),
            checkpoints: Checkpoints::default(),
            carried_warnings: Vec::new(),
            review: Review::default(),
            wording: Wording::default(),
            merging: Merging::default(),
            setbacks: Setbacks::default(),
            closes_plan: false,
            was_accepted: false,
            ended_by: None,
            usage: Usage::default(),
            granted: Caps::new(),
            progress: None,
            remarks: Vec::new(),
        }
    }

    /// What its turns are for now: once a proposal is approved, they are for work.
    pub fn mode(&self) -> Mode {
        if self.approved_proposal().is_some() { Mode::Work } else { self.spec.mode }
    }

    pub fn approved_proposal(&self) -> Option<&str> {
        if self.spec.mode == Mode::Propose { self.conclusion.as_deref() } else { None }
    }

    /// The level that its turns have now.
    pub fn permissions(&self) -> Permissions {
        if self.mode() == Mode::Work { self.spec.permissions } else { Permissions::ReadOnly }
    }

    /// Whether its conversation holds the task, so that the next prompt need not.
    pub fn remembers(&self, agent: &Agent) -> bool {
        self.conversation.is_briefed && (self.conversation.id.is_some() || agent.is_outside())
    }

    /// How a delegation stands to its parent.
    pub fn independence(&self) -> Option<Independence> {
        match self.spec.origin {
            Origin::Child { independence, .. } => Some(independence),
            _ => None,
        }
    }

    /// The parent that waits for this delegation, and whose review covers it.
    pub fn awaited_by(&self) -> Option<TaskId> {
        match self.spec.origin {
            Origin::Child { parent, independence } if independence != Independence::Optional => Some(parent),
            _ => None,
        }
    }

    pub fn blocks_parent(&self) -> bool {
        self.independence() == Some(Independence::BlocksCurrentWork)
    }

    pub fn is_reviewer(&self) -> bool {
        matches!(self.spec.origin, Origin::Reviewer { .. })
    }

    pub fn plan(&self) -> Option<TaskId> {
        match self.spec.origin {
            Origin::Step { plan, .. } => Some(plan),
            _ => None,
        }
    }

    /// Whether another review will cover this work, so that it merges only into a parent's or a plan's branch.
    pub fn is_covered(&self) -> bool {
        let is_covered_step = self.plan().is_some() && !self.closes_plan;
        self.awaited_by().is_some() || is_covered_step
    }

    /// Whether the files that it begins with may be another agent's, which no human has accepted.
    pub fn starts_from_agents_work(&self) -> bool {
        self.spec.parent().is_some() || self.plan().is_some() || self.spec.base.is_some()
    }

    /// The task whose merge this one reverts.
    pub fn undoes(&self) -> Option<TaskId> {
        match self.spec.origin {
            Origin::Undo { task, .. } => Some(task),
            _ => None,
        }
    }

    /// Whether its work is git's own revert, which no agent has touched.
    pub fn is_plain_revert(&self) -> bool {
        self.undoes().is_some() && self.turns == 0
    }

    /// Whether an agent's work is to become a commit of its own in the user's history.
    pub fn makes_a_commit(&self) -> bool {
        self.worktree().is_some() && !self.is_covered() && !self.is_reviewer() && !self.is_plain_revert()
    }

    pub fn end(&self) -> Option<End> {
        match self.stage {
            Stage::Ended(end, _) => Some(end),
            _ => None,
        }
    }

    pub fn has_ended(&self) -> bool {
        self.end().is_some()
    }

    pub fn delivery(&self) -> Option<&Delivery> {
        self.stage.delivery().map(Arc::as_ref)
    }

    /// What each of its turns handed in.
    pub fn earlier_deliveries(&self) -> impl Iterator<Item = &Delivery> {
        self.checkpoints.turns.iter().filter_map(|turn| turn.delivery.as_deref())
    }

    pub fn report(&self) -> Option<&Signal> {
        self.delivery()?.report.as_ref()
    }

    /// What its report says that it did.
    pub fn summary(&self) -> Option<&str> {
        self.report()?.field("summary")
    }

    pub fn evidence(&self) -> Option<&Evidence> {
        Some(&self.stage.work()?.evidence)
    }

    pub fn verdict(&self) -> Option<Verdict> {
        Some(self.evidence()?.verdict(self.delivery()?.status()))
    }

    /// Whether runs are still to come that add to its review.
    pub fn awaits_proof(&self) -> bool {
        matches!(&self.stage, Stage::Reviewing(work) if work.evidence.proof.next.is_some())
    }

    pub fn vote(&self) -> Option<&Vote> {
        self.stage.work()?.vote.as_ref()
    }

    /// `None` before the work is accepted, and once the task has ended.
    pub fn landing(&self) -> Option<&Landing> {
        match &self.stage {
            Stage::Landing(_, landing) => Some(landing),
            _ => None,
        }
    }

    pub fn step(&self) -> Option<&Step> {
        self.landing().map(|landing| &landing.step)
    }

    /// Whether its target may already have the work, so that it is too late to take it back.
    pub fn is_past_recall(&self) -> bool {
        matches!(self.step(), Some(Step::Moving(_) | Step::Pushing(_) | Step::Landed(_)))
    }

    /// The commit that has its work on the target.
    pub fn merged(&self) -> Option<&CommitId> {
        match self.stage.reached() {
            Stage::Landing(_, Landing { step: Step::Landed(commit), .. }) => commit.as_ref(),
            _ => None,
        }
    }

    pub fn worktree(&self) -> Option<&Worktree> {
        self.workspace.as_ref()?.worktree()
    }

    pub fn target(&self) -> Option<&BranchName> {
        self.worktree()?.target.as_ref()
    }

    /// The branch in whose queue it is.
    pub fn queued_for(&self) -> Option<&BranchName> {
        match self.landing()? {
            Landing { land: Land::Keep | Land::PullRequest, .. } | Landing { step: Step::Landed(_), .. } => None,
            _ => self.target(),
        }
    }

    /// The surprises in its inspected work, and in the work that its review covers.
    pub fn warnings(&self) -> Vec<Warning> {
        let Some(evidence) = self.evidence() else { return Vec::new() };
        let still_stands = |warning: &&Warning| match &warning.about {
            Concern::Overtaken => true,
            Concern::Files(paths) => paths.iter().any(|path| evidence.changes_file(path)),
        };

        let of_runs = evidence.proof.warnings().into_iter();
        let mut warnings: Vec<_> = of_runs.map(|text| Warning { about: Concern::Files(Vec::new()), text }).collect();
        for warning in self.carried_warnings.iter().filter(still_stands).chain(&evidence.warnings) {
            if !warnings.iter().any(|known| known.text == warning.text) {
                warnings.push(warning.clone());
            }
        }
        warnings
    }

    /// Whether its work can be sent back without a word, since comments or failed evidence say why.
    pub fn has_objections(&self) -> bool {
        !self.review.comments.is_empty() || self.evidence().is_some_and(|found| found.failures().next().is_some())
    }

    /// Whether a no to this ask of its says enough by itself.
    pub fn needs_no_reason(&self, subject: &Subject) -> bool {
        let has_objections = *subject == Subject::Review && self.has_objections();
        has_objections || matches!(subject.about(), Some(About::PullRequest | About::Target(_) | About::Sandbox(_)))
    }

    /// The files that its work changes, as of its last report or turn.
    pub fn changed_files(&self) -> Vec<&str> {
        match self.evidence() {
            Some(evidence) => evidence.changes.iter().map(|change| change.path.as_str()).collect(),
            None => self.checkpoints.touched.iter().map(String::as_str).collect(),
        }
    }

    /// Time that the running turn has used and the ledger does not have yet.
    pub fn unmetered(&self, now: Timestamp) -> i64 {
        let Some(since) = self.turn.as_ref().and_then(|turn| turn.metered) else { return 0 };
        (now.as_millisecond() - since.as_millisecond()).max(0)
    }
}

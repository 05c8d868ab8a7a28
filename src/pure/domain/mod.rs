//! The pure core: what is true, what may happen next, and what should be running.
//!
//! - [`decide`] turns a [`Command`] into [`Event`]s, or refuses it.
//! - [`State::apply`] folds an event into the state. Nothing else changes the state.
//! - [`schedule`] says which [`Job`]s should be running, and when to look again.
//!
//! Each subject has a folder with its types, its rules, its events and their fold. There is no file, process, environment or clock here: time is an argument.

mod account;
mod actor;
mod apply;
mod ask;
mod budget;
mod command;
mod correction;
mod decide;
mod draft;
mod event;
mod evidence;
mod id;
mod job;
mod landing;
mod mail;
mod name;
mod permission;
mod project;
mod review;
mod sandbox;
#[cfg(test)]
pub mod sim;
mod state;
mod table;
mod target;
mod task;
mod turn;
pub mod units;
mod vote;
mod workspace;

pub use account::event::AccountEvent;
pub use account::{Parking, Window};
pub use actor::{Actor, Holder};
pub use ask::event::AskEvent;
pub use ask::{About, Approval, Ask, AskKind, Cause, Closure, Decision, Gate, Problem, Proposal, Subject};
pub use budget::event::BudgetEvent;
pub use budget::usage::{Caps, Measure, Price, Usage};
pub use budget::{Balance, Charge, Scope};
#[cfg(test)]
pub use command::Rejection;
pub use command::{Command, Observation};
pub use decide::decide;
pub use event::{Event, Record};
pub use evidence::event::EvidenceEvent;
pub use evidence::proof::{self, Comparison, Failure, Flake, Hunks, Pending, Proof, ProofStep, Sides, Trial, Untested};
pub use evidence::{
    Change, Commits, Concern, Delivery, Dependency, Evidence, Finding, FindingKind, Gap, Span, Verdict, Warning,
};
pub use id::{AskId, CommentId, MailId, TaskId};
pub use job::readiness::Due;
pub use job::schedule::schedule;
pub use job::slots::CheckSlots;
pub use job::{Finished, Job, Milestone, Prepared, Saved};
pub use landing::commit_message;
pub use landing::event::LandingEvent;
pub use landing::pull_request::{Ci, PullRequest, PullState, PullStatus, Push, Trouble};
pub use landing::{BatchPass, Land, Merge, Merged, Step};
pub use mail::event::MailEvent;
pub use mail::extras::{Extras, SlashCommand};
pub use mail::{Excerpt, Mail, Message, Recipient};
pub use name::{AgentName, BranchName, CommitId, TreeId};
pub use permission::event::RuleEvent;
pub use permission::shell;
pub use permission::{Allowed, Coverage, Permissions, Reply, Request, Rule, SHELL, Standing, ToolUse};
pub use project::agent::{Agent, Harness};
pub use project::event::ProjectEvent;
pub use project::plan::{NewPlan, Plan};
pub use project::{ANY_AGENT, Configuration, Settings, Showing};
pub use review::event::ReviewEvent;
pub use review::{Comment, LineRange, Location, ReturnReason, Round};
pub use sandbox::{Grant, Sandbox, SandboxNeed};
pub use state::State;
pub use table::Archive;
pub use target::TargetRun;
pub use target::event::TargetEvent;
pub use task::attempts::Merit;
pub use task::event::TaskEvent;
pub use task::spec::{Adopted, Issue, Mode, Origin, Place, Playbook, Section, Spec, Start};
pub use task::stage::{End, Stage, Work};
pub use task::{Task, TaskState};
pub use turn::event::TurnEvent;
pub use turn::{Outcome, Silence, TurnEnd};
pub use units::Usd;
pub use vote::event::VoteEvent;
pub use vote::{Tally, Vote};
pub use workspace::event::WorkspaceEvent;
pub use workspace::{CatchUp, Checkpoint, Condition, Isolation, Move, Preparation, Workspace, Worktree};

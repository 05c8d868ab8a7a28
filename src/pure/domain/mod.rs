//! The pure core: what is true, what may happen next, and what should be running.
//!
//! - [`decide`] turns a [`Command`] into [`Event`]s, or refuses it. The `rules` do the work.
//! - [`State::apply`] folds an event into the state. Nothing else changes the state.
//! - [`schedule`] says which [`Job`]s should be running, and when to look again.
//!
//! There is no file, process, environment or clock here: time is an argument.

mod account;
mod apply;
mod ask;
mod batch;
mod budget;
mod command;
pub mod commit_message;
mod deadline;
mod event;
mod evidence;
mod extras;
mod id;
mod job;
mod landing;
mod message;
mod name;
mod permission;
mod pull_request;
mod readiness;
mod review;
mod rules;
mod schedule;
mod settings;
pub mod shell;
#[cfg(test)]
pub mod sim;
mod spec;
mod stage;
mod state;
mod table;
mod task;
pub mod units;
mod usage;
mod vote;
mod workspace;

pub use account::{Account, Parking, Window};
pub use ask::{About, Approval, Ask, AskKind, Cause, Closure, Decision, Gate, Problem, Proposal, Subject};
pub use budget::{Balance, Scope};
pub use command::{Actor, Command, NewPlan, Observation, Outcome, Recipient, Rejection, Silence, TurnEnd};
pub use event::{Charge, Credit, Event, Record};
pub use evidence::{Change, Commits, Concern, Evidence, Finding, Span, Test, Verdict, Warning};
pub use extras::{Extras, SlashCommand};
pub use id::{AskId, CommentId, MailId, TaskId};
pub use job::{Finished, Job, Merge, Milestone, Prepared, Saved};
pub use landing::CheckSlot;
pub use message::{Excerpt, Mail, Message};
pub use name::{AgentName, BranchName, CommitId, TreeId};
pub use permission::{Coverage, Reply, Request, Rule, SHELL, ToolUse};
pub use pull_request::{Ci, PullRequest, PullState, Push, Sighting, Trouble};
pub use readiness::Due;
pub use review::{Comeback, Comment, LineRange, Location, Review, Round};
pub use rules::decide;
pub use schedule::schedule;
pub use settings::{
    ANY_AGENT, Agent, CommitSettings, Configuration, Delegation, Harness, Land, Permissions, Rewards, Settings, Showing,
};
pub use spec::{Mode, Origin, Place, Playbook, Section, Spec, Start};
pub use stage::{Delivery, End, Landing, Move, Stage, Step, Work};
pub use state::{Completion, Plan, State};
pub use table::Shelf;
pub use task::{Holder, Task, TaskState, Turn, TurnEnds};
pub use usage::{Caps, Measure, Price, Usage, Usd};
pub use vote::{Ballot, Member, Tally, Vote};
pub use workspace::{CatchUp, Checkpoint, Condition, Isolation, Preparation, Workspace, Worktree};

//! The pure core: what is true, what may happen next, and what should be running.
//!
//! - [`decide`] turns a [`Command`] into [`Event`]s, or refuses it. The `rules` do the work.
//! - [`State::apply`] folds an event into the state. Nothing else changes the state.
//! - [`schedule`] says which [`Job`]s should be running, and when to look again.
//!
//! There is no file, process, environment or clock here: time is an argument.

mod apply;
mod ask;
mod budget;
mod command;
mod event;
mod evidence;
mod id;
mod message;
mod permission;
mod rules;
mod schedule;
mod settings;
#[cfg(test)]
pub mod sim;
mod spec;
mod state;
mod task;
pub mod units;
mod usage;
mod vote;

pub use ask::{About, Approval, Ask, Cause, Closure, Decision, Gate, Problem, Subject};
pub use budget::{Balance, Scope};
pub use command::{Actor, Command, Finished, Landing, NewPlan, Observation, Outcome, Recipient, Rejection, TurnEnd};
pub use event::{Charge, Credit, Event, Record};
pub use evidence::{Change, Evidence, Finding, Test, Verdict};
pub use id::{AskId, MailId, TaskId};
pub use message::{Excerpt, Mail, Message};
pub use permission::{Reply, Request, Rule, SHELL, ToolUse};
pub use rules::decide;
pub use schedule::{Due, Job, schedule};
pub use settings::{ANY_AGENT, Agent, Harness, Permissions, Settings};
pub use spec::{Origin, Place, Playbook, Section, Spec, Start};
pub use state::{Plan, State};
pub use task::{Branch, Delivery, End, Holder, Preparation, Task, TaskState, Turn, Workspace};
pub use usage::{Caps, Measure, Price, Usage, Usd};
pub use vote::{Ballot, Member, Tally, Vote};

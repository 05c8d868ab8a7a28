//! The facts that the journal keeps. Each subject has its own, with what they do to the state.

use jiff::Timestamp;

use super::account::event::AccountEvent;
use super::actor::Actor;
use super::ask::event::AskEvent;
use super::budget::event::BudgetEvent;
use super::evidence::event::EvidenceEvent;
use super::id::TaskId;
use super::landing::event::LandingEvent;
use super::mail::event::MailEvent;
use super::permission::event::RuleEvent;
use super::project::event::ProjectEvent;
use super::review::event::ReviewEvent;
use super::target::event::TargetEvent;
use super::task::event::TaskEvent;
use super::turn::event::TurnEvent;
use super::vote::event::VoteEvent;
use super::workspace::event::WorkspaceEvent;

#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub at: Timestamp,
    pub actor: Actor,
    pub event: Event,
}

/// Most are about one task.
#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    Project(ProjectEvent),
    Account(AccountEvent),
    Rule(RuleEvent),
    Mail(MailEvent),
    Task(TaskId, TaskEvent),
    Workspace(TaskId, WorkspaceEvent),
    Turn(TaskId, TurnEvent),
    Ask(TaskId, AskEvent),
    Evidence(TaskId, EvidenceEvent),
    Review(TaskId, ReviewEvent),
    Vote(TaskId, VoteEvent),
    Landing(TaskId, LandingEvent),
    /// With the task that met the target's failure.
    Target(TaskId, TargetEvent),
    Budget(TaskId, BudgetEvent),
}

impl Event {
    /// The task that it is about.
    pub fn task(&self) -> Option<TaskId> {
        match self {
            Event::Project(_) | Event::Account(_) | Event::Rule(_) => None,
            Event::Mail(event) => event.task(),
            Event::Task(task, _)
            | Event::Workspace(task, _)
            | Event::Turn(task, _)
            | Event::Ask(task, _)
            | Event::Evidence(task, _)
            | Event::Review(task, _)
            | Event::Vote(task, _)
            | Event::Landing(task, _)
            | Event::Target(task, _)
            | Event::Budget(task, _) => Some(*task),
        }
    }
}

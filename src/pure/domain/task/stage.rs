//! How far a task's work has come on its way from the agent to its target branch.
//!
//! ```text
//! Working -> Inspecting -> Reviewing -> Landing -> Ended
//!    ^                       |    ^        |
//!    |                       v    |        |  the checks fail on the target as it is now
//!    +------ sent back     Rechecking      +-> Reviewing
//! ```
//!
//! A turn is no stage: a note can wake an agent whose work is in review, and a cancelled turn takes a moment to end.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use strum::Display;

use crate::pure::domain::evidence::{Delivery, Evidence};
use crate::pure::domain::landing::Landing;
use crate::pure::domain::vote::Vote;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Stage {
    /// The agent has the task, or will.
    #[default]
    Working,
    /// It has reported. The work is committed, catches up with its target, and is checked.
    Inspecting(Arc<Delivery>),
    /// The evidence is in, and reviewers or the human have their say.
    Reviewing(Work),
    /// The human wants the same work caught up and checked again.
    Rechecking(Work),
    Landing(Work, Landing),
    /// With the stage that it had reached.
    Ended(End, Box<Stage>),
}

/// A delivery that has been inspected.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Work {
    pub delivery: Arc<Delivery>,
    pub evidence: Arc<Evidence>,
    pub vote: Option<Vote>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum End {
    Done,
    Failed,
    Cancelled,
    Skipped,
}

impl Stage {
    /// For an ended task the stage that it had reached, and otherwise this one.
    pub fn reached(&self) -> &Stage {
        match self {
            Stage::Ended(_, reached) => reached,
            stage => stage,
        }
    }

    pub fn delivery(&self) -> Option<&Arc<Delivery>> {
        match self.reached() {
            Stage::Inspecting(delivery) => Some(delivery),
            stage => stage.work().map(|work| &work.delivery),
        }
    }

    pub fn work(&self) -> Option<&Work> {
        match self {
            Stage::Working | Stage::Inspecting(_) => None,
            Stage::Reviewing(work) | Stage::Rechecking(work) | Stage::Landing(work, _) => Some(work),
            Stage::Ended(_, reached) => reached.work(),
        }
    }

    /// A task that has ended stays so.
    pub fn go_to(&mut self, next: Stage) {
        if !matches!(self, Stage::Ended(..)) {
            *self = next;
        }
    }

    pub fn edit_landing(&mut self, edit: impl FnOnce(&mut Landing)) {
        if let Stage::Landing(_, landing) = self {
            edit(landing);
        }
    }

    /// A stop that comes after an acceptance holds its landing up.
    pub fn heed_stop(&mut self) {
        self.edit_landing(|landing| landing.overrides_stop = false);
    }

    pub fn work_mut(&mut self) -> Option<&mut Work> {
        match self {
            Stage::Working | Stage::Inspecting(_) => None,
            Stage::Reviewing(work) | Stage::Rechecking(work) | Stage::Landing(work, _) => Some(work),
            Stage::Ended(_, reached) => reached.work_mut(),
        }
    }
}

//! What a list of projects needs to know of one, kept beside its journal so that listing need not read that.

use std::fs;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Journal;
use crate::pure::domain::State;
use crate::system::project::Project;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub has_tasks: bool,
    /// It has work or an ask, so its daemon should be running.
    pub is_awake: bool,
    pub is_held: bool,
}

/// That a project rests holds only for as long as the journal has this length.
#[derive(Serialize, Deserialize)]
struct Stored {
    events: u64,
    summary: Summary,
}

impl Summary {
    pub fn of(state: &State) -> Summary {
        Summary { has_tasks: state.has_tasks(), is_awake: state.is_awake(), is_held: state.held }
    }

    /// `None` if it is out of date.
    pub fn load(project: &Project) -> Result<Option<Summary>> {
        let Ok(stored) = serde_json::from_slice::<Stored>(&fs::read(project.summary()).unwrap_or_default()) else {
            return Ok(None);
        };
        let holds = stored.summary.is_awake || stored.events == Journal::length(&project.journal())?;
        Ok(holds.then_some(stored.summary))
    }

    /// For the daemon, beside which the journal does not grow.
    pub fn save(self, project: &Project) -> Result<()> {
        self.save_as_of(project, Journal::length(&project.journal())?)
    }

    /// Reads the whole journal, and notes the result for next time.
    pub fn make(project: &Project) -> Result<Summary> {
        let events = Journal::length(&project.journal())?;
        let summary = Summary::of(&Journal::state(&project.journal())?);
        // Without the note, the next listing only takes longer.
        let _ = summary.save_as_of(project, events);
        Ok(summary)
    }

    fn save_as_of(self, project: &Project, events: u64) -> Result<()> {
        let text = serde_json::to_vec(&Stored { events, summary: self })?;
        // Replacing a file waits for the disk, which a daemon's first reply should not.
        if fs::read(project.summary()).is_ok_and(|known| known == text) {
            return Ok(());
        }
        Ok(fs::write(project.summary(), text)?)
    }
}

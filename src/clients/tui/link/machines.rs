//! Keeps a machine's list of projects current, and reaches the machine again when its link has dropped.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::Result;

use super::{Links, lock};
use crate::clients::fleet::{Machine, ProjectHandle};
use crate::clients::tui::message::{Message, Report};

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

impl Links {
    /// Returns when the TUI has gone.
    pub(super) fn follow_machine(&self, machine: &Arc<Machine>) -> Option<()> {
        let tell = |trouble| self.messages.send(Message::Machine(machine.label().into(), trouble)).ok();
        let mut seen = 0;
        let mut pause = FIRST_PAUSE;
        loop {
            match self.next_list(machine, &mut seen) {
                Ok(projects) => {
                    tell(None)?;
                    self.take_list(machine, &projects)?;
                    pause = FIRST_PAUSE;
                }
                Err(error) => {
                    tell(Some(format!("{error:#}")))?;
                    thread::sleep(pause);
                    pause = (pause * 2).min(LONGEST_PAUSE);
                    seen = 0;
                }
            }
        }
    }

    /// Waits for one that may differ from the list that was `seen`.
    fn next_list(&self, machine: &Arc<Machine>, seen: &mut u64) -> Result<Vec<ProjectHandle>> {
        *seen = machine.reach()?.await_news(*seen)?;
        self.fleet.projects_on(machine)
    }

    fn take_list(&self, machine: &Machine, projects: &[ProjectHandle]) -> Option<()> {
        let mut unlisted = lock(&self.all).clone();
        unlisted.retain(|link| link.project().machine.name == machine.name && !link.project().is_own);
        for project in projects {
            let link = self.link_to(project);
            unlisted.retain(|other| other.id != link.id);
            link.report(Report::Listed {
                label: project.label(),
                machine: machine.name.clone(),
                is_gone: project.entry.is_gone,
            })?;
            link.take_up_standing();
        }

        for link in unlisted {
            link.report(Report::Unlisted)?;
        }
        Some(())
    }
}

//! Changing a task's permission level. The daemon tells a running turn, which starts afresh if its CLI has to.

use super::Permissions;
use crate::pure::domain::draft::{Draft, RuleResult, refuse};
use crate::pure::domain::event::Event;
use crate::pure::domain::id::TaskId;
use crate::pure::domain::mail::Message;
use crate::pure::domain::task::event::TaskEvent;
use crate::pure::domain::task::spec::Mode;

impl Draft<'_> {
    pub fn permit(&mut self, id: TaskId, permissions: Permissions) -> RuleResult {
        let task = self.unfinished(id)?;
        if task.is_reviewer() {
            refuse!("{id} is a reviewer, which only reads");
        }
        if task.mode() == Mode::Question && permissions != Permissions::ReadOnly {
            refuse!("{id} is a question, which only reads; start a task for a change");
        }

        self.set_level(id, permissions);
        self.allow_what_is_covered();
        Ok(())
    }

    /// Its children come down with it, and do not go up.
    pub fn set_level(&mut self, id: TaskId, permissions: Permissions) {
        let task = self.task(id);
        if task.spec.permissions == permissions {
            return;
        }

        self.emit(Event::Task(id, TaskEvent::Permitted { permissions }));
        if task.turns > 0 && task.mode() == Mode::Work {
            self.tell(id, None, Message::Permitted { permissions });
        }
        if permissions < task.spec.permissions {
            let above = self.state.children(&task).filter(|child| child.spec.permissions > permissions);
            for child in above.map(|child| child.id).collect::<Vec<_>>() {
                self.set_level(child, permissions);
            }
        }
    }
}

//! Changing a task's permission level. The daemon tells a running turn, which starts afresh if its CLI has to.

use super::{Draft, RuleResult};
use crate::pure::domain::{Event, Message, Mode, Permissions, TaskId};

impl Draft<'_> {
    pub(super) fn permit(&mut self, id: TaskId, permissions: Permissions) -> RuleResult {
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
    pub(super) fn set_level(&mut self, id: TaskId, permissions: Permissions) {
        let task = self.task(id);
        if task.spec.permissions == permissions {
            return;
        }

        self.emit(Event::Permitted { task: id, permissions });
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

//! What a task is waiting for, if anything.

use std::sync::Arc;

use jiff::ZonedDateTime;

use crate::pure::domain::ask::{About, Subject};
use crate::pure::domain::mail::Mail;
use crate::pure::domain::state::State;
use crate::pure::domain::task::stage::End;
use crate::pure::domain::task::{Task, TaskState};
use crate::pure::domain::units::Usd;
use crate::pure::domain::workspace::Condition;

/// Why a task is due a turn.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Due {
    Resume,
    Wake,
}

impl Task {
    /// Whether its directory is not fit for a turn as it stands.
    pub fn needs_preparing(&self) -> bool {
        self.preparation.is_some() || self.worktree().is_some_and(|worktree| worktree.condition != Condition::Ready)
    }

    /// A note wakes no agent that has never run.
    fn is_woken(&self) -> bool {
        self.turns > 0 && self.mail.iter().any(|mail| mail.message.wakes())
    }

    pub fn is_being_put_away(&self) -> bool {
        self.worktree().is_some_and(|worktree| worktree.is_being_put_away())
    }
}

impl State {
    /// Whether a turn could start now, given a slot and a workspace.
    pub fn is_ready(&self, task: &Task, now: &ZonedDateTime) -> bool {
        let rewinds_first = task.checkpoints.rewind.is_some() && task.preparation.is_none();
        self.due(task).is_some()
            && self.gate(task, now).is_none()
            && self.allowance(task, now) != Some(Usd(0))
            && self.has_room(task)
            && self.has_its_directory(task)
            && !self.is_receiving(task)
            && !rewinds_first
    }

    /// A child that works in its parent's directory, or starts from it, waits while that is saved or brought back.
    pub fn has_its_directory(&self, task: &Task) -> bool {
        match task.awaited_by() {
            Some(parent) if task.blocks_parent() || task.workspace.is_none() => {
                self.is_whole(self.host(self.task(parent)))
            }
            _ => true,
        }
    }

    /// Whether others can use the task's directory as it is.
    pub fn is_whole(&self, task: &Task) -> bool {
        !task.needs_preparing() && !task.checkpoints.is_due && task.checkpoints.rewind.is_none()
    }

    /// Whether its turn has a process that waits for the human.
    pub fn is_held_up(&self, task: &Task) -> bool {
        self.asks_of(task).any(|ask| ask.subject.is_live())
    }

    pub fn is_stopped(&self, task: &Task) -> bool {
        task.paused || self.held
    }

    /// A task resumes once, with all its decisions, when none of its asks is open. A note can wake it sooner.
    pub fn due(&self, task: &Task) -> Option<Due> {
        let is_idle = !task.has_ended() && task.turn.is_none() && task.landing().is_none();
        let waits_for_others =
            self.unmet(task).next().is_some() || self.awaited(task).any(|child| child.blocks_parent());
        let is_held_up = waits_for_others || self.is_stopped(task);
        if !is_idle || is_held_up {
            return None;
        }

        // An ask about a gate is a consequence of being due, and so cannot count against that.
        let mut asks = self.asks_of(task).map(|ask| &ask.subject).filter(|subject| subject.gate().is_none()).peekable();
        let is_new = task.turns == 0 && task.delivery().is_none();
        let has_open_ask = asks.peek().is_some();
        if !has_open_ask && (is_new || self.has_reason_to_resume(task)) {
            return Some(Due::Resume);
        }

        let is_in_trouble = asks.filter_map(Subject::about).any(|about| !matches!(about, About::Reply(_)));
        if task.is_woken() && !is_in_trouble { Some(Due::Wake) } else { None }
    }

    /// An agent that has reported hears of its children once they have all ended.
    fn has_reason_to_resume(&self, task: &Task) -> bool {
        let can_news_wait = task.delivery().is_some() && self.awaits_children(task);
        let resumes = |mail: &Mail| mail.message.resumes() && !(can_news_wait && mail.message.is_about_children());
        task.mail.iter().any(resumes)
    }

    /// Whether nothing more is coming to the agent, so that its delivery can be judged.
    pub fn is_ready_for_judging(&self, task: &Task) -> bool {
        let has_news = task.is_woken() || task.mail.iter().any(|mail| mail.message.resumes());
        let will_hear_it = has_news && task.landing().is_none();
        task.turn.is_none() && task.asks.is_empty() && !will_hear_it && !self.awaits_children(task)
    }

    pub fn awaits_children(&self, task: &Task) -> bool {
        self.awaited(task).next().is_some()
    }

    /// The unfinished children that the task waits for.
    pub fn awaited<'a>(&'a self, task: &'a Task) -> impl Iterator<Item = &'a Arc<Task>> {
        let is_unfinished = |child: &Task| !child.has_ended() || child.turn.is_some();
        self.children(task).filter(move |child| child.awaited_by().is_some() && is_unfinished(child))
    }

    /// The tasks in `after` that still stand in the way of a first turn, and a base that has no work to build on yet.
    pub fn unmet<'a>(&'a self, task: &'a Task) -> impl Iterator<Item = &'a Arc<Task>> {
        let has_started = task.workspace.is_some();
        let after = if has_started { &[][..] } else { &task.spec.after };
        let has_passed = |other: &Task| {
            let closes_own_plan = other.closes_plan && other.plan() == task.plan();
            matches!(other.end(), Some(End::Done | End::Skipped)) || closes_own_plan
        };
        let base = self.stacked_on(task).filter(|base| !has_started && base.sound_work().is_none());
        after
            .iter()
            .filter(|id| !task.waived.contains(id))
            .map(|id| self.task(*id))
            .filter(move |other| !has_passed(other))
            .chain(base)
    }

    /// Children start within their parent's `max_children`; blocking ones one at a time, between its turns.
    fn has_room(&self, task: &Task) -> bool {
        let Some(parent) = task.spec.parent().map(|parent| self.task(parent)) else { return true };
        if task.workspace.is_some() || task.is_reviewer() {
            return true;
        }

        let is_ahead = |other: &&Arc<Task>| other.id < task.id && !other.has_ended() && !other.is_reviewer();
        if let Some(most) = self.agent_of(parent).max_children
            && self.children(parent).filter(is_ahead).count() >= most.max(1)
        {
            return false;
        }
        if !task.blocks_parent() {
            return true;
        }

        let first_blocking = self.awaited(parent).find(|child| child.blocks_parent());
        let is_directory_free = parent.turn.is_none() && !self.is_receiving(parent);
        is_directory_free && first_blocking.is_some_and(|first| first.id == task.id)
    }

    pub fn state_of(&self, task: &Task) -> TaskState {
        let in_review = self.asks_of(task).any(|ask| ask.subject == Subject::Review);
        let is_paused = task.paused || (self.held && task.turns > 0);
        match task.end() {
            Some(End::Done) => TaskState::Done,
            Some(End::Failed) => TaskState::Failed,
            Some(End::Cancelled) => TaskState::Cancelled,
            Some(End::Skipped) => TaskState::Skipped,
            None if task.turn.is_some() => TaskState::Running,
            None if is_paused => TaskState::Paused,
            None if in_review => TaskState::InReview,
            None if !task.asks.is_empty() => TaskState::Waiting,
            None if self.due(task).is_some() => TaskState::Queued,
            None if self.unmet(task).chain(self.awaited(task)).next().is_some() => TaskState::Blocked,
            None if task.delivery().is_some() => TaskState::Delivered,
            None => TaskState::Queued,
        }
    }
}

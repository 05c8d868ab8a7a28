//! What each task is waiting for, and so what should be running.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp, ZonedDateTime};

use super::{About, End, Measure, Scope, State, Subject, Task, TaskId, TaskState};

/// Work that the daemon does for a task, one at a time. All but a turn can be repeated after a crash.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Job {
    Prepare,
    Turn,
    Inspect,
    /// Merge accepted work, or keep it, and put the worktree away.
    Land,
    /// Remove a reviewer's worktree.
    Tidy,
}

#[derive(Debug, PartialEq)]
pub struct Schedule {
    /// Jobs to start, unless they are under way, most urgent first.
    pub jobs: Vec<(TaskId, Job)>,
    /// When time alone will change something.
    pub deadline: Option<Timestamp>,
}

pub fn schedule(state: &State, now: &ZonedDateTime) -> Schedule {
    let mut wanted: Vec<_> = state.active().filter_map(|task| Some((task, state.next_job(task, now)?))).collect();
    wanted.sort_by_key(|(task, _)| (task.spec.priority, task.turns == 0, task.id));
    let running = state.active().filter(|task| task.turn.is_some() && task.holder.is_none()).count();
    let mut slots = state.settings.max_running.saturating_sub(running);
    let mut has_slot = |task: &Task, job: Job| {
        let needs_one = job == Job::Turn || (job == Job::Prepare && task.delivery.is_none() && task.holder.is_none());
        let granted = !needs_one || slots > 0;
        slots -= usize::from(needs_one && granted);
        granted
    };
    let jobs =
        wanted.into_iter().filter(|(task, job)| has_slot(task, *job)).map(|(task, job)| (task.id, job)).collect();
    Schedule { jobs, deadline: deadline(state, now) }
}

fn deadline(state: &State, now: &ZonedDateTime) -> Option<Timestamp> {
    let ticking: Vec<_> =
        state.active().filter(|task| task.turn.as_ref().is_some_and(|turn| turn.metered.is_some())).collect();
    let time_caps = state.unfinished().flat_map(|task| {
        let runs = task.turn.as_ref().is_some_and(|turn| !turn.halting);
        let balances = state.balances_of(task, now).into_iter();
        balances.filter(move |balance| balance.measure == Measure::Time && (runs || balance.left() > 0))
    });
    let time_caps = time_caps.filter_map(|balance| {
        // Turns that share a cap use it up together, and a child's time is its parent's too.
        let shares = |task: &Task| match &balance.scope {
            Scope::Task(owner) => state.lineage(task).any(|task| task.id == *owner),
            Scope::Agent(agent) => task.agent == *agent,
            Scope::Project => true,
        };
        let left = balance.left().checked_div(ticking.iter().filter(|task| shares(task)).count() as i64)?;
        now.timestamp().checked_add(SignedDuration::from_millis(left + 1)).ok()
    });
    let retries = state.parked.values().filter_map(|parking| parking.until);
    let midnight = state.unfinished().next().and_then(|_| now.tomorrow().and_then(|day| day.start_of_day()).ok());
    time_caps.chain(retries).chain(midnight.map(|day| day.timestamp())).min()
}

/// Why a task is due a turn.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Due {
    Resume,
    Wake,
}

impl State {
    /// The job that a task is ready for, slots aside.
    pub fn next_job(&self, task: &Task, now: &ZonedDateTime) -> Option<Job> {
        if task.turn.is_some() {
            return None;
        }
        if task.end.is_some() {
            return task.has_scratch_worktree().then_some(Job::Tidy);
        }
        if self.is_ready(task, now) {
            return match (task.preparation, self.is_outside(task)) {
                (Some(_), outside) => (!outside || task.holder.is_some()).then_some(Job::Prepare),
                (None, outside) => (!outside).then_some(Job::Turn),
            };
        }
        let stopped = self.is_stopped(task) && !task.acceptance().is_some_and(|acceptance| acceptance.by_human);
        let delivery = task.delivery.as_ref().filter(|_| !stopped && self.is_settled(task))?;
        if delivery.acceptance.is_some() {
            self.may_land(task).then_some(Job::Land)
        } else if task.preparation.is_some() {
            Some(Job::Prepare)
        } else {
            delivery.evidence.is_none().then_some(Job::Inspect)
        }
    }

    /// Whether a turn could start now, given a slot and a workspace.
    pub fn is_ready(&self, task: &Task, now: &ZonedDateTime) -> bool {
        self.due(task).is_some() && self.gate(task, now).is_none() && self.has_room(task) && !self.is_receiving(task)
    }

    pub fn is_stopped(&self, task: &Task) -> bool {
        task.paused || self.held
    }

    /// A task resumes once, with all its decisions, when none of its asks is open. A note can wake it sooner.
    pub fn due(&self, task: &Task) -> Option<Due> {
        let idle = task.end.is_none() && task.turn.is_none() && !self.is_stopped(task) && task.acceptance().is_none();
        if !idle || self.unmet(task).next().is_some() || self.awaited(task).any(|child| child.blocks_parent()) {
            return None;
        }
        let subjects = || self.asks_of(task).map(|ask| &ask.subject).filter(|subject| subject.gate().is_none());
        let can_wait = task.delivery.is_some() && self.awaited(task).next().is_some();
        let news =
            task.mail.iter().any(|mail| mail.message.resumes() && !(can_wait && mail.message.is_about_children()));
        let troubled = subjects().filter_map(Subject::about).any(|about| !matches!(about, About::Reply(_)));
        if (task.turns == 0 || news) && subjects().next().is_none() {
            Some(Due::Resume)
        } else {
            (task.turns > 0 && !troubled && task.mail.iter().any(|mail| mail.message.wakes())).then_some(Due::Wake)
        }
    }

    /// Whether nothing more is coming to the agent, so that its delivery can be judged.
    pub fn is_settled(&self, task: &Task) -> bool {
        let has_news = task.mail.iter().any(|mail| mail.message.resumes() || mail.message.wakes());
        let has_news = has_news && task.acceptance().is_none();
        task.turn.is_none() && task.asks.is_empty() && !has_news && self.awaited(task).next().is_none()
    }

    /// The unfinished children that the task waits for.
    pub fn awaited<'a>(&'a self, task: &'a Task) -> impl Iterator<Item = &'a Arc<Task>> {
        self.children(task)
            .filter(|child| child.awaited_by().is_some() && (child.end.is_none() || child.turn.is_some()))
    }

    /// The tasks in `after` that still stand in the way of a first turn.
    pub fn unmet<'a>(&'a self, task: &'a Task) -> impl Iterator<Item = &'a Arc<Task>> {
        let after = task.spec.after.iter().filter(|id| task.workspace.is_none() && !task.waived.contains(id));
        let passed = |other: &Task| {
            matches!(other.end, Some(End::Done | End::Skipped)) || (other.closes_plan && other.plan() == task.plan())
        };
        after.map(|id| self.task(*id)).filter(move |other| !passed(other))
    }

    /// Children start within their parent's `max_children`; blocking ones one at a time, between its turns.
    fn has_room(&self, task: &Task) -> bool {
        let Some(parent) = task.spec.parent().filter(|_| task.workspace.is_none() && !task.is_reviewer()) else {
            return true;
        };
        let parent = self.task(parent);
        let ahead =
            || self.children(parent).filter(|other| other.id < task.id && other.end.is_none() && !other.is_reviewer());
        let directory_free = || {
            parent.turn.is_none()
                && !self.is_receiving(parent)
                && self.awaited(parent).find(|child| child.blocks_parent()).is_some_and(|first| first.id == task.id)
        };
        self.agent(&parent.agent).max_children.is_none_or(|most| ahead().count() < most.max(1))
            && (!task.blocks_parent() || directory_free())
    }

    /// A parallel child merges into its parent's directory only while nobody works there.
    fn may_land(&self, task: &Task) -> bool {
        let Some(parent) = task.awaited_by().filter(|_| task.branch().is_some()) else { return true };
        let parent = self.task(parent);
        parent.turn.is_none() && !self.awaited(parent).any(|child| child.blocks_parent() && child.workspace.is_some())
    }

    fn is_receiving(&self, task: &Task) -> bool {
        let landing = |child: &Arc<Task>| {
            child.acceptance().is_some() && child.asks.is_empty() && !child.paused && self.may_land(child)
        };
        self.awaited(task).any(landing)
    }

    pub fn state_of(&self, task: &Task) -> TaskState {
        let in_review = self.asks_of(task).any(|ask| ask.subject == Subject::Review);
        match task.end {
            Some(End::Done) => TaskState::Done,
            Some(End::Failed) => TaskState::Failed,
            Some(End::Cancelled) => TaskState::Cancelled,
            Some(End::Skipped) => TaskState::Skipped,
            None if task.turn.is_some() => TaskState::Running,
            None if task.paused || (self.held && task.turns > 0) => TaskState::Paused,
            None if in_review => TaskState::InReview,
            None if !task.asks.is_empty() => TaskState::Waiting,
            None if self.due(task).is_some() => TaskState::Queued,
            None if self.unmet(task).chain(self.awaited(task)).next().is_some() => TaskState::Blocked,
            None if task.delivery.is_some() => TaskState::Delivered,
            None => TaskState::Queued,
        }
    }
}

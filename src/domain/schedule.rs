//! What each task is waiting for, and so what should be running.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp, ZonedDateTime};

use super::{About, Condition, End, Job, Measure, Scope, Stage, State, Subject, Task, TaskId, TaskState};

/// How many finished tasks' worktrees are put away at once.
const CLEANING: usize = 4;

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
    let (mut turn_slots, mut cleaning_slots) = (state.settings.max_running.saturating_sub(running), CLEANING);

    let mut jobs = Vec::new();
    for (task, job) in wanted {
        let leads_to_turn = job == Job::Prepare && task.delivery().is_none() && task.holder.is_none();
        let slots = match job {
            Job::Turn => &mut turn_slots,
            Job::Prepare if leads_to_turn => &mut turn_slots,
            Job::Tidy if task.has_ended() => &mut cleaning_slots,
            _ => &mut 1,
        };
        if *slots > 0 {
            *slots -= 1;
            jobs.push((task.id, job));
        }
    }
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
    let parkings = state.parked.values().filter_map(|parking| parking.until);
    let reserves = state.accounts.keys().filter_map(|account| state.reserved_window(account, now.timestamp()));
    let retries = parkings.chain(reserves.map(|window| window.resets_at));
    let midnight = state.unfinished().next().and_then(|_| now.tomorrow().and_then(|day| day.start_of_day()).ok());
    time_caps.chain(retries).chain(midnight.map(|day| day.timestamp())).min()
}

/// Why a task is due a turn.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Due {
    Resume,
    Wake,
}

impl Task {
    /// Whether its directory is not fit for a turn as it stands.
    pub(super) fn needs_preparing(&self) -> bool {
        self.preparation.is_some() || self.worktree().is_some_and(|worktree| worktree.condition != Condition::Ready)
    }

    pub fn is_being_put_away(&self) -> bool {
        self.worktree().is_some_and(|worktree| worktree.is_being_put_away())
    }
}

impl State {
    /// The job that a task is ready for, slots aside.
    pub fn next_job(&self, task: &Task, now: &ZonedDateTime) -> Option<Job> {
        if task.turn.is_some() {
            return None;
        }
        let has_children = self.awaited(task).next().is_some();
        if task.is_being_put_away() {
            return (!has_children).then_some(Job::Tidy);
        }
        if task.has_ended() {
            return None;
        }
        if task.needs_checkpoint {
            return Some(Job::Checkpoint);
        }
        let has_failed = self.asks_of(task).any(|ask| ask.subject.about() == Some(&About::Job));
        if task.rewind.is_some() && task.preparation.is_none() {
            return (!has_failed).then_some(Job::Rewind);
        }
        if self.is_ready(task, now) {
            return self.job_before_turn(task);
        }
        if task.landing().is_some() {
            return self.landing_job(task);
        }

        if self.is_stopped(task) || has_failed {
            return None;
        }
        let awaits_inspection = matches!(task.stage, Stage::Inspecting(_) | Stage::Rechecking(_))
            && self.is_settled(task)
            && self.has_its_directory(task);
        if task.preparation.is_some() {
            // Its children need its directory as much as an inspection does.
            (awaits_inspection || has_children || task.rewind.is_some()).then_some(Job::Prepare)
        } else {
            awaits_inspection.then_some(Job::Inspect)
        }
    }

    /// An outside agent takes its own turns, and gets a directory once it has claimed the task.
    fn job_before_turn(&self, task: &Task) -> Option<Job> {
        let is_outside = self.is_outside(task);
        if task.needs_preparing() {
            (!is_outside || task.holder.is_some()).then_some(Job::Prepare)
        } else {
            (!is_outside).then_some(Job::Turn)
        }
    }

    /// Whether a turn could start now, given a slot and a workspace.
    pub fn is_ready(&self, task: &Task, now: &ZonedDateTime) -> bool {
        self.due(task).is_some()
            && self.gate(task, now).is_none()
            && self.has_room(task)
            && self.has_its_directory(task)
            && !self.is_receiving(task)
            && (task.rewind.is_none() || task.preparation.is_some())
    }

    /// A child that works in its parent's directory, or starts from it, waits while that is saved or brought back.
    fn has_its_directory(&self, task: &Task) -> bool {
        match task.awaited_by() {
            Some(parent) if task.blocks_parent() || task.workspace.is_none() => {
                self.is_whole(self.host(self.task(parent)))
            }
            _ => true,
        }
    }

    /// Whether others can use the task's directory as it is.
    pub(super) fn is_whole(&self, task: &Task) -> bool {
        !task.needs_preparing() && !task.needs_checkpoint && task.rewind.is_none()
    }

    pub fn is_stopped(&self, task: &Task) -> bool {
        task.paused || self.held
    }

    /// A task resumes once, with all its decisions, when none of its asks is open. A note can wake it sooner.
    pub fn due(&self, task: &Task) -> Option<Due> {
        let idle = task.end().is_none() && task.turn.is_none() && !self.is_stopped(task) && task.landing().is_none();
        if !idle || self.unmet(task).next().is_some() || self.awaited(task).any(|child| child.blocks_parent()) {
            return None;
        }
        let subjects = || self.asks_of(task).map(|ask| &ask.subject).filter(|subject| subject.gate().is_none());
        let can_wait = task.delivery().is_some() && self.awaited(task).next().is_some();
        let news =
            task.mail.iter().any(|mail| mail.message.resumes() && !(can_wait && mail.message.is_about_children()));
        let troubled = subjects().filter_map(Subject::about).any(|about| !matches!(about, About::Reply(_)));
        let is_new = task.turns == 0 && task.delivery().is_none();
        if (is_new || news) && subjects().next().is_none() {
            Some(Due::Resume)
        } else {
            (task.turns > 0 && !troubled && task.mail.iter().any(|mail| mail.message.wakes())).then_some(Due::Wake)
        }
    }

    /// Whether nothing more is coming to the agent, so that its delivery can be judged.
    pub fn is_settled(&self, task: &Task) -> bool {
        // A note wakes no agent that has never run.
        let has_news = task.mail.iter().any(|mail| mail.message.resumes() || (task.turns > 0 && mail.message.wakes()));
        let has_news = has_news && task.landing().is_none();
        task.turn.is_none() && task.asks.is_empty() && !has_news && self.awaited(task).next().is_none()
    }

    /// The unfinished children that the task waits for.
    pub fn awaited<'a>(&'a self, task: &'a Task) -> impl Iterator<Item = &'a Arc<Task>> {
        self.children(task)
            .filter(|child| child.awaited_by().is_some() && (child.end().is_none() || child.turn.is_some()))
    }

    /// The tasks in `after` that still stand in the way of a first turn.
    pub fn unmet<'a>(&'a self, task: &'a Task) -> impl Iterator<Item = &'a Arc<Task>> {
        let after = task.spec.after.iter().filter(|id| task.workspace.is_none() && !task.waived.contains(id));
        let passed = |other: &Task| {
            matches!(other.end(), Some(End::Done | End::Skipped)) || (other.closes_plan && other.plan() == task.plan())
        };
        after.map(|id| self.task(*id)).filter(move |other| !passed(other))
    }

    /// Children start within their parent's `max_children`; blocking ones one at a time, between its turns.
    fn has_room(&self, task: &Task) -> bool {
        let Some(parent) = task.spec.parent().filter(|_| task.workspace.is_none() && !task.is_reviewer()) else {
            return true;
        };
        let parent = self.task(parent);
        let ahead = || {
            self.children(parent).filter(|other| other.id < task.id && other.end().is_none() && !other.is_reviewer())
        };
        let directory_free = || {
            parent.turn.is_none()
                && !self.is_receiving(parent)
                && self.awaited(parent).find(|child| child.blocks_parent()).is_some_and(|first| first.id == task.id)
        };
        self.agent_of(parent).max_children.is_none_or(|most| ahead().count() < most.max(1))
            && (!task.blocks_parent() || directory_free())
    }

    pub fn state_of(&self, task: &Task) -> TaskState {
        let in_review = self.asks_of(task).any(|ask| ask.subject == Subject::Review);
        match task.end() {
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
            None if task.delivery().is_some() => TaskState::Delivered,
            None => TaskState::Queued,
        }
    }
}

//! What should be running: each task's next job, as far as there are slots for them.

use jiff::{Timestamp, ZonedDateTime};

use super::Job;
use crate::pure::domain::id::TaskId;
use crate::pure::domain::state::State;
use crate::pure::domain::task::Task;
use crate::pure::domain::task::stage::Stage;

/// How many finished tasks' worktrees are put away at once.
const CLEANING_SLOTS: usize = 4;

#[derive(Debug, PartialEq)]
pub struct Schedule {
    /// Jobs to start, unless they are under way, most urgent first.
    pub jobs: Vec<(TaskId, Job)>,
    /// When time alone will change something.
    pub deadline: Option<Timestamp>,
}

/// What there are only so many of.
enum Slot {
    Turn,
    Cleaning,
}

pub fn schedule(state: &State, now: &ZonedDateTime) -> Schedule {
    let mut wanted: Vec<_> = state.active().filter_map(|task| Some((task, state.next_job(task, now)?))).collect();
    // Within a priority, a conversation that has begun goes before one that has not.
    wanted.sort_by_key(|(task, _)| (task.spec.priority, task.turns == 0, task.id));

    let mut free_turns = state.free_turns();
    let mut free_cleaning = CLEANING_SLOTS;

    let mut jobs = Vec::new();
    for (task, job) in wanted {
        match slot_for(task, job) {
            Some(Slot::Turn) if free_turns == 0 => continue,
            Some(Slot::Cleaning) if free_cleaning == 0 => continue,
            Some(Slot::Turn) => free_turns -= 1,
            Some(Slot::Cleaning) => free_cleaning -= 1,
            None => {}
        }
        jobs.push((task.id, job));
    }
    Schedule { jobs, deadline: state.deadline(now) }
}

fn slot_for(task: &Task, job: Job) -> Option<Slot> {
    let is_for_own_turn = task.delivery().is_none() && task.holder.is_none();
    match job {
        Job::Turn => Some(Slot::Turn),
        // No worktree is built long before its turn can start.
        Job::Prepare if is_for_own_turn => Some(Slot::Turn),
        Job::Tidy if task.has_ended() => Some(Slot::Cleaning),
        _ => None,
    }
}

impl State {
    /// A turn that only waits for the human gives up its slot. It keeps its process, so those have a limit of their own.
    fn free_turns(&self) -> usize {
        let most = self.settings.max_running;
        let own = || self.running().filter(|task| task.holder.is_none());
        let at_work = own().filter(|task| !self.is_held_up(task)).count();
        most.saturating_sub(at_work).min((2 * most).saturating_sub(own().count()))
    }

    /// The job that a task is ready for, slots aside.
    pub fn next_job(&self, task: &Task, now: &ZonedDateTime) -> Option<Job> {
        if task.turn.is_some() {
            return None;
        }
        self.needed_job(task, now).or_else(|| self.spare_job(task))
    }

    fn spare_job(&self, task: &Task) -> Option<Job> {
        if self.is_stopped(task) {
            None
        } else if self.outdated_target(task.id).is_some() {
            Some(Job::CheckTarget)
        } else if self.untried_rival(task).is_some() {
            Some(Job::Compare)
        } else {
            task.awaits_proof().then_some(Job::Prove)
        }
    }

    /// The first case that fits decides.
    fn needed_job(&self, task: &Task, now: &ZonedDateTime) -> Option<Job> {
        if task.is_being_put_away() {
            // A child may still be working in its worktree.
            return if self.awaits_children(task) { None } else { Some(Job::Tidy) };
        }
        if task.has_ended() {
            return None;
        }
        if task.checkpoints.is_due {
            return Some(Job::Checkpoint);
        }
        if task.checkpoints.rewind.is_some() && task.preparation.is_none() {
            return if self.has_failed_job(task) { None } else { Some(Job::Rewind) };
        }
        if self.is_ready(task, now) {
            return self.job_towards_turn(task);
        }
        if task.landing().is_some() {
            return self.landing_job(task);
        }
        self.job_towards_review(task)
    }

    /// An outside agent takes its own turns, and gets a directory once it has claimed the task.
    fn job_towards_turn(&self, task: &Task) -> Option<Job> {
        let is_outside = self.is_outside(task);
        if task.needs_preparing() {
            let is_unclaimed = is_outside && task.holder.is_none();
            return if is_unclaimed { None } else { Some(Job::Prepare) };
        }
        if is_outside { None } else { Some(Job::Turn) }
    }

    fn job_towards_review(&self, task: &Task) -> Option<Job> {
        if self.is_stopped(task) || self.has_failed_job(task) {
            return None;
        }

        let is_uninspected = matches!(task.stage, Stage::Inspecting(_) | Stage::Rechecking(_));
        let can_be_inspected = is_uninspected && self.is_ready_for_judging(task) && self.has_its_directory(task);
        // Its children and a rewind need its directory as much as an inspection does.
        let is_directory_needed = can_be_inspected || self.awaits_children(task) || task.checkpoints.rewind.is_some();
        match task.preparation {
            Some(_) if is_directory_needed => Some(Job::Prepare),
            None if can_be_inspected => Some(Job::Inspect),
            _ => None,
        }
    }

    /// Whether an ask about a job that failed is open. The job is not run again until that is answered.
    fn has_failed_job(&self, task: &Task) -> bool {
        self.asks_of(task).any(|ask| ask.subject.holds_job_up())
    }
}

//! Folds an event into the state: hands it to its subject, and keeps the lists of tasks in step. It decides nothing.

use imbl::OrdSet;

use super::actor::Actor;
use super::ask::event::AskEvent;
use super::event::{Event, Record};
use super::id::TaskId;
use super::name::{AgentName, BranchName};
use super::permission::Permissions;
use super::project::event::ProjectEvent;
use super::review::event::ReviewEvent;
use super::state::{Completion, State};
use super::task::Task;
use super::task::event::TaskEvent;
use super::task::stage::End;

/// What the state's lists know of one task.
#[derive(PartialEq)]
struct Listing {
    agent: AgentName,
    end: Option<End>,
    queue: Option<BranchName>,
}

impl Listing {
    fn of(task: &Task) -> Listing {
        Listing { agent: task.agent.clone(), end: task.end(), queue: task.queued_for().cloned() }
    }
}

impl State {
    /// Whether the task and ask that an event names exist, which in a sound journal they always do.
    pub fn can_apply(&self, event: &Event) -> bool {
        let has_task = |task: TaskId| self.find_task(task).is_ok();
        match event {
            Event::Task(task, TaskEvent::Queued { .. }) => *task == self.next_task(),
            Event::Project(ProjectEvent::Configured { tasks, .. }) => tasks.iter().copied().all(has_task),
            Event::Ask(task, AskEvent::Asked { ask, .. }) => ask.index() == self.asks.len() && has_task(*task),
            Event::Ask(
                task,
                AskEvent::Decided { ask, .. } | AskEvent::Withdrawn { ask, .. } | AskEvent::Revised { ask, .. },
            ) => self.find_ask(*ask).is_ok() && has_task(*task),
            _ => event.task().is_none_or(has_task),
        }
    }

    pub fn apply(&mut self, Record { at, actor, event }: &Record) {
        self.events += 1;
        let before = event.task().and_then(|id| self.find_task(id).ok()).map(|task| Listing::of(task));
        match event {
            Event::Project(event) => self.fold_project(event),
            Event::Account(event) => self.fold_account(event),
            Event::Rule(event) => self.fold_rule(event),
            Event::Mail(event) => self.fold_mail(event),
            Event::Task(id, event) => self.fold_task(*id, event, actor, *at),
            Event::Workspace(id, event) => self.fold_workspace(*id, event),
            Event::Turn(id, event) => self.fold_turn(*id, event, *at),
            Event::Ask(id, event) => self.fold_ask(*id, event, *at),
            Event::Evidence(id, event) => self.task_mut(*id).fold_evidence(event, actor),
            Event::Review(id, event) => {
                if let ReviewEvent::Commented { comment } = event
                    && *actor == Actor::Human
                {
                    self.note_correction(*id, &comment.text);
                }
                self.task_mut(*id).review.fold(event);
            }
            Event::Vote(id, event) => self.task_mut(*id).fold_vote(event),
            Event::Landing(id, event) => self.fold_landing(*id, event, actor),
            Event::Target(id, event) => self.fold_target(*id, event),
            Event::Budget(id, event) => self.fold_budget(*id, event, *at),
        }

        let Some(id) = event.task() else { return };
        let has_target_to_check = self.outdated_target(id).is_some();
        let task = self.tasks.get_mut(id.index());
        task.events = *task.events.start()..=self.events;
        task.could_write |= task.turn.is_some() && task.permissions() != Permissions::ReadOnly;
        set(&mut self.running, id, task.turn.is_some());
        let has_last_job = task.turn.is_some() || task.is_being_put_away() || has_target_to_check;
        set(&mut self.active, id, !task.has_ended() || has_last_job);

        let after = Listing::of(task);
        if before.as_ref() != Some(&after) {
            self.requeue(id, before.as_ref().and_then(|before| before.queue.as_ref()), after.queue.as_ref());
            if let Some(before) = before {
                self.count_progress(before, -1);
            }
            self.count_progress(after, 1);
        }
    }

    fn requeue(&mut self, task: TaskId, old: Option<&BranchName>, new: Option<&BranchName>) {
        if old == new {
            return;
        }
        if let Some(old) = old {
            self.queues[old].retain(|other| *other != task);
            if self.queues[old].is_empty() {
                self.queues.remove(old);
            }
        }
        if let Some(new) = new {
            self.queues.entry(new.clone()).or_default().push(task);
        }
    }

    fn count_progress(&mut self, Listing { agent, end, .. }: Listing, step: isize) {
        let Completion { done, total } = self.progress.entry(agent).or_default();
        if end == Some(End::Done) {
            *done = done.saturating_add_signed(step);
        }
        if !matches!(end, Some(End::Cancelled | End::Skipped)) {
            *total = total.saturating_add_signed(step);
        }
    }
}

/// A set that is shared with copies of the state is copied only if it changes.
fn set(tasks: &mut OrdSet<TaskId>, id: TaskId, is_member: bool) {
    if is_member && !tasks.contains(&id) {
        tasks.insert(id);
    } else if !is_member && tasks.contains(&id) {
        tasks.remove(&id);
    }
}

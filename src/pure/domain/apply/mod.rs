//! Folds events into the state. It decides nothing: whatever an event says has happened.

mod review;
mod stage;
mod task;
mod versions;
mod worktree;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;

use super::{
    AgentName, Ask, AskId, BranchName, Caps, Closure, Completion, Concern, Decision, End, Event, Finding, Isolation,
    Outcome, Parking, Plan, Proposal, PullState, Recipient, Record, Scope, State, Subject, Task, TaskId,
};

/// What a task adds to the counts of progress.
#[derive(PartialEq)]
struct Share {
    agent: AgentName,
    end: Option<End>,
}

impl Share {
    fn of(task: &Task) -> Share {
        Share { agent: task.agent.clone(), end: task.end() }
    }
}

impl State {
    /// Whether the task and ask that an event names exist, which in a sound journal they always do.
    pub fn can_apply(&self, event: &Event) -> bool {
        match event {
            Event::Queued { task, .. } => *task == self.next_task(),
            Event::Asked { ask, .. } if ask.index() != self.asks.len() => false,
            Event::Configured { tasks, .. } => tasks.iter().all(|task| self.find_task(*task).is_ok()),
            Event::Decided { ask, .. } | Event::Withdrawn { ask, .. } | Event::Revised { ask, .. }
                if self.find_ask(*ask).is_err() =>
            {
                false
            }
            _ => event.task().is_none_or(|task| self.find_task(task).is_ok()),
        }
    }

    pub fn apply(&mut self, record: &Record) {
        self.events += 1;
        let touched = record.event.task();
        let old_share = touched.and_then(|id| self.find_task(id).ok()).map(|task| Share::of(task));
        self.track_versions(&record.event);
        self.apply_to_project(record);

        let Some(id) = touched else { return };
        if matches!(record.event, Event::Ended { .. }) {
            self.rules.retain(|rule| rule.task != Some(id));
            self.endings.push_back(id);
        }

        let task = self.tasks.get_mut(id.index());
        task.events = *task.events.start()..=self.events;
        let old_queue = task.queued_for().cloned();
        task.apply(record);
        let new_queue = task.queued_for().cloned();
        let new_share = Share::of(task);
        let is_active = !task.has_ended() || task.turn.is_some() || task.is_being_put_away();

        if matches!(record.event, Event::PullRequestChanged { .. }) {
            if task.pull_state() == Some(PullState::Open) {
                self.watched.insert(id);
            } else {
                self.watched.remove(&id);
            }
        }
        if old_queue != new_queue {
            self.requeue(id, old_queue, new_queue);
        }
        if is_active != self.active.contains(&id) {
            if is_active {
                self.active.insert(id);
            } else {
                self.active.remove(&id);
            }
        }
        if old_share.as_ref() != Some(&new_share) {
            if let Some(old_share) = old_share {
                self.count_progress(old_share, -1);
            }
            self.count_progress(new_share, 1);
        }
    }

    /// Whatever an event changes beyond the task that it names.
    fn apply_to_project(&mut self, Record { at, actor, event }: &Record) {
        match event {
            Event::Configured { settings, project_file, tasks } => {
                let retiring = self.settings.agents.iter().map(|(name, agent)| (name.clone(), Arc::new(agent.clone())));
                self.profiles.extend(retiring);
                self.settings = settings.clone();
                self.project_file = project_file.clone();
                self.settings_by_file.insert(project_file.clone(), settings.clone());
                for task in tasks {
                    self.task_mut(*task).project_file = project_file.clone();
                }
            }
            Event::Reconfigured { settings, project_file } => {
                self.settings_by_file.insert(project_file.clone(), settings.clone());
            }
            Event::Relocated { from, to } => self.relocate(from, to),
            Event::Held => {
                self.held = true;
                for task in self.active.clone() {
                    let stage = &mut self.task_mut(task).stage;
                    *stage = std::mem::take(stage).after(actor, event);
                }
            }
            Event::Released => self.held = false,
            Event::RuleAdded { rule } => self.rules.push_back(rule.clone()),
            Event::RuleRevoked { rule } => self.rules.retain(|other| other != rule),
            Event::AccountChanged { agent, account } => {
                self.accounts.insert(agent.clone(), account.clone());
            }
            Event::Parked { agent, cause, until, evidence } => {
                let strikes = self.strikes(agent, *cause) + 1;
                let parking = Parking { cause: *cause, until: Some(*until), strikes, evidence: evidence.clone() };
                self.parked.insert(agent.clone(), parking);
            }
            Event::Unparked { agent } if let Some(parking) = self.parked.get_mut(agent) => parking.until = None,
            Event::Planned { plan, name, branch, start } => {
                let new = Plan {
                    name: name.clone(),
                    branch: branch.clone(),
                    start: start.clone(),
                    steps: Vec::new(),
                    base: None,
                    last_done: None,
                    closing: false,
                };
                self.plans.insert(*plan, Arc::new(new));
            }
            Event::Queued { task, spec } => {
                let project_file = match spec.parent() {
                    Some(parent) => &self.task(parent).project_file,
                    None => &self.project_file,
                };
                self.tasks.set(task.index(), Task::new(*task, spec.clone(), project_file.clone(), *at, self.events));
                if let Some(undone) = self.task(*task).undoes() {
                    self.task_mut(undone).reverts.push(*task);
                }

                // The defaults hold until a file says otherwise, and a task keeps those as it would any others.
                self.settings_by_file.entry(self.project_file.clone()).or_insert_with(|| self.settings.clone());

                self.edit_plan(*task, |plan| plan.steps.push(*task));
                if let Some(parent) = spec.parent() {
                    let parent = self.task_mut(parent);
                    parent.children.push(*task);
                    parent.refusals = 0;
                }
            }
            Event::Assigned { task, agent, .. } if *agent != self.task(*task).agent => {
                let ceiling = self.agent(agent).permissions;
                let spec = Arc::make_mut(&mut self.task_mut(*task).spec);
                spec.permissions = spec.permissions.min(ceiling);
            }
            Event::FellBack { task, agent } => {
                let ceiling = self.agent(agent).permissions;
                let owns = self.owns(self.task(*task));
                let spec = Arc::make_mut(&mut self.task_mut(*task).spec);
                spec.permissions = spec.permissions.min(ceiling);
                spec.inherited_owns = owns;
            }
            Event::PlanClosing { task } => {
                let steps = self.task(*task).plan().into_iter().flat_map(|plan| &self.plans[&plan].steps);
                let done = steps.map(|step| self.task(*step)).filter(|step| step.end() == Some(End::Done));
                let warnings = done.flat_map(|step| step.warnings()).collect();
                self.task_mut(*task).carried_warnings = warnings;
                self.edit_plan(*task, |plan| plan.closing = true);
            }
            Event::Prepared { task, workspace } if let Isolation::Shared { base, .. } = &workspace.isolation => {
                self.edit_plan(*task, |plan| plan.base = plan.base.take().or(base.clone()))
            }
            Event::Checkpointed { task, checkpoint: Some(checkpoint) } => {
                let host = self.host(self.task(*task)).id;
                if let Some(worktree) = self.task_mut(host).worktree_mut() {
                    worktree.checkpoint = Some(checkpoint.clone());
                }
            }
            Event::Ended { task, end: End::Done, .. } => {
                if let Some(parent) = self.task(*task).awaited_by() {
                    let warnings = self.task(*task).warnings();
                    self.task_mut(parent).carried_warnings.extend(warnings);
                }
                self.edit_plan(*task, |plan| plan.last_done = Some(*task));
            }
            Event::Landed { task, merge, .. } if !merge.conflicted.is_empty() => {
                if let Some(parent) = self.task(*task).awaited_by()
                    && let Some(workspace) = &mut self.task_mut(parent).workspace
                {
                    workspace.conflicted.extend(merge.conflicted.clone());
                }
            }
            Event::Inspected { task, evidence } if evidence.findings.iter().any(Finding::is_hook_notice) => {
                self.hook_notice = Some(*task);
            }
            Event::Mailed { to, mail } => {
                self.mails = mail.id.0;
                if let Some(ask) = mail.ask {
                    self.ask_mut(ask).reached = Some(false);
                }
                if let Recipient::Agent(agent) = to {
                    self.boxes.entry(agent.clone()).or_default().push(mail.clone());
                }
            }
            Event::Passed { task: None, agent, .. } => {
                self.boxes.remove(agent);
            }
            Event::TurnStarted { task, .. } => {
                let notes = self.boxes.remove(&self.task(*task).agent.clone()).unwrap_or_default();
                self.task_mut(*task).mail.extend(notes);
            }
            Event::Heard { task } => self.mark_reached(*task, true),
            Event::TurnEnded { task, outcome, .. } => {
                let completed = *outcome == Outcome::Completed;
                self.mark_reached(*task, completed);

                let agent = self.task(*task).agent.clone();
                let ends_parking = completed && !self.parked.is_empty() && self.parking_of(&agent).is_none();
                if ends_parking {
                    self.parked.remove(&self.account_of(&agent));
                }
            }
            Event::Asked { ask, task, subject } => self.open_ask(*ask, *task, subject, *at),
            Event::Decided { ask, decision, .. } => self.close_ask(*ask, Closure::Decided(decision.clone()), *at),
            Event::Withdrawn { ask, reason, .. } => self.close_ask(*ask, Closure::Withdrawn(reason.clone()), *at),
            Event::Revised { ask, text, .. } => {
                self.ask_mut(*ask).subject = Subject::Proposal(Proposal { text: text.clone(), is_edited: true });
            }
            Event::Charged { task, day, usage, .. } => {
                let agent = self.task(*task).agent.clone();
                *self.days.entry(*day).or_default().entry(agent).or_default() += *usage;
            }
            Event::Credited { day, scope, amounts, .. } => match scope {
                Scope::Task(task) => add(&mut self.task_mut(*task).granted, amounts),
                Scope::Agent(agent) => add(self.credits.entry((*day, Some(agent.clone()))).or_default(), amounts),
                Scope::Project => add(self.credits.entry((*day, None)).or_default(), amounts),
            },
            _ => {}
        }
    }

    fn requeue(&mut self, task: TaskId, old: Option<BranchName>, new: Option<BranchName>) {
        if let Some(old) = old {
            self.queues[&old].retain(|other| *other != task);
            if self.queues[&old].is_empty() {
                self.queues.remove(&old);
            }
        }
        if let Some(new) = new {
            self.queues.entry(new).or_default().push(task);
        }
    }

    fn relocate(&mut self, from: &Path, to: &Path) {
        let follow = |path: &mut PathBuf| {
            if let Ok(rest) = path.strip_prefix(from) {
                *path = to.components().chain(rest.components()).collect();
            }
        };
        for index in 0..self.tasks.len() {
            let task = self.tasks.get_mut(index);
            follow(&mut Arc::make_mut(&mut task.spec).place.dir);
            if let Some(workspace) = task.workspace.as_mut().filter(|workspace| workspace.is_local()) {
                follow(&mut workspace.dir);
            }
        }
    }

    fn task_mut(&mut self, id: TaskId) -> &mut Task {
        self.tasks.get_mut(id.index())
    }

    fn ask_mut(&mut self, id: AskId) -> &mut Ask {
        self.asks.get_mut(id.index())
    }

    fn edit_plan(&mut self, step: TaskId, edit: impl FnOnce(&mut Plan)) {
        if let Some(plan) = self.task(step).plan().and_then(|plan| self.plans.get_mut(&plan)) {
            edit(Arc::make_mut(plan));
        }
    }

    /// Marks the asks whose decisions the running turn carries.
    fn mark_reached(&mut self, task: TaskId, reached: bool) {
        let mail = self.task(task).turn.iter().flat_map(|turn| &turn.mail);
        let asks: Vec<_> = mail.filter_map(|mail| mail.ask).collect();
        for ask in asks {
            self.ask_mut(ask).reached = Some(reached);
        }
    }

    fn open_ask(&mut self, id: AskId, task: TaskId, subject: &Subject, raised: Timestamp) {
        let Task { turn, turns, .. } = &**self.task(task);
        let is_in_reply = matches!(subject, Subject::Signal(_)) || !subject.questions().is_empty();
        let preface = match turn {
            Some(turn) if is_in_reply => turn.preface.clone(),
            _ => Arc::default(),
        };

        let ask =
            Ask { id, task, turn: *turns, raised, subject: subject.clone(), preface, closure: None, reached: None };
        self.asks.set(id.index(), ask);
        self.open.insert(id);
    }

    fn close_ask(&mut self, id: AskId, closure: Closure, at: Timestamp) {
        self.open.remove(&id);
        let ask = self.ask_mut(id);
        ask.closure = Some(closure.clone());
        ask.preface = Arc::default();
        let task = ask.task;
        let is_problem = ask.subject.problem().is_some();

        if ask.subject == Subject::Review
            && let Closure::Decided(decision) = closure
        {
            let task = self.task_mut(task);
            task.review.judged(&decision, task.evidence().and_then(|evidence| evidence.span.clone()));
            if matches!(decision, Decision::Reject(_)) {
                task.carried_warnings.retain(|warning| warning.about != Concern::Overtaken);
            }
        }

        self.task_mut(task).asks.retain(|open| *open != id);
        let waits_for_human = self.asks_of(self.task(task)).any(|ask| ask.subject.is_live());
        let task = self.task_mut(task);
        if is_problem {
            task.refusals = 0;
        }
        if !waits_for_human
            && let Some(turn) = &mut task.turn
            && !turn.is_launching
        {
            turn.metered.get_or_insert(at);
        }
    }

    fn count_progress(&mut self, Share { agent, end }: Share, step: isize) {
        let Completion { done, total } = self.progress.entry(agent).or_default();
        if end == Some(End::Done) {
            *done = done.saturating_add_signed(step);
        }
        if !matches!(end, Some(End::Cancelled | End::Skipped)) {
            *total = total.saturating_add_signed(step);
        }
    }
}

fn add(caps: &mut Caps, amounts: &Caps) {
    for (measure, amount) in amounts {
        *caps.entry(*measure).or_default() += amount;
    }
}

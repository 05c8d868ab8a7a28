//! Everything that is true of a project, and the plain questions about it.
//!
//! The collections are persistent, so a copy costs nothing: rules work on one, and jobs are handed one.

use std::sync::{Arc, LazyLock};

use imbl::{OrdMap, OrdSet, Vector};
use indexmap::IndexSet;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use super::account::{Account, Parking};
use super::ask::Ask;
use super::budget::Credits;
use super::budget::usage::Usage;
use super::id::{AskId, TaskId};
use super::mail::Mail;
use super::mail::extras::Extras;
use super::name::{AgentName, BranchName};
use super::permission::Rule;
use super::project::Settings;
use super::project::agent::{Agent, Harness};
use super::project::plan::Plan;
use super::review::Correction;
use super::sandbox::Grant;
use super::table::{Archive, Table};
use super::target::RedTarget;
use super::task::Task;
use super::task::spec::Mode;
use super::task::stage::End;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct State {
    /// Those that a new task would get. Project-wide limits are always read here.
    pub settings: Arc<Settings>,
    /// The text of the project's settings file, and the settings under each text that it has had.
    pub project_file: Arc<str>,
    pub(super) settings_by_file: OrdMap<Arc<str>, Arc<Settings>>,
    /// Every agent ever configured, so that removing one strands none of its tasks.
    pub(super) profiles: OrdMap<AgentName, Arc<Agent>>,
    /// How many events it has taken, which is the last one's number in the journal.
    pub events: u64,
    /// `t1` is the first.
    pub(super) tasks: Table<Task>,
    pub(super) asks: Table<Ask>,
    /// Tasks that have not ended, or that still have a job.
    pub(super) active: OrdSet<TaskId>,
    /// Those of them that have a turn.
    pub(super) running: OrdSet<TaskId>,
    pub(super) open: OrdSet<AskId>,
    /// The tasks in the order in which they ended, each as often as it did.
    pub(super) endings: Vector<TaskId>,
    /// The accepted work for each branch, in the order of acceptance.
    pub(super) queues: OrdMap<BranchName, Vec<TaskId>>,
    /// The tasks whose pull requests are open.
    pub(super) watched: OrdSet<TaskId>,
    pub(super) red_targets: OrdMap<BranchName, RedTarget>,
    pub(super) mails: u32,
    /// Notes for agents that had no task to receive them.
    pub(super) boxes: OrdMap<AgentName, Vec<Mail>>,
    pub plans: OrdMap<TaskId, Arc<Plan>>,
    /// Each agent's tasks that are done, and all that count towards progress.
    pub progress: OrdMap<AgentName, Completion>,
    pub days: OrdMap<Date, OrdMap<AgentName, Usage>>,
    pub(super) credits: OrdMap<Date, Credits>,
    /// Both by account. A parking may also be of one model on an account.
    pub accounts: OrdMap<AgentName, Account>,
    pub parked: OrdMap<AgentName, Parking>,
    pub rules: Vector<Rule>,
    /// The latest, oldest first.
    pub(super) corrections: Vector<Correction>,
    /// What the human has said no to, and is not asked for again.
    #[serde(default)]
    pub(super) refused_grants: Vector<Grant>,
    /// The stop of everything is in force.
    pub held: bool,
}

impl State {
    /// A project in which nothing has happened yet.
    pub fn new(settings: Settings) -> State {
        State { settings: settings.into(), ..State::default() }
    }

    pub fn find_task(&self, id: TaskId) -> Result<&Arc<Task>, String> {
        let task = self.tasks.get(id.index());
        task.ok_or_else(|| format!("there is no task {id}; `bgsup ls` lists them"))
    }

    pub fn find_ask(&self, id: AskId) -> Result<&Arc<Ask>, String> {
        let ask = self.asks.get(id.index());
        ask.ok_or_else(|| format!("there is no ask {id}; `bgsup inbox` lists them"))
    }

    /// A task whose id came from the state itself.
    pub fn task(&self, id: TaskId) -> &Arc<Task> {
        self.tasks.get(id.index()).expect("the task exists")
    }

    pub fn ask(&self, id: AskId) -> &Arc<Ask> {
        self.asks.get(id.index()).expect("the ask exists")
    }

    pub(super) fn task_mut(&mut self, id: TaskId) -> &mut Task {
        self.tasks.get_mut(id.index())
    }

    pub(super) fn ask_mut(&mut self, id: AskId) -> &mut Ask {
        self.asks.get_mut(id.index())
    }

    pub(super) fn edit_plan(&mut self, step: TaskId, edit: impl FnOnce(&mut Plan)) {
        if let Some(plan) = self.task(step).plan().and_then(|plan| self.plans.get_mut(&plan)) {
            edit(Arc::make_mut(plan));
        }
    }

    /// All that there have ever been, which may mean reading each from the archive.
    pub fn tasks(&self) -> impl DoubleEndedIterator<Item = Arc<Task>> {
        self.tasks.iter()
    }

    pub fn stretches_of_tasks(&self, count: usize) -> impl Iterator<Item = impl Iterator<Item = Arc<Task>>> {
        self.tasks.stretches(count)
    }

    pub fn has_tasks(&self) -> bool {
        self.tasks.len() > 0
    }

    /// Lets go of the tasks that have ended and the asks that are closed.
    pub fn archive<S: Archive<Task> + Archive<Ask> + 'static>(&mut self, archive: &Arc<S>) {
        self.tasks.archive(archive.clone(), |task| !self.active.contains(&task.id));
        self.asks.archive(archive.clone(), |ask| ask.closure.is_some());
    }

    /// For a state that has been stored: gives it its archive back.
    pub fn read_from<S: Archive<Task> + Archive<Ask> + 'static>(&mut self, archive: &Arc<S>) {
        self.tasks.archive(archive.clone(), |_| false);
        self.asks.archive(archive.clone(), |_| false);
    }

    pub fn active(&self) -> impl Iterator<Item = &Arc<Task>> {
        self.active.iter().map(|id| self.task(*id))
    }

    pub fn running(&self) -> impl Iterator<Item = &Arc<Task>> {
        self.running.iter().map(|id| self.task(*id))
    }

    pub fn unfinished(&self) -> impl Iterator<Item = &Arc<Task>> {
        self.active().filter(|task| task.end().is_none())
    }

    /// The last so many tasks to have ended, the latest first.
    pub fn recently_ended(&self, count: usize) -> IndexSet<TaskId> {
        self.endings.iter().rev().take(count).copied().filter(|id| self.task(*id).has_ended()).collect()
    }

    pub fn open_asks(&self) -> impl Iterator<Item = &Arc<Ask>> {
        self.open.iter().map(|id| self.ask(*id))
    }

    pub fn asks_of<'a>(&'a self, task: &'a Task) -> impl Iterator<Item = &'a Arc<Ask>> {
        task.asks.iter().map(|id| self.ask(*id))
    }

    pub fn children<'a>(&'a self, task: &'a Task) -> impl Iterator<Item = &'a Arc<Task>> {
        let children = task.children.iter().map(|id| self.task(*id));
        children.filter(|child| child.spec.parent() == Some(task.id))
    }

    /// The task, its parent, and so on to the root.
    pub fn lineage<'a>(&'a self, task: &'a Task) -> impl Iterator<Item = &'a Task> {
        std::iter::successors(Some(task), |task| Some(self.task(task.spec.parent()?)))
    }

    /// The task whose directory `task` works in: itself, unless it is a blocking child.
    pub fn host<'a>(&'a self, task: &'a Task) -> &'a Task {
        self.lineage(task).find(|task| !task.blocks_parent()).unwrap_or(task)
    }

    /// The settings that hold for a task. One with a branch to go back to keeps them while the user is on another.
    pub fn settings_of(&self, task: &Task) -> &Settings {
        match self.settings_by_file.get(&task.project_file) {
            Some(own) if task.spec.place.start.is_some() => own,
            _ => &self.settings,
        }
    }

    /// The versions of the project's settings file that unfinished tasks go by.
    pub fn project_files(&self) -> IndexSet<Arc<str>> {
        self.unfinished().filter(|task| task.spec.place.start.is_some()).map(|task| task.project_file.clone()).collect()
    }

    pub fn agent_of(&self, task: &Task) -> &Agent {
        self.settings_of(task).agents.get(&task.agent).unwrap_or_else(|| self.agent(&task.agent))
    }

    /// The profile behind an agent's name. `any` is an outside agent with no settings.
    pub fn agent(&self, name: &str) -> &Agent {
        static ANY: LazyLock<Agent> = LazyLock::new(Agent::default);
        let retired = || self.profiles.get(name).map(Arc::as_ref);
        self.settings.agents.get(name).or_else(retired).unwrap_or(&ANY)
    }

    pub fn is_outside(&self, task: &Task) -> bool {
        self.agent_of(task).is_outside()
    }

    /// The model to ask for. One chosen for a task does not follow it to another agent.
    pub fn model<'a>(&'a self, task: &'a Task) -> Option<&'a str> {
        let chosen = if task.agent == task.spec.agent { task.spec.model.as_deref() } else { None };
        chosen.or(self.agent_of(task).model.as_deref())
    }

    /// The human's own conversation, if the task's first turn is to go on in a fork of it.
    ///
    /// Codex's fork would go on working in the human's checkout, and gemini has none.
    pub fn conversation_to_fork<'a>(&self, task: &'a Task) -> Option<&'a str> {
        let (adopted, agent) = (task.spec.adopted.as_ref().filter(|_| task.turns == 0)?, self.agent_of(task));
        let can_fork = &*adopted.cli == "claude" && agent.harness == Harness::Claude;
        (can_fork && !agent.has_launcher()).then_some(&adopted.id)
    }

    /// The plan whose one review this task carries.
    pub fn closed_plan(&self, task: &Task) -> Option<&Plan> {
        if !task.closes_plan {
            return None;
        }
        Some(&self.plans[&task.plan()?])
    }

    /// The plan's other steps, if this task carries its review.
    pub fn covered_steps<'a>(&'a self, task: &'a Task) -> impl Iterator<Item = &'a Task> {
        let steps = self.closed_plan(task).into_iter().flat_map(|plan| &plan.steps);
        steps.filter(|step| **step != task.id).map(|step| &**self.task(*step))
    }

    /// The tasks whose work a report is held to: the finished steps that its review covers, then the task itself.
    pub fn under_review<'a>(&'a self, task: &'a Task) -> impl Iterator<Item = &'a Task> {
        self.covered_steps(task).filter(|step| step.end() == Some(End::Done)).chain([task])
    }

    /// The project's checks, then the task's.
    pub fn checks<'a>(&'a self, task: &'a Task) -> Vec<&'a str> {
        if task.spec.mode == Mode::Question {
            return Vec::new();
        }
        let all =
            self.settings_of(task).checks.iter().chain(self.under_review(task).flat_map(|task| &task.spec.checks));
        all.map(String::as_str).collect::<IndexSet<_>>().into_iter().collect()
    }

    /// Whether the task was given this check to pass, so that a failure of its target is no excuse.
    pub fn is_own_check(&self, task: &Task, check: &str) -> bool {
        self.under_review(task).any(|task| task.spec.checks.iter().any(|own| own == check))
    }

    /// Every list of paths that a change must lie inside.
    pub fn owns(&self, task: &Task) -> Vec<Vec<String>> {
        let layers = task.spec.inherited_owns.iter().chain([&self.agent_of(task).owns]);
        let mut layers: Vec<_> = layers.filter(|paths| !paths.is_empty()).cloned().collect();
        layers.dedup();
        layers
    }

    pub fn mailbox(&self, agent: &str) -> &[Mail] {
        self.boxes.get(agent).map_or(&[], Vec::as_slice)
    }

    /// What the task's next turn is told. A woken turn gets notes only: decisions wait to arrive together.
    pub fn mail_for(&self, task: &Task, woken: bool) -> Vec<Mail> {
        let own = task.mail.iter().filter(|mail| !woken || mail.message.is_for_woken_turn());
        own.chain(self.mailbox(&task.agent)).cloned().collect()
    }

    /// What goes with that turn's prompt. A new conversation gets the task's files again, but its command has been run.
    pub fn extras_for(&self, task: &Task, woken: bool) -> Vec<Extras> {
        let mut all = Vec::new();
        if !task.remembers(self.agent_of(task)) {
            let is_first_conversation = task.conversation.history.is_empty() && !task.conversation.is_briefed;
            let command = if is_first_conversation { task.spec.extras.command.clone() } else { None };
            all.push(Extras { command, ..task.spec.extras.clone() });
        }
        all.extend(self.mail_for(task, woken).into_iter().map(|mail| mail.extras));
        all
    }

    pub fn completion(&self) -> Completion {
        self.progress.values().copied().sum()
    }

    pub fn next_task(&self) -> TaskId {
        super::id::Id(self.tasks.len() as u32 + 1)
    }
}

/// Tasks that are done, and all that count: cancelled and skipped ones do not.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Completion {
    pub done: usize,
    pub total: usize,
}

impl Completion {
    /// None of none is 0%.
    pub fn percent(self) -> usize {
        (self.done * 100 + self.total / 2).checked_div(self.total).unwrap_or(0)
    }
}

impl std::iter::Sum for Completion {
    fn sum<I: Iterator<Item = Completion>>(parts: I) -> Completion {
        parts.fold(Completion::default(), |sum, part| Completion {
            done: sum.done + part.done,
            total: sum.total + part.total,
        })
    }
}

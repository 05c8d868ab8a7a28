//! Tasks, agents and the inbox at a glance.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{AskView, Viewer, Waits};
use crate::domain::{
    AgentName, Balance, BranchName, CheckSlot, CommitId, Harness, Job, Origin, Permissions, Scope, Spec, Step, Task,
    TaskId, TaskState, Usage,
};
use crate::signal::Priority;
use crate::text;

/// How many of the newest tasks stay on the board after they have finished.
const RECENT: usize = 50;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Board {
    pub project: String,
    /// As a tree: each task is followed by those under it.
    pub tasks: Vec<TaskView>,
    pub inbox: Vec<AskView>,
    pub agents: Vec<AgentView>,
    pub progress: (usize, usize),
    pub today: Usage,
    pub balances: Vec<Balance>,
    pub held: bool,
    pub notices: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TaskView {
    pub id: TaskId,
    pub title: String,
    pub agent: AgentName,
    pub state: TaskState,
    pub parent: Option<TaskId>,
    pub depth: usize,
    pub plan: Option<PlanView>,
    pub priority: Priority,
    pub dir: PathBuf,
    /// It works in `dir` as that is, or will, with no worktree of its own.
    pub is_in_place: bool,
    pub branch: Option<BranchName>,
    pub target: Option<BranchName>,
    /// The commit that has its work on the target.
    pub commit: Option<CommitId>,
    pub turns: u32,
    pub usage: Usage,
    pub since: Timestamp,
    pub progress: Option<u8>,
    /// Why it is in its state, or the agent's own word on its progress.
    pub status: String,
    pub alert: Option<String>,
    /// It, or a task that it waits for, needs the human or is paused.
    pub stuck: bool,
    /// Its turn has been told to stop, and has not yet.
    pub is_stopping: bool,
    /// What the daemon is doing for it, or is about to.
    pub job: Option<Job>,
    /// Its work is accepted, and on its way without anybody's help.
    pub is_landing: bool,
    /// Decisions and messages that have not reached the agent.
    pub undelivered: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PlanView {
    pub id: TaskId,
    pub name: String,
    pub step: String,
    pub ended: usize,
    pub steps: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AgentView {
    pub name: AgentName,
    pub harness: Harness,
    pub model: Option<String>,
    pub role: String,
    pub permissions: Permissions,
    pub running: usize,
    pub online: bool,
    pub parked_until: Option<Timestamp>,
    pub today: Usage,
    pub balances: Vec<Balance>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TaskDetail {
    pub view: TaskView,
    pub spec: Spec,
    pub model: Option<String>,
    pub conversation: Option<String>,
    pub profile: crate::domain::Agent,
    pub remarks: Vec<String>,
    pub balances: Vec<Balance>,
    pub report: Option<crate::signal::Signal>,
    pub vote: Option<String>,
    /// Open and closed, oldest first.
    pub asks: Vec<AskView>,
}

impl Viewer<'_> {
    pub fn board(&self) -> Board {
        let state = self.state;
        let waits = Waits::new(state, self.now);
        let mut shown: BTreeSet<_> =
            state.active().chain(state.tasks().rev().take(RECENT)).map(|task| task.id).collect();
        let plans: BTreeSet<_> = state.active().filter_map(|task| task.plan()).collect();
        shown.extend(plans.iter().flat_map(|plan| &state.plans[plan].steps));
        let mut paths: BTreeSet<Vec<TaskId>> = BTreeSet::new();
        for id in shown {
            let mut path: Vec<_> = state.lineage(state.task(id)).map(|task| task.id).collect();
            path.reverse();
            paths.extend((1..=path.len()).map(|length| path[..length].to_vec()));
        }
        Board {
            project: self.conditions.name.clone(),
            tasks: self.task_views(paths.iter().filter_map(|path| path.last().copied()), &waits),
            inbox: self.inbox(&waits),
            agents: self.agents(),
            progress: state.total_progress(),
            today: state.spent_today(None, self.now),
            balances: state.balances(&Scope::Project, self.now),
            held: state.held,
            notices: self.notices(),
        }
    }

    /// By priority, then by how many tasks an answer unblocks, then by age.
    pub fn inbox(&self, waits: &Waits) -> Vec<AskView> {
        let mut asks: Vec<_> = self.state.open_asks().collect();
        asks.sort_by_cached_key(|ask| {
            (self.state.task(ask.task).spec.priority, Reverse(waits.behind(ask.task)), ask.id)
        });
        asks.into_iter().map(|ask| self.ask(ask)).collect()
    }

    pub fn notices(&self) -> Vec<String> {
        let conditions = self.conditions;
        let waiting = conditions.lacks_environment
            && self
                .state
                .active()
                .any(|task| self.state.next_job(task, self.now).is_some_and(Job::runs_users_commands));
        let notices = [
            conditions.journal_fault.as_ref().map(|fault| format!("The journal cannot be written, so all turns were stopped: {fault}")),
            self.state.held.then(|| "Everything is stopped: release it with R, or `bgsup resume --all`.".into()),
            waiting.then(|| "The daemon restarted and has no environment: nothing starts until you open `bgsup` or run `bgsup wait`.".into()),
            conditions.config_fault.as_ref().map(|fault| format!("New tasks are refused: {fault}")),
        ];
        notices.into_iter().flatten().collect()
    }

    pub fn agents(&self) -> Vec<AgentView> {
        let view = |(name, agent): (&AgentName, &crate::domain::Agent)| {
            let running = self.state.active().filter(|task| task.agent == *name && task.turn.is_some()).count();
            AgentView {
                name: name.clone(),
                harness: agent.harness,
                model: agent.model.clone(),
                role: agent.role().into(),
                permissions: agent.permissions,
                running,
                online: running > 0 || self.conditions.connected.contains(name),
                parked_until: self.state.parked_until(name),
                today: self.state.spent_today(Some(name), self.now),
                balances: self.state.balances(&Scope::Agent(name.clone()), self.now),
            }
        };
        self.state.settings.agents.iter().map(view).collect()
    }

    pub fn task_views(&self, ids: impl Iterator<Item = TaskId>, waits: &Waits) -> Vec<TaskView> {
        let mut ended = std::collections::HashMap::new();
        let mut view = |task: &Task| {
            let plan = if let Origin::Step { plan: id, name: step, .. } = &task.spec.origin {
                let plan = &self.state.plans[id];
                let count =
                    || plan.steps.iter().map(|step| self.state.task(*step)).filter(|step| step.has_ended()).count();
                Some(PlanView {
                    id: *id,
                    name: plan.name.clone(),
                    step: step.clone(),
                    ended: *ended.entry(*id).or_insert_with(count),
                    steps: plan.steps.len(),
                })
            } else {
                None
            };
            self.task(task, plan, waits)
        };
        ids.map(|id| view(self.state.task(id))).collect()
    }

    fn task(&self, task: &Task, plan: Option<PlanView>, waits: &Waits) -> TaskView {
        let state = self.state;
        let job = state.next_job(task, self.now);
        let low =
            task.end().is_none().then(|| state.balances_of(task, self.now).into_iter().find(Balance::is_low)).flatten();
        let in_flight = task.turn.iter().filter(|turn| !turn.heard).flat_map(|turn| &turn.mail);
        let is_decision = |mail: &&crate::domain::Mail| {
            mail.ask.is_some_and(|ask| state.ask(ask).reached == Some(false))
                || matches!(*mail.message, crate::domain::Message::Human { .. })
        };
        TaskView {
            id: task.id,
            title: task.spec.title.clone(),
            agent: task.agent.clone(),
            state: state.state_of(task),
            parent: task.spec.parent(),
            depth: state.lineage(task).count() - 1,
            plan,
            priority: task.spec.priority,
            dir: task.workspace.as_ref().map_or(&task.spec.place.dir, |workspace| &workspace.dir).clone(),
            is_in_place: !task.spec.place.worktree,
            branch: task.worktree().map(|worktree| worktree.branch.clone()),
            target: task.target().or(task.spec.place.start.as_ref().and_then(|start| start.branch.as_ref())).cloned(),
            commit: task.merged().cloned(),
            turns: task.turns,
            usage: task.usage,
            since: task.since,
            progress: task.progress.as_ref().filter(|_| task.end().is_none()).map(|(percent, _)| *percent),
            status: self.status(task, job),
            alert: low.map(|balance| format!("{}% used: {balance}", balance.percent())),
            stuck: waits.is_stuck(task.id),
            is_stopping: task.turn.as_ref().is_some_and(|turn| turn.halting),
            job,
            is_landing: state.can_go_on_landing(task)
                && state.next_job(state.ahead_of(task).unwrap_or(task), self.now).is_some(),
            undelivered: task
                .mail
                .iter()
                .chain(in_flight)
                .filter(|mail| task.end().is_none() && is_decision(mail))
                .count(),
        }
    }

    fn status(&self, task: &Task, job: Option<Job>) -> String {
        let state = self.state;
        let others: Vec<_> = state.unmet(task).chain(state.awaited(task)).map(|other| other.id).take(6).collect();
        match (state.state_of(task), job) {
            (TaskState::Done, _) if task.worktree().is_none() => String::new(),
            (over, _) if over.is_finished() => {
                let fate = task.workspace.as_ref().and_then(|workspace| workspace.fate());
                task.remarks.last().cloned().into_iter().chain(fate).collect::<Vec<_>>().join(" ")
            }
            (TaskState::Running, _) if task.asks.is_empty() => {
                task.progress.as_ref().map(|(_, note)| note.clone()).unwrap_or_default()
            }
            (TaskState::Running | TaskState::Waiting | TaskState::InReview, _) => {
                let asks = state.asks_of(task).map(|ask| format!("{} {}", ask.subject.label(), ask.id));
                format!("needs you: {}", text::list(asks))
            }
            (TaskState::Blocked, _) => format!("waits for {}", text::list(others)),
            (_, Some(job)) if job.runs_users_commands() && self.conditions.lacks_environment => {
                "waits for `bgsup` or `bgsup wait` to be run".into()
            }
            (_, Some(Job::Inspect)) => self.check_status(task),
            (_, Some(Job::Land)) => "being merged".into(),
            (_, Some(Job::Tidy)) if matches!(task.step(), Some(Step::Landed(_))) => {
                "merged; its worktree is being removed".into()
            }
            (_, Some(Job::Prepare)) if task.worktree().is_some() => "its worktree is being prepared".into(),
            (TaskState::Delivered, None) if task.landing().is_some() => match state.ahead_of(task) {
                Some(head) if task.awaited_by().is_none() => format!("waits to be merged after {}", head.id),
                _ => "waits to be merged".into(),
            },
            (TaskState::Delivered, None) => task.vote().map(super::card::tally).unwrap_or_default(),
            (TaskState::Queued, None) => match state.gate(task, self.now) {
                Some(crate::domain::Gate::RateLimit(agent)) => format!("{agent} is rate limited"),
                Some(crate::domain::Gate::Budget(scope, _)) => format!("at the cap for {scope}"),
                None if state.is_outside(task) && task.holder.is_none() => "waits to be claimed".into(),
                None => String::new(),
            },
            _ => String::new(),
        }
    }

    fn check_status(&self, task: &Task) -> String {
        let again = if task.evidence().is_some() { " again" } else { "" };
        match self.conditions.checks.get(&task.id) {
            Some(CheckSlot::Held(Some(command))) => format!("being checked{again}: {}", text::one_line(command, 100)),
            Some(CheckSlot::Wanted) => format!("waits to be checked{again}"),
            Some(CheckSlot::Held(None)) | None => format!("being checked{again}"),
        }
    }

    pub fn detail(&self, task: &Task) -> TaskDetail {
        let state = self.state;
        TaskDetail {
            view: self.task_views([task.id].into_iter(), &Waits::new(state, self.now)).remove(0),
            spec: (*task.spec).clone(),
            model: state.model(task).map(String::from),
            conversation: task.conversation.clone(),
            profile: state.agent_of(task).clone(),
            remarks: task
                .remarks
                .iter()
                .cloned()
                .chain(task.workspace.as_ref().and_then(|space| space.fate()))
                .collect(),
            balances: state.balances_of(task, self.now),
            report: task.report().cloned(),
            vote: task.vote().map(super::card::ballots),
            asks: state.asks().filter(|ask| ask.task == task.id).map(|ask| self.ask(ask)).collect(),
        }
    }
}

impl TaskView {
    /// A running task of which only a recording is known.
    pub fn recorded(id: TaskId, title: String, agent: AgentName, since: Timestamp) -> TaskView {
        TaskView {
            id,
            title,
            agent,
            since,
            state: TaskState::Running,
            parent: None,
            depth: 0,
            plan: None,
            priority: Priority::default(),
            dir: PathBuf::new(),
            is_in_place: false,
            branch: None,
            target: None,
            commit: None,
            turns: 0,
            usage: Usage::default(),
            progress: None,
            status: String::new(),
            alert: None,
            stuck: false,
            is_stopping: false,
            job: None,
            is_landing: false,
            undelivered: 0,
        }
    }

    /// Its state and the reason, on one line.
    pub fn standing(&self) -> String {
        let (id, state) = (self.id, self.state.to_string().replace('_', " "));
        if self.status.is_empty() { format!("{id}: {state}") } else { format!("{id}: {state} · {}", self.status) }
    }

    /// The cost if any of it is known, else the tokens.
    pub fn spent(&self) -> String {
        let tokens = (self.usage.input + self.usage.output > 0).then(|| self.usage.show_tokens());
        self.usage.show_cost().or(tokens).unwrap_or_default()
    }
}

impl Board {
    /// Done over total as a whole percentage. None of none is 0%.
    pub fn percent((done, total): (usize, usize)) -> usize {
        (done * 100 + total / 2).checked_div(total).unwrap_or(0)
    }
}

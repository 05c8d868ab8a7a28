//! Tasks, agents and the inbox at a glance.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{AskView, TaskView, Viewer, Waits, WindowView};
use crate::pure::domain::{Agent, AgentName, Ask, Balance, Cause, Job, Permissions, Scope, Task, TaskId, Usage};

/// How many of the tasks that ended last stay on the board.
const RECENT: usize = 50;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Board {
    pub project: String,
    /// As trees, each task followed by those under it: first the live ones, then the others from the last to end.
    pub tasks: Vec<TaskView>,
    pub inbox: Vec<AskView>,
    pub agents: Vec<AgentView>,
    pub today: Usage,
    pub balances: Vec<Balance>,
    pub windows: Vec<WindowView>,
    pub has_list_prices: bool,
    pub held: bool,
    /// Something can happen, or needs the human, without a new task.
    pub is_awake: bool,
    pub notices: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AgentView {
    pub name: AgentName,
    pub harness: String,
    pub model: Option<String>,
    pub role: String,
    pub permissions: Permissions,
    pub running: usize,
    pub online: bool,
    /// Why its account turns work away, and until when.
    pub parked: Option<(Cause, Timestamp)>,
    pub today: Usage,
    pub balances: Vec<Balance>,
}

impl Viewer<'_> {
    pub fn board(&self) -> Board {
        let state = self.state;
        let waits = self.waits();
        Board {
            project: self.conditions.name.clone(),
            tasks: self.board_tasks(&waits),
            inbox: self.inbox(&waits),
            agents: self.agents(),
            today: state.spent_today(None, self.now),
            balances: state.balances(&Scope::Project, self.now),
            windows: self.windows(),
            has_list_prices: state.has_list_prices(),
            held: state.held,
            is_awake: state.is_awake(),
            notices: self.notices(),
        }
    }

    pub fn waits(&self) -> Waits {
        Waits::new(self.state, &self.conditions.held, self.now)
    }

    fn board_tasks(&self, waits: &Waits) -> Vec<TaskView> {
        let state = self.state;
        let mut shown: BTreeSet<_> = state.active().map(|task| task.id).chain(state.recently_ended(RECENT)).collect();
        shown.extend(state.watched().map(|task| task.id));
        let plans: BTreeSet<_> = state.active().filter_map(|task| task.plan()).collect();
        shown.extend(plans.iter().flat_map(|plan| &state.plans[plan].steps));

        // Each task is known by its path from the root, which sorts it into its tree. Steps and attempts stay together.
        let mut groups: BTreeMap<TaskId, BTreeSet<Vec<TaskId>>> = BTreeMap::new();
        for id in shown {
            let mut path: Vec<_> = state.ancestry(state.task(id)).map(|task| task.id).collect();
            path.reverse();
            let root = state.task(path[0]);
            let group =
                groups.entry(root.plan().or(root.spec.attempts.first().copied()).unwrap_or(root.id)).or_default();
            group.extend((1..=path.len()).map(|length| path[..length].to_vec()));
        }

        let views = |paths: BTreeSet<Vec<TaskId>>| {
            self.task_views(paths.iter().filter_map(|path| Some(state.task(*path.last()?).clone())), waits)
        };
        let (mut history, live): (Vec<_>, Vec<_>) =
            groups.into_values().map(views).partition(|group| group.iter().all(TaskView::is_over));
        history.sort_by_key(|group| Reverse(group.iter().map(|task| task.since).max()));
        let history = history.into_iter().flatten().map(|task| TaskView { is_history: true, ..task });
        live.into_iter().flatten().chain(history).collect()
    }

    /// By urgency, and then by age.
    pub fn inbox(&self, waits: &Waits) -> Vec<AskView> {
        let view = |ask: &Ask| {
            let mut view = self.ask(ask);
            view.rank(view.urgency.priority, waits.behind(ask.task));
            view
        };
        let mut asks: Vec<_> = self.state.open_asks().map(|ask| view(ask)).collect();
        asks.sort_by_key(|ask| (ask.urgency, ask.id));
        asks
    }

    pub fn notices(&self) -> Vec<String> {
        let conditions = self.conditions;
        let is_held_up = |job: Job| job.runs_users_commands() && !job.is_spare();
        let needs_environment = |task: &Task| self.state.next_job(task, self.now).is_some_and(is_held_up);

        let mut notices = Vec::new();
        if let Some(fault) = &conditions.journal_fault {
            notices.push(format!("The journal cannot be written, so all turns were stopped: {fault}"));
        }
        if self.state.held {
            notices.push("Everything is stopped: release it with R, or `bgsup resume --all`.".into());
        }
        if conditions.lacks_environment && self.state.active().any(|task| needs_environment(task)) {
            notices.push("The daemon restarted and has no environment: nothing starts until you open `bgsup` or run `bgsup wait`.".into());
        }
        if let Some(fault) = &conditions.config_fault {
            notices.push(format!("New tasks are refused, and the others keep their last settings: {fault}"));
        }
        notices
    }

    pub fn agents(&self) -> Vec<AgentView> {
        let view = |(name, agent): (&AgentName, &Agent)| {
            let turns = || self.state.active().filter(|task| task.agent == *name && task.turn.is_some());
            AgentView {
                name: name.clone(),
                harness: agent.harness.to_string(),
                model: agent.model.clone(),
                role: agent.role().into(),
                permissions: agent.permissions,
                running: turns().filter(|task| !self.state.is_held_up(task)).count(),
                online: turns().count() > 0 || self.conditions.connected.contains(name),
                parked: self.state.parking_of(name).and_then(|parking| Some((parking.cause, parking.until?))),
                today: self.state.spent_today(Some(name), self.now),
                balances: self.state.balances(&Scope::Agent(name.clone()), self.now),
            }
        };
        self.state.settings.agents.iter().map(view).collect()
    }
}

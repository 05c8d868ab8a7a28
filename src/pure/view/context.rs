//! The eight fields that open every prompt and every MCP reply. The names are published.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Viewer;
use crate::pure::domain::{ANY_AGENT, Balance, Parking, Scope, Task, TaskId};
use crate::pure::text;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Context {
    pub agent_id: String,
    pub model_id: String,
    pub role: String,
    pub project: Project,
    pub project_progress: Progress,
    pub your_tasks: YourTasks,
    pub budget: Budget,
    pub system_status: SystemStatus,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Project {
    pub name: String,
    pub path: String,
    /// Where the agent is to work, which with a worktree is not `path`.
    #[serde(rename = "workingDirectory")]
    pub working_directory: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Progress {
    percentage: usize,
    tasks_complete: usize,
    tasks_total: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct YourTasks {
    complete: usize,
    claimed: usize,
    available: usize,
    current_task: Option<TaskId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Budget {
    percent_used: i64,
    can_work: bool,
    alert: Option<String>,
    summary: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SystemStatus {
    health: String,
    reason: Option<String>,
    online_agents: usize,
    total_agents: usize,
    timestamp: Timestamp,
}

impl Context {
    pub fn current_task(&self) -> Option<TaskId> {
        self.your_tasks.current_task
    }
}

impl Viewer<'_> {
    /// The context of an agent, at work on `task` if it has one. `present` when it is the one about to read this.
    pub fn context(&self, agent: &str, task: Option<&Task>, present: bool) -> Context {
        let state = self.state;
        let profile = state.agent(agent);
        let current = task.map(|task| task.id);

        let is_own = |other: &Task| other.agent == agent || (other.agent == ANY_AGENT && profile.is_outside());
        let is_claimed =
            |other: &Task| other.turns > 0 || other.holder.is_some() || (present && Some(other.id) == current);
        let own = || state.unfinished().filter(|other| is_own(other));
        let claimed = own().filter(|other| is_claimed(other)).count();

        let completion = state.completion();

        let model = task.and_then(|task| state.model(task)).or(profile.model.as_deref());
        let working_directory = match task.and_then(|task| task.workspace.as_ref()) {
            Some(workspace) => workspace.dir.display().to_string(),
            None => self.conditions.path.clone(),
        };
        Context {
            agent_id: agent.into(),
            model_id: text::one_line(model.unwrap_or("default"), 80),
            role: text::one_line(profile.role(), 200),
            project: Project {
                name: self.conditions.name.clone(),
                path: self.conditions.path.clone(),
                working_directory,
            },
            project_progress: Progress {
                percentage: completion.percent(),
                tasks_complete: completion.done,
                tasks_total: completion.total,
            },
            your_tasks: YourTasks {
                complete: state.progress.get(agent).map_or(0, |own| own.done),
                claimed,
                available: own().count() - claimed,
                current_task: current,
            },
            budget: self.budget(agent, task),
            system_status: self.system_status(agent, present),
        }
    }

    fn budget(&self, agent: &str, task: Option<&Task>) -> Budget {
        let balances: Vec<Balance> = match task {
            Some(task) => self.state.balances_of(task, self.now),
            None => {
                let scopes = [Scope::Agent(agent.into()), Scope::Project];
                scopes.iter().flat_map(|scope| self.state.balances(scope, self.now)).collect()
            }
        };
        let Some(tightest) = balances.iter().max_by_key(|balance| balance.percent()) else {
            let used = match task {
                Some(task) => task.usage,
                None => self.state.spent_today(Some(agent), self.now),
            };
            return Budget {
                percent_used: 0,
                can_work: true,
                alert: None,
                summary: format!("{} tokens used, no cap", used.show_tokens()),
            };
        };

        let can_work = balances.iter().all(|balance| balance.left() > 0);
        let alert = if can_work { "over 80% of the budget is used, so finish soon" } else { "the budget is used up" };
        Budget {
            percent_used: tightest.percent(),
            can_work,
            alert: if tightest.is_low() { Some(alert.into()) } else { None },
            summary: format!(
                "{}% used ({tightest}), {} left",
                tightest.percent(),
                tightest.measure.show(tightest.left())
            ),
        }
    }

    fn system_status(&self, agent: &str, present: bool) -> SystemStatus {
        let parked = self.state.parked.iter().filter(|(_, parking)| parking.until.is_some());
        let parked: Vec<_> =
            parked.map(|(account, parking)| format!("{}: {account}", Parking::condition(parking.cause))).collect();
        let (health, reason) = if self.conditions.journal_fault.is_some() {
            ("failing", Some("the journal cannot be written".into()))
        } else if self.state.held {
            ("stopped", Some("the human has stopped everything".into()))
        } else if parked.is_empty() {
            ("healthy", None)
        } else {
            ("degraded", Some(text::list(parked)))
        };

        let agents = self.agents();
        SystemStatus {
            health: health.into(),
            reason,
            online_agents: agents.iter().filter(|other| other.online || (present && other.name == agent)).count(),
            total_agents: agents.len(),
            timestamp: self.now.timestamp(),
        }
    }
}

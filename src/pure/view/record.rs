//! How each agent and model has done: what of its work landed, and what that cost.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::pure::domain::{AgentName, End, Mode, PullState, State, Task, Usage, Usd};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ModelRecord {
    pub agent: AgentName,
    /// `None` is the CLI's own choice.
    pub model: Option<String>,
    pub tasks: usize,
    pub landed: usize,
    /// Those that landed with their first report.
    pub first_time: usize,
    pub undone: usize,
    /// Of all its tasks, landed or not, with their children and reviewers.
    pub usage: Usage,
}

impl ModelRecord {
    /// A task counts for the agent and model of its last turn.
    pub(super) fn all(state: &State) -> Vec<ModelRecord> {
        let of_tasks = state.tasks().filter(|task| task.turns > 0).filter_map(|task| {
            let has_own_review = |task: &&Task| task.awaited_by().is_none() && !task.is_reviewer();
            let owner = state.lineage(&task).find(has_own_review)?;
            if owner.spec.mode == Mode::Question || owner.undoes().is_some() {
                return None;
            }
            let counts =
                if owner.id == task.id { ModelRecord::counts_of(state, owner) } else { ModelRecord::default() };
            Some(ModelRecord { agent: owner.agent.clone(), model: owner.model.clone(), usage: task.usage, ..counts })
        });
        ModelRecord::added_up(of_tasks)
    }

    fn counts_of(state: &State, task: &Task) -> ModelRecord {
        // A plan's steps land together, under the review of one of them.
        let mut steps =
            task.plan().into_iter().flat_map(|plan| &state.plans[&plan].steps).map(|step| state.task(*step));
        let closer = steps.find(|step| step.closes_plan).filter(|_| task.end() == Some(End::Done));
        let carrier = closer.map_or(task, |closer| closer);

        let is_accepted_in_place = carrier.end() == Some(End::Done) && !carrier.spec.place.worktree;
        let has_landed = !carrier.merging.merges.is_empty()
            || carrier.pull_state() == Some(PullState::Merged)
            || is_accepted_in_place;
        let is_undone = carrier.merging.reverts.iter().any(|revert| state.task(*revert).merged().is_some());
        ModelRecord {
            tasks: 1,
            landed: has_landed.into(),
            first_time: (has_landed && task.setbacks.reports == 1).into(),
            undone: is_undone.into(),
            ..ModelRecord::default()
        }
    }

    /// One for each agent and model.
    pub(super) fn added_up(parts: impl Iterator<Item = ModelRecord>) -> Vec<ModelRecord> {
        let mut sums = BTreeMap::<_, ModelRecord>::new();
        for ModelRecord { agent, model, tasks, landed, first_time, undone, usage } in parts {
            let key = (agent.clone(), model.clone());
            let sum = sums.entry(key).or_insert(ModelRecord { agent, model, ..ModelRecord::default() });
            sum.tasks += tasks;
            sum.landed += landed;
            sum.first_time += first_time;
            sum.undone += undone;
            sum.usage += usage;
        }
        sums.into_values().collect()
    }

    /// For each change that landed. `None` if any of the cost is unknown.
    pub fn cost_of_each(&self) -> Option<Usd> {
        let cost = self.usage.known_cost().filter(|_| self.usage.unpriced == 0)?;
        cost.0.checked_div(self.landed as i64).map(Usd)
    }

    pub(super) fn table(records: &[ModelRecord]) -> Vec<String> {
        let line = |[tasks, landed, first_time, undone, cost, name]: [String; 6]| {
            format!("  {tasks:>5}  {landed:>6}  {first_time:>10}  {undone:>6}  {cost:>9}  {name}")
        };
        let row = |record: &ModelRecord| {
            let [tasks, landed, first_time, undone] =
                [record.tasks, record.landed, record.first_time, record.undone].map(|count| count.to_string());
            let cost =
                record.cost_of_each().and_then(|cost| record.usage.costing(cost).show_cost()).unwrap_or("-".into());
            let name = format!("{} {}", record.agent, record.model.as_deref().unwrap_or_default());
            line([tasks, landed, first_time, undone, cost, name])
        };
        let head = line(["tasks", "landed", "first time", "undone", "cost each", ""].map(String::from));
        [head].into_iter().chain(records.iter().map(row)).map(|line| line.trim_end().into()).collect()
    }
}

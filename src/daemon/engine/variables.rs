//! The variables that a task's commands are given, and the ports that those name.

use tracing::warn;

use super::Engine;
use crate::pure::domain::TaskId;
use crate::system::sandbox::caches;

impl Engine {
    /// What a task's turns, `setup`, checks and shells find in their environment.
    pub fn variables(&mut self, id: TaskId) -> Vec<(String, String)> {
        let place = &self.state.task(id).spec.place;
        let checkout = if place.worktree { &place.dir } else { &self.project.root };
        let mut variables = vec![("BGSUP_CHECKOUT".into(), checkout.display().to_string())];
        if place.worktree && self.state.settings_of(self.state.task(id)).sandbox.is_some() {
            let store = caches::pnpm_store(&self.project.caches(caches::AGENTS), checkout);
            variables.extend(store.into_iter().map(|(name, store)| (name.into(), store.display().to_string())));
        }

        let claimed = match self.conditions.ports.get(&id) {
            Some(port) => Ok(*port),
            None => self.project.claim_ports(id),
        };
        match claimed {
            Ok(port) => {
                self.conditions.ports.insert(id, port);
                variables.push(("BGSUP_PORT".into(), port.to_string()));
            }
            Err(error) => warn!("{id} has no ports: {error}"),
        }
        variables
    }

    /// The same, with those that mark a process as the task's agent.
    pub fn agent_variables(&mut self, id: TaskId) -> Vec<(String, String)> {
        let mut variables = self.variables(id);
        variables.extend([("BGSUP_TASK".into(), id.to_string()), ("BGSUP_TOKEN".into(), self.project.token(id))]);
        variables
    }

    /// Gives back the ports of the tasks that have ended.
    pub(super) fn release_ports(&mut self) {
        let is_over = |task: &TaskId| self.state.find_task(*task).map_or(true, |task| task.has_ended());
        for (task, port) in self.conditions.ports.extract_if(|task, _| is_over(task)) {
            self.project.release_ports(port).unwrap_or_else(|error| warn!("{task}: port {port}: {error}"));
        }
    }
}

//! One daemon makes way for the next, and the turns go on there as they were started.

use super::Engine;
use crate::pure::domain::Task;
use crate::system::wire::Handover;

impl Engine {
    pub fn make_way(&mut self) {
        self.has_successor = true;
        self.close();
    }

    pub fn handover(&self) -> Handover {
        let of = |task: &Task| Some((task.id, self.environment(task.id)?.to_vec()));
        Handover { environments: self.state.unfinished().filter_map(|task| of(task)).collect() }
    }

    pub fn take_over(&mut self, Handover { environments }: Handover) {
        let is_known = |task| self.state.find_task(task).is_ok();
        let known = environments.into_iter().filter(|(task, _)| is_known(*task));
        self.environments = known.map(|(task, environment)| (task, environment.into())).collect();
        if !self.environments.is_empty() {
            // Turns start before any client has come. A fault that stays is among the notices.
            let _ = self.refresh();
        }
    }
}

//! Several attempts at one task.

use anyhow::{Result, ensure};

use super::Submitter;
use crate::pure::domain::{Mode, Spec, TaskId};
use crate::pure::limits;
use crate::system::config::Options;

impl Submitter {
    /// A task for each attempt that the options ask for, which is mostly one. The agents take turns.
    pub(super) fn attempts(&self, options: &Options, make: impl Fn(Options) -> Result<Spec>) -> Result<Vec<Spec>> {
        let agents = &options.agents;
        let count = options.attempts.unwrap_or(agents.len().max(1));
        ensure!((1..=limits::ATTEMPTS).contains(&count), "a task has from 1 to {} attempts", limits::ATTEMPTS);
        ensure!(count >= agents.len(), "{} agents are named, so --attempts cannot be {count}", agents.len());
        ensure!(
            options.model.is_none() || agents.iter().all(|agent| *agent == agents[0]),
            "one --model cannot serve several agents; give each its `model` in the settings"
        );

        let of_number = |number| {
            let agent = agents.iter().cycle().nth(number).cloned();
            make(Options { agents: Vec::from_iter(agent), ..options.clone() })
        };
        let specs = (0..count).map(of_number).collect::<Result<Vec<_>>>()?;
        let can_be_compared = |spec: &Spec| {
            let is_elsewhere = self.settings.agents.get(&spec.agent).is_some_and(|agent| agent.dir.is_some());
            spec.place.worktree && spec.mode == Mode::Work && !is_elsewhere
        };
        ensure!(
            count == 1 || specs.iter().all(can_be_compared),
            "attempts are work in worktrees of their own: they need a repository, and no --here, --question or --propose"
        );
        Ok(specs)
    }
}

/// Puts groups of attempts in one list, in which each knows the places of its group.
pub(super) fn in_one_list(groups: Vec<Vec<Spec>>) -> Vec<Spec> {
    let mut all = Vec::new();
    for group in groups {
        let places = (all.len()..all.len() + group.len()).map(|place| TaskId::new(place as u32));
        let attempts: Vec<_> = if group.len() > 1 { places.collect() } else { Vec::new() };
        all.extend(group.into_iter().map(|spec| Spec { attempts: attempts.clone(), ..spec }));
    }
    all
}

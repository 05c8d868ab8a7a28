//! Tells who is at the other end of a connection: the human, one of this project's agents, or another project's.

use std::sync::Arc;

use super::Connection;
use crate::daemon::engine::Engine;
use crate::pure::domain::{Actor, AgentName};
use crate::system::wire::Caller;

impl Connection {
    /// The token is that of the keeper above the caller, or the one in its environment.
    pub(super) async fn take_token(&mut self, token: Option<String>) {
        let Some(token) = token else { return };
        let (project, state) = self.engine.with(|engine| (engine.project.clone(), engine.state.clone())).await;
        match project.task_of(&token) {
            Some(task) if state.find_task(task).is_ok() => self.actor = Actor::Agent(task),
            Some(_) => {}
            None => self.is_stranger |= project.home().has_issued(&token),
        }
    }

    pub(super) async fn identify(&mut self, caller: Caller) -> Result<(), String> {
        let Caller { token, is_agent, environment, outside, location } = caller;
        self.engine.with(|engine| engine.notice_location(location)).await;
        self.is_stranger |= is_agent;
        self.take_token(token).await;

        let is_operator = environment.is_some();
        let refresh = move |engine: &mut Engine| {
            if engine.conditions.journal_fault.is_none() || is_operator {
                // A fault that stays is among the notices, and refuses the next command.
                let _ = engine.refresh();
            }
        };
        self.engine.with(refresh).await;

        match (outside, environment.map(Arc::new)) {
            (Some(name), _) if self.actor == Actor::Human => {
                self.refuse_stranger()?;
                self.actor = Actor::Outside(self.engine.with(move |engine| join(engine, &name)).await?);
            }
            (_, Some(environment)) if self.require_human().is_ok() => {
                self.environment = Some(environment.clone());
                self.engine.with(move |engine| engine.supply(&environment, None)).await;
            }
            _ => {}
        }
        Ok(())
    }

    pub(super) fn require_human(&self) -> Result<(), String> {
        self.refuse_stranger()?;
        if self.actor == Actor::Human { Ok(()) } else { Err("an agent cannot do that".into()) }
    }

    pub(super) fn refuse_stranger(&self) -> Result<(), String> {
        if self.is_stranger { Err("an agent cannot change anything in another project".into()) } else { Ok(()) }
    }
}

/// Gives the outside agent's proper name.
fn join(engine: &mut Engine, name: &str) -> Result<AgentName, String> {
    let found = engine.state.settings.agent(name);
    let (name, agent) = found.map_err(|cause| format!("{cause}; add it to the config with `harness: outside`"))?;
    if !agent.is_outside() {
        return Err(format!("bgsup starts {name} itself; an agent that joins has `harness: outside` in the config"));
    }
    let name = name.to_owned();
    engine.conditions.connected.push(name.clone());
    engine.publish();
    Ok(name)
}

//! Runs `setup`. It has the network, so what an agent wrote runs without that.

use std::path::PathBuf;

use anyhow::Result;

use super::command::{Exit, Script};
use super::worker::Worker;
use crate::pure::domain::{Grant, SandboxNeed};
use crate::pure::proof;
use crate::system::workspace::{Role, Setup, SlotCheckout};

/// Where it runs.
pub struct Site {
    /// `None` for the task's own worktree.
    pub checkout: Option<SlotCheckout>,
    pub probing: Option<Grant>,
}

impl Worker {
    /// Whether `setup` has to be kept from running an agent's work with the network.
    pub fn guards_setup(&self) -> bool {
        self.context.settings().sandbox.is_some() && !self.context.state.grants().contains(&Grant::SetupNetwork)
    }
}

impl Site {
    /// On files that no agent wrote. It never has both the network and the home folder.
    pub async fn install(&self, worker: &mut Worker, setup: &Setup) -> Result<Exit> {
        let exit = self.run(worker, setup, &setup.command, Role::Install).await?;
        let may_read_home = self.probing == Some(Grant::Home) || worker.context.state.grants().contains(&Grant::Home);
        if exit.failure.is_some() && may_read_home && worker.context.settings().sandbox.is_some() {
            let offline = self.build(worker, setup).await?;
            return Ok(if offline.failure.is_none() { offline } else { exit });
        }
        Ok(exit)
    }

    pub async fn build(&self, worker: &mut Worker, setup: &Setup) -> Result<Exit> {
        self.run(worker, setup, &setup.command, Role::Build).await
    }

    /// On an agent's files: downloads what its lock files name, and then runs without the network.
    pub async fn download_and_build(&self, worker: &mut Worker, setup: &Setup) -> Result<Exit> {
        let dir = self.dir(worker)?;
        if let Some(download) = worker.blocking(move |context| context.download_in(&dir)).await? {
            let exit = self.run(worker, &Setup { is_default: true, ..setup.clone() }, &download, Role::Install).await?;
            if exit.failure.is_some() && setup.is_default {
                return Ok(exit);
            }
        }
        self.build(worker, setup).await
    }

    fn dir(&self, worker: &Worker) -> Result<PathBuf> {
        Ok(match &self.checkout {
            Some(checkout) => checkout.dir.clone(),
            None => worker.context.workspace()?.dir.clone(),
        })
    }

    async fn run(&self, worker: &mut Worker, setup: &Setup, command: &str, role: Role) -> Result<Exit> {
        let label = if role == Role::Build { "setup (offline)" } else { "setup" };
        let mut script = worker.script(label, command)?;
        if let Some(checkout) = &self.checkout {
            script = script.in_slot(&worker.context, checkout, command)?;
        }
        if setup.is_default {
            script.invocation.set("CI", "true");
        }
        worker.watched(Script { role, probing: self.probing, ..script }).await
    }
}

/// Fails with a question for the human, if it may be the network that `setup` lacked on an agent's files.
pub fn ask_for_network(worker: &Worker, setup: &Setup, exit: &Exit) -> Result<()> {
    let grant = Grant::SetupNetwork;
    if exit.failure.is_none() || !proof::lacks_network(&exit.output) || worker.context.state.has_refused(grant) {
        return Ok(());
    }
    let summary = format!("Setup needs the network to run on what an agent has changed: `{}`", setup.command);
    Err(SandboxNeed { grant, summary, evidence: exit.tail() }.into())
}

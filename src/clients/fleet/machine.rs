//! A machine that has projects: this one, or one that a command of the user's reaches.

use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};

use super::host::{Host, HostRequest};
use super::link::SshLink;
use super::local::{Local, lock};
use crate::system::project::{Home, Project};
use crate::system::wire::{Client, Role, Transport};

pub struct Machine {
    /// `None` for this one.
    pub name: Option<String>,
    way: Way,
}

enum Way {
    Here(Arc<Local>),
    Behind {
        command: Vec<String>,
        link: Mutex<Option<Arc<SshLink>>>,
        /// Held while a link is being opened.
        dialling: Mutex<()>,
    },
}

impl Machine {
    pub fn here(home: Home) -> Machine {
        Machine { name: None, way: Way::Here(Arc::new(Local::new(home))) }
    }

    pub fn behind(name: String, command: Vec<String>) -> Machine {
        Machine { name: Some(name), way: Way::Behind { command, link: Mutex::default(), dialling: Mutex::default() } }
    }

    pub fn label(&self) -> &str {
        self.name.as_deref().unwrap_or("this machine")
    }

    /// What goes before its projects' names.
    pub fn prefix(&self) -> String {
        self.name.as_ref().map(|name| format!("{name}:")).unwrap_or_default()
    }

    /// Opens a link if there is none, which can take a while.
    pub fn reach(&self) -> Result<Arc<dyn Host>> {
        if let Way::Behind { command, link, dialling } = &self.way {
            let _alone = lock(dialling);
            if self.link().is_err() {
                let opened = SshLink::open(self.label(), command).with_context(|| self.out_of_reach())?;
                *lock(link) = Some(Arc::new(opened));
            }
        }
        self.host()
    }

    /// Fails at once if there is no link.
    pub fn host(&self) -> Result<Arc<dyn Host>> {
        match &self.way {
            Way::Here(local) => Ok(local.clone()),
            Way::Behind { .. } => Ok(self.link()?),
        }
    }

    /// On another machine, an operator's environment is the bridge's: ours is never sent.
    pub(super) fn connect(&self, project: &Project, role: Role) -> Result<Client> {
        if let Way::Here(_) = self.way {
            return Client::connect(project, &role);
        }
        let link = self.link()?;
        let number = link.connect(project.clone(), role)?;
        Ok(Client::over(Connection { link, number, machine: self.label().into() }))
    }

    fn link(&self) -> Result<Arc<SshLink>> {
        let link = match &self.way {
            Way::Behind { link, .. } => lock(link).clone(),
            Way::Here(_) => None,
        };
        link.filter(|link| link.is_open()).with_context(|| self.out_of_reach())
    }

    fn out_of_reach(&self) -> String {
        format!("{} is out of reach", self.label())
    }
}

/// To a daemon behind a bridge.
struct Connection {
    link: Arc<SshLink>,
    number: u64,
    machine: String,
}

impl Transport for Connection {
    fn exchange(&mut self, request: &str) -> Option<String> {
        self.link.exchange(self.number, request.into()).ok().flatten()
    }

    fn loss(&self) -> String {
        if self.link.is_open() {
            format!("the daemon on {} went away", self.machine)
        } else {
            format!("the link to {} dropped", self.machine)
        }
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        // If the link has dropped, the connection has gone with it.
        let _ = self.link.send(HostRequest::Close { connection: self.number });
    }
}

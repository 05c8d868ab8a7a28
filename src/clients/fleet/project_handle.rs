//! One project on one machine, and all that a client does with it.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};

use super::host::Host;
use super::machine::Machine;
use super::registry::{Entry, Standing};
use crate::clients::submit::attach;
use crate::pure::domain::{Command, Extras, TaskId};
use crate::pure::view::{AskView, Board, Ledger, TaskView};
use crate::system::config;
use crate::system::project::Project;
use crate::system::store::transcript::Source;
use crate::system::wire::{Bytes, Client, Cursor, Done, Role};

#[derive(Clone)]
pub struct ProjectHandle {
    pub machine: Arc<Machine>,
    pub entry: Entry,
    /// Where its new tasks start from.
    pub dir: PathBuf,
    /// The client was started in it.
    pub is_own: bool,
    /// The client is part of a turn on its own machine.
    is_agent: bool,
}

/// A project's tasks or asks, with what its daemon wants the human to know.
pub struct Found<T> {
    pub items: Vec<T>,
    pub notices: Vec<String>,
}

impl ProjectHandle {
    pub(super) fn own(machine: Arc<Machine>, project: Project, dir: PathBuf) -> ProjectHandle {
        let is_agent = project.home().is_in_a_turn();
        let entry = Entry { name: project.name(), project, standing: Standing::Awake, is_gone: false };
        ProjectHandle { machine, entry, dir, is_own: true, is_agent }
    }

    /// Another project, as the client that was started in this one sees it.
    pub(super) fn beside(&self, machine: Arc<Machine>, entry: Entry) -> ProjectHandle {
        let is_own = machine.name.is_none() && entry.project.state == self.entry.project.state;
        let dir = if is_own { self.dir.clone() } else { entry.project.root.clone() };
        ProjectHandle { machine, entry, dir, is_own, is_agent: self.is_agent }
    }

    pub fn paths(&self) -> Project {
        self.entry.project.clone()
    }

    pub fn host(&self) -> Result<Arc<dyn Host>> {
        self.machine.host()
    }

    pub fn is_remote(&self) -> bool {
        self.machine.name.is_some()
    }

    /// `shop`, or `box:shop`.
    pub fn label(&self) -> String {
        self.machine.prefix() + &self.entry.name
    }

    /// An id as it is typed from anywhere.
    pub fn qualify(&self, id: impl Display) -> String {
        format!("{}/{id}", self.label())
    }

    /// An id as it is typed from here.
    pub fn name_of(&self, id: impl Display) -> String {
        if self.is_own { id.to_string() } else { self.qualify(id) }
    }

    pub fn reader(&self) -> Result<Client> {
        self.client(Role::Reader)
    }

    /// Looking is not supplying: only the own project gets this environment for nothing.
    pub fn watcher(&self) -> Result<Client> {
        self.client(if self.is_own { Role::Operator } else { Role::Reader })
    }

    pub fn client_for(&self, command: &Command) -> Result<Client> {
        if command.starts_work() { self.client(Role::Operator) } else { self.watcher() }
    }

    pub fn execute(&self, command: Command) -> Result<Done> {
        self.client_for(&command)?.execute(command)
    }

    /// A daemon here knows an agent by itself. One on another machine has to be told.
    fn client(&self, role: Role) -> Result<Client> {
        let role = if self.is_agent && self.is_remote() { Role::Agent } else { role };
        let mut client = self.machine.connect(&self.entry.project, role)?;
        client.foreign_name = self.foreign_name();
        Ok(client)
    }

    /// Its label, unless the client was started in it.
    pub fn foreign_name(&self) -> Option<String> {
        if self.is_own { None } else { Some(self.label()) }
    }

    pub fn require_human(&self) -> Result<()> {
        ensure!(!self.is_agent, "an agent cannot do that");
        Ok(())
    }

    pub fn trust(&self, source: config::Source) -> Result<()> {
        self.require_human()?;
        self.host()?.trust(self.paths(), source)
    }

    /// Notes which open asks the human is being shown. A full disk must not keep them from reading their inbox.
    pub fn note_shown(&self, asks: &[AskView]) {
        let mut by_task = BTreeMap::<_, Vec<_>>::new();
        for ask in asks.iter().filter(|ask| ask.closure.is_none() && ask.own_task().is_some()) {
            by_task.entry(ask.task).or_default().push(ask.id);
        }
        if !self.is_agent && !by_task.is_empty() {
            let _ = self.host().and_then(|host| host.note_shown(self.paths(), by_task));
        }
    }

    pub fn forget(&self) -> Result<()> {
        self.require_human()?;
        self.host()?.forget(self.entry.clone())
    }

    pub fn board(&self) -> Result<Board> {
        let live = |mut client: Client| Ok(client.watch(Cursor::default())?.board.unwrap_or_default());
        self.live_or_stored(live, Host::stored_board)
    }

    pub fn ledger(&self) -> Result<Ledger> {
        self.live_or_stored(|mut client| client.ledger(), Host::stored_ledger)
    }

    pub fn tasks(&self) -> Result<Found<TaskView>> {
        self.live_or_stored(
            |mut client| client.tasks(None).map(|tasks| Found { items: tasks.items, notices: tasks.notices }),
            |host, paths| Ok(Found { items: host.stored_tasks(paths)?, notices: Vec::new() }),
        )
    }

    pub fn inbox(&self) -> Result<Found<AskView>> {
        self.live_or_stored(
            |mut client| client.inbox().map(|asks| Found { items: asks.items, notices: asks.notices }),
            |host, paths| {
                let may_have_asks = self.entry.is_gone || matches!(self.entry.standing, Standing::Awake);
                let items = if may_have_asks { host.stored_board(paths)?.inbox } else { Vec::new() };
                Ok(Found { items, notices: Vec::new() })
            },
        )
    }

    pub fn prompt(&self, task: TaskId) -> Result<String> {
        self.live_or_stored(|mut client| client.prompt(task), |host, paths| host.stored_prompt(paths, task))
    }

    /// No daemon is started for a project that rests, or by an agent.
    fn live_or_stored<T>(
        &self,
        live: impl FnOnce(Client) -> Result<T>,
        stored: impl FnOnce(&(dyn Host + 'static), Project) -> Result<T>,
    ) -> Result<T> {
        match &self.entry.standing {
            Standing::Awake => match self.reader() {
                Err(_) if self.is_agent => stored(&*self.host()?, self.paths()),
                client => live(client?),
            },
            Standing::Resting { .. } => stored(&*self.host()?, self.paths()),
            Standing::Broken(why) => Err(anyhow!(why.clone())),
        }
    }

    /// Copies the images whose paths the human has pasted to the project's machine, and gives their paths there.
    pub fn attach_pasted(&self, typed: &str) -> Result<Vec<PathBuf>> {
        let keep = |name: &str, bytes: &[u8]| self.host()?.attach(self.paths(), name.into(), Bytes::new(bytes));
        attach::copy_all(&attach::pasted_images(typed), keep)
    }

    /// The command with whatever this typing of the human's means.
    pub fn with_extras(&self, command: Command, typed: &str) -> Result<Command> {
        let extras = Extras { attachments: self.attach_pasted(typed)?, ..Extras::of_typed(typed) };
        Ok(if extras.is_empty() { command } else { Command::With(command.into(), extras) })
    }

    /// `NotFound` if the task has none.
    pub fn transcript(&self, task: TaskId) -> io::Result<Box<dyn Source>> {
        if !self.is_remote() {
            return Ok(Box::new(File::open(self.entry.project.transcript(task))?));
        }
        let mut transcript = RemoteTranscript { project: self.clone(), task, position: 0 };
        if transcript.read(&mut [0])? == 0 {
            return Err(ErrorKind::NotFound.into());
        }
        Ok(Box::new(RemoteTranscript { position: 0, ..transcript }))
    }
}

struct RemoteTranscript {
    project: ProjectHandle,
    task: TaskId,
    position: u64,
}

impl Read for RemoteTranscript {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let fetch = |host: Arc<dyn Host>| {
            Ok(host.transcript(self.project.paths(), self.task, self.position, buffer.len() as u64)?.decode()?)
        };
        let bytes = self.project.host().and_then(fetch).map_err(io::Error::other)?;
        let count = bytes.as_slice().read(buffer)?;
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for RemoteTranscript {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let length = |host: Arc<dyn Host>| host.transcript_length(self.project.paths(), self.task);
        self.position = match to {
            SeekFrom::Start(position) => position,
            SeekFrom::End(by) => {
                self.project.host().and_then(length).map_err(io::Error::other)?.saturating_add_signed(by)
            }
            SeekFrom::Current(by) => self.position.saturating_add_signed(by),
        };
        Ok(self.position)
    }
}

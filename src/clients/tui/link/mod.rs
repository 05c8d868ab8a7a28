//! The TUI's threads towards daemons, disks and other machines, so that no key waits for any of them.
//!
//! Each machine has a thread that keeps its list of projects current, and each project threads of its own. So one that
//! is slow or dead delays no other.

mod machines;
mod requests;
mod tail;
mod watch;

use std::sync::mpsc::{self, Receiver, Sender, SyncSender};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread;

use anyhow::Result;
use requests::{DetailRequest, Request};
use tail::TailRequest;

use super::message::{Call, Change, Flash, Message, OutputRequest, ProjectId, Query, Report};
use crate::clients::fleet::{Fleet, ProjectHandle};
use crate::pure::domain::{Command, TaskId};
use crate::pure::view::{FileChange, hints};
use crate::system::wire::Cursor;

#[derive(Clone)]
pub struct Links {
    fleet: Fleet,
    messages: SyncSender<Message>,
    /// By their ids.
    all: Arc<Mutex<Vec<Arc<Link>>>>,
}

/// To one project. A thread starts when it is first needed, and ends when the TUI has gone.
pub struct Link {
    id: ProjectId,
    /// As it was last listed.
    project: Mutex<ProjectHandle>,
    messages: SyncSender<Message>,
    watcher: OnceLock<Sender<watch::Poke>>,
    requests: OnceLock<Sender<Request>>,
    tail: OnceLock<Sender<TailRequest>>,
    files: OnceLock<Sender<DetailRequest>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Links {
    /// The first message is the own project's board, so that the first frame can be a whole one.
    pub fn open(fleet: Fleet, messages: &SyncSender<Message>) -> Result<Links> {
        let mut client = fleet.own.watcher()?;
        let first = client.watch(Cursor::default())?;
        let links = Links { fleet, messages: messages.clone(), all: Arc::default() };

        let own = links.link_to(&links.fleet.own);
        let cursor = first.cursor;
        own.report(Report::Update(first.into()));
        thread::spawn(move || own.watch_own(client, cursor));
        for machine in links.fleet.machines.clone() {
            let links = links.clone();
            thread::spawn(move || links.follow_machine(&machine));
        }
        Ok(links)
    }

    pub fn get(&self, id: ProjectId) -> Arc<Link> {
        lock(&self.all)[id.0].clone()
    }

    /// Acts on every project, and tells the human how that went.
    pub fn everywhere(&self, act: fn(&Fleet) -> Result<String>) {
        let links = self.clone();
        thread::spawn(move || {
            let flash = match act(&links.fleet) {
                Ok(said) => Flash::Info(said),
                Err(error) => Flash::Error(format!("{error:#}")),
            };
            for link in lock(&links.all).iter() {
                if link.watcher.get().is_some() {
                    link.poke_watcher();
                }
            }
            links.messages.send(Message::Said(flash)).ok()
        });
    }

    /// Makes one if there is none.
    fn link_to(&self, project: &ProjectHandle) -> Arc<Link> {
        let mut all = lock(&self.all);
        let is_same = |other: ProjectHandle| {
            other.machine.name == project.machine.name && other.entry.project.state == project.entry.project.state
        };
        if let Some(link) = all.iter().find(|link| is_same(link.project())) {
            *lock(&link.project) = project.clone();
            return link.clone();
        }

        let link = Arc::new(Link {
            id: ProjectId(all.len()),
            project: Mutex::new(project.clone()),
            messages: self.messages.clone(),
            watcher: OnceLock::new(),
            requests: OnceLock::new(),
            tail: OnceLock::new(),
            files: OnceLock::new(),
        });
        all.push(link.clone());
        link
    }
}

impl Link {
    pub fn project(&self) -> ProjectHandle {
        lock(&self.project).clone()
    }

    pub fn call(self: &Arc<Link>, call: Box<Call>) {
        if let Change::Command(Command::StopAll) = call.change {
            // Nothing may delay this.
            let link = self.clone();
            thread::spawn(move || link.run_call(*call));
        } else {
            self.hand_over(&self.requests, Link::run_requests, Request::Call(call));
        }
    }

    pub fn query(self: &Arc<Link>, query: Query) {
        self.hand_over(&self.requests, Link::run_requests, Request::Query(query));
    }

    pub fn follow(self: &Arc<Link>, request: Option<OutputRequest>) {
        self.hand_over(&self.tail, Link::read_transcripts, TailRequest::Follow(request));
    }

    pub fn detail(self: &Arc<Link>, task: TaskId, file: FileChange) {
        self.hand_over(&self.files, Link::detail_files, DetailRequest { task, file });
    }

    fn hand_over<T: Send + 'static>(
        self: &Arc<Link>,
        thread: &OnceLock<Sender<T>>,
        work: fn(&Arc<Link>, &Receiver<T>) -> Option<()>,
        request: T,
    ) {
        let start = || {
            let link = self.clone();
            let (sender, requests) = mpsc::channel();
            thread::spawn(move || work(&link, &requests));
            sender
        };
        // The thread ends only when the TUI does.
        let _ = thread.get_or_init(start).send(request);
    }

    /// `None` when the TUI has gone.
    fn report(&self, mut report: Report) -> Option<()> {
        match (&mut report, self.project().foreign_name()) {
            (Report::Update(update), Some(name)) => {
                if let Some(board) = &mut update.board {
                    board.qualify_hints(&name);
                }
            }
            (Report::Found(_, tasks), Some(name)) => {
                for task in tasks {
                    task.status = hints::qualify(&task.status, &name);
                }
            }
            _ => {}
        }
        self.messages.send(Message::Project(self.id, report)).ok()
    }
}

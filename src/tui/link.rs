//! The TUI's three threads towards the daemon and the disk: one watches, one calls, and one reads a transcript.

use std::sync::mpsc::{self, Receiver, Sender, SyncSender};
use std::thread;
use std::time::Duration;

use anyhow::Result;

use super::form::{Choices, Remembered};
use super::model::{Call, Message};
use crate::config;
use crate::domain::{Command, TaskId};
use crate::project::Project;
use crate::replay::Decoder;
use crate::store::transcript::Reader;
use crate::submit::Desk;
use crate::view::Lines;
use crate::wire::{Client, Cursor, Request, Role, Update};

pub struct Link {
    pub project: Project,
    calls: Sender<Call>,
    /// A task to follow from its start, or `None` when there may be more to read.
    tail: Sender<Option<TaskId>>,
}

impl Link {
    /// Also returns the first board, so that the first frame is a whole one.
    pub fn open(project: &Project, messages: &SyncSender<Message>) -> Result<(Link, Message)> {
        let mut client = Client::connect(project, &Role::Operator)?;
        let first: Update = client.call(&Request::Watch(Cursor::default()))?;
        let ((calls, called), (tail, tailed)) = (mpsc::channel(), mpsc::channel());
        let (cursor, pokes) = (first.cursor, tail.clone());
        let parts = || (project.clone(), messages.clone());
        let (watching, calling, reading) = (parts(), parts(), parts());
        thread::spawn(move || watch(&watching.0, client, cursor, &watching.1, &pokes));
        thread::spawn(move || called.iter().try_for_each(|call| calling.1.send(answer(&calling.0, call)).ok()));
        thread::spawn(move || read(&reading.0, &tailed, &reading.1));
        Ok((Link { project: project.clone(), calls, tail }, Message::Update(first.into())))
    }

    pub fn call(&self, call: Call) {
        let _ = self.calls.send(call);
    }

    pub fn follow(&self, task: TaskId) {
        let _ = self.tail.send(Some(task));
    }
}

fn watch(
    project: &Project,
    mut client: Client,
    mut cursor: Cursor,
    messages: &SyncSender<Message>,
    pokes: &Sender<Option<TaskId>>,
) -> Option<()> {
    loop {
        let mut trouble = match client.call::<Update>(&Request::Watch(cursor)) {
            Ok(update) => {
                cursor = update.cursor;
                messages.send(Message::Update(update.into())).ok()?;
                pokes.send(None).ok()?;
                continue;
            }
            Err(_) => "The daemon has gone; reconnecting".to_owned(),
        };
        (client, cursor) = loop {
            messages.send(Message::Offline(trouble)).ok()?;
            thread::sleep(Duration::from_millis(300));
            // State that has been deleted is not to be made again behind the human's back.
            project.state.exists().then_some(())?;
            match Client::connect(project, &Role::Operator) {
                Ok(client) => break (client, Cursor::default()),
                Err(error) => trouble = format!("{error:#}"),
            }
        };
    }
}

fn answer(project: &Project, call: Call) -> Message {
    let purpose = call.purpose();
    let client = || Client::connect(project, &Role::Operator);
    let remembered = project.state.join("form.json");
    let result = || match call {
        Call::Do { command, said, .. } => client()?.execute(command).map(|_| Message::Done(purpose, said)),
        Call::Queue { prompt, options, remember } => {
            let desk = Desk::open(project)?;
            let spec = desk.task(prompt, *options)?;
            let caveats = desk.caveats(&spec.place).join(" ");
            let id = client()?.execute(Command::Queue(spec.into()))?.queued[0];
            let _ = std::fs::write(&remembered, serde_json::to_vec(&remember)?);
            Ok(Message::Queued(id, format!("{id} is queued. {caveats}")))
        }
        Call::Choices => {
            if let Some(source) = config::untrusted(project) {
                return Ok(Message::Untrusted(source));
            }
            let desk = Desk::open(project)?;
            let mut last: Remembered = std::fs::read(&remembered)
                .ok()
                .and_then(|bytes| serde_json::from_slice(&bytes).ok())
                .unwrap_or_default();
            let agents: Vec<_> = desk
                .settings
                .agents
                .iter()
                .filter(|(_, agent)| desk.is_installed(agent))
                .map(|(name, _)| name.to_string())
                .collect();
            if !agents.contains(&last.agent) {
                last = Remembered { agent: desk.default_agent().unwrap_or_default(), ..Remembered::default() };
            }
            Ok(Message::Choices(Choices { agents, last }))
        }
        Call::Trust(source) => config::trust(project, source)
            .and_then(|()| client())
            .map(|_| Message::Done(None, "The project's settings are trusted.".into())),
        Call::Diff(task) => Ok(Message::Diff(task, client()?.call(&Request::Diff(task))?)),
        Call::Trail(task) => {
            Ok(Message::Trail(task, client()?.call(&Request::Trail(task))?, jiff::tz::TimeZone::system()))
        }
        Call::Ledger => Ok(Message::Ledger(client()?.call(&Request::Ledger)?)),
    };
    result().unwrap_or_else(|error| Message::Failed(purpose, format!("{error:#}")))
}

/// Decodes the followed task's transcript a little at a time, so that a change of task is never kept waiting.
fn read(project: &Project, orders: &Receiver<Option<TaskId>>, messages: &SyncSender<Message>) -> Option<()> {
    let (mut task, mut reader, mut decoder, mut lines) = (None, None::<Reader>, Decoder::default(), Lines::default());
    let mut more = false;
    loop {
        let first = if more { None } else { orders.recv().ok()? };
        let chosen = orders.try_iter().flatten().last().or(first);
        if chosen.is_some() {
            (task, reader, decoder, lines) = (chosen, None, Decoder::default(), Lines::default());
        }
        let Some(task) = task else { continue };
        reader = reader.or_else(|| Reader::open(&project.transcript(task)).ok());
        let mut bytes = 0;
        while let Some(frame) = reader.as_mut().filter(|_| bytes < 256 << 10).and_then(|reader| reader.frame().ok()?) {
            bytes += frame.bytes.len() + 1;
            decoder.frame(&frame).iter().for_each(|beat| beat.show(&mut lines));
        }
        more = bytes > 0;
        if more || chosen.is_some() {
            messages
                .send(Message::Output {
                    task,
                    afresh: chosen.is_some(),
                    entries: std::mem::take(&mut lines.entries),
                    partial: lines.partial(),
                })
                .ok()?;
        }
    }
}

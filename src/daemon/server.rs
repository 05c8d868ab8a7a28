//! Serves the socket: one task for each connection, which knows who is calling.

use std::sync::Arc;
use std::time::Duration;

use jiff::ZonedDateTime;
use serde::Serialize;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};

use super::engine::{Engine, Handle};
use super::{clean, outlook};
use crate::domain::{Actor, Command, Event, Holder, Job, Observation, TaskId};
use crate::os::{self, Environment};
use crate::store::Journal;
use crate::view::{self, Extent, Viewer, Waits};
use crate::wire::{self, Cursor, Done, Hello, Listing, Patch, Request, Update, Visit};
use crate::workspace::TaskContext;

/// Output is news at most this often, however fast it comes.
const OUTPUT_PACE: Duration = Duration::from_millis(40);
const LONGEST_REQUEST: u64 = 1 << 30;

pub async fn accept(listener: UnixListener, engine: Handle) {
    for number in 1.. {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let caller = stream.peer_cred().ok().and_then(|peer| os::pid(peer.pid()? as u32));
        let actor = caller.and_then(|pid| engine.keepers.task_of(pid)).map_or(Actor::Human, Actor::Agent);
        tokio::spawn(
            Connection { engine: engine.clone(), actor, holder: Holder::Session(number), environment: None }
                .serve(stream),
        );
    }
}

struct Connection {
    engine: Handle,
    actor: Actor,
    holder: Holder,
    environment: Option<Arc<Environment>>,
}

type Reply = Result<Box<serde_json::value::RawValue>, String>;

fn reply(value: Result<impl Serialize, String>) -> Reply {
    serde_json::value::to_raw_value(&value?).map_err(|error| error.to_string())
}

impl Connection {
    async fn serve(mut self, mut stream: UnixStream) {
        let arrive = |engine: &mut Engine| {
            engine.guests += 1;
            Hello {
                bgsup: env!("CARGO_PKG_VERSION").into(),
                wire: wire::VERSION,
                pid: std::process::id(),
                busy: engine.is_busy(),
            }
        };
        let mut line = serde_json::to_string(&self.engine.with(arrive).await);
        let (reader, mut writer) = stream.split();
        let mut reader = BufReader::new(reader);
        while let Ok(text) = line
            && writer.write_all((text + "\n").as_bytes()).await.is_ok()
        {
            let mut text = String::new();
            if (&mut reader).take(LONGEST_REQUEST).read_line(&mut text).await.unwrap_or(0) == 0 {
                break;
            }
            let answer = match serde_json::from_str(&text) {
                // A client sends nothing while it waits, so anything from it means that it has gone.
                Ok(request @ (Request::Wait { .. } | Request::Watch(_))) => tokio::select! {
                    answer = self.answer(request) => answer,
                    _ = reader.fill_buf() => break,
                },
                Ok(request) => self.answer(request).await,
                Err(error) => {
                    Err(format!("the daemon cannot read this request ({error}); `bgsup daemon stop` replaces it"))
                }
            };
            line = serde_json::to_string(&answer);
        }
        let (actor, holder) = (self.actor, self.holder);
        let leave = move |engine: &mut Engine| {
            engine.guests -= 1;
            if let Actor::Outside(agent) = actor {
                let connected = &mut engine.conditions.connected;
                if let Some(at) = connected.iter().position(|other| *other == agent) {
                    connected.remove(at);
                }
                engine.observe(Observation::Disconnected(holder));
                engine.publish();
            }
        };
        self.engine.with(leave).await;
    }

    async fn look<T: Serialize>(&self, look: impl FnOnce(&Viewer) -> Result<T, String> + Send + 'static) -> Reply {
        self.engine.with(|engine| reply(engine.view(look))).await
    }

    async fn list<T: Serialize>(
        &self,
        items: impl FnOnce(&Viewer, &Waits) -> Result<Vec<T>, String> + Send + 'static,
    ) -> Reply {
        // Taken first: a change in between costs a wait that ends at once, and is never missed.
        let cursor = self.cursor();
        self.look(move |viewer| {
            Ok(Listing {
                items: items(viewer, &Waits::new(viewer.state, viewer.now))?,
                notices: viewer.notices(),
                is_frozen: viewer.conditions.journal_fault.is_some(),
                cursor,
            })
        })
        .await
    }

    async fn answer(&mut self, request: Request) -> Reply {
        if matches!(request, Request::Inbox | Request::Ask(_) | Request::Task(_)) {
            outlook::freshen(&self.engine).await;
        }
        match request {
            Request::Stop | Request::Clean | Request::Vouch if self.actor != Actor::Human => {
                Err("an agent cannot do that".into())
            }
            Request::Vouch => reply(Ok(())),
            Request::Stop => {
                self.engine.with(Engine::close).await;
                reply(Ok(()))
            }
            Request::Introduce { token, environment, outside, location } => {
                self.engine.with(|engine| engine.notice_location(location)).await;
                reply(self.introduce(token, environment, outside).await)
            }
            Request::Do(command) => reply(self.execute(command).await),
            Request::Tasks(ids) => {
                self.list(|viewer, waits| {
                    let ids = ids.unwrap_or_else(|| viewer.state.tasks().map(|task| task.id).collect());
                    ids.iter().try_for_each(|id| viewer.state.find_task(*id).map(drop))?;
                    Ok(viewer.task_views(ids.into_iter(), waits))
                })
                .await
            }
            Request::Inbox => self.list(|viewer, waits| Ok(viewer.inbox(waits))).await,
            Request::Task(id) => self.look(move |viewer| Ok(viewer.detail(viewer.state.find_task(id)?))).await,
            Request::Ask(id) => self.look(move |viewer| Ok(viewer.ask(viewer.state.find_ask(id)?))).await,
            Request::Ledger => self.look(|viewer| Ok(viewer.ledger())).await,
            Request::Rules => self.look(|viewer| Ok(viewer.state.rules.iter().cloned().collect::<Vec<_>>())).await,
            Request::Context(id) => {
                let both = move |engine: &mut Engine| {
                    let task = engine.state.find_task(id)?;
                    let context = engine.view(|viewer| viewer.context(&task.agent, Some(task), false));
                    Ok((engine.prompts.header(&context).map_err(|flaw| flaw.to_string())?, context))
                };
                reply(self.engine.with(both).await)
            }
            Request::Trail(task) => {
                self.look(move |viewer| task.map(|task| viewer.state.find_task(task).map(drop)).transpose()).await?;
                let journal = self.engine.with(|engine| engine.project.journal()).await;
                reply(blocking(move || Ok(view::trail(&Journal::records(&journal)?, task))).await)
            }
            Request::Diff(task, extent) => reply(self.diff(task, extent).await),
            Request::Patch(task, extent) => {
                reply(self.read(task, move |task| Ok(Patch::new(&task.diff(extent, true)?))).await)
            }
            Request::Changes(task, extent) => reply(self.read(task, move |task| task.changes_by_file(extent)).await),
            Request::Review(task) => reply(self.read(task, TaskContext::review).await),
            Request::File(task, name) => reply(self.read(task, move |task| task.file_text(&name)).await),
            Request::Prompt(task) => {
                self.look(move |viewer| Ok(viewer.state.find_task(task)?.spec.prompt.clone())).await
            }
            Request::Prompts => self.look(|viewer| Ok(viewer.earlier_prompts())).await,
            Request::Find(words) => self.look(move |viewer| Ok(viewer.find(&words))).await,
            Request::Variables(task) => {
                let variables =
                    move |engine: &mut Engine| engine.state.find_task(task).map(drop).map(|()| engine.variables(task));
                reply(self.engine.with(variables).await)
            }
            Request::Clean => reply(clean::clean(&self.engine).await),
            Request::Wait { past, output } => reply(Ok(self.wait(past, output).await)),
            Request::Watch(past) => {
                let cursor = self.wait(past, true).await;
                let activities = self.engine.output.borrow().1.clone();
                self.look(move |viewer| {
                    Ok(Update { cursor, board: (cursor.state != past.state).then(|| viewer.board()), activities })
                })
                .await
            }
            Request::Visit(command, holder) => reply(self.visit(command, holder).await),
        }
    }

    async fn introduce(
        &mut self,
        token: Option<String>,
        environment: Option<Environment>,
        outside: Option<String>,
    ) -> Result<Holder, String> {
        let known = self.actor.clone();
        let environment = environment.map(Arc::new);
        self.environment = environment.clone();
        let identify = move |engine: &mut Engine| {
            let holder = token
                .and_then(|token| engine.project.task_of(&token))
                .filter(|task| engine.state.find_task(*task).is_ok());
            let actor = holder.map_or(known, Actor::Agent);
            if engine.conditions.journal_fault.is_none() || environment.is_some() {
                let _ = engine.refresh();
            }
            match (actor, outside) {
                (Actor::Human, Some(name)) => {
                    let (name, agent) = engine
                        .state
                        .settings
                        .agent(&name)
                        .map_err(|cause| format!("{cause}; add it to the config with `harness: outside`"))?;
                    if !agent.is_outside() {
                        return Err(format!(
                            "bgsup starts {name} itself; an agent that joins has `harness: outside` in the config"
                        ));
                    }
                    let name = name.to_owned();
                    engine.conditions.connected.push(name.clone());
                    engine.publish();
                    Ok(Actor::Outside(name))
                }
                (actor, _) => {
                    if let Some(environment) = &environment
                        && actor == Actor::Human
                    {
                        engine.supply(environment, None);
                    }
                    Ok(actor)
                }
            }
        };
        self.actor = self.engine.with(identify).await?;
        Ok(self.holder)
    }

    async fn execute(&self, command: Command) -> Result<Done, String> {
        let (actor, environment) = (self.actor.clone(), self.environment.clone());
        self.engine
            .with(move |engine| {
                engine.refresh()?;
                if let (Command::Queue(_) | Command::QueuePlan(_), Some(fault)) =
                    (&command, &engine.conditions.config_fault)
                {
                    return Err(fault.clone());
                }
                // Trying again may be for a key that has just been set, so it takes this shell's environment.
                let retries = match command.plain() {
                    Command::Decide(ask, _) => engine.state.find_ask(*ask)?.subject.problem().is_some(),
                    command => matches!(
                        command,
                        Command::Queue(_) | Command::QueuePlan(_) | Command::Resume { .. } | Command::Undo(_)
                    ),
                };
                let records = engine.execute(actor.clone(), command)?;
                if records.iter().any(|record| matches!(record.event, Event::Reopened { .. } | Event::Accepted { .. }))
                {
                    // A task that had ended has not kept up with the settings.
                    engine.refresh()?;
                }
                let own = || records.iter().filter(|record| record.actor == actor).map(|record| &record.event);
                if let Some(environment) = &environment
                    && retries
                {
                    engine.supply(environment, own().filter_map(Event::task));
                }
                Ok(Done {
                    queued: own()
                        .filter(|event| matches!(event, Event::Queued { .. }))
                        .filter_map(Event::task)
                        .collect(),
                    task: own().find_map(Event::task),
                    accepted: own().any(|event| matches!(event, Event::Accepted { .. })),
                })
            })
            .await
    }

    fn cursor(&self) -> Cursor {
        Cursor { state: *self.engine.version.borrow(), output: self.engine.output.borrow().0 }
    }

    async fn wait(&self, past: Cursor, output: bool) -> Cursor {
        let (mut versions, mut outputs) = (self.engine.version.subscribe(), self.engine.output.subscribe());
        let more_output = async {
            tokio::time::sleep(OUTPUT_PACE).await;
            outputs.wait_for(|(count, _)| *count != past.output).await.map(drop)
        };
        tokio::select! {
            _ = async { versions.wait_for(|version| *version != past.state).await.map(drop) } => {}
            _ = more_output, if output => {}
        }
        self.cursor()
    }

    async fn diff(&self, task: TaskId, extent: Extent) -> Result<String, String> {
        let patch = self.read(task, move |task| task.diff(extent, false)).await?;
        Ok(String::from_utf8_lossy(&patch).trim_end_matches('\n').into())
    }

    /// Asks git something about a task.
    async fn read<T: Send + 'static>(
        &self,
        task: TaskId,
        read: impl FnOnce(&TaskContext) -> anyhow::Result<T> + Send + 'static,
    ) -> Result<T, String> {
        let context = move |engine: &mut Engine| engine.state.find_task(task).map(drop).map(|()| engine.context(task));
        let context = self.engine.with(context).await?;
        blocking(move || read(&context)).await
    }

    async fn visit(&self, command: Option<Command>, holder: Option<Holder>) -> Result<Visit, String> {
        let done = match command {
            Some(command) => self.execute(command).await,
            None => Ok(Done::default()),
        };
        let about = done.as_ref().ok().and_then(|done| done.task);
        // A claim is answered when its directory is ready. Reviews that are about to start need their diffs.
        let reviews = loop {
            let cursor = self.cursor();
            let ready = move |engine: &mut Engine| {
                let (state, now) = (&engine.state, ZonedDateTime::now());
                let held = || {
                    state.unfinished().filter(|task| holder.is_some() && task.holder == holder && task.turn.is_none())
                };
                let preparing = held().any(|task| {
                    Some(task.id) == about
                        && engine.environment(task.id).is_some()
                        && matches!(state.next_job(task, &now), Some(Job::Prepare | Job::Checkpoint))
                });
                (!preparing).then(|| {
                    held()
                        .filter(|task| task.is_reviewer())
                        .filter_map(|task| Some((task.id, task.spec.parent()?)))
                        .collect::<Vec<_>>()
                })
            };
            match self.engine.with(ready).await {
                Some(reviews) => break reviews,
                None => self.wait(cursor, false).await,
            };
        };
        let mut diffs = Vec::new();
        for (review, author) in reviews {
            diffs.push((review, self.diff(author, Extent::Whole).await.unwrap_or_else(|why| why)));
        }
        let actor = self.actor.clone();
        let visit = self.engine.with(move |engine| engine.visit(&actor, holder, about, &diffs)).await?;
        Ok(Visit { refusal: done.err(), ..visit })
    }
}

pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
) -> Result<T, String> {
    tokio::task::spawn_blocking(work).await.map_err(|error| error.to_string())?.map_err(|error| format!("{error:#}"))
}

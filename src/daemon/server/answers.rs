//! The answer to each request.

use std::num::NonZero;
use std::thread;
use std::time::Duration;

use jiff::{Timestamp, ZonedDateTime};

use super::Connection;
use crate::daemon::blocking::blocking;
use crate::daemon::engine::Engine;
use crate::daemon::{clean, mergeability};
use crate::pure::domain::{AskId, Command, Decision, Event, Holder, Job, LandingEvent, Rule, Task, TaskEvent, TaskId};
use crate::pure::text;
use crate::pure::view::{
    self, AskView, Changes, Context, Extent, Ledger, ReviewView, TaskDetail, TaskView, TrailEntry, Viewer, Waits,
};
use crate::system::store::Journal;
use crate::system::wire::{Abridged, Briefing, Bytes, Caller, Cursor, Done, Handover, Listing, Service, Update};
use crate::system::workspace::TaskContext;

/// Output is news at most this often, however fast it comes.
const OUTPUT_PACE: Duration = Duration::from_millis(40);

impl Service for Connection {
    async fn stop(&mut self) -> Result<(), String> {
        self.require_human()?;
        self.engine.with(if self.brings_successor { Engine::make_way } else { Engine::close }).await;
        Ok(())
    }

    async fn hand_over(&mut self) -> Result<Handover, String> {
        self.require_human()?;
        self.brings_successor = true;
        Ok(self.engine.with(|engine| engine.handover()).await)
    }

    async fn introduce(&mut self, caller: Caller) -> Result<Holder, String> {
        self.identify(caller).await?;
        Ok(self.holder)
    }

    async fn execute(&mut self, command: Command) -> Result<Done, String> {
        self.refuse_stranger()?;
        let command = match command {
            Command::Undo(task, None) => Command::Undo(task, self.read(task, TaskContext::merge_to_undo).await?),
            other => other,
        };
        let actor = self.actor.clone();
        let environment = self.environment.clone();
        self.engine
            .with(move |engine| {
                engine.refresh()?;
                let queues = matches!(command, Command::Queue(_) | Command::QueuePlan(_));
                if queues && let Some(fault) = &engine.conditions.config_fault {
                    return Err(fault.clone());
                }

                // Trying again may be for a key that has just been set, so it takes this shell's environment.
                let retries = match command.plain() {
                    Command::Decide(ask, _) => engine.state.find_ask(*ask)?.subject.problem().is_some(),
                    command => matches!(
                        command,
                        Command::Queue(_) | Command::QueuePlan(_) | Command::Resume { .. } | Command::Undo(..)
                    ),
                };
                let starts_work = command.starts_work();
                let overruled = match command.plain() {
                    Command::Decide(ask, Decision::Approve(_)) => {
                        engine.view(|viewer| viewer.ask(viewer.state.ask(*ask)).doubts())
                    }
                    _ => Vec::new(),
                };
                let correction = command.correction().map(String::from);
                let before = engine.state.clone();
                let records = engine.execute(actor.clone(), command)?;
                if records.iter().any(|record| {
                    matches!(
                        record.event,
                        Event::Task(_, TaskEvent::Reopened { .. }) | Event::Landing(_, LandingEvent::Accepted { .. })
                    )
                }) {
                    // A task that had ended has not kept up with the settings.
                    engine.refresh()?;
                }

                let own = || records.iter().filter(|record| record.actor == actor).map(|record| &record.event);
                if let Some(environment) = &environment {
                    let takes_it = |task: &TaskId| retries || (starts_work && engine.own_environment(*task).is_none());
                    let tasks: Vec<_> = own().filter_map(Event::task).filter(takes_it).collect();
                    engine.supply(environment, tasks);
                }
                let task = own().find_map(Event::task);
                Ok(Done {
                    queued: own()
                        .filter(|event| matches!(event, Event::Task(_, TaskEvent::Queued { .. })))
                        .filter_map(Event::task)
                        .collect(),
                    task,
                    lands: task.is_some_and(|task| engine.state.task(task).landing().is_some()),
                    accepted: own().any(|event| matches!(event, Event::Landing(_, LandingEvent::Accepted { .. }))),
                    overruled,
                    told_before: task.zip(correction).and_then(|(task, text)| before.told_before(task, &text)),
                })
            })
            .await
    }

    async fn renew_review(&mut self, task: TaskId) -> Result<bool, String> {
        let is_outdated = self.read(task, TaskContext::is_review_outdated).await?;
        if is_outdated {
            self.execute(Command::Recheck(task)).await?;
        }
        Ok(is_outdated)
    }

    async fn tasks(&mut self, ids: Option<Vec<TaskId>>) -> Result<Listing<TaskView>, String> {
        let mut listing = self.list_tasks(ids).await?;
        let activities = &self.engine.output.borrow().activities;
        for task in listing.items.iter_mut().filter(|task| !task.is_held_up) {
            if let Some(silence) = activities.get(&task.id).and_then(|activity| activity.silence(Timestamp::now())) {
                task.status = if task.status.is_empty() { silence } else { format!("{} · {silence}", task.status) };
            }
        }
        Ok(listing)
    }

    async fn inbox(&mut self) -> Result<Listing<AskView>, String> {
        mergeability::freshen(&self.engine).await;
        let cursor = self.cursor();
        self.view(move |viewer| Ok(listing(viewer, cursor, |waits| viewer.inbox(waits)))).await
    }

    async fn task(&mut self, id: TaskId) -> Result<TaskDetail, String> {
        mergeability::freshen(&self.engine).await;
        self.view(move |viewer| Ok(viewer.detail(viewer.state.find_task(id)?))).await
    }

    async fn ask(&mut self, id: AskId) -> Result<AskView, String> {
        mergeability::freshen(&self.engine).await;
        self.view(move |viewer| Ok(viewer.ask(viewer.state.find_ask(id)?))).await
    }

    async fn context(&mut self, task: TaskId) -> Result<(String, Context), String> {
        let both = move |engine: &mut Engine| {
            let task = engine.state.find_task(task)?;
            let context = engine.view(|viewer| viewer.context(&task.agent, Some(task), false));
            Ok((engine.prompts.header(&context).map_err(|flaw| flaw.to_string())?, context))
        };
        self.engine.with(both).await
    }

    async fn ledger(&mut self) -> Result<Ledger, String> {
        self.view_history(|viewer| viewer.ledger()).await
    }

    async fn trail(&mut self, task: Option<TaskId>) -> Result<Vec<TrailEntry>, String> {
        let (state, journal) = self.engine.with(|engine| (engine.state.clone(), engine.project.journal())).await;
        let Some(task) = task else {
            return blocking(move || Ok(view::trail(&Journal::records(&journal, 1..=state.events)?))).await;
        };
        let task = state.find_task(task)?.clone();
        // What a turn leaves it waiting for may be recorded after its own last event.
        let last = if task.has_ended() { *task.events.end() } else { state.events };
        blocking(move || Ok(view::trail_of(&task, &state, &Journal::records(&journal, *task.events.start()..=last)?)))
            .await
    }

    async fn rules(&mut self) -> Result<Vec<Rule>, String> {
        self.view(|viewer| Ok(viewer.state.rules.iter().cloned().collect())).await
    }

    async fn diff(&mut self, task: TaskId, extent: Extent) -> Result<String, String> {
        let patch = self.read(task, move |task| task.diff(extent, false)).await?;
        Ok(text::escaped(&patch).trim_end_matches('\n').into())
    }

    async fn patch(&mut self, task: TaskId, extent: Extent) -> Result<Bytes, String> {
        self.read(task, move |task| Ok(Bytes::new(&task.diff(extent, true)?))).await
    }

    async fn changes(&mut self, task: TaskId, extent: Extent) -> Result<Changes, String> {
        self.read(task, move |task| task.changes_by_file(extent)).await
    }

    async fn review(&mut self, task: TaskId) -> Result<ReviewView, String> {
        self.read(task, TaskContext::review).await
    }

    async fn file(&mut self, task: TaskId, name: String) -> Result<Option<String>, String> {
        self.read(task, move |task| task.file_text(&name)).await
    }

    async fn prompt(&mut self, task: TaskId) -> Result<String, String> {
        self.view(move |viewer| Ok(viewer.state.find_task(task)?.spec.prompt.clone())).await
    }

    async fn prompts(&mut self) -> Result<Vec<String>, String> {
        self.view(|viewer| Ok(viewer.earlier_prompts())).await
    }

    async fn find(&mut self, words: String) -> Result<Vec<TaskView>, String> {
        self.view_history(move |viewer| viewer.find(&words)).await
    }

    async fn variables(&mut self, task: TaskId) -> Result<Vec<(String, String)>, String> {
        let variables = move |engine: &mut Engine| {
            engine.state.find_task(task)?;
            Ok(engine.variables(task))
        };
        self.engine.with(variables).await
    }

    async fn clean(&mut self) -> Result<Vec<String>, String> {
        self.require_human()?;
        clean::clean(&self.engine).await
    }

    async fn wait(&mut self, past: Cursor, output: bool) -> Result<Cursor, String> {
        let mut versions = self.engine.version.subscribe();
        let mut outputs = self.engine.output.subscribe();
        let more_output = async {
            tokio::time::sleep(OUTPUT_PACE).await;
            outputs.wait_for(|output| output.count != past.output).await.map(drop)
        };
        tokio::select! {
            _ = async { versions.wait_for(|version| *version != past.state).await.map(drop) } => {}
            _ = more_output, if output => {}
        }
        Ok(self.cursor())
    }

    async fn watch_abridged(&mut self, past: Cursor) -> Result<Abridged, String> {
        let cursor = self.wait(past, true).await?;
        let activities = self.engine.output.borrow().activities.clone();
        let board = if cursor.state == past.state { None } else { Some(self.view(|viewer| viewer.board()).await) };
        Ok(self.known_tasks.abridge(Update { cursor, board, activities }))
    }

    async fn check_in(&mut self, command: Option<Command>, holder: Option<Holder>) -> Result<Briefing, String> {
        self.refuse_stranger()?;
        let done = match command {
            Some(command) => self.execute(command).await,
            None => Ok(Done::default()),
        };
        let about = done.as_ref().ok().and_then(|done| done.task);

        // A claim is answered when its directory is ready. Reviews that are about to start need their diffs.
        let reviews = loop {
            let cursor = self.cursor();
            let ready = move |engine: &mut Engine| {
                let state = &engine.state;
                let now = ZonedDateTime::now();
                let is_held = |task: &Task| holder.is_some() && task.holder == holder && task.turn.is_none();
                let held = || state.unfinished().filter(|task| is_held(task));
                let preparing = held().any(|task| {
                    Some(task.id) == about
                        && engine.environment(task.id).is_some()
                        && matches!(state.next_job(task, &now), Some(Job::Prepare | Job::Checkpoint))
                });
                if preparing {
                    return None;
                }
                let reviews = held().filter(|task| task.is_reviewer());
                Some(reviews.filter_map(|task| Some((task.id, task.spec.parent()?))).collect::<Vec<_>>())
            };
            match self.engine.with(ready).await {
                Some(reviews) => break reviews,
                None => self.wait(cursor, false).await?,
            };
        };

        let mut diffs = Vec::new();
        for (review, author) in reviews {
            diffs.push((review, self.diff(author, Extent::Whole).await.unwrap_or_else(|why| why)));
        }
        let actor = self.actor.clone();
        let briefing = self.engine.with(move |engine| engine.check_in(&actor, holder, about, &diffs)).await?;
        Ok(Briefing { refusal: done.err(), ..briefing })
    }
}

impl Connection {
    async fn list_tasks(&self, ids: Option<Vec<TaskId>>) -> Result<Listing<TaskView>, String> {
        let cursor = self.cursor();
        let Some(ids) = ids else {
            let all = move |viewer: &Viewer| listing(viewer, cursor, |waits| all_task_views(viewer, waits));
            return self.view_history(all).await;
        };
        self.view(move |viewer| {
            let tasks: Vec<_> = ids.iter().map(|id| viewer.state.find_task(*id).cloned()).collect::<Result<_, _>>()?;
            Ok(listing(viewer, cursor, |waits| viewer.task_views(tasks.into_iter(), waits)))
        })
        .await
    }

    fn cursor(&self) -> Cursor {
        Cursor { state: *self.engine.version.borrow(), output: self.engine.output.borrow().count }
    }

    async fn view<T: Send + 'static>(&self, read: impl FnOnce(&Viewer) -> T + Send + 'static) -> T {
        self.engine.with(|engine| engine.view(read)).await
    }

    /// For a view that reads every task there has ever been, and so must not hold up the engine.
    async fn view_history<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Viewer) -> T + Send + 'static,
    ) -> Result<T, String> {
        let (state, conditions) = self.view(|viewer| (viewer.state.clone(), viewer.conditions.clone())).await;
        blocking(move || Ok(read(&Viewer { state: &state, conditions: &conditions, now: &ZonedDateTime::now() }))).await
    }

    /// Asks git something about a task.
    async fn read<T: Send + 'static>(
        &self,
        task: TaskId,
        read: impl FnOnce(&TaskContext) -> anyhow::Result<T> + Send + 'static,
    ) -> Result<T, String> {
        let context = move |engine: &mut Engine| {
            engine.state.find_task(task)?;
            Ok::<_, String>(engine.context(task))
        };
        let context = self.engine.with(context).await?;
        blocking(move || read(&context)).await
    }
}

/// On every core, since each finished task has to be read from the archive.
fn all_task_views(viewer: &Viewer, waits: &Waits) -> Vec<TaskView> {
    let stretches = viewer.state.stretches_of_tasks(thread::available_parallelism().map_or(1, NonZero::get));
    thread::scope(|scope| {
        let readers: Vec<_> = stretches.map(|tasks| scope.spawn(|| viewer.task_views(tasks, waits))).collect();
        readers.into_iter().flat_map(|reader| reader.join().expect("a panic ends the daemon")).collect()
    })
}

/// `cursor` is taken before the view: a change in between costs a wait that ends at once, and is never missed.
fn listing<T>(viewer: &Viewer, cursor: Cursor, items: impl FnOnce(&Waits) -> Vec<T>) -> Listing<T> {
    Listing {
        items: items(&viewer.waits()),
        notices: viewer.notices(),
        is_frozen: viewer.conditions.journal_fault.is_some(),
        cursor,
    }
}

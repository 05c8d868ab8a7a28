//! Runs one turn: the CLI's bytes go to the transcript and the harness, and only facts go on to the engine.

use std::collections::HashSet;
use std::io;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use tokio::time::Instant;

use super::Tries;
use super::worker::{Order, Worker};
use crate::daemon::engine::Engine;
use crate::daemon::kept::{Heard, Kept};
use crate::domain::{Cause, Finished, Harness, Observation, Origin, Outcome, TaskId, TurnEnd, Usage};
use crate::harness::{Fact, Format, Launch, Session, install_hint};
use crate::keeper::{self, Control};
use crate::store::transcript::{Closing, Opening, Tag, Writer};
use crate::view::Extent;
use crate::wire::Activity;
use crate::workspace::{TaskContext, TurnRecord};
use crate::{limits, os, text};

/// How long a CLI has to answer a polite stop.
const POLITE: Duration = Duration::from_millis(600);
/// How often a plain-text turn's estimate goes into the ledger while no cap is near.
const METERING: Duration = Duration::from_secs(2);
const BUFFER: usize = 128 << 10;
/// A read of this size shows that the agent writes faster than its pipe is emptied.
const FLOOD: usize = 32 << 10;
/// How much of a diff a reviewer's prompt holds.
const DIFF: usize = 100 << 10;

/// An error comes only from before the agent has started.
pub async fn run(worker: &mut Worker) -> Result<Option<Observation>> {
    let task = worker.context.task.clone();
    // While an inspection stands, as it does in a woken turn, the worktree stays as that left it.
    if task.evidence().is_none() {
        worker.blocking(TaskContext::undo_checks).await?;
    }
    worker.blocking(TaskContext::hold_stashes).await?;
    let diff = match task.spec.origin {
        Origin::Reviewer { author } => {
            match worker.blocking(move |context| context.of(author).diff(Extent::Whole, false)).await {
                Ok(diff) => String::from_utf8_lossy(&diff).into_owned(),
                Err(error) => error.to_string(),
            }
        }
        _ => String::new(),
    };
    worker.unless_stopped()?;
    let diff = format!(
        "{}{}",
        text::head(&diff, DIFF),
        if diff.len() > DIFF { "\n(The diff is cut here; read the files.)" } else { "" }
    );
    let id = task.id;
    let launch = match worker.engine.with(move |engine| engine.launch(id, &diff)).await {
        Ok(Some(launch)) => launch,
        Ok(None) => return Ok(None),
        Err(error) => {
            let failed = Finished::Failed {
                cause: Cause::Setup,
                summary: "The prompt could not be made".into(),
                evidence: format!("{error:#}"),
            };
            return Ok(Some(Observation::Finished(id, failed)));
        }
    };
    let (outcome, message) = match Turn::start(worker, launch).await {
        Ok(turn) => turn.run().await,
        Err(error) => {
            (Outcome::failed(Cause::Crashed, "The turn could not be started", format!("{error:#}")), String::new())
        }
    };
    worker.engine.output.send_modify(|(count, activities)| {
        *count += 1;
        activities.remove(&id);
    });
    let end = match record(worker).await {
        Some(TurnRecord { snapshot, files, saved }) => {
            TurnEnd { outcome, message, files, snapshot, saved: Some(saved) }
        }
        None => TurnEnd { message, ..outcome.into() },
    };
    Ok(Some(Observation::TurnEnded(id, end)))
}

/// The turn's checkpoint. If it cannot be written now, a job of its own tries later.
async fn record(worker: &mut Worker) -> Option<TurnRecord> {
    let mut tries = Tries::default();
    worker.refresh().await;
    loop {
        match worker.blocking(|context| context.recover().and_then(|()| context.record_turn())).await {
            Ok(record) => return Some(record),
            Err(error) if !worker.is_stopped() && tries.allow_another(worker, &error).await => {}
            Err(_) => return None,
        }
    }
}

struct Turn<'a> {
    worker: &'a mut Worker,
    task: TaskId,
    harness: Harness,
    command: Vec<String>,
    kept: Kept,
    session: Session,
    transcript: Writer,
    /// The first word on how it ended stands.
    outcome: Option<Outcome>,
    /// What it counts as because it was stopped, and when the CLI's time to answer that runs out.
    stopped: Option<Outcome>,
    patience: Option<Instant>,
    version: Option<String>,
    bytes: u64,
    last_output: Instant,
    silent: bool,
    /// Requests that wait for the human. Silence does not count meanwhile.
    requests: HashSet<String>,
    /// The agent has been told something, and has not yet shown that it heard.
    unheard: bool,
    /// The last read was a large one.
    is_flooding: bool,
    /// The turn's total as the CLI last counted it.
    counted: Usage,
    /// The usage that the engine has, when it got it, and how many more tokens may pass before it needs more.
    metered: (Usage, Instant),
    headroom: Option<i64>,
}

impl<'a> Turn<'a> {
    async fn start(worker: &'a mut Worker, launch: Launch) -> Result<Turn<'a>> {
        let task = worker.context.task.clone();
        let mut transcript = Writer::open(&worker.context.project.transcript(task.id))?;
        let opening = Opening {
            task: Some(task.id),
            turn: task.turns + 1,
            agent: task.agent.clone(),
            title: task.spec.title.clone(),
            format: Format::of(launch.harness),
        };
        transcript.write_json(Tag::Turn, &opening)?;
        let mut invocation = launch.invocation();
        invocation.set("BGSUP_TURN", opening.turn);
        Ok(Turn {
            kept: worker.spawn(invocation).await?,
            worker,
            task: task.id,
            harness: launch.harness,
            headroom: (launch.harness == Harness::Text).then_some(0),
            command: launch.command.clone(),
            session: Session::live(launch),
            transcript,
            outcome: None,
            stopped: None,
            patience: None,
            version: None,
            bytes: 0,
            last_output: Instant::now(),
            silent: false,
            requests: HashSet::new(),
            unheard: true,
            is_flooding: false,
            counted: Usage::default(),
            metered: (Usage::default(), Instant::now()),
        })
    }

    async fn run(mut self) -> (Outcome, String) {
        let stall = Duration::from_millis(self.worker.context.settings().stall_after_millis as u64);
        let mut timer = std::pin::pin!(tokio::time::sleep(stall));
        self.dispatch().await;
        if self.harness == Harness::Text {
            self.kept.send(&Control::EndInput);
        }
        loop {
            let room = self.headroom.map_or(BUFFER, |tokens| (tokens as usize).saturating_mul(4).clamp(1, BUFFER));
            let stalls =
                (!self.silent && self.requests.is_empty() && self.outcome.is_none()).then(|| self.last_output + stall);
            let due = [self.patience, stalls, self.metering_due()].into_iter().flatten().min();
            // The timer may fire early, which costs less than moving it for each read.
            if let Some(due) = due.filter(|due| *due < timer.deadline() || timer.is_elapsed()) {
                timer.as_mut().reset(due);
            }
            tokio::select! {
                heard = self.kept.next(room) => match heard {
                    Heard::Out(bytes) => {
                        self.take(bytes);
                        self.stir().await;
                    }
                    Heard::Err(bytes) => {
                        self.record(Tag::Err, &bytes);
                        self.stir().await;
                    }
                    Heard::Over => break,
                },
                order = self.worker.next_order() => self.obey(order),
                () = &mut timer, if due.is_some() => {
                    if self.patience.take_if(|patience| *patience <= Instant::now()).is_some() {
                        self.kept.send(&Control::Stop(0));
                    }
                    if stalls.is_some_and(|stalls| stalls <= Instant::now()) {
                        self.silent = true;
                        self.worker.engine.observe(Observation::Silent(self.task, true)).await;
                    }
                }
            }
            self.dispatch().await;
            // A flood must not keep the other turns, or the engine, waiting.
            tokio::task::yield_now().await;
        }
        self.end().await
    }

    async fn end(mut self) -> (Outcome, String) {
        let (exit, errors) = self.kept.ending();
        // A stopped program may exit 0, and its last block may be half of one.
        let closed = self.session.close(exit.filter(|_| self.stopped.is_none()), &errors);
        let said = self.outcome.clone();
        (self.headroom, self.is_flooding) = (Some(0), false);
        self.dispatch().await;
        let outcome = match (said, self.stopped.take()) {
            _ if exit == Some(keeper::NOT_STARTED) => {
                Outcome::failed(Cause::Setup, install_hint(&self.command), errors)
            }
            (Some(Outcome::Completed), Some(Outcome::Stopped)) => Outcome::Completed,
            (_, Some(stopped)) => stopped,
            (said, None) => said.unwrap_or(closed),
        };
        let _ = self
            .transcript
            .write_json(Tag::End, &Closing { exit, outcome: outcome.clone(), version: self.version.take() });
        (outcome, self.session.last_message())
    }

    fn take(&mut self, output: Vec<u8>) {
        let was_flooding = std::mem::replace(&mut self.is_flooding, output.len() >= FLOOD);
        if self.is_flooding
            && !was_flooding
            && let Some(pipe) = &self.kept.stdout
        {
            os::widen(pipe, 2 * BUFFER);
        }
        self.record(Tag::Out, &output);
        self.session.push(&output);
    }

    fn record(&mut self, tag: Tag, bytes: &[u8]) {
        self.bytes += bytes.len() as u64;
        let written: io::Result<()> =
            if self.bytes > limits::OUTPUT + BUFFER as u64 { Ok(()) } else { self.transcript.write(tag, bytes) };
        if let Err(error) = written {
            self.stop(Outcome::failed(
                Cause::Crashed,
                "The transcript cannot be written; is the disk full?",
                error.to_string(),
            ));
        } else if self.bytes > limits::OUTPUT {
            self.kept.stdout = None;
            self.stop(Outcome::failed(Cause::Limit, "More than the limit of 1 GiB of output in one turn", ""));
        }
    }

    async fn stir(&mut self) {
        self.last_output = Instant::now();
        if std::mem::take(&mut self.silent) {
            self.worker.engine.observe(Observation::Silent(self.task, false)).await;
        }
    }

    fn obey(&mut self, order: Order) {
        match order {
            Order::Stop { asked: true } => self.stop(Outcome::Stopped),
            Order::Stop { asked: false } => {
                self.stop(Outcome::failed(Cause::Interrupted, "The turn was interrupted", "The daemon stopped it."))
            }
            Order::Reply(request, reply) => {
                self.requests.remove(&request);
                (self.last_output, self.unheard) = (Instant::now(), true);
                self.session.reply(&request, &reply);
            }
            Order::Steer(mail, text) => drop(self.stopped.is_none() && self.session.steer(mail, &text)),
        }
    }

    fn stop(&mut self, outcome: Outcome) {
        if self.stopped.is_some() || self.outcome.is_some() {
            return;
        }
        self.stopped = Some(outcome);
        if self.session.interrupt() {
            self.patience = Some(Instant::now() + POLITE);
        } else {
            self.kept.send(&Control::Stop(0));
        }
    }

    async fn dispatch(&mut self) {
        let (task, mut doing) = (self.task, None);
        for fact in self.session.facts() {
            if matches!(fact, Fact::Text(_) | Fact::Tool { .. } | Fact::Read(_) | Fact::Requested { .. })
                && std::mem::take(&mut self.unheard)
            {
                self.worker.engine.observe(Observation::Heard(task)).await;
            }
            let observation = match fact {
                Fact::Conversation(id) => Observation::Conversation(task, id),
                Fact::Preface(prose) => Observation::Preface(task, prose),
                Fact::Read(reading) => Observation::Read(task, reading),
                Fact::Steered(mail) => Observation::Steered(task, mail),
                Fact::Requested { id, request } => {
                    self.requests.insert(id.clone());
                    Observation::Requested { task, id, request }
                }
                Fact::Withdrawn(id) => {
                    self.requests.remove(&id);
                    Observation::RequestWithdrawn(task, id)
                }
                own => {
                    self.absorb(own, &mut doing);
                    continue;
                }
            };
            self.worker.engine.observe(observation).await;
        }
        self.show(doing);
        self.meter().await;
    }

    /// The facts that the engine does not need one by one.
    fn absorb(&mut self, fact: Fact, doing: &mut Option<String>) {
        match fact {
            Fact::Version(version) => self.version = Some(version),
            Fact::Text(_) => *doing = Some("writing".into()),
            Fact::Tool { line, .. } => *doing = Some(line),
            Fact::Usage(total) => self.counted = total,
            Fact::Send(text) => {
                self.record(Tag::In, text.as_bytes());
                self.kept.send(&Control::Input(text));
            }
            Fact::Ended(outcome) if self.outcome.is_none() => {
                // Claude and codex save the conversation as they exit. Gemini has saved it, and may never exit.
                let saves = matches!(outcome, Outcome::Completed | Outcome::Stopped) && self.harness != Harness::Acp;
                self.kept.send(&Control::Stop(if saves { 1200 } else { 200 }));
                (self.outcome, self.patience) = (Some(outcome), None);
            }
            _ => {}
        }
    }

    fn show(&self, doing: Option<String>) {
        self.worker.engine.output.send_modify(|(count, activities)| {
            *count += 1;
            let current = activities.get(&self.task).map(|activity| &activity.doing);
            if let Some(doing) =
                doing.or_else(|| current.is_none().then(|| "starting".into())).filter(|doing| current != Some(doing))
            {
                activities.insert(self.task, Activity { doing, since: Timestamp::now() });
            }
        });
    }

    fn usage(&self) -> Usage {
        self.session.estimate().unwrap_or(self.counted)
    }

    /// A CLI's counts go to the engine as they come, short of a flood. Estimates change with every byte, and go only
    /// now and then, or when a cap may be near.
    fn metering_due(&self) -> Option<Instant> {
        let (total, (known, when)) = (self.usage(), self.metered);
        let pause = match self.harness {
            Harness::Text if self.headroom.is_none_or(|room| total.output - known.output < room) => METERING,
            Harness::Claude | Harness::Codex | Harness::Acp if self.is_flooding => METERING / 8,
            _ => Duration::ZERO,
        };
        (total != known).then(|| when + pause)
    }

    async fn meter(&mut self) {
        if self.metering_due().is_none_or(|due| due > Instant::now()) {
            return;
        }
        let (task, total) = (self.task, self.usage());
        let report = move |engine: &mut Engine| {
            engine.observe(Observation::Used(task, total));
            engine.headroom(task)
        };
        self.headroom = self.worker.engine.with(report).await.filter(|_| self.harness == Harness::Text);
        self.metered = (total, Instant::now());
        if self.headroom == Some(0) {
            // What is never read is never paid for, and the closed pipe stops the writer at once.
            self.stop(Outcome::Stopped);
            self.kept.stdout = None;
        }
    }
}

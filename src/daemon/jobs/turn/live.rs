//! A running turn: the CLI's bytes go to the transcript and the harness, and only facts go on to the engine.

use std::collections::HashSet;
use std::io;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use tokio::time::Instant;
use tracing::warn;

use super::links;
use super::meter::Meter;
use crate::daemon::engine::Instruction;
use crate::daemon::jobs::worker::Worker;
use crate::daemon::keeper_handle::{Heard, KeeperHandle, LastWords};
use crate::pure::domain::{Cause, Observation, Outcome, Request, Silence, TaskId, TurnEnd, Usage};
use crate::pure::harness::{Fact, Launch, Session, install_hint};
use crate::pure::limits;
use crate::system::keeper::{self, Control};
use crate::system::os;
use crate::system::store::transcript::{Closing, Opening, Tag, Writer};
use crate::system::workspace::{TaskContext, ToolCall};

/// How long a CLI has for its handshake, and to answer a polite stop.
const HANDSHAKE: Duration = Duration::from_secs(30);
const POLITE: Duration = Duration::from_millis(600);
const BUFFER: usize = 128 << 10;
/// A read of this size shows that the agent writes faster than its pipe is emptied.
const FLOOD: usize = 32 << 10;
/// How many of a turn's tool calls are held against the user's checkout, and how long after its start one may be told.
const MOST_CALLS: usize = 2000;
const DELAY: Duration = Duration::from_secs(3);

pub struct TurnResult {
    pub end: TurnEnd,
    /// Those that may have written something.
    pub calls: Vec<ToolCall>,
}

pub struct Turn<'a> {
    worker: &'a mut Worker,
    task: TaskId,
    command: Vec<String>,
    likely_cause_of_hanging: String,
    keeper: KeeperHandle,
    session: Session,
    transcript: Writer,
    /// The first word on how it ended stands.
    outcome: Option<Outcome>,
    /// What it counts as because it was stopped, and when the CLI's time to answer that runs out.
    stopped: Option<Outcome>,
    patience: Option<Instant>,
    version: Option<String>,
    bytes: u64,
    /// What a CLI prints before its handshake is over does not count.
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
    meter: Meter,
    /// When the limit that it has met is lifted.
    resets_at: Option<Timestamp>,
    started: Timestamp,
    calls: Vec<ToolCall>,
}

impl<'a> Turn<'a> {
    pub async fn start(worker: &'a mut Worker, launch: Launch) -> Result<Turn<'a>> {
        let task = worker.context.task.clone();
        let mut transcript = Writer::open(&worker.context.project.transcript(task.id))?;
        let opening = Opening {
            task: Some(task.id),
            turn: task.turns + 1,
            agent: task.agent.clone(),
            title: task.spec.title.clone(),
            format: launch.protocol.format(),
            earlier_cost: task.conversation.cost,
            dir: launch.dir.to_string_lossy().into(),
        };
        transcript.write_json(Tag::Turn, &opening)?;
        for notice in &launch.notices {
            transcript.write(Tag::Notice, notice.as_bytes())?;
        }

        let mut invocation = launch.invocation();
        invocation.set("BGSUP_TURN", opening.turn);
        let command = launch.command.clone();
        let likely_cause_of_hanging = launch.likely_cause_of_hanging();
        let session = Session::live(launch).after_spending(opening.earlier_cost);
        let started = Timestamp::now();
        let brief = worker.brief(invocation, worker.launcher()?)?;
        Ok(Turn {
            keeper: worker.spawn(brief).await?,
            worker,
            task: task.id,
            command,
            likely_cause_of_hanging,
            meter: Meter::new(session.is_plain_text()),
            session,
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
            resets_at: None,
            started,
            calls: Vec::new(),
        })
    }

    pub async fn run(mut self) -> TurnResult {
        let mut timer = std::pin::pin!(tokio::time::sleep(self.longest_silence()));
        if !self.keeper.has_begun() {
            self.worker.engine.observe(Observation::Launching(self.task, true)).await;
        }
        self.dispatch().await;
        if self.session.is_plain_text() {
            self.keeper.send(&Control::EndInput);
        }

        loop {
            let room = match self.meter.headroom {
                Some(tokens) => (tokens as usize).saturating_mul(4).clamp(1, BUFFER),
                None => BUFFER,
            };
            let should_speak =
                self.keeper.has_begun() && !self.silent && self.requests.is_empty() && self.outcome.is_none();
            let stalls = if should_speak { Some(self.last_output + self.longest_silence()) } else { None };
            let due =
                [self.patience, stalls, self.meter.due(self.usage(), self.is_flooding)].into_iter().flatten().min();
            // The timer may fire early, which costs less than moving it for each read.
            if let Some(due) = due
                && (due < timer.deadline() || timer.is_elapsed())
            {
                timer.as_mut().reset(due);
            }

            tokio::select! {
                heard = self.keeper.next(room) => match heard {
                    Heard::Out(bytes) => {
                        self.take_output(bytes);
                        self.end_silence().await;
                    }
                    Heard::Err(bytes) => {
                        self.record(Tag::Err, &bytes);
                        self.end_silence().await;
                    }
                    Heard::Begun => {
                        self.last_output = Instant::now();
                        self.worker.engine.observe(Observation::Launching(self.task, false)).await;
                    }
                    Heard::Over => break,
                },
                instruction = self.worker.next_instruction() => self.obey(instruction),
                () = &mut timer, if due.is_some() => {
                    if self.patience.take_if(|patience| *patience <= Instant::now()).is_some() {
                        self.keeper.send(&Control::Stop(0));
                    }
                    if stalls.is_some_and(|stalls| stalls <= Instant::now()) {
                        self.report_silence().await;
                    }
                }
            }
            self.dispatch().await;
            // A flood must not keep the other turns, or a client, waiting.
            tokio::task::yield_now().await;
        }
        self.end().await
    }

    fn longest_silence(&self) -> Duration {
        let stall = Duration::from_millis(self.worker.context.settings().stall_after_millis as u64);
        if self.session.is_starting() { stall.min(HANDSHAKE) } else { stall }
    }

    async fn report_silence(&mut self) {
        let silence = if self.session.is_starting() {
            let millis = self.longest_silence().as_millis() as i64;
            Silence::Handshake { millis, likely_cause: self.likely_cause_of_hanging.clone() }
        } else {
            Silence::Stall
        };
        self.silent = true;
        self.worker.engine.observe(Observation::Silent(self.task, Some(silence))).await;
    }

    async fn end(mut self) -> TurnResult {
        let LastWords { status: exit, errors } = self.keeper.last_words();
        // A stopped program may exit 0, and its last block may be half of one.
        let trusted_exit = if self.stopped.is_some() { None } else { exit };
        let closed = self.session.close(trusted_exit, &errors);
        let said = self.outcome.clone();
        self.meter.headroom = Some(0);
        self.is_flooding = false;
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
        let end = TurnEnd {
            resets_at: self.resets_at,
            message: self.session.last_message(),
            is_undercounted: self.counted.estimated > 0,
            ..outcome.into()
        };
        TurnResult { end, calls: self.calls }
    }

    fn take_output(&mut self, output: Vec<u8>) {
        let was_flooding = std::mem::replace(&mut self.is_flooding, output.len() >= FLOOD);
        let starts_flooding = self.is_flooding && !was_flooding;
        if starts_flooding && let Some(pipe) = &self.keeper.stdout {
            os::widen(pipe, 2 * BUFFER);
        }
        if !self.session.is_confidential() {
            self.record(Tag::Out, &output);
        }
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
            self.keeper.stdout = None;
            self.stop(Outcome::failed(Cause::Limit, "More than the limit of 1 GiB of output in one turn", ""));
        }
    }

    async fn end_silence(&mut self) {
        if self.session.is_starting() {
            return;
        }
        self.last_output = Instant::now();
        if std::mem::take(&mut self.silent) {
            self.worker.engine.observe(Observation::Silent(self.task, None)).await;
        }
    }

    fn obey(&mut self, instruction: Instruction) {
        match instruction {
            Instruction::Stop { asked: true } => self.stop(Outcome::Stopped),
            Instruction::Stop { asked: false } => {
                self.stop(Outcome::failed(Cause::Interrupted, "The turn was interrupted", "The daemon stopped it."))
            }
            Instruction::Reply(request, reply) => {
                self.requests.remove(&request);
                self.last_output = Instant::now();
                self.unheard = true;
                self.session.reply(&request, &reply);
            }
            Instruction::Steer(mail, input) => {
                if self.stopped.is_none() {
                    self.session.steer(mail, &input);
                }
            }
            Instruction::Permit(level) => {
                if !self.session.permit(level) {
                    self.stop(Outcome::Stopped);
                }
            }
        }
    }

    fn stop(&mut self, outcome: Outcome) {
        if self.stopped.is_some() || self.outcome.is_some() {
            return;
        }
        self.stopped = Some(outcome);
        if self.keeper.has_begun() && self.session.interrupt() {
            self.patience = Some(Instant::now() + POLITE);
        } else {
            self.keeper.send(&Control::Stop(0));
        }
    }

    async fn dispatch(&mut self) {
        let task = self.task;
        let mut doing = None;
        for fact in self.session.facts() {
            let is_response =
                matches!(fact, Fact::Text(_) | Fact::Tool { .. } | Fact::Read(_) | Fact::Requested { .. });
            if is_response && self.unheard {
                self.unheard = false;
                self.worker.engine.observe(Observation::Heard(task)).await;
            }
            let observation = match fact {
                Fact::Conversation(id) => Observation::Conversation(task, id),
                Fact::Preface(prose) => Observation::Preface(task, prose),
                Fact::Read(reading) => Observation::Read(task, reading),
                Fact::Steered(mail) => Observation::Steered(task, mail),
                Fact::Subscribed(is_subscription) => Observation::Subscribed(task, is_subscription),
                Fact::Windows(windows) => {
                    let full = windows.iter().filter(|window| window.is_full());
                    self.resets_at = full.map(|window| window.resets_at).chain(self.resets_at).max();
                    Observation::Windows(task, windows)
                }
                Fact::Requested { id, mut request } => {
                    if let Request::Tool(tool) = &mut request
                        && let Ok(workspace) = self.worker.context.workspace()
                    {
                        links::resolve(tool, &workspace.dir);
                    }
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

        self.worker.engine.show_activity(doing, Timestamp::now() - self.last_output.elapsed());
        self.report_usage().await;
    }

    /// The facts that the engine does not need one by one.
    fn absorb(&mut self, fact: Fact, doing: &mut Option<String>) {
        match fact {
            Fact::Version(version) => self.version = Some(version),
            Fact::Commands(names) => {
                let TaskContext { project, task, .. } = &self.worker.context;
                if let Err(error) = project.remember_commands(&task.agent, &names) {
                    warn!("cannot note the commands of {}: {error}", task.agent);
                }
            }
            Fact::Text(_) => *doing = Some("writing".into()),
            Fact::Tool { line, .. } => *doing = Some(line),
            Fact::MayWrite(text) if self.calls.len() < MOST_CALLS => {
                self.calls.push(ToolCall { text, since: self.started.max(Timestamp::now() - DELAY) });
            }
            Fact::Usage(total) => self.counted = total,
            Fact::ResetsAfter(wait) => self.resets_at = Timestamp::now().checked_add(wait).ok(),
            Fact::Did(deed) => self.record(Tag::Notice, deed.as_bytes()),
            Fact::Send(text) => {
                self.record(Tag::In, text.as_bytes());
                self.keeper.send(&Control::Input(text));
            }
            Fact::Ended(outcome) if self.outcome.is_none() => {
                let saves = matches!(outcome, Outcome::Completed | Outcome::Stopped) && self.session.saves_on_exit();
                self.keeper.send(&Control::Stop(if saves { 1200 } else { 200 }));
                self.outcome = Some(outcome);
                self.patience = None;
            }
            _ => {}
        }
    }

    fn usage(&self) -> Usage {
        self.session.estimate().unwrap_or(self.counted)
    }

    async fn report_usage(&mut self) {
        let total = self.usage();
        if self.meter.due(total, self.is_flooding).is_none_or(|due| due > Instant::now()) {
            return;
        }
        self.meter.tell(&self.worker.engine, self.task, total).await;
        if self.meter.headroom == Some(0) {
            // What is never read is never paid for, and the closed pipe stops the writer at once.
            self.stop(Outcome::Stopped);
            self.keeper.stdout = None;
        }
    }
}

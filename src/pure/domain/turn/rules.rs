//! A turn from start to end. However it ends, the task is left with a reason to go on or an ask.

use super::event::TurnEvent;
use super::{Outcome, Silence, Turn, TurnEnd};
use crate::pure::domain::actor::{Actor, Holder};
use crate::pure::domain::ask::event::AskEvent;
use crate::pure::domain::ask::{About, Cause, Subject};
use crate::pure::domain::draft::{Draft, RuleResult, refuse};
use crate::pure::domain::event::Event;
use crate::pure::domain::evidence::Delivery;
use crate::pure::domain::evidence::event::EvidenceEvent;
use crate::pure::domain::id::{AskId, MailId, TaskId};
use crate::pure::domain::job::readiness::Due;
use crate::pure::domain::mail::event::MailEvent;
use crate::pure::domain::mail::{Mail, Message};
use crate::pure::domain::task::Task;
use crate::pure::domain::task::event::TaskEvent;
use crate::pure::domain::task::spec::Mode;
use crate::pure::domain::units;
use crate::pure::signal::{Kind, Question, Reading, Signal};
use crate::pure::text;

/// Delegations refused in a row before the human hears of it.
const REFUSALS: u32 = 3;

impl Draft<'_> {
    pub fn start_turn(&mut self, id: TaskId, prompt: Option<String>) -> RuleResult {
        let task = self.unfinished(id)?;
        if !self.state.is_ready(&task, self.now) || task.needs_preparing() {
            refuse!("{id} is not ready for a turn: it is {}", self.state.state_of(&task));
        }

        let woken = self.state.due(&task) == Some(Due::Wake);
        if !woken {
            self.recall(id, false);
        }
        if let Some(prompt) = prompt {
            self.emit(Event::Turn(id, TurnEvent::Prompted { prompt }));
        }
        self.emit(Event::Turn(id, TurnEvent::TurnStarted { woken, allowance: self.state.allowance(&task, self.now) }));
        Ok(())
    }

    pub fn remember_conversation(&mut self, id: TaskId, conversation: String) -> RuleResult {
        if self.running(id)?.conversation.id.as_ref() != Some(&conversation) {
            self.emit(Event::Turn(id, TurnEvent::Conversation { id: Some(conversation) }));
        }
        Ok(())
    }

    /// The next turn starts a new one, from the task, its checkpoints and the decisions.
    pub fn forget_conversation(&mut self, id: TaskId) {
        if self.task(id).conversation.id.is_some() {
            self.emit(Event::Turn(id, TurnEvent::Conversation { id: None }));
        }
    }

    pub fn heard(&mut self, id: TaskId) {
        if self.task(id).turn.as_ref().is_some_and(|turn| !turn.heard && !turn.mail.is_empty()) {
            self.emit(Event::Turn(id, TurnEvent::Heard {}));
        }
    }

    /// Mail goes to an agent outside a prompt. `seen` when it is certain to have arrived.
    pub fn pass(&mut self, id: TaskId, mail: Vec<MailId>, seen: bool) {
        self.emit(Event::Mail(MailEvent::Passed { task: Some(id), agent: self.task(id).agent.clone(), mail }));
        if seen {
            self.heard(id);
        }
    }

    pub fn preface(&mut self, id: TaskId, prose: &str) {
        if self.task(id).turn.as_ref().is_some_and(|turn| *turn.preface != *prose) {
            self.emit(Event::Turn(id, TurnEvent::Prefaced { prose: prose.into() }));
        }
    }

    pub fn read(&mut self, id: TaskId, reading: Reading) {
        let task = self.task(id);
        let author = if self.actor == Actor::Supervisor { Actor::Agent(id) } else { self.actor.clone() };
        let signal = match reading {
            Ok(signal) => signal,
            Err(block) => return self.emit_as(author, Event::Turn(id, TurnEvent::Garbled { block })),
        };
        self.emit_as(author, Event::Turn(id, TurnEvent::Signalled { signal: signal.clone() }));

        let same = |open: &Signal| {
            let is_open = |new: &Question| open.questions.iter().any(|old| old.text == new.text);
            open.kind == signal.kind && open.gist() == signal.gist() && signal.questions.iter().all(is_open)
        };
        let is_repeated = self
            .state
            .asks_of(&task)
            .any(|ask| ask.turn < task.turns && matches!(&ask.subject, Subject::Signal(open) if same(open)));
        let needs_decision = !signal.is_report() && !is_repeated;
        if task.has_ended() || !needs_decision {
            return;
        }

        self.recall(id, false);
        match signal.kind {
            Kind::DelegateWork => self.request_delegation(id, signal),
            _ => self.raise(id, Subject::Signal(signal)),
        }
    }

    pub fn silence(&mut self, id: TaskId, silence: Option<Silence>) {
        self.withdraw(id, "its output came back", |subject| subject.about() == Some(&About::Silence));
        let task = self.task(id);
        let (summary, evidence) = match silence {
            Some(_) if task.has_ended() => return,
            Some(Silence::Handshake { millis, likely_cause }) => {
                (format!("{} has not started up in {}", task.agent, units::show_duration(millis)), likely_cause)
            }
            Some(Silence::Stall) => (
                format!("No output for {}", units::show_duration(self.state.settings_of(&task).stall_after_millis)),
                "The process is still running, and is left alone.".into(),
            ),
            None => return,
        };
        self.problem(id, Cause::Stalled, About::Silence, summary, evidence);
    }

    /// The daemon starts with no processes. The time since a turn's last entry is unknown, and not charged.
    pub fn restart(&mut self, reason: &str) {
        for task in self.active().iter().filter(|task| task.holder.is_none()) {
            if let Some(turn) = &self.task(task.id).turn {
                let outcome = if turn.halting {
                    Outcome::Stopped
                } else {
                    Outcome::failed(Cause::Interrupted, "The turn was interrupted", reason)
                };
                self.close_turn(task.id, outcome.into());
            }
        }
        self.disconnect(|holder| holder != Holder::Folder);
    }

    pub fn end_turn(&mut self, id: TaskId, end: TurnEnd) {
        self.meter_time(id);
        self.close_turn(id, end);
    }

    fn close_turn(&mut self, id: TaskId, end: TurnEnd) {
        let TurnEnd { mut outcome, resets_at, message, is_undercounted, files, snapshot, saved } = end;
        let task = self.task(id);
        let Some(turn) = &task.turn else { return };
        let said_something = turn.signalled || turn.report.is_some();
        let has_finished = outcome == Outcome::Completed && said_something;
        if turn.halting && !has_finished {
            outcome = Outcome::Stopped;
        }

        self.withdraw(id, "the turn ended", |subject| subject.is_live() || subject.about() == Some(&About::Silence));
        let closing = text::tail(message.trim(), 2000).into();
        let inspected = task.evidence().and_then(|evidence| evidence.workspace_tree.as_ref());
        let has_changed = inspected.zip(snapshot.as_ref()).is_some_and(|(inspected, now)| inspected != now);
        self.emit(Event::Turn(id, TurnEvent::TurnEnded { outcome: outcome.clone(), closing, files, snapshot }));
        if let Some(saved) = saved {
            self.checkpointed(id, saved);
        }
        if outcome == Outcome::Completed {
            self.record_rulings(id, turn);
        }
        if task.has_ended() {
            return;
        }

        if has_changed {
            self.outdate(id);
        }
        let is_complete = outcome == Outcome::Completed;
        match outcome {
            Outcome::Completed => self.complete(&task, turn, message),
            Outcome::Stopped => self.go_on(id, None, "Your last turn was stopped part way, and you may now go on."),
            Outcome::Forgotten if task.conversation.id.is_some() => {
                self.forget_conversation(id);
                let remark = format!(
                    "{} had lost the conversation, so a new one starts from the task, its checkpoints and your decisions.",
                    task.agent
                );
                self.emit(Event::Task(id, TaskEvent::Remarked { remark }));
                self.go_on(id, None, "Your earlier conversation was lost, so this is a new one.");
            }
            Outcome::Forgotten if task.turns == 1 && task.spec.adopted.is_some() => {
                self.go_on(id, None, "The human's conversation could not be forked, so you have it as text.");
            }
            Outcome::Forgotten => {
                let summary = "The CLI could not start a conversation".into();
                self.problem_or_skip(id, Cause::Crashed, About::Turn, summary, message);
            }
            Outcome::Failed { cause: Cause::RateLimit, summary, evidence } => {
                self.park(&task, Cause::RateLimit, resets_at, evidence);
                if !self.skip_if_optional(id, &summary) {
                    self.go_on(id, None, "Your last turn met a rate limit, which has passed.");
                }
            }
            Outcome::Failed { cause: Cause::Unavailable, evidence, .. } => {
                self.park(&task, Cause::Unavailable, None, evidence);
                self.go_on(id, None, "Your last turn was cut off because the model could not be reached. Go on.");
            }
            Outcome::Failed { cause, summary, evidence } if cause.spoils_conversation() => {
                self.forget_conversation(id);
                self.problem_or_skip(id, cause, About::Turn, summary, evidence);
            }
            Outcome::Failed { cause, summary, evidence } => {
                self.problem_or_skip(id, cause, About::Turn, summary, evidence)
            }
        }

        // A turn that was cut short before any call has cost nothing.
        let has_spent = is_complete || turn.usage.input + turn.usage.output > 0;
        self.check_caps_held(id, has_spent && turn.usage.known_cost().is_none(), is_complete && is_undercounted);
    }

    fn complete(&mut self, task: &Task, turn: &Turn, message: String) {
        let id = task.id;
        if task.is_reviewer() && self.reviewer_done(task, turn, &message) {
            return;
        }

        let is_known = |report: &Signal| task.report().is_some_and(|old| old.repeats(report));
        if task.mode() != Mode::Work {
            self.overtake(id, turn);
            if turn.malformed.is_empty() {
                self.conclude(id, turn, &message);
            }
        } else if let Some(report) = turn.report.clone().filter(|report| !is_known(report)) {
            let overtaken = self.overtake(id, turn);
            self.recall(id, false);
            let delivery = Delivery { report: Some(report), message: message.clone(), overtaken };
            self.emit(Event::Evidence(id, EvidenceEvent::Delivered { delivery: delivery.into() }));
        }

        // Some agents end their turn when a request is refused. The reason, which they have yet to hear, resumes them.
        let is_refusal = |mail: &Mail| matches!(*mail.message, Message::Permission { denial: Some(_), .. });
        let has_concluded = turn.report.is_some() || task.mode() != Mode::Work;
        let may_end_silently = turn.woken || task.mail.iter().any(is_refusal);
        let owes_report = !has_concluded && !turn.signalled && !may_end_silently;
        if let Some(first) = turn.malformed.first() {
            let blocks: Vec<_> =
                turn.malformed.iter().map(|block| format!("{}\n({})", block.raw, block.reason)).collect();
            let summary = format!("A block could not be read: {}", first.reason);
            self.problem_or_skip(id, Cause::Malformed, About::Reply(message), summary, blocks.join("\n\n"));
        } else if owes_report {
            let summary = format!("Ended without a report: {}", text::one_line(&text::last_lines(&message, 1), 200));
            let summary = summary.trim_end_matches([':', ' ']).into();
            self.problem_or_skip(id, Cause::NoReport, About::Reply(message), summary, String::new());
        } else if task.setbacks.refusals >= REFUSALS {
            let summary = format!("{} delegations in a row were refused for a limit", task.setbacks.refusals);
            let reasons = task.mail.iter().rev().find_map(|mail| match &*mail.message {
                Message::DelegationDeclined { reason, .. } => Some(reason.clone()),
                _ => None,
            });
            self.problem_or_skip(id, Cause::Limit, About::Turn, summary, reasons.unwrap_or_default());
        }
    }

    /// A report withdraws the questions and blockers that came before it in its turn. Returns what they said.
    fn overtake(&mut self, id: TaskId, turn: &Turn) -> Vec<String> {
        let mut gists = Vec::new();
        for ask in turn.overtaken.iter().map(|ask| self.state.ask(*ask).clone()).collect::<Vec<_>>() {
            let is_open_from_this_turn = ask.closure.is_none() && ask.turn == self.task(id).turns;
            if is_open_from_this_turn
                && let Subject::Signal(signal) = &ask.subject
                && signal.kind != Kind::DelegateWork
            {
                gists.push(signal.gist().into());
                gists.extend(signal.questions.iter().skip(1).map(|question| question.text.clone()));
                self.emit(Event::Ask(
                    id,
                    AskEvent::Withdrawn { ask: ask.id, reason: "the agent reported before it was answered".into() },
                ));
            }
        }
        gists
    }

    /// Has the agent take up work that it did not finish. What it delivered before that no longer stands.
    pub fn go_on(&mut self, id: TaskId, ask: Option<AskId>, reason: impl Into<String>) {
        self.recall(id, false);
        self.tell(id, ask, Message::Continue { reason: reason.into() });
    }

    /// A turn ended badly.
    pub fn problem_or_skip(&mut self, id: TaskId, cause: Cause, about: About, summary: String, evidence: String) {
        if !self.skip_if_optional(id, &summary) {
            self.problem(id, cause, about, summary, evidence);
        }
    }
}

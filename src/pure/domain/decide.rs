//! Hands each command to the rule for it, and then lets happen whatever needs nobody's word.

use jiff::ZonedDateTime;

use super::actor::Actor;
use super::ask::Subject;
use super::command::{Command, Observation, Rejection};
use super::draft::{Draft, RuleResult, refuse};
use super::event::{Event, Record};
use super::mail::extras::Extras;
use super::project::event::ProjectEvent;
use super::state::State;
use super::turn::event::TurnEvent;

/// The events that follow from a command, with all that they set off.
pub fn decide(state: &State, actor: Actor, command: Command, now: &ZonedDateTime) -> Result<Vec<Record>, Rejection> {
    let mut draft = Draft { state: state.clone(), records: Vec::new(), actor, now, extras: Extras::default() };
    draft.obey(command)?;
    draft.actor = Actor::Supervisor;
    draft.draw_consequences();
    Ok(draft.records)
}

impl Draft<'_> {
    fn obey(&mut self, command: Command) -> RuleResult {
        match (self.actor.clone(), command) {
            (Actor::Supervisor, Command::Observe(observation)) => self.observe(observation),
            (_, Command::Observe(_)) | (Actor::Supervisor, _) => refuse!("only the daemon reports what it saw"),
            (_, Command::Note { to, text, wake }) => self.note(to, text, wake),
            (_, Command::Progress { task, percent, note }) => self.progress(task, percent, note),
            (_, Command::Collect(holder)) => self.collect(holder),
            (Actor::Outside(agent), Command::Claim(task, holder)) => self.claim(task, agent, holder),
            (Actor::Outside(agent), Command::HandIn { task, holder, readings, message }) => {
                self.hand_in(task, &agent, holder, readings, message)
            }
            (_, Command::Claim(..) | Command::HandIn { .. }) => {
                refuse!("only an outside agent claims and hands in tasks; a spawned one writes blocks")
            }
            (Actor::Agent(_) | Actor::Outside(_), _) => refuse!(
                "an agent cannot decide asks, start or stop tasks, or change budgets; write a block, and the human will"
            ),
            (_, Command::Queue(specs)) => self.queue_all(specs),
            (_, Command::QueuePlan(plan)) => self.queue_plan(plan),
            (_, Command::Decide(ask, decision)) => self.decide(ask, decision),
            (_, Command::Send(task, text)) => self.send(task, text),
            (_, Command::With(command, extras)) => {
                self.extras = extras;
                let result = self.obey(*command);
                self.extras = Extras::default();
                result
            }
            (_, Command::Revise(ask, text)) => self.revise(ask, &text),
            (_, Command::Permit(task, permissions)) => self.permit(task, permissions),
            (_, Command::Stop(task)) => self.stop(task),
            (_, Command::Resume { task, agent, fresh }) => self.resume(task, agent, fresh),
            (_, Command::Cancel(task)) => self.cancel(task),
            (_, Command::StopAll) => self.hold(true),
            (_, Command::ResumeAll) => self.hold(false).and_then(|()| self.resume_interrupted()),
            (_, Command::ResumeInterrupted) => self.resume_interrupted(),
            (_, Command::Remember(text)) => self.remember(&text),
            (_, Command::Merge { task, into }) => self.merge(task, into),
            (_, Command::Recheck(task)) => self.recheck(task),
            (_, Command::Reword(task, message)) => self.reword(task, &message),
            (_, Command::Undo(task, commit)) => self.undo(task, commit),
            (_, Command::Rewind { task, turn }) => self.rewind(task, turn),
            (_, Command::Comment { task, place, text }) => self.comment(task, place, text),
            (_, Command::EditComment(task, comment, text)) => self.edit_comment(task, comment, text),
            (_, Command::DeleteComment(task, comment)) => self.delete_comment(task, comment),
            (_, Command::MarkRead { task, path, version }) => self.mark_read(task, path, version),
            (_, Command::Clean) => self.clean(),
            (_, Command::Revoke(number)) => self.revoke(number),
        }
    }

    fn observe(&mut self, observation: Observation) -> RuleResult {
        match observation {
            Observation::Configured(configuration) => self.configure(configuration),
            Observation::Relocated { from, to } => self.emit(Event::Project(ProjectEvent::Relocated { from, to })),
            Observation::Restarted(reason) => self.restart(&reason),
            Observation::Tick => {
                for task in self.active() {
                    self.meter_time(task.id);
                }
            }
            Observation::Launching(task, is_waiting) => self.launching(task, is_waiting)?,
            Observation::Slept(length) => self.discount_sleep(length),
            Observation::Disconnected(holder) => self.disconnect(|held| held == holder),
            Observation::TurnStarts { task, prompt } => self.start_turn(task, Some(prompt))?,
            Observation::Briefed(task, prompt) => self.emit(Event::Turn(task, TurnEvent::Prompted { prompt })),
            Observation::Conversation(task, id) => self.remember_conversation(task, id)?,
            Observation::Heard(task) => self.heard(self.running(task)?.id),
            Observation::Steered(task, mail) => self.pass(self.running(task)?.id, vec![mail], true),
            Observation::Preface(task, prose) => self.preface(self.running(task)?.id, &prose),
            Observation::Read(task, reading) => self.read(self.running(task)?.id, reading),
            Observation::Requested { task, id, request } => self.request(self.running(task)?.id, id, request),
            Observation::RequestWithdrawn(task, id) => self.withdraw(
                task,
                "its CLI no longer waits for it",
                |subject| matches!(subject, Subject::Live { id: open, .. } if *open == id),
            ),
            Observation::Used(task, total) => self.meter_tokens(self.running(task)?.id, total),
            Observation::Windows(task, windows) => self.update_windows(&self.running(task)?.agent, windows),
            Observation::Subscribed(task, is_subscription) => {
                self.change_account(&self.running(task)?.agent, |account| account.is_subscription = is_subscription)
            }
            Observation::Untested(task, major) => {
                let agent = &self.unfinished(task)?.agent;
                if !self.state.accepts_version(agent, major) {
                    self.change_account(agent, |account| account.untested_version = Some(major));
                }
            }
            Observation::Silent(task, silence) => self.silence(self.running(task)?.id, silence),
            Observation::TurnEnded(task, end) => self.end_turn(self.running(task)?.id, end),
            Observation::Reached(task, milestone) => self.milestone(task, milestone)?,
            Observation::Finished(task, finished) => self.job_finished(task, finished)?,
            Observation::Polled(task, status) => self.polled(task, status)?,
            Observation::TargetSeen(branch, tip) => self.target_seen(branch, tip),
        }
        Ok(())
    }

    /// Lets everything happen that needs nobody's word, until nothing more does.
    fn draw_consequences(&mut self) {
        loop {
            let emitted = self.records.len();
            for id in self.state.active.clone() {
                self.watch_base(id);
                self.watch_dependencies(id);
                self.share_answers(id);
                self.judge(id);
                self.end_if_landed(id);
            }
            self.watch_gates();
            if self.records.len() == emitted {
                break;
            }
        }
    }
}

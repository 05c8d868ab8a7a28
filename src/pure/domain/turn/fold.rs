//! What a turn's events do to the state.

use std::sync::Arc;

use jiff::Timestamp;

use super::event::TurnEvent;
use super::{Outcome, Turn};
use crate::pure::domain::id::TaskId;
use crate::pure::domain::mail::Message;
use crate::pure::domain::name::TreeId;
use crate::pure::domain::state::State;
use crate::pure::domain::task::Task;
use crate::pure::domain::units::Usd;
use crate::pure::domain::workspace::Workspace;
use crate::pure::domain::workspace::checkpoints::TurnEnds;
use crate::pure::signal::Signal;

impl State {
    pub(in crate::pure::domain) fn fold_turn(&mut self, id: TaskId, event: &TurnEvent, at: Timestamp) {
        let task = self.task_mut(id);
        match event {
            TurnEvent::Prompted { .. } | TurnEvent::Replied { .. } => {}
            TurnEvent::TurnStarted { woken, allowance } => self.begin_turn(id, *woken, *allowance, at),
            TurnEvent::Launching { is_waiting } => task.edit_turn(|turn| {
                turn.is_launching = *is_waiting;
                turn.metered = if *is_waiting { None } else { Some(at) };
            }),
            TurnEvent::Conversation { id: conversation } => {
                if task.conversation.id != *conversation {
                    task.forget_conversation();
                    task.conversation.id = conversation.clone();
                }
            }
            TurnEvent::Heard {} => {
                self.mark_reached(id, true);
                self.task_mut(id).edit_turn(|turn| {
                    // Notes and permissions are said once; only decisions are worth repeating.
                    turn.mail
                        .retain(|mail| !mail.message.is_note() && !matches!(*mail.message, Message::Permission { .. }));
                    turn.heard = true;
                });
            }
            TurnEvent::Prefaced { prose } => task.edit_turn(|turn| turn.preface = prose.clone()),
            TurnEvent::Signalled { signal } => task.take_signal(signal),
            TurnEvent::Garbled { block } => task.edit_turn(|turn| turn.malformed.push(block.clone())),
            TurnEvent::Halting {} => task.edit_turn(|turn| turn.halting = true),
            TurnEvent::TurnEnded { outcome, files, snapshot, .. } => {
                let completed = *outcome == Outcome::Completed;
                self.mark_reached(id, completed);
                if completed {
                    self.end_parkings(id);
                }
                self.take_files(id, files, snapshot.as_ref());
                self.task_mut(id).end_turn(completed, at);
            }
        }
    }

    fn begin_turn(&mut self, id: TaskId, woken: bool, allowance: Option<Usd>, at: Timestamp) {
        let from = self.latest_version(self.task(id)).map(String::from);
        let model = self.model(self.task(id)).map(String::from);
        let notes = self.boxes.remove(&self.task(id).agent.clone()).unwrap_or_default();
        let task = self.task_mut(id);
        task.mail.extend(notes);
        task.model = model;
        let mail: Vec<_> = task.mail.extract_if(.., |mail| !woken || mail.message.is_for_woken_turn()).collect();
        let hops = mail.iter().filter_map(|mail| match *mail.message {
            Message::Note { wake: true, hops, .. } => Some(hops),
            _ => None,
        });
        let hops = hops.max().unwrap_or(0);

        task.turns += 1;
        task.since = at;
        task.checkpoints.is_due = false;
        task.checkpoints.turns.push(TurnEnds { from, to: None, base: None, delivery: None });
        task.turn = Some(Box::new(Turn { mail, woken, hops, allowance, metered: Some(at), ..Turn::default() }));
    }

    fn latest_version<'a>(&'a self, task: &'a Task) -> Option<&'a str> {
        let host = self.host(task);
        match host.worktree() {
            Some(worktree) => Some(host.checkpoints.latest_commit.as_deref().unwrap_or(&worktree.base)),
            None => task.checkpoints.snapshot.as_deref().or(task.workspace.as_ref()?.base()),
        }
    }

    /// What a turn has left in its directory. In a worktree, the checkpoint that follows marks its end.
    fn take_files(&mut self, id: TaskId, files: &[String], snapshot: Option<&TreeId>) {
        let is_in_place = self.host(self.task(id)).worktree().is_none();
        let task = self.task_mut(id);
        if let Some(tree) = snapshot {
            task.checkpoints.snapshot = Some(tree.clone());
            if is_in_place && let Some(ends) = task.checkpoints.turns.last_mut() {
                ends.to.get_or_insert_with(|| tree.to_string());
            }
        }
        if !task.has_ended() {
            task.checkpoints.touched.extend(files.iter().cloned());
            task.checkpoints.is_due = task.workspace.as_ref().is_some_and(Workspace::is_local);
        }
    }

    /// Marks the asks whose decisions the running turn carries.
    fn mark_reached(&mut self, id: TaskId, reached: bool) {
        let mail = self.task(id).turn.iter().flat_map(|turn| &turn.mail);
        let asks: Vec<_> = mail.filter_map(|mail| mail.ask).collect();
        for ask in asks {
            self.ask_mut(ask).reached = Some(reached);
        }
    }
}

impl Task {
    pub fn edit_turn(&mut self, edit: impl FnOnce(&mut Turn)) {
        if let Some(turn) = &mut self.turn {
            edit(turn);
        }
    }

    pub fn forget_conversation(&mut self) {
        self.conversation.id = None;
        self.conversation.cost = Usd(0);
        self.conversation.is_briefed = false;
    }

    fn take_signal(&mut self, signal: &Signal) {
        let Some(turn) = &mut self.turn else { return };
        turn.checkpoints += 1;
        self.conversation.history.push(Arc::new(Message::Checkpoint { fields: signal.digest() }));
        if signal.is_report() {
            turn.report = Some(signal.clone());
            turn.overtaken = self.asks.clone();
        } else {
            turn.signalled = true;
        }
    }

    /// The mail of a turn that did not complete may not have been seen, so it is sent again.
    fn end_turn(&mut self, completed: bool, at: Timestamp) {
        let Some(turn) = self.turn.take() else { return };
        self.since = at;
        if completed {
            self.conversation.is_briefed = true;
            let worth_keeping =
                |message: &Arc<Message>| !message.is_note() && !matches!(**message, Message::Continue { .. });
            let told = turn.mail.into_iter().map(|mail| mail.message).filter(worth_keeping);
            // What it was told came before what it said in this turn.
            let said = self.conversation.history.iter().rev().take(turn.checkpoints).count();
            let place = self.conversation.history.len() - said;
            self.conversation.history.splice(place..place, told);
        } else {
            let unseen = turn.mail.into_iter().filter(|mail| !matches!(*mail.message, Message::Continue { .. }));
            self.mail.splice(..0, unseen);
        }
    }
}

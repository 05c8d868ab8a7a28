//! What mail's events do to the state.

use super::event::MailEvent;
use super::{Mail, Message, Recipient};
use crate::pure::domain::id::MailId;
use crate::pure::domain::state::State;
use crate::pure::domain::task::Task;

impl State {
    pub(in crate::pure::domain) fn fold_mail(&mut self, event: &MailEvent) {
        match event {
            MailEvent::Mailed { to, mail } => {
                self.mails = mail.id.0;
                if let Some(ask) = mail.ask {
                    self.ask_mut(ask).reached = Some(false);
                }
                match to {
                    Recipient::Agent(agent) => self.boxes.entry(agent.clone()).or_default().push(mail.clone()),
                    Recipient::Task(task) => self.task_mut(*task).receive(mail),
                }
            }
            MailEvent::Passed { task: Some(task), mail, .. } => self.task_mut(*task).pass(mail),
            MailEvent::Passed { task: None, agent, .. } => {
                self.boxes.remove(agent);
            }
        }
    }
}

impl Task {
    fn receive(&mut self, mail: &Mail) {
        match &*mail.message {
            Message::Build { proposal, .. } => self.conclusion = Some(proposal.text.clone()),
            Message::Human { .. } => self.wording.set_resolving(false),
            _ => {}
        }
        self.attachments.extend(mail.extras.attachments.clone());
        self.mail.push(mail.clone());
    }

    fn pass(&mut self, ids: &[MailId]) {
        let mail: Vec<_> = self.mail.extract_if(.., |mail| ids.contains(&mail.id)).collect();
        let Some(turn) = &mut self.turn else {
            self.conversation.history.extend(mail.into_iter().map(|mail| mail.message));
            return;
        };

        // A report written before a message from the human does not answer it.
        if mail.iter().any(|mail| matches!(*mail.message, Message::Human { .. })) {
            turn.report = None;
        }
        // A woken turn that is given a decision or a message owes a signal like any other.
        if mail.iter().any(|mail| mail.message.resumes() && !matches!(*mail.message, Message::Permission { .. })) {
            turn.woken = false;
        }
        turn.heard = false;
        turn.mail.extend(mail);
    }
}

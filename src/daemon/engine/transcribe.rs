//! The events that belong in a task's output, between the agent's own lines.

use crate::pure::domain::{AskEvent, Event, MailEvent, Message, Recipient, Reply, State, TaskEvent, TurnEvent};
use crate::pure::view;
use crate::system::store::transcript::Tag;

pub struct Line {
    pub tag: Tag,
    pub text: String,
}

pub fn line(state: &State, event: &Event) -> Option<Line> {
    match event {
        Event::Ask(_, AskEvent::Decided { ask, decision, .. }) => {
            Some(Line { tag: Tag::Decision, text: format!("{ask} {decision}") })
        }
        Event::Task(_, TaskEvent::Permitted { permissions, .. }) => {
            Some(Line { tag: Tag::Decision, text: format!("permissions: {permissions}") })
        }
        Event::Task(_, TaskEvent::Remarked { remark, .. }) => Some(Line { tag: Tag::Decision, text: remark.clone() }),
        Event::Mail(MailEvent::Mailed { to: Recipient::Task(_), mail }) => match &*mail.message {
            Message::Human { text } if mail.ask.is_none() => {
                Some(Line { tag: Tag::Decision, text: format!("message: {text}") })
            }
            Message::Comments { comments } => Some(Line { tag: Tag::Decision, text: view::list_comments(comments) }),
            _ => None,
        },
        Event::Ask(_, AskEvent::Withdrawn { ask, reason, .. }) if state.ask(*ask).subject.is_live() => {
            Some(Line { tag: Tag::Notice, text: format!("The request {ask} was cancelled: {reason}.") })
        }
        Event::Turn(task, TurnEvent::Replied { reply: Reply::Deny(reason), .. })
            if state.task(*task).turn.as_ref().is_some_and(|turn| turn.halting) =>
        {
            Some(Line { tag: Tag::Notice, text: format!("A request was refused. {reason}") })
        }
        _ => None,
    }
}

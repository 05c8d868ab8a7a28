//! The events that belong in a task's output, between the agent's own lines.

use crate::pure::domain::{Event, Message, Recipient, Reply, State};
use crate::pure::view;
use crate::system::store::transcript::Tag;

pub fn line(state: &State, event: &Event) -> Option<(Tag, String)> {
    match event {
        Event::Decided { ask, decision, .. } => Some((Tag::Decision, format!("{ask} {decision}"))),
        Event::Permitted { permissions, .. } => Some((Tag::Decision, format!("permissions: {permissions}"))),
        Event::Remarked { remark, .. } => Some((Tag::Decision, remark.clone())),
        Event::Mailed { to: Recipient::Task(_), mail } => match &*mail.message {
            Message::Human { text } if mail.ask.is_none() => Some((Tag::Decision, format!("message: {text}"))),
            Message::Comments { comments } => Some((Tag::Decision, view::list_comments(comments))),
            _ => None,
        },
        Event::Withdrawn { ask, reason, .. } if state.ask(*ask).subject.is_live() => {
            Some((Tag::Notice, format!("The request {ask} was cancelled: {reason}.")))
        }
        Event::Replied { task, reply: Reply::Deny(reason), .. }
            if state.task(*task).turn.as_ref().is_some_and(|turn| turn.halting) =>
        {
            Some((Tag::Notice, format!("A request was refused. {reason}")))
        }
        _ => None,
    }
}

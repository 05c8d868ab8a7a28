//! Turns that end in words and not in work: the answer to a question, and a proposal.

use super::event::AskEvent;
use super::{About, Ask, Cause, Decision, Proposal, Subject};
use crate::pure::domain::draft::{Draft, RuleResult, check_text, refuse};
use crate::pure::domain::event::Event;
use crate::pure::domain::id::{AskId, TaskId};
use crate::pure::domain::mail::Message;
use crate::pure::domain::task::spec::Mode;
use crate::pure::domain::task::stage::End;
use crate::pure::domain::turn::Turn;
use crate::pure::signal::{self, Signal};

impl Draft<'_> {
    /// Puts the agent's words before the human, or that it had none.
    pub fn conclude(&mut self, id: TaskId, turn: &Turn, message: &str) {
        // The agent first hears what it has asked for, or has been sent meanwhile, and then speaks again.
        let task = self.task(id);
        if !task.asks.is_empty() || task.mail.iter().any(|mail| mail.message.resumes()) {
            return;
        }

        let text = words(message, turn.report.as_ref());
        if text.is_empty() {
            self.problem_or_skip(id, Cause::NoReport, About::Turn, "Ended without a word".into(), String::new());
        } else if task.mode() == Mode::Propose {
            self.raise(id, Subject::Proposal(Proposal { text: text.into(), is_edited: false }));
        } else {
            self.raise(id, Subject::Reply(text.into()));
        }
    }

    pub fn take_reply(&mut self, ask: &Ask, decision: Decision) -> RuleResult {
        match decision {
            Decision::Approve(approval) if approval.message.is_none() => self.finish(ask.task, End::Done, None),
            Decision::Answer(texts) => self.tell(ask.task, Some(ask.id), Message::Human { text: texts.join("\n") }),
            _ => refuse!("{} is a reply: answer it to ask more, or approve it as it is to close the task", ask.id),
        }
        Ok(())
    }

    pub fn take_proposal(&mut self, ask: &Ask, proposal: Proposal, decision: Decision) {
        let message = match decision {
            Decision::Approve(approval) => {
                if let Some(permissions) = approval.permissions {
                    self.set_level(ask.task, permissions);
                }
                Message::Build { proposal, comment: approval.message }
            }
            Decision::Answer(texts) => Message::ProposeAgain { proposal, reason: texts.join("\n") },
            Decision::Reject(reason) => Message::ProposeAgain { proposal, reason },
            Decision::Pick(_) | Decision::PickSaying(..) => unreachable!("a proposal has no options"),
        };
        self.tell(ask.task, Some(ask.id), message);
    }

    pub fn revise(&mut self, id: AskId, text: &str) -> RuleResult {
        let ask = self.state.find_ask(id)?.clone();
        let proposal = match &ask.subject {
            Subject::Proposal(proposal) if ask.closure.is_none() => proposal,
            _ => refuse!("{id} is no open proposal"),
        };
        check_text("proposal", text)?;
        if text.trim() != &*proposal.text {
            self.emit(Event::Ask(ask.task, AskEvent::Revised { ask: id, text: text.trim().into() }));
        }
        Ok(())
    }
}

/// Its prose, and whatever it put into a report out of habit.
fn words(message: &str, report: Option<&Signal>) -> String {
    let fields = report.into_iter().flat_map(|report| &report.fields);
    let telling = fields.filter(|(name, _)| !matches!(name.as_str(), "status" | "agent_id" | "timestamp"));
    let paragraphs = telling.map(|(name, text)| match name.as_str() {
        "summary" => text.clone(),
        name => format!("**{}:** {text}", name.replace('_', " ")),
    });
    [signal::prose(message)].into_iter().chain(paragraphs).collect::<Vec<_>>().join("\n\n").trim().into()
}

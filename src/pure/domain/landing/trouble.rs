//! What follows from the news of an open pull request: one ask for each trouble, and a follow-up on a yes.

use super::event::LandingEvent;
use super::pull_request::{PullRequest, PullState, PullStatus};
use crate::pure::domain::ask::event::AskEvent;
use crate::pure::domain::ask::{About, Cause, Decision, Problem, Subject};
use crate::pure::domain::draft::{Draft, RuleResult, refuse};
use crate::pure::domain::event::Event;
use crate::pure::domain::id::{AskId, TaskId};
use crate::pure::domain::mail::Message;
use crate::pure::domain::task::Task;
use crate::pure::text;

impl Draft<'_> {
    pub fn polled(&mut self, id: TaskId, status: PullStatus) -> RuleResult {
        let PullStatus { url, state, ci, mut troubles, is_final } = status;
        let task = self.task(id);
        let Some(known) = task.merging.pull_request.as_ref().filter(|known| known.url.as_ref() == Some(&url)) else {
            refuse!("{id} no longer has that pull request");
        };
        if known.is_over() || task.landing().is_some() {
            refuse!("the news of {id} is stale");
        }

        if state != PullState::Open {
            self.withdraw(id, &format!("the pull request is {state}"), is_about_pull_request);
        } else if troubles.is_empty() && is_final {
            self.withdraw(id, "nothing is wrong with the pull request any more", is_about_pull_request);
        }
        // While a follow-up is under way, news waits for its end.
        troubles.retain(|trouble| task.has_ended() && !known.told.contains(&trouble.key));

        let told = known.told.iter().cloned().chain(troubles.iter().map(|trouble| trouble.key.clone())).collect();
        let pull_request = PullRequest { state, ci, told, ..known.clone() };
        if pull_request != *known {
            self.emit(Event::Landing(id, LandingEvent::PullRequestChanged { pull_request }));
        }
        if troubles.is_empty() {
            return Ok(());
        }

        let open = self.open_trouble(&task).map(|(_, problem)| problem);
        let summaries = open.iter().map(|open| &open.summary).chain(troubles.iter().map(|new| &new.summary));
        let details = open.iter().map(|open| &open.evidence).chain(troubles.iter().map(|new| &new.detail));
        let summary = summaries.cloned().collect::<Vec<_>>().join("; ");
        let evidence = details.cloned().collect::<Vec<_>>().join("\n\n");
        self.withdraw(id, "there is more to tell of the pull request", is_about_pull_request);
        let evidence = text::ends(&evidence, crate::pure::limits::MESSAGE).into();
        self.problem(id, Cause::PullRequest, About::PullRequest, summary, evidence);
        Ok(())
    }

    /// A no leaves the trouble to the human, and the task as it is.
    pub fn take_up_trouble(&mut self, ask: AskId, task: &Task, problem: &Problem, decision: Decision) -> RuleResult {
        let words = match decision {
            Decision::Approve(approval) => approval.message,
            Decision::Answer(texts) => Some(texts.join("\n")),
            _ => return Ok(()),
        };
        self.follow_up(task)?;
        self.tell_trouble(task, Some(ask), problem);
        if let Some(text) = words {
            self.tell(task.id, Some(ask), Message::Human { text });
        }
        Ok(())
    }

    /// A follow-up that the human starts in their own words takes the open ask along.
    pub fn pass_trouble_on(&mut self, task: &Task) {
        if let Some((ask, problem)) = self.open_trouble(task) {
            self.emit(Event::Ask(
                task.id,
                AskEvent::Withdrawn { ask, reason: "it went to the agent with a message".into() },
            ));
            self.tell_trouble(task, None, &problem);
        }
    }

    fn tell_trouble(&mut self, task: &Task, ask: Option<AskId>, problem: &Problem) {
        self.tell(task.id, ask, Message::PullRequest { text: problem.evidence.clone() });
    }

    fn open_trouble(&self, task: &Task) -> Option<(AskId, Problem)> {
        let ask = self.state.asks_of(self.state.task(task.id)).find(|ask| is_about_pull_request(&ask.subject))?;
        Some((ask.id, ask.subject.problem()?.clone()))
    }
}

fn is_about_pull_request(subject: &Subject) -> bool {
    subject.about() == Some(&About::PullRequest)
}

//! What follows from the news of an open pull request: one ask with all that is wrong, and a follow-up on a yes.

use std::collections::HashSet;

use indexmap::IndexSet;

use super::event::LandingEvent;
use super::pull_request::{PullRequest, PullState, PullStatus, Trouble};
use crate::pure::domain::ask::event::AskEvent;
use crate::pure::domain::ask::{About, Cause, Decision, Problem, Subject};
use crate::pure::domain::draft::{Draft, RuleResult, refuse};
use crate::pure::domain::event::Event;
use crate::pure::domain::id::{AskId, TaskId};
use crate::pure::domain::mail::Message;
use crate::pure::domain::state::State;
use crate::pure::domain::task::Task;
use crate::pure::{limits, text};

impl Draft<'_> {
    pub fn polled(&mut self, id: TaskId, status: PullStatus) -> RuleResult {
        let task = self.task(id);
        let is_to_be_told = self.state.is_to_be_told(&task, &status);
        let PullStatus { url, state, ci, troubles, .. } = status;
        let Some(known) = task.merging.pull_request.as_ref().filter(|known| known.url.as_ref() == Some(&url)) else {
            refuse!("{id} no longer has that pull request");
        };
        if known.is_over() || task.landing().is_some() {
            refuse!("the news of {id} is stale");
        }

        if state != PullState::Open {
            self.withdraw(id, &format!("the pull request is {state}"), is_about_pull_request);
        } else if is_to_be_told && troubles.is_empty() {
            self.withdraw(id, "nothing is wrong with the pull request any more", is_about_pull_request);
        } else if is_to_be_told {
            self.withdraw(id, "there is news of the pull request", is_about_pull_request);
        }

        let keys = || troubles.iter().map(|trouble| trouble.key.clone()).collect();
        let told = if is_to_be_told { keys() } else { known.told.clone() };
        let pull_request = PullRequest { state, ci, told, ..known.clone() };
        if pull_request != *known {
            self.emit(Event::Landing(id, LandingEvent::PullRequestChanged { pull_request }));
        }
        if is_to_be_told && !troubles.is_empty() {
            self.raise(id, Subject::Problem(problem_of(&troubles)));
        }
        Ok(())
    }

    /// A no leaves the trouble to the human, and the task as it is.
    pub fn take_up_trouble(&mut self, ask: AskId, task: &Task, problem: &Problem, decision: Decision) -> RuleResult {
        let (words, with_strangers) = match decision {
            Decision::Approve(approval) => (approval.message, approval.with_strangers),
            Decision::Answer(texts) => (Some(texts.join("\n")), false),
            _ => return Ok(()),
        };
        let text = problem.with_strangers.as_ref().filter(|_| with_strangers).unwrap_or(&problem.evidence);
        if text.is_empty() && words.is_none() {
            refuse!("{ask} has only a stranger's words: read `bgsup show {ask}`, and to pass them on, add --anyway");
        }
        self.follow_up(task)?;
        self.tell_trouble(task, Some(ask), text);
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
            self.tell_trouble(task, None, &problem.evidence);
        }
    }

    fn tell_trouble(&mut self, task: &Task, ask: Option<AskId>, text: &str) {
        if !text.is_empty() {
            self.tell(task.id, ask, Message::PullRequest { text: text.into() });
        }
    }

    fn open_trouble(&self, task: &Task) -> Option<(AskId, Problem)> {
        let ask = self.state.asks_of(self.state.task(task.id)).find(|ask| is_about_pull_request(&ask.subject))?;
        Some((ask.id, ask.subject.problem()?.clone()))
    }
}

impl State {
    /// Whether there is a new trouble, or the open ask has one that is over. While a follow-up is under way, news waits.
    pub fn is_to_be_told(&self, task: &Task, status: &PullStatus) -> bool {
        let Some(known) = task.merging.pull_request.as_ref().filter(|_| task.has_ended()) else { return false };
        let told: HashSet<_> = known.told.iter().collect();
        let now: HashSet<_> = status.troubles.iter().map(|trouble| &trouble.key).collect();
        let is_asked = self.asks_of(task).any(|ask| is_about_pull_request(&ask.subject));
        !now.is_subset(&told) || (is_asked && status.is_final && now != told)
    }
}

impl Task {
    /// For a follow-up that is starting: the comments that its mail lacks, and its pull request with those noted as told.
    pub fn comments_to_add(&self, status: PullStatus) -> Option<(PullRequest, Message)> {
        let mut request = self.merging.pull_request.clone()?;
        let is_mailed = |said: &String| {
            self.mail.iter().any(|mail| matches!(&*mail.message, Message::PullRequest { text } if text.contains(said)))
        };
        let mut comments = status.troubles;
        comments.retain(|new| new.is_comment && !new.detail.is_empty());
        comments.retain(|new| !is_mailed(&new.detail) && !new.with_strangers.as_ref().is_some_and(is_mailed));
        if comments.is_empty() {
            return None;
        }
        // Nobody has passed a stranger's words on, so those are still to be asked about.
        let whole = comments.iter().filter(|new| new.with_strangers.is_none());
        request.told.extend(whole.map(|new| new.key.clone()));
        Some((request, Message::PullRequest { text: problem_of(&comments).evidence }))
    }
}

fn problem_of(troubles: &[Trouble]) -> Problem {
    let joined = |part: fn(&Trouble) -> &str| {
        let parts: Vec<_> = troubles.iter().map(part).filter(|part| !part.is_empty()).collect();
        text::ends(&parts.join("\n\n"), limits::PROMPT).into_owned()
    };
    let summaries: IndexSet<_> = troubles.iter().map(|trouble| trouble.summary.as_str()).collect();
    let summary = text::one_line(&Vec::from_iter(summaries).join("; "), 300);
    let has_strangers = troubles.iter().any(|trouble| trouble.with_strangers.is_some());
    Problem {
        with_strangers: has_strangers
            .then(|| joined(|trouble| trouble.with_strangers.as_ref().unwrap_or(&trouble.detail))),
        ..Problem::new(Cause::PullRequest, About::PullRequest, summary, joined(|trouble| &trouble.detail))
    }
}

fn is_about_pull_request(subject: &Subject) -> bool {
    subject.about() == Some(&About::PullRequest)
}

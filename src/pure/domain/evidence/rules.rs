//! Delivered work, from its evidence through its review to its acceptance.

use super::event::EvidenceEvent;
use super::{Evidence, Finding, FindingKind, Verdict};
use crate::pure::domain::ask::{About, Approval, Ask, Decision, Subject};
use crate::pure::domain::draft::{Draft, RuleResult, check_text, refuse};
use crate::pure::domain::event::Event;
use crate::pure::domain::id::TaskId;
use crate::pure::domain::landing::Land;
use crate::pure::domain::landing::commit_message;
use crate::pure::domain::landing::event::LandingEvent;
use crate::pure::domain::mail::Message;
use crate::pure::domain::task::Task;
use crate::pure::domain::task::stage::{End, Stage, Work};
use crate::pure::domain::vote::Tally;
use crate::pure::signal::Status;

impl Draft<'_> {
    /// Moves an inspected delivery on: back to the agent, to a vote, to acceptance, or to the human.
    pub fn judge(&mut self, id: TaskId) {
        let task = self.task(id);
        let Stage::Reviewing(Work { delivery, evidence, vote }) = &task.stage else { return };
        // A turn that a note woke can leave the agent with a decision to hear, and that comes before any review.
        if task.mail.iter().any(|mail| mail.message.resumes() && !mail.message.is_about_children()) {
            return self.recall(id, false);
        }
        if self.state.is_stopped(&task) || !self.state.is_ready_for_judging(&task) {
            return;
        }

        let verdict = evidence.verdict(delivery.status());
        let is_sound = verdict != Verdict::Contradicted;
        let can_retry = !task.closes_plan && task.setbacks.retries_used < task.spec.retries;
        if !is_sound && can_retry {
            self.recall(id, true);
            self.tell(id, None, Message::SentBack { reason: None, findings: failures(&task) });
            return;
        }

        let needs_vote = !task.spec.reviewers.is_empty() && !task.closes_plan;
        let is_unopposed = match vote {
            None if is_sound && needs_vote => return self.open_vote(&task),
            None => true,
            Some(vote) if vote.tally.is_none() => return self.count_vote(&task, vote),
            Some(vote) => vote.tally == Some(Tally::Passed),
        };

        if self.state.awaits_rivals(&task) {
            return;
        }

        // A covered task's warnings go up to the review that covers it.
        let is_left_to_checks =
            self.state.under_review(&task).all(|task| task.spec.auto_accept) && !task.merging.is_taken_back;
        let is_plain = task.warnings().is_empty() && !evidence.fails_on_target();
        let is_trusted = task.is_covered() || (is_left_to_checks && is_plain && self.state.may_win_unseen(&task));
        let is_clean_revert = is_sound && task.is_plain_revert() && is_plain;
        let is_success = is_sound && is_unopposed && delivery.status() == Some(Status::Success);
        if is_clean_revert {
            self.emit(Event::Landing(id, LandingEvent::Accepted { land: Land::Merge, into: None }));
        } else if is_success && is_trusted {
            let goes_on = task.is_covered() || verdict == Verdict::Verified;
            let land = if goes_on { self.state.usual_land(&task) } else { Land::Keep };
            self.emit(Event::Landing(id, LandingEvent::Accepted { land, into: None }));
            self.cancel_rivals(id);
        } else {
            self.raise(id, Subject::Review);
        }
    }

    pub fn decide_review(&mut self, ask: &Ask, decision: Decision) -> RuleResult {
        let id = ask.task;
        let task = self.task(id);
        let reports_failure = task.delivery().is_some_and(|delivery| delivery.status() == Some(Status::Failed));
        match decision {
            Decision::Approve(_) if task.turn.is_some() => {
                refuse!("{id} is acting on a note; its review can be accepted when that turn ends")
            }
            Decision::Approve(_) if reports_failure => {
                self.finish(id, End::Failed, Some("It reported failure, and nothing was merged.".into()));
            }
            Decision::Approve(approval) => self.accept(&task, &approval)?,
            Decision::Reject(reason) => {
                self.recall(id, false);
                let comments =
                    task.review.last_round.iter().flat_map(|round| round.comments.clone()).collect::<Vec<_>>();
                if !comments.is_empty() {
                    self.tell(id, Some(ask.id), Message::Comments { comments });
                }
                let reason = if reason.is_empty() { None } else { Some(reason) };
                self.tell(id, Some(ask.id), Message::SentBack { reason, findings: failures(&task) });
            }
            Decision::Answer(_) | Decision::Pick(_) | Decision::PickSaying(..) => {
                refuse!("{} is a review: approve it, or reject it with a reason", ask.id)
            }
        }
        Ok(())
    }

    fn accept(&mut self, task: &Task, Approval { keep, pull_request, commit_message, .. }: &Approval) -> RuleResult {
        let id = task.id;
        let land = if !keep && !pull_request {
            self.state.usual_land(task)
        } else if task.is_covered() {
            refuse!("the work of {id} goes only to its parent's or its plan's branch, which has a review of its own")
        } else if *keep {
            Land::Keep
        } else if task.can_be_pushed() {
            Land::PullRequest
        } else if task.worktree().is_none() {
            refuse!("{id} works in place, so it has no branch to push")
        } else {
            refuse!("{id} started from no branch, so there is none to open a pull request for")
        };

        if let Some(message) = commit_message {
            self.set_message(task, message)?;
        }
        self.emit(Event::Landing(id, LandingEvent::Accepted { land, into: None }));
        self.cancel_rivals(id);
        Ok(())
    }

    /// A message that the commit-msg hook has refused is judged again.
    pub fn reword(&mut self, id: TaskId, message: &str) -> RuleResult {
        let task = self.unfinished(id)?;
        if !self.state.asks_of(&task).any(|ask| ask.subject == Subject::Review) {
            refuse!("only work in review has its message edited, and {id} is {}", self.state.state_of(&task));
        }
        self.set_message(&task, message)?;

        let was_refused = task.evidence().is_some_and(Evidence::refuses_message);
        let can_be_checked = task.turn.is_none() && !self.state.is_stopped(&task);
        if was_refused && can_be_checked {
            self.recheck(id)?;
        }
        Ok(())
    }

    fn set_message(&mut self, task: &Task, message: &str) -> RuleResult {
        if task.worktree().is_none() {
            refuse!("{} works in place, so bgsup makes no commit of it", task.id);
        }
        let message = commit_message::tidy(message);
        check_text("commit message", &message)?;
        self.emit(Event::Landing(task.id, LandingEvent::Reworded { message }));
        Ok(())
    }

    /// Takes a delivery back, with its review and its vote. The same goes for a reply or a proposal.
    pub fn recall(&mut self, id: TaskId, retry: bool) {
        self.withdraw(id, "the agent goes on", |subject| matches!(subject, Subject::Reply(_) | Subject::Proposal(_)));
        if self.task(id).delivery().is_some() {
            self.drop_review(id);
            self.emit(Event::Evidence(id, EvidenceEvent::Recalled { retry }));
        }
    }

    /// The work is no longer what was inspected, so it is inspected and reviewed again.
    pub fn outdate(&mut self, id: TaskId) {
        self.drop_review(id);
        self.emit(Event::Evidence(id, EvidenceEvent::Outdated {}));
    }

    pub fn drop_review(&mut self, id: TaskId) {
        self.withdraw(id, "the work has changed", is_about_work);
        self.dismiss_reviewers(id, "The work that it was to review has changed.");
    }

    /// Has work that waits for the human caught up and checked again. A vote on it stands.
    pub fn recheck(&mut self, id: TaskId) -> RuleResult {
        let task = self.unfinished(id)?;
        let is_in_review = self.state.asks_of(&task).any(|ask| ask.subject == Subject::Review);
        let is_landing_held_up = task.landing().is_some() && !task.asks.is_empty() && !task.is_past_recall();
        let waits_for_human = is_in_review || is_landing_held_up;
        if !waits_for_human || task.turn.is_some() {
            refuse!("only work in review is checked again, and {id} is {}", self.state.state_of(&task));
        }
        if self.state.is_stopped(&task) {
            refuse!("{id} is stopped, so no check would start; resume it first");
        }

        self.withdraw(id, "the work is being checked again", is_about_work);
        self.emit(Event::Evidence(id, EvidenceEvent::Rechecking {}));
        Ok(())
    }
}

fn is_about_work(subject: &Subject) -> bool {
    matches!(subject, Subject::Review | Subject::Dispute)
        || matches!(subject.about(), Some(About::Job | About::Conflict | About::Sandbox(_)))
}

/// What the agent is told of the evidence against its work.
fn failures(task: &Task) -> Vec<String> {
    let Some(evidence) = task.evidence() else { return Vec::new() };
    let check_fails = evidence.checks().any(|check| check.fails());
    let is_telling = |found: &&Finding| found.fails() || (check_fails && found.explains_failure());
    let mut telling: Vec<_> = evidence.findings.iter().filter(is_telling).collect();
    if !telling.is_empty() {
        telling.extend(evidence.findings.iter().filter(|found| found.test == FindingKind::Sandbox));
    }
    telling.into_iter().map(ToString::to_string).collect()
}

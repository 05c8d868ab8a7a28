//! Review by weighted vote, and the dispute that follows a second loss.

use super::event::VoteEvent;
use super::{Ballot, Member, Tally, Vote};
use crate::pure::domain::actor::Actor;
use crate::pure::domain::ask::{About, Ask, Cause, Decision, Subject};
use crate::pure::domain::budget::Credit;
use crate::pure::domain::draft::{Draft, RuleResult, refuse};
use crate::pure::domain::event::Event;
use crate::pure::domain::id::TaskId;
use crate::pure::domain::mail::Message;
use crate::pure::domain::permission::Permissions;
use crate::pure::domain::task::Task;
use crate::pure::domain::task::event::TaskEvent;
use crate::pure::domain::task::spec::{Origin, Spec};
use crate::pure::domain::task::stage::End;
use crate::pure::domain::turn::Turn;

impl Draft<'_> {
    /// Members, weights and threshold are fixed here, whatever the config says later.
    pub fn open_vote(&mut self, author: &Task) {
        let mut members = Vec::new();
        for agent in &author.spec.reviewers {
            let task = self.enter(Spec {
                title: format!("Review {}: {}", author.id, author.spec.title),
                agent: agent.clone(),
                permissions: Permissions::ReadOnly,
                place: author.spec.place.clone(),
                origin: Origin::Reviewer { author: author.id },
                priority: author.spec.priority,
                ..Spec::default()
            });
            members.push(Member {
                agent: agent.clone(),
                task,
                weight: self.state.agent(agent).vote_weight,
                ballot: None,
            });
        }

        let majority = Vote::majority(members.iter().map(|member| member.weight).sum());
        let vote =
            Vote { members, threshold: author.spec.threshold.unwrap_or(majority), tally: None, overruled: false };
        self.emit(Event::Vote(author.id, VoteEvent::VoteOpened { vote }));
    }

    /// Takes a reviewer's vote from its completed turn. Says whether that dealt with the turn.
    pub fn reviewer_done(&mut self, task: &Task, turn: &Turn, message: &str) -> bool {
        let id = task.id;
        let Some(author) = task.spec.parent() else { return false };
        if task.was_accepted {
            self.finish(id, End::Done, None);
            return true;
        }

        let Some(report) = &turn.report else { return false };
        match Ballot::of(report) {
            Some(ballot) => {
                self.emit_as(Actor::Agent(id), Event::Vote(author, VoteEvent::Voted { reviewer: id, ballot }));
                self.reward(id, Credit::Vote);
                self.finish(id, End::Done, None);
            }
            None => {
                let summary = "The report has no `vote: approve` or `vote: reject`".into();
                self.problem(id, Cause::Malformed, About::Reply(message.into()), summary, report.raw.clone());
            }
        }
        true
    }

    pub fn count_vote(&mut self, author: &Task, vote: &Vote) {
        let all_ended = vote.members.iter().all(|member| self.state.task(member.task).has_ended());
        let tally = match vote.outcome() {
            Some(tally) => tally,
            None if all_ended => Tally::Undecided,
            None => return,
        };
        self.emit(Event::Vote(author.id, VoteEvent::VoteSettled { tally }));
        self.dismiss_reviewers(author.id, "The vote was settled without it.");
        if tally != Tally::Failed {
            return;
        }

        for (member, _) in vote.side(false) {
            self.reward(member.task, Credit::BugFound);
        }
        if author.setbacks.votes_lost == 0 {
            let reasons =
                vote.side(false).map(|(member, ballot)| (member.agent.to_string(), ballot.reason.clone())).collect();
            self.recall(author.id, false);
            self.tell(author.id, None, Message::Outvoted { reasons });
        } else {
            self.raise(author.id, Subject::Dispute);
        }
    }

    pub fn dismiss_reviewers(&mut self, author: TaskId, reason: &str) {
        let author = self.task(author);
        let Some(vote) = author.vote() else { return };
        for member in vote.members.iter().filter(|member| member.ballot.is_none()) {
            self.finish(member.task, End::Cancelled, Some(reason.into()));
        }
    }

    /// Option 1 is the author's position; the rest are those of the reviewers who rejected.
    pub fn decide_dispute(&mut self, ask: &Ask, decision: Decision) -> RuleResult {
        let author = ask.task;
        let task = self.task(author);
        let against: Vec<_> = task.vote().into_iter().flat_map(|vote| vote.side(false)).collect();
        let pick = match decision {
            Decision::Pick(picks) if picks.len() == 1 => Some(picks[0]),
            Decision::Answer(texts) => texts.concat().trim().parse().ok(),
            _ => None,
        };
        let Some(pick) = pick.filter(|pick| (1..=against.len() + 1).contains(pick)) else {
            refuse!("{} is a dispute: pick a side with `--pick`, from 1 to {}", ask.id, against.len() + 1);
        };

        self.emit(Event::Vote(author, VoteEvent::Ruled { for_author: pick == 1 }));
        if let Some((member, ballot)) = against.get(pick.wrapping_sub(2)) {
            self.recall(author, false);
            self.tell(
                author,
                Some(ask.id),
                Message::Ruling {
                    author,
                    winner: member.agent.clone(),
                    position: ballot.reason.clone(),
                    to_author: true,
                },
            );
            return Ok(());
        }

        let position = task.delivery().map(|delivery| delivery.digest()).unwrap_or_default();
        for (member, _) in against {
            self.emit(Event::Task(member.task, TaskEvent::Reopened {}));
            self.tell(
                member.task,
                Some(ask.id),
                Message::Ruling { author, winner: task.agent.clone(), position: position.clone(), to_author: false },
            );
        }
        Ok(())
    }

    pub fn record_rulings(&mut self, id: TaskId, turn: &Turn) {
        for mail in &turn.mail {
            if let Message::Ruling { author, .. } = *mail.message {
                self.emit(Event::Vote(author, VoteEvent::RulingReceived { by: id }));
            }
        }
    }
}

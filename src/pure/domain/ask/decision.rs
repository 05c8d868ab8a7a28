//! The human's decision on an ask. The first one wins.

use super::event::AskEvent;
use super::{About, Approval, Ask, AskKind, Closure, Decision, Problem, Subject};
use crate::pure::domain::command::Rejection;
use crate::pure::domain::draft::{Draft, RuleResult, check_text, refuse};
use crate::pure::domain::event::Event;
use crate::pure::domain::evidence::Delivery;
use crate::pure::domain::evidence::event::EvidenceEvent;
use crate::pure::domain::id::AskId;
use crate::pure::domain::landing::event::LandingEvent;
use crate::pure::domain::landing::{Land, Step};
use crate::pure::domain::mail::Message;
use crate::pure::domain::permission::{Reply, Request};
use crate::pure::domain::task::Task;
use crate::pure::domain::task::event::TaskEvent;
use crate::pure::domain::task::spec::Mode;
use crate::pure::domain::task::stage::End;
use crate::pure::domain::workspace::Preparation;
use crate::pure::domain::workspace::event::WorkspaceEvent;
use crate::pure::signal::{Kind, Question, Signal};

impl Draft<'_> {
    pub fn decide(&mut self, id: AskId, decision: Decision) -> RuleResult {
        let ask = self.state.find_ask(id)?.clone();
        match &ask.closure {
            Some(Closure::Decided(first)) => {
                refuse!("{id} was already decided ({})", crate::pure::text::one_line(&first.to_string(), 80))
            }
            Some(Closure::Withdrawn(reason)) => refuse!("{id} was withdrawn: {reason}"),
            None => check(&ask, self.state.task(ask.task), &decision)?,
        }

        self.emit(Event::Ask(ask.task, AskEvent::Decided { ask: id, decision: decision.clone() }));
        match &ask.subject {
            Subject::Live { id: request, request: Request::Tool(tool) } => {
                self.decide_request(id, request, tool, decision)?
            }
            Subject::Live { id: request, request: Request::Questions(questions) } => {
                let message = answers(id, questions, decision)?;
                let reply = match &message {
                    Message::Answers { answers, .. } => {
                        Reply::Answers(answers.iter().map(|(_, answer)| answer.clone()).collect())
                    }
                    Message::Unanswered { reason, .. } => Reply::Deny(reason.clone()),
                    _ => unreachable!("questions are answered or not"),
                };
                self.reply(id, request, reply, message);
            }
            Subject::Signal(signal) if signal.kind == Kind::DelegateWork => {
                self.decide_delegation(&ask, signal, decision)?
            }
            Subject::Signal(signal) if signal.kind == Kind::StopWork => {
                self.tell(ask.task, Some(id), unblocking(signal, decision))
            }
            Subject::Signal(signal) => self.tell(ask.task, Some(id), answers(id, &signal.questions, decision)?),
            Subject::Review => self.decide_review(&ask, decision)?,
            Subject::Reply(_) => self.take_reply(&ask, decision)?,
            Subject::Proposal(proposal) => self.take_proposal(&ask, proposal.clone(), decision),
            Subject::Dispute => self.decide_dispute(&ask, decision)?,
            Subject::Problem(problem) if problem.about == About::PullRequest => {
                self.take_up_trouble(id, &self.task(ask.task), problem, decision)?
            }
            Subject::Problem(Problem { about: About::Target(branch), evidence, .. }) => {
                self.mend_target(branch, evidence, decision)?
            }
            Subject::Problem(Problem { about: About::Sandbox(grant), .. }) => {
                self.decide_sandbox(&ask, *grant, decision)?
            }
            Subject::Problem(problem) => self.decide_problem(&ask, problem, decision)?,
        }
        Ok(())
    }

    fn decide_problem(&mut self, ask: &Ask, problem: &Problem, decision: Decision) -> RuleResult {
        let id = ask.task;
        let task = self.task(id);
        let (mut text, keep) = match decision {
            Decision::Reject(reason) => {
                let doubt = match task.step() {
                    Some(Step::Moving(_)) => {
                        " Its merge was cut short: `git log` and `git status` show how far it got."
                    }
                    Some(Step::Pushing(_)) => " Its push was cut short, and may have reached the remote.",
                    _ => "",
                };
                self.finish(id, End::Failed, Some(format!("{}.{doubt} The human ended it: {reason}", problem.summary)));
                return Ok(());
            }
            Decision::Approve(approval) => (approval.message, approval.keep),
            Decision::Answer(texts) => (Some(texts.join("\n")), false),
            Decision::Pick(_) | Decision::PickSaying(..) => unreachable!("a problem has no options"),
        };

        let changes_course = keep || text.is_some();
        if task.is_past_recall() && changes_course {
            refuse!(
                "the merge of {id} was cut short, and has to be finished or undone first: approve {} as it is",
                ask.id
            );
        }

        let mut go_on = |reason: String| self.go_on(id, Some(ask.id), reason);
        match &problem.about {
            About::Job | About::Conflict if keep && task.landing().is_some() => {
                self.emit(Event::Landing(id, LandingEvent::Accepted { land: Land::Keep, into: None }));
                return Ok(());
            }
            About::Turn => go_on(format!("Your last turn did not finish ({}).", problem.summary)),
            About::Reply(_) if task.is_reviewer() => go_on(format!("Your vote has not arrived ({}).", problem.summary)),
            About::Reply(_) if task.mode() != Mode::Work => {
                go_on(format!("Your last reply could not be used ({}).", problem.summary))
            }
            About::Reply(message) if text.is_none() && task.delivery().is_none() => {
                let delivery = Delivery { message: message.clone(), ..Delivery::default() };
                self.emit(Event::Evidence(id, EvidenceEvent::Delivered { delivery: delivery.into() }));
            }
            About::Reply(_) | About::Job | About::Uncounted => {}
            About::PullRequest | About::Target(_) | About::Sandbox(_) => unreachable!("they have rules of their own"),
            About::Silence => self.halt(id),
            About::Conflict => {
                go_on("Your work was accepted, but no longer merged cleanly.".into());
                self.emit(Event::Workspace(
                    id,
                    WorkspaceEvent::PreparationNeeded { preparation: Preparation::CatchUp },
                ));
            }
            About::Dependency(other) => self.emit(Event::Task(id, TaskEvent::Waived { dependency: *other })),
            About::Gate(gate) => self.open_gate(id, gate, &mut text)?,
        }

        if let Some(text) = text {
            self.recall(id, false);
            self.tell(id, Some(ask.id), Message::Human { text });
        }
        Ok(())
    }
}

/// Refuses texts that are empty or too long, and options that do not apply to this kind of ask.
fn check(ask: &Ask, task: &Task, decision: &Decision) -> RuleResult {
    let id = ask.id;
    let kind = ask.subject.kind();
    match decision {
        Decision::Answer(texts) if texts.is_empty() => refuse!("the answer is empty"),
        Decision::Answer(texts) => {
            for text in texts {
                check_text("answer", text)?;
            }
            Ok(())
        }
        Decision::Reject(reason) if reason.is_empty() && task.needs_no_reason(&ask.subject) => Ok(()),
        Decision::Reject(reason) => check_text("reason", reason),
        Decision::Pick(_) if !matches!(kind, AskKind::Question | AskKind::Dispute) => {
            refuse!("{id} is a {kind}, which has no options to pick")
        }
        Decision::Pick(_) => Ok(()),
        Decision::PickSaying(_, words) if kind == AskKind::Question => check_text("message", words),
        Decision::PickSaying(..) => refuse!("{id} is a {kind}; only a question's option takes words"),
        Decision::Approve(approval) => {
            let Approval { message, keep, always, agent, model, permissions, prompt, caps, .. } = approval;
            let is_for_review = approval.pull_request || approval.commit_message.is_some();
            let edits = agent.is_some() || model.is_some() || prompt.is_some() || !caps.is_empty();
            let merges = matches!(ask.subject.about(), Some(About::Job | About::Conflict)) || kind == AskKind::Review;

            if *keep && !merges {
                refuse!("{id} is a {kind}; only a review has a branch to keep");
            }
            if is_for_review && kind != AskKind::Review {
                refuse!("{id} is a {kind}; only a review has a commit message or becomes a pull request");
            }
            if *always && kind != AskKind::Permission {
                refuse!("{id} is a {kind}; only a permission can be allowed always");
            }
            if permissions.is_some() && !matches!(kind, AskKind::Delegation | AskKind::Proposal) {
                refuse!(
                    "{id} is a {kind}; only a delegation or a proposal takes a level, and `bgsup permit` changes one"
                );
            }
            if edits && kind != AskKind::Delegation {
                refuse!("{id} is a {kind}; only a delegation takes an agent, a model or a cap");
            }
            if let Some(text) = message {
                check_text("message", text)?;
            }
            Ok(())
        }
    }
}

fn answers(id: AskId, questions: &[Question], decision: Decision) -> Result<Message, Rejection> {
    let count = questions.len();
    let mut comment = None;
    let texts: Vec<String> = match decision {
        Decision::Reject(reason) => {
            return Ok(Message::Unanswered {
                questions: questions.iter().map(|question| question.text.clone()).collect(),
                reason,
            });
        }
        Decision::Answer(texts) if texts.len() == count => texts,
        Decision::Answer(texts) if texts.len() == 1 => {
            let all = questions.iter().map(|question| question.text.as_str()).collect::<Vec<_>>().join("\n");
            return Ok(Message::Answers { answers: vec![(all, texts.concat())], comment });
        }
        Decision::Pick(picks) if picks.len() == count => picked(id, questions, picks)?,
        Decision::PickSaying(picks, words) if picks.len() == count => {
            let mut options = picked(id, questions, picks)?;
            options[count - 1] = Question::option_with(&options[count - 1], &words);
            options
        }
        Decision::Answer(_) | Decision::Pick(_) | Decision::PickSaying(..) => refuse!(
            "{id} has {}: give an answer or a pick for each, or one text for all",
            crate::pure::text::count(count, "question")
        ),
        Decision::Approve(approval) => {
            comment = approval.message;
            let assumed = |question: &Question| {
                Some(format!("Your assumption is right: {}", question.current_assumption.as_ref()?))
            };
            let assumed: Option<_> = questions.iter().map(assumed).collect();
            assumed.ok_or_else(|| format!("{id} states no assumption to accept; use `bgsup answer {id} TEXT`"))?
        }
    };
    Ok(Message::Answers {
        answers: questions.iter().map(|question| question.text.clone()).zip(texts).collect(),
        comment,
    })
}

fn picked(id: AskId, questions: &[Question], picks: Vec<usize>) -> Result<Vec<String>, String> {
    let option = |(question, pick): (&Question, usize)| {
        let option = question.options.get(pick.wrapping_sub(1)).cloned();
        option.ok_or_else(|| {
            format!("{} of {id} has no option {pick}; it has {}", question.question_id, question.options.len())
        })
    };
    questions.iter().zip(picks).map(option).collect()
}

fn unblocking(signal: &Signal, decision: Decision) -> Message {
    let (resolved, text) = match decision {
        Decision::Answer(texts) => (true, Some(texts.join("\n"))),
        Decision::Approve(approval) => (true, approval.message),
        Decision::Reject(reason) => (false, Some(reason)),
        Decision::Pick(_) | Decision::PickSaying(..) => unreachable!("a blocker has no options"),
    };
    let parts = ["completed_work", "blocked_work", "state_snapshot"]
        .map(|name| Some(format!("{name}: {}", signal.field(name)?)));
    let checkpoint = parts.into_iter().flatten().collect::<Vec<_>>().join("\n");
    Message::Blocker { blocker: signal.gist().into(), resolved, text, checkpoint }
}

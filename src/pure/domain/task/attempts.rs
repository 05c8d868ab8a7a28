//! Several tasks with one prompt, of which at most one lands. They are ranked by evidence alone.

use std::sync::Arc;

use super::Task;
use super::stage::{End, Stage};
use crate::pure::domain::ask::{Ask, AskKind, Closure, Decision};
use crate::pure::domain::draft::Draft;
use crate::pure::domain::evidence::proof::{Comparison, Trial};
use crate::pure::domain::evidence::{Finding, Verdict};
use crate::pure::domain::id::TaskId;
use crate::pure::domain::state::State;
use crate::pure::domain::vote::Tally;
use crate::pure::signal::{Question, Status};

/// The better is the lesser, field by field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Merit {
    pub verdict: Verdict,
    /// It changes nothing, or does not report success.
    pub is_incomplete: bool,
    /// A lost vote counts as one.
    pub warnings: usize,
    /// How many of the others have a new test that it fails, and that somebody besides its author passes.
    pub misses: usize,
    pub lines: u64,
    pub task: TaskId,
}

impl Task {
    /// Its run on another attempt's new tests as they are now.
    fn comparison_with(&self, rival: &Task) -> Option<&Comparison> {
        let commit = rival.evidence()?.commit()?;
        self.evidence()?.proof.comparisons.iter().find(|known| known.commit == *commit)
    }

    /// `None` before that run, or if it showed nothing.
    pub fn trial_on(&self, rival: &Task) -> Option<&Trial> {
        self.comparison_with(rival)?.trial.as_ref()
    }

    fn passes_its_checks(&self) -> bool {
        self.evidence().is_some_and(|found| found.checks().next().is_some() && !found.checks().any(Finding::is_red))
    }

    /// Whether it has tests of its own that others can be tried on.
    pub fn offers_tests(&self) -> bool {
        let Some(evidence) = self.evidence().filter(|evidence| evidence.commit().is_some()) else { return false };
        self.passes_its_checks() && evidence.proof.sides.is_some_and(|sides| sides.writes_tests)
    }
}

impl State {
    /// The other attempts that have not ended.
    pub fn rivals<'a>(&'a self, task: &'a Task) -> impl Iterator<Item = &'a Arc<Task>> {
        let others = task.spec.attempts.iter().filter(|id| **id != task.id).map(|id| self.task(*id));
        others.filter(|other| !other.has_ended())
    }

    /// An attempt whose new tests this one is still to be tried on.
    pub fn untried_rival<'a>(&'a self, task: &'a Task) -> Option<&'a Arc<Task>> {
        let is_to_be_tried = |rival: &&Arc<Task>| {
            let is_fit = matches!(task.stage, Stage::Reviewing(_)) && task.passes_its_checks();
            is_fit && rival.offers_tests() && task.comparison_with(rival).is_none()
        };
        self.rivals(task).find(is_to_be_tried)
    }

    /// The task and its rivals, as far as they have evidence, the best first.
    pub fn ranking(&self, task: &Task) -> Vec<Merit> {
        let all = self.rivals(task).map(|rival| &**rival).chain([task]);
        let mut merits: Vec<_> = all.filter_map(|attempt| self.merit(attempt)).collect();
        merits.sort();
        merits
    }

    fn merit(&self, task: &Task) -> Option<Merit> {
        let evidence = task.evidence()?;
        let is_opposed = task.vote().is_some_and(|vote| vote.tally != Some(Tally::Passed));
        Some(Merit {
            verdict: task.verdict()?,
            is_incomplete: evidence.shows_no_change() || task.delivery()?.status() != Some(Status::Success),
            warnings: task.warnings().len() + usize::from(is_opposed),
            misses: self.rivals(task).filter(|author| self.misses_a_test_of(task, author)).count(),
            lines: evidence.changes.iter().map(|change| u64::from(change.added) + u64::from(change.removed)).sum(),
            task: task.id,
        })
    }

    /// A test that only its author passes may rest on that author's own names, and so counts against nobody.
    fn misses_a_test_of(&self, task: &Task, author: &Task) -> bool {
        let failed = match task.comparison_with(author).map(|run| &run.trial) {
            Some(Some(Trial::Fail { tests, .. })) => &tests[..],
            // Until its own run, it does not overtake those that have passed.
            None => &[],
            Some(_) => return false,
        };
        self.rivals(author).filter_map(|witness| witness.trial_on(author)).any(|trial| match trial {
            Trial::Pass => true,
            Trial::Fail { tests, lacks_name, .. } => {
                !lacks_name && !tests.is_empty() && failed.iter().any(|test| !tests.contains(test))
            }
        })
    }

    /// Whether an attempt that is left to its checks has to wait: for another to finish, or for a better one's outcome.
    pub fn awaits_rivals(&self, task: &Task) -> bool {
        if !task.spec.auto_accept || self.rivals(task).next().is_none() {
            return false;
        }
        let best = self.ranking(task).first().map(|merit| self.task(merit.task));
        let is_behind = best.is_some_and(|best| best.id != task.id && best.asks.is_empty() && !self.is_stopped(best));
        is_behind || self.untried_rival(task).is_some() || self.rivals(task).any(|rival| self.can_still_finish(rival))
    }

    /// Whether more is to come of it without the human.
    fn can_still_finish(&self, task: &Task) -> bool {
        let needs_human =
            |ask: &Arc<Ask>| ask.subject.problem().is_none_or(|problem| problem.cause.is_worth_announcing());
        if self.is_stopped(task) || self.asks_of(task).any(needs_human) {
            return false;
        }
        let Stage::Reviewing(work) = &task.stage else { return true };
        let will_go_on = if task.verdict() == Some(Verdict::Contradicted) {
            task.setbacks.retries_used < task.spec.retries
        } else {
            !task.spec.reviewers.is_empty() && work.vote.as_ref().is_none_or(|vote| vote.tally.is_none())
        };
        will_go_on || !self.is_ready_for_judging(task) || self.untried_rival(task).is_some()
    }

    /// Whether nothing that being an attempt adds speaks against accepting it unseen.
    pub fn may_win_unseen(&self, task: &Task) -> bool {
        let is_worthy = |best: &Merit| best.task == task.id && best.verdict == Verdict::Verified && !best.is_incomplete;
        task.spec.attempts.is_empty() || task.was_accepted || self.ranking(task).first().is_some_and(is_worthy)
    }

    /// The first time that each other attempt has asked the same. Whoever asks again wants more than that answer.
    pub fn twins<'a>(&'a self, ask: &'a Ask) -> Vec<&'a Arc<Ask>> {
        let task = self.task(ask.task);
        if task.spec.attempts.is_empty() || ask.subject.kind() != AskKind::Question {
            return Vec::new();
        }
        let first_of = |attempt: &TaskId| {
            let mut asks = self.task(*attempt).all_asks.iter().map(|id| self.ask(*id));
            asks.find(|other| is_same(other.subject.questions(), ask.subject.questions()))
        };
        if first_of(&task.id).is_none_or(|first| first.id != ask.id) {
            return Vec::new();
        }
        task.spec.attempts.iter().filter(|attempt| **attempt != task.id).filter_map(first_of).collect()
    }
}

/// But for case and punctuation.
fn is_same(one: &[Question], other: &[Question]) -> bool {
    let words = |question: &Question| {
        let text = question.text.to_lowercase();
        text.split_whitespace().map(|word| word.trim_matches(['?', '.', ',', '`']).to_owned()).collect::<Vec<_>>()
    };
    one.iter().map(words).eq(other.iter().map(words))
}

impl Draft<'_> {
    pub fn cancel_rivals(&mut self, winner: TaskId) {
        for rival in self.state.rivals(&self.task(winner)).map(|rival| rival.id).collect::<Vec<_>>() {
            self.finish(rival, End::Cancelled, Some(format!("The attempt {winner} was accepted in its place.")));
        }
    }

    /// Gives its open questions the answers that the human has given to the same from another attempt.
    pub fn share_answers(&mut self, id: TaskId) {
        for ask in self.task(id).asks.clone() {
            let answer = self.state.twins(self.state.ask(ask)).into_iter().find_map(|twin| match &twin.closure {
                Some(Closure::Decided(decision)) => decision.in_words(twin),
                _ => None,
            });
            if let Some(decision) = answer {
                // If this is refused, the ask is left to the human.
                let _ = self.decide(ask, decision);
            }
        }
    }
}

impl Decision {
    /// The same decision for an ask whose options and assumptions may be others.
    fn in_words(&self, ask: &Ask) -> Option<Decision> {
        let questions = ask.subject.questions();
        let option = |(question, pick): (&Question, &usize)| question.options.get(pick.checked_sub(1)?).cloned();
        let (mut texts, more): (Vec<_>, _) = match self {
            Decision::Answer(_) | Decision::Reject(_) => return Some(self.clone()),
            Decision::Pick(picks) => (questions.iter().zip(picks).map(option).collect::<Option<_>>()?, None),
            Decision::PickSaying(picks, words) => {
                (questions.iter().zip(picks).map(option).collect::<Option<_>>()?, Some(words))
            }
            Decision::Approve(approval) => {
                let assumed = questions.iter().map(|question| question.current_assumption.clone());
                (assumed.collect::<Option<_>>()?, approval.message.as_ref())
            }
        };
        if let Some((last, words)) = texts.last_mut().zip(more) {
            *last = Question::option_with(last, words);
        }
        Some(Decision::Answer(texts))
    }
}

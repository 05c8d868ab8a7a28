//! When a red target is an ask, when that withdraws itself, and the task that a yes starts.

use super::TargetRun;
use super::event::TargetEvent;
use crate::pure::domain::ask::event::AskEvent;
use crate::pure::domain::ask::{About, Cause, Decision};
use crate::pure::domain::draft::{Draft, RuleResult};
use crate::pure::domain::event::Event;
use crate::pure::domain::evidence::{Evidence, Finding};
use crate::pure::domain::id::TaskId;
use crate::pure::domain::name::{BranchName, CommitId};
use crate::pure::domain::task::spec::{Place, Spec, Start};
use crate::pure::text;

impl Draft<'_> {
    /// The human hears of each failure once, whatever they made of it.
    pub fn target_checked(&mut self, task: TaskId, branch: BranchName, TargetRun { commit, failures }: TargetRun) {
        if failures.is_empty() {
            if self.state.red_targets.get(&branch).is_some_and(|red| red.commit != commit || red.is_outdated) {
                self.recheck_the_excused(&branch);
            }
            return self.clear_target(&branch, "the checks pass there again");
        }

        let known = self.state.red_targets.get(&branch);
        let is_known = |new: &Finding| known.is_some_and(|red| red.failures.iter().any(|old| new.is_within(old)));
        if let Some(red) = known.filter(|_| failures.iter().all(is_known)) {
            if red.commit != commit || red.is_outdated {
                self.emit(Event::Target(red.witness, TargetEvent::TargetFailed { branch, commit, failures }));
            }
            return;
        }

        self.clear_target(&branch, "more fails there now");
        let summary = format!("The checks fail on {branch} itself: {}", failures[0].headline());
        let evidence = failures.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n");
        self.emit(Event::Target(task, TargetEvent::TargetFailed { branch: branch.clone(), commit, failures }));
        self.problem(task, Cause::Target, About::Target(branch), summary, evidence);
    }

    /// A review that blames the target is outdated once that is mended.
    fn recheck_the_excused(&mut self, branch: &BranchName) {
        for task in self.active() {
            if task.target() == Some(branch) && task.evidence().is_some_and(Evidence::fails_on_target) {
                // It is refused for work that is not in review, which is checked again anyway.
                let _ = self.recheck(task.id);
            }
        }
    }

    /// Without a run, the target counts as it was until it moves again.
    pub fn target_checked_again(&mut self, witness: TaskId, run: Option<TargetRun>) {
        let Some((branch, red)) = self.state.outdated_target(witness) else { return };
        let run = run.unwrap_or_else(|| TargetRun { commit: red.commit.clone(), failures: red.failures.clone() });
        self.target_checked(witness, branch.clone(), run);
    }

    /// `None` if the branch is gone.
    pub fn target_seen(&mut self, branch: BranchName, tip: Option<CommitId>) {
        match (self.state.red_targets.get(&branch), tip) {
            (Some(red), Some(commit)) if red.commit != commit => {
                self.emit(Event::Target(red.witness, TargetEvent::RedTargetMoved { branch, commit }));
            }
            (_, Some(_)) => {}
            (_, None) => self.clear_target(&branch, "the branch is gone"),
        }
    }

    pub fn clear_target(&mut self, branch: &BranchName, reason: &str) {
        let Some(witness) = self.state.red_targets.get(branch).map(|red| red.witness) else { return };
        if let Some(ask) = self.state.target_ask(branch).map(|ask| ask.id) {
            self.emit(Event::Ask(witness, AskEvent::Withdrawn { ask, reason: reason.into() }));
        }
        self.emit(Event::Target(witness, TargetEvent::TargetCleared { branch: branch.clone() }));
    }

    /// The failing checks are the new task's own, so it has to make them pass. A no leaves the target to the human.
    pub fn mend_target(&mut self, branch: &BranchName, evidence: &str, decision: Decision) -> RuleResult {
        let words = match decision {
            Decision::Approve(approval) => approval.message.unwrap_or_default(),
            Decision::Answer(texts) => texts.join("\n"),
            _ => return Ok(()),
        };
        let red = self.state.red_targets[branch].clone();
        let witness = self.task(red.witness);
        let agent = self.state.settings.default_agent.clone().unwrap_or_else(|| witness.agent.clone());
        let start = Start { commit: red.commit, branch: Some(branch.clone()) };

        let prompt = format!(
            "Make the checks pass on {branch}\n\nFind the cause and mend it. Do not skip, delete or weaken a test to get \
             there. This is what the checks printed:\n{}\n\n{words}",
            text::quote(evidence)
        );
        let spec = Spec {
            prompt: prompt.trim_end().into(),
            permissions: self.state.agent(&agent).permissions,
            agent,
            place: Place { start: Some(start), subfolder: None, ..witness.spec.place.clone() },
            checks: red.failures.into_iter().map(|failure| failure.claim).collect(),
            ..Spec::default()
        };
        self.admit(spec).map(drop)
    }
}

//! What an event does to a task's worktree.

use crate::pure::domain::{CatchUp, Checkpoint, Commits, Condition, Event, Preparation, PullState, Task, Worktree};

impl Task {
    pub(super) fn worktree_mut(&mut self) -> Option<&mut Worktree> {
        self.workspace.as_mut()?.worktree_mut()
    }

    pub(super) fn apply_to_worktree(&mut self, event: &Event) {
        let is_reviewer = self.is_reviewer();
        let has_worked = self.turns > 0;
        let has_ended = self.has_ended();
        let evidence = self.stage.work().map(|work| work.evidence.clone());
        let landed_work = match event {
            Event::Landed { .. } if self.merged().is_some() => {
                self.evidence().and_then(|found| found.commit().cloned())
            }
            _ => None,
        };
        let Some(worktree) = self.worktree_mut() else { return };

        match event {
            Event::WorktreeChanged { condition, note, .. } => {
                worktree.condition = condition.clone();
                worktree.note = note.clone();
            }
            Event::WorktreeReady { setup, .. } => {
                worktree.condition = Condition::Ready;
                worktree.setup = setup.clone();
            }
            Event::Tidied { .. } => worktree.condition = Condition::Removed,
            Event::CatchingUp { catch_up, .. } => worktree.catch_up(catch_up),
            Event::Inspected { evidence, .. } => {
                if let Some(Commits { base, .. }) = evidence.commits() {
                    worktree.base = base.clone();
                }
                worktree.caught_up = None;
                worktree.checkpoint = None;
            }
            Event::Accepted { into: Some(target), .. } => worktree.target = Some(target.clone()),
            Event::Landed { worktree: condition, .. } => {
                // A follow-up in the same worktree is measured from the work that has landed.
                if let Some(work) = landed_work {
                    worktree.start = work.clone();
                    worktree.base = work;
                    worktree.checkpoint = None;
                }
                if let Some(condition) = condition {
                    worktree.condition = condition.clone();
                }
            }
            Event::PullRequestChanged { pull_request, .. } if pull_request.is_over() => {
                if pull_request.state == PullState::Merged {
                    worktree.base = pull_request.head.clone();
                }
                if has_ended && !worktree.is_gone() {
                    worktree.condition = Condition::Unwanted;
                }
            }
            Event::Undone { .. }
                if let Some(Commits { base, work }) = evidence.as_ref().and_then(|found| found.commits()) =>
            {
                worktree.base = base.clone();
                worktree.checkpoint = Some(Checkpoint { commit: work.clone(), tip: None });
                worktree.keep();
            }
            // Neither a reviewer's worktree nor a half-built one holds anything worth keeping.
            Event::Ended { .. } if is_reviewer && !worktree.is_gone() => {
                worktree.condition = Condition::Discarded { keep_branch: false }
            }
            Event::Ended { .. } if worktree.condition == Condition::Building => {
                worktree.condition = Condition::Discarded { keep_branch: has_worked }
            }
            Event::Reopened { .. } | Event::Accepted { .. } | Event::PlanClosing { .. } => worktree.keep(),
            _ => {}
        }

        let is_needed_again = matches!(
            event,
            Event::Reopened { .. } | Event::Outdated { .. } | Event::Recalled { .. } | Event::Undone { .. }
        );
        if is_needed_again && worktree.is_gone() {
            self.preparation.get_or_insert(Preparation::Create);
        }
    }
}

impl Worktree {
    /// It is needed again, so it stays if it has not begun to go.
    fn keep(&mut self) {
        if self.condition == Condition::Unwanted {
            self.condition = Condition::Ready;
        }
        self.note = None;
    }

    fn catch_up(&mut self, CatchUp { step, base, .. }: &CatchUp) {
        // What a plan's steps did, and what came from the target, are both not this task's own.
        if self.own_base.as_ref() == Some(&step.from) {
            self.own_base = Some(step.to.clone());
        }
        self.base = base.clone();
        self.caught_up = Some(step.to.clone());
        self.checkpoint = None;
        self.condition = Condition::Moving(step.clone());
    }
}

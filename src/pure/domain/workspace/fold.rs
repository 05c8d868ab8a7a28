//! What the events of a task's directory do to the state.

use super::event::WorkspaceEvent;
use super::{CatchUp, Checkpoint, Condition, Isolation, Preparation, Worktree};
use crate::pure::domain::id::TaskId;
use crate::pure::domain::review::ReturnReason;
use crate::pure::domain::state::State;
use crate::pure::domain::task::Task;

impl State {
    pub(in crate::pure::domain) fn fold_workspace(&mut self, id: TaskId, event: &WorkspaceEvent) {
        let task = self.task_mut(id);
        match event {
            WorkspaceEvent::PreparationNeeded { preparation } => {
                task.preparation = Some(*preparation);
                if *preparation == Preparation::CatchUp {
                    task.review.comes_back(ReturnReason::Conflicted);
                    task.wording.set_resolving(true);
                    task.workspace.iter_mut().for_each(|workspace| workspace.conflicted.clear());
                }
            }
            WorkspaceEvent::Building { workspace } => {
                task.workspace = Some(workspace.clone());
                task.preparation.get_or_insert(Preparation::Create);
            }
            WorkspaceEvent::Prepared { workspace } => {
                task.workspace = Some(workspace.clone());
                task.preparation = None;
                task.checkpoints.snapshot = None;
                if let Isolation::Shared { base, .. } = &workspace.isolation {
                    self.edit_plan(id, |plan| plan.base = plan.base.take().or(base.clone()));
                }
            }
            WorkspaceEvent::WorktreeChanged { condition, note } => task.edit_worktree(|worktree| {
                worktree.condition = condition.clone();
                worktree.note = note.clone();
            }),
            WorkspaceEvent::WorktreeReady { setup } => task.edit_worktree(|worktree| {
                worktree.condition = Condition::Ready;
                worktree.setup = setup.clone();
            }),
            WorkspaceEvent::CatchingUp { catch_up } => task.catch_up(catch_up),
            WorkspaceEvent::Checkpointed { checkpoint } => {
                task.checkpoints.is_due = false;
                if let Some(checkpoint) = checkpoint {
                    self.take_checkpoint(id, checkpoint);
                }
            }
            WorkspaceEvent::Rewinding { turn } => {
                task.checkpoints.rewind = Some(*turn);
                task.merging.is_taken_back = true;
                if let Some(next) = &mut task.review.next {
                    *next = ReturnReason::Rewound(*turn);
                }
            }
            WorkspaceEvent::Rewound {} => {
                task.checkpoints.rewind = None;
                task.remarks.retain(|remark| !remark.starts_with(Task::REWOUND));
            }
            WorkspaceEvent::Tidied {} => task.edit_worktree(|worktree| worktree.condition = Condition::Removed),
        }
    }

    /// A blocking child's is of its parent's worktree.
    fn take_checkpoint(&mut self, id: TaskId, checkpoint: &Checkpoint) {
        let host = self.task_mut(self.host(self.task(id)).id);
        host.checkpoints.latest_commit = Some(checkpoint.commit.clone());
        host.edit_worktree(|worktree| worktree.checkpoint = Some(checkpoint.clone()));

        let task = self.task_mut(id);
        let base = task.worktree().map(|worktree| worktree.base.clone());
        if let Some(ends) = task.checkpoints.turns.last_mut() {
            ends.to.get_or_insert_with(|| checkpoint.commit.to_string());
            ends.base = ends.base.take().or(base);
        }
    }
}

impl Task {
    pub fn worktree_mut(&mut self) -> Option<&mut Worktree> {
        self.workspace.as_mut()?.worktree_mut()
    }

    pub fn edit_worktree(&mut self, edit: impl FnOnce(&mut Worktree)) {
        if let Some(worktree) = self.worktree_mut() {
            edit(worktree);
        }
    }

    /// It is needed again, so it stays if it has not begun to go.
    pub fn keep_worktree(&mut self) {
        self.edit_worktree(|worktree| {
            if worktree.condition == Condition::Unwanted {
                worktree.condition = Condition::Ready;
            }
            worktree.note = None;
        });
    }

    /// Has a worktree that is gone brought back.
    pub fn need_directory(&mut self) {
        if self.worktree().is_some_and(Worktree::is_gone) {
            self.preparation.get_or_insert(Preparation::Create);
        }
    }

    fn catch_up(&mut self, CatchUp { step, tree, base, conflicted }: &CatchUp) {
        self.checkpoints.latest_commit = Some(step.to.clone());
        self.checkpoints.snapshot = Some(tree.clone());
        if let Some(workspace) = &mut self.workspace {
            workspace.conflicted.extend(conflicted.clone());
        }
        self.edit_worktree(|worktree| {
            // What a plan's steps did, and what came from the target, are both not this task's own.
            if worktree.own_base.as_ref() == Some(&step.from) {
                worktree.own_base = Some(step.to.clone());
            }
            worktree.base = base.clone();
            worktree.caught_up = Some(step.to.clone());
            worktree.checkpoint = None;
            worktree.condition = Condition::Moving(step.clone());
        });
    }
}

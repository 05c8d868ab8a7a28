//! Stacks the work of a batch on its target's tip, in commits that no branch has yet.

use anyhow::{Context, Result};

use super::TaskContext;
use super::variants::RUN;
use crate::pure::domain::{CommitId, Commits, Evidence, Move, TaskId, TreeId};

/// The tasks that land ahead of another in the same move.
pub struct Stack {
    pub steps: Vec<(TaskId, Move)>,
    /// The last one's commit, or with none the target's.
    pub tip: CommitId,
}

/// A whole batch, in commits that serve only to check it.
pub struct TrialStack {
    pub steps: Vec<Move>,
    pub tree: TreeId,
}

impl TaskContext {
    /// `None` if one of them does not go on top of those before it.
    pub fn trial_stack(&self) -> Result<Option<TrialStack>> {
        let Some(tip) = self.upstream()? else { return Ok(None) };
        let git = self.git();
        let all = [self.batch(), vec![self.clone()]].concat();
        let commit =
            |task: &TaskContext, tree: &_, parent: &_| git.commit_tree(tree, &[parent], &task.message_with_task());
        let Some(stack) = self.stack(&all, &tip, commit)? else { return Ok(None) };

        self.hold(RUN, &stack.tip, &tip)?;
        let steps = stack.steps.into_iter().map(|(_, step)| step).collect();
        Ok(Some(TrialStack { steps, tree: git.tree_of(&stack.tip)? }))
    }

    /// With the commits that are to land. `None` also if one of them is not as it was reviewed, or as the hooks saw it.
    pub(super) fn final_stack(&self, tip: &CommitId) -> Result<Option<Stack>> {
        let batch = self.batch();
        for task in &batch {
            let evidence = task.task.evidence().context("the work is not inspected")?;
            if task.has_changed_since(evidence)? || task.awaits_hooks(evidence, false)? {
                return Ok(None);
            }
        }
        self.stack(&batch, tip, |task, tree, parent| task.final_commit(tree, &[parent]))
    }

    fn batch(&self) -> Vec<TaskContext> {
        self.state.batch_of(&self.task).into_iter().map(|id| self.of(id)).collect()
    }

    fn stack(
        &self,
        batch: &[TaskContext],
        tip: &CommitId,
        commit: impl Fn(&TaskContext, &TreeId, &CommitId) -> Result<CommitId>,
    ) -> Result<Option<Stack>> {
        let git = self.git();
        let mut stack = Stack { steps: Vec::new(), tip: tip.clone() };
        for task in batch {
            let Commits { base, work } =
                task.task.evidence().and_then(Evidence::commits).context("the work has no commit")?;
            let merged = git.merge(base, &stack.tip, work)?;
            if !merged.conflicts.is_empty() || merged.tree == git.tree_of(&stack.tip)? {
                return Ok(None);
            }
            let to = commit(task, &merged.tree, &stack.tip)?;
            stack.steps.push((task.task.id, Move { from: stack.tip, to: to.clone() }));
            stack.tip = to;
        }
        Ok(Some(stack))
    }
}

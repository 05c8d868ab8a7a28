//! How work in review stands to its target as that is now.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;

use super::TaskContext;
use crate::pure::domain::{Commits, Evidence, TaskId};
use crate::pure::view::Mergeability;

impl TaskContext {
    /// One that is `known` is kept if neither the work nor the target has moved since.
    pub fn mergeabilities(
        &self,
        tasks: &[TaskId],
        mut known: BTreeMap<TaskId, Mergeability>,
    ) -> Result<BTreeMap<TaskId, Mergeability>> {
        let git = self.git();
        let mut tips = HashMap::new();
        let mut mergeabilities = BTreeMap::new();
        for task in tasks.iter().map(|task| self.state.task(*task)) {
            let Some(Commits { base, work }) = task.evidence().and_then(Evidence::commits) else { continue };
            let Some(target) = task.target() else { continue };
            if !tips.contains_key(target) {
                let lag = if task.is_covered() { None } else { git.lag(target)? };
                tips.insert(target, (git.tip(target)?, lag));
            }
            let (tip, lag) = &tips[target];

            let mut mergeability =
                Mergeability { work: work.clone(), tip: tip.clone(), behind: 0, conflicts: Vec::new(), lag: None };
            match (known.remove(&task.id), tip) {
                (Some(known), _) if known.work == *work && known.tip == *tip => mergeability = known,
                // A parent's branch is not where the parent's files are.
                (_, Some(tip)) if tip != base && task.awaited_by().is_none() => {
                    mergeability.behind = git.run(["rev-list", "--count", &format!("{base}..{tip}")])?.parse()?;
                    mergeability.conflicts = git.merge(base, tip, work)?.conflicts;
                }
                _ => {}
            }
            mergeabilities.insert(task.id, Mergeability { lag: lag.clone(), ..mergeability });
        }
        Ok(mergeabilities)
    }
}

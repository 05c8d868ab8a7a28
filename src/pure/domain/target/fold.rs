//! What a target's events do to the state, and the plain questions about red targets.

use std::sync::Arc;

use super::RedTarget;
use super::event::TargetEvent;
use crate::pure::domain::ask::Ask;
use crate::pure::domain::id::TaskId;
use crate::pure::domain::name::BranchName;
use crate::pure::domain::state::State;

impl State {
    pub(in crate::pure::domain) fn fold_target(&mut self, witness: TaskId, event: &TargetEvent) {
        match event {
            TargetEvent::TargetFailed { branch, commit, failures } => {
                let red = RedTarget { witness, commit: commit.clone(), is_outdated: false, failures: failures.clone() };
                self.red_targets.insert(branch.clone(), red);
            }
            TargetEvent::RedTargetMoved { branch, commit } => {
                if let Some(red) = self.red_targets.get_mut(branch) {
                    red.commit = commit.clone();
                    red.is_outdated = true;
                }
            }
            TargetEvent::TargetCleared { branch } => {
                self.red_targets.remove(branch);
            }
        }
    }

    pub fn target_ask(&self, branch: &BranchName) -> Option<&Arc<Ask>> {
        self.open_asks().find(|ask| ask.subject.red_target() == Some(branch))
    }

    /// Those whose ask is open, and which are therefore followed.
    pub fn watched_targets(&self) -> impl Iterator<Item = (&BranchName, &RedTarget)> {
        self.red_targets.iter().filter(|(branch, _)| self.target_ask(branch).is_some())
    }

    /// The one that this task's job is to check again.
    pub fn outdated_target(&self, witness: TaskId) -> Option<(&BranchName, &RedTarget)> {
        let mut own = self.red_targets.iter().filter(|(_, red)| red.witness == witness && red.is_outdated);
        own.find(|(branch, _)| self.target_ask(branch).is_some())
    }
}

//! The runs that a later one may need: those on a target, and those that failed.

use std::collections::VecDeque;

use super::run::Run;
use crate::pure::domain::{CommitId, Flake, Grant, Sandbox, SandboxNeed, TreeId};

/// How many of each kind are kept.
const MOST: usize = 32;

#[derive(Default)]
pub struct History {
    on_targets: VecDeque<(CommitId, Run)>,
    failed: VecDeque<(TreeId, Run)>,
    /// What probes of the sandbox have found, by what they ran.
    probes: VecDeque<(String, Option<SandboxNeed>)>,
}

/// One for each sandbox, since a run in one says nothing of a run in another.
#[derive(Default)]
pub struct Histories(VecDeque<(Reach, History)>);

#[derive(PartialEq)]
struct Reach {
    settings: Option<Sandbox>,
    grants: Vec<Grant>,
}

impl Histories {
    pub fn under(&mut self, settings: Option<Sandbox>, grants: Vec<Grant>) -> &mut History {
        let reach = Reach { settings, grants };
        let known = self.0.iter().position(|(other, _)| *other == reach).and_then(|at| self.0.remove(at));
        self.0.push_front(known.unwrap_or((reach, History::default())));
        self.0.truncate(MOST);
        &mut self.0[0].1
    }
}

impl History {
    pub fn probed(&self, question: &str) -> Option<Option<SandboxNeed>> {
        self.probes.iter().find(|(known, _)| known == question).map(|(_, need)| need.clone())
    }

    pub fn note_probe(&mut self, question: String, need: Option<SandboxNeed>) {
        self.probes.push_front((question, need));
        self.probes.truncate(MOST);
    }

    pub fn forget_runs(&mut self) {
        self.on_targets.clear();
        self.failed.clear();
    }

    pub fn on_target(&self, commit: &CommitId, checks: &[String]) -> Option<Run> {
        let is_wanted = |run: &Run| run.checks.iter().map(|outcome| &outcome.command).eq(checks);
        self.on_targets.iter().find(|(known, run)| known == commit && is_wanted(run)).map(|(_, run)| run.clone())
    }

    pub fn note_target(&mut self, commit: CommitId, run: Run) {
        self.on_targets.push_front((commit, run));
        self.on_targets.truncate(MOST);
    }

    /// What a run needs from outside the tree, such as a database, may have been mended.
    pub fn forget_targets(&mut self) {
        self.on_targets.clear();
    }

    /// Takes note of a run, and gives what has failed on the same tree before and does not now.
    pub fn flakes(&mut self, tree: TreeId, run: &Run) -> Vec<Flake> {
        let earlier = self.failed.iter().filter(|(known, _)| *known == tree);
        let mut flakes: Vec<_> = earlier.flat_map(|(_, earlier)| run.flakes_since(earlier)).collect();
        flakes.sort_by(|one, other| one.command.cmp(&other.command));
        flakes.dedup();
        if !run.passes() {
            self.failed.push_front((tree, run.clone()));
            self.failed.truncate(MOST);
        }
        flakes
    }
}

#[test]
fn a_task_in_another_sandbox_neither_sees_nor_wipes_what_is_known() {
    let mut histories = Histories::default();
    let commit = CommitId::from("tip");
    histories.under(None, Vec::new()).note_target(commit.clone(), Run::default());
    assert!(histories.under(Some(Sandbox::default()), Vec::new()).on_target(&commit, &[]).is_none());
    assert!(histories.under(None, Vec::new()).on_target(&commit, &[]).is_some());
}

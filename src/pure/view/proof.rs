//! What the tests prove about a task's work, in plain words. They say only what a run has shown.

use serde::{Deserialize, Serialize};

use crate::pure::domain::{Gap, Proof, Sides, Task, Trial, proof};
use crate::pure::text;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ProofView {
    pub proof: Proof,
    pub is_done: bool,
    /// Why the verdict is `unverified`, if it is.
    pub gap: Option<String>,
}

impl ProofView {
    pub fn of(task: &Task) -> Option<ProofView> {
        let evidence = task.evidence()?;
        let gap = evidence.gap(task.delivery()?.status()).filter(|_| evidence.failures().next().is_none());
        let words = gap.map(|gap| match gap {
            Gap::NoCheck => "no check was run".into(),
            Gap::OwnTests => "it needs its own changes to the tests".into(),
            Gap::RedTarget => format!("a check fails on {} too", task.upstream_name()),
            Gap::ReportsFailure => "the agent says that it failed".into(),
        });
        Some(ProofView { proof: Proof::clone(&evidence.proof), is_done: !task.awaits_proof(), gap: words })
    }
}

/// A sentence for each fact. What speaks against the work is among its warnings instead.
pub fn what_tests_prove(task: &Task) -> Vec<String> {
    let Some(evidence) = task.evidence() else { return Vec::new() };
    let proof = &evidence.proof;
    let Some(sides) = proof.sides else {
        let has_passed = evidence.checks().next().is_some() && !evidence.checks().any(|check| check.is_red());
        let is_in_place = has_passed && task.worktree().is_none() && task.awaited_by().is_none();
        let caveat = "The checks ran in its own folder, with any changes that it made to them.";
        return Vec::from_iter(is_in_place.then(|| caveat.into()));
    };

    let is_running = task.awaits_proof();
    let old_tests = (proof.old_tests == Some(Trial::Pass)).then(|| "The old tests pass with it too.".into());
    [new_tests(proof, sides, is_running), old_tests, hunks(proof, is_running)].into_iter().flatten().collect()
}

fn new_tests(proof: &Proof, sides: Sides, is_running: bool) -> Option<String> {
    Some(match &proof.new_tests {
        Some(Trial::Fail { lacks_name: true, .. }) => {
            "Without the change its tests stop at a missing name, which shows less than a failed assertion.".into()
        }
        Some(Trial::Fail { tests, commands, .. }) => match tests.len() {
            0 => format!("Its tests need the change: without that, {} fails.", proof::quoted(commands)),
            1 => format!("1 test fails without the change: {}", tests[0]),
            count => format!("{count} tests fail without the change: {}", text::a_few_of(tests)),
        },
        Some(Trial::Pass) => "The checks pass on the old code too, so its tests miss the change or are not run.".into(),
        None if sides.code && !sides.tests => "The code changed, and no test did.".into(),
        None if sides.code && !sides.writes_tests => "The code changed, and no test was added.".into(),
        None if is_running && proof.next == Some(proof::Pending::NewTests) => {
            "Its tests are yet to be run without the change.".into()
        }
        None => return None,
    })
}

fn hunks(proof: &Proof, is_running: bool) -> Option<String> {
    let proof::Hunks { total, tried, untested, .. } = &proof.hunks;
    let progress = match (tried, total) {
        (_, 0) => return None,
        (1, 1) => "1 hunk tried".into(),
        _ if tried == total => format!("all {total} hunks tried"),
        _ if is_running => format!("{tried} of {} tried so far", text::count(*total, "hunk")),
        _ => format!("{tried} of {} tried", text::count(*total, "hunk")),
    };
    Some(match (tried, &untested[..]) {
        (0, _) if is_running => format!("Looking for untested lines ({progress})."),
        (0, _) => format!("Untested lines were not looked for ({progress})."),
        (_, []) => format!("No untested hunk was found ({progress})."),
        _ if proof.rests_on_own_tests() => {
            format!("With its own tests, no check needs {} ({progress}).", text::a_few_of(untested))
        }
        _ => format!("No check needs {} ({progress}).", text::a_few_of(untested)),
    })
}

//! The runs that come before a review: whether the work passes, whose fault it is if not, and what a pass rests on.

use std::ops::ControlFlow::{self, Break, Continue};

use anyhow::Result;

use super::probe::{self, Suspect};
use super::slot::{Purpose, Slot, Subject};
use crate::daemon::jobs::worker::Worker;
use crate::pure::domain::{
    Cause, CommitId, Evidence, Failure, Finding, FindingKind, Finished, Flake, Hunks, Milestone, Pending, Proof,
    Sandbox, Stage, TargetRun, TreeId,
};
use crate::pure::proof::{Outcome, Run};
use crate::pure::text;
use crate::system::workspace::TaskContext;

/// Adds the checks' findings and their proof to the evidence, unless they cannot be run at all.
pub async fn judge(worker: &mut Worker, slot: &Slot, evidence: &mut Evidence) -> Result<ControlFlow<Finished>> {
    let examined = evidence.clone();
    let (ends, tree) = worker
        .blocking(move |context| Ok((context.commits_to_check(&examined)?, context.checked_tree(&examined)?)))
        .await?;
    let context = worker.context.clone();
    let checks = context.checks();
    let subject = ends.as_ref().map(Subject::work);

    // The human may have mended something outside the repository.
    let is_retry =
        matches!(&context.task.stage, Stage::Rechecking(work) if work.evidence.findings.iter().any(Finding::is_red));
    if is_retry {
        worker.engine.history(|history| history.forget_targets()).await;
    }
    let mut run = slot.run(worker, subject, &checks, Purpose::Work).await?;
    let mut flaky = flakes(worker, tree.as_ref(), &run).await;

    let mut target = Run::default();
    if let Some(ends) = &ends {
        let is_projects = |outcome: &Outcome| !context.state.is_own_check(&context.task, &outcome.command);
        if run.failed_setup.is_some() || run.failing().any(is_projects) {
            target = slot.run_on_target(worker, Subject::base(ends), &context.settings().checks).await?;
            let suspect = Suspect::Checks(context.settings().checks.clone());
            if target.passes() || !probe::blame_sandbox(worker, slot, ends, suspect).await? {
                tell_of_target(worker, evidence, &ends.from, &target).await?;
            }
        }
        if let (Some(_), Some(setup)) = (&run.failed_setup, &target.failed_setup) {
            return Ok(Break(setup_is_broken(&context, setup)));
        }
        let may_be_flaky =
            |outcome: &Outcome| !outcome.has_timed_out && !outcome.fails_as(excuse(&context, &target, outcome));
        if run.failing().chain(&run.failed_setup).any(may_be_flaky) {
            run = slot.run(worker, subject, &checks, Purpose::Again).await?;
            flaky = flakes(worker, tree.as_ref(), &run).await;
        }
        let own: Vec<_> =
            run.failing().filter(|outcome| !is_projects(outcome)).map(|own| own.command.clone()).collect();
        if !own.is_empty() {
            probe::blame_sandbox(worker, slot, ends, Suspect::Checks(own)).await?;
        }
        evidence.findings.extend(setup_finding(&run));
        if run.passes() {
            let rewritten = rewritten_work(worker, slot, evidence).await?;
            evidence.findings.extend(rewritten);
        }
    }

    let name = context.task.upstream_name();
    let finding = |outcome: &Outcome| outcome.finding(FindingKind::Check, excuse(&context, &target, outcome), &name);
    evidence.findings.extend(run.checks.iter().map(finding));
    *evidence.proof = match context.task.evidence().filter(|_| context.task.landing().is_some()) {
        Some(accepted) => carried_over(&accepted.proof, &run),
        None => first_proof(worker, slot, evidence, &run).await?,
    };
    evidence.proof.flaky.extend(flaky);
    Ok(Continue(()))
}

/// How the target fails the same check, unless the task was given that to pass.
fn excuse<'a>(context: &TaskContext, target: &'a Run, outcome: &Outcome) -> Option<&'a Failure> {
    target.failure_of(&outcome.command).filter(|_| !context.state.is_own_check(&context.task, &outcome.command))
}

/// Work that is not measured has no tree.
pub async fn flakes(worker: &Worker, tree: Option<&TreeId>, run: &Run) -> Vec<Flake> {
    let Some(tree) = tree.cloned() else { return Vec::new() };
    let run = run.clone();
    worker.engine.history(move |history| history.flakes(tree, &run)).await
}

/// Only where the work's base is the tip of a branch of the user's.
async fn tell_of_target(worker: &mut Worker, evidence: &Evidence, base: &CommitId, run: &Run) -> Result<()> {
    let task = &worker.context.task;
    let follows_target = !task.follows_remote() && worker.context.state.stacked_on(task).is_none();
    let is_on_tip = task.target().is_some() && evidence.conflicts.is_empty() && follows_target;
    if is_on_tip && !task.is_covered() && !run.checks.is_empty() {
        worker.record(Milestone::TargetChecked(target_run(base, run))).await?;
    }
    Ok(())
}

pub fn target_run(commit: &CommitId, run: &Run) -> TargetRun {
    let failures = run.failing().map(|outcome| outcome.finding(FindingKind::Check, None, "")).collect();
    TargetRun { commit: commit.clone(), failures }
}

fn setup_is_broken(context: &TaskContext, setup: &Outcome) -> Finished {
    let found = setup.finding(FindingKind::Setup, None, "");
    let summary = format!("The setup `{}` fails, with the work and without it: {}", found.claim, found.result());
    let mut evidence =
        format!("{}\n`setup` in the settings names another command, or with `false` none.", found.detail);
    if context.settings().sandbox.is_some() {
        evidence += &format!("\n{}", Sandbox::CURE);
    }
    Finished::Failed { cause: Cause::Setup, summary, evidence }
}

/// A `setup` is worth a line if it failed, or if the user never chose it.
fn setup_finding(run: &Run) -> Option<Finding> {
    if let Some(failed) = &run.failed_setup {
        return Some(failed.finding(FindingKind::Setup, None, ""));
    }
    let command = run.default_setup.as_ref()?;
    Some(Finding::new(FindingKind::Setup, command, None, "installed the dependencies, as `setup` is unset"))
}

/// A formatter among the checks mends its own copy, and so hides from the others what would land.
async fn rewritten_work(worker: &mut Worker, slot: &Slot, evidence: &Evidence) -> Result<Option<Finding>> {
    let checkout = slot.checkout.clone();
    let mut files = worker.blocking(move |context| Ok(checkout.altered_files(context))).await?;
    files.retain(|path| evidence.changes_file(path));
    let detail = "a check or `setup` rewrote it, and later checks saw that; the agent's version is what lands";
    Ok((!files.is_empty()).then(|| Finding::new(FindingKind::Scope, text::some_of(files), None, detail)))
}

/// The change is the one that was accepted, so its tests prove what they did.
fn carried_over(accepted: &Proof, run: &Run) -> Proof {
    let hunks = if run.passes() { accepted.hunks.clone() } else { Hunks::default() };
    Proof { hunks, flaky: Vec::new(), next: None, ..accepted.clone() }
}

/// Runs the old tests if the test side has changed, and says which runs are to follow.
async fn first_proof(worker: &mut Worker, slot: &Slot, evidence: &Evidence, run: &Run) -> Result<Proof> {
    let task = &worker.context.task;
    let has_failed = run.failed_setup.is_some() || evidence.checks().any(Finding::fails);
    if has_failed || !task.makes_a_commit() {
        return Ok(Proof::default());
    }

    let examined = evidence.clone();
    let (change, with_old_tests) = worker
        .blocking(move |context| {
            let change = context.split_change(&examined)?;
            let commit = change.sides().tests.then(|| context.with_old_tests(&change)).transpose()?;
            Ok((change, commit))
        })
        .await?;
    let sides = change.sides();
    let mut proof = Proof { sides: Some(sides), run_millis: run.millis, ..Proof::default() };
    if let Some(commit) = &with_old_tests {
        let (subject, checks) = (Some(Subject { commit, work: &change.ends }), worker.context.checks());
        let trial = |old: &Run| old.as_trial(run, &change.new_test_files());
        let old = slot.run(worker, subject, &checks, Purpose::OldTests).await?;
        proof.old_tests = trial(&old);

        // One failure may be a flaky test's, and is not enough to accuse anybody.
        if proof.rests_on_own_tests() && !old.failing().any(|outcome| outcome.has_timed_out) {
            let again = slot.run(worker, subject, &checks, Purpose::OldTests).await?;
            proof.flaky = again.flakes_since(&old);
            proof.old_tests = trial(&again);
        }
    }

    // Where a check is red anyway, that it stays so shows nothing.
    let has_time = worker.context.settings().proof_millis > 0;
    proof.next = if !run.passes() || !sides.code {
        None
    } else if sides.writes_tests {
        Some(Pending::NewTests)
    } else {
        (has_time && change.may_have_hunks()).then_some(Pending::Hunks)
    };
    Ok(proof)
}

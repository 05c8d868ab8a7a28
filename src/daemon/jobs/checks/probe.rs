//! Finds out whether it is the sandbox that makes something fail, by running it on the user's own branch in a wider one.

use anyhow::{Result, bail};

use super::slot::{Purpose, Slot, Subject};
use crate::daemon::jobs::worker::Worker;
use crate::pure::domain::{FindingKind, Grant, Move, SandboxNeed};
use crate::pure::proof::{Outcome, Run};
use crate::pure::text;
use crate::system::git::HookEvent;

/// What has failed on the work.
#[derive(Debug)]
pub enum Suspect {
    /// With the `setup` before them. They may be none.
    Checks(Vec<String>),
    Hook(HookEvent),
}

/// Fails with a [`SandboxNeed`] if a wider sandbox is all that the suspect lacks. If the human has refused that, says so.
pub async fn blame_sandbox(worker: &mut Worker, slot: &Slot, work: &Move, suspect: Suspect) -> Result<bool> {
    let grants = worker.context.state.grants_to_probe(&worker.context.task);
    let question = match suspect {
        Suspect::Checks(_) => format!("{suspect:?} at {}", work.from),
        // What a hook does depends on which files are staged.
        Suspect::Hook(_) => format!("{suspect:?} from {} to {}", work.from, work.to),
    };
    let asked = question.clone();
    let need = match worker.engine.history(move |history| history.probed(&asked)).await {
        Some(known) => known,
        None if grants.is_empty() || worker.context.task.starts_from_agents_work() => None,
        None => {
            let found = probe(worker, slot, work, &suspect, &grants).await?;
            let need = if let Found::Need(need) = &found { Some(need.clone()) } else { None };
            let noted = need.clone();
            worker.engine.history(move |history| history.note_probe(question, noted)).await;
            if matches!(found, Found::StaleSlot) {
                slot.start_afresh(worker).await?;
                worker.engine.history(|history| history.forget_runs()).await;
                bail!("it passes in a fresh checkout, so the job starts again with one");
            }
            need
        }
    };
    match need {
        Some(need) if grants.contains(&need.grant) => Err(need.into()),
        refused => Ok(refused.is_some()),
    }
}

enum Found {
    Nothing,
    Need(SandboxNeed),
    /// It is not the sandbox, but something that the slot's checkout has kept.
    StaleSlot,
}

async fn probe(worker: &mut Worker, slot: &Slot, work: &Move, suspect: &Suspect, grants: &[Grant]) -> Result<Found> {
    let confined = attempt(worker, slot, work, suspect).await?;
    if confined.passes() || confined.failing().any(|outcome| outcome.has_timed_out) {
        return Ok(Found::Nothing);
    }

    for grant in grants {
        let wider = attempt_afresh(worker, slot, work, suspect, Some(*grant)).await?;
        if wider.mended_since(&confined).is_none() {
            continue;
        }
        let control = attempt_afresh(worker, slot, work, suspect, None).await?;
        return Ok(match wider.mended_since(&control) {
            Some(failed) => Found::Need(need_of(worker, *grant, failed)),
            None => Found::StaleSlot,
        });
    }
    Ok(Found::Nothing)
}

/// In a checkout where no agent's code has ever run.
async fn attempt_afresh(
    worker: &mut Worker,
    slot: &Slot,
    work: &Move,
    suspect: &Suspect,
    probing: Option<Grant>,
) -> Result<Run> {
    let fresh = Slot { checkout: slot.checkout.for_probes(&worker.context.project), probing };
    fresh.start_afresh(worker).await?;
    let run = attempt(worker, &fresh, work, suspect).await?;
    fresh.start_afresh(worker).await?;
    Ok(run)
}

async fn attempt(worker: &mut Worker, slot: &Slot, work: &Move, suspect: &Suspect) -> Result<Run> {
    match suspect {
        Suspect::Checks(checks) => slot.run_on_target(worker, Subject::base(work), checks).await,
        Suspect::Hook(event) => {
            // The same files are staged as for the work, but as the user has them.
            let undoing = Move { from: work.to.clone(), to: work.from.clone() };
            let mut run = slot.prepare(worker, Subject::base(work), Purpose::Work).await?;
            let exit = slot.run_hook(worker, &undoing, *event).await?;
            run.checks.push(match exit.failure {
                Some(status) => Outcome::failed(&event.to_string(), status, &exit.output, None),
                None => Outcome::passed(&event.to_string(), &exit.output),
            });
            Ok(run)
        }
    }
}

fn need_of(worker: &Worker, grant: Grant, failed: &Outcome) -> SandboxNeed {
    let cure = if grant == Grant::Home { "may read your home folder" } else { "has the network" };
    let found = failed.finding(FindingKind::Check, None, "");
    let target = worker.context.task.upstream_name();
    let command = text::one_line(&found.claim, 80);
    let summary = format!("In the sandbox `{command}` fails, on {target} too. It passes if it {cure}");
    SandboxNeed { grant, summary, evidence: found.detail }
}

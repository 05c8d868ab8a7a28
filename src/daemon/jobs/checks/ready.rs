//! Makes a slot's checkout ready for a run: the commit's files, and what `setup` installs.

use anyhow::Result;

use super::slot::{Purpose, Slot, Subject, outcome};
use crate::daemon::jobs::command::Exit;
use crate::daemon::jobs::setup::{self, Site};
use crate::daemon::jobs::worker::Worker;
use crate::pure::domain::{CommitId, Move};
use crate::pure::proof::Run;
use crate::system::workspace::{Setup, SlotCheckout, TaskContext};

/// What the last `setup` has left in a checkout that needs another.
#[derive(Clone, Copy, PartialEq)]
enum Warmth {
    Cold,
    /// It was for other manifests.
    Outdated,
    /// A check has failed, perhaps on something that it built from older sources.
    Doubted,
}

impl Slot {
    /// Puts the commit in the checkout, and installs what it needs. Gives the run as it is before any check.
    pub async fn prepare(&self, worker: &mut Worker, subject: Subject<'_>, purpose: Purpose) -> Result<Run> {
        self.put(worker, subject, SlotCheckout::put).await?;
        let (checkout, was_set_up) = (self.checkout.clone(), self.checkout.is_set_up());
        // No failure is to be blamed on anybody while it may be that of an outdated install.
        let afresh = matches!(purpose, Purpose::Again | Purpose::Target);
        let needed = worker.blocking(move |context| {
            let Some(setup) = context.setup_in(&checkout.dir)? else { return Ok(None) };
            Ok(Some((checkout.begin_setup(context, &setup, afresh)?, setup)))
        });
        let Some((stamp, setup)) = needed.await? else { return Ok(Run::default()) };
        let run = Run { default_setup: setup.is_default.then(|| setup.command.clone()), ..Run::default() };
        let Some(stamp) = stamp else { return Ok(run) };

        worker.engine.show_check(setup.command.clone()).await;
        let warmth = match (was_set_up, afresh) {
            (false, _) => Warmth::Cold,
            (true, false) => Warmth::Outdated,
            (true, true) => Warmth::Doubted,
        };
        let exit = self.set_up(worker, subject, &setup, warmth).await;
        self.checkout.note_run(subject.commit)?;
        let log = purpose.log().map(|name| format!("{name}-setup.log"));
        let outcome = outcome(worker, setup.command, self.checkout.dir.clone(), exit?, log).await?;
        if outcome.failure.is_some() {
            return Ok(Run { failed_setup: Some(outcome), ..run });
        }
        let checkout = self.checkout.clone();
        worker.blocking(move |context| checkout.finish_setup(context, &stamp)).await?;
        Ok(run)
    }

    async fn put(
        &self,
        worker: &mut Worker,
        subject: Subject<'_>,
        way: fn(&SlotCheckout, &TaskContext, &CommitId, &Move) -> Result<()>,
    ) -> Result<()> {
        let (checkout, commit) = (self.checkout.clone(), subject.commit.clone());
        let pause = worker.blocking(move |context| checkout.pause_before(context, &commit)).await?;
        if !pause.is_zero() {
            let _ = tokio::time::timeout(pause, worker.until_stopped()).await;
        }
        worker.unless_stopped()?;
        let (checkout, commit, work) = (self.checkout.clone(), subject.commit.clone(), subject.work.clone());
        worker.blocking(move |context| way(&checkout, context, &commit, &work)).await
    }

    /// Only the user's own commit is set up with the network. The work takes that over, and adds to it without.
    async fn set_up(&self, worker: &mut Worker, subject: Subject<'_>, setup: &Setup, warmth: Warmth) -> Result<Exit> {
        let site = Site { checkout: Some(self.checkout.clone()), probing: self.probing };
        let has_users_base = !worker.context.task.starts_from_agents_work();
        if !worker.guards_setup() || (has_users_base && *subject.commit == subject.work.from) {
            return site.install(worker, setup).await;
        }

        let (wanted, base, commit) = (setup.clone(), subject.work.from.clone(), subject.commit.clone());
        let base_serves =
            has_users_base && !worker.blocking(move |context| context.changes_inputs(&wanted, &base, &commit)).await?;
        if base_serves
            && warmth == Warmth::Doubted
            && let exit @ Exit { failure: None, .. } = site.build(worker, setup).await?
        {
            return Ok(exit);
        }
        if base_serves || (has_users_base && warmth == Warmth::Cold) {
            self.put(worker, Subject::base(subject.work), SlotCheckout::put).await?;
            let exit = site.install(worker, setup).await?;
            self.checkout.note_run(&subject.work.from)?;
            self.put(worker, subject, SlotCheckout::move_on).await?;
            if base_serves {
                return Ok(exit);
            }
        }

        let exit = site.download_and_build(worker, setup).await?;
        setup::ask_for_network(worker, setup, &exit)?;
        Ok(exit)
    }
}

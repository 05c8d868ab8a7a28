//! Hears from a project's daemon. The own one is always watched, and any other only while it is awake.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use anyhow::Result;

use super::Link;
use super::tail::TailRequest;
use crate::clients::fleet::Standing;
use crate::clients::tui::message::Report;
use crate::system::wire::{Client, Cursor, Update};

const FIRST_PAUSE: Duration = Duration::from_millis(300);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const GONE: &str = "The daemon has gone; reconnecting";

/// There may be something new in the project.
pub struct Poke;

impl Link {
    /// After each listing.
    pub(super) fn take_up_standing(self: &Arc<Link>) {
        let project = self.project();
        if project.is_own {
            return;
        }
        match project.entry.standing {
            Standing::Awake => self.poke_watcher(),
            Standing::Resting { .. } => {}
            Standing::Broken(why) => {
                let _ = self.report(Report::Offline(why));
            }
        }
    }

    pub(super) fn poke_watcher(self: &Arc<Link>) {
        if !self.project().is_own {
            self.hand_over(&self.watcher, Link::watch_while_awake, Poke);
        }
    }

    pub(super) fn watch_own(&self, mut client: Client, mut cursor: Cursor) -> Option<()> {
        loop {
            if let Ok(update) = client.watch(cursor) {
                cursor = update.cursor;
                self.pass_on(update)?;
            } else {
                client = self.reconnect()?;
                cursor = Cursor::default();
            }
        }
    }

    fn reconnect(&self) -> Option<Client> {
        let mut trouble = GONE.to_owned();
        loop {
            self.report(Report::Offline(trouble))?;
            thread::sleep(FIRST_PAUSE);
            // State that has been deleted is not to be made again behind the human's back.
            if !self.project().paths().state.exists() {
                return None;
            }
            match self.project().watcher() {
                Ok(client) => return Some(client),
                Err(error) => trouble = format!("{error:#}"),
            }
        }
    }

    fn watch_while_awake(self: &Arc<Link>, pokes: &Receiver<Poke>) -> Option<()> {
        let mut pause = Duration::MAX;
        loop {
            if let Err(RecvTimeoutError::Disconnected) = pokes.recv_timeout(pause) {
                return None;
            }
            let result = self.watch_until_rest(pokes);
            let project = self.project();
            let is_deleted = !project.is_remote() && !project.entry.project.state.exists();
            pause = match result {
                // Its machine says when it is back.
                Err(_) if project.host().is_err() => Duration::MAX,
                Err(_) if is_deleted || project.entry.is_gone => Duration::MAX,
                Err(error) if Client::is_gone(&error) => {
                    self.report(Report::Offline(GONE.into()))?;
                    FIRST_PAUSE
                }
                Err(error) => {
                    self.report(Report::Offline(format!("{error:#}")))?;
                    LONGEST_PAUSE
                }
                Ok(()) => Duration::MAX,
            };
        }
    }

    /// Then it lets go, so that the daemon can exit.
    fn watch_until_rest(&self, pokes: &Receiver<Poke>) -> Result<()> {
        let mut client = self.project().watcher()?;
        let mut cursor = Cursor::default();
        loop {
            // The coming update answers those that have come so far.
            while pokes.try_recv().is_ok() {}
            let update = client.watch(cursor)?;
            let has_come_to_rest = update.board.as_ref().is_some_and(|board| !board.is_awake);
            cursor = update.cursor;
            if self.pass_on(update).is_none() || has_come_to_rest {
                return Ok(());
            }
        }
    }

    fn pass_on(&self, update: Update) -> Option<()> {
        self.report(Report::Update(update.into()))?;
        if let Some(tail) = self.tail.get() {
            tail.send(TailRequest::ReadOn).ok()?;
        }
        Some(())
    }
}

//! Watches a command's process tree, and ends it: politely, then by SIGTERM, then by SIGKILL until none remain.

use std::process::Child;
use std::sync::mpsc::{Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use rustix::io::Errno;
use rustix::process::{self, Pid, Signal, WaitOptions};

use crate::system::os;

/// How long a tree has between SIGTERM and SIGKILL.
pub const TERM_GRACE: Duration = Duration::from_secs(1);
/// How often the list of processes is read while a tree ends, where its orphans are not the keeper's children.
const POLL_INTERVAL: Duration = Duration::from_millis(20);
/// A scheduler signals a job's processes one after another, so the keeper may hear of it this much after the command.
const SIGNAL_LAG: Duration = Duration::from_millis(250);

pub enum Wake {
    Stop(Duration),
    /// The daemon is gone, or the keeper itself was told to end.
    Abandoned,
    Exited(i32),
    /// The keeper has no children. If it adopts orphans, it then has no descendants either.
    Empty,
    /// To a relay: the far keeper has started, or has ended its tree.
    FarBegun,
    FarEnded,
    /// To a relay: all of the launcher's standard error has been passed on.
    Drained,
}

/// What the wake-ups so far have said.
#[derive(Default)]
pub struct Progress {
    /// How long the command has to end, once the keeper has been stopped or abandoned.
    pub grace: Option<Duration>,
    was_stopped: bool,
    abandoned: bool,
    /// The leader's, once it has exited.
    pub status: Option<i32>,
    pub is_childless: bool,
    pub has_far_begun: bool,
    pub has_far_ended: bool,
    pub is_drained: bool,
}

/// The keeper's child, which is a command or a launcher, with all that it starts.
pub struct Tree {
    pub leader: Pid,
    woken: Receiver<Wake>,
    pub progress: Progress,
}

/// Reaps all children from now on, and tells of the leader's end and of the last one's.
fn reap(leader: Pid, wake: Sender<Wake>) {
    thread::spawn(move || {
        loop {
            match process::wait(WaitOptions::empty()) {
                Ok(Some((pid, status))) if pid == leader => {
                    let by_signal = || 128 + status.terminating_signal().unwrap_or(0);
                    let _ = wake.send(Wake::Exited(status.exit_status().unwrap_or_else(by_signal)));
                }
                Ok(_) | Err(Errno::INTR) => {}
                Err(_) => return wake.send(Wake::Empty),
            }
        }
    });
}

impl Tree {
    pub fn watch(child: &Child, wake: Sender<Wake>, woken: Receiver<Wake>) -> Tree {
        let leader = Pid::from_child(child);
        reap(leader, wake);
        Tree { leader, woken, progress: Progress::default() }
    }

    /// Returns when no process is left, with the command's status unless the keeper was abandoned first.
    pub fn run(mut self, is_relayed: bool) -> Option<i32> {
        self.wait(None, |now| now.grace.is_some() || now.status.is_some() || now.is_childless);
        self.wait(Some(self.progress.grace.unwrap_or_default()), |now| now.status.is_some());
        let Progress { status, abandoned: was_abandoned, .. } = self.progress;

        self.signal(Signal::TERM);
        let deadline = Instant::now() + TERM_GRACE;
        while !self.is_empty() {
            if Instant::now() > deadline {
                self.signal(Signal::KILL);
            }
            if self.progress.is_childless {
                thread::sleep(POLL_INTERVAL);
            } else {
                self.wait(Some(POLL_INTERVAL), |now| now.is_childless);
            }
        }

        let was_terminated_by_another = !self.progress.was_stopped && status == Some(128 + Signal::TERM.as_raw());
        if is_relayed && was_terminated_by_another {
            self.wait(Some(SIGNAL_LAG), |now| now.abandoned);
            return if self.progress.abandoned { None } else { status };
        }
        if was_abandoned { None } else { self.progress.status }
    }

    fn is_empty(&self) -> bool {
        self.progress.is_childless && (os::adopts_orphans() || os::family(process::getpid()).is_empty())
    }

    fn signal(&self, signal: Signal) {
        if !self.is_empty() {
            os::signal(os::family(process::getpid()), signal);
            // The group is signalled at one stroke, which no fork can outrun.
            if signal == Signal::KILL && self.progress.status.is_none() {
                let _ = process::kill_process_group(self.leader, signal);
            }
        }
    }

    pub fn wait(&mut self, limit: Option<Duration>, is_done: fn(&Progress) -> bool) {
        let start = Instant::now();
        while !is_done(&self.progress) {
            let wake = match limit {
                Some(limit) => self.woken.recv_timeout(limit.saturating_sub(start.elapsed())).ok(),
                None => self.woken.recv().ok(),
            };
            let Some(wake) = wake else { return };
            self.progress.note(wake);
        }
    }
}

impl Progress {
    fn note(&mut self, wake: Wake) {
        match wake {
            Wake::Stop(grace) => {
                self.was_stopped = true;
                self.grace.get_or_insert(grace);
            }
            Wake::Abandoned => {
                self.abandoned = true;
                self.grace.get_or_insert(Duration::ZERO);
            }
            Wake::Exited(status) => self.status = Some(status),
            Wake::Empty => self.is_childless = true,
            Wake::FarBegun => self.has_far_begun = true,
            Wake::FarEnded => self.has_far_ended = true,
            Wake::Drained => self.is_drained = true,
        }
    }
}

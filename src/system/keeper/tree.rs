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

pub struct Tree {
    leader: Pid,
    woken: Receiver<Wake>,
    status: Option<i32>,
    is_childless: bool,
    abandoned: bool,
    was_stopped: bool,
}

/// Reaps all children from now on, and tells of the leader's end and of the last one's.
pub fn reap(leader: Pid, wake: Sender<Wake>) {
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
        Tree { leader, woken, status: None, is_childless: false, abandoned: false, was_stopped: false }
    }

    /// Returns when no process is left, with the command's status unless the keeper was abandoned first.
    pub fn run(mut self, is_relayed: bool) -> Option<i32> {
        let first = self.woken.recv().unwrap_or(Wake::Abandoned);
        let grace = if let Wake::Stop(grace) = first { grace } else { Duration::ZERO };
        self.note(first);
        self.wait(grace, |tree| tree.status.is_some());
        let status = self.status;
        let was_abandoned = self.abandoned;

        self.signal(Signal::TERM);
        let deadline = Instant::now() + TERM_GRACE;
        while !self.is_empty() {
            if Instant::now() > deadline {
                self.signal(Signal::KILL);
            }
            if self.is_childless {
                thread::sleep(POLL_INTERVAL);
            } else {
                self.wait(POLL_INTERVAL, |tree| tree.is_childless);
            }
        }

        let was_terminated_by_another = !self.was_stopped && status == Some(128 + Signal::TERM.as_raw());
        if is_relayed && was_terminated_by_another {
            self.wait(SIGNAL_LAG, |tree| tree.abandoned);
            return if self.abandoned { None } else { status };
        }
        if was_abandoned { None } else { self.status }
    }

    fn is_empty(&self) -> bool {
        self.is_childless && (os::adopts_orphans() || os::family(process::getpid()).is_empty())
    }

    fn signal(&self, signal: Signal) {
        if !self.is_empty() {
            os::signal(os::family(process::getpid()), signal);
            // The group is signalled at one stroke, which no fork can outrun.
            if signal == Signal::KILL && self.status.is_none() {
                let _ = process::kill_process_group(self.leader, signal);
            }
        }
    }

    fn wait(&mut self, limit: Duration, done: fn(&Tree) -> bool) {
        let deadline = Instant::now() + limit;
        while !done(self)
            && let Ok(wake) = self.woken.recv_timeout(deadline.saturating_duration_since(Instant::now()))
        {
            self.note(wake);
        }
    }

    fn note(&mut self, wake: Wake) {
        match wake {
            Wake::Stop(_) => self.was_stopped = true,
            Wake::Abandoned => self.abandoned = true,
            Wake::Exited(status) => self.status = Some(status),
            Wake::Empty => self.is_childless = true,
            Wake::FarBegun | Wake::FarEnded | Wake::Drained => {}
        }
    }
}

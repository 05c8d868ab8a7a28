//! Watches a command's process tree, and ends it: politely, then by SIGTERM, then by SIGKILL until none remain.

use std::process::Child;
use std::sync::mpsc::{Receiver, Sender};
use std::thread;
use std::time::{Duration, Instant};

use rustix::io::Errno;
use rustix::process::{self, Pid, Signal, WaitOptions};

use crate::os;

/// How long a tree has between SIGTERM and SIGKILL.
const TERM_GRACE: Duration = Duration::from_secs(1);

pub enum Wake {
    Stop(Duration),
    /// The daemon is gone, or the keeper itself was told to end.
    Abandoned,
    Exited(i32),
    /// The keeper has no children. As a subreaper it then has no descendants either.
    Empty,
}

pub struct Tree {
    leader: Pid,
    woken: Receiver<Wake>,
    status: Option<i32>,
    empty: bool,
    abandoned: bool,
}

impl Tree {
    pub fn watch(child: Child, wake: Sender<Wake>, woken: Receiver<Wake>) -> Tree {
        let leader = Pid::from_child(&child);
        thread::spawn(move || {
            loop {
                match process::wait(WaitOptions::empty()) {
                    Ok(Some((pid, status))) if pid == leader => {
                        let _ = wake.send(Wake::Exited(
                            status.exit_status().unwrap_or_else(|| 128 + status.terminating_signal().unwrap_or(0)),
                        ));
                    }
                    Ok(_) | Err(Errno::INTR) => {}
                    Err(_) => return wake.send(Wake::Empty),
                }
            }
        });
        Tree { leader, woken, status: None, empty: false, abandoned: false }
    }

    /// Returns when no process is left, with the command's status unless the keeper was abandoned.
    pub fn run(mut self, relays: bool) -> Option<i32> {
        let first = self.woken.recv().unwrap_or(Wake::Abandoned);
        let grace = if let Wake::Stop(grace) = first { grace } else { Duration::ZERO };
        self.note(first);
        // The keeper at the far end needs the link for as long as it takes to end its own tree.
        let relay = if relays { TERM_GRACE + Duration::from_millis(300) } else { Duration::ZERO };
        self.wait(grace + relay, |tree| tree.status.is_some());
        self.signal(Signal::TERM);
        self.wait(TERM_GRACE, |tree| tree.empty);
        while !self.empty {
            self.signal(Signal::KILL);
            self.wait(Duration::from_millis(10), |tree| tree.empty);
        }
        self.status.filter(|_| !self.abandoned)
    }

    fn signal(&self, signal: Signal) {
        if !self.empty {
            os::signal(os::descendants(process::getpid()), signal);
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
            Wake::Stop(_) => {}
            Wake::Abandoned => self.abandoned |= self.status.is_none(),
            Wake::Exited(status) => self.status = Some(status),
            Wake::Empty => self.empty = true,
        }
    }
}

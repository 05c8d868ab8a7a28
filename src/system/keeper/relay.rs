//! The keeper on this side of a launcher. The far keeper ends the command's tree, so this one only passes things on.
//!
//! A launcher may be, or may leave behind, something that others share, such as an ssh ControlMaster. So it is signalled
//! only when the far keeper does not answer, and the relay stays as the parent of whatever goes on.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStderr, Command, Stdio};
use std::sync::mpsc::{Receiver, Sender};
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Context, Result};
use memchr::memmem;
use rustix::process::{self, Pid, Signal};

use super::tree::{self, TERM_GRACE, Wake};
use super::{BEGUN, Brief, EXIT, Launcher, STAYS, SUBCOMMAND, say};
use crate::system::os;

/// How long the far keeper's last words may be on their way, and a launcher may take to follow them.
const LATENCY: Duration = Duration::from_secs(1);
const LONGEST_LINE: u64 = 64 << 10;

struct Relay {
    woken: Receiver<Wake>,
    /// How long the far keeper gives its command, once it has been told to end.
    grace: Option<Duration>,
    has_begun: bool,
    has_ended: bool,
    has_launcher_exited: bool,
    is_drained: bool,
    is_empty: bool,
}

pub fn command(brief: &Brief) -> Result<Command> {
    let words = match &brief.launcher {
        Launcher::SharingPaths(words) | Launcher::Remote(words) => &words[..],
        Launcher::None => &[],
    };
    let (program, args) = words.split_first().context("the launcher is empty")?;
    let mut command = Command::new(program);
    command.args(args).args(["bgsup", SUBCOMMAND]).stderr(Stdio::piped());
    if let Launcher::SharingPaths(_) = brief.launcher {
        // This very program is visible there too, whether or not it is installed.
        let path = env::var_os("PATH").unwrap_or_default();
        let itself = os::program();
        let path = env::join_paths(env::split_paths(&path).chain(itself.parent().map(Into::into)))?;
        command.current_dir(&brief.dir).env("PWD", &brief.dir).env("PATH", path);
    }
    Ok(command)
}

pub fn run(
    mut launcher: Child,
    brief: &Brief,
    lock: Option<File>,
    wake: Sender<Wake>,
    woken: Receiver<Wake>,
) -> Result<()> {
    let group = Pid::from_child(&launcher);
    let errors = launcher.stderr.take().expect("piped");
    tree::reap(group, wake.clone());
    thread::spawn(move || pass_on(errors, &wake));
    let mut relay = Relay {
        woken,
        grace: None,
        has_begun: false,
        has_ended: false,
        has_launcher_exited: false,
        is_drained: false,
        is_empty: false,
    };

    relay.wait(None, |relay| relay.is_over() || relay.grace.is_some());
    if relay.has_begun {
        relay.wait(Some(relay.grace.unwrap_or_default() + TERM_GRACE + LATENCY), Relay::is_over);
    }
    // It is still in a queue, or its link is dead. A scheduler takes this as the job's cancellation.
    for signal in [Signal::TERM, Signal::KILL] {
        if !relay.is_over() {
            let _ = process::kill_process_group(group, signal);
            relay.wait(Some(TERM_GRACE + LATENCY), Relay::is_over);
        }
    }
    relay.wait(Some(LATENCY), |relay| relay.has_launcher_exited && (relay.has_ended || relay.is_drained));
    if !relay.has_ended {
        end_strays(brief);
    }

    relay.wait(Some(Duration::from_millis(20)), |relay| relay.is_empty);
    if !relay.is_empty {
        drop(lock);
        say(STAYS);
        let nothing = File::create("/dev/null")?;
        rustix::stdio::dup2_stdout(&nothing)?;
        rustix::stdio::dup2_stderr(&nothing)?;
        relay.wait(None, |relay| relay.is_empty);
    }
    Ok(())
}

/// Copies the launcher's standard error to ours, and notes what the far keeper says in it.
fn pass_on(errors: ChildStderr, wake: &Sender<Wake>) {
    let mut errors = BufReader::new(errors);
    let mut line = Vec::new();
    while errors.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line).is_ok_and(|count| count > 0) {
        // A launcher must never be held up, even when the daemon has gone.
        let _ = io::stderr().write_all(&line);
        if line.ends_with(BEGUN.as_bytes()) {
            let _ = wake.send(Wake::FarBegun);
        } else if memmem::find(&line, EXIT.as_bytes()).is_some() {
            let _ = wake.send(Wake::FarEnded);
        }
        line.clear();
    }
    let _ = wake.send(Wake::Drained);
}

/// A far keeper that was killed on this very machine has left its command to us. That has the turn's token.
fn end_strays(brief: &Brief) {
    let Some((name, Some(token))) = brief.invocation.env.iter().find(|(name, _)| name == "BGSUP_TOKEN") else { return };
    let mark = format!("{name}={token}");
    let ours = os::family(process::getpid());
    for stray in os::marked(&mark).into_iter().filter(|pid| ours.contains(pid)) {
        os::signal(os::family(stray).into_iter().chain([stray]), Signal::KILL);
    }
}

impl Relay {
    fn is_over(&self) -> bool {
        self.has_ended || self.has_launcher_exited
    }

    fn wait(&mut self, limit: Option<Duration>, is_done: fn(&Relay) -> bool) {
        let start = Instant::now();
        while !is_done(self) {
            let wake = match limit {
                Some(limit) => self.woken.recv_timeout(limit.saturating_sub(start.elapsed())).ok(),
                None => self.woken.recv().ok(),
            };
            match wake {
                Some(Wake::Stop(grace)) => self.grace = self.grace.or(Some(grace)),
                Some(Wake::Abandoned) => self.grace = self.grace.or(Some(Duration::ZERO)),
                Some(Wake::FarBegun) => self.has_begun = true,
                Some(Wake::FarEnded) => self.has_ended = true,
                Some(Wake::Exited(_)) => self.has_launcher_exited = true,
                Some(Wake::Drained) => self.is_drained = true,
                Some(Wake::Empty) => self.is_empty = true,
                None => return,
            }
        }
    }
}

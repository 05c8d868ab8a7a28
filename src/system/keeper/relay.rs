//! The keeper on this side of a launcher. The far keeper ends the command's tree, so this one only passes things on.
//!
//! A launcher may be, or may leave behind, something that others share, such as an ssh ControlMaster. So it is signalled
//! only when the far keeper does not answer, and the relay stays as the parent of whatever goes on.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStderr, Command, Stdio};
use std::sync::mpsc::{Receiver, Sender};
use std::time::Duration;
use std::{env, thread};

use anyhow::{Context, Result};
use memchr::memmem;
use rustix::process::{self, Signal};

use super::tree::{Progress, TERM_GRACE, Tree, Wake};
use super::{BEGUN, Brief, EXIT, Launcher, STAYS, SUBCOMMAND, say};
use crate::system::os;

/// How long the far keeper's last words may be on their way, and a launcher may take to follow them.
const LATENCY: Duration = Duration::from_secs(1);
const LONGEST_LINE: u64 = 64 << 10;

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
    let errors = launcher.stderr.take().expect("piped");
    let mut tree = Tree::watch(&launcher, wake.clone(), woken);
    thread::spawn(move || pass_on(errors, &wake));

    tree.wait(None, |now| is_over(now) || now.grace.is_some());
    if tree.progress.has_far_begun {
        tree.wait(Some(tree.progress.grace.unwrap_or_default() + TERM_GRACE + LATENCY), is_over);
    }
    // It is still in a queue, or its link is dead. A scheduler takes this as the job's cancellation.
    for signal in [Signal::TERM, Signal::KILL] {
        if !is_over(&tree.progress) {
            let _ = process::kill_process_group(tree.leader, signal);
            tree.wait(Some(TERM_GRACE + LATENCY), is_over);
        }
    }
    tree.wait(Some(LATENCY), |now| now.status.is_some() && (now.has_far_ended || now.is_drained));
    if !tree.progress.has_far_ended {
        end_strays(brief);
    }

    tree.wait(Some(Duration::from_millis(20)), |now| now.is_childless);
    if !tree.progress.is_childless {
        drop(lock);
        say(STAYS);
        let nothing = File::create("/dev/null")?;
        rustix::stdio::dup2_stdout(&nothing)?;
        rustix::stdio::dup2_stderr(&nothing)?;
        tree.wait(None, |now| now.is_childless);
    }
    Ok(())
}

fn is_over(progress: &Progress) -> bool {
    progress.has_far_ended || progress.status.is_some()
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

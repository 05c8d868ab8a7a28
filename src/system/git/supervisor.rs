//! Keeps git within reach: it gets a task's environment, can be ended, and does not outlive the daemon.
//!
//! The commands of a run of steps share a process group. Its leader is a guard, which only waits for the daemon's death
//! and then ends the group. That costs one process for all of them, where a keeper would cost one for each.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Result;
use rustix::process::{self, Pid, Signal, WaitOptions};

use super::Repository;
use super::locks::Notes;
use crate::system::os::{self, Environment};

pub struct Supervisor {
    pub(super) repository: Option<Repository>,
    pub(super) notes: Notes,
    environment: Arc<Environment>,
    /// `BGSUP_TOKEN`, by which the next daemon finds what even the guard has left.
    token: String,
    /// Each guard holds this file's lock, so that the next daemon can wait for them.
    lock: PathBuf,
    /// Of the repository's folder, before the first command.
    stamp: Option<String>,
    group: Mutex<Group>,
}

#[derive(Default)]
struct Group {
    guard: Option<Child>,
    is_ended: bool,
}

/// The step was ended on purpose.
#[derive(Debug, thiserror::Error)]
#[error("git was stopped")]
pub struct Ended;

impl Supervisor {
    pub fn new(
        repository: Option<Repository>,
        notes: Notes,
        environment: Arc<Environment>,
        token: String,
        lock: PathBuf,
    ) -> Supervisor {
        let stamp = repository.as_ref().and_then(|repository| os::stamp(&repository.git_dir));
        Supervisor { repository, notes, environment, token, lock, stamp, group: Mutex::default() }
    }

    /// A gc adds a file to the repository's folder when it begins, and removes it when it ends.
    pub(super) fn may_have_met_gc(&self) -> bool {
        self.repository
            .as_ref()
            .is_none_or(|repository| repository.running_gc().is_some() || os::stamp(&repository.git_dir) != self.stamp)
    }

    /// Lets the commands that run finish, and no more start.
    pub fn close(&self) {
        self.group().is_ended = true;
    }

    /// Also signals whatever runs. On `TERM` git removes its locks, unless it is just taking one.
    pub fn end(&self, signal: Signal) {
        let mut group = self.group();
        group.is_ended = true;
        group.signal(signal);
    }

    /// Fails once the step has been ended.
    pub fn check(&self) -> Result<()> {
        if self.group().is_ended { Err(Ended.into()) } else { Ok(()) }
    }

    /// One pause in a wait for somebody else's git, which began at `start`. Each look costs a scan of all processes, so
    /// the pauses grow with the wait.
    pub fn pause(&self, start: Instant) -> Result<()> {
        std::thread::sleep((start.elapsed() / 4).clamp(Duration::from_millis(10), Duration::from_millis(250)));
        self.check()
    }

    pub(super) fn command(&self, program: &str, dir: &Path) -> Command {
        // To search another PATH than its own, the standard library would copy the whole daemon with `fork`.
        let path = which::which_in(program, os::variable(&self.environment, "PATH"), dir);
        let mut command = Command::new(path.unwrap_or_else(|_| program.into()));
        command.arg0(program).env_clear().envs(self.environment.iter().cloned()).env("BGSUP_TOKEN", &self.token);
        command
    }

    pub(super) fn spawn(&self, command: &mut Command) -> Result<Child> {
        let mut group = self.group();
        if group.is_ended {
            return Err(Ended.into());
        }
        let has_guard = match &mut group.guard {
            Some(guard) => guard.try_wait()?.is_none(),
            None => false,
        };
        if !has_guard {
            group.guard = Some(self.start_guard()?);
        }
        let leader = group.guard.as_ref().map_or(0, Child::id);
        Ok(command.process_group(leader as i32).spawn()?)
    }

    /// Ends the filters and other helpers of a git that has died.
    pub(super) fn kill_helpers(&self) {
        let mut group = self.group();
        group.signal(Signal::KILL);
        group.dismiss_guard();
    }

    /// Where git writes, beside the directory that it runs in.
    pub(super) fn disks(&self) -> impl Iterator<Item = &Path> {
        self.repository.iter().map(|repository| repository.git_dir.as_path()).chain(self.lock.parent())
    }

    fn start_guard(&self) -> io::Result<Child> {
        let lock = File::create(&self.lock)?;
        lock.lock_shared()?;
        let mut guard = Command::new(os::itself());
        guard.arg0("bgsup").args(["daemon", "guard"]).env_clear().process_group(0);
        guard.stdin(Stdio::piped()).stdout(lock).spawn()
    }

    fn group(&self) -> MutexGuard<'_, Group> {
        self.group.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Group {
    /// The guard is reaped only by us, so until then its id names no other group.
    fn signal(&self, signal: Signal) {
        if let Some(guard) = &self.guard {
            let _ = process::kill_process_group(Pid::from_child(guard), signal);
        }
    }

    fn dismiss_guard(&mut self) {
        let Some(mut guard) = self.guard.take() else { return };
        let _ = guard.kill();
        let _ = guard.wait();
        // The daemon is a subreaper, so helpers that git left behind have fallen to it.
        while let Ok(Some(_)) = process::waitpgid(Pid::from_child(&guard), WaitOptions::NOHANG) {}
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        self.group().dismiss_guard();
    }
}

/// The guard's whole life. Its standard input ends when the daemon does.
pub fn guard() -> Result<()> {
    signal_hook::flag::register(signal_hook::consts::SIGTERM, Arc::default())?;
    io::stdin().read_to_end(&mut Vec::new())?;
    // Started by hand, it might be in somebody else's group.
    if process::getpgrp() == process::getpid() {
        process::kill_current_process_group(Signal::TERM)?;
        std::thread::sleep(Duration::from_millis(100));
        process::kill_current_process_group(Signal::KILL)?;
    }
    Ok(())
}

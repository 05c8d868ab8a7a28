//! The daemon's side of a keeper.

use std::collections::HashSet;
use std::pin::pin;
use std::process::Stdio;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::Context;
use std::time::Duration;
use std::{future, io};

use memchr::memmem;
use rustix::process::{self, Pid, Signal, WaitOptions};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStderr, ChildStdout, Command};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use crate::system::keeper::{self, Brief, Control, Launcher};
use crate::system::os::{self, Environment};

/// How much of a command's last output is kept as evidence.
const TAIL: usize = 16 << 10;

/// The living keepers.
#[derive(Clone, Default)]
pub struct Keepers(Arc<Mutex<HashSet<Pid>>>);

impl Keepers {
    fn all(&self) -> MutexGuard<'_, HashSet<Pid>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns when the keeper has exited, and whatever it left is gone.
    async fn outlive(self, mut keeper: Child) {
        let pid = keeper.id().and_then(os::pid);
        let status = keeper.wait().await;
        self.all().retain(|other| Some(*other) != pid);
        if status.is_ok_and(|status| status.success()) {
            return;
        }

        match pid {
            Some(pid) if !os::adopts_orphans() => end_family(pid).await,
            _ => self.sweep().await,
        }
    }

    /// Ends what a killed keeper left, which has fallen to the daemon. Its own helpers stay in its session.
    async fn sweep(&self) {
        let own = process::getsid(None);
        loop {
            let is_stray = |pid: &Pid| {
                !self.all().contains(pid) && process::getsid(Some(*pid)).is_ok_and(|session| Ok(session) != own)
            };
            let strays: Vec<_> = os::children(process::getpid()).into_iter().filter(is_stray).collect();
            if strays.is_empty() {
                return;
            }
            for stray in strays {
                os::signal(os::family(stray).into_iter().chain([stray]), Signal::KILL);
                let _ = process::waitpid(Some(stray), WaitOptions::NOHANG);
            }
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }
}

/// Ends what a killed keeper left, where that has gone to init.
async fn end_family(keeper: Pid) {
    while let left = os::family(keeper)
        && !left.is_empty()
    {
        os::signal(left, Signal::KILL);
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}

pub struct KeeperHandle {
    /// Until the keeper and its tree are gone.
    life: Option<JoinHandle<()>>,
    controls: mpsc::UnboundedSender<String>,
    pub stdout: Option<ChildStdout>,
    stderr: Option<ChildStderr>,
    errors: Vec<u8>,
    has_begun: bool,
}

pub enum Heard {
    Out(Vec<u8>),
    Err(Vec<u8>),
    /// A launcher has started the command.
    Begun,
    /// The tree is gone and its output is read.
    Over,
}

/// What a keeper left on standard error.
pub struct LastWords {
    /// The command's exit status. `None` if the keeper did not live to tell it.
    pub status: Option<i32>,
    /// The end of the command's standard error.
    pub errors: String,
}

pub struct Ending {
    /// `None` if the keeper did not live to tell it.
    pub status: Option<i32>,
    pub output: String,
    pub was_stopped: bool,
}

impl KeeperHandle {
    /// With a turn's `token`, whatever runs under the keeper is known as that turn's agent.
    pub fn spawn(
        keepers: &Keepers,
        token: Option<&str>,
        brief: &Brief,
        environment: &Environment,
    ) -> io::Result<KeeperHandle> {
        let mut command = Command::new(os::itself());
        command.arg0("bgsup").arg(keeper::SUBCOMMAND).args(token).env_clear().envs(environment.iter().cloned());
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        if let Some(pid) = child.id().and_then(os::pid) {
            keepers.all().insert(pid);
        }

        let (controls, mut lines) = mpsc::unbounded_channel::<String>();
        let mut stdin = child.stdin.take().expect("piped");
        tokio::spawn(async move {
            while let Some(line) = lines.recv().await
                && stdin.write_all(line.as_bytes()).await.is_ok()
            {}
        });
        let _ = controls.send(serde_json::to_string(brief)? + "\n");

        let stdout = child.stdout.take();
        let stderr = child.stderr.take();
        let life = Some(tokio::spawn(keepers.clone().outlive(child)));
        Ok(KeeperHandle {
            life,
            controls,
            stdout,
            stderr,
            errors: Vec::new(),
            has_begun: brief.launcher == Launcher::None,
        })
    }

    pub fn has_begun(&self) -> bool {
        self.has_begun
    }

    /// Waits while the command is in its launcher's queue. What the launcher prints meanwhile is not its output.
    pub async fn until_begun(&mut self) {
        while !self.has_begun && self.stderr.is_some() {
            let bytes = read(&mut self.stderr, TAIL).await;
            self.take_errors(&bytes);
        }
    }

    pub fn send(&self, control: &Control) {
        if let Ok(line) = serde_json::to_string(control) {
            // A keeper that has gone needs no telling.
            let _ = self.controls.send(line + "\n");
        }
    }

    /// The next thing that happens, with at `most` this many bytes of output. Safe to cancel.
    pub async fn next(&mut self, most: usize) -> Heard {
        while self.life.is_some() || self.stdout.is_some() || self.stderr.is_some() {
            tokio::select! {
                bytes = read(&mut self.stdout, most) => if !bytes.is_empty() { return Heard::Out(bytes) },
                bytes = read(&mut self.stderr, TAIL) => if !bytes.is_empty() { return self.take_errors(&bytes) },
                _ = async { self.life.as_mut()?.await.ok() }, if self.life.is_some() => self.life = None,
                // Something beyond reach, such as a service that was handed the pipe, may hold it open.
                () = tokio::time::sleep(Duration::from_secs(1)), if self.life.is_none() => break,
            }
        }
        Heard::Over
    }

    fn take_errors(&mut self, bytes: &[u8]) -> Heard {
        self.errors.extend_from_slice(bytes);
        if !self.has_begun
            && let Some(at) = memmem::find(&self.errors, keeper::BEGUN.as_bytes())
        {
            self.errors.drain(..at + keeper::BEGUN.len());
            self.has_begun = true;
            return Heard::Begun;
        }
        if let Some(before) = self.errors.strip_suffix(keeper::STAYS.as_bytes()) {
            self.errors.truncate(before.len());
            self.life = None;
        }
        self.errors.drain(..self.errors.len().saturating_sub(TAIL));
        Heard::Err(bytes.into())
    }

    pub fn last_words(&self) -> LastWords {
        let errors = String::from_utf8_lossy(&self.errors);
        let Some((before, after)) = errors.rsplit_once(keeper::EXIT) else {
            return LastWords { status: None, errors: errors.into() };
        };
        let (status, launchers_words) = after.split_once('\n').unwrap_or((after, ""));
        LastWords { status: status.parse().ok(), errors: format!("{before}{launchers_words}") }
    }

    /// Runs a command that takes all its input at once to its end, or until `stop`. Keeps the last `most` bytes.
    pub async fn finish(
        mut self,
        input: String,
        most: usize,
        mut watch: impl FnMut(&[u8]),
        stop: impl Future<Output = ()>,
    ) -> Ending {
        self.send(&Control::Input(input));
        self.send(&Control::EndInput);

        let mut stop = pin!(stop);
        let mut was_stopped = false;
        let mut output = Vec::new();
        loop {
            tokio::select! {
                heard = self.next(TAIL) => match heard {
                    Heard::Out(bytes) => {
                        watch(&bytes);
                        output.extend(bytes);
                    }
                    Heard::Err(_) | Heard::Begun => {}
                    Heard::Over => break,
                },
                () = &mut stop, if !was_stopped => {
                    was_stopped = true;
                    self.send(&Control::Stop(0));
                }
            }
            if output.len() > 2 * most {
                output.drain(..output.len() - most);
            }
            tokio::task::yield_now().await;
        }

        let LastWords { status, errors } = self.last_words();
        Ending { status, output: String::from_utf8_lossy(&output).into_owned() + &errors, was_stopped }
    }
}

/// Reads from a pipe, and forgets it at its end. One that is forgotten never has anything.
async fn read(pipe: &mut Option<impl AsyncRead + Unpin>, most: usize) -> Vec<u8> {
    let Some(open) = pipe else { return future::pending().await };
    // The buffer lives for one try, so a waiting turn holds none and all the others take turns with the same memory.
    let attempt = |context: &mut Context| {
        let mut bytes = Vec::with_capacity(most);
        pin!(open.read_buf(&mut bytes)).poll(context).map(|_| bytes)
    };
    let bytes = future::poll_fn(attempt).await;
    if bytes.is_empty() {
        *pipe = None;
    }
    bytes
}

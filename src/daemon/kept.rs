//! The daemon's side of a keeper.

use std::collections::HashMap;
use std::pin::pin;
use std::process::Stdio;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::Context;
use std::time::Duration;
use std::{future, io};

use rustix::process::{self, Pid, Signal, WaitOptions};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStderr, ChildStdout, Command};
use tokio::sync::mpsc;

use crate::domain::TaskId;
use crate::keeper::{self, Brief, Control};
use crate::os::{self, Environment};

/// How much of a command's last output is kept as evidence.
const TAIL: usize = 16 << 10;

/// The living keepers, each with the task whose agent its tree speaks for.
#[derive(Clone, Default)]
pub struct Keepers(Arc<Mutex<HashMap<Pid, Option<TaskId>>>>);

impl Keepers {
    fn all(&self) -> MutexGuard<'_, HashMap<Pid, Option<TaskId>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The task from whose keeper a process descends.
    pub fn task_of(&self, pid: Pid) -> Option<TaskId> {
        let keepers = self.all();
        std::iter::successors(Some(pid), |pid| os::parent(*pid))
            .take_while(|_| !keepers.is_empty())
            .find_map(|pid| *keepers.get(&pid)?)
    }

    /// Ends what a killed keeper left, which has fallen to the daemon. Its own helpers stay in its session.
    async fn sweep(&self) {
        let own = process::getsid(None);
        loop {
            let is_stray = |pid: &Pid| {
                !self.all().contains_key(pid) && process::getsid(Some(*pid)).is_ok_and(|session| Ok(session) != own)
            };
            let strays: Vec<_> = os::children(process::getpid()).into_iter().filter(is_stray).collect();
            if strays.is_empty() {
                return;
            }
            for stray in strays {
                os::signal(os::descendants(stray).into_iter().chain([stray]), Signal::KILL);
                let _ = process::waitpid(Some(stray), WaitOptions::NOHANG);
            }
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }
}

pub struct Kept {
    child: Child,
    pid: Option<Pid>,
    keepers: Keepers,
    controls: mpsc::UnboundedSender<String>,
    pub stdout: Option<ChildStdout>,
    stderr: Option<ChildStderr>,
    errors: Vec<u8>,
    exited: bool,
}

pub enum Heard {
    Out(Vec<u8>),
    Err(Vec<u8>),
    /// The tree is gone and its output is read.
    Over,
}

impl Kept {
    pub fn spawn(
        keepers: &Keepers,
        task: Option<TaskId>,
        brief: &Brief,
        environment: &Environment,
    ) -> io::Result<Kept> {
        let mut command = Command::new(os::itself());
        command.arg0("bgsup").arg(keeper::SUBCOMMAND).env_clear().envs(environment.iter().cloned());
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let pid = child.id().and_then(os::pid);
        keepers.all().extend(pid.map(|pid| (pid, task)));
        let (controls, mut lines) = mpsc::unbounded_channel::<String>();
        let mut stdin = child.stdin.take().expect("piped");
        tokio::spawn(async move {
            while let Some(line) = lines.recv().await
                && stdin.write_all(line.as_bytes()).await.is_ok()
            {}
        });
        let _ = controls.send(serde_json::to_string(brief)? + "\n");
        let (stdout, stderr) = (child.stdout.take(), child.stderr.take());
        Ok(Kept { child, pid, keepers: keepers.clone(), controls, stdout, stderr, errors: Vec::new(), exited: false })
    }

    pub fn send(&self, control: &Control) {
        let _ = serde_json::to_string(control).map(|line| self.controls.send(line + "\n"));
    }

    /// The next thing that happens, with at `most` this many bytes of output. Safe to cancel.
    pub async fn next(&mut self, most: usize) -> Heard {
        while !self.exited || self.stdout.is_some() || self.stderr.is_some() {
            tokio::select! {
                bytes = read(&mut self.stdout, most) => if !bytes.is_empty() { return Heard::Out(bytes) },
                bytes = read(&mut self.stderr, TAIL) => if !bytes.is_empty() {
                    keep_tail(&mut self.errors, &bytes);
                    return Heard::Err(bytes);
                },
                status = self.child.wait(), if !self.exited => {
                    self.exited = true;
                    self.keepers.all().retain(|pid, _| Some(*pid) != self.pid);
                    if !status.is_ok_and(|status| status.success()) {
                        let keepers = self.keepers.clone();
                        tokio::spawn(async move { keepers.sweep().await });
                    }
                }
                // Something beyond reach, such as a service that was handed the pipe, may hold it open.
                () = tokio::time::sleep(Duration::from_secs(1)), if self.exited => break,
            }
        }
        if !self.child.wait().await.is_ok_and(|status| status.success()) {
            self.keepers.sweep().await;
        }
        Heard::Over
    }

    /// The command's exit status if the keeper lived to tell it, and the end of its standard error.
    pub fn ending(&self) -> (Option<i32>, String) {
        let errors = String::from_utf8_lossy(&self.errors);
        match errors.rsplit_once(keeper::EXIT) {
            Some((before, after)) => (after.lines().next().and_then(|status| status.parse().ok()), before.into()),
            None => (None, errors.into()),
        }
    }

    /// Runs a command that takes all its input at once to its end, or until `stop` says why not.
    pub async fn finish<T>(
        mut self,
        input: String,
        most: usize,
        mut watch: impl FnMut(&[u8]),
        stop: impl Future<Output = T>,
    ) -> Result<(Option<i32>, String), (T, String)> {
        self.send(&Control::Input(input));
        self.send(&Control::EndInput);
        let (mut stop, mut stopped) = (pin!(stop), None);
        let mut output = Vec::new();
        loop {
            tokio::select! {
                heard = self.next(TAIL) => match heard {
                    Heard::Out(bytes) => {
                        watch(&bytes);
                        output.extend(bytes);
                    }
                    Heard::Err(_) => {}
                    Heard::Over => break,
                },
                why = &mut stop, if stopped.is_none() => {
                    stopped = Some(why);
                    self.send(&Control::Stop(0));
                }
            }
            if output.len() > 2 * most {
                output.drain(..output.len() - most);
            }
            tokio::task::yield_now().await;
        }
        let (status, errors) = self.ending();
        let output = String::from_utf8_lossy(&output).into_owned() + &errors;
        stopped.map_or(Ok((status, output.clone())), |why| Err((why, output)))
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
    pipe.take_if(|_| bytes.is_empty());
    bytes
}

fn keep_tail(tail: &mut Vec<u8>, bytes: &[u8]) {
    tail.extend_from_slice(bytes);
    tail.drain(..tail.len().saturating_sub(TAIL));
}

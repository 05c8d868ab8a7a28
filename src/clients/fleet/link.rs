//! This end of a bridge: one process of the user's own ssh, which all requests for that machine share.
//!
//! Nothing is ever sent again, so a decision arrives once or not at all.

use std::collections::HashMap;
use std::ffi::OsString;
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::bridge::{Envelope, Greeting, HEARTBEAT, Outcome};
use super::host::{Courier, HostRequest};
use super::local::lock;
use crate::pure::text;
use crate::system::{os, wire};

/// A link that has carried nothing for this long is dead.
const SILENCE: Duration = HEARTBEAT.saturating_mul(4);
/// How long ssh has to say why it has closed.
const LAST_WORDS: Duration = Duration::from_millis(500);

type Reply = Result<Box<RawValue>, String>;

/// Who waits for which outcome. `None` once the link has closed.
type Waiting = Mutex<Option<HashMap<u64, Sender<Reply>>>>;

pub struct SshLink {
    machine: String,
    envelopes: Sender<String>,
    requests_sent: AtomicU64,
    waiting: Arc<Waiting>,
}

/// What comes from the far end.
struct Incoming {
    ssh: Child,
    chunks: Receiver<Vec<u8>>,
    errors: Receiver<String>,
    unread: Vec<u8>,
    /// How much of that is known to have no line break.
    searched: usize,
}

/// Becomes the command, with no terminal: a question for a password would be asked over the TUI.
pub fn detach(command: &[OsString]) -> Result<()> {
    rustix::process::setsid()?;
    let (program, args) = command.split_first().context("the command is empty")?;
    Err(Command::new(program).args(args).exec()).with_context(|| format!("cannot run {}", program.display()))
}

impl SshLink {
    pub fn open(machine: &str, command: &[String]) -> Result<SshLink> {
        let mut ssh = Command::new(os::itself());
        ssh.args(["daemon", "detach", "--"]).args(command).args(["bgsup", "bridge"]);
        let mut ssh = ssh.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let envelopes = write_lines(ssh.stdin.take().expect("piped"));
        let chunks = read_chunks(ssh.stdout.take().expect("piped"));
        let errors = read_last_words(ssh.stderr.take().expect("piped"));
        let mut incoming = Incoming { ssh, chunks, errors, unread: Vec::new(), searched: 0 };

        let greeted = incoming.await_greeting();
        let waiting = Arc::new(Mutex::new(Some(HashMap::new())));
        let link =
            SshLink { machine: machine.into(), envelopes, requests_sent: AtomicU64::new(0), waiting: waiting.clone() };
        thread::spawn(move || incoming.hand_out(&waiting));
        greeted.map(|()| link)
    }

    pub fn is_open(&self) -> bool {
        lock(&self.waiting).is_some()
    }

    /// Gives where its reply will come.
    pub fn send(&self, request: HostRequest) -> Result<Receiver<Reply>> {
        let number = self.requests_sent.fetch_add(1, Ordering::Relaxed);
        let (reply, replied) = mpsc::channel();
        let line = serde_json::to_string(&Envelope { number, request })?;
        lock(&self.waiting).as_mut().ok_or_else(|| self.dropped())?.insert(number, reply);
        self.envelopes.send(line).map_err(|_| self.dropped())?;
        Ok(replied)
    }

    fn dropped(&self) -> anyhow::Error {
        anyhow!("{} is out of reach: the link has dropped", self.machine)
    }
}

impl Courier for SshLink {
    fn run<T: DeserializeOwned>(&self, request: HostRequest) -> Result<T> {
        let reply = self.send(request)?.recv().map_err(|_| self.dropped())?;
        Ok(serde_json::from_str(reply.map_err(|why| anyhow!(why))?.get())?)
    }
}

impl Incoming {
    /// Skips whatever the far side's login scripts print.
    fn await_greeting(&mut self) -> Result<()> {
        let Greeting { bgsup, wire } = loop {
            match self.line().map(|line| serde_json::from_slice(&line)) {
                Ok(Ok(greeting)) => break greeting,
                Ok(Err(_)) => {}
                Err(RecvTimeoutError::Timeout) => bail!("it has not answered in {} seconds", SILENCE.as_secs()),
                Err(RecvTimeoutError::Disconnected) => return Err(self.why_closed()),
            }
        };
        let ours = env!("CARGO_PKG_VERSION");
        ensure!(wire == wire::VERSION, "it has bgsup {bgsup}, which {ours} cannot talk to; install the same on both");
        Ok(())
    }

    fn why_closed(&mut self) -> anyhow::Error {
        let words = text::last_lines(self.errors.recv_timeout(LAST_WORDS).unwrap_or_default().trim(), 20);
        let last_line = text::one_line(&text::last_lines(&words, 1), 200);
        let is_missing = |line: &str| line.contains("bgsup") && line.contains("not found");
        if words.lines().any(is_missing) {
            anyhow!("bgsup is not installed there, or not on the PATH of a shell that is not interactive")
        } else if last_line.is_empty() {
            anyhow!("its command ended without a word")
        } else {
            anyhow!(last_line)
        }
    }

    /// Gives each outcome to whoever waits for it, until the link closes.
    fn hand_out(mut self, waiting: &Waiting) {
        while let Ok(line) = self.line() {
            if let Ok(Outcome { number, result }) = serde_json::from_slice(&line)
                && let Some(asker) = lock(waiting).as_mut().and_then(|waiting| waiting.remove(&number))
            {
                // Not every request's reply is wanted.
                let _ = asker.send(result);
            }
        }
        *lock(waiting) = None;
        // An ssh that others share as their master stays for as long as they need it.
        let _ = self.ssh.wait();
    }

    /// A link that has gone silent is ended, so that nothing that was sent can arrive much later.
    fn line(&mut self) -> Result<Vec<u8>, RecvTimeoutError> {
        loop {
            if let Some(at) = memchr::memchr(b'\n', &self.unread[self.searched..]) {
                let end = std::mem::take(&mut self.searched) + at;
                return Ok(self.unread.drain(..=end).collect());
            }
            self.searched = self.unread.len();
            let chunk = self.chunks.recv_timeout(SILENCE);
            if chunk == Err(RecvTimeoutError::Timeout) {
                let _ = self.ssh.kill();
            }
            self.unread.extend(chunk?);
        }
    }
}

/// The input closes, which ends the bridge, when the sender is dropped.
fn write_lines(mut input: ChildStdin) -> Sender<String> {
    let (sender, lines) = mpsc::channel::<String>();
    thread::spawn(move || {
        for line in lines {
            if input.write_all((line + "\n").as_bytes()).is_err() {
                break;
            }
        }
    });
    sender
}

fn read_chunks(mut output: ChildStdout) -> Receiver<Vec<u8>> {
    let (sender, chunks) = mpsc::channel();
    thread::spawn(move || {
        let mut buffer = vec![0; 64 << 10];
        while let Ok(count @ 1..) = output.read(&mut buffer)
            && sender.send(buffer[..count].to_vec()).is_ok()
        {}
    });
    chunks
}

fn read_last_words(errors: ChildStderr) -> Receiver<String> {
    let (sender, words) = mpsc::channel();
    thread::spawn(move || sender.send(std::io::read_to_string(errors).unwrap_or_default()));
    words
}

//! The keeper: a small process that runs one command, and ends its whole tree when told to or when its daemon dies.
//!
//! Its standard input carries JSON lines: a [`Brief`], then [`Control`]s. The command writes straight to the keeper's
//! standard output and error, so the keeper copies nothing. Its last line on standard error is [`EXIT`] and the
//! command's status; without that line the keeper was killed, or the link to it dropped.
//!
//! The three streams are all that it needs, so it works the same behind `ssh` or `kubectl exec`.

mod tree;

use std::io::{self, BufRead, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{ChildStdin, Command, Stdio};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;
use std::{fs, thread};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use tree::{Tree, Wake};

use crate::harness::{Arg, Invocation};
use crate::os;

/// The hidden subcommand. A remote shell sees only `bgsup` and this.
pub const SUBCOMMAND: &str = "keep";
pub const EXIT: &str = "\x1ebgsup-exit ";
/// In place of a status: the command could not be started.
pub const NOT_STARTED: i32 = -1;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Brief {
    pub invocation: Invocation,
    pub dir: PathBuf,
    /// Held until the tree is gone, so that a task's next process waits for that.
    pub lock: Option<PathBuf>,
    /// With a launcher, this keeper only relays to one that the launcher starts.
    pub launcher: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Control {
    Input(String),
    EndInput,
    /// Close the command's input, give it this many milliseconds, and end the tree.
    Stop(u64),
}

pub fn main() -> Result<()> {
    let _ = rustix::process::setsid();
    os::adopt_orphans();
    let mut line = String::new();
    io::stdin().read_line(&mut line)?;
    let brief: Brief =
        serde_json::from_str(&line).context("the keeper is for the daemon's use, and both must be the same version")?;
    let (wake, woken) = mpsc::channel();
    let (input, inputs) = mpsc::channel();
    let relays = !brief.launcher.is_empty();
    if relays {
        let remote = Brief { lock: None, launcher: Vec::new(), ..brief.clone() };
        input.send(Some(serde_json::to_string(&remote)? + "\n"))?;
    }
    listen(relays, input, wake.clone())?;
    let lock = brief.lock.as_ref().map(fs::File::create).transpose()?;
    lock.iter().try_for_each(fs::File::lock)?;
    if woken.try_recv().is_ok() {
        return Ok(());
    }
    let mut files = None;
    let status = match command(&brief, &mut files).and_then(|mut command| Ok(command.spawn()?)) {
        Ok(mut child) => {
            let stdin = child.stdin.take().expect("piped");
            thread::spawn(move || feed(stdin, &inputs));
            Tree::watch(child, wake, woken).run(relays).filter(|_| !relays)
        }
        Err(error) => {
            let _ = writeln!(io::stderr(), "cannot start the command in {}: {error:#}", brief.dir.display());
            Some(NOT_STARTED)
        }
    };
    if let Some(status) = status {
        let _ = writeln!(io::stderr(), "{EXIT}{status}");
    }
    Ok(())
}

/// Turns the daemon's lines, its death and signals into wake-ups.
fn listen(relays: bool, input: Sender<Option<String>>, wake: Sender<Wake>) -> io::Result<()> {
    let mut signals = signal_hook::iterator::Signals::new([SIGTERM, SIGHUP, SIGINT])?;
    let on_signal = wake.clone();
    thread::spawn(move || signals.forever().next().map(|_| on_signal.send(Wake::Abandoned)));
    thread::spawn(move || {
        for line in io::stdin().lock().lines().map_while(Result::ok) {
            let Ok(control) = serde_json::from_str(&line) else { continue };
            let _ = match &control {
                _ if relays => input.send(Some(line + "\n")),
                Control::Input(text) => input.send(Some(text.clone())),
                Control::EndInput | Control::Stop(_) => input.send(None),
            };
            if let Control::Stop(grace) = control {
                let _ = wake.send(Wake::Stop(Duration::from_millis(grace)));
            }
        }
        wake.send(Wake::Abandoned)
    });
    Ok(())
}

/// On a thread of its own, since a command that does not read must not keep a stop from being heard.
fn feed(mut stdin: ChildStdin, inputs: &Receiver<Option<String>>) -> io::Result<()> {
    inputs.iter().map_while(|input| input).try_for_each(|text| stdin.write_all(text.as_bytes()))
}

fn command(brief: &Brief, files: &mut Option<tempfile::TempDir>) -> Result<Command> {
    let mut words: Vec<PathBuf> = brief.launcher.iter().map(PathBuf::from).collect();
    let relays = !words.is_empty();
    if relays {
        words.extend(["bgsup", SUBCOMMAND].map(PathBuf::from));
    }
    for arg in brief.invocation.args.iter().filter(|_| !relays) {
        words.push(match arg {
            Arg::Word(word) => word.into(),
            Arg::Itself => os::itself(),
            Arg::Home(path) => std::env::home_dir().unwrap_or_default().join(path),
            Arg::File(name, content) => {
                let dir = files.take().map_or_else(tempfile::tempdir, Ok)?;
                let path = files.insert(dir).path().join(name);
                fs::write(&path, content)?;
                path
            }
        });
    }
    let mut command = Command::new(words.first().context("the command is empty")?);
    // In a group of its own, so that its `kill 0` does not reach the keeper.
    command.args(&words[1..]).stdin(Stdio::piped()).process_group(0);
    if !relays {
        let dir = brief
            .dir
            .strip_prefix("~")
            .map_or_else(|_| brief.dir.clone(), |rest| std::env::home_dir().unwrap_or_default().join(rest));
        command.env("PWD", Path::new(&dir)).current_dir(dir);
        for (name, value) in &brief.invocation.env {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
    }
    Ok(command)
}

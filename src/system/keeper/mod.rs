//! The keeper: a small process that runs one command, and ends its whole tree when told to or when its daemon dies.
//!
//! Its standard input carries JSON lines: a [`Brief`], then [`Control`]s. The command writes straight to the keeper's
//! standard output and error, so the keeper copies nothing. Its last line on standard error is [`EXIT`] and the
//! command's status; without that line the keeper was killed, or the link to it dropped.
//!
//! The three streams are all that it needs, so it works the same behind `ssh` or `srun`. There it is started by a
//! keeper that only relays.

mod relay;
mod tree;

use std::io::{self, BufRead, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;
use std::{fs, thread};

use anyhow::{Context, Result};
use rustix::process::Pid;
use serde::{Deserialize, Serialize};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use tree::{Tree, Wake};

use crate::pure::harness::{Arg, Invocation};
use crate::system::os;
use crate::system::sandbox::{self, Unavailable};

/// The hidden subcommand. A remote shell sees only `bgsup` and this.
pub const SUBCOMMAND: &str = "keep";
/// The first line on standard error of a keeper that a launcher has started.
pub const BEGUN: &str = "\x1ebgsup-begun\n";
/// With no status after it, the keeper was told to end by somebody else.
pub const EXIT: &str = "\x1ebgsup-exit ";
/// The last line of a relay that stays behind, as the parent of what its launcher shares with others.
pub const STAYS: &str = "\x1ebgsup-stays\n";
/// In place of a status: the command could not be started.
pub const NOT_STARTED: i32 = -1;
/// Nor could its sandbox, for the reason on standard error.
pub const NO_SANDBOX: i32 = -2;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Brief {
    pub invocation: Invocation,
    pub dir: PathBuf,
    /// Held until the tree is gone, so that a task's next process waits for that.
    pub lock: Option<PathBuf>,
    pub launcher: Launcher,
    /// A launcher has started this keeper.
    pub is_relayed: bool,
}

/// The command that starts the keeper somewhere else.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Launcher {
    #[default]
    None,
    /// Where our paths are visible. It is started in the task's directory.
    SharingPaths(Vec<String>),
    Remote(Vec<String>),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Control {
    Input(String),
    EndInput,
    /// Close the command's input, give it this many milliseconds, and end the tree.
    Stop(u64),
}

/// The token of the turn that a process belongs to. A keeper has it as its argument, where no child can clear it.
pub fn token_above(pid: Pid) -> Option<String> {
    os::lineage(pid).into_iter().find_map(|pid| match &os::arguments(pid)[..] {
        [program, command, token] if program == "bgsup" && command == SUBCOMMAND => Some(token.clone()),
        _ => None,
    })
}

pub fn main() -> Result<()> {
    // It fails only for a process that leads a group already.
    let _ = rustix::process::setsid();
    os::adopt_orphans();
    let mut line = String::new();
    io::stdin().read_line(&mut line)?;
    let brief: Brief =
        serde_json::from_str(&line).context("the keeper is for the daemon's use, and both must be the same version")?;

    let (wake, woken) = mpsc::channel();
    let (input, inputs) = mpsc::channel();
    let relays = brief.launcher != Launcher::None;
    if relays {
        let far = Brief { lock: None, launcher: Launcher::None, is_relayed: true, ..brief.clone() };
        input.send(Some(serde_json::to_string(&far)? + "\n"))?;
    }
    listen(relays, input, wake.clone())?;
    if brief.is_relayed {
        say(BEGUN);
    }

    let lock = brief.lock.as_ref().map(fs::File::create).transpose()?;
    if let Some(lock) = &lock {
        lock.lock()?;
    }
    if woken.try_recv().is_ok() {
        say_exit(None);
        return Ok(());
    }

    let mut files = None;
    let command = if relays { relay::command(&brief) } else { command(&brief, &mut files) };
    match command.and_then(|command| spawn(command, inputs)) {
        Ok(launcher) if relays => relay::run(launcher, &brief, lock, wake, woken)?,
        Ok(child) => say_exit(Tree::watch(&child, wake, woken).run(brief.is_relayed)),
        Err(error) if error.is::<Unavailable>() => {
            say(&format!("{error}\n"));
            say_exit(Some(NO_SANDBOX));
        }
        Err(error) => {
            say(&format!("cannot start the command in {}: {error:#}\n", brief.dir.display()));
            say_exit(Some(NOT_STARTED));
        }
    }
    Ok(())
}

/// The daemon may be gone.
fn say(words: &str) {
    let _ = io::stderr().write_all(words.as_bytes());
}

fn say_exit(status: Option<i32>) {
    say(&format!("{EXIT}{}\n", status.map(|status| status.to_string()).unwrap_or_default()));
}

fn spawn(mut command: Command, inputs: Receiver<Option<String>>) -> Result<Child> {
    // In a group of its own, so that its `kill 0` does not reach the keeper.
    let mut child = command.stdin(Stdio::piped()).process_group(0).spawn()?;
    let stdin = child.stdin.take().expect("piped");
    thread::spawn(move || feed(stdin, &inputs));
    Ok(child)
}

/// Turns the daemon's lines, its death and signals into wake-ups.
fn listen(relays: bool, input: Sender<Option<String>>, wake: Sender<Wake>) -> io::Result<()> {
    let mut signals = signal_hook::iterator::Signals::new([SIGTERM, SIGHUP, SIGINT])?;
    let on_signal = wake.clone();
    thread::spawn(move || {
        if signals.forever().next().is_some() {
            let _ = on_signal.send(Wake::Abandoned);
        }
    });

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
        // A relay passes the end of its input on, which is how the far keeper learns of it.
        if relays {
            let _ = input.send(None);
        }
        wake.send(Wake::Abandoned)
    });
    Ok(())
}

/// On a thread of its own, since a command that does not read must not keep a stop from being heard.
fn feed(mut stdin: ChildStdin, inputs: &Receiver<Option<String>>) -> io::Result<()> {
    while let Ok(Some(text)) = inputs.recv() {
        stdin.write_all(text.as_bytes())?;
    }
    Ok(())
}

fn command(brief: &Brief, files: &mut Option<tempfile::TempDir>) -> Result<Command> {
    let mut words: Vec<PathBuf> = Vec::new();
    let mut confinement = None;
    for arg in &brief.invocation.args {
        words.push(match arg {
            Arg::Word(word) => word.into(),
            Arg::Itself => os::itself(),
            Arg::Home(path) => std::env::home_dir().unwrap_or_default().join(path),
            Arg::Sandbox(wanted) => {
                confinement = Some(wanted);
                continue;
            }
            Arg::File(name, content) => {
                let path = folder_of(files)?.join(name);
                fs::write(&path, content)?;
                path
            }
        });
    }

    let mut command = Command::new(words.first().context("the command is empty")?);
    let dir = match brief.dir.strip_prefix("~") {
        Ok(rest) => std::env::home_dir().unwrap_or_default().join(rest),
        Err(_) => brief.dir.clone(),
    };
    command.args(&words[1..]).env("PWD", &dir).env(os::KEEPER, std::process::id().to_string()).current_dir(dir);
    for (name, value) in &brief.invocation.env {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    match confinement {
        Some(confinement) => sandbox::confine(command, confinement, folder_of(files)?),
        None => Ok(command),
    }
}

fn folder_of(files: &mut Option<tempfile::TempDir>) -> io::Result<&Path> {
    Ok(match files {
        Some(dir) => dir.path(),
        None => files.insert(tempfile::tempdir()?).path(),
    })
}

//! The one way to run `git`: unaffected by hooks, pagers and repository variables, with bytes in and out.
//!
//! A failure is always an error, and never reads as "absent". In the daemon, each command has a [`Supervisor`].

mod edits;
mod fresh;
mod hooks;
pub mod locks;
mod memo;
mod objects;
mod overlooked;
mod patch;
mod refs;
mod remote;
mod repository;
mod supervisor;

use std::ffi::{OsStr, OsString};
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::Arc;
use std::thread;

use anyhow::{Context, Result};
pub use edits::{Content, Edit};
pub use hooks::{Hook, HookEvent};
pub use objects::{Difference, Merged};
pub use remote::Tracking;
pub use repository::{Checkout, Registration, Repository};
pub use supervisor::{Ended, Supervisor, guard};

use crate::system::os;

/// Tells our commands from the user's in a list of processes.
const OWN_MARK: &str = "bgsup.own=true";

const SETTINGS: [&str; 8] = [
    OWN_MARK,
    "core.quotePath=false",
    "core.fsmonitor=false",
    "core.ignoreStat=false",
    "submodule.recurse=false",
    "gc.auto=0",
    "maintenance.auto=false",
    // One lock stands for all the refs of a table, and by itself git waits only a tenth of a second for it.
    "reftable.lockTimeout=3000",
];

#[derive(Clone)]
pub struct Git {
    dir: PathBuf,
    env: Vec<(&'static str, OsString)>,
    supervisor: Option<Arc<Supervisor>>,
    heeds_hooks: bool,
    gives_way: bool,
}

/// Git ran to its end, and said no.
#[derive(Debug, thiserror::Error)]
#[error("git: {0}")]
pub struct Refusal(pub String);

/// Something else ended git, so what it was doing is half done.
#[derive(Debug, thiserror::Error)]
#[error("git was killed by signal {0}")]
pub struct Killed(i32);

#[derive(Debug, thiserror::Error)]
#[error("the disk that holds {} is full", .0.display())]
pub struct DiskFull(pub PathBuf);

impl Git {
    /// For a client: in the foreground, with its own environment.
    pub fn at(dir: &Path) -> Git {
        Git { dir: dir.into(), env: Vec::new(), supervisor: None, heeds_hooks: false, gives_way: false }
    }

    pub fn supervised(dir: &Path, supervisor: &Arc<Supervisor>) -> Git {
        Git { supervisor: Some(supervisor.clone()), ..Git::at(dir) }
    }

    /// For another repository, under the same supervision.
    pub fn in_dir(&self, dir: &Path) -> Git {
        Git { supervisor: self.supervisor.clone(), ..Git::at(dir) }
    }

    pub fn with(mut self, name: &'static str, value: impl Into<OsString>) -> Git {
        self.env.push((name, value.into()));
        self
    }

    /// For a long command that is not to slow down what the human is waiting for, such as a merge.
    pub fn giving_way(self) -> Git {
        Git { gives_way: true, ..self }
    }

    fn with_hooks(&self) -> Git {
        Git { heeds_hooks: true, ..self.clone() }
    }

    /// Runs with `input` on standard input. Any exit status is a result.
    pub fn output<S: AsRef<OsStr>>(&self, args: impl IntoIterator<Item = S>, input: &[u8]) -> Result<Output> {
        let no_hooks = if self.heeds_hooks { &[][..] } else { &hooks::NO_HOOKS };
        let mut command = self.command("git");
        command.args(SETTINGS.iter().chain(no_hooks).flat_map(|setting| ["-c", setting])).args(args);
        self.execute(command, input)
    }

    /// A program that works on the repository, such as gh, to be run by [`Git::execute`] as git itself is.
    pub fn command(&self, program: &str) -> Command {
        let mut command = match &self.supervisor {
            Some(supervisor) => supervisor.command(program, &self.dir),
            None => Command::new(program),
        };
        for name in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX", "GIT_DIFF_OPTS"] {
            command.env_remove(name);
        }
        // Some of its messages are read here, so it must not translate them.
        command.env("LANGUAGE", "C").env("GIT_OPTIONAL_LOCKS", "0").env("GIT_TERMINAL_PROMPT", "0");
        command.envs(self.env.iter().cloned()).current_dir(&self.dir);
        command
    }

    pub fn execute(&self, mut command: Command, input: &[u8]) -> Result<Output> {
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        command.stdin(if input.is_empty() { Stdio::null() } else { Stdio::piped() });
        let child = match &self.supervisor {
            Some(supervisor) => supervisor.spawn(&mut command),
            None => command.spawn().map_err(Into::into),
        };
        let program = command.get_program().display();
        let child = child.with_context(|| format!("cannot run {program} in {}", self.dir.display()))?;
        if self.gives_way {
            os::lower_priority(&child);
        }

        let output = self.finish(child, input)?;
        if let Some(signal) = output.status.signal() {
            if let Some(supervisor) = &self.supervisor {
                supervisor.check()?;
            }
            return Err(Killed(signal).into());
        }
        Ok(output)
    }

    /// The pipes are served by threads, since a filter can outlive a killed git and hold them open.
    fn finish(&self, mut child: Child, input: &[u8]) -> io::Result<Output> {
        fn read_all(pipe: Option<impl Read>) -> io::Result<Vec<u8>> {
            let mut bytes = Vec::new();
            pipe.expect("piped").read_to_end(&mut bytes)?;
            Ok(bytes)
        }
        let stdin = child.stdin.take();
        let stdout = child.stdout.take();
        let stderr = child.stderr.take();
        thread::scope(|scope| {
            if let Some(mut stdin) = stdin {
                // A git that has stopped reading says why in its status.
                scope.spawn(move || stdin.write_all(input));
            }
            let stdout = scope.spawn(|| read_all(stdout));
            let stderr = scope.spawn(|| read_all(stderr));
            let status = child.wait()?;
            if status.signal().is_some()
                && let Some(supervisor) = &self.supervisor
            {
                supervisor.kill_helpers();
            }
            Ok(Output { status, stdout: stdout.join().expect("reads")?, stderr: stderr.join().expect("reads")? })
        })
    }

    /// Standard output, if git succeeds.
    pub fn bytes<S: AsRef<OsStr>>(&self, args: impl IntoIterator<Item = S>, input: &[u8]) -> Result<Vec<u8>> {
        let output = self.output(args, input)?;
        if output.status.success() { Ok(output.stdout) } else { Err(self.refusal(&output)) }
    }

    /// For a command that prints ids or names, or nothing.
    pub fn run<S: AsRef<OsStr>>(&self, args: impl IntoIterator<Item = S>) -> Result<String> {
        self.bytes(args, b"").map(|bytes| line(&bytes))
    }

    /// As [`Git::run`], for a command whose exit status 1 means "no" or "none".
    pub fn query<S: AsRef<OsStr>>(&self, args: impl IntoIterator<Item = S>) -> Result<Option<String>> {
        let output = self.output(args, b"")?;
        match output.status.code() {
            Some(0) => Ok(Some(line(&output.stdout))),
            Some(1) => Ok(None),
            _ => Err(self.refusal(&output)),
        }
    }

    pub fn setting(&self, key: &str) -> Result<Option<String>> {
        self.query(["config", "--get", key])
    }

    /// For a command that lists paths with `-z`.
    pub fn paths<S: AsRef<OsStr>>(&self, args: impl IntoIterator<Item = S>) -> Result<Vec<PathBuf>> {
        Ok(entries(&self.bytes(args, b"")?).map(path).collect())
    }

    /// Runs a command on any number of literal paths. With none it does nothing, where git would act on all.
    pub fn on_paths<'a>(&self, args: impl IntoIterator<Item = &'a str>, paths: &[PathBuf]) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        let from_input = ["--pathspec-from-file=-", "--pathspec-file-nul"];
        self.bytes(["--literal-pathspecs"].into_iter().chain(args).chain(from_input), &list(paths)).map(drop)
    }

    /// Git often leaves the cause out when it cannot write, so the disks are looked at before anything frees space.
    pub fn refusal(&self, output: &Output) -> anyhow::Error {
        let error = anyhow::Error::new(Refusal(crate::pure::text::last_lines(&line(&output.stderr), 12)));
        let others = self.supervisor.iter().flat_map(|supervisor| supervisor.disks());
        match others.chain([self.dir.as_path()]).find(|place| os::is_disk_full(place)) {
            Some(place) => error.context(DiskFull(place.into())),
            None => error,
        }
    }
}

/// The entries of output made with `-z`.
pub fn entries(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|byte| *byte == 0).filter(|entry| !entry.is_empty())
}

/// Paths as input for `-z`.
pub fn list<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Vec<u8> {
    paths.into_iter().flat_map(|path| path.as_os_str().as_bytes().iter().copied().chain([0])).collect()
}

pub fn path(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}

fn line(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim_end_matches('\n').into()
}

/// Copies an index for a command to work on in its place. There is none before the first `git add`.
pub fn copy_index(from: &Path, to: &Path) -> io::Result<()> {
    let mut source = match std::fs::File::open(from) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        opened => opened?,
    };
    let mut copy = std::fs::File::create(to)?;
    io::copy(&mut source, &mut copy)?;
    // Git trusts an entry's timestamp only if it is older than the index's own.
    copy.set_modified(source.metadata()?.modified()?)
}

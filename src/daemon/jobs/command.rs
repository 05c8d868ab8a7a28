//! The commands that a job runs under a keeper: an agent, a check, `setup`, or a probe of another machine.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail};

use super::worker::{Stopped, Worker};
use crate::daemon::engine::JobHandle;
use crate::daemon::keeper_handle::{Ending, KeeperHandle};
use crate::pure::domain::{Grant, Isolation, SandboxNeed, units};
use crate::pure::harness::{Arg, Invocation};
use crate::pure::sandbox::Access;
use crate::pure::{limits, text};
use crate::system::keeper::{self, Brief, Launcher};
use crate::system::store::transcript::{Tag, Writer};
use crate::system::workspace::{Presence, Role, SlotCheckout, TaskContext};

/// How much of a command's output goes into the transcript.
const OUTPUT: usize = 4 << 20;
/// Output without a line break is shown once there is this much.
const LONGEST_LINE: usize = 8 << 10;

#[derive(Default)]
pub struct Exit {
    pub output: String,
    /// How it failed, if it did.
    pub failure: Option<String>,
    pub has_timed_out: bool,
}

/// A command that the human can watch.
pub struct Script {
    /// Such as "check".
    pub label: String,
    pub name: String,
    pub invocation: Invocation,
    pub dir: PathBuf,
    pub launcher: Launcher,
    /// In milliseconds.
    pub limit: i64,
    /// Its sandbox is that of this role, with the grant that is being tried, and with these paths.
    pub role: Role,
    pub probing: Option<Grant>,
    pub paths: Vec<(PathBuf, Access)>,
}

impl Exit {
    pub fn tail(&self) -> String {
        text::last_lines(&self.output, if self.failure.is_some() { 20 } else { 3 })
    }
}

impl Script {
    /// With both of its streams in one, in the order in which it wrote them.
    pub fn shell(command: &str) -> String {
        format!("exec 2>&1\n{command}")
    }

    /// With this shell in a slot's checkout.
    pub fn in_slot(self, context: &TaskContext, checkout: &SlotCheckout, shell: &str) -> Result<Script> {
        let invocation = checkout.invocation(context, &Script::shell(shell))?;
        Ok(Script { invocation, dir: checkout.dir.clone(), paths: checkout.own_paths()?, ..self })
    }
}

/// Its keeper was killed, so it has no result.
#[derive(Debug, thiserror::Error)]
#[error("the command was interrupted\n{0}")]
pub struct Interrupted(String);

impl Worker {
    /// What the task's turns, `setup` and checks are started through.
    pub fn launcher(&self) -> Result<Launcher> {
        let workspace = self.context.workspace()?;
        let agent = self.context.state.agent_of(&self.context.task);
        Ok(match &workspace.isolation {
            Isolation::Remote(words) => Launcher::Remote(words.clone()),
            _ if agent.launcher.is_empty() || agent.is_remote() => Launcher::None,
            _ => Launcher::SharingPaths(agent.launcher.clone()),
        })
    }

    /// For a command in the task's workspace.
    pub fn brief(&self, invocation: Invocation, launcher: Launcher) -> Result<Brief> {
        let dir = self.context.workspace()?.dir.clone();
        let lock = self.context.project.lock(self.task());
        Ok(Brief { invocation, dir, lock: Some(lock), launcher, is_relayed: false })
    }

    pub async fn spawn(&mut self, brief: Brief) -> Result<KeeperHandle> {
        self.dismiss_guard();
        Ok(self.engine.spawn(brief, &self.context.environment).await?)
    }

    /// Runs a command within a time limit in milliseconds, which counts from when its launcher has started it.
    pub async fn command(&mut self, brief: Brief, input: String, limit: i64, watch: impl FnMut(&[u8])) -> Result<Exit> {
        self.unless_stopped()?;
        let mut keeper = self.spawn(brief).await?;
        if !keeper.has_begun() {
            self.engine.set_launching(!self.job.is_spare()).await;
            tokio::select! {
                () = keeper.until_begun() => {}
                () = self.until_stopped() => {}
            }
            self.engine.set_launching(false).await;
        }

        let has_begun = keeper.has_begun();
        let stop = async {
            let _ = tokio::time::timeout(Duration::from_millis(limit as u64), self.until_stopped()).await;
        };
        let Ending { status, output, was_stopped } = keeper.finish(input, limits::CHECK_LOG, watch, stop).await;
        let failure = match status {
            _ if was_stopped && self.is_stopped() => return Err(Stopped.into()),
            _ if was_stopped => Some(format!("timed out after {}", units::show_duration(limit))),
            Some(0) => None,
            Some(keeper::NO_SANDBOX) => {
                let summary = "The sandbox cannot start, so no check, hook or setup has run".into();
                return Err(SandboxNeed { grant: Grant::Unconfined, summary, evidence: output.trim().into() }.into());
            }
            Some(status) => Some(format!("exit status {status}")),
            None if has_begun => return Err(Interrupted(text::last_lines(&output, 10)).into()),
            None => bail!("the launcher did not start the command\n{}", text::last_lines(&output, 10)),
        };
        Ok(Exit { output, failure, has_timed_out: was_stopped })
    }

    /// A shell command in the task's workspace.
    pub fn script(&self, label: &str, command: &str) -> Result<Script> {
        Ok(Script {
            label: label.into(),
            name: command.into(),
            invocation: Invocation::of(["sh", "-c", &Script::shell(command)]),
            dir: self.context.workspace()?.dir.clone(),
            launcher: self.launcher()?,
            limit: self.context.settings().check_timeout_millis,
            role: Role::Check,
            probing: None,
            paths: Vec::new(),
        })
    }

    /// What a spare job runs fails on purpose, and would bury the rest of the task's output.
    pub async fn watched(&mut self, script: Script) -> Result<Exit> {
        let Script { label, name, mut invocation, dir, launcher, limit, role, probing, paths } = script;
        let place = dir.clone();
        if let Some(mut confinement) = self.blocking(move |context| context.confinement(&place, role, probing)).await? {
            confinement.paths.extend(paths);
            invocation.args.insert(0, Arg::Sandbox(confinement));
        }
        let label = if probing.is_some() { format!("{label} in a wider sandbox") } else { label };
        let brief = Brief { dir, ..self.brief(invocation, launcher)? };
        if self.job.is_spare() {
            return self.command(brief, String::new(), limit, |_| {}).await;
        }

        let transcript = Writer::open(&self.context.project.transcript(self.task())).ok();
        let mut echo = Echo { transcript, engine: self.engine.clone(), partial: Vec::new(), room: OUTPUT };
        echo.write(Tag::Check, format!("{label}: {name}").as_bytes());
        let exit = self.command(brief, String::new(), limit, |bytes| echo.output(bytes)).await;
        echo.flush(echo.partial.len());

        let ending = exit.as_ref().map_or("stopped", |exit| exit.failure.as_deref().unwrap_or("passed"));
        echo.write(Tag::Check, format!("{label} {}: {ending}", text::one_line(&name, 40)).as_bytes());
        exit
    }

    /// Looks for the deliverables on the machine where the work was done.
    pub async fn probe(&mut self) -> Result<Vec<Presence>> {
        let claims = self.context.claims();
        let workspace = self.context.workspace()?.clone();
        if workspace.is_local() || claims.is_empty() {
            return self.blocking(move |context| Ok(context.probe(&workspace.dir))).await;
        }
        let invocation = Invocation { args: vec![Arg::Itself, Arg::Word("probe".into())], env: Vec::new() };
        let (input, limit) = (serde_json::to_string(&claims)?, self.context.settings().check_timeout_millis);
        let Exit { output, .. } = self.command(self.brief(invocation, self.launcher()?)?, input, limit, |_| {}).await?;
        let found = output.lines().find_map(|line| serde_json::from_str(line).ok());
        found.with_context(|| format!("the other machine did not say what it has: {}", text::last_lines(&output, 5)))
    }
}

/// Copies a script's output into the transcript, in whole lines. The script does not depend on that.
struct Echo {
    transcript: Option<Writer>,
    engine: JobHandle,
    partial: Vec<u8>,
    room: usize,
}

impl Echo {
    fn output(&mut self, bytes: &[u8]) {
        if self.room == 0 {
            return;
        }
        self.partial.extend(bytes);
        self.room = self.room.saturating_sub(bytes.len());
        match memchr::memrchr(b'\n', &self.partial) {
            Some(last) => self.flush(last + 1),
            None if self.partial.len() > LONGEST_LINE => self.flush(self.partial.len()),
            None => {}
        }
        if self.room == 0 {
            self.write(Tag::Check, b"the rest of its output is not kept");
        }
    }

    fn flush(&mut self, length: usize) {
        let lines: Vec<_> = self.partial.drain(..length).collect();
        if !lines.is_empty() {
            self.write(Tag::CheckOut, &lines);
        }
    }

    fn write(&mut self, tag: Tag, bytes: &[u8]) {
        if let Some(transcript) = &mut self.transcript
            && transcript.write(tag, bytes).is_err()
        {
            self.transcript = None;
        }
        self.engine.show_output();
    }
}

//! The commands that a job runs under a keeper: an agent, a check, `setup`, or a look at another machine.

use std::time::Duration;

use anyhow::{Context, Result};

use super::worker::{Stopped, Worker};
use crate::daemon::engine::Handle;
use crate::daemon::kept::Kept;
use crate::domain::units;
use crate::harness::{Arg, Invocation};
use crate::keeper::Brief;
use crate::store::transcript::{Tag, Writer};
use crate::text;
use crate::workspace::Presence;

/// How much of a command's output is read for its result, and how much of it goes into the transcript.
const OUTPUT: usize = 4 << 20;
/// Output without a line break is shown once there is this much.
const LONGEST_LINE: usize = 8 << 10;

pub struct Exit {
    pub output: String,
    /// How it failed, if it did.
    pub failure: Option<String>,
}

/// Its keeper was killed, so it has no result.
#[derive(Debug, thiserror::Error)]
#[error("the command was interrupted\n{0}")]
pub struct Interrupted(String);

impl Worker {
    /// Starts a command in the task's workspace.
    pub async fn spawn(&mut self, mut invocation: Invocation) -> Result<Kept> {
        let task = self.task();
        for (name, value) in self.engine.with(move |engine| engine.agent_variables(task)).await {
            invocation.set(&name, value);
        }
        let (project, workspace) = (&self.context.project, self.context.workspace()?);
        let brief = Brief {
            invocation,
            dir: workspace.dir.clone(),
            lock: Some(project.lock(task)),
            launcher: workspace.launcher().into(),
        };
        Ok(Kept::spawn(&self.engine.keepers, Some(task), &brief, &self.context.environment)?)
    }

    /// Runs a command within the time limit for checks.
    async fn command(&mut self, invocation: Invocation, input: String, watch: impl FnMut(&[u8])) -> Result<Exit> {
        self.unless_stopped()?;
        let limit = self.context.settings().check_timeout_millis;
        let kept = self.spawn(invocation).await?;
        let timed_out =
            async { tokio::time::timeout(Duration::from_millis(limit as u64), self.until_stopped()).await.is_err() };
        let (output, failure) = match kept.finish(input, OUTPUT, watch, timed_out).await {
            Ok((Some(0), output)) => (output, None),
            Ok((Some(status), output)) => (output, Some(format!("exit status {status}"))),
            Ok((None, output)) => return Err(Interrupted(text::last_lines(&output, 10)).into()),
            Err((true, output)) => (output, Some(format!("timed out after {}", units::show_duration(limit)))),
            Err((false, _)) => return Err(Stopped.into()),
        };
        Ok(Exit { output, failure })
    }

    pub async fn shell(&mut self, label: &str, script: &str) -> Result<Exit> {
        self.watched(label, script, Invocation::of(["sh", "-c", &format!("exec 2>&1\n{script}")])).await
    }

    /// Runs a command where the human can watch it, under a `label` such as "check". Gives the end of its output.
    pub async fn watched(&mut self, label: &str, name: &str, invocation: Invocation) -> Result<Exit> {
        let transcript = Writer::open(&self.context.project.transcript(self.task())).ok();
        let mut echo = Echo { transcript, engine: self.engine.clone(), partial: Vec::new(), room: OUTPUT };
        echo.write(Tag::Check, format!("{label}: {name}").as_bytes());
        let exit = self.command(invocation, String::new(), |bytes| echo.output(bytes)).await;
        echo.flush(echo.partial.len());

        let ending = exit.as_ref().map_or("stopped", |exit| exit.failure.as_deref().unwrap_or("passed"));
        echo.write(Tag::Check, format!("{label} {}: {ending}", text::one_line(name, 40)).as_bytes());
        let Exit { output, failure } = exit?;
        Ok(Exit { output: text::last_lines(&output, if failure.is_some() { 20 } else { 3 }), failure })
    }

    /// Looks for the deliverables on the machine where the work was done.
    pub async fn probe(&mut self) -> Result<Vec<Presence>> {
        let (claims, workspace) = (self.context.claims(), self.context.workspace()?.clone());
        if workspace.is_local() || claims.is_empty() {
            return self.blocking(move |context| Ok(context.probe(&workspace.dir))).await;
        }
        let invocation = Invocation { args: vec![Arg::Itself, Arg::Word("probe".into())], env: Vec::new() };
        let Exit { output, .. } = self.command(invocation, serde_json::to_string(&claims)?, |_| {}).await?;
        let found = output.lines().find_map(|line| serde_json::from_str(line).ok());
        found.with_context(|| format!("the other machine did not say what it has: {}", text::last_lines(&output, 5)))
    }
}

/// Copies a script's output into the transcript, in whole lines. The script does not depend on that.
struct Echo {
    transcript: Option<Writer>,
    engine: Handle,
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
        self.transcript.take_if(|transcript| transcript.write(tag, bytes).is_err());
        self.engine.output.send_modify(|(count, _)| *count += 1);
    }
}

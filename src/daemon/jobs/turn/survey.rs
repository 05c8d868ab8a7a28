//! What has to be learnt of a CLI before its turn: its version, and which settings it may go by.

use anyhow::Result;
use semver::Version;
use tracing::warn;

use crate::daemon::jobs::command::Exit;
use crate::daemon::jobs::worker::Worker;
use crate::pure::domain::Harness;
use crate::pure::harness::{AgentSandbox, Invocation, KnownCli, OpenCodeSetup, ProjectSettings, find_version};
use crate::system::cli_settings::{Original, Ruling, VersionNote};
use crate::system::keeper::{Brief, Launcher};
use crate::system::workspace::TaskContext;

/// How many milliseconds a CLI has to tell each.
const FOR_VERSION: i64 = 10_000;
const FOR_RULES: i64 = 60_000;
/// It is known to say whether its sandbox has started.
const CLAUDE_WITH_SANDBOX: Version = Version::new(2, 1, 358);
const RULES_UNKNOWN: &str = "OpenCode did not list your rules, so each edit and command is asked about.";

pub struct Survey {
    pub project_settings: ProjectSettings,
    pub opencode: OpenCodeSetup,
    pub sandbox: AgentSandbox,
    /// To be put back after the turn.
    pub originals: Vec<Original>,
    /// For the human.
    pub remarks: Vec<String>,
}

impl Worker {
    pub(super) async fn survey(&mut self, version: Option<&Version>) -> Result<Survey> {
        if self.context.task.turns > 0 {
            self.blocking(TaskContext::copy_agent_files).await?;
        }
        let Ruling { settings: project_settings, remark } = self.blocking(TaskContext::rule_on_settings).await?;
        let mut remarks = Vec::from_iter(remark);
        let originals = self.blocking(|context| Ok(context.settings_to_restore())).await?;

        let inline = self.context.cli_settings().map(|settings| settings.inline());
        let mut opencode = OpenCodeSetup::new(inline.unwrap_or_default());
        if let Some((_, program)) = self.known_cli().filter(|(cli, _)| cli.is_opencode()) {
            let query = self.brief(opencode.query(&program, version, &project_settings), self.launcher()?)?;
            if !opencode.learn(&self.output_of(query, FOR_RULES).await?) {
                remarks.push(RULES_UNKNOWN.into());
            }
            originals.iter().try_for_each(Original::restore)?;
        }
        let sandbox = match (self.blocking(TaskContext::agent_sandbox).await?, self.claudes_obstacle(version)) {
            (AgentSandbox::On(_), Some(obstacle)) => AgentSandbox::Unavailable(obstacle),
            (sandbox, _) => sandbox,
        };
        Ok(Survey { project_settings, opencode, sandbox, originals, remarks })
    }

    /// Why claude's sandbox cannot be relied on, though the system's works.
    fn claudes_obstacle(&self, version: Option<&Version>) -> Option<String> {
        let agent = self.context.state.agent_of(&self.context.task);
        if agent.harness != Harness::Claude {
            None
        } else if agent.command.iter().any(|word| word.starts_with("--settings")) {
            Some("the agent's `command` has a `--settings` of its own.".into())
        } else if version.is_none_or(|version| *version < CLAUDE_WITH_SANDBOX) {
            Some(format!("that takes a program named `claude` of version {CLAUDE_WITH_SANDBOX} or later."))
        } else {
            None
        }
    }

    /// `None` if it does not say, or is not asked.
    pub(super) async fn cli_version(&mut self) -> Result<Option<Version>> {
        let Some((cli, program)) = self.known_cli() else { return Ok(None) };
        let query = self.brief(Invocation::of([&program, "--version"]), self.launcher()?)?;
        let patience = if cli.is_opencode() { FOR_RULES } else { FOR_VERSION };
        if query.launcher != Launcher::None {
            // Each question takes a place in the launcher's queue, but OpenCode's rules cannot be had without this one.
            return Ok(if cli.is_opencode() { find_version(&self.output_of(query, patience).await?) } else { None });
        }

        let TaskContext { project, environment, .. } = &self.context;
        let Some(note) = VersionNote::of(project, environment, &program, &query.dir) else { return Ok(None) };
        if let Some(version) = note.read() {
            return Ok(Some(version));
        }
        // Away from the project, whose settings have not been looked at yet.
        let elsewhere = tempfile::tempdir_in(project.scratch())?;
        let invocation = Invocation::of([&note.program.to_string_lossy(), "--version"]);
        let query = Brief { invocation, dir: elsewhere.path().into(), ..query };
        let version = find_version(&self.output_of(query, patience).await?);
        if let Some(Err(error)) = version.as_ref().map(|version| note.write(version)) {
            warn!("cannot note the version of {program}: {error}");
        }
        Ok(version)
    }

    /// What a command says, if it succeeds.
    async fn output_of(&mut self, query: Brief, patience: i64) -> Result<String> {
        let Exit { output, failure, .. } = self.command(query, String::new(), patience, |_| {}).await?;
        Ok(if failure.is_none() { output } else { String::new() })
    }

    /// Whether this is a later major version than any that is tested, and that the human has let run.
    pub(super) fn is_untested(&self, version: &Version) -> bool {
        let TaskContext { state, task, .. } = &self.context;
        let is_new = self.known_cli().is_some_and(|(cli, _)| version.major > cli.tested.major);
        is_new && !state.accepts_version(&task.agent, version.major)
    }

    /// With the word that starts it.
    fn known_cli(&self) -> Option<(&'static KnownCli, String)> {
        let command = &self.context.state.agent_of(&self.context.task).command;
        KnownCli::of(command).zip(command.first().cloned())
    }
}

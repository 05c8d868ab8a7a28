//! The start of a turn: its prompt and its command line, from the state at that moment.

use std::path::Path;

use anyhow::Result;
use jiff::ZonedDateTime;

use super::Engine;
use super::prompt_files::PromptFiles;
use crate::pure::domain::{self, Actor, Command, Due, Job, Mail, Measure, Observation, Task, TaskId};
use crate::pure::harness::{AgentSandbox, Input, Launch, McpServer, OpenCodeSetup, ProjectSettings};
use crate::pure::prompt::{Prompts, TemplateError, TurnInputs};
use crate::system::os;
use crate::system::workspace::TaskContext;

impl Engine {
    /// Records the start of a turn, and says how to run it. `None` if it is no longer that task's turn.
    pub fn launch(&mut self, id: TaskId, diff: &str) -> Result<Option<Launch>> {
        let task = self.state.task(id).clone();
        let now = ZonedDateTime::now();
        let Some(workspace) = &task.workspace else { return Ok(None) };
        if self.is_frozen() || !domain::schedule(&self.state, &now).jobs.contains(&(id, Job::Turn)) {
            return Ok(None);
        }

        let context = self.view(|viewer| viewer.context(&task.agent, Some(&task), true));
        let woken = self.state.due(&task) == Some(Due::Wake);
        let extras = self.state.extras_for(&task, woken);
        let PromptFiles { files, media, notices } = PromptFiles::read(&self.context(id), &extras);
        let prompt =
            self.prompts.turn(&self.state, &task, &TurnInputs { context: &context, diff, woken, files: &files })?;
        let slash_command = extras.into_iter().filter_map(|extras| extras.command).next_back();
        let known_commands = self.known_commands(&task, &workspace.dir);

        let mut variables = self.agent_variables(id);
        variables.push(("BGSUP_TURN".into(), (task.turns + 1).to_string()));
        let agent = self.state.agent_of(&task);
        let project = &self.project;
        let args = ["mcp", "--turn", &project.token(id), &serde_json::to_string(project)?].map(String::from).into();
        let protocol = agent.harness;
        let takes_mcp =
            !agent.has_launcher() && !protocol.managed_mcp_files().iter().any(|file| Path::new(file).exists());
        let mcp = if takes_mcp {
            Some(McpServer { command: os::program().to_string_lossy().trim_end_matches(" (deleted)").into(), args })
        } else {
            None
        };
        let to_fork = self.state.conversation_to_fork(&task);
        let launch = Launch {
            protocol,
            command: agent.command.clone(),
            model: self.state.model(&task).map(String::from),
            permissions: task.permissions(),
            dir: workspace.dir.clone(),
            conversation: to_fork.map(String::from).or(task.conversation.id.clone()),
            forks: to_fork.is_some(),
            prompt: Input { text: prompt.clone(), media },
            notices,
            slash_command,
            known_commands,
            instructions: self.prompts.protocol()?,
            mcp,
            max_cost: self.state.allowance(&task, &now),
            auth_method: agent.auth_method.clone(),
            variables,
            project_settings: ProjectSettings::Plain,
            opencode: OpenCodeSetup::default(),
            sandbox: AgentSandbox::Off,
        };

        let start = Command::Observe(Observation::TurnStarts { task: id, prompt });
        let is_recorded = self.execute(Actor::Supervisor, start).is_ok();
        Ok(is_recorded.then_some(launch))
    }

    fn known_commands(&self, task: &Task, dir: &Path) -> Vec<String> {
        let environment = self.environment(task.id).unwrap_or_default();
        let home = os::variable(&environment, "HOME").map(Path::new);
        self.project.commands(&task.agent, self.state.agent_of(task), dir, home)
    }

    /// How many more tokens a plain-text turn may write before the engine wants to hear of it.
    pub fn headroom(&self, id: TaskId) -> Option<i64> {
        let task = self.state.task(id);
        let price = self.state.agent_of(task).price.map_or(0, |price| price.output.0);
        let step = |balance: &domain::Balance| {
            // Several turns may share the cap, so none is given much of it at once.
            let step = balance.left().min(balance.cap / 50 + 1);
            match balance.measure {
                Measure::Tokens | Measure::OutputTokens => Some(step),
                Measure::Usd if price > 0 => Some((step.saturating_mul(1_000_000).saturating_add(price - 1)) / price),
                _ if step == 0 => Some(0),
                _ => None,
            }
        };
        self.state.balances_of(task, &ZonedDateTime::now()).iter().filter_map(step).min()
    }
}

/// A message for a running turn, with its files.
pub fn steering(prompts: &Prompts, context: &TaskContext, mail: &Mail) -> Result<Input, TemplateError> {
    let PromptFiles { files, media, .. } = PromptFiles::read(context, [&mail.extras]);
    let texts = [prompts.message(&mail.message)].into_iter().chain(files.iter().map(|file| prompts.file(file)));
    Ok(Input { text: texts.collect::<Result<Vec<_>, _>>()?.join("\n\n"), media })
}

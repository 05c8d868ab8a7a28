//! What a running CLI may ask for, and the saved rules that answer it.

use std::fmt;

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use super::shell::{self, Obstacle, Words};
use super::{State, Task, TaskId};
use crate::pure::signal::Question;

/// The name of every CLI's tool for running commands, so that one rule serves all agents.
pub const SHELL: &str = "shell";
const OWN_CHECKS: &str = "the task's own checks";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    Tool(ToolUse),
    Questions(Vec<Question>),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolUse {
    pub tool: String,
    /// The whole command, or the file or thing that the tool acts on.
    pub target: String,
    /// The whole diff or input.
    pub detail: String,
    /// The agent's own.
    pub reason: Option<String>,
    /// Why the CLI wants a human for it, if it does. No level and no rule then allows it.
    pub why_asked: Option<String>,
    /// A `cd` in the command leaves the task's directory through a symbolic link, which only the disk can tell.
    pub follows_link_out: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    Allow,
    Deny(String),
    Answers(Vec<String>),
}

/// Allows a tool, or the commands that start with some words.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rule {
    pub tool: String,
    pub prefix: Option<String>,
    /// It holds only for this task and its children, until the task ends.
    pub task: Option<TaskId>,
}

/// How far the rules and a task's checks go towards allowing a request.
#[derive(Debug, PartialEq)]
pub enum Coverage {
    /// With what allows it, in words.
    Whole(Vec<String>),
    /// With the rules that would cover the rest.
    Lacking(Vec<Rule>),
    Never(Obstacle),
}

impl Rule {
    pub fn for_prefix(prefix: impl Into<String>) -> Rule {
        Rule { tool: SHELL.into(), prefix: Some(prefix.into()), task: None }
    }

    fn words(&self) -> Option<Words> {
        shlex::split(self.prefix.as_deref()?).filter(|words| !words.is_empty())
    }

    pub fn covers(&self, command: &[String]) -> bool {
        self.words().is_some_and(|prefix| command.starts_with(&prefix))
    }

    /// What to tell the human, if it allows far more than it seems to.
    pub fn warning(&self) -> Option<String> {
        let prefix = self.prefix.as_deref()?;
        let words = self.words()?;
        if shell::runs_anything(&words) {
            Some(format!("`{prefix}` can run anything, so a rule for it is as good as full permissions."))
        } else if shell::destroys_with_more(&words) {
            Some(format!("Any words may follow `{prefix}`, so the rule lets it delete or change other things too."))
        } else {
            None
        }
    }
}

impl State {
    pub fn coverage(&self, task: &Task, request: &ToolUse) -> Coverage {
        let holds = |rule: &&Rule| rule.task.is_none_or(|owner| self.lineage(task).any(|task| task.id == owner));
        let rules = || self.rules.iter().filter(holds).filter(|rule| rule.tool == request.tool);
        if request.tool != SHELL {
            return match rules().next() {
                Some(rule) => Coverage::Whole(vec![format!("the rule for {rule}")]),
                None => Coverage::Lacking(vec![Rule { tool: request.tool.clone(), prefix: None, task: None }]),
            };
        }

        let checks = self.checks(task);
        if checks.contains(&request.target.trim()) {
            return Coverage::Whole(vec![OWN_CHECKS.into()]);
        }
        let commands = match shell::commands(&request.target) {
            Ok(commands) => commands,
            Err(obstacle) => return Coverage::Never(obstacle),
        };
        let checks: Vec<_> = checks.into_iter().filter_map(|check| shell::commands(check).ok()).collect();
        let dir = task.workspace.as_ref().map_or(&task.spec.place.dir, |workspace| &workspace.dir);

        let mut grounds = IndexSet::new();
        let mut lacking = IndexSet::new();
        for command in commands {
            if let Some(rule) = rules().find(|rule| rule.covers(&command)) {
                grounds.insert(format!("the rule for {rule}"));
            } else if checks.iter().any(|check| matches!(&check[..], [only] if *only == command)) {
                grounds.insert(OWN_CHECKS.into());
            } else if shell::cd_within(&command, dir).is_some() && !request.follows_link_out {
                grounds.insert("staying in the task's directory".into());
            } else {
                lacking.insert(shell::suggest_prefix(&command));
            }
        }

        if lacking.is_empty() {
            Coverage::Whole(grounds.into_iter().collect())
        } else {
            Coverage::Lacking(lacking.into_iter().map(Rule::for_prefix).collect())
        }
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.prefix {
            Some(prefix) => write!(f, "commands that start with `{prefix}`")?,
            None => write!(f, "the tool {}", self.tool)?,
        }
        if let Some(task) = self.task {
            write!(f, " in {task}")?;
        }
        Ok(())
    }
}

impl fmt::Display for ToolUse {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.tool == SHELL { write!(f, "{}", self.target) } else { write!(f, "{} {}", self.tool, self.target) }
    }
}

//! The levels, what a running CLI may ask for, and the saved rules that answer it.

mod coverage;
pub mod event;
mod fold;
mod levels;
mod requests;
pub mod shell;

use std::fmt;
use std::path::{Component, Path};

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};

use super::id::TaskId;
use super::sandbox::Grant;
use crate::pure::signal::Question;
use shell::{Obstacle, Words};

/// The name of every CLI's tool for running commands, so that one rule serves all agents.
pub const SHELL: &str = "shell";

/// Ordered from least to most.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Display,
    EnumString,
    VariantNames,
    Serialize,
    Deserialize,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
pub enum Permissions {
    ReadOnly,
    Ask,
    #[default]
    Edits,
    Full,
}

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
    #[serde(default)]
    pub follows_link_out: bool,
    /// What a file tool acts on. The daemon follows their links, and makes those in the task's directory relative.
    #[serde(default)]
    pub files: Vec<String>,
    #[serde(default)]
    pub allowed: Allowed,
    #[serde(default)]
    pub standing: Standing,
}

/// How a command stands to its CLI's sandbox.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    #[default]
    Unknown,
    Inside,
    Leaves,
    /// There is none, and this says what to do about that.
    Lacks(String),
}

/// From which level on bgsup may allow a request for its CLI.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Allowed {
    /// It is an edit, and its CLI asks about every one.
    AtEdits,
    #[default]
    AtFull,
    /// The user's own settings may be why it is asked.
    OnlyByRule,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    Allow,
    Deny(String),
    Answers(Vec<String>),
}

/// Allows a tool, or the commands that start with some words.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Rule {
    pub tool: String,
    pub prefix: Option<String>,
    /// No more words may follow.
    #[serde(default)]
    pub is_exact: bool,
    /// For a file tool: the folder that its files have to be in, without the folders below it.
    pub folder: Option<String>,
    /// It holds only for this task and its children, until the task ends.
    pub task: Option<TaskId>,
    /// It widens the sandbox, and answers no request.
    #[serde(default)]
    pub grant: Option<Grant>,
    /// It is told to every agent, and answers no request.
    #[serde(default)]
    pub correction: Option<String>,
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

impl ToolUse {
    pub fn edits_only_the_work(&self) -> bool {
        let is_plain = |part: Component| matches!(part, Component::Normal(name) if !name.eq_ignore_ascii_case(".git"));
        !self.files.is_empty() && self.files.iter().all(|file| Path::new(file).components().all(is_plain))
    }

    pub fn folders(&self) -> IndexSet<&str> {
        let folders = self.files.iter().map(|file| file.rsplit_once('/').map_or(".", |(folder, _)| folder));
        folders.map(|folder| if folder.is_empty() { "/" } else { folder }).collect()
    }
}

impl Rule {
    pub fn for_prefix(prefix: impl Into<String>) -> Rule {
        Rule { tool: SHELL.into(), prefix: Some(prefix.into()), ..Rule::default() }
    }

    pub fn for_grant(grant: Grant) -> Rule {
        Rule { tool: "sandbox".into(), grant: Some(grant), ..Rule::default() }
    }

    pub fn answers_requests(&self) -> bool {
        self.grant.is_none() && self.correction.is_none()
    }

    /// What it does, for a list of rules.
    pub fn effect(&self) -> String {
        match &self.correction {
            Some(text) => format!("tell every agent: {text}"),
            None => format!("allow {self}"),
        }
    }

    /// One for each line. A line that was `offered` keeps its meaning, and any other is a prefix.
    pub fn typed(lines: &str, offered: &[Rule]) -> Vec<Rule> {
        let rule = |line: &str| match offered.iter().find(|rule| rule.prefix.as_deref() == Some(line)) {
            Some(offered) => offered.clone(),
            None => Rule::for_prefix(line),
        };
        lines.lines().map(str::trim).filter(|line| !line.is_empty()).map(rule).collect()
    }

    /// For the command's first words if those are harmless with any others, and otherwise for just this command.
    pub fn for_command(command: &[String]) -> Rule {
        match shell::harmless_prefix(command) {
            Some(prefix) => Rule::for_prefix(shell::line_of(prefix)),
            None => Rule { is_exact: true, ..Rule::for_prefix(shell::line_of(command)) },
        }
    }

    fn words(&self) -> Option<Words> {
        shlex::split(self.prefix.as_deref()?).filter(|words| !words.is_empty())
    }

    pub fn covers(&self, command: &[String]) -> bool {
        self.words().is_some_and(|prefix| if self.is_exact { command == prefix } else { command.starts_with(&prefix) })
    }

    /// What to tell the human, if it allows far more than it seems to.
    pub fn warning(&self) -> Option<String> {
        let prefix = self.prefix.as_deref()?;
        let words = self.words()?;
        if shell::runs_anything(&words) {
            Some(format!("`{prefix}` can run anything, so a rule for it is as good as full permissions."))
        } else if !self.is_exact && shell::destroys_with_more(&words) {
            Some(format!("Any words may follow `{prefix}`, so the rule lets it delete or change other things too."))
        } else {
            None
        }
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.prefix {
            _ if let Some(grant) = self.grant => write!(f, "{grant}")?,
            _ if let Some(text) = &self.correction => write!(f, "the correction `{text}`")?,
            Some(command) if self.is_exact => write!(f, "exactly `{command}`")?,
            Some(prefix) => write!(f, "commands that start with `{prefix}`")?,
            None => write!(f, "the tool {}", self.tool)?,
        }
        match self.folder.as_deref() {
            Some(".") => write!(f, " for files at the top of a task's directory")?,
            Some(folder) => write!(f, " for files in {folder}")?,
            None => {}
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

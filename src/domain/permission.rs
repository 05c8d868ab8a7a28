//! What a running CLI may ask for, and the saved rules that answer it.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::signal::Question;

/// The name of every CLI's tool for running commands, so that one rule serves all agents.
pub const SHELL: &str = "shell";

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
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply {
    Allow,
    Deny(String),
    Answers(Vec<String>),
}

/// Allows a tool, or the simple commands that start with some words.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rule {
    pub tool: String,
    pub prefix: Option<String>,
}

impl ToolUse {
    /// The rule to offer: the tool, a command and its subcommand, or else the whole command.
    pub fn suggested_rule(&self) -> Rule {
        let is_word =
            |word: &str| word.starts_with(char::is_alphabetic) && word.chars().all(|c| c.is_alphanumeric() || c == '-');
        let prefix = match self.target.split(' ').collect::<Vec<_>>()[..] {
            [program, word, ..] if is_word(word) => format!("{program} {word}"),
            _ => self.target.clone(),
        };
        Rule { tool: self.tool.clone(), prefix: (self.tool == SHELL).then_some(prefix) }
    }
}

impl Rule {
    pub fn covers(&self, request: &ToolUse) -> bool {
        let starts = |prefix| Some(simple_words(&request.target)?.starts_with(&simple_words(prefix)?));
        self.tool == request.tool && self.prefix.as_deref().is_none_or(|prefix| starts(prefix) == Some(true))
    }
}

/// The words of one command that can start no other. Quoting is not trusted to make a symbol harmless.
fn simple_words(command: &str) -> Option<Vec<String>> {
    let compound = |c: char| ";&|<>`$()".contains(c) || (c.is_control() && c != '\t');
    shlex::split(command).filter(|words| !words.is_empty() && !command.contains(compound))
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.prefix {
            Some(prefix) => write!(f, "commands that start with `{prefix}`"),
            None => write!(f, "the tool {}", self.tool),
        }
    }
}

impl fmt::Display for ToolUse {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.tool == SHELL { write!(f, "{}", self.target) } else { write!(f, "{} {}", self.tool, self.target) }
    }
}

#[test]
fn a_prefix_matches_whole_words_and_never_a_compound_command() {
    let rule = Rule { tool: SHELL.into(), prefix: Some("cargo test".into()) };
    let covers =
        |command: &str| rule.covers(&ToolUse { tool: SHELL.into(), target: command.into(), ..ToolUse::default() });
    assert!(["cargo test", "cargo  test --lib", "cargo test 'a b'"].into_iter().all(covers));
    let tails =
        ["s", "; rm x", " && x", " | x", " > x", " < x", " $(x)", " `x`", " &", "\nx", " <(x)", " \"$X\"", " 'open"];
    for tail in tails {
        assert!(!covers(&format!("cargo test{tail}")), "{tail:?}");
    }
    assert!(!covers("cargo") && !covers("X=1 cargo test"));
}

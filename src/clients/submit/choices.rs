//! What a form offers: the agents that can be started, and the files and commands that it completes.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::Submitter;
use crate::system::config;
use crate::system::git::Git;
use crate::system::project::Project;

/// How many files are completed outside a repository.
const MOST_LOOSE_FILES: usize = 5000;

/// The form as it was last sent.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Remembered {
    pub agent: String,
    pub model: String,
    pub permissions: String,
    pub checks: String,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Choices {
    /// Those that can be started.
    pub agents: Vec<String>,
    pub last: Remembered,
    pub project_checks: Vec<String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Vocabulary {
    pub files: Vec<String>,
    /// By agent.
    pub commands: HashMap<String, Vec<String>>,
    /// Oldest first.
    pub prompts: Vec<String>,
}

impl Submitter {
    pub fn choices(self) -> Choices {
        let installed = self.settings.agents.iter().filter(|(_, agent)| self.is_installed(agent));
        let agents: Vec<_> = installed.map(|(name, _)| name.to_string()).collect();
        let stored = fs::read(self.project.last_form()).unwrap_or_default();
        let last = match serde_json::from_slice::<Remembered>(&stored) {
            Ok(last) if agents.contains(&last.agent) => last,
            _ => Remembered { agent: self.default_agent().unwrap_or_default(), ..Remembered::default() },
        };
        Choices { agents, last, project_checks: self.settings.checks }
    }
}

impl Vocabulary {
    /// Without the prompts, which the daemon has.
    pub fn of(project: &Project, dir: &Path) -> Vocabulary {
        // A broken config is told of elsewhere, and leaves only the commands unknown.
        let agents = config::load(project).unwrap_or_default().agents;
        let home = std::env::home_dir();
        let commands =
            agents.iter().map(|(name, agent)| (name.to_string(), project.commands(name, agent, dir, home.as_deref())));
        Vocabulary { files: files_in(dir), commands: commands.collect(), prompts: Vec::new() }
    }
}

/// Those that git does not ignore.
fn files_in(dir: &Path) -> Vec<String> {
    let listed = Git::at(dir).paths(["ls-files", "-z", "--cached", "--others", "--exclude-standard"]);
    let paths = listed.unwrap_or_else(|_| {
        let entries = WalkDir::new(dir).into_iter().flatten().take(MOST_LOOSE_FILES);
        let files = entries.filter(|entry| entry.file_type().is_file());
        files.filter_map(|entry| entry.path().strip_prefix(dir).ok().map(PathBuf::from)).collect()
    });
    paths.iter().filter_map(|path| path.to_str()).map(String::from).collect()
}

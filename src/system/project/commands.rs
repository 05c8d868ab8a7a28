//! The slash commands that an agent is known to have: those in its CLI's folders, and those that it listed last.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use walkdir::WalkDir;

use super::Project;
use crate::pure::domain::Agent;
use crate::pure::harness::KnownCli;
use crate::pure::text;

impl Project {
    /// `dir` is where the agent works, and `home` the human's.
    pub fn commands(&self, name: &str, agent: &Agent, dir: &Path, home: Option<&Path>) -> Vec<String> {
        let listed = fs::read_to_string(self.listed_commands(name)).unwrap_or_default();
        let mut names: BTreeSet<_> = listed.lines().map(String::from).collect();
        for folder in KnownCli::of_agent(agent).map_or(&[][..], |cli| cli.command_folders) {
            for top in home.into_iter().chain([dir]) {
                names.extend(commands_in(&top.join(folder)));
            }
        }
        names.into_iter().collect()
    }

    pub fn remember_commands(&self, agent: &str, names: &[String]) -> io::Result<()> {
        let path = self.listed_commands(agent);
        if let Some(folder) = path.parent() {
            fs::create_dir_all(folder)?;
        }
        fs::write(path, names.join("\n"))
    }

    fn listed_commands(&self, agent: &str) -> PathBuf {
        self.state.join("commands").join(text::slug(agent))
    }
}

/// A command is a Markdown file, and a skill a folder with a SKILL.md.
fn commands_in(folder: &Path) -> impl Iterator<Item = String> {
    let holds_skills = folder.ends_with("skills");
    let files = WalkDir::new(folder).follow_links(true).max_depth(3).into_iter().flatten();
    files.filter_map(move |file| {
        let path = file.path();
        let name = if holds_skills && path.ends_with("SKILL.md") {
            path.parent()?.file_name()
        } else if !holds_skills && path.extension()? == "md" {
            path.file_stem()
        } else {
            None
        };
        Some(name?.to_str()?.to_owned())
    })
}

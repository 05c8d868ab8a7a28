//! Whether the user has trusted a project's settings, with `bgsup trust` or in the CLI itself.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;

use super::layout::LAYOUTS;
use super::{CliSettings, Overwrites, files, users_file};
use crate::system::os;
use crate::system::project::Project;

/// The versions of files that `bgsup trust` has been run on.
pub struct TrustedFiles(BTreeSet<String>);

impl TrustedFiles {
    pub fn of(project: &Project) -> TrustedFiles {
        TrustedFiles(
            fs::read_to_string(TrustedFiles::path(project)).unwrap_or_default().lines().map(String::from).collect(),
        )
    }

    pub fn has(&self, path: &Path, content: &Value) -> bool {
        self.0.contains(&TrustedFiles::entry(path, content))
    }

    fn entry(path: &Path, content: &Value) -> String {
        files::digest(format!("{}\0{content}", path.display()).as_bytes())
    }

    fn path(project: &Project) -> PathBuf {
        project.state.join("trusted-agent-settings")
    }
}

/// Trusts the settings that any CLI would read when started in `folder`, as they are now. Gives their paths.
pub fn trust(project: &Project, folder: &Path) -> Result<Vec<PathBuf>> {
    let (top, subfolder) = files::from_top(folder);
    let files: Vec<_> = LAYOUTS.iter().flat_map(|layout| files::read(layout, &top, &subfolder)).collect();
    let TrustedFiles(mut entries) = TrustedFiles::of(project);
    entries.extend(files.iter().map(|(path, content)| TrustedFiles::entry(path, content)));
    project.make_state_dir()?;
    fs::write(TrustedFiles::path(project), Vec::from_iter(entries).join("\n")).context("cannot record the trust")?;
    Overwrites(project).adopt(&top)?;
    Ok(files.into_iter().map(|(path, _)| path).collect())
}

impl CliSettings<'_> {
    pub(super) fn is_trusted_in_cli(&self) -> bool {
        let start: PathBuf = self.checkout.components().chain(self.subfolder.components()).collect();
        let folders = [&start, &self.checkout, &self.project.root].map(|folder| folder.to_string_lossy());
        match self.layout.cli {
            "claude" => {
                let state = users_file(self.users_folder("CLAUDE_CONFIG_DIR", "").join(".claude.json"));
                folders.iter().any(|folder| state["projects"][&**folder]["hasTrustDialogAccepted"] == true)
            }
            "codex" => {
                let config = users_file(self.users_folder("CODEX_HOME", ".codex").join("config.toml"));
                let level = folders.iter().find_map(|folder| config["projects"][&**folder]["trust_level"].as_str());
                level == Some("trusted")
            }
            "gemini" => self.is_trusted_in_gemini(&start),
            _ => false,
        }
    }

    /// Its rules are for whole trees, and the one for the deepest folder holds.
    fn is_trusted_in_gemini(&self, start: &Path) -> bool {
        if let Some(answer) = os::variable(self.environment, "GEMINI_CLI_TRUST_WORKSPACE") {
            return answer == "true";
        }
        let folder = self.users_folder("GEMINI_CLI_HOME", "").join(".gemini");
        if users_file(folder.join("settings.json"))["security"]["folderTrust"]["enabled"] == false {
            return true;
        }
        let rules = users_file(folder.join("trustedFolders.json"));
        let applying = rules.as_object().into_iter().flatten().filter(|(path, rule)| {
            let tree = if *rule == "TRUST_PARENT" { Path::new(path).parent() } else { Some(Path::new(path)) };
            tree.is_some_and(|tree| start.starts_with(tree))
        });
        applying.max_by_key(|(path, _)| path.len()).is_some_and(|(_, rule)| rule != "DO_NOT_TRUST")
    }
}

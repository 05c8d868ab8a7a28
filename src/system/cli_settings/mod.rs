//! The agent CLIs' own settings: which of a project's may hold in a turn, and what the user's forbid.
//!
//! A turn goes by the settings in the user's checkout. Its CLI may read the ones in the task's directory only where
//! they are the same, and either trusted or harmless. Otherwise it is given a stand-in for them.

mod denials;
mod files;
mod instructions;
mod layout;
mod overwrites;
mod trust;
mod version;

use std::fs;
use std::path::{Path, PathBuf};

pub use files::Original;
use indexmap::IndexSet;
pub use instructions::imports;
pub use layout::is_agent_file;
use layout::{Kind, Layout};
pub use overwrites::Overwrites;
use serde_json::Value;
pub use trust::trust;
pub use version::VersionNote;

use crate::pure::domain::Agent;
use crate::pure::harness::{KnownCli, ProjectSettings, StandIn, merge};
use crate::pure::text;
use crate::system::os::{self, Environment};
use crate::system::project::Project;

/// One CLI's settings, for a task that came from one checkout.
pub struct CliSettings<'a> {
    layout: &'static Layout,
    project: &'a Project,
    environment: &'a Environment,
    /// The top of the user's checkout.
    checkout: PathBuf,
    /// The way from the top to where the CLI is started.
    subfolder: PathBuf,
}

/// How a turn is to treat the project's settings, with what the human should know of that.
#[derive(Default)]
pub struct Ruling {
    pub settings: ProjectSettings,
    pub remark: Option<String>,
}

impl<'a> CliSettings<'a> {
    /// `start` is where in the user's checkout the CLI would be started. `None` for a CLI that bgsup does not know.
    pub fn of(agent: &Agent, project: &'a Project, environment: &'a Environment, start: &Path) -> Option<Self> {
        let layout = Layout::of(KnownCli::of_agent(agent)?.name)?;
        let (checkout, subfolder) = files::from_top(start);
        Some(CliSettings { layout, project, environment, checkout, subfolder })
    }

    pub fn checkout(&self) -> &Path {
        &self.checkout
    }

    /// Whether the user's checkout has any.
    pub fn exist(&self) -> bool {
        !self.files_in(&self.checkout).is_empty()
    }

    /// The settings files of the checkout or worktree whose top this is.
    fn files_in(&self, top: &Path) -> files::Files {
        files::read(self.layout, top, &self.subfolder)
    }

    /// For a turn under `top`. Git does not track the user's `own` files.
    pub fn rule_on(&self, own: &[PathBuf], top: &Path) -> Ruling {
        let in_checkout = self.files_in(&self.checkout);
        let users = Overwrites(self.project).undone(self.layout.cli, &self.checkout, in_checkout.clone());
        let present = self.files_in(top);
        let record = trust::TrustedFiles::of(self.project);

        let is_trusted_in_cli = self.is_trusted_in_cli();
        let is_untrusted = |(path, content): &(&PathBuf, &Value)| {
            let is_vouched_for = is_trusted_in_cli || own.contains(path) || record.has(path, content);
            !is_vouched_for && self.layout.kind_of(path).names_commands(content)
        };
        let untrusted: IndexSet<_> = users.iter().filter(is_untrusted).map(|(path, _)| path).collect();
        let paths = users.keys().chain(present.keys());
        let changed: IndexSet<_> = paths.filter(|path| users.get(*path) != present.get(*path)).collect();
        if untrusted.is_empty() && changed.is_empty() {
            let is_trusted = is_trusted_in_cli || users.iter().any(|(path, content)| record.has(path, content));
            let settings = if is_trusted { ProjectSettings::Trusted } else { ProjectSettings::Plain };
            return Ruling { settings, remark: None };
        }

        // A hook would run a script that the user has not seen. Only their own hooks may run the repository's scripts.
        let is_program = |path: &&PathBuf| matches!(self.layout.kind_of(path), Kind::Programs);
        let [is_script_changed, is_script_untrusted] = [&changed, &untrusted].map(|paths| paths.iter().any(is_program));
        let mut settings = Value::Object(Default::default());
        for (path, content) in &users {
            let may_run =
                !is_script_changed && !untrusted.contains(path) && (own.contains(path) || !is_script_untrusted);
            merge(&mut settings, self.layout.kind_of(path).stand_in(content, may_run));
        }
        let lacks_rules = users.keys().any(|path| matches!(self.layout.kind_of(path), Kind::Rules));

        let cli = self.layout.cli;
        let without = "without the project's hooks, plugins and MCP servers";
        let mut remark = if untrusted.is_empty() {
            let changed = text::some_of(changed.iter().map(|path| path.display()));
            let loss = if is_script_changed { format!(", and {without}") } else { String::new() };
            format!("{cli} ran under your own settings{loss}, since these differ in the task's directory: {changed}.")
        } else {
            let untrusted = text::some_of(untrusted.iter().map(|path| path.display()));
            format!("{cli} ran {without}. To let them run, read {untrusted}, then run `bgsup trust`.")
        };
        if users != in_checkout {
            remark += " Settings that changed while an agent worked in your checkout hold once you run `bgsup trust`.";
        }
        let stand_in = StandIn { instructions: self.instructions(top, &settings), settings, lacks_rules };
        Ruling { settings: ProjectSettings::Replaced(stand_in), remark: Some(remark) }
    }

    /// OpenCode 1 writes a `$schema` into each settings file that it reads, which would be taken for the agent's work.
    pub fn without_schema(&self, top: &Path) -> Vec<Original> {
        if self.layout.cli != "opencode" {
            return Vec::new();
        }
        let is_rewritten = |path: &PathBuf| path.file_stem() == Some("opencode".as_ref());
        let names = self.files_in(top).into_keys().filter(is_rewritten);
        names.filter_map(|name| Original::without_schema(top.join(name))).collect()
    }

    /// The settings that the user's shell gives OpenCode.
    pub fn inline(&self) -> Value {
        let text = os::variable(self.environment, "OPENCODE_CONFIG_CONTENT").and_then(|text| text.to_str());
        text.and_then(files::parse_json).unwrap_or_default()
    }

    /// The folder that this variable names, or else this one under the user's home.
    fn users_folder(&self, variable: &str, usual: &str) -> PathBuf {
        os::variable(self.environment, variable).map_or_else(|| self.home().join(usual), PathBuf::from)
    }

    fn home(&self) -> PathBuf {
        os::variable(self.environment, "HOME").map(PathBuf::from).unwrap_or_default()
    }
}

/// A settings file of the user's. One that is missing or broken says nothing, and its CLI will complain of the latter.
pub fn users_file(path: PathBuf) -> Value {
    fs::read(&path).ok().and_then(|bytes| files::parse(&path, &bytes)).unwrap_or_default()
}

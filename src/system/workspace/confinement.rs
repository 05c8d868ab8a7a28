//! What a task's checks, hooks and `setup` may reach, and what its agent's own commands may.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::TaskContext;
use crate::pure::domain::{Grant, Harness, Permissions};
use crate::pure::harness::{AgentConfinement, AgentSandbox};
use crate::pure::sandbox::{Access, Confinement, secrets};
use crate::system::os;
use crate::system::sandbox;
use crate::system::sandbox::caches::{self, AGENTS, CHECKS};

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// Or a hook.
    Check,
    /// `setup`, or a part of it, that runs nothing of an agent's. It has the network and the package managers' tokens.
    Install,
    /// `setup` with no more than a check has, but for reading the user's checkout.
    Build,
}

impl TaskContext {
    /// For a command in `dir`. `None` if the sandbox is off. `probing` is tried as if it had been granted.
    pub fn confinement(&self, dir: &Path, role: Role, probing: Option<Grant>) -> Result<Option<Confinement>> {
        let Some(sandbox) = &self.settings().sandbox else { return Ok(None) };
        let has = |grant| probing == Some(grant) || self.state.grants().contains(&grant);
        let is_local = self.workspace()?.is_local();

        let mut paths = Vec::new();
        if has(Grant::Home) && role != Role::Install {
            paths.push(("~".into(), Access::Read));
        }
        if is_local {
            paths.extend(self.projects_paths(dir, role)?);
        }
        paths.extend(sandbox.read.iter().map(|path| (path.clone(), Access::Read)));
        for path in &sandbox.write {
            if is_local && !path.exists() {
                fs::create_dir_all(path)?;
            }
            paths.push((path.clone(), Access::Write));
        }

        let is_agents_folder = dir == self.dir()?;
        let caches = self.project.caches(if is_agents_folder { AGENTS } else { CHECKS });
        Ok(Some(Confinement {
            paths,
            censored: self.project.git_dir.iter().filter(|_| is_local).map(|git_dir| git_dir.join("config")).collect(),
            caches: if is_local { caches } else { Path::new("~/.cache/bgsup").join(self.project.token(CHECKS)) },
            has_network: role == Role::Install || sandbox.network || has(Grant::Network),
            installs: role == Role::Install,
            variables: sandbox.env.clone(),
            is_optional: has(Grant::Unconfined),
        }))
    }

    fn projects_paths(&self, dir: &Path, role: Role) -> Result<Vec<(PathBuf, Access)>> {
        let (project, checkout) = (&self.project, self.source_checkout());
        let states = project.state.parent().unwrap_or(&project.state);
        let private = [states, &project.config_dir.join("config.yaml"), &project.root, checkout];
        let mut paths: Vec<_> = private.into_iter().map(|path| (path.into(), Access::Hidden)).collect();

        let readable = if !dir.starts_with(&project.state) {
            vec![self.top()?]
        } else if role == Role::Check {
            self.installed_in(checkout)?
        } else {
            vec![checkout.into()]
        };
        paths.extend(readable.into_iter().map(|path| (path, Access::Read)));

        if let Some(git_dir) = &project.git_dir {
            // A hook installer among the dependencies then succeeds, and changes nothing.
            let hooks = if role == Role::Check { Access::Read } else { Access::Scratch };
            paths.extend([(git_dir.clone(), Access::Read), (git_dir.join("hooks"), hooks)]);
        }
        Ok(paths)
    }

    /// What installs have left in the user's checkout, and a link or an editable install may lead to.
    fn installed_in(&self, checkout: &Path) -> Result<Vec<PathBuf>> {
        let mut paths = Vec::from(["node_modules", ".venv", ".gitignore"].map(PathBuf::from));
        if ["pyproject.toml", "setup.py"].iter().any(|manifest| checkout.join(manifest).exists()) {
            let list = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"];
            let mut ignored = self.git_in(checkout).paths(list)?;
            ignored.retain(|path| {
                let name = path.file_name().unwrap_or_default().to_string_lossy();
                name.ends_with(".egg-info") || (name.contains("version") && name.ends_with(".py"))
            });
            paths.extend(ignored);
        }
        Ok(paths.into_iter().map(|path| checkout.join(path)).collect())
    }

    /// What its CLI's own sandbox is to be set up with.
    pub fn agent_sandbox(&self) -> Result<AgentSandbox> {
        let agent = self.state.agent_of(&self.task);
        let level = self.task.permissions();
        let is_wanted = match agent.harness {
            Harness::Claude => level == Permissions::Edits,
            Harness::Codex => level != Permissions::Full,
            _ => false,
        };
        // A launcher's other side may have other files, or be a sandbox itself.
        let Some(settings) = self.settings().sandbox.as_ref().filter(|_| is_wanted && !agent.has_launcher()) else {
            return Ok(AgentSandbox::Off);
        };
        if agent.harness == Harness::Claude
            && let Err(why) = sandbox::prove()
        {
            return Ok(AgentSandbox::Unavailable(why.to_string()));
        }

        let variable = |name: &str| os::variable(&self.environment, name).map(PathBuf::from);
        let home = variable("HOME").unwrap_or_default();
        let caches = caches::choose(&self.project.caches(AGENTS), false, &home, variable)?.own;
        let is_granted = |path: &PathBuf| settings.read.contains(path) || settings.write.contains(path);
        let has_token =
            |file: &&str| fs::read_to_string(home.join(file)).is_ok_and(|text| secrets::censor(&text) != text);
        let credentials = secrets::credential_files().chain(secrets::managers_settings().filter(has_token));
        let credentials = credentials.map(|file| home.join(file));
        let own = self.own_state()?;
        let mut hidden: Vec<_> = credentials.filter(|path| path.exists() && !is_granted(path)).collect();
        hidden.extend(all_but(self.project.state.parent().unwrap_or(&self.project.state), &own));

        let exports = self.beside("exports.sh");
        let mut script = String::new();
        if let Some(users) = variable("CLAUDE_ENV_FILE") {
            script += &format!(". {}\n", shlex::try_quote(&users.to_string_lossy())?);
        }
        for (name, folder) in &caches {
            script += &format!("export {name}={}\n", shlex::try_quote(&folder.to_string_lossy())?);
        }
        fs::create_dir_all(self.project.beside_worktree(self.task.id))?;
        fs::write(&exports, script)?;

        Ok(AgentSandbox::On(AgentConfinement {
            hidden,
            readable: own,
            writable: caches.iter().map(|(_, folder)| folder).chain(&settings.write).cloned().collect(),
            git_dir: self.project.git_dir.clone(),
            caches: caches.into_iter().map(|(name, folder)| (name.into(), folder)).collect(),
            exports,
        }))
    }

    /// What of the project's state is this task's.
    fn own_state(&self) -> Result<Vec<PathBuf>> {
        let mut own = vec![self.dir()?.into(), self.project.logs(self.task.id), self.project.caches(AGENTS)];
        own.extend(self.task.attachments.iter().filter_map(|copy| Some(copy.parent()?.into())));
        Ok(own)
    }
}

/// What a folder holds beside these paths. Codex cannot start a command below a folder that it is denied.
fn all_but(folder: &Path, kept: &[PathBuf]) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut others = Vec::new();
    for path in entries.filter(|path| (path.is_dir() || path.is_file()) && !kept.contains(path)) {
        if kept.iter().any(|kept| kept.starts_with(&path)) {
            others.extend(all_but(&path, kept));
        } else {
            others.push(path);
        }
    }
    others
}

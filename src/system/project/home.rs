//! Where the user's settings and all projects' state are.

use std::path::PathBuf;
use std::{env, fs, io};

use anyhow::{Context, Result};

use super::{Project, short_hash};
use crate::system::{keeper, os};

#[derive(Clone, Debug)]
pub struct Home {
    pub config_dir: PathBuf,
    pub state_dir: PathBuf,
}

/// The file in a project's state folder that says where that was, until its daemon has taken note.
pub const MOVED_FROM: &str = "moved-from";

impl Home {
    pub fn current() -> Result<Home> {
        if let Some(dir) = Home::chosen() {
            return Ok(Home::at(std::path::absolute(dir)?));
        }
        Home::of_first_release().map_or_else(Home::usual, |dir| Ok(Home::at(dir)))
    }

    /// The one folder that the user has named.
    pub fn chosen() -> Option<PathBuf> {
        env::var_os("BGSUP_HOME").filter(|dir| !dir.is_empty()).map(PathBuf::from)
    }

    /// The first release's one folder, until that has been moved.
    pub fn of_first_release() -> Option<PathBuf> {
        Some(env::home_dir()?.join("Library/Application Support/bgsup")).filter(|dir| dir.is_dir())
    }

    /// On macOS too, since the space in its own folder's name would be in every worktree's path.
    pub fn usual() -> Result<Home> {
        let dirs = directories::BaseDirs::new().context("there is no home directory: set BGSUP_HOME")?;
        let folder = |variable: &str, usual: &str| match env::var_os(variable).map(PathBuf::from) {
            Some(named) if named.is_absolute() => named.join("bgsup"),
            _ => dirs.home_dir().join(usual).join("bgsup"),
        };
        Ok(Home {
            config_dir: folder("XDG_CONFIG_HOME", ".config"),
            state_dir: folder("XDG_STATE_HOME", ".local/state"),
        })
    }

    /// With both in one folder.
    pub fn at(dir: PathBuf) -> Home {
        Home { config_dir: dir.clone(), state_dir: dir }
    }

    pub fn projects(&self) -> PathBuf {
        self.state_dir.join("projects")
    }

    /// Each project's.
    pub fn state_folders(&self) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.projects()).into_iter().flatten().flatten();
        entries.map(|entry| entry.path()).filter(|path| path.is_dir()).collect()
    }

    /// Whether the token is that of a turn in any of its projects.
    pub fn has_issued(&self, token: &str) -> bool {
        let Some((project, _)) = token.split_once('/') else { return false };
        self.state_folders().iter().any(|folder| short_hash(folder) == project)
    }

    /// Whether this process is an agent's, in any of its projects.
    pub fn is_in_a_turn(&self) -> bool {
        let tokens = [env::var("BGSUP_TOKEN").ok(), keeper::token_above(rustix::process::getpid())];
        tokens.iter().flatten().any(|token| self.has_issued(token))
    }

    /// A folder that changes whenever a project has something new to do, so that nobody has to poll for that.
    pub fn make_news_dir(&self) -> io::Result<PathBuf> {
        let dir = self.state_dir.join("news");
        fs::create_dir_all(&dir)?;
        // It may lie inside a repository, whose status should stay clean.
        if !dir.join(".gitignore").exists() {
            fs::write(dir.join(".gitignore"), "*\n")?;
        }
        Ok(dir)
    }
}

impl Project {
    pub fn home(&self) -> Home {
        let state_dir = self.state.ancestors().nth(2).unwrap_or(&self.state).into();
        Home { config_dir: self.config_dir.clone(), state_dir }
    }

    /// Has every view of all projects look at the list again.
    pub fn announce(&self) -> io::Result<()> {
        os::touch(&self.home().make_news_dir()?.join("latest"))
    }
}

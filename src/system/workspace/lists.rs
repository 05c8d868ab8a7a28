//! Lists of names that go with a worktree, kept beside it.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use anyhow::Result;

use super::TaskContext;
use crate::system::git;

pub type List = BTreeSet<PathBuf>;

/// The user's branches when the worktree was made. Any other may be the agent's own.
const BRANCHES: &str = "branches";

impl TaskContext {
    pub(super) fn note_users_branches(&self) -> Result<()> {
        let all = self.git().branches()?;
        let users = all.iter().filter(|name| !name.starts_with("bgsup/") && !name.starts_with("bgsup-"));
        self.write_list(BRANCHES, &users.map(|name| PathBuf::from(&**name)).collect())
    }

    pub(super) fn users_branches(&self) -> Result<List> {
        Ok(self.read_list(BRANCHES)?.unwrap_or_default())
    }

    pub(super) fn beside(&self, name: &str) -> PathBuf {
        self.project.beside_worktree(self.task.id).join(name)
    }

    pub(super) fn read_list(&self, name: &str) -> Result<Option<List>> {
        match fs::read(self.beside(name)) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
            read => Ok(Some(git::entries(&read?).map(git::path).collect())),
        }
    }

    pub(super) fn write_list(&self, name: &str, list: &List) -> Result<()> {
        let draft = self.beside("draft");
        fs::create_dir_all(self.project.beside_worktree(self.task.id))?;
        fs::write(&draft, git::list(list))?;
        Ok(fs::rename(draft, self.beside(name))?)
    }
}

//! The empty files that claude's sandbox puts where no command may write one. They stay if it is killed.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::TaskContext;
use crate::pure::domain::Harness;
use crate::system::git::{Checkout, locks};

impl TaskContext {
    /// Unless another turn runs there, whose sandbox still needs them.
    pub fn remove_placeholders(&self) -> Result<()> {
        let Some(workspace) = self.task.workspace.as_ref().filter(|workspace| workspace.is_local()) else {
            return Ok(());
        };
        let others = || self.state.running().filter(|other| other.id != self.task.id);
        let is_shared =
            others().any(|other| other.workspace.as_ref().is_some_and(|theirs| theirs.dir == workspace.dir));
        if self.state.agent_of(&self.task).harness != Harness::Claude || is_shared {
            return Ok(());
        }

        let git_dirs = Checkout::at(&workspace.dir)
            .map(|checkout| checkout.git_dir)
            .into_iter()
            .chain(self.project.git_dir.clone());
        for path in in_checkout(&workspace.dir).into_iter().chain(git_dirs.flat_map(|dir| in_folder(&dir))) {
            locks::remove(&path)?;
        }
        Ok(())
    }
}

pub(super) fn in_checkout(dir: &Path) -> Vec<PathBuf> {
    let mut found = in_folder(dir);
    found.retain(|path| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".")));
    found.extend(in_folder(&dir.join(".claude")));
    found
}

/// Git checks no file out as read-only.
fn in_folder(folder: &Path) -> Vec<PathBuf> {
    let is_placeholder = |found: fs::Metadata| found.is_file() && found.len() == 0 && found.permissions().readonly();
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter(|entry| entry.metadata().is_ok_and(is_placeholder)).map(|entry| entry.path()).collect()
}

//! Which `setup` a checkout gets, and when a slot's needs it again.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use sha2::{Digest, Sha256};

use super::SlotCheckout;
use crate::pure::domain::CommitId;
use crate::pure::proof::{self, install};
use crate::system::git::{self, locks};
use crate::system::os;
use crate::system::workspace::TaskContext;

/// It holds a digest of all that the last `setup` went by, if what that made is still there.
const STAMP: &str = "set-up";

#[derive(Clone)]
pub struct Setup {
    pub command: String,
    /// The settings name none, and this is the lock file's usual one.
    pub is_default: bool,
}

impl TaskContext {
    pub fn setup_in(&self, dir: &Path) -> Result<Option<Setup>> {
        Ok(match &self.settings().setup {
            Some(command) if command.is_empty() => None,
            Some(command) => Some(Setup { command: command.clone(), is_default: false }),
            None if self.state.checks(&self.task).is_empty() => None,
            None => {
                let marks = self.marks_in(dir)?;
                let command =
                    install::usual_command(|file| marks.contains(&file.into()), |name| self.has_program(name));
                command.map(|command| Setup { command, is_default: true })
            }
        })
    }

    /// What downloads an agent's dependencies and runs none of its code. `None` if there is no such command, or if the
    /// package managers' settings there are not the user's.
    pub fn download_in(&self, dir: &Path) -> Result<Option<String>> {
        let is_users = |file: &str| fs::read(dir.join(file)).ok() == fs::read(self.source_checkout().join(file)).ok();
        if !install::MANAGERS_SETTINGS.split_whitespace().all(is_users) {
            return Ok(None);
        }
        let marks = self.marks_in(dir)?;
        Ok(install::download_command(|file| marks.contains(&file.into()), |name| self.has_program(name)))
    }

    pub fn changes_inputs(&self, setup: &Setup, base: &CommitId, commit: &CommitId) -> Result<bool> {
        let changed = self.git().changed_paths(base, commit)?;
        Ok(changed.iter().any(|path| install::decides_install(&path.to_string_lossy(), &setup.command)))
    }

    /// One that git ignores was left by an earlier build, perhaps of another commit.
    fn marks_in(&self, dir: &Path) -> Result<Vec<PathBuf>> {
        // Many projects have a package.json only for its scripts.
        let has_nothing_to_install = |file: &str| {
            let manifest = || fs::read_to_string(dir.join(file)).unwrap_or_default();
            file == "package.json" && proof::changed_dependencies(file, "", &manifest()).is_empty()
        };
        let present: Vec<_> =
            install::marks().filter(|file| dir.join(file).is_file() && !has_nothing_to_install(file)).collect();
        if present.is_empty() {
            return Ok(Vec::new());
        }
        self.git_in(dir).paths(["ls-files", "-z", "--"].into_iter().chain(present))
    }

    fn has_program(&self, name: &str) -> bool {
        which::which_in(name, os::variable(&self.environment, "PATH"), &self.project.root).is_ok()
    }
}

impl SlotCheckout {
    pub fn is_set_up(&self) -> bool {
        self.beside(STAMP).exists()
    }

    /// If `setup` has to run, the stamp to give it when it has. `afresh` does not trust the manifests to tell that,
    /// where the command is the user's own and may read anything.
    pub fn begin_setup(&self, context: &TaskContext, setup: &Setup, afresh: bool) -> Result<Option<Vec<u8>>> {
        let mut digest = Sha256::new_with_prefix(&setup.command);
        if ["BGSUP_PORT", "BGSUP_TASK"].iter().any(|name| setup.command.contains(name)) {
            digest.update(context.task.id.to_string());
        }
        for entry in git::entries(&self.git(context).bytes(["ls-files", "-z", "--stage"], b"")?) {
            let line = String::from_utf8_lossy(entry);
            if line.split_once('\t').is_some_and(|(_, path)| install::is_input(path, &setup.command)) {
                digest.update(entry);
            }
        }

        let stamp = digest.finalize().to_vec();
        let is_current = fs::read(self.beside(STAMP)).is_ok_and(|last| last == stamp);
        if is_current && (setup.is_default || !afresh) {
            return Ok(None);
        }
        locks::remove(&self.beside(STAMP))?;
        Ok(Some(stamp))
    }

    /// What it has made that git does not ignore will be gone before the next run, so then it is needed each time.
    pub fn finish_setup(&self, context: &TaskContext, stamp: &[u8]) -> Result<()> {
        self.empty_foreign_repositories(context)?;
        if self.git(context).is_as_committed()? {
            fs::write(self.beside(STAMP), stamp)?;
        }
        Ok(())
    }
}

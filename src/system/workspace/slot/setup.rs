//! Which `setup` a checkout gets, and when a slot's needs it again.

use std::fs;
use std::path::Path;

use anyhow::Result;
use sha2::{Digest, Sha256};

use super::SlotCheckout;
use crate::pure::proof::install;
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
            None => self.usual_setup(dir)?.map(|command| Setup { command, is_default: true }),
        })
    }

    /// A lock file that git ignores was left by an earlier build, perhaps of another commit.
    fn usual_setup(&self, dir: &Path) -> Result<Option<String>> {
        let present: Vec<_> = install::lock_files().filter(|file| dir.join(file).is_file()).collect();
        if present.is_empty() {
            return Ok(None);
        }
        let tracked = self.git_in(dir).paths(["ls-files", "-z", "--"].into_iter().chain(present))?;
        let is_installed = |name: &str| which::which_in(name, os::variable(&self.environment, "PATH"), dir).is_ok();
        Ok(install::usual_command(|file| tracked.iter().any(|path| path == file), is_installed))
    }
}

impl SlotCheckout {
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
        if self.git(context).is_as_committed()? {
            fs::write(self.beside(STAMP), stamp)?;
        }
        Ok(())
    }
}

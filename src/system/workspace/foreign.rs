//! Repositories that confined code has set up inside a checkout. Our git would look into them unconfined, and run
//! whatever their settings name.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Result, anyhow};
use regex::Regex;

use super::{Impasse, TaskContext};
use crate::pure::domain::Cause;
use crate::system::git::{self, Checkout};

/// The mode of a submodule, as an index holds it.
const SUBMODULE: [u8; 4] = 0o160000_u32.to_be_bytes();

impl TaskContext {
    /// The submodules of one of our checkouts that have settings which neither `git init` nor `git clone` writes.
    pub(super) fn foreign_repositories(&self, dir: &Path) -> Result<Vec<PathBuf>> {
        let is_guarded = self.settings().sandbox.is_some() && dir.starts_with(&self.project.state);
        let index = Checkout::at(dir).filter(|_| is_guarded).and_then(|checkout| fs::read(checkout.index()).ok());
        if index.is_some_and(|index| memchr::memmem::find(&index, &SUBMODULE).is_some()) {
            self.foreign_below(dir)
        } else {
            Ok(Vec::new())
        }
    }

    pub(super) fn refuse_foreign_repositories(&self, dir: &Path) -> Result<()> {
        let Some(first) = self.foreign_repositories(dir)?.into_iter().next() else { return Ok(()) };
        let summary = "A repository inside the worktree has settings that could make git run a program".into();
        let advice =
            anyhow!("Read the git config of {}, and run no git there. Delete the folder to go on.", first.display());
        Err(advice.context(Impasse { cause: Cause::Setup, summary }))
    }

    fn foreign_below(&self, dir: &Path) -> Result<Vec<PathBuf>> {
        let listed = self.git_in(dir).bytes(["ls-files", "-z", "--stage"], b"")?;
        let links = git::entries(&listed).filter_map(|entry| entry.strip_prefix(b"160000 "));
        let paths = links.filter_map(|link| link.splitn(2, |byte| *byte == b'\t').nth(1));

        let mut found = Vec::new();
        for inner in paths.map(|path| dir.join(git::path(path))).filter(|inner| inner.join(".git").exists()) {
            let keys = self.git_in(&inner).output(["config", "--local", "--list", "--name-only"], b"")?;
            if keys.status.success()
                && !inner.is_symlink()
                && String::from_utf8_lossy(&keys.stdout).lines().all(is_usual)
            {
                found.extend(self.foreign_below(&inner)?);
            } else {
                found.push(inner);
            }
        }
        Ok(found)
    }
}

fn is_usual(key: &str) -> bool {
    static USUAL: LazyLock<Regex> = LazyLock::new(|| {
        let core =
            "repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks|worktree";
        let others = r"extensions\.(objectformat|refstorage)|lfs\.repositoryformatversion|user\.(name|email)";
        let lists = r"remote\..+\.(url|fetch)|branch\..+\.(remote|merge)|submodule\.(.+\.)?(url|active)";
        Regex::new(&format!(r"^(core\.({core})|{others}|{lists})$")).expect("valid")
    });
    USUAL.is_match(key)
}

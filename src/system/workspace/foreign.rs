//! Repositories that confined code has set up inside a checkout. Our git would look into them unconfined, and run
//! whatever their settings name.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::{Result, anyhow};
use memchr::memmem;
use regex::Regex;

use super::{Impasse, TaskContext};
use crate::pure::domain::Cause;
use crate::system::git::{self, Checkout};

/// An index that has a submodule holds one of these: its mode, or the mark of a split or sparse index, which keeps
/// entries elsewhere.
const SIGNS_OF_SUBMODULES: [&[u8]; 3] = [&0o160000_u32.to_be_bytes(), b"link\0", b"sdir\0"];

impl TaskContext {
    /// The submodules of one of our checkouts that have settings which neither `git init` nor `git clone` writes.
    pub(super) fn foreign_repositories(&self, dir: &Path) -> Result<Vec<PathBuf>> {
        let index =
            Checkout::at(dir).filter(|_| self.is_guarded(dir)).and_then(|checkout| fs::read(checkout.index()).ok());
        if index.is_some_and(|index| SIGNS_OF_SUBMODULES.iter().any(|sign| memmem::find(&index, sign).is_some())) {
            self.foreign_below(dir)
        } else {
            Ok(Vec::new())
        }
    }

    pub(super) fn refuse_foreign_repositories(&self, dir: &Path) -> Result<()> {
        refuse(&self.foreign_repositories(dir)?)
    }

    /// Before git is run in a repository inside one of our checkouts, whose index need not have it.
    pub(super) fn refuse_if_foreign(&self, inner: &Path) -> Result<()> {
        if self.is_guarded(inner) { refuse(&self.foreign_at(inner)?) } else { Ok(()) }
    }

    fn is_guarded(&self, dir: &Path) -> bool {
        self.settings().sandbox.is_some() && dir.starts_with(&self.project.state)
    }

    /// The repository itself, or else those among its submodules.
    fn foreign_at(&self, inner: &Path) -> Result<Vec<PathBuf>> {
        let keys = self.git_in(inner).output(["config", "--local", "--list", "--name-only"], b"")?;
        if keys.status.success() && !inner.is_symlink() && String::from_utf8_lossy(&keys.stdout).lines().all(is_usual) {
            self.foreign_below(inner)
        } else {
            Ok(vec![inner.into()])
        }
    }

    fn foreign_below(&self, dir: &Path) -> Result<Vec<PathBuf>> {
        let listed = self.git_in(dir).bytes(["ls-files", "-z", "--stage"], b"")?;
        let links = git::entries(&listed).filter_map(|entry| entry.strip_prefix(b"160000 "));
        let paths = links.filter_map(|link| link.splitn(2, |byte| *byte == b'\t').nth(1));

        let mut found = Vec::new();
        for inner in paths.map(|path| dir.join(git::path(path))).filter(|inner| inner.join(".git").exists()) {
            found.extend(self.foreign_at(&inner)?);
        }
        Ok(found)
    }
}

fn refuse(foreign: &[PathBuf]) -> Result<()> {
    let Some(first) = foreign.first() else { return Ok(()) };
    let summary = "A repository inside the worktree has settings that could make git run a program".into();
    let advice =
        anyhow!("Read the git config of {}, and run no git there. Delete the folder to go on.", first.display());
    Err(advice.context(Impasse { cause: Cause::Setup, summary }))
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

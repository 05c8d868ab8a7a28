//! Writes a move's files into a locked checkout, and takes them out again.
//!
//! Git works on a copy of the index, which then replaces the real one. A mark beside it says that writing has begun,
//! and with that, that none of the move's paths held a change of the user's.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::lock::LockedCheckout;
use crate::pure::domain::{CommitId, Move};
use crate::system::git::{self, Difference, Git, locks};
use crate::system::workspace::worktree;

/// How many paths go on one command line.
pub(super) const AT_ONCE: usize = 200;

impl LockedCheckout {
    /// Follows [`LockedCheckout::files_in_the_way`].
    pub(super) fn write_files(&self, Move { from, to }: &Move) -> Result<()> {
        fs::File::create(self.files.path("writing"))?;
        let index = self.files.path("index");
        self.git.clone().with("GIT_INDEX_FILE", &index).run(["read-tree", "-m", "-u", from, to])?;
        Ok(fs::rename(index, self.checkout.index())?)
    }

    /// Unless the checkout's HEAD has the move, puts back whatever of it was written.
    pub(super) fn match_head(&self, step: &Move) -> Result<()> {
        let git = &self.git;
        if self.files.was_writing()
            && let Some(head) = git.head()?
            && !git.is_ancestor(&step.to, &head)?
        {
            self.put_back(step, &head)?;
        }
        self.files.remove()?;
        // After a rename, nothing above has found its files.
        ensure!(self.checkout.git_dir.is_dir(), "{} has been moved", self.checkout.dir.display());
        Ok(())
    }

    /// Deletes before it writes, so that it works on the disk that the move has filled.
    fn put_back(&self, step: &Move, head: &CommitId) -> Result<()> {
        let dir = &self.checkout.dir;
        let git = &self.git;
        let staged_since =
            |commit| git.paths(["diff-index", "--cached", "--name-only", "-z", commit]).map(HashSet::<_>::from_iter);
        let staged = &staged_since(&step.from)? & &staged_since(&step.to)?;
        let mut changes = git.differences(&step.from, &step.to)?;
        changes.retain(|change| !staged.contains(&change.path));
        let since: HashMap<_, _> =
            git.differences(&step.from, head)?.into_iter().map(|change| (change.path, change.new)).collect();

        let files: Vec<_> =
            changes.iter().filter(|change| !change.is_submodule && is_file(dir, &change.path)).collect();
        for (change, found) in files.iter().zip(hashes(git, dir, &files)?) {
            let found = Some(found);
            let wanted = since.get(&change.path).unwrap_or(&change.old);
            let is_as_wanted =
                found == *wanted && (change.old_mode == change.new_mode || since.contains_key(&change.path));
            if is_as_wanted {
                continue;
            }
            let is_ours = found == change.old || found == change.new || self.save_if_cut_short(change, step)?;
            if is_ours {
                fs::remove_file(dir.join(&change.path))?;
            }
        }
        for change in changes.iter().filter(|change| change.old.is_none()) {
            remove_empty_folders(dir, &change.path);
        }

        let paths: Vec<_> = changes.into_iter().map(|change| change.path).collect();
        let git = self.on_index_copy()?;
        git.on_paths(["reset", "--quiet", head], &paths)?;
        let missing: HashSet<_> = git.paths(["ls-files", "-z", "--deleted"])?.into_iter().collect();
        git.bytes(
            ["checkout-index", "--index", "-z", "--stdin"],
            &git::list(paths.iter().filter(|path| missing.contains(*path))),
        )?;
        Ok(fs::rename(self.files.path("index"), self.checkout.index())?)
    }

    /// Whether a file is the beginning of one of its two versions. Since the user could have made it so, it is kept.
    fn save_if_cut_short(&self, change: &Difference, step: &Move) -> Result<bool> {
        let file = self.checkout.dir.join(&change.path);
        if file.is_symlink() {
            return Ok(false);
        }
        let content = fs::read(&file)?;
        if content.is_empty() {
            return Ok(true);
        }

        for (commit, blob) in [(&step.to, &change.new), (&step.from, &change.old)] {
            if blob.is_none() {
                continue;
            }
            let name = git::path(&[commit.as_bytes(), b":", change.path.as_os_str().as_bytes()].concat());
            if self.git.bytes(["cat-file".as_ref(), "--filters".as_ref(), name.as_os_str()], b"")?.starts_with(&content)
            {
                // The disk may be full, and git has every byte of it.
                let _ = worktree::copy(&file, &self.rescue_dir.join("cut-short").join(&change.path));
                return Ok(true);
            }
        }
        Ok(false)
    }

    pub(super) fn on_index_copy(&self) -> Result<Git> {
        let copy = self.files.path("index");
        locks::remove(&self.files.path("index.lock"))?;
        git::copy_index(&self.checkout.index(), &copy)?;
        Ok(self.git.clone().with("GIT_INDEX_FILE", copy))
    }
}

/// Whether there is a file or a link at `path`, and not beyond another link.
pub(super) fn is_file(dir: &Path, path: &Path) -> bool {
    let is_beyond_link =
        path.ancestors().skip(1).any(|folder| folder != Path::new("") && dir.join(folder).is_symlink());
    !is_beyond_link && path != Path::new("") && dir.join(path).symlink_metadata().is_ok_and(|found| !found.is_dir())
}

/// The object that each file would be in git. None is written.
fn hashes(git: &Git, dir: &Path, files: &[&Difference]) -> Result<Vec<String>> {
    let mut all = Vec::new();
    for files in files.chunks(AT_ONCE) {
        let regular = files.iter().map(|file| &file.path).filter(|path| !dir.join(path).is_symlink());
        let listed = git.run(["hash-object", "--"].map(Path::new).into_iter().chain(regular.map(PathBuf::as_path)))?;
        let mut listed = listed.lines();
        for file in files {
            let hash = match fs::read_link(dir.join(&file.path)) {
                Ok(link) => {
                    let printed = git.bytes(["hash-object", "--stdin"], link.as_os_str().as_bytes())?;
                    String::from_utf8(printed)?.trim().into()
                }
                Err(_) => listed.next().unwrap_or_default().into(),
            };
            all.push(hash);
        }
    }
    Ok(all)
}

fn remove_empty_folders(dir: &Path, file: &Path) {
    for folder in file.ancestors().take_while(|folder| *folder != Path::new("")) {
        // One that holds anything stays.
        let _ = fs::remove_dir(dir.join(folder));
    }
}

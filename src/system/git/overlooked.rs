//! Files that an index tells git not to look at, with `assume-unchanged` or `skip-worktree`. An edit to one shows in
//! no status, and `git add` leaves it out.

use std::path::PathBuf;

use anyhow::Result;

use super::{Git, entries, list, path};

impl Git {
    /// For the top of a checkout. Those that a sparse checkout has left out are not among them.
    pub fn overlooked_files(&self) -> Result<Vec<PathBuf>> {
        let overlooked = |entry: &[u8]| {
            let [tag, b' ', name @ ..] = entry else { return None };
            let is_there = || self.dir.join(path(name)).symlink_metadata().is_ok_and(|found| !found.is_dir());
            let is_overlooked = match tag {
                b'S' | b's' => is_there(),
                _ => tag.is_ascii_lowercase(),
            };
            is_overlooked.then(|| path(name))
        };
        Ok(entries(&self.bytes(["ls-files", "-z", "-v", "--sparse"], b"")?).filter_map(overlooked).collect())
    }

    pub fn stop_overlooking(&self) -> Result<()> {
        let files = self.overlooked_files()?;
        if !files.is_empty() {
            // Git takes one of these at a time.
            for unmark in ["--no-assume-unchanged", "--no-skip-worktree"] {
                self.bytes(["update-index", unmark, "-z", "--stdin"], &list(&files))?;
            }
        }
        Ok(())
    }
}

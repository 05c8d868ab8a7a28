//! Copies to `kept/` the files of a worktree that no commit has, before the worktree goes or a move overwrites them.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::ignored::{Ignored, is_in_generated_folder};
use super::{TaskContext, worktree};
use crate::pure::domain::Move;
use crate::pure::text;
use crate::system::os;

/// More than this is not copied, and the worktree stays.
const MOST_BYTES: u64 = 100_000_000;

/// The files are too large to copy.
pub struct TooLarge(pub String);

impl TaskContext {
    /// Copies all of them, or none.
    pub(super) fn keep_if_small(&self, files: &[PathBuf]) -> Result<Result<(), TooLarge>> {
        let dir = self.dir()?;
        let size = |path: &&PathBuf| dir.join(path).symlink_metadata().map_or(0, |found| found.len());
        let bytes: u64 = files.iter().map(|path| size(&path)).sum();
        if bytes > MOST_BYTES
            && let Some(largest) = files.iter().max_by_key(size)
        {
            let (bytes, largest) = (text::size(bytes), largest.display());
            return Ok(Err(TooLarge(format!(
                "it has {bytes} of files that git ignores, such as {largest}; move or delete them, then run `bgsup clean`"
            ))));
        }
        self.keep(files).map(Ok)
    }

    /// Before a move of the worktree: copies those that it would overwrite or delete. Says which, and where to.
    pub fn keep_ignored_in_the_way(&self, Move { from, to }: &Move) -> Result<Option<String>> {
        let dir = self.dir()?;
        let mut changes = self.git().differences(from, to)?;
        // Beside a new path itself, a file may be where that needs a folder.
        let is_taken = |path: &Path| dir.join(path).exists() || path.ancestors().any(|at| dir.join(at).is_file());
        changes.retain(|change| (change.old.is_none() || change.is_submodule) && is_taken(&change.path));
        if changes.is_empty() {
            return Ok(None);
        }
        let mut files = self.files_to_keep()?;
        files.retain(|file| {
            changes.iter().any(|change| file.starts_with(&change.path) || change.path.starts_with(file))
        });
        self.keep(&files)?;
        Ok(self.remark_on_kept(&files))
    }

    pub(super) fn remark_on_kept(&self, files: &[PathBuf]) -> Option<String> {
        let files = text::some_of(files.iter().map(|path| path.display()));
        let folder = self.project.rescue_dir(self.task.id);
        (!files.is_empty()).then(|| format!("Files that git ignores are copied to {}: {files}", folder.display()))
    }

    /// What the agent or the user has written or changed, outside dependency, build and cache folders.
    pub(super) fn files_to_keep(&self) -> Result<Vec<PathBuf>> {
        let dir = self.dir()?;
        let mut files = self.ignored_by_hand()?;
        for submodule in self.cloned_submodules(dir)? {
            let inner = dir.join(&submodule);
            files.extend(Ignored::of(&self.git_in(&inner), &inner)?.files.iter().map(|path| submodule.join(path)));
        }
        if self.has_copies()? {
            let withheld = self.snapshot()?.withheld.into_iter().filter(|path| !is_in_generated_folder(dir, path));
            files.extend(self.without_own(withheld)?);
        }
        Ok(files.into_iter().collect())
    }

    /// An earlier copy stays, and a new version gets a number after its name.
    pub(super) fn keep(&self, files: &[PathBuf]) -> Result<()> {
        let folder = self.project.rescue_dir(self.task.id);
        let scratch = tempfile::tempdir_in(self.project.scratch())?;
        for path in files {
            let file = self.dir()?.join(path);
            let Some(place) = free_place(&folder, path, &file) else { continue };
            // No half of a file may pass for the whole.
            let draft = scratch.path().join("draft");
            worktree::copy(&file, &draft)?;
            if draft.symlink_metadata().is_ok() {
                fs::create_dir_all(place.parent().unwrap_or(&folder))?;
                fs::rename(draft, place)?;
            }
        }
        Ok(())
    }
}

/// `None` if this version of the file is kept already.
fn free_place(folder: &Path, path: &Path, file: &Path) -> Option<PathBuf> {
    let version = |file: &Path| fs::read_link(file).ok().or_else(|| os::stamp(file).map(PathBuf::from));
    let mut place = folder.to_owned();
    for (depth, name) in path.iter().enumerate() {
        let is_last = depth + 1 == path.iter().count();
        let numbered = (2..).map(|number| Path::new(name).with_added_extension(number.to_string()));
        let mut places = std::iter::once(name.into()).chain(numbered).map(|name: PathBuf| place.join(name));
        let fits = |place: &PathBuf| match place.symlink_metadata() {
            Ok(_) if is_last => version(place) == version(file),
            Ok(found) => found.is_dir(),
            Err(_) => true,
        };
        place = places.find(fits)?;
    }
    place.symlink_metadata().is_err().then_some(place)
}

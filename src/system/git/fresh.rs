//! Lets git tell what has changed in a new worktree without reading the files.
//!
//! Git compares times by the second, and so reads every file that is as new as the index, in every command. Straight
//! after a checkout that is thousands of them. Dated a moment earlier, they are read once, and an edit still shows.

use std::fs::File;
use std::num::NonZero;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::thread;

use anyhow::{Context, Result};
use rustix::fs::{AtFlags, Timespec, Timestamps, UTIME_OMIT, statat, utimensat};

use super::{Checkout, Git};

impl Git {
    /// For a checkout that has just been filled. It pays off once a command has run [`Git::saving_index`].
    pub fn backdate_files(&self) -> Result<()> {
        let second = Checkout::at(&self.dir).context("the worktree cannot be read")?.index().metadata()?.mtime();
        let just_before = Timestamps {
            last_access: Timespec { tv_sec: 0, tv_nsec: UTIME_OMIT },
            last_modification: Timespec { tv_sec: second - 1, tv_nsec: 999_999_999 },
        };
        let top = File::open(&self.dir)?;
        let backdate = |paths: &[PathBuf]| {
            for path in paths {
                if statat(&top, path, AtFlags::SYMLINK_NOFOLLOW).is_ok_and(|found| found.st_mtime >= second) {
                    // A file that keeps its time is only slower to compare.
                    let _ = utimensat(&top, path, &just_before, AtFlags::SYMLINK_NOFOLLOW);
                }
            }
        };

        let files = self.paths(["ls-files", "-z"])?;
        let share = files.len() / thread::available_parallelism().map_or(1, NonZero::get) + 1;
        thread::scope(|scope| {
            for paths in files.chunks(share) {
                scope.spawn(|| backdate(paths));
            }
        });
        Ok(())
    }

    /// Lets `git status` keep what it has read. That takes the index's lock, so nobody else may be at work there.
    pub fn saving_index(self) -> Git {
        self.with("GIT_OPTIONAL_LOCKS", "1")
    }
}

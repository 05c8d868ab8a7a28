//! Fills a new worktree, so that git can afterwards tell what has changed there without reading the files.
//!
//! Git compares times by the second, and so reads every file that is as new as the index, in every command. Straight
//! after a checkout that is thousands of them. Dated a moment earlier, they are read once, and an edit still shows.

use std::os::unix::fs::MetadataExt;

use anyhow::{Context, Result};
use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, UTIME_OMIT};

use super::{Checkout, Git};
use crate::pure::domain::CommitId;

impl Git {
    /// With a worker for each core.
    pub fn fill(&self, commit: &CommitId) -> Result<()> {
        self.run(["-c", "checkout.workers=0", "read-tree", "--reset", "-u", commit]).map(drop)
    }

    /// For a checkout that has just been filled, and that nothing else has written to.
    pub fn backdate_files(&self) -> Result<()> {
        let second = Checkout::at(&self.dir).context("the worktree cannot be read")?.index().metadata()?.mtime();
        let just_before = Timestamps {
            last_access: Timespec { tv_sec: 0, tv_nsec: UTIME_OMIT },
            last_modification: Timespec { tv_sec: second - 1, tv_nsec: 999_999_999 },
        };
        for entry in walkdir::WalkDir::new(&self.dir) {
            let entry = entry?;
            if entry.file_type().is_file() && entry.metadata()?.mtime() >= second {
                rustix::fs::utimensat(CWD, entry.path(), &just_before, AtFlags::empty())?;
            }
        }
        self.query(["update-index", "-q", "--refresh"]).map(drop)
    }
}

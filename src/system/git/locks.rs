//! Removes the ref locks that a killed git of ours has left, and no others.
//!
//! Git's locks name no owner. So before a command that locks refs, a note lists the locks that it may take and that
//! are not there yet. The note goes when git exits by itself. If it is still there, a lock on its list is taken for
//! ours once it is a second old and no command of the user's is at work in the repository.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::Repository;

/// A living git holds a ref's lock for much less than this.
const OLD: Duration = Duration::from_secs(1);
/// How long to wait for the user's git to finish. After that, the next job tries again.
const PATIENCE: Duration = Duration::from_secs(3);

/// The folder that holds the notes.
#[derive(Clone)]
pub struct Notes(pub PathBuf);

/// Of a command that is running.
pub(super) struct Note(PathBuf);

impl Notes {
    /// `locks` are paths from the repository's shared part, so they outlast a move.
    pub(super) fn write(&self, repository: &Repository, locks: &[PathBuf]) -> io::Result<Note> {
        let absent = locks.iter().filter(|lock| !repository.git_dir.join(lock).exists());
        let mut file = tempfile::Builder::new().prefix("").suffix(".running").tempfile_in(&self.0)?;
        file.write_all(&super::list(absent))?;
        Ok(Note(file.keep()?.1))
    }

    /// For a daemon that is starting: no command of the last one is running any more.
    pub fn mark_all_dead(&self) -> io::Result<()> {
        for note in self.with_extension("running") {
            Note(note).mark_dead()?;
        }
        Ok(())
    }

    pub fn clear_dead(&self, repository: &Repository) -> io::Result<()> {
        for note in self.with_extension("dead") {
            // Another job may be clearing the same note.
            let Ok(listed) = fs::read(&note) else { continue };
            let locks: Vec<_> =
                super::entries(&listed).map(|lock| repository.git_dir.join(super::path(lock))).collect();
            if remove_when_abandoned(&locks, || repository.has_ref_writer())? {
                remove(&note)?;
            }
        }
        Ok(())
    }

    fn with_extension(&self, extension: &str) -> Vec<PathBuf> {
        let notes = fs::read_dir(&self.0).into_iter().flatten().flatten().map(|entry| entry.path());
        notes.filter(|note| note.extension().is_some_and(|found| found == extension)).collect()
    }
}

impl Note {
    pub(super) fn discard(self) -> io::Result<()> {
        remove(&self.0)
    }

    pub(super) fn mark_dead(self) -> io::Result<()> {
        fs::rename(&self.0, self.0.with_extension("dead"))
    }
}

/// Says whether the locks are gone.
pub fn remove_when_abandoned(locks: &[PathBuf], is_in_use: impl Fn() -> bool) -> io::Result<bool> {
    let deadline = Instant::now() + PATIENCE;
    let mut left = locks.to_vec();
    loop {
        // One that has gone was not abandoned, and whatever takes its place is not ours.
        left.retain(|lock| lock.exists());
        if left.is_empty() {
            return Ok(true);
        }
        if left.iter().all(|lock| is_old(lock)) && !is_in_use() {
            for lock in &left {
                remove(lock)?;
            }
            return Ok(true);
        }
        if Instant::now() > deadline {
            return Ok(false);
        }
        std::thread::sleep(Duration::from_millis(10));
    }
}

pub fn is_old(lock: &Path) -> bool {
    let age = fs::symlink_metadata(lock).and_then(|found| found.modified()).map(|time| time.elapsed());
    matches!(age, Ok(Ok(age)) if age >= OLD)
}

/// Removes a file that may not be there.
pub fn remove(file: &Path) -> io::Result<()> {
    match fs::remove_file(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        removed => removed,
    }
}

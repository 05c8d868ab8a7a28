//! Removes the ref locks that a killed git of ours has left, and no others.
//!
//! Git's locks name no owner. So before a command that locks refs, a note lists the locks that it may take, and which
//! of them somebody else holds already. The note goes when git exits by itself. If it is still there, a new lock on its
//! list is taken for ours once it is a second old and no command of the user's is at work in the repository.

use std::collections::HashMap;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::Repository;
use crate::system::os;

/// A living git holds a ref's lock for much less than this.
const OLD: Duration = Duration::from_secs(1);
/// How long to wait for the user's git to finish. After that, the next job tries again.
const PATIENCE: Duration = Duration::from_secs(3);

/// The folder that holds the notes.
#[derive(Clone)]
pub struct Notes(pub PathBuf);

/// Of a command that is running.
pub struct Note(PathBuf);

/// Its paths are from the repository's shared part, so they outlast a move.
#[derive(Default, Serialize, Deserialize)]
struct Listed {
    /// Each is a lock, or a folder that stands for all the locks in it.
    places: Vec<PathBuf>,
    /// The stamps of the locks that were there before the command.
    others: HashMap<PathBuf, String>,
}

impl Listed {
    fn present(&self, git_dir: &Path) -> Vec<PathBuf> {
        let locks_at = |place: PathBuf| if place.is_dir() { under(&place) } else { vec![place] };
        let locks = self.places.iter().flat_map(|place| locks_at(git_dir.join(place)));
        locks.filter(|lock| lock.exists()).filter_map(|lock| Some(lock.strip_prefix(git_dir).ok()?.into())).collect()
    }

    fn left_by_the_command(&self, git_dir: &Path) -> Vec<PathBuf> {
        let is_new = |lock: &PathBuf| self.others.get(lock) != os::stamp(&git_dir.join(lock)).as_ref();
        self.present(git_dir).into_iter().filter(is_new).map(|lock| git_dir.join(lock)).collect()
    }
}

impl Notes {
    /// For a command that changes these refs, loose or in a table, and may lock the `further` places too.
    pub fn write(&self, repository: &Repository, refs: &[&str], further: Vec<PathBuf>) -> io::Result<Note> {
        let loose = refs.iter().map(|name| format!("{name}.lock").into());
        let places = loose.chain(["reftable".into()]).chain(further).collect();
        let mut listed = Listed { places, ..Listed::default() };
        let stamped = |lock: PathBuf| os::stamp(&repository.git_dir.join(&lock)).map(|stamp| (lock, stamp));
        listed.others = listed.present(&repository.git_dir).into_iter().filter_map(stamped).collect();

        let file = tempfile::Builder::new().prefix("").suffix(".running").tempfile_in(&self.0)?;
        fs::write(&file, serde_json::to_vec(&listed)?)?;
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
            let Ok(bytes) = fs::read(&note) else { continue };
            // One that is half written is of a command that never began.
            let listed: Listed = serde_json::from_slice(&bytes).unwrap_or_default();
            let locks = listed.left_by_the_command(&repository.git_dir);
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
    pub fn discard(self) -> io::Result<()> {
        remove(&self.0)
    }

    pub fn mark_dead(self) -> io::Result<()> {
        fs::rename(&self.0, self.0.with_extension("dead"))
    }
}

/// The locks in a part of a repository, without those of its submodules.
pub fn under(folder: &Path) -> Vec<PathBuf> {
    let entries = walkdir::WalkDir::new(folder).into_iter().filter_entry(|entry| entry.file_name() != "modules");
    let paths = entries.flatten().map(walkdir::DirEntry::into_path);
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "lock")).collect()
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

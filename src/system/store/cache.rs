//! What spares a long history from being read at each start, and from staying in memory.
//!
//! A folder beside the journal has the state as of some event, and an archive with its finished tasks and asks. Neither
//! has a format that lasts, so only the build that wrote them reads them. Without them the journal is folded again.

use std::fs::{self, File};
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::pure::domain::{Archive, State};
use crate::system::os;

const STATE: &str = "state";

pub struct Cache {
    dir: PathBuf,
    archive_name: PathBuf,
    /// Only appended to, and only by the daemon.
    archive: File,
}

/// It comes before the state, which another build could misread.
#[derive(Serialize, Deserialize)]
struct Label {
    build: String,
    /// When the state's last event happened, which tells its journal from one that has replaced it.
    last_event_at: i64,
    archive_name: PathBuf,
    archive_length: u64,
}

pub struct Loaded {
    pub cache: Arc<Cache>,
    pub state: State,
}

impl Cache {
    /// In the place of any other. Whoever has that open can still read it.
    pub fn create(journal: &Path) -> Result<Arc<Cache>> {
        let dir = dir_of(journal);
        if dir.exists() {
            fs::remove_dir_all(&dir)?;
        }
        fs::create_dir(&dir)?;
        let (archive, path) = tempfile::Builder::new().prefix("archive-").append(true).tempfile_in(&dir)?.keep()?;
        Ok(Arc::new(Cache { archive_name: path.strip_prefix(&dir)?.into(), archive, dir }))
    }

    /// `time_of` looks an event up in the journal.
    pub fn load(journal: &Path, time_of: impl Fn(u64) -> Result<i64>) -> Result<Loaded> {
        let dir = dir_of(journal);
        let text = fs::read_to_string(dir.join(STATE))?;
        let (label, state) = text.split_once('\n').unwrap_or_default();
        let label: Label = serde_json::from_str(label)?;
        ensure!(label.build == build()?, "another build wrote it");
        let mut state: State = serde_json::from_str(state)?;
        ensure!(time_of(state.events)? == label.last_event_at, "it is of another journal");

        let archive = File::options().read(true).append(true).open(dir.join(&label.archive_name))?;
        ensure!(archive.metadata()?.len() >= label.archive_length, "its archive is cut short");
        let cache = Arc::new(Cache { dir, archive_name: label.archive_name, archive });
        state.read_from(&cache);
        Ok(Loaded { cache, state })
    }

    /// The state must have been archived here, if at all.
    pub fn save(&self, state: &State, last_event_at: i64) -> Result<()> {
        self.archive.sync_data()?;
        let archive_length = self.archive.metadata()?.len();
        let label = Label { build: build()?, last_event_at, archive_name: self.archive_name.clone(), archive_length };
        let mut draft = tempfile::NamedTempFile::new_in(&self.dir)?;
        draft.write_all(format!("{}\n{}", serde_json::to_string(&label)?, serde_json::to_string(state)?).as_bytes())?;
        draft.persist(self.dir.join(STATE))?;
        Ok(())
    }

    fn append(&self, entry: &impl Serialize) -> Result<Range<u64>> {
        let start = self.archive.metadata()?.len();
        let bytes = serde_json::to_string(entry)?.into_bytes();
        (&self.archive).write_all(&bytes)?;
        Ok(start..start + bytes.len() as u64)
    }

    fn read<T: DeserializeOwned>(&self, place: Range<u64>) -> Result<T> {
        let mut bytes = vec![0; (place.end - place.start) as usize];
        self.archive.read_exact_at(&mut bytes, place.start)?;
        Ok(serde_json::from_str(str::from_utf8(&bytes)?)?)
    }
}

impl<T: Serialize + DeserializeOwned> Archive<T> for Cache {
    fn put(&self, entry: &T) -> Option<Range<u64>> {
        self.append(entry).ok()
    }

    /// The state is of no use without the entry, but the journal has it: the next start folds that again.
    fn get(&self, place: Range<u64>) -> T {
        self.read(place).unwrap_or_else(|error| {
            let _ = fs::remove_file(self.dir.join(STATE));
            panic!("{} is damaged ({error}); it will be made again from the journal", self.dir.display())
        })
    }
}

fn dir_of(journal: &Path) -> PathBuf {
    journal.with_file_name("cache")
}

fn build() -> io::Result<String> {
    let program = fs::metadata(os::itself())?;
    Ok(format!("{} {}.{}", program.len(), program.mtime(), program.mtime_nsec()))
}

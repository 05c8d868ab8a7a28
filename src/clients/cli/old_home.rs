//! Moves the one folder that the first release kept on macOS to the usual two, once nothing in it is unfinished.

use std::fs::{self, File};
use std::path::Path;

use anyhow::{Context, Result};

use super::print;
use crate::system::project::{Home, MOVED_FROM};
use crate::system::store::Journal;
use crate::system::workspace;

/// Of what is in the folder, these are state. The rest are the user's settings, and files that those name.
const STATE: [&str; 3] = ["projects", "news", "ports"];

/// Until it can, the old folder stays in use.
pub fn move_if_at_rest() -> Result<()> {
    let old = Home::current()?;
    if Home::chosen().is_some() || Some(&old.state_dir) != Home::of_first_release().as_ref() {
        return Ok(());
    }
    let new = Home::usual()?;
    if new.state_dir.exists() {
        return Ok(());
    }
    let is_setting =
        |entry: &walkdir::DirEntry| entry.depth() != 1 || !STATE.iter().any(|name| entry.file_name() == *name);
    let entries = walkdir::WalkDir::new(&old.state_dir).into_iter().filter_entry(is_setting).flatten();
    let settings: Vec<_> = entries.filter(|entry| !entry.file_type().is_dir()).map(|entry| entry.into_path()).collect();
    let place = |file: &Path| new.config_dir.join(file.strip_prefix(&old.state_dir).unwrap_or(file));
    if settings.iter().any(|file| place(file).exists() && fs::read(place(file)).ok() != fs::read(file).ok()) {
        return Ok(());
    }

    // They are held until the move is over, so that no daemon starts meanwhile.
    let mut locks = Vec::new();
    for folder in old.state_folders() {
        let lock = File::options().create(true).append(true).open(folder.join("locks/daemon")).ok();
        let journal = folder.join("journal.db");
        let has_daemon = lock.as_ref().is_some_and(|lock| lock.try_lock().is_err());
        if has_daemon || (journal.exists() && Journal::state(&journal).map_or(true, |state| state.is_awake())) {
            return Ok(());
        }
        locks.push(lock);
    }

    let move_all = || {
        for file in &settings {
            workspace::copy(file, &place(file))?;
        }
        for folder in old.state_folders() {
            fs::write(folder.join(MOVED_FROM), folder.to_string_lossy().as_bytes())?;
        }
        fs::create_dir_all(new.state_dir.parent().unwrap_or(&new.state_dir))?;
        fs::rename(&old.state_dir, &new.state_dir)
    };
    move_all().with_context(|| format!("cannot move {}", old.state_dir.display()))?;
    let (config, state) = (new.config_dir.display(), new.state_dir.display());
    print::remark(format!("bgsup's settings have moved to {config}, and its history to {state}."));
    Ok(())
}

//! `bgsup sync`: serves agents that share only a folder. It takes in their `outbox`, then writes the `record`.

mod outbox;
mod record;

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use outbox::Outbox;

use crate::pure::domain::Job;
use crate::pure::view::TaskView;
use crate::system::config;
use crate::system::project::Project;
use crate::system::wire::{Client, Role};

/// Returns a line for each file that it took in.
pub fn sync(project: &Project, dir: &Path) -> Result<Vec<String>> {
    let settings = config::load(project)?;
    let mut client = Client::connect(project, &Role::Operator)?;
    let lock = fs::File::create(project.lock("sync"))?;
    lock.lock()?;

    fs::create_dir_all(dir).with_context(|| format!("cannot create {}", dir.display()))?;
    let folder = Folder(dir.into());
    let prompts = config::prompts(project, config::prompt_overrides(project)?)?;
    folder.write("PROTOCOL.md", &prompts.folder(&project.name())?)?;

    let outside: Vec<_> =
        settings.agents.iter().filter(|(_, agent)| agent.is_outside()).map(|(name, _)| &**name).collect();
    let mut outboxes = outside.iter().map(|agent| Outbox::open(project, &folder, agent)).collect::<Result<Vec<_>>>()?;
    let mut taken = Vec::new();
    for outbox in &mut outboxes {
        taken.extend(outbox.take_in()?);
    }

    // What was handed in is checked first, so that the folder shows where that left it.
    let is_in_hand = |task: &TaskView| {
        outside.contains(&&*task.agent)
            && matches!(task.job, Some(Job::Checkpoint | Job::Inspect | Job::Land | Job::Tidy))
    };
    client.until(None, |listing| {
        let is_busy = !listing.is_frozen && listing.items.iter().any(is_in_hand);
        taken.is_empty() || !is_busy
    })?;

    for outbox in &mut outboxes {
        outbox.collect()?;
    }
    let claimable = outboxes.iter_mut().map(Outbox::status).collect::<Result<Vec<_>>>()?.concat();
    record::write(&mut client, &folder, project, &settings, &claimable)?;
    Ok(taken)
}

/// The shared folder. Others write to it too, so no link in it is followed.
struct Folder(PathBuf);

impl Folder {
    fn subfolder(&self, path: impl AsRef<Path>) -> Result<PathBuf> {
        let mut dir = self.0.clone();
        for part in path.as_ref() {
            dir.push(part);
            let _ = fs::create_dir(&dir);
            ensure!(
                dir.symlink_metadata().is_ok_and(|found| found.is_dir()),
                "{} cannot be made a folder",
                dir.display()
            );
        }
        Ok(dir)
    }

    /// Replaces a file in one step, and only if its content would change.
    fn write(&self, path: &str, content: &str) -> Result<()> {
        let dir = self.subfolder(Path::new(path).parent().unwrap_or(Path::new("")))?;
        let content = format!("{}\n", content.trim_end());
        let file = self.0.join(path);
        let is_unchanged = file.symlink_metadata().is_ok_and(|found| found.is_file())
            && fs::read(&file).is_ok_and(|old| old == content.as_bytes());
        if is_unchanged {
            return Ok(());
        }

        let write = || {
            let mut new = tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o666)).tempfile_in(dir)?;
            new.write_all(content.as_bytes())?;
            anyhow::Ok(new.persist(&file).map(drop)?)
        };
        write().with_context(|| format!("cannot write {}", file.display()))
    }

    /// The names of the regular files in a subfolder, sorted.
    fn files(&self, path: &str) -> Result<Vec<String>> {
        let files = fs::read_dir(self.subfolder(path)?)?
            .flatten()
            .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_file()));
        let mut names: Vec<_> = files.filter_map(|entry| entry.file_name().into_string().ok()).collect();
        names.sort();
        Ok(names)
    }
}

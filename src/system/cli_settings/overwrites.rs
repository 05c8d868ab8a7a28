//! Tells the user's settings from what agents that work in place have written over them.
//!
//! Each such turn is watched: all settings are noted before and after it. Those notes stay until `bgsup trust`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::files::{self, Files};
use super::layout::LAYOUTS;
use crate::pure::domain::TaskId;
use crate::system::project::Project;

pub struct Overwrites<'a>(pub &'a Project);

/// One turn in the user's own directory.
#[derive(Serialize, Deserialize)]
struct Watch {
    task: TaskId,
    began: Timestamp,
    top: PathBuf,
    subfolder: PathBuf,
    before: ByCli,
    /// `None` while the turn may still write.
    after: Option<ByCli>,
}

type ByCli = BTreeMap<String, Files>;

impl Watch {
    fn present(&self) -> ByCli {
        LAYOUTS.iter().map(|layout| (layout.cli.into(), files::read(layout, &self.top, &self.subfolder))).collect()
    }
}

impl Overwrites<'_> {
    /// Before a turn that may write in `folder`.
    pub fn watch(&self, task: TaskId, folder: &Path) -> Result<()> {
        let (top, subfolder) = files::from_top(folder);
        let watch = Watch { task, began: Timestamp::now(), top, subfolder, before: ByCli::new(), after: None };
        self.save(&Watch { before: watch.present(), ..watch })
    }

    /// Ends the watch of each task whose turn is over.
    pub fn settle(&self, is_over: impl Fn(TaskId) -> bool) -> Result<()> {
        for watch in self.watches().into_iter().filter(|watch| watch.after.is_none() && is_over(watch.task)) {
            match watch.present() {
                after if after == watch.before => self.remove(&watch),
                after => self.save(&Watch { after: Some(after), ..watch })?,
            }
        }
        Ok(())
    }

    /// Makes the settings under `top` the user's own as they are now. A turn that still runs is watched from here on.
    pub fn adopt(&self, top: &Path) -> Result<()> {
        for watch in self.watches().into_iter().filter(|watch| watch.top == top) {
            match watch.after {
                Some(_) => self.remove(&watch),
                None => self.save(&Watch { before: watch.present(), ..watch })?,
            }
        }
        Ok(())
    }

    /// The `settings` of one CLI under `top`, with each file that is as an agent left it put back to what it was.
    pub fn undone(&self, cli: &str, top: &Path, mut settings: Files) -> Files {
        for mut watch in self.watches().into_iter().rev().filter(|watch| watch.top == top) {
            let mut after = watch.after.take().unwrap_or_else(|| watch.present());
            let [before, after] = [&mut watch.before, &mut after].map(|all| all.remove(cli).unwrap_or_default());
            for path in before.keys().chain(after.keys()) {
                if settings.get(path) == after.get(path) {
                    settings.remove(path);
                    settings.extend(before.get(path).map(|content| (path.clone(), content.clone())));
                }
            }
        }
        settings
    }

    /// From the oldest on.
    fn watches(&self) -> Vec<Watch> {
        let files = fs::read_dir(self.folder()).into_iter().flatten().flatten();
        let mut watches: Vec<Watch> =
            files.filter_map(|file| serde_json::from_slice(&fs::read(file.path()).ok()?).ok()).collect();
        watches.sort_by_key(|watch| watch.began);
        watches
    }

    fn save(&self, watch: &Watch) -> Result<()> {
        fs::create_dir_all(self.folder())?;
        fs::create_dir_all(self.0.scratch())?;
        let draft = tempfile::NamedTempFile::new_in(self.0.scratch())?;
        fs::write(&draft, serde_json::to_vec(watch)?)?;
        draft.persist(self.file(watch))?;
        Ok(())
    }

    /// Another task's turn may have done so already.
    fn remove(&self, watch: &Watch) {
        let _ = fs::remove_file(self.file(watch));
    }

    fn file(&self, watch: &Watch) -> PathBuf {
        self.folder().join(format!("{}-{}", watch.task, watch.began.as_nanosecond()))
    }

    fn folder(&self) -> PathBuf {
        self.0.state.join("overwritten-agent-settings")
    }
}

//! Finds a directory's repository, and that repository's state folder even after it has been moved.
//!
//! A folder is named after the path where its repository was first seen. The repository keeps that name in a file, and
//! the folder keeps the repository's last known place. A copy has the same file, but finds the original still there.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::{Project, short_hash};
use crate::system::git::{Checkout, Git, Refusal, Repository};

const MARK_FILE: &str = "bgsup-project";
const LOCATION_FILE: &str = "location.json";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Location {
    pub root: PathBuf,
    /// `None` outside a repository.
    pub git_dir: Option<PathBuf>,
}

impl Location {
    pub fn of(dir: &Path) -> Result<Location> {
        let places = Git::at(dir).run(["rev-parse", "--path-format=absolute", "--git-common-dir", "--show-toplevel"]);
        let Some((common, top)) = places.as_ref().ok().and_then(|places| places.split_once('\n')) else {
            // Tasks that are under way must stay in reach while git refuses their repository.
            let is_refused = places.is_err_and(|error| !is_outside_checkout(&error));
            // Git passes over a repository whose HEAD is damaged as if there were none.
            let is_damaged = |root: &Path| Git::at(root).run(["rev-parse", "--git-dir"]).is_err();
            let nearest = dir.ancestors().find(|root| root.join(".git/objects").is_dir());
            let root = nearest.filter(|root| is_refused || *root == dir || is_damaged(root));
            return Ok(Location { root: root.unwrap_or(dir).into(), git_dir: root.map(|root| root.join(".git")) });
        };

        let git_dir = fs::canonicalize(common)?;
        let inside = Git::at(&git_dir);
        let is_in_main_checkout = Checkout::at(Path::new(top)).is_some_and(|checkout| checkout.git_dir == git_dir);
        let root = match git_dir.parent() {
            _ if is_in_main_checkout => top.into(),
            Some(parent) if git_dir.ends_with(".git") => parent.into(),
            // A bare repository has no main checkout, and none of its worktrees may pass for one.
            _ if inside.query(["config", "--bool", "core.bare"])?.as_deref() == Some("true") => git_dir.clone(),
            _ => match inside.query(["config", "core.worktree"])? {
                Some(checkout) => fs::canonicalize(git_dir.join(checkout)).unwrap_or_else(|_| top.into()),
                None => top.into(),
            },
        };
        Ok(Location { root, git_dir: Some(git_dir) })
    }

    /// Whether `root` is only a linked worktree that stands in for the main checkout.
    pub fn lacks_main_checkout(&self) -> bool {
        let repository = |git_dir| Repository { root: self.root.clone(), git_dir };
        self.git_dir.clone().map(repository).is_some_and(|repository| repository.lacks_main_checkout())
    }

    /// With the main checkout that the state folder knows, if git could not tell it.
    pub(super) fn completed_from(self, folder: &Path) -> Location {
        if !self.lacks_main_checkout() {
            return self;
        }
        let recorded = Location::recorded_in(folder);
        recorded.filter(|known| known.git_dir == self.git_dir && !known.lacks_main_checkout()).unwrap_or(self)
    }

    /// The folder for this place among `projects`.
    pub fn state_in(&self, projects: &Path) -> PathBuf {
        let marked = self.mark().map(|name| projects.join(name));
        if let Some(folder) = marked
            && folder.is_dir()
            && !self.belongs_to_another(&folder)
        {
            return folder;
        }

        let identity = self.git_dir.clone().unwrap_or_else(|| self.root.join(".git"));
        let name =
            crate::pure::text::slug(&identity.parent().and_then(Path::file_name).unwrap_or_default().to_string_lossy());
        let first = format!("{name}-{}", short_hash(&identity));
        // A repository that has moved away keeps the folder that is named after this path.
        let later = (2..).map(|number| format!("{first}-{number}"));
        let mut folders = std::iter::once(first.clone()).chain(later).map(|name| projects.join(name));
        folders.find(|folder| !self.belongs_to_another(folder)).expect("the names never end")
    }

    fn mark(&self) -> Option<String> {
        let name = fs::read_to_string(self.git_dir.as_ref()?.join(MARK_FILE)).ok()?.trim().to_owned();
        let is_plain = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        is_plain.then_some(name)
    }

    fn belongs_to_another(&self, folder: &Path) -> bool {
        Location::recorded_in(folder).is_some_and(|other| {
            other.git_dir != self.git_dir && other.mark().is_some_and(|name| folder.ends_with(name))
        })
    }

    pub fn record_in(&self, folder: &Path) -> Result<()> {
        let mut draft = tempfile::NamedTempFile::new_in(folder)?;
        serde_json::to_writer(&mut draft, self)?;
        draft.persist(folder.join(LOCATION_FILE))?;
        Ok(())
    }

    fn recorded_in(folder: &Path) -> Option<Location> {
        serde_json::from_slice(&fs::read(folder.join(LOCATION_FILE)).ok()?).ok()
    }
}

/// Whether git failed only because there is no checkout here.
pub fn is_outside_checkout(error: &anyhow::Error) -> bool {
    let phrases = ["not a git repository (or any", "must be run in a work tree"];
    error.downcast_ref().is_some_and(|Refusal(words)| phrases.iter().any(|phrase| words.contains(phrase)))
}

impl Project {
    pub fn location(&self) -> Location {
        Location { root: self.root.clone(), git_dir: self.git_dir.clone() }
    }

    /// Where the repository was when a daemon last looked.
    pub fn last_location(&self) -> Option<Location> {
        Location::recorded_in(&self.state)
    }

    /// Ties the state folder and the repository to each other.
    pub fn record_location(&self) -> Result<()> {
        let location = self.location();
        let name = self.state.file_name().unwrap_or_default().to_string_lossy();
        if self.last_location().as_ref() != Some(&location) {
            location.record_in(&self.state)?;
        }
        if let Some(git_dir) = &self.git_dir
            && location.mark().as_deref() != Some(&name)
        {
            fs::write(git_dir.join(MARK_FILE), format!("{name}\n")).context("cannot mark the repository")?;
        }
        Ok(())
    }
}

//! Lists this machine's projects from their state folders, without asking any daemon.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::pure::text;
use crate::system::project::{Home, Location, Project};
use crate::system::store::{Journal, Summary};
use crate::system::wire::Socket;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    /// Its folder's, with as many of the parents' as tell it from the others.
    pub name: String,
    pub project: Project,
    pub standing: Standing,
    /// Its folder is not there.
    pub is_gone: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Standing {
    /// Its daemon is to be asked, and started if need be.
    Awake,
    /// Nothing happens in it, so its journal says all.
    Resting {
        is_held: bool,
    },
    Broken(String),
}

impl Entry {
    /// A name that a newer project has made too short, or one that is longer than it has to be, is still understood.
    pub fn answers_to(&self, name: &str) -> bool {
        self.name == name || self.project.root.ends_with(name)
    }
}

/// Those that have had a task.
pub fn list(home: &Home) -> Vec<Entry> {
    let mut entries: Vec<_> = home.state_folders().into_iter().filter_map(|state| entry(home, state)).collect();
    let roots: Vec<_> = entries.iter().map(|entry| entry.project.root.clone()).collect();
    for (index, entry) in entries.iter_mut().enumerate() {
        let others = || roots.iter().enumerate().filter(|(other, _)| *other != index).map(|(_, root)| &**root);
        // Two states have one root after a repository was deleted and made again.
        let folder = || entry.project.state.file_name().unwrap_or_default().to_string_lossy().into_owned();
        entry.name = text::name(&shortest_name(&entry.project.root, others).unwrap_or_else(folder));
    }
    entries.sort_by(|a, b| a.name.cmp(&b.name));
    entries
}

fn shortest_name<'a, Roots: Iterator<Item = &'a Path>>(root: &Path, others: impl Fn() -> Roots) -> Option<String> {
    let parts: Vec<_> = root.iter().collect();
    let mut endings = (0..parts.len()).rev().map(|first| parts[first..].iter().collect::<PathBuf>());
    endings.find(|ending| !others().any(|other| other.ends_with(ending))).map(|name| name.display().to_string())
}

fn entry(home: &Home, state: PathBuf) -> Option<Entry> {
    // Until its place is known, it goes by the name of its state.
    let mut project = Project { root: state.clone(), git_dir: None, state, config_dir: home.config_dir.clone() };
    if !project.journal().exists() {
        return None;
    }
    let summary = summary(&project);
    if summary.as_ref().is_ok_and(|summary| !summary.has_tasks) {
        return None;
    }

    let location = match project.last_location() {
        Some(location) => Ok(location),
        None => locate_by_tasks(home, &project),
    };
    if let Ok(Location { root, git_dir }) = location.as_ref().cloned() {
        project = Project { root, git_dir, ..project };
    }
    let is_gone = !project.git_dir.as_ref().unwrap_or(&project.root).exists();
    if is_gone && project.forgotten().exists() {
        return None;
    }

    let is_reachable = || !is_gone || project.has_daemon_here();
    let standing = match location.and(summary) {
        Err(error) => Standing::Broken(format!("{error:#}")),
        Ok(summary) if summary.is_awake && is_reachable() => Standing::Awake,
        Ok(summary) => Standing::Resting { is_held: summary.is_held },
    };
    Some(Entry { name: String::new(), project, standing, is_gone })
}

fn summary(project: &Project) -> Result<Summary> {
    project.refuse_other_host()?;
    Summary::load(project)?.map_or_else(|| Summary::make(project), Ok)
}

/// The first release did not record where a project is, but its tasks say where they were queued.
fn locate_by_tasks(home: &Home, project: &Project) -> Result<Location> {
    let state = Journal::state(&project.journal())?;
    let mut dirs: Vec<_> = state.tasks().rev().map(|task| task.spec.place.dir.clone()).collect();
    dirs.dedup();
    let mut found = dirs.iter().filter_map(|dir| Location::of(dir).ok());
    if let Some(location) = found.find(|location| location.state_in(&home.projects()) == project.state) {
        // Without the note, the next listing only takes longer.
        let _ = location.record_in(&project.state);
        return Ok(location);
    }
    let root = dirs.last().context("it has no task")?.to_path_buf();
    Ok(Location { git_dir: Some(root.join(".git")), root })
}

/// Takes a project whose folder is gone off the list. Its state stays, since a worktree there may have work in it.
pub fn forget(entry: &Entry) -> Result<()> {
    let Entry { name, project, is_gone, .. } = entry;
    ensure!(
        *is_gone,
        "{name} is still at {}; only a project whose folder is gone is forgotten",
        project.root.display()
    );
    if let Some(daemon) = Socket::existing(project)? {
        daemon.stop()?;
    }
    fs::write(project.forgotten(), "")?;
    Ok(project.announce()?)
}

#[test]
fn parent_folders_are_added_only_where_names_clash() {
    let roots = ["/work/shop", "/play/shop", "/work/blog", "/old/work/shop", "/twice", "/twice"].map(Path::new);
    let name = |index: usize| shortest_name(roots[index], || roots[..index].iter().chain(&roots[index + 1..]).copied());
    let names = [0, 1, 2, 3, 4].map(name);
    let expected = [Some("/work/shop"), Some("play/shop"), Some("blog"), Some("old/work/shop"), None];
    assert_eq!(names.each_ref().map(Option::as_deref), expected);
}

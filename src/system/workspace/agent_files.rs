//! Makes the project's instructions and rules for agents hold in a task's directory as they do in the user's checkout.

use std::path::{Path, PathBuf};

use anyhow::Result;
use indexmap::IndexSet;

use super::ignored::is_generated;
use super::lists::List;
use super::{TaskContext, worktree};
use crate::pure::domain::{Permissions, TaskId};
use crate::system::cli_settings::{CliSettings, Original, Overwrites, Ruling, imports, is_agent_file};
use crate::system::config::Source;
use crate::system::{git, os};

impl TaskContext {
    /// Brings a worktree's copies of the agent files that git does not track up to date. What the agent has written
    /// over one is kept.
    pub fn copy_agent_files(&self) -> Result<()> {
        let host = self.host();
        let (checkout, dir) = (host.source_checkout(), host.dir()?);
        if host.task.worktree().is_none() {
            return Ok(());
        }
        let mut files = host.untracked_agent_files(checkout)?;
        let stamp = |file: PathBuf| os::stamp(&file.canonicalize().ok()?);
        // A link that the agent has made must not lead the copy somewhere else.
        let is_behind_link = |path: &Path| path.ancestors().skip(1).any(|folder| dir.join(folder).is_symlink());
        files.retain(|path| stamp(checkout.join(path)) != os::stamp(&dir.join(path)) && !is_behind_link(path));
        if files.is_empty() {
            return Ok(());
        }
        let tracked = host.git().paths(["ls-tree", "-rz", "--name-only", "--full-tree", &host.worktree()?.base])?;
        let tracked = List::from_iter(tracked);
        files.retain(|path| !tracked.contains(path) && !dir.join(path).is_dir());

        let present = files.iter().filter(|path| dir.join(path).symlink_metadata().is_ok()).cloned();
        host.keep(&Vec::from_iter(host.without_own(present)?))?;
        // Listed first, so that no crash leaves one to be taken for work.
        host.note_copies(files.clone())?;
        for path in &files {
            worktree::copy(&checkout.join(path).canonicalize()?, &dir.join(path))?;
        }
        host.note_brought(files)
    }

    /// Only folders that have tracked files are searched, so a large ignored one costs nothing.
    fn untracked_agent_files(&self, checkout: &Path) -> Result<Vec<PathBuf>> {
        if git::Checkout::at(checkout).is_none() {
            return Ok(Vec::new());
        }
        let untracked = self.git_in(checkout).paths(["ls-files", "-z", "--others", "--directory"])?;
        let mut files = Vec::new();
        for place in untracked.iter().filter(|place| is_agent_file(place)) {
            let entries = walkdir::WalkDir::new(checkout.join(place)).follow_links(true).into_iter();
            // Claude keeps its own worktrees among its settings, and OpenCode its packages.
            let is_foreign = |path: &Path| path.join(".git").exists() || (path.is_dir() && is_generated(path));
            let entries = entries.filter_entry(|entry| !is_foreign(entry.path())).flatten();
            let found = entries.filter(|entry| entry.file_type().is_file());
            files.extend(found.filter_map(|file| Some(file.path().strip_prefix(checkout).ok()?.to_owned())));
        }
        let is_untracked = |path: &Path| untracked.iter().any(|place| path.starts_with(place));
        Ok(with_imports(&os::resolve(checkout), files, is_untracked))
    }

    /// `None` where the CLI is not known, or the task's directory is on another machine.
    pub fn cli_settings(&self) -> Option<CliSettings<'_>> {
        let workspace = self.task.workspace.as_ref().filter(|workspace| workspace.is_local())?;
        let start = if self.worktree_dir().is_some() { self.source_checkout() } else { &workspace.dir };
        CliSettings::of(self.state.agent_of(&self.task), &self.project, &self.environment, start)
    }

    /// Tells whether the user's settings keep the task's CLI from reading a file, whose links have been followed.
    pub fn read_denials(&self) -> impl Fn(&Path) -> bool + use<> {
        let denials = self.cli_settings().map(|settings| {
            let top = os::resolve(self.worktree_dir().unwrap_or(settings.checkout()));
            (settings.read_denials(&top), top)
        });
        move |file| denials.as_ref().is_some_and(|(denials, top)| denials.cover(file.strip_prefix(top).unwrap_or(file)))
    }

    fn worktree_dir(&self) -> Option<&Path> {
        self.state.host(&self.task).worktree().and(self.dir().ok())
    }

    /// Decides which of the project's settings hold for the CLI in the next turn.
    pub fn rule_on_settings(&self) -> Result<Ruling> {
        self.stop_watching_settings()?;
        let Some(settings) = self.cli_settings() else { return Ok(Ruling::default()) };
        // A repository cannot bring a file that git does not track, so such a file is the user's own.
        let own = if settings.exist() { self.untracked_agent_files(settings.checkout())? } else { Vec::new() };
        Ok(settings.rule_on(&own, self.worktree_dir().unwrap_or(settings.checkout())))
    }

    /// The settings files that the task's CLI will rewrite just by reading them.
    pub fn settings_to_restore(&self) -> Vec<Original> {
        let Some(settings) = self.cli_settings() else { return Vec::new() };
        settings.without_schema(self.worktree_dir().unwrap_or(settings.checkout()))
    }

    /// Before a turn. In place, an agent of any kind could write the settings of a later turn's CLI.
    pub fn watch_settings(&self) -> Result<()> {
        let workspace = self.workspace()?;
        let is_in_place = workspace.is_local() && self.worktree_dir().is_none();
        if is_in_place && self.task.permissions() != Permissions::ReadOnly {
            Overwrites(&self.project).watch(self.task.id, &workspace.dir)?;
        }
        Ok(())
    }

    /// Between the task's turns. It also ends any watch that a crash has left of a finished task.
    pub fn stop_watching_settings(&self) -> Result<()> {
        let has_ended = |id: TaskId| self.state.find_task(id).is_ok_and(|task| task.has_ended());
        Overwrites(&self.project).settle(|id| id == self.task.id || has_ended(id))
    }
}

/// The `files` under `top`, and the untracked Markdown files that they or the project's instructions import.
fn with_imports(top: &Path, files: Vec<PathBuf>, is_untracked: impl Fn(&Path) -> bool) -> Vec<PathBuf> {
    let is_markdown = |path: &PathBuf| path.extension().is_some_and(|extension| extension == "md");
    let mut unread: Vec<_> = files.iter().cloned().chain(["CLAUDE.md", "GEMINI.md"].map(PathBuf::from)).collect();
    let mut files = IndexSet::<_>::from_iter(files);
    while let Some(file) = unread.pop().map(|path| top.join(path)) {
        let Some(Ok(Source { text, .. })) = is_markdown(&file).then(|| Source::read(&file)) else { continue };
        let found = imports(&file, &text).filter(|import| is_markdown(import) && import.is_file());
        let inside = found.filter_map(|import| Some(os::resolve(&import).strip_prefix(top).ok()?.to_owned()));
        unread.extend(inside.filter(|path| is_untracked(path) && files.insert(path.clone())));
    }
    Vec::from_iter(files)
}

//! Finds what a turn changed where it had no business: in the user's checkout from a worktree, or in a read-only turn.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use jiff::Timestamp;

use super::TaskContext;
use super::lists::List;
use crate::pure::domain::{Concern, Isolation, Permissions, TreeId, Warning};
use crate::pure::text;
use crate::system::{git, os};

/// The list of the files in the user's checkout that the task's turns have changed.
const TRESPASSES: &str = "trespasses";
/// It stands for the checkout's path, which may have spaces, while a command is cut into words.
const CHECKOUT: &str = "\0";

/// The command or the path of a tool call that may write.
#[derive(Clone)]
pub struct ToolCall {
    pub text: String,
    /// It began no earlier than this.
    pub since: Timestamp,
}

impl TaskContext {
    /// Notes the files in the user's checkout that these calls named, and that then changed.
    pub fn note_trespasses(&self, calls: &[ToolCall]) -> Result<()> {
        if self.state.host(&self.task).worktree().is_none() {
            return Ok(());
        }
        let checkout = os::resolve(self.source_checkout());
        let changed: List = calls.iter().flat_map(|call| self.changed_by(call, &checkout)).collect();
        if changed.is_empty() {
            return Ok(());
        }
        let reviewed = self.state.lineage(&self.task).find(|task| task.awaited_by().is_none());
        let reviewed = self.of(reviewed.unwrap_or(&self.task).id);
        reviewed.write_list(TRESPASSES, &(&reviewed.read_list(TRESPASSES)?.unwrap_or_default() | &changed))
    }

    fn changed_by(&self, call: &ToolCall, checkout: &Path) -> Vec<PathBuf> {
        let Ok(dir) = self.dir() else { return Vec::new() };
        let state = os::resolve(&self.project.state);
        let inside = |path: PathBuf| {
            let path = os::resolve(&path);
            let inside = path.strip_prefix(checkout).ok().filter(|inside| !inside.starts_with(".git"))?;
            (!path.starts_with(&state)).then(|| inside.to_owned())
        };
        let is_fresh = |path: &Path| {
            let changed = path.symlink_metadata().map(|found| Timestamp::new(found.ctime(), found.ctime_nsec() as i32));
            changed.is_ok_and(|at| at.is_ok_and(|at| at >= call.since))
        };
        // Of a file that is gone, only its folder shows when it went.
        let has_changed = |path: &PathBuf| match checkout.join(path) {
            file if file.exists() => file.is_file() && is_fresh(&file),
            file => dir.join(path).exists() && file.parent().is_some_and(is_fresh),
        };

        let words = self.words_of(&call.text, checkout);
        let paths = words.iter().chain([&call.text]).filter(|word| word.contains('/'));
        let (folders, mut files): (Vec<_>, Vec<_>) =
            paths.filter_map(|word| inside(dir.join(word))).partition(|path| checkout.join(path).is_dir());
        // After a `cd`, any word may be a file in that folder.
        for folder in List::from_iter(folders).iter().take(4) {
            files.extend(words.iter().filter_map(|word| inside(checkout.join(folder).join(word))));
        }
        files.retain(has_changed);
        files
    }

    /// With the checkout's full path in the place of any other way to write it.
    fn words_of(&self, command: &str, checkout: &Path) -> Vec<String> {
        let full = checkout.to_string_lossy();
        let mut spellings = vec![full.to_string(), "${BGSUP_CHECKOUT}".into(), "$BGSUP_CHECKOUT".into()];
        if let Some(rest) = os::variable(&self.environment, "HOME").and_then(|home| checkout.strip_prefix(home).ok()) {
            spellings.extend(["~", "$HOME", "${HOME}"].map(|home| format!("{home}/{}", rest.display())));
        }
        let command = command.replace("\\ ", " ").replace("\"/", "/").replace("'/", "/").replace("(/", " /");
        let marked = spellings.iter().fold(command, |command, spelling| command.replace(spelling, CHECKOUT));
        let words = marked.split(|c: char| c.is_whitespace() || "'\"`;&|<>(),=".contains(c));
        words.filter(|word| !word.is_empty()).map(|word| word.replace(CHECKOUT, &full)).collect()
    }

    pub(super) fn trespass_warning(&self) -> Result<Option<Warning>> {
        let files = text::some_of(self.read_list(TRESPASSES)?.iter().flatten().map(|path| path.display()));
        let text = format!("The agent changed files in your own checkout, which are no part of this work: {files}");
        Ok((!files.is_empty()).then_some(Warning { about: Concern::Files(Vec::new()), text }))
    }

    /// Before a read-only turn in the user's own directory: what that holds. No commit may have it.
    pub fn tree_before_reading(&self) -> Result<Option<TreeId>> {
        let is_in_place = self.state.host(&self.task).worktree().is_none();
        match &self.workspace()?.isolation {
            _ if !is_in_place || self.task.permissions() != Permissions::ReadOnly => Ok(None),
            Isolation::Shared { base, .. } if self.task.turns == 0 => Ok(base.clone()),
            Isolation::Shared { .. } => self.held_tree(self.dir()?, "before-turn"),
            Isolation::Worktree(_) | Isolation::Remote(_) => Ok(None),
        }
    }

    /// After such a turn: copies the earlier content of the files that changed to `kept/`, and says so.
    pub fn keep_what_was_read(&self, before: &TreeId, after: &TreeId) -> Result<Option<String>> {
        if before == after {
            return Ok(None);
        }
        let scratch = tempfile::tempdir_in(self.project.scratch())?;
        let git = self.git_for_trees(&self.top()?)?.with("GIT_INDEX_FILE", scratch.path().join("index"));
        let changes = git.differences(before, after)?;
        let files = text::some_of(changes.iter().map(|change| change.path.display()));
        let turn = self.task.turns;
        let remark = format!("Turn {turn} was to change nothing, but these files changed while it ran: {files}.");

        let earlier: Vec<_> = changes.iter().filter(|change| change.old.is_some()).map(|change| &change.path).collect();
        if earlier.is_empty() {
            return Ok(Some(remark));
        }
        let folder = self.project.rescue_dir(self.task.id).join(format!("before-turn-{turn}"));
        fs::create_dir_all(&folder)?;
        git.run(["read-tree", before])?;
        let prefix = format!("--prefix={}/", folder.display());
        git.bytes(["checkout-index", "--force", &prefix, "-z", "--stdin"], &git::list(earlier))?;
        Ok(Some(format!("{remark} If that was not you, their earlier content is in {}.", folder.display())))
    }
}

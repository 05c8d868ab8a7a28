//! A task's change as a reviewer reads it: file by file, with the comments on it.

mod earlier;
mod hunk;
mod line;
mod look;
mod order;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

pub use earlier::{EarlierComment, Fate};
pub use hunk::{locate, readable};
pub use line::{DiffLine, Hunk, Sign};
pub use look::Piece;
use memchr::{memchr, memmem};
pub use order::put_in_reading_order;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::pure::domain::{AskId, Comment};
use crate::pure::{limits, text};

/// Which of a task's changes are wanted.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Extent {
    Whole,
    /// Since the human last sent it back, without what only came from the target.
    SinceReview,
    Turn(u32),
}

/// Everything that the diff view shows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ReviewView {
    /// The open review, which is of exactly this change.
    pub ask: Option<AskId>,
    pub whole: Changes,
    pub since_review: Option<Changes>,
    /// Where the reviewed version conflicts with the target, so that `since_review` begins at conflict markers.
    pub resolved: Vec<String>,
    pub earlier: Vec<EarlierComment>,
    /// Each file that is marked as read, with the version that was.
    pub read: BTreeMap<String, String>,
    /// The top of the checkout that the task works in.
    pub top: PathBuf,
    /// Where git finds the changes' ends.
    pub git_dir: PathBuf,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Changes {
    /// Commits or trees.
    pub from: String,
    pub to: String,
    pub files: Vec<FileChange>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FileChange {
    pub path: String,
    pub renamed_from: Option<String>,
    pub old: Option<FileSide>,
    pub new: Option<FileSide>,
    /// Git shows no lines of it.
    pub is_binary: bool,
    /// A lock file, or one that a tool wrote.
    pub is_generated: bool,
    pub added: u32,
    pub removed: u32,
    /// Its part of the patch, from the first `@@`.
    pub patch: Arc<str>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileSide {
    pub object: String,
    /// In git's octal.
    pub mode: String,
    pub bytes: u64,
}

const LOCK_FILES: [&str; 6] =
    ["package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "go.sum", "Package.resolved", "packages.lock.json"];
const GENERATED_ENDINGS: [&str; 9] =
    [".lock", ".lockb", ".lockfile", ".min.js", ".min.css", ".js.map", ".css.map", ".pb.go", "_pb2.py"];

impl Changes {
    pub fn file(&self, path: &str) -> Option<&FileChange> {
        self.files.iter().find(|file| file.path == path)
    }

    pub fn size(&self) -> Size {
        Size::of(self.files.iter().map(|file| (file.added, file.removed)))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Size {
    pub files: usize,
    pub added: u64,
    pub removed: u64,
}

impl Size {
    /// From each file's added and removed lines.
    pub fn of(files: impl Iterator<Item = (u32, u32)>) -> Size {
        files.fold(Size::default(), |sum, (added, removed)| Size {
            files: sum.files + 1,
            added: sum.added + u64::from(added),
            removed: sum.removed + u64::from(removed),
        })
    }
}

impl std::fmt::Display for Size {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}, +{} -{}", text::count(self.files, "file"), self.added, self.removed)
    }
}

impl FileChange {
    pub fn hunks(&self) -> Vec<Hunk> {
        hunk::parse(&self.patch)
    }

    /// Whether its name or its first lines say that nobody writes it by hand.
    pub fn looks_generated(&self) -> bool {
        let name = self.path.rsplit('/').next().unwrap_or_default();
        let is_marked =
            |line: &str| line.contains("@generated") || (line.contains("generated") && line.contains("DO NOT EDIT"));
        let starts_at_top = self.patch.split(' ').nth(2).is_some_and(|range| range == "+1" || range.starts_with("+1,"));
        let has_generated_name =
            LOCK_FILES.contains(&name) || GENERATED_ENDINGS.iter().any(|ending| name.ends_with(ending));
        has_generated_name || (starts_at_top && self.patch.lines().skip(1).take(3).any(is_marked))
    }

    /// Tells this change from any other to the file. It stays the same when the lines merely move up or down.
    pub fn version(&self) -> String {
        let mut hash = Sha256::new();
        hash.update(self.renamed_from.as_deref().unwrap_or_default());
        for side in [&self.old, &self.new].into_iter().flatten() {
            hash.update(&side.mode);
            if self.is_binary {
                hash.update(&side.object);
            }
        }

        let patch = self.patch.as_bytes();
        let mut start = 0;
        for head in memmem::find_iter(patch, "@@").filter(|at| *at == 0 || patch[at - 1] == b'\n') {
            hash.update(&patch[start..head + 2]);
            start = memchr(b'\n', &patch[head..]).map_or(patch.len(), |end| head + end + 1);
        }
        hash.update(&patch[start..]);
        text::hex(&hash.finalize()[..8])
    }

    /// `+12 -3`, or what stands in for that where no line has changed.
    pub fn size(&self) -> String {
        match (self.added, self.removed, self.new.as_ref().or(self.old.as_ref())) {
            (0, 0, Some(side)) if self.is_binary => text::size(side.bytes),
            (0, 0, _) if self.renamed_from.is_some() => "moved".into(),
            (0, 0, _) if self.old.is_some() && self.new.is_some() => "mode".into(),
            (0, 0, _) => String::new(),
            (added, 0, _) => format!("+{added}"),
            (0, removed, _) => format!("-{removed}"),
            (added, removed, _) => format!("+{added} -{removed}"),
        }
    }

    /// What has happened to it apart from its lines. Empty for a plain edit.
    pub fn remarks(&self) -> Vec<String> {
        let mut remarks = Vec::new();
        if let Some(old) = &self.renamed_from {
            remarks.push(format!("renamed from {old}"));
        }
        match (&self.old, &self.new) {
            (None, Some(new)) => remarks.push(format!("new {}", new.kind())),
            (Some(old), None) => remarks.push(format!("deleted {}", old.kind())),
            (Some(old), Some(new)) if old.mode != new.mode => {
                remarks.push(format!("mode changed from {} to {}", old.kind(), new.kind()))
            }
            _ => {}
        }
        if self.is_binary {
            let sides = [&self.old, &self.new].into_iter().flatten();
            let is_large = sides.clone().any(|side| side.bytes > limits::REVIEWED_FILE);
            let sizes: Vec<_> = sides.map(|side| text::size(side.bytes)).collect();
            remarks.push(format!("{}, {}", if is_large { "too large to show" } else { "binary" }, sizes.join(" to ")));
        }
        remarks
    }
}

impl FileSide {
    fn kind(&self) -> &'static str {
        match self.mode.as_str() {
            "100755" => "executable file",
            "120000" => "symbolic link",
            "160000" => "submodule",
            _ => "file",
        }
    }
}

/// Each comment on a line of its own, after its place.
pub fn list_comments(comments: &[Comment]) -> String {
    comments.iter().map(|comment| format!("{}: {}", comment.place, comment.text)).collect::<Vec<_>>().join("\n")
}

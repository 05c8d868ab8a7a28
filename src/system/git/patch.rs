//! Reads git's account of a change, file by file.

use std::collections::{HashMap, HashSet};

use anyhow::{Context, Result};
use memchr::memmem;

use super::Git;
use crate::pure::view::{FileChange, FileSide};
use crate::pure::{limits, text};

const DIFF: [&str; 8] =
    ["diff-tree", "-r", "-z", "--raw", "--patch", "--find-renames", "--no-abbrev", "--ignore-submodules=none"];

impl Git {
    /// With renames found, and none of the user's settings for diffs applied. Only binary files have their sizes.
    pub fn file_changes(&self, from: &str, to: &str) -> Result<Vec<FileChange>> {
        let largest = format!("core.bigFileThreshold={}", limits::REVIEWED_FILE);
        let mut files = self.patches(["-c", &largest].into_iter().chain(DIFF).chain([from, to]))?;

        let generated = self.marked_as_generated(&files)?;
        for file in &mut files {
            file.is_generated = generated.contains(&file.path) || file.looks_generated();
        }
        self.add_sizes(files.iter_mut().filter(|file| file.is_binary))?;
        Ok(files)
    }

    /// With no lines but those that changed, even where git takes a file for binary, unless that is huge.
    pub fn changed_lines(&self, from: &str, to: &str) -> Result<Vec<FileChange>> {
        let changes = self.differences(from, to)?;
        let sizes =
            self.blob_sizes(changes.iter().flat_map(|change| [&change.old, &change.new]).flatten().map(|id| &**id))?;
        let is_huge = |blob: &String| sizes.get(blob).is_some_and(|size| *size > limits::SCANNED_FILE);
        let huge = changes.iter().filter(|change| change.old.iter().chain(&change.new).any(is_huge));
        let exceptions: Vec<_> = huge.map(|change| format!(":(exclude,literal){}", change.path.display())).collect();
        let form = DIFF.into_iter().chain(["--text", "--unified=0", from, to, "--"]);
        self.patches(form.chain(exceptions.iter().map(String::as_str)))
    }

    fn patches<'a>(&self, args: impl Iterator<Item = &'a str>) -> Result<Vec<FileChange>> {
        read(&text::escaped(&self.bytes(args, b"")?)).context("git's patch cannot be read")
    }

    pub fn add_sizes<'a>(&self, files: impl Iterator<Item = &'a mut FileChange>) -> Result<()> {
        let sides = files.flat_map(|file| [&mut file.old, &mut file.new]).flatten();
        let blobs: Vec<_> = sides.filter(|side| side.mode != "160000").collect();
        if blobs.is_empty() {
            return Ok(());
        }
        let sizes = self.blob_sizes(blobs.iter().map(|side| side.object.as_str()))?;
        for side in blobs {
            side.bytes = sizes.get(&side.object).copied().unwrap_or_default();
        }
        Ok(())
    }

    /// Objects that are no blobs are left out.
    pub fn blob_sizes<'a>(&self, objects: impl IntoIterator<Item = &'a str>) -> Result<HashMap<String, u64>> {
        let names: String = objects.into_iter().map(|object| format!("{object}\n")).collect();
        let listed = self.bytes(["cat-file", "--batch-check"], names.as_bytes())?;
        let entry = |line: &str| {
            let (object, size) = line.split_once(" blob ")?;
            Some((object.into(), size.parse().ok()?))
        };
        Ok(String::from_utf8_lossy(&listed).lines().filter_map(entry).collect())
    }

    /// By `linguist-generated` in the checkout's attributes.
    fn marked_as_generated(&self, files: &[FileChange]) -> Result<HashSet<String>> {
        let paths: String = files.iter().map(|file| format!("{}\0", file.path)).collect();
        let listed = self.bytes(["check-attr", "-z", "--stdin", "linguist-generated"], paths.as_bytes())?;
        let listed = String::from_utf8_lossy(&listed);
        let fields: Vec<_> = listed.split('\0').collect();
        let marked = fields.as_chunks().0.iter().filter(|[_, _, value]| matches!(*value, "set" | "true"));
        Ok(marked.map(|[path, ..]| (*path).into()).collect())
    }
}

/// Each file's entry comes first, ended by NULs, and after one more NUL their patches in the same order.
fn read(output: &str) -> Option<Vec<FileChange>> {
    let Some((entries, patch)) = output.split_once("\0\0") else {
        return if output.is_empty() { Some(Vec::new()) } else { None };
    };
    let mut start = 0;
    let ends = memmem::find_iter(patch.as_bytes(), "\ndiff --git ").chain([patch.len()]);
    let mut sections = ends.map(|end| &patch[std::mem::replace(&mut start, end)..end]);

    let mut fields = entries.split('\0');
    let mut files = Vec::new();
    while let Some(head) = fields.next() {
        let [old_mode, new_mode, old, new, status] = head.strip_prefix(':')?.split(' ').collect::<Vec<_>>()[..] else {
            return None;
        };
        let side = |mode: &str, object: &str| {
            (mode != "000000").then(|| FileSide { object: object.into(), mode: mode.into(), bytes: 0 })
        };
        let renamed_from = if status.starts_with('R') { Some(fields.next()?.into()) } else { None };
        let old = side(old_mode, old);
        let new = side(new_mode, new);
        let mut file = FileChange { path: fields.next()?.into(), renamed_from, old, new, ..FileChange::default() };

        // A file that becomes a link, or the other way round, is told as a removal and an addition.
        let section_count = if status == "T" { 2 } else { 1 };
        for _ in 0..section_count {
            add_section(&mut file, sections.next()?);
        }
        files.push(file);
    }
    Some(files)
}

fn add_section(file: &mut FileChange, section: &str) {
    let Some(start) = section.find("\n@@ ") else {
        file.is_binary |= section.contains("\nBinary files ");
        return;
    };
    let hunks = section[start..].strip_suffix('\n').unwrap_or(&section[start..]);
    file.added += memmem::find_iter(hunks.as_bytes(), "\n+").count() as u32;
    file.removed += memmem::find_iter(hunks.as_bytes(), "\n-").count() as u32;
    file.patch = [&file.patch, &hunks[1..], "\n"].concat().into();
}

//! Reads files out of commits, and makes a commit with some of them changed, each in one process.

use std::collections::HashMap;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::Git;
use super::objects::Difference;
use crate::pure::domain::CommitId;

pub struct Edit {
    pub path: PathBuf,
    /// In git's octal.
    pub mode: String,
    pub content: Content,
}

pub enum Content {
    Gone,
    Object(String),
    Text(String),
}

impl Git {
    /// Both versions of each file, by their ids, as far as they are UTF-8.
    pub fn texts<'a>(&self, files: impl Iterator<Item = &'a Difference>) -> Result<HashMap<String, String>> {
        self.read_objects(files.flat_map(|file| [&file.old, &file.new]).flatten().cloned())
    }

    /// Those of the files that a commit has.
    pub fn texts_at(&self, commit: &CommitId, paths: &[String]) -> Result<Vec<String>> {
        Ok(self.read_objects(paths.iter().map(|path| format!("{commit}:{path}")))?.into_values().collect())
    }

    fn read_objects(&self, names: impl Iterator<Item = String>) -> Result<HashMap<String, String>> {
        let ids: String = names.map(|name| name + "\n").collect();
        let mut texts = HashMap::new();
        if ids.is_empty() {
            return Ok(texts);
        }

        let output = self.bytes(["cat-file", "--batch=%(objectname) %(objectsize)"], ids.as_bytes())?;
        let mut rest = &output[..];
        while let Some(end) = memchr::memchr(b'\n', rest) {
            let (id, size) = str::from_utf8(&rest[..end])?.split_once(' ').context("git's answer cannot be read")?;
            let Ok(size) = size.parse::<usize>() else {
                // It says that there is no such file.
                rest = &rest[end + 1..];
                continue;
            };
            let (blob, next) = rest[end + 1..].split_at_checked(size + 1).context("git's answer is cut short")?;
            if let Ok(text) = str::from_utf8(&blob[..size]) {
                texts.insert(id.into(), text.into());
            }
            rest = next;
        }
        Ok(texts)
    }

    /// A commit that no ref has yet.
    pub fn commit_edits(&self, parent: &CommitId, edits: &[Edit], message: &str) -> Result<CommitId> {
        const REF: &str = "refs/bgsup/unwritten";
        let data = |text: &str| format!("data {}\n{text}\n", text.len());
        let (mut removals, mut writes) = (String::new(), String::new());
        for Edit { path, mode, content } in edits {
            let path: String = path.as_os_str().as_bytes().iter().map(|byte| format!("\\{byte:03o}")).collect();
            match content {
                Content::Gone => removals += &format!("D \"{path}\"\n"),
                Content::Object(id) => writes += &format!("M {mode} {id} \"{path}\"\n"),
                Content::Text(text) => writes += &format!("M {mode} inline \"{path}\"\n{}", data(text)),
            }
        }

        let head = format!("commit {REF}\nmark :1\ncommitter bgsup <bgsup@localhost> now\n{}", data(message));
        let stream = format!("{head}from {parent}\n{removals}{writes}\nget-mark :1\nreset {REF}\n");
        let printed = self.bytes(["fast-import", "--quiet", "--date-format=now"], stream.as_bytes())?;
        Ok(super::line(&printed).into())
    }
}

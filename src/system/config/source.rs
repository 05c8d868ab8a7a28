//! A file that a person wrote, and errors that point into it.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Error, Result, anyhow, bail};
use serde::de::DeserializeOwned;

use crate::pure::{limits, text};

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Source {
    pub path: PathBuf,
    pub text: String,
}

impl Source {
    pub fn read(path: &Path) -> Result<Source> {
        Source::optional(path)?.with_context(|| format!("{} does not exist", path.display()))
    }

    pub fn optional(path: &Path) -> Result<Option<Source>> {
        let mut bytes = Vec::new();
        match File::open(path).and_then(|file| file.take(limits::FILE as u64 + 1).read_to_end(&mut bytes)) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            read => read.with_context(|| format!("cannot read {}", path.display()))?,
        };
        if bytes.len() > limits::FILE {
            bail!("{}: larger than the limit of 256 KiB", path.display());
        }
        let text = text::decode(&bytes).map_err(|line| {
            anyhow!("{}:{line}: this is not UTF-8 or UTF-16; save the file as UTF-8", path.display())
        })?;
        Ok(Some(Source { path: path.into(), text }))
    }

    pub fn says_nothing(&self) -> bool {
        self.text.lines().all(|line| line.trim().is_empty() || line.trim_start().starts_with('#'))
    }

    pub fn yaml<T: DeserializeOwned + Default>(&self) -> Result<T> {
        text::yaml::load(&self.text).map_err(|flaw| self.error(flaw.line, flaw.cause))
    }

    /// Refuses a value such as `Fix issue #42`, which YAML has cut short at what it took for a comment.
    pub fn check_whole(&self, value: &str) -> Result<()> {
        if !self.text.contains(&format!("{value} #")) {
            return Ok(());
        }
        let is_cut = |line: &str| {
            let (before, rest) = line.split_once(" #").unwrap_or_default();
            before.strip_suffix(value).is_some_and(|key| key.ends_with(": ") || key.ends_with("- "))
                && rest.starts_with(|c: char| c.is_ascii_digit())
        };
        match self.text.lines().position(is_cut) {
            Some(line) => {
                Err(self.error(line + 1, "YAML reads ` #` as the start of a comment: put the value in quotes"))
            }
            None => Ok(()),
        }
    }

    pub fn error(&self, line: usize, cause: impl std::fmt::Display) -> Error {
        anyhow!("{}:{line}: {cause}", self.path.display())
    }

    /// An error on the first line that holds `needle`.
    pub fn error_at(&self, needle: &str, cause: impl std::fmt::Display) -> Error {
        self.error(self.line_of(1, needle), cause)
    }

    /// The first line from `start` on that holds `needle` outside a comment, or else `start`.
    pub fn line_of(&self, start: usize, needle: &str) -> usize {
        let mut lines = self.text.lines().zip(1..).skip(start.saturating_sub(1));
        lines
            .find(|(line, _)| line.contains(needle) && !line.trim_start().starts_with('#'))
            .map_or(start, |(_, number)| number)
    }

    /// A path as this file means it.
    pub fn resolve(&self, path: &str) -> PathBuf {
        let beside = self.path.parent().unwrap_or(Path::new("")).join(expand_home(path));
        std::path::absolute(&beside).unwrap_or(beside)
    }
}

pub fn expand_home(path: &str) -> String {
    if let Some(rest) = path.strip_prefix('~')
        && (rest.is_empty() || rest.starts_with('/'))
        && let Some(home) = std::env::home_dir()
    {
        return format!("{}{rest}", home.display());
    }
    path.into()
}

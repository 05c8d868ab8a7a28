//! Reads a project's settings files into a form in which two versions can be compared.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use super::layout::{Kind, Layout};
use crate::pure::{limits, text};
use crate::system::os;

/// By their paths from the top: the settings in a file, or a text that stands for any other content.
pub type Files = BTreeMap<PathBuf, Value>;

pub fn read(layout: &Layout, top: &Path, subfolder: &Path) -> Files {
    let mut files = Files::new();
    for (names, kind) in layout.places {
        for file in places(subfolder, names.split(' ')).flat_map(|place| below(&top.join(place))) {
            if let Some(content) = content(&file, kind)
                && let Ok(path) = file.strip_prefix(top)
            {
                files.insert(path.to_string_lossy().into_owned().into(), content);
            }
        }
    }
    files
}

/// `None` for a file that is of no concern.
fn content(file: &Path, kind: &Kind) -> Option<Value> {
    if matches!(kind, Kind::Prompts) && !file.extension()?.eq_ignore_ascii_case("md") {
        return None;
    }
    if file.metadata().ok()?.len() > 16 * limits::FILE as u64 {
        return os::stamp(file).map(Value::from);
    }
    let bytes = fs::read(file).ok()?;
    match kind {
        Kind::Settings { .. } if let Some(settings) = parse(file, &bytes) => Some(settings),
        Kind::Agents => Some(agent(file, &bytes)),
        Kind::Prompts if !has_commands(&text::lossy(&bytes)) => None,
        _ => Some(digest(&bytes).into()),
    }
}

/// An OpenCode agent in Markdown, as the settings that would give it the same limits.
fn agent(file: &Path, bytes: &[u8]) -> Value {
    let text = text::decode(bytes).unwrap_or_default();
    let front_matter = text.strip_prefix("---").and_then(|rest| rest.split_once("\n---"));
    let mut fields: Map<_, _> = front_matter.and_then(|(yaml, _)| serde_yaml::from_str(yaml).ok()).unwrap_or_default();
    fields.retain(|key, _| ["permission", "permissions", "tools", "mode", "model", "disable"].contains(&key.as_str()));
    let name = file.file_stem().filter(|_| !fields.is_empty()).map(|name| name.to_string_lossy().into_owned());
    json!({"agent": Map::from_iter(name.map(|name| (name, fields.into()))), "whole": digest(bytes)})
}

fn has_commands(prompt: &str) -> bool {
    let front_matter = prompt.split("\n---").next().filter(|_| prompt.contains("---")).unwrap_or_default();
    let starts_word = |(at, _): (usize, &str)| prompt[..at].chars().next_back().is_none_or(char::is_whitespace);
    front_matter.contains("hooks") || prompt.contains("```!") || prompt.match_indices("!`").any(starts_word)
}

pub fn parse(file: &Path, bytes: &[u8]) -> Option<Value> {
    let text = text::decode(bytes).ok()?;
    if file.extension()? == "toml" { toml::from_str(&text).ok() } else { parse_json(&text) }
}

/// OpenCode writes a `$schema` into any file of its own that it reads.
pub fn parse_json(text: &str) -> Option<Value> {
    let settings: Option<_> = jsonc_parser::parse_to_serde_value(text, &Default::default()).ok()?;
    let mut settings: Map<_, _> = settings.unwrap_or_default();
    settings.shift_remove("$schema");
    Some(settings.into())
}

/// A settings file as it was before OpenCode read it.
#[derive(Clone)]
pub struct Original {
    file: PathBuf,
    text: String,
}

impl Original {
    pub(super) fn without_schema(file: PathBuf) -> Option<Original> {
        let text = fs::read_to_string(&file).ok().filter(|text| !text.contains("\"$schema\""))?;
        Some(Original { file, text })
    }

    /// Takes the `$schema` out again, if nothing else has changed.
    pub fn restore(&self) -> std::io::Result<()> {
        const SCHEMA: &str = r#""$schema":"https://opencode.ai/config.json","#;
        let packed = |text: &str| String::from_iter(text.split_whitespace());
        let present = packed(&fs::read_to_string(&self.file).unwrap_or_default());
        let is_only_change = present.contains(SCHEMA) && present.replacen(SCHEMA, "", 1) == packed(&self.text);
        if is_only_change { fs::write(&self.file, &self.text) } else { Ok(()) }
    }
}

pub fn digest(bytes: &[u8]) -> String {
    BASE64_STANDARD.encode(Sha256::digest(bytes))
}

/// Each of the names in each folder from the top down to `subfolder`.
pub fn places<'a>(subfolder: &'a Path, names: impl Iterator<Item = &'a str> + Clone) -> impl Iterator<Item = PathBuf> {
    let folders: Vec<_> = subfolder.ancestors().collect();
    folders.into_iter().rev().flat_map(move |folder| names.clone().map(|name| folder.join(name)))
}

/// The file itself, or the files in the folder. Links are followed, as the CLIs do.
pub fn below(place: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    /// A link may lead to the whole disk.
    const MOST_ENTRIES: usize = 20_000;
    let entries = WalkDir::new(place).follow_links(true).sort_by_file_name().into_iter();
    let entries =
        entries.filter_entry(|entry| !["node_modules", "__pycache__"].iter().any(|name| entry.file_name() == *name));
    entries.take(MOST_ENTRIES).flatten().filter(|entry| entry.file_type().is_file()).map(|entry| entry.into_path())
}

/// The top of the checkout that a folder is in, or else the folder itself, and the way from there to the folder.
pub fn from_top(folder: &Path) -> (PathBuf, PathBuf) {
    let top = folder.ancestors().find(|place| place.join(".git").exists()).unwrap_or(folder);
    (top.into(), folder.strip_prefix(top).unwrap_or(Path::new("")).into())
}

//! The project's instructions, for a CLI that does not read them once the project's settings are switched off.

use std::path::{Component, Path, PathBuf};

use globset::Glob;
use indexmap::IndexSet;
use serde_json::Value;

use super::{CliSettings, files};
use crate::pure::limits;
use crate::system::config::Source;

impl CliSettings<'_> {
    /// What the CLI would have read by itself under `top` and these `settings`, with the files that this imports.
    pub(super) fn instructions(&self, top: &Path, settings: &Value) -> String {
        let (Ok(top), Some(usual)) = (top.canonicalize(), self.layout.instructions.split_whitespace().next()) else {
            return String::new();
        };
        let denials = self.read_denials(&top);
        let readable = |path: PathBuf| {
            let path = path.canonicalize().ok().filter(|path| path.is_file())?;
            path.strip_prefix(&top).is_ok_and(|inside| !denials.cover(inside)).then_some(path)
        };
        let named = |names: &'static str| -> IndexSet<_> {
            let places = files::places(&self.subfolder, names.split_whitespace());
            places.flat_map(|place| files::below(&top.join(place))).filter_map(readable).collect()
        };

        let mut files = named(self.layout.instructions);
        if files.is_empty() {
            files = named(self.layout.other_instructions);
        }
        let patterns = settings["instructions"].as_array().into_iter().flatten().filter_map(Value::as_str);
        files.extend(patterns.flat_map(|pattern| fitting(&top, pattern)).filter_map(readable));

        let mut whole = format!("\n\nBefore you work in a folder that has its own {usual}, read that.");
        let mut done = 0;
        while let Some(path) = files.get_index(done).filter(|_| whole.len() < limits::FILE).cloned() {
            done += 1;
            let Ok(Source { text, .. }) = Source::read(&path) else { continue };
            files.extend(imports(&path, &text).filter_map(readable));
            let name = path.strip_prefix(&top).unwrap_or(&path).display();
            whole += &format!("\n\n# The project's instructions in {name}\n\n{}", text.trim());
        }
        whole
    }
}

/// The files that a file of instructions with this text names by `@path`.
pub fn imports(file: &Path, text: &str) -> impl Iterator<Item = PathBuf> {
    text.split_whitespace().filter_map(|word| word.strip_prefix('@')).map(|import| file.with_file_name(import))
}

/// The files under `top` that a pattern fits.
fn fitting(top: &Path, pattern: &str) -> Vec<PathBuf> {
    let pattern = pattern.trim_start_matches("./");
    let Ok(glob) = Glob::new(pattern).map(|glob| glob.compile_matcher()) else { return Vec::new() };
    let is_plain = |part: &Component| !part.as_os_str().to_string_lossy().contains(['*', '?', '[', '{']);
    let start: PathBuf = Path::new(pattern).components().take_while(is_plain).collect();
    files::below(&top.join(start)).filter(|file| file.strip_prefix(top).is_ok_and(|path| glob.is_match(path))).collect()
}

//! The commands and edits in codex's output, as people read them.

use serde_json::Value;

use crate::pure::harness::json::{list_of, str_of, text_of};
use crate::pure::harness::output;

#[derive(Default)]
pub struct Edit {
    pub files: Vec<String>,
    pub diff: String,
}

/// What a command or an MCP tool gave back, in the app-server's spelling or in that of `codex exec`.
pub fn item_output(item: &Value) -> String {
    let places =
        [&item["aggregatedOutput"], &item["aggregated_output"], &item["result"]["content"], &item["error"]["message"]];
    places.map(text_of).concat()
}

pub fn edit(item: &Value) -> Edit {
    let changes = list_of(&item["changes"]);
    let diff = |change: &Value| {
        let path = str_of(&change["path"]);
        let text = str_of(&change["diff"]);
        match str_of(&change["kind"]["type"]) {
            "add" => format!("+++ {path}\n{}", output::diff("", text)),
            "delete" => format!("--- {path}\n{}", output::diff(text, "")),
            _ => format!("--- {path}\n+++ {}\n{text}\n", change["kind"]["move_path"].as_str().unwrap_or(path)),
        }
    };
    let paths = changes.iter().flat_map(|change| [&change["path"], &change["kind"]["move_path"]]);
    let files = paths.filter_map(Value::as_str).map(String::from).collect();
    Edit { files, diff: changes.iter().map(diff).collect() }
}

/// The script inside `/bin/bash -lc '…'`. Only a system shell is looked through: `./bash` could be anything.
pub fn unwrapped(command: &str) -> String {
    let is_shell = |path: &str| {
        let (dir, name) = path.rsplit_once('/').unwrap_or(("/bin", path));
        ["/bin", "/usr/bin", "/usr/local/bin", "/opt/homebrew/bin"].contains(&dir)
            && ["bash", "sh", "zsh"].contains(&name)
    };
    match shlex::split(command).as_deref() {
        Some([shell, flag, script]) if is_shell(shell) && matches!(flag.as_str(), "-lc" | "-c") => script.clone(),
        _ => command.into(),
    }
}

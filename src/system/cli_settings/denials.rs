//! The files that the user's settings keep a CLI from reading, which bgsup must not read for it either.

use std::fs;
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};
use serde_json::Value;

use super::{CliSettings, users_file};

const MANAGED_CLAUDE: [&str; 2] =
    ["/etc/claude-code/managed-settings.json", "/Library/Application Support/ClaudeCode/managed-settings.json"];

/// The last pattern that fits a file decides.
pub struct ReadDenials {
    patterns: Vec<Pattern>,
    /// A pattern may name the file by its place in either.
    tops: [PathBuf; 2],
}

struct Pattern {
    glob: GlobMatcher,
    denies: bool,
}

impl ReadDenials {
    /// The path is from the top.
    pub fn cover(&self, path: &Path) -> bool {
        let fits = |pattern: &&Pattern| {
            let is_absolute = pattern.glob.glob().glob().starts_with('/');
            let names =
                if is_absolute { self.tops.iter().map(|top| top.join(path)).collect() } else { vec![path.into()] };
            names.iter().flat_map(|name| name.ancestors()).any(|place| pattern.glob.is_match(place))
        };
        self.patterns.iter().rfind(fits).is_some_and(|pattern| pattern.denies)
    }
}

impl CliSettings<'_> {
    /// For a turn under `top`. A denial needs no trust, so those of every version of the project's settings count.
    pub fn read_denials(&self, top: &Path) -> ReadDenials {
        let tops = [self.checkout.clone(), top.into()];
        let projects = tops.iter().flat_map(|top| self.files_in(top).into_values());
        let lines: Vec<String> = match self.layout.cli {
            "claude" => {
                let own = self.users_folder("CLAUDE_CONFIG_DIR", ".claude").join("settings.json");
                let files = MANAGED_CLAUDE.map(PathBuf::from).into_iter().chain([own]);
                files.map(users_file).chain(projects).flat_map(|settings| of_claude(&settings)).collect()
            }
            "codex" => {
                let own = users_file(self.users_folder("CODEX_HOME", ".codex").join("config.toml"));
                projects.chain([own]).flat_map(|settings| of_codex(&settings["permissions"])).collect()
            }
            "gemini" => {
                let lists = tops.iter().filter_map(|top| fs::read(top.join(".geminiignore")).ok());
                lists.flat_map(|list| of_ignore_list(&crate::pure::text::decode(&list).unwrap_or_default())).collect()
            }
            _ => {
                let folder = self.users_folder("XDG_CONFIG_HOME", ".config").join("opencode");
                let own = ["opencode.json", "opencode.jsonc"].map(|name| users_file(folder.join(name)));
                own.into_iter().chain(projects).flat_map(|settings| of_opencode(&settings)).collect()
            }
        };
        ReadDenials { patterns: lines.iter().filter_map(|line| self.pattern(line)).collect(), tops }
    }

    /// One that is not absolute fits at any depth, and one that begins with `!` allows.
    fn pattern(&self, line: &str) -> Option<Pattern> {
        let path = line.strip_prefix('!').unwrap_or(line).trim_end_matches('/');
        let glob = match path.strip_prefix("~/") {
            Some(rest) => format!("{}/{rest}", globset::escape(&self.home().to_string_lossy())),
            None if path.starts_with('/') => path.into(),
            None => format!("**/{}", path.trim_start_matches("./")),
        };
        let glob = GlobBuilder::new(&glob).case_insensitive(true).build().ok()?.compile_matcher();
        Some(Pattern { glob, denies: !line.starts_with('!') })
    }
}

/// To claude one slash is the project's top, and two are the disk's.
fn of_claude(settings: &Value) -> Vec<String> {
    let rules = ["deny", "ask"].iter().flat_map(|list| settings["permissions"][list].as_array()).flatten();
    let path = |rule: &str| match rule.strip_prefix("Read")? {
        "" => Some("*".into()),
        argument => {
            let path = argument.strip_prefix('(')?.strip_suffix(')')?;
            Some(path.strip_prefix('/').unwrap_or(path).into())
        }
    };
    rules.filter_map(|rule| path(rule.as_str()?)).collect()
}

/// Of any profile, at whatever depth its tables have them.
fn of_codex(table: &Value) -> Vec<String> {
    let entries = table.as_object().into_iter().flatten().filter(|(key, _)| *key != "network");
    entries
        .flat_map(|(key, value)| if value == "deny" || value == "none" { vec![key.clone()] } else { of_codex(value) })
        .collect()
}

fn of_ignore_list(list: &str) -> Vec<String> {
    let lines = list.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    lines.map(|line| line.strip_prefix('/').unwrap_or(line).replacen("!/", "!", 1)).collect()
}

/// Version 1 has a map for each tool, and version 2 one list.
fn of_opencode(settings: &Value) -> Vec<String> {
    let line = |path: &str, effect: &Value| format!("{}{path}", if effect == "allow" { "!" } else { "" });
    let mut lines = Vec::new();
    for scope in [settings, &settings["agent"]["build"], &settings["agents"]["build"]] {
        match &scope["permission"]["read"] {
            Value::Object(paths) => lines.extend(paths.iter().map(|(path, effect)| line(path, effect))),
            Value::Null => {}
            effect => lines.push(line("*", effect)),
        }
        let rules = scope["permissions"].as_array().into_iter().flatten().filter(|rule| rule["action"] == "read");
        lines.extend(rules.filter_map(|rule| Some(line(rule["resource"].as_str()?, &rule["effect"]))));
    }
    lines
}

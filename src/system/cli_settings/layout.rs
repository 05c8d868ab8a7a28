//! Where in a project each CLI looks for settings, and which of those can make it run something.

use std::path::Path;

use serde_json::{Value, json};

use crate::pure::harness::merge;

pub struct Layout {
    pub cli: &'static str,
    /// Files and folders, parted by spaces.
    pub places: &'static [(&'static str, Kind)],
    /// Those that the CLI does not read once the project's settings are switched off.
    pub instructions: &'static str,
    /// Those that it reads where there are none of the above.
    pub other_instructions: &'static str,
}

pub enum Kind {
    /// JSON or TOML. Any key but these, whose parts are parted by dots, is taken to name a command.
    Settings {
        /// They hold in a stand-in too.
        kept: &'static str,
        /// They are harmless, but allow things or do not matter to a turn.
        dropped: &'static str,
    },
    /// Whatever is there may be run.
    Programs,
    /// Skills and commands, which count only where they have hooks or shell lines.
    Prompts,
    /// They allow and forbid, and run nothing. The CLI takes them in no other way.
    Rules,
    /// Markdown, whose front matter allows and forbids.
    Agents,
}

pub static LAYOUTS: [Layout; 4] = [
    Layout {
        cli: "claude",
        places: &[
            (
                ".claude/settings.json .claude/settings.local.json .mcp.json",
                Kind::Settings {
                    kept: "permissions.deny permissions.ask model attribution includeCoAuthoredBy language \
                        disabledMcpjsonServers",
                    dropped: "permissions outputStyle respectGitignore cleanupPeriodDays spinnerTipsEnabled",
                },
            ),
            (".claude/hooks", Kind::Programs),
            (".claude/skills .claude/commands .claude/agents", Kind::Prompts),
        ],
        instructions: "CLAUDE.md .claude/CLAUDE.md CLAUDE.local.md .claude/rules",
        other_instructions: "",
    },
    Layout {
        cli: "codex",
        places: &[
            (
                ".codex/config.toml",
                Kind::Settings {
                    kept: "model model_reasoning_effort model_verbosity personality developer_instructions",
                    dropped: "sandbox_mode approval_policy sandbox_workspace_write default_permissions permissions",
                },
            ),
            (".codex/hooks.json .codex/hooks", Kind::Programs),
            (".codex/rules", Kind::Rules),
        ],
        instructions: "AGENTS.md AGENTS.override.md",
        other_instructions: "",
    },
    Layout {
        cli: "gemini",
        places: &[
            (
                ".gemini/settings.json",
                Kind::Settings {
                    kept: "tools.exclude",
                    dropped: "tools.allowed tools.core context model ui privacy output",
                },
            ),
            (".gemini/hooks .gemini/extensions .gemini/.env", Kind::Programs),
            (".gemini/policies", Kind::Rules),
        ],
        instructions: "",
        other_instructions: "",
    },
    Layout {
        cli: "opencode",
        places: &[
            (
                "opencode.json opencode.jsonc .opencode/opencode.json .opencode/opencode.jsonc",
                Kind::Settings {
                    kept: "permission permissions tools agent agents default_agent model small_model instructions",
                    dropped: "theme keybinds tui autoupdate watcher compaction",
                },
            ),
            (".opencode/plugin .opencode/plugins .opencode/tool .opencode/tools", Kind::Programs),
            (".opencode/agent .opencode/agents .opencode/mode .opencode/modes", Kind::Agents),
        ],
        instructions: "AGENTS.md",
        other_instructions: "CLAUDE.md",
    },
];

/// The names of the files and folders, at any depth, that tell an agent what to do and what not.
const AGENT_FILES: &str = ".claude .codex .gemini .opencode .agents .mcp.json opencode.json opencode.jsonc \
    .geminiignore claude.md claude.local.md agents.md agents.override.md gemini.md";

/// On a Mac, `.Claude` is the same folder.
pub fn is_agent_file(path: &Path) -> bool {
    path.iter().any(|part| AGENT_FILES.split_whitespace().any(|name| part.eq_ignore_ascii_case(name)))
}

impl Layout {
    pub fn of(cli: &str) -> Option<&'static Layout> {
        LAYOUTS.iter().find(|layout| layout.cli == cli)
    }

    pub fn kind_of(&self, path: &Path) -> &Kind {
        let holds = |names: &str| names.split(' ').any(|name| path.ancestors().any(|place| place.ends_with(name)));
        self.places.iter().rfind(|(names, _)| holds(names)).map_or(&Kind::Programs, |(_, kind)| kind)
    }
}

impl Kind {
    pub fn names_commands(&self, content: &Value) -> bool {
        match self {
            Kind::Settings { kept, dropped } => {
                let mut rest = content.clone();
                for key in kept.split(' ').chain(dropped.split(' ')) {
                    if let Some(value) = rest.pointer_mut(&pointer(key)) {
                        value.take();
                    }
                }
                !is_blank(&rest)
            }
            Kind::Programs | Kind::Prompts => true,
            Kind::Rules | Kind::Agents => false,
        }
    }

    /// What of a file can be given to the CLI in another way. Unless it `may_run`, that is only what is kept.
    pub fn stand_in(&self, content: &Value, may_run: bool) -> Value {
        let mut settings = json!({});
        match self {
            Kind::Settings { .. } if may_run && content.is_object() => settings = content.clone(),
            Kind::Settings { kept, .. } => {
                for key in kept.split(' ') {
                    if let Some(value) = content.pointer(&pointer(key)) {
                        merge(&mut settings, key.rsplit('.').fold(value.clone(), |inner, part| json!({part: inner})));
                    }
                }
            }
            Kind::Agents if content["agent"].is_object() => settings["agent"] = content["agent"].clone(),
            Kind::Agents | Kind::Programs | Kind::Prompts | Kind::Rules => {}
        }
        settings
    }
}

fn pointer(key: &str) -> String {
    format!("/{}", key.replace('.', "/"))
}

fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Object(fields) => fields.values().all(is_blank),
        Value::Array(items) => items.is_empty(),
        _ => false,
    }
}

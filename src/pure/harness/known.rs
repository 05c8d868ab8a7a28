//! The CLIs that bgsup knows by name. Each is a built-in agent.

use std::fmt;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use semver::Version;

use crate::pure::domain::{Agent, Harness, Settings};

pub struct KnownCli {
    pub name: &'static str,
    protocol: Harness,
    arguments: &'static [&'static str],
    pub package: &'static str,
    /// The oldest version that is known to work, and the newest that is tested.
    pub oldest: Version,
    pub tested: Version,
    pub login: &'static str,
    /// Arguments that exit 0 if it is logged in.
    pub login_status: &'static [&'static str],
    pub hazard: Option<Hazard>,
    /// How far off its estimated usage can be, if it has any.
    pub estimates: &'static str,
    /// Folders with its commands or skills, under the home directory or the project's.
    pub command_folders: &'static [&'static str],
}

/// A setting with which a CLI never finishes its handshake.
pub struct Hazard {
    /// A JSON file, under the home directory or the project's.
    pub file: &'static str,
    /// Its keys are parted by dots.
    pub setting: &'static str,
    /// It does the same as the setting.
    pub variable: &'static str,
}

pub static KNOWN: [KnownCli; 4] = [
    KnownCli {
        name: "claude",
        protocol: Harness::Claude,
        arguments: &[],
        package: "@anthropic-ai/claude-code",
        oldest: Version::new(2, 1, 240),
        tested: Version::new(2, 1, 358),
        login: "claude auth login",
        login_status: &["auth", "status"],
        hazard: None,
        estimates: "",
        command_folders: &[".claude/commands", ".claude/skills"],
    },
    KnownCli {
        name: "codex",
        protocol: Harness::Codex,
        arguments: &[],
        package: "@openai/codex",
        oldest: Version::new(0, 143, 0),
        tested: Version::new(0, 177, 3),
        login: "codex login",
        login_status: &["login", "status"],
        hazard: None,
        estimates: "",
        command_folders: &[".codex/skills", ".agents/skills"],
    },
    KnownCli {
        name: "gemini",
        protocol: Harness::Acp,
        arguments: &[],
        package: "@google/gemini-cli",
        oldest: Version::new(0, 72, 0),
        tested: Version::new(0, 72, 0),
        login: "gemini",
        login_status: &[],
        hazard: Some(Hazard { file: ".gemini/settings.json", setting: "tools.sandbox", variable: "GEMINI_SANDBOX" }),
        estimates: "Until its turn ends, gemini counts cache reads as input, so it may have used far less.",
        // Over ACP it runs only its built-in ones.
        command_folders: &[],
    },
    KnownCli {
        name: "opencode",
        protocol: Harness::Acp,
        arguments: &["acp"],
        package: "@opencode/cli",
        oldest: Version::new(1, 19, 5),
        tested: Version::new(2, 2, 5),
        login: "opencode auth login",
        login_status: &[],
        hazard: None,
        estimates: "OpenCode 1 tells only of each turn's last model call, so it may have used far more.",
        command_folders: &[
            ".opencode/command",
            ".opencode/commands",
            ".config/opencode/command",
            ".config/opencode/commands",
        ],
    },
];

/// The settings before any file has been read.
pub fn built_in() -> Settings {
    let agent = |cli: &KnownCli| {
        let command = [&cli.name].into_iter().chain(cli.arguments).map(|word| word.to_string()).collect();
        (cli.name.into(), Agent { command, tells_cost: cli.is_opencode(), ..cli.protocol.agent() })
    };
    Settings { agents: KNOWN.iter().map(agent).collect(), ..Settings::default() }
}

impl KnownCli {
    pub fn is_opencode(&self) -> bool {
        self.name == "opencode"
    }

    /// Also behind a wrapper, where the protocol tells.
    pub fn of_agent(agent: &Agent) -> Option<&'static KnownCli> {
        KnownCli::of(&agent.command).or_else(|| KNOWN.iter().find(|cli| cli.name == agent.harness.to_string()))
    }

    pub fn of(command: &[String]) -> Option<&'static KnownCli> {
        let program = Path::new(command.first()?).file_name()?;
        KNOWN.iter().find(|cli| program == cli.name)
    }
}

pub fn install_hint(command: &[String]) -> String {
    let program = command.first().map_or("", String::as_str);
    match KnownCli::of(command) {
        Some(cli) => format!("{program} is not installed: run `npm install -g {}`", cli.package),
        None if program.contains('/') && !program.starts_with('/') => {
            format!("`{program}` is not in the task's directory, or not executable: commit it, or give its full path")
        }
        None => format!("`{program}` is not installed or not executable: install it, or correct the agent's `command`"),
    }
}

impl fmt::Display for Hazard {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Hazard { file, setting, variable } = self;
        write!(f, "it hangs while `{setting}` is set in {file}, or {variable} in the environment: turn that off")
    }
}

/// The first three numbers with dots between them in a text, such as a CLI prints for `--version`.
pub fn find_version(text: &str) -> Option<Version> {
    static NUMBERS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[0-9]+\.[0-9]+\.[0-9]+").expect("valid"));
    NUMBERS.find(text)?.as_str().parse().ok()
}

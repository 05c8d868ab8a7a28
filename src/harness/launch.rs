//! The command line of a turn. Everything is set by flags for one launch, so the user's settings files stay untouched.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::domain::{Agent, Harness, Permissions, Usd};

/// A CLI that bgsup knows by name.
pub struct KnownCli {
    pub name: &'static str,
    pub package: &'static str,
    pub tested: &'static str,
    pub login: &'static str,
    /// Arguments that exit 0 if it is logged in.
    pub login_status: &'static [&'static str],
}

pub const KNOWN: [KnownCli; 3] = [
    KnownCli {
        name: "claude",
        package: "@anthropic-ai/claude-code",
        tested: "2.1.358",
        login: "claude auth login",
        login_status: &["auth", "status"],
    },
    KnownCli {
        name: "codex",
        package: "@openai/codex",
        tested: "0.177.3",
        login: "codex login",
        login_status: &["login", "status"],
    },
    KnownCli { name: "gemini", package: "@google/gemini-cli", tested: "0.72.0", login: "gemini", login_status: &[] },
];

impl KnownCli {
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

#[derive(Clone, Debug)]
pub struct Launch {
    pub harness: Harness,
    pub command: Vec<String>,
    pub model: Option<String>,
    pub permissions: Permissions,
    pub dir: PathBuf,
    pub conversation: Option<String>,
    pub prompt: String,
    /// For the CLIs that take standing instructions apart from the prompt.
    pub protocol: String,
    pub mcp: Option<McpServer>,
    pub max_cost: Option<Usd>,
}

#[derive(Clone, Debug)]
pub struct McpServer {
    pub command: String,
    pub args: Vec<String>,
}

/// An argument. Those that name files are completed on the machine where the CLI runs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Arg {
    Word(String),
    /// The path of a temporary file with this name and content.
    File(String, String),
    /// This path under the home directory.
    Home(String),
    /// The bgsup that is there.
    Itself,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Invocation {
    pub args: Vec<Arg>,
    /// Variables to set, or with `None` to remove.
    pub env: Vec<(String, Option<String>)>,
}

impl Invocation {
    pub fn of<T: ToString>(words: impl IntoIterator<Item = T>) -> Invocation {
        let mut invocation = Invocation::default();
        invocation.add(words);
        invocation
    }

    fn add<T: ToString>(&mut self, words: impl IntoIterator<Item = T>) {
        self.args.extend(words.into_iter().map(|word| Arg::Word(word.to_string())));
    }

    fn option(&mut self, flag: &str, value: Option<impl ToString>) {
        self.add(value.into_iter().flat_map(|value| [flag.to_owned(), value.to_string()]));
    }

    pub fn set(&mut self, name: &str, value: impl ToString) {
        self.env.push((name.into(), Some(value.to_string())));
    }
}

impl Launch {
    pub fn invocation(&self) -> Invocation {
        let mut line = Invocation::of(&self.command);
        if let Some(model) = &self.model {
            line.set("BGSUP_MODEL", model);
        }
        match self.harness {
            Harness::Claude => self.claude(&mut line),
            Harness::Codex => self.codex(&mut line),
            Harness::Acp if is_gemini(&self.command) => self.gemini(&mut line),
            Harness::Acp | Harness::Text | Harness::Outside => {}
        }
        line
    }

    fn claude(&self, line: &mut Invocation) {
        line.add(
            "-p --input-format stream-json --output-format stream-json --verbose --include-partial-messages".split(' '),
        );
        line.add(["--permission-prompt-tool", "stdio", "--permission-mode"]);
        line.add::<&&str>(match self.permissions {
            Permissions::ReadOnly => &["dontAsk", "--tools", "Read,Grep,Glob"][..],
            Permissions::Ask => &["manual"],
            // `bypassPermissions` refuses to run as root, so for `full` bgsup allows each request itself.
            Permissions::Edits | Permissions::Full => &["acceptEdits"],
        });
        let tools = "Agent,Task,Workflow,EnterWorktree,ExitWorktree,ScheduleWakeup,CronCreate,CronDelete,CronList,ListAgents,SendMessage";
        line.add(["--disallowedTools", tools, "--append-system-prompt-file"]);
        line.args.push(Arg::File("protocol.md".into(), self.protocol.clone()));
        line.option("--model", self.model.as_ref());
        line.option("--resume", self.conversation.as_ref());
        line.option("--max-budget-usd", self.max_cost.map(Usd::dollars));
        if let Some(McpServer { command, args }) = &self.mcp {
            let config = json!({"mcpServers": {"bgsup": {"command": command, "args": args, "alwaysLoad": true}}});
            line.add(["--mcp-config", &config.to_string(), "--allowedTools", "mcp__bgsup"]);
        }
        // A background shell would start a turn of its own after this one has ended.
        line.set("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", 1);
        let inherited = [
            "CLAUDE_CODE_SKIP_PROMPT_HISTORY",
            "CLAUDECODE",
            "CLAUDE_CODE_SESSION_ID",
            "CLAUDE_CODE_CHILD_SESSION",
            "CLAUDE_CODE_MESSAGING_SOCKET",
            "CLAUDE_CODE_MESSAGING_TOKEN",
        ];
        line.env.extend(inherited.map(|name| (name.into(), None)));
    }

    fn codex(&self, line: &mut Invocation) {
        line.add(["app-server", "-c", "agents.enabled=false"]);
        if let Some(McpServer { command, args }) = &self.mcp {
            let settings =
                [("command", json!(command)), ("args", json!(args)), ("default_tools_approval_mode", json!("approve"))];
            settings
                .iter()
                .for_each(|(key, value)| line.option("-c", Some(format!("mcp_servers.bgsup.{key}={value}"))));
        }
    }

    fn gemini(&self, line: &mut Invocation) {
        let lacks = |flag: &&str| !self.command.iter().any(|word| word.split('=').next() == Some(flag));
        line.add(["--acp", "--skip-trust"].into_iter().filter(lacks));
        let mode = match self.permissions {
            Permissions::ReadOnly | Permissions::Ask => "default",
            Permissions::Edits => "auto_edit",
            Permissions::Full => "yolo",
        };
        line.option("--approval-mode", Some(mode).filter(|_| lacks(&"--approval-mode")));
        line.option("-m", self.model.as_ref());
        let writers = ["write_file", "replace", "run_shell_command", "enter_plan_mode"];
        let denied = writers.into_iter().filter(|_| self.permissions == Permissions::ReadOnly).chain(["invoke_agent"]);
        let mut policy: String = denied
            .map(|tool| format!("[[rule]]\ntoolName = \"{tool}\"\ndecision = \"deny\"\npriority = 999\n\n"))
            .collect();
        policy += "[[rule]]\nmcpName = \"bgsup\"\ntoolName = \"*\"\ndecision = \"allow\"\npriority = 900\n";
        // `--policy` replaces the user's own policies unless they are named too.
        let flag = || Arg::Word("--policy".into());
        line.args.extend([
            flag(),
            Arg::File("bgsup.toml".into(), policy),
            flag(),
            Arg::Home(".gemini/policies".into()),
        ]);
        line.set("GEMINI_CLI_NO_RELAUNCH", true);
    }
}

fn is_gemini(command: &[String]) -> bool {
    KnownCli::of(command).is_some_and(|cli| cli.name == "gemini")
}

/// The command that opens a conversation in the agent's own interface, if it has one.
pub fn interactive(agent: &Agent, conversation: &str) -> Option<Vec<String>> {
    let (command, resume) = match agent.harness {
        Harness::Claude => (&agent.command[..], "--resume"),
        Harness::Codex => (&agent.command[..], "resume"),
        Harness::Acp if is_gemini(&agent.command) => (&agent.command[..1], "--resume"),
        Harness::Acp | Harness::Text | Harness::Outside => return None,
    };
    (!agent.is_remote()).then(|| [command, &[resume.into(), conversation.into()]].concat())
}

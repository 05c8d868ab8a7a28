//! What each harness means for a turn. Every match here is exhaustive, so a new one is complete once it compiles.

use super::{Format, Invocation, Launch, acp, claude, codex};
use crate::pure::domain::{Agent, Harness};

impl Harness {
    /// The profile that says nothing but `harness`.
    pub fn agent(self) -> Agent {
        let command = match self {
            Harness::Claude | Harness::Codex => vec![self.to_string()],
            Harness::Acp | Harness::Text | Harness::Outside => Vec::new(),
        };
        Agent { harness: self, command, ..Agent::default() }
    }

    pub fn format(self) -> Format {
        match self {
            Harness::Claude => Format::Claude,
            Harness::Codex => Format::CodexApp,
            Harness::Acp => Format::Acp,
            Harness::Text | Harness::Outside => Format::Text,
        }
    }

    /// Where an administrator may have fixed the CLI's MCP servers. If so, it exits when it is given one more.
    pub fn managed_mcp_files(self) -> &'static [&'static str] {
        match self {
            Harness::Claude => claude::MANAGED_MCP_FILES,
            Harness::Codex | Harness::Acp | Harness::Text | Harness::Outside => &[],
        }
    }
}

impl Launch {
    pub fn invocation(&self) -> Invocation {
        let mut line = Invocation::of(&self.command);
        if let Some(model) = &self.model {
            line.set("BGSUP_MODEL", model);
        }
        match self.protocol {
            Harness::Claude => claude::complete(&mut line, self),
            Harness::Codex => codex::complete(&mut line, self),
            Harness::Acp => acp::complete(&mut line, self),
            Harness::Text | Harness::Outside => {}
        }
        line
    }
}

/// The command that opens a conversation in the agent's own interface, if it has one.
pub fn interactive(agent: &Agent, conversation: &str) -> Option<Vec<String>> {
    if agent.has_launcher() {
        return None;
    }
    let (command, resume) = match agent.harness {
        Harness::Claude => (&agent.command[..], "--resume"),
        Harness::Codex => (&agent.command[..], "resume"),
        Harness::Acp => (agent.command.get(..1)?, acp::resume_flag(&agent.command)?),
        Harness::Text | Harness::Outside => return None,
    };
    Some([command, &[resume.into(), conversation.into()]].concat())
}

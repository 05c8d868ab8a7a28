//! The values of an agent's `harness` setting. Every match here is exhaustive, so a new one is complete once it compiles.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};

use super::{Format, Invocation, Launch, acp, claude, codex};
use crate::pure::domain::{Agent, Harness};

/// Its names are stored in journals.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantNames, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Protocol {
    Claude,
    Codex,
    Acp,
    Text,
    Outside,
}

impl Protocol {
    pub fn of(harness: &Harness) -> Protocol {
        harness.name.parse().expect("every harness comes from a protocol")
    }

    /// What the core is told of it.
    pub fn harness(self) -> Harness {
        let name = self.to_string();
        match self {
            Protocol::Claude => Harness { name, reports_cost: true, takes_instructions: true, passes_reasons: true },
            Protocol::Codex => Harness { name, reports_cost: false, takes_instructions: true, passes_reasons: true },
            Protocol::Acp | Protocol::Text => {
                Harness { name, reports_cost: false, takes_instructions: false, passes_reasons: false }
            }
            Protocol::Outside => Harness::outside(),
        }
    }

    /// The profile that says nothing but `harness`.
    pub fn agent(self) -> Agent {
        let command = match self {
            Protocol::Claude | Protocol::Codex => vec![self.to_string()],
            Protocol::Acp | Protocol::Text | Protocol::Outside => Vec::new(),
        };
        Agent { harness: self.harness(), command, ..Agent::default() }
    }

    pub fn format(self) -> Format {
        match self {
            Protocol::Claude => Format::Claude,
            Protocol::Codex => Format::CodexApp,
            Protocol::Acp => Format::Acp,
            Protocol::Text | Protocol::Outside => Format::Text,
        }
    }

    /// Where an administrator may have fixed the CLI's MCP servers. If so, it exits when it is given one more.
    pub fn managed_mcp_files(self) -> &'static [&'static str] {
        match self {
            Protocol::Claude => claude::MANAGED_MCP_FILES,
            Protocol::Codex | Protocol::Acp | Protocol::Text | Protocol::Outside => &[],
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
            Protocol::Claude => claude::complete(&mut line, self),
            Protocol::Codex => codex::complete(&mut line, self),
            Protocol::Acp => acp::complete(&mut line, self),
            Protocol::Text | Protocol::Outside => {}
        }
        line
    }
}

/// The command that opens a conversation in the agent's own interface, if it has one.
pub fn interactive(agent: &Agent, conversation: &str) -> Option<Vec<String>> {
    if agent.has_launcher() {
        return None;
    }
    let (command, resume) = match Protocol::of(&agent.harness) {
        Protocol::Claude => (&agent.command[..], "--resume"),
        Protocol::Codex => (&agent.command[..], "resume"),
        Protocol::Acp => (agent.command.get(..1)?, acp::resume_flag(&agent.command)?),
        Protocol::Text | Protocol::Outside => return None,
    };
    Some([command, &[resume.into(), conversation.into()]].concat())
}

//! How to talk to each kind of CLI. Pure: bytes in, facts and bytes out.
//!
//! A [`Session`] serves a live turn and a replay alike. Its `Codec` decodes one CLI's lines, and passes only the main
//! agent's own reply text to the scanner. With a [`Launch`] it also says what to send; without one it only listens.

mod acp;
mod agent_sandbox;
mod claude;
mod codec;
mod codex;
mod fact;
mod failure;
mod form;
mod format;
mod invocation;
mod json;
mod known;
mod launch;
mod logs;
mod media;
mod output;
mod project_settings;
mod protocol;
mod session;
#[cfg(test)]
mod tests;

pub use acp::OpenCodeSetup;
pub use agent_sandbox::{AgentConfinement, AgentSandbox};
use codec::Codec;
pub use fact::{Fact, ToolResult};
pub use format::Format;
pub use invocation::{Arg, Invocation};
pub use json::merge;
pub use known::{Hazard, KNOWN, KnownCli, built_in, find_version, install_hint};
pub use launch::{Launch, McpServer};
pub use media::{Content, Input, Media};
pub use project_settings::{ProjectSettings, StandIn};
pub use protocol::interactive;
pub use session::Session;

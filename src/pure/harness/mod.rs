//! How to talk to each kind of CLI. Pure: bytes in, facts and bytes out.
//!
//! A [`Session`] serves a live turn and a replay alike. Its `Codec` decodes one CLI's lines, and passes only the main
//! agent's own reply text to the scanner. With a [`Launch`] it also says what to send; without one it only listens.

mod acp;
mod claude;
mod codex;
mod fact;
mod failure;
mod form;
mod format;
mod json;
mod known;
mod launch;
mod logs;
mod media;
mod output;
mod protocol;
mod session;
#[cfg(test)]
mod tests;

pub use fact::{Fact, ToolResult};
pub use format::Format;
pub use known::{Hazard, KNOWN, KnownCli, built_in, find_version, install_hint};
pub use launch::{Arg, Invocation, Launch, McpServer};
pub use media::{Content, Input, Media};
use output::Output;
pub use protocol::{Protocol, interactive};
pub use session::Session;

use crate::pure::domain::{MailId, Permissions, Reply};

/// One CLI's protocol, for one turn. Those that are only ever read from logs need nothing but `line`.
trait Codec: Send {
    fn start(&mut self, _out: &mut Output) {}

    /// Decodes one line. `None`, and no effect, when it is not one of the protocol's.
    fn line(&mut self, line: &str, out: &mut Output) -> Option<()>;

    /// The output is over, and may not have said how it ended.
    fn finish(&mut self, _out: &mut Output) {}

    fn reply(&mut self, _request: &str, _reply: &Reply, _out: &mut Output) {}

    /// Sends a message into the running turn. Says whether it could.
    fn steer(&mut self, _mail: MailId, _input: &Input, _out: &mut Output) -> bool {
        false
    }

    /// Holds the running turn to another level. Says whether it could.
    fn permit(&mut self, _level: Permissions, _out: &mut Output) -> bool {
        false
    }

    /// Asks the CLI to end the turn. Says whether an answer can be expected.
    fn interrupt(&mut self, _out: &mut Output) -> bool {
        false
    }

    fn is_starting(&self) -> bool {
        false
    }

    fn is_confidential(&self) -> bool {
        false
    }

    /// Whether the CLI needs time after its turn, to save the conversation.
    fn saves_on_exit(&self) -> bool {
        true
    }
}

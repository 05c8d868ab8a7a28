//! What each CLI's protocol has to provide.

use super::Input;
use super::output::Output;
use crate::pure::domain::{MailId, Permissions, Reply};

/// One CLI's protocol, for one turn. Those that are only ever read from logs need nothing but `line`.
pub trait Codec: Send {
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

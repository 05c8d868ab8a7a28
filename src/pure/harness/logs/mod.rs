//! Formats that bgsup never drives, but that people have logs of.

mod claude_saved;
mod codex_exec;
mod codex_rollout;
mod gemini_output;
mod gemini_saved;
mod opencode_run;

pub use claude_saved::ClaudeSaved;
pub use codex_exec::CodexExec;
pub use codex_rollout::CodexRollout;
pub use gemini_output::{GeminiJson, GeminiStream};
pub use gemini_saved::GeminiSaved;
pub use opencode_run::OpenCodeRun;

use std::collections::HashSet;
use std::hash::BuildHasher;

use super::Codec;
use super::output::Output;
use crate::pure::domain::{Cause, Outcome};

/// The records that have been read. A resume may write earlier ones again, and people join logs that overlap.
#[derive(Default)]
struct Seen(HashSet<u64>);

impl Seen {
    fn is_new(&mut self, identity: &str) -> bool {
        self.0.insert(self.0.hasher().hash_one(identity))
    }
}

pub struct Unknown;

impl Codec for Unknown {
    fn line(&mut self, _: &str, _: &mut Output) -> Option<()> {
        None
    }

    fn finish(&mut self, out: &mut Output) {
        out.end(Outcome::failed(Cause::Malformed, "The file is in no format that bgsup knows", ""));
    }
}

//! What is kept on disk: the journal of events, and each task's transcript.

mod journal;
mod record;
pub mod transcript;

pub use journal::Journal;

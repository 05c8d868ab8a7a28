//! What is kept on disk: the journal of events, and each task's transcript.

mod journal;
pub mod transcript;

pub use journal::Journal;

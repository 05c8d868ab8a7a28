//! What is kept on disk: the journal of events, and each task's transcript.

mod cache;
mod journal;
mod record;
mod summary;
pub mod transcript;
mod v1;

pub use journal::{Durability, Journal};
pub use summary::Summary;

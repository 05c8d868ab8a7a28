//! A task's transcript as the items that the output pane shows.

mod compose;
mod item;

pub use compose::{Addition, Arrival, Batch, Composer, Opening};
pub use item::{FoldContent, Item};
use regex::Regex;

/// Which of a transcript's parts the pane is to show.
#[derive(Debug)]
pub enum Wanted {
    End,
    Part(u64, Arrival),
    /// The nearest with a match, going back from before this one and round the start.
    Match {
        query: Regex,
        before: u64,
    },
}

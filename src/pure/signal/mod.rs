//! Reads the four blocks out of an agent's reply, as models really write them. Pure.
//!
//! `scan` finds blocks by their `marker` lines, `fields` splits a body by key and indentation, and `read` gives
//! the fields their meaning. No YAML library sees a body: it would cut `Fixed issue #42` short without an error.

mod deliverables;
mod divide;
mod fields;
mod flow;
mod line;
mod marker;
mod model;
mod questions;
mod read;
mod scan;
#[cfg(test)]
mod tests;

pub use divide::{Divider, Piece, preface, prose};
pub use marker::Fence;
pub use model::{Independence, Kind, Malformed, Priority, Question, Reading, Signal, Status};
pub use scan::{Scanner, from_json, scan};

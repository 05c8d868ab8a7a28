//! The parts that views are drawn from. None of them knows of tasks or asks.

pub mod fields;
pub mod frame;
mod inline;
pub mod list;
pub mod markdown;
pub mod page;
mod table;
pub mod theme;
pub mod wrap;

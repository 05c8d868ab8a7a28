//! Every run of a check or a hook: on a commit, in the checkout of the slot that the job holds.

pub mod batch;
pub mod hooks;
pub mod judge;
pub mod probe;
pub mod prove;
mod ready;
mod slot;

pub use slot::Slot;

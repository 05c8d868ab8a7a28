//! No file, process, environment or clock: all that can be decided from what is given.
//!
//! Each module uses only those above it.

pub mod limits;

pub mod text;

pub mod signal;

pub mod domain;

pub mod proof;

pub mod sandbox;

pub mod harness;

pub mod view;

pub mod prompt;

//! The disk, git, processes and the socket.
//!
//! Each module uses only those above it.

pub mod os;

pub mod sandbox;

pub mod keeper;

pub mod git;

pub mod forge;

pub mod project;

pub mod config;
pub mod conversations;

pub mod cli_settings;

pub mod store;

pub mod workspace;

pub mod web;

pub mod wire;

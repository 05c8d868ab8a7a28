//! All that talks to a daemon.
//!
//! Each module uses only those above it.

pub mod submit;

pub mod replay;

pub mod fleet;

pub mod tui;

pub mod web;

pub mod mcp;

pub mod folder;

pub mod demo;

pub mod cli;

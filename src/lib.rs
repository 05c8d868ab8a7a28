//! bgsup supervises background coding agents from one inbox. The only public item is [`main`].
//!
//! ```text
//! agent CLI <-> keeper <-> harness -> signal -> domain -> journal
//!                  |                              ^  |
//!              transcript                 command |  | view
//!                                          tui, cli, mcp
//! ```
//!
//! The modules are listed in layers, and each uses only those above it. `docs/architecture.md` has the invariants.

// Pure: no file, process, environment or clock.
mod limits;

mod text;

mod signal;

mod domain;

mod harness;

mod view;

mod prompt;

// The disk and the operating system.
mod os;

mod git;

mod forge;

mod project;

mod config;

mod store;

mod workspace;

mod keeper;

mod wire;

mod daemon;

// Clients.
mod submit;

mod replay;

mod fleet;

mod tui;

mod mcp;

mod folder;

mod demo;

mod cli;

/// Runs the `bgsup` command line.
pub fn main() -> std::process::ExitCode {
    cli::main()
}

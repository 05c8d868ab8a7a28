//! bgsup supervises background coding agents from one inbox. The only public item is [`main`].
//!
//! ```text
//! agent CLI <-> keeper <-> harness -> signal -> domain -> journal
//!                  |                              ^  |
//!              transcript                 command |  | view
//!                                          tui, cli, mcp
//! ```
//!
//! Each layer uses only those above it. `docs/architecture.md` has the invariants.

mod pure;

mod system;

mod daemon;

mod clients;

/// Runs the `bgsup` command line.
pub fn main() -> std::process::ExitCode {
    clients::cli::main()
}

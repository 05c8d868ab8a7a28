//! A policy, and the command line that holds a command to it. `system::sandbox` makes the policy for one machine.

pub mod bubblewrap;
mod policy;
pub mod seatbelt;
pub mod secrets;

use std::path::PathBuf;

pub use policy::{Access, Policy};
use serde::{Deserialize, Serialize};

/// What one command may do, beside writing its own folder and reading the system and the toolchains.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Confinement {
    /// A path may begin with `~`. Of two entries for one path, the later holds.
    pub paths: Vec<(PathBuf, Access)>,
    /// Settings files that it may read without their secrets.
    pub censored: Vec<PathBuf>,
    /// The folder of the project's own package caches.
    pub caches: PathBuf,
    pub has_network: bool,
    /// It gets the package managers' tokens.
    pub installs: bool,
    /// Variables that are passed on though they look secret.
    pub variables: Vec<String>,
    /// Where the sandbox cannot start, the command runs without it.
    pub is_optional: bool,
}

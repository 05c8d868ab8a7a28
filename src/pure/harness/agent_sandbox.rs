//! How a CLI's own sandbox is to confine its agent's commands.

use std::path::PathBuf;

/// What a confined agent is told, so that it does not ask for what it can do without.
pub(super) const ADVICE: &str = "\n\nYour commands run in a sandbox. Leaving it has to wait for the human, who may be away \
    for hours, so do that only if the task cannot be done otherwise. Write temporary files under $TMPDIR. Git's own files \
    are read-only: `git diff` and `git show HEAD:file` work, but add, stash, checkout and commit do not.";

#[derive(Clone, Debug, Default)]
pub enum AgentSandbox {
    #[default]
    Off,
    /// It is wanted, and cannot start for this reason.
    Unavailable(String),
    On(AgentConfinement),
}

#[derive(Clone, Debug, Default)]
pub struct AgentConfinement {
    pub hidden: Vec<PathBuf>,
    /// What is the task's own, outside its directory too.
    pub readable: Vec<PathBuf>,
    pub writable: Vec<PathBuf>,
    pub git_dir: Option<PathBuf>,
    /// The variables that lead its commands to the project's package caches, and a shell script that sets them.
    pub caches: Vec<(String, PathBuf)>,
    pub exports: PathBuf,
}

//! Finds the hooks that judge a commit. No other command of ours runs one, except a push.

use std::path::PathBuf;

use anyhow::Result;
use rustix::fs::Access;

use super::Git;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum Hook {
    PreCommit,
    CommitMsg,
}

#[derive(Clone)]
pub struct Hooks {
    pub dir: PathBuf,
    /// In the order in which git runs them.
    pub present: Vec<Hook>,
}

impl Git {
    /// Those that `git commit` would run in this checkout, if there are any.
    pub fn hooks(&self) -> Result<Option<Hooks>> {
        let dir =
            PathBuf::from(self.with_hooks().run(["rev-parse", "--path-format=absolute", "--git-path", "hooks"])?);
        let is_executable = |hook: &Hook| rustix::fs::access(dir.join(hook.to_string()), Access::EXEC_OK).is_ok();
        let present: Vec<_> = [Hook::PreCommit, Hook::CommitMsg].into_iter().filter(is_executable).collect();
        if present.is_empty() { Ok(None) } else { Ok(Some(Hooks { dir, present })) }
    }
}

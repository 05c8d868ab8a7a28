//! Finds the hooks that judge a commit or a push, and runs them. No git command of ours runs one by itself.
//!
//! In a linked worktree git would hand a hook `GIT_DIR`, with which the hook's `git init` in a scratch folder
//! rewrites the user's repository. So a script runs them, with what they would find in the main checkout.

use std::path::{Path, PathBuf};

use anyhow::Result;
use rustix::fs::Access;

use super::{Git, Repository, entries};

/// A folder that has no hooks, and for those in git's config, each event that our own commands would raise.
/// Git 2.54 alone has such hooks and cannot switch off one for `reference-transaction`.
pub(super) const NO_HOOKS: [&str; 4] = [
    "core.hooksPath=/dev/null",
    "hook.reference-transaction.enabled=false",
    "hook.post-index-change.enabled=false",
    "hook.post-checkout.enabled=false",
];

/// `GIT_EDITOR` is as `git commit -m` sets it, to tell a hook that no editor will open.
const PRELUDE: &str = r#"exec 2>&1
unset $(git rev-parse --local-env-vars)
export PATH="$(git --exec-path):$PATH" GIT_EDITOR=:
status=0
"#;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "kebab-case")]
pub enum HookEvent {
    PreCommit,
    CommitMsg,
    PrePush,
}

/// All that git would run for one event.
#[derive(Clone)]
pub struct Hook {
    pub event: HookEvent,
    /// Shell commands, in git's order: those of its config, and then the file in the hooks folder.
    commands: Vec<String>,
    pub file: Option<PathBuf>,
}

impl Hook {
    /// A shell script that gives each command these arguments and this input, and fails if one of them does.
    pub fn script(&self, args: &[&str], input: &str) -> Result<String> {
        let input = shlex::try_quote(input)?;
        let mut script = String::from(PRELUDE);
        for command in &self.commands {
            let with_args = format!("{command} \"$@\"");
            let words = shlex::try_join(["sh", "-c", &with_args, command].into_iter().chain(args.iter().copied()))?;
            script += &format!("printf %s {input} | {words} || status=$?\n");
        }
        Ok(script + "exit $status")
    }
}

impl Git {
    /// The hooks that this checkout has for these events. A hook's file comes from the first folder that has it.
    pub fn hooks(&self, events: &[HookEvent], folders: &[PathBuf]) -> Result<Vec<Hook>> {
        let has_configured = self.query(["config", "--get-regexp", r"^hook\..*\.command$"])?.is_some();
        let mut hooks = Vec::new();
        for event in events.iter().copied() {
            let mut commands = if has_configured { self.configured_hooks(event)? } else { Vec::new() };
            let mut files = folders.iter().map(|folder| folder.join(event.to_string()));
            let file = files.find(|file| is_executable(file));
            if let Some(file) = &file {
                commands.push(shlex::try_quote(&file.to_string_lossy())?.into());
            }
            if !commands.is_empty() {
                hooks.push(Hook { event, commands, file });
            }
        }
        Ok(hooks)
    }

    /// Whether any checkout of the repository may have one. That most have none takes only one process to tell.
    pub fn may_have_hooks(&self, events: &[HookEvent], repository: &Repository) -> Result<bool> {
        // The last two let another checkout have settings that this one lacks.
        const KEYS: &str = r"^(core\.hookspath|hook\..*|includeif\..*|extensions\.worktreeconfig)$";
        let has_file = |event: &HookEvent| is_executable(&repository.git_dir.join("hooks").join(event.to_string()));
        Ok(events.iter().any(has_file) || self.with_hooks().query(["config", "--get-regexp", KEYS])?.is_some())
    }

    /// Where `git commit` looks for hooks in this checkout.
    pub fn hooks_folder(&self) -> Result<PathBuf> {
        Ok(self.with_hooks().run(["rev-parse", "--path-format=absolute", "--git-path", "hooks"])?.into())
    }

    /// Git lists nothing if there are none, or if it is older than 2.54 and would not run them.
    fn configured_hooks(&self, event: HookEvent) -> Result<Vec<String>> {
        let listed = self.output(["hook", "list", "-z", &event.to_string()], b"")?;
        if !matches!(listed.status.code(), Some(0 | 1 | 129)) {
            return Err(self.refusal(&listed));
        }
        // One that is switched off is listed with a word before its name, and so has no command.
        let command = |name| self.setting(&format!("hook.{}.command", String::from_utf8_lossy(name))).transpose();
        entries(&listed.stdout).filter_map(command).collect()
    }
}

fn is_executable(file: &Path) -> bool {
    rustix::fs::access(file, Access::EXEC_OK).is_ok()
}

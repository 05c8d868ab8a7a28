//! All worktrees share one stash, so an agent's `git stash pop` takes the user's changes.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::TaskContext;
use super::snapshot::DIFF;
use crate::domain::{CommitId, Concern, TreeId, Warning};
use crate::git::Difference;
use crate::text;

/// How many of the newest stashes are looked after.
const MOST: usize = 50;

struct Stash {
    commit: CommitId,
    message: String,
}

impl TaskContext {
    /// Before and during a turn in a worktree: holds the user's stashes, as the parents of one commit.
    pub fn hold_stashes(&self) -> Result<()> {
        if self.state.host(&self.task).worktree().is_none() {
            return Ok(());
        }
        let (git, stashes) = (self.git(), self.stashes()?);
        let Some(first) = stashes.first() else { return Ok(()) };
        let held = self.held_stashes()?;
        let all: indexmap::IndexSet<_> = stashes.iter().map(|stash| &stash.commit).chain(&held).collect();
        if all.len() > held.len() {
            let parents: Vec<_> = all.into_iter().collect();
            let holder = git.commit_tree(&git.tree_of(&first.commit)?, &parents, "The stashes during a turn")?;
            self.hold("stashes", &holder, &first.commit)?;
        }
        Ok(())
    }

    /// After a turn: a stash that has gone into the work is put back. Says which were.
    pub(super) fn put_stashes_back(&self, base: &CommitId, work: &TreeId) -> Result<Vec<String>> {
        let (git, held) = (self.git(), self.held_stashes()?);
        if held.is_empty() {
            return Ok(Vec::new());
        }
        let listed = self.git_in_workspace()?.run(["stash", "list", "--format=%H"])?;

        let mut remarks = Vec::new();
        for commit in held.iter().rev().filter(|commit| !listed.contains(&***commit)) {
            if self.stashed_files_in(commit, base, work)?.is_empty() {
                // The user may have dropped it, or the agent may have.
                self.save_commit(commit, commit)?;
            } else {
                let message = git.run(["log", "-1", "--no-show-signature", "--format=%s", commit])?;
                self.git_in_workspace()?.store_stash(commit, &message)?;
                remarks.push(format!(
                    "The agent took your stash ({}), which has been put back.",
                    text::one_line(&message, 80)
                ));
            }
        }
        git.delete_refs(&[self.task_ref("stashes")])?;
        Ok(remarks)
    }

    pub(super) fn stash_warnings(&self, base: &CommitId, work: &CommitId) -> Result<Vec<Warning>> {
        let mut warnings = Vec::new();
        for Stash { commit, message } in self.stashes()? {
            let files = self.stashed_files_in(&commit, base, work)?;
            let files: Vec<_> = files.iter().map(|path| path.to_string_lossy().into_owned()).collect();
            if !files.is_empty() {
                let stash = text::one_line(&message, 80);
                let text = format!("The work holds changes from your stash ({stash}): {}", text::some_of(&files));
                warnings.push(Warning { about: Concern::Files(files), text });
            }
        }
        Ok(warnings)
    }

    /// The user's, newest first. One that was made on a branch of ours is an agent's.
    fn stashes(&self) -> Result<Vec<Stash>> {
        let listed = self.git_in_workspace()?.run(["stash", "list", "--format=%H %gs"])?;
        let is_ours = |message: &str| {
            ["WIP on bgsup/", "On bgsup/", "WIP on bgsup-t", "On bgsup-t"]
                .iter()
                .any(|start| message.starts_with(start))
        };
        let entries = listed.lines().filter_map(|line| line.split_once(' ')).filter(|(_, message)| !is_ours(message));
        Ok(entries
            .take(MOST)
            .map(|(commit, message)| Stash { commit: commit.into(), message: message.into() })
            .collect())
    }

    fn held_stashes(&self) -> Result<Vec<CommitId>> {
        let Some(holder) = self.git().commit(&self.task_ref("stashes"))? else { return Ok(Vec::new()) };
        Ok(self.git().run(["rev-parse", &format!("{holder}^@")])?.lines().map(Into::into).collect())
    }

    /// The files in which the changes from `base` to `work` have the stash's version, or most of the lines that it adds.
    fn stashed_files_in(&self, stash: &CommitId, base: &str, work: &str) -> Result<Vec<PathBuf>> {
        let git = self.git();
        let before = format!("{stash}^");
        let mut parts = vec![stash.clone()];
        parts.extend(git.commit(&format!("{stash}^3"))?);

        let (own, mut files) = (git.differences(base, work)?, Vec::new());
        for part in parts {
            for stashed in git.differences(&before, &part)?.into_iter().filter(|stashed| stashed.new.is_some()) {
                let Some(Difference { path, new, .. }) = own.iter().find(|own| own.path == stashed.path) else {
                    continue;
                };
                let (theirs, ours) = (self.added_lines(&before, &part, path)?, self.added_lines(base, work, path)?);
                if *new == stashed.new || 2 * theirs.intersection(&ours).count() > theirs.len() {
                    files.push(stashed.path);
                }
            }
        }
        Ok(files)
    }

    fn added_lines(&self, from: &str, to: &str, path: &Path) -> Result<HashSet<Vec<u8>>> {
        let args = ["--literal-pathspecs"].into_iter().chain(DIFF).chain(["--unified=0", from, to, "--"]);
        let patch = self.git().bytes(args.map(AsRef::as_ref).chain([path.as_os_str()]), b"")?;
        let hunks = patch.split(|byte| *byte == b'\n').skip_while(|line| !line.starts_with(b"@@"));
        let added = hunks.filter_map(|line| line.strip_prefix(b"+")).map(<[u8]>::trim_ascii);
        // A lone brace is in everybody's work.
        Ok(added.filter(|line| line.iter().any(u8::is_ascii_alphanumeric)).map(Into::into).collect())
    }
}

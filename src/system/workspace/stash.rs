//! Guards the user's stashes. All worktrees share one stash, so an agent's `git stash pop` takes the user's changes.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::TaskContext;
use super::snapshot::DIFF;
use crate::pure::domain::{BranchName, CommitId, Concern, TreeId, Warning};
use crate::pure::text;
use crate::system::git::{Checkout, Difference};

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
        let git = self.git();
        let stashes = self.stashes()?;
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

    /// After a turn: a stash that has gone into the work is put back, and one that nobody has is saved. Says which were.
    pub(super) fn put_stashes_back(&self, base: &CommitId, work: &TreeId) -> Result<Vec<String>> {
        let git = self.git();
        let held = self.held_stashes()?;
        if held.is_empty() {
            return Ok(Vec::new());
        }
        let listed = self.git_in_workspace()?.run(["stash", "list", "--format=%H"])?;

        let mut remarks = Vec::new();
        for commit in held.iter().rev().filter(|commit| !listed.contains(&***commit)) {
            if self.user_has(commit)? {
                continue;
            }
            let message = git.run(["log", "-1", "--no-show-signature", "--format=%s", commit])?;
            let stash = text::one_line(&message, 80);
            if self.files_taken_from(commit, base, work)?.is_empty() {
                let saved = self.save_commit(commit, commit)?;
                remarks.push(format!("A stash ({stash}) vanished during the turn. If you did not drop it, `git stash apply {saved}` brings it back."));
            } else {
                self.git_in_workspace()?.store_stash(commit, &message)?;
                remarks.push(format!("The agent took your stash ({stash}), which has been put back."));
            }
        }
        git.delete_refs(&[self.task_ref("stashes")])?;
        Ok(remarks)
    }

    /// Whether the user's own checkout has a stash's changes, committed or not.
    fn user_has(&self, stash: &CommitId) -> Result<bool> {
        let Some(theirs) = self.measure(self.source_checkout())? else { return Ok(false) };
        Ok(theirs.is_in_repository() && !self.files_taken_from(stash, &format!("{stash}^"), &theirs.tree)?.is_empty())
    }

    pub(super) fn stash_warnings(&self, base: &CommitId, work: &CommitId) -> Result<Vec<Warning>> {
        let mut warnings = Vec::new();
        for Stash { commit, message } in self.stashes()? {
            let files = self.files_taken_from(&commit, base, work)?;
            let files: Vec<_> = files.iter().map(|path| path.to_string_lossy().into_owned()).collect();
            if !files.is_empty() {
                let stash = text::one_line(&message, 80);
                let text = format!("The work holds changes from your stash ({stash}): {}", text::some_of(&files));
                warnings.push(Warning { about: Concern::Files(files), text });
            }
        }
        Ok(warnings)
    }

    /// The user's, newest first.
    fn stashes(&self) -> Result<Vec<Stash>> {
        let git = self.git_in_workspace()?;
        if git.commit_of_ref("refs/stash")?.is_none() {
            return Ok(Vec::new());
        }
        let listed = git.run(["stash", "list", "--format=%H %gs"])?;
        let agents = self.agents_own_branches()?;
        let is_an_agents = |message: &str| {
            let branch =
                message.trim_start_matches("WIP on ").trim_start_matches("On ").split(':').next().unwrap_or_default();
            branch.starts_with("bgsup/") || branch.starts_with("bgsup-t") || agents.iter().any(|own| *own == branch)
        };
        let entries =
            listed.lines().filter_map(|line| line.split_once(' ')).filter(|(_, message)| !is_an_agents(message));
        Ok(entries
            .take(MOST)
            .map(|(commit, message)| Stash { commit: commit.into(), message: message.into() })
            .collect())
    }

    /// Those that agents have made for themselves, and are on now.
    fn agents_own_branches(&self) -> Result<Vec<BranchName>> {
        let users = self.host().users_branches()?;
        let worktrees = self.state.unfinished().filter_map(|task| Checkout::at(&self.project.worktree(task.id)));
        let on = worktrees.filter_map(|checkout| checkout.branch(&self.git_in(&checkout.dir)).ok()?);
        Ok(on.filter(|branch| !users.contains(Path::new(&**branch))).collect())
    }

    fn held_stashes(&self) -> Result<Vec<CommitId>> {
        let Some(holder) = self.git().commit_of_ref(&self.task_ref("stashes"))? else { return Ok(Vec::new()) };
        Ok(self.git().run(["rev-parse", &format!("{holder}^@")])?.lines().map(Into::into).collect())
    }

    /// The files in which the changes from `base` to `work` have a stash's or a commit's version, or most of its lines.
    pub(super) fn files_taken_from(&self, stash: &CommitId, base: &str, work: &str) -> Result<Vec<PathBuf>> {
        let git = self.git();
        let before = format!("{stash}^");
        let mut stashed: Vec<_> =
            git.differences(&before, stash)?.into_iter().map(|change| (stash.clone(), change)).collect();
        // Untracked files are in a commit of their own, which has nothing else.
        if let Some(untracked) = git.commit(&format!("{stash}^3"))? {
            let added = git.differences(&before, &untracked)?.into_iter().filter(|change| change.new.is_some());
            stashed.extend(added.map(|change| (untracked.clone(), change)));
        }

        let own = git.differences(base, work)?;
        let mut files = Vec::new();
        for (commit, stashed) in stashed {
            let Some(Difference { path, new, .. }) = own.iter().find(|own| own.path == stashed.path) else { continue };
            let mut theirs = self.changed_lines(&before, &commit, path)?;
            let ours = self.changed_lines(base, work, path)?;
            // Two edits of one line both remove it, so removed lines count only where none are added.
            if theirs.iter().any(|line| line.starts_with(b"+")) {
                theirs.retain(|line| line.starts_with(b"+"));
            }
            if *new == stashed.new || 2 * theirs.intersection(&ours).count() > theirs.len() {
                files.push(stashed.path);
            }
        }
        Ok(files)
    }

    /// Each with its sign. A lone brace is in everybody's work, and is left out.
    fn changed_lines(&self, from: &str, to: &str, path: &Path) -> Result<HashSet<Vec<u8>>> {
        let args = ["--literal-pathspecs"].into_iter().chain(DIFF).chain(["--unified=0", from, to, "--"]);
        let patch = self.git().bytes(args.map(AsRef::as_ref).chain([path.as_os_str()]), b"")?;
        let hunks = patch.split(|byte| *byte == b'\n').skip_while(|line| !line.starts_with(b"@@"));
        let changed = hunks.filter(|line| matches!(line.first(), Some(b'+' | b'-')));
        Ok(changed.filter(|line| line.iter().any(u8::is_ascii_alphanumeric)).map(Into::into).collect())
    }
}

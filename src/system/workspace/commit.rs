//! Turns what is in a worktree into commits: a checkpoint after each turn, and the branch's tip after a report.

use std::path::Path;

use anyhow::{Context, Result};

use super::snapshot::Snapshot;
use super::{Impasse, TaskContext, deliverable};
use crate::pure::domain::{BranchName, Checkpoint, CommitId, Saved, TreeId, commit_message};
use crate::pure::text;
use crate::system::git::{Checkout, Git};

/// How many of a turn's files the journal names.
const MOST_FILES: usize = 500;

/// What a turn left.
#[derive(Default)]
pub struct TurnRecord {
    pub snapshot: Option<TreeId>,
    /// Those that differ from when the last turn ended.
    pub files: Vec<String>,
    pub saved: Saved,
}

/// A worktree's trees without and with what `setup` has made.
struct SetupTrees {
    before: TreeId,
    after: TreeId,
}

impl TaskContext {
    /// Measures and saves the workspace at a turn's end.
    pub fn record_turn(&self) -> Result<TurnRecord> {
        let workspace = self.workspace()?;
        let Some(base) = workspace.base() else { return Ok(TurnRecord::default()) };
        if self.is_lost() {
            return Ok(TurnRecord::default());
        }
        let Some(snapshot) = self.measure(&workspace.dir)? else { return Ok(TurnRecord::default()) };

        // A journal of format 1 names trees that no ref held.
        let before = match &self.task.checkpoints.snapshot {
            Some(last) if self.has_tree(&snapshot, last)? => last,
            _ => base,
        };
        let changes = if *snapshot.tree == *before { Vec::new() } else { self.changes(before, &snapshot.tree)? };
        let files = changes.into_iter().take(MOST_FILES).map(|change| change.path).collect();

        match self.state.host(&self.task).worktree() {
            None => self.hold_tree(&snapshot, &format!("turn-{}", self.task.turns), &snapshot.tree)?,
            Some(worktree) if worktree.setup.is_some() => self.hold_tree(&snapshot, "snapshot", &snapshot.tree)?,
            // The checkpoint has this very tree.
            Some(_) => {}
        }
        Ok(TurnRecord { saved: self.save_turn(&snapshot)?, snapshot: Some(snapshot.tree), files })
    }

    /// Saves a worktree whose last turn ended without that.
    pub fn checkpoint(&self) -> Result<Saved> {
        if self.state.host(&self.task).worktree().is_none() || self.is_lost() {
            return Ok(Saved::default());
        }
        let snapshot = self.snapshot()?;
        if let Some(SetupTrees { before, after }) = self.setup_trees(&snapshot)? {
            self.hold_tree(&snapshot, "before-setup", &before)?;
            self.hold_tree(&snapshot, "after-setup", &after)?;
        }
        self.save_turn(&snapshot)
    }

    fn save_turn(&self, snapshot: &Snapshot) -> Result<Saved> {
        let host = self.host();
        let Some(worktree) = host.task.worktree() else { return Ok(Saved::default()) };
        let id = self.task.id;
        let turn = self.task.turns;
        let head = host.head()?;
        host.note_withheld(host.withheld_from_agent(snapshot)?)?;
        let tree = host.work_in(snapshot, &head)?;
        let commit = self.git().commit_onto(&head, &tree, &format!("Checkpoint of {id} after turn {turn}"))?;
        self.hold(&format!("turn-{turn}"), &commit, &head)?;

        let mut remarks = self.put_stashes_back(&worktree.base, &tree)?;
        if let Some(branch) = host.branch_checked_out()?
            && host.users_branches()?.contains(Path::new(&*branch))
        {
            remarks.push(format!(
                "Turn {turn} ended on your branch {branch}. Whatever the agent committed there is on it, unchecked."
            ));
        }
        Ok(Saved { checkpoint: Some(Checkpoint { commit, tip: self.git().tip(&worktree.branch)? }), remarks })
    }

    /// Commits the work in a worktree to its branch, even if the agent has switched to another.
    pub(super) fn commit(&self, message: &str) -> Result<CommitId> {
        let head = self.head()?;
        let mut snapshot = self.snapshot()?;
        if let Some(gap) = snapshot.gap.take() {
            return Err(gap);
        }
        self.note_withheld(&self.withheld()? | &self.withheld_from_agent(&snapshot)?)?;
        let commit = self.git().commit_onto(&head, &self.work_in(&snapshot, &head)?, message)?;
        self.hold("work", &commit, &head)?;
        self.set_branch(&commit)?;
        snapshot.stage_in(&self.checkout()?)?;
        Ok(commit)
    }

    pub fn commit_report(&self) -> Result<CommitId> {
        self.commit(&self.message_with_task())
    }

    pub fn message_with_task(&self) -> String {
        let trailer = format!("Bgsup-Task: {} ({})", self.task.id, self.task.agent);
        commit_message::with_trailer(&self.secrets().mask(&self.state.commit_message(&self.task)), &trailer)
    }

    /// The one commit that accepted work becomes, on a branch or in a pull request.
    pub(super) fn final_commit(&self, tree: &TreeId, parents: &[&CommitId]) -> Result<CommitId> {
        let git = self.git();
        let message = commit_message::with_trailer(&self.message_with_task(), &self.trailer()?);
        let is_signed = match self.settings().commit.sign {
            _ if self.task.is_covered() => false,
            Some(sign) => sign,
            None => git.signs_commits()?,
        };
        let commit = if is_signed {
            git.signed_commit_tree(tree, parents, &message).map_err(Impasse::at("The commit could not be signed"))?
        } else {
            git.commit_tree(tree, parents, &message)?
        };
        self.hold("landing", &commit, parents[0])?;
        Ok(commit)
    }

    /// Names the commit that was accepted, however often the work has caught up since.
    pub(super) fn trailer(&self) -> Result<String> {
        let accepted = self.task.landing().and_then(|landing| landing.accepted.commit());
        Ok(format!("Bgsup-Reviewed: {}", accepted.context("the work is not accepted")?))
    }

    /// What an agent is shown of the repository's style.
    pub(super) fn recent_subjects(&self, base: &CommitId) -> Result<Vec<String>> {
        let log = ["log", "--no-show-signature", "--no-merges", "--max-count=10", "--format=%s", base, "--"];
        Ok(self.git().run(log)?.lines().map(|subject| text::one_line(subject, 100)).collect())
    }

    /// Puts the task's branch at a commit, and its worktree's HEAD on that branch. No file changes.
    pub(super) fn set_branch(&self, commit: &CommitId) -> Result<()> {
        self.git_in_workspace()?.set_ref(&self.worktree()?.branch.reference(), commit)?;
        self.put_head_on_branch()
    }

    pub(super) fn put_head_on_branch(&self) -> Result<()> {
        let branch = &self.worktree()?.branch;
        if self.branch_checked_out()?.as_ref() != Some(branch) {
            self.git_in_workspace()?.run(["symbolic-ref", "HEAD", &branch.reference()])?;
        }
        Ok(())
    }

    fn branch_checked_out(&self) -> Result<Option<BranchName>> {
        self.checkout()?.branch(&self.git_in_workspace()?)
    }

    fn checkout(&self) -> Result<Checkout> {
        Checkout::at(self.dir()?).context("the worktree cannot be read")
    }

    /// It looks at none of the files.
    pub(super) fn set_index(&self, commit: &CommitId) -> Result<()> {
        self.git_in_workspace()?.run(["reset", "--quiet", "--no-refresh", commit, "--", "."]).map(drop)
    }

    /// Where the agent has left HEAD, or else the branch.
    pub(super) fn head(&self) -> Result<CommitId> {
        let worktree = self.worktree()?;
        match self.git_in_workspace()?.head()? {
            Some(head) => Ok(head),
            None => Ok(self.git().tip(&worktree.branch)?.unwrap_or_else(|| worktree.base.clone())),
        }
    }

    /// The snapshot, without the files that are still as `setup` left them and that nobody delivers.
    pub(super) fn work_in(&self, snapshot: &Snapshot, head: &CommitId) -> Result<TreeId> {
        let Some(SetupTrees { before, after }) = self.setup_trees(snapshot)? else { return Ok(snapshot.tree.clone()) };
        let tasks = self.state.children(&self.task).chain([&self.task]);
        let claims = tasks.flat_map(|task| self.of(task.id).claims());
        let claimed: Vec<_> = claims.map(|claim| deliverable::covering(&claim)).collect();

        let changed = snapshot.git.still_changed(&before, &after, &snapshot.tree)?.into_iter().map(|file| file.path);
        let left: Vec<_> =
            changed.filter(|path| !claimed.iter().any(|covers| covers(&path.to_string_lossy()))).collect();
        snapshot.git.on_paths(["reset", "--quiet", head], &left)?;
        Ok(snapshot.git.run(["write-tree"])?.into())
    }

    /// For a worktree whose work is all committed: the trees without and with the rest, if there is any.
    ///
    /// That is what `setup` has made, and after a catch-up also what the target has stopped ignoring.
    pub fn uncommitted(&self) -> Result<Option<(TreeId, TreeId)>> {
        self.uncommitted_as_read_by(&self.git_in_workspace()?)
    }

    pub(super) fn uncommitted_as_read_by(&self, git: &Git) -> Result<Option<(TreeId, TreeId)>> {
        if self.tree_if_clean(git)?.is_some() {
            return Ok(None);
        }
        let before = self.git().tree_of(&self.head()?)?;
        let snapshot = self.snapshot()?;
        if before == snapshot.tree {
            return Ok(None);
        }
        self.hold_tree(&snapshot, "before-setup", &before)?;
        self.hold_tree(&snapshot, "after-setup", &snapshot.tree)?;
        Ok(Some((before, snapshot.tree)))
    }

    fn setup_trees(&self, snapshot: &Snapshot) -> Result<Option<SetupTrees>> {
        match self.task.worktree().and_then(|worktree| worktree.setup.as_ref()) {
            Some((before, after)) if self.has_tree(snapshot, before)? && self.has_tree(snapshot, after)? => {
                Ok(Some(SetupTrees { before: before.clone(), after: after.clone() }))
            }
            _ => Ok(None),
        }
    }

    fn has_tree(&self, snapshot: &Snapshot, tree: &TreeId) -> Result<bool> {
        Ok(snapshot.git.resolve(&format!("{tree}^{{tree}}"))?.is_some())
    }

    /// Keeps a worktree's content under a ref that nothing removes, and returns its name.
    pub(super) fn save(&self, tree: &TreeId) -> Result<String> {
        let id = self.task.id;
        let head = self.host().head().context("the worktree cannot be read")?;
        let commit = self.git().commit_onto(&head, tree, &format!("What {id} left"))?;
        self.save_commit(&commit, &head)
    }

    pub(super) fn save_commit(&self, commit: &CommitId, known: &CommitId) -> Result<String> {
        let name = format!("refs/bgsup/saved/{}-{}", self.task.id, text::head(commit, 7));
        self.git().hold(&name, commit, Some(known))?;
        Ok(name)
    }
}

//! Commits a task's work, and finds what a commit leaves out: ignored deliverables, and repositories inside it.

use std::path::Path;

use anyhow::{Context, Result};

use super::Site;
use super::deliverable::{self, Presence};
use crate::git::{self, Git};

/// A repository inside a worktree that holds changes, which no commit of the outer one has.
pub struct Nested {
    pub path: String,
    pub is_submodule: bool,
}

impl Site {
    /// Commits the work in a worktree to its branch, even if the agent has switched to another.
    pub(super) fn commit(&self, message: &str) -> Result<String> {
        let workspace = self.workspace()?;
        let (git, branch) = (Git::at(&workspace.dir), &self.task.branch().context("the task has no branch")?.name);
        let head = git.commit("HEAD").or_else(|| git.tip(branch)).with_context(|| format!("{branch} is gone"))?;
        git.run(["add", "--all", "--sparse"])?;
        git.on_paths(["reset", "--quiet", &head], &self.left_by_setup(&git)?)?;
        let (tree, reference) = (git.run(["write-tree"])?, format!("refs/heads/{branch}"));
        let commit = git.commit_onto(head, &tree, message)?;
        git.run(["update-ref", &reference, &commit])?;
        git.run(["symbolic-ref", "HEAD", &reference])?;
        Ok(commit)
    }

    /// The staged files that are still as setting the worktree up left them, and that neither it nor a child delivers.
    fn left_by_setup(&self, git: &Git) -> Result<Vec<String>> {
        let Some((before, after)) = &self.workspace()?.setup else { return Ok(Vec::new()) };
        let mut left = git.still_changed(before, after, &git.run(["write-tree"])?)?;
        let claims = self.state.children(&self.task).chain([&self.task]).flat_map(|task| self.of(task).claims());
        let claimed: Vec<_> = claims.map(|claim| deliverable::covering(&claim)).collect();
        left.retain(|path| !claimed.iter().any(|covers| covers(path)));
        Ok(left)
    }

    /// Keeps a worktree's content under a ref, and returns its name.
    pub(super) fn save(&self, dir: &Path, tree: &str) -> Result<String> {
        let (git, id) = (Git::at(dir), self.task.id);
        let head = git.commit("HEAD").context("the worktree cannot be read")?;
        let commit = git.commit_onto(head, tree, &format!("What {id} left"))?;
        let name = format!("refs/bgsup/saved/{id}-{}", crate::text::head(&commit, 7));
        git.run(["update-ref", &name, &commit]).map(|_| name)
    }
}

/// Those of the deliverables in a worktree that git ignores.
pub fn ignored(dir: &Path, found: &[Presence]) -> Result<Vec<String>> {
    if !found.iter().any(|presence| matches!(presence, Presence::Found(..))) {
        return Ok(Vec::new());
    }
    let ignored = git::split(&Git::at(dir).run(["ls-files", "-z", "--others", "--ignored", "--exclude-standard"])?);
    let is_delivered = deliverable::among(found);
    Ok(ignored.into_iter().filter(|file| is_delivered(file)).collect())
}

pub fn nested(dir: &Path) -> Result<Vec<Nested>> {
    let git = Git::at(dir);
    let entries = git::split(&git.run(["ls-files", "-z", "--stage", "--others", "--exclude-standard"])?);
    let repositories = entries.iter().filter_map(|entry| match entry.strip_prefix("160000 ") {
        Some(link) => Some(link.split_once('\t')?.1),
        None => entry.strip_suffix('/'),
    });
    let describe = |path: &str| {
        let declared = ["config", "--file", ".gitmodules", "--fixed-value", "--get-regexp", r"\.path$", path];
        Nested { path: path.into(), is_submodule: git.run(declared).is_ok() }
    };
    let holds_changes = |nested: &Nested| {
        let place = dir.join(&nested.path);
        if !place.join(".git").exists() {
            return deliverable::walk(&place).next().is_some();
        }
        let inner = Git::at(&place);
        let is_pushed =
            || inner.run(["rev-list", "-1", "HEAD", "--not", "--remotes", "--tags"]).is_ok_and(|own| own.is_empty());
        !nested.is_submodule || inner.is_dirty().unwrap_or(true) || !is_pushed()
    };
    Ok(repositories.map(describe).filter(holds_changes).collect())
}

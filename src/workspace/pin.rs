//! Commits a task's work, and finds what a commit leaves out: ignored deliverables, and repositories inside it.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, Result};

use super::{Site, deliverable};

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
        let commit = if git.tree_of(&head)? == tree { head } else { git.commit_tree(&tree, &[&head], message)? };
        git.run(["update-ref", &reference, &commit])?;
        git.run(["symbolic-ref", "HEAD", &reference])?;
        Ok(commit)
    }

    /// The staged files that are still as setting the worktree up left them, and that neither it nor a child delivers.
    fn left_by_setup(&self, git: &Git) -> Result<Vec<String>> {
        let Some((before, after)) = &self.workspace()?.setup else { return Ok(Vec::new()) };
        let touched: HashSet<_> = git.differing(after, &git.run(["write-tree"])?, "")?.into_iter().collect();
        let claims = self.state.children(&self.task).chain([&self.task]).flat_map(|task| self.of(task).claims());
        let claimed: Vec<_> = claims.map(|claim| deliverable::covering(&claim)).collect();
        let is_left = |path: &String| !touched.contains(path) && !claimed.iter().any(|covers| covers(path));
        Ok(git.differing(before, after, "")?.into_iter().filter(is_left).collect())
    }

    /// Keeps a worktree's content under a ref, and returns its name.
    pub(super) fn save(&self, dir: &Path, tree: &str) -> Result<String> {
        let (git, id) = (Git::at(dir), self.task.id);
        let head = git.commit("HEAD").context("the worktree cannot be read")?;
        let commit = if git.tree_of(&head)? == tree {
            head
        } else {
            git.commit_tree(tree, &[&head], &format!("What {id} left"))?
        };
        let name = format!("refs/bgsup/saved/{id}-{}", crate::text::head(&commit, 7));
        git.run(["update-ref", &name, &commit]).map(|_| name)
    }

    /// The deliverables in a worktree that git ignores.
    pub(super) fn ignored_deliverables(&self, dir: &Path) -> Result<Vec<String>> {
        let found = self.claims().into_iter().filter_map(|claim| match deliverable::probe(dir, &claim) {
            deliverable::Presence::Found(path, _) => Some(deliverable::covering(&path)),
            _ => None,
        });
        let found: Vec<_> = found.collect();
        if found.is_empty() {
            return Ok(Vec::new());
        }
        let mut ignored =
            git::split(&Git::at(dir).run(["ls-files", "-z", "--others", "--ignored", "--exclude-standard"])?);
        ignored.retain(|file| found.iter().any(|covers| covers(file)));
        Ok(ignored)
    }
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
        let finds = |line: &str| !Git::at(&place).run(line.split(' ')).is_ok_and(|found| found.is_empty());
        !nested.is_submodule || finds("status --porcelain") || finds("rev-list -1 HEAD --not --remotes --tags")
    };
    Ok(repositories.map(describe).filter(holds_changes).collect())
}

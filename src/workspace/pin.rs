//! What counts as a task's work: its directory, without what `setup` and the checks left, and apart from what git
//! cannot commit.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, Result};

use super::{Site, deliverable};
use crate::domain::Workspace;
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
        git.run(["add", "--all", "--sparse"])?;
        let (whole, reference) = (git.run(["write-tree"])?, format!("refs/heads/{branch}"));
        let tree = self.without_by_products(workspace, &whole)?;
        let head = git.commit("HEAD").or_else(|| git.tip(branch)).with_context(|| format!("{branch} is gone"))?;
        let commit = if git.tree_of(&head)? == tree { head } else { git.commit_tree(&tree, &[&head], message)? };
        git.run(["update-ref", &reference, &commit])?;
        git.run(["symbolic-ref", "HEAD", &reference])?;
        if tree != whole {
            git.run(["reset", "--quiet"])?;
        }
        Ok(commit)
    }

    /// The work as a tree. `None` where that cannot be measured.
    pub(super) fn work(&self, workspace: &Workspace) -> Option<String> {
        self.without_by_products(workspace, &self.snapshot(&workspace.dir)?).ok()
    }

    /// Takes back each file that is still as `setup` or the checks left it, unless it is a deliverable.
    fn without_by_products(&self, workspace: &Workspace, tree: &str) -> Result<String> {
        let Some((before, after)) = &workspace.by_products else { return Ok(tree.into()) };
        let (git, _) = self.recorder(&workspace.dir)?;
        let differing =
            |from, to| git.run(["diff-tree", "-r", "-z", "--name-only", from, to]).map(|paths| git::split(&paths));
        let mut left = differing(before, after)?;
        if !left.is_empty() {
            let touched: HashSet<_> = differing(after, tree)?.into_iter().collect();
            let claimed: Vec<_> = self.claims().iter().map(|claim| deliverable::covering(claim)).collect();
            left.retain(|path| !touched.contains(path) && !claimed.iter().any(|covers| covers(path)));
        }
        if left.is_empty() {
            return Ok(tree.into());
        }
        let scratch = tempfile::tempdir_in(&self.project.state)?;
        let git = git.with("GIT_INDEX_FILE", scratch.path().join("index"));
        let paths: String = left.iter().map(|path| format!(":(top,literal){path}\0")).collect();
        git.run(["read-tree", tree])?;
        git.feed(
            ["reset", "--quiet", "--no-refresh", "--pathspec-from-file=-", "--pathspec-file-nul", before],
            &paths,
        )?;
        git.run(["write-tree"])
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

//! Makes and compares commits and trees, apart from any checkout.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::{Git, Refusal, entries, memo, path};
use crate::pure::domain::{CommitId, Move, TreeId};

const DIFF_TREE: [&str; 5] = ["diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none"];
const SUBMODULE_MODE: &str = "160000";

/// One path that differs between two trees.
#[derive(Clone, Debug)]
pub struct Difference {
    pub path: PathBuf,
    /// The object on each side, where the path is there.
    pub old: Option<String>,
    pub new: Option<String>,
    /// In git's octal, and all zeros where it is not.
    pub old_mode: String,
    pub new_mode: String,
    pub is_submodule: bool,
}

pub struct Merged {
    pub tree: TreeId,
    /// Files that have conflict markers in the tree, or conflict in some other way.
    pub conflicts: Vec<String>,
}

impl Git {
    pub fn tree_of(&self, commit: &CommitId) -> Result<TreeId> {
        Ok(super::line(&self.remembered(&["rev-parse", "--verify", &name_of_tree(commit)])?).into())
    }

    pub fn is_ancestor(&self, older: &CommitId, newer: &CommitId) -> Result<bool> {
        Ok(older == newer || self.query(["merge-base", "--is-ancestor", older, newer])?.is_some())
    }

    pub fn merge_base(&self, one: &CommitId, other: &CommitId) -> Result<Option<CommitId>> {
        Ok(self.query(["merge-base", one, other])?.map(CommitId::from))
    }

    /// Makes a commit that no branch has yet, as the user if git knows who that is.
    pub fn commit_tree(&self, tree: &TreeId, parents: &[&CommitId], message: &str) -> Result<CommitId> {
        let commit = self.write_commit(vec!["commit-tree", tree], parents, message)?;
        memo::remember(&["rev-parse", "--verify", &name_of_tree(&commit)], tree.as_bytes().into());
        Ok(commit)
    }

    /// With the key and the program that git is set up to sign with.
    pub fn signed_commit_tree(&self, tree: &TreeId, parents: &[&CommitId], message: &str) -> Result<CommitId> {
        self.write_commit(vec!["commit-tree", "-S", tree], parents, message)
    }

    pub fn signs_commits(&self) -> Result<bool> {
        Ok(self.query(["config", "--type=bool", "--get", "commit.gpgSign"])?.as_deref() == Some("true"))
    }

    fn write_commit<'a>(&self, mut args: Vec<&'a str>, parents: &[&'a CommitId], message: &str) -> Result<CommitId> {
        args.extend(parents.iter().flat_map(|parent| ["-p", parent]));
        let commit = match self.bytes(&args, message.as_bytes()) {
            Err(error) if error.is::<Refusal>() && !self.knows_user()? => {
                self.as_bgsup().bytes(&args, message.as_bytes())
            }
            made => made,
        };
        Ok(super::line(&commit?).into())
    }

    fn knows_user(&self) -> Result<bool> {
        let knows = |role| anyhow::Ok(self.output(["var", role], b"")?.status.success());
        Ok(knows("GIT_AUTHOR_IDENT")? && knows("GIT_COMMITTER_IDENT")?)
    }

    fn as_bgsup(&self) -> Git {
        let named = self.clone().with("GIT_AUTHOR_NAME", "bgsup").with("GIT_COMMITTER_NAME", "bgsup");
        named.with("GIT_AUTHOR_EMAIL", "bgsup@localhost").with("GIT_COMMITTER_EMAIL", "bgsup@localhost")
    }

    /// A commit of `tree` on top of `head`, or `head` itself if it has that tree already.
    pub fn commit_onto(&self, head: &CommitId, tree: &TreeId, message: &str) -> Result<CommitId> {
        if self.tree_of(head)? == *tree { Ok(head.clone()) } else { self.commit_tree(tree, &[head], message) }
    }

    /// The tree of `tip` with the changes from `base` to `work`.
    pub fn merge(&self, base: &CommitId, tip: &CommitId, work: &CommitId) -> Result<Merged> {
        if base == tip {
            return Ok(Merged { tree: self.tree_of(work)?, conflicts: Vec::new() });
        }
        // Both sides as children of `base`, so that exactly those changes are merged, whatever the history.
        let side = |commit| self.as_bgsup().write_commit(vec!["commit-tree", &name_of_tree(commit)], &[base], commit);
        let args = ["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z", &side(tip)?, &side(work)?];
        let output = self.output(args, b"")?;
        let mut names = entries(&output.stdout).map(|entry| String::from_utf8_lossy(entry).into_owned());
        match (output.status.code(), names.next()) {
            (Some(0 | 1), Some(tree)) => Ok(Merged { tree: tree.into(), conflicts: names.collect() }),
            (Some(129), _) => Err(self.refusal(&output).context("bgsup needs git 2.38 or later")),
            _ => Err(self.refusal(&output)),
        }
    }

    /// What differs between two commits or trees, given by their ids. A rename is a removal and an addition.
    pub fn differences(&self, from: &str, to: &str) -> Result<Vec<Difference>> {
        let raw = self.remembered(&[&DIFF_TREE[..], &[from, to]].concat())?;
        Difference::read_all(&entries(&raw).collect::<Vec<_>>())
    }

    /// As [`Git::differences`] for each of these steps, in one process.
    pub fn differences_of_each(&self, steps: &[Move]) -> Result<Vec<Vec<Difference>>> {
        let pairs: String = steps.iter().map(|Move { from, to }| format!("{to} {from}\n")).collect();
        let raw = self.bytes(DIFF_TREE.into_iter().chain(["--always", "--stdin"]), pairs.as_bytes())?;
        let mut all: Vec<Vec<_>> = Vec::new();
        let mut fields = entries(&raw);
        while let Some(field) = fields.next() {
            match all.last_mut() {
                Some(of_step) if field.starts_with(b":") => of_step.extend([field].into_iter().chain(fields.next())),
                // A commit's id opens each step.
                _ => all.push(Vec::new()),
            }
        }
        all.iter().map(|fields| Difference::read_all(fields)).collect()
    }

    pub fn changed_paths(&self, from: &str, to: &str) -> Result<HashSet<PathBuf>> {
        Ok(self.differences(from, to)?.into_iter().map(|difference| difference.path).collect())
    }

    /// What changed from the tree `before` to `after`, and is still so in `now`.
    pub fn still_changed(&self, before: &TreeId, after: &TreeId, now: &TreeId) -> Result<Vec<Difference>> {
        let touched = self.changed_paths(after, now)?;
        let mut changed = self.differences(before, after)?;
        changed.retain(|difference| !touched.contains(&difference.path));
        Ok(changed)
    }

    /// A commit on `head` with the checkout's files as they are, unless `head` has just those. Its index stays as it is.
    pub fn commit_of_files(&self, head: &CommitId) -> Result<Option<CommitId>> {
        let scratch = tempfile::tempdir()?;
        let index = scratch.path().join("index");
        super::copy_index(self.run(["rev-parse", "--path-format=absolute", "--git-path", "index"])?.as_ref(), &index)?;
        let git = Git::at(&self.dir).with("GIT_INDEX_FILE", index);
        git.run(["add", "--all"])?;
        let tree: TreeId = git.run(["write-tree"])?.into();
        (tree != self.tree_of(head)?).then(|| self.commit_tree(&tree, &[head], "Uncommitted changes")).transpose()
    }

    /// Whether the user's `git status` shows uncommitted changes that a new task would lack. The project's settings
    /// are none of those, since they are read from the checkout.
    pub fn is_dirty(&self) -> Result<bool> {
        let status = self.run(["status", "--porcelain"])?;
        Ok(status.lines().any(|entry| !entry.ends_with(" .bgsup.yaml")))
    }

    /// Whether the checkout has nothing but its commit and what git ignores, whatever the user's settings hide.
    pub fn is_as_committed(&self) -> Result<bool> {
        Ok(self.run(["status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=none"])?.is_empty())
    }
}

fn name_of_tree(commit: &CommitId) -> String {
    format!("{commit}^{{tree}}")
}

impl Difference {
    /// Whether it is no link and no submodule, on either side.
    pub fn is_regular(&self) -> bool {
        [&self.old_mode, &self.new_mode].iter().all(|mode| mode.starts_with("100") || mode.starts_with('0'))
    }

    fn read_all(fields: &[&[u8]]) -> Result<Vec<Difference>> {
        let pairs = fields.as_chunks().0.iter();
        pairs.map(|[head, name]| Difference::read(head, name).context("git's list of changes cannot be read")).collect()
    }

    /// From `:OLD_MODE NEW_MODE OLD NEW STATUS` and the path.
    fn read(head: &[u8], name: &[u8]) -> Option<Difference> {
        let words: Vec<_> = str::from_utf8(head).ok()?.strip_prefix(':')?.split(' ').collect();
        let [old_mode, new_mode, old, new, _] = words[..] else { return None };
        let object = |id: &str| id.contains(|digit| digit != '0').then(|| id.to_owned());
        Some(Difference {
            path: path(name),
            old: object(old),
            new: object(new),
            old_mode: old_mode.into(),
            new_mode: new_mode.into(),
            is_submodule: [old_mode, new_mode].contains(&SUBMODULE_MODE),
        })
    }
}

//! Runs `git`, unaffected by the caller's hooks, pagers and repository variables.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use anyhow::{Context, Result, bail};

#[derive(Clone)]
pub struct Git {
    dir: PathBuf,
    env: Vec<(&'static str, PathBuf)>,
}

impl Git {
    pub fn at(dir: &Path) -> Git {
        Git { dir: dir.into(), env: Vec::new() }
    }

    pub fn with(mut self, name: &'static str, value: impl Into<PathBuf>) -> Git {
        self.env.push((name, value.into()));
        self
    }

    /// Runs with `input` on standard input, whatever the exit status.
    pub fn output<S: AsRef<OsStr>>(&self, args: impl IntoIterator<Item = S>, input: &str) -> Result<Output> {
        let mut command = Command::new("git");
        for setting in [
            "core.hooksPath=/dev/null",
            "core.quotePath=false",
            "core.fsmonitor=false",
            "gc.auto=0",
            "maintenance.auto=false",
        ] {
            command.args(["-c", setting]);
        }
        for name in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"] {
            command.env_remove(name);
        }
        command
            .args(args)
            .current_dir(&self.dir)
            .env("GIT_OPTIONAL_LOCKS", "0")
            .envs(self.env.iter().cloned())
            .stdin(Stdio::null());
        if !input.is_empty() {
            let mut file = tempfile::tempfile()?;
            file.write_all(input.as_bytes())?;
            file.rewind()?;
            command.stdin(file);
        }
        command.output().with_context(|| format!("cannot run git in {}", self.dir.display()))
    }

    /// Standard output without its last line break. Fails with git's own words.
    pub fn run<S: AsRef<OsStr>>(&self, args: impl IntoIterator<Item = S>) -> Result<String> {
        self.feed(args, "")
    }

    pub fn feed<S: AsRef<OsStr>>(&self, args: impl IntoIterator<Item = S>, input: &str) -> Result<String> {
        let output = self.output(args, input)?;
        if !output.status.success() {
            bail!("git: {}", String::from_utf8_lossy(&output.stderr).trim());
        }
        Ok(String::from_utf8_lossy(&output.stdout).trim_end_matches('\n').into())
    }

    /// The commit that a name stands for.
    pub fn commit(&self, name: &str) -> Option<String> {
        self.run(["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{name}^{{commit}}")]).ok()
    }

    pub fn tip(&self, branch: &str) -> Option<String> {
        self.commit(&format!("refs/heads/{branch}"))
    }

    /// The local branch that a name stands for. A detached `HEAD` stands for none.
    pub fn branch(&self, name: &str) -> Option<String> {
        let full =
            self.run(["rev-parse", "--verify", "--quiet", "--symbolic-full-name", "--end-of-options", name]).ok()?;
        full.strip_prefix("refs/heads/").map(String::from)
    }

    pub fn tree_of(&self, commit: &str) -> Result<String> {
        self.run(["rev-parse", &format!("{commit}^{{tree}}")])
    }

    /// Makes a commit that no branch has yet, as the user if git knows who that is.
    pub fn commit_tree(&self, tree: &str, parents: &[&str], message: &str) -> Result<String> {
        let args: Vec<_> =
            ["commit-tree", tree].into_iter().chain(parents.iter().flat_map(|parent| ["-p", parent])).collect();
        self.feed(&args, message).or_else(|_| {
            let names = self.clone().with("GIT_AUTHOR_NAME", "bgsup").with("GIT_COMMITTER_NAME", "bgsup");
            names
                .with("GIT_AUTHOR_EMAIL", "bgsup@localhost")
                .with("GIT_COMMITTER_EMAIL", "bgsup@localhost")
                .feed(&args, message)
        })
    }

    /// A commit of `tree` on top of `head`, or `head` itself if it has that tree already.
    pub fn commit_onto(&self, head: String, tree: &str, message: &str) -> Result<String> {
        if self.tree_of(&head)? == tree { Ok(head) } else { self.commit_tree(tree, &[&head], message) }
    }

    /// Whether the checkout has uncommitted changes.
    pub fn is_dirty(&self) -> Result<bool> {
        Ok(!self.run(["status", "--porcelain"])?.is_empty())
    }

    /// The paths that changed from the tree `before` to `after`, and that are still so in `now`.
    pub fn still_changed(&self, before: &str, after: &str, now: &str) -> Result<Vec<String>> {
        let touched: HashSet<_> = self.differing(after, now, "")?.into_iter().collect();
        Ok(self.differing(before, after, "")?.into_iter().filter(|path| !touched.contains(path)).collect())
    }

    /// The paths that differ between two trees, in the ways that `filter` names as `--diff-filter` does, or in any.
    pub fn differing(&self, from: &str, to: &str, filter: &str) -> Result<Vec<String>> {
        Ok(split(&self.run(["diff-tree", "-r", "-z", "--name-only", &format!("--diff-filter={filter}"), from, to])?))
    }

    /// Runs a command on any number of literal paths. With none it does nothing, where git would act on all.
    pub fn on_paths<'a>(&self, args: impl IntoIterator<Item = &'a str>, paths: &[String]) -> Result<()> {
        let args =
            ["--literal-pathspecs"].into_iter().chain(args).chain(["--pathspec-from-file=-", "--pathspec-file-nul"]);
        if paths.is_empty() { Ok(()) } else { self.feed(args, &paths.join("\0")).map(drop) }
    }

    /// Those of the paths that git ignores.
    pub fn ignored(&self, paths: &[String]) -> Vec<String> {
        let ignored = (!paths.is_empty()).then(|| self.feed(["check-ignore", "-z", "--stdin"], &paths.join("\0")).ok());
        split(&ignored.flatten().unwrap_or_default())
    }
}

/// The entries of output made with `-z`.
pub fn split(output: &str) -> Vec<String> {
    output.split('\0').filter(|entry| !entry.is_empty()).map(String::from).collect()
}

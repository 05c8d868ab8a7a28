//! Reads from and pushes to a remote. It moves none of the user's branches.

use anyhow::{Result, bail};

use super::{Checkout, Git, Hook, Refusal};
use crate::pure::domain::{BranchName, CommitId, Push};

/// Where git takes a branch from, and where it would push work on that.
#[derive(Clone)]
pub struct Tracking {
    pub remote: String,
    /// The branch there.
    pub base: BranchName,
    /// It may be a fork.
    pub push_remote: String,
}

impl Git {
    /// For work on a local branch: the one that it tracks, or else that of the same name.
    pub fn tracking(&self, target: &BranchName) -> Result<Tracking> {
        let of_branch = |key: &str| self.setting(&format!("branch.{target}.{key}"));
        let (remote, base) = match of_branch("remote")?.filter(|remote| remote != ".").zip(of_branch("merge")?) {
            Some((remote, merge)) => (remote, merge.trim_start_matches("refs/heads/").into()),
            None => (self.default_remote()?, target.clone()),
        };
        let push_remote = of_branch("pushRemote")?.or(self.setting("remote.pushDefault")?);
        Ok(Tracking { push_remote: push_remote.unwrap_or_else(|| remote.clone()), remote, base })
    }

    /// For work that started from a name such as `origin/main`.
    pub fn tracking_at(&self, name: &str) -> Result<Tracking> {
        let full = self.run(["rev-parse", "--verify", "--symbolic-full-name", "--end-of-options", name])?;
        for remote in self.remotes()? {
            if let Some(base) = full.strip_prefix(&format!("refs/remotes/{remote}/")) {
                let push_remote = self.setting("remote.pushDefault")?.unwrap_or_else(|| remote.clone());
                return Ok(Tracking { remote, base: base.into(), push_remote });
            }
        }
        bail!("`{name}` is no branch, so there is none to open a pull request for")
    }

    fn default_remote(&self) -> Result<String> {
        match &self.remotes()?[..] {
            [only] => Ok(only.clone()),
            remotes if remotes.iter().any(|remote| remote == "origin") => Ok("origin".into()),
            [] => bail!("the repository has no remote; add one with `git remote add origin URL`"),
            _ => bail!("the target tracks no remote; choose one with `git branch --set-upstream-to`"),
        }
    }

    pub fn remotes(&self) -> Result<Vec<String>> {
        Ok(self.run(["remote"])?.lines().map(String::from).collect())
    }

    /// Where a remote is fetched from. A URL stands for itself.
    pub fn remote_url(&self, remote: &str) -> Result<String> {
        self.run(["ls-remote", "--get-url", "--", remote])
    }

    /// What to ask for the branches that were pushed to a remote: itself, unless it has a `pushurl`.
    pub fn pushed_to(&self, remote: &str) -> Result<String> {
        if !self.remotes()?.iter().any(|name| name == remote) {
            return Ok(remote.into());
        }
        let url = self.run(["remote", "get-url", "--push", "--", remote])?;
        Ok(if url == self.remote_url(remote)? { remote.into() } else { url })
    }

    /// The branch that a local one tracks, and how many commits that had more when it was last fetched, if any.
    pub fn lag(&self, branch: &BranchName) -> Result<Option<(String, usize)>> {
        if Checkout::at(&self.dir).is_some_and(|checkout| !checkout.may_have_remote()) {
            return Ok(None);
        }
        let format = "--format=%(upstream:short) %(upstream:track,nobracket)";
        let line = self.run(["for-each-ref", format, &branch.reference()])?;
        let read =
            |(upstream, track): (&str, &str)| Some((upstream.into(), track.split_once("behind ")?.1.parse().ok()?));
        Ok(line.split_once(' ').and_then(read))
    }

    /// Asks the remote itself.
    pub fn remote_tip(&self, remote: &str, branch: &BranchName) -> Result<Option<CommitId>> {
        let name = branch.reference();
        let listed = self.run(["ls-remote", "--", remote, &name])?;
        let mut refs = listed.lines().filter_map(|line| line.split_once('\t'));
        Ok(refs.find(|(_, listed)| *listed == name).map(|(commit, _)| commit.into()))
    }

    /// Gives the branch's tip, whose objects are then here and under no ref. `None` if there is no such branch.
    pub fn fetch(&self, remote: &str, branch: &BranchName) -> Result<Option<CommitId>> {
        let Some(tip) = self.remote_tip(remote, branch)? else { return Ok(None) };
        let only_objects = ["--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-prune", "--refmap="];
        self.run(["fetch", "--quiet"].into_iter().chain(only_objects).chain(["--", remote, &branch.reference()]))?;
        Ok(Some(tip))
    }

    /// Runs the pre-push hook here, with what git would tell it of this push. Git LFS uploads its files there.
    pub fn before_push(&self, hook: &Hook, remote: &str, Push { branch, from, to }: &Push) -> Result<()> {
        let none = "0".repeat(to.len());
        let update = format!("{to} {to} {} {}\n", branch.reference(), from.as_deref().unwrap_or(&none));
        // A branch's `pushRemote` may be an address, and no remote's name.
        let is_named = self.remotes()?.iter().any(|name| name == remote);
        let urls = if is_named { self.run(["remote", "get-url", "--push", "--all", remote])? } else { remote.into() };
        for url in urls.lines() {
            let mut shell = self.command("sh");
            shell.args(["-c", &hook.script(&[remote, url], &update)?]);
            let output = self.execute(shell, b"")?;
            if !output.status.success() {
                let said = crate::pure::text::last_lines(&super::line(&output.stdout), 20);
                return Err(Refusal(format!("the pre-push hook failed\n{said}")).into());
            }
        }
        Ok(())
    }

    /// Creates a branch or moves it forward, and never does more. Gives what the remote printed.
    ///
    /// It runs no hook: that is for [`Git::before_push`].
    pub fn push(&self, remote: &str, Push { branch, from, to }: &Push) -> Result<String> {
        let name = branch.reference();
        let form = ["push", "--no-verify", "--no-follow-tags", "--recurse-submodules=no"];
        let mut args = Vec::from(form.map(String::from));
        if from.is_none() {
            // A lease with no value holds only while the branch does not exist.
            args.push(format!("--force-with-lease={name}:"));
        }
        args.extend(["--".into(), remote.into(), format!("{to}:{name}")]);
        let output = self.locking(&[&format!("refs/remotes/{remote}/{branch}")], false, || self.output(args, b""))?;

        let said = super::line(&[output.stdout, output.stderr].concat());
        if output.status.success() { Ok(said) } else { Err(Refusal(crate::pure::text::last_lines(&said, 20)).into()) }
    }
}

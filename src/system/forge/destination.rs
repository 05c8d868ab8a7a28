//! The one place that decides which repository work is pushed to, and which its pull request is opened in.

use anyhow::Result;

use super::Gh;
use super::repository::{GITHUB, Repository};
use crate::pure::domain::BranchName;
use crate::system::git::Tracking;

/// The remotes that gh prefers to `origin`, in its order.
const PREFERRED: [&str; 2] = ["upstream", "github"];

pub struct Destination {
    /// Where the pull request is opened, and so what the work is built on.
    pub into: Remote,
    pub base: BranchName,
    /// What has its branch. `None` if that is on no forge.
    pub pushed_to: Option<Repository>,
}

#[derive(Clone)]
pub struct Remote {
    /// For git: a remote's name, or else a URL, which may hold a secret.
    pub address: String,
    /// For people.
    pub label: String,
    /// `None` if it is on no forge.
    pub repository: Option<Repository>,
}

impl Gh {
    /// `named` is `[HOST/]OWNER/NAME`, and goes before `gh repo set-default`.
    pub fn destination(&self, tracking: &Tracking, named: Option<&str>) -> Result<Destination> {
        let tracked = self.remote(&tracking.remote)?;
        let pushed_to = self.remote(&self.0.pushed_to(&tracking.push_remote)?)?.repository;
        let into = match &tracked.repository {
            Some(own) if self.knows(&own.host) => self.base_remote(&tracked, own, &tracking.base, named)?,
            _ => Remote { repository: None, ..tracked },
        };
        Ok(Destination { into, base: tracking.base.clone(), pushed_to })
    }

    fn base_remote(
        &self,
        tracked: &Remote,
        own: &Repository,
        base: &BranchName,
        named: Option<&str>,
    ) -> Result<Remote> {
        let mut remotes = self.0.remotes()?.iter().map(|name| self.remote(name)).collect::<Result<Vec<_>>>()?;
        remotes.retain(|remote| remote.repository.as_ref().is_some_and(|other| other.host == own.host));

        let chosen = match named {
            Some(name) => Repository::named(name, &own.host),
            None => self.default_repository(&remotes, &own.host)?,
        };
        if let Some(chosen) = chosen {
            let known =
                [tracked].into_iter().chain(&remotes).find(|remote| remote.repository.as_ref() == Some(&chosen));
            return known.cloned().map_or_else(|| self.beside(tracked, own, chosen), Ok);
        }

        let preferred = PREFERRED.iter().find_map(|name| remotes.iter().find(|remote| remote.address == *name));
        match preferred {
            Some(other) if tracked.address == "origin" && self.only_follows(tracked, other, base)? => Ok(other.clone()),
            _ => Ok(tracked.clone()),
        }
    }

    /// `gh repo set-default` marks a remote, or names its parent there.
    fn default_repository(&self, remotes: &[Remote], host: &str) -> Result<Option<Repository>> {
        for remote in remotes {
            match self.0.setting(&format!("remote.{}.gh-resolved", remote.address))?.as_deref() {
                Some("base") => return Ok(remote.repository.clone()),
                Some(name) => return Ok(Repository::named(name, host)),
                None => {}
            }
        }
        Ok(None)
    }

    /// Whether a fork's branch has no commit of its own. One that has is a project of its own, with its own pull requests.
    fn only_follows(&self, fork: &Remote, original: &Remote, branch: &BranchName) -> Result<bool> {
        let Some(theirs) = self.0.fetch(&original.address, branch)? else { return Ok(false) };
        self.0.fetch(&fork.address, branch)?.map_or(Ok(true), |ours| self.0.is_ancestor(&ours, &theirs))
    }

    /// A repository that no remote names is reached as another on its host is.
    fn beside(&self, remote: &Remote, own: &Repository, wanted: Repository) -> Result<Remote> {
        let url = self.0.remote_url(&remote.address)?;
        let (start, end) = url.rsplit_once(&own.path()).unwrap_or_default();
        Ok(Remote { address: format!("{start}{}{end}", wanted.path()), label: wanted.path(), repository: Some(wanted) })
    }

    fn remote(&self, address: &str) -> Result<Remote> {
        let url = self.0.remote_url(address)?;
        let mut repository = Repository::of_remote(&url);
        if let Some(Repository { host, .. }) = repository.as_mut().filter(|found| found.host != GITHUB) {
            let real = if url.starts_with("http") { host.clone() } else { self.ssh_host(host) };
            *host = if real.ends_with(".github.com") { GITHUB.into() } else { real };
        }
        Ok(Remote { address: address.into(), label: address.into(), repository })
    }

    /// What an alias in the user's ssh settings stands for. Ssh connects to nothing for this.
    fn ssh_host(&self, alias: &str) -> String {
        let mut ssh = self.0.command("ssh");
        ssh.args(["-G", alias]);
        let settings = self.0.execute(ssh, b"").map(|output| output.stdout).unwrap_or_default();
        let settings = String::from_utf8_lossy(&settings);
        settings.lines().find_map(|line| line.strip_prefix("hostname ")).unwrap_or(alias).to_lowercase()
    }

    /// Gh would send its token for GitHub Enterprise to any host that it is told to use.
    pub(super) fn knows(&self, host: &str) -> bool {
        host == GITHUB || self.text(&["auth", "status", &format!("--hostname={host}")]).is_ok()
    }
}

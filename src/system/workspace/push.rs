//! Puts accepted work on a branch of the remote, as one commit on the remote's own target, and opens its pull request.

use anyhow::{Context, Result, anyhow, ensure};

use super::catch_up::PushedBranch;
use super::{Impasse, Position, TaskContext};
use crate::pure::domain::{
    BranchName, Cause, CommitId, Commits, Finished, Merge, PullRequest, PullState, PullStatus, Push,
};
use crate::pure::text;
use crate::pure::view::pull_request;
use crate::system::forge::{self, Destination, Gh, Opening, Proposal, Repository};
use crate::system::git::{Git, HookEvent, Refusal, Tracking};
use crate::system::os;

/// The task's refs for the remote's target and for its own branch there, as last fetched.
const TARGET: &str = "remote-target";
const BRANCH: &str = "remote-branch";

/// GitHub refuses a longer title, in characters.
const LONGEST_TITLE: usize = 256;

pub enum Route {
    /// It has to be recorded first.
    Push(Push),
    Finished(Finished),
}

pub enum Pushed {
    Done(PullRequest),
    /// Somebody else was quicker, and nothing has changed.
    Overtaken,
}

impl TaskContext {
    /// Hooks see the work's own files, where those are still there.
    fn git_for_remote(&self) -> Result<Git> {
        if self.is_lost() { Ok(self.git()) } else { self.git_in_workspace() }
    }

    /// A worktree that is yet to be made has the target that its task was queued with.
    fn tracking(&self) -> Result<Tracking> {
        let place = &self.task.spec.place;
        let queued = place.start.as_ref().and_then(|start| start.branch.as_ref());
        let found = match self.task.target().or(queued) {
            Some(target) => self.git().tracking(target),
            None => self.git().tracking_at(place.base.as_deref().unwrap_or("HEAD")),
        };
        found.map_err(Impasse::at("There is nowhere to push to"))
    }

    /// A pull request that is open stays where it is, whatever has become of the remotes.
    fn destination(&self) -> Result<Destination> {
        let open = self.task.live_pull_request().filter(|request| request.state == PullState::Open);
        let open = open.and_then(|request| Repository::of_page(request.url.as_ref()?, "pull"));
        let preset = || Some(os::variable(&self.environment, "GH_REPO")?.to_str()?.into());
        let named = open.map(|(repository, _)| repository.to_string()).or_else(preset);
        let found = Gh(self.git()).destination(&self.tracking()?, named.as_deref());
        let mut destination = found.map_err(Impasse::at("The repository for the pull request could not be told"))?;
        if let Some(below) = self.pushed_base() {
            destination.base = below.branch.clone();
        }
        Ok(destination)
    }

    /// Where the work's branch is, or will be, for git to look there.
    fn branch_remote(&self) -> Result<String> {
        self.git().pushed_to(&self.tracking()?.push_remote)
    }

    pub(super) fn fetched_target(&self) -> Result<Option<CommitId>> {
        if self.task.follows_remote() { self.git().commit(&self.task_ref(TARGET)) } else { Ok(None) }
    }

    /// For work that is not yet accepted. `None` if there is no such branch on any remote, which a push will tell.
    pub fn fetch_target(&self) -> Result<Option<CommitId>> {
        if !self.task.follows_remote() || self.local_base().is_some() || self.tracking().is_err() {
            return Ok(None);
        }
        let Destination { into, base, .. } = self.destination()?;
        self.fetch_into(TARGET, &into.address, &into.label, &base)
    }

    pub(super) fn pushed_branch(&self) -> Result<Option<PushedBranch>> {
        let Some(request) = self.task.live_pull_request() else { return Ok(None) };
        Ok(self.git().commit(&self.task_ref(BRANCH))?.map(|tip| PushedBranch { ours: request.head.clone(), tip }))
    }

    /// Fetches what the work is to catch up with.
    pub fn fetch(&self) -> Result<()> {
        // While the work is checked against one tip, a busy target has long moved on, and a pull request may lag.
        let is_checked_again =
            self.task.landing().is_some_and(|landing| Some(&*landing.accepted) != self.task.evidence());
        let needs_target = !is_checked_again || self.fetched_target()?.is_none();
        if needs_target {
            let Destination { into, base, .. } = self.destination()?;
            if self.fetch_into(TARGET, &into.address, &into.label, &base)?.is_none() {
                let summary = format!("{} has no branch {base} to open a pull request for", into.label);
                let advice = match self.pushed_base() {
                    Some(_) => anyhow!("a pull request from a fork cannot be built on; try again once that is merged"),
                    None => anyhow!("push it first, with `git push {} {base}`", into.label),
                };
                return Err(Impasse::at(summary)(advice));
            }
        }
        if let Some(request) = self.task.live_pull_request() {
            self.fetch_into(BRANCH, &self.branch_remote()?, &self.tracking()?.push_remote, &request.branch)?;
        }
        Ok(())
    }

    /// Gives the branch's tip, if the remote has it.
    fn fetch_into(&self, name: &str, remote: &str, label: &str, branch: &BranchName) -> Result<Option<CommitId>> {
        let tip =
            self.git().fetch(remote, branch).map_err(Impasse::at(format!("Nothing could be fetched from {label}")))?;
        match &tip {
            Some(tip) => {
                self.git().hold(&self.task_ref(name), tip, self.task.worktree().map(|worktree| &worktree.base))?
            }
            None => self.git().delete_refs(&[self.task_ref(name)])?,
        }
        Ok(tip)
    }

    pub fn plan_push(&self) -> Result<Route> {
        let evidence = self.task.evidence().context("the work is not accepted")?;
        let git = self.git();
        let Commits { base, work } = evidence.commits().context("the work has no commit")?;
        if self.has_changed_since(evidence)? {
            return Ok(Route::Finished(Finished::Stale));
        }

        self.fetch()?;
        let tree = git.tree_of(work)?;
        let base = match self.position(work)? {
            Position::UpToDate => base.clone(),
            Position::Behind(catch_up) if !catch_up.conflicted.is_empty() => {
                return Ok(Route::Finished(Finished::Conflicted(catch_up.conflicted)));
            }
            Position::Behind(catch_up) if catch_up.tree == tree => catch_up.base,
            Position::Behind(_) => return Ok(Route::Finished(Finished::Unchecked)),
        };
        if self.is_unchecked(evidence, false)? {
            return Ok(Route::Finished(Finished::Unchecked));
        }

        let Some((PushedBranch { tip, .. }, request)) =
            self.pushed_branch()?.zip(self.task.merging.pull_request.as_ref())
        else {
            if tree == git.tree_of(&base)? {
                let remark = format!("There was nothing to push: {} has all of it.", self.task.upstream_name());
                return Ok(Route::Finished(Finished::Landed(Merge { remark, ..Merge::default() })));
            }
            let branch = self.free_remote_name()?;
            return Ok(Route::Push(Push { branch, from: None, to: self.final_commit(&tree, &[&base])? }));
        };
        // A conflict is resolved by a merge, since rewriting the branch could lose what others have added.
        let to = if !git.is_ancestor(&base, &tip)? {
            self.final_commit(&tree, &[&tip, &base])?
        } else if tree == git.tree_of(&tip)? {
            tip.clone()
        } else {
            self.final_commit(&tree, &[&tip])?
        };
        Ok(Route::Push(Push { branch: request.branch.clone(), from: Some(tip), to }))
    }

    fn free_remote_name(&self) -> Result<BranchName> {
        let task = &self.task;
        let remote = self.branch_remote()?;
        let wanted = match &self.settings().branch {
            Some(template) => BranchName::from_template(template, task.id, &self.public_title(), &task.agent)
                .map_err(anyhow::Error::msg)?,
            None => self.worktree()?.branch.clone(),
        };
        let mut name = wanted.clone();
        for number in 2.. {
            if self.git().remote_tip(&remote, &name)?.is_none() {
                break;
            }
            name = format!("{wanted}-{number}").into();
        }
        Ok(name)
    }

    /// Takes a recorded push, unless an earlier try has.
    pub fn push(&self, push: &Push) -> Result<Pushed> {
        let git = self.git();
        let remote = self.tracking()?.push_remote;
        let pushed_to = git.pushed_to(&remote)?;
        let link = match git.fetch(&pushed_to, &push.branch)? {
            Some(tip) if git.is_ancestor(&push.to, &tip)? => None,
            tip if tip != push.from => return Ok(Pushed::Overtaken),
            _ => match self.before_push(&remote, push).and_then(|()| git.push(&remote, push)) {
                Ok(printed) => forge::offered_link(&printed),
                Err(error) if error.is::<Refusal>() && git.remote_tip(&pushed_to, &push.branch)? != push.from => {
                    return self.push(push);
                }
                Err(error) => return Err(Impasse::at(format!("The push to {remote} was rejected"))(error)),
            },
        };

        let branch = push.branch.clone();
        let head = push.to.clone();
        Ok(Pushed::Done(match self.task.live_pull_request().filter(|known| known.branch == branch) {
            Some(known) if known.head == head => known.clone(),
            Some(known) => PullRequest { head, ci: None, url: known.url.clone().or(link), ..known.clone() },
            None => PullRequest { branch, head, url: link, state: PullState::Pushed, ci: None, told: Vec::new() },
        }))
    }

    /// The hook is the user's own copy, whatever the work has made of it, and whatever `commit.hooks` says.
    fn before_push(&self, remote: &str, push: &Push) -> Result<()> {
        // Git LFS looks for a remote such as `../shop.git` from where the hook runs.
        let url = self.git().remote_url(remote)?;
        let is_relative = !url.starts_with('/') && self.project.root.join(url).exists();
        let git = if is_relative { self.git() } else { self.git_for_remote()? };
        let folder = self.git_in(self.source_checkout()).hooks_folder()?;
        for hook in git.hooks(&[HookEvent::PrePush], &[folder])? {
            git.before_push(&hook, remote, push)?;
        }
        Ok(())
    }

    /// `may_exist` after an earlier try, which may have opened one and never heard so.
    pub fn open_pull_request(&self, pushed: PullRequest, may_exist: bool) -> Result<PullRequest> {
        let gh = Gh(self.git());
        let destination = self.destination()?;
        // If this fails, opening one fails too and says why, or gh finds the one that is open.
        let earlier = destination.into.repository.as_ref().filter(|_| may_exist);
        let opening = match earlier.and_then(|repository| gh.find(repository, &pushed).unwrap_or_default()) {
            Some(url) => Ok(Opening::Opened { url }),
            None => self.proposal(&destination, &pushed).and_then(|proposal| gh.open(&destination, &pushed, &proposal)),
        };
        let failure = format!("{} is pushed, but no pull request could be opened", pushed.branch);
        match opening.map_err(Impasse::at(&failure))? {
            Opening::Opened { url } => Ok(PullRequest { url: Some(url), state: PullState::Open, ..pushed }),
            Opening::Unsupported => Ok(pushed),
            Opening::NeedsLogin(complaint) => {
                let summary = format!("{failure}: gh is not logged in");
                Err(anyhow!(complaint).context(Impasse { cause: Cause::Auth, summary }))
            }
        }
    }

    /// `None` unless its pull request is open. Logs are fetched only for an ask.
    pub fn poll_pull_request(&self) -> Result<Option<PullStatus>> {
        let Some(PullRequest { url: Some(url), state: PullState::Open, .. }) = &self.task.merging.pull_request else {
            return Ok(None);
        };
        let gh = Gh(self.git());
        let status = gh.pull_request_status(url, |status| self.state.is_to_be_told(&self.task, status))?;
        // GitHub moves it by itself only when the branch below is deleted.
        let below = self.task.spec.base.and_then(|base| self.state.task(base).merging.pull_request.as_ref());
        let is_on_merged_branch = |below: &PullRequest| below.state == PullState::Merged && below.branch == status.base;
        if status.state == PullState::Open && below.is_some_and(is_on_merged_branch) {
            gh.retarget(url, &self.destination()?.base)?;
        }
        Ok(Some(status))
    }

    /// Its title is that of the branch's first commit, since any later one is only a follow-up.
    fn proposal(&self, Destination { into, base, .. }: &Destination, pushed: &PullRequest) -> Result<Proposal> {
        let git = self.git();
        let target = self.fetched_target()?.context("the target was never fetched")?;
        let start = git.merge_base(&target, &pushed.head)?.context("the branch has nothing of its target")?;
        let is_on_base = git.fetch(&into.address, base)?.map_or(Ok(false), |tip| git.is_ancestor(&start, &tip))?;
        ensure!(
            is_on_base,
            "{base} of {} no longer has {}, so the pull request would hold commits that nobody reviewed",
            into.label,
            start.short()
        );

        let own = format!("{start}..{}", pushed.head);
        let subjects = self.git().run(["log", "--no-show-signature", "--first-parent", "--format=%s", &own])?;
        let message = self.state.commit_message(&self.task);
        let subject = subjects.lines().next_back().or(message.lines().next());
        let secrets = self.secrets();
        let title = text::one_line(&secrets.mask(subject.unwrap_or_default()), LONGEST_TITLE);
        let summary = self.state.summary_of_change(&self.task);
        let body = pull_request::body(&self.task, &summary, &self.template(&target)?, &secrets);
        Ok(Proposal { title, body, is_draft: self.task.merging.is_draft })
    }

    /// As the target has it, and not the work. Empty if there is none.
    fn template(&self, target: &CommitId) -> Result<String> {
        let paths = self.git().paths(["ls-tree", "-z", "--name-only", target, "--", ".", ".github/", "docs/"])?;
        let found = paths.iter().filter_map(|path| path.to_str()).find(|path| pull_request::is_template(path));
        let Some(path) = found else { return Ok(String::new()) };
        Ok(self.git().texts_at(target, &[path.into()])?.pop().unwrap_or_default())
    }
}

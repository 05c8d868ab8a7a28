//! Puts accepted work on a branch of the remote, as one commit on the remote's own target, and opens its pull request.

use anyhow::{Context, Result, anyhow};

use super::catch_up::PushedBranch;
use super::{Impasse, Position, TaskContext};
use crate::pure::domain::{
    BranchName, Cause, CommitId, Commits, Finding, FindingKind, Finished, Merge, PullRequest, PullState, PullStatus,
    Push, Task,
};
use crate::pure::text::secrets::Secrets;
use crate::pure::{text, view};
use crate::system::forge::{self, Gh, Opening, Proposal};
use crate::system::git::{Destination, Git, HookEvent, Refusal};

/// The task's refs for the remote's target and for its own branch there, as last fetched.
const TARGET: &str = "remote-target";
const BRANCH: &str = "remote-branch";

/// GitHub refuses a longer title, in characters, or body.
const LONGEST_TITLE: usize = 256;
const LONGEST_BODY: usize = 60_000;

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
    /// Hooks and gh see the work's own files, where those are still there.
    fn git_for_remote(&self) -> Result<Git> {
        if self.is_lost() { Ok(self.git()) } else { self.git_in_workspace() }
    }

    fn destination(&self) -> Result<Destination> {
        let found = match (self.task.target(), &self.task.spec.place.base) {
            (Some(target), _) => self.git().destination(target),
            (None, base) => self.git().destination_at(base.as_deref().unwrap_or("HEAD")),
        };
        found.map_err(Impasse::at("There is nowhere to push to"))
    }

    pub(super) fn fetched_target(&self) -> Result<Option<CommitId>> {
        if self.task.merging.is_for_remote { self.git().commit(&self.task_ref(TARGET)) } else { Ok(None) }
    }

    pub(super) fn pushed_branch(&self) -> Result<Option<PushedBranch>> {
        let Some(request) = self.task.live_pull_request() else { return Ok(None) };
        Ok(self.git().commit(&self.task_ref(BRANCH))?.map(|tip| PushedBranch { ours: request.head.clone(), tip }))
    }

    /// Fetches what the work is to catch up with.
    pub fn fetch(&self) -> Result<()> {
        let Destination { remote, base, push_remote } = self.destination()?;
        // While the work is checked against one tip, a busy target has long moved on, and a pull request may lag.
        let is_checked_again =
            self.task.landing().is_some_and(|landing| Some(&*landing.accepted) != self.task.evidence());
        let needs_target = !is_checked_again || self.fetched_target()?.is_none();
        if needs_target && !self.fetch_into(TARGET, &remote, &base)? {
            let error = anyhow!("push it first, with `git push {remote} {base}`");
            return Err(Impasse::at(format!("{remote} has no branch {base} to open a pull request for"))(error));
        }
        if let Some(request) = self.task.live_pull_request() {
            self.fetch_into(BRANCH, &push_remote, &request.branch)?;
        }
        Ok(())
    }

    /// Says whether the remote has the branch.
    fn fetch_into(&self, name: &str, remote: &str, branch: &BranchName) -> Result<bool> {
        let tip =
            self.git().fetch(remote, branch).map_err(Impasse::at(format!("Nothing could be fetched from {remote}")))?;
        match &tip {
            Some(tip) => self.hold(name, tip, &self.worktree()?.base)?,
            None => self.git().delete_refs(&[self.task_ref(name)])?,
        }
        Ok(tip.is_some())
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
        let remote = self.destination()?.push_remote;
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
        let remote = self.destination()?.push_remote;
        let link = match git.fetch(&remote, &push.branch)? {
            Some(tip) if git.is_ancestor(&push.to, &tip)? => None,
            tip if tip != push.from => return Ok(Pushed::Overtaken),
            _ => match self.before_push(&remote, push).and_then(|()| git.push(&remote, push)) {
                Ok(printed) => forge::offered_link(&printed),
                Err(error) if error.is::<Refusal>() && git.remote_tip(&remote, &push.branch)? != push.from => {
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
        let url = self.git().run(["ls-remote", "--get-url", "--", remote])?;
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
        let gh = Gh(self.git_for_remote()?);
        // If this fails, opening one fails too and says why, or gh finds the one that is open.
        let known = if may_exist { gh.find(&pushed).unwrap_or_default() } else { None };
        let opening = match known {
            Some(url) => Ok(Opening::Opened { url }),
            None => gh.open(&self.destination()?, &pushed, &self.proposal(&pushed)?),
        };
        let failure = format!("{} is pushed, but no pull request could be opened", pushed.branch);
        match opening.map_err(Impasse::at(&failure))? {
            Opening::Opened { url } => Ok(PullRequest { url: Some(url), state: PullState::Open, ..pushed }),
            Opening::Unsupported => Ok(pushed),
            // Gh asks for a login before it looks at the remote.
            Opening::NeedsLogin(_) if pushed.url.as_deref().is_some_and(forge::is_foreign) => Ok(pushed),
            Opening::NeedsLogin(complaint) => {
                let summary = format!("{failure}: gh is not logged in");
                Err(anyhow!(complaint).context(Impasse { cause: Cause::Auth, summary }))
            }
        }
    }

    /// `None` unless its pull request is open. What the human has been told of is not fetched again.
    pub fn poll_pull_request(&self) -> Result<Option<PullStatus>> {
        let Some(PullRequest { url: Some(url), state: PullState::Open, told, .. }) = &self.task.merging.pull_request
        else {
            return Ok(None);
        };
        let is_wanted = |key: &str| self.task.has_ended() && !told.iter().any(|known| known == key);
        Gh(self.git()).pull_request_status(url, is_wanted).map(Some)
    }

    /// Its title is that of the branch's first commit, since any later one is only a follow-up.
    fn proposal(&self, pushed: &PullRequest) -> Result<Proposal> {
        let own = format!("{}..{}", self.fetched_target()?.context("the target was never fetched")?, pushed.head);
        let subjects = self.git().run(["log", "--no-show-signature", "--first-parent", "--format=%s", &own])?;
        let message = self.state.commit_message(&self.task);
        let subject = subjects.lines().next_back().or(message.lines().next());
        let secrets = self.secrets();
        let title = text::one_line(&secrets.mask(subject.unwrap_or_default()), LONGEST_TITLE);
        let summary = secrets.mask(&text::clean(&self.state.summary_of_change(&self.task)));
        let findings = describe(&self.task, &secrets).context("the work is not inspected")?;
        let body = format!("{}\n\n{findings}", text::head(&summary, LONGEST_BODY / 2));
        Ok(Proposal { title, body: text::clean(text::head(body.trim_start(), LONGEST_BODY)).into() })
    }
}

/// What was judged, without the checks' output, which may hold what is not for the team to see.
fn describe(task: &Task, secrets: &Secrets) -> Option<String> {
    let evidence = task.evidence()?;
    let line = |finding: &Finding| {
        let claim = text::one_line(&secrets.mask(&finding.claim), 200);
        format!("    {} {} {claim}: {}\n", finding.mark(), finding.test, secrets.mask(finding.result()))
    };
    let is_shown = |finding: &&Finding| {
        let is_judged = finding.ok.is_some() || matches!(finding.test, FindingKind::Goal | FindingKind::Check);
        is_judged && finding.is_worth_showing()
    };
    let findings: String = evidence.findings.iter().filter(is_shown).map(line).collect();

    let facts = evidence.proof.warnings().into_iter().chain(view::what_tests_prove(task));
    let facts: String = facts.map(|fact| format!("    {}\n", text::one_line(&secrets.mask(&fact), 1000))).collect();
    Some(format!("Evidence: {}\n\n{facts}{findings}", task.verdict()?))
}

//! Gives a task the directory that it works in.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::{Site, worktree};
use crate::domain::{Branch, Message, Origin, Place, Plan, Preparation, Start, Task, Workspace};
use crate::git::Git;
use crate::text;

#[derive(Default)]
pub struct Prepared {
    pub workspace: Workspace,
    pub remarks: Vec<String>,
    pub mail: Vec<Message>,
    /// It is a new worktree, which `setup` has not been run in.
    pub needs_setup: bool,
}

/// The commit that `--base` or HEAD stands for now, and the branch to merge back into.
pub fn start(place: &Place) -> Result<Start> {
    let (git, name) = (Git::at(&place.dir), place.base.as_deref().unwrap_or("HEAD"));
    let commit =
        git.commit(name).with_context(|| format!("`{name}` is not a branch or commit in {}", place.dir.display()))?;
    Ok(Start { commit, branch: git.branch(name) })
}

impl Site {
    pub fn prepare(&self) -> Result<Prepared> {
        let plan = self.task.plan().map(|plan| &*self.state.plans[&plan]);
        let mut prepared = match (self.task.preparation, &self.task.workspace, plan) {
            (Some(Preparation::CatchUp), Some(workspace), _) => self.catch_up(workspace)?,
            (Some(Preparation::WholePlan), Some(workspace), Some(plan)) => self.whole_plan(workspace, plan)?,
            (_, Some(workspace), _) if !self.task.is_reviewer() => self.restore(workspace)?,
            _ => self.create(plan)?,
        };
        if self.task.workspace.is_none() && self.task.turns == 0 {
            prepared.mail = self
                .task
                .spec
                .after
                .iter()
                .map(|other| self.handoff(self.state.task(*other), &prepared.workspace))
                .collect();
        }
        Ok(prepared)
    }

    /// Records what a new worktree has gained by being set up, which is no part of the work.
    pub fn note_setup(&self, workspace: &mut Workspace) {
        let before = Git::at(&workspace.dir).tree_of("HEAD").ok();
        workspace.setup = before.zip(self.snapshot(&workspace.dir)).filter(|(before, after)| before != after);
    }

    pub(super) fn repository(&self) -> Git {
        Git::at(&self.project.root)
    }

    fn create(&self, plan: Option<&Plan>) -> Result<Prepared> {
        let (task, agent) = (&self.task, self.state.agent(&self.task.agent));
        if let Some(dir) = agent.dir.clone() {
            return Ok(Prepared {
                workspace: Workspace { dir, launcher: agent.launcher.clone(), ..Workspace::default() },
                ..Prepared::default()
            });
        }
        let parent = task.spec.parent().map(|parent| &**self.state.task(parent));
        let local =
            parent.and_then(|parent| parent.workspace.as_ref()).filter(|workspace| workspace.launcher.is_empty());
        let host = parent.map(|parent| self.host(parent));
        match (&task.spec.origin, local, host.and_then(Task::branch)) {
            (Origin::Reviewer { .. }, Some(_), Some(branch)) => {
                let pinned = parent
                    .and_then(Task::evidence)
                    .and_then(|evidence| evidence.pinned.clone())
                    .or_else(|| self.repository().tip(&branch.name));
                let start =
                    pinned.map_or_else(|| start(&task.spec.place), |commit| Ok(Start { commit, branch: None }))?;
                Ok(Prepared { needs_setup: false, ..self.new_worktree(start)? })
            }
            (Origin::Child { .. }, Some(theirs), Some(branch))
                if task.awaited_by().is_some() && !task.blocks_parent() =>
            {
                let git = Git::at(&theirs.dir);
                let (tree, head) = self
                    .snapshot(&theirs.dir)
                    .zip(git.commit("HEAD"))
                    .context("the parent's worktree cannot be read")?;
                let commit = git.commit_tree(&tree, &[&head], &format!("Snapshot for {}", task.id))?;
                self.new_worktree(Start { commit, branch: Some(branch.name.clone()) })
            }
            (_, Some(theirs), _) if task.awaited_by().is_some() || task.is_reviewer() => self.in_place(&theirs.dir),
            _ if !task.spec.place.worktree => self.in_place(&task.spec.place.dir),
            (Origin::Child { .. }, ..) => self.new_worktree(self.root_start()?),
            _ => match plan {
                Some(plan) => {
                    self.new_worktree(Start { commit: self.plan_tip(plan)?, branch: Some(plan.branch.clone()) })
                }
                None => self.worktree_from_checkout(),
            },
        }
    }

    /// Where the nearest task with a review of its own started.
    fn root_start(&self) -> Result<Start> {
        let root = self
            .state
            .lineage(&self.task)
            .skip(1)
            .find(|task| task.awaited_by().is_none())
            .context("it has no parent")?;
        let own =
            || Some(Start { commit: root.workspace.as_ref()?.base.clone()?, branch: root.branch()?.target.clone() });
        let known = root.plan().map_or_else(own, |plan| self.state.plans[&plan].start.clone());
        known.map_or_else(|| start(&self.task.spec.place), Ok)
    }

    fn plan_tip(&self, plan: &Plan) -> Result<String> {
        let (git, _alone) = (self.repository(), worktree::lock());
        let first = &plan.start.as_ref().context("the plan has no branch")?.commit;
        git.tip(&plan.branch)
            .map_or_else(|| git.run(["branch", "--no-track", &plan.branch, first]).map(|_| first.clone()), Ok)
    }

    fn worktree_from_checkout(&self) -> Result<Prepared> {
        let place = &self.task.spec.place;
        let mut prepared = self.new_worktree(start(place)?)?;
        if place.base.is_none() && Git::at(&place.dir).is_dirty()? {
            prepared.remarks.push("It started from the last commit, without your uncommitted changes.".into());
        }
        Ok(prepared)
    }

    fn new_worktree(&self, start: Start) -> Result<Prepared> {
        let (git, dir) = (self.repository(), self.project.worktree(self.task.id));
        let wanted = format!("bgsup/{}-{}", self.task.id, text::slug(&self.task.spec.title));
        // An earlier try may have got this far; a branch of that name from an earlier journal is left alone.
        let begun = Some(Git::at(&dir))
            .filter(|_| dir.join(".git").exists())
            .and_then(|here| here.branch("HEAD").zip(here.commit("HEAD")));
        let mut names = std::iter::once(wanted.clone()).chain((2..).map(|number| format!("{wanted}-{number}")));
        let (name, base) =
            begun.unwrap_or_else(|| (names.find(|name| git.tip(name).is_none()).unwrap_or_default(), start.commit));
        self.check_out(&dir, &name, &base)?;
        let workspace = Workspace {
            dir,
            base: Some(base),
            branch: Some(Branch { name, target: start.branch }),
            ..Workspace::default()
        };
        Ok(Prepared { workspace, needs_setup: true, ..Prepared::default() })
    }

    fn check_out(&self, dir: &Path, branch: &str, commit: &str) -> Result<()> {
        worktree::add(&self.repository(), dir, branch, commit)?;
        worktree::copy_included(&self.task.spec.place.dir, dir).context("cannot copy what .worktreeinclude names")
    }

    fn in_place(&self, dir: &Path) -> Result<Prepared> {
        ensure!(dir.is_dir(), "{} does not exist", dir.display());
        let root = |task: &Task| self.state.lineage(task).last().map(|root| root.plan().unwrap_or(root.id));
        let shares = |other: &&std::sync::Arc<Task>| {
            !other.spec.place.worktree && other.spec.place.dir == dir && root(other) != root(&self.task)
        };
        let others: Vec<_> = self.state.unfinished().filter(shares).map(|other| other.id).take(5).collect();
        let shared = (!others.is_empty()).then(|| {
            format!("It shares its directory with {}, whose changes may show as its own.", text::list(others))
        });
        let workspace = Workspace { dir: dir.into(), base: self.snapshot(dir), ..Workspace::default() };
        Ok(Prepared { workspace, remarks: shared.into_iter().collect(), ..Prepared::default() })
    }

    /// Brings a directory back at the same path, which some CLIs need to find the conversation.
    fn restore(&self, workspace: &Workspace) -> Result<Prepared> {
        let (git, mut workspace) = (self.repository(), Workspace { removed: false, ..workspace.clone() });
        let Some(branch) = self.host(&self.task).branch() else {
            ensure!(
                workspace.dir.is_dir() || !workspace.launcher.is_empty(),
                "{} does not exist",
                workspace.dir.display()
            );
            return Ok(Prepared { workspace, ..Prepared::default() });
        };
        let commit = match git.tip(&branch.name) {
            Some(tip) => tip,
            None => {
                let tip = branch.target.as_ref().and_then(|target| git.tip(target));
                workspace
                    .base
                    .insert(tip.map_or_else(|| start(&self.task.spec.place).map(|start| start.commit), Ok)?)
                    .clone()
            }
        };
        self.check_out(&workspace.dir, &branch.name, &commit)?;
        Ok(Prepared { workspace, needs_setup: true, ..Prepared::default() })
    }

    /// Merges the target into the task's branch, conflict markers and all, so that the agent needs no git command.
    fn catch_up(&self, workspace: &Workspace) -> Result<Prepared> {
        let mut prepared = Prepared { needs_setup: self.is_lost(), ..self.restore(workspace)? };
        let (git, workspace) = (Git::at(&workspace.dir), &mut prepared.workspace);
        let (branch, base) = workspace.branch.clone().zip(workspace.base.clone()).context("the task has no branch")?;
        let target = branch.target.context("the task has no branch to merge into")?;
        let tip = git.tip(&target).with_context(|| format!("the branch {target} is gone"))?;
        let own = self.commit(&self.task.spec.title)?;
        let (tree, files) = worktree::merge_tree(&git, &base, &tip, &own)?;
        worktree::reset(&workspace.dir, &git.commit_tree(&tree, &[&own, &tip], &format!("Merge {target}"))?)?;
        (workspace.base, workspace.own_base, workspace.conflicted) = (Some(tip), None, files.clone());
        prepared.mail.extend((!files.is_empty()).then_some(Message::Conflict { files, with: target }));
        Ok(prepared)
    }

    /// The last step's worktree takes the plan's branch, so that its review is of all that the plan did.
    fn whole_plan(&self, workspace: &Workspace, plan: &Plan) -> Result<Prepared> {
        let Some(start) = &plan.start else {
            let base = plan.base.clone().filter(|_| workspace.launcher.is_empty());
            let own_base = base.as_ref().and_then(|_| self.snapshot(&workspace.dir));
            return Ok(Prepared {
                workspace: Workspace { base, own_base, ..workspace.clone() },
                ..Prepared::default()
            });
        };
        let dir = self.project.worktree(self.task.id);
        self.check_out(&dir, &plan.branch, &start.commit)?;
        Git::at(&dir).run(["checkout", "--quiet", "--force", "--ignore-other-worktrees", &plan.branch])?;
        if let Some(own) = workspace.branch.as_ref().filter(|own| own.name != plan.branch) {
            let _ = self.repository().run(["branch", "--delete", "--force", &own.name]);
        }
        let branch = Some(Branch { name: plan.branch.clone(), target: start.branch.clone() });
        let (base, own_base) = (Some(start.commit.clone()), self.repository().tip(&plan.branch));
        let workspace = Workspace { dir, base, own_base, branch, ..Workspace::default() };
        Ok(Prepared { workspace, needs_setup: true, ..Prepared::default() })
    }
}

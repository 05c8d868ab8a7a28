//! Decides which directory a task works in, and what it starts from.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::TaskContext;
use crate::pure::domain::{
    BranchName, Checkpoint, CommitId, Condition, Isolation, Message, Mode, Move, Origin, Place, Plan, Preparation,
    Prepared, Start, Task, Workspace, Worktree,
};
use crate::pure::text;
use crate::system::git::{Checkout, Git};

/// The commit that `--base` or HEAD stands for now, and the branch to merge back into.
pub fn start(git: &Git, place: &Place) -> Result<Start> {
    let name = place.base.as_deref().unwrap_or("HEAD");
    // The branch first: should the user switch in between, the commit is still that branch's.
    let branch = git.branch(name)?;
    let commit = match &branch {
        Some(branch) => git.tip(branch)?,
        None => git.commit(name)?,
    };
    let commit = commit.with_context(|| format!("`{name}` is not a branch or commit in {}", place.dir.display()))?;
    Ok(Start { commit, branch })
}

/// What our branches' names begin with. Git cannot have both a branch `bgsup` and a folder of that name.
pub fn branch_prefix(branches: &[BranchName]) -> &'static str {
    if branches.iter().any(|name| name.eq_ignore_ascii_case("bgsup")) { "bgsup-" } else { "bgsup/" }
}

impl TaskContext {
    /// Whether it is a child that needs its parent's worktree to start, and that has been deleted.
    pub fn lacks_parents_worktree(&self) -> bool {
        let needs_it = self.task.blocks_parent() || self.task.workspace.is_none();
        self.task.awaited_by().is_some_and(|parent| needs_it && self.of(parent).is_lost())
    }

    /// The workspace that the task is to have. A worktree's condition says what is still to be done to it.
    pub fn lay_out(&self) -> Result<Workspace> {
        let plan = self.task.plan().map(|plan| &*self.state.plans[&plan]);
        let is_reviewer_again = self.task.is_reviewer() && self.task.worktree().is_some_and(Worktree::is_gone);
        match (self.task.preparation, &self.task.workspace, plan) {
            (Some(Preparation::WholePlan), Some(workspace), Some(plan)) => self.whole_plan(workspace, plan),
            (_, Some(workspace), _) if !is_reviewer_again => self.restore(workspace),
            _ => self.create(plan),
        }
    }

    /// Records what a new worktree has gained by being set up.
    pub fn note_setup(&self) -> Result<Workspace> {
        let mut workspace = self.workspace()?.clone();
        let worktree = workspace.worktree_mut().context("only a worktree is set up")?;
        worktree.setup = self.uncommitted_as_read_by(&self.git_in_workspace()?.saving_index())?;
        worktree.condition = Condition::Ready;
        Ok(workspace)
    }

    /// The workspace, with what the agent and the human should know of it.
    pub fn introduce(&self, mut workspace: Workspace) -> Result<Prepared> {
        let mut remarks = Vec::new();
        let mut mail = Vec::new();
        let is_handed_over = self.task.mail.iter().any(|mail| matches!(*mail.message, Message::Handoff { .. }));
        if self.task.turns == 0 && !is_handed_over {
            for other in self.task.spec.after.iter().map(|other| self.state.task(*other)) {
                let unmerged = self.unmerged_branch(other, &workspace);
                if let Some(branch) = &unmerged {
                    remarks.push(format!("It starts without the work of {}, which is on {branch}.", other.id));
                }
                mail.push(self.handoff(other, &workspace, unmerged));
            }
        }
        mail.extend(self.style_of_commits(&workspace)?);
        if self.task.preparation == Some(Preparation::Create) {
            remarks.extend(self.shared_directory(&workspace));
        }

        let files = workspace.conflicted.clone();
        if self.task.preparation == Some(Preparation::CatchUp)
            && let Some(worktree) = workspace.worktree_mut()
        {
            worktree.own_base = None;
            if !files.is_empty() {
                let has_pushed = self.task.live_pull_request().is_some();
                let with = if has_pushed { "what is on the remote".into() } else { self.task.upstream_name() };
                mail.push(Message::Conflict { files, with });
            }
        }
        Ok(Prepared { workspace, remarks, mail })
    }

    /// For the first turn of an agent whose commit message may be used.
    fn style_of_commits(&self, workspace: &Workspace) -> Result<Option<Message>> {
        let task = &self.task;
        let is_told =
            task.turns > 0 || task.mail.iter().any(|mail| matches!(*mail.message, Message::RecentCommits { .. }));
        let is_to_be_told = !is_told && !task.is_reviewer() && task.awaited_by().is_none();
        match workspace.worktree() {
            Some(worktree) if is_to_be_told => {
                Ok(Some(Message::RecentCommits { subjects: self.recent_subjects(&worktree.base)? }))
            }
            _ => Ok(None),
        }
    }

    fn shared_directory(&self, workspace: &Workspace) -> Option<String> {
        let task = &self.task;
        if !matches!(workspace.isolation, Isolation::Shared { .. }) || task.mode() == Mode::Question {
            return None;
        }
        let root = |task: &Task| self.state.lineage(task).last().map(|root| root.plan().unwrap_or(root.id));
        let shares = |other: &Task| {
            let writes_in_place = !other.spec.place.worktree && other.mode() != Mode::Question;
            writes_in_place && other.spec.place.dir == workspace.dir && root(other) != root(task)
        };
        let others = text::list(self.state.unfinished().filter(|other| shares(other)).map(|other| other.id).take(5));
        (!others.is_empty())
            .then(|| format!("It shares its directory with {others}, whose changes may show as its own."))
    }

    /// What the user has that the task's first worktree lacks.
    pub(super) fn left_behind(&self) -> Result<Option<String>> {
        let (task, place) = (&self.task, &self.task.spec.place);
        if task.preparation != Some(Preparation::Create) {
            return Ok(None);
        }
        if let Some(unpushed) = self.unpushed_left_behind(self.worktree()?)? {
            return Ok(Some(unpushed));
        }
        let from_checkout = task.turns == 0 && task.spec.origin == Origin::Human && task.spec.starts_from_head();
        let leaves_changes = from_checkout && place.dir.is_dir() && self.git_in(&place.dir).is_dirty()?;
        Ok(leaves_changes.then(|| "It started from the last commit, without your uncommitted changes.".into()))
    }

    fn unpushed_left_behind(&self, Worktree { start, target, .. }: &Worktree) -> Result<Option<String>> {
        let is_from_remote =
            self.task.turns == 0 && self.pushed_base().is_none() && self.fetched_target()?.as_ref() == Some(start);
        let Some(target) = target.as_ref().filter(|_| is_from_remote) else { return Ok(None) };
        let Some(local) = self.git().tip(target)? else { return Ok(None) };
        let count = self.git().run(["rev-list", "--count", &format!("{start}..{local}")])?.parse()?;
        let commits = text::count(count, "unpushed commit");
        Ok((count > 0).then(|| format!("It started from the remote's {target}, without your {commits}.")))
    }

    fn create(&self, plan: Option<&Plan>) -> Result<Workspace> {
        let task = &self.task;
        let agent = self.state.agent_of(&self.task);
        if let Origin::Undo { task: undone, commit } = &task.spec.origin {
            return self.worktree_for_revert(*undone, commit);
        }
        if let Some(dir) = agent.dir.clone() {
            return Ok(Workspace::new(dir, Isolation::Remote(agent.launcher.clone())));
        }

        let parent = task.spec.parent().map(|parent| self.of(parent));
        let parent = parent.filter(|parent| parent.task.workspace.as_ref().is_some_and(Workspace::is_local));
        let in_worktree = parent.as_ref().is_some_and(|parent| parent.host().task.worktree().is_some());
        let is_parallel = task.awaited_by().is_some() && !task.blocks_parent();

        match (&parent, plan) {
            (Some(author), _) if task.is_reviewer() && in_worktree => self.new_worktree(author.start_for_reviewer()?),
            (Some(parent), _) if is_parallel && in_worktree => self.new_worktree(parent.host().start_for_child(task)?),
            (Some(parent), _) if task.awaited_by().is_some() || task.is_reviewer() => self.in_place(parent.dir()?),
            _ if !task.spec.place.worktree => self.in_place(&task.spec.place.dir),
            _ if matches!(task.spec.origin, Origin::Child { .. }) => self.new_worktree(self.root_start()?),
            (_, Some(plan)) => {
                self.new_worktree(Start { commit: self.plan_tip(plan)?, branch: Some(plan.branch.clone()) })
            }
            (_, None) => {
                let mut workspace = self.new_worktree(self.own_start()?)?;
                let changes = task.spec.adopted.as_ref().and_then(|adopted| adopted.changes.clone());
                if let Some((worktree, commit)) = workspace.worktree_mut().zip(changes) {
                    self.hold("adopted", &commit, &worktree.start)?;
                    worktree.checkpoint = Some(Checkpoint { commit, tip: None });
                }
                Ok(workspace)
            }
        }
    }

    /// Its base's work, or the target as it is now, which has the work of the tasks that this one waited for.
    fn own_start(&self) -> Result<Start> {
        let place = &self.task.spec.place;
        let Some(queued) = place.start.clone() else { return start(&self.git_in(&place.dir), place) };
        let tip = match &queued.branch {
            _ if self.task.spec.adopted.is_some() && self.task.turns == 0 => None,
            _ if let Some(work) = self.local_base().and_then(Task::sound_work) => Some(work.clone()),
            _ if let Some(fetched) = self.fetch_target()? => Some(fetched),
            Some(target) => self.git().tip(target)?,
            None => None,
        };
        Ok(Start { commit: tip.unwrap_or(queued.commit), branch: queued.branch })
    }

    fn start_for_reviewer(&self) -> Result<Start> {
        let commit = match self.task.evidence().and_then(|evidence| evidence.commit()) {
            Some(reviewed) => Some(reviewed.clone()),
            None => self.host().latest_work()?,
        };
        match commit {
            Some(commit) => Ok(Start { commit, branch: None }),
            None => self.own_start(),
        }
    }

    /// This task's files as they are.
    fn start_for_child(&self, child: &Task) -> Result<Start> {
        let message = format!("Snapshot for {}", child.id);
        let head = self.head()?;
        let commit = self.git().commit_tree(&self.snapshot()?.tree, &[&head], &message)?;
        self.of(child.id).hold("start", &commit, &head)?;
        Ok(Start { commit, branch: Some(self.worktree()?.branch.clone()) })
    }

    /// Where the nearest task with a review of its own started.
    fn root_start(&self) -> Result<Start> {
        let mut ancestors = self.state.lineage(&self.task).skip(1);
        let root = ancestors.find(|task| task.awaited_by().is_none()).context("it has no parent")?;
        let known = match root.plan() {
            Some(plan) => self.state.plans[&plan].start.clone(),
            None => root.worktree().map(|own| Start { commit: own.base.clone(), branch: own.target.clone() }),
        };
        match known {
            Some(start) => Ok(start),
            None => self.own_start(),
        }
    }

    fn plan_tip(&self, plan: &Plan) -> Result<CommitId> {
        let first = &plan.start.as_ref().context("the plan has no branch")?.commit;
        if let Some(tip) = self.git().tip(&plan.branch)? {
            return Ok(tip);
        }
        // Of two steps that start together, one fails here, tries again, and finds the branch.
        self.git().move_branch(&plan.branch, &CommitId::default(), first, "bgsup: plan")?;
        Ok(first.clone())
    }

    pub(super) fn new_worktree(&self, start: Start) -> Result<Workspace> {
        let dir = self.project.worktree(self.task.id);
        self.git().set_ref(&self.task_ref("start"), &start.commit)?;
        let branch = self.free_branch_name(&dir, &start.commit)?;
        self.move_out_of_the_way(&dir)?;
        Ok(Workspace::new(dir, Isolation::Worktree(Worktree::new(branch, start.branch, start.commit).into())))
    }

    /// A branch of the usual name may be the user's, or an earlier journal's, and is then left alone.
    fn free_branch_name(&self, dir: &Path, start: &CommitId) -> Result<BranchName> {
        let git = self.git();
        let branches = git.branches()?;
        let wanted = format!("{}{}-{}", branch_prefix(&branches), self.task.id, text::slug(&self.public_title()));
        // Under format 1 a worktree was recorded only once `setup` had succeeded in it.
        if let Some(earlier) = Checkout::at(dir)
            && let Some(branch) = earlier.branch(&self.git_in(dir))?.filter(|branch| **branch == *wanted)
            && git.tip(&branch)?.as_ref() == Some(start)
        {
            return Ok(branch);
        }
        let mut names = std::iter::once(wanted.clone()).chain((2..).map(|number| format!("{wanted}-{number}")));
        let is_free = |name: &String| !branches.iter().any(|branch| Path::new(&**branch).starts_with(name));
        Ok(names.find(is_free).expect("there is no end of names").into())
    }

    fn in_place(&self, dir: &Path) -> Result<Workspace> {
        ensure!(dir.is_dir(), "{} does not exist", dir.display());
        Ok(Workspace::new(dir.into(), Isolation::Shared { base: self.held_tree(dir, "start")?, own_base: None }))
    }

    /// Brings a worktree back at the same path, which some CLIs need to find the conversation.
    fn restore(&self, workspace: &Workspace) -> Result<Workspace> {
        let mut workspace = workspace.clone();
        if !self.is_lost() {
            return Ok(workspace);
        }
        let dir = workspace.dir.clone();
        let worktree = workspace.worktree_mut().with_context(|| format!("{} does not exist", dir.display()))?;
        if worktree.condition == Condition::Building {
            return Ok(workspace);
        }

        self.move_out_of_the_way(&dir)?;
        if let Condition::Moving(step) = &worktree.condition {
            self.git().set_ref(&worktree.branch.reference(), &step.to)?;
        }
        let latest = self.latest_work()?;
        // The user has taken the branch up since the worktree went, so it must not move under them.
        if self.is_checked_out(&worktree.branch)?
            && let Some(commit) = &latest
        {
            worktree.branch = self.free_branch_name(&dir, commit)?;
            worktree.checkpoint = Some(Checkpoint { commit: commit.clone(), tip: None });
        }
        if latest.is_none() {
            let start = if let Some(target) = &worktree.target
                && let Some(tip) = self.git().tip(target)?
            {
                tip
            } else {
                self.own_start()?.commit
            };
            self.hold("start", &start, &start)?;
            *worktree = Worktree::new(worktree.branch.clone(), worktree.target.clone(), start);
        }

        worktree.condition = Condition::Building;
        worktree.setup = None;
        worktree.note = None;
        Ok(workspace)
    }

    /// The last step's directory takes the plan's branch, so that its review is of all that the plan did.
    fn whole_plan(&self, workspace: &Workspace, plan: &Plan) -> Result<Workspace> {
        let Some(start) = &plan.start else {
            let isolation = match (&workspace.isolation, &plan.base) {
                (Isolation::Shared { .. }, Some(base)) => Isolation::Shared {
                    base: Some(base.clone()),
                    own_base: self.held_tree(&workspace.dir, "own-base")?,
                },
                (isolation, _) => isolation.clone(),
            };
            return Ok(Workspace { isolation, ..workspace.clone() });
        };
        if workspace.worktree().is_some_and(|worktree| worktree.target.as_ref() != Some(&plan.branch)) {
            return self.restore(workspace);
        }

        let dir = self.project.worktree(self.task.id);
        let tip = self.plan_tip(plan)?;
        let mut whole = Worktree::new(plan.branch.clone(), start.branch.clone(), start.commit.clone());
        whole.own_base = Some(tip);
        if workspace.worktree().is_some() && !self.is_lost() {
            // It stayed for what it holds, such as a deliverable that git ignores.
            self.undo_old_checks()?;
            self.keep_ignored_in_the_way(&Move { from: self.head()?, to: self.plan_tip(plan)? })?;
            self.git_in(&dir).force_switch(&plan.branch)?;
            self.git().delete_refs(&[self.worktree()?.branch.reference()])?;
            whole.condition = Condition::NeedsSetup;
        } else {
            self.move_out_of_the_way(&dir)?;
        }
        Ok(Workspace::new(dir, Isolation::Worktree(whole.into())))
    }
}

//! A task that builds on another's work before that has landed. It shows only its own change, and lands after it.

use std::sync::{Arc, LazyLock};

use regex::Regex;

use super::Task;
use super::spec::{Mode, Place, Spec};
use super::stage::End;
use crate::pure::domain::ask::{About, Cause, Subject};
use crate::pure::domain::command::Rejection;
use crate::pure::domain::draft::{Draft, refuse};
use crate::pure::domain::evidence::{Evidence, Verdict};
use crate::pure::domain::id::TaskId;
use crate::pure::domain::landing::Land;
use crate::pure::domain::landing::pull_request::PullState;
use crate::pure::domain::name::CommitId;
use crate::pure::domain::state::State;
use crate::pure::signal::Status;

impl Task {
    /// Its work as it was last reported, unless something speaks against building on that.
    pub fn sound_work(&self) -> Option<&CommitId> {
        let has_failed = self.verdict()? == Verdict::Contradicted || self.delivery()?.status() == Some(Status::Failed);
        let is_accepted = self.landing().is_some() || self.end() == Some(End::Done);
        self.evidence()?.commit().filter(|_| !self.is_abandoned() && (is_accepted || !has_failed))
    }

    /// Whether its work will not land unless the human takes it up again.
    fn is_abandoned(&self) -> bool {
        let is_closed = self.ended_pushed() && self.pull_state() == Some(PullState::Closed);
        is_closed || self.end().is_some_and(|end| end != End::Done)
    }

    fn has_nothing_left_to_land(&self) -> bool {
        let was_empty = self.end() == Some(End::Done) && self.evidence().is_some_and(Evidence::shows_no_change);
        self.is_merged_anywhere() || was_empty
    }
}

impl State {
    /// Its base, until the human has let it go on without, or it has landed itself.
    fn base_of(&self, task: &Task) -> Option<&Arc<Task>> {
        let has_landed = !task.merging.merges.is_empty() || task.pull_state() == Some(PullState::Merged);
        task.spec.base.filter(|base| !has_landed && !task.waived.contains(base)).map(|base| self.task(base))
    }

    /// The task whose work it catches up with, in place of its target.
    pub fn stacked_on(&self, task: &Task) -> Option<&Arc<Task>> {
        self.base_of(task).filter(|base| !base.has_nothing_left_to_land())
    }

    /// The base that accepted work has to wait for. A merge follows a merge, and a pull request also a pull request.
    pub fn lands_after(&self, task: &Task) -> Option<&Arc<Task>> {
        let land = task.landing().filter(|_| !task.is_past_recall())?.land;
        self.base_of(task).filter(|base| match land {
            Land::Keep => false,
            Land::Merge => base.ended_pushed() || !base.has_nothing_left_to_land(),
            Land::PullRequest => base.is_abandoned() || !(base.ended_pushed() || base.has_nothing_left_to_land()),
        })
    }

    /// The task, and then each that it is shown under: a parent, or a base.
    pub fn ancestry<'a>(&'a self, task: &'a Task) -> impl Iterator<Item = &'a Task> {
        std::iter::successors(Some(task), |task| Some(self.task(task.spec.parent().or(task.spec.base)?)))
    }

    /// The task whose branch this is. A branch's name has its task's id.
    fn owner_of(&self, branch: &str) -> Option<TaskId> {
        static ID: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^bgsup[/-](t\d+)-").expect("valid"));
        let task = self.find_task(ID.captures(branch)?[1].parse().ok()?).ok()?;
        let is_its_own = task.worktree().is_some_and(|worktree| *worktree.branch == *branch);
        is_its_own.then_some(task.id)
    }

    /// Why the task cannot go on from its base without the human's word.
    fn trouble_with_base(&self, task: &Task) -> Option<String> {
        let base = self.base_of(task).filter(|_| !task.has_ended() && !task.is_past_recall())?;
        match base.end()? {
            End::Done if base.is_abandoned() => Some("whose pull request is closed".into()),
            End::Done if self.lands_after(task).is_none() => None,
            End::Done if base.ended_pushed() => Some("which went into a pull request".into()),
            End::Done => Some("which is kept on its branch".into()),
            end => Some(format!("which ended as {end}")),
        }
    }
}

impl Draft<'_> {
    /// A task on another task, or on its branch, goes where that one goes.
    pub(super) fn stack(&self, mut spec: Spec) -> Result<Spec, Rejection> {
        let branch = spec.place.start.as_ref().and_then(|start| start.branch.as_ref());
        let named_branch = branch.filter(|_| spec.place.base.is_some());
        let Some(id) = spec.base.or_else(|| self.state.owner_of(named_branch?)) else { return Ok(spec) };
        let base = self.state.find_task(id)?;
        if !base.spec.place.worktree || base.spec.mode == Mode::Question || self.state.agent_of(base).dir.is_some() {
            refuse!("{id} has no worktree, so there is no work of its own to build on");
        }
        if base.is_covered() || base.is_reviewer() {
            refuse!("the work of {id} is part of its parent's or its plan's; build on that");
        }
        if base.is_abandoned() {
            refuse!("{id} has ended, and its work will not land; `--base` also takes a commit");
        }
        spec.base = Some(id);
        spec.place = Place { base: base.spec.place.base.clone(), start: base.spec.place.start.clone(), ..spec.place };
        Ok(spec)
    }

    /// Keeps one ask open for as long as its base is in the way.
    pub fn watch_base(&mut self, id: TaskId) {
        let task = self.task(id);
        let Some(base) = task.spec.base.map(|base| self.task(base)) else { return };
        let is_about_base = |subject: &Subject| subject.about() == Some(&About::Dependency(base.id));
        let Some(trouble) = self.state.trouble_with_base(&task) else {
            if !task.spec.after.contains(&base.id) {
                self.withdraw(id, &format!("{} is no longer in its way", base.id), is_about_base);
            }
            return;
        };
        let is_busy = task.turn.is_some() || self.state.asks_of(&task).any(|ask| ask.subject != Subject::Review);
        if is_busy {
            return;
        }
        // Without its base it is other work than was reviewed.
        if base.is_abandoned() && task.evidence().is_some() {
            self.outdate(id);
        }
        let summary = format!("{id} builds on {}, {trouble}", base.id);
        let evidence = format!("{}: {}", base.id, base.spec.title);
        self.problem(id, Cause::Dependency, About::Dependency(base.id), summary, evidence);
    }
}

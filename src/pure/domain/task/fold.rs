//! What a task's own events do to the state.

use std::sync::Arc;

use jiff::Timestamp;

use super::Task;
use super::event::TaskEvent;
use super::spec::{Origin, Spec};
use super::stage::{End, Stage};
use crate::pure::domain::actor::Actor;
use crate::pure::domain::evidence::Warning;
use crate::pure::domain::id::TaskId;
use crate::pure::domain::landing::Land;
use crate::pure::domain::landing::pull_request::PullState;
use crate::pure::domain::name::AgentName;
use crate::pure::domain::state::State;
use crate::pure::domain::workspace::{Condition, Preparation};

impl State {
    pub(in crate::pure::domain) fn fold_task(&mut self, id: TaskId, event: &TaskEvent, actor: &Actor, at: Timestamp) {
        match event {
            TaskEvent::Queued { spec } => self.add_task(id, spec, at),
            TaskEvent::PlanClosing {} => {
                let steps = self.task(id).plan().into_iter().flat_map(|plan| &self.plans[&plan].steps);
                let done = steps.map(|step| self.task(*step)).filter(|step| step.end() == Some(End::Done));
                let warnings = done.flat_map(|step| step.warnings()).collect();
                self.edit_plan(id, |plan| plan.closing = true);
                self.task_mut(id).close_plan(warnings);
            }
            TaskEvent::Paused {} => {
                let task = self.task_mut(id);
                task.paused = true;
                task.stage.heed_stop();
            }
            TaskEvent::Resumed {} => self.task_mut(id).paused = false,
            TaskEvent::Assigned { agent, holder } => {
                if *agent != self.task(id).agent {
                    self.hand_to(id, agent);
                }
                let task = self.task_mut(id);
                // Whoever claims a task may be meeting it for the first time.
                if holder.is_some() {
                    task.forget_conversation();
                }
                task.holder = *holder;
            }
            TaskEvent::FellBack { agent } => {
                Arc::make_mut(&mut self.task_mut(id).spec).inherited_owns = self.owns(self.task(id));
                self.hand_to(id, agent);
            }
            TaskEvent::Permitted { permissions } => {
                Arc::make_mut(&mut self.task_mut(id).spec).permissions = *permissions
            }
            TaskEvent::Waived { dependency } => self.task_mut(id).waived.push(*dependency),
            TaskEvent::Progressed { percent, note } => self.task_mut(id).progress = Some((*percent, note.clone())),
            TaskEvent::Remarked { remark } => self.task_mut(id).remarks.push(remark.clone()),
            TaskEvent::DelegationRefused { .. } => self.task_mut(id).setbacks.refusals += 1,
            TaskEvent::Ended { end, reason } => {
                if *end == End::Done {
                    if let Some(parent) = self.task(id).awaited_by() {
                        let warnings = self.task(id).warnings();
                        self.task_mut(parent).carried_warnings.extend(warnings);
                    }
                    self.edit_plan(id, |plan| plan.last_done = Some(id));
                }
                self.rules.retain(|rule| rule.task != Some(id));
                self.endings.push_back(id);
                let task = self.task_mut(id);
                task.finish(*end, actor, at);
                task.remarks.extend(reason.clone());
            }
            TaskEvent::Reopened {} => self.task_mut(id).reopen(),
        }
    }

    fn add_task(&mut self, id: TaskId, spec: &Arc<Spec>, at: Timestamp) {
        let project_file = match spec.parent() {
            Some(parent) => &self.task(parent).project_file,
            None => &self.project_file,
        };
        self.tasks.set(id.index(), Task::new(id, spec.clone(), project_file.clone(), at, self.events));
        if let Some(undone) = self.task(id).undoes() {
            self.task_mut(undone).merging.reverts.push(id);
        }

        // The defaults hold until a file says otherwise, and a task keeps those as it would any others.
        self.settings_by_file.entry(self.project_file.clone()).or_insert_with(|| self.settings.clone());

        let is_work = spec.place.worktree && !matches!(spec.origin, Origin::Reviewer { .. } | Origin::Undo { .. });
        let land = self.settings_of(self.task(id)).land;
        let builds_on_remote = spec.base.is_some_and(|base| self.task(base).merging.is_for_remote);
        self.task_mut(id).merging.is_meant_for_remote = is_work && (land == Land::PullRequest || builds_on_remote);
        self.edit_plan(id, |plan| plan.steps.push(id));
        if let Some(parent) = spec.parent() {
            let parent = self.task_mut(parent);
            parent.children.push(id);
            parent.setbacks.refusals = 0;
        }
    }

    fn hand_to(&mut self, id: TaskId, agent: &AgentName) {
        let ceiling = self.agent(agent).permissions;
        let task = self.task_mut(id);
        let spec = Arc::make_mut(&mut task.spec);
        spec.permissions = spec.permissions.min(ceiling);
        task.agent = agent.clone();
        task.forget_conversation();
    }
}

impl Task {
    fn close_plan(&mut self, warnings: Vec<Warning>) {
        self.carried_warnings = warnings;
        self.closes_plan = true;
        self.preparation = Some(Preparation::WholePlan);
        self.remarks.clear();
        self.stage = self.stage.delivery().cloned().map_or(Stage::Working, Stage::Inspecting);
        self.wording.widen_to_plan();
        self.forget_versions();
        self.keep_worktree();
    }

    fn finish(&mut self, end: End, actor: &Actor, at: Timestamp) {
        if !self.has_ended() {
            self.stage = Stage::Ended(end, std::mem::take(&mut self.stage).into());
        }
        self.since = at;
        self.paused = false;
        self.holder = None;
        self.checkpoints.is_due = false;
        self.checkpoints.rewind = None;
        self.checkpoints.touched.clear();
        self.review.read.clear();
        self.was_accepted |= end == End::Done;
        if end != End::Done || self.ended_by.is_none() {
            self.ended_by = Some(actor.clone());
        }

        // Neither a reviewer's worktree nor a half-built one holds anything worth keeping.
        let (is_reviewer, has_worked) = (self.is_reviewer(), self.turns > 0);
        if let Some(worktree) = self.worktree_mut().filter(|worktree| !worktree.is_gone())
            && (is_reviewer || worktree.condition == Condition::Building)
        {
            worktree.condition = Condition::Discarded { keep_branch: has_worked && !is_reviewer };
        }
    }

    /// A child or step that is taken up again stands alone, since what it belonged to is over.
    fn reopen(&mut self) {
        self.forget_versions();
        self.review.start_over(None);
        // A follow-up to a pull request is reviewed from what was pushed.
        if self.live_pull_request().is_some() {
            let pushed = self.evidence().and_then(|evidence| evidence.span.clone());
            self.review.end_round(pushed, Vec::new());
        }
        if self.has_ended() {
            self.stage = Stage::Working;
        }
        self.wording.begin_follow_up();
        if self.merging.is_for_remote && self.pull_state() == Some(PullState::Closed) {
            self.wording.start_over();
        }

        self.remarks.clear();
        self.carried_warnings.clear();
        self.progress = None;
        self.setbacks.votes_lost = 0;
        self.setbacks.retries_used = 0;
        self.merging.is_taken_back = false;

        if self.is_covered() {
            Arc::make_mut(&mut self.spec).origin = Origin::Human;
            self.workspace = None;
        }
        // Work in place is measured afresh, since others have had the directory meanwhile.
        self.workspace.take_if(|workspace| workspace.worktree().is_none());
        if self.workspace.is_none() {
            self.preparation = Some(Preparation::Create);
        }
        self.keep_worktree();
        self.need_directory();
    }

    /// Its turns so far can no longer be rewound to.
    fn forget_versions(&mut self) {
        self.checkpoints.latest_commit = None;
        for ends in &mut self.checkpoints.turns {
            ends.base = None;
        }
    }
}

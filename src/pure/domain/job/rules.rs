//! What follows from a job's milestones and its result. A job that is no longer wanted is refused, and stops there.

use super::{Finished, Job, Milestone, Prepared, Saved};
use crate::pure::domain::ask::{About, Cause};
use crate::pure::domain::draft::{Draft, RuleResult, refuse};
use crate::pure::domain::event::Event;
use crate::pure::domain::evidence::event::EvidenceEvent;
use crate::pure::domain::evidence::proof::ProofStep;
use crate::pure::domain::id::TaskId;
use crate::pure::domain::landing::Step;
use crate::pure::domain::landing::event::LandingEvent;
use crate::pure::domain::mail::Message;
use crate::pure::domain::task::Task;
use crate::pure::domain::task::event::TaskEvent;
use crate::pure::domain::workspace::event::WorkspaceEvent;
use crate::pure::domain::workspace::{Condition, Preparation, Workspace};

impl Draft<'_> {
    pub fn milestone(&mut self, id: TaskId, milestone: Milestone) -> RuleResult {
        let job = self.state.next_job(&self.task(id), self.now);
        let event = match (job, milestone) {
            (Some(Job::Prepare), Milestone::Building(workspace)) => {
                self.tell_if_restored(id, &workspace);
                Event::Workspace(id, WorkspaceEvent::Building { workspace })
            }
            (Some(Job::Prepare | Job::Inspect | Job::Rewind), Milestone::CatchingUp(catch_up)) => {
                Event::Workspace(id, WorkspaceEvent::CatchingUp { catch_up })
            }
            (Some(Job::Prepare | Job::Inspect | Job::Rewind), Milestone::Ready(setup)) => {
                Event::Workspace(id, WorkspaceEvent::WorktreeReady { setup })
            }
            (Some(Job::Tidy), Milestone::Discarding { keep_branch, note }) => Event::Workspace(
                id,
                WorkspaceEvent::WorktreeChanged { condition: Condition::Discarded { keep_branch }, note },
            ),
            (Some(Job::Land), Milestone::Moving { step, batch }) => return self.begin_move(id, step, batch),
            (Some(Job::Push), Milestone::Pushing(push)) => {
                Event::Landing(id, LandingEvent::Stepped { step: Step::Pushing(push) })
            }
            (Some(Job::Land | Job::Push), Milestone::NotMoved) => {
                self.not_moved(id);
                return Ok(());
            }
            (Some(Job::Push | Job::Prepare), Milestone::PullRequest(pull_request)) => {
                Event::Landing(id, LandingEvent::PullRequestChanged { pull_request })
            }
            (Some(Job::Inspect), Milestone::Rewriting(message)) => {
                self.rewriting(id, message);
                return Ok(());
            }
            (Some(Job::Inspect), Milestone::CommentsMoved(comments)) => {
                self.move_comments(id, comments);
                return Ok(());
            }
            (Some(Job::Inspect), Milestone::TargetChecked(run)) if let Some(target) = self.task(id).target() => {
                self.target_checked(id, target.clone(), run);
                return Ok(());
            }
            (Some(Job::Prove), Milestone::Proved(step)) => Event::Evidence(id, EvidenceEvent::Proved { step }),
            (Some(_), Milestone::Remark(remark)) => Event::Task(id, TaskEvent::Remarked { remark }),
            _ => refuse!("{id} no longer has that job"),
        };
        self.emit(event);
        Ok(())
    }

    pub fn job_finished(&mut self, id: TaskId, finished: Finished) -> RuleResult {
        let task = self.task(id);
        let Some(job) = self.state.next_job(&task, self.now) else { refuse!("{id} no longer has a job") };
        let is_in_batch = !task.batched().is_empty() && !task.is_past_recall();
        match (job, finished) {
            (Job::Inspect, Finished::BatchPassed(pass)) if is_in_batch => {
                self.emit(Event::Landing(id, LandingEvent::BatchPassed { pass }))
            }
            (
                Job::Inspect | Job::Land,
                Finished::Split | Finished::Conflicted(_) | Finished::Confined(_) | Finished::Failed { .. },
            ) if is_in_batch => self.split(&task),
            (Job::Prove, Finished::Proved) => {
                self.emit(Event::Evidence(id, EvidenceEvent::Proved { step: ProofStep::Done }))
            }
            (Job::Compare, Finished::Compared(comparison)) => {
                self.emit(Event::Evidence(id, EvidenceEvent::Proved { step: ProofStep::Compared(comparison) }))
            }
            (Job::CheckTarget, Finished::TargetChecked(run)) => self.target_checked_again(id, run),
            (Job::Prepare, Finished::Prepared(prepared)) => self.prepared(id, prepared),
            (Job::Checkpoint, Finished::Checkpointed(saved)) => self.checkpointed(id, saved),
            (Job::Inspect, Finished::Inspected(evidence)) => self.inspected(id, evidence),
            (Job::Land, Finished::Unchecked) => self.check_with_batch(&task),
            (Job::Push, Finished::Unchecked) => {
                self.emit(Event::Landing(id, LandingEvent::Stepped { step: Step::Checking }))
            }
            (Job::Land | Job::Push, Finished::Landed(merge)) => self.landed(&task, merge),
            (Job::Inspect | Job::Land | Job::Push, Finished::Stale) => self.outdate(id),
            (Job::Inspect | Job::Land | Job::Push, Finished::Conflicted(files)) => self.conflicted(&task, &files),
            (Job::Rewind, Finished::Rewound(saved)) => self.rewound(&task, &saved),
            (Job::Tidy, Finished::Tidied) => self.emit(Event::Workspace(id, WorkspaceEvent::Tidied {})),
            (Job::Tidy, Finished::Left(why)) => self.emit(Event::Workspace(
                id,
                WorkspaceEvent::WorktreeChanged { condition: Condition::Ready, note: Some(why) },
            )),
            (Job::Tidy | Job::Checkpoint | Job::Prove | Job::Compare | Job::CheckTarget, _) => {
                refuse!("{id} no longer has that job")
            }
            (Job::Prepare | Job::Inspect, Finished::Confined(need)) => self.meet_sandbox(id, need),
            (_, Finished::Lost) => self.lost(&task, job),
            (_, Finished::Failed { cause, summary, evidence }) => {
                self.problem(id, cause, About::Job, summary, evidence)
            }
            _ => refuse!("{id} no longer has that job"),
        }
        Ok(())
    }

    /// Whoever works in a worktree hears that it is being built again, unless bgsup itself had removed it.
    fn tell_if_restored(&mut self, id: TaskId, new: &Workspace) {
        let task = self.task(id);
        let (Some(old), Some(new)) = (task.worktree(), new.worktree()) else { return };
        let was_in_use = matches!(old.condition, Condition::Ready | Condition::Moving(_)) && old.branch == new.branch;
        let is_rebuilt = was_in_use && new.condition == Condition::Building;
        if is_rebuilt && task.turns > 0 {
            let guests = self.state.awaited(&task).filter(|child| child.blocks_parent() && child.turns > 0);
            for worker in guests.map(|child| child.id).chain([id]).collect::<Vec<_>>() {
                self.tell(worker, None, Message::Restored {});
            }
            self.remark(id, vec!["Its worktree had been deleted, and was brought back from its checkpoint.".into()]);
        }
    }

    fn prepared(&mut self, id: TaskId, Prepared { workspace, remarks, mail }: Prepared) {
        self.emit(Event::Workspace(id, WorkspaceEvent::Prepared { workspace }));
        self.remark(id, remarks);
        for message in mail {
            self.tell(id, None, message);
        }
    }

    pub fn checkpointed(&mut self, id: TaskId, Saved { checkpoint, remarks }: Saved) {
        self.emit(Event::Workspace(id, WorkspaceEvent::Checkpointed { checkpoint }));
        self.remark(id, remarks);
    }

    fn remark(&mut self, id: TaskId, remarks: Vec<String>) {
        for remark in remarks {
            self.emit(Event::Task(id, TaskEvent::Remarked { remark }));
        }
    }

    /// A worktree is brought back unasked. Nothing can bring back a directory of the user's.
    fn lost(&mut self, task: &Task, job: Job) {
        let needs_parents = job == Job::Land || job == Job::Prepare;
        let user = match task.awaited_by() {
            Some(parent) if needs_parents => self.state.task(parent),
            _ => task,
        };
        let owner = self.state.host(user);
        if owner.worktree().is_some() {
            return self.emit(Event::Workspace(
                owner.id,
                WorkspaceEvent::PreparationNeeded { preparation: Preparation::Create },
            ));
        }

        let dir = owner.workspace.as_ref().map_or(&owner.spec.place.dir, |workspace| &workspace.dir);
        let evidence = format!("{} is gone.", dir.display());
        self.problem(task.id, Cause::Setup, About::Job, "The task's directory was deleted".into(), evidence);
    }
}

//! Makes the jobs that run match those that the state calls for.

use std::collections::HashSet;

use jiff::ZonedDateTime;
use tokio::sync::mpsc;

use super::{Engine, Instruction, JobHandle, launch};
use crate::pure::domain::{self, Job, Mail, MailId, Message, Observation, TaskId};
use crate::system::workspace::TaskContext;

/// All that a job starts with.
pub struct Assignment {
    pub job: Job,
    pub engine: JobHandle,
    pub context: TaskContext,
    pub instructions: mpsc::UnboundedReceiver<Instruction>,
}

pub struct Running {
    job: Job,
    pub instructions: mpsc::UnboundedSender<Instruction>,
    stopping: bool,
    /// The state has had no use for it, if only for a moment, so its result is about something that is over.
    is_outdated: bool,
    offered: HashSet<MailId>,
}

impl Engine {
    pub(super) fn match_jobs(&mut self) {
        let version = Some(*self.handle.version.borrow());
        if std::mem::replace(&mut self.matched, version) == version {
            return;
        }

        let now = ZonedDateTime::now();
        let frozen = self.is_frozen();
        let in_the_way = self.conditions.checks.in_the_way(&self.state);
        let mut offers = Vec::new();
        for (id, running) in &mut self.running {
            let task = self.state.task(*id);
            let unwanted = match running.job {
                Job::Turn => task.turn.as_ref().is_some_and(|turn| turn.halting),
                job => self.state.next_job(task, &now) != Some(job),
            };
            running.is_outdated |= unwanted && running.job != Job::Turn;
            let must_stop = unwanted || frozen || in_the_way.contains(id);
            if must_stop && !running.stopping {
                running.stopping = true;
                let _ = running.instructions.send(Instruction::Stop { asked: unwanted || self.has_successor });
            }

            // A command runs only at the start of a turn.
            let steers = |mail: &&Mail| matches!(*mail.message, Message::Human { .. }) && mail.extras.command.is_none();
            for mail in task.mail.iter().filter(steers) {
                if task.turn.is_some() && running.offered.insert(mail.id) {
                    offers.push((*id, mail.clone()));
                }
            }
        }
        for (id, mail) in offers {
            let context = self.context(id);
            if let Ok(input) = launch::steering(&self.prompts, &context, &mail) {
                let _ = self.running[&id].instructions.send(Instruction::Steer(mail.id, input));
            }
        }

        self.environments.retain(|task, _| self.state.task(*task).end().is_none());
        let schedule = domain::schedule(&self.state, &now);
        self.deadline = if frozen { None } else { schedule.deadline };
        for (task, job) in schedule.jobs {
            let has_environment = !job.runs_users_commands() || self.environment(task).is_some();
            let can_start = has_environment && !frozen && !self.running.contains_key(&task);
            if can_start {
                let (instructions, inbox) = mpsc::unbounded_channel();
                let running =
                    Running { job, instructions, stopping: false, is_outdated: false, offered: HashSet::new() };
                self.running.insert(task, running);
                let engine = JobHandle::new(self.handle(), task);
                (self.starters.job)(Assignment { job, engine, context: self.context(task), instructions: inbox });
            }
        }
    }

    /// A job is over, with this to report.
    pub(super) fn retire(&mut self, task: TaskId, result: Option<Observation>) {
        self.conditions.checks.release(task);
        let is_outdated = self.running.remove(&task).is_some_and(|running| running.is_outdated);
        if !is_outdated && let Some(result) = result {
            self.observe(result);
        }
        self.publish();
    }
}

//! How tasks and plans enter the queue, and how they end.

use super::event::TaskEvent;
use super::spec::{Origin, Spec};
use super::stage::End;
use crate::pure::domain::ask::{About, Cause};
use crate::pure::domain::budget::Credit;
use crate::pure::domain::command::Rejection;
use crate::pure::domain::draft::{Draft, RuleResult, check_text, refuse};
use crate::pure::domain::event::Event;
use crate::pure::domain::id::{Id, TaskId};
use crate::pure::domain::mail::Message;
use crate::pure::domain::project::event::ProjectEvent;
use crate::pure::domain::project::plan::NewPlan;
use crate::pure::{limits, text};

impl Draft<'_> {
    pub fn queue_all(&mut self, specs: Vec<Spec>) -> RuleResult {
        let (first, count) = (self.state.next_task(), specs.len());
        for mut spec in specs {
            if spec.attempts.len() > limits::ATTEMPTS || spec.attempts.iter().any(|place| place.0 as usize >= count) {
                refuse!("a task has at most {} attempts, which are queued together", limits::ATTEMPTS);
            }
            for attempt in &mut spec.attempts {
                *attempt = Id(first.0 + attempt.0);
            }
            self.queue(spec)?;
        }
        Ok(())
    }

    pub fn queue(&mut self, spec: Spec) -> Result<TaskId, Rejection> {
        for other in &spec.after {
            self.state.find_task(*other)?;
        }
        let others = || self.state.unfinished().filter(|task| !spec.attempts.contains(&task.id));
        if let Some(issue) = &spec.issue
            && let Some(other) = others().find(|task| task.spec.issue.as_ref() == Some(issue))
        {
            refuse!("{} already has the unfinished task {}; message that, or cancel it first", issue.name, other.id);
        }
        if let Some(issue) = &spec.issue
            && let Some(other) = self.state.watched().find(|task| task.spec.issue.as_ref() == Some(issue))
        {
            refuse!("{} already has the open pull request of {}; message that task, or close it", issue.name, other.id);
        }
        self.admit(Spec { origin: Origin::Human, ..self.stack(spec)? })
    }

    pub fn queue_plan(&mut self, NewPlan { name, start, branch_prefix, steps }: NewPlan) -> RuleResult {
        let plan = self.state.next_task();
        let has_sound_length = (1..=limits::STEPS).contains(&steps.len());
        let waits_for_stranger = steps.iter().flat_map(|step| &step.after).any(|id| id.0 as usize >= steps.len());
        if !has_sound_length || waits_for_stranger {
            refuse!("a plan has from 1 to {} steps, which wait only for each other", limits::STEPS);
        }

        // The time keeps the name apart from a branch left by an earlier journal.
        let time = self.now.timestamp().as_second() & 0xffff;
        let branch = format!("{branch_prefix}plan-{plan}-{}-{time:04x}", text::slug(&name)).into();
        self.emit(Event::Project(ProjectEvent::Planned { plan, name, branch, start }));

        for mut step in steps {
            let Origin::Step { name, optional, .. } = step.origin else { refuse!("every task of a plan is a step") };
            for other in &mut step.after {
                *other = Id(plan.0 + other.0);
            }
            step.origin = Origin::Step { plan, name: name.clone(), optional };
            self.admit(step).map_err(|reason| format!("step `{name}`: {reason}"))?;
        }
        Ok(())
    }

    pub fn admit(&mut self, spec: Spec) -> Result<TaskId, Rejection> {
        check_text("task", &spec.prompt)?;
        let settings = match spec.parent() {
            Some(parent) => self.state.settings_of(self.state.task(parent)),
            None => &self.state.settings,
        };
        Ok(self.enter(settings.vet(spec)?))
    }

    pub fn enter(&mut self, mut spec: Spec) -> TaskId {
        if spec.title.is_empty() {
            let first = spec.prompt.lines().find(|line| !line.trim().is_empty()).unwrap_or_default();
            spec.title = text::one_line(text::markdown::without_heading_marks(first), 80);
        }
        let task = self.state.next_task();
        self.emit(Event::Task(task, TaskEvent::Queued { spec: spec.into() }));
        task
    }

    pub fn watch_dependencies(&mut self, id: TaskId) {
        let task = self.task(id);
        if task.has_ended() || !task.asks.is_empty() {
            return;
        }

        let broken = self.state.unmet(&task).find_map(|other| Some((other.id, other.end()?, other.spec.title.clone())));
        if let Some((other, end, title)) = broken {
            let summary = format!("{id} waits for {other}, which ended as {end}");
            self.problem(id, Cause::Dependency, About::Dependency(other), summary, format!("{other}: {title}"));
        }
    }

    /// Ends a task, with all that hangs on it.
    pub fn finish(&mut self, id: TaskId, end: End, reason: Option<String>) {
        let task = self.task(id);
        if task.has_ended() {
            return;
        }

        self.withdraw(id, &format!("the task ended as {end}"), |_| true);
        self.emit(Event::Task(id, TaskEvent::Ended { end, reason: reason.clone() }));
        self.halt(id);

        let dependants = self.state.children(&task).filter(|child| child.awaited_by().is_some() || child.is_reviewer());
        // A reviewer that is only being told a ruling may hear it out.
        let dependants = dependants.filter(|child| !(child.is_reviewer() && child.was_accepted));
        for child in dependants.map(|child| child.id).collect::<Vec<_>>() {
            self.finish(child, End::Cancelled, Some(format!("Cancelled with {id}.")));
        }

        let is_own_work = !task.is_reviewer() && !task.is_plain_revert();
        let is_first_completion = end == End::Done && !task.was_accepted;
        if is_own_work && is_first_completion {
            self.reward(id, Credit::Completion);
            if let Some(parent) = task.spec.parent() {
                self.reward(parent, Credit::Supervision);
            }
        }

        if let Some(parent) = task.awaited_by()
            && !self.task(parent).has_ended()
        {
            let report =
                task.delivery().iter().map(|delivery| delivery.digest()).chain(reason).collect::<Vec<_>>().join("\n");
            self.tell(parent, None, Message::ChildEnded { child: id, title: task.spec.title.clone(), end, report });
        }
        self.reopen_undone(&task);

        if let Some(plan) = task.plan().and_then(|plan| self.state.plans.get(&plan))
            && !plan.closing
            && plan.steps.iter().all(|step| self.state.task(*step).has_ended())
            && let Some(last) = plan.last_done
        {
            self.emit(Event::Task(last, TaskEvent::PlanClosing {}));
        }
    }

    /// Skips an optional step in place of troubling the human. Says whether it did.
    pub fn skip_if_optional(&mut self, id: TaskId, reason: &str) -> bool {
        let task = self.task(id);
        let optional = matches!(task.spec.origin, Origin::Step { optional: true, .. }) && !task.closes_plan;
        if optional {
            self.finish(id, End::Skipped, Some(format!("Skipped: {reason}")));
        }
        optional
    }
}

//! The human's hand on a task: message, stop, resume, hand over, cancel.

use super::Task;
use super::event::TaskEvent;
use super::stage::End;
use crate::pure::domain::ask::{About, Cause, Subject};
use crate::pure::domain::draft::{Draft, RuleResult, check_text, refuse};
use crate::pure::domain::event::Event;
use crate::pure::domain::id::TaskId;
use crate::pure::domain::landing::pull_request::PullState;
use crate::pure::domain::mail::Message;
use crate::pure::domain::project::event::ProjectEvent;
use crate::pure::domain::turn::Outcome;
use crate::pure::domain::turn::event::TurnEvent;
use crate::pure::domain::workspace::event::WorkspaceEvent;
use crate::pure::domain::workspace::{Condition, Preparation};

impl Draft<'_> {
    pub fn send(&mut self, id: TaskId, text: String) -> RuleResult {
        check_text("message", &text)?;
        let task = self.state.find_task(id)?.clone();
        match task.end() {
            Some(End::Done) => self.follow_up(&task)?,
            Some(_) if task.follows_up_pull_request() => self.follow_up(&task)?,
            Some(end) => refuse!("{id} has ended as {end}; start a new task with `bgsup run`"),
            None if task.is_past_recall() || self.state.can_go_on_landing(&task) => {
                refuse!("{id} is being merged; send the message when it is done")
            }
            None => {}
        }

        self.recall(id, false);
        self.withdraw_turn_problems(id, "the human sent a message");
        self.tell(id, None, Message::Human { text });
        Ok(())
    }

    pub fn follow_up(&mut self, task: &Task) -> RuleResult {
        let id = task.id;
        if task.is_reviewer() {
            refuse!("{id} was a reviewer and has voted; message the author instead");
        }
        let steps = task.plan().into_iter().flat_map(|plan| &self.state.plans[&plan].steps).copied();
        let mut owners = task.awaited_by().into_iter().chain(steps);
        if let Some(whole) = owners.find(|other| !self.task(*other).has_ended()) {
            refuse!("the work of {id} now belongs to {whole}, which is unfinished; message {whole} instead");
        }

        self.pass_trouble_on(task);
        self.emit(Event::Task(id, TaskEvent::Reopened {}));
        if task.merging.is_for_remote {
            self.emit(Event::Workspace(id, WorkspaceEvent::PreparationNeeded { preparation: Preparation::CatchUp }));
        }
        Ok(())
    }

    /// Withdraws the problems that any new turn puts behind the task.
    fn withdraw_turn_problems(&mut self, id: TaskId, reason: &str) {
        self.withdraw(id, reason, is_turn_problem);
    }

    pub fn stop(&mut self, id: TaskId) -> RuleResult {
        if !self.unfinished(id)?.paused {
            self.emit(Event::Task(id, TaskEvent::Paused {}));
        }
        self.halt(id);
        Ok(())
    }

    pub fn resume(&mut self, id: TaskId, agent: Option<String>, fresh: bool) -> RuleResult {
        let task = self.unfinished(id)?;
        let has_turn_problem = self.state.asks_of(&task).any(|ask| is_turn_problem(&ask.subject));
        match agent {
            Some(agent) => self.hand_over(&task, &agent)?,
            None if self.state.held => refuse!("everything is stopped; release it with `bgsup resume --all`, or R"),
            None if fresh => self.start_afresh(&task)?,
            None if task.paused => {}
            None if has_turn_problem => {
                self.withdraw_turn_problems(id, "the task was resumed");
                self.go_on(id, None, "The human asked you to go on.");
            }
            None => refuse!("{id} is not paused: it is {}", self.state.state_of(&task)),
        }

        if fresh {
            self.forget_conversation(id);
        }
        if task.paused {
            self.emit(Event::Task(id, TaskEvent::Resumed {}));
        }
        Ok(())
    }

    pub fn resume_interrupted(&mut self) -> RuleResult {
        let is_interruption = |subject: &Subject| {
            subject.problem().is_some_and(|problem| problem.cause == Cause::Interrupted && problem.about == About::Turn)
        };
        for task in self.active() {
            if self.state.asks_of(&task).any(|ask| is_interruption(&ask.subject)) {
                self.withdraw(task.id, "the task was resumed", is_interruption);
                self.go_on(task.id, None, "Your last turn was interrupted, and you may now go on.");
            }
        }
        Ok(())
    }

    fn start_afresh(&mut self, task: &Task) -> RuleResult {
        check_is_between_turns(task)?;
        if self.state.is_outside(task) {
            refuse!("{} is an outside agent's, which keeps its own conversation", task.id);
        }
        self.withdraw_turn_problems(task.id, "the task was resumed");
        if task.turns > 0 {
            self.go_on(task.id, None, "This is a new conversation. Your work so far is in your directory.");
        }
        Ok(())
    }

    fn hand_over(&mut self, task: &Task, agent: &str) -> RuleResult {
        let id = task.id;
        let agent = self.state.settings.agent_for(agent, &task.spec.caps)?;
        check_is_between_turns(task)?;
        if task.workspace.is_some() && !self.state.agent_of(task).works_beside(self.state.agent(&agent)) {
            refuse!("{agent} works on another machine than {}, so it cannot take over the directory", task.agent);
        }

        self.withdraw_turn_problems(id, "the task was handed over");
        self.emit(Event::Task(id, TaskEvent::Assigned { agent, holder: None }));
        self.tell_of_hand_over(task);
        Ok(())
    }

    /// `task` is as it was before.
    pub fn tell_of_hand_over(&mut self, task: &Task) {
        if task.turns > 0 {
            let reason =
                format!("You are taking this task over from {}. Its work so far is in your directory.", task.agent);
            self.go_on(task.id, None, reason);
        }
    }

    pub fn cancel(&mut self, id: TaskId) -> RuleResult {
        let task = self.unfinished(id)?;
        if task.is_past_recall() {
            let deed = if task.merging.is_for_remote {
                "pushed".into()
            } else {
                format!("merged into {}", task.upstream_name())
            };
            refuse!("it is too late to cancel {id}: its work is being {deed}, or has been");
        }
        self.finish(id, End::Cancelled, None);
        Ok(())
    }

    /// The stop of everything is one flag over all tasks, so its release leaves their own pauses as they were.
    pub fn hold(&mut self, held: bool) -> RuleResult {
        if held != self.state.held {
            self.emit(if held { Event::Project(ProjectEvent::Held) } else { Event::Project(ProjectEvent::Released) });
        }
        if held {
            for task in self.active() {
                self.halt(task.id);
            }
        }
        Ok(())
    }

    /// Has the running turn stopped, if there is one.
    pub fn halt(&mut self, id: TaskId) {
        let task = self.task(id);
        if task.turn.as_ref().is_some_and(|turn| !turn.halting) {
            self.withdraw(id, "the turn was stopped", Subject::is_live);
            self.emit(Event::Turn(id, TurnEvent::Halting {}));
            if self.state.is_outside(&task) {
                self.end_turn(id, Outcome::Stopped.into());
            }
        }
    }

    pub fn clean(&mut self) -> RuleResult {
        for task in self.state.clone().tasks() {
            let is_over = task.has_ended() && task.pull_state() != Some(PullState::Open);
            let has_worktree =
                task.worktree().is_some_and(|worktree| !worktree.is_gone() && !worktree.is_being_put_away());
            if is_over && has_worktree {
                self.emit(Event::Workspace(
                    task.id,
                    WorkspaceEvent::WorktreeChanged { condition: Condition::Unwanted, note: None },
                ));
            }
        }
        Ok(())
    }
}

fn is_turn_problem(subject: &Subject) -> bool {
    matches!(subject.about(), Some(About::Turn | About::Reply(_)))
}

fn check_is_between_turns(task: &Task) -> RuleResult {
    let id = task.id;
    if task.turn.is_some() {
        refuse!("{id} is at work; `bgsup stop {id}` first");
    }
    let is_on_its_way = task.landing().is_some() && task.asks.is_empty();
    if task.is_past_recall() || is_on_its_way {
        refuse!("the work of {id} is accepted, so there is nothing to go on with");
    }
    Ok(())
}

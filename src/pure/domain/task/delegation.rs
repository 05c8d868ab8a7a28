//! Delegation: its bounds, and the child that an approval starts.

use super::Task;
use super::event::TaskEvent;
use super::spec::{Mode, Origin, Spec};
use crate::pure::domain::ask::{Approval, Ask, Decision, Subject};
use crate::pure::domain::budget::Charge;
use crate::pure::domain::budget::event::BudgetEvent;
use crate::pure::domain::budget::usage::Usage;
use crate::pure::domain::draft::{Draft, RuleResult, refuse};
use crate::pure::domain::event::Event;
use crate::pure::domain::id::{AskId, TaskId};
use crate::pure::domain::mail::Message;
use crate::pure::signal::{Independence, Signal};
use crate::pure::text;

impl Draft<'_> {
    pub fn request_delegation(&mut self, id: TaskId, signal: Signal) {
        if let Some(reason) = self.limit_reached(&self.task(id)) {
            self.emit(Event::Task(id, TaskEvent::DelegationRefused { reason: reason.clone() }));
            self.tell(id, None, Message::DelegationDeclined { title: text::one_line(signal.gist(), 80), reason });
            return;
        }

        // What cannot be started as it stands goes to the human, who can change it.
        let is_approved = self.state.settings_of(&self.task(id)).delegation.auto_approve;
        if is_approved && self.start_child(id, None, &signal, Approval::default()).is_ok() {
            return;
        }
        self.raise(id, Subject::Signal(signal));
    }

    /// The limit that one more delegation by this task would pass.
    fn limit_reached(&self, task: &Task) -> Option<String> {
        let limits = &self.state.settings_of(task).delegation;
        let depth = self.state.lineage(task).count() as u32 - 1;
        let root = self.state.lineage(task).last()?;
        if task.is_reviewer() || self.state.agent_of(task).max_children == Some(0) {
            Some("this agent may not delegate (max_children is 0)".into())
        } else if task.mode() != Mode::Work {
            Some("nothing is delegated while only an answer or a proposal is wanted".into())
        } else if depth >= limits.max_depth {
            Some(format!("the limit of {} on the depth of delegation is reached", limits.max_depth))
        } else if self.delegations_under(root) >= limits.max_per_root {
            Some(format!("the limit of {} delegations for one root task is reached", limits.max_per_root))
        } else {
            None
        }
    }

    /// Those started, and those waiting for the human.
    fn delegations_under(&self, task: &Task) -> usize {
        let proposed = self.state.asks_of(task).filter(|ask| ask.subject.is_delegation()).count();
        let children = self.state.children(task).filter(|child| !child.is_reviewer());
        proposed + children.map(|child| 1 + self.delegations_under(child)).sum::<usize>()
    }

    pub fn decide_delegation(&mut self, ask: &Ask, signal: &Signal, decision: Decision) -> RuleResult {
        match decision {
            Decision::Approve(approval) => self.start_child(ask.task, Some(ask.id), signal, approval),
            Decision::Reject(reason) => {
                self.tell(
                    ask.task,
                    Some(ask.id),
                    Message::DelegationDeclined { title: text::one_line(signal.gist(), 80), reason },
                );
                Ok(())
            }
            Decision::Answer(_) | Decision::Pick(_) | Decision::PickSaying(..) => {
                refuse!("{} is a delegation: approve or reject it", ask.id)
            }
        }
    }

    /// A child gets no more than its parent has, unless the approval says so.
    fn start_child(&mut self, id: TaskId, ask: Option<AskId>, signal: &Signal, approval: Approval) -> RuleResult {
        let parent = self.task(id);
        let independence = signal.independence();
        let mut caps = self.state.child_caps(&parent, self.now);
        caps.extend(approval.caps);
        let agent = match approval.agent {
            Some(agent) => self.state.settings.agent_for(&agent, &caps)?,
            None => parent.agent.clone(),
        };

        let inherits = agent == parent.agent;
        let ceiling = if inherits {
            parent.spec.permissions
        } else {
            parent.spec.permissions.min(self.state.agent(&agent).permissions)
        };
        let model = match approval.model {
            None if inherits => self.state.model(&parent).map(String::from),
            chosen => chosen,
        };
        let asked_priority = if independence == Independence::BlocksCurrentWork { None } else { signal.priority() };

        let mut prompt = approval.prompt.unwrap_or_else(|| signal.gist().into());
        for (label, name) in [("Context", "context_required"), ("Coordination", "coordination")] {
            if let Some(text) = signal.field(name) {
                prompt += &format!("\n\n{label}: {text}");
            }
        }
        if let Some(text) = &approval.message {
            prompt += &format!("\n\nThe human adds: {text}");
        }

        let child = self.admit(Spec {
            prompt,
            agent,
            model,
            permissions: approval.permissions.unwrap_or(ceiling),
            place: parent.spec.place.clone(),
            origin: Origin::Child { parent: id, independence },
            priority: parent.spec.priority.max(asked_priority.unwrap_or(parent.spec.priority)),
            caps,
            inherited_owns: self.state.owns(&parent),
            ..Spec::default()
        })?;

        let usage = self.state.settings_of(&parent).delegation.cost;
        if usage != Usage::default() {
            self.emit(Event::Budget(
                id,
                BudgetEvent::Charged { day: self.now.date(), charge: Charge::Delegation, usage },
            ));
        }
        let title = self.task(child).spec.title.clone();
        self.tell(id, ask, Message::DelegationStarted { child, title, independence, comment: approval.message });
        Ok(())
    }
}

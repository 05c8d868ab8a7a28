//! Requests from a running CLI, and the rules that allow some of them unasked.

use super::{Draft, Ruling};
use crate::domain::{
    Approval, AskId, Decision, Event, Message, Permissions, Recipient, Reply, Request, Rule, SHELL, Subject, Task,
    TaskId, ToolUse,
};

impl Draft<'_> {
    pub(super) fn request(&mut self, id: TaskId, request_id: String, request: Request) {
        let task = self.task(id);
        let reply = |reply, rule| Event::Replied { task: id, request: request_id.clone(), reply, rule };
        let allowance = if let Request::Tool(tool) = &request { self.allowance(&task, tool) } else { None };
        if task.turn.as_ref().is_some_and(|turn| turn.halting) {
            self.emit(reply(Reply::Deny("The turn is being stopped.".into()), None));
        } else if allowance.is_some() {
            self.emit(reply(Reply::Allow, allowance));
        } else {
            self.meter_time(id);
            self.raise(id, Subject::Live { id: request_id, request });
        }
    }

    /// Why a tool may run without asking, for the papertrail.
    fn allowance(&self, task: &Task, tool: &ToolUse) -> Option<String> {
        if task.spec.permissions == Permissions::ReadOnly || tool.why_asked.is_some() {
            return None;
        }
        let why = if task.spec.permissions == Permissions::Full {
            "the task's full permissions".into()
        } else if tool.tool == SHELL && self.state.checks(task).contains(&tool.target.trim()) {
            "the task's own checks".into()
        } else {
            format!("the rule for {}", self.state.rules.iter().find(|rule| rule.covers(tool))?)
        };
        Some(format!("`{tool}` by {why}"))
    }

    pub(super) fn permit(&mut self, ask: AskId, request: &str, tool: &ToolUse, decision: Decision) -> Ruling {
        let (reply, approval) = match decision {
            Decision::Approve(approval) => (Reply::Allow, approval),
            Decision::Reject(reason) => (Reply::Deny(reason), Approval::default()),
            Decision::Answer(_) | Decision::Pick(_) | Decision::PickSaying(..) => {
                refuse!("{ask} is a permission: approve or reject it")
            }
        };
        let denial = if let Reply::Deny(reason) = &reply { Some(reason.clone()) } else { None };
        self.reply(ask, request, reply, Message::Permission { request: tool.to_string(), denial });
        if let Some(text) = approval.message {
            self.tell(self.state.ask(ask).task, None, Message::Human { text });
        }
        if approval.always {
            let suggested = tool.suggested_rule();
            self.add_rule(
                Rule { prefix: suggested.prefix.map(|prefix| approval.prefix.unwrap_or(prefix)), ..suggested },
                tool,
            )?;
        }
        Ok(())
    }

    /// Answers the live turn. The message stands in for the reply should the turn die before it is heard.
    pub(super) fn reply(&mut self, ask: AskId, request: &str, reply: Reply, message: Message) {
        let task = self.state.ask(ask).task;
        // A reason that the harness has no place for waits for the next prompt.
        let carried = !matches!(reply, Reply::Deny(_)) || self.state.agent_of(&self.task(task)).harness.passes_reasons;
        self.emit(Event::Replied { task, request: request.into(), reply, rule: None });
        let mail = self.post(Recipient::Task(task), Some(ask), message);
        if carried {
            self.pass(task, vec![mail], false);
        }
    }

    fn add_rule(&mut self, rule: Rule, asked: &ToolUse) -> Ruling {
        if let Some(why) = &asked.why_asked {
            refuse!("no rule can allow this, so allow it once instead. {why}");
        }
        if !rule.covers(asked) {
            refuse!(
                "a rule for {rule} would not cover this request: a prefix matches whole words, and never a compound command; allow it once instead"
            );
        }
        if !self.state.rules.contains(&rule) {
            self.emit(Event::RuleAdded { rule });
        }
        for ask in self.state.open_asks().cloned().collect::<Vec<_>>() {
            if let Subject::Live { id, request: Request::Tool(tool) } = &ask.subject
                && let Some(rule) = self.allowance(self.state.task(ask.task), tool)
            {
                self.emit(Event::Decided {
                    ask: ask.id,
                    task: ask.task,
                    decision: Decision::Approve(Approval::default()),
                });
                self.emit(Event::Replied {
                    task: ask.task,
                    request: id.clone(),
                    reply: Reply::Allow,
                    rule: Some(rule),
                });
            }
        }
        Ok(())
    }

    pub(super) fn revoke(&mut self, number: usize) -> Ruling {
        let Some(rule) = self.state.rules.get(number.wrapping_sub(1)).cloned() else {
            refuse!("there is no rule {number}; `bgsup rules` lists them");
        };
        self.emit(Event::RuleRevoked { rule });
        Ok(())
    }
}

//! Requests from a running CLI, and the rules that allow some of them unasked.

use super::event::RuleEvent;
use super::shell;
use super::{Allowed, Coverage, Permissions, Reply, Request, Rule, SHELL, Standing, ToolUse};
use crate::pure::domain::ask::event::AskEvent;
use crate::pure::domain::ask::{Approval, Decision, Subject};
use crate::pure::domain::command::Rejection;
use crate::pure::domain::draft::{Draft, RuleResult, check_text, refuse};
use crate::pure::domain::event::Event;
use crate::pure::domain::id::{AskId, TaskId};
use crate::pure::domain::mail::extras::Extras;
use crate::pure::domain::mail::{Message, Recipient};
use crate::pure::domain::task::Task;
use crate::pure::domain::turn::event::TurnEvent;

impl Draft<'_> {
    pub fn request(&mut self, id: TaskId, request_id: String, request: Request) {
        let task = self.task(id);
        let reply = |reply, rule| Event::Turn(id, TurnEvent::Replied { request: request_id.clone(), reply, rule });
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
        if tool.why_asked.is_some() {
            return None;
        }

        let grounds = match task.permissions() {
            Permissions::ReadOnly => return None,
            Permissions::Full if tool.allowed != Allowed::OnlyByRule => vec!["the task's full permissions".into()],
            Permissions::Edits if tool.allowed == Allowed::AtEdits && tool.edits_only_the_work() => {
                vec!["the task's permission to edit".into()]
            }
            Permissions::Edits if tool.standing == Standing::Inside => vec!["staying in its sandbox".into()],
            Permissions::Ask | Permissions::Edits | Permissions::Full => match self.state.coverage(task, tool) {
                Coverage::Whole(grounds) => grounds,
                Coverage::Lacking(_) | Coverage::Never(_) => return None,
            },
        };
        Some(format!("`{tool}` by {}", grounds.join(" and ")))
    }

    pub fn decide_request(&mut self, ask: AskId, request: &str, tool: &ToolUse, decision: Decision) -> RuleResult {
        let (reply, approval) = match decision {
            Decision::Approve(approval) => (Reply::Allow, approval),
            Decision::Reject(reason) => (Reply::Deny(reason), Approval::default()),
            Decision::Answer(_) | Decision::Pick(_) | Decision::PickSaying(..) => {
                refuse!("{ask} is a permission: approve or reject it")
            }
        };
        let denial = if let Reply::Deny(reason) = &reply { Some(reason.clone()) } else { None };
        self.reply(ask, request, reply, Message::Permission { request: tool.to_string(), denial });

        let task = self.task(self.state.ask(ask).task);
        if let Some(text) = approval.message.clone() {
            self.tell(task.id, None, Message::Human { text });
        }
        if approval.always {
            self.add_rules(&task, tool, &approval)?;
        }
        Ok(())
    }

    /// Answers the live turn. The message stands in for the reply should the turn die before it is heard.
    pub fn reply(&mut self, ask: AskId, request: &str, reply: Reply, message: Message) {
        let task = self.state.ask(ask).task;
        // A reason that the harness has no place for waits for the next prompt.
        let is_carried =
            !matches!(reply, Reply::Deny(_)) || self.state.agent_of(&self.task(task)).harness.passes_reasons();
        self.emit(Event::Turn(task, TurnEvent::Replied { request: request.into(), reply, rule: None }));
        if !is_carried {
            return self.tell(task, Some(ask), message);
        }

        // Nor has a reply a place for a file, which follows as a message.
        let extras = std::mem::take(&mut self.extras);
        let mail = self.post(Recipient::Task(task), Some(ask), message);
        self.pass(task, vec![mail], false);
        if !extras.mentions.is_empty() || !extras.attachments.is_empty() {
            self.extras = Extras { command: None, ..extras };
            self.tell(task, None, Message::Human { text: "Any file below goes with my answer.".into() });
        }
    }

    fn add_rules(&mut self, task: &Task, asked: &ToolUse, approval: &Approval) -> RuleResult {
        if let Some(why) = &asked.why_asked {
            refuse!("no rule can allow this, so allow it once instead. {why}");
        }
        let rules = match (self.state.coverage(task, asked), &approval.prefix) {
            (Coverage::Never(obstacle), _) => {
                refuse!("no rule can allow this, since {obstacle}; allow it once instead")
            }
            (Coverage::Lacking(offered), Some(prefixes)) if asked.tool == SHELL => {
                typed_rules(prefixes, asked, if approval.edits_offer { &offered } else { &[] })?
            }
            (Coverage::Lacking(rules), _) => rules,
            (Coverage::Whole(_), _) => Vec::new(),
        };

        let owner = if approval.for_task { Some(task.id) } else { None };
        for rule in rules {
            let rule = Rule { task: owner, ..rule };
            if !self.state.rules.contains(&rule) {
                self.emit(Event::Rule(RuleEvent::RuleAdded { rule }));
            }
        }
        self.allow_what_is_covered();
        Ok(())
    }

    /// Answers the open requests that would no longer be asked.
    pub fn allow_what_is_covered(&mut self) {
        for ask in self.state.open_asks().cloned().collect::<Vec<_>>() {
            if let Subject::Live { id, request: Request::Tool(tool) } = &ask.subject
                && let Some(rule) = self.allowance(self.state.task(ask.task), tool)
            {
                self.emit(Event::Ask(
                    ask.task,
                    AskEvent::Decided { ask: ask.id, decision: Decision::Approve(Approval::default()) },
                ));
                self.emit(Event::Turn(
                    ask.task,
                    TurnEvent::Replied { request: id.clone(), reply: Reply::Allow, rule: Some(rule) },
                ));
            }
        }
    }

    pub fn revoke(&mut self, number: usize) -> RuleResult {
        let Some(rule) = self.state.rules.get(number.wrapping_sub(1)).cloned() else {
            refuse!("there is no rule {number}; `bgsup rules` lists them");
        };
        self.emit(Event::Rule(RuleEvent::RuleRevoked { rule }));
        Ok(())
    }
}

/// A rule for each line, which has to be about this request.
fn typed_rules(prefixes: &str, asked: &ToolUse, offered: &[Rule]) -> Result<Vec<Rule>, Rejection> {
    check_text("prefix", prefixes)?;
    let commands = shell::commands(&asked.target).unwrap_or_default();
    let rules = Rule::typed(prefixes, offered);
    if let Some(idle) = rules.iter().find(|rule| !commands.iter().any(|command| rule.covers(command))) {
        refuse!("a rule for {idle} would cover no part of this request: a prefix is whole words of one command");
    }
    Ok(rules)
}

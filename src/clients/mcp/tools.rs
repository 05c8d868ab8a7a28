//! The MCP tools: the command that each one is, and what it gives back. None decides an ask.

use serde_json::{Map, Value, json};
use strum::IntoEnumIterator;

use super::arguments::{self, Block, Claim, Note, Nothing, Progress, offered, schema};
use crate::pure::domain::{Command, Holder, TaskId};
use crate::pure::signal::{self, Kind};
use crate::pure::view::TaskView;
use crate::system::wire::Briefing;

const MOST_TASKS_LISTED: usize = 200;

#[derive(Clone, Copy, PartialEq, strum::Display, strum::EnumIter)]
#[strum(serialize_all = "snake_case")]
pub enum Tool {
    DiscoverEnvironment,
    GetDashboard,
    ClaimTask,
    UpdateProgress,
    CompleteTask,
    AskHuman,
    ReportBlocker,
    DelegateTask,
    SendInternalNote,
}

/// Who is calling a tool.
pub struct Caller {
    pub current_task: Option<TaskId>,
    pub session: Option<Holder>,
}

impl Caller {
    fn task(&self, named: Option<TaskId>) -> Result<TaskId, String> {
        named.or(self.current_task).ok_or_else(|| "`task` is needed".into())
    }

    fn holder(&self) -> Result<Holder, String> {
        self.session.ok_or_else(|| "there is no session".into())
    }

    fn hand_in(&self, kind: Kind, Block { task, fields }: Block) -> Result<Command, String> {
        let signal = signal::from_json(kind, &fields.into()).map_err(|block| block.reason)?;
        Ok(Command::HandIn {
            task: self.task(task)?,
            holder: self.holder()?,
            readings: vec![Ok(signal)],
            message: String::new(),
        })
    }
}

impl Tool {
    pub fn offered(is_spawned: bool) -> impl Iterator<Item = Tool> {
        Tool::iter().filter(move |tool| {
            !is_spawned || matches!(tool, Tool::GetDashboard | Tool::UpdateProgress | Tool::SendInternalNote)
        })
    }

    pub fn describe(self) -> rmcp::model::Tool {
        let (description, schema) = match self {
            Tool::DiscoverEnvironment => {
                ("Who you are, and the tasks that you could claim, best first.", schema::<Nothing>())
            }
            Tool::GetDashboard => {
                ("The project's unfinished tasks, and any decisions or notes that wait for you.", schema::<Nothing>())
            }
            Tool::ClaimTask => {
                ("Take a queued task. The reply has its prompt and the directory to work in.", schema::<Claim>())
            }
            Tool::UpdateProgress => ("Say how far your task is.", schema::<Progress>()),
            Tool::CompleteTask => (
                "Hand in your work. It is checked against the evidence, and then reviewed.",
                schema::<offered::Report>(),
            ),
            Tool::AskHuman => (
                "Ask the human, instead of guessing. The answer comes under `messages` in a later reply.",
                schema::<offered::Question>(),
            ),
            Tool::ReportBlocker => (
                "Stop for something outside your reach. The resolution comes in a later reply.",
                schema::<offered::Blocker>(),
            ),
            Tool::DelegateTask => (
                "Propose separate work for another agent. The human's decision comes in a later reply.",
                schema::<offered::Delegation>(),
            ),
            Tool::SendInternalNote => {
                ("Tell another agent something in private. The human's inbox does not show it.", schema::<Note>())
            }
        };
        rmcp::model::Tool::new(self.to_string(), description, schema)
    }

    /// Nothing, for a tool that only reads.
    pub fn command(self, given: Map<String, Value>, caller: &Caller) -> Result<Option<Command>, String> {
        let command = match self {
            Tool::DiscoverEnvironment | Tool::GetDashboard => return Ok(None),
            Tool::ClaimTask => {
                let Claim { task } = arguments::read(given)?;
                Command::Claim(task, caller.holder()?)
            }
            Tool::UpdateProgress => {
                let Progress { task, percent, note } = arguments::read(given)?;
                if !(0.0..=100.0).contains(&percent) {
                    return Err("`percent` is needed, as a number from 0 to 100".into());
                }
                Command::Progress { task: caller.task(task)?, percent: percent.round() as u8, note }
            }
            Tool::CompleteTask => caller.hand_in(Kind::CompletionReport, arguments::read(given)?)?,
            Tool::AskHuman => caller.hand_in(Kind::ClarificationNeeded, arguments::read(given)?)?,
            Tool::ReportBlocker => caller.hand_in(Kind::StopWork, arguments::read(given)?)?,
            Tool::DelegateTask => caller.hand_in(Kind::DelegateWork, arguments::read(given)?)?,
            Tool::SendInternalNote => {
                let Note { to, text, wake } = arguments::read(given)?;
                Command::Note { to: to.as_str().into(), text, wake }
            }
        };
        Ok(Some(command))
    }

    /// `named` is the task that the call named.
    pub fn reply(self, named: Option<TaskId>, briefing: &Briefing) -> Value {
        let find = |id: TaskId| briefing.tasks.iter().find(|task| task.id == id);
        let task = named.or(briefing.context.current_task()).and_then(find);
        match self {
            Tool::DiscoverEnvironment => {
                let claimable: Value = briefing.claimable.iter().copied().filter_map(find).map(outline).collect();
                json!({"claimable": claimable})
            }
            Tool::GetDashboard => {
                let tasks: Value = briefing.tasks.iter().take(MOST_TASKS_LISTED).map(outline).collect();
                json!({"tasks": tasks})
            }
            Tool::ClaimTask => {
                let started = task.filter(|task| task.turns > 0);
                json!({"task": task.map(outline), "dir": started.map(|task| &task.dir)})
            }
            Tool::UpdateProgress => json!({"task": task.map(outline)}),
            Tool::CompleteTask => json!({
                "task": task.map(outline),
                "unblocked": briefing.unblocks,
                "next": "It is checked and reviewed; the unblocked tasks start once it is accepted.",
            }),
            Tool::AskHuman | Tool::ReportBlocker | Tool::DelegateTask => json!({
                "task": task.map(outline),
                "next": "Call get_dashboard later: the decision comes under `messages`.",
            }),
            Tool::SendInternalNote => json!({"sent": true}),
        }
    }
}

fn outline(task: &TaskView) -> Value {
    json!({
        "id": task.id,
        "title": task.title,
        "agent": task.agent,
        "state": task.state,
        "priority": task.priority,
        "progress": task.progress,
    })
}

//! The MCP tools: what each takes, the command that it is, and what it gives back. None decides an ask.

use serde_json::{Map, Value, json};
use strum::IntoEnumIterator;

use crate::pure::domain::{Command, Holder, TaskId};
use crate::pure::signal::{self, Kind};
use crate::pure::view::{TaskView, json};
use crate::system::wire::Briefing;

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

/// Name, JSON type and meaning. A `?` after the name makes it optional.
type Parameter = (&'static str, &'static str, &'static str);

const TASK: Parameter = ("task?", "string", "The task's id, such as t7; by default your current task");

impl Tool {
    pub fn offered(spawned: bool) -> impl Iterator<Item = Tool> {
        Tool::iter().filter(move |tool| {
            !spawned || matches!(tool, Tool::GetDashboard | Tool::UpdateProgress | Tool::SendInternalNote)
        })
    }

    fn signature(self) -> (&'static str, &'static [Parameter]) {
        match self {
            Tool::DiscoverEnvironment => ("Who you are, and the tasks that you could claim, best first.", &[]),
            Tool::GetDashboard => {
                ("The project's unfinished tasks, and any decisions or notes that wait for you.", &[])
            }
            Tool::ClaimTask => (
                "Take a queued task. The reply has its prompt and the directory to work in.",
                &[("task", "string", "The task's id, such as t7")],
            ),
            Tool::UpdateProgress => (
                "Say how far your task is.",
                &[TASK, ("percent", "integer", "From 0 to 100"), ("note?", "string", "What you are doing now")],
            ),
            Tool::CompleteTask => (
                "Hand in your work. It is checked against the evidence, and then reviewed.",
                &[
                    TASK,
                    ("status", "string", "success, partial_success or failed"),
                    ("summary", "string", "What you did"),
                    ("deliverables?", "array", "The paths that you created or changed"),
                    ("commit_message?", "string", "For the whole change: a subject, a blank line and a body"),
                    ("metrics_achieved?", "string", "How each goal was met"),
                    ("vote?", "string", "For a review task: approve or reject"),
                    ("reason?", "string", "For a review task: why"),
                ],
            ),
            Tool::AskHuman => (
                "Ask the human, instead of guessing. The answer comes under `messages` in a later reply.",
                &[
                    TASK,
                    ("question", "string", "The question, able to stand alone"),
                    ("context?", "string", "What you found, and what depends on the answer"),
                    ("options?", "array", "Answers that the human can pick with one key"),
                    ("current_assumption?", "string", "What you would do if simply told yes"),
                ],
            ),
            Tool::ReportBlocker => (
                "Stop for something outside your reach. The resolution comes in a later reply.",
                &[
                    TASK,
                    ("details", "string", "What happened"),
                    ("resume_requirements?", "string", "What the human should do"),
                    ("completed_work?", "string", "What is done"),
                    ("state_snapshot?", "string", "What you would need to know to go on"),
                ],
            ),
            Tool::DelegateTask => (
                "Propose separate work for another agent. The human's decision comes in a later reply.",
                &[
                    TASK,
                    ("new_task_description", "string", "The whole task"),
                    ("delegation_reason?", "string", "Why not you"),
                    ("independence?", "string", "can_proceed_parallel, blocks_current_work or optional"),
                    ("priority?", "string", "P0, P1 or P2"),
                    ("context_required?", "string", "What the other agent needs to know"),
                ],
            ),
            Tool::SendInternalNote => (
                "Tell another agent something in private. The human's inbox does not show it.",
                &[
                    ("to", "string", "A task's id or an agent's name"),
                    ("text", "string", "Your observation"),
                    ("wake?", "boolean", "Give a waiting task a turn to act on it"),
                ],
            ),
        }
    }

    pub fn describe(self) -> rmcp::model::Tool {
        let (description, parameters) = self.signature();
        let property = |(name, kind, meaning): &Parameter| {
            let items = if *kind == "array" { json!({"items": {"type": "string"}}) } else { Value::Null };
            (name.trim_end_matches('?').to_owned(), json::joined(json!({"type": kind, "description": meaning}), items))
        };
        let required: Vec<_> = parameters.iter().map(|(name, ..)| *name).filter(|name| !name.ends_with('?')).collect();
        let schema = [
            ("type", json!("object")),
            ("properties", parameters.iter().map(property).collect()),
            ("required", json!(required)),
        ];
        rmcp::model::Tool::new(
            self.to_string(),
            description,
            schema.into_iter().map(|(key, value)| (key.into(), value)).collect::<Map<_, _>>(),
        )
    }

    pub fn command(
        self,
        arguments: &Value,
        current: Option<TaskId>,
        session: Option<Holder>,
    ) -> Result<Option<Command>, String> {
        let text = |name: &str| arguments[name].as_str().ok_or_else(|| format!("`{name}` is needed, as a string"));
        let task = || match &arguments["task"] {
            Value::Null => current.filter(|_| self != Tool::ClaimTask).ok_or_else(|| "`task` is needed".to_owned()),
            _ => text("task")?.parse(),
        };
        let holder = session.ok_or("there is no session");
        // The arguments are a block's fields, and are read by a block's rules.
        let hand_in = |kind| {
            let mut fields = arguments.clone();
            if let Some(fields) = fields.as_object_mut() {
                fields.shift_remove("task");
            }
            let signal = signal::from_json(kind, &fields).map_err(|block| block.reason)?;
            Ok::<_, String>(Command::HandIn {
                task: task()?,
                holder: holder?,
                readings: vec![Ok(signal)],
                message: String::new(),
            })
        };
        Ok(Some(match self {
            Tool::DiscoverEnvironment | Tool::GetDashboard => return Ok(None),
            Tool::ClaimTask => Command::Claim(task()?, holder?),
            Tool::UpdateProgress => {
                let percent = arguments["percent"]
                    .as_f64()
                    .filter(|percent| (0.0..=100.0).contains(percent))
                    .ok_or("`percent` is needed, as a number from 0 to 100")?;
                Command::Progress {
                    task: task()?,
                    percent: percent.round() as u8,
                    note: text("note").unwrap_or_default().into(),
                }
            }
            Tool::CompleteTask => hand_in(Kind::CompletionReport)?,
            Tool::AskHuman => hand_in(Kind::ClarificationNeeded)?,
            Tool::ReportBlocker => hand_in(Kind::StopWork)?,
            Tool::DelegateTask => hand_in(Kind::DelegateWork)?,
            Tool::SendInternalNote => {
                Command::Note { to: text("to")?.into(), text: text("text")?.into(), wake: arguments["wake"] == true }
            }
        }))
    }

    pub fn data(self, arguments: &Value, briefing: &Briefing) -> Value {
        let brief = |task: &TaskView| json!({"id": task.id, "title": task.title, "agent": task.agent, "state": task.state, "priority": task.priority, "progress": task.progress});
        let find = |id: TaskId| briefing.tasks.iter().find(|task| task.id == id);
        let named = arguments["task"]
            .as_str()
            .and_then(|id| id.parse().ok())
            .or(briefing.context.current_task())
            .and_then(find);
        match self {
            Tool::DiscoverEnvironment => {
                json!({"claimable": briefing.claimable.iter().filter_map(|id| find(*id)).map(brief).collect::<Value>()})
            }
            Tool::GetDashboard => json!({"tasks": briefing.tasks.iter().take(200).map(brief).collect::<Value>()}),
            Tool::ClaimTask => {
                json!({"task": named.map(brief), "dir": named.filter(|task| task.turns > 0).map(|task| &task.dir)})
            }
            Tool::UpdateProgress => json!({"task": named.map(brief)}),
            Tool::CompleteTask => {
                json!({"task": named.map(brief), "unblocked": briefing.unblocks, "next": "It is checked and reviewed; the unblocked tasks start once it is accepted."})
            }
            Tool::AskHuman | Tool::ReportBlocker | Tool::DelegateTask => {
                json!({"task": named.map(brief), "next": "Call get_dashboard later: the decision comes under `messages`."})
            }
            Tool::SendInternalNote => json!({"sent": true}),
        }
    }
}

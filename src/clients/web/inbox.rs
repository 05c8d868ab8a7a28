//! The first page, with the asks and the tasks of all projects; one task; and the form for a new one.

use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};

use super::request::{self, Request, path};
use super::templates::Page;
use crate::clients::fleet::{Fleet, Gathered, ProjectHandle};
use crate::pure::domain::{TaskId, TaskState};
use crate::pure::view::{AskView, TaskView};

/// A machine that takes longer is named, and holds the others up no more.
const PATIENCE: Duration = Duration::from_secs(5);
const MOST_FINISHED: usize = 5;

pub fn inbox(fleet: &Fleet) -> Page {
    let Gathered { answers, mut troubles } = fleet.gather(PATIENCE, ProjectHandle::board);
    let (mut asks, mut tasks) = (Vec::new(), Vec::new());
    for (project, board) in &answers {
        asks.extend(board.inbox.iter().filter(|ask| ask.leads_its_row()).map(|ask| (project, ask)));
        tasks.extend(board.tasks.iter().map(|task| (project, task)));
        troubles.extend(board.notices.iter().map(|notice| format!("{}: {notice}", project.label())));
    }
    asks.sort_by_key(|(_, ask)| (ask.urgency, ask.raised));
    let (mut finished, mut live): (Vec<_>, Vec<_>) = tasks.into_iter().partition(|(_, task)| task.state.is_finished());
    finished.sort_by_key(|(_, task)| std::cmp::Reverse(task.since));

    finished.truncate(MOST_FINISHED);
    live.retain(|(_, task)| !matches!(task.shown_state(), TaskState::Waiting | TaskState::InReview));

    let data = json!({
        "asks": asks.iter().map(|(project, ask)| ask_row(project, ask)).collect::<Value>(),
        "tasks": live.iter().map(|(project, task)| task_row(project, task)).collect::<Value>(),
        "finished": finished.iter().map(|(project, task)| task_row(project, task)).collect::<Value>(),
        "troubles": troubles,
        "is_held": answers.iter().any(|(_, board)| board.held),
        "is_awake": answers.iter().any(|(_, board)| board.is_awake && !board.held),
    });
    Page("inbox.html", data)
}

fn ask_row(project: &ProjectHandle, ask: &AskView) -> Value {
    json!({
        "link": path("ask", project, ask.id), "mark": ask.mark().sign(), "tone": ask.mark().name(),
        "name": ask.own_task().map_or(project.label(), |task| project.qualify(task)),
        "title": ask.row.title, "fact": ask.row.fact,
        "end": ask.row.size.map_or(ask.label_in_words(), |size| size.to_string()),
    })
}

fn task_row(project: &ProjectHandle, task: &TaskView) -> Value {
    let status = match task.status.as_str() {
        _ if task.state.is_finished() => task.ending(),
        "" => task.state.to_string(),
        status => status.into(),
    };
    json!({"link": path("task", project, task.id), "name": project.qualify(task.id), "title": task.title, "status": status})
}

pub fn task(request: &Request) -> Result<Page> {
    let (project, id) = (request.project()?, request.parse::<TaskId>("id")?);
    let detail = project.reader()?.task(id)?;
    let task = &detail.view;
    let open = detail.asks.iter().filter(|ask| ask.closure.is_none());
    let data = json!({
        "name": project.qualify(id), "title": task.title, "standing": task.standing(), "agent": task.agent,
        "prompt": detail.spec.prompt, "remarks": detail.remarks,
        "asks": open.map(|ask| ask_row(&project, ask)).collect::<Value>(),
        "action": path("steer", &project, id),
        "takes_messages": task.state == TaskState::Done || !task.state.is_finished(),
        "is_paused": task.state == TaskState::Paused, "is_finished": task.state.is_finished(),
    });
    Ok(Page("task.html", data))
}

pub fn new_task(fleet: &Fleet) -> Page {
    let agents = |project: &ProjectHandle| Ok(project.host()?.choices(project.paths(), project.dir.clone())?.agents);
    let Gathered { mut answers, troubles } = fleet.gather(PATIENCE, agents);
    answers.retain(|(project, _)| !project.entry.is_gone);
    let projects = answers.iter().map(|(project, _)| json!({"key": request::key(project), "name": project.label()}));
    let agents: indexmap::IndexSet<_> = answers.iter().flat_map(|(_, agents)| agents).collect();
    Page("new.html", json!({"projects": projects.collect::<Value>(), "agents": agents, "troubles": troubles}))
}

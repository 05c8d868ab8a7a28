//! The project's state as files. Nothing in them depends on when they were written.

use std::collections::BTreeMap;

use anyhow::Result;
use serde_json::json;

use super::Folder;
use crate::pure::domain::{Settings, TaskId};
use crate::pure::view::{TaskDetail, TrailEntry, json};
use crate::system::project::Project;
use crate::system::wire::Client;

pub fn write(
    client: &mut Client,
    folder: &Folder,
    project: &Project,
    settings: &Settings,
    claimable: &[TaskId],
) -> Result<()> {
    let tasks = client.tasks(None)?.items;
    let agents: Vec<_> = settings.agents.keys().collect();
    let manifest = json!({"format": 1, "project": project.name(), "agents": agents, "tasks": tasks.iter().map(json::task).collect::<Vec<_>>()});
    folder.write("manifest.json", &format!("{manifest:#}"))?;
    for (name, agent) in &settings.agents {
        let profile = json!({"name": name, "harness": agent.harness, "model": agent.model, "role": agent.role(), "owns": agent.owns, "vote_weight": agent.vote_weight});
        folder.write(&format!("profiles/{name}.json"), &format!("{profile:#}"))?;
    }
    for name in ["status", "consensus", "papertrail"] {
        folder.subfolder(name)?;
    }

    let mut pages = BTreeMap::new();
    for task in tasks.iter().filter(|task| task.state.is_finished() || claimable.contains(&task.id)) {
        let detail: TaskDetail = client.task(task.id)?;
        let (place, body) = if task.state.is_finished() {
            let report = detail.report.map(|report| report.digest()).unwrap_or_default();
            ("completed", format!("State: {}\n\n{report}", task.state))
        } else {
            ("queue", format!("Priority: {}\n\n{}", task.priority, detail.spec.prompt))
        };
        pages.insert(
            format!("{place}/{}.md", task.id),
            format!("# {}: {}\n\nAgent: {}\n{body}", task.id, task.title, task.agent),
        );
    }

    for place in ["queue", "completed"] {
        let ours = |name: &String| {
            name.strip_suffix(".md").is_some_and(|id| id.starts_with('t') && id.parse::<TaskId>().is_ok())
        };
        for name in folder.files(place)?.into_iter().filter(ours) {
            let path = format!("{place}/{name}");
            if !pages.contains_key(&path) {
                std::fs::remove_file(folder.0.join(path))?;
            }
        }
    }

    // Notes are private, and so are the prompts that carry them.
    let trail: Vec<TrailEntry> = client.trail(None)?.into_iter().map(TrailEntry::without_output).collect();
    for entry in trail.iter().filter(|entry| !matches!(entry.kind.as_str(), "note" | "prompt")) {
        let day = entry.at.to_zoned_datetime(jiff::tz::TimeZone::system()).date();
        let about = entry.task.map_or("project".into(), String::from);
        *pages.entry(format!("papertrail/{day}/{about}.md")).or_default() += &entry.markdown();
        if entry.kind == "vote" {
            *pages.entry(format!("consensus/{about}.md")).or_default() += &entry.markdown();
        }
    }
    pages.insert("economy/ledger.json".into(), format!("{:#}", json!(json::ledger(&client.ledger()?))));

    for (path, content) in &pages {
        folder.write(path, content)?;
    }
    Ok(())
}

//! From an id as it was typed to its project and its plain id there.

use std::str::FromStr;

use anyhow::{Result, bail};

use crate::clients::fleet::{Fleet, Qualified, Site};
use crate::pure::domain::{AskId, TaskId};
use crate::pure::text;

pub struct At<Id> {
    pub site: Site,
    pub id: Id,
}

/// A task's id serves for its one open ask.
#[derive(Clone, Copy)]
pub enum AskOrTask {
    Ask(AskId),
    Task(TaskId),
}

impl FromStr for AskOrTask {
    type Err = String;

    fn from_str(text: &str) -> Result<AskOrTask, String> {
        text.parse().map(AskOrTask::Ask).or_else(|why| text.parse().map(AskOrTask::Task).map_err(|_| why))
    }
}

pub fn find<Id>(Qualified { project, id }: Qualified<Id>) -> Result<At<Id>> {
    Ok(At { site: Fleet::current()?.site(project.as_deref())?, id })
}

/// With no id, the own project.
pub fn find_optional<Id>(typed: Option<Qualified<Id>>) -> Result<At<Option<Id>>> {
    let (project, id) = typed.map_or((None, None), |typed| (typed.project, Some(typed.id)));
    find(Qualified { project, id })
}

pub fn find_ask(typed: Qualified<AskOrTask>) -> Result<At<AskId>> {
    let At { site, id } = find(typed)?;
    let task = match id {
        AskOrTask::Ask(id) => return Ok(At { site, id }),
        AskOrTask::Task(task) => site.reader()?.task(task)?,
    };
    let open: Vec<_> = task.asks.iter().filter(|ask| ask.closure.is_none()).collect();
    match open[..] {
        [only] => Ok(At { site, id: only.id }),
        [] => bail!("{} has no open ask; it is {}", site.name_of(task.view.id), task.view.state),
        _ => {
            let asks = open.iter().map(|ask| format!("{} ({})", site.name_of(ask.id), ask.label()));
            bail!("{} has several open asks, so name one: {}", site.name_of(task.view.id), text::list(asks))
        }
    }
}

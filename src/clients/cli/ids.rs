//! From an id as it was typed to its project and its plain id there.

use std::str::FromStr;

use anyhow::{Result, bail};

use super::print::Printer;
use super::show;
use crate::clients::fleet::{Fleet, ProjectHandle, Qualified};
use crate::pure::domain::{AskId, TaskId};
use crate::pure::text;

pub struct At<Id> {
    pub project: ProjectHandle,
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

pub fn find<Id>(Qualified { project: name, id }: Qualified<Id>) -> Result<At<Id>> {
    Ok(At { project: Fleet::current()?.project(name.as_deref())?, id })
}

/// With no id, the own project.
pub fn find_optional<Id>(typed: Option<Qualified<Id>>) -> Result<At<Option<Id>>> {
    match typed {
        Some(Qualified { project, id }) => find(Qualified { project, id: Some(id) }),
        None => find(Qualified { project: None, id: None }),
    }
}

/// A task's id does not stand for an ask that has taken the place of the one that the user read. That is printed instead.
pub fn find_ask(out: &mut Printer, typed: Qualified<AskOrTask>) -> Result<At<AskId>> {
    let At { project, id } = find(typed)?;
    let task = match id {
        AskOrTask::Ask(id) => return Ok(At { project, id }),
        AskOrTask::Task(task) => project.reader()?.task(task)?,
    };
    let open: Vec<_> = task.asks.iter().filter(|ask| ask.closure.is_none()).collect();
    match open[..] {
        [only] => {
            let shown = project.host()?.shown_asks(project.paths(), task.view.id)?;
            let replaced = task.asks.iter().find(|ask| shown.contains(&ask.id) && ask.is_withdrawn);
            if let Some(replaced) = replaced.filter(|_| !shown.contains(&only.id)) {
                show::ask(out, &project, only.id)?;
                out.finish()?;
                let (old, new) = (project.name_of(replaced.id), project.name_of(only.id));
                bail!("{old}, which you were shown, was withdrawn, and {new} has taken its place; nothing was changed");
            }
            Ok(At { project, id: only.id })
        }
        [] => bail!("{} has no open ask; it is {}", project.name_of(task.view.id), task.view.state),
        _ => {
            let asks = open.iter().map(|ask| format!("{} ({})", project.name_of(ask.id), ask.label()));
            bail!("{} has several open asks, so name one: {}", project.name_of(task.view.id), text::list(asks))
        }
    }
}

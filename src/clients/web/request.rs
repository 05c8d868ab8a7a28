//! What a paired device has sent, and the project that it names.

use std::collections::HashMap;
use std::str::FromStr;

use anyhow::{Context, Result};

use crate::clients::fleet::{Fleet, ProjectHandle};
use crate::system::web;

pub struct Request<'a> {
    pub fleet: &'a Fleet,
    /// Those of its query and of its form.
    pub fields: HashMap<String, String>,
}

impl Request<'_> {
    /// Empty if it is not there.
    pub fn field(&self, name: &str) -> &str {
        self.fields.get(name).map_or("", String::as_str)
    }

    /// As the human has typed it. `None` if that is nothing.
    pub fn words(&self, name: &str) -> Option<String> {
        Some(self.field(name).trim().replace("\r\n", "\n")).filter(|words| !words.is_empty())
    }

    pub fn parse<T: FromStr>(&self, name: &str) -> Result<T> {
        self.field(name).parse().ok().with_context(|| format!("The request has no valid `{name}`."))
    }

    pub fn project(&self) -> Result<ProjectHandle> {
        let wanted = self.field("in");
        let machine = self.fleet.machines.iter().rfind(|machine| wanted.starts_with(&machine.prefix()));
        let projects = machine.map(|machine| self.fleet.projects_on(machine)).transpose()?.unwrap_or_default();
        projects.into_iter().find(|project| key(project) == wanted).context("There is no such project.")
    }
}

pub fn key(project: &ProjectHandle) -> String {
    project.machine.prefix() + &project.entry.project.key()
}

pub fn path(page: &str, project: &ProjectHandle, id: impl ToString) -> String {
    web::path(page, &key(project), id)
}

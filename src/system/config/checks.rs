//! Finds a project's own test command, and writes it into the project's settings.

use std::fs;

use anyhow::{Context, Result, ensure};

use super::source::Source;
use super::{EXAMPLE, is_trusted, merged_with, project_file, trust};
use crate::pure::proof;
use crate::system::project::Project;

pub fn test_commands(project: &Project) -> Vec<String> {
    proof::test_commands(|name| {
        let path = project.root.join(name);
        path.exists().then(|| Source::read(&path).map(|source| source.text).unwrap_or_default())
    })
}

/// Adds the checks to the project's file, which is made if there is none, and stays trusted.
pub fn keep_checks(project: &Project, checks: &[String]) -> Result<()> {
    let old = project_file(project)?;
    let path = old.path.display().to_string();
    ensure!(is_trusted(project, &old), "{path} is not trusted in its present form: read it, then run `bgsup trust`");

    let before = if old.text.is_empty() { EXAMPLE } else { &old.text };
    let line = format!("checks: {}", serde_json::to_string(checks)?);
    let new = Source { text: format!("{}\n\n{line}\n", before.trim_end()), path: old.path.clone() };
    let is_read = merged_with(project, Some(new.clone())).is_ok_and(|settings| settings.checks == checks);
    ensure!(is_read, "{path} cannot take another line: put `{line}` there yourself, then run `bgsup trust`");

    fs::write(&new.path, &new.text).with_context(|| format!("cannot write {path}"))?;
    trust(project, new)
}

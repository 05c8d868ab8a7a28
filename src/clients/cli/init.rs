//! `init`: the project's settings file, with the project's own test command as its check.

use std::fs::File;
use std::io::Write;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use super::print::{self, Printer, remark};
use crate::clients::fleet::ProjectHandle;
use crate::pure::domain::proof::quoted;
use crate::system::config;
use crate::system::project::Project;

/// `is_agreed` is the human's word that the command may be tried.
pub fn init(out: &mut Printer, handle: &ProjectHandle, is_agreed: bool) -> Result<()> {
    let project = handle.paths();
    let path = project.config_file();
    ensure!(!path.exists(), "cannot create {}: it exists already", path.display());
    let has_own_checks = !config::load_own(&project)?.checks.is_empty();
    let checks = if has_own_checks { Vec::new() } else { config::test_commands(&project) };
    let named = quoted(&checks);

    let asks = !checks.is_empty() && !is_agreed && print::can_ask();
    let is_agreed = is_agreed || (asks && print::confirm(&format!("Check all work with {named}, and try that now?"))?);
    if checks.is_empty() || (asks && !is_agreed) {
        let mut file = File::create_new(&path).with_context(|| format!("cannot create {}", path.display()))?;
        file.write_all(config::EXAMPLE.as_bytes())?;
        if !has_own_checks {
            remark("No work is verified until `checks` there names your test command.");
        }
        return out.line(format!("Wrote {}. After you edit it, run `bgsup trust`.", path.display()));
    }

    handle.require_human()?;
    if config::untrusted(&project).is_some() {
        // The file that was trusted is gone, and this one is to take its place.
        config::trust(&project, config::project_file(&project)?)?;
    }
    config::keep_checks(&project, &checks)?;
    out.line(format!("Wrote {}: all work is checked with {named}.", path.display()))?;
    out.line("After you edit it, run `bgsup trust`.")?;
    if !is_agreed {
        return out.line("Nothing was run, since nobody could be asked. Try that command once yourself.");
    }
    checks.iter().try_for_each(|check| try_out(out, &project, check))
}

/// In the user's checkout and with their terminal, as if they had typed it.
fn try_out(out: &mut Printer, project: &Project, check: &str) -> Result<()> {
    out.line(format!("\n$ {check}"))?;
    out.flush()?;
    let mut shell = Command::new("sh");
    // Without CI, some runners go on watching for changes.
    shell.args(["-c", check]).current_dir(&project.root).env("CI", "true").stdin(Stdio::null());
    let status = shell.status().context("cannot start sh")?;
    if status.success() {
        return out.line(format!("`{check}` passes. Start a task with `bgsup run 'what to do'`."));
    }
    out.line(format!(
        "`{check}` fails here ({status}). No work is verified until it passes, or `checks` names another. If only dependencies are missing, go ahead: `setup` installs those for each task."
    ))
}

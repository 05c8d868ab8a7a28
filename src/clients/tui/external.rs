//! Leaving the TUI for another program, and coming back.

use std::ffi::OsString;
use std::io::{Seek, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Command as Program;

use anyhow::{Context, Result, ensure};
use signal_hook::consts::SIGPIPE;

use super::message::Report;
use super::terminal::Screen;
use crate::clients::fleet::ProjectHandle;
use crate::pure::domain::{Command, TaskId, TaskState};
use crate::pure::harness;
use crate::pure::view::TaskDetail;
use crate::system::wire::Bytes;

fn editor() -> String {
    let mut named = ["EDITOR", "VISUAL"].iter().filter_map(|name| std::env::var(name).ok());
    named.find(|editor| !editor.is_empty()).unwrap_or_else(|| "vi".into())
}

fn run_editor(screen: &mut Screen, args: &[OsString]) -> Result<()> {
    let editor = editor();
    let status =
        screen.lend(|| Program::new("sh").args(["-c", &format!("{editor} \"$@\""), "sh"]).args(args).status())??;
    ensure!(status.success(), "`{editor}` ended with {status}; set $EDITOR");
    Ok(())
}

pub fn edit_text(screen: &mut Screen, text: &str) -> Result<String> {
    let file = tempfile::Builder::new().prefix("bgsup-").suffix(".md").tempfile()?;
    std::fs::write(&file, if text.is_empty() { String::new() } else { format!("{text}\n") })?;
    run_editor(screen, &[file.path().into()]).context("your text is as it was")?;
    Ok(String::from_utf8_lossy(&std::fs::read(&file)?).trim_end().into())
}

/// Lets the human at a task's files. If that changes work in review, however it ends, the review is renewed.
pub fn hands_on(
    project: &ProjectHandle,
    task: TaskId,
    program: impl FnOnce(&ProjectHandle) -> Result<()>,
) -> Result<Option<Report>> {
    let ran = program(project);
    let is_renewed = project.watcher().and_then(|mut client| client.renew_review(task));
    ran?;
    let is_renewed = is_renewed.context("its review may be out of date")?;
    Ok(is_renewed.then(|| Report::done(format!("{task} has changed, so it gets a new review."))))
}

pub fn edit_file(screen: &mut Screen, project: &ProjectHandle, path: &Path, line: u32) -> Result<()> {
    if project.is_remote() {
        return edit_copy(screen, project, path, line);
    }
    ensure!(path.exists(), "{} is not there to be edited", path.display());
    run_editor(screen, &at_line(&editor(), path, line))
}

/// For a file on another machine.
fn edit_copy(screen: &mut Screen, project: &ProjectHandle, path: &Path, line: u32) -> Result<()> {
    let fetch = || Ok::<_, anyhow::Error>(project.host()?.read_file(path.into())?.decode()?);
    let before = fetch()?;
    let folder = tempfile::Builder::new().prefix("bgsup-").tempdir()?;
    let copy = folder.path().join(path.file_name().unwrap_or_default());
    std::fs::write(&copy, &before)?;
    run_editor(screen, &at_line(&editor(), &copy, line))?;
    let after = std::fs::read(&copy)?;
    if after == before {
        return Ok(());
    }

    let put_back = || {
        ensure!(fetch()? == before, "{} has changed meanwhile", path.display());
        project.host()?.write_file(path.into(), Bytes::new(&after))
    };
    put_back().with_context(|| {
        let _ = folder.keep();
        format!("your edit is only in {}", copy.display())
    })
}

/// The arguments with which this editor opens a file at a line.
fn at_line(editor: &str, path: &Path, line: u32) -> Vec<OsString> {
    let program = shlex::Shlex::new(editor).next().unwrap_or_default();
    let mut with_line = OsString::from(path);
    with_line.push(format!(":{line}"));
    match program.rsplit('/').next() {
        Some("code" | "code-insiders" | "codium" | "cursor") => vec!["--goto".into(), with_line],
        Some("subl" | "zed" | "hx") => vec![with_line],
        _ => vec![format!("+{line}").into(), path.into()],
    }
}

/// `git diff` with the user's own settings and pager.
pub fn pager(screen: &mut Screen, project: &ProjectHandle, git_dir: PathBuf, from: String, to: String) -> Result<()> {
    let mut pager = if project.is_remote() {
        let mut diff = tempfile::tempfile()?;
        diff.write_all(&project.host()?.coloured_diff(git_dir, from, to)?.decode()?)?;
        diff.rewind()?;
        let mut shell = Program::new("sh");
        shell.args(["-c", "eval \"$(git var GIT_PAGER)\""]).stdin(diff);
        shell
    } else {
        let mut git = Program::new("git");
        git.arg("--git-dir")
            .arg(git_dir)
            .args(["--paginate", "diff", &from, &to, "--"])
            .current_dir(project.paths().root);
        git
    };

    // Git has `less` quit at once when the diff fits the screen, which would then be drawn over.
    let less = format!("{} -R -+F", std::env::var("LESS").unwrap_or_default());
    let status = screen.lend(|| pager.env("LESS", less).status())?.context("cannot run git")?;
    // Leaving the pager early ends git that way.
    let was_left = status.signal() == Some(SIGPIPE) || status.code() == Some(128 + SIGPIPE);
    ensure!(status.success() || was_left, "`git diff` ended with {status}; check git's core.pager");
    Ok(())
}

/// Only fixed words ever pass through the user's ssh, so nothing interactive can be started over it.
fn require_local(project: &ProjectHandle, task: TaskId) -> Result<()> {
    let machine = project.machine.label();
    ensure!(!project.is_remote(), "{task} is on {machine}: log in there, and run bgsup in {}", project.dir.display());
    Ok(())
}

pub fn shell(screen: &mut Screen, project: &ProjectHandle, task: TaskId) -> Result<()> {
    require_local(project, task)?;
    let mut client = project.watcher()?;
    let dir = client.task_view(task)?.dir;
    let variables: Vec<(String, String)> = client.variables(task)?;
    ensure!(dir.is_dir(), "{} is not on this machine, or no longer there", dir.display());

    let shell = std::env::var_os("SHELL").unwrap_or_else(|| "sh".into());
    let status = screen.lend(|| Program::new(&shell).envs(variables).current_dir(dir).status())?;
    let status = status.with_context(|| format!("cannot start your shell, {}", shell.display()))?;
    ensure!(status.success(), "{} ended with {status}", shell.display());
    Ok(())
}

/// Two processes must never have one conversation, so the task is paused for as long as the human has it.
pub fn conversation(screen: &mut Screen, project: &ProjectHandle, task: TaskId) -> Result<()> {
    require_local(project, task)?;
    let mut client = project.watcher()?;
    let TaskDetail { view, conversation, profile, .. } = client.task(task)?;
    let command = conversation.and_then(|conversation| harness::interactive(&profile, &conversation));
    let command = command.with_context(|| format!("{task} has no conversation that a CLI on this machine can open"))?;
    ensure!(view.dir.is_dir(), "the directory of {task} has been removed; message it to bring that back");

    let pauses = !view.state.is_finished() && view.state != TaskState::Paused;
    if pauses {
        client.execute(Command::Stop(task))?;
        client.until(Some(vec![task]), |listing| listing.is_frozen || !listing.items[0].is_stopping)?;
    }

    let variables: Vec<(String, String)> = client.variables(task)?;
    let ran = screen
        .lend(|| Program::new(&command[0]).args(&command[1..]).envs(variables).current_dir(&view.dir).status())?;
    if pauses {
        project.execute(Command::Resume { task, agent: None, fresh: false })?;
    }

    let status = ran.with_context(|| harness::install_hint(&command))?;
    ensure!(status.success(), "`{}` ended with {status}", command.join(" "));
    Ok(())
}

#[test]
fn each_editor_is_told_the_line_in_its_own_way() {
    for (editor, expected) in
        [("vim -p", "+7 /a b.rs"), ("'/opt/VS Code/code' --wait", "--goto /a b.rs:7"), ("hx", "/a b.rs:7")]
    {
        assert_eq!(at_line(editor, Path::new("/a b.rs"), 7).join(" ".as_ref()), expected);
    }
}

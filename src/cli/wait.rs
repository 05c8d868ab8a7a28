//! `wait`, whose exit code tells a script what to do next.

use std::io::{IsTerminal, Write};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;

use super::print::{Printer, remark};
use crate::domain::{TaskId, TaskState};
use crate::project::Project;
use crate::text;
use crate::view::{TaskView, json};
use crate::wire::{Client, Listing, Role};

const NEEDS_HUMAN: u8 = 3;
const TIMED_OUT: i32 = 124;
const CLEAR_LINE: &str = "\r\x1b[K";

pub fn wait(out: &mut Printer, named: Vec<TaskId>, timeout: Option<i64>) -> Result<ExitCode> {
    let (project, live) = (Project::current()?, std::io::stderr().is_terminal());
    let (mut timeout, mut watched) = (timeout, named.clone());
    let mut is_over = |listing: &Listing<TaskView>| {
        // With no task named, whatever is unfinished now or starts meanwhile counts, and old failures do not.
        watched.extend(
            listing.items.iter().filter(|task| named.is_empty() && !task.state.is_finished()).map(|task| task.id),
        );
        watched.sort_unstable();
        watched.dedup();
        let tasks: Vec<_> = listing.items.iter().filter(|task| watched.binary_search(&task.id).is_ok()).collect();
        let over = tasks.iter().any(|task| task.stuck)
            || tasks.iter().all(|task| task.state.is_finished() && !task.is_stopping);
        if live {
            let _ = write!(std::io::stderr(), "{CLEAR_LINE}{}", if over { String::new() } else { progress(&tasks) });
        }
        if !over && let Some(millis) = timeout.take() {
            std::thread::spawn(move || give_up(millis, live));
        }
        over
    };
    let mut tasks = loop {
        match Client::connect(&project, &Role::Operator)
            .and_then(|mut client| client.until((!named.is_empty()).then(|| named.clone()), &mut is_over))
        {
            Err(error) if Client::is_gone(&error) => {}
            result => break result?,
        }
    };
    tasks.retain(|task| watched.contains(&task.id));
    // A child's failure is its parent's to deal with, unless the child was asked about.
    let failed = |task: &&TaskView| {
        matches!(task.state, TaskState::Failed | TaskState::Cancelled) && (!named.is_empty() || task.parent.is_none())
    };
    tasks.iter().filter(|task| task.stuck || failed(task)).take(10).for_each(|task| remark(task.standing()));
    if out.json {
        out.value(&tasks.iter().map(json::task).collect())?;
    }
    out.finish()?;
    Ok(if tasks.iter().any(|task| task.stuck) { NEEDS_HUMAN } else { u8::from(tasks.iter().any(|task| failed(&task))) }
        .into())
}

fn progress(tasks: &[&TaskView]) -> String {
    let ended = tasks.iter().filter(|task| task.state.is_finished()).count();
    let running = tasks.iter().filter(|task| task.state == TaskState::Running).map(|task| task.id).take(8);
    text::fit(&format!("{ended} of {} ended · running: {}", tasks.len(), text::list(running)), 70)
}

fn give_up(millis: i64, live: bool) {
    std::thread::sleep(Duration::from_millis(millis as u64));
    let _ = writeln!(std::io::stderr(), "{}bgsup: timed out; the tasks go on", if live { CLEAR_LINE } else { "" });
    std::process::exit(TIMED_OUT);
}

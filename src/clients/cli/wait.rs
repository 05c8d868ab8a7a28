//! `wait`, whose exit code tells a script what to do next.

use std::collections::{BTreeMap, BTreeSet};

use std::process::ExitCode;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::json;

use super::everywhere;
use super::print::{self, Printer, remark};
use crate::clients::fleet::{Fleet, PATIENCE, ProjectHandle, Qualified, Standing};
use crate::pure::domain::{TaskId, TaskState};
use crate::pure::text;
use crate::pure::view::{TaskView, json};
use crate::system::wire::{Client, Listing};

const FAILED: u8 = 1;
const NEEDS_HUMAN: u8 = 3;
const TIMED_OUT: u8 = 124;
/// Between tries to reach a machine again.
const PAUSE: Duration = Duration::from_secs(2);

/// What is waited for in one project.
struct Watch {
    project: ProjectHandle,
    /// With none, whatever is unfinished now or starts meanwhile counts, and old failures do not.
    named: Vec<TaskId>,
    /// As they last were. `None` until the project has answered.
    tasks: Option<Vec<TaskView>>,
}

struct Watches {
    watches: Vec<Watch>,
    /// What could not be reached.
    troubles: Vec<String>,
}

/// A project's tasks as they are now.
struct Update {
    /// Which watch it is about.
    index: usize,
    tasks: Result<Vec<TaskView>>,
}

pub fn wait(
    out: &mut Printer,
    named: Vec<Qualified<TaskId>>,
    is_global: bool,
    timeout: Option<i64>,
) -> Result<ExitCode> {
    let fleet = Fleet::current()?;
    let Watches { mut watches, troubles } = if is_global && named.is_empty() {
        watch_everywhere(&fleet)
    } else {
        Watches { watches: watch_named(&fleet, named)?, troubles: Vec::new() }
    };
    for trouble in &troubles {
        remark(trouble);
    }

    let (sender, updates) = mpsc::channel();
    for (index, Watch { project, named, .. }) in watches.iter().enumerate() {
        let project = project.clone();
        let named = named.clone();
        let sender = sender.clone();
        thread::spawn(move || follow(index, &project, &named, &sender));
    }
    if !await_end(&mut watches, &updates, timeout.map(|millis| Duration::from_millis(millis as u64)))? {
        remark("bgsup: timed out; the tasks go on");
        return Ok(TIMED_OUT.into());
    }

    let tasks = || watches.iter().flat_map(|watch| watch.tasks.iter().flatten().map(move |task| (watch, task)));
    for (watch, task) in tasks().filter(|(watch, task)| task.stuck || watch.counts_as_failed(task)).take(10) {
        remark(if is_global { watch.project.qualify(task.standing()) } else { watch.project.name_of(task.standing()) });
    }
    if out.json {
        let describe = |(watch, task): (&Watch, &TaskView)| {
            let item = json!(json::task(task));
            if is_global || !watch.project.is_own { everywhere::placed(&watch.project, task.id, item) } else { item }
        };
        out.value(&tasks().map(describe).collect())?;
    }
    out.finish()?;

    let has_failed = !troubles.is_empty() || tasks().any(|(watch, task)| watch.counts_as_failed(task));
    if tasks().any(|(_, task)| task.stuck) {
        Ok(NEEDS_HUMAN.into())
    } else if has_failed {
        Ok(FAILED.into())
    } else {
        Ok(ExitCode::SUCCESS)
    }
}

fn watch_everywhere(fleet: &Fleet) -> Watches {
    let gathered = fleet.gather(PATIENCE, |project| match project.entry.standing {
        Standing::Resting { .. } => Ok(false),
        _ => project.reader().map(|_| true),
    });
    let awake = gathered.answers.into_iter().filter(|(_, is_awake)| *is_awake);
    let watches = awake.map(|(project, _)| Watch { project, named: Vec::new(), tasks: None }).collect();
    Watches { watches, troubles: gathered.troubles }
}

fn watch_named(fleet: &Fleet, named: Vec<Qualified<TaskId>>) -> Result<Vec<Watch>> {
    let mut by_project = BTreeMap::<_, Vec<_>>::new();
    for Qualified { project: project_name, id } in named {
        by_project.entry(project_name).or_default().push(id);
    }
    if by_project.is_empty() {
        by_project.insert(None, Vec::new());
    }
    let watch = |(project_name, named): (Option<String>, _)| {
        Ok(Watch { project: fleet.project(project_name.as_deref())?, named, tasks: None })
    };
    by_project.into_iter().map(watch).collect()
}

/// Tells of the project's tasks each time they change. It outlasts a daemon that restarts and a link that drops.
fn follow(index: usize, project: &ProjectHandle, named: &[TaskId], updates: &Sender<Update>) {
    let mut watched: BTreeSet<_> = named.iter().copied().collect();
    let mut tell = |listing: &Listing<TaskView>| {
        watched.extend(listing.items.iter().filter(|task| !task.state.is_finished()).map(|task| task.id));
        let tasks = listing.items.iter().filter(|task| watched.contains(&task.id));
        updates.send(Update { index, tasks: Ok(tasks.cloned().collect()) }).is_err()
    };
    loop {
        let ids = if named.is_empty() { None } else { Some(named.to_vec()) };
        match project.watcher().and_then(|mut client| client.until(ids, &mut tell)) {
            Err(_) if project.host().is_err() => {
                remark(format_args!("{} is out of reach; trying again", project.machine.label()));
                while project.machine.reach().is_err() {
                    thread::sleep(PAUSE);
                }
            }
            Err(error) if Client::is_gone(&error) => {}
            Err(error) => {
                // The wait may be over already.
                let _ = updates.send(Update { index, tasks: Err(error) });
                return;
            }
            Ok(_) => return,
        }
    }
}

/// Says whether the wait ended before the timeout, which counts from when every project has answered.
fn await_end(watches: &mut [Watch], updates: &Receiver<Update>, timeout: Option<Duration>) -> Result<bool> {
    let mut start = None;
    loop {
        if watches.iter().all(|watch| watch.tasks.is_some()) {
            let tasks: Vec<_> = watches.iter().flat_map(|watch| watch.tasks.iter().flatten()).collect();
            let have_ended = tasks.iter().all(|task| task.state.is_finished() && !task.is_stopping);
            if have_ended || tasks.iter().any(|task| task.stuck) {
                print::status("");
                return Ok(true);
            }
            print::status(&progress(&tasks));
            start.get_or_insert_with(Instant::now);
        }

        let left = match (timeout, start) {
            (Some(timeout), Some(start)) => timeout.saturating_sub(start.elapsed()),
            _ => Duration::MAX,
        };
        match updates.recv_timeout(left) {
            Ok(Update { index, tasks }) if !left.is_zero() => watches[index].tasks = Some(tasks?),
            Ok(_) | Err(RecvTimeoutError::Timeout | RecvTimeoutError::Disconnected) => {
                print::status("");
                return Ok(false);
            }
        }
    }
}

impl Watch {
    /// A child's failure is its parent's to deal with, unless the child was asked about.
    fn counts_as_failed(&self, task: &TaskView) -> bool {
        matches!(task.state, TaskState::Failed | TaskState::Cancelled)
            && (!self.named.is_empty() || task.parent.is_none())
    }
}

fn progress(tasks: &[&TaskView]) -> String {
    let ended = tasks.iter().filter(|task| task.state.is_finished()).count();
    let running = tasks.iter().filter(|task| task.state == TaskState::Running).map(|task| task.id).take(8);
    text::fit(&format!("{ended} of {} ended · running: {}", tasks.len(), text::list(running)), 70)
}

//! Follows processes through the system's list of them, where there is no subreaper, as on macOS.
//!
//! An orphan there goes to init. It is still known as a keeper's by its session, or if it has left that, by [`KEEPER`].
//! macOS hides the environment of its own programs, such as `/bin/bash`, so a shell that has left both is lost.

use std::ffi::OsString;
use std::iter;

use rustix::process::Pid;
use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

use super::{KEEPER, Process};

/// One that has not exited.
struct ListedProcess {
    parent: Option<Pid>,
    session: Option<Pid>,
    name: OsString,
    environment: Vec<OsString>,
    process: Process,
}

impl ListedProcess {
    /// Those that it may belong to.
    fn elders(&self) -> impl Iterator<Item = Pid> + use<> {
        let keeper = self.environment.iter().find_map(|entry| entry.to_str()?.strip_prefix(KEEPER)?.strip_prefix('='));
        let keeper = keeper.and_then(|pid| super::pid(pid.parse().ok()?));
        let own = self.process.pid;
        [self.parent, self.session, keeper].into_iter().flatten().filter(move |pid| *pid != own)
    }
}

fn list(which: ProcessesToUpdate) -> Vec<ListedProcess> {
    let wanted = ProcessRefreshKind::nothing().without_tasks();
    let wanted = wanted.with_cmd(UpdateKind::Always).with_cwd(UpdateKind::Always).with_environ(UpdateKind::Always);
    let Ok(mut system) = System::new() else { return Vec::new() };
    system.refresh_processes_specifics(which, true, wanted);

    let read = |found: &sysinfo::Process| {
        let pid = super::pid(found.pid().as_u32())?;
        let args = found.cmd().iter().map(|arg| arg.to_string_lossy().into()).collect();
        Some(ListedProcess {
            parent: found.parent().and_then(|parent| super::pid(parent.as_u32())),
            session: found.session_id().and_then(|session| super::pid(session.as_u32())),
            name: found.name().into(),
            environment: found.environ().into(),
            process: Process { pid, dir: found.cwd().map(Into::into).unwrap_or_default(), args },
        })
    };
    let is_alive = |found: &&sysinfo::Process| !matches!(found.status(), ProcessStatus::Zombie | ProcessStatus::Dead);
    system.processes().values().filter(is_alive).filter_map(read).collect()
}

fn all() -> Vec<ListedProcess> {
    list(ProcessesToUpdate::All)
}

fn find(pid: Pid) -> Option<ListedProcess> {
    list(ProcessesToUpdate::Some(&[sysinfo::Pid::from_u32(pid.as_raw_pid() as u32)])).pop()
}

pub fn arguments(of: Pid) -> Vec<String> {
    find(of).map(|found| found.process.args).unwrap_or_default()
}

pub fn children(of: Pid) -> Vec<Pid> {
    all().into_iter().filter(|found| found.parent == Some(of)).map(|found| found.process.pid).collect()
}

/// What a process has started, directly or not. It need not be alive itself.
pub fn family(of: Pid) -> Vec<Pid> {
    let mut others: Vec<(Pid, Vec<Pid>)> =
        all().iter().map(|found| (found.process.pid, found.elders().collect())).collect();
    others.retain(|(pid, _)| *pid != of);
    let mut family = vec![of];
    let mut next = 0;
    while let Some(elder) = family.get(next).copied() {
        family.extend(others.extract_if(.., |(_, elders)| elders.contains(&elder)).map(|(pid, _)| pid));
        next += 1;
    }
    family.split_off(1)
}

/// The process, and those that it may belong to.
pub fn lineage(of: Pid) -> Vec<Pid> {
    let ancestors: Vec<_> = iter::successors(find(of), |found| find(found.parent?)).collect();
    let by_parents = ancestors.iter().map(|found| found.process.pid);
    by_parents.chain(ancestors.iter().flat_map(ListedProcess::elders)).collect()
}

/// The processes that were started with a variable whose `NAME=value` begins so.
pub fn marked(start: &str) -> Vec<Pid> {
    let has_it = |found: &ListedProcess| {
        found.environment.iter().any(|entry| entry.as_encoded_bytes().starts_with(start.as_bytes()))
    };
    all().into_iter().filter(has_it).map(|found| found.process.pid).collect()
}

/// The processes of a program, as far as this user may see them.
pub fn processes(program: &str) -> Vec<Process> {
    all().into_iter().filter(|found| found.name == program).map(|found| found.process).collect()
}

pub fn is_running(pid: Pid) -> bool {
    find(pid).is_some()
}

//! Follows processes through `/proc`, where a keeper is a subreaper and so loses none.

use std::{fs, iter};

use rustix::process::Pid;

use super::Process;

fn parent(of: Pid) -> Option<Pid> {
    let stat = fs::read(format!("/proc/{of}/stat")).ok()?;
    super::pid(String::from_utf8_lossy(&stat).rsplit_once(')')?.1.split_whitespace().nth(1)?.parse().ok()?)
}

/// Its command line, with the program first.
pub fn arguments(of: Pid) -> Vec<String> {
    let line = fs::read(format!("/proc/{of}/cmdline")).unwrap_or_default();
    String::from_utf8_lossy(&line).split_terminator('\0').map(String::from).collect()
}

pub fn children(of: Pid) -> Vec<Pid> {
    if !fs::exists("/proc/thread-self/children").unwrap_or(false) {
        return all().filter(|pid| parent(*pid) == Some(of)).collect();
    }
    let threads = fs::read_dir(format!("/proc/{of}/task")).into_iter().flatten().flatten();
    let lists: String = threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok()).collect();
    lists.split_whitespace().filter_map(|pid| super::pid(pid.parse().ok()?)).collect()
}

/// The children of a process, theirs, and so on. A keeper that adopts orphans has no other family.
pub fn family(of: Pid) -> Vec<Pid> {
    let mut found = children(of);
    let mut next = 0;
    while let Some(parent) = found.get(next) {
        found.extend(children(*parent));
        next += 1;
    }
    found
}

/// The process, and those that it may belong to.
pub fn lineage(of: Pid) -> Vec<Pid> {
    iter::successors(Some(of), |pid| parent(*pid)).collect()
}

/// The processes that were started with a variable whose `NAME=value` begins so.
pub fn marked(start: &str) -> Vec<Pid> {
    let has_it =
        |environment: Vec<u8>| environment.split(|byte| *byte == 0).any(|entry| entry.starts_with(start.as_bytes()));
    all().filter(|pid| fs::read(format!("/proc/{pid}/environ")).is_ok_and(has_it)).collect()
}

/// The processes of a program, as far as this user may see them.
pub fn processes(program: &str) -> Vec<Process> {
    let read = |pid: Pid| {
        let name = fs::read_to_string(format!("/proc/{pid}/comm")).ok()?;
        if name.trim_end() != program {
            return None;
        }
        Some(Process { pid, dir: fs::read_link(format!("/proc/{pid}/cwd")).ok()?, args: arguments(pid) })
    };
    all().filter_map(read).collect()
}

/// One that has exited is not, even before its parent has noticed.
pub fn is_running(pid: Pid) -> bool {
    fs::read_link(format!("/proc/{pid}/exe")).is_ok()
}

fn all() -> impl Iterator<Item = Pid> {
    fs::read_dir("/proc")
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|entry| super::pid(entry.file_name().to_str()?.parse().ok()?))
}

//! Everything that differs between operating systems. Only Linux is tested: macOS has no subreaper and no `/proc`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

pub use imp::*;
use rustix::process::{Pid, Resource, Signal};

pub type Environment = Vec<(OsString, OsString)>;

pub struct Process {
    pub pid: Pid,
    pub dir: PathBuf,
    pub args: Vec<String>,
}

/// Sends a signal to processes that may already be gone.
pub fn signal(pids: impl IntoIterator<Item = Pid>, signal: Signal) {
    for pid in pids {
        let _ = rustix::process::kill_process(pid, signal);
    }
}

pub fn pid(raw: u32) -> Option<Pid> {
    Pid::from_raw(raw.try_into().ok()?)
}

/// The children of a process, theirs, and so on.
pub fn descendants(of: Pid) -> Vec<Pid> {
    let mut found = children(of);
    let mut next = 0;
    while let Some(parent) = found.get(next) {
        found.extend(children(*parent));
        next += 1;
    }
    found
}

/// Whether the disk that holds a path, or would, has next to no space or no inode left.
pub fn is_disk_full(path: &Path) -> bool {
    const NEXT_TO_NONE: u64 = 256 << 10;
    path.ancestors().find_map(|place| rustix::fs::statvfs(place).ok()).is_some_and(|disk| {
        disk.f_bavail.saturating_mul(disk.f_frsize) < NEXT_TO_NONE || (disk.f_files > 0 && disk.f_favail == 0)
    })
}

/// Each turn takes several files, and macOS starts with a soft limit of 256.
pub fn raise_file_limit() -> std::io::Result<()> {
    /// The most that macOS allows, whatever its hard limit says.
    const WANTED: u64 = 10_240;
    let mut limit = rustix::process::getrlimit(Resource::Nofile);
    if limit.current.is_some_and(|current| current < WANTED) {
        limit.current = Some(limit.maximum.map_or(WANTED, |maximum| maximum.min(WANTED)));
        rustix::process::setrlimit(Resource::Nofile, limit)?;
    }
    Ok(())
}

/// The path of this program, for others to start it by.
pub fn program() -> PathBuf {
    std::env::current_exe().unwrap_or_else(|_| "bgsup".into())
}

#[cfg(target_os = "linux")]
mod imp {
    use std::fs;
    use std::os::fd::{AsFd, AsRawFd};
    use std::path::PathBuf;

    use rustix::process::Pid;

    use super::Process;

    /// This very program, even after an upgrade has replaced its file.
    pub fn itself() -> PathBuf {
        "/proc/self/exe".into()
    }

    /// Started as [`itself`], a process would be listed as `exe`.
    pub fn take_name() {
        let _ = rustix::thread::set_name(c"bgsup");
    }

    /// From now on, descendants whose parent dies become children of this process.
    pub fn adopt_orphans() {
        let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
    }

    /// Lets a flooding agent write further ahead, so that each read takes more.
    pub fn widen(pipe: impl AsFd, bytes: usize) {
        let _ = rustix::pipe::fcntl_setpipe_size(pipe, bytes);
    }

    pub fn parent(of: Pid) -> Option<Pid> {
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
        let lists: String =
            threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok()).collect();
        lists.split_whitespace().filter_map(|pid| super::pid(pid.parse().ok()?)).collect()
    }

    /// The processes that were started with a variable whose `NAME=value` begins so.
    pub fn marked(start: &str) -> Vec<Pid> {
        let has_it = |environment: Vec<u8>| {
            environment.split(|byte| *byte == 0).any(|entry| entry.starts_with(start.as_bytes()))
        };
        all().filter(|pid| fs::read(format!("/proc/{pid}/environ")).is_ok_and(has_it)).collect()
    }

    /// The processes of a program, as far as this user may see them.
    pub fn processes(program: &str) -> Option<Vec<Process>> {
        let read = |pid: Pid| {
            fs::read_to_string(format!("/proc/{pid}/comm")).ok().filter(|name| name.trim_end() == program)?;
            Some(Process { pid, dir: fs::read_link(format!("/proc/{pid}/cwd")).ok()?, args: arguments(pid) })
        };
        Some(all().filter_map(read).collect())
    }

    /// One that has exited is not, even before its parent has noticed.
    pub fn is_running(pid: Pid) -> bool {
        fs::read_link(format!("/proc/{pid}/exe")).is_ok()
    }

    /// Where an open folder is now.
    pub fn path_of(folder: &fs::File) -> Option<PathBuf> {
        fs::read_link(format!("/proc/self/fd/{}", folder.as_raw_fd())).ok()
    }

    fn all() -> impl Iterator<Item = Pid> {
        fs::read_dir("/proc")
            .into_iter()
            .flatten()
            .flatten()
            .filter_map(|entry| super::pid(entry.file_name().to_str()?.parse().ok()?))
    }
}

#[cfg(not(target_os = "linux"))]
mod imp {
    use std::os::fd::AsFd;
    use std::path::PathBuf;

    use rustix::process::Pid;

    pub fn itself() -> PathBuf {
        super::program()
    }

    pub fn take_name() {}

    pub fn adopt_orphans() {}

    pub fn widen(_: impl AsFd, _: usize) {}

    pub fn parent(_: Pid) -> Option<Pid> {
        None
    }

    pub fn children(of: Pid) -> Vec<Pid> {
        let listed =
            std::process::Command::new("pgrep").args(["-P", &of.to_string()]).output().map(|output| output.stdout);
        String::from_utf8_lossy(&listed.unwrap_or_default())
            .lines()
            .filter_map(|pid| super::pid(pid.parse().ok()?))
            .collect()
    }

    pub fn arguments(_: Pid) -> Vec<String> {
        Vec::new()
    }

    pub fn marked(_: &str) -> Vec<Pid> {
        Vec::new()
    }

    pub fn processes(_: &str) -> Option<Vec<super::Process>> {
        None
    }

    pub fn is_running(pid: Pid) -> bool {
        rustix::process::test_kill_process(pid).is_ok()
    }

    pub fn path_of(_: &std::fs::File) -> Option<PathBuf> {
        None
    }
}

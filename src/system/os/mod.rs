//! Everything that differs between operating systems.

mod linux;
mod portable;

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use rustix::process::{Pid, Resource, Signal};

pub type Environment = Vec<(OsString, OsString)>;

/// The variable in which a keeper gives its command its own process id. The CLIs take it for no secret, and keep it.
pub const KEEPER: &str = "BGSUP_KEEPER";

pub struct Process {
    pub pid: Pid,
    pub dir: PathBuf,
    pub args: Vec<String>,
}

/// Whether a keeper is the parent of all that its command leaves behind. With `BGSUP_PORTABLE` set, Linux does without
/// that, as macOS has to, so that this can be tested there.
pub fn adopts_orphans() -> bool {
    static ADOPTS: LazyLock<bool> =
        LazyLock::new(|| cfg!(target_os = "linux") && std::env::var_os("BGSUP_PORTABLE").is_none());
    *ADOPTS
}

/// From now on, descendants whose parent dies become children of this process.
pub fn adopt_orphans() {
    #[cfg(target_os = "linux")]
    if adopts_orphans() {
        let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
    }
}

/// Declares functions that `linux` and `portable` both have.
macro_rules! in_either_way {
    ($(fn $name:ident($argument:ident: $type:ty) -> $result:ty;)*) => {$(
        pub fn $name($argument: $type) -> $result {
            if adopts_orphans() { linux::$name($argument) } else { portable::$name($argument) }
        }
    )*};
}

in_either_way! {
    fn arguments(of: Pid) -> Vec<String>;
    fn children(of: Pid) -> Vec<Pid>;
    fn family(of: Pid) -> Vec<Pid>;
    fn lineage(of: Pid) -> Vec<Pid>;
    fn marked(start: &str) -> Vec<Pid>;
    fn processes(program: &str) -> Vec<Process>;
    fn is_running(pid: Pid) -> bool;
}

/// Sends a signal to processes that may already be gone.
pub fn signal(pids: impl IntoIterator<Item = Pid>, signal: Signal) {
    for pid in pids {
        let _ = rustix::process::kill_process(pid, signal);
    }
}

/// It fails only for a child that has exited, or is lower already.
pub fn lower_priority(child: &std::process::Child) {
    const NICENESS: i32 = 10;
    let _ = rustix::process::setpriority_process(Some(Pid::from_child(child)), NICENESS);
}

pub fn pid(raw: u32) -> Option<Pid> {
    Pid::from_raw(raw.try_into().ok()?)
}

/// Whether the disk that holds a path, or would, has next to no space or no inode left.
pub fn is_disk_full(path: &Path) -> bool {
    const NEXT_TO_NONE: u64 = 256 << 10;
    path.ancestors().find_map(|place| rustix::fs::statvfs(place).ok()).is_some_and(|disk| {
        disk.f_bavail.saturating_mul(disk.f_frsize) < NEXT_TO_NONE || (disk.f_files > 0 && disk.f_favail == 0)
    })
}

/// Gives a file the present time, and makes it if need be. Unlike replacing its content, that never waits for the disk.
pub fn touch(path: &Path) -> std::io::Result<()> {
    File::options().create(true).append(true).open(path)?.set_modified(std::time::SystemTime::now())
}

/// A file's size and time, which stand for this version of it. `None` if it is not there.
pub fn stamp(path: &Path) -> Option<String> {
    let found = path.symlink_metadata().ok()?;
    Some(format!("{}-{}.{}", found.len(), found.mtime(), found.mtime_nsec()))
}

/// A path with all its links followed, whether or not it exists.
pub fn resolve(path: &Path) -> PathBuf {
    soft_canonicalize::soft_canonicalize(path).unwrap_or_else(|_| path.into())
}

pub fn variable<'a>(environment: &'a Environment, name: &str) -> Option<&'a OsStr> {
    environment.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_os_str())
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

/// This very program. On Linux it is found even after an upgrade has replaced its file.
pub fn itself() -> PathBuf {
    if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { program() }
}

/// Started as [`itself`], a process would be listed as `exe`.
pub fn take_name() {
    #[cfg(target_os = "linux")]
    let _ = rustix::thread::set_name(c"bgsup");
}

/// Lets a flooding agent write further ahead, so that each read takes more.
#[cfg(target_os = "linux")]
pub fn widen(pipe: impl AsFd, bytes: usize) {
    let _ = rustix::pipe::fcntl_setpipe_size(pipe, bytes);
}

#[cfg(not(target_os = "linux"))]
pub fn widen(_: impl AsFd, _: usize) {}

/// Where an open folder is now.
#[cfg(target_os = "linux")]
pub fn path_of(folder: &File) -> Option<PathBuf> {
    std::fs::read_link(format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(folder))).ok()
}

#[cfg(target_os = "macos")]
pub fn path_of(folder: &File) -> Option<PathBuf> {
    let path = rustix::fs::getpath(folder).ok()?;
    Some(<OsString as std::os::unix::ffi::OsStringExt>::from_vec(path.into_bytes()).into())
}

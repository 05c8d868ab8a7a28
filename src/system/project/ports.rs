//! Gives each unfinished task ten ports that no other has, in any project.
//!
//! A claim is a link named after its first port, beside the projects' folders, whose target names the task.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};

use super::Project;
use crate::pure::domain::TaskId;

/// Above the ports that development servers like, and below those that systems hand out by themselves.
const FIRST: u16 = 12_000;
const BLOCKS: u16 = 2_000;
const BLOCK: u16 = 10;

impl Project {
    /// The first port of each task that has a claim.
    pub fn claimed_ports(&self) -> Vec<(TaskId, u16)> {
        let claim = |link: fs::DirEntry| {
            let task = fs::read_link(link.path()).ok()?.strip_prefix(&self.state).ok()?.to_str()?.parse().ok()?;
            Some((task, link.file_name().to_str()?.parse().ok()?))
        };
        fs::read_dir(self.ports()).into_iter().flatten().flatten().filter_map(claim).collect()
    }

    pub fn claim_ports(&self, task: TaskId) -> io::Result<u16> {
        fs::create_dir_all(self.ports())?;
        let owner = self.state.join(task.to_string());
        // Claims under another BGSUP_HOME cannot be seen, so each search starts somewhere else.
        let mut hasher = DefaultHasher::new();
        owner.hash(&mut hasher);
        let start = (hasher.finish() % u64::from(BLOCKS)) as u16;

        for port in (0..BLOCKS).map(|step| FIRST + (start + step) % BLOCKS * BLOCK) {
            let link = self.ports().join(port.to_string());
            match fs::read_link(&link) {
                Ok(other) if other.parent().is_some_and(Path::exists) => continue,
                Ok(_) => crate::system::git::locks::remove(&link)?,
                Err(_) => {}
            }
            if (port..port + BLOCK).any(is_in_use) {
                continue;
            }
            match std::os::unix::fs::symlink(&owner, &link) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                claimed => return claimed.map(|()| port),
            }
        }
        Err(io::Error::other("every block of ports is taken"))
    }

    pub fn release_ports(&self, port: u16) -> io::Result<()> {
        fs::remove_file(self.ports().join(port.to_string()))
    }

    fn ports(&self) -> PathBuf {
        self.home().state_dir.join("ports")
    }
}

fn is_in_use(port: u16) -> bool {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_err_and(|error| error.kind() == ErrorKind::AddrInUse)
}

//! The lock that lets one daemon have a project's state, and that says which host it runs on.
//!
//! On a network file system the lock holds across hosts, but the daemon's socket and SQLite's shared memory do not.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::net::UnixStream;

use anyhow::{Result, ensure};

use super::Project;

const NAME: &str = "daemon";

impl Project {
    /// `None` if another daemon has it.
    pub fn take_daemon_lock(&self) -> Result<Option<File>> {
        // Never unlinked: two daemons could then each hold a lock of their own.
        let mut lock = File::options().create(true).append(true).open(self.lock(NAME))?;
        if lock.try_lock().is_err() {
            return Ok(None);
        }
        lock.set_len(0)?;
        // A full disk is no reason to stop, and only costs another host its clear message.
        let _ = lock.write_all(this_host().as_bytes());
        Ok(Some(lock))
    }

    pub fn has_daemon_here(&self) -> bool {
        self.socket().is_ok_and(|socket| UnixStream::connect(socket).is_ok())
    }

    /// The name alone is not enough: a daemon that has gone leaves it behind, and a laptop's changes with its network.
    pub fn refuse_other_host(&self) -> Result<()> {
        let host = fs::read_to_string(self.lock(NAME)).unwrap_or_default();
        let is_held = || File::open(self.lock(NAME)).is_ok_and(|lock| lock.try_lock_shared().is_err());
        ensure!(
            host.is_empty() || host == this_host() || !is_held() || self.has_daemon_here(),
            "this project's daemon runs on the host {host}, and its state in {} is shared with that host, as on a \
             network file system. Only one host can use it at a time: work on {host}, run `bgsup daemon stop` there, \
             or set BGSUP_HOME to a folder on this host's own disk",
            self.state.display()
        );
        Ok(())
    }
}

fn this_host() -> String {
    sysinfo::System::host_name().unwrap_or_default()
}

//! Waits for a daemon's state to change, in place of asking it again and again.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use serde_json::{Value, json};

use super::{Rig, until};

impl Rig {
    /// As [`until`], for what shows in the state. It looks once for each change.
    #[track_caller]
    pub fn until<T>(&self, what: &str, mut happened: impl FnMut() -> Option<T>) -> T {
        let mut cursor = json!({"state": 0, "output": 0});
        until(what, || {
            let found = happened();
            if found.is_none() {
                cursor = self.next_change(&cursor).unwrap_or(json!({"state": 0, "output": 0}));
            }
            found
        })
    }

    /// `None` where the daemon cannot be told from another project's, has died, or has had nothing to say for a while.
    fn next_change(&self, past: &Value) -> Option<Value> {
        let sockets = std::fs::read_dir(self.home.join("projects")).ok()?.flatten();
        let [socket] = &sockets.map(|folder| folder.path().join("daemon.sock")).collect::<Vec<_>>()[..] else {
            return None;
        };
        let mut stream = UnixStream::connect(socket).ok()?;
        stream.set_read_timeout(Some(Duration::from_secs(2))).ok()?;
        writeln!(stream, "{}", json!({"wait": {"past": past, "output": false}})).ok()?;
        let after_hello = BufReader::new(stream).lines().nth(1)?.ok()?;
        after_hello.parse::<Value>().ok()?.get("Ok").cloned()
    }
}

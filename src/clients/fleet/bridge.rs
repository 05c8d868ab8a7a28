//! `bgsup bridge`: runs requests for a client on another machine, over standard input and output.
//!
//! It opens with a [`Greeting`]. Then each [`Envelope`] gets an [`Outcome`] with the same number, in any order, so one
//! slow request delays no other. An empty line now and then shows that the link is alive.

use std::io::{self, BufRead, Write};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::host::HostRequest;
use super::local::Local;
use crate::system::project::Home;
use crate::system::wire;

pub const HEARTBEAT: Duration = Duration::from_secs(5);

/// Never changes, so that any client can tell any bridge.
#[derive(Serialize, Deserialize)]
pub struct Greeting {
    pub bgsup: String,
    pub wire: u32,
}

#[derive(Serialize, Deserialize)]
pub struct Envelope {
    pub number: u64,
    pub request: HostRequest,
}

#[derive(Serialize, Deserialize)]
pub struct Outcome {
    pub number: u64,
    pub result: Result<Box<RawValue>, String>,
}

/// Returns when the link has closed. The daemons that it has started go on.
pub fn serve() -> Result<()> {
    let host = Arc::new(Local::new(Home::current()?));
    // A login script may have left a line open.
    say("");
    say(&serde_json::to_string(&Greeting { bgsup: env!("CARGO_PKG_VERSION").into(), wire: wire::VERSION })?);
    thread::spawn(|| {
        loop {
            thread::sleep(HEARTBEAT);
            say("");
        }
    });

    for line in io::stdin().lock().lines() {
        let Envelope { number, request } = serde_json::from_str(&line?)?;
        let host = host.clone();
        thread::spawn(move || {
            let result = request.run_on(&*host).map_err(|error| format!("{error:#}"));
            say(&serde_json::to_string(&Outcome { number, result }).expect("it is JSON already"));
        });
    }
    Ok(())
}

fn say(line: &str) {
    if writeln!(io::stdout().lock(), "{line}").is_err() {
        std::process::exit(0);
    }
}

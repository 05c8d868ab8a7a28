//! The client's end, which starts the daemon if there is none.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use serde::de::DeserializeOwned;

use super::{Cursor, Done, Hello, Listing, Request, VERSION};
use crate::domain::{Command, Holder, TaskId};
use crate::os;
use crate::project::Project;
use crate::view::TaskView;

pub struct Client {
    stream: BufReader<UnixStream>,
    pub hello: Hello,
    /// What this connection's claims are held by.
    pub session: Option<Holder>,
}

#[derive(Clone, Debug)]
pub enum Role {
    /// Only looks.
    Reader,
    /// Gives the daemon its environment to start turns with.
    Operator,
    /// A turn's MCP server, with that turn's token.
    Turn(String),
    Outside(String),
}

impl Client {
    /// The running daemon, if there is one.
    pub fn existing(project: &Project) -> Result<Option<Client>> {
        let Ok(stream) = UnixStream::connect(project.socket()?) else { return Ok(None) };
        let (mut stream, mut line) = (BufReader::new(stream), String::new());
        // A daemon that is on its way out closes without a word.
        let hello = stream.read_line(&mut line).ok().and_then(|_| serde_json::from_str(&line).ok());
        Ok(hello.map(|hello| Client { stream, hello, session: None }))
    }

    pub fn connect(project: &Project, role: &Role) -> Result<Client> {
        let deadline = Instant::now() + Duration::from_secs(30);
        while Instant::now() < deadline {
            let Some(mut client) = Client::existing(project)? else {
                start_daemon(project)?;
                continue;
            };
            let Hello { bgsup, wire, busy, .. } = client.hello.clone();
            if (is_older(&bgsup) || wire < VERSION) && !busy {
                client.stop()?;
            } else if wire != VERSION {
                bail!(
                    "the running daemon is bgsup {bgsup}, which this version cannot talk to; let its tasks finish, or run `bgsup daemon stop` to interrupt them"
                );
            } else if let Some(session) = client.exchange(&role.introduction(project))? {
                client.session = Some(session.map_err(|refusal| anyhow!(refusal))?);
                return Ok(client);
            }
        }
        bail!("the daemon does not answer; see {}", project.log().display())
    }

    /// `None` if the daemon has gone.
    fn exchange<T: DeserializeOwned>(&mut self, request: &Request) -> Result<Option<Result<T, String>>> {
        let (request, mut reply) = (serde_json::to_string(request)? + "\n", String::new());
        let _ = self.stream.get_mut().write_all(request.as_bytes()).and_then(|()| self.stream.read_line(&mut reply));
        reply
            .ends_with('\n')
            .then(|| serde_json::from_str(&reply).context("the daemon's reply cannot be read; run `bgsup daemon stop`"))
            .transpose()
    }

    pub fn call<T: DeserializeOwned>(&mut self, request: &Request) -> Result<T> {
        self.exchange(request)?.ok_or(Gone)?.map_err(|refusal| anyhow!(refusal))
    }

    pub fn execute(&mut self, command: Command) -> Result<Done> {
        self.call(&Request::Do(command))
    }

    /// Waits until these tasks, or all, are as `ready` wants them.
    pub fn until(
        &mut self,
        tasks: Option<Vec<TaskId>>,
        mut ready: impl FnMut(&Listing<TaskView>) -> bool,
    ) -> Result<Vec<TaskView>> {
        loop {
            let listing = self.call(&Request::Tasks(tasks.clone()))?;
            if ready(&listing) {
                return Ok(listing.items);
            }
            self.call::<Cursor>(&Request::Wait { past: listing.cursor, output: false })?;
        }
    }

    /// Returns when the daemon has exited.
    pub fn stop(mut self) -> Result<()> {
        self.exchange::<()>(&Request::Stop)?.transpose().map_err(|refusal| anyhow!(refusal))?;
        let _ = self.stream.read_to_end(&mut Vec::new());
        Ok(())
    }

    /// Whether an error means that the connection is lost, not that the request was refused.
    pub fn is_gone(error: &anyhow::Error) -> bool {
        error.is::<Gone>()
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the daemon went away before it answered; look at `bgsup ls` and `bgsup inbox` before you try again")]
struct Gone;

impl Role {
    fn introduction(&self, project: &Project) -> Request {
        let inherited = std::env::var("BGSUP_TOKEN").ok();
        Request::Introduce {
            token: if let Role::Turn(token) = self { Some(token.clone()) } else { inherited },
            environment: matches!(self, Role::Operator).then(|| std::env::vars_os().collect()),
            location: project.location(),
            outside: if let Role::Outside(agent) = self { Some(agent.clone()) } else { None },
        }
    }
}

fn is_older(version: &str) -> bool {
    let numbers = |version: &str| version.split(['.', '-']).map_while(|part| part.parse().ok()).collect::<Vec<u32>>();
    numbers(version) < numbers(env!("CARGO_PKG_VERSION"))
}

/// Returns when a daemon is listening, or another has the lock and soon will be.
fn start_daemon(project: &Project) -> Result<()> {
    project.make_state_dir()?;
    let mut daemon = std::process::Command::new(os::itself());
    daemon
        .arg0("bgsup")
        .args(["daemon", "serve", &serde_json::to_string(project)?])
        .current_dir("/")
        .env_remove("BGSUP_TOKEN");
    let mut daemon = daemon
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .context("cannot start the daemon")?;
    let mut word = String::new();
    daemon.stdout.take().context("the daemon has no output")?.read_to_string(&mut word)?;
    std::thread::spawn(move || daemon.wait());
    match word.trim() {
        "ready" => {}
        "" => std::thread::sleep(Duration::from_millis(10)),
        failure => bail!("{failure}"),
    }
    Ok(())
}

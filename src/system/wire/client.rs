//! The client's end, which starts the daemon if there is none.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Caller, Cursor, HAND_OVER, Handover, Hello, KnownTasks, Listing, STOP, Update, VERSION};
use crate::pure::domain::{Holder, TaskId};
use crate::pure::view::{TaskView, hints};
use crate::system::os;
use crate::system::project::Project;

pub struct Client {
    transport: Box<dyn Transport>,
    /// What this connection's claims are held by.
    pub session: Option<Holder>,
    /// The project's name, if the human is in another one, where its hints need that.
    pub foreign_name: Option<String>,
    known_tasks: KnownTasks,
}

/// A way to one daemon.
pub trait Transport: Send {
    /// Sends a line, and gives the one that answers it. `None` if the way has closed.
    fn exchange(&mut self, request: &str) -> Option<String>;

    /// What to say when it has.
    fn loss(&self) -> String {
        "the daemon went away".into()
    }
}

/// A connection to a daemon on this machine, of any version.
pub struct Socket {
    stream: BufReader<UnixStream>,
    pub hello: Hello,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Role {
    /// Only looks.
    Reader,
    /// Gives the daemon its environment to start turns with.
    Operator,
    /// Speaks for an agent on another machine, which may only look.
    Agent,
    /// A turn's MCP server, with that turn's token.
    Turn(String),
    Outside(String),
}

impl Socket {
    /// The running daemon, if there is one.
    pub fn existing(project: &Project) -> Result<Option<Socket>> {
        let Ok(stream) = UnixStream::connect(project.socket()?) else {
            project.refuse_other_host()?;
            return Ok(None);
        };
        let mut stream = BufReader::new(stream);
        let mut line = String::new();
        // A daemon that is on its way out closes without a word.
        let hello = stream.read_line(&mut line).ok().and_then(|_| serde_json::from_str(&line).ok());
        Ok(hello.map(|hello| Socket { stream, hello }))
    }

    /// Another handle on the same connection.
    pub fn try_clone(&self) -> Result<Socket> {
        Ok(Socket { stream: BufReader::new(self.stream.get_ref().try_clone()?), hello: self.hello.clone() })
    }

    /// Ends the connection, and so any wait on it.
    pub fn close(&self) {
        // It fails only if it has ended already.
        let _ = self.stream.get_ref().shutdown(Shutdown::Both);
    }

    /// Returns when the daemon has exited.
    pub fn stop(mut self) -> Result<()> {
        if let Some(reply) = self.exchange(STOP) {
            read_reply::<()>(&reply)?.map_err(anyhow::Error::msg)?;
        }
        // A reset connection means that it has exited, too.
        let _ = self.stream.read_to_end(&mut Vec::new());
        Ok(())
    }

    /// Puts a daemon of this version in the place of any that runs.
    pub fn replace(project: &Project) -> Result<()> {
        // Meanwhile no other client can start one, which would run the tasks in that client's environment.
        let _sole_starter = starter_lock(project)?;
        let mut handover = Handover::default();
        if let Some(mut old) = Socket::existing(project)? {
            if let Some(reply) = old.exchange(HAND_OVER) {
                handover = read_reply(&reply)?.unwrap_or_default();
            }
            old.stop()?;
        }
        start_daemon(project, &handover)
    }

    /// A daemon of this version, which is started if need be and knows who is calling.
    pub fn connect(project: &Project, role: &Role) -> Result<(Socket, Holder)> {
        let deadline = Instant::now() + Duration::from_secs(30);
        while Instant::now() < deadline {
            let Some(socket) = Socket::existing(project)? else {
                // It would end with the agent's turn, and take its own turns along.
                let is_agent = matches!(role, Role::Agent | Role::Turn(_)) || project.home().is_in_a_turn();
                ensure!(!is_agent, "no daemon is running for {}, and an agent cannot start one", project.name());
                let _sole_starter = starter_lock(project)?;
                start_daemon(project, &Handover::default())?;
                continue;
            };
            let Hello { bgsup, wire, busy, .. } = socket.hello.clone();
            let is_outdated = is_older(&bgsup) || wire < VERSION;
            if is_outdated && !busy {
                socket.stop()?;
                continue;
            }
            ensure!(
                wire == VERSION,
                "the running daemon is bgsup {bgsup}, which this version cannot talk to; `bgsup daemon restart` replaces it, and its turns go on"
            );
            match Client::over(socket.try_clone()?).introduce(role.caller(project)) {
                Err(error) if Client::is_gone(&error) => {}
                session => return Ok((socket, session?)),
            }
        }
        bail!(
            "the daemon does not answer; see {}. If that is on a network file system, the daemon may run on another host",
            project.log().display()
        )
    }
}

impl Transport for Socket {
    fn exchange(&mut self, request: &str) -> Option<String> {
        let mut reply = String::new();
        self.stream.get_mut().write_all(format!("{request}\n").as_bytes()).ok()?;
        self.stream.read_line(&mut reply).ok()?;
        reply.ends_with('\n').then_some(reply)
    }
}

/// The inner error is the daemon's refusal.
fn read_reply<T: DeserializeOwned>(line: &str) -> Result<Result<T, String>> {
    serde_json::from_str(line).context("the daemon's reply cannot be read; run `bgsup daemon stop`")
}

impl Client {
    pub fn over(transport: impl Transport + 'static) -> Client {
        Client { transport: Box::new(transport), session: None, foreign_name: None, known_tasks: KnownTasks::default() }
    }

    pub fn connect(project: &Project, role: &Role) -> Result<Client> {
        let (socket, session) = Socket::connect(project, role)?;
        Ok(Client { session: Some(session), ..Client::over(socket) })
    }

    pub(super) fn call<T: DeserializeOwned>(&mut self, request: &impl serde::Serialize) -> Result<T> {
        let reply = self.transport.exchange(&serde_json::to_string(request)?);
        let reply = read_reply(&reply.ok_or_else(|| Gone(self.transport.loss()))?)?;
        reply.map_err(|refusal| anyhow!(self.hint(&refusal)))
    }

    /// Waits for a change in the state, or in any task's output.
    pub fn watch(&mut self, past: Cursor) -> Result<Update> {
        let abridged = self.watch_abridged(past)?;
        self.known_tasks.complete(abridged)
    }

    /// The daemon's words, with any command in them as the human has to type it.
    pub fn hint(&self, words: &str) -> String {
        match &self.foreign_name {
            Some(name) => hints::qualify(words, name),
            None => words.into(),
        }
    }

    fn listing(&mut self, ids: Option<Vec<TaskId>>) -> Result<Listing<TaskView>> {
        let mut listing = self.tasks(ids)?;
        for task in &mut listing.items {
            task.status = self.hint(&task.status);
        }
        Ok(listing)
    }

    pub fn task_view(&mut self, task: TaskId) -> Result<TaskView> {
        Ok(self.listing(Some(vec![task]))?.items.remove(0))
    }

    /// Waits until these tasks, or all, are as `ready` wants them.
    pub fn until(
        &mut self,
        tasks: Option<Vec<TaskId>>,
        mut ready: impl FnMut(&Listing<TaskView>) -> bool,
    ) -> Result<Vec<TaskView>> {
        loop {
            let listing = self.listing(tasks.clone())?;
            if ready(&listing) {
                return Ok(listing.items);
            }
            self.wait(listing.cursor, false)?;
        }
    }

    /// Whether an error means that the connection is lost, not that the request was refused.
    pub fn is_gone(error: &anyhow::Error) -> bool {
        error.is::<Gone>()
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{0} before it answered; look at `bgsup ls` and `bgsup inbox` before you try again")]
struct Gone(String);

impl Role {
    fn caller(&self, project: &Project) -> Caller {
        let inherited = std::env::var("BGSUP_TOKEN").ok();
        Caller {
            is_agent: matches!(self, Role::Agent),
            token: if let Role::Turn(token) = self { Some(token.clone()) } else { inherited },
            environment: matches!(self, Role::Operator).then(|| std::env::vars_os().collect()),
            location: project.location(),
            outside: if let Role::Outside(agent) = self { Some(agent.clone()) } else { None },
        }
    }
}

fn is_older(version: &str) -> bool {
    let read = |version: &str| semver::Version::parse(version).ok();
    read(version) < read(env!("CARGO_PKG_VERSION"))
}

fn starter_lock(project: &Project) -> Result<File> {
    project.make_state_dir()?;
    let lock = File::create(project.lock("starter"))?;
    lock.lock()?;
    Ok(lock)
}

/// Returns when a daemon is listening, or another has the lock and soon will be.
fn start_daemon(project: &Project, handover: &Handover) -> Result<()> {
    let mut daemon = std::process::Command::new(os::itself())
        .arg0("bgsup")
        .args(["daemon", "serve", &serde_json::to_string(project)?])
        .current_dir("/")
        .env_remove("BGSUP_TOKEN")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .context("cannot start the daemon")?;

    let handover = serde_json::to_vec(handover)?;
    // A daemon that cannot start reads nothing, and says why.
    let _ = daemon.stdin.take().context("the daemon has no input")?.write_all(&handover);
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

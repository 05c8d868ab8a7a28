//! The host that is this machine.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::io::{ErrorKind, Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::process::Command as Program;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result, ensure};
use jiff::ZonedDateTime;
use notify::{RecommendedWatcher, RecursiveMode, Watcher};

use super::host::Host;
use super::registry::{self, Entry};
use crate::clients::submit::{Author, Choices, Draft, Remembered, Submitter, Vocabulary, attach};
use crate::pure::domain::{self, Actor, AskId, Command, Observation, TaskId};
use crate::pure::view::{Board, Conditions, Ledger, TaskView, Viewer};
use crate::system::config::{self, Options, Source};
use crate::system::forge::IssueHeading;
use crate::system::project::{Home, Project};
use crate::system::store::Journal;
use crate::system::wire::{Bytes, Role, Socket, Transport};

pub struct Local {
    home: Home,
    watcher: Mutex<Option<RecommendedWatcher>>,
    changes: Arc<Changes>,
    /// Those that a bridge holds for its client.
    connections: Mutex<HashMap<u64, Socket>>,
    connections_made: AtomicU64,
}

#[derive(Default)]
struct Changes {
    count: Mutex<u64>,
    has_grown: Condvar,
}

/// Nothing that is guarded this way can be left half changed.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Local {
    pub fn new(home: Home) -> Local {
        Local {
            home,
            watcher: Mutex::default(),
            changes: Arc::default(),
            connections: Mutex::default(),
            connections_made: AtomicU64::new(0),
        }
    }

    fn start_watching(&self) -> Result<()> {
        let mut place = lock(&self.watcher);
        if place.is_some() {
            return Ok(());
        }
        let changes = self.changes.clone();
        let mut watcher = notify::recommended_watcher(move |event: notify::Result<notify::Event>| {
            if !event.is_ok_and(|event| event.kind.is_access()) {
                *lock(&changes.count) += 1;
                changes.has_grown.notify_all();
            }
        })?;
        watcher.watch(&self.home.make_news_dir()?, RecursiveMode::NonRecursive)?;
        *lock(&self.changes.count) += 1;
        *place = Some(watcher);
        Ok(())
    }
}

impl Host for Local {
    fn projects(&self) -> Result<Vec<Entry>> {
        Ok(registry::list(&self.home))
    }

    fn await_news(&self, seen: u64) -> Result<u64> {
        self.start_watching().context("cannot watch for new projects")?;
        let count = self.changes.has_grown.wait_while(lock(&self.changes.count), |count| *count == seen);
        Ok(*count.unwrap_or_else(PoisonError::into_inner))
    }

    fn forget(&self, entry: Entry) -> Result<()> {
        registry::forget(&entry)
    }

    fn connect(&self, project: Project, role: Role) -> Result<u64> {
        let (socket, _) = Socket::connect(&project, &role)?;
        let number = self.connections_made.fetch_add(1, Ordering::Relaxed);
        lock(&self.connections).insert(number, socket);
        Ok(number)
    }

    fn exchange(&self, connection: u64, request: String) -> Result<Option<String>> {
        let socket = lock(&self.connections).get(&connection).map(Socket::try_clone).transpose()?;
        Ok(socket.and_then(|mut socket| socket.exchange(&request)))
    }

    fn close(&self, connection: u64) -> Result<()> {
        if let Some(socket) = lock(&self.connections).remove(&connection) {
            socket.close();
        }
        Ok(())
    }

    fn stored_board(&self, project: Project) -> Result<Board> {
        view_stored(&project, |viewer| viewer.board())
    }

    fn stored_tasks(&self, project: Project) -> Result<Vec<TaskView>> {
        view_stored(&project, |viewer| viewer.task_views(viewer.state.tasks(), &viewer.waits()))
    }

    fn stored_ledger(&self, project: Project) -> Result<Ledger> {
        view_stored(&project, |viewer| viewer.ledger())
    }

    fn stored_prompt(&self, project: Project, task: TaskId) -> Result<String> {
        let state = Journal::state(&project.journal())?;
        Ok(state.find_task(task).map_err(anyhow::Error::msg)?.spec.prompt.clone())
    }

    fn transcript(&self, project: Project, task: TaskId, offset: u64, length: u64) -> Result<Bytes> {
        let mut file = match File::open(project.transcript(task)) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Bytes::new(&[])),
            file => file?,
        };
        let mut bytes = Vec::new();
        file.seek(SeekFrom::Start(offset))?;
        file.take(length).read_to_end(&mut bytes)?;
        Ok(Bytes::new(&bytes))
    }

    fn transcript_length(&self, project: Project, task: TaskId) -> Result<u64> {
        Ok(fs::metadata(project.transcript(task))?.len())
    }

    fn note_shown(&self, project: Project, asks: BTreeMap<TaskId, Vec<AskId>>) -> Result<()> {
        fs::create_dir_all(project.shown_asks())?;
        for (task, asks) in asks {
            if self.shown_asks(project.clone(), task)? != asks {
                fs::write(project.shown_asks().join(task.to_string()), serde_json::to_vec(&asks)?)?;
            }
        }
        Ok(())
    }

    fn shown_asks(&self, project: Project, task: TaskId) -> Result<Vec<AskId>> {
        let noted = fs::read(project.shown_asks().join(task.to_string())).unwrap_or_default();
        Ok(serde_json::from_slice(&noted).unwrap_or_default())
    }

    fn untrusted(&self, project: Project) -> Result<Option<Source>> {
        Ok(config::untrusted(&project))
    }

    fn trust(&self, project: Project, source: Source) -> Result<()> {
        config::trust(&project, source)
    }

    fn test_commands(&self, project: Project) -> Result<Vec<String>> {
        Ok(config::test_commands(&project))
    }

    fn keep_checks(&self, project: Project, checks: Vec<String>) -> Result<()> {
        config::keep_checks(&project, &checks)
    }

    fn choices(&self, project: Project, dir: PathBuf) -> Result<Choices> {
        Ok(Submitter::open(&project, &dir)?.choices())
    }

    fn remember(&self, project: Project, form: Remembered) -> Result<()> {
        Ok(fs::write(project.last_form(), serde_json::to_vec(&form)?)?)
    }

    fn vocabulary(&self, project: Project, dirs: Vec<PathBuf>) -> Result<Vocabulary> {
        Ok(Vocabulary::of(&project, dirs.iter().find(|dir| dir.is_dir()).unwrap_or(&project.root)))
    }

    /// A broken config must not stand in the way, so it leaves the judging to the daemon.
    fn check_agent(&self, project: Project, name: String) -> Result<()> {
        if let Ok(submitter) = Submitter::open(&project, &project.root) {
            submitter.agent(&name)?;
        }
        Ok(())
    }

    fn attach(&self, project: Project, name: String, content: Bytes) -> Result<PathBuf> {
        attach::keep(&project, &name, &content.decode()?)
    }

    fn draft(&self, project: Project, dir: PathBuf, prompt: String, options: Box<Options>) -> Result<Draft> {
        ensure!(dir.is_dir(), "the folder {} is gone", dir.display());
        let submitter = Submitter::open(&project, &dir)?;
        let mut draft = submitter.tasks(prompt, Author::Human, *options)?;
        draft.caveats.extend(draft.specs.first().map(|spec| submitter.caveats(spec)).unwrap_or_default());
        Ok(draft)
    }

    fn open_issues(&self, project: Project, dir: PathBuf) -> Result<Vec<IssueHeading>> {
        Submitter::open(&project, &dir)?.open_issues()
    }

    fn read_file(&self, path: PathBuf) -> Result<Bytes> {
        Ok(Bytes::new(&fs::read(&path).with_context(|| format!("{} is not there to be edited", path.display()))?))
    }

    fn write_file(&self, path: PathBuf, content: Bytes) -> Result<()> {
        fs::write(&path, content.decode()?).with_context(|| format!("cannot write {}", path.display()))
    }

    fn coloured_diff(&self, git_dir: PathBuf, from: String, to: String) -> Result<Bytes> {
        let mut git = Program::new("git");
        let output = git.arg("--git-dir").arg(git_dir).args(["diff", "--color=always", &from, &to, "--"]).output()?;
        ensure!(output.status.success(), "git diff: {}", String::from_utf8_lossy(&output.stderr));
        Ok(Bytes::new(&output.stdout))
    }
}

fn view_stored<T>(project: &Project, read: impl FnOnce(&Viewer) -> T) -> Result<T> {
    let mut state = Journal::state(&project.journal())?;
    let now = ZonedDateTime::now();
    // With no daemon, no turn is running, whatever the journal last said.
    let restart = Command::Observe(Observation::Restarted("The daemon is not running.".into()));
    for record in domain::decide(&state, Actor::Supervisor, restart, &now).unwrap_or_default() {
        state.apply(&record);
    }

    let conditions = Conditions { name: project.name(), ..Conditions::default() };
    Ok(read(&Viewer { state: &state, conditions: &conditions, now: &now }))
}

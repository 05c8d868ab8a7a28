//! The TUI's threads towards the daemon and the disk, so that no key waits for either.

use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, Sender, SyncSender};
use std::thread;
use std::time::Duration;

use anyhow::Result;
use walkdir::WalkDir;

use super::diff::Detail;
use super::form::{Choices, Remembered, Vocabulary};
use super::message::{Call, Message, News, Query};
use super::output::Composer;
use crate::config;
use crate::domain::{Command, TaskId};
use crate::git::Git;
use crate::project::{self, Project};
use crate::replay::Decoder;
use crate::store::transcript::Reader;
use crate::submit::{self, Author, Desk};
use crate::view::{Entry, FileChange, FileSide};
use crate::wire::{Client, Cursor, Request, Role, Update};

/// How many bytes of a transcript are read at a time, so that a change of task is never kept waiting.
const BATCH: usize = 256 << 10;

pub struct Link {
    pub project: Project,
    errands: Sender<Errand>,
    /// A task to follow from its start, or `None` when there may be more to read.
    tail: Sender<Option<TaskId>>,
    files: Sender<(TaskId, FileChange)>,
}

enum Errand {
    Call(Box<Call>),
    Query(Query),
}

/// What each thread has.
#[derive(Clone)]
struct Worker {
    project: Project,
    messages: SyncSender<Message>,
}

impl Link {
    /// Also returns the first board, so that the first frame is a whole one.
    pub fn open(project: &Project, messages: &SyncSender<Message>) -> Result<(Link, Message)> {
        let mut client = Client::connect(project, &Role::Operator)?;
        let first: Update = client.call(&Request::Watch(Cursor::default()))?;
        let worker = Worker { project: project.clone(), messages: messages.clone() };
        let link = Link {
            project: project.clone(),
            errands: worker.serve(Worker::run_errands),
            tail: worker.serve(Worker::read_transcripts),
            files: worker.serve(Worker::detail_files),
        };
        let (cursor, pokes) = (first.cursor, link.tail.clone());
        thread::spawn(move || worker.watch(client, cursor, &pokes));
        Ok((link, Message::Update(first.into())))
    }

    // The threads end only when the TUI does, so these cannot fail while it matters.

    pub fn call(&self, call: Box<Call>) {
        let _ = self.errands.send(Errand::Call(call));
    }

    pub fn query(&self, query: Query) {
        let _ = self.errands.send(Errand::Query(query));
    }

    pub fn follow(&self, task: TaskId) {
        let _ = self.tail.send(Some(task));
    }

    pub fn detail(&self, task: TaskId, file: FileChange) {
        let _ = self.files.send((task, file));
    }
}

/// Each loop gives `None` when the TUI has gone.
impl Worker {
    fn serve<T: Send + 'static>(&self, work: fn(&Worker, &Receiver<T>) -> Option<()>) -> Sender<T> {
        let (worker, (sender, orders)) = (self.clone(), mpsc::channel());
        thread::spawn(move || work(&worker, &orders));
        sender
    }

    fn send(&self, message: Message) -> Option<()> {
        self.messages.send(message).ok()
    }

    fn client(&self) -> Result<Client> {
        Client::connect(&self.project, &Role::Operator)
    }

    fn watch(&self, mut client: Client, mut cursor: Cursor, pokes: &Sender<Option<TaskId>>) -> Option<()> {
        loop {
            if let Ok(update) = client.call::<Update>(&Request::Watch(cursor)) {
                cursor = update.cursor;
                self.send(Message::Update(update.into()))?;
                pokes.send(None).ok()?;
            } else {
                client = self.reconnect()?;
                cursor = Cursor::default();
            }
        }
    }

    fn reconnect(&self) -> Option<Client> {
        let mut trouble = "The daemon has gone; reconnecting".to_owned();
        loop {
            self.send(Message::Offline(trouble))?;
            thread::sleep(Duration::from_millis(300));
            // State that has been deleted is not to be made again behind the human's back.
            if !self.project.state.exists() {
                return None;
            }
            match self.client() {
                Ok(client) => return Some(client),
                Err(error) => trouble = format!("{error:#}"),
            }
        }
    }

    /// A query starts after the calls before it, and holds up none that come after.
    fn run_errands(&self, errands: &Receiver<Errand>) -> Option<()> {
        loop {
            match errands.recv().ok()? {
                Errand::Call(call) => {
                    let (draft, ask) = (call.draft().cloned(), call.ask());
                    self.send(match self.call(*call) {
                        Ok(said) => Message::Done { said, draft },
                        Err(error) => Message::Failed { why: format!("{error:#}"), draft, ask },
                    })?;
                }
                Errand::Query(query) => {
                    let worker = self.clone();
                    thread::spawn(move || {
                        worker.send(worker.query(query).unwrap_or_else(|error| Message::failed(&error)))
                    });
                }
            }
        }
    }

    /// Gives what to tell the human.
    fn call(&self, call: Call) -> Result<String> {
        match call {
            Call::Do { command, said, .. } => self.client()?.execute(command).map(|_| said),
            Call::Say { command, typed, said, .. } => {
                self.client()?.execute(submit::with_extras(&self.project, command, &typed)?).map(|_| said)
            }
            Call::Queue { prompt, mut options, remember, .. } => {
                let desk = Desk::open(&self.project)?;
                options.attachments = submit::pasted_images(&prompt);
                let mut spec = desk.task(prompt, Author::Human, *options)?;
                desk.keep_attachments(&mut spec)?;
                let caveats = desk.caveats(&spec.place).join(" ");
                let id = self.client()?.execute(Command::Queue(spec.into()))?.queued[0];
                // The task is queued, whether or not the next form starts as this one ended.
                let _ = std::fs::write(self.project.last_form(), serde_json::to_vec(&remember)?);
                self.send(Message::News(News::Queued(id)));
                Ok(format!("{id} is queued. {caveats}"))
            }
            Call::Trust(source) => {
                config::trust(&self.project, source)?;
                // The daemon reads the settings when a client comes.
                self.client()?;
                Ok("The project's settings are trusted.".into())
            }
        }
    }

    fn query(&self, query: Query) -> Result<Message> {
        Ok(Message::News(match query {
            Query::Choices => match config::untrusted(&self.project) {
                Some(source) => return Ok(Message::Untrusted(source)),
                None => News::Choices(self.choices()?),
            },
            Query::Vocabulary(task) => News::Vocabulary(self.vocabulary(task)?),
            Query::Find(words) => News::Found(words.clone(), self.client()?.call(&Request::Find(words))?),
            Query::Review(task) => {
                let review = self.client().and_then(|mut client| client.call(&Request::Review(task)));
                News::Review(task, review.map_err(|error| format!("{error:#}")))
            }
            Query::Trail(task) => {
                News::Trail(task, self.client()?.call(&Request::Trail(task))?, jiff::tz::TimeZone::system())
            }
            Query::Ledger => News::Ledger(self.client()?.call(&Request::Ledger)?),
        }))
    }

    fn choices(&self) -> Result<Choices> {
        let desk = Desk::open(&self.project)?;
        let installed = desk.settings.agents.iter().filter(|(_, agent)| desk.is_installed(agent));
        let agents: Vec<_> = installed.map(|(name, _)| name.to_string()).collect();
        let stored = std::fs::read(self.project.last_form()).unwrap_or_default();
        let last = match serde_json::from_slice::<Remembered>(&stored) {
            Ok(last) if agents.contains(&last.agent) => last,
            _ => Remembered { agent: desk.default_agent().unwrap_or_default(), ..Remembered::default() },
        };
        Ok(Choices { agents, last, project_checks: desk.settings.checks })
    }

    fn vocabulary(&self, task: Option<TaskId>) -> Result<Vocabulary> {
        let mut client = self.client()?;
        let own = client.until(Some(task.into_iter().collect()), |_| true)?.pop().map(|task| task.dir);
        let dir = own.filter(|dir| dir.is_dir()).map_or_else(project::current_dir, Ok)?;
        // A broken config is told of elsewhere, and leaves only the commands unknown.
        let agents = config::load(&self.project).unwrap_or_default().agents;
        let home = std::env::home_dir();
        let commands = agents
            .iter()
            .map(|(name, agent)| (name.to_string(), self.project.commands(name, agent, &dir, home.as_deref())));
        Ok(Vocabulary { files: files_in(&dir), commands: commands.collect(), prompts: client.call(&Request::Prompts)? })
    }

    fn read_transcripts(&self, orders: &Receiver<Option<TaskId>>) -> Option<()> {
        let (mut tail, mut has_more) = (None, false);
        loop {
            let first = if has_more { None } else { orders.recv().ok()? };
            let chosen = orders.try_iter().flatten().last().or(first);
            if let Some(task) = chosen {
                tail = Some(self.begin_tail(task));
            }
            let Some(tail) = &mut tail else { continue };
            has_more = tail.read(&self.project);
            if has_more || chosen.is_some() {
                self.send(Message::News(News::Output(tail.task, tail.composer.take_batch())))?;
            }
        }
    }

    fn begin_tail(&self, task: TaskId) -> Tail {
        let mut composer = Composer::default();
        composer.entry(match self.client().and_then(|mut client| client.call(&Request::Prompt(task))) {
            Ok(prompt) => Entry::Prompt(prompt),
            Err(error) => Entry::Notice(format!("The prompt cannot be read: {error:#}")),
        });
        Tail { task, reader: None, decoder: Decoder::default(), composer }
    }

    /// Only the file that was opened last matters. Its colours, which take longest, follow by themselves.
    fn detail_files(&self, orders: &Receiver<(TaskId, FileChange)>) -> Option<()> {
        loop {
            let first = orders.recv().ok()?;
            let (task, file) = orders.try_iter().last().unwrap_or(first);
            match self.text_of(task, file.new.as_ref()) {
                Ok(text) => {
                    let detail = Detail::new(&file, &text);
                    self.send(Message::News(News::Detail(detail.clone())))?;
                    self.send(Message::News(News::Detail(detail.coloured(&file.path))))?;
                }
                Err(error) => self.send(Message::failed(&error))?,
            }
        }
    }

    fn text_of(&self, task: TaskId, side: Option<&FileSide>) -> Result<String> {
        let Some(side) = side else { return Ok(String::new()) };
        let text: Option<String> = self.client()?.call(&Request::File(task, side.object.clone()))?;
        Ok(text.unwrap_or_default())
    }
}

/// Those that git does not ignore. Outside a repository, the first few thousand.
fn files_in(dir: &Path) -> Vec<String> {
    let listed = Git::at(dir).paths(["ls-files", "-z", "--cached", "--others", "--exclude-standard"]);
    let paths = listed.unwrap_or_else(|_| {
        let entries = WalkDir::new(dir).into_iter().flatten().take(5000).filter(|entry| entry.file_type().is_file());
        entries.filter_map(|entry| entry.path().strip_prefix(dir).ok().map(PathBuf::from)).collect()
    });
    paths.iter().filter_map(|path| path.to_str()).map(String::from).collect()
}

/// The transcript that is being followed.
struct Tail {
    task: TaskId,
    /// `None` until the task has one.
    reader: Option<Reader>,
    decoder: Decoder,
    composer: Composer,
}

impl Tail {
    /// Says whether there was anything.
    fn read(&mut self, project: &Project) -> bool {
        if self.reader.is_none() {
            self.reader = Reader::open(&project.transcript(self.task)).ok();
        }
        let Some(reader) = &mut self.reader else { return false };
        let mut bytes = 0;
        while bytes < BATCH
            && let Ok(Some(frame)) = reader.frame()
        {
            bytes += frame.bytes.len() + 1;
            self.decoder.frame(&frame).iter().for_each(|beat| self.composer.beat(beat));
        }
        bytes > 0
    }
}

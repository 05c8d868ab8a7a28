//! The daemon: one for each project, and the owner of its state, its journal and its agents' processes.
//!
//! The `engine` commits each command and then makes the `jobs` match the state. The `server` and the jobs reach it
//! through one bounded queue. Output never passes through it: a turn writes its own transcript and sends only facts.
//! The engine waits for the disk, so it has a thread of its own. All pipes and sockets are served by the main one.

mod blocking;
mod clean;
mod engine;
mod jobs;
mod keeper_handle;
mod mergeability;
mod notify;
mod pull_requests;
mod red_targets;
mod server;
mod watch;

use std::fs::{self, File, Permissions};
use std::io::Write;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use rustix::process::Signal;
use tokio::net::UnixListener;
use tracing::warn;

use crate::pure::domain::State;
use crate::system::project::Project;
use crate::system::store::{Journal, transcript};
use crate::system::{os, workspace};

/// Runs the daemon. The client that started it writes the last one's handover to standard input, and reads standard
/// output: `ready`, why not, or nothing if another won.
pub fn serve(project: Project) -> Result<()> {
    let _ = rustix::process::setsid();
    os::adopt_orphans();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let Started { lock, engine, listener } = match runtime.block_on(async { start(&project) }) {
        Ok(Some(started)) => started,
        Ok(None) => return Ok(()),
        Err(error) => return Ok(write!(std::io::stdout(), "{error:#}")?),
    };
    let _ = writeln!(std::io::stdout(), "ready");
    rustix::stdio::dup2_stdout(File::create("/dev/null")?)?;

    let result = runtime.block_on(async {
        tokio::spawn(server::accept(listener, engine.handle()));
        tokio::spawn(watch::follow_refs(engine.handle()));
        tokio::spawn(pull_requests::follow(engine.handle()));
        let runtime = tokio::runtime::Handle::current();
        tokio::task::spawn_blocking(move || runtime.block_on(engine.run())).await?
    });

    let _ = fs::remove_file(project.socket()?);
    if let Err(error) = &result {
        tracing::error!("{error:#}");
    }
    // The lock goes before the connections do, so a client that sees its own close can start the next daemon at once.
    drop(lock);
    std::process::exit(if result.is_ok() { 0 } else { 1 })
}

struct Started {
    lock: File,
    engine: engine::Engine,
    listener: UnixListener,
}

/// `None` if another daemon has the lock.
fn start(project: &Project) -> Result<Option<Started>> {
    let Some(lock) = project.take_daemon_lock()? else { return Ok(None) };

    if let Ok(log) = File::options().create(true).append(true).mode(0o600).open(project.log()) {
        rustix::stdio::dup2_stderr(log)?;
    }
    // A log that cannot be written, as on a full disk, is no reason to stop.
    let log = tracing_subscriber::fmt().with_writer(std::io::stderr).with_target(false).log_internal_errors(false);
    log.with_max_level(tracing::Level::INFO).init();

    // The engine's state is not to be trusted after a panic, but the journal is: the next command starts afresh.
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::exit(101);
    }));
    // Past a file size limit, a write should fail and not kill the daemon.
    signal_hook::flag::register(signal_hook::consts::SIGXFSZ, std::sync::Arc::default())?;
    os::raise_file_limit().unwrap_or_else(|error| warn!("cannot raise the limit on open files: {error}"));

    let (journal, state) = Journal::open(&project.journal())?;
    end_leftover_processes(project, &state);
    clear_up(project, &state).unwrap_or_else(|error| warn!("cannot clear up: {error:#}"));

    let socket = project.socket()?;
    let _ = fs::remove_file(&socket);
    let listener = UnixListener::bind(&socket).with_context(|| format!("cannot listen on {}", socket.display()))?;
    fs::set_permissions(&socket, Permissions::from_mode(0o600))?;

    let starters = engine::Starters { job: jobs::start, notice: notify::start };
    let mut engine = engine::Engine::new(project.clone(), journal, state, starters);
    engine.take_over(serde_json::from_str(&std::io::read_to_string(std::io::stdin())?).unwrap_or_default());
    Ok(Some(Started { lock, engine, listener }))
}

/// After a crash: waits for the keepers and guards to end their processes, and ends what those that died too have left.
fn end_leftover_processes(project: &Project, state: &State) {
    let deadline = Instant::now() + Duration::from_secs(3);
    let mut locks: Vec<_> = state.active().map(|task| project.lock(task.id)).collect();
    if !locks.is_empty() {
        locks.push(project.lock("git"));
    }
    let locks: Vec<_> = locks.into_iter().filter_map(|lock| File::open(lock).ok()).collect();
    for lock in &locks {
        while lock.try_lock().is_err() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(5));
        }
    }
    if locks.is_empty() {
        return;
    }

    let mark = format!("BGSUP_TOKEN={}", project.token(""));
    while let strays = os::marked(&mark)
        && !strays.is_empty()
        && Instant::now() < deadline + Duration::from_secs(1)
    {
        os::signal(strays, Signal::KILL);
    }
}

/// Removes what a daemon that was killed has left half done, short of what its jobs are to finish.
fn clear_up(project: &Project, state: &State) -> Result<()> {
    for task in state.active() {
        // A task that has not run has none.
        let _ = transcript::repair(&project.transcript(task.id));
    }

    // There may be a whole worktree among them, which nobody should have to wait for.
    let of_format_1 = fs::read_dir(&project.state)?
        .flatten()
        .filter(|entry| entry.file_name().as_encoded_bytes().starts_with(b".tmp"));
    let leftovers: Vec<_> =
        fs::read_dir(project.scratch())?.flatten().chain(of_format_1).map(|entry| entry.path()).collect();
    std::thread::spawn(move || {
        for leftover in leftovers.iter().filter(|leftover| leftover.is_dir()) {
            workspace::delete(leftover).unwrap_or_else(|error| warn!("{}: {error}", leftover.display()));
        }
    });

    let Some(repository) = project.repository() else { return Ok(()) };
    let is_moving = |task| state.find_task(task).is_ok_and(|task| task.is_past_recall());
    workspace::release_index_locks(&repository, |task| !is_moving(task))?;
    project.notes().mark_all_dead()?;
    Ok(project.notes().clear_dead(&repository)?)
}

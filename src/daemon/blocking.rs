//! Work that would hold up the thread that serves the pipes and sockets.

use std::any::Any;
use std::time::Duration;

use rustix::process::Signal;

use crate::system::workspace::TaskContext;

/// How long git or gh has for a question that no job has asked.
const TIME_LIMIT: Duration = Duration::from_secs(60);

/// Work of any type, so that what runs it is compiled once, and not for each of a hundred callers.
pub type AnyWork = Box<dyn FnOnce() -> anyhow::Result<AnyResult> + Send>;
pub type AnyResult = Box<dyn Any + Send>;

pub fn erase<T: Send + 'static>(work: impl FnOnce() -> anyhow::Result<T> + Send + 'static) -> AnyWork {
    Box::new(|| Ok(Box::new(work()?)))
}

pub fn restore<T: 'static>(result: AnyResult) -> T {
    *result.downcast().expect("it is what the work gave")
}

/// Runs it on another. An error is given in words for a client.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
) -> Result<T, String> {
    let result = tokio::task::spawn_blocking(erase(work)).await.map_err(|error| error.to_string())?;
    result.map(restore).map_err(|error| format!("{error:#}"))
}

/// The same for commands that may hang, which are then ended.
pub async fn in_time<T: Send + 'static>(
    context: TaskContext,
    work: impl FnOnce(&TaskContext) -> anyhow::Result<T> + Send + 'static,
) -> Result<T, String> {
    let supervisor = context.supervisor.clone();
    tokio::time::timeout(TIME_LIMIT, blocking(move || work(&context))).await.unwrap_or_else(|_| {
        supervisor.end(Signal::KILL);
        Err("it took too long".into())
    })
}

//! The way to the engine, and what the daemon's parts share without it.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::sync::{Notify, mpsc, oneshot, watch};

use super::Engine;
use crate::daemon::keeper_handle::Keepers;
use crate::pure::domain::TaskId;
use crate::system::wire::Activity;

pub type Call = Box<dyn FnOnce(&mut Engine) + Send>;

#[derive(Clone)]
pub struct Handle {
    calls: mpsc::Sender<Call>,
    pub keepers: Keepers,
    pub wakeups: Arc<Wakeups>,
    /// Rises with each change of state.
    pub version: watch::Sender<u64>,
    pub output: watch::Sender<Output>,
}

#[derive(Default)]
pub struct Wakeups {
    /// A branch has moved, a review has opened, or the repository is somewhere else.
    pub branches: Notify,
    /// Work has set out to land, come back or ended.
    pub pull_requests: Notify,
    pub stash: Notify,
}

#[derive(Default)]
pub struct Output {
    /// Rises with each piece of it.
    pub count: u64,
    /// What each turn is doing.
    pub activities: BTreeMap<TaskId, Activity>,
}

impl Handle {
    pub(super) fn new() -> (Handle, mpsc::Receiver<Call>) {
        let (calls, received) = mpsc::channel(64);
        let version = watch::Sender::new(1);
        let output = watch::Sender::default();
        (Handle { calls, keepers: Keepers::default(), wakeups: Arc::default(), version, output }, received)
    }

    pub async fn with<T: Send + 'static>(&self, call: impl FnOnce(&mut Engine) -> T + Send + 'static) -> T {
        let (reply, replied) = oneshot::channel();
        let call_and_reply = move |engine: &mut Engine| {
            // The caller may have stopped waiting.
            let _ = reply.send(call(engine));
        };
        self.send(call_and_reply).await;

        // The engine only goes when the process does.
        if let Ok(value) = replied.await { value } else { std::future::pending().await }
    }

    /// Returns once the call is in the queue. It is made before any that is sent later.
    pub async fn send(&self, call: impl FnOnce(&mut Engine) + Send + 'static) {
        let _ = self.calls.send(Box::new(call)).await;
    }
}

//! Keeps track of whether the work in each review would still merge into its target.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::timeout;
use tracing::warn;

use super::blocking::in_time;
use super::engine::{Engine, Handle};
use crate::pure::domain::{Land, Subject, Task, TaskId};
use crate::pure::view::Mergeability;
use crate::system::workspace::TaskContext;

/// How long a client waits for a fresh answer before it is given the last one.
const CLIENT_PATIENCE: Duration = Duration::from_secs(1);

/// So that an older answer never overwrites a newer one.
static ONE_AT_A_TIME: Mutex<()> = Mutex::const_new(());

/// Before a client is shown a review.
pub async fn freshen(engine: &Handle) {
    // Past the patience it goes on by itself.
    let _ = timeout(CLIENT_PATIENCE, tokio::spawn(refresh(engine.clone()))).await;
}

pub async fn refresh(engine: Handle) {
    let _alone = ONE_AT_A_TIME.lock().await;
    let Some(OpenReviews { tasks, context, known }) = engine.with(Engine::open_reviews).await else { return };

    match in_time(context, move |context| context.mergeabilities(&tasks, known)).await {
        Ok(mergeabilities) => {
            let take = move |engine: &mut Engine| {
                if engine.conditions.mergeabilities != mergeabilities {
                    engine.conditions.mergeabilities = mergeabilities;
                    engine.publish();
                }
            };
            engine.with(take).await;
        }
        Err(error) => warn!("cannot look at the reviews' targets: {error}"),
    }
}

struct OpenReviews {
    /// Those whose review is open and has a target.
    tasks: Vec<TaskId>,
    /// The first one's.
    context: TaskContext,
    known: BTreeMap<TaskId, Mergeability>,
}

impl Engine {
    fn open_reviews(&mut self) -> Option<OpenReviews> {
        let open = self.state.open_asks().filter(|ask| ask.subject == Subject::Review).map(|ask| ask.task);
        let is_for_local_target = |task: &Task| {
            let is_stacked = self.state.stacked_on(task).is_some();
            task.target().is_some() && !is_stacked && self.state.usual_land(task) != Land::PullRequest
        };
        let tasks: Vec<_> = open.filter(|task| is_for_local_target(self.state.task(*task))).collect();
        let context = self.context(*tasks.first()?);
        Some(OpenReviews { tasks, context, known: self.conditions.mergeabilities.clone() })
    }
}

//! Runs the `notify` command.

use std::time::Duration;

use anyhow::{Result, ensure};
use tokio::sync::Semaphore;
use tracing::warn;

use super::engine::Notice;
use super::keeper_handle::KeeperHandle;
use crate::pure::text;

const TIME_LIMIT: Duration = Duration::from_secs(30);
static AT_ONCE: Semaphore = Semaphore::const_new(4);

pub fn start(notice: Notice) {
    tokio::spawn(async move {
        run(&notice).await.unwrap_or_else(|error| warn!("notify failed: {error}"));
        notice.done().await;
    });
}

async fn run(notice: &Notice) -> Result<()> {
    let _permit = AT_ONCE.acquire().await;
    let keeper = KeeperHandle::spawn(notice.keepers(), None, &notice.brief, &notice.environment)?;
    let ending = keeper.finish(format!("{}\n", notice.payload), 4096, |_| {}, tokio::time::sleep(TIME_LIMIT)).await;
    ensure!(ending.status == Some(0), text::last_lines(&ending.output, 3));
    Ok(())
}

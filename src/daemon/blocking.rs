//! Work that would hold up the thread that serves the pipes and sockets.

/// Runs it on another. An error is given in words for a client.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
) -> Result<T, String> {
    tokio::task::spawn_blocking(work).await.map_err(|error| error.to_string())?.map_err(|error| format!("{error:#}"))
}

//! HTTP, with its limits. Each request is handed whole to the site, on a thread that may block.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::{Bytes, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::site::{Reply, Site};

const MOST_CONNECTIONS: usize = 64;
const LARGEST_HEAD: usize = 16 << 10;
const LARGEST_BODY: usize = 256 << 10;
/// For the head of a request, and again for its body.
const READING_TIME: Duration = Duration::from_secs(10);
const CONNECTION_TIME: Duration = Duration::from_secs(60);

const HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         manifest-src 'self'; form-action 'none'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
];

/// Returns only with an error.
pub fn serve(listener: std::net::TcpListener, site: Site) -> Result<()> {
    listener.set_nonblocking(true)?;
    let (site, room) = (Arc::new(site), Arc::new(Semaphore::new(MOST_CONNECTIONS)));
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let listener = TcpListener::from_std(listener)?;
        loop {
            let place = room.clone().acquire_owned().await?;
            // The caller has given up.
            let Ok((stream, _)) = listener.accept().await else { continue };
            let site = site.clone();
            let connection = http1::Builder::new()
                .timer(TokioTimer::new())
                .header_read_timeout(READING_TIME)
                .max_buf_size(LARGEST_HEAD)
                .keep_alive(false)
                .serve_connection(TokioIo::new(stream), service_fn(move |request| answer(site.clone(), request)));
            tokio::spawn(async move {
                let _ = timeout(CONNECTION_TIME, connection).await;
                drop(place);
            });
        }
    })
}

async fn answer(site: Arc<Site>, request: Request<Incoming>) -> Result<Response<Full<Bytes>>, Infallible> {
    let (head, body) = request.into_parts();
    let reply = match timeout(READING_TIME, Limited::new(body, LARGEST_BODY).collect()).await {
        Ok(Ok(body)) => {
            let answered = tokio::task::spawn_blocking(move || site.answer(&head, &body.to_bytes()));
            answered.await.unwrap_or_else(|error| Reply::refusal(StatusCode::INTERNAL_SERVER_ERROR, error))
        }
        Ok(Err(_)) => Reply::refusal(StatusCode::PAYLOAD_TOO_LARGE, "That is larger than the limit of 256 KiB."),
        Err(_) => Reply::refusal(StatusCode::REQUEST_TIMEOUT, "That took too long to arrive."),
    };

    let mut response = Response::builder().status(reply.status).header("content-type", reply.kind);
    for (name, value) in HEADERS {
        response = response.header(name, value);
    }
    Ok(response.body(reply.body.into()).expect("the headers are constants"))
}

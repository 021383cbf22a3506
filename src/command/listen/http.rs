//! Connections: each carries one request, and none can block the server or exhaust its file descriptors.

use std::{io, net::TcpListener, sync::Arc, time::Duration};

use http_body_util::{BodyExt, Full, Limited};
use hyper::{
    body::{Bytes, Incoming},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::{net::TcpStream, runtime, sync::Semaphore, task, time};

/// More connections wait their turn. With the files that are being read and written, this stays
/// under the 256 that macOS lets a process open.
const MAX_CONNECTIONS: usize = 192;
const MAX_CONCURRENT_REQUESTS: usize = 16;
/// A connection that has asked for nothing by then is closed.
const HEADER_TIMEOUT: Duration = Duration::from_secs(10);
/// Enough for the longest stimulus over a slow line.
const CONNECTION_TIMEOUT: Duration = Duration::from_secs(600);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(100);
/// In bytes: room for the longest comment with every character escaped.
const LARGEST_BODY: usize = 32 * 1024;

/// Its body is empty if it was too long or did not all arrive.
pub type Request = hyper::Request<Bytes>;
pub type Response = hyper::Response<Full<Bytes>>;
type Responder = Arc<dyn Fn(&Request) -> Response + Send + Sync>;

/// Answers requests until the process ends. `respond` may block.
pub fn serve(socket: TcpListener, respond: Responder) -> io::Result<()> {
    socket.set_nonblocking(true)?;
    let runtime =
        runtime::Builder::new_current_thread().enable_all().max_blocking_threads(MAX_CONCURRENT_REQUESTS).build()?;
    runtime.block_on(async {
        let socket = tokio::net::TcpListener::from_std(socket)?;
        let permits = Arc::new(Semaphore::new(MAX_CONNECTIONS));
        while let Ok(place) = Arc::clone(&permits).acquire_owned().await {
            // This fails if the client has gone, or while no file descriptor is free.
            let Ok((stream, _)) = socket.accept().await else {
                time::sleep(PAUSE_AFTER_FAILURE).await;
                continue;
            };
            let respond = Arc::clone(&respond);
            task::spawn(async move {
                // A listener who has closed the tab needs no response.
                let _ = time::timeout(CONNECTION_TIMEOUT, serve_connection(stream, respond)).await;
                drop(place);
            });
        }
        Ok(())
    })
}

async fn serve_connection(stream: TcpStream, respond: Responder) -> hyper::Result<()> {
    let service = service_fn(|request: hyper::Request<Incoming>| {
        let respond = Arc::clone(&respond);
        async move {
            let (head, body) = request.into_parts();
            let body = Limited::new(body, LARGEST_BODY).collect().await.map(|body| body.to_bytes());
            let request = Request::from_parts(head, body.unwrap_or_default());
            task::spawn_blocking(move || respond(&request)).await
        }
    });
    let mut options = http1::Builder::new();
    options.timer(TokioTimer::new()).header_read_timeout(HEADER_TIMEOUT).keep_alive(false);
    options.serve_connection(TokioIo::new(stream), service).await
}

//! Connections: each carries one request, and none can hold the server up or use up its files.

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
const MOST_CONNECTIONS: usize = 192;
const MOST_REQUESTS_AT_WORK: usize = 16;
/// A connection that has asked for nothing by then is closed.
const PATIENCE: Duration = Duration::from_secs(10);
/// Enough for the longest stimulus over a slow line.
const LONGEST_CONNECTION: Duration = Duration::from_secs(600);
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
        runtime::Builder::new_current_thread().enable_all().max_blocking_threads(MOST_REQUESTS_AT_WORK).build()?;
    runtime.block_on(async {
        let socket = tokio::net::TcpListener::from_std(socket)?;
        let places = Arc::new(Semaphore::new(MOST_CONNECTIONS));
        while let Ok(place) = Arc::clone(&places).acquire_owned().await {
            // This fails when the other side has given up, or until a file is free again.
            let Ok((stream, _)) = socket.accept().await else {
                time::sleep(PAUSE_AFTER_FAILURE).await;
                continue;
            };
            let respond = Arc::clone(&respond);
            task::spawn(async move {
                // A listener who has closed the tab needs no response.
                let _ = time::timeout(LONGEST_CONNECTION, converse(stream, respond)).await;
                drop(place);
            });
        }
        Ok(())
    })
}

async fn converse(stream: TcpStream, respond: Responder) -> hyper::Result<()> {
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
    options.timer(TokioTimer::new()).header_read_timeout(PATIENCE).keep_alive(false);
    options.serve_connection(TokioIo::new(stream), service).await
}
